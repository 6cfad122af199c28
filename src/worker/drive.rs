//! Carrying out what [`Run`] decides: each action in a thread, each result back as an event.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use super::attempt::{Attempted, Stuck};
use super::judge::Accepted;
use super::schedule::{Action, Event, Job, Run};
use super::session::locked;
use super::unit::Unit;
use crate::board::Id;
use crate::error::{Error, Result};

enum Done {
    Attempt(Id, Result<Attempted>),
    Write(Result<Vec<Job>>),
}

impl Unit<'_> {
    /// Works on tasks until none runs and none can start. After an error, the running ones finish and nothing new starts.
    pub fn drive(&self) -> Result<()> {
        let session = self.session;
        let mut run = Run::<Box<Accepted>>::new(
            session.jobs(),
            std::mem::take(&mut locked(&session.tally).recent),
        );
        let (mut stop, mut stuck) = (None, HashMap::<Id, Stuck>::new());
        let mut actions = run.step(Event::Planned(self.jobs()?));
        let (results, inbox) = mpsc::channel();
        std::thread::scope(|scope| {
            loop {
                for action in actions.drain(..) {
                    let results = results.clone();
                    match action {
                        Action::Start(id) => drop(scope.spawn(move || {
                            results.send(Done::Attempt(id, surviving(|| self.start(id))))
                        })),
                        Action::Integrate(id, proof) => drop(scope.spawn(move || {
                            results.send(self.written(|| self.integrate(id, &proof)))
                        })),
                        Action::Block(id) => {
                            let why = stuck.remove(&id);
                            scope.spawn(move || {
                                results.send(
                                    self.written(|| why.map_or(Ok(()), |why| self.block(id, &why))),
                                )
                            });
                        }
                        Action::GiveUp => drop(stop.get_or_insert_with(too_many_failures)),
                        Action::Finish => return,
                    }
                }
                let Ok(done) = inbox.recv() else { return };
                let event = match done {
                    Done::Attempt(id, Ok(Attempted::Accepted(proof))) => {
                        Event::Proven { id, size: proof.lines, proof }
                    }
                    Done::Attempt(id, Ok(Attempted::OutOfMemory)) => {
                        session.notice(format!(
                            "{id} was killed, probably for lack of memory; it runs again alone"
                        ));
                        Event::OutOfMemory(id)
                    }
                    Done::Attempt(id, Ok(Attempted::Stuck(why))) => {
                        let failed = matches!(why, Stuck::Blocked { failed: true, .. });
                        stuck.insert(id, why);
                        Event::Stuck { id, failed }
                    }
                    Done::Attempt(id, Err(error)) => {
                        session.stage(id, "paused");
                        stop.get_or_insert(error);
                        Event::Paused(id)
                    }
                    Done::Write(Ok(plan)) => Event::Written(plan),
                    Done::Write(Err(error)) => {
                        // With the lease gone, whatever still runs would be paid for in vain.
                        if error.code == "lease-lost" {
                            session.cancel.cancel();
                        }
                        stop.get_or_insert(error);
                        actions = run.step(Event::Stop);
                        Event::Written(Vec::new())
                    }
                };
                actions.extend(run.step(event));
            }
        });
        locked(&session.tally).recent = run.recent;
        match stop {
            Some(error) if error.code == "too-many-failures" => {
                locked(&session.tally).needs.extend(session.with_board(self.tip(), |board| {
                    self.parcel()?.needs(board, session.options)
                })?);
                Err(error)
            }
            stop => stop.map_or(Ok(()), Err),
        }
    }

    fn start(&self, id: Id) -> Result<Attempted> {
        // A task without a scope runs alone, so nothing else is writing to the branch.
        let task = self.parcel()?.task(id)?.clone();
        if task.facts.closing.as_deref() == Some("coverage") && task.facts.scope.is_empty() {
            self.record_probes(self.session.probe_grace())?;
        }
        let mut history = locked(&self.histories).remove(&id).unwrap_or_default();
        let attempted = self.session.attempt(id, self.tip(), &mut history);
        locked(&self.histories).insert(id, history);
        attempted
    }

    fn written(&self, write: impl FnOnce() -> Result<()>) -> Done {
        Done::Write(surviving(|| write().and_then(|()| self.jobs())))
    }
}

/// A thread that died without a word would leave the loop waiting for it.
pub fn surviving<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Error::refused("internal", "pmb itself failed")
            .hint("no work is lost; please report this with the message above"))
    })
}

fn too_many_failures() -> Error {
    Error::person("too-many-failures", "half of the recent tasks failed, so the run stops before it spends more")
        .hint("look for a common cause with `pmb transcript ID`, then unblock them and run the same command")
}
