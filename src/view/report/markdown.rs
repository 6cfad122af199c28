//! The report as Markdown. Text from the board and from agents mentions nobody, closes no issue and is never markup.

use super::{AgentRun, Report, Task};
use crate::diff::said;
use crate::markdown::{code, fenced};
use crate::view::stats::seconds;

/// The most bytes for each section of a pull request's body, which also holds the board's diff.
const SECTION_BYTES: usize = 4000;

/// Who gets to read it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// The person at this machine.
    Owner,
    /// A pull request's readers. What checks printed can hold secrets, and is left out.
    Everyone,
}

impl Report {
    pub fn markdown(&self, audience: Audience) -> String {
        let needs = self.needs.iter().map(|need| {
            let id = need.id.map(|id| format!("{id} ")).unwrap_or_default();
            format!("- {id}{}: {} {}", said(&need.title), said(&need.detail), code(&need.command))
        });
        let shipped = self.shipped.iter().map(|it| {
            let commit = format!("{:.8}", it.commit);
            let head =
                format!("- {} {}, as {}{}", it.id, said(&it.title), code(&commit), it.afterwards());
            it.tasks.iter().fold(head, |block, done| format!("{block}\n{}", task(done, "  ")))
        });
        let decisions =
            self.decisions.iter().map(|it| format!("- {}: {}", it.id, said(&it.decision)));
        let findings = self.findings.iter().map(|it| {
            format!("- {}: {}. {}", it.item, said(it.title.trim_end_matches('.')), said(&it.why))
        });
        let failures = self.failures.iter().map(|it| {
            let mut block =
                format!("- {} {}{}: {}", it.id, said(&it.title), it.afterwards(), said(&it.reason));
            if audience == Audience::Owner {
                if let Some(attempt) = &it.attempt {
                    block += &format!("\n\n  Its last attempt is in {}.", code(attempt));
                }
                if let Some(output) = &it.output {
                    block += &format!("\n\n  {}", fenced(output).replace('\n', "\n  "));
                }
            }
            block
        });
        let runs = self.runs.iter().map(|run| {
            let why =
                run.reason.as_ref().map(|reason| format!(": {}", said(reason))).unwrap_or_default();
            let (started, took) = (run.started, seconds(run.seconds));
            format!(
                "- {} at {started:.0}, {} after {took}{why}",
                run.workstream,
                run.outcome.word()
            )
        });
        let done = if audience == Audience::Owner { "Done, not shipped" } else { "Proof" };
        let sections: [(&str, Vec<String>); 8] = [
            ("Needs you", needs.collect()),
            ("Shipped", shipped.collect()),
            (done, self.unshipped.iter().map(|done| task(done, "")).collect()),
            ("Decisions", decisions.collect()),
            ("Findings", findings.collect()),
            ("Failures", failures.collect()),
            ("Runs", runs.collect()),
            ("Agent runs", self.table()),
        ];
        let mut blocks = Vec::new();
        for (heading, items) in sections.into_iter().filter(|(_, items)| !items.is_empty()) {
            let most = if audience == Audience::Owner { usize::MAX } else { SECTION_BYTES };
            blocks.push(format!("### {heading}\n\n{}", within(&items, most)));
        }
        blocks.push(format!("In all: {}.\n", self.spending()));
        blocks.join("\n\n")
    }

    fn table(&self) -> Vec<String> {
        if self.agent_runs.is_empty() {
            return Vec::new();
        }
        let row = |cells: &[String]| format!("| {} |", cells.join(" | "));
        let mut rows = vec![
            row(&AgentRun::COLUMNS.map(String::from)),
            row(&AgentRun::COLUMNS.map(|_| "---".into())),
        ];
        for run in &self.agent_runs {
            rows.push(row(&run
                .cells()
                .map(|cell| said(&cell).replace("\\|", "|").replace('|', "\\|"))));
        }
        rows
    }
}

fn task(task: &Task, indent: &str) -> String {
    let head = format!("{indent}- {} {} (**{}**)", task.id, said(&task.title), task.grade());
    task.proof().iter().fold(head, |block, line| format!("{block}\n{indent}  - {}", said(line)))
}

/// As many of the items as fit into `most` bytes, and how many more there are.
fn within(items: &[String], most: usize) -> String {
    let mut text = String::new();
    for (position, item) in items.iter().enumerate() {
        if text.len() + item.len() > most {
            return format!(
                "{text}\nand {} more; `pmb report` has them all",
                items.len() - position
            );
        }
        text += item;
        text.push('\n');
    }
    text.trim_end().to_owned()
}
