//! The everyday overview: what needs a person, what the runs did and cost, and how far each open milestone is.
//!
//! It runs no command, uses no network, writes nothing and leaves the archive unread.

mod beyond;
mod lease;
mod needs;
mod progress;
mod runs;

use std::time::Duration;

use serde::Serialize;

pub use lease::Lease;
pub use needs::{Need, NeedKind, split_output};
pub use progress::{Progress, Row, State};
pub use runs::{Outcome, Run, Shipped, Work, ago, dollars, tail};

use super::Summary;
use crate::board::{self, Board, Id, Kind, UNFINISHED};
use crate::config;
use crate::error::{Error, Result};
use crate::project::Project;
use crate::project::github::Pending;
use crate::runs::Runs;
use crate::tree::{Folder, LOCAL, Tree, shown};

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Overview {
    /// What waits for a person, the most pressing kind first.
    pub needs: Vec<Need>,
    /// The last run of each workstream; those in flight come first.
    pub runs: Vec<Run>,
    pub leases: Vec<Lease>,
    pub workstreams: Vec<Workstream>,
    /// The open and the blocked ones, in board order.
    pub milestones: Vec<Progress>,
    pub notes: Vec<Row>,
    /// Changes that GitHub has not been told of yet.
    pub mirror_pending: Option<Pending>,
    /// What could not be looked at.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Workstream {
    pub id: Id,
    pub title: String,
}

/// The overview of the whole board, or of one workstream or milestone.
pub fn overview(project: &Project, within: Option<Id>) -> Result<Overview> {
    must_have_board(project)?;
    let (config, bad_config) = match project.config() {
        Ok(config) => (config, None),
        Err(error) => {
            (config::Config::default(), Some(Need::broken_config(shown(config::FILE), &error)))
        }
    };
    let wanted = |id: Id| within.is_none_or(|within| within.contains(id) || id.contains(within));
    let records = project.runs().ok();
    let runs = records.as_ref().map(Runs::latest).unwrap_or_default();
    let mut runs: Vec<Run> =
        runs.into_iter().filter_map(Run::new).filter(|run| wanted(run.workstream)).collect();
    runs.sort_by_key(|run| (run.outcome != Outcome::Running, run.workstream));

    let mut overview = project.now(|now| {
        let mut overview = of_board(&now.board, within)?;
        overview.runs.clone_from(&runs);
        for run in &mut overview.runs {
            run.name_items(project, &now.board)?;
        }
        overview.warnings.clone_from(&now.warnings);
        if let Err(error) = beyond::add_shipping(&mut overview, project, now, &config, wanted) {
            overview.warnings.push(format!("what waits to be shipped is not shown: {error}"));
        }
        beyond::add_stops(&mut overview, &now.board)?;
        overview.needs.retain(|need| need.id.is_none_or(wanted));
        Ok(overview)
    })?;
    if let Some(records) = &records {
        overview.needs.iter_mut().for_each(|need| need.add_local(&records.retries()));
    }
    overview.mirror_pending = project.mirror_pending();
    overview.needs.extend(bad_config);
    overview.needs.extend(overview.mirror_pending.as_ref().and_then(Need::of_mirror));
    overview.needs.sort_by_key(|need| (need.kind, need.id));

    Ok(overview)
}

/// A live view outlasts its board. Checking out a branch that has none leaves only pmb's ignored files.
fn must_have_board(project: &Project) -> Result<()> {
    let root = project.store().root();
    let is_emptied = root.join(LOCAL).exists() && Folder::new(root).list("")?.is_empty();
    if is_emptied || !root.is_dir() {
        return Err(Error::input("no-board", format!("there is no board in {}", root.display()))
            .hint("check out a branch that has one, or make one with `pmb init`"));
    }
    Ok(())
}

/// The overview of a board that is not the checkout's, such as a commit's. Nothing in it runs or can be answered.
pub fn overview_of(board: &Board, within: Id) -> Result<Overview> {
    let within = within.milestone().unwrap_or(within.workstream());
    Ok(Overview { needs: Vec::new(), ..of_board(board, Some(within))? })
}

fn of_board(board: &Board, within: Option<Id>) -> Result<Overview> {
    let mut overview = Overview::default();
    if let Some(id) = within {
        board::expect_kind(id, &[Kind::Workstream, Kind::Milestone])?;
        board.file(id)?.ok_or_else(|| board::not_found(id))?;
    }
    for id in within.map_or_else(|| board.workstreams(), |id| Ok(vec![id.workstream()]))? {
        overview
            .workstreams
            .extend(board.file(id)?.map(|readme| Workstream { id, title: readme.title }));
    }
    let milestones = board.map_milestones(within, UNFINISHED, |milestone| {
        let progress = Progress::of(board, &milestone)?;
        let needs = Need::in_milestone(&milestone, &progress);
        Ok((progress, needs))
    })?;
    for (progress, needs) in milestones {
        overview.milestones.push(progress);
        overview.needs.extend(needs);
    }
    for (row, need) in board.map_notes(within, UNFINISHED, |note| {
        Ok((Row::new(board, &note, false), Need::of(&note, false)))
    })? {
        overview.notes.push(row);
        overview.needs.extend(need);
    }
    Ok(overview)
}

impl Overview {
    pub fn milestone(&self, id: Id) -> Option<&Progress> {
        self.milestones.get(self.position(id)?)
    }

    /// An open note, or a task of an open milestone.
    pub fn row(&self, id: Id) -> Option<&Row> {
        self.milestone(id)
            .map_or(&self.notes, |milestone| &milestone.tasks)
            .iter()
            .find(|row| row.id == id)
    }

    /// An item's state, with what runs have done to it.
    pub fn state_of(&self, item: &Summary) -> State {
        let status = self
            .milestone(item.id)
            .filter(|own| own.id == item.id)
            .map_or(item.status, |own| own.status);
        if item.unshipped {
            return State::Verified;
        }
        self.row(item.id).map_or(State::of(status, item.ready), |row| row.state)
    }

    pub fn need(&self, id: Id) -> Option<&Need> {
        self.needs.iter().find(|need| need.id == Some(id))
    }

    /// All that the runs in flight are doing now.
    pub fn working(&self) -> impl Iterator<Item = &Work> {
        self.runs.iter().flat_map(|run| &run.working)
    }

    pub fn tasks_to_go(&self) -> usize {
        self.milestones
            .iter()
            .map(|milestone| milestone.total - milestone.done - milestone.verified)
            .sum()
    }

    /// How many milestones and notes the runs shipped.
    pub fn shipped(&self) -> usize {
        self.runs.iter().map(|run| run.shipped.len()).sum()
    }

    /// How soon what is shown goes out of date though no file changes: clocks run, and leases fall silent.
    pub fn shelf_life(&self) -> Option<Duration> {
        if self.runs.iter().any(|run| run.outcome == Outcome::Running) {
            return Some(Duration::from_secs(1));
        }
        (!self.runs.is_empty() || !self.leases.is_empty()).then_some(Duration::from_secs(60))
    }

    /// What the runs cost together, once an agent's attempt has ended.
    pub fn cost(&self) -> Option<String> {
        let cost = self.runs.iter().fold(0.0, |sum, run| sum + run.cost);
        let unknown = self.runs.iter().any(|run| run.cost_unknown);
        self.runs.iter().any(|run| run.dollars().is_some()).then(|| dollars(cost, unknown))
    }

    fn position(&self, id: Id) -> Option<usize> {
        self.milestones.binary_search_by_key(&id.milestone()?, |milestone| milestone.id).ok()
    }
}
