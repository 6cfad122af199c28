//! A proposal: work that is planned but not yet on the board.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::board::Kind;
use crate::config::one_or_many;
use crate::error::{Error, Result};
use crate::yaml;

/// Notes and milestones for `pmb pm apply`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    /// The user's own words. They are kept in each milestone's README and sent in every brief.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// In order of priority.
    pub items: Vec<Proposed>,
}

/// A note or a milestone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Proposed {
    /// `note` or `milestone`. Default: a milestone if it has tasks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workstream: Option<String>,
    pub title: String,
    /// Why a note matters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// A note's text, as Markdown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many", serialize_with = "lone_or_list")]
    #[schemars(with = "TextOrList")]
    pub definition_of_done: Vec<String>,
    /// Where the idea came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal_linkage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_outcome: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_now: Option<String>,
    /// The line of DO_NOT_DO.md, or of the request, that it conflicts with. Such an item is never applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anti_goal: Option<String>,
    /// Whether it touches a public surface. If false, it gets no parity task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub surface: Option<bool>,
    /// As a proposal's `request`, for this item alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// Other items of the proposal by their 1-based positions, or board ids.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub depends_on: Vec<Reference>,
    /// Commands that prove the milestone as a whole.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub verify: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub protect: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<NewTask>,
}

/// A task to add.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewTask {
    pub title: String,
    /// Such as `45m` or `2h`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objective: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub steps: Vec<String>,
    /// Files to start from. Only `scope` is enforced.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub acceptance: Vec<String>,
    /// Commands that fail before the work and pass after it.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub verify: Vec<String>,
    /// Globs for the only paths that it may change.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub scope: Vec<String>,
    /// Other tasks of the milestone by their 1-based positions, or board ids.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub depends_on: Vec<Reference>,
    /// As `depends_on`, but these only order the work and never hold it.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub after: Vec<Reference>,
    /// A command that does the work, so that no agent is needed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// change, research, manual, dangerous or integration.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub task_type: Option<String>,
    /// `separate`: one agent run writes failing tests, and another makes them pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<String>,
}

/// A 1-based position, or a board id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Reference {
    Position(usize),
    Name(String),
}

impl Reference {
    /// `"2"` is a position too, but `002` is a note.
    pub fn position(&self) -> Option<usize> {
        match self {
            Self::Position(position) => Some(*position),
            Self::Name(name) => name.parse().ok().filter(|_| !name.starts_with('0')),
        }
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Position(position) => position.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

/// One text, or a list of them.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum TextOrList<'a> {
    Text(&'a str),
    List(&'a [String]),
}

fn lone_or_list<S: serde::Serializer>(values: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    match values {
        [lone] => TextOrList::Text(lone),
        list => TextOrList::List(list),
    }
    .serialize(serializer)
}

impl Proposal {
    /// Reads YAML or JSON: a whole proposal, or one item by itself.
    pub fn parse(source: &str) -> Result<Self> {
        if top_level_keys(source)?.iter().any(|key| key == "items") {
            return yaml::parse(source, "bad-proposal");
        }
        Ok(Self { request: None, items: vec![yaml::parse(source, "bad-proposal")?] })
    }

    /// The one milestone that `new milestone` and `promote` take.
    pub fn into_milestone(mut self) -> Result<Proposed> {
        match (self.items.pop(), self.items.len()) {
            (Some(item), 0) => {
                Ok(Proposed { kind: Some(Kind::Milestone), request: item.request.clone().or(self.request), ..item })
            }
            _ => Err(Error::input("bad-proposal", "the file must hold exactly one milestone")
                .hint("for several items, use `pmb pm apply`")),
        }
    }
}

impl Proposed {
    pub fn kind(&self) -> Kind {
        self.kind.unwrap_or(if self.tasks.is_empty() && self.goal.is_none() { Kind::Note } else { Kind::Milestone })
    }
}

impl NewTask {
    /// Reads the parts of a split: a list of tasks, or `tasks:` with one.
    pub fn parse_list(source: &str) -> Result<Vec<Self>> {
        if top_level_keys(source)?.is_empty() {
            return yaml::parse(source, "bad-proposal");
        }
        Ok(Proposal::parse(source)?.into_milestone()?.tasks)
    }
}

fn top_level_keys(source: &str) -> Result<Vec<String>> {
    let document: serde_json::Value = yaml::parse(source, "bad-proposal")?;
    Ok(document.as_object().map(|keys| keys.keys().cloned().collect()).unwrap_or_default())
}
