//! How far a milestone is.

use serde::Serialize;

use crate::board::{Board, Id, Item, Milestone, Status};
use crate::error::Result;
use crate::text::one_line;
use crate::view::Waiting;

/// An item's status, refined by readiness and by what runs have done to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Done,
    /// Done on its milestone's branch, which is not shipped yet.
    Verified,
    /// A run in flight has it in hand.
    Running,
    InProgress,
    Blocked,
    Broken,
    Ready,
    Todo,
    Dropped,
}

impl State {
    pub fn of(status: Status, ready: bool) -> Self {
        match status {
            Status::Todo if ready => Self::Ready,
            Status::Todo => Self::Todo,
            Status::InProgress => Self::InProgress,
            Status::Blocked => Self::Blocked,
            Status::Done => Self::Done,
            Status::Dropped => Self::Dropped,
            Status::Broken => Self::Broken,
        }
    }

    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Verified | Self::Dropped)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Verified => "not shipped",
            Self::Running => "running",
            Self::InProgress => "in progress",
            Self::Blocked => "blocked",
            Self::Broken => "broken",
            Self::Ready => "ready",
            Self::Todo => "todo",
            Self::Dropped => "dropped",
        }
    }

    /// Its cell in a progress bar.
    pub fn stroke(self) -> &'static str {
        if self.is_finished() { "━" } else { "─" }
    }

    /// One cell wide, and distinct without colour.
    pub fn mark(self) -> &'static str {
        match self {
            Self::Done => "✓",
            Self::Verified => "◆",
            Self::Running => "●",
            Self::InProgress => "◐",
            Self::Blocked => "■",
            Self::Broken => "✗",
            Self::Ready => "○",
            Self::Todo => "·",
            Self::Dropped => "–",
        }
    }
}

/// A task or a note in a list.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    pub id: Id,
    pub title: String,
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<String>,
}

impl Row {
    pub fn new(board: &Board, item: &Item, ready: bool) -> Self {
        let state = match item.status {
            Status::Done if board.is_unshipped(item.id) => State::Verified,
            Status::Todo if board.is_running(item.id) => State::Running,
            status => State::of(status, ready),
        };
        Self {
            id: item.id,
            title: one_line(&item.title),
            state,
            estimate: item.facts.estimate.clone(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Progress {
    pub id: Id,
    pub title: String,
    pub status: Status,
    /// Its tasks, the dropped ones aside.
    pub total: usize,
    pub done: usize,
    /// Tasks that are done on its branch only.
    pub verified: usize,
    /// Tasks that are claimed, or in the hands of a run.
    pub active: usize,
    /// Tasks that are blocked or broken.
    pub blocked: usize,
    /// The first ready task.
    pub next: Option<Row>,
    /// With no task ready, why the first open one is not.
    pub waiting: Option<Waiting>,
    #[serde(skip)]
    pub tasks: Vec<Row>,
}

impl Progress {
    pub fn of(board: &Board, milestone: &Milestone) -> Result<Self> {
        let rows = milestone
            .tasks
            .iter()
            .map(|task| Ok(Row::new(board, task, board.is_ready(milestone, task)?)));
        let tasks = rows.collect::<Result<Vec<_>>>()?;
        let held = milestone
            .open_tasks()
            .next()
            .filter(|_| tasks.iter().all(|task| task.state != State::Ready));
        let mut progress = Self {
            id: milestone.id(),
            title: one_line(&milestone.readme.title),
            status: if board.is_unshipped(milestone.id()) {
                Status::InProgress
            } else {
                milestone.readme.status
            },
            total: 0,
            done: 0,
            verified: 0,
            active: 0,
            blocked: 0,
            next: None,
            waiting: held
                .map(|task| Waiting::of(board, Some(milestone), task))
                .transpose()?
                .flatten(),
            tasks,
        };
        progress.add_up();
        Ok(progress)
    }

    /// Brings the counts in line with the tasks.
    fn add_up(&mut self) {
        let count = |states: &[State]| {
            self.tasks.iter().filter(|task| states.contains(&task.state)).count()
        };
        self.total = self.tasks.len() - count(&[State::Dropped]);
        (self.done, self.verified) = (count(&[State::Done]), count(&[State::Verified]));
        self.active = count(&[State::Running, State::InProgress]);
        self.blocked = count(&[State::Blocked, State::Broken]);
        self.next = self.tasks.iter().find(|task| task.state == State::Ready).cloned();
        if self.status == Status::Todo && self.verified + self.active > 0 {
            self.status = Status::InProgress;
        }
        if self.next.is_some() || self.active > 0 {
            self.waiting = None;
        }
    }

    /// `3/7`, where verified tasks count as finished.
    pub fn fraction(&self) -> String {
        format!("{}/{}", self.done + self.verified, self.total)
    }

    /// A bar of `width` cells as runs of one state. It is full only when all is finished, and no state in it vanishes.
    pub fn bar(&self, width: usize) -> Vec<(State, usize)> {
        let rest = self.total - self.done - self.verified - self.active - self.blocked;
        let parts = [
            (State::Done, self.done),
            (State::Verified, self.verified),
            (State::Running, self.active),
            (State::Blocked, self.blocked),
            (State::Todo, rest.max(usize::from(self.total == 0))),
        ];
        let present = parts.into_iter().filter(|(_, tasks)| *tasks > 0);
        let mut bar: Vec<_> = present
            .map(|(state, tasks)| (state, (tasks * width / self.total.max(1)).max(1)))
            .collect();
        let cells: usize = bar.iter().map(|(_, cells)| cells).sum();
        if let Some((_, widest)) = bar.iter_mut().max_by_key(|(_, cells)| *cells) {
            *widest = (*widest + width).saturating_sub(cells);
        }
        bar
    }
}
