//! `pmb check`.

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use clap::Args;
use serde::Serialize;

use super::ui::{BAD, GOOD, Text, Ui, WARN};
use crate::board::Board;
use crate::check::{self, Problem, Severity};
use crate::error::{Exit, Result};
use crate::inbound;
use crate::project::Mode;
use crate::text::{count, one_line, printable, shorten, without_bom};
use crate::tree::shown;

/// Find drift, cycles, dangling ids, duplicates and broken links
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb check\n  pmb check --fix --dry-run\n  pmb check --since origin/main"
)]
pub struct Check {
    /// Repair what is derived; no text is lost
    #[arg(long)]
    fix: bool,
    /// Print the repairs as a diff, and write nothing
    #[arg(long, requires = "fix")]
    dry_run: bool,
    /// Tolerate the problems that the board already had at this commit
    #[arg(long, value_name = "REV")]
    since: Option<String>,
}

#[derive(Serialize)]
struct Report {
    problems: Vec<Problem>,
    /// The line that each problem is on.
    #[serde(skip)]
    lines: Vec<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tolerated: Option<usize>,
    #[serde(flatten)]
    repairs: Option<Repairs>,
}

#[derive(Serialize)]
struct Repairs {
    fixed: Vec<Problem>,
    changed: Vec<String>,
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
}

impl Check {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let project = ui.project()?;
        let tree_at = |revision| project.tree_at(project.require_repo()?.resolve(revision)?);
        let earlier = self.since.as_deref().map(tree_at).transpose()?;
        let before = earlier.as_ref().map(|tree| project.board(tree));
        let report = if self.fix {
            let mode = if self.dry_run { Mode::DryRun } else { Mode::Apply };
            let done = project.transact("pmb check --fix", mode, |editor| {
                Ok((check::fix(editor)?, Report::of(&editor.board(), before.as_ref())?))
            })?;
            done.warnings.iter().for_each(|warning| ui.warn(warning));
            let (mut fixed, mut report) = done.value;
            let mut changed: Vec<String> = done.changes.paths().into_iter().map(shown).collect();
            let (mended, left) = inbound::fix(&project, mode)?;
            changed.extend(mended.iter().map(|problem| problem.path.clone()));
            changed.dedup();
            fixed.extend(mended);
            report.add_outside(left);
            let diff = self.dry_run.then(|| done.changes.diff());
            Report {
                repairs: Some(Repairs { fixed, changed, warnings: done.warnings, diff }),
                ..report
            }
        } else {
            let mut report = project.read(|board| Report::of(board, before.as_ref()))?;
            report.add_outside(inbound::problems(&project)?);
            report
        };
        ui.show(&report, |text, report| report.draw(text))?;
        Ok(if report.count(Severity::Error) > 0 { Exit::No } else { Exit::Success })
    }
}

impl Report {
    fn of(board: &Board, before: Option<&Board>) -> Result<Self> {
        let mut problems = check::check(board)?;
        let all = problems.len();
        if let Some(before) = before {
            problems = check::new_against(before, board, problems)?;
        }
        let mut lines = Vec::new();
        for in_one_file in problems.chunk_by(|a, b| a.path == b.path) {
            let source = in_one_file
                .first()
                .and_then(|first| board.tree().text(first.file()).ok()?)
                .unwrap_or_default();
            let all: Vec<&str> = without_bom(&source).lines().collect();
            lines.extend(
                in_one_file
                    .iter()
                    .map(|problem| Some(shorten(all.get(problem.line.checked_sub(1)?)?, 110))),
            );
        }
        Ok(Self { tolerated: before.map(|_| all - problems.len()), problems, lines, repairs: None })
    }

    /// Adds problems in files outside the board. `--since` cannot tell whether they are new, so it leaves them out.
    fn add_outside(&mut self, problems: Vec<Problem>) {
        if self.tolerated.is_none() {
            self.problems.extend(problems);
            self.lines.resize(self.problems.len(), None);
        }
    }

    fn count(&self, severity: Severity) -> usize {
        self.problems.iter().filter(|problem| problem.severity == severity).count()
    }

    fn draw(&self, text: &mut Text) {
        if let Some(repairs) = &self.repairs {
            super::pm::draw_diff(text, repairs.diff.as_deref().unwrap_or_default());
            for problem in &repairs.fixed {
                let verb = if repairs.diff.is_some() { "would fix" } else { "fixed" };
                text.styled(GOOD, format!("{verb}[{}]", problem.code))
                    .plain(": ")
                    .line(one_line(&problem.message));
            }
        }
        // Errors come last, where the eye lands.
        for severity in [Severity::Warning, Severity::Error] {
            for (problem, line) in
                self.problems.iter().zip(&self.lines).filter(|(it, _)| it.severity == severity)
            {
                text.rendered(&diagnostic(problem, line.as_deref())).end().end();
            }
        }
        match [Severity::Error, Severity::Warning].map(|severity| self.count(severity)) {
            [0, 0] => text.styled(
                GOOD,
                if self.tolerated.is_some() { "No new problems" } else { "No problems" },
            ),
            [errors, warnings] => {
                let style = if errors > 0 { BAD } else { WARN };
                text.styled(
                    style,
                    format!("{}, {}", count(errors, "error"), count(warnings, "warning")),
                )
            }
        };
        if let Some(old) = self.tolerated.filter(|old| *old > 0) {
            text.plain(format!("; {} tolerated", count(old, "old problem")));
        }
        let fixable = self.problems.iter().filter(|problem| problem.fixable).count();
        if fixable > 0 && self.repairs.is_none() {
            text.plain(format!("; `pmb check --fix` repairs {fixable}"));
        }
        text.line(".");
    }
}

fn diagnostic(problem: &Problem, line: Option<&str>) -> String {
    let level = if problem.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let safe = |said: &str| printable(&one_line(said));
    let title = level.primary_title(safe(&problem.message)).id(problem.code);
    let group = match line.map(printable).filter(|line| !line.trim().is_empty()) {
        Some(line) => {
            let span = AnnotationKind::Primary.span(crate::markdown::trimmed(&line, 0..line.len()));
            title.element(
                Snippet::source(line)
                    .line_start(problem.line)
                    .path(safe(&problem.path))
                    .annotation(span),
            )
        }
        None => title.element(Origin::path(safe(&problem.path))),
    };
    let hints = problem
        .hint
        .as_deref()
        .into_iter()
        .chain(problem.fixable.then_some("`pmb check --fix` repairs this"));
    Renderer::styled().render(&[group.elements(hints.map(|hint| Level::HELP.message(safe(hint))))])
}
