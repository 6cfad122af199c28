//! `pmb adopt`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;

use super::pm::draw_diff;
use super::ui::{BOLD, GOOD, NAME, Text, Ui};
use crate::adopt::{self, Adopted, Needs};
use crate::board::{Id, Kind};
use crate::error::{Exit, Result};
use crate::project::Mode;
use crate::text::{self, count};

const MOST_WARNINGS: usize = 10;

/// Bring in a plan from Backlog.md, beads, Task Master, spec-kit or ralph
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb adopt backlog --dry-run\n  pmb adopt .beads/issues.jsonl\n  pmb adopt ."
)]
pub struct Adopt {
    /// The plan's file or folder, or the project's folder; it is only read
    path: PathBuf,
    /// Print the change as a diff, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Adopt {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let mode = if self.dry_run { Mode::DryRun } else { Mode::Apply };
        let adopted = adopt::adopt(&ui.project()?, &self.path, mode)?;
        for warning in adopted.warnings.iter().take(MOST_WARNINGS) {
            ui.warn(warning);
        }
        if adopted.warnings.len() > MOST_WARNINGS {
            let more = adopted.warnings.len() - MOST_WARNINGS;
            ui.warn(format!("and {more} more; with --json, `warnings` has them all"));
        }
        ui.show(&adopted, draw)
    }
}

fn draw(out: &mut Text, adopted: &Adopted) {
    let new: Vec<Id> = adopted.items.iter().filter(|item| item.new).map(|item| item.id).collect();
    let known = adopted.items.len() - new.len();
    if let Some(diff) = &adopted.diff {
        draw_diff(out, diff);
    }
    if adopted.changed.is_empty() {
        let (items, format) = (count(known, "item"), adopted.format);
        out.line(format!("Nothing to add: the board has all of this {format} plan ({items})."));
        return;
    }
    let workstreams: BTreeSet<Id> = adopted.created.iter().map(|id| id.workstream()).collect();
    let kinds = [Kind::Milestone, Kind::Task, Kind::Note].into_iter().filter_map(|kind| {
        let number = new.iter().filter(|id| id.kind() == kind).count();
        (number > 0).then(|| count(number, &kind.to_string()))
    });
    out.styled(GOOD, if adopted.diff.is_some() { "would adopt" } else { "adopted" })
        .plain(format!(" {} from {} into ", count(new.len(), "item"), adopted.format))
        .styled(NAME, text::commas(workstreams))
        .line(format!(": {}", text::commas(kinds)));
    if known > 0 {
        out.line(format!("Already on the board: {}.", count(known, "item")));
    }
    let needs = &adopted.needs;
    out.line(format!(
        "Open: {}. Ready: {}.",
        count(needs.no_verify.len(), "task"),
        needs.ready.len()
    ));
    out.end().styled(BOLD, "Before you run the loop").end();
    advise(out, "Commit the board.", &["git add .pm && git commit -m \"Adopt the plan\"".into()]);
    draw_needs(out, needs);
}

fn draw_needs(out: &mut Text, needs: &Needs) {
    let tasks = |ids: &[Id]| count(ids.len(), "task");
    if let Some(task) = needs.ready.first().or(needs.no_verify.first()) {
        let advice = format!(
            "No `verify`: {}. Without one a task can be reviewed, but not verified.\n  \
             brainstorm proposes commands and changes nothing; set those that you accept.",
            tasks(&needs.no_verify)
        );
        let commands = [
            format!("pmb brainstorm \"a verify command and criteria for {task}\" --count 1"),
            format!("pmb pm set {task} verify \"COMMAND\""),
        ];
        advise(out, &advice, &commands);
    }
    if let Some(task) = needs.no_criteria.first() {
        let advice = format!(
            "No acceptance criteria: {}, such as {task}. Write them into the task's file.",
            tasks(&needs.no_criteria)
        );
        advise(out, &advice, &[]);
    }
    if let Some(task) = needs.in_progress.first() {
        let advice = format!("In progress, so not ready: {}.", tasks(&needs.in_progress));
        advise(out, &advice, &[format!("pmb pm unclaim {task}")]);
    }
    if let Some(item) = needs.blocked.first() {
        let blocked = count(needs.blocked.len(), "item");
        let advice = format!("Blocked: {blocked}. `pmb status` gives the reasons.");
        advise(out, &advice, &[format!("pmb pm unblock {item}")]);
    }
    for criterion in &needs.shared_criteria {
        let criterion = text::shorten(criterion, 60);
        let advice = format!("Every open task asks for \"{criterion}\". A gate can check that.");
        advise(out, &advice, &[]);
    }
    if needs.no_gates && !needs.no_verify.is_empty() {
        advise(
            out,
            "There is no gate. Put your test command into `gates` in .pm/config.yaml.",
            &[],
        );
    }
}

fn advise(out: &mut Text, advice: &str, commands: &[String]) {
    out.line(format!("- {advice}"));
    for command in commands {
        out.plain("    ").styled(NAME, command).end();
    }
}
