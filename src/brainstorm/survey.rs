//! What the board holds, cut down to what planning needs.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::board::{ANTI_GOALS, Board, Id, Item, Milestone, Shelf, Status};
use crate::error::Result;
use crate::text;

pub struct Survey {
    pub workstreams: Vec<Work>,
    /// Every milestone and note, the archive included, in board order.
    pub work: Vec<Work>,
    /// The text of DO_NOT_DO.md.
    pub anti_goals: String,
}

pub struct Work {
    pub id: Id,
    pub status: Status,
    pub title: String,
    /// A milestone's goal, or why a note matters.
    pub goal: String,
    /// Closing tasks are left out, since every milestone has the same.
    pub tasks: Vec<(Id, Status, String)>,
    pub open_tasks: usize,
    pub open_time: Duration,
    /// The scopes of its open tasks.
    pub scopes: BTreeSet<String>,
}

impl Survey {
    pub fn of(board: &Board) -> Result<Self> {
        let mut work = board
            .map_milestones(None, &Shelf::ALL, |milestone| Ok(Work::of_milestone(&milestone)))?;
        work.extend(board.map_notes(None, &Shelf::ALL, |note| Ok(Work::of(&note, "Why")))?);
        let readmes =
            board.workstreams()?.into_iter().map(|id| Ok(Work::of(&board.item(id)?, "Goal")));
        let anti_goals = text::without_bom(&board.tree().text(ANTI_GOALS)?.unwrap_or_default())
            .replace("\r\n", "\n");
        Ok(Self { workstreams: readmes.collect::<Result<_>>()?, work, anti_goals })
    }
}

impl Work {
    fn of(item: &Item, label: &str) -> Self {
        Self {
            id: item.id,
            status: item.status,
            title: item.title.clone(),
            goal: item.labelled(label).unwrap_or_default(),
            tasks: Vec::new(),
            open_tasks: 0,
            open_time: Duration::ZERO,
            scopes: BTreeSet::new(),
        }
    }

    fn of_milestone(milestone: &Milestone) -> Self {
        let own = milestone.tasks.iter().filter(|task| task.facts.closing.is_none());
        let open = || milestone.open_tasks().filter(|_| milestone.shelf() != Shelf::Done);
        Self {
            tasks: own.map(|task| (task.id, task.status, task.title.clone())).collect(),
            open_tasks: open().count(),
            open_time: crate::pm::planning::total(
                open().map(|task| task.facts.estimate.as_deref()),
            ),
            scopes: open().flat_map(|task| task.facts.scope.clone()).collect(),
            ..Self::of(&milestone.readme, "Goal")
        }
    }
}
