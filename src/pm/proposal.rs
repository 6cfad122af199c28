//! A proposal: work that is planned but not yet on the board.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::board::Kind;
use crate::config::one_or_many;
use crate::error::{Error, Result};
use crate::{text, yaml};

const GUARDS: yaml::Guards =
    yaml::Guards { commands: &["verify", "run"], single: &["run"], globs: &["scope", "protect"] };

/// Notes and milestones for `pmb pm apply`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a proposal with `items`")]
pub struct Proposal {
    /// The user's own words. They are kept in each milestone's README and sent in every brief.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// In order of priority.
    #[serde(deserialize_with = "one_or_many")]
    pub items: Vec<Proposed>,
}

/// A note or a milestone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a note or a milestone")]
#[schemars(extend("required" = ["title"]))]
pub struct Proposed {
    /// `note` or `milestone`. Default: a milestone if it has tasks.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("enum" = ["note", "milestone", null]))]
    pub kind: Option<Kind>,
    /// The queue that it goes into, such as `w1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workstream: Option<String>,
    #[serde(deserialize_with = "null_as_empty")]
    pub title: String,
    /// Why a note matters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// More text, as Markdown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<String>,
    #[serde(
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "one_or_many",
        serialize_with = "lone_or_list"
    )]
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
    /// What the code shows today. Each entry starts with a path: `src/upload.rs:40: gives up after one try`.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub evidence: Vec<String>,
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
    /// Commands that prove the item as a whole.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub verify: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub protect: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub tasks: Vec<NewTask>,
    #[serde(skip)]
    pub malformed: Option<Box<Malformed>>,
}

/// An item that does not fit the format. It is kept as written, so that it can be mended and the others applied.
#[derive(Debug, Clone, PartialEq)]
pub struct Malformed {
    pub error: Error,
    written: Value,
}

/// A task to add.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a task with a `title`")]
#[schemars(extend("required" = ["title"]))]
pub struct NewTask {
    #[serde(deserialize_with = "null_as_empty")]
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
    /// `separate`: one agent run writes failing tests, and another makes them pass. `only`: the work is on tests alone.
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
#[serde(untagged, expecting = "expected a position such as 2, or an id such as w1/m2")]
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
#[derive(Serialize)]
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

/// YAML would give the text "null".
fn null_as_empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A proposal whose items are of any form.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "Item: Deserialize<'de>"))]
struct Outline<Item> {
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<String>,
    #[serde(deserialize_with = "one_or_many")]
    items: Vec<Item>,
}

impl Proposal {
    /// Reads YAML or JSON: a whole proposal, a list of items, or one item by itself.
    pub fn parse(source: &str) -> Result<Self> {
        let source = unfenced(source).unwrap_or(source);
        yaml::refuse_slips(source, &GUARDS, "bad-proposal")?;
        // YAML has no surrogate pairs, with which JSON escapes an emoji.
        if let (Err(_), Ok(json)) =
            (document(source), serde_json::from_str::<Value>(text::without_bom(source)))
        {
            return Self::from_yaml(&yaml::print(&json)?);
        }
        Self::from_yaml(source)
    }

    fn from_yaml(source: &str) -> Result<Self> {
        let of = |items| Self { request: None, items };
        let (strict, written) = match document(source)? {
            Value::Object(keys) if keys.contains_key("items") => (
                yaml::parse(source, "bad-proposal"),
                yaml::parse::<Outline<Value>>(source, "bad-proposal")?,
            ),
            Value::Array(items) => {
                (yaml::parse(source, "bad-proposal").map(of), Outline { request: None, items })
            }
            Value::Object(_) => return Ok(of(vec![yaml::parse(source, "bad-proposal")?])),
            _ => {
                return Err(Error::input(
                    "bad-proposal",
                    "this is not a proposal: it has no `items`",
                )
                .hint("`pmb schema proposal` describes the format"));
            }
        };
        strict.or_else(|first_error| {
            let mut items =
                written.items.into_iter().map(Proposed::read).collect::<Result<Vec<_>>>()?;
            match items.iter_mut().find_map(|item| item.malformed.as_mut()) {
                // Only this error knows its line in the source.
                Some(first) => first.error = first_error,
                None => return Err(first_error),
            }
            Ok(Self { request: written.request, items })
        })
    }

    pub fn to_yaml(&self) -> Result<String> {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Item<'a> {
            Sound(&'a Proposed),
            AsWritten(&'a Value),
        }
        let items = self.items.iter().map(|item| match &item.malformed {
            Some(malformed) => Item::AsWritten(&malformed.written),
            None => Item::Sound(item),
        });
        yaml::print_guarded(
            &Outline { request: self.request.clone(), items: items.collect() },
            &GUARDS,
        )
    }

    /// The one milestone that `new milestone` and `promote` take.
    pub fn into_milestone(mut self) -> Result<Proposed> {
        match (self.items.pop(), self.items.len()) {
            (Some(Proposed { malformed: Some(malformed), .. }), 0) => Err(malformed.error),
            (Some(item), 0) => Ok(Proposed {
                kind: Some(Kind::Milestone),
                request: item.request.clone().or(self.request),
                ..item
            }),
            _ => Err(Error::input("bad-proposal", "the file must hold exactly one milestone")
                .hint("for several items, use `pmb pm apply`")),
        }
    }
}

impl Proposed {
    fn read(written: Value) -> Result<Self> {
        Ok(yaml::parse(&yaml::print(&written)?, "bad-proposal").unwrap_or_else(|mut error| {
            error.message.truncate(error.message.rfind(" at line ").unwrap_or(error.message.len()));
            let text = |key: &str| written[key].as_str().map(String::from);
            let (title, workstream) = (text("title").unwrap_or_default(), text("workstream"));
            let kind = written.get("tasks").map(|_| Kind::Milestone);
            Self {
                kind,
                title,
                workstream,
                malformed: Some(Box::new(Malformed { error, written })),
                ..Self::default()
            }
        }))
    }

    pub fn kind(&self) -> Kind {
        self.kind.unwrap_or(if self.tasks.is_empty() && self.goal.is_none() {
            Kind::Note
        } else {
            Kind::Milestone
        })
    }

    /// The line that it conflicts with. People and models also write "none" for null.
    pub fn conflict(&self) -> Option<&str> {
        let is_nothing = |line: &str| {
            matches!(
                line.trim_end_matches('.').to_lowercase().as_str(),
                "" | "-" | "none" | "null" | "n/a" | "no" | "false"
            )
        };
        self.anti_goal.as_deref().map(str::trim).filter(|line| !is_nothing(line))
    }

    /// The positions of the other items that it depends on.
    pub fn awaited_positions(&self) -> impl Iterator<Item = usize> {
        self.depends_on.iter().filter_map(Reference::position)
    }
}

impl NewTask {
    /// Reads the parts of a split: a list of tasks, or `tasks:` with one.
    pub fn parse_list(source: &str) -> Result<Vec<Self>> {
        let source = unfenced(source).unwrap_or(source);
        yaml::refuse_slips(source, &GUARDS, "bad-proposal")?;
        if !document(source)?.is_object() {
            return yaml::parse(source, "bad-proposal");
        }
        Ok(Proposal::parse(source)?.into_milestone()?.tasks)
    }
}

/// How messages name an item.
pub fn label(position: usize, item: &Proposed) -> String {
    format!("item {position} ({})", text::shorten(&text::one_line(&item.title), 60))
}

/// What is pasted from a chat still has its fence. The first line break stays, and so do the line numbers.
fn unfenced(source: &str) -> Option<&str> {
    let inner = text::without_bom(source).trim().strip_prefix("```")?.strip_suffix("```")?;
    inner.trim_end_matches('`').get(inner.find('\n')?..)
}

fn document(source: &str) -> Result<Value> {
    yaml::parse(source, "bad-proposal")
}
