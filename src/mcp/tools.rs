//! The tools. Each is the struct of its arguments, whose doc comments are what the model reads.

use std::mem::take;
use std::path::Path;

use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::bounds::with_page;
use crate::board::{Id, Kind, Status};
use crate::brainstorm::{Session, Wish};
use crate::config::one_or_many;
use crate::error::{Error, Result};
use crate::pm::Operation;
use crate::pm::proposal::{NewTask, Proposal, Reference};
use crate::project::{self, Mode, Project, Trust};
use crate::{check, text, view, yaml};

pub static ALL: [Entry; 12] = [
    Entry::of::<Overview>(),
    Entry::of::<Next>(),
    Entry::of::<List>(),
    Entry::of::<Show>(),
    Entry::of::<Search>(),
    Entry::of::<Check>(),
    Entry::of::<Brainstorm>(),
    Entry::of::<Apply>(),
    Entry::of::<Add>(),
    Entry::of::<AddTask>(),
    Entry::of::<Update>(),
    Entry::of::<Done>(),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    Writes,
    RunsChecks,
}

trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &str;
    const EFFECT: Effect;
    /// Whether it can overwrite or take away, as against only add.
    const IS_DESTRUCTIVE: bool = false;

    fn run(self, project: &Project) -> Result<impl Serialize>;
}

pub struct Entry {
    pub name: &'static str,
    pub effect: Effect,
    pub describe: fn() -> rmcp::model::Tool,
    pub call: fn(JsonObject) -> Result<Value>,
}

impl Entry {
    const fn of<T: Tool>() -> Self {
        Self { name: T::NAME, effect: T::EFFECT, describe: describe::<T>, call: call::<T> }
    }
}

fn call<T: Tool>(mut arguments: JsonObject) -> Result<Value> {
    // Models fill in what they do not mean to give.
    arguments.retain(|_, value| !value.is_null());
    let tool = T::deserialize(Value::Object(arguments)).map_err(|cause| {
        let error = yaml::explain(&cause.to_string(), "usage");
        if error.message.contains("unknown ") {
            error
        } else {
            error.hint("see the tool's input schema")
        }
    })?;
    let project = Project::discover(Path::new("."))?;
    Ok(json!(tool.run(&project)?))
}

fn describe<T: Tool>() -> rmcp::model::Tool {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings
        .with_transform(RecursiveTransform(trim))
        .into_generator()
        .into_root_schema_for::<T>();
    let description =
        schema.remove("description").and_then(|text| text.as_str().map(text::one_line));
    let tool = rmcp::model::Tool::new(
        T::NAME,
        description.unwrap_or_default(),
        take(schema.ensure_object()),
    );
    match T::EFFECT {
        Effect::Reads => tool.with_annotations(ToolAnnotations::new().read_only(true)),
        Effect::Writes => {
            tool.with_annotations(ToolAnnotations::new().destructive(T::IS_DESTRUCTIVE))
        }
        Effect::RunsChecks => tool,
    }
}

/// The list of tools is sent with every request to the model, so it holds nothing that goes without saying.
fn trim(schema: &mut Schema) {
    for key in ["$schema", "title", "default", "format", "minimum", "additionalProperties"] {
        schema.remove(key);
    }
    if let Some(only) = schema.get("type").and_then(|types| types.get(0)).cloned() {
        schema.insert("type".into(), only);
    }
    if let Some(choices) = schema.get_mut("enum").and_then(Value::as_array_mut) {
        choices.retain(|choice| !choice.is_null());
    }
}

fn within(id: Option<String>) -> Result<Option<Id>> {
    id.filter(|id| !id.trim().is_empty()).map(|id| id.parse()).transpose()
}

/// Open milestones, their progress and next task, notes, and what waits for a person.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Overview {
    /// Only this workstream or milestone
    id: Option<String>,
}

impl Tool for Overview {
    const NAME: &str = "status";
    const EFFECT: Effect = Effect::Reads;
    fn run(self, project: &Project) -> Result<impl Serialize> {
        let mut overview = view::status::overview(project, within(self.id)?)?;
        let (milestones, notes) = (take(&mut overview.milestones), take(&mut overview.notes));
        Ok(with_page(with_page(json!(overview), "milestones", &milestones, 0), "notes", &notes, 0))
    }
}

/// The tasks that are ready, in order. If none is, why.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Next {
    /// Only in this workstream or milestone
    id: Option<String>,
}

impl Tool for Next {
    const NAME: &str = "next";
    const EFFECT: Effect = Effect::Reads;
    fn run(self, project: &Project) -> Result<impl Serialize> {
        let within = within(self.id)?;
        let mut next = project.current(|board| view::next(board, within))?;
        let items = take(&mut next.items);
        Ok(with_page(json!(next), "items", &items, 0))
    }
}

/// List open items, 100 at most.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// Only within this item
    id: Option<String>,
    /// With the archive
    all: Option<bool>,
    /// todo, in_progress, blocked, done or dropped
    status: Option<String>,
    kind: Option<Kind>,
    /// Skip this many
    offset: Option<usize>,
}

impl Tool for List {
    const NAME: &str = "list";
    const EFFECT: Effect = Effect::Reads;
    fn run(self, project: &Project) -> Result<impl Serialize> {
        let status = self.status.map(|word| {
            Status::parse(&word).ok_or_else(|| {
                Error::input("usage", format!("`{word}` is not a status"))
                    .hint("use todo, in_progress, blocked, done or dropped")
            })
        });
        let all = self.all.unwrap_or(false);
        let filter = view::Filter {
            within: within(self.id)?,
            all,
            status: status.transpose()?,
            kind: self.kind,
        };
        Ok(with_page(
            json!({}),
            "items",
            &project.current(|board| view::list(board, filter))?.items,
            self.offset.unwrap_or(0),
        ))
    }
}

/// One item in full: its text, criteria, checks and evidence.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Show {
    id: String,
}

impl Tool for Show {
    const NAME: &str = "show";
    const EFFECT: Effect = Effect::Reads;
    fn run(self, project: &Project) -> Result<impl Serialize> {
        view::show(project, self.id.parse()?)
    }
}

/// Find a phrase on the board, the archive included.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    text: String,
    /// Only within this item
    id: Option<String>,
    /// Skip this many
    offset: Option<usize>,
}

impl Tool for Search {
    const NAME: &str = "search";
    const EFFECT: Effect = Effect::Reads;
    fn run(self, project: &Project) -> Result<impl Serialize> {
        let within = within(self.id)?;
        let found = project.current(|board| view::search::search(board, &self.text, within, 1))?;
        Ok(with_page(json!({}), "items", &found.items, self.offset.unwrap_or(0)))
    }
}

/// Find drift, cycles, dangling ids and broken files.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Check {}

impl Tool for Check {
    const NAME: &str = "check";
    const EFFECT: Effect = Effect::Reads;
    fn run(self, project: &Project) -> Result<impl Serialize> {
        let mut problems = project.read(check::check)?;
        problems.sort_by_key(|problem| problem.severity != check::Severity::Error);
        Ok(with_page(json!({}), "problems", &problems, 0))
    }
}

/// Plan work without changing the board. Call it without `proposal` for the planning rules and the format,
/// then with one to have it checked and saved. Show the user the result before you apply it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Brainstorm {
    /// The user's own words
    topic: Option<String>,
    workstream: Option<String>,
    /// JSON or YAML
    proposal: Option<String>,
}

impl Tool for Brainstorm {
    const NAME: &str = "brainstorm";
    const EFFECT: Effect = Effect::Writes;
    fn run(self, project: &Project) -> Result<impl Serialize> {
        let wish =
            Wish { topic: self.topic, workstream: within(self.workstream)?, ..Wish::default() };
        let session = Session::new(project, wish)?;
        Ok(match self.proposal.filter(|proposal| !proposal.trim().is_empty()) {
            Some(proposal) => json!(session.take(&proposal)?),
            None => json!({"brief": session.brief()?}),
        })
    }
}

/// Put a proposal's notes and milestones on the board, all or none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Apply {
    /// A saved one's id, such as p1, or JSON or YAML
    proposal: String,
    /// Only these positions, from 1
    #[serde(default)]
    pick: Vec<usize>,
}

impl Tool for Apply {
    const NAME: &str = "apply";
    const EFFECT: Effect = Effect::Writes;
    fn run(self, project: &Project) -> Result<impl Serialize> {
        // Never a path: the server would read files for an agent that may not, and `-` is the protocol's own input.
        let proposal = match project.saved_proposal(&self.proposal)? {
            Some(saved) => project.load_proposal(&saved)?,
            None => Proposal::parse(&self.proposal)?,
        };
        project.perform(&Operation::Apply { proposal, pick: self.pick }, Mode::Apply)
    }
}

/// Add a note to a workstream's inbox: an idea, or work of an hour or less.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Add {
    workstream: String,
    title: String,
    why: String,
    /// Markdown
    body: Option<String>,
}

impl Tool for Add {
    const NAME: &str = "add";
    const EFFECT: Effect = Effect::Writes;
    fn run(self, project: &Project) -> Result<impl Serialize> {
        let Self { workstream, title, why, body } = self;
        project.perform(
            &Operation::Add { workstream: workstream.parse()?, title, why, body },
            Mode::Apply,
        )
    }
}

/// Add a task to a milestone, before its closing tasks.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AddTask {
    milestone: String,
    title: String,
    objective: Option<String>,
    /// Such as 45m
    estimate: Option<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    acceptance: Vec<String>,
    /// Commands that fail now and pass once it is done
    #[serde(default, deserialize_with = "one_or_many")]
    verify: Vec<String>,
    /// Globs for the only paths that it may change
    #[serde(default, deserialize_with = "one_or_many")]
    scope: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    depends_on: Vec<String>,
}

impl Tool for AddTask {
    const NAME: &str = "add_task";
    const EFFECT: Effect = Effect::Writes;
    fn run(self, project: &Project) -> Result<impl Serialize> {
        let Self { milestone, title, objective, estimate, acceptance, verify, scope, depends_on } =
            self;
        let depends_on = depends_on.into_iter().map(Reference::Name).collect();
        let task = NewTask {
            title,
            objective,
            estimate,
            acceptance,
            verify,
            scope,
            depends_on,
            ..NewTask::default()
        };
        project.perform(&Operation::AddTask { milestone: milestone.parse()?, task }, Mode::Apply)
    }
}

/// Change an item. Use `answer` and `approve` only to pass on what the user said.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Update {
    id: String,
    action: Action,
    /// The comment, answer or reason; for set, the value; for move, the new parent's id
    text: Option<String>,
    /// For set, such as title, estimate or depends_on
    key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Claim,
    Unclaim,
    Comment,
    Set,
    Block,
    Unblock,
    Answer,
    Approve,

    Drop,
    Reopen,
    Move,
}

impl Tool for Update {
    const NAME: &str = "update";
    const IS_DESTRUCTIVE: bool = true;
    const EFFECT: Effect = Effect::Writes;
    fn run(self, project: &Project) -> Result<impl Serialize> {
        let missing = |name: &str| {
            Error::input("usage", format!("this action needs `{name}`"))
                .hint("give it and call again")
        };
        let (id, text) = (self.id.parse()?, self.text.ok_or_else(|| missing("text")));
        let operation = match self.action {
            Action::Claim => Operation::Claim { id },
            Action::Unclaim => Operation::Unclaim { id },
            Action::Comment => Operation::Comment { id, text: text?, now: false },
            Action::Set => {
                Operation::Set { id, key: self.key.ok_or_else(|| missing("key"))?, value: text? }
            }
            Action::Block => Operation::Block { id, reason: text? },
            Action::Unblock => Operation::Unblock { id },
            Action::Answer => Operation::Answer { id, text: text? },
            Action::Approve => Operation::Approve { id },
            Action::Drop => Operation::Drop { id, reason: text? },
            Action::Reopen => Operation::Reopen { id, reason: text? },
            Action::Move => Operation::Move { id, to: text?.parse()? },
        };
        project.perform(&operation, Mode::Apply)
    }
}

/// Run an item's checks and the gates, and close it if they pass. Only commands committed at HEAD are run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Done {
    id: String,
    /// What shows that it is done; needed if it has no verify
    evidence: Option<String>,
}

impl Tool for Done {
    const NAME: &str = "done";
    const EFFECT: Effect = Effect::RunsChecks;
    fn run(self, project: &Project) -> Result<impl Serialize> {
        let request = project::Done {
            id: self.id.parse()?,
            evidence: self.evidence,
            skip_verify: false,
            trust: Trust::Committed,
        };
        project.done(&request, Mode::Apply, Box::new(|_| {}))
    }
}
