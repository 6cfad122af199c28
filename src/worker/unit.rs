//! Working on one milestone, or one note, under its lease.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::Event;
use super::attempt::History;

use super::closeout::Closing;
use super::jobs::Parcel;
use super::pull::Rework;
use super::rehearsal::Rehearsal;
use super::schedule::Job;
use super::session::{Session, locked};
use crate::board::{Id, Kind, Shelf, Status};
use crate::config::ShipMode;
use crate::error::{Error, Result};
use crate::git::{CommitId, Treeish};
use crate::runs::Entry;
use crate::ship::{Branch, Taken};
use crate::text;

/// How the work on a milestone or note ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ended {
    Shipped,
    /// There is nothing more for this run to do on it, and nobody is needed.
    Left,
    NeedsPerson,
    /// Another clone has the lease.
    Held(String),
}

pub struct Unit<'u> {
    pub session: &'u Session<'u>,
    pub id: Id,
    branch: Mutex<Branch<'u>>,
    pub histories: Mutex<HashMap<Id, History>>,
    pub last_fetch: Mutex<Instant>,
    /// Why the renewals stopped.
    lost: Mutex<Option<Error>>,
}

/// The codes of errors that stop one milestone, not the run.
const LOCAL_STOPS: [&str; 2] = ["withdrawn", "board-conflict"];

impl Session<'_> {
    /// What is open and asked for, in order: first what is closed on its branch and only waits to ship, then by number.
    pub fn queue(&self, inbox: &[Id]) -> Result<Vec<Id>> {
        let open = |tip: Treeish, kind| {
            self.with_board(tip, |board| {
                board.ids(kind, Some(self.options.workstream), &[Shelf::Open])
            })
        };
        let (base, effective) = (self.base.tip()?.into(), self.effective_base()?.into());
        let mut closed_on_branch = Vec::new();
        for branch in crate::ship::branches(self.project)? {
            if let Some(tip) = Branch::latest(self.base, branch.id)?
                && self.status_at(tip, branch.id)? == Some(Status::Done)
            {
                closed_on_branch.push(branch.id);
            }
        }
        let closed = |id: Id| closed_on_branch.contains(&id);
        let mut ids = [open(base, Kind::Milestone)?, open(effective, Kind::Milestone)?].concat();
        let wanted = |note: &Id| {
            inbox.contains(note)
                && (self.options.notes || self.options.only.contains(note) || closed(*note))
        };
        ids.extend(open(effective, Kind::Note)?.into_iter().filter(wanted));
        ids.retain(|id| {
            self.options.reaches(*id)
                && !matches!(
                    self.status_at(effective, *id),
                    Ok(Some(Status::Blocked | Status::Dropped))
                )
        });
        ids.sort_unstable();
        ids.dedup();
        ids.sort_by_cached_key(|id| !closed(*id));
        Ok(ids)
    }

    pub fn work_on(&self, id: Id) -> Result<Ended> {
        let rework = match self.look_at_pull(id)? {
            ControlFlow::Break(ended) => return Ok(ended),
            ControlFlow::Continue(rework) => rework,
        };
        let latest = Branch::latest(self.base, id)?;
        if let Some(error) = latest.and_then(|tip| self.refuse_foreign_commits(id, tip).err()) {
            return self.stopped_by(id, error);
        }
        if latest.is_none() {
            // No lease is taken where nothing can be done.
            let effective = self.effective_base()?;
            let parcel = self.parcel(effective, id)?;
            let can_start = self.with_board(effective, |board| {
                Ok(parcel.is_finished(board, self.options)?
                    || parcel.jobs(board, self.options)?.iter().any(|job| job.ready))
            })?;
            if !can_start {
                return self.stalled(effective, &parcel);
            }
        }
        let branch = match self.take_lease(id)? {
            Ok(branch) => branch,
            Err(ended) => return Ok(ended),
        };
        self.log.record(Entry::MilestoneTaken { milestone: id.to_string() });
        let unit = Unit {
            session: self,
            id,
            branch: Mutex::new(branch),
            histories: Mutex::default(),
            last_fetch: Mutex::new(Instant::now()),
            lost: Mutex::default(),
        };
        let ended = unit.renewing(|| unit.work(rework)).or_else(|error| self.stopped_by(id, error));
        let released = unit.release();
        self.project.announce(&self.config, &[id]);
        ended.and_then(|ended| released.map(|()| ended))
    }

    fn stopped_by(&self, id: Id, error: Error) -> Result<Ended> {
        if !LOCAL_STOPS.contains(&error.code) {
            return Err(error);
        }
        self.need(id, format!("was not shipped: {}", error.message), error.hint);
        Ok(Ended::NeedsPerson)
    }

    /// Shipping must not bring along what the base never had, or has had taken out.
    pub fn refuse_foreign_commits(&self, id: Id, tip: CommitId) -> Result<()> {
        let Some(commit) = Branch::foreign_commit(self.base, tip)? else { return Ok(()) };
        let (branch, base) = (format!("{}{id}", self.project.branch_prefix()), self.base.name());
        let message = format!(
            "{branch} holds commit {}, which {base} does not: it was begun on another base, or this one was rewritten",
            commit.short()
        );
        Err(Error::person("withdrawn", message).hint(
            "run from that base, or delete the branch, here and on the remote, to start afresh",
        ))
    }

    fn take_lease(&self, id: Id) -> Result<Result<Branch<'_>, Ended>> {
        for _ in 0..10 {
            if self.status_at(self.base.tip()?, id)?.is_some_and(Status::is_closed) {
                return Ok(Err(Ended::Left));
            }
            match Branch::take(self.base, id, self.base.tip()?, self.config.limits.lease.0)? {
                Taken::Ours(branch) => return Ok(Ok(*branch)),
                Taken::Held(holder) => return Ok(Err(Ended::Held(holder))),
                Taken::Raced => self.cancel.sleep(Duration::from_millis(50))?,
            }
        }
        Err(Error::busy(
            "lease-held",
            format!("the branch for {id} keeps changing, or cannot be made"),
        )
        .hint("try later; a branch named just `pmb` on the remote would be in its way"))
    }

    /// Reports what a milestone needs from a person, when none of its tasks can start.
    fn stalled(&self, treeish: impl Into<Treeish>, parcel: &Parcel) -> Result<Ended> {
        let id = parcel.item.id;
        if self.options.ship_only {
            let open = text::commas(
                parcel.tasks().iter().filter(|task| !task.status.is_closed()).map(|task| task.id),
            );
            return Err(Error::refused(
                "open-tasks",
                format!("{id} cannot ship while these are open: {open}"),
            )
            .hint(format!("`pmb loop-worker {}` works on them", id.workstream())));
        }
        let needs = self.with_board(treeish, |board| parcel.needs(board, self.options))?;
        let ended = if needs.is_empty() { Ended::Left } else { Ended::NeedsPerson };
        locked(&self.tally).needs.extend(needs);
        Ok(ended)
    }

    /// Rehearses once, before the run's first task.
    fn rehearse(&self) -> Result<()> {
        if self.litter.get().is_some() {
            return Ok(());
        }
        let rehearsal = Rehearsal {
            base: self.base,
            prover: &self.prover,
            commit: self.base.tip()?,
            parcels: self.ahead.get().map_or(&[], Vec::as_slice),
            is_wanted: &|task| self.options.includes(task.id),
        };
        let litter =
            rehearsal.run(&self.prover.workspace(None)?, &mut |_, result| result.map(drop));
        let litter = litter.map_err(|error| error.at("no task was started"))?;
        self.litter.get_or_init(|| litter);
        Ok(())
    }
}

impl<'u> Unit<'u> {
    pub fn branch(&self) -> MutexGuard<'_, Branch<'u>> {
        locked(&self.branch)
    }

    pub fn tip(&self) -> CommitId {
        self.branch().tip
    }

    pub fn parcel(&self) -> Result<Parcel> {
        self.session.parcel(self.tip(), self.id)
    }

    pub fn jobs(&self) -> Result<Vec<Job>> {
        self.session.with_board(self.tip(), |board| {
            Parcel::read(board, self.id)?.jobs(board, self.session.options)
        })
    }

    pub fn is_finished(&self) -> Result<bool> {
        self.session.with_board(self.tip(), |board| {
            Parcel::read(board, self.id)?.is_finished(board, self.session.options)
        })
    }

    /// Adds a commit to the branch and pushes it, so that any clone can resume from it.
    pub fn commit(
        &self,
        tree: impl Into<Treeish>,
        merged: Option<CommitId>,
        message: &str,
    ) -> Result<()> {
        let mut branch = self.branch();
        branch.commit(tree, merged, message)?;
        branch.notices().into_iter().for_each(|notice| self.session.notice(notice));
        self.unless_pushed(branch.publish()?, &branch.name);
        Ok(())
    }

    fn unless_pushed(&self, complaint: Option<String>, name: &str) {
        complaint.into_iter().for_each(|complaint| {
            self.session.notice(format!(
                "{name} is not pushed; its work is safe in this clone:\n{complaint}"
            ))
        });
    }

    fn work(&self, rework: Option<Rework>) -> Result<Ended> {
        let session = self.session;
        // Another clone may have shipped it between our last look and our lease.
        if !self.catch_up()? {
            return Ok(Ended::Left);
        }
        rework.map_or(Ok(()), |rework| self.take_up(&rework))?;
        let name = self.branch().name.clone();
        session.emit(Event::Taken { id: self.id, title: self.parcel()?.item.title, branch: name });
        let mut closing = Closing::default();
        loop {
            session.unless_interrupted()?;
            if self.jobs()?.iter().any(|job| job.ready) {
                session.rehearse()?;
                self.drive()?;
            }
            if !self.is_finished()? {
                // An answer or a dependency may have reached the base meanwhile.
                if !self.catch_up()? {
                    return Ok(Ended::Left);
                }
                if !self.is_finished()? && !self.jobs()?.iter().any(|job| job.ready) {
                    self.record_probes(session.probe_grace())?;
                    return session.stalled(self.tip(), &self.parcel()?);
                }
            } else if let Some(ended) = self.close_out(&mut closing)? {
                return Ok(ended);
            }
        }
    }

    /// Renews the lease while `work` runs. If it is lost, every agent and check is ended.
    fn renewing(&self, work: impl FnOnce() -> Result<Ended>) -> Result<Ended> {
        let lease = self.session.config.limits.lease.0;
        let ended = std::thread::scope(|scope| {
            let (working, over) = mpsc::channel::<()>();
            scope.spawn(move || {
                while over.recv_timeout((lease / 12).min(Duration::from_secs(10)))
                    == Err(RecvTimeoutError::Timeout)
                {
                    if let Some(error) = self
                        .branch()
                        .renew_if_due(lease)
                        .err()
                        .filter(|error| error.code == "lease-lost")
                    {
                        *locked(&self.lost) = Some(error);
                        return self.session.cancel.cancel();
                    }
                }
            });
            let ended = work();
            drop(working);
            ended
        });
        locked(&self.lost).take().map_or(ended, Err)
    }

    fn release(&self) -> Result<()> {
        let (complaint, name) = {
            let mut branch = self.branch();
            (branch.release()?, branch.name.clone())
        };
        self.unless_pushed(complaint, &name);
        self.branch().notices().into_iter().for_each(|notice| self.session.notice(notice));
        if self.session.base.mode == ShipMode::Pr { self.update_draft() } else { Ok(()) }
    }
}
