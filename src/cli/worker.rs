//! `pmb loop-worker`, and the commands around it.

use clap::Args;

use super::progress;
use super::ui::{BAD, BOLD, DIM, GOOD, NAME, Text, Ui, WARN};
use crate::board::Id;
use crate::config::{ShipMode, Span};
use crate::error::{Exit, Result};
use crate::project::Project;
use crate::text::{self, commas, one_line};
use crate::worker::doctor::{self, Health};
use crate::worker::preview::{self, Preview};
use crate::worker::upkeep;
use crate::worker::{self, Options, demo};

/// Have agents work through workstreams; prove each task, and ship each milestone
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb loop-worker w1 --dry-run\n  pmb loop-worker w1 --milestones 1 --ship local\n  pmb loop-worker --all --keep-going --wait"
)]
pub struct LoopWorker {
    /// The workstreams, such as w1; several are worked side by side
    #[arg(value_name = "WORKSTREAM", required_unless_present = "all", conflicts_with = "all")]
    workstreams: Vec<Id>,
    /// Work on every workstream
    #[arg(long)]
    all: bool,
    /// Work only on these milestones, tasks or notes
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',')]
    only: Vec<Id>,
    /// How many tasks may run side by side
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Stop after shipping this many milestones
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    milestones: Option<u16>,
    /// Where finished milestones go
    #[arg(long, value_name = "MODE", ignore_case = true)]
    ship: Option<ShipMode>,
    /// Go on to later milestones when one needs a person
    #[arg(long)]
    keep_going: bool,
    /// After the milestones, work each inbox note as a task of its own
    #[arg(long)]
    notes: bool,
    /// Sleep until a usage limit resets or another clone's lease ends
    #[arg(long)]
    wait: bool,
    /// When there is nothing to do, sleep until there is: new work, an answer, a date, a change on the remote
    #[arg(long)]
    watch: bool,
    /// Show the order, the agents and the commands, and do nothing
    #[arg(long)]
    dry_run: bool,
}

impl LoopWorker {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let options = Options {
            workstreams: self.workstreams,
            only: self.only,
            jobs: self.jobs.map(usize::from),
            milestones: self.milestones.map(usize::from),
            ship: self.ship,
            keep_going: self.keep_going,
            notes: self.notes,
            wait: self.wait,
            watch: self.watch,
            ..Options::default()
        };
        if self.dry_run {
            return ui.show(&preview::preview(&ui.project()?, &options)?, draw_preview);
        }
        Ok(worker::run(&ui.project()?, &options, &|event| progress::show(ui, event))?.exit)
    }
}

fn draw_preview(text: &mut Text, preview: &Preview) {
    text.plain("Would ").plain(progress::destination(preview.ship, &preview.base));
    text.line(format!(
        ", with about {} and up to {} at a time.",
        text::count(preview.agent_runs, "agent run"),
        text::count(preview.jobs, "task")
    ));
    let shared = [
        ("reviewer", Vec::from_iter(preview.reviewer.clone())),
        ("setup", preview.setup.clone()),
        ("gate", preview.gates.clone()),
    ];
    for (label, value) in
        shared.iter().flat_map(|(label, values)| values.iter().map(move |value| (label, value)))
    {
        text.cell(DIM, label, 8).line(value);
    }
    for milestone in &preview.milestones {
        text.end().styled(NAME, milestone.id).plain("  ").styled(BOLD, &milestone.title).end();
        for task in &milestone.tasks {
            let beside = if task.beside.is_empty() {
                String::new()
            } else {
                format!(
                    ", beside {}",
                    commas(task.beside.iter().map(|id| if id.unit() == milestone.id {
                        id.name()
                    } else {
                        id.to_string()
                    }))
                )
            };
            let by = format!(
                "{}{}{beside}",
                task.agent.as_deref().unwrap_or("script"),
                if task.reviewed { ", reviewed" } else { "" }
            );
            text.plain("  ")
                .styled(NAME, task.id)
                .plain("  ")
                .plain(&task.title)
                .styled(DIM, format!("  ({by})"))
                .end();
            for (label, command) in task
                .run
                .iter()
                .map(|run| ("run", run))
                .chain(task.verify.iter().map(|verify| ("verify", verify)))
            {
                text.plain("      ").cell(DIM, label, 6).line(one_line(command));
            }
        }
        for need in &milestone.needs {
            text.plain("  ").styled(WARN, need.id).plain(" ").line(&need.why);
        }
    }
    if preview.milestones.is_empty() {
        text.line(format!("There is no open milestone in {}.", commas(&preview.workstreams)));
    }
}

/// Ship a milestone that is held, or close out and ship one whose tasks are all done
#[derive(Args)]
#[command(after_help = "Example:\n  pmb ship w1/m2\n  pmb ship w1/m2 --ship pr")]
pub struct Ship {
    /// A milestone that a run left on its branch, or that you closed and committed
    id: Id,
    /// Where it goes
    #[arg(long, value_name = "MODE", ignore_case = true)]
    ship: Option<ShipMode>,
}

impl Ship {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let report = worker::ship(
            &ui.project()?,
            self.id,
            &Options::shipping(self.id, self.ship)?,
            &|event| progress::show(ui, event),
        )?;
        if report.exit == Exit::Success && report.shipped.is_empty() {
            ui.say(|text| text.line(format!("{} was shipped already.", self.id)));
        }
        Ok(report.exit)
    }
}

/// Watch the real loop ship one milestone and refuse a false "done" and an empty test, in a scratch repository
#[derive(Args)]
#[command(after_help = "Example:\n  pmb demo\n  pmb demo --agent claude")]
pub struct Demo {
    /// Give the same tasks to a real agent instead of scripts
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

impl Demo {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let demo = demo::Demo::make(self.agent.as_deref())?;
        if !ui.json {
            ui.show(&self.agent, |text, agent| {
                text.line("This is the real loop, on a scratch repository with two milestones and a bare remote.");
                match agent {
                    Some(name) => text.line(format!("The tasks go to {name}, at your cost.")),
                    None => text.line("Its tasks are scripted, so no agent, key or network is needed. The last two scripts cheat, and report success."),
                }
                .end();
            })?;
        }
        ui.show(&demo.run(&|event| progress::show(ui, event))?, |text, outcome| {
            if let Some((id, evidence)) = &outcome.evidence {
                text.end().styled(BOLD, format!("The evidence that was committed with {id}")).end();
                evidence.lines().fold(&mut *text, |text, line| text.plain("  ").line(line.replace("**", "")));
            }
            if let ([wrong, empty], true) = (&outcome.report.needs[..], outcome.scripted) {
                text.end().line(format!("The script of {} exited with 0, but its check failed, so pmb refused it.", wrong.id));
                text.line(format!("The check of {} passed, but its test is empty and passes without any code, so pmb refused that too.", empty.id));
            }
            text.end().line(format!("The repository is at {}", outcome.repository.display()));
            text.plain("Try ").styled(NAME, "pmb status").plain(", ").styled(NAME, "pmb show w1/m2/t002").plain(" or ").styled(NAME, "git log --stat").line(" there.");
        })
    }
}

/// Print what the agent would be sent for a task or note
#[derive(Args)]
#[command(after_help = "Example:\n  pmb brief w1/m2/t001")]
pub struct Brief {
    /// A task or note
    id: Id,
}

impl Brief {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let brief = worker::brief_of(&ui.project()?, self.id)?;
        ui.show(&serde_json::json!({"id": self.id, "brief": brief}), |text, _| {
            text.plain(&brief);
        })
    }
}

/// Print what an agent said and did in an attempt
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb transcript w1/m2/t001\n  pmb transcript w1/m2/t001 --attempt 1 --raw"
)]
pub struct Transcript {
    /// A task or note
    id: Id,
    /// Which of its agent runs, reviews included, counting from 1; default: the last that did the work
    #[arg(long, value_name = "N")]
    attempt: Option<usize>,
    /// Print the agent's own event stream
    #[arg(long)]
    raw: bool,
}

impl Transcript {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let transcript = upkeep::transcript(&ui.project()?, self.id, self.attempt, self.raw)?;
        let attempt = &transcript.attempt;
        let cost = progress::cost(attempt.usage.cost, false);
        ui.say(|text| {
            text.styled(
                DIM,
                format!(
                    "agent run {} of {}: {}, {} attempt {}, cost {cost}",
                    transcript.number, transcript.of, attempt.agent, attempt.role, attempt.attempt
                ),
            )
            .end()
        });
        ui.show(&transcript, |text, transcript| {
            text.plain(&transcript.text);
        })
    }
}

/// Rehearse a run with no agent: the setup, the gates, the hooks and the push
#[derive(Args)]
#[command(after_help = "Example:\n  pmb doctor")]
pub struct Doctor {}

impl Doctor {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let diagnosis = doctor::doctor(&ui.project()?, super::prove::listener(ui))?;
        ui.show(&diagnosis, |text, diagnosis| {
            for finding in &diagnosis.checks {
                match finding.health {
                    Health::Ok => text.cell(GOOD, "ok", 7),
                    Health::Warning => text.cell(WARN, "warning", 7),
                    Health::Error => text.cell(BAD, "error", 7),
                };
                let mut lines = finding
                    .message
                    .lines()
                    .filter(|line| !line.is_empty() && !line.starts_with("```"));
                text.cell(BOLD, finding.name, 8).line(lines.next().unwrap_or_default());
                for line in lines {
                    text.cell(DIM, "", 17).line(line);
                }
                finding
                    .hint
                    .iter()
                    .fold(&mut *text, |text, hint| text.cell(DIM, "", 17).styled(DIM, hint).end());
            }
        })?;
        Ok(if diagnosis.checks.iter().any(|finding| finding.health == Health::Error) {
            Exit::No
        } else {
            Exit::Success
        })
    }
}

/// Remove idle workspaces and old logs; unshipped work is kept
#[derive(Args)]
#[command(after_help = "Example:\n  pmb clean --dry-run\n  pmb clean --older-than 2d")]
pub struct Clean {
    /// How old logs, and the saved attempts of shipped work, must be to go
    #[arg(long, value_name = "TIME", default_value = "14d", value_parser = |text: &str| Span::try_from(text.to_owned()))]
    older_than: Span,
    /// List what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

impl Clean {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        ui.show(
            &upkeep::clean(
                &Project::discover_or_repository(std::path::Path::new("."))?,
                self.older_than.0,
                self.dry_run,
            )?,
            |text, cleaned| {
                let verb = if self.dry_run { "would remove" } else { "removed" };
                for (verb, name) in cleaned
                    .removed
                    .iter()
                    .map(|name| (verb, name))
                    .chain(cleaned.kept.iter().map(|name| ("kept", name)))
                {
                    text.cell(DIM, verb, 7).line(name);
                }
                if cleaned.removed.is_empty() {
                    text.line("Nothing to remove.");
                }
            },
        )
    }
}
