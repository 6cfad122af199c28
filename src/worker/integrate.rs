//! Putting proven work onto the branch.

use super::catch_up::{is_behind, refresh};
use super::judge::Accepted;
use super::lease::Lease;
use super::subject::subject;
use super::{Event, Halt, found, locked, pull};
use crate::board::{Id, Item, heading};
use crate::error::Result;
use crate::git::{CommitId, MergedTree, TASK_TRAILER, TreeId};
use crate::proof::{Plan, Start};
use crate::runs::Stage;
use crate::{markdown, pm, text};

/// What it costs a task to be sent back.
enum Cost {
    Nothing,
    Rework,
    AllReworks,
}

/// One commit holds the code, the move to `done/` and the evidence. Work that no longer fits the branch goes back to its agent.
pub fn integrate(lease: &Lease, id: Id, work: &Accepted) -> Result<(), Halt> {
    let tools = lease.tools;
    tools.reporter.stage(id, Stage::Integrating);
    loop {
        if is_behind(lease)? || tools.edits.pending().iter().any(|it| it.touches(lease.id)) {
            refresh(lease)?;
        }
        let tip = lease.tip();
        let Some(job) = lease.plan()?.jobs.into_iter().find(|job| job.id == id && job.ready) else {
            let kept = tools.lane.saved.keep(id, work.proof.commit())?;
            let message =
                format!("{id} was taken out of the queue meanwhile; its work is kept in {kept}");
            tools.reporter.notice(message);
            tools.reporter.stage(id, Stage::SetAside);
            return Ok(());
        };
        if job.terms != work.terms {
            let reason = "The task was changed while you worked. Read it again.";
            send_back(lease, id, vec![reason.into()], Cost::Nothing);
            return Ok(());
        }
        let task = tools.boards.unit(tip, lease.id)?.task(id)?.clone();
        let Some(tree) = on_top_of(lease, &task, tip, work)? else { return Ok(()) };
        if commit(lease, &task, tip, tree, work)? {
            break;
        }
    }
    lease.publish()?;
    for name in [tools.lane.saved.unfinished(id), tools.lane.saved.failed(id)] {
        tools.repo.delete_ref(&name)?;
    }
    tools.lane.retries.forget(id)?;
    locked(&lease.histories).remove(&id);
    tools.lane.probing.add(id, &work.proof);
    found::record(tools.reporter, id, &work.findings);
    Ok(pull::update_draft(lease)?)
}

/// Returns false if the branch or the plan has changed since `tip`.
fn commit(
    lease: &Lease,
    task: &Item,
    tip: CommitId,
    tree: TreeId,
    work: &Accepted,
) -> Result<bool> {
    let (tools, id) = (lease.tools, task.id);
    let done = tools.boards.edited(tree, |editor| {
        if let Some(deliverable) = &work.deliverable {
            editor.draft.log(id, heading::DELIVERABLE, &markdown::contained(deliverable))?;
        }
        pm::done_in_place(editor, id, work.evidence.clone())?;
        found::add_tasks(editor, task, &work.new_tasks)?;
        found::add_notes(editor, id, &work.findings)
    })?;
    let pen = lease.pen();
    let Some(exclusion) = tools.edits.steering.exclude(lease.id)? else { return Ok(false) };
    if is_behind(lease)? || tools.repo.tree_id(lease.tip())? != tools.repo.tree_id(tip)? {
        return Ok(false);
    }
    pen.commit(done, None, &format!("{}\n\n{TASK_TRAILER}: {id}", subject(tools.config, task)?))?;
    drop((exclusion, pen));
    let written = tools.boards.unit(done, lease.id)?;
    tools.reporter.verified(id, &task.title, &work.evidence);
    if written.task(id)?.evidence().is_none() {
        tools.reporter.reopened(id, "it waits for the tasks that it asked for");
    }
    Ok(true)
}

/// The branch's tree with the work in it, checked again if the branch's code has moved.
fn on_top_of(lease: &Lease, task: &Item, tip: CommitId, work: &Accepted) -> Result<Option<TreeId>> {
    let (tools, lane, proof) = (lease.tools, lease.tools.lane, &work.proof);
    let board = [tools.project.board_path()];
    if lane.source.code(tip)? == lane.source.code(proof.base())? {
        return tools.repo.with_paths_from(proof.commit(), tip, &board).map(Some);
    }
    let merged = if proof.commit() == proof.base() {
        MergedTree { tree: tools.repo.tree_id(tip)?, conflicts: Vec::new() }
    } else {
        tools.repo.reapplied(proof.commit(), tip)?
    };
    if !merged.conflicts.is_empty() {
        let files = merged.conflicts.iter().map(|file| markdown::code(&lane.source.relative(file)));
        send_back_conflict(lease, task.id, &text::commas(files));
        return Ok(None);
    }
    let tree = tools.repo.with_paths_from(merged.tree, tip, &board)?;
    let together = tools.repo.private_commit(tree, &[tip], "Work together with the branch")?;
    let checks = tools.checks().for_task(task, tip, together)?;
    let plan = Plan { commit: together, base: tip, checks: &checks, start: Start::Remembered };
    let run = lane.saved.pinning(task.id, together, || lane.prover.check(plan))?;
    let Err(failures) = run.passes() else { return Ok(Some(tree)) };
    let reasons = failures.iter().map(|failure| {
        let failure = failure.outcome.describe();
        format!("It passes alone, but together with what was done meanwhile {failure}")
    });
    send_back(lease, task.id, reasons.collect(), Cost::Rework);
    Ok(None)
}

fn send_back_conflict(lease: &Lease, id: Id, files: &str) {
    let mut histories = locked(&lease.histories);
    let is_repeated = std::mem::replace(&mut histories.entry(id).or_default().conflicted, true);
    drop(histories);
    if is_repeated {
        let advice = format!(
            "Its work conflicts with other changes again, in {files}. Split it differently: give the tasks scopes that share no file, or an `integration` task for those that they share."
        );
        send_back(lease, id, vec![advice], Cost::AllReworks);
    } else {
        let rework = format!(
            "Your work conflicts with changes made meanwhile, in {files}. Those files now hold conflict markers; resolve them."
        );
        send_back(lease, id, vec![rework], Cost::Rework);
    }
}

/// The task is still ready, so it starts again, from its work and with this feedback.
fn send_back(lease: &Lease, id: Id, reasons: Vec<String>, cost: Cost) {
    let mut histories = locked(&lease.histories);
    let history = histories.entry(id).or_default();
    history.failures = match cost {
        Cost::Nothing => history.failures,
        Cost::Rework => history.failures + 1,
        Cost::AllReworks => lease.tools.config.limits.reworks.saturating_add(1),
    };
    history.feedback.clone_from(&reasons);
    let attempt = history.attempts;
    drop(histories);
    lease.tools.reporter.stage(id, Stage::Paused);
    lease.tools.reporter.emit(Event::Rejected { id, attempt, reasons });
}
