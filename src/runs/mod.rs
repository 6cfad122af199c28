//! Local records of runs. They are logs: no fact of the board depends on them.
//!
//! ```text
//! locks/w1                 locked by the loop on w1; only those who want to start one touch it
//! latest/w1                the id of the last run on w1, locked while it lasts; readers probe this one
//! runs/ID/record.jsonl     what happened, one entry a line
//! runs/ID/*.log            transcripts
//! runs/ID/stop             there once somebody has asked the run to stop
//! ```

mod entry;
mod retries;
mod stage;
mod state;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;

pub use entry::{Entry, Need};
pub use retries::{Retries, Takeover};
pub use stage::{Stage, Verdict};
pub use state::{Attempt, Failure, Finding, RunState, Shipped};

use crate::error::{Error, IoContext, Result};
use crate::process::{self, FileLock};

const RECORD: &str = "record.jsonl";
const STOP: &str = "stop";

/// The records in one folder. Reading them writes nothing, and a missing folder has none.
#[derive(Debug, Clone)]
pub struct Runs {
    dir: PathBuf,
}

impl Runs {
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// Begins a run, which is the only one on `workstream` until the log is dropped or pmb dies.
    pub fn start(&self, workstream: &str) -> Result<RunLog> {
        self.start_with(workstream, self.reserve(workstream)?)
    }

    /// As [`Self::start`], with the lock that [`Self::reserve`] gave.
    pub fn start_with(&self, workstream: &str, lock: FileLock) -> Result<RunLog> {
        let name = file_name(workstream);
        let id = format!(
            "{}-{name}-{:.4}",
            Timestamp::now().strftime("%Y%m%d-%H%M%S-%6f"),
            process::token()
        );
        let dir = self.dir.join("runs").join(&id);
        fs::create_dir_all(&dir).or_cannot("create", &dir)?;
        let record = File::options()
            .append(true)
            .create_new(true)
            .open(dir.join(RECORD))
            .or_cannot("write in", &dir)?;

        // It is locked before it gets the name that readers probe, so no probe can get in the way.
        let draft = dir.join("latest");
        fs::write(&draft, &id).or_cannot("write", &draft)?;
        let alive = FileLock::try_take(&draft)?;
        let log = RunLog {
            id,
            dir,
            record: Mutex::new(record),
            transcripts: AtomicU32::new(0),
            _locks: (alive, lock),
        };
        log.record(Entry::Opened { workstream: workstream.to_owned(), pid: std::process::id() });
        let latest = self.dir.join("latest");
        fs::create_dir_all(&latest)
            .and_then(|()| fs::rename(&draft, latest.join(name)))
            .or_cannot("write in", &latest)?;
        Ok(log)
    }

    /// Keeps any run from starting on `workstream` while the lock is held.
    pub fn reserve(&self, workstream: &str) -> Result<FileLock> {
        FileLock::try_take(&self.dir.join("locks").join(file_name(workstream)))?
            .ok_or_else(|| self.taken(workstream))
    }

    fn taken(&self, workstream: &str) -> Error {
        let holder = self.in_flight().into_iter().find(|run| run.workstream == workstream);
        let holder = holder
            .map(|run| format!(" (pid {}, since {:.0})", run.pid, run.started))
            .unwrap_or_default();
        Error::busy("loop-running", format!("a loop is already working on {workstream}{holder}"))
            .hint("follow it with `pmb watch`, or end it with `pmb stop` and run this again")
    }

    /// The runs that are going on now, oldest first.
    pub fn in_flight(&self) -> Vec<RunState> {
        self.read(self.live_ids())
    }

    pub fn any_in_flight(&self) -> bool {
        !self.live_ids().is_empty()
    }

    /// Whether the run with this id is going on now.
    pub fn is_in_flight(&self, id: &str) -> bool {
        self.live_ids().iter().any(|live| live == id)
    }

    /// Has a run end its agents, save their work and stop.
    pub fn ask_to_stop(&self, id: &str) -> Result<()> {
        let file = self.dir.join("runs").join(id).join(STOP);
        fs::write(&file, "").or_cannot("write", &file)
    }

    /// The last run of each workstream, oldest first.
    pub fn latest(&self) -> Vec<RunState> {
        self.read(
            children(&self.dir.join("latest"))
                .filter_map(|path| fs::read_to_string(path).ok())
                .collect(),
        )
    }

    /// Every run, oldest first.
    pub fn all(&self) -> Vec<RunState> {
        self.read(self.ids().collect())
    }

    /// The agent runs for `item`, oldest first.
    pub fn attempts(&self, item: &str) -> Vec<Attempt> {
        let attempts = self.all().into_iter().flat_map(|run| run.attempts);
        attempts.filter(|attempt| attempt.item == item).collect()
    }

    pub fn retries(&self) -> Retries {
        Retries { dir: self.dir.clone() }
    }

    /// The folders of the runs that have been over for `older_than`.
    pub fn expired(&self, older_than: Duration) -> Vec<PathBuf> {
        let mut ids: Vec<String> = self.ids().collect();
        let live = self.live_ids();
        ids.retain(|id| !live.contains(id));
        ids.sort();
        let is_old = |dir: &PathBuf| {
            let modified = dir
                .join(RECORD)
                .metadata()
                .or_else(|_| dir.metadata())
                .and_then(|file| file.modified());
            modified.is_ok_and(|time| time.elapsed().unwrap_or_default() >= older_than)
        };
        ids.iter().map(|id| self.dir.join("runs").join(id)).filter(is_old).collect()
    }

    /// Removes the [`Self::expired`] runs, and returns the folders that are gone.
    pub fn prune(&self, older_than: Duration) -> Vec<PathBuf> {
        self.expired(older_than).into_iter().filter(|dir| fs::remove_dir_all(dir).is_ok()).collect()
    }

    fn ids(&self) -> impl Iterator<Item = String> + use<> {
        children(&self.dir.join("runs"))
            .filter_map(|dir| Some(dir.file_name()?.to_str()?.to_owned()))
    }

    fn live_ids(&self) -> Vec<String> {
        let held = children(&self.dir.join("latest")).filter(|path| FileLock::is_held(path));
        held.filter_map(|path| fs::read_to_string(path).ok()).collect()
    }

    fn read(&self, mut ids: Vec<String>) -> Vec<RunState> {
        ids.sort();
        let live = self.live_ids();
        let read = |id: &String| {
            let dir = self.dir.join("runs").join(id);
            let record = fs::read(dir.join(RECORD)).ok()?;
            RunState::fold(id, &dir, live.contains(id), entry::parse(&record))
        };
        ids.iter().filter_map(read).collect()
    }
}

/// The log of the run that this process makes.
#[derive(Debug)]
pub struct RunLog {
    id: String,
    dir: PathBuf,
    record: Mutex<File>,
    transcripts: AtomicU32,
    _locks: (Option<FileLock>, FileLock),
}

impl RunLog {
    /// Ids sort by the time of their start.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn is_asked_to_stop(&self) -> bool {
        self.dir.join(STOP).exists()
    }

    /// Appends `entry` with the time. A log that cannot be written is no reason to stop the work.
    pub fn record(&self, mut entry: Entry) {
        // Relative, so that it is still found when the repository has moved.
        if let Entry::AttemptStarted { transcript, .. } = &mut entry
            && let Ok(relative) = transcript.strip_prefix(&self.dir)
        {
            *transcript = relative.to_owned();
        }
        if let Some(line) = entry::line(entry) {
            let _ = self
                .record
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .write_all(line.as_bytes());
        }
    }

    /// A new path for a transcript, even for an attempt that is made again.
    pub fn transcript(&self, item: &str, role: impl Display, attempt: u32) -> PathBuf {
        let number = self.transcripts.fetch_add(1, Ordering::Relaxed) + 1;
        self.dir.join(format!("{number:03}-{}.log", file_name(&format!("{item}-{role}-{attempt}"))))
    }
}

fn children(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn file_name(id: &str) -> String {
    id.replace(|c: char| !c.is_alphanumeric(), "-")
}
