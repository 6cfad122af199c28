//! ralph's `prd.json`: one feature, whose stories are worked in the order of their priority.

use std::path::Path;

use serde_json::Value;

use super::json::Record;
use super::plan::{Entry, Format, Plan, Role, State};
use crate::error::Result;
use crate::{markdown, text};

pub(super) const STORIES: &str = "userStories";

/// ralph itself has no dependencies. Its variants add them under these names.
const DEPENDENCIES: [&str; 5] =
    ["dependsOn", "depends_on", "dependencies", "blockedBy", "blocked_by"];

/// The key of the feature. No story has it, since ids are trimmed.
const FEATURE: &str = " feature";

pub(super) fn read(file: &Path, document: Value) -> Result<Plan> {
    let mut prd = Record::new(document, file.display().to_string())?;
    let stories = prd.take_records(STORIES, "story")?;
    let mut stories = stories.into_iter().map(story).collect::<Result<Vec<_>>>()?;
    stories.sort_by_key(|story| story.priority);
    // Priority may contradict a dependency. Where there are any, the order of the rows is enough.
    if stories.iter().all(|story| story.depends_on.is_empty()) {
        for later in 1..stories.len() {
            stories[later].after = vec![stories[later - 1].key.clone()];
        }
    }

    let (project, branch) = (prd.text("project")?, prd.text("branchName")?);
    let description = prd.take_prose("description")?;
    // One file is reused for feature after feature, each with its own US-001.
    let name = first_given([&branch, &description, &project]);
    let feature = Entry {
        former_id: first_given([&branch, &project]).to_owned(),
        key: FEATURE.into(),
        place: prd.place.clone(),
        role: Role::Group,
        title: text::shorten(&text::one_line(first_given([&description, &project, &branch])), 120),
        objective: description.clone(),
        fields: prd.rest()?,
        ..Entry::default()
    };
    Ok(Plan {
        format: Format::Ralph,
        source: file.to_owned(),
        name: name.to_owned(),
        title: first_given([&project, &branch]).to_owned(),
        text: String::new(),
        entries: [feature].into_iter().chain(stories).collect(),
        warnings: Vec::new(),
    })
}

fn first_given<const N: usize>(texts: [&String; N]) -> &str {
    texts.into_iter().find(|text| !text.is_empty()).map_or("prd.json", String::as_str)
}

fn story(mut record: Record) -> Result<Entry> {
    let id = record.required("id")?;
    let state = match record.get("passes") {
        Some(Value::Bool(true)) => State::Done,
        Some(Value::Bool(false)) | None => State::Todo,
        Some(_) => return Err(record.wrong("passes", "true or false")),
    };
    // A story is put between two others with a priority such as 1.5.
    let priority = record.parsed("priority", "a number")?.unwrap_or(f64::INFINITY);
    let mut criteria = Vec::new();
    for criterion in record.take_texts("acceptanceCriteria")? {
        criteria.push(format!("- [ ] {}", markdown::escape(&text::one_line(&criterion))));
    }
    let mut depends_on = Vec::new();
    for key in DEPENDENCIES {
        depends_on.extend(record.one_or_more_texts(key)?);
    }
    let mut entry = Entry {
        depends_on,
        former_id: id.clone(),
        key: id,
        title: record.take_title()?,
        state,
        priority: (priority * 1000.0) as i64,
        parent: Some(FEATURE.into()),
        objective: record.take_prose("description")?,
        criteria: criteria.join("\n"),
        ..Entry::default()
    };
    record.move_to_section("notes", "Notes", &mut entry)?;
    Ok(Entry { fields: record.rest()?, place: record.place, ..entry })
}
