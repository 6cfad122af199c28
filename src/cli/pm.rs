//! `pmb pm …`: the commands that write the board.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};

use super::overview;
use super::ui::{BAD, DIM, GOOD, NAME, PLAIN, Text, Ui};
use crate::board::Id;
use crate::error::{Error, Exit, Result};
use crate::pm::Operation;
use crate::pm::proposal::{NewTask, Proposal, Proposed, Reference};
use crate::project::{Changed, Done, Mode, Project, Trust};
use crate::text;

/// Change the board; nothing else writes it
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb pm add w1 \"Retry failed uploads\" --why \"two users lost files\"\n  pmb pm done w1/m2/t001 --dry-run"
)]
pub struct Pm {
    /// Print the change as a diff, and write nothing
    #[arg(long, global = true)]
    dry_run: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Make a workstream or a milestone
    #[command(subcommand, after_help = "Example:\n  pmb pm new workstream Billing")]
    New(New),
    /// Add a note to a workstream's inbox
    #[command(
        after_help = "Example:\n  pmb pm add w1 \"Retry failed uploads\" --why \"two users lost files\""
    )]
    Add(Note),
    /// Make a milestone of notes, and archive them with a pointer to it
    #[command(after_help = "Example:\n  pmb pm promote w1/005 w1/007 --from milestone.yaml")]
    Promote {
        /// The notes, such as w1/005
        #[arg(required = true)]
        notes: Vec<Id>,
        /// One milestone in the proposal format; - is stdin
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
    },
    /// Put a proposal's items on the board, in one transaction
    #[command(after_help = "Example:\n  pmb pm apply plan.yaml --pick 1,3")]
    Apply {
        /// A proposal's id or file; - is stdin
        proposal: String,
        /// Only the items at these positions
        #[arg(long, value_delimiter = ',', value_name = "N,…", value_parser = |text: &str| text.trim().parse::<usize>())]
        pick: Vec<usize>,
    },
    /// Add a task before a milestone's closing tasks
    #[command(
        after_help = "Example:\n  pmb pm add-task w1/m2 \"Back off between retries\" --estimate 45m --verify \"cargo test backoff\" --scope \"src/upload/**\""
    )]
    AddTask {
        /// The milestone, such as w1/m2
        milestone: Id,
        /// One line that says what to do
        #[arg(allow_hyphen_values = true)]
        title: String,
        /// Such as 45m or 2h; default 30m
        #[arg(long, value_name = "TIME")]
        estimate: Option<String>,
        /// What must be done first; repeat it, or separate ids by commas
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        depends_on: Vec<String>,
        /// A command that proves the task; can be repeated
        #[arg(long, value_name = "COMMAND")]
        verify: Vec<String>,
        /// The only paths that it may change; can be repeated
        #[arg(long, value_name = "GLOB")]
        scope: Vec<String>,
        /// A command that does the work, so that no agent is needed
        #[arg(long, value_name = "COMMAND")]
        run: Option<String>,
        /// An acceptance criterion; can be repeated
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        ac: Vec<String>,
        /// The objective, as Markdown
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        body: Option<String>,
    },
    /// Set a title or a key of the front matter; an empty value removes the key
    #[command(
        after_help = "Example:\n  pmb pm set w1/m2/t001 estimate 1h\n  pmb pm set w1/m2/t003 depends_on \"[t001, t002]\""
    )]
    Set {
        /// Any item
        id: Id,
        /// Such as title, estimate, depends_on, verify or scope
        key: String,
        /// The new value; a list is written [a, b]
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Append a dated line, which the next brief carries
    #[command(after_help = "Example:\n  pmb pm comment w1/m2/t001 \"keep the old flag working\"")]
    Comment {
        /// A task, milestone or note
        id: Id,
        /// What to say
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Have a running agent start again on its files, with this in its brief
        #[arg(long)]
        now: bool,
    },
    /// Mark a task as in progress; the loop leaves it to you
    #[command(after_help = "Example:\n  pmb pm claim w1/m2/t001")]
    Claim {
        /// The task
        id: Id,
    },
    /// Put a task in progress back in the queue
    #[command(after_help = "Example:\n  pmb pm unclaim w1/m2/t001")]
    Unclaim {
        /// The task
        id: Id,
    },
    /// Replace a task by smaller ones, whose scopes lie within its own
    #[command(after_help = "Example:\n  pmb pm split w1/m2/t001 --from parts.yaml")]
    Split {
        /// The task
        id: Id,
        /// A list of tasks in the proposal format; - is stdin
        #[arg(long, value_name = "FILE")]
        from: PathBuf,
    },
    /// Run an item's checks and the gates, and close it if they pass
    #[command(
        after_help = "Example:\n  pmb pm done w1/m2/t001\n  pmb pm done w1/005 --evidence \"tried on two phones\""
    )]
    Done {
        /// A task, milestone or note
        id: Id,
        /// What shows that it is done; needed where no check runs
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        evidence: Option<String>,
        /// Run nothing, and record the item as attested
        #[arg(long)]
        skip_verify: bool,
    },
    /// Hold an item back
    #[command(
        after_help = "Example:\n  pmb pm block w1/m2/t001 --reason \"waits for the vendor's key\""
    )]
    Block(WithReason),
    /// Put a blocked item back in the queue
    #[command(after_help = "Example:\n  pmb pm unblock w1/m2/t001")]
    Unblock {
        /// A task, milestone or note
        id: Id,
    },
    /// Answer an item's question, and put it back in the queue
    #[command(
        after_help = "Example:\n  pmb pm answer w1/m2/t001 \"keep both; drop the old one in 3.0\""
    )]
    Answer {
        /// The item that asks
        id: Id,
        /// Your answer, which the next brief carries
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Say yes to what an item waits to be allowed: to run, to ship, or to change more files
    #[command(after_help = "Example:\n  pmb pm approve w1/m2/t004")]
    Approve {
        /// The item that waits
        id: Id,
    },
    /// Archive an item that will not be done
    #[command(after_help = "Example:\n  pmb pm drop w1/005 --reason \"the vendor fixed it\"")]
    Drop(WithReason),
    /// Open a done or dropped item again, or send back a task that has not shipped
    #[command(
        after_help = "Example:\n  pmb pm reopen w1/m2/t001 --reason \"it fails on empty files\""
    )]
    Reopen(WithReason),
    /// Move a task to another milestone, or a milestone or note to another workstream
    #[command(after_help = "Example:\n  pmb pm move w1/m2/t003 w1/m3\n  pmb pm move w1/m3 w2")]
    Move {
        /// A task, milestone or note
        id: Id,
        /// A milestone for a task; a workstream for a milestone or note
        to: Id,
    },
}

#[derive(Args)]
struct Note {
    /// The workstream, such as w1
    workstream: Id,
    /// One line that says what to do
    #[arg(allow_hyphen_values = true)]
    title: String,
    /// Why it matters
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    why: String,
    /// More text, as Markdown
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
}

/// Add a note to a workstream's inbox; short for `pm add`
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb add w1 \"Retry failed uploads\" --why \"two users lost files\""
)]
pub struct Add {
    #[command(flatten)]
    note: Note,
    /// Print the change as a diff, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Add {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        Pm { dry_run: self.dry_run, command: Some(Command::Add(self.note)) }.run(ui)
    }
}

#[derive(Args)]
struct WithReason {
    /// A task, milestone or note
    id: Id,
    /// Why; it is written into the item
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
}

#[derive(Subcommand)]
enum New {
    /// Make a workstream: a queue that one loop works through
    #[command(after_help = "Example:\n  pmb pm new workstream Billing")]
    Workstream {
        /// What it is about
        #[arg(allow_hyphen_values = true)]
        title: Option<String>,
    },
    /// Make a milestone, with its closing tasks
    #[command(after_help = "Example:\n  pmb pm new milestone w1 --from milestone.yaml")]
    Milestone {
        /// The workstream, such as w1
        workstream: Id,
        /// One milestone in the proposal format; - is stdin
        #[arg(long, value_name = "FILE")]
        from: PathBuf,
    },
}

impl Pm {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let Some(command) = self.command else { return overview::Status::default().run(ui) };
        let (project, mode) =
            (ui.project()?, if self.dry_run { Mode::DryRun } else { Mode::Apply });
        let operation = match command {
            Command::Done { id, evidence, skip_verify } => {
                let request = Done { id, evidence, skip_verify, trust: Trust::WorkingTree };
                let changed = project.done(&request, mode, super::prove::listener(ui))?;
                return report(ui, &project, "done", changed);
            }
            Command::New(New::Workstream { title }) => Operation::NewWorkstream { title },
            Command::New(New::Milestone { workstream, from }) => {
                Operation::NewMilestone { workstream, milestone: milestone(&from)? }
            }
            Command::Add(Note { workstream, title, why, body }) => {
                Operation::Add { workstream, title, why, body }
            }
            Command::Promote { notes, from: Some(from) } => {
                Operation::Promote { notes, milestone: milestone(&from)? }
            }
            Command::Promote { notes, from: None } => return Err(unplanned(&notes)),
            Command::Apply { proposal, pick } => {
                Operation::Apply { proposal: project.proposal(&proposal)?, pick }
            }
            Command::AddTask {
                milestone,
                title,
                estimate,
                depends_on,
                verify,
                scope,
                run,
                ac,
                body,
            } => {
                let depends_on = depends_on.into_iter().map(Reference::Name).collect();
                Operation::AddTask {
                    milestone,
                    task: NewTask {
                        title,
                        estimate,
                        depends_on,
                        verify,
                        scope,
                        run,
                        acceptance: ac,
                        objective: body,
                        ..NewTask::default()
                    },
                }
            }
            Command::Set { id, key, value } => Operation::Set { id, key, value },
            Command::Comment { id, text, now } => Operation::Comment { id, text, now },
            Command::Approve { id } => Operation::Approve { id },
            Command::Claim { id } => Operation::Claim { id },
            Command::Unclaim { id } => Operation::Unclaim { id },
            Command::Split { id, from } => Operation::Split {
                id,
                parts: NewTask::parse_list(&Project::read_input(&from)?)
                    .map_err(|error| error.at(from.display()))?,
            },
            Command::Block(WithReason { id, reason }) => Operation::Block { id, reason },
            Command::Unblock { id } => Operation::Unblock { id },
            Command::Answer { id, text } => Operation::Answer { id, text },
            Command::Drop(WithReason { id, reason }) => Operation::Drop { id, reason },
            Command::Reopen(WithReason { id, reason }) => Operation::Reopen { id, reason },
            Command::Move { id, to } => Operation::Move { id, to },
        };
        report(ui, &project, past_tense(&operation), project.perform(&operation, mode)?)
    }
}

fn milestone(file: &Path) -> Result<Proposed> {
    Proposal::parse(&Project::read_input(file)?)
        .and_then(Proposal::into_milestone)
        .map_err(|error| error.at(file.display()))
}

fn unplanned(notes: &[Id]) -> Error {
    let names = notes.iter().map(Id::to_string).collect::<Vec<_>>().join(" ");
    let workstream =
        notes.first().map(|note| format!(" --for {}", note.workstream())).unwrap_or_default();
    Error::input("usage", "promote needs the milestone's plan, in --from FILE")
        .hint(format!("`pmb brainstorm \"{names}\"{workstream} --count 1 --out plan.yaml` plans it from the note; then run `pmb pm promote {names} --from plan.yaml`"))
}

fn past_tense(operation: &Operation) -> &'static str {
    match operation {
        Operation::Comment { .. } => "commented on",
        Operation::Claim { .. } => "claimed",
        Operation::Unclaim { .. } => "unclaimed",
        Operation::Block { .. } => "blocked",
        Operation::Unblock { .. } => "unblocked",
        Operation::Answer { .. } => "answered",
        Operation::Approve { .. } => "approved",
        Operation::Drop { .. } => "dropped",
        Operation::Reopen { .. } => "reopened",
        Operation::Move { .. } => "moved to",
        _ => "updated",
    }
}

pub fn draw_diff(out: &mut Text, diff: &str) {
    for line in diff.lines() {
        let style = match line.chars().next() {
            Some('+') => GOOD,
            Some('-') => BAD,
            Some('@') => NAME,
            _ => PLAIN,
        };
        out.styled(style, line).end();
    }
}

fn report(ui: &Ui, project: &Project, verb: &str, mut changed: Changed) -> Result<Exit> {
    const MOST_PATHS: usize = 6;
    crate::inbound::follow(project, &mut changed);
    changed.warnings.iter().for_each(|warning| ui.warn(warning));
    ui.show(&changed, |out, changed| {
        if let Some(diff) = changed.diff.as_ref().filter(|diff| !diff.is_empty()) {
            return draw_diff(out, diff);
        }
        let outermost: Vec<&Id> = changed
            .created
            .iter()
            .filter(|id| id.parent().is_none_or(|parent| !changed.created.contains(&parent)))
            .collect();
        match (changed.changed.is_empty(), outermost.is_empty()) {
            (true, _) => out.plain("nothing to change for ").styled(NAME, changed.id),
            (_, true) => out.styled(GOOD, verb).plain(" ").styled(NAME, changed.id),
            (_, false) => out.styled(GOOD, "created ").styled(NAME, text::commas(outermost)),
        }
        .end();
        for path in changed.changed.iter().take(MOST_PATHS) {
            out.styled(DIM, format!("  {path}")).end();
        }
        if changed.changed.len() > MOST_PATHS {
            out.styled(DIM, format!("  and {} more", changed.changed.len() - MOST_PATHS)).end();
        }
    })
}
