//! A board diff as Markdown for a pull request.

use super::{BoardDiff, Change, Edit, Run, What};
use crate::board::{Id, Kind};
use crate::markdown::{code, escape};
use crate::{github, text};

/// The most bytes for each list, so that the whole leaves room in a body of 65,536 characters.
const LIST_BYTES: usize = 12_000;
const MOST_GRAPHS: usize = 3;
const MOST_NODES: usize = 20;

impl BoardDiff {
    /// What needs a person's eye comes first. Board text in it mentions nobody, closes no issue and is never markup.
    pub fn markdown(&self) -> String {
        if self.is_empty() {
            return "The board is unchanged.\n".into();
        }
        let flags = self
            .flags()
            .into_iter()
            .map(|flag| format!("**{}**: {}", flag.code, said(&flag.message)));
        let files = self.files.iter().map(|file| format!("{} changed", code(file)));
        let lists = [
            ("Needs a look", flags.collect::<Vec<_>>()),
            ("Checks", self.rechecks()),
            ("Board changes", self.lines().map(line).chain(files).collect()),
        ];
        let lists = lists.iter().filter(|(_, items)| !items.is_empty());
        let mut blocks: Vec<String> =
            lists.map(|(title, items)| format!("### {title}\n\n{}", list(items))).collect();
        let planned = self
            .lines()
            .filter(|change| change.kind == Kind::Milestone && change.change == What::Created);
        blocks.extend(planned.filter_map(|milestone| self.graph(milestone.id)).take(MOST_GRAPHS));
        github::inert(&blocks.join("\n")) + "\n"
    }

    /// The order of a new milestone's work, if some of it waits for other work.
    fn graph(&self, milestone: Id) -> Option<String> {
        let is_new_task =
            |it: &&Change| it.change == What::Created && it.id.parent() == Some(milestone);
        let tasks: Vec<&Change> = self.lines().filter(is_new_task).collect();
        let edges = tasks.iter().flat_map(|task| {
            let awaited =
                task.awaited.iter().filter(|id| tasks.iter().any(|other| other.id == **id));
            awaited.map(|id| format!("  {} --> {}\n", id.name(), task.id.name()))
        });
        let nodes = tasks.iter().map(|task| {
            // Mermaid takes nearly any punctuation for syntax.
            let words = text::one_line(&task.title.replace(|c: char| !c.is_alphanumeric(), " "));
            format!("  {0}[\"{0} {1}\"]\n", task.id.name(), text::shorten(&words, 40))
        });
        let (edges, nodes) = (edges.collect::<String>(), nodes.collect::<String>());
        (!edges.is_empty() && tasks.len() <= MOST_NODES).then(|| {
            format!("### Order of {milestone}\n\n```mermaid\nflowchart LR\n{nodes}{edges}```\n")
        })
    }
}

pub fn said(text: &str) -> String {
    escape(&text::shorten(&text::one_line(text), 500))
}

fn line(change: &Change) -> String {
    let mut line =
        format!("**{}** {} — {}", change.id, said(&change.summary()), said(&change.title));
    line.extend(change.edits.iter().take(10).map(|edit| format!("\n  - {}", words(edit))));
    line
}

fn words(edit: &Edit) -> String {
    let runs = edit.words.iter().take(20).map(|words| {
        // A code span could open in one run and close in another, so backticks are text here.
        let text = words.text.split('`').map(|part| escape(&format!("{part}."))).map(|mut part| {
            part.pop();
            part
        });
        let text = text.collect::<Vec<_>>().join("\\`");
        match words.run {
            Run::Kept => text,
            Run::Removed => format!("<del>{text}</del>"),
            Run::Added => format!("<ins>{text}</ins>"),
        }
    });
    let more = if edit.words.len() > 20 { " …" } else { "" };
    format!(
        "{}: {}{more}",
        code(&text::shorten(&edit.field, 60)),
        runs.collect::<Vec<_>>().join(" ")
    )
}

fn list(items: &[String]) -> String {
    let (mut list, mut left_out) = (String::new(), 0);
    for item in items {
        if list.len() + item.len() > LIST_BYTES {
            left_out += 1;
        } else {
            list += &format!("- {item}\n");
        }
    }
    list.extend((left_out > 0).then(|| format!("- and {left_out} more, which `pmb diff` lists\n")));
    list
}
