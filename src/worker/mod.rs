//! The loop: agents work through a workstream, pmb proves each task, and milestones ship.

mod attempt;
mod brief;
mod catch_up;

mod closeout;
mod collect;
mod crew;
pub mod demo;
pub mod doctor;
mod drive;
mod earlier;
mod event;
mod failures;
mod guards;
mod integrate;
mod jobs;
mod judge;
mod preflight;
pub mod preview;
mod probing;
mod pull;
mod rehearsal;
mod review;
pub mod schedule;
mod session;
mod subject;
mod unit;
pub mod upkeep;

use std::collections::BTreeSet;

pub use brief::brief_of;
pub use event::{Event, Need, Report, Shipped, ShippedTask};

use crate::board::{self, Id, Kind, Shelf};
use crate::config::ShipMode;
use crate::error::{Error, Exit, Result};
use crate::project::Project;
use crate::runs::Entry;
use crate::ship::Base;
use crate::workspace::Home;
use crate::{process, text};
use session::{Opening, Session};
use unit::Ended;

/// What a run is asked to do.
#[derive(Debug, Clone)]
pub struct Options {
    pub workstream: Id,
    /// If not empty, only these milestones, tasks and notes are worked on.
    pub only: Vec<Id>,
    pub jobs: Option<usize>,
    /// Stop after shipping this many.
    pub milestones: Option<usize>,
    pub ship: Option<ShipMode>,
    /// Go on to later milestones when one needs a person.
    pub keep_going: bool,
    /// Work the inbox too.
    pub notes: bool,
    /// Sleep through usage limits and other clones' leases.
    pub wait: bool,
    /// Close out and ship what is finished, and start no task.
    pub ship_only: bool,
    /// Where the workspaces go, if not to the usual place.
    pub home: Option<Home>,
}

impl Options {
    pub fn new(workstream: Id) -> Self {
        Self {
            workstream,
            only: Vec::new(),
            jobs: None,
            milestones: None,
            ship: None,
            keep_going: false,
            notes: false,
            wait: false,
            ship_only: false,
            home: None,
        }
    }

    /// For `pmb ship`.
    pub fn shipping(id: Id, ship: Option<ShipMode>) -> Result<Self> {
        let id = board::expect_kind(id, &[Kind::Milestone, Kind::Note])?;
        Ok(Self { only: vec![id], ship, ship_only: true, ..Self::new(id.workstream()) })
    }

    fn validate(&self) -> Result<()> {
        board::expect_kind(self.workstream, &[Kind::Workstream]).map_err(|error| {
            error.hint(format!(
                "run `pmb loop-worker {} --only {}`",
                self.workstream.workstream(),
                self.workstream
            ))
        })?;
        match self.only.iter().find(|id| !self.workstream.contains(**id)) {
            Some(id) => Err(Error::input(
                "usage",
                format!("--only names {id}, which is not in {}", self.workstream),
            )
            .hint("one loop works on one workstream")),
            None => Ok(()),
        }
    }

    /// Whether this item itself is to be worked on.
    fn includes(&self, id: Id) -> bool {
        self.only.is_empty() || self.only.iter().any(|only| only.contains(id))
    }

    /// Whether anything within it is.
    fn reaches(&self, id: Id) -> bool {
        self.includes(id) || self.only.iter().any(|only| id.contains(*only))
    }
}

/// Hears of all that a run does, from any of its threads.
pub type Listener<'a> = &'a (dyn Fn(&Event) + Sync);

/// Runs the loop. Once it has begun, its last event is always the report, even if it then gives an error.
pub fn run(project: &Project, options: &Options, listener: Listener) -> Result<Report> {
    options.validate()?;
    let base = Base::open(project, &project.config()?, options.ship)?;
    let log = project.runs()?.start(&options.workstream.to_string())?;
    process::watch_interrupts();
    let ended = Opening::of(project, options, base, listener).and_then(|opening| {
        let session = Session::open(project, options, &opening, &log, listener)?;
        session.preflight()?;
        let worked = session.probing.during(&session.prover, || session.work());
        let report = session.finish(worked.as_ref().err());
        worked.map(|()| report)
    });
    if let Err(Error { message, hint, .. }) = ended.clone() {
        log.record(Entry::RunStopped { message, hint });
    }
    log.record(Entry::RunEnded {
        exit: ended.as_ref().map_or_else(|error| error.exit, |report| report.exit) as i32,
    });
    ended
}

impl Session<'_> {
    /// Milestones by number, then notes. One that an earlier run closed and did not ship comes first.
    fn work(&self) -> Result<()> {
        self.recover()?;
        let mut passed = BTreeSet::new();
        let inbox = self.with_board(self.effective_base()?, |board| {
            board.ids(Kind::Note, Some(self.options.workstream), &[Shelf::Open])
        })?;
        while self.options.milestones.is_none_or(|most| self.shipped_milestones() < most) {
            let Some(id) = self.queue(&inbox)?.into_iter().find(|id| !passed.contains(id)) else {
                break;
            };
            self.unless_interrupted()?;
            passed.insert(id);
            match self.work_on(id)? {
                Ended::Held(holder) if self.options.wait && !self.options.keep_going => {
                    self.emit(Event::Waiting { why: format!("{id} is held by {holder}") });
                    process::sleep(
                        (self.config.limits.lease.0 / 10).min(std::time::Duration::from_secs(30)),
                    )?;
                    self.base.fetch()?;
                    passed.remove(&id);
                }
                Ended::Held(holder) if self.options.keep_going => {
                    self.note_busy(format!("{id} is held by {holder}"))
                }
                Ended::Held(holder) => {
                    return Err(lease_held(format!("{id} is held by {holder}"), &self.config));
                }
                Ended::NeedsPerson if id.kind() == Kind::Milestone && !self.options.keep_going => {
                    break;
                }
                _ => {}
            }
        }
        if self.base.mode == ShipMode::Push {
            // Other clones may have shipped meanwhile. Any trouble with following has been told already.
            self.base.checkout.fast_forward(self.base.tip()?)?;
        }
        self.busy().map_or(Ok(()), |message| Err(lease_held(message, &self.config)))
    }
}

fn lease_held(message: String, config: &crate::config::Config) -> Error {
    let hint = format!(
        "try later, or add --wait or --keep-going; a lease that is silent for {} is taken over",
        text::duration(config.limits.lease.0)
    );
    Error::busy("lease-held", message).hint(hint)
}

impl Report {
    fn exit_for(&self, error: Option<&Error>) -> Exit {
        error.map_or(if self.needs.is_empty() { Exit::Success } else { Exit::Person }, |error| {
            error.exit
        })
    }
}
