//! The run's hold on its workstreams: for each the lock, and the record of what happens there.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Event, Listener, Report, locked};
use crate::board::Id;
use crate::error::{Error, Exit, Result};
use crate::process::{self, FileLock, Ledger};
use crate::project::Project;
use crate::runs::{Entry, RunLog};

/// How often a run looks whether it was asked to stop.
const STOP_TICK: Duration = Duration::from_millis(250);

pub struct Logs<'a> {
    project: &'a Project,
    open: Mutex<BTreeMap<Id, Arc<RunLog>>>,
    children: Mutex<Vec<FileLock>>,
}

impl<'a> Logs<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self { project, open: Mutex::default(), children: Mutex::default() }
    }

    /// Takes these workstreams, all or none, and ends what a killed run left running there.
    pub fn open(&self, workstreams: &[Id], listener: Listener) -> Result<()> {
        let runs = self.project.runs()?;
        let mut locks = Vec::new();
        for id in workstreams {
            locks.push((*id, runs.reserve(&id.to_string())?));
        }
        for (id, lock) in locks {
            locked(&self.open).insert(id, Arc::new(runs.start_with(&id.to_string(), lock)?));
            let orphans = self.ledger(id)?.end_orphans()?;
            if orphans > 0 {
                let message = format!("ended what an earlier run left running ({orphans})");
                listener(&Event::Notice { message });
            }
            // A killed run's git is let finish, since a push or a checkout must not be cut in half.
            let file = self.project.state_dir()?.join(format!("children/{id}.lock"));
            locked(&self.children).extend(FileLock::shared_with_children(&file)?);
        }
        Ok(())
    }

    pub fn ledger(&self, workstream: Id) -> Result<Ledger> {
        Ok(Ledger::new(self.project.state_dir()?.join(format!("children/{workstream}"))))
    }

    pub fn workstreams(&self) -> Vec<Id> {
        locked(&self.open).keys().copied().collect()
    }

    /// The log for an item. What belongs to another workstream goes into the first.
    pub fn of(&self, id: Id) -> Option<Arc<RunLog>> {
        let open = locked(&self.open);
        open.get(&id.workstream()).or(open.values().next()).cloned()
    }

    pub fn record(&self, id: Id, entry: Entry) {
        if let Some(log) = self.of(id) {
            log.record(entry);
        }
    }

    pub fn record_in_all(&self, entry: &Entry) {
        for log in locked(&self.open).values() {
            log.record(entry.clone());
        }
    }

    fn is_asked_to_stop(&self) -> bool {
        locked(&self.open).values().any(|log| log.is_asked_to_stop())
    }

    /// While `work` runs, `pmb stop` acts as Ctrl-C does.
    pub fn heeding_stop<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let ended = std::thread::scope(|scope| {
            let (_working, over) = mpsc::channel::<()>();
            scope.spawn(move || {
                while over.recv_timeout(STOP_TICK) == Err(RecvTimeoutError::Timeout) {
                    if self.is_asked_to_stop() {
                        return process::interrupt();
                    }
                }
            });
            work()
        });
        ended.map_err(|error| self.explain(error))
    }

    /// Says of an interruption whether `pmb stop` asked for it.
    pub fn explain(&self, error: Error) -> Error {
        if error.exit == Exit::Interrupted && self.is_asked_to_stop() {
            return Error { message: "stopped by `pmb stop`".into(), ..error };
        }
        error
    }

    pub fn close(self, ended: &Result<Report>) {
        if let Err(Error { message, hint, .. }) = ended.clone() {
            self.record_in_all(&Entry::RunStopped { message, hint });
        }
        let exit = ended.as_ref().map_or_else(|error| error.exit, |report| report.exit);
        self.record_in_all(&Entry::RunEnded { exit: exit as i32 });
    }
}
