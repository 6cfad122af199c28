//! beads' `issues.jsonl`, which `bd export` writes: one issue a line.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use super::json::{self, Record};
use super::plan::{Entry, Format, Plan, Role, State, day};
use crate::error::Result;
use crate::markdown;

const FORMAT: Format = Format::Beads;

/// The kinds of dependency that hold work back. The others are only links.
const HOLDING: [&str; 3] = ["blocks", "conditional-blocks", "waits-for"];

/// The issue types that `bd ready` leaves out.
const NOT_WORK: [&str; 7] =
    ["agent", "gate", "merge-request", "message", "molecule", "rig", "role"];

/// Whether the first line is an issue.
pub(super) fn is_plan(source: &str) -> bool {
    let first = source.trim_start().lines().next().unwrap_or_default();
    serde_json::from_str::<Value>(first).is_ok_and(|issue| {
        issue.get("_type").is_some() || (issue.get("id").is_some() && issue.get("title").is_some())
    })
}

pub(super) fn read(file: &Path, source: &str) -> Result<Plan> {
    let name = file.display().to_string();
    let (mut entries, mut others) = (Vec::new(), Vec::new());
    for (number, line) in (1..).zip(source.lines()) {
        if line.trim().is_empty() {
            continue;
        }
        let record = Record::new(json::parse(&name, number, line)?, format!("{name}:{number}"))?;
        match record.text("_type")?.as_str() {
            "" | "issue" => entries.push(issue(record)?),
            _ => others.push(markdown::fenced(&record.rest()?)),
        }
        super::source::within_item_limit(file, entries.len())?;
    }

    // In beads, an issue that was deleted or is not there holds nothing back.
    let living = entries.iter().filter(|entry| !matches!(entry.state, State::Dropped(_)));
    let living: HashSet<String> = living.map(|entry| entry.key.clone()).collect();
    let mut warnings = Vec::new();
    for entry in &mut entries {
        for gone in entry.depends_on.extract_if(.., |key| !living.contains(key)) {
            warnings.push(format!("{} does not wait for {gone}, which is gone", entry.key));
        }
    }
    entries.sort_by_key(|entry| entry.priority);
    Ok(Plan {
        format: FORMAT,
        source: file.to_owned(),
        name: String::new(),
        title: "Issues from beads".into(),
        text: others.join("\n\n"),
        entries,
        warnings,
    })
}

fn issue(mut record: Record) -> Result<Entry> {
    let id = record.required("id")?;
    let status = record.text("status")?;
    let is_set = |flag: &str| record.get(flag) == Some(&Value::Bool(true));
    let is_pinned = status.eq_ignore_ascii_case("pinned");
    let state = if is_pinned { State::Todo } else { State::of(&status, FORMAT) };
    let is_work = !(is_pinned
        || is_set("pinned")
        || is_set("ephemeral")
        || NOT_WORK.contains(&record.text("issue_type")?.to_lowercase().as_str()));
    let mut entry = Entry {
        former_id: id.clone(),
        key: id,
        role: if is_work || !state.is_open() { Role::Work } else { Role::Note },
        title: record.take_title()?,
        state,
        closed_on: day(&record.text("closed_at")?),
        // Some versions leave out the highest priority, 0.
        priority: record.parsed::<f64>("priority", "a number")?.unwrap_or(0.0) as i64,
        not_before: record
            .parsed("defer_until", "a date and time, such as 2030-01-31T09:00:00Z")?,
        ..Entry::default()
    };
    for (number, dependency) in (1..).zip(record.list("dependencies")?) {
        let place = format!("{}, dependency {number}", record.place);
        let dependency = Record::new(dependency.clone(), place)?;
        let other = dependency.required("depends_on_id")?;
        let kind = dependency.required("type")?.to_lowercase().replace(['_', ' '], "-");
        if kind == "parent-child" {
            entry.parent.get_or_insert(other);
        } else if HOLDING.contains(&kind.as_str()) {
            entry.depends_on.push(other);
        }
    }
    entry.add_document(&record.take_prose("description")?);
    for criteria in record.take_texts("acceptance_criteria")? {
        entry.add_criteria(&criteria);
    }
    record.move_to_section("design", "Design", &mut entry)?;
    record.move_to_section("notes", "Notes", &mut entry)?;
    Ok(Entry { fields: record.rest()?, place: record.place, ..entry })
}
