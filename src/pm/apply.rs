//! Committing to proposed work.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;

use super::create::spell;
use super::proposal::{Proposal, Proposed, label};
use super::{Editor, closing, fields, planning};
use crate::board::{self, Evidence, Id, Kind, Place, Shelf, UNFINISHED, readme};
use crate::error::{Error, Result};
use crate::{markdown, template, text};

/// The mark by which an item is known to come from a proposal.
const MARK: &str = "proposed";

/// The most items in one proposal.
const MAX_ITEMS: usize = 1000;

/// Puts the picked items (1-based; none means all) on the board, and gives their ids. One that is there already is not added again.
pub fn apply(editor: &mut Editor, proposal: &Proposal, pick: &[usize]) -> Result<Vec<Id>> {
    let count = proposal.items.len();
    if let Some(position) = pick.iter().find(|position| !(1..=count).contains(position)) {
        return Err(Error::input(
            "bad-pick",
            format!("there is no item {position}; the proposal has {}", text::count(count, "item")),
        )
        .hint("positions count from 1"));
    }
    if count > MAX_ITEMS {
        return Err(Error::input(
            "too-large",
            format!("the proposal has {count} items, and the limit is {MAX_ITEMS}"),
        )
        .hint("split it"));
    }
    if count == 0 {
        return Err(Error::input("bad-proposal", "the proposal has no items")
            .hint("`pmb schema proposal` describes the format"));
    }
    let mut applied = already_applied(editor)?;
    let items = || (1..).zip(&proposal.items);
    let picked: Vec<Entry> =
        items().filter(|(position, _)| pick.is_empty() || pick.contains(position)).collect();
    let mut new = Vec::new();
    for entry @ (_, item) in dependencies_first(picked.clone()) {
        if let Some(id) = applied.get(&fingerprint(item)) {
            editor.warnings.push(format!("{} is already on the board as {id}", named(entry)));
            continue;
        }
        let request = item.request.as_ref().or(proposal.request.as_ref());
        let id = create(editor, item, request).map_err(|error| error.at(named(entry)))?;
        applied.insert(fingerprint(item), id);
        new.push((entry, id));
    }
    let ids: BTreeMap<usize, Id> = items()
        .filter_map(|(position, item)| Some((position, *applied.get(&fingerprint(item))?)))
        .collect();
    for &(entry @ (_, item), id) in &new {
        if let Some(other) = item
            .awaited_positions()
            .find(|other| (1..=count).contains(other) && !ids.contains_key(other))
        {
            let message =
                format!("{}: `depends_on` names item {other}, which is not picked", named(entry));
            return Err(Error::refused("dependency-not-picked", message)
                .hint(format!("pick item {other} too, or apply it first")));
        }
        let awaited = spell(&item.depends_on, id, &|other| ids.get(&other).copied())
            .map_err(|error| error.at(named(entry)))?;
        if !awaited.is_empty() {
            fields::set_list(editor, id, "depends_on", &awaited)?;
        }
    }
    for &(entry, id) in &new {
        let made: Vec<Id> =
            editor.created.iter().copied().filter(|made| id.contains(*made)).collect();
        editor.must_all_be_reachable(&made).map_err(|error| error.at(named(entry)))?;
    }
    Ok(picked.iter().filter_map(|(position, _)| ids.get(position).copied()).collect())
}

/// An item and its position in the proposal.
type Entry<'a> = (usize, &'a Proposed);

fn named((position, item): Entry) -> String {
    label(position, item)
}

/// The loop takes the lowest number first, so an item is numbered after those that it waits for.
fn dependencies_first(mut left: Vec<Entry>) -> Vec<Entry> {
    let mut ordered = Vec::new();
    while !left.is_empty() {
        let is_left =
            |other: usize| left.binary_search_by_key(&other, |(position, _)| *position).is_ok();
        let free = left.iter().position(|(_, item)| !item.awaited_positions().any(is_left));
        // With none free there is a cycle, which is refused once the items have ids to name.
        ordered.push(left.remove(free.unwrap_or(0)));
    }
    ordered
}

pub fn new_milestone(editor: &mut Editor, workstream: Id, milestone: &Proposed) -> Result<Id> {
    let item = Proposed {
        kind: Some(Kind::Milestone),
        workstream: Some(workstream.to_string()),
        ..milestone.clone()
    };
    let ids = apply(editor, &Proposal { request: None, items: vec![item] }, &[])?;
    ids.first().copied().ok_or_else(|| board::not_found(workstream))
}

/// Makes a milestone of notes. They are archived with a pointer, and what waited for them waits for the milestone.
pub fn promote(editor: &mut Editor, notes: &[Id], milestone: &Proposed) -> Result<Id> {
    let first = notes.first().ok_or_else(|| {
        Error::input("bad-value", "no note was named").hint("name one or more, such as w1/005")
    })?;
    for note in notes {
        super::states::must_be_open(&editor.item(board::expect_kind(*note, &[Kind::Note])?)?)?;
    }
    let workstream = milestone.workstream.as_deref().map_or(Ok(first.workstream()), str::parse)?;
    let source =
        milestone.source.clone().or_else(|| Some(format!("promoted from {}", text::commas(notes))));
    let id = new_milestone(editor, workstream, &Proposed { source, ..milestone.clone() })?;
    let made = editor.created.clone();
    for task in made.iter().filter(|made| id.contains(**made)) {
        editor.draft.redirect_within(*task, &|named| notes.contains(&named).then(Vec::new))?;
    }
    editor.draft.redirect(UNFINISHED, &|named| notes.contains(&named).then(|| vec![id]))?;
    for note in notes {
        super::done(editor, *note, Evidence::attested(format!("Promoted to {id}.")))?;
    }
    editor.must_be_acyclic(id)?;
    Ok(id)
}

/// What makes an item the same one. Its tasks may be edited between two applies.
fn fingerprint(item: &Proposed) -> String {
    let words = [
        item.workstream.as_deref(),
        Some(item.title.as_str()),
        item.goal.as_deref(),
        item.why.as_deref(),
    ];
    text::digest(json!(words.map(|words| words.map(text::one_line))).to_string())
}

fn already_applied(editor: &Editor) -> Result<HashMap<String, Id>> {
    let board = editor.board();
    let ids =
        [board.ids(Kind::Milestone, None, &Shelf::ALL)?, board.ids(Kind::Note, None, &Shelf::ALL)?]
            .concat();
    let marked = board::filter_map(&ids, |id| {
        Ok(board
            .file(*id)?
            .and_then(|item| Some((markdown::marks(&item.text, MARK).pop()?.to_owned(), *id))))
    })?;
    Ok(marked.into_iter().collect())
}

fn create(editor: &mut Editor, item: &Proposed, request: Option<&String>) -> Result<Id> {
    if let Some(malformed) = &item.malformed {
        return Err(malformed.error.clone());
    }
    if let Some(line) = item.conflict() {
        return Err(Error::refused(
            "anti-goal",
            format!("`anti_goal` says that it conflicts with: {line}"),
        )
        .hint("leave it out with --pick, or change it so that it no longer conflicts"));
    }
    let breaches = planning::judge(item);
    if !breaches.is_empty() {
        let hint = if breaches.iter().all(|breach| breach.undersized) {
            "anything smaller is a note: `pmb pm add`"
        } else {
            "fill it in and apply again"
        };
        return Err(Error::refused(
            "planning",
            breaches.iter().map(|breach| breach.message.as_str()).collect::<Vec<_>>().join("; "),
        )
        .hint(hint));
    }
    let unplaced = || {
        Error::input("bad-proposal", "`workstream` is missing")
            .hint("say where it goes, such as `workstream: w1`")
    };
    let workstream = item.workstream.as_deref().ok_or_else(unplaced)?.parse()?;
    let id = match item.kind() {
        Kind::Note => super::add_note(
            editor,
            workstream,
            &item.title,
            item.why.as_deref().unwrap_or_default(),
            item.body.as_deref(),
        )?,
        Kind::Milestone => create_milestone(editor, workstream, item, request)?,
        other => {
            return Err(Error::input("bad-proposal", format!("`kind` is {other}"))
                .hint("a proposal holds notes and milestones"));
        }
    };
    for (key, values) in [("verify", &item.verify), ("protect", &item.protect)] {
        if !values.is_empty() {
            fields::set_list(editor, id, key, values)?;
        }
    }
    let evidence =
        item.evidence.iter().map(|entry| markdown::bullet(entry)).collect::<Vec<_>>().join("\n");
    let body =
        item.body.as_deref().filter(|_| id.kind() == Kind::Milestone).map(markdown::contained);
    let background = [body.unwrap_or_default(), evidence].join("\n\n");
    editor.draft.edit(id, |file| {
        let text = match background.trim() {
            "" => file.text.clone(),
            background => {
                let section = markdown::tidy(&format!("## Background\n\n{background}"));
                markdown::append_block(&file.text, &section)
            }
        };
        Ok(markdown::with_mark(&text, MARK, &fingerprint(item)))
    })?;
    Ok(id)
}

fn create_milestone(
    editor: &mut Editor,
    workstream: Id,
    item: &Proposed,
    request: Option<&String>,
) -> Result<Id> {
    editor.item(board::expect_kind(workstream, &[Kind::Workstream])?)?;
    let (id, title, surface) = (
        editor.next_id(Kind::Milestone, workstream)?,
        super::title(&item.title)?,
        item.surface.unwrap_or(true),
    );
    let definition = match item.definition_of_done.as_slice() {
        [text] => text.clone(),
        list => list.iter().map(|line| markdown::bullet(line)).collect::<Vec<_>>().join("\n"),
    };
    let source = item
        .source
        .clone()
        .filter(|source| !source.trim().is_empty())
        .unwrap_or_else(|| format!("proposal of {}", editor.today));
    let values = json!({
        "id": id, "name": readme::heading_name(id), "title": title, "worker": editor.worker(id)?, "goal": item.goal, "request": request,
        "definition_of_done": definition, "source": source, "goal_linkage": item.goal_linkage,
        "expected_outcome": item.expected_outcome, "why_now": item.why_now, "surface": surface,
    });
    let text = template!("milestone.md").render_item(editor.draft.tree(), values)?;
    editor.create_titled(id, title, text)?;
    let at_position = |position: usize| {
        (1..=item.tasks.len()).contains(&position).then(|| id.child(Kind::Task, position as u32))
    };
    for (number, task) in (1..).zip(&item.tasks) {
        let place = Place::new(id.child(Kind::Task, number), Shelf::Open);
        editor
            .create_task(place, task, &at_position)
            .map_err(|error| error.at(format!("task {number}")))?;
    }
    closing::append(editor, id, surface)?;
    Ok(id)
}
