//! Answering from a view, which may show a question that is no longer the one asked.

use super::status;
use crate::board::{Board, Id, Item};
use crate::error::{Error, Result};
use crate::markdown;
use crate::pm::Operation;
use crate::project::{Mode, Project};

/// `pm answer`, if the item still asks what the view showed: `asked` is the [`status::Need::asked`] of then.
///
/// Sending the same answer twice records it once.
pub fn answer(project: &Project, id: Id, asked: Option<&str>, said: &str) -> Result<()> {
    let seen = project.current(|board| board.file(id))?;
    let overview = status::overview(project, id.milestone())?;
    let need = overview.need(id).filter(|need| need.kind.takes_answer());
    if need.is_none() && has_answer(seen.as_ref(), said) {
        return Ok(());
    }

    let is_current = asked.is_none_or(|asked| need.is_some_and(|need| need.asked == asked));
    let operation = Operation::Answer { id, text: said.to_owned() };
    let is_due = |board: &Board| {
        let now = board.file(id)?.map(Item::intact).transpose()?;
        if now != seen && has_answer(now.as_ref(), said) {
            return Ok(false);
        }
        if now != seen || !is_current {
            return Err(changed(id, need.is_some()));
        }
        Ok(true)
    };
    project.perform_if(&operation, Mode::Apply, is_due).map(drop)
}

/// Whether this is the item's last answer. That is read back as plain text, from a list item that starts with a date.
fn has_answer(item: Option<&Item>, said: &str) -> bool {
    let as_read = markdown::list_items(&markdown::bullet(&format!("date: {}", said.trim())));
    item.and_then(Item::answer).is_some_and(|answer| as_read == [format!("date: {answer}")])
}

fn changed(id: Id, still_asks: bool) -> Error {
    if still_asks {
        Error::refused("question-changed", format!("{id} now asks something else"))
            .hint("read it again, and then send your answer")
    } else {
        Error::refused("no-question", format!("{id} no longer waits for an answer"))
            .hint(format!("`pmb pm comment {id} TEXT` also reaches its next brief"))
    }
}
