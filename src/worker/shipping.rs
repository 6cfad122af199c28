//! Sending a closed milestone where `ship` says: to the base, into a pull request, or nowhere yet.

use std::ops::ControlFlow::Continue;

use super::catch_up::{bring_in, is_behind, refresh};
use super::closeout::{Checked, Closeout, start_after};
use super::landing::{MOST_RACES, Refusal, back_off, commit_with_hooks, follow};
use super::lease::Lease;
use super::machine::{Ending, Standing};
use super::subject::{subject, title_in_commit};
use super::tools::Tools;
use super::unit::{Unit, Waits};
use super::withdrawal::must_have_no_foreign_commit;
use super::{Halt, locked, pull};
use crate::board::{Id, Status};
use crate::config::{Config, ShipMode};
use crate::error::{Error, Result};
use crate::git::{CommitId, HOLD_TRAILER, SHIP_TRAILER};
use crate::project::Wish;
use crate::proof::{Plan, Start};
use crate::runs::{Need, Stage};
use crate::ship::{Advanced, Base, Unfit};
use crate::text;

/// One try at shipping. `None` means that the plan or the base has changed, and the loop goes round again.
pub fn ship(lease: &Lease) -> Result<Option<Ending>, Halt> {
    let tools = lease.tools;
    refresh(lease)?;
    if lease.plan()?.standing != Standing::Closed {
        return Ok(None);
    }
    let is_held = || is_held(tools, lease.id, lease.tip());
    if lease.unit()?.milestone.is_some() && is_held()? {
        return Ok(Some(mark_and_hold(lease)?));
    }
    let mut state = locked(&lease.closing);
    let Continue(checked) = (Closeout { lease, state: &mut state }).check()? else {
        return Ok(None);
    };
    must_have_no_foreign_commit(tools, lease.id, lease.tip())?;
    tools.reporter.stage(lease.unit()?.closer().id, Stage::Verified);
    if is_held()? {
        return Ok(Some(mark_and_hold(lease)?));
    }
    if tools.base.mode == ShipMode::Pr {
        let tip = lease.tip();
        must_have_all_edits(tools, lease.id)?;
        bring_in(lease)?;
        let is_unchanged = tools.repo.tree_id(lease.tip())? == tools.repo.tree_id(tip)?;
        return if is_unchanged { Ok(Some(pull::offer(lease)?)) } else { Ok(None) };
    }
    if send(lease, &checked, state.races)? {
        return Ok(Some(Ending::Shipped));
    }
    back_off(state.races)?;
    state.races += 1;
    if state.races > MOST_RACES {
        let (name, id) = (tools.base.name(), lease.id);
        let error =
            Error::busy("base-busy", format!("{name} moved each time that {id} was about to ship"));
        return Err(error.hint("its work is kept; run the same command later").into());
    }
    Ok(None)
}

/// What was held once stays so in any clone, until `pmb ship` or a `--ship` says otherwise.
pub fn is_held(tools: Tools, id: Id, tip: CommitId) -> Result<bool> {
    if tools.options.ship_only || tools.edits.steering.requests().get(&id) == Some(&Wish::Ship) {
        return Ok(false);
    }
    Ok(tools.base.holds || (tools.options.ship.is_none() && is_marked(tools, tip)?))
}

fn is_marked(tools: Tools, tip: CommitId) -> Result<bool> {
    let commits = tools.repo.commits(tip, &[tools.base.tip()?])?;
    Ok(commits.iter().any(|commit| commit.trailer(HOLD_TRAILER).is_some()))
}

fn mark_and_hold(lease: &Lease) -> Result<Ending> {
    let (tools, id) = (lease.tools, lease.id);
    if !is_marked(tools, lease.tip())? {
        lease.pen().commit(
            lease.tip(),
            None,
            &format!("chore(pm): hold {id}\n\n{HOLD_TRAILER}: {id}"),
        )?;
    }
    Ok(hold(tools, id))
}

/// Leaves a closed milestone or note on its branch for a person's word.
pub fn hold(tools: Tools, id: Id) -> Ending {
    let why = format!("is closed out, and held on {} for your word", tools.base.branch_of(id));
    let need = Need { id, why, command: Some(format!("pmb ship {id}")) };
    tools.reporter.waits(id, Waits { needs: vec![need], on_board: vec![id], ..Waits::default() });
    Ending::Waiting
}

/// Takes the user's edits. One that cannot be taken might be about this milestone, so the ship waits for it.
pub fn must_have_all_edits(tools: Tools, id: Id) -> Result<(), Halt> {
    let unfit = match tools.edits.land(tools)? {
        None if tools.base.mode == ShipMode::Push => tools.edits.private_changes(id)?,
        unfit => unfit,
    };
    match unfit {
        Some(Unfit { error, command, .. }) => Err(Halt::not_shipped(id, error, command)),
        None => Ok(()),
    }
}

/// Puts the milestone on the base as one commit. Returns false if something came between.
fn send(lease: &Lease, checked: &Checked, races: u32) -> Result<bool, Halt> {
    let (tools, id, base) = (lease.tools, lease.id, checked.base);
    let message = message(tools.config, &lease.unit()?)?;
    let commit = commit_with_hooks(&tools.lane.prover, Some(id), base, lease.tip(), &message)?;
    let commit = commit.map_err(|Refusal(words)| {
        Error::person(
            "commit-refused",
            format!("{id} is finished, but its commit was refused:\n{words}"),
        )
        .hint(format!(
            "its work is kept; see `commit_template` and your hooks, then run `pmb ship {id}`"
        ))
    })?;
    let advanced = tools.lane.saved.pinning(id, commit, || {
        check_final_commit(lease, checked, commit, races)?;
        must_have_all_edits(tools, id)?;
        // From here on an operation on it waits, and then finds it shipped.
        let Some(_exclusion) = tools.edits.steering.exclude(id)? else {
            return Ok(Advanced::Moved);
        };
        if tools.base.tip()? != base || is_behind(lease)? {
            return Ok(Advanced::Moved);
        }
        Ok::<_, Halt>(lease.with_branch(|branch| branch.ship(base, commit))?)
    })?;
    match advanced {
        Advanced::Done => {
            tools.reporter.shipped(&tools.boards.unit(commit, id)?, commit);
            follow(tools.base, tools.reporter)?;
            Ok(true)
        }
        Advanced::Moved => Ok(false),
        // Board edits made in the checkout just now are in the way until they are committed.
        Advanced::Refused(_)
            if tools.base.mode == ShipMode::Local
                && !tools.base.checkout.board_edits()?.paths.is_empty() =>
        {
            Ok(false)
        }
        Advanced::Refused(words) => Err(refused(tools.base, id, &words).into()),
    }
}

/// A gate may read the board too, and a hook may have changed the code.
fn check_final_commit(
    lease: &Lease,
    checked: &Checked,
    commit: CommitId,
    races: u32,
) -> Result<()> {
    let (tools, id, base) = (lease.tools, lease.id, checked.base);
    let source = &tools.lane.source;
    let (checks, start) = if source.code(commit)? != source.code(lease.tip())? {
        (checked.checks.clone(), start_after(races))
    } else if races == 0 {
        (tools.checks().gates_for_ship(id, base, commit)?, Start::Warm)
    } else {
        return Ok(());
    };
    let run = tools.lane.prover.check(Plan { commit, base, checks: &checks, start })?;
    let Some(failure) = run.failures().next() else { return Ok(()) };
    let message = format!(
        "{id} is finished, but on its final commit, with the archived board, {}",
        failure.outcome.describe()
    );
    Err(Error::person("commit-refused", message).hint(format!(
        "its work is kept; have that check leave .pm out, or fix your hooks, then run `pmb ship {id}`"
    )))
}

fn message(config: &Config, unit: &Unit) -> Result<String> {
    let mut lines = Vec::new();
    for task in unit.milestone.iter().flat_map(|milestone| &milestone.tasks) {
        if task.status == Status::Done {
            let title = title_in_commit(config, &text::shorten(&task.title, 72));
            let grade = task.evidence().map(|it| format!(" ({})", it.grade)).unwrap_or_default();
            lines.push(format!("- {} {title}{grade}", task.id.name()));
        }
    }
    let trailer = format!("{SHIP_TRAILER}: {}", unit.id());
    let mut parts = vec![subject(config, &unit.item)?, lines.join("\n"), trailer];
    parts.retain(|part| !part.is_empty());
    Ok(parts.join("\n\n"))
}

pub fn refused(base: &Base, id: Id, words: &str) -> Error {
    let name = base.name();
    if base.mode == ShipMode::Local {
        let message =
            format!("{id} is finished, but your checkout of {name} cannot take it:\n{words}");
        return Error::person("checkout-in-the-way", message).hint(format!(
            "its work is kept on its branch; commit or move those files, then run `pmb ship {id}`"
        ));
    }
    Error::person("push-refused", format!("{id} is finished, but {name} refused it:\n{words}")).hint(format!(
        "its work is kept, and the next run ships it first; if {name} is protected, run `pmb ship {id} --ship pr`"
    ))
}
