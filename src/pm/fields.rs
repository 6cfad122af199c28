//! Changing what an item says.

use super::Editor;
use crate::board::{Dependency, Id, Kind, TaskType, heading, known_key, misspelt_key};
use crate::error::{Error, Result};
use crate::markdown::front;
use crate::markdown::{self, Splice};
use crate::scope::Scope;
use crate::typed::{self, Unquoted};

/// Sets one key. An empty value takes it away. A list is written `[a, b]`, or as its one item.
pub fn set(editor: &mut Editor, id: Id, key: &str, value: &str) -> Result<Id> {
    editor.item(id)?;
    let (key, value) = (
        known_key(key).unwrap_or(key),
        if known_key(key) == Some("title") { super::title(value)? } else { value.trim() },
    );
    let closeout = |editor: &Editor| {
        Ok::<_, Error>(editor.board().milestone(id)?.and_then(|it| Some(it.closeout()?.id)))
    };
    let former_closeout = closeout(editor)?;
    let is_name = key.starts_with(char::is_alphabetic)
        && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let for_any_item = matches!(
        key,
        "title" | "depends_on" | "verify" | "protect" | "scope" | "not_before" | "agent" | "model"
    );
    match key {
        "id" => {
            return Err(Error::refused("fixed-key", "an id comes from the item's path")
                .hint(format!("`pmb pm move {id} TO` gives it another")));
        }
        "status" => {
            return Err(Error::refused("fixed-key", "a status is not set by hand")
                .hint("use `pmb pm claim`, `done`, `block`, `drop` or `reopen`"));
        }
        _ if !is_name || misspelt_key(key).is_some() => {
            let hint = misspelt_key(key)
                .map_or("a key is one word, such as estimate".into(), |known| {
                    format!("did you mean `{known}`?")
                });
            return Err(Error::input("bad-key", format!("`{key}` is not a key")).hint(hint));
        }
        "title" => editor.draft.set_title(id, value)?,
        _ if id.kind() == Kind::Workstream || (id.kind() != Kind::Task && !for_any_item) => {
            return Err(Error::input("bad-key", format!("a {} has no `{key}`", id.kind()))
                .hint("docs/format.md lists the keys; prose is edited in the file itself"));
        }
        "depends_on" | "after" => {
            let named = list(key, value)?
                .iter()
                .flat_map(|text| Dependency::parse_all(text, id))
                .map(|named| named.to_string())
                .collect::<Vec<_>>();
            editor.draft.set_list(id, key, &named)?;
            editor.must_be_reachable(id)?;
        }
        _ if value.is_empty() => editor.draft.edit(id, |item| front::remove(&item.text, key))?,
        "verify" | "scope" | "protect" => set_list(editor, id, key, &list(key, value)?)?,
        "estimate" => editor.draft.set(id, key, super::estimate(value)?)?,
        "type" => editor.draft.set(id, key, task_type(value)?)?,
        _ => editor.draft.set(id, key, value)?,
    }
    // A title can make a task the Closeout, which waits for every other.
    if let Some(new) = closeout(editor)?.filter(|new| Some(*new) != former_closeout) {
        editor.must_be_acyclic(new)?;
    }
    Ok(id)
}

/// Refuses a type that is not one of pmb's. A file may hold another tool's, but pmb writes none.
pub(super) fn task_type(given: &str) -> Result<&str> {
    TaskType::parse(given).map(|_| given).ok_or_else(|| {
        Error::input("bad-value", format!("unknown type `{}`", crate::text::shorten(given, 40)))
            .hint("it must be change, research, manual, dangerous or integration")
    })
}

fn list(key: &str, value: &str) -> Result<Vec<String>> {
    // `[ -f x ]` is a shell test, not a list.
    if !value.starts_with('[')
        || (key == "verify" && (value.starts_with("[ ") || value.starts_with("[[ ")))
    {
        let slip = Unquoted { written: value, in_list: false }.glob_slip();
        if let Some(slip) = slip.filter(|_| matches!(key, "scope" | "protect")) {
            return Err(Error::input("bad-value", format!("`{key}` {slip}"))
                .hint("for one path with a space, give '[\"My Docs/**\"]'"));
        }
        return Ok(vec![value.to_owned()]);
    }
    let source = format!("---\n{key}: {}\n---\n", value.replace('\n', "\n "));
    front::list(&source, key)
        .map_err(|flaw| Error::input("bad-value", flaw.message).hint("write a list as [a, b]"))
}

pub fn set_list(editor: &mut Editor, id: Id, key: &str, values: &[String]) -> Result<()> {
    let values: &Vec<String> = &match key {
        "scope" | "protect" => values.iter().flat_map(|value| typed::globs(value)).collect(),
        "verify" => values.iter().map(|value| typed::command(value)).collect(),
        _ => values.to_vec(),
    };
    if matches!(key, "scope" | "protect") {
        Scope::new(values)?;
    }
    values
        .iter()
        .try_for_each(|value| super::required(&format!("entry in `{key}`"), value).map(drop))?;
    editor.draft.set_list(id, key, values)
}

/// Appends a dated line, which the next brief carries.
pub fn comment(editor: &mut Editor, id: Id, said: &str) -> Result<Id> {
    let entry = editor.dated(super::required("comment", said)?);
    let item = editor.item(id)?;
    let earlier = item
        .sections()
        .into_iter()
        .rfind(|section| section.level == 2 && section.is(heading::COMMENTS));
    match earlier.filter(|section| section.body.end < item.text.len()) {
        Some(section) => editor.draft.edit(id, |item| {
            let end = item.text[..section.body.end].trim_end_matches(['\r', '\n']).len();
            // A list goes on without a blank line only after an item of one line.
            let last_line = item.text[..end].lines().next_back().unwrap_or_default();
            let gap = if last_line.starts_with("- ") { "\n" } else { "\n\n" };
            Ok(markdown::splice(
                &item.text,
                [Splice::insert(
                    end,
                    markdown::with_newlines_of(&item.text, &format!("{gap}{entry}")),
                )],
            ))
        })?,
        None => editor.draft.log(id, heading::COMMENTS, &entry)?,
    }
    Ok(id)
}

/// The mark that [`restart`] leaves. An agent starts again when its item gains one.
pub const RESTART: &str = "restart";

/// Has the agents that are at work on an item start again on their files, with a new brief.
pub fn restart(editor: &mut Editor, id: Id) -> Result<()> {
    editor.draft.edit(id, |item| {
        Ok(markdown::with_mark(&item.text, RESTART, &crate::text::digest(&item.text)))
    })
}
