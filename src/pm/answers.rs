//! Questions, answers and approvals.

use super::{Editor, must_be_open};
use crate::board::{Approval, Id, Status, TaskType, heading};
use crate::error::{Error, Result};
use crate::markdown;

/// Blocks an item on a question, given as Markdown.
pub fn ask(editor: &mut Editor, id: Id, question: &str) -> Result<Id> {
    must_be_open(&editor.work(id)?)?;
    editor.draft.log(id, heading::DECISION, &markdown::contained(question))?;
    editor.set_status(id, Status::Blocked).map(|()| id)
}

/// Answers what a blocked or dangerous item waits for, and puts it back in the queue.
/// A dangerous task that gets anything but a yes keeps waiting.
pub fn answer(editor: &mut Editor, id: Id, said: &str) -> Result<Id> {
    let before = editor.work(id)?;
    must_be_open(&before)?;
    if before.facts.task_type != TaskType::Dangerous && before.status != Status::Blocked {
        return Err(Error::refused(
            "no-question",
            format!("{id} is {} and waits for no answer", before.status),
        )
        .hint(format!("`pmb pm comment {id} TEXT` also reaches its next brief")));
    }
    editor.log(id, heading::ANSWER, super::required("answer", said)?)?;
    let after = editor.work(id)?;
    if !after.may_run() {
        editor.warnings.push(format!(
            "{id} still waits for approval, since only a plain yes gives that; `pmb pm approve {id}` lets it run"
        ));
    }
    match (before.awaited_approval(), before.question()) {
        (Some(Approval::Run), Some(question)) if !after.may_run() => {
            return ask(editor, id, question);
        }
        (Some(Approval::Scope(paths)), _) if after.is_approved() => {
            widen_scope(editor, id, &paths)?;
        }
        (Some(Approval::Scope(_)), _) => {
            editor.warnings.push(format!("the scope of {id} stays, since that is no plain yes"));
        }
        (Some(Approval::Ship), _) if !after.is_approved() => {
            editor.warnings.push("that is no plain yes, so nothing ships that breaks it".into());
        }
        _ => {}
    }
    editor.set_status(id, Status::Todo).map(|()| id)
}

/// Says yes to what an item waits to be allowed.
pub fn approve(editor: &mut Editor, id: Id) -> Result<Id> {
    let item = editor.work(id)?;
    must_be_open(&item)?;
    if item.awaited_approval().is_some() {
        return answer(editor, id, "approved");
    }
    let hint = match item.status {
        Status::Blocked if item.question().is_some() => {
            format!("it asks something else; `pmb pm answer {id} TEXT` answers that")
        }
        Status::Blocked => format!("it is blocked; `pmb pm unblock {id}` frees it"),
        _ => "`pmb status` lists what waits for you".into(),
    };
    Err(Error::refused("no-question", format!("{id} waits for no approval")).hint(hint))
}

/// Lets a task change these paths too. One without a scope may go on changing all others.
pub fn widen_scope(editor: &mut Editor, id: Id, paths: &[String]) -> Result<()> {
    let mut scope = editor.work(id)?.facts.scope;
    if scope.is_empty() {
        scope.push("**".into());
    }
    // In a scope, a comma outside braces parts two globs.
    let one_glob =
        |path: &String| if path.contains('{') { path.clone() } else { path.replace(',', "?") };
    scope.extend(paths.iter().map(one_glob));
    super::fields::set_list(editor, id, "scope", &scope)
}
