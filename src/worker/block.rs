//! Writing down that an item needs a person.

use super::attempt::Stuck;
use super::catch_up::{bring_in, refresh};
use super::landing::{BoardCommit, Refusal, follow};
use super::lease::Lease;
use super::tools::Tools;
use super::{Event, Halt, locked, pull};
use crate::board::{Id, Status};
use crate::config::ShipMode;
use crate::error::Result;
use crate::pm::{self, Editor};
use crate::runs::{Entry, Stage};
use crate::{markdown, template, text};

/// A block is written on the base alone, where a person sees and answers it, and is merged from there.
/// Where the base cannot be written, it rides on the branch.
pub fn block(lease: &Lease, id: Id, why: &Stuck) -> Result<(), Halt> {
    let tools = lease.tools;
    refresh(lease)?;
    let on_branch = tools.boards.read(lease.tip(), |board| board.file(id))?;
    let set_aside = || {
        tools.reporter.stage(id, Stage::SetAside);
        Ok(())
    };
    // A second block beside the user's would outlive their word on the first.
    let Some(on_branch) = on_branch.filter(|item| !is_withdrawn(Some(item.status))) else {
        return set_aside();
    };
    let written = match why {
        Stuck::Blocked { reason, .. } => {
            tools.reporter.logs.record(id, Entry::Failed { item: id, reason: reason.clone() });
            keep_output_local(tools, id, reason)?
        }
        Stuck::Asks(questions) => template!("question.md").render(
            &tools.project.tree_at(lease.tip())?,
            serde_json::json!({ "questions": questions }),
        )?,
    };
    let edit = |editor: &mut Editor| {
        match editor.board().status(id)? {
            None => editor.adopt_with_history(&on_branch)?,
            Some(Status::Dropped) => return Ok(()),
            Some(Status::Done) => drop(pm::reopen(editor, id, "it has to be done again")?),
            _ => {}
        }
        match why {
            Stuck::Asks(_) => pm::ask(editor, id, &written).map(drop),
            Stuck::Blocked { .. } => pm::block(editor, id, &written).map(drop),
        }
    };
    let message = format!("chore(pm): block {id}");
    let is_on_base = tools.base.mode != ShipMode::Pr && write_on_base(lease, id, &message, &edit)?;
    if is_on_base {
        follow(tools.base, tools.reporter)?;
    } else if was_withdrawn_meanwhile(lease, id)? {
        return set_aside();
    } else {
        lease.write(&message, |tip| tools.boards.edited(tip, edit))?;
    }
    locked(&lease.histories).remove(&id);
    let reason = markdown::paragraphs(&written).into_iter().next().unwrap_or_default();
    tools.reporter.emit(Event::Blocked { id, reason });
    if is_on_base && id != lease.id {
        bring_in(lease)?;
    }
    Ok(pull::update_draft(lease)?)
}

/// Whether the base has it, or its milestone, as blocked or dropped in a commit that the branch lacks.
fn was_withdrawn_meanwhile(lease: &Lease, id: Id) -> Result<bool> {
    let (tools, base) = (lease.tools, lease.tools.base.tip()?);
    let is_so = |id| tools.boards.status(base, id).map(is_withdrawn);
    Ok(!tools.repo.contains(lease.tip(), base)? && (is_so(id)? || is_so(lease.id)?))
}

fn is_withdrawn(status: Option<Status>) -> bool {
    matches!(status, Some(Status::Blocked | Status::Dropped))
}

/// Returns whether the base has the block now.
fn write_on_base(
    lease: &Lease,
    id: Id,
    message: &str,
    edit: &dyn Fn(&mut Editor) -> Result<()>,
) -> Result<bool> {
    let Tools { base, boards, .. } = lease.tools;
    let is_written = std::cell::Cell::new(false);
    let block = |from| {
        // What the base has closed, or somebody has in hand there, is blocked on the branch.
        let is_open = boards.status(from, lease.id)? == Some(Status::Todo)
            && boards.status(from, id)?.is_none_or(|status| status == Status::Todo);
        is_written.set(is_open);
        if is_open { boards.edited(from, edit) } else { base.repo.tree_id(from) }
    };
    let push = |from, commit| lease.with_branch(|branch| branch.advance_base(from, commit));
    let commit = BoardCommit { base, prover: &lease.tools.lane.prover, message };
    let Err(Refusal(words)) = commit.land(block, push)? else { return Ok(is_written.get()) };
    lease.tools.reporter.notice(format!(
        "the block on {id} is written on the milestone's branch, since {} refused it:\n{words}",
        base.name()
    ));
    Ok(false)
}

/// Saves a reason that has output in it, and returns it [`without_output`].
pub fn keep_output_local(tools: Tools, id: Id, reason: &str) -> Result<String> {
    if reason.contains("```") {
        let file = tools.lane.retries.keep_failure(id, reason)?;
        tools.reporter.notice(format!("the output for {id} is in {}", file.display()));
    }
    Ok(without_output(reason))
}

/// A reason as the board may have it: without its fenced blocks, which are where output is. That
/// can hold anything, secrets too.
pub fn without_output(reason: &str) -> String {
    text::printable(&markdown::without_code_blocks(reason))
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_a_check_printed_stays_off_the_board() {
        let reason = "`make` failed (exit 2)\n\n```text\nTOKEN=abc\n```\n\nNo file was changed.";
        assert_eq!(super::without_output(reason), "`make` failed (exit 2)\n\nNo file was changed.");
    }
}
