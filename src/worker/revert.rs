//! `pmb revert`: the code of an item is undone, and its record stays.

use serde::Serialize;

use super::boards::Boards;
use super::landing::{MOST_RACES, Refusal, back_off, commit_with_hooks};
use super::subject::revert_subject;
use super::unit::Unit;
use crate::board::{self, Id, Item, Kind, Status, heading};
use crate::config::{Config, ShipMode};
use crate::error::{Error, Result};
use crate::git::{CommitId, REVERT_TRAILER, TreeId};
use crate::pm::{self, Editor, Operation};
use crate::project::{Mode, Project, Tool};
use crate::proof::{Check, Plan, Prover, Start};
use crate::ship::{Advanced, Base};
use crate::verify::Listener;
use crate::{text, view};

#[derive(Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Reverted {
    /// It had not shipped. It is dropped, and the next run leaves its code out.
    Dropped { id: Id },
    /// `commit` undoes `undone`, and is on `base`.
    Shipped { id: Id, undone: String, commit: String, base: String, warnings: Vec<String> },
    /// With `ship: pr` the base is never written, so `commit` waits on a local branch.
    Proposed { id: Id, undone: String, commit: String, branch: String },
}

pub fn revert(
    project: &Project,
    id: Id,
    reason: Option<&str>,
    listener: Listener,
) -> Result<Reverted> {
    let id = board::expect_kind(id, &[Kind::Milestone, Kind::Task, Kind::Note])?;
    let (item, has_branch) = project.now(|now| {
        let item = now.board.item(id)?.intact()?;
        Ok((item, now.branches.iter().any(|branch| branch.id == id.unit())))
    })?;
    let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
    let with_reason =
        |what: String| reason.map_or(what.clone(), |reason| format!("{what}: {reason}"));
    if has_branch {
        return drop_unshipped(project, &item, &with_reason("reverted before it shipped".into()));
    }
    let config = project.config()?;
    let base = Base::open(project, &config, None)?;
    let shipped = shipping_commit(&base, &config, &item)?;
    let reason = with_reason(format!("reverted, after it shipped as {}", shipped.short()));
    let message = format!(
        "{}\n\nThis undoes the code of {shipped}.\n\n{REVERT_TRAILER}: {shipped}",
        revert_subject(&config, &item)?
    );
    let prover = project.prover(Tool::Recheck, &config, listener)?;
    for round in 0..MOST_RACES {
        let from = base.fetch()?;
        let tree = undone(&base, &config, id, shipped, from, &reason)?;
        let commit = checked_commit(&prover, id, from, tree, &message)?;
        let undone = shipped.to_string();
        if base.mode == ShipMode::Pr {
            let branch = format!("revert/{id}");
            base.repo.swap_ref(&format!("refs/heads/{branch}"), None, Some(commit))?;
            return Ok(Reverted::Proposed { id, undone, commit: commit.to_string(), branch });
        }
        match base.advance(from, commit)? {
            Advanced::Done => {
                let behind = base.checkout.fast_forward(base.tip()?)?;
                let warnings = behind.map(|words| format!("your checkout stays behind:\n{words}"));
                let (commit, warnings) = (commit.to_string(), Vec::from_iter(warnings));
                project.announce(&config, &[id]);
                return Ok(Reverted::Shipped { id, undone, commit, base: base.name(), warnings });
            }
            Advanced::Moved => back_off(round)?,
            Advanced::Refused(words) => {
                let message = format!("{} refused the revert of {id}:\n{words}", base.name());
                return Err(Error::person("push-refused", message)
                    .hint("nothing was changed; fix that, and run the same command"));
            }
        }
    }
    Err(Error::busy("base-busy", format!("{} keeps moving", base.name()))
        .hint("run the same command later"))
}

fn drop_unshipped(project: &Project, item: &Item, reason: &str) -> Result<Reverted> {
    let (id, reason) = (item.id, reason.to_owned());
    if item.status == Status::Dropped && id.kind() == Kind::Task {
        // It was dropped by somebody who had not seen it done, which a merge tells by this.
        project.transact("pmb revert", Mode::Apply, |editor| {
            pm::reopen(editor, id, "its code is to be taken out")?;
            pm::drop_item(editor, id, &reason)
        })?;
    } else {
        project.perform(&Operation::Drop { id, reason }, Mode::Apply)?;
    }
    Ok(Reverted::Dropped { id })
}

/// The one commit that brought an item's code to the base.
fn shipping_commit(base: &Base, config: &Config, item: &Item) -> Result<CommitId> {
    let (project, id) = (base.project, item.id);
    if item.status != Status::Done {
        let was_reverted =
            item.latest(heading::DROPPED, &[]).is_some_and(|it| item.text[it].contains("reverted"));
        let state = if was_reverted {
            "reverted already".into()
        } else {
            format!("{}, not shipped", item.status)
        };
        return Err(Error::refused("not-shipped", format!("{id} is {state}"))
            .hint(format!("`pmb show {id}` has its history")));
    }
    if id.kind() == Kind::Task {
        let message = format!("{id} shipped in one commit with all of {}", id.unit());
        return Err(Error::refused("cannot-revert", message).hint(format!(
            "`pmb revert {}` undoes all of that, and `pmb pm reopen {id} --reason …` has this task done again",
            id.unit()
        )));
    }
    let by_hand = |why: &str| {
        Error::refused("cannot-revert", format!("{id} {why}"))
            .hint(format!("undo its commits with `git revert`, then run `pmb pm reopen {id} --reason …` and drop it"))
    };
    let commit =
        view::show(project, id)?.commit.map(|commit| base.repo.resolve(&commit)).transpose()?;
    let commit = commit.ok_or_else(|| by_hand("has no commit in this clone that shipped it"))?;
    let parent =
        base.repo.first_parent(commit)?.ok_or_else(|| by_hand("is in the first commit"))?;
    let boards = Boards { project, config };
    let has_earlier_part = boards.status(parent, id)?.is_some()
        && boards.unit(parent, id)?.tasks().iter().any(|task| task.status == Status::Done);
    if has_earlier_part || project.source()?.changed(parent, commit)?.is_empty() {
        return Err(by_hand("did not reach the base in one commit with its code"));
    }
    Ok(commit)
}

/// `from` without the code of `shipped`, and with the item dropped.
fn undone(
    base: &Base,
    config: &Config,
    id: Id,
    shipped: CommitId,
    from: CommitId,
    reason: &str,
) -> Result<TreeId> {
    let (boards, board) = (Boards { project: base.project, config }, base.project.board_path());
    if !boards.is_done(from, id)? || !base.repo.contains(from, shipped)? {
        return Err(Error::refused(
            "not-shipped",
            format!("{} does not have {id} as done", base.name()),
        )
        .hint("run `git pull`, and look again"));
    }
    let mut merged = base.repo.reverted(shipped, from)?;
    merged.conflicts.retain(|file| !file.is_within(&board));
    if !merged.conflicts.is_empty() {
        let files = text::shorten(&text::commas(&merged.conflicts), 400);
        return Err(Error::refused(
            "cannot-revert",
            format!("later commits have changed what {id} did in {files}"),
        )
        .hint(format!(
            "nothing was changed; revert those first, or run `git revert {}` and settle it by hand",
            shipped.short()
        )));
    }
    boards.edited(base.repo.with_paths_from(merged.tree, from, &[&board])?, |editor| {
        drop_shipped(editor, id, reason)
    })
}

/// No task stays done, since its code is gone. Its evidence stays in its file.
fn drop_shipped(editor: &mut Editor, id: Id, reason: &str) -> Result<()> {
    for item in Unit::read(&editor.board(), id)?.items() {
        if editor.board().status(item.id)? == Some(Status::Done) {
            pm::reopen(editor, item.id, reason)?;
        }
    }
    pm::drop_item(editor, id, reason).map(drop)
}

/// Later work may rest on what is undone, so the gates must pass without it.
fn checked_commit(
    prover: &Prover,
    id: Id,
    from: CommitId,
    tree: TreeId,
    message: &str,
) -> Result<CommitId> {
    let commit =
        commit_with_hooks(prover, Some(id), from, tree, message)?.map_err(|Refusal(words)| {
            Error::person("commit-refused", format!("the revert of {id} was refused:\n{words}"))
                .hint("nothing was changed; see `commit_template` and your hooks")
        })?;
    let gates = Check::gates(id, &prover.workspaces.config.gates, None)?;
    let run = prover.check(Plan { commit, base: from, checks: &gates, start: Start::Warm })?;
    match run.failures().next() {
        None => Ok(commit),
        Some(failure) => Err(Error::refused(
            "check-failed",
            format!("without {id}, {}", failure.outcome.describe()),
        )
        .hint("nothing was changed; revert what rests on it first")),
    }
}
