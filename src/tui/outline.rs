//! The list on the left: what needs a person, the runs, and each workstream's open work.

use std::collections::HashMap;

use ratatui::text::{Line, Span};

use super::theme::{self, BOLD, DIM, GOOD, NAME, PLAIN, span, spread};
use crate::board::{Id, Status};
use crate::view::status::{Overview, Progress, Row, State};

/// With more open milestones than this, each starts folded unless a run is at work in it.
const MOST_UNFOLDED: usize = 8;

/// A line of the list. Numbers are positions in the overview.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    Blank,
    Heading(&'static str),
    Need(usize),
    Run(usize),
    Shipped(usize, usize),
    Workstream(usize),
    Milestone {
        at: usize,
        unfolded: bool,
    },
    /// A task or a note.
    Item(Id),
}

pub fn entries(overview: &Overview, folds: &HashMap<Id, bool>, filter: &str) -> Vec<Entry> {
    let words: Vec<String> = filter.split_whitespace().map(str::to_lowercase).collect();
    let matches = |id: Option<Id>, state: &str, title: &str| {
        words.is_empty() || {
            let text =
                format!("{} {state} {title}", id.map(|id| id.to_string()).unwrap_or_default())
                    .to_lowercase();
            words.iter().all(|word| text.contains(word))
        }
    };
    let matching = |row: &Row| {
        matches(Some(row.id), row.state.word(), &row.title).then_some(Entry::Item(row.id))
    };
    let mut entries = Vec::new();
    let mut section = |heading: Entry, body: Vec<Entry>| {
        if !body.is_empty() {
            entries.extend(
                (!entries.is_empty())
                    .then_some(Entry::Blank)
                    .into_iter()
                    .chain([heading])
                    .chain(body),
            );
        }
    };

    let needs = overview
        .needs
        .iter()
        .enumerate()
        .filter(|(_, need)| matches(need.id, need.kind.word(), &need.title));
    section(Entry::Heading("Needs you"), needs.map(|(at, _)| Entry::Need(at)).collect());
    let runs =
        overview.runs.iter().enumerate().filter(|_| words.is_empty()).flat_map(|(at, run)| {
            [Entry::Run(at)]
                .into_iter()
                .chain((0..run.shipped.len()).map(move |shipped| Entry::Shipped(at, shipped)))
        });
    section(Entry::Heading("Runs"), runs.collect());

    for (position, workstream) in overview.workstreams.iter().enumerate() {
        let mut body = Vec::new();
        for (at, milestone) in
            overview.milestones.iter().enumerate().filter(|(_, own)| workstream.id.contains(own.id))
        {
            let by_default = || overview.milestones.len() <= MOST_UNFOLDED || milestone.active > 0;
            let unfolded =
                !words.is_empty() || folds.get(&milestone.id).copied().unwrap_or_else(by_default);
            let tasks: Vec<_> =
                milestone.tasks.iter().filter(|_| unfolded).filter_map(matching).collect();
            if !tasks.is_empty()
                || matches(Some(milestone.id), &milestone.status.to_string(), &milestone.title)
            {
                body.extend([Entry::Milestone { at, unfolded }].into_iter().chain(tasks));
            }
        }
        body.extend(
            overview
                .notes
                .iter()
                .filter(|note| workstream.id.contains(note.id))
                .filter_map(matching),
        );
        section(Entry::Workstream(position), body);
    }
    entries
}

impl Entry {
    pub fn is_selectable(self) -> bool {
        !matches!(self, Self::Blank | Self::Heading(_) | Self::Workstream(_))
    }

    /// The item that it stands for; for a run, its workstream.
    pub fn id(self, overview: &Overview) -> Option<Id> {
        match self {
            Self::Blank | Self::Heading(_) => None,
            Self::Need(at) => overview.needs.get(at)?.id,
            Self::Run(at) => Some(overview.runs.get(at)?.workstream),
            Self::Shipped(run, at) => Some(overview.runs.get(run)?.shipped.get(at)?.id),
            Self::Workstream(at) => Some(overview.workstreams.get(at)?.id),
            Self::Milestone { at, .. } => Some(overview.milestones.get(at)?.id),
            Self::Item(id) => Some(id),
        }
    }

    pub fn line(self, overview: &Overview, width: usize) -> Option<Line<'static>> {
        let named = |mark: Span<'static>, name: String| vec![mark, span(NAME, format!(" {name} "))];
        let id = self.id(overview);
        let full_id = id.map(|id| id.to_string()).unwrap_or_default();
        let (left, title, right) = match self {
            Self::Blank => return None,
            Self::Heading(heading) => (vec![], span(BOLD, heading), vec![]),
            Self::Workstream(at) => (
                vec![span(BOLD, full_id + " ")],
                span(BOLD, &overview.workstreams.get(at)?.title),
                vec![],
            ),
            Self::Need(at) => {
                let need = overview.needs.get(at)?;
                let style = theme::of_need(need.kind);
                let mark = span(style, if need.question.is_some() { "?" } else { "!" });
                (
                    named(mark, full_id),
                    span(PLAIN, &need.title),
                    vec![span(style, need.kind.word())],
                )
            }
            Self::Run(at) => {
                let run = overview.runs.get(at)?;
                let style = theme::of_outcome(run.outcome);
                let title = span(PLAIN, format!("{} {}", run.outcome.word(), run.when()));
                (
                    named(span(style, run.outcome.state().mark()), full_id),
                    title,
                    Vec::from_iter(run.dollars().map(|cost| span(DIM, cost))),
                )
            }
            Self::Shipped(run, at) => {
                let shipped = overview.runs.get(run)?.shipped.get(at)?;
                let mark = span(GOOD, format!("  {}", State::Done.mark()));
                (named(mark, full_id), span(PLAIN, &shipped.title), vec![span(GOOD, "shipped")])
            }
            Self::Milestone { at, unfolded } => {
                let milestone = overview.milestones.get(at)?;
                let mark = span(DIM, if unfolded { "▾" } else { "▸" });
                (
                    named(mark, milestone.id.name()),
                    span(BOLD, &milestone.title),
                    progress(milestone),
                )
            }
            Self::Item(id) => {
                let row = overview.row(id)?;
                let (style, is_task) = (theme::of_state(row.state), id.milestone().is_some());
                let mark =
                    span(style, format!("{}{}", if is_task { "  " } else { "" }, row.state.mark()));
                let word = match row.state {
                    State::Todo if !is_task => span(DIM, "note"),
                    State::Todo | State::Done => Span::default(),
                    state => span(style, state.word()),
                };
                (
                    named(mark, id.name()),
                    span(if row.state.is_finished() { DIM } else { PLAIN }, &row.title),
                    vec![word],
                )
            }
        };
        Some(spread(left, title, right, width))
    }
}

fn progress(milestone: &Progress) -> Vec<Span<'static>> {
    if milestone.status == Status::Blocked {
        return vec![span(theme::BAD, "blocked")];
    }
    let bar = milestone
        .bar(8)
        .into_iter()
        .map(|(state, cells)| span(theme::of_state(state), state.stroke().repeat(cells)));
    bar.chain([span(PLAIN, format!(" {:>5}", milestone.fraction()))]).collect()
}
