//! The rules for a milestone, a note, and each of their files.

use super::{Checked, Problem, Severity, names, scopes};
use crate::board::{
    ADOPTED_MARK, Board, Dependency, Id, Item, Kind, Milestone, Shelf, Status, misspelt_key, readme,
};
use crate::edit::{self, Listing, links};
use crate::error::Result;
use crate::markdown::front::Flaw;
use crate::markdown::{self, LineNumbers};
use crate::pm::planning;
use crate::text;
use crate::tree::{Tree, shown};

pub(super) const COLLISION: &str = "collision";
pub(super) const BROKEN_LINK: &str = "broken-link";

pub(super) fn of_milestone(board: &Board, id: Id) -> Result<Option<Checked>> {
    let Some(milestone) = board.milestone(id)? else { return Ok(None) };
    let fixes = edit::milestone_fixes(&milestone, &|_| None);
    let mut problems: Vec<Problem> = fixes.into_iter().filter_map(Problem::of_fix).collect();
    for item in milestone.items() {
        problems.extend(of_file(board, item, Some(&milestone))?);
    }
    problems.extend(milestone.shadowed.iter().flat_map(broken));
    problems.extend(
        milestone
            .collisions()
            .into_iter()
            .filter_map(|copy| collision(milestone.item(copy.id)?, copy)),
    );
    problems.extend(names::in_milestone(board.tree(), id, Some(&milestone), &milestone.others)?);
    if milestone.shelf() != Shelf::Done && milestone.readme.flaw.is_none() {
        problems.extend(of_plan(&milestone));
        problems.extend(scopes::problems(&milestone));
        problems.extend(said_blocked(board, &milestone)?);
    }
    Ok(Some(Checked {
        listing: Listing::of_milestone(&milestone),
        edges: milestone.edges(),
        problems,
    }))
}

pub(super) fn of_note(board: &Board, id: Id) -> Result<Option<Checked>> {
    let copies = board.copies(id);
    let Some((note, others)) = copies.split_first() else { return Ok(None) };
    let mut problems = of_file(board, note, None)?;
    problems.extend(edit::note_fixes(&copies).into_iter().filter_map(Problem::of_fix));
    problems.extend(
        others.iter().flat_map(|copy| broken(copy).into_iter().chain(collision(note, copy))),
    );
    let edges = note.awaited().map(|awaited| (id, awaited)).collect();
    Ok(Some(Checked { listing: Listing::of_note(note), edges, problems }))
}

pub(super) fn of_file(
    board: &Board,
    item: &Item,
    milestone: Option<&Milestone>,
) -> Result<Vec<Problem>> {
    if item.flaw.is_some() {
        return Ok(broken(item));
    }
    let mut problems = broken_links(board.tree(), Some(item.id), &item.path(), &item.text)?;
    for (key, named) in [("depends_on", &item.facts.depends_on), ("after", &item.facts.after)] {
        for dependency in named {
            let status = match dependency.id().and_then(|id| milestone?.task(id)) {
                Some(sibling) => Some(sibling.status),
                None if planning::is_dangling(board, dependency)? => None,
                None => Some(
                    dependency
                        .id()
                        .map(|id| board.status(id))
                        .transpose()?
                        .flatten()
                        .unwrap_or(Status::Todo),
                ),
            };
            problems.extend(unmet(item, key, dependency, status));
        }
    }
    if !item.status.is_closed() {
        problems.extend(of_keys(item));
        problems.extend(unread_checkboxes(item));
    }
    if item.text.is_empty()
        && matches!(item.id.kind(), Kind::Workstream | Kind::Milestone)
        && !item.status.is_closed()
    {
        let problem =
            Problem::warning("no-readme", format!("{} has no README.md, or an empty one", item.id));
        problems.push(
            problem
                .at(item.id, &item.path(), 1)
                .hint(format!("`pmb pm set {} title …` starts one", item.id)),
        );
    }
    Ok(problems)
}

fn broken(item: &Item) -> Vec<Problem> {
    let hint = "fix it by hand; until then pmb does not write to it, and what depends on it waits";
    let problem = |flaw: &Flaw| {
        Problem::error("broken-file", &flaw.message).at(item.id, &item.path(), flaw.line)
    };
    item.flaws().iter().map(|flaw| problem(flaw).hint(hint)).collect()
}

fn collision(counted: &Item, copy: &Item) -> Option<Problem> {
    counted.collides_with(copy).then(|| {
        let [this, that] = [copy, counted].map(|item| text::shorten(&item.title, 60));
        let message = format!(
            "two items have the id {}: `{this}` here, and `{that}` at {}",
            copy.id,
            shown(&counted.path())
        );
        Problem { fixable: true, ..Problem::error(COLLISION, message).at_key(copy, "id") }
    })
}

/// No status means that the dependency is not on the board.
fn unmet(
    item: &Item,
    key: &str,
    dependency: &Dependency,
    status: Option<Status>,
) -> Option<Problem> {
    let holds = key == "depends_on" && !item.status.is_closed();
    let problem = match status {
        None => Problem {
            severity: if holds { Severity::Error } else { Severity::Warning },
            ..Problem::error(
                "dangling",
                format!("the {key} of {} names {dependency}, which is not on the board", item.id),
            )
        },
        Some(Status::Dropped) if holds && item.facts.closing.is_none() => Problem::warning(
            "dropped-dependency",
            format!("{} waits for {dependency}, which is dropped", item.id),
        ),
        Some(_) => return None,
    };
    Some(
        problem
            .at_key(item, key)
            .hint(format!("edit the list with `pmb pm set {} {key} …`", item.id)),
    )
}

fn of_keys(item: &Item) -> Vec<Problem> {
    let mut problems = scopes::bad_globs(item);
    for (key, known) in
        item.facts.other_keys.iter().filter_map(|key| Some((key, misspelt_key(key)?)))
    {
        let problem = Problem::warning(
            "unknown-key",
            format!("{} has the key `{key}`, which pmb does not read", item.id),
        );
        problems.push(problem.at_key(item, key).hint(format!("did you mean `{known}`?")));
    }
    let is_unreadable = |estimate: &&String| {
        estimate.contains(char::is_alphanumeric) && text::parse_duration(estimate).is_none()
    };
    if let Some(estimate) = item.facts.estimate.as_ref().filter(is_unreadable) {
        let message = format!(
            "the estimate `{}` of {} is not a length of time",
            text::shorten(estimate, 40),
            item.id
        );
        problems.push(
            Problem::warning("bad-estimate", message)
                .at_key(item, "estimate")
                .hint("write it like 30m, 2h or 1h30m"),
        );
    }
    let said = item.facts.status.filter(|said| said.is_closed() || *said == Status::Blocked);
    if let Some(said) = said.filter(|said| *said != item.status) {
        let message =
            format!("{} has `status: {said}`, but by its folder it is {}", item.id, item.status);
        let hint =
            "only a task's status is in its front matter; use `pmb pm block`, `done` or `drop`";
        problems.push(Problem::warning("status-key", message).at_key(item, "status").hint(hint));
    }
    if item.title.is_empty() && item.id.kind() == Kind::Task {
        let problem =
            Problem::warning("no-title", format!("{} has no title", item.id)).at_key(item, "title");
        problems.push(problem.hint(format!("give it one with `pmb pm set {} title …`", item.id)));
    }
    problems
}

/// Checkboxes in a task with no criteria are most likely criteria under a heading that pmb does not know.
fn unread_checkboxes(task: &Item) -> Option<Problem> {
    // The usual heading spares `check` the parsing of nearly every task.
    let has_criteria =
        || task.text.contains("\n## Acceptance criteria") || task.done_when().is_some();
    if task.id.kind() != Kind::Task || !task.text.contains("[ ] ") || has_criteria() {
        return None;
    }
    let sections = task.sections();
    let is_step = |offset: usize| {
        let above = sections[..sections.partition_point(|section| section.start <= offset)].last();
        above.is_some_and(|section| {
            let title = section.title.to_lowercase();
            ["step", "task", "plan", "todo"].iter().any(|word| title.contains(word))
        })
    };
    let line = markdown::prose_lines(&task.text, task.body).find(|line| {
        line.text.trim_start_matches([' ', '-', '*', '+']).starts_with("[ ] ")
            && !is_step(line.start)
    })?;
    let problem =
        Problem::warning("no-criteria", format!("{} has checkboxes, but no criteria", task.id));
    let hint =
        "put them below `## Acceptance criteria`, or below `## Steps` if that is what they are";
    Some(problem.at(task.id, &task.path(), text::line_at(&task.text, line.start)).hint(hint))
}

/// Prose holds nothing back, so the loop would start a task that only the Status line calls blocked.
fn said_blocked(board: &Board, milestone: &Milestone) -> Result<Vec<Problem>> {
    let (readme, mut problems) = (&milestone.readme, Vec::new());
    for said in milestone.said_blocked() {
        if said.cause.map(|id| board.status(id)).transpose()? == Some(Some(Status::Done)) {
            continue;
        }
        let is_meant = |task: &&Item| match said.tasks.is_empty() {
            true => said.cause != Some(task.id),
            false => said.tasks.contains(&task.id),
        };
        for task in milestone.tasks.iter().filter(is_meant) {
            if !board.is_ready(milestone, task)? {
                continue;
            }
            let message = format!(
                "{} is ready, but the Status line says \"{}\"",
                task.id,
                text::shorten(&said.clause, 80)
            );
            let subject = if said.tasks.is_empty() { readme.id } else { task.id };
            let word = readme::status_word(&readme.text, readme.body);
            let line = text::line_at(&readme.text, word.map_or(0, |word| word.range.start));
            let hint = format!(
                "the loop would start it; `pmb pm block {subject} --reason …` holds it back"
            );
            problems.push(
                Problem::warning("said-blocked", message)
                    .at(subject, &readme.path(), line)
                    .hint(hint),
            );
            if said.tasks.is_empty() {
                break;
            }
        }
    }
    Ok(problems)
}

/// Existing work was planned before pmb came, so the planning rules only warn.
fn of_plan(milestone: &Milestone) -> Vec<Problem> {
    let (id, readme) = (milestone.id(), &milestone.readme);
    let mut problems = Vec::new();
    if !milestone.tasks.is_empty() && milestone.open_tasks().next().is_none() {
        let problem = Problem::warning(
            "not-archived",
            format!("every task of {id} is closed, but it is not archived"),
        );
        problems.push(problem.hint(format!("`pmb pm done {id}` archives it")));
    }
    // Another tool's plan never followed these rules, and a milestone is its only way to be ready.
    let is_adopted =
        milestone.items().any(|item| !markdown::marks(&item.text, ADOPTED_MARK).is_empty());
    if !readme.text.is_empty() && !is_adopted {
        let (small, lacking): (Vec<_>, Vec<_>) =
            planning::judge_existing(milestone).into_iter().partition(|breach| breach.undersized);
        if !lacking.is_empty() {
            let parts = text::commas(lacking.iter().map(|breach| breach.field.replace('_', " ")));
            let problem =
                Problem::warning("planning", format!("the README of {id} does not give: {parts}"));
            problems.push(problem.hint("a milestone has `## Definition of done`, and `**Source:**`, `**Goal linkage:**`, `**Expected outcome:**` and `**Why now:**`"));
        }
        let undersized = |message| {
            Problem::warning("undersized", format!("{id}: {message}"))
                .hint("anything smaller is a note")
        };
        problems.extend(small.into_iter().map(|breach| undersized(breach.message)));
    }
    problems.into_iter().map(|problem| problem.at(id, &readme.path(), 1)).collect()
}

pub(super) fn broken_links(
    tree: &dyn Tree,
    id: Option<Id>,
    file: &str,
    source: &str,
) -> Result<Vec<Problem>> {
    let numbers = LineNumbers::new(source);
    let problem = |broken: links::Broken| {
        Problem::of_link(&broken).at(id, file, numbers.at(broken.link.range.start))
    };
    Ok(links::broken(tree, file, source)?.into_iter().map(problem).collect())
}
