//! The needs that no item's file shows: what has not shipped, a checkout that is behind, and what
//! the last runs stopped for.

use super::{Lease, Need, NeedKind, Outcome, Overview, Run};
use crate::board::{Board, Id, Kind, Status};
use crate::config::{Config, ShipMode};
use crate::error::Result;
use crate::project::{Now, Project};
use crate::runs;
use crate::view::Waiting;

/// Adds the leases, and what waits to be shipped or pulled.
pub(super) fn add_shipping(
    overview: &mut Overview,
    project: &Project,
    now: &Now,
    config: &Config,
    wanted: impl Fn(Id) -> bool,
) -> Result<()> {
    let to_ship = |id: Id, detail: String| {
        Ok(Need::new(NeedKind::Unshipped, &now.board.item(id)?, detail, format!("pmb ship {id}")))
    };
    // A run ships what it holds, so nobody is asked to.
    let running = overview.runs.iter().filter(|run| run.outcome == Outcome::Running);
    let taken: Vec<Id> = running.filter_map(|run| run.milestone).collect();
    let mut needs: Vec<Result<Need>> = Vec::new();
    if config.ship != ShipMode::Local {
        for id in project.unpushed(&now.checkout)?.into_iter().filter(|id| wanted(*id)) {
            needs.push(to_ship(
                id,
                "It is closed here, and the remote does not have that yet.".into(),
            ));
        }
    }
    for branch in now.branches.iter().filter(|branch| wanted(branch.id)) {
        let (lease, name) = (Lease::of(branch, config), &branch.name);
        if now.board.is_unshipped(branch.id) && !lease.is_live() && !taken.contains(&branch.id) {
            let detail = match config.ship {
                ShipMode::Pr => {
                    format!("It is finished on {name}, and waits for its pull request.")
                }
                ShipMode::Hold => format!("It is closed out, and held on {name} for your word."),
                _ => format!("It is finished on {name}, and not on the base yet."),
            };
            needs.push(to_ship(branch.id, detail));
        }
        overview.leases.push(lease);
    }
    for &id in now.behind.iter().filter(|id| wanted(**id)).take(1) {
        let detail = "It is shipped, and this checkout has not caught up.";
        let has_diverged = match project.upstream_tip()?.zip(project.head()?) {
            Some((upstream, head)) => !project.require_repo()?.contains(upstream, head)?,
            None => false,
        };
        let command = if has_diverged { "git pull --rebase" } else { "git pull" };
        needs.push(Ok(Need::new(NeedKind::Behind, &now.board.item(id)?, detail, command.into())));
    }
    for need in needs {
        overview.needs.push(need?);
    }
    Ok(())
}

/// Adds what the last runs stopped for, as far as that still holds.
pub(super) fn add_stops(overview: &mut Overview, board: &Board) -> Result<()> {
    for run in overview.runs.clone() {
        for recorded in &run.needs {
            let Some(need) = still_needed(board, recorded, &run)? else { continue };
            // It knows better than "ship it" why something has not shipped.
            let is_within = |other: &Need| other.id.is_some_and(|id| recorded.id.contains(id));
            overview.needs.retain(|other| !is_within(other) || other.kind != NeedKind::Unshipped);
            if overview.needs.iter().all(|other| other.id != need.id) {
                overview.needs.push(need);
            }
        }
        let is_its_own = |need: &Need| need.id.is_some_and(|id| run.workstream.contains(id));
        let is_told = run.error.is_none()
            || overview.needs.iter().any(|need| is_its_own(need) || need.detail == run.detail());
        if run.outcome == Outcome::Waiting && !is_told {
            overview.needs.push(Need::of_run(&run));
        }
    }
    Ok(())
}

fn still_needed(board: &Board, recorded: &runs::Need, run: &Run) -> Result<Option<Need>> {
    let id = recorded.id;
    let milestone = board.milestone(id)?;
    let item = milestone.as_ref().and_then(|it| it.item(id).cloned()).or(board.file(id)?);
    let command = recorded.command.clone().unwrap_or(run.command.clone());
    let Some(item) = item else { return Ok(Some(Need::of_gone(id, &recorded.why, command))) };
    let is_settled = match (id.kind(), item.status) {
        (_, Status::Done) => !board.is_unshipped(id) || id.kind() == Kind::Task,
        (Kind::Task, Status::Dropped) => true,
        (Kind::Task, _) => Waiting::of(board, milestone.as_ref(), &item)?.is_none(),
        (_, status) => {
            // It was blocked or dropped when the run stopped, or has been since.
            let was_withdrawn =
                command.starts_with("pmb pm unblock") || command.starts_with("pmb pm reopen");
            was_withdrawn != matches!(status, Status::Blocked | Status::Dropped)
        }
    };
    let is_about_a_task =
        command.split(' ').filter_map(Id::parse).any(|named| named.kind() == Kind::Task);
    let detail = format!("It {}", recorded.why);
    Ok((!is_settled || (is_about_a_task && id.kind() != Kind::Task && !item.status.is_closed()))
        .then(|| Need::new(NeedKind::Stopped, &item, detail, command)))
}
