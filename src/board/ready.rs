//! Whether a task can start, and if not, why.

use std::collections::HashSet;
use std::fmt;

use super::{Board, Dependency, Id, Item, Milestone, NotBefore, Shelf, Status};
use crate::error::Result;

/// One reason why an item is not ready.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Wait {
    /// It is not `todo`.
    Status(Status),
    /// Its milestone is not open.
    Milestone(Status),
    /// A dependency is not done. No status means that it is not on the board.
    For(Dependency, Option<Status>),
    /// A dependency is done on another milestone's branch, whose code is not on the base yet.
    Unshipped(Id),
    Until(NotBefore),
    /// A run has it in hand.
    Running,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "is {status}"),
            Self::Milestone(status) => write!(f, "is in a milestone that is {status}"),
            Self::For(issue @ Dependency::Issue { .. }, _) => {
                write!(f, "waits for {issue}, which has not been seen closed")
            }
            Self::For(dependency, None) => {
                write!(f, "waits for {dependency}, which is not on the board")
            }
            Self::For(dependency, Some(Status::Todo)) => write!(f, "waits for {dependency}"),
            Self::For(dependency, Some(status)) => {
                write!(f, "waits for {dependency}, which is {status}")
            }
            Self::Unshipped(id) => write!(f, "waits for {id}, which has not shipped"),
            Self::Running => f.write_str("is running"),
            Self::Until(date) => write!(f, "waits until {date}"),
        }
    }
}

impl Board<'_> {
    /// Ready means `todo`, in an open milestone, with every dependency done.
    pub fn is_ready(&self, milestone: &Milestone, task: &Item) -> Result<bool> {
        // Most tasks wait for a sibling, and then nothing outside the milestone need be read.
        let is_held_here =
            || task.awaited().filter_map(|id| milestone.task(id)).any(|it| !it.status.is_closed());
        Ok(task.status == Status::Todo
            && !is_held_here()
            && self.waits(Some(milestone), task)?.is_empty())
    }

    /// All that holds a task or a note back.
    pub fn waits(&self, milestone: Option<&Milestone>, item: &Item) -> Result<Vec<Wait>> {
        let mut waits = Vec::new();
        waits.extend((item.status != Status::Todo).then_some(Wait::Status(item.status)));
        if item.status == Status::Todo && self.is_running(item.id) {
            waits.push(Wait::Running);
        }
        let readme = milestone.map(|milestone| &milestone.readme);
        waits.extend(
            readme
                .filter(|readme| readme.place.shelf != Shelf::Open || readme.flaw.is_some())
                .map(|readme| Wait::Milestone(readme.status)),
        );
        let holders = || [item].into_iter().chain(readme);
        waits.extend(
            holders()
                .filter_map(|holder| holder.facts.not_before)
                .filter(|time| !time.has_come(self.today()))
                .map(Wait::Until),
        );
        for dependency in holders().flat_map(|holder| &holder.facts.depends_on) {
            let status = match dependency {
                Dependency::Item(id) => match milestone.and_then(|milestone| milestone.task(*id)) {
                    Some(sibling) => Some(sibling.status),
                    None => self.status(*id)?,
                },
                Dependency::Issue { .. } => self
                    .closed_issues
                    .contains(&dependency.to_string().to_lowercase())
                    .then_some(Status::Done),
                Dependency::Unknown(_) => None,
            };
            if let Some(id) = dependency.id()
                && id.unit() != item.id.unit()
                && self.is_unshipped(id)
            {
                waits.push(Wait::Unshipped(id));
            }
            let ignored = status == Some(Status::Dropped) && item.facts.closing.is_some();
            waits.extend(
                (status != Some(Status::Done) && !ignored)
                    .then(|| Wait::For(dependency.clone(), status)),
            );
        }
        if let Some(milestone) = milestone.filter(|milestone| {
            item.is_closeout() && milestone.closeout().is_some_and(|last| last.id == item.id)
        }) {
            let named: HashSet<Id> = item.awaited().chain([item.id]).collect();
            let unnamed = |other: &&Item| !named.contains(&other.id);
            waits.extend(
                milestone
                    .open_tasks()
                    .filter(unnamed)
                    .map(|other| Wait::For(Dependency::Item(other.id), Some(other.status))),
            );
        }
        Ok(waits)
    }
}
