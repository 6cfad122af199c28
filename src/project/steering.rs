//! How a `pm` operation reaches a running loop.
//!
//! The operation is written to the checkout as always. While a loop runs, it also leaves an
//! instruction: the board before and after it. The loop heeds that at once, puts it on the base,
//! and removes it.
//!
//! ```text
//! steering/*.json      the instructions, oldest first
//! steering/queue.lock  held while an operation is written, and while the loop takes stock
//! steering/w1-m1.lock  held while the loop finishes a task of w1/m1 or ships it
//! steering/w1-m1.ship  held by a `pmb ship` that waits for the loop; `.work` is for `pmb do`
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Project, items_in};
use crate::board::Id;
use crate::error::{IoContext, Result};
use crate::git::{RepoPath, TreeId};
use crate::process::{self, FileLock};
use crate::store::{ChangeSet, Lock, Writer};
use crate::tree::path;

/// As long as a push may take.
const PATIENCE: Duration = Duration::from_mins(15);

#[derive(Debug, Clone)]
pub struct Steering {
    dir: PathBuf,
}

/// One operation, as a loop hears of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction {
    /// Its file's name. Names sort by time.
    pub name: String,
    /// The project folder that it was made in, and the commit that was checked out there.
    pub checkout: PathBuf,
    pub head: String,
    /// The ids of two trees of the repository.
    pub before: String,
    pub after: String,
    /// The items whose files it changed.
    pub items: Vec<Id>,
    /// The item that it closed as done. That cannot go out without its code, which is in the checkout.
    pub finished: Option<Id>,
}

/// Operations on one milestone or note wait while this lives.
pub struct Exclusion<'a> {
    steering: &'a Steering,
    lock: Option<Lock>,
}

impl Drop for Exclusion<'_> {
    // An operation that was planned meanwhile must still find it held, and plan again.
    fn drop(&mut self) {
        let _queue = self.steering.lock();
        self.lock.take();
    }
}

/// What the running loop is asked to do with a milestone or note.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wish {
    Work,
    /// Even if it is held.
    Ship,
}

impl Wish {
    const ALL: [Self; 2] = [Self::Work, Self::Ship];

    fn extension(self) -> &'static str {
        match self {
            Self::Work => "work",
            Self::Ship => "ship",
        }
    }
}

/// A wish that stands for as long as its owner lives.
pub struct Request {
    file: PathBuf,
    _lock: Lock,
}

impl Request {
    pub fn is_open(&self) -> bool {
        self.file.exists()
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.file);
    }
}

impl Instruction {
    pub fn touches(&self, unit: Id) -> bool {
        self.items.iter().any(|id| unit.contains(*id))
    }
}

impl Steering {
    /// The names of the instructions that wait.
    pub fn names(&self) -> BTreeSet<String> {
        self.files().filter(|name| name.ends_with(".json")).collect()
    }

    fn files(&self) -> impl Iterator<Item = String> {
        let files = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        files.filter_map(|file| file.file_name().into_string().ok())
    }

    pub fn request(&self, unit: Id, wish: Wish) -> Result<Request> {
        fs::create_dir_all(&self.dir).or_cannot("create", &self.dir)?;
        let file = self.request_file(unit, wish);
        Ok(Request {
            _lock: Lock::exclusive_within(&file, "waiting for the loop", PATIENCE)?,
            file,
        })
    }

    /// The milestones and notes that somebody is waiting for.
    pub fn requests(&self) -> BTreeMap<Id, Wish> {
        let read = |name: String| {
            let (stem, extension) = name.split_once('.')?;
            let wish = Wish::ALL.into_iter().find(|wish| wish.extension() == extension)?;
            let id = Id::parse(&stem.replace('-', "/"))?;
            FileLock::is_held(&self.request_file(id, wish)).then_some((id, wish))
        };
        self.files().filter_map(read).collect()
    }

    /// Tells whoever waits that the loop has done what it can.
    pub fn close_request(&self, unit: Id, wish: Wish) {
        let _ = fs::remove_file(self.request_file(unit, wish));
    }

    fn request_file(&self, unit: Id, wish: Wish) -> PathBuf {
        self.lock_file(&unit.to_string()).with_extension(wish.extension())
    }

    /// The instructions that wait, oldest first.
    pub fn pending(&self) -> Vec<Instruction> {
        let read = |name: String| serde_json::from_slice(&fs::read(self.dir.join(name)).ok()?).ok();
        self.names().into_iter().filter_map(read).collect()
    }

    pub fn remove(&self, instruction: &Instruction) {
        // Another loop of this clone may have been first.
        let _ = fs::remove_file(self.dir.join(&instruction.name));
    }

    /// While this is held, no operation is half way between the files and the queue.
    pub fn lock(&self) -> Result<Lock> {
        self.lock_named("queue")
    }

    /// Held by the loop that is putting instructions on the base.
    pub fn lock_landing(&self) -> Result<Lock> {
        self.lock_named("landing")
    }

    /// Makes operations on a milestone or note wait until the lock is dropped, so that they are
    /// judged by what the loop does meanwhile. `None` if one has come first and still waits.
    pub fn exclude(&self, unit: Id) -> Result<Option<Exclusion<'_>>> {
        let lock = self.lock_named(&unit.to_string())?;
        let _queue = self.lock()?;
        let waits = |it: &Instruction| it.touches(unit) && it.finished.is_none();
        if self.pending().iter().any(waits) {
            return Ok(None);
        }
        Ok(Some(Exclusion { steering: self, lock: Some(lock) }))
    }

    /// The first milestone or note of a change that the loop is excluding operations from.
    pub(super) fn excluded(&self, changes: &ChangeSet, own: Option<Id>) -> Option<Id> {
        let mut units = items_in(changes).into_iter().map(Id::unit);
        units.find(|id| Some(*id) != own && FileLock::is_held(&self.lock_file(&id.to_string())))
    }

    pub(super) fn lock_named(&self, name: &str) -> Result<Lock> {
        fs::create_dir_all(&self.dir).or_cannot("create", &self.dir)?;
        Lock::exclusive_within(&self.lock_file(name), "steering a run", PATIENCE)
    }

    fn lock_file(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{}.lock", name.replace('/', "-")))
    }

    /// Writes a change to the checkout, and leaves the instruction for it. Once the change is
    /// written, what goes wrong is returned as a warning.
    pub(super) fn commit(
        &self,
        project: &Project,
        writer: Writer,
        changes: &ChangeSet,
        finished: Option<Id>,
    ) -> Result<Option<String>> {
        let board = project.board_path();
        let files = changes.paths().into_iter().map(|file| RepoPath::new(path::join(&board, file)));
        let files: Vec<RepoPath> = files.collect();
        let snapshot = || project.require_repo()?.with_uncommitted(&files);
        let before = snapshot();
        writer.commit(changes)?;
        let told = before.and_then(|before| {
            self.add(project, [before, snapshot()?], items_in(changes), finished)
        });
        Ok(told.err().map(|error| {
            format!("the running loop was not told, and will see this before it ships: {error}")
        }))
    }

    fn add(
        &self,
        project: &Project,
        [before, after]: [TreeId; 2],
        items: Vec<Id>,
        finished: Option<Id>,
    ) -> Result<()> {
        let time = jiff::Timestamp::now().as_nanosecond();
        let instruction = Instruction {
            name: format!("{time:020}-{:.8}.json", process::token()),
            checkout: project.dir.clone(),
            head: project.head()?.map(|head| head.to_string()).unwrap_or_default(),
            before: before.to_string(),
            after: after.to_string(),
            items,
            finished,
        };
        let file = self.dir.join(&instruction.name);
        let json = serde_json::to_vec(&instruction).map_err(std::io::Error::from);
        super::github::replace(&file, &json.or_cannot("write", &file)?)
    }
}

impl Project {
    pub fn steering(&self) -> Result<Steering> {
        Ok(Steering { dir: self.state_dir()?.join("steering") })
    }
}
