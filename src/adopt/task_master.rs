//! Task Master's `tasks.json`: tags, each with tasks, each with subtasks.

use std::path::Path;

use serde_json::Value;

use super::json::Record;
use super::plan::{Entry, Format, Plan, State, priority_rank};
use crate::error::Result;
use crate::markdown;

const FORMAT: Format = Format::TaskMaster;
const TASKS: &str = "tasks";

pub(super) fn is_plan(document: &Value) -> bool {
    let Some(tags) = document.as_object() else { return false };
    tags.contains_key(TASKS) || tags.values().any(|tag| tag.get(TASKS).is_some())
}

/// One plan for each tag, `master` first.
pub(super) fn read(file: &Path, document: Value) -> Result<Vec<Plan>> {
    let mut tags: Vec<(String, Value)> = match document {
        Value::Object(tags) if tags.get(TASKS).is_none_or(Value::is_object) => {
            tags.into_iter().collect()
        }
        // A file from before tags holds what is now the tag `master`.
        untagged => vec![("master".into(), untagged)],
    };
    tags.sort_by_key(|(name, _)| (name != "master", name.clone()));
    tags.into_iter().map(|(name, tag)| read_tag(file, name, tag)).collect()
}

fn read_tag(file: &Path, name: String, tag: Value) -> Result<Plan> {
    let mut tag = Record::new(tag, format!("{}: tag {name}", file.display()))?;
    let (mut entries, mut warnings) = (Vec::new(), Vec::new());
    for mut record in tag.take_records(TASKS, "task")? {
        let subtasks = record.take_records("subtasks", "subtask")?;
        let task = entry(record, None)?;
        let mut children = Vec::new();
        for record in subtasks {
            let mut subtask = entry(record, Some(&task.key))?;
            // Task Master never offers such a subtask again.
            if subtask.state.is_open() && !task.state.is_open() {
                let reason = format!("it was still open when task {} was closed", task.key);
                warnings.push(format!("{name} {} is dropped: {reason}", subtask.key));
                subtask.state = State::Dropped(reason);
            }
            children.push(subtask);
        }
        entries.push(task);
        entries.extend(children);
    }
    let rest = tag.rest()?;
    Ok(Plan {
        format: FORMAT,
        source: file.to_owned(),
        title: name.clone(),
        name,
        text: if rest.is_empty() { rest } else { markdown::fenced(&rest) },
        entries,
        warnings,
    })
}

fn entry(mut record: Record, parent: Option<&str>) -> Result<Entry> {
    // Within a subtask, a plain number means a subtask of the same task.
    let in_full = |id: String| match parent {
        Some(parent) if !id.contains('.') => format!("{parent}.{id}"),
        _ => id,
    };
    let key = in_full(record.required("id")?);
    let mut entry = Entry {
        former_id: key.clone(),
        key,
        title: record.take_title()?,
        state: State::of(&record.text("status")?, FORMAT),
        priority: priority_rank(&record.text("priority")?),
        parent: parent.map(String::from),
        depends_on: record.texts("dependencies")?.into_iter().map(in_full).collect(),
        objective: record.take_prose("description")?,
        ..Entry::default()
    };
    for key in ["acceptanceCriteria", "testStrategy"] {
        for criteria in record.take_texts(key)? {
            entry.add_criteria(&criteria);
        }
    }
    record.move_to_section("details", "Details", &mut entry)?;
    Ok(Entry { fields: record.rest()?, place: record.place, ..entry })
}
