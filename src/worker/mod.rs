//! The loop: agents work through the board, pmb proves each task, and milestones ship.
//!
//! [`machine`] decides, and `driver` carries that out with the other parts.

mod agents;
mod attempt;
mod block;
mod boards;
mod brief;
mod budget;
mod catch_up;
mod checks;
mod closeout;
mod collect;
pub mod demo;
pub mod doctor;
mod driver;
mod earlier;
mod edits;
mod event;
mod found;
mod guards;
mod handover;
mod integrate;
mod judge;
mod landing;
mod lease;
mod logs;
pub mod machine;
mod once;
mod options;
mod own_commits;
mod preflight;
pub mod preview;
mod probing;
mod pull;
mod queue;
mod rehearsal;
mod remarks;
mod reporter;
pub mod revert;
mod review;
mod shipping;
mod subject;
pub mod takeover;
mod tools;
mod unit;
pub mod upkeep;
mod watch;
mod withdrawal;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use brief::brief_of;
pub use event::{Event, Report, Shipped, ShippedTask};
pub use handover::ship;
pub use once::{Errand, run_errand};
pub use options::Options;

use crate::board::Id;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::process;
use crate::project::Project;
use crate::runs::{Entry, Need};
use crate::ship::Base;
use agents::Agents;
use boards::Boards;
use brief::Briefs;
use budget::Budget;
use driver::{Driver, Rest};
use edits::Edits;
use logs::Logs;
use machine::Machine;
use rehearsal::Rehearsed;
use reporter::Reporter;
use tools::{Lane, Tools};

/// Hears of all that a run does, from any of its threads.
pub type Listener<'a> = &'a (dyn Fn(&Event) + Sync);

/// Runs the loop. Once it has begun, its last event is always the report, even if it then gives an error.
pub fn run(project: &Project, options: &Options, listener: Listener) -> Result<Report> {
    options.validate()?;
    let base = Base::open(project, &project.config()?, options.ship)?;
    let logs = Logs::new(project);
    let ended = logs.open(&project.current(|board| options.workstreams_of(board))?, listener);
    logs.record_in_all(&Entry::Command { line: options.command_line() });
    process::watch_interrupts();
    let ended = ended.and_then(|()| {
        logs.heeding_stop(|| {
            let config = preflight::open(&base)?;
            // The team may have changed `ship` since this checkout last pulled.
            let base = Base::open(project, &config, options.ship)?;
            work(&base, &config, options, &logs, listener)
        })
    });
    logs.close(&ended);
    ended
}

fn work(
    base: &Base,
    config: &Config,
    options: &Options,
    logs: &Logs,
    listener: Listener,
) -> Result<Report> {
    let project = base.project;
    let budget = Budget::new(&config.limits, options.rules(config).jobs);
    let reporter = Reporter::new(base, config, logs, listener, budget);
    let agents = Agents::new(config, &reporter, options.waits());
    let briefs = Briefs::new(project, config);
    let (edits, rehearsed) = (Edits::new(base, config, options, &reporter)?, Rehearsed::default());
    let lanes = || -> Result<Vec<Lane>> {
        let open = |id| Lane::open(project, config, options, id, listener);
        logs.workstreams().into_iter().map(open).collect()
    };
    let first = lanes()?;
    let main = Tools {
        project,
        repo: base.repo,
        options,
        config,
        base,
        boards: Boards { project, config },
        reporter: &reporter,
        agents: &agents,
        briefs: &briefs,
        edits: &edits,
        rehearsed: &rehearsed,
        lane: first.first().ok_or_else(options::no_workstream)?,
    };
    let tools: Vec<Tools> = first.iter().map(|lane| Tools { lane, ..main }).collect();
    preflight::check(main, &tools)?;

    let mut machine = Machine::new(options.rules(config));
    let mut worked = preflight::recover(main).and_then(|()| Driver::run(&tools, &mut machine));
    while let Ok(Rest::NewWorkstreams(new)) = &worked {
        worked = logs.open(new, listener).and_then(|()| {
            logs.record_in_all(&Entry::Command { line: options.command_line() });
            let lanes = lanes()?;

            lanes.iter().try_for_each(|lane| lane.prover.workspaces.rescue())?;
            let tools: Vec<Tools> = lanes.iter().map(|lane| Tools { lane, ..main }).collect();
            Driver::run(&tools, &mut machine)
        });
    }
    let error = worked.err().map(|error| logs.explain(error)).or_else(|| reporter.busy());
    let report = reporter.finish(edits.base_board().ok(), error.as_ref());
    error.map_or(Ok(report), Err)
}

/// Why the work on one milestone or note cannot go on.
#[derive(Debug)]
enum Halt {
    /// Somebody else has finished it.
    Finished,
    /// A person has taken it out of the queue, and knows.
    Withdrawn,
    /// It needs a person. The rest of the run goes on.
    Need(Need),
    /// The whole run stops.
    Error(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Halt {
    fn not_shipped(id: Id, why: impl std::fmt::Display, command: String) -> Self {
        Self::Need(Need { id, why: format!("was not shipped: {why}"), command: Some(command) })
    }
}

/// A panic in one thread must not keep the others from saving their work.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A thread that died without a word would leave the loop waiting for it.
fn surviving<T, E: From<Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let error = Error::refused("internal", "pmb itself failed");
        Err(error.hint("no work is lost; please report this with the message above").into())
    })
}
