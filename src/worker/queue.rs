//! What is there to work on, and taking it.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use super::landing::{BoardCommit, follow};
use super::lease::Lease;
use super::machine::{Ending, Standing};
use super::tools::Tools;
use super::unit::Unit;
use super::withdrawal::{self, Sight};
use super::{Halt, Options, found, pull, shipping};
use crate::board::{Board, Id, Item, Kind, Shelf, Status};
use crate::config::ShipMode;
use crate::error::{Error, Result};
use crate::git::{CommitId, TreeId};
use crate::runs::Need;
use crate::ship::{Branch, Taken};
use crate::{pm, process, text};

/// The milestones and then the notes that are open and asked for, by number. Those in `first` come
/// before the others: what only waits to ship, and what somebody waits for. `is_wanted` tells which notes `--notes` means.
pub fn list(
    board: &Board,
    options: &Options,
    workstream: Id,
    first: &[Id],
    is_wanted: impl Fn(&Item) -> bool,
) -> Result<Vec<Id>> {
    let mut ids = board.ids(Kind::Milestone, Some(workstream), &[Shelf::Open])?;
    for id in board.ids(Kind::Note, Some(workstream), &[Shelf::Open])? {
        let is_named = options.only.contains(&id) || first.contains(&id);
        if is_named || (options.notes && board.file(id)?.is_some_and(|note| is_wanted(&note))) {
            ids.push(id);
        }
    }
    ids.retain(|id| options.reaches(*id));
    ids.sort_by_key(|id| first.iter().position(|other| other == id).unwrap_or(usize::MAX));
    Ok(ids)
}

/// The queues of a run as they stand now.
pub struct Queues {
    workstreams: Vec<Id>,
    /// The notes that were there at the start. Those that agents add are left, or a run might never end.
    inbox: Vec<Id>,
}

impl Queues {
    pub fn new(tools: Tools, workstreams: Vec<Id>) -> Result<Self> {
        let notes = |board: &Board| board.ids(Kind::Note, None, &[Shelf::Open]);
        Ok(Self { workstreams, inbox: tools.boards.read(tools.edits.base_board()?, notes)? })
    }

    pub fn list(&self, tools: Tools) -> Result<Vec<Id>> {
        let mut first = Vec::new();
        for (id, wish) in tools.edits.steering.requests() {
            if tools.options.reaches(id) {
                first.push(id);
            } else if self.workstreams.contains(&id.workstream()) {
                tools.edits.steering.close_request(id, wish);
            }
        }
        for branch in tools.project.branches()? {
            if let Some(tip) = Branch::latest(tools.base, branch.id)?
                && tools.boards.is_done(tip, branch.id)?
            {
                first.push(branch.id);
            }
        }
        let is_wanted = |note: &Item| self.inbox.contains(&note.id) || !found::is_finding(note);
        tools.boards.read(tools.edits.base_board()?, |board| {
            let mut queue = Vec::new();
            for &workstream in &self.workstreams {
                queue.extend(list(board, tools.options, workstream, &first, is_wanted)?);
            }
            // What was blocked stays a need. What has been closed or moved since is none.
            tools.reporter.retain(|id| {
                let status = board.status(id).ok().flatten();
                status != Some(Status::Done)
                    && (status.is_some_and(|it| !it.is_closed()) || !tools.edits.was_steered(id))
            });
            Ok(queue)
        })
    }

    /// With `--all`, the workstreams that have been made since the run began.
    pub fn new_workstreams(&self, tools: Tools) -> Result<Vec<Id>> {
        let all = |board: &Board| tools.options.workstreams_of(board);
        let mut ids = tools.boards.read(tools.edits.base_board()?, all)?;
        ids.retain(|id| !self.workstreams.contains(id));
        Ok(ids)
    }
}

/// Takes the lease on a milestone or note. None is taken where nothing can be done.
pub fn take(tools: Tools<'_>, id: Id) -> Result<ControlFlow<Ending, Lease<'_>>, Halt> {
    let Tools { base, edits, .. } = tools;
    if !edits.pending().is_empty() {
        edits.land(tools)?;
    }
    let rework = match pull::look(tools, id)? {
        Break(ending) => return Ok(Break(ending)),
        Continue(rework) => rework,
    };
    let tip = Branch::latest(base, id)?;
    if let Some(tip) = tip {
        withdrawal::must_have_no_foreign_commit(tools, id, tip)?;
    }
    let sight = Sight::of(tools, id, tip, || edits.base_with_files(Some(id)))?;
    let plan = sight.plan(tools, id)?;
    match plan.standing {
        Standing::Closed if tip.map_or(Ok(false), |tip| shipping::is_held(tools, id, tip))? => {
            return Ok(Break(shipping::hold(tools, id)));
        }
        Standing::Closed | Standing::Finished => {}
        _ if plan.jobs.iter().any(|job| job.ready) => {}
        _ => return Ok(Break(stall(tools, id, sight.tree)?)),
    }
    if tip.is_none()
        && let Some(commit) = withdrawal::undone_ship(tools, &tools.boards.unit(sight.tree, id)?)?
    {
        return Err(park(tools, id, commit)?);
    }
    for _ in 0..10 {
        if tools.boards.status(base.tip()?, id)?.is_some_and(Status::is_closed) {
            return Err(Halt::Finished);
        }
        match Branch::take(base, id, base.tip()?, tools.config.limits.lease.0)? {
            Taken::Ours(branch) => return Ok(Continue(Lease::new(tools, *branch, rework))),
            Taken::Held(holder) => {
                tools.reporter.held(id, holder);
                return Ok(Break(Ending::Held));
            }
            Taken::Raced => process::sleep(Duration::from_millis(50))?,
        }
    }
    let message = format!("the branch for {id} keeps changing, or cannot be made");
    Err(Error::busy("lease-held", message)
        .hint("try later; a branch named just `pmb` on the remote would be in its way")
        .into())
}

/// Reports what a milestone or note waits for, when none of its tasks can start.
pub fn stall(tools: Tools, id: Id, tree: TreeId) -> Result<Ending, Halt> {
    let (unit, mut waits) = tools.boards.read(tree, |board| {
        let unit = Unit::read(board, id)?;
        let waits = unit.waits(board, tools.options)?;
        Ok((unit, waits))
    })?;
    if tools.edits.pending().iter().any(|it| it.finished.is_some() && it.touches(id)) {
        shipping::must_have_all_edits(tools, id)?;
    }
    if tools.options.ship_only {
        let open = unit.tasks().iter().filter(|task| !task.status.is_closed());
        let open = text::commas(open.map(|task| task.id));
        let error =
            Error::refused("open-tasks", format!("{id} cannot ship while these are open: {open}"));
        return Err(error
            .hint(format!("`pmb loop-worker {}` works on them", id.workstream()))
            .into());
    }
    for need in waits
        .needs
        .iter_mut()
        .filter(|need| tools.lane.retries.takeover(need.id).is_some_and(|it| it.folder.is_dir()))
    {
        need.why = "is taken over by hand".into();
        need.command = Some(format!("pmb takeover {} --back", need.id));
    }
    let ending = if waits.needs.is_empty() { Ending::Left } else { Ending::Waiting };
    tools.reporter.waits(id, waits);
    Ok(ending)
}

/// Blocks what a person has taken back, so that no clone builds it again unasked.
fn park(tools: Tools, id: Id, shipped: CommitId) -> Result<Halt> {
    let base = tools.base;
    let reason = format!(
        "it shipped as {}, and that was taken back by hand, so it is not built again unasked",
        shipped.short()
    );
    let edit = |from| tools.boards.edited(from, |editor| pm::block(editor, id, &reason).map(drop));
    let message = format!("chore(pm): block {id}");
    let commit = BoardCommit { base, prover: &tools.lane.prover, message: &message };
    if base.mode != ShipMode::Pr && commit.land(edit, |from, new| base.advance(from, new))?.is_ok()
    {
        follow(base, tools.reporter)?;
        let why = format!("is blocked: {reason}");
        return Ok(Halt::Need(Need { id, why, command: Some(format!("pmb pm unblock {id}")) }));
    }
    let why = format!("waits: {reason}; drop it, or block and then unblock it to have it built");
    Ok(Halt::Need(Need { id, why, command: Some(format!("pmb pm drop {id} --reason …")) }))
}
