//! `pmb ship` and `pmb do` while a loop has the workstream: that loop is asked, and waited for.

use std::time::{Duration, Instant};

use super::boards::Boards;
use super::{Event, Listener, Options, Report, Shipped};
use crate::board::Id;
use crate::error::{Exit, Result};
use crate::process;
use crate::project::{Project, Wish};
use crate::runs::Need;
use crate::ship::Base;
use crate::view::status;

const TICK: Duration = Duration::from_millis(200);

/// Ships a milestone or note, through the running loop if that is needed and can do it.
pub fn ship(project: &Project, id: Id, options: &Options, listener: Listener) -> Result<Report> {
    if project.current(|board| Ok(board.is_unshipped(id)))? {
        run_or_ask(project, id, options, listener)
    } else {
        super::run(project, options, listener)
    }
}

/// A run for `id` alone, or else what the running loop makes of it.
pub(super) fn run_or_ask(
    project: &Project,
    id: Id,
    options: &Options,
    listener: Listener,
) -> Result<Report> {
    let (runs, workstream) = (project.runs()?, id.workstream().to_string());
    let is_running = || runs.in_flight().iter().any(|run| run.workstream == workstream);
    // That loop ships in its own way.
    if options.ship.is_none() && is_running() {
        let began = (Instant::now(), jiff::Timestamp::now());
        let request = project
            .steering()?
            .request(id, if options.ship_only { Wish::Ship } else { Wish::Work })?;
        process::watch_interrupts();
        listener(&Event::Waiting { why: format!("for the loop on {workstream} to take up {id}") });
        while request.is_open() && is_running() {
            process::sleep(TICK)?;
        }
        if let Some(report) = outcome(project, id, began, request.is_open())? {
            report.shipped.iter().for_each(|it| listener(&Event::Shipped(it.clone())));
            listener(&Event::Finished(report.clone()));
            return Ok(report);
        }
    }
    super::run(project, options, listener)
}

/// `None` if the loop has ended, or let `id` be, without a ship or a need.
fn outcome(
    project: &Project,
    id: Id,
    (began, since): (Instant, jiff::Timestamp),
    is_unanswered: bool,
) -> Result<Option<Report>> {
    let config = project.config()?;
    let (base, boards) = (Base::open(project, &config, None)?, Boards { project, config: &config });
    let (tip, mut shipped, mut needs) = (base.tip()?, Vec::new(), Vec::new());
    if boards.is_done(tip, id)? {
        shipped.push(Shipped::of(&boards.unit(tip, id)?, boards.archived_by(tip, id)?, &base));
    } else if !is_unanswered {
        for need in status::overview(project, Some(id.workstream()))?.needs {
            let Some(item) = need.id.filter(|item| id.contains(*item)) else { continue };
            needs.push(Need {
                id: item,
                why: format!("waits: {}", need.detail),
                command: Some(need.command),
            });
        }
    }
    if shipped.is_empty() && needs.is_empty() {
        return Ok(None);
    }
    let mut attempts = project.runs()?.attempts(&id.to_string());
    attempts.retain(|attempt| attempt.started >= since);
    Ok(Some(Report {
        exit: if needs.is_empty() { Exit::Success } else { Exit::Person },
        shipped,
        unshipped: Vec::new(),
        needs,
        remaining: Vec::new(),
        notes: Vec::new(),
        agent_runs: attempts.len() as u32,
        cost: attempts.iter().filter_map(|it| it.usage.cost).reduce(|sum, cost| sum + cost),
        cost_unknown: attempts.iter().any(|attempt| attempt.usage.cost.is_none()),
        seconds: began.elapsed().as_secs_f64(),
        stopped: None,
    }))
}
