//! The board, the inbox and search, and the pieces that pages share.

use serde_json::{Value, json};

use super::html;
use super::site::Page;
use crate::board::{Id, Place, Shelf};
use crate::error::Result;
use crate::project::Project;
use crate::view::search::{self, Hit};
use crate::view::status::{self, Need, Overview, Progress, Row, Run, State, Work, Workstream};

/// The first `most` of a list as values, and how many are left out.
pub fn first<T>(
    all: impl IntoIterator<Item = T>,
    most: usize,
    value: impl FnMut(T) -> Value,
) -> Value {
    let mut all = all.into_iter();
    let shown: Vec<Value> = all.by_ref().take(most).map(value).collect();
    json!({ "shown": shown, "more": all.count() })
}

pub fn state(state: State) -> Value {
    json!({ "key": state, "word": state.word() })
}

pub fn row(row: &Row) -> Value {
    json!({ "id": row.id, "name": row.id.name(), "title": row.title, "state": state(row.state), "estimate": row.estimate })
}

/// One cell for each task, or a fixed number of cells if they are many.
pub fn progress(milestone: &Progress) -> Value {
    let bar = milestone.bar(milestone.total.clamp(1, 30));
    let cells: Vec<State> =
        bar.into_iter().flat_map(|(state, cells)| std::iter::repeat_n(state, cells)).collect();
    json!({ "cells": cells, "fraction": milestone.fraction() })
}

pub fn need(need: &Need) -> Value {
    let file = need.id.map(|id| Place::new(id, Shelf::Open).path()).unwrap_or_default();
    json!({
        "id": need.id, "kind": need.kind, "title": need.title, "detail": need.detail, "command": need.command,
        "trouble": need.kind.is_trouble(), "answerable": need.kind.takes_answer(),
        "question": need.question.as_ref().map(|question| html::render(question, html::Origin { file: &file, revision: None })),
    })
}

fn work(work: &Work) -> Value {
    let output = work.transcript.as_ref().map(|transcript| status::tail(transcript, 5));
    json!({ "id": work.id, "title": work.title, "summary": work.summary(), "output": output })
}

fn run(run: &Run) -> Value {
    json!({
        "workstream": run.workstream, "state": run.outcome.state(), "outcome": run.outcome.word(), "when": run.when(),
        "spending": run.spending(), "resume": run.resume(), "shipped": first(&run.shipped, 20, |shipped| json!(shipped)),
        "working": run.working.iter().map(work).collect::<Vec<_>>(),
    })
}

fn card(overview: &Overview, milestone: &Progress) -> Value {
    // Long milestones give their room to what is still open.
    const ROWS: usize = 7;
    let open = milestone.tasks.iter().filter(|task| !task.state.is_finished()).count();
    let finished = milestone.tasks.iter().filter(|task| task.state.is_finished());
    let hidden = (milestone.tasks.len() - open).saturating_sub(ROWS.saturating_sub(open));
    let hidden: Vec<Id> = finished.take(hidden).map(|task| task.id).collect();
    let lease =
        overview.leases.iter().find(|lease| lease.id == milestone.id && lease.holder.is_some());
    json!({
        "id": milestone.id, "title": milestone.title, "status": milestone.status, "progress": progress(milestone),
        "hidden": hidden.len(), "tasks": first(milestone.tasks.iter().filter(|task| !hidden.contains(&task.id)), ROWS, row),
        "lease": lease.map(status::Lease::summary),
    })
}

/// The whole board, which shows the first few of everything, or one workstream.
pub fn board(overview: &Overview, within: Option<Id>) -> Page {
    let is_in = |id: Id| within.is_none_or(|within| within.contains(id));
    let is_crowded = overview.milestones.len() > 36;
    let (cards, lines) = match within {
        Some(_) => (24, 1000),
        None => (if is_crowded { 3 } else { 36 }, 8),
    };
    let workstream = |workstream: &Workstream| {
        let milestones =
            || overview.milestones.iter().filter(|milestone| workstream.id.contains(milestone.id));
        let later = milestones().skip(cards).filter(|_| within.is_some());
        let notes = overview.notes.iter().filter(|note| workstream.id.contains(note.id));
        json!({
            "id": workstream.id, "title": workstream.title, "notes": first(notes, lines, row),
            "milestones": first(milestones(), cards, |milestone| card(overview, milestone)),
            "later": first(later, lines, |later| json!({ "id": later.id, "title": later.title, "fraction": later.fraction() })),
        })
    };
    let open = || {
        overview
            .milestones
            .iter()
            .map(|milestone| milestone.id)
            .chain(overview.notes.iter().map(|note| note.id))
    };
    let (busy, idle): (Vec<_>, Vec<_>) = overview
        .workstreams
        .iter()
        .filter(|own| is_in(own.id))
        .partition(|own| open().any(|id| own.id.contains(id)));
    let values = json!({
        "within": within,
        "glance": {
            "shipped": overview.shipped(), "cost": overview.cost(), "runs": overview.runs.len(),
            "agent_runs": overview.runs.iter().map(|run| run.agent_runs).sum::<usize>(),
            "open": overview.milestones.len(), "tasks": overview.tasks_to_go(),
        },
        "needs": first(overview.needs.iter().filter(|need| need.id.is_none_or(is_in)), 5, need),
        "runs": overview.runs.iter().filter(|run| is_in(run.workstream)).map(run).collect::<Vec<_>>(),
        "workstreams": busy.into_iter().map(workstream).collect::<Vec<_>>(),
        "idle": idle,
    });
    Page::new("board.html", within.map_or("Board".into(), |id| id.to_string()), values).ticking()
}

pub fn inbox(overview: &Overview, answered: Option<Id>) -> Page {
    let answered = answered.filter(|id| overview.need(*id).is_none());
    let answered = answered.map(|id| json!({ "id": id, "workstream": id.workstream() }));
    Page::new(
        "inbox.html",
        "Inbox",
        json!({ "needs": first(&overview.needs, 100, need), "answered": answered }),
    )
}

pub fn search(project: &Project, phrase: &str) -> Result<Page> {
    let mut hits = match phrase.trim() {
        "" => Vec::new(),
        phrase => project.read(|board| search::search(board, phrase, None, 0))?.items,
    };
    hits.sort_by_key(|hit| hit.summary.status.is_closed());
    let hit = |Hit { summary, matches }: &Hit| {
        let excerpts: Vec<_> = matches.iter().take(3).map(|excerpt| excerpt.pieces(160)).collect();
        let state = state(State::of(summary.status, summary.ready));
        json!({ "id": summary.id, "title": summary.title, "state": state, "excerpts": excerpts })
    };
    let values =
        json!({ "query": phrase.trim(), "total": hits.len(), "hits": first(&hits, 100, hit) });
    Ok(Page::new("search.html", "Search", values))
}
