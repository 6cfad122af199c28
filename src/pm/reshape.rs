//! Splitting a task, and moving an item elsewhere.

use super::proposal::{NewTask, Reference};
use super::{Editor, closing};
use crate::board::{self, Dependency, Id, Kind, Place, Status, TaskType, UNFINISHED, heading};
use crate::error::{Error, Result};
use crate::scope::Scope;
use crate::text;

/// Replaces a task by smaller ones. They wait for what it waited for, and what waited for it waits for them.
pub fn split(editor: &mut Editor, id: Id, parts: &[NewTask]) -> Result<Id> {
    let whole = editor.item(board::expect_kind(id, &[Kind::Task])?)?;
    super::states::must_be_open(&whole)?;
    if parts.len() < 2 || whole.facts.closing.is_some() {
        return Err(Error::refused(
            "bad-split",
            format!("{id} can be split only into two tasks or more, and a closing task not at all"),
        )
        .hint("to change one task, use `pmb pm set`"));
    }
    let first = editor.next_task_place(id.unit())?;
    let ids: Vec<Id> = (first.id.number()..)
        .take(parts.len())
        .map(|number| id.child(Kind::Task, number))
        .collect();
    let scope = Scope::new(&whole.facts.scope)?;
    for (position, (part, part_id)) in (1..).zip(parts.iter().zip(&ids)) {
        if !scope.is_empty() && !scope.contains(&Scope::new(&part.scope)?) {
            let message = format!(
                "the scope of part {position} ({}) is not within that of {id} ({})",
                text::commas(&part.scope),
                text::commas(&whole.facts.scope)
            );
            return Err(Error::refused("scope-widened", message).hint(format!(
                "narrow it, or first widen the task's own with `pmb pm set {id} scope …`"
            )));
        }
        let mut part = part.clone();
        if part.scope.is_empty() {
            part.scope.clone_from(&whole.facts.scope);
        }
        if part.depends_on.iter().all(|named| named.position().is_none()) {
            part.depends_on.extend(
                whole.facts.depends_on.iter().map(|named| Reference::Name(named.to_string())),
            );
        }
        // A part is no less guarded than the whole.
        match whole.facts.task_type {
            TaskType::Dangerous => part.task_type = part.task_type.or(Some("dangerous".into())),
            TaskType::Manual => part.task_type = part.task_type.or(Some("manual".into())),
            TaskType::Change | TaskType::Research | TaskType::Integration => {}
        }
        part.not_before = part.not_before.or(whole.facts.not_before.map(|date| date.to_string()));
        let at_position = |position: usize| ids.get(position.checked_sub(1)?).copied();
        editor
            .create_task(Place { id: *part_id, ..first }, &part, &at_position)
            .map_err(|error| error.at(format!("part {position}")))?;
    }
    editor.draft.redirect(UNFINISHED, &|named| (named == id).then(|| ids.clone()))?;
    editor.log(id, heading::DROPPED, &format!("split into {}", text::commas(&ids)))?;
    editor.set_status(id, Status::Dropped)?;
    closing::wait_for(editor, id.unit(), &ids)?;
    editor.must_all_be_reachable(&ids)?;
    let unproven = whole
        .facts
        .verify
        .iter()
        .filter(|command| !parts.iter().any(|part| part.verify.contains(command)));
    editor.warnings.extend(
        unproven.map(|command| format!("no part runs `{command}`, which was to prove {id}")),
    );
    Ok(first.id)
}

/// Moves a task to another milestone, or a milestone or note to another workstream. `to` may also be the new id itself.
pub fn move_item(editor: &mut Editor, id: Id, to: Id) -> Result<Id> {
    let item = editor.item(board::expect_kind(id, &[Kind::Task, Kind::Milestone, Kind::Note])?)?;
    let parent =
        board::expect_kind(to, &[id.parent().map_or(Kind::Workstream, Id::kind), id.kind()])?;
    let parent =
        if parent.kind() == id.kind() { parent.parent().unwrap_or(parent) } else { parent };
    if to == id || (Some(to) == id.parent()) {
        return Err(Error::refused("already-there", format!("{id} is already there"))
            .hint("name another milestone or workstream"));
    }
    editor.item(parent)?;
    let mut place = match id.kind() {
        Kind::Task => Place { filed: item.status.is_closed(), ..editor.next_task_place(parent)? },
        kind => Place { id: editor.next_id(kind, parent)?, ..item.place },
    };
    if to != parent {
        if to.number() < place.id.number() {
            return Err(Error::refused(
                "number-taken",
                format!("{to} is or was in use, and numbers are never reused"),
            )
            .hint(format!("the next free one is {}", place.id)));
        }
        place.id = to;
    }
    let leaves_milestone = id.kind() == Kind::Task && id.parent() != Some(parent);
    if leaves_milestone {
        release_closing_tasks(editor, &item)?;
    }
    editor.draft.transfer(item.place, place)?;
    if leaves_milestone {
        if item.facts.closing.is_none() && !item.status.is_closed() {
            closing::wait_for(editor, parent, &[place.id])?;
        }
        editor.archive_unless_unproven(id)?;
        editor.must_be_acyclic(place.id)?;
    }
    Ok(place.id)
}

/// The closing tasks that a task leaves behind wait for what it waited for there, not for it.
fn release_closing_tasks(editor: &mut Editor, leaving: &board::Item) -> Result<()> {
    let milestone = editor.board().milestone_of(leaving.id)?;
    if leaving.facts.closing.is_some() {
        return Err(Error::refused(
            "closing-task",
            format!("{} closes {}, so it stays there", leaving.id, milestone.id()),
        )
        .hint("move the whole milestone, or drop the task"));
    }
    let behind: Vec<Id> =
        leaving.awaited().filter(|id| id.parent() == Some(milestone.id())).collect();
    for task in milestone.tasks.iter().filter(|task| {
        task.facts.closing.is_some()
            && task.facts.depends_on.contains(&Dependency::Item(leaving.id))
    }) {
        editor
            .draft
            .redirect_within(task.id, &|named| (named == leaving.id).then(|| behind.clone()))?;
    }
    Ok(())
}
