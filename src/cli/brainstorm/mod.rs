//! `pmb brainstorm`, `pmb mcp` and `pmb schema`.

mod proposal;

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use schemars::schema_for;
use schemars::transform::transform_subschemas;
use serde_json::json;

use super::ui::{DIM, NAME, Ui, WARN};
use crate::agent::{Report, Verdict};
use crate::board::Id;
use crate::brainstorm::{Event, Session, Wish};
use crate::config::Config;
use crate::error::{Exit, Result};
use crate::pm::proposal::Proposal;
use crate::project::Project;

/// Have an agent study the code and propose work; neither the code nor the board changes
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb brainstorm\n  pmb brainstorm \"retry failed uploads\" --for w2 --count 3\n  pmb brainstorm \"leave the mobile app out\" --revise p1"
)]
pub struct Brainstorm {
    /// What you want, in your own words; items that it names by id come with their text
    topic: Vec<String>,
    /// Put every item into this workstream
    #[arg(long = "for", value_name = "WORKSTREAM")]
    workstream: Option<Id>,
    /// How many items to ask for; default 5
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=50))]
    count: Option<u8>,
    /// Start from this proposal, by id or file; the topic says what to change
    #[arg(long, value_name = "PROPOSAL")]
    revise: Option<String>,
    /// Also write the proposal to this file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the prompt, and run no agent
    #[arg(long, conflicts_with_all = ["from", "out"])]
    brief: bool,
    /// Take the answer from this file, and run no agent; - is stdin
    #[arg(long, value_name = "FILE", conflicts_with_all = ["agent", "model"])]
    from: Option<PathBuf>,
    /// The agent to ask, instead of the configured one
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The model that it uses
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
}

impl Brainstorm {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let Self { topic, workstream, count, revise, out, brief, from, agent, model } = self;
        let project = ui.project()?;
        let wish = Wish {
            topic: Some(topic.join(" ")),
            workstream,
            count: count.map(usize::from),
            revise,
            out,
        };
        let session = Session::new(&project, wish)?;
        if brief {
            let brief = session.brief()?;
            return ui.show(&json!({ "brief": brief }), |out, _| {
                out.plain(&brief);
            });
        }
        let outcome = match from {
            Some(file) => session.take(&Project::read_input(&file)?)?,
            None => {
                session.ask(agent.as_deref(), model.as_deref(), &|event| progress(ui, &event))?
            }
        };
        ui.show(&outcome, proposal::draw)?;
        Ok(match &outcome.error {
            Some(error) if ui.json => error.exit,
            Some(error) => ui.fail(error),
            None => Exit::Success,
        })
    }
}

fn progress(ui: &Ui, event: &Event) {
    match event {
        Event::Asking { agent, transcript } => ui.say(|out| {
            out.styled(NAME, agent)
                .line(" is studying a copy of the project. This can take some minutes.");
            out.styled(DIM, format!("Its output goes to {}", transcript.display())).end()
        }),
        Event::SentBack { reasons } => ui.say(|out| {
            out.styled(WARN, "The answer goes back to the agent, once:").end();
            reasons.iter().fold(out, |out, reason| out.plain("  ").line(reason))
        }),
        Event::KeptFirst { why } => ui.warn(format!("the first answer stands: {why}")),
    }
}

/// Serve the board to a coding agent, over the Model Context Protocol on stdio
#[derive(Args)]
#[command(after_help = "Example:\n  claude mcp add pmb -- pmb mcp\n  codex mcp add pmb -- pmb mcp")]
pub struct Mcp {}

impl Mcp {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        crate::mcp::serve().map(|()| Exit::Success)
    }
}

/// Print the JSON Schema of one of pmb's formats
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb schema proposal\n  pmb schema config > pmb-config.schema.json"
)]
pub struct Schema {
    /// The format to describe
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// .pm/config.yaml
    Config,
    /// What `pmb pm apply` takes
    Proposal,
    /// What an agent answers after a task
    Report,
    /// What a reviewer answers
    Verdict,
}

impl Schema {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let schema = match self.format {
            Format::Config => typed_by_people(schema_for!(Config)),
            Format::Proposal => typed_by_people(schema_for!(Proposal)),
            Format::Report => schema_for!(Report),
            Format::Verdict => schema_for!(Verdict),
        };
        ui.show(&schema, |out, schema| {
            out.line(serde_json::to_string_pretty(schema).unwrap_or_default());
        })
    }
}

/// In these formats a lone value stands for a list of one, which an editor should not mark as wrong.
fn typed_by_people(mut schema: schemars::Schema) -> schemars::Schema {
    fn allow_lone(schema: &mut schemars::Schema) {
        transform_subschemas(&mut allow_lone, schema);
        if let Some(entry) = schema.remove("items") {
            schema.remove("type");
            schema.insert(
                "anyOf".into(),
                json!([{"type": ["array", "null"], "items": entry}, entry]),
            );
        }
    }
    allow_lone(&mut schema);
    schema
}
