//! A project: the folder that holds a board, and the one transaction by which that board changes.

mod branches;
mod done;
pub mod gates;
pub mod github;
mod history;
mod init;
mod now;
pub mod proposals;
mod prove;
pub mod recheck;
pub mod resolve;
pub mod review;
pub mod skills;
mod steering;
pub mod workflows;
mod workspaces;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Serialize;

pub use branches::{LEASE_TRAILER, MilestoneBranch, RELEASED};
pub use done::{Done, Trust, Verified};

pub use init::Installed;
pub use now::Now;
pub use prove::Proved;
pub use steering::{Exclusion, Instruction, Steering, Wish};
pub use workspaces::Tool;

use crate::board::{Board, Id, Place};
use crate::config::{self, Config};
use crate::error::{Error, IoContext, Result};
use crate::git::Repo;
use crate::pm::{Editor, Elsewhere, Operation};
use crate::store::{ChangeSet, Store};
use crate::tree::{self, BOARD, Folder, Tree};

#[derive(Clone)]
pub struct Project {
    /// The folder that holds `.pm`.
    pub dir: PathBuf,
    store: Store,
    repo: OnceLock<Result<Option<Repo>>>,
}

/// Whether a transaction writes, or only shows what it would.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Apply,
    DryRun,
}

/// What a transaction did.
#[derive(Debug)]
pub struct Transacted<T> {
    pub value: T,
    pub changes: ChangeSet,
    pub created: Vec<Id>,
    pub warnings: Vec<String>,
}

/// What an operation did, as every front reports it.
#[derive(Debug, Clone, Serialize)]
pub struct Changed {
    pub id: Id,
    /// Paths from the project folder.
    pub changed: Vec<String>,
    pub created: Vec<Id>,
    pub warnings: Vec<String>,
    /// For a dry run, the plan as a unified diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

impl Project {
    /// The nearest `.pm` at or above a folder.
    pub fn discover(start: &Path) -> Result<Self> {
        let start = start.canonicalize().map_err(|cause| {
            Error::input("no-board", format!("cannot enter {}: {cause}", start.display()))
        })?;
        for dir in start.ancestors() {
            match dir.join(BOARD).symlink_metadata() {
                Ok(found) if found.is_dir() => return Ok(Self::at(dir)),
                Ok(found) if found.is_symlink() => {
                    return Err(Error::input(
                        "not-a-file",
                        format!("{} is a symbolic link", dir.join(BOARD).display()),
                    )
                    .hint("pmb follows no links; use -C to go to the real board"));
                }
                _ => {}
            }
        }
        Err(Error::input(
            "no-board",
            format!("there is no {BOARD} folder in or above {}", start.display()),
        )
        .hint("`pmb init` makes one, and `pmb demo` shows what pmb does"))
    }

    /// The project in exactly this folder.
    pub fn at(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), store: Store::new(dir.join(BOARD)), repo: OnceLock::new() }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn config(&self) -> Result<Config> {
        Self::config_in(&Folder::new(self.store.root()))
    }

    /// The configuration that some version of the board has.
    pub fn config_in(board: &dyn Tree) -> Result<Config> {
        crate::check::must_read_all_settings(board)?;
        Config::load(board.text(config::FILE)?.as_deref())
    }

    /// Looks at the checkout's files alone, while no operation is half done. Writers wait meanwhile, so run no command in `look`.
    pub fn read<T>(&self, mut look: impl FnMut(&Board) -> Result<T>) -> Result<T> {
        self.store.read(|tree| look(&self.board(tree)))
    }

    /// Some version of the board, with what this clone knows about other repositories' issues.
    pub fn board<'t>(&self, tree: &'t dyn Tree) -> Board<'t> {
        Board::new(tree).knowing_closed(self.closed_issues())
    }

    /// Plans edits on some version of the board, without writing anything.
    pub fn plan<T>(
        &self,
        tree: &dyn Tree,
        config: &Config,
        edit: impl FnOnce(&mut Editor) -> Result<T>,
    ) -> Result<Transacted<T>> {
        let with_checkout = || {
            Ok(self
                .other_copies()?
                .into_iter()
                .chain([Box::new(Folder::new(self.store.root())) as Box<dyn Tree>])
                .collect())
        };
        self.plan_beside(tree, &with_checkout, config, edit)
    }

    fn plan_beside<T>(
        &self,
        tree: &dyn Tree,
        elsewhere: Elsewhere,
        config: &Config,
        edit: impl FnOnce(&mut Editor) -> Result<T>,
    ) -> Result<Transacted<T>> {
        let mut editor = Editor::new(tree, config, Board::new(tree).today())
            .aware_of(elsewhere, self.closed_issues());
        let value = edit(&mut editor)?;
        let (created, warnings) =
            (std::mem::take(&mut editor.created), std::mem::take(&mut editor.warnings));
        Ok(Transacted { value, changes: editor.finish()?, created, warnings })
    }

    /// The one way to write: lock, read, plan in memory, journal, apply.
    pub fn transact<T>(
        &self,
        purpose: &str,
        mode: Mode,
        mut edit: impl FnMut(&mut Editor) -> Result<T>,
    ) -> Result<Transacted<T>> {
        self.transact_on(purpose, mode, None, |_, editor| edit(editor))
    }

    /// `edit` also gets the files as they were. `finished` is the item that it closes as done.
    fn transact_on<T>(
        &self,
        purpose: &str,
        mode: Mode,
        finished: Option<Id>,
        mut edit: impl FnMut(&dyn Tree, &mut Editor) -> Result<T>,
    ) -> Result<Transacted<T>> {
        let (config, elsewhere) = (self.config()?, || self.other_copies());
        let mut plan = |tree: &dyn Tree| {
            self.plan_beside(tree, &elsewhere, &config, |editor| edit(tree, editor))
        };
        if mode == Mode::DryRun {
            return self.store.read(plan);
        }
        let planned = if self.runs().is_ok_and(|runs| runs.any_in_flight()) {
            self.write_and_steer(purpose, finished, plan)?
        } else {
            let writer = self.store.write(purpose)?;
            let planned = plan(writer.tree())?;
            writer.commit(&planned.changes)?;
            planned
        };
        self.announce(&config, &items_in(&planned.changes));
        Ok(planned)
    }

    /// Writes while a loop runs. If the loop is just finishing what the change is about, this
    /// waits for that and plans again.
    fn write_and_steer<T>(
        &self,
        purpose: &str,
        finished: Option<Id>,
        mut plan: impl FnMut(&dyn Tree) -> Result<Transacted<T>>,
    ) -> Result<Transacted<T>> {
        let steering = self.steering()?;
        let mut awaited: Option<Id> = None;
        loop {
            let _turn = awaited.map(|id| steering.lock_named(&id.to_string())).transpose()?;
            let _queue = steering.lock()?;
            let writer = self.store.write(purpose)?;
            let mut planned = plan(writer.tree())?;
            awaited = steering.excluded(&planned.changes, awaited);
            if awaited.is_some() {
                continue;
            }
            if !planned.changes.is_empty() {
                let warning = steering.commit(self, writer, &planned.changes, finished)?;
                planned.warnings.extend(warning);
            }
            return Ok(planned);
        }
    }

    /// Carries out an operation, as judged by the board as it stands now.
    pub fn perform(&self, operation: &Operation, mode: Mode) -> Result<Changed> {
        self.perform_if(operation, mode, |_| Ok(true))
    }

    /// As [`Self::perform`], if `is_due` says so of the board under the lock.
    pub fn perform_if(
        &self,
        operation: &Operation,
        mode: Mode,
        is_due: impl Fn(&Board) -> Result<bool>,
    ) -> Result<Changed> {
        // The repository is opened before the lock is taken, so that others do not wait for that.
        let _ = self.repo();
        let finished = operation.subject().filter(|_| matches!(operation, Operation::Done { .. }));
        let plan = |files: &dyn Tree, editor: &mut Editor| match operation.subject() {
            Some(id) => self.now_over(files, |now| {
                if is_due(&now.board)? { operation.plan_on(editor, &now.board) } else { Ok(id) }
            }),
            None => operation.plan(editor),
        };
        let Transacted { value: id, changes, created, warnings } =
            self.transact_on(&format!("pmb pm {}", operation.name()), mode, finished, plan)?;
        let changed = changes.paths().into_iter().map(tree::shown).collect();
        Ok(Changed {
            id,
            changed,
            created,
            warnings,
            diff: (mode == Mode::DryRun).then(|| changes.diff()),
        })
    }

    /// Reads a file that a person named, or stdin for `-`.
    pub fn read_input(path: &Path) -> Result<String> {
        use std::io::Read;
        let unreadable = |cause: std::io::Error| {
            Error::input("bad-input", format!("cannot read {}: {cause}", path.display()))
                .hint("give a UTF-8 text file, or - for stdin")
        };
        let source: Box<dyn Read> = if path == Path::new("-") {
            Box::new(std::io::stdin())
        } else {
            Box::new(std::fs::File::open(path).map_err(unreadable)?)
        };
        let mut bytes = Vec::new();
        source
            .take(crate::text::MAX_FILE_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
            .or_cannot("read", path)?;
        if bytes.len() > crate::text::MAX_FILE_BYTES {
            return Err(Error::input(
                "too-large",
                format!("{} is larger than the limit of 8 MiB", path.display()),
            )
            .hint("split it"));
        }
        String::from_utf8(bytes).map_err(|cause| unreadable(std::io::Error::other(cause)))
    }
}

/// The items whose files a change set touches.
pub fn items_in(changes: &ChangeSet) -> Vec<Id> {
    let ids: std::collections::BTreeSet<Id> =
        changes.paths().into_iter().filter_map(Place::of).map(|place| place.id).collect();
    ids.into_iter().collect()
}
