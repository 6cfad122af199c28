//! The files of adopted items. The board's own templates are not used, since one could leave text out.

use std::collections::BTreeSet;

use jiff::civil::Date;

use super::dependencies::Waits;
use super::plan::{Entry, Format, State, append};
use crate::board::{Evidence, Id, Item, Kind, Place, Status, heading, readme};
use crate::markdown::{self, Section, front};
use crate::{pm, text, yaml};

/// The headings that mean something to pmb. A section of the source with such a title gets another.
const RESERVED: [&str; 12] = [
    heading::ANSWER,
    heading::BLOCKED,
    heading::DECISION,
    heading::DELIVERABLE,
    heading::DROPPED,
    heading::EVIDENCE,
    heading::REOPENED,
    heading::UNBLOCKED,
    "Acceptance",
    "Definition of done",
    "Request",
    "Tasks",
];

const GOAL_LENGTH: usize = 300;

/// One entry, and what was decided for it.
pub(super) struct Page<'a> {
    pub format: Format,
    pub entry: &'a Entry,
    pub place: Place,
    pub state: &'a State,
    pub waits: &'a Waits,
    pub worker: &'a str,
    pub today: Date,
}

impl Page<'_> {
    /// The entry's file, as the kind of item that its place is for.
    pub(super) fn text(&self) -> String {
        let entry = self.entry;
        let mut text = self.front_matter();
        let criteria = inert(&entry.criteria);
        match self.place.id.kind() {
            Kind::Milestone => {
                let goal = markdown::paragraphs(&entry.objective).into_iter().next();
                let goal = goal.as_deref().unwrap_or(&entry.title);
                let goal = goal.trim_start_matches("Goal: ").trim_start_matches("Purpose: ");
                append(&mut text, &self.readme_head(goal, &criteria));
                // Every brief of the milestone carries this section.
                add_section(
                    &mut text,
                    "Request",
                    &markdown::tidy(&markdown::quoted(&entry.objective)),
                );
            }
            kind => {
                if kind == Kind::Note {
                    append(&mut text, &heading_line(self.place.id, &entry.title));
                    append(&mut text, &format!("Why: it was in {}.", self.format));
                }
                add_section(&mut text, "Objective", &inert(&entry.objective));
                add_section(&mut text, "Acceptance criteria", &criteria);
            }
        }
        for section in &entry.sections {
            append(&mut text, &format!("## {}", self.free_title(&section.title)));
            append(&mut text, &inert(&section.text));
        }
        append(&mut text, &format!("## From {}", self.format));
        append(&mut text, &format!("Former id: {}", markdown::code(&line(&entry.former_id))));
        let mut fields = entry.fields.trim_end().to_owned();
        if line(&entry.title) != entry.title {
            fields = format!("title: {}\n{fields}", yaml::double_quoted(&entry.title));
        }
        if !fields.is_empty() {
            append(&mut text, &markdown::fenced(&fields));
        }
        text + "\n"
    }

    /// The README of a milestone that has its head entry as a task.
    pub(super) fn bare_readme(&self) -> String {
        self.readme_head(&self.entry.title, "") + "\n"
    }

    /// The file with the section that says why the item is done, dropped or blocked.
    pub(super) fn with_history(&self, mut text: String) -> String {
        let dated = |reason: &str| format!("- {}: {}", self.today, markdown::escape(&line(reason)));
        let (title, body) = match self.state {
            State::Todo | State::InProgress => return text,
            State::Blocked(reason) => (heading::BLOCKED, dated(reason)),
            State::Dropped(reason) => (heading::DROPPED, dated(reason)),
            State::Done => {
                let evidence = Evidence {
                    date: self.entry.closed_on,
                    contract: Some(Item::parse(self.place, text.clone()).contract()),
                    ..Evidence::attested(format!("It was done in {}.", self.format))
                };
                (heading::EVIDENCE, markdown::tidy(&evidence.to_markdown()))
            }
        };
        text.push_str(&format!("\n## {title}\n\n{body}\n"));
        text
    }

    fn front_matter(&self) -> String {
        let (id, waits) = (self.place.id, self.waits);
        let mut lines = Vec::new();
        if id.kind() == Kind::Task {
            lines.push(format!("id: {id}"));
            lines.push(format!("title: {}", yaml::scalar(&line(&self.entry.title), false)));
            lines.push(format!("worker: {}", yaml::scalar(self.worker, false)));
            lines.push(format!("status: {}", self.state.status().key()));
        }
        let list = |key: &str, ids: &BTreeSet<Id>| {
            front::list_entry(key, &ids.iter().map(Id::to_string).collect::<Vec<_>>())
        };
        if id.kind() == Kind::Task || !waits.depends_on.is_empty() {
            lines.push(list("depends_on", &waits.depends_on));
        }
        if id.kind() == Kind::Task && !waits.after.is_empty() {
            lines.push(list("after", &waits.after));
        }
        if let Some(time) = self.entry.not_before {
            lines.push(format!("not_before: {time}"));
        }
        if lines.is_empty() { String::new() } else { format!("---\n{}\n---", lines.join("\n")) }
    }

    fn readme_head(&self, goal: &str, criteria: &str) -> String {
        let heading = heading_line(self.place.id, &self.entry.title);
        let goal = markdown::escape(&text::shorten(&line(goal), GOAL_LENGTH));
        let status = match self.state.status() {
            Status::InProgress => Status::Todo,
            status => status,
        };
        let done_when = if criteria.is_empty() { "Every task is done." } else { criteria };
        let source = markdown::escape(&line(&self.entry.former_id));
        let (worker, format) = (self.worker, self.format);
        format!(
            "{heading}\n\n\
             **Worker:** {worker} **Goal:** {goal} **Status:** {status}\n\n\
             ## Tasks (in order)\n\n\
             | id  | title | est | depends_on |\n| --- | ----- | --- | ---------- |\n\n\
             ## Definition of done\n\n{done_when}\n\n\
             ## Source + Goal linkage\n\n- **Source:** {source} in {format}"
        )
    }

    fn free_title(&self, title: &str) -> String {
        let section = Section { level: 2, title: line(title), start: 0, body: 0..0 };
        let written = markdown::escape(&section.title);
        let first_word = section.title.split(' ').next().unwrap_or_default();
        let is_reserved = |name: &&str| section.is(name) || first_word.eq_ignore_ascii_case(name);
        if RESERVED.iter().any(is_reserved) {
            format!("In {}: {written}", self.format)
        } else {
            written
        }
    }
}

/// Text as a title: one line of limited length.
pub(super) fn line(text: &str) -> String {
    text::shorten(&text::printable(&text::one_line(text)), pm::MAX_TITLE)
}

fn heading_line(id: Id, title: &str) -> String {
    format!("# {} — {}", readme::heading_name(id), markdown::escape(&line(title)))
}

fn add_section(text: &mut String, title: &str, body: &str) {
    if !matches!(body.trim(), "" | ">") {
        append(text, &format!("## {title}"));
        append(text, body);
    }
}

/// Someone's Markdown in prettier's layout, quoted if pmb could take some of it for a section, a mark or a merge conflict.
fn inert(source: &str) -> String {
    let mut source = markdown::contained(source);
    let tidied = markdown::tidy(&source);
    if tidied != source {
        source = markdown::contained(&tidied);
    }
    let is_live = |line: &str| {
        let title =
            line.trim_start().strip_prefix("###").map(|it| it.trim_start_matches(['#', ' ']));
        let is_reserved = |title: &str| {
            RESERVED.iter().any(|name| title.to_lowercase().starts_with(&name.to_lowercase()))
        };
        line.starts_with("<!-- pmb:")
            || line.starts_with("<<<<<<<")
            || title.is_some_and(is_reserved)
    };
    // `contained` cannot close every kind of HTML block.
    let swallows_what_follows = || {
        let sections = markdown::sections(&format!("{source}\n\n# \n"), 0);
        sections.last().is_none_or(|last| last.start < source.len())
    };
    if source.split(['\n', '\r']).any(is_live) || (source.contains('<') && swallows_what_follows())
    {
        markdown::tidy(&markdown::quoted(&source))
    } else {
        source
    }
}
