//! The board and the inbox, and the pieces that pages share.

use serde_json::{Value, json};

use super::html;
use super::routes::Asked;
use super::site::Page;
use crate::board::Id;
use crate::view::status::{
    self, Need, NeedKind, Overview, Progress, Row, Run, State, Work, Workstream,
};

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

/// One page of a list, with its place among the others. A number that is out of range gives the nearest page.
pub fn paged<T>(
    all: impl ExactSizeIterator<Item = T>,
    length: usize,
    number: usize,
    value: impl FnMut(T) -> Value,
) -> Value {
    let (total, pages) = (all.len(), all.len().div_ceil(length).max(1));
    let number = number.clamp(1, pages);
    let shown: Vec<Value> = all.skip((number - 1) * length).take(length).map(value).collect();
    json!({ "shown": shown, "total": total, "number": number, "pages": pages })
}

/// Parts a list into the `room` that matter most and the rest, both in their order. Rank 0 is never left out.
fn foremost<T>(all: Vec<T>, room: usize, rank: impl Fn(&T) -> u32) -> (Vec<T>, Vec<T>) {
    let mut all: Vec<(usize, T)> = all.into_iter().enumerate().collect();
    all.sort_by_key(|(_, one)| rank(one));
    let room = room.max(all.partition_point(|(_, one)| rank(one) == 0));
    let rest = all.split_off(room.min(all.len()));
    let in_order = |mut part: Vec<(usize, T)>| {
        part.sort_by_key(|(at, _)| *at);
        part.into_iter().map(|(_, one)| one).collect()
    };
    (in_order(all), in_order(rest))
}

/// What runs comes first, and what was finished longest ago last.
fn rank(row: &Row) -> u32 {
    match row.state {
        State::Running => 0,
        State::InProgress | State::Blocked | State::Broken => 1,
        State::Ready => 2,
        State::Todo => 3,
        State::Done | State::Verified | State::Dropped => (u32::MAX - row.id.number()).max(4),
    }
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

/// On the item's own page, what a task says to do is there already.
pub fn need(need: &Need, is_on_own_page: bool) -> Value {
    let is_task_text = matches!(need.kind, NeedKind::Manual | NeedKind::Approval);
    let text = need.text.as_ref().filter(|_| !(is_task_text && is_on_own_page));
    let origin = html::Origin { file: &need.file, revision: None };
    json!({
        "id": need.id, "kind": need.kind, "title": need.title, "detail": need.detail, "command": need.command,
        "trouble": need.kind.is_trouble(), "answerable": need.kind.takes_answer(), "asked": need.asked,
        "text": text.map(|text| html::render(text, origin)),
    })
}

fn work(work: &Work) -> Value {
    let output = work.transcript.as_ref().map(|transcript| status::tail(transcript, 5));
    json!({ "id": work.id, "title": work.title, "summary": work.summary(), "output": output })
}

fn run(run: &Run) -> Value {
    json!({
        "workstream": run.workstream, "state": run.outcome.state(), "outcome": run.outcome.word(), "when": run.when(),
        "reason": run.reason, "spending": run.spending(), "resume": run.resume(), "shipped": first(&run.shipped, 20, |shipped| json!(shipped)),
        "working": run.working.iter().map(work).collect::<Vec<_>>(),
    })
}

fn card(overview: &Overview, milestone: &Progress) -> Value {
    const ROWS: usize = 7;
    let (shown, rest) = foremost(milestone.tasks.iter().collect(), ROWS, |task| rank(task));
    let finished = rest.iter().filter(|task| task.state.is_finished()).count();
    let lease =
        overview.leases.iter().find(|lease| lease.id == milestone.id && lease.holder.is_some());
    json!({
        "id": milestone.id, "title": milestone.title, "status": milestone.status, "progress": progress(milestone),
        "tasks": shown.into_iter().map(row).collect::<Vec<_>>(), "finished": finished, "more": rest.len() - finished,
        "lease": lease.map(status::Lease::summary),
    })
}

/// The open work of the whole board, which shows the first few of everything, or of one workstream.
pub fn open_work(overview: &Overview, within: Option<Id>) -> Value {
    let is_in = |id: Id| within.is_none_or(|within| within.contains(id));
    let is_crowded = overview.milestones.len() > 36;
    let (cards, lines) = match within {
        Some(_) => (24, 1000),
        None => (if is_crowded { 3 } else { 36 }, 8),
    };
    let workstream = |workstream: &Workstream| {
        let milestones = overview.milestones.iter().filter(|it| workstream.id.contains(it.id));
        let (milestones, later) = foremost(milestones.collect(), cards, |milestone| {
            u32::from(milestone.tasks.iter().all(|task| task.state != State::Running))
        });
        let notes = overview.notes.iter().filter(|note| workstream.id.contains(note.id));
        let (notes, later_notes) = foremost(notes.collect(), lines, |note| rank(note));
        let line =
            |it: &Progress| json!({ "id": it.id, "title": it.title, "fraction": it.fraction() });
        json!({
            "id": workstream.id, "title": workstream.title,
            "notes": notes.into_iter().map(row).collect::<Vec<_>>(), "more_notes": later_notes.len(),
            "milestones": milestones.into_iter().map(|it| card(overview, it)).collect::<Vec<_>>(),
            "later": first(later, if within.is_some() { lines } else { 0 }, line),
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
    let needs = overview.needs.iter().filter(|need| need.id.is_none_or(is_in));
    json!({
        "within": within,
        "needs": first(needs, 5, |one| need(one, true)),
        "runs": overview.runs.iter().filter(|run| is_in(run.workstream)).map(run).collect::<Vec<_>>(),
        "workstreams": busy.into_iter().map(workstream).collect::<Vec<_>>(),
        "idle": idle,
    })
}

pub fn board(overview: &Overview) -> Page {
    let mut values = open_work(overview, None);
    values["glance"] = json!({
        "shipped": overview.shipped(), "cost": overview.cost(), "runs": overview.runs.len(),
        "agent_runs": overview.runs.iter().map(|run| run.agent_runs).sum::<usize>(),
        "open": overview.milestones.len(), "tasks": overview.tasks_to_go(),
    });
    Page::new("board.html", "Board", values).ticking()
}

pub fn inbox(overview: &Overview, asked: &Asked) -> Page {
    let answered = Id::parse(&asked.answered).filter(|id| overview.need(*id).is_none());
    let answered = answered.map(|id| json!({ "id": id, "workstream": id.workstream() }));
    let needs = paged(overview.needs.iter(), 100, asked.page, |one| need(one, false));
    Page::new("inbox.html", "Inbox", json!({ "needs": needs, "answered": answered }))
}
