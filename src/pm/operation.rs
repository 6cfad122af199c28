//! An operation as a value, so that every front asks for it in the same way.

use super::Editor;
use super::proposal::{NewTask, Proposal, Proposed};
use crate::board::{Evidence, Id};
use crate::error::{Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub enum Operation {
    NewWorkstream {
        title: Option<String>,
    },
    Add {
        workstream: Id,
        title: String,
        why: String,
        body: Option<String>,
    },
    NewMilestone {
        workstream: Id,
        milestone: Proposed,
    },
    Promote {
        notes: Vec<Id>,
        milestone: Proposed,
    },
    Apply {
        proposal: Proposal,
        pick: Vec<usize>,
    },
    AddTask {
        milestone: Id,
        task: NewTask,
    },
    Set {
        id: Id,
        key: String,
        value: String,
    },
    /// With `now`, the agents that are at work on the item start again.
    Comment {
        id: Id,
        text: String,
        now: bool,
    },
    Claim {
        id: Id,
    },
    Unclaim {
        id: Id,
    },
    Split {
        id: Id,
        parts: Vec<NewTask>,
    },
    /// `contract` is the item's as it was when the evidence was gathered, if commands ran for it.
    Done {
        id: Id,
        evidence: Evidence,
        contract: Option<String>,
    },
    Block {
        id: Id,
        reason: String,
    },
    Unblock {
        id: Id,
    },
    Answer {
        id: Id,
        text: String,
    },
    Approve {
        id: Id,
    },
    Drop {
        id: Id,
        reason: String,
    },
    Reopen {
        id: Id,
        reason: String,
    },
    Move {
        id: Id,
        to: Id,
    },
}

impl Operation {
    /// Plans the operation in the editor's draft, and gives the id that it is about.
    pub fn plan(&self, editor: &mut Editor) -> Result<Id> {
        match self {
            Self::NewWorkstream { title } => super::new_workstream(editor, title.as_deref()),
            Self::Add { workstream, title, why, body } => {
                super::add_note(editor, *workstream, title, why, body.as_deref())
            }
            Self::NewMilestone { workstream, milestone } => {
                super::new_milestone(editor, *workstream, milestone)
            }
            Self::Promote { notes, milestone } => super::promote(editor, notes, milestone),
            Self::Apply { proposal, pick } => Ok(super::apply(editor, proposal, pick)?
                .first()
                .copied()
                .unwrap_or(Id::new_workstream(1))),
            Self::AddTask { milestone, task } => super::add_task(editor, *milestone, task),
            Self::Set { id, key, value } => super::set(editor, *id, key, value),
            Self::Comment { id, text, now } => {
                super::comment(editor, *id, text)?;
                if *now {
                    super::restart(editor, *id)?;
                }
                Ok(*id)
            }
            Self::Claim { id } => super::claim(editor, *id),
            Self::Unclaim { id } => super::unclaim(editor, *id),
            Self::Split { id, parts } => super::split(editor, *id, parts),
            Self::Done { id, evidence, contract } => {
                if let Some(contract) = contract {
                    must_be_as_checked(editor, *id, evidence, contract)?;
                }
                super::done(editor, *id, evidence.clone())
            }
            Self::Block { id, reason } => super::block(editor, *id, reason),
            Self::Unblock { id } => super::unblock(editor, *id),
            Self::Answer { id, text } => super::answer(editor, *id, text),
            Self::Approve { id } => super::approve(editor, *id),
            Self::Drop { id, reason } => super::drop_item(editor, *id, reason),
            Self::Reopen { id, reason } => super::reopen(editor, *id, reason),
            Self::Move { id, to } => super::move_item(editor, *id, *to),
        }
    }

    /// The existing item that it changes. One that only adds to a workstream has none.
    pub fn subject(&self) -> Option<Id> {
        match self {
            Self::NewWorkstream { .. }
            | Self::Add { .. }
            | Self::NewMilestone { .. }
            | Self::Promote { .. }
            | Self::Apply { .. } => None,
            Self::AddTask { milestone: id, .. }
            | Self::Set { id, .. }
            | Self::Comment { id, .. }
            | Self::Claim { id }
            | Self::Unclaim { id }
            | Self::Split { id, .. }
            | Self::Done { id, .. }
            | Self::Block { id, .. }
            | Self::Unblock { id }
            | Self::Answer { id, .. }
            | Self::Approve { id }
            | Self::Drop { id, .. }
            | Self::Reopen { id, .. }
            | Self::Move { id, .. } => Some(*id),
        }
    }

    /// As on the command line.
    pub fn name(&self) -> &'static str {
        match self {
            Self::NewWorkstream { .. } => "new workstream",
            Self::Add { .. } => "add",
            Self::NewMilestone { .. } => "new milestone",
            Self::Promote { .. } => "promote",
            Self::Apply { .. } => "apply",
            Self::AddTask { .. } => "add-task",
            Self::Set { .. } => "set",
            Self::Comment { .. } => "comment",
            Self::Claim { .. } => "claim",
            Self::Unclaim { .. } => "unclaim",
            Self::Split { .. } => "split",
            Self::Done { .. } => "done",
            Self::Block { .. } => "block",
            Self::Unblock { .. } => "unblock",
            Self::Answer { .. } => "answer",
            Self::Approve { .. } => "approve",
            Self::Drop { .. } => "drop",
            Self::Reopen { .. } => "reopen",
            Self::Move { .. } => "move",
        }
    }
}

/// Checks run before the lock is taken. Meanwhile the item may have changed, or become the last of its milestone.
fn must_be_as_checked(editor: &Editor, id: Id, evidence: &Evidence, contract: &str) -> Result<()> {
    let board = editor.board();
    let Some(item) = board.file(id)? else { return Ok(()) };
    let has_checks = board.file(id.unit())?.is_some_and(|unit| !unit.facts.verify.is_empty());
    let milestone = if has_checks { board.milestone(id)? } else { None };
    let due = milestone.as_ref().map(|milestone| milestone.verify_due_with(id)).unwrap_or_default();
    let has_run =
        |command: &String| evidence.checks.iter().any(|passed| passed.command == *command);
    if item.status.is_closed() || (item.contract() == contract && due.iter().all(has_run)) {
        return Ok(());
    }
    Err(Error::refused(
        "contract-changed",
        format!("what it takes to finish {id} changed while its checks ran"),
    )
    .hint("run the same command again"))
}
