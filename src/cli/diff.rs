//! `pmb diff` and `pmb resolve`.

use anstyle::Style;
use clap::{Args, ValueEnum};

use super::ui::{BAD, BOLD, DIM, GOOD, NAME, PLAIN, Text, Ui, WARN};
use crate::check::Severity;
use crate::diff::{BoardDiff, Change, Run, What};
use crate::error::{Exit, Result};
use crate::project::Mode;
use crate::project::recheck::RECHECK_FAILED;
use crate::project::resolve::Resolved;
use crate::text::{count, one_line};

/// Show a change to the board in its own terms, and flag what a reviewer would miss
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb diff\n  pmb diff origin/main...HEAD --verify\n  pmb diff HEAD~1..HEAD --format markdown"
)]
pub struct Diff {
    /// REV against the working tree, A..B, or A...B for what B has added; default: HEAD
    #[arg(value_name = "REVISIONS")]
    range: Option<String>,
    /// For a terminal, or for a pull request
    #[arg(long, ignore_case = true, default_value = "text")]
    format: Format,
    /// Run the checks of all that is newly done, on a clean checkout; exit 1 if one fails
    #[arg(long)]
    verify: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    /// For a pull request
    #[value(alias = "md")]
    Markdown,
}

impl Diff {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let project = ui.project()?;
        let range = project.range(self.range.as_deref())?;
        let mut diff = project.diff(range)?;
        if self.verify {
            project.recheck(range, &mut diff, super::prove::listener(ui))?;
        }
        let mut failures =
            diff.problems.iter().filter(|flag| flag.code == RECHECK_FAILED).peekable();
        let exit = if failures.peek().is_some() { Exit::No } else { Exit::Success };
        for (message, output) in
            failures.filter_map(|flag| Some((&flag.message, flag.hint.as_ref()?)))
        {
            ui.say(|text| text.styled(BAD, message).line(":").line(output));
        }
        ui.show(&diff, |text, diff| match self.format {
            Format::Text => draw_diff(text, diff),
            Format::Markdown => _ = text.plain(diff.markdown()),
        })?;
        Ok(exit)
    }
}

fn draw_diff(text: &mut Text, diff: &BoardDiff) {
    if diff.is_empty() {
        text.line("The board is unchanged.");
    }
    for flag in diff.flags() {
        let style = if flag.severity == Severity::Error { BAD } else { WARN };
        text.styled(style.bold(), format!("! {}", flag.code))
            .plain(": ")
            .line(one_line(&flag.message));
    }
    diff.lines().for_each(|change| draw_change(text, change));
    for file in &diff.files {
        text.styled(NAME, file).line(" changed");
    }
    for sentence in diff.rechecks() {
        text.line(sentence);
    }
}

fn draw_change(text: &mut Text, change: &Change) {
    let style: Style = match change.change {
        What::Done | What::Shipped => GOOD,
        What::Blocked | What::Deleted => BAD,
        What::Dropped | What::Reopened => WARN,
        _ => PLAIN,
    };
    text.styled(NAME, change.id).plain(" ").styled(style, one_line(&change.summary()));
    text.styled(DIM, " — ").line(one_line(&change.title));
    for edit in &change.edits {
        text.styled(BOLD, format!("    {}:", edit.field));
        for words in &edit.words {
            match words.run {
                Run::Kept => text.plain(format!(" {}", words.text)),
                Run::Removed => text.styled(BAD, format!(" [-{}-]", words.text)),
                Run::Added => text.styled(GOOD, format!(" {{+{}+}}", words.text)),
            };
        }
        text.end();
    }
}

/// Merge the board by id during or just after a git merge, rebase, pull or cherry-pick; it stages, and never commits
#[derive(Args)]
#[command(after_help = "Example:\n  git pull --rebase\n  pmb resolve\n  git rebase --continue")]
pub struct Resolve {
    /// In a merge, the side that has more of this branch keeps its ids; default: the remote's main branch
    #[arg(long, value_name = "REV")]
    upstream: Option<String>,
    /// Print the plan as a diff, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Resolve {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let mode = if self.dry_run { Mode::DryRun } else { Mode::Apply };
        let resolved = ui.project()?.resolve(self.upstream.as_deref(), mode)?;
        resolved.warnings.iter().for_each(|warning| ui.warn(warning));
        ui.show(&resolved, draw_resolved)?;
        Ok(if resolved.conflicts.is_empty() { Exit::Success } else { Exit::No })
    }
}

fn draw_resolved(text: &mut Text, resolved: &Resolved) {
    text.plain(resolved.diff.as_deref().unwrap_or_default());
    for step in &resolved.renumbered {
        text.styled(NAME, step.from)
            .plain(" of the local side is now ")
            .styled(NAME, step.to)
            .end();
    }
    if resolved.later_commits > 0 {
        text.line(format!(
            "The new ids also hold in {} still to come.",
            count(resolved.later_commits, "commit")
        ));
    }
    for item in &resolved.reopened {
        text.styled(NAME, item.id).styled(WARN, " is open again: ").line(&item.reason);
    }
    for file in &resolved.kept {
        text.styled(DIM, "kept yours ").line(file);
    }
    for conflict in &resolved.conflicts {
        text.styled(BAD.bold(), "conflict ")
            .plain(&conflict.path)
            .plain(": ")
            .line(&conflict.reason);
    }
    if resolved.diff.is_some() {
        return;
    }
    let Some(next) = resolved.next else {
        text.line("Nothing to resolve.");
        return;
    };
    if !resolved.changed.is_empty() {
        text.styled(GOOD, "Merged the board: ")
            .line(format!("{} changed.", count(resolved.changed.len(), "file")));
    }
    for file in &resolved.unmerged {
        text.styled(WARN, "still unmerged ").line(file);
    }
    text.plain("Next: ");
    if !resolved.conflicts.is_empty() {
        text.plain("choose between the markers, run ")
            .styled(NAME, "pmb resolve")
            .plain(" again, then ");
    } else if !resolved.unmerged.is_empty() {
        text.plain("settle those files and ").styled(NAME, "git add").plain(" them, then ");
    }
    text.styled(NAME, next).end();
}
