//! Lists of items: `list` and `next`.

use serde::Serialize;

use crate::board::{
    self, Board, Dependency, Id, Item, Kind, Milestone, Shelf, Status, UNFINISHED, Wait,
};
use crate::error::Result;
use crate::tree::shown;

/// An item in a list.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    pub id: Id,
    pub kind: Kind,
    pub status: Status,
    pub title: String,
    /// From the project folder.
    pub path: String,
    pub depends_on: Vec<Dependency>,
    pub ready: bool,
    /// Done on its milestone's branch, and not on the base yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unshipped: bool,
    /// In the hands of a run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub running: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<String>,
}

impl Summary {
    /// An item that is not a ready task.
    pub fn new(board: &Board, item: &Item) -> Self {
        Self {
            id: item.id,
            kind: item.id.kind(),
            status: item.status,
            title: item.title.clone(),
            path: shown(&item.path()),
            depends_on: item.facts.depends_on.clone(),
            ready: false,
            unshipped: board.is_unshipped(item.id),
            running: item.status == Status::Todo && board.is_running(item.id),
            estimate: item.facts.estimate.clone(),
        }
    }

    pub fn of_task(board: &Board, milestone: &Milestone, task: &Item) -> Result<Self> {
        Ok(Self { ready: board.is_ready(milestone, task)?, ..Self::new(board, task) })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Items {
    pub items: Vec<Summary>,
}

/// Which items a list holds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Filter {
    pub within: Option<Id>,
    /// With the archive. Asking for a closed status or a closed item implies it.
    pub all: bool,
    pub status: Option<Status>,
    pub kind: Option<Kind>,
}

pub fn list(board: &Board, filter: Filter) -> Result<Items> {
    let within = filter.within.map(|id| board.item(id)).transpose()?;
    let all = filter.all
        || filter.status.is_some_and(Status::is_closed)
        || within.is_some_and(|item| item.status.is_closed() || item.place.shelf == Shelf::Done);
    let shelves = if all { &Shelf::ALL } else { UNFINISHED };
    let of_kind = |kind| filter.kind.is_none_or(|wanted| wanted == kind);
    let is_open = |item: &Item| !item.status.is_closed() || board.is_unshipped(item.id);
    let wanted = |item: &&Item| {
        of_kind(item.id.kind())
            && filter.within.is_none_or(|id| id.contains(item.id))
            && filter.status.map_or(all || is_open(item), |status| status == item.status)
    };
    let mut items = Vec::new();
    for scope in filter.within.map_or_else(|| board.workstreams(), |id| Ok(vec![id]))? {
        if scope.kind() == Kind::Workstream && of_kind(Kind::Workstream) && filter.status.is_none()
        {
            items.extend(board.file(scope)?.map(|item| Summary::new(board, &item)));
        }
        if of_kind(Kind::Milestone) || of_kind(Kind::Task) {
            let milestones = board.map_milestones(Some(scope), shelves, |milestone| {
                let tasks = milestone
                    .tasks
                    .iter()
                    .filter(wanted)
                    .map(|task| Summary::of_task(board, &milestone, task));
                Some(&milestone.readme)
                    .filter(wanted)
                    .map(|readme| Ok(Summary::new(board, readme)))
                    .into_iter()
                    .chain(tasks)
                    .collect::<Result<Vec<_>>>()
            })?;
            items.extend(milestones.into_iter().flatten());
        }
        if of_kind(Kind::Note) {
            items.extend(
                board
                    .map_notes(Some(scope), shelves, |note| {
                        Ok(Some(&note).filter(wanted).map(|note| Summary::new(board, note)))
                    })?
                    .into_iter()
                    .flatten(),
            );
        }
    }
    Ok(Items { items })
}

/// The ready tasks, in order.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Next {
    pub items: Vec<Summary>,
    /// When none is ready, why each open task is not.
    pub waiting: Vec<Waiting>,
    /// Files that cannot be read, each with its line and what is wrong there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub broken: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Waiting {
    pub id: Id,
    /// Such as `waits for w1/m1/t002`.
    pub why: String,
}

impl Waiting {
    /// The first reason why a task or note is not ready.
    pub fn of(board: &Board, milestone: Option<&Milestone>, item: &Item) -> Result<Option<Self>> {
        let why = board.waits(milestone, item)?.into_iter().next().map(|wait| {
            match (&wait, &item.flaw) {
                (_, Some(flaw)) => format!("cannot be read: line {}: {}", flaw.line, flaw.message),
                (Wait::Status(Status::Blocked), _) if item.question().is_some() => {
                    "waits for an answer".into()
                }
                (Wait::Status(Status::Blocked), _) => item
                    .blocked_reason()
                    .map_or_else(|| wait.to_string(), |reason| format!("{wait}: {reason}")),
                _ => wait.to_string(),
            }
        });
        Ok(why.map(|why| Self { id: item.id, why }))
    }
}

pub fn next(board: &Board, within: Option<Id>) -> Result<Next> {
    if let Some(id) = within {
        board
            .file(board::expect_kind(id, &[Kind::Workstream, Kind::Milestone])?)?
            .ok_or_else(|| board::not_found(id))?;
    }
    let found = board.map_milestones(within, &[Shelf::Open], |milestone| {
        let mut ready = Vec::new();
        for task in &milestone.tasks {
            if board.is_ready(&milestone, task)? {
                ready.push(Summary { ready: true, ..Summary::new(board, task) });
            }
        }
        let flaw = |item: &Item| {
            item.flaw.as_ref().map(|flaw| Item::broken_file(&item.path(), flaw).message)
        };
        Ok((
            ready,
            milestone.tasks.iter().chain([&milestone.readme]).filter_map(flaw).collect::<Vec<_>>(),
        ))
    })?;
    let mut next = Next::default();
    for (ready, broken) in found {
        next.items.extend(ready);
        next.broken.extend(broken);
    }
    if next.items.is_empty() {
        let reasons =
            board.map_milestones(within, UNFINISHED, |milestone| match milestone.shelf() {
                Shelf::Open => milestone
                    .open_tasks()
                    .filter_map(|task| Waiting::of(board, Some(&milestone), task).transpose())
                    .collect(),
                Shelf::Done => Ok(vec![Waiting {
                    id: milestone.id(),
                    why: "is closed out, and has not shipped".into(),
                }]),
                Shelf::Blocked => Waiting::of(board, None, &milestone.readme).map(Vec::from_iter),
            })?;
        next.waiting = reasons.concat();
    }
    Ok(next)
}
