//! `pmb report`.

use clap::Args;
use unicode_width::UnicodeWidthStr;

use super::ui::{BAD, BOLD, DIM, GOOD, NAME, PLAIN, Text, Ui, WARN};
use crate::board;
use crate::error::{Exit, Result};
use crate::text::one_line;
use crate::view::report::{self, AgentRun, Audience, Task};
use crate::view::stats::seconds;
use crate::view::status::ago;

/// How many of the last lines of a check's output are shown.
const OUTPUT_LINES: usize = 20;

/// Tell what the runs did: what shipped and its proof, decisions, failures, what needs you, and the cost
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb report --since 12h\n  pmb report --since yesterday --markdown"
)]
pub struct Report {
    /// Such as 12h, yesterday, 22:00 or 2027-01-04; default: all runs of this clone
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Print it as Markdown
    #[arg(long)]
    markdown: bool,
}

impl Report {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let since = self.since.map(|said| report::since(&said, &board::local_now())).transpose()?;
        ui.show(&report::report(&ui.project()?, since)?, |text, report| match self.markdown {
            true => drop(text.plain(report.markdown(Audience::Owner))),
            false => draw(text, report),
        })
    }
}

fn draw(text: &mut Text, report: &report::Report) {
    section(text, "Needs you", &report.needs, |text, need| {
        text.plain("  ").cell(WARN, need.kind.word(), 9);
        if let Some(id) = need.id {
            text.styled(NAME, id).plain("  ");
        }
        text.line(&need.title).plain("    ").line(&need.detail);
        text.styled(DIM, "    $ ").styled(NAME, &need.command).end();
    });
    section(text, "Shipped", &report.shipped, |text, shipped| {
        let note =
            format!("  ({:.8}, {}{})", shipped.commit, ago(shipped.time), shipped.afterwards());
        text.plain("  ").styled(NAME, shipped.id).plain("  ").plain(one_line(&shipped.title));
        text.styled(DIM, note).end();
        shipped.tasks.iter().for_each(|done| task(text, done, "    "));
    });
    section(text, "Done, not shipped", &report.unshipped, |text, done| task(text, done, "  "));
    section(text, "Decisions", &report.decisions, |text, it| {
        text.plain("  ").styled(NAME, it.id).plain("  ").line(&it.decision);
    });
    section(text, "Findings", &report.findings, |text, it| {
        text.plain("  ").styled(NAME, it.item).plain("  ").plain(&it.title);
        text.styled(DIM, format!("  {}", it.why).trim_end()).end();
    });
    section(text, "Failures", &report.failures, |text, it| {
        text.plain("  ")
            .styled(BAD, it.id)
            .plain("  ")
            .plain(one_line(&it.title))
            .line(it.afterwards());
        text.plain("    ").line(&it.reason);
        output(text, it.output.as_deref(), OUTPUT_LINES);
        if let Some(attempt) = &it.attempt {
            text.plain("    Its last attempt is in ").styled(NAME, attempt).line(".");
        }
    });
    section(text, "Runs", &report.runs, |text, run| {
        text.plain("  ").styled(NAME, run.workstream).plain("  ").plain(run.outcome.word());
        text.styled(DIM, format!("  (began {}, ran {})", ago(run.started), seconds(run.seconds)))
            .end();
        if let Some(reason) = &run.reason {
            text.plain("    ").line(one_line(reason));
        }
    });
    table(text, &report.agent_runs);
    match report.runs.is_empty() {
        true => text.line("No run is on record for that time."),
        false => text.styled(BOLD, "In all").line(format!(": {}.", report.spending())),
    };
}

/// The end of what a check printed.
pub fn output(text: &mut Text, output: Option<&str>, most: usize) {
    let lines: Vec<&str> = output.unwrap_or_default().lines().collect();
    for line in &lines[lines.len().saturating_sub(most)..] {
        text.styled(DIM, format!("    │ {line}").trim_end()).end();
    }
}

fn section<T>(text: &mut Text, heading: &str, items: &[T], draw: impl Fn(&mut Text, &T)) {
    if !items.is_empty() {
        text.styled(BOLD, heading).end();
        items.iter().for_each(|item| draw(text, item));
        text.end();
    }
}

fn task(text: &mut Text, task: &Task, indent: &str) {
    text.plain(indent)
        .styled(NAME, task.id)
        .plain("  ")
        .cell(GOOD, task.grade(), 8)
        .line(one_line(&task.title));
    for line in task.proof() {
        text.plain(indent).plain("  ").styled(DIM, line).end();
    }
}

fn table(text: &mut Text, runs: &[AgentRun]) {
    if runs.is_empty() {
        return;
    }
    let mut rows = vec![AgentRun::COLUMNS.map(String::from)];
    rows.extend(runs.iter().map(|run| run.cells().map(|cell| one_line(&cell))));
    let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let widths: [usize; 10] = std::array::from_fn(width);
    text.styled(BOLD, "Agent runs").end();
    for (number, [cells @ .., last]) in rows.iter().enumerate() {
        let style = if number == 0 { DIM } else { PLAIN };
        text.plain("  ");
        for (cell, width) in cells.iter().zip(widths) {
            text.cell(style, cell, width);
        }
        text.styled(style, last).end();
    }
    text.end();
}
