//! Another tool's plan, in terms that are the same for every tool.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use crate::board::Status;
use crate::error::Error;
use crate::markdown::{self, front};
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Format {
    BacklogMd,
    Beads,
    TaskMaster,
    SpecKit,
    Ralph,
}

impl Format {
    /// Whether a parent that cannot start holds its children back too.
    pub(super) fn parents_hold_children(self) -> bool {
        self != Self::BacklogMd
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::BacklogMd => "Backlog.md",
            Self::Beads => "beads",
            Self::TaskMaster => "Task Master",
            Self::SpecKit => "spec-kit",
            Self::Ralph => "ralph",
        })
    }
}

/// The entries that share one set of ids. A plan becomes one workstream.
pub(super) struct Plan {
    pub format: Format,
    /// The file or folder that it was read from.
    pub source: PathBuf,
    /// What tells it from the tool's other plans, such as a tag. Empty if the tool keeps only one.
    pub name: String,
    pub title: String,
    /// Markdown that belongs to no entry.
    pub text: String,
    pub entries: Vec<Entry>,
    pub warnings: Vec<String>,
}

/// A task, issue, story, phase or draft of the source.
#[derive(Default)]
pub(super) struct Entry {
    /// The id as the source writes it.
    pub former_id: String,
    /// The id in the one spelling that `parent`, `depends_on` and `after` use.
    pub key: String,
    /// Where it stands in the source, for messages.
    pub place: String,
    /// The Markdown file that its relative links start from.
    pub file: Option<PathBuf>,
    /// Whether the source has set it aside, so that another entry may have taken its id.
    pub archived: bool,
    pub role: Role,
    pub title: String,
    pub state: State,
    pub closed_on: Option<Date>,
    /// The lowest comes first.
    pub priority: i64,
    pub parent: Option<String>,
    pub depends_on: Vec<String>,
    pub after: Vec<String>,
    pub not_before: Option<Timestamp>,
    /// Markdown.
    pub objective: String,
    /// Markdown.
    pub criteria: String,
    pub sections: Vec<Section>,
    /// Its other fields, as YAML.
    pub fields: String,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    #[default]
    Work,
    /// It only gathers other entries, and is closed when they are.
    Group,
    /// The source never offers it as work.
    Note,
}

/// Markdown under a heading.
pub(super) struct Section {
    pub title: String,
    pub text: String,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub(super) enum State {
    #[default]
    Todo,
    InProgress,
    /// With the reason.
    Blocked(String),
    Done,
    /// With the reason.
    Dropped(String),
}

impl State {
    /// What a status means, if it is a usual word.
    pub(super) fn known(status: &str, format: Format) -> Option<Self> {
        let folded = String::from_utf8(front::folded(status).collect()).ok()?;
        Some(match folded.as_str() {
            "" | "todo" | "open" | "pending" | "draft" => Self::Todo,
            "inprogress" | "review" | "inreview" | "hooked" => Self::InProgress,
            "done" | "closed" | "completed" => Self::Done,
            "cancelled" | "canceled" | "won'tdo" | "wontdo" | "dropped" | "tombstone" => {
                Self::Dropped(Self::because_of(status, format))
            }
            "blocked" | "deferred" | "onhold" => Self::Blocked(Self::because_of(status, format)),
            _ => return None,
        })
    }

    /// An unknown status blocks, so that nothing starts on a guess.
    pub(super) fn of(status: &str, format: Format) -> Self {
        Self::known(status, format)
            .unwrap_or_else(|| Self::Blocked(Self::because_of(status, format)))
    }

    fn because_of(status: &str, format: Format) -> String {
        format!("its status in {format} was {status}")
    }

    pub(super) fn status(&self) -> Status {
        match self {
            Self::Todo => Status::Todo,
            Self::InProgress => Status::InProgress,
            Self::Blocked(_) => Status::Blocked,
            Self::Done => Status::Done,
            Self::Dropped(_) => Status::Dropped,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        !self.status().is_closed()
    }
}

impl Entry {
    /// Sorts a Markdown document into the objective, the criteria and further sections, by its `##` headings.
    pub(super) fn add_document(&mut self, document: &str) {
        let (opening, sections) = split_sections(document);
        append(&mut self.objective, opening);
        for section in sections {
            match section.title.trim_end_matches(':').to_lowercase().as_str() {
                "description" | "objective" => append(&mut self.objective, &section.text),
                "acceptance criteria" => self.add_criteria(&section.text),
                _ => self.add_section(&section.title, &section.text),
            }
        }
    }

    /// Prose becomes a list item, since beside a list it would count as no criterion.
    pub(super) fn add_criteria(&mut self, criteria: &str) {
        if criteria.trim().is_empty() {
            return;
        }
        if markdown::list_items(criteria).is_empty() {
            let item = markdown::bullet(&format!("[ ] {}", criteria.trim()));
            append(&mut self.criteria, &item);
        } else {
            append(&mut self.criteria, criteria);
        }
    }

    pub(super) fn add_section(&mut self, title: &str, text: &str) {
        self.sections.push(Section { title: title.to_owned(), text: text.trim().to_owned() });
    }

    /// A hash of all that the source says of it.
    pub(super) fn digest(&self) -> String {
        let mut parts = vec![&self.title, &self.objective, &self.criteria, &self.fields];
        parts.extend(self.sections.iter().flat_map(|section| [&section.title, &section.text]));
        text::digest(serde_json::json!(parts).to_string())
    }
}

/// The text before the first `##` heading, and the sections. Underlined headings start none, since tools use `---` as a rule.
pub(super) fn split_sections(document: &str) -> (&str, Vec<Section>) {
    let headings: Vec<markdown::Line> =
        markdown::prose_lines(document, 0).filter(|line| line.text.starts_with("## ")).collect();
    let start_of = |index: usize| headings.get(index).map_or(document.len(), |line| line.start);
    let mut sections = Vec::new();
    for (index, heading) in headings.iter().enumerate() {
        sections.push(Section {
            title: markdown::plain(&heading.text[3..]),
            text: document[heading.next..start_of(index + 1)].to_owned(),
        });
    }
    (&document[..start_of(0)], sections)
}

/// Adds a block of Markdown after a blank line.
pub(super) fn append(markdown: &mut String, block: &str) {
    let block = block.trim();
    if !markdown.is_empty() && !block.is_empty() {
        markdown.push_str("\n\n");
    }
    markdown.push_str(block);
}

/// The rank of a priority such as `high`. An unknown one is medium.
pub(super) fn priority_rank(word: &str) -> i64 {
    match word.to_lowercase().as_str() {
        "critical" => 0,
        "high" => 1,
        "low" => 3,
        _ => 2,
    }
}

/// The day of a date or a timestamp.
pub(super) fn day(timestamp: &str) -> Option<Date> {
    timestamp.get(..10)?.parse().ok()
}

/// The error for a source that is not in its tool's format.
pub(super) fn malformed(place: impl fmt::Display, complaint: impl fmt::Display) -> Error {
    Error::input("bad-plan", complaint)
        .at(place)
        .hint("correct it there and run the command again; nothing was written")
}
