//! Work that agents find: tasks that their milestone needs, and notes for later.

use std::collections::BTreeSet;

use super::reporter::Reporter;
use crate::agent::{Finding, NewTask};
use crate::board::{Id, Item, Milestone, UNFINISHED};
use crate::error::Result;
use crate::pm::{self, Editor, proposal};
use crate::runs::Entry;
use crate::{markdown, text};

/// The most notes, and the most new tasks, that one report can add.
const MOST_ADDED: usize = 10;
/// The mark on a task that an agent asked for.
const FOUND_BY: &str = "found-by";
/// How the text of a note starts that an agent asked for.
const FINDING: &str = "Found by an agent while working on";

pub fn is_finding(note: &Item) -> bool {
    note.text.contains(FINDING)
}

/// The tasks among `asked` that the milestone does not have yet.
pub fn new_to(milestone: &Milestone, asked: &[NewTask]) -> Vec<proposal::NewTask> {
    let mut tasks = Vec::<proposal::NewTask>::new();
    for task in asked.iter().take(MOST_ADDED) {
        let title = as_title(&task.title).or_else(|| as_title(&task.objective));
        let mut known =
            milestone.tasks.iter().map(|it| &it.title).chain(tasks.iter().map(|it| &it.title));
        let Some(title) = title.filter(|title| known.all(|other| other != title)) else { continue };
        tasks.push(proposal::NewTask {
            title,
            estimate: task.estimate.clone().filter(|it| text::parse_duration(it).is_some()),
            objective: Some(markdown::contained(&text::printable(&task.objective))),
            ..proposal::NewTask::default()
        });
    }
    tasks
}

/// Adds the tasks that `source` asks for, before the closing ones. Closing tasks and such new tasks
/// can ask `limits.reworks` times; after that a person decides, so that a milestone ends.
pub fn add_tasks(editor: &mut Editor, source: &Item, asked: &[NewTask]) -> Result<()> {
    let Some(milestone) = editor.board().milestone(source.id)? else { return Ok(()) };
    let is_late = |task: &Item| {
        task.facts.closing.is_some() || !markdown::marks(&task.text, FOUND_BY).is_empty()
    };
    let finders = milestone.tasks.iter().flat_map(|task| markdown::marks(&task.text, FOUND_BY));
    let rounds: BTreeSet<&str> = finders.filter(|mark| mark.contains('+')).collect();
    let is_past_limit = is_late(source) && rounds.len() >= editor.config.limits.reworks as usize;
    let mark = match is_late(source) {
        true => format!("{}+{}", source.id, rounds.len() + 1),
        false => source.id.to_string(),
    };
    for task in new_to(&milestone, asked) {
        let context = Some(format!("Found while working on {}.", source.id));
        let id = pm::add_task(editor, milestone.id(), &proposal::NewTask { context, ..task })?;
        editor.draft.edit(id, |item| Ok(markdown::with_mark(&item.text, FOUND_BY, &mark)))?;
        if is_past_limit {
            let reason = "agents keep adding tasks to this milestone (`limits.reworks`); unblock this one if it is needed, or drop it";
            pm::block(editor, id, reason)?;
        }
    }
    Ok(())
}

/// Findings become inbox notes, once each.
pub fn add_notes(editor: &mut Editor, source: Id, findings: &[Finding]) -> Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    let workstream = source.workstream();
    let mut known =
        editor.board().map_notes(Some(workstream), UNFINISHED, |note| Ok(note.title))?;
    for finding in findings.iter().take(MOST_ADDED) {
        if let Some(title) = as_title(&finding.title).filter(|title| !known.contains(title)) {
            let why = Some(text::printable(&finding.why)).filter(|why| !why.trim().is_empty());
            let why = why.unwrap_or_else(|| "no reason was given".into());
            pm::add_note(editor, workstream, &title, &why, Some(&format!("{FINDING} {source}.")))?;
            known.push(title);
        }
    }
    Ok(())
}

/// Leaves findings in the run's record, for the report.
pub fn record(reporter: &Reporter, item: Id, findings: &[Finding]) {
    for Finding { title, why, .. } in findings.iter().take(MOST_ADDED) {
        let [title, why] = [title, why].map(|said| text::shorten(&text::one_line(said), 500));
        reporter.logs.record(item, Entry::Found { item, title, why });
    }
}

fn as_title(said: &str) -> Option<String> {
    Some(text::shorten(&text::printable(&text::one_line(said)), 200))
        .filter(|title| pm::title(title).is_ok())
}
