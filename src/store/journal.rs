//! The journal that makes a change set all or nothing.
//!
//! New contents are first staged and synced beside the journal, so a full disk stops an operation before
//! the board changes. Once the journal is synced, only renames and removals remain, and any command can finish them.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::thread;

use serde::{Deserialize, Serialize};

use super::{ChangeSet, Move, Store, sync};
use crate::error::{Error, IoContext, Result};
use crate::tree::{Folder, Node, Overlay, Tree, path, shown};
use crate::{fault, text};

const FORMAT: u32 = 1;
const NAME: &str = "journal";

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    moves: Vec<Move>,
    writes: Vec<Digests>,
}

/// A write, by the digests of its two sides. The new content is staged under the write's position.
#[derive(Serialize, Deserialize)]
struct Digests {
    path: String,
    before: Option<String>,
    after: Option<String>,
}

enum Step<'a> {
    Move(&'a Move),
    Replace { path: &'a str, staged: PathBuf },
    Remove(&'a str),
}

pub(super) struct Journal<'a> {
    store: &'a Store,
    record: Record,
}

impl<'a> Journal<'a> {
    pub(super) fn commit(store: &'a Store, changes: &ChangeSet) -> Result<()> {
        let digest = |bytes: &Option<Vec<u8>>| bytes.as_ref().map(text::digest);
        let writes = changes.writes.iter().map(|write| Digests {
            path: write.path.clone(),
            before: digest(&write.before),
            after: digest(&write.after),
        });
        let journal = Self {
            store,
            record: Record {
                format: FORMAT,
                moves: changes.moves.clone(),
                writes: writes.collect(),
            },
        };
        journal.stays_inside()?;
        let steps = journal.steps()?;
        let applied = journal.prepare(changes, steps.len()).and_then(|()| journal.apply(&steps));
        // If the undoing fails too, the journal stays, and the next command finishes the operation instead.
        if applied.is_ok() || journal.undo(changes).is_ok() {
            journal.discard()?;
        }
        applied
    }

    /// The journal of an interrupted operation. A torn one counts as none, since its operation never began.
    pub(super) fn left_behind(store: &'a Store) -> Result<Option<Self>> {
        let file = store.local(NAME)?;
        let bytes = match fs::read(&file) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes.or_cannot("read", &file)?,
        };
        let Ok(record) = serde_json::from_slice::<Record>(&bytes) else { return Ok(None) };
        let journal = Self { store, record };
        if journal.record.format != FORMAT {
            return Err(Error::input(
                "bad-journal",
                format!("{} was left by a newer pmb", file.display()),
            )
            .hint("run that version once"));
        }
        journal.stays_inside().map_err(|error| {
            Error::input("bad-journal", error.at(file.display()))
                .hint("pmb did not write this journal; delete it")
        })?;
        Ok(Some(journal))
    }

    pub(super) fn recover(&self) -> Result<()> {
        self.apply(&self.remaining(&Folder::new(self.store.root()))?)?;
        self.discard()
    }

    pub(super) fn finished_in_memory<'t>(&self, folder: &'t Folder) -> Result<Overlay<'t>> {
        let mut finished = Overlay::new(folder);
        for step in self.remaining(folder)? {
            match step {
                Step::Move(Move { from, to }) => finished.rename(from, to),
                Step::Replace { path, staged } => {
                    finished.write(path, fs::read(&staged).or_cannot("read", &staged)?)
                }
                Step::Remove(path) => finished.remove(path),
            }
        }
        Ok(finished)
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        let moved = self.record.moves.iter().flat_map(|step| [&step.from, &step.to]);
        moved.chain(self.record.writes.iter().map(|write| &write.path)).map(String::as_str)
    }

    /// Every folder above a path of the journal, the deepest first.
    fn folders(&self) -> impl Iterator<Item = &str> {
        let above = |file| path::and_above(path::parent(file));
        self.paths().flat_map(above).collect::<BTreeSet<_>>().into_iter().rev()
    }

    fn stays_inside(&self) -> Result<()> {
        let refuse = |path: &str| {
            Err(Error::input("outside-board", format!("{} leads out of the board", shown(path)))
                .hint("pmb follows no links; put a real folder there"))
        };
        if let Some(path) = self.paths().find(|path| !path::is_inside(path)) {
            return refuse(path);
        }
        let (board, folders) =
            (Folder::new(self.store.root()), self.folders().collect::<BTreeSet<_>>());
        for folder in &folders {
            // A link or a folder that one step moves must not become the way for another.
            if board.node(folder)?.is_some_and(|node| node != Node::Folder) {
                return refuse(folder);
            }
        }
        for path in self.paths() {
            if folders.contains(path) || board.node(path)? == Some(Node::Folder) {
                return refuse(path);
            }
        }
        Ok(())
    }

    fn on_disk(&self, path: &str) -> PathBuf {
        self.store.root().join(path)
    }

    fn staged(&self, position: usize) -> Result<PathBuf> {
        self.store.local(&format!("staged-{position}"))
    }

    fn steps(&self) -> Result<Vec<Step<'_>>> {
        let mut steps: Vec<Step> = self.record.moves.iter().map(Step::Move).collect();
        for (position, Digests { path, after, .. }) in self.record.writes.iter().enumerate() {
            steps.push(if after.is_some() {
                Step::Replace { path, staged: self.staged(position)? }
            } else {
                Step::Remove(path)
            });
        }
        Ok(steps)
    }

    /// The steps still to do; none if the operation never began. Refused if a file was edited since.
    fn remaining(&self, board: &Folder) -> Result<Vec<Step<'_>>> {
        let (mut remaining, mut begun, mut edited) = (Vec::new(), false, None);
        let mut moved = Overlay::new(board);
        let mut writes = self.record.writes.iter();
        for step in self.steps()? {
            let (is_due, was_taken) = if let Step::Move(Move { from, to }) = step {
                let (source, target) = (board.node(from)?.is_some(), board.node(to)?.is_some());
                if source && !target {
                    moved.rename(from, to);
                }
                edited = edited.or((source == target).then_some(from));
                (source && !target, target)
            } else {
                let Some(write) = writes.next() else { break };
                let now = moved.read(&write.path)?.map(text::digest);
                let is_staged = match &step {
                    Step::Replace { staged, .. } => {
                        fs::read(staged).ok().map(text::digest) == write.after
                    }
                    _ => true,
                };
                let is_due = now == write.before && is_staged;
                edited = edited.or((!is_due && now != write.after).then_some(&write.path));
                // A staged file is gone only once it has been renamed into place.
                (is_due, now == write.after || (!is_staged && now != write.before))
            };
            begun |= was_taken;
            remaining.extend(is_due.then_some(step));
        }
        match edited {
            _ if !begun => Ok(Vec::new()),
            Some(path) => Err(conflict(path)),
            None => Ok(remaining),
        }
    }

    fn prepare(&self, changes: &ChangeSet, steps: usize) -> Result<()> {
        let origins: HashMap<&String, &String> =
            changes.moves.iter().map(|step| (&step.to, &step.from)).collect();
        let mut written = Vec::new();
        for (position, write) in changes.writes.iter().enumerate() {
            let Some(bytes) = &write.after else { continue };
            let (staged, origin) =
                (self.staged(position)?, origins.get(&write.path).unwrap_or(&&write.path).as_str());
            write_new(&staged, bytes, Some(&self.on_disk(origin)))
                .or_cannot("write", shown(&write.path))?;
            written.push(staged);
        }
        // One rename is all or nothing by itself.
        if steps > 1 {
            let file = self.store.local(NAME)?;
            let bytes = serde_json::to_vec(&self.record).map_err(io::Error::from);
            bytes.and_then(|bytes| write_new(&file, &bytes, None)).or_cannot("write", &file)?;
            written.extend([file, self.on_disk(crate::tree::LOCAL)]);
        }
        // Synced only once all are written, so that the file system can flush them together.
        sync_together(&written)
    }

    fn apply(&self, steps: &[Step]) -> Result<()> {
        let mut changed = BTreeSet::new();
        for step in steps {
            let (source, target) = match step {
                Step::Move(Move { from, to }) => (self.on_disk(from), Some(to.as_str())),
                Step::Replace { path, staged } => (staged.clone(), Some(*path)),
                Step::Remove(path) => (self.on_disk(path), None),
            };
            match target {
                Some(target) => {
                    self.rename(&source, target, &mut changed).or_cannot("write", shown(target))?
                }
                None => fault::point()
                    .and_then(|()| fs::remove_file(&source))
                    .or_cannot("remove", &source)?,
            }
            if !matches!(step, Step::Replace { .. }) {
                changed.extend(source.parent().map(Path::to_path_buf));
            }
        }
        // The renames must be on disk before the journal goes.
        sync_together(&Vec::from_iter(changed))
    }

    fn rename(
        &self,
        source: &Path,
        target: &str,
        changed: &mut BTreeSet<PathBuf>,
    ) -> io::Result<()> {
        fault::point()?;
        let folder = self.on_disk(path::parent(target));
        let new_folders = folder.ancestors().take_while(|folder| !folder.exists()).count();
        changed.extend(folder.ancestors().take(new_folders + 1).map(Path::to_path_buf));
        if new_folders > 0 {
            fs::create_dir_all(&folder)?;
        }
        fs::rename(source, self.on_disk(target))
    }

    /// Puts back what a failed operation has changed so far.
    fn undo(&self, changes: &ChangeSet) -> Result<()> {
        let board = Folder::new(self.store.root());
        for (position, write) in changes.writes.iter().enumerate() {
            let file = self.on_disk(&write.path);
            if board.read(&write.path)? != write.after {
                continue;
            }
            // The new content goes back to its stage, so that the operation can still be finished if this fails.
            let (staged, spare) = (self.staged(position)?, self.store.local("staged-undo")?);
            let restaged = write
                .after
                .as_ref()
                .map_or(Ok(()), |after| write_synced(&staged, after, Some(&file)));
            let restored = restaged.and_then(|()| match &write.before {
                Some(before) => write_synced(&spare, before, Some(&file))
                    .and_then(|()| fs::rename(&spare, &file)),
                None => fs::remove_file(&file),
            });
            restored.or_cannot("restore", &file)?;
        }
        for Move { from, to } in &changes.moves {
            if board.node(from)?.is_none() {
                fs::rename(self.on_disk(to), self.on_disk(from))
                    .or_cannot("restore", shown(from))?;
            }
        }
        Ok(())
    }

    /// Removes the folders that the operation emptied, then the journal and its stage.
    fn discard(&self) -> Result<()> {
        // Empty folders are no files, so they stay behind when their milestone moves.
        for Move { from, .. } in
            self.record.moves.iter().filter(|step| path::name(&step.from) == "README.md")
        {
            let left = walkdir::WalkDir::new(self.on_disk(path::parent(from)))
                .min_depth(1)
                .contents_first(true);
            left.into_iter()
                .flatten()
                .filter(|_| from.contains('/'))
                .for_each(|entry| drop(fs::remove_dir(entry.path())));
        }
        if self.paths().any(|path| !self.on_disk(path).exists()) {
            self.folders().for_each(|folder| drop(fs::remove_dir(self.on_disk(folder))));
        }
        let _ = fault::point();
        let _ = fs::remove_file(self.store.local(NAME)?);
        for position in 0..self.record.writes.len() {
            let _ = fs::remove_file(self.staged(position)?);
        }
        Ok(())
    }
}

fn conflict(path: &str) -> Error {
    let message = format!(
        "an operation was interrupted, and {} has changed since; nothing was overwritten",
        shown(path)
    );
    Error::person("journal-conflict", message).hint(
            "undo that edit and run the command again; or keep it: delete .pm/.pmb/journal and run `pmb check --fix` (what was not yet written is in .pm/.pmb/staged-*)",
        )
}

/// Writes a new file with the mode of `like`, if that exists.
fn write_new(path: &Path, bytes: &[u8], like: Option<&Path>) -> io::Result<()> {
    fault::point()?;
    let _ = fs::remove_file(path);
    let mut file = File::create_new(path)?;
    if let Some(metadata) = like.and_then(|like| fs::metadata(like).ok()) {
        file.set_permissions(metadata.permissions())?;
    }
    file.write_all(bytes)
}

fn write_synced(path: &Path, bytes: &[u8], like: Option<&Path>) -> io::Result<()> {
    write_new(path, bytes, like)?;
    fault::point()?;
    sync::sync_file(&File::open(path)?)
}

/// A disk serves several waiting syncs with one flush, so they go side by side.
fn sync_together(paths: &[PathBuf]) -> Result<()> {
    const MOST_THREADS: usize = 8;
    paths.iter().try_for_each(|path| fault::point().or_cannot("sync", path))?;
    let in_turn =
        |paths: &[PathBuf]| paths.iter().try_for_each(|path| on_file(path, sync::hand_to_drive));
    let mut shares = paths.chunks(paths.len().div_ceil(MOST_THREADS).max(1));
    let own = shares.next().unwrap_or_default();
    thread::scope(|scope| {
        let start =
            |share| (share, thread::Builder::new().spawn_scoped(scope, move || in_turn(share)));
        let others: Vec<_> = shares.map(start).collect();
        in_turn(own)?;
        others.into_iter().try_for_each(|(share, thread)| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => in_turn(share),
        })
    })?;
    paths.first().map_or(Ok(()), |path| on_file(path, sync::flush_drive))
}

fn on_file(path: &Path, sync: fn(&File) -> io::Result<()>) -> Result<()> {
    File::open(path).and_then(|file| sync(&file)).or_cannot("sync", path)
}
