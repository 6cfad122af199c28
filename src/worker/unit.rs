//! Working on one milestone, or one note, under its lease.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::Event;
use super::attempt::History;
use super::checks::Memory;
use super::closeout::Closing;
use super::jobs::Parcel;
use super::pull::Rework;
use super::schedule::Job;
use super::session::{Session, locked};
use crate::board::{Id, Kind, Shelf, Status};
use crate::config::ShipMode;
use crate::error::{Error, Result};
use crate::git::Oid;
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
        let open = |tip, kind| {
            self.with_board(tip, |board| {
                board.ids(kind, Some(self.options.workstream), &[Shelf::Open])
            })
        };
        let (base, effective) = (self.base.tip()?, self.effective_base()?);
        let closed = |id: Id| {
            Branch::latest(self.base, id)
                .is_some_and(|tip| self.status_at(tip, id) == Ok(Some(Status::Done)))
        };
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
        let latest = Branch::latest(self.base, id);
        if let Some(error) = latest.and_then(|tip| self.refuse_stowaways(id, tip).err()) {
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
    pub fn refuse_stowaways(&self, id: Id, tip: Oid) -> Result<()> {
        let Some(commit) = Branch::stowaway(self.base, tip)? else { return Ok(()) };
        let (branch, base) = (format!("{}{id}", self.project.branch_prefix()), self.base.name());
        let message = format!(
            "{branch} holds commit {}, which {base} does not: it was begun on another base, or this one was rewritten",
            crate::git::short(commit)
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
                Taken::Ours(branch) => return Ok(Ok(branch)),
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

    /// Names exactly what it needs.
    fn stalled(&self, treeish: Oid, parcel: &Parcel) -> Result<Ended> {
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

    /// Agents cannot be asked to keep gates green that are red without them.
    fn require_green_base(&self) -> Result<()> {
        if std::mem::replace(&mut locked(&self.tally).base_is_green, true) {
            return Ok(());
        }
        let (tip, id) = (self.base.tip()?, self.options.workstream);
        match self.check(tip, &self.gates(&self.config, id, tip, tip)?, Memory::Trusted)?.first() {
            None => Ok(()),
            Some(failed) => Err(Error::refused("gates-red", format!("no task was started, because on a clean checkout of {}, {}", self.base.name(), failed.describe()))
                .hint("mend that first; if it passes in your own checkout, it needs something that is not committed: see `setup` and `copy`")),
        }
    }
}

impl<'u> Unit<'u> {
    pub fn branch(&self) -> MutexGuard<'_, Branch<'u>> {
        locked(&self.branch)
    }

    pub fn tip(&self) -> Oid {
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
    pub fn commit(&self, tree: Oid, merged: Option<Oid>, message: &str) -> Result<()> {
        let mut branch = self.branch();
        branch.commit(tree, merged, message)?;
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
                session.require_green_base()?;
                self.drive()?;
            }
            if !self.is_finished()? {
                // An answer or a dependency may have reached the base meanwhile.
                if !self.catch_up()? {
                    return Ok(Ended::Left);
                }
                if !self.is_finished()? && !self.jobs()?.iter().any(|job| job.ready) {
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
        if self.session.base.mode == ShipMode::Pr { self.update_draft() } else { Ok(()) }
    }
}
