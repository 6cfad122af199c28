//! `pmb mirror`, `import` and `handoff`.

use std::time::Duration;

use clap::Args;

use super::ui::{DIM, GOOD, NAME, Text, Ui};
use crate::board::Id;
use crate::config::Config;
use crate::error::{Exit, Result};
use crate::mirror::{self, Action, Mirrored, Options, Progress, Written};
use crate::project::{Mode, Project};
use crate::text::{commas, count};
use crate::view::live::Watcher;

/// How soon `--watch` tries again after GitHub was down.
const RETRY: Duration = Duration::from_secs(30);

/// Make the GitHub repository's issues and labels show the board
///
/// Board changes made through pmb are mirrored by themselves. This does the whole board: the first time, after hand
/// edits or a pull, and after GitHub was down. It can be stopped at any point and run again.
#[derive(Args)]
#[command(after_help = "Example:\n  pmb init --github\n  pmb mirror --dry-run\n  pmb mirror")]
pub struct Mirror {
    /// List what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Keep running, and mirror hand edits as they are saved
    #[arg(long, conflicts_with_all = ["dry_run", "force"])]
    watch: bool,
    /// Overwrite even issues that show something newer than this clone has
    #[arg(long)]
    force: bool,
    /// Only what board changes have queued; they start this in the background
    #[arg(long, hide = true, conflicts_with_all = ["dry_run", "watch", "force"])]
    queued: bool,
}

impl Mirror {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let project = ui.project()?;
        if self.queued {
            return open(&project, &project.config()?)?.drain().map(|_| Exit::Success);
        }
        if !self.watch {
            return self.once(ui, &project);
        }
        let mut watcher = Watcher::new(&project)?;
        let mut outcome = match self.once(ui, &project) {
            Err(error) if error.exit != Exit::Busy => return Err(error),
            outcome => outcome,
        };
        ui.say(|text| text.line("Watching the board; Ctrl-C stops."));
        loop {
            let retry =
                outcome.as_ref().is_err_and(|error| ui.fail(error) == Exit::Busy).then_some(RETRY);
            while watcher.wait(retry)?.is_some_and(|changes| !changes.outdate_overview()) {}
            outcome = self.once(ui, &project);
        }
    }

    fn once(&self, ui: &Ui, project: &Project) -> Result<Exit> {
        let options = Options { dry_run: self.dry_run, force: self.force, announced_only: false };
        let mirrored =
            open(project, &project.config()?)?.run(options, &mut |progress| match progress {
                Progress::Queueing => {
                    ui.say(|text| text.line("Waiting for another mirror of this clone to finish."))
                }
                Progress::Wrote { written, left } => ui.say(|text| {
                    draw_written(text, written).styled(DIM, format!("  {left} to go")).end()
                }),
            })?;
        mirrored.warnings.iter().for_each(|warning| ui.warn(warning));
        ui.show(&mirrored, draw_mirrored)
    }
}

fn open<'a>(project: &'a Project, config: &'a Config) -> Result<mirror::Mirror<'a>> {
    mirror::Mirror::open(project, config, |wait| Ui { json: false }.say(|text| text.line(wait)))
}

fn mode(dry_run: bool) -> Mode {
    if dry_run { Mode::DryRun } else { Mode::Apply }
}

fn draw_written<'t>(text: &'t mut Text, written: &Written) -> &'t mut Text {
    let verb = match written.action {
        Action::Create => "create",
        Action::Update => "update",
        Action::Retire => "close",
    };
    let issue = written.issue.map(|number| format!("#{number}")).unwrap_or_default();
    text.cell(GOOD, verb, 6).cell(DIM, issue, 5).cell(NAME, written.id, 12).plain(written.label)
}

fn draw_mirrored(text: &mut Text, mirrored: &Mirrored) {
    let Mirrored { repository, changes, behind, strays, .. } = mirrored;
    let created = changes.iter().filter(|written| written.action == Action::Create).count();
    let (created, updated) = (count(created, "issue"), changes.len() - created);
    if changes.is_empty() {
        text.line(format!("Nothing to write to {repository}."));
    } else if mirrored.dry_run {
        changes.iter().for_each(|written| _ = draw_written(text, written).end());
        text.line(format!("Would create {created} in {repository} and update {updated}."));
    } else {
        text.line(format!("Created {created} in {repository} and updated {updated}."));
    }
    if !behind.is_empty() {
        text.line(format!(
            "Left alone, since GitHub shows something newer than this clone has: {}.",
            commas(behind)
        ));
        text.plain("Pull, or overwrite it with ").styled(NAME, "pmb mirror --force").line(".");
    }
    if !strays.is_empty() {
        let numbers = commas(strays.iter().map(|number| format!("#{number}")));
        text.line(format!(
            "Left alone, since this clone has no readable item for them: {numbers}."
        ));
    }
}

/// Turn issues labelled pm:queue into inbox notes, and take answers to open questions
///
/// Each issue is imported once and then follows its note. Only people with write access can answer. Issues without
/// any label are listed for triage.
#[derive(Args)]
#[command(after_help = "Example:\n  pmb import w1")]
pub struct Import {
    /// The workstream whose inbox takes the notes
    workstream: Id,
    /// List what would be taken, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Import {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let project = ui.project()?;
        let imported =
            open(&project, &project.config()?)?.import(self.workstream, mode(self.dry_run))?;
        imported.warnings.iter().for_each(|warning| ui.warn(warning));
        ui.show(&imported, |text, imported| {
            let verbs = if imported.dry_run {
                ["would import", "would answer"]
            } else {
                ["imported", "answered"]
            };
            for (verb, items) in verbs.into_iter().zip([&imported.imported, &imported.answered]) {
                for taken in items {
                    text.cell(GOOD, verb, 0)
                        .cell(DIM, format!("#{}", taken.issue), 5)
                        .cell(NAME, taken.id, 12)
                        .line(&taken.title);
                }
            }
            if imported.imported.is_empty() && imported.answered.is_empty() {
                text.line("Nothing new is labelled pm:queue, and no question has an answer.");
            }
            if !imported.triage.is_empty() {
                text.line("For triage; label an issue pm:queue to have it imported:");
            }
            for untriaged in &imported.triage {
                text.plain("  ")
                    .cell(DIM, format!("#{}", untriaged.issue), 5)
                    .line(&untriaged.title);
            }
        })
    }
}

/// File an item as an issue in another repository, and make it wait until that issue is closed
#[derive(Args)]
#[command(after_help = "Example:\n  pmb handoff w1/m2/t003 acme/server")]
pub struct Handoff {
    /// A task, note or milestone
    id: Id,
    /// The repository that gets the issue
    #[arg(value_name = "OWNER/REPO")]
    repository: String,
    /// Show the issue, and file nothing
    #[arg(long)]
    dry_run: bool,
}

impl Handoff {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let project = ui.project()?;
        let handed = mirror::handoff(
            &project,
            &project.config()?,
            self.id,
            &self.repository,
            mode(self.dry_run),
        )?;
        ui.show(&handed, |text, handed| {
            match &handed.issue {
                Some(issue) => {
                    text.styled(NAME, handed.id).plain(" waits for ").styled(NAME, issue).line(".")
                }
                None => text.line(format!(
                    "Would file in {}: {}\n\n{}",
                    self.repository, handed.title, handed.body
                )),
            };
        })
    }
}
