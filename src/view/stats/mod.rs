//! Measures, from the evidence, git's history and this clone's run records. `docs/views.md` defines each.
//!
//! What this clone cannot know is `None`, never zero.

mod history;
mod tasks;
mod timeline;

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use serde::Serialize;

pub use history::board_commits;
pub use tasks::{Agent, Estimates, Grades, Size, seconds};
pub use timeline::{Period, Shipment, Timeline};

use crate::board::{self, Board, Id, Kind, Shelf, Status};
use crate::check::{self, Problem, Severity};
use crate::error::{Exit, Result};
use crate::project::Project;
use crate::runs::{RunState, Stage};
use crate::text::count;
use history::History;
use tasks::Task;

#[derive(Debug, Clone, Serialize)]
pub struct Stats {
    pub shipped: Timeline,
    /// Of the tasks that were ever done, those that were opened again.
    pub reopened: Ratio,
    /// Of the latest commits that changed the board, those that left records in disagreement.
    pub disagreed: Option<Ratio>,
    /// The records that disagree now.
    pub disagreements: usize,
    /// Of the tasks that agents worked on in this clone, those that a later run had to take up again.
    pub repeated: Option<Ratio>,
    /// Of the done milestones, those that the upstream does not have as done.
    pub unpushed: Option<Ratio>,
    pub grades: Grades,
    pub agents: Vec<Agent>,
    pub estimates: Option<Estimates>,
    /// Whether the clone lacks older history.
    pub shallow: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Ratio {
    pub count: usize,
    pub of: usize,
}

impl Ratio {
    fn among<T>(all: impl IntoIterator<Item = T>, counts: impl Fn(T) -> bool) -> Self {
        let add =
            |sum: Self, one| Self { count: sum.count + usize::from(counts(one)), of: sum.of + 1 };
        all.into_iter().fold(Self::default(), add)
    }
}

/// A percentage that is 0 or 100 only when it is exactly so.
impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match (self.count * 100 + self.of / 2).checked_div(self.of) {
            None => "–".into(),
            Some(0) if self.count > 0 => "<1%".into(),
            Some(100) if self.count < self.of => ">99%".into(),
            Some(percent) => format!("{percent}%"),
        })
    }
}

/// One rate in words, as every front shows it.
#[derive(Debug, Clone, Serialize)]
pub struct Measure {
    pub name: &'static str,
    pub ratio: Option<Ratio>,
    pub value: String,
    /// What was counted, or why nothing could be.
    pub basis: String,
}

impl Stats {
    pub fn measures(&self) -> [Measure; 4] {
        let measure = |name, ratio: Option<Ratio>, noun: &str, unknown: &str| Measure {
            name,
            ratio,
            value: ratio.map_or("unknown".into(), |ratio| ratio.to_string()),
            basis: ratio.map_or(unknown.into(), |ratio| {
                format!("{} of {}", ratio.count, count(ratio.of, noun))
            }),
        };
        let mut disagreed =
            measure("Records disagreed", self.disagreed, "board commit", "no history");
        if self.disagreements > 0 {
            disagreed.basis += &format!("; {} now", count(self.disagreements, "disagreement"));
        }
        [
            measure("Reopened after done", Some(self.reopened), "finished task", ""),
            disagreed,
            measure(
                "Repeated after a restart",
                self.repeated,
                "agent task",
                "no agent has run in this clone",
            ),
            measure(
                "Closed without a push",
                self.unpushed,
                "closed milestone",
                "no upstream branch",
            ),
        ]
    }
}

/// The measures of the whole board, or of one workstream. Unlike `status`, this reads the archive.
pub fn stats(project: &Project, within: Option<Id>) -> Result<Stats> {
    let wanted = |id: Id| within.is_none_or(|within| within.contains(id));
    let (milestones, disagreements, unshipped) = project.read(|board| {
        if let Some(id) = within {
            board.item(board::expect_kind(id, &[Kind::Workstream])?)?;
        }
        let milestones = board.map_milestones(within, &Shelf::ALL, |milestone| {
            let readme = &milestone.readme;
            let closed = (readme.status == Status::Done).then(|| Shipment::of(&milestone));
            Ok((closed, milestone.tasks.iter().map(Task::of).collect::<Vec<_>>()))
        })?;
        let workstreams = within.map_or_else(|| board.workstreams(), |id| Ok(vec![id]))?;
        Ok((milestones, disagreements(board, &workstreams)?, project.unpushed(board)?))
    })?;
    let (closed, tasks): (Vec<_>, Vec<_>) = milestones.into_iter().unzip();
    let (closed, tasks): (Vec<Shipment>, Vec<Task>) =
        (closed.into_iter().flatten().collect(), tasks.into_iter().flatten().collect());
    let mut history = History::walk(project, &wanted)?;
    history.follow_uncommitted(project, &closed)?;

    let was_reopened = |task: &Task| task.reopened || history.reopened.contains(&task.id);
    let finished = tasks.iter().filter(|task| !task.closing && (task.done || was_reopened(task)));
    let reopened = tasks.iter().filter(|task| was_reopened(task)).map(|task| task.id).collect();
    let unpushed = Ratio::among(&closed, |closed| unshipped.contains(&closed.id));
    let shipped = closed
        .into_iter()
        .filter(|closed| history.has_trailer(closed.id) || !unshipped.contains(&closed.id));
    let mut runs = project.runs()?.all();
    runs.retain(|run| Id::parse(&run.workstream).is_some_and(wanted));
    Ok(Stats {
        shipped: Timeline::new(shipped.map(|shipment| history.date(shipment)).collect()),
        reopened: Ratio::among(finished, was_reopened),
        disagreed: Some(history.disagreed).filter(|ratio| ratio.of > 0),
        disagreements,
        repeated: repeated(&runs, &reopened),
        unpushed: project.upstream_tip()?.map(|_| unpushed),
        grades: Grades::of(&tasks),
        agents: Agent::all(&tasks),
        estimates: Estimates::of(&tasks),
        shallow: history.shallow,
    })
}

/// The errors that `check` finds within some items, files that cannot be read aside.
fn disagreements(board: &Board, within: &[Id]) -> Result<usize> {
    let is_one = |problem: &&Problem| {
        let is_within = problem.id.is_some_and(|id| within.iter().any(|unit| unit.contains(id)));
        problem.severity == Severity::Error && problem.code != "broken-file" && is_within
    };
    Ok(check::check_within(board, within)?.iter().filter(is_one).count())
}

/// A task is repeated if an agent starts on it after an earlier run verified it, or was cut off in the middle of it.
fn repeated(runs: &[RunState], reopened: &HashSet<Id>) -> Option<Ratio> {
    let (mut worked, mut paid_for, mut repeated) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for run in runs {
        let implemented = run.attempts.iter().filter(|attempt| attempt.role == "implement");
        let items: BTreeSet<&String> = implemented.map(|attempt| &attempt.item).collect();
        let was_cut_off = run.exit.is_none_or(|exit| exit == Exit::Interrupted as i32);
        for &item in &items {
            if paid_for.remove(item) {
                repeated.insert(item);
            }
            let counts = match run.stages.get(item) {
                Some(Stage::Verified) => Id::parse(item).is_some_and(|id| !reopened.contains(&id)),
                Some(Stage::Blocked) => false,
                _ => was_cut_off,
            };
            paid_for.extend(counts.then_some(item));
        }
        worked.extend(items);
    }
    (!worked.is_empty()).then_some(Ratio { count: repeated.len(), of: worked.len() })
}
