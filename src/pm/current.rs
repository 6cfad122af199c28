//! Operations on an item that stands otherwise than the checkout's file says, because a run or
//! another clone has been at it.
//!
//! An operation is judged by the board as it stands now, and written to the checkout in a form
//! that a merge carries over. Nothing is ever written there as done, since its code is elsewhere.

use super::{Editor, Operation, must_be_open};
use crate::board::{Board, Id, Item, Kind, Place, Shelf, Status, heading};
use crate::error::{Error, Result};
use crate::markdown::{self, front};

impl Operation {
    /// As [`Self::plan`], where `now` is the board as it stands now.
    pub fn plan_on(&self, editor: &mut Editor, now: &Board) -> Result<Id> {
        let subject = self.subject().map(|id| now.file(id)).transpose()?.flatten();
        let Some(current) = subject.filter(|item| item.flaw.is_none()) else {
            return self.plan(editor);
        };
        let id = current.id;
        if matches!(self, Self::Move { .. }) {
            must_have_no_work_in_flight(now, id)?;
        }
        let own = match editor.board().file(id)? {
            Some(own) => own.intact()?,
            // Two versions of a new item that ask for different things would merge as two items.
            None if matches!(self, Self::Set { .. }) => return Err(not_here(id)),
            None => editor.adopt(&current)?,
        };
        if own.status == current.status && own.question() == current.question() {
            return self.plan(editor);
        }
        let is_done_elsewhere = current.status == Status::Done && !own.status.is_closed();
        let is_unshipped = is_done_elsewhere && now.is_unshipped(id);
        match self {
            Self::Comment { .. } | Self::Set { .. } => {}
            Self::Reopen { reason, .. } if is_done_elsewhere => {
                return editor.send_back(&own, super::required("reason", reason)?);
            }
            Self::Done { .. } if is_done_elsewhere => return Ok(id),
            Self::AddTask { .. } | Self::Block { .. } | Self::Drop { .. }
                if is_unshipped && id.kind() != Kind::Task => {}
            Self::Block { .. } | Self::Drop { .. } if is_unshipped => {
                editor.send_back(&own, "it was taken back before it shipped")?;
                // Its closeout has judged the milestone with this task in it.
                if now.is_unshipped(id.unit()) {
                    let milestone = editor.work(id.unit())?;
                    editor.send_back(&milestone, &format!("{id} was taken back"))?;
                }
            }
            Self::Reopen { .. } => editor.take_state_of(&own, &current)?,
            _ => {
                must_be_open(&current)?;
                editor.take_state_of(&own, &current)?;
            }
        }
        self.plan(editor)
    }
}

impl Editor<'_> {
    /// Copies in a task or note that this board lacks, as it was before anything happened to it.
    pub fn adopt(&mut self, item: &Item) -> Result<Item> {
        let parent = item.id.parent().map(|id| self.board().file(id)).transpose()?.flatten();
        let Some(parent) = parent.filter(|_| item.id.kind() != Kind::Milestone) else {
            return Err(behind(item.id));
        };
        let mut text = format!("{}\n", item.text[..item.history_start()].trim_end());
        let mut shelf = Shelf::Open;
        if item.id.kind() == Kind::Task {
            shelf = parent.place.shelf;
            text = front::set(&text, "status", Status::Todo.key())
                .map_err(|flaw| Item::broken_file(&item.path(), &flaw))?;
        }
        self.draft.create(Place::new(item.id, shelf), &text)?;
        self.work(item.id)
    }

    /// As [`Self::adopt`], with all that has happened to an item that is open.
    pub fn adopt_with_history(&mut self, item: &Item) -> Result<()> {
        let own = self.adopt(item)?;
        if item.status.is_closed() { Ok(()) } else { self.take_state_of(&own, item) }
    }

    /// Reopens what is done only on a branch. The merge lets this word win over the evidence there.
    fn send_back(&mut self, own: &Item, reason: &str) -> Result<Id> {
        self.log(own.id, heading::REOPENED, reason)?;
        if own.status != Status::Todo {
            self.set_status(own.id, Status::Todo)?;
        }
        if own.id.kind() == Kind::Milestone
            && let Some(closeout) = self.board().milestone_of(own.id)?.closeout()
            && !closeout.status.is_closed()
        {
            self.log(closeout.id, heading::REOPENED, &format!("{} was reopened", own.id))?;
        }
        Ok(own.id)
    }

    /// Gives an item the status and the history that it has now, so that an answer follows its question.
    fn take_state_of(&mut self, own: &Item, current: &Item) -> Result<()> {
        let is_archived = own.status.is_closed() || current.status.is_closed();
        if current.status == Status::Done || (own.id.kind() == Kind::Milestone && is_archived) {
            return Err(behind(own.id));
        }
        self.draft.edit(own.id, |own| {
            let history = current.text[current.history_start()..].trim_end().replace("\r\n", "\n");
            let statement = &own.text[..own.history_start()];
            Ok(match history.is_empty() {
                true => statement.to_owned(),
                false => markdown::append_block(statement, &history),
            })
        })?;
        self.set_status(own.id, current.status)
    }
}

/// Work on a branch is filed under its id, and would be left behind by a new one.
fn must_have_no_work_in_flight(now: &Board, id: Id) -> Result<()> {
    let mut within = now.places(id)?.into_iter().map(|place| place.id);
    let Some(busy) = within.find(|id| now.is_unshipped(*id) || now.is_running(*id)) else {
        return Ok(());
    };
    Err(Error::refused(
        "in-flight",
        format!("{id} cannot move, since {busy} has work that has not shipped"),
    )
    .hint("let it ship where it is, or drop it and plan it anew"))
}

fn behind(id: Id) -> Error {
    Error::refused("behind", format!("{id} has changed upstream, and this checkout is behind"))
        .hint("run `git pull`, and then the same command")
}

fn not_here(id: Id) -> Error {
    Error::refused("behind", format!("{id} is not in this checkout yet, so its keys cannot be set"))
        .hint("if it is upstream, run `git pull`; if a run added it, comment on it, or drop it and add another")
}
