//! What a run tells of itself: one event a line with `--json`, and the same values as text.

use serde::Serialize;

use super::unit::Unit;
use crate::board::{Evidence, Grade, Id, Passed, Status};
use crate::config::ShipMode;
use crate::error::Exit;
use crate::git::CommitId;
use crate::runs::Need;
use crate::ship::Base;
use crate::verify::Phase;

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Preflight is through. `agent` is absent if every task is scripted.
    Started {
        /// The first of `workstreams`.
        workstream: Id,
        workstreams: Vec<Id>,
        agent: Option<String>,
        reviewer: Option<String>,
        tasks: usize,
        agent_runs: usize,
        jobs: usize,
        ship: ShipMode,
        base: String,
    },
    /// Something that the user should know, and that stops nothing.
    Notice {
        message: String,
    },
    Waiting {
        why: String,
    },
    /// A milestone or a note is taken.
    Taken {
        id: Id,
        title: String,
        branch: String,
    },
    /// An agent or a script starts.
    Attempt {
        id: Id,
        title: String,
        role: String,
        attempt: u32,
        agent: String,
    },
    /// A command ran. `before` is true of each run on other code than the change, which may well fail.
    Check {
        id: Id,
        command: String,
        passed: bool,
        before: bool,
        phase: Phase,
        seconds: f64,
    },
    /// An attempt did not count.
    Rejected {
        id: Id,
        attempt: u32,
        reasons: Vec<String>,
    },
    /// A task is done on its milestone's branch.
    Verified {
        id: Id,
        grade: Grade,
    },
    Reopened {
        id: Id,
        reason: String,
    },
    Blocked {
        id: Id,
        reason: String,
    },
    /// The pull request is made or brought up to date.
    PullRequest {
        id: Id,
        url: String,
        draft: bool,
    },
    Shipped(Shipped),
    Finished(Report),
}

#[derive(Debug, Clone, Serialize)]
pub struct Shipped {
    pub id: Id,
    pub title: String,
    pub commit: String,
    /// Such as `origin/main`.
    pub base: String,
    pub tasks: Vec<ShippedTask>,
    /// The known cost of its tasks in US dollars, over all runs.
    pub cost: Option<f64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ShippedTask {
    pub id: Id,
    pub title: String,
    /// Absent if it was closed by hand with no evidence.
    pub grade: Option<Grade>,
    pub checks: Vec<Passed>,
    /// Calls that the agent made by itself, for a veto.
    pub decisions: Vec<String>,
}

impl Shipped {
    pub(super) fn of(unit: &Unit, commit: CommitId, base: &Base) -> Self {
        let done = || unit.tasks().iter().filter(|task| task.status == Status::Done);
        Self {
            id: unit.id(),
            title: unit.item.title.clone(),
            commit: commit.to_string(),
            base: base.name(),
            tasks: done().map(|it| ShippedTask::new(it.id, &it.title, it.evidence())).collect(),
            cost: done().filter_map(|task| task.evidence()?.cost).reduce(|sum, cost| sum + cost),
        }
    }
}

impl ShippedTask {
    pub(super) fn new(id: Id, title: &str, evidence: Option<Evidence>) -> Self {
        let (grade, checks, decisions) =
            evidence.map(|it| (Some(it.grade), it.checks, it.decisions)).unwrap_or_default();
        Self { id, title: title.to_owned(), grade, checks, decisions }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Report {
    pub shipped: Vec<Shipped>,
    /// Tasks that this run verified and that wait on their branch.
    pub unshipped: Vec<ShippedTask>,
    pub needs: Vec<Need>,
    /// The workstreams' milestones that are not shipped.
    pub remaining: Vec<Id>,
    /// Their inboxes, with the notes that this run added.
    pub notes: Vec<Id>,
    pub agent_runs: u32,
    /// The known cost in US dollars; absent if no agent reported any.
    pub cost: Option<f64>,
    /// Whether some agent run cost an unknown amount besides.
    pub cost_unknown: bool,
    pub seconds: f64,
    /// Why it ended early.
    pub stopped: Option<String>,
    #[serde(serialize_with = "exit_code")]
    pub exit: Exit,
}

fn exit_code<S: serde::Serializer>(exit: &Exit, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u8(*exit as u8)
}
