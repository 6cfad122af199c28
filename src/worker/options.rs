//! What a run is asked to do.

use super::machine::Rules;
use crate::board::{self, Board, Id, Kind};
use crate::config::{Config, ShipMode};
use crate::error::{Error, Result};
use crate::text;
use crate::workspace::Home;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// None means all.
    pub workstreams: Vec<Id>,
    /// If not empty, only these milestones, tasks and notes are worked on.
    pub only: Vec<Id>,
    pub jobs: Option<usize>,
    /// Stop after shipping this many.
    pub milestones: Option<usize>,
    pub ship: Option<ShipMode>,
    /// Go on to later milestones when one needs a person.
    pub keep_going: bool,
    /// Work the inbox too.
    pub notes: bool,
    /// Sleep through usage limits and other clones' leases.
    pub wait: bool,
    /// When there is nothing to do, sleep until there is.
    pub watch: bool,
    /// Close out and ship what is finished, and start no task.
    pub ship_only: bool,
    /// Where the workspaces go, if not to the usual place.
    pub home: Option<Home>,
}

impl Options {
    pub fn new(workstream: Id) -> Self {
        Self { workstreams: vec![workstream], ..Self::default() }
    }

    /// For `pmb ship`.
    pub fn shipping(id: Id, ship: Option<ShipMode>) -> Result<Self> {
        let id = board::expect_kind(id, &[Kind::Milestone, Kind::Note])?;
        if ship == Some(ShipMode::Hold) {
            return Err(Error::input("usage", "`pmb ship` sends what is held, and cannot hold it")
                .hint(format!(
                    "run `pmb loop-worker {} --only {id} --ship hold`",
                    id.workstream()
                )));
        }
        Ok(Self { only: vec![id], ship, ship_only: true, ..Self::new(id.workstream()) })
    }

    /// The command that asks for the same.
    pub(super) fn command_line(&self) -> String {
        let mut words = vec!["pmb".to_owned()];
        let only = self.only.iter().map(Id::to_string);
        if self.ship_only {
            words.push("ship".into());
            words.extend(only);
        } else {
            words.push("loop-worker".into());
            words.extend(self.workstreams.iter().map(Id::to_string));
            words.extend(self.workstreams.is_empty().then(|| "--all".into()));
            words.extend(only.map(|id| format!("--only {id}")));
        }
        words.extend(self.jobs.map(|jobs| format!("--jobs {jobs}")));
        words.extend(self.milestones.map(|most| format!("--milestones {most}")));
        let mode = self.ship.as_ref().and_then(clap::ValueEnum::to_possible_value);
        words.extend(mode.map(|mode| format!("--ship {}", mode.get_name())));
        let flags = [
            ("--keep-going", self.keep_going),
            ("--notes", self.notes),
            ("--wait", self.wait),
            ("--watch", self.watch),
        ];
        words.extend(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.into()));
        words.join(" ")
    }

    pub(super) fn validate(&self) -> Result<()> {
        for &id in &self.workstreams {
            board::expect_kind(id, &[Kind::Workstream]).map_err(|error| {
                error.hint(format!("run `pmb loop-worker {} --only {id}`", id.workstream()))
            })?;
        }
        let is_outside =
            |id: &&Id| !self.workstreams.is_empty() && !self.workstreams.contains(&id.workstream());
        let Some(id) = self.only.iter().find(is_outside) else { return Ok(()) };
        let message =
            format!("--only names {id}, which is not in {}", text::commas(&self.workstreams));
        Err(Error::input("usage", message).hint(format!("name {} too", id.workstream())))
    }

    /// The workstreams to work on, by number.
    pub(super) fn workstreams_of(&self, board: &Board) -> Result<Vec<Id>> {
        let mut ids = if self.workstreams.is_empty() {
            board.workstreams()?
        } else {
            self.workstreams.clone()
        };
        ids.retain(|id| self.reaches(*id));
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    pub(super) fn rules(&self, config: &Config) -> Rules {
        let jobs = self.jobs.unwrap_or(config.jobs).max(1);
        Rules { jobs, milestones: self.milestones, keep_going: self.keep_going }
    }

    pub(super) fn waits(&self) -> bool {
        self.wait || self.watch
    }

    /// Whether this item itself is to be worked on.
    pub(super) fn includes(&self, id: Id) -> bool {
        self.only.is_empty() || self.only.iter().any(|only| only.contains(id))
    }

    /// Whether anything within it is.
    pub(super) fn reaches(&self, id: Id) -> bool {
        self.includes(id) || self.only.iter().any(|only| id.contains(*only))
    }
}

pub(super) fn no_workstream() -> Error {
    Error::input("not-found", "there is no workstream to work on")
        .hint("`pmb list` shows the workstreams, and `pmb pm new workstream` makes one")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(text: &str) -> Id {
        Id::parse(text).unwrap()
    }

    #[test]
    fn the_command_line_asks_for_the_same_run() {
        let night = Options { ship: Some(ShipMode::Hold), watch: true, ..Options::default() };
        assert_eq!(night.command_line(), "pmb loop-worker --all --ship hold --watch");
        let note = Options { only: vec![id("w1/002")], ..Options::new(id("w1")) };
        assert_eq!(note.command_line(), "pmb loop-worker w1 --only w1/002");
        assert_eq!(Options::shipping(id("w1/m2"), None).unwrap().command_line(), "pmb ship w1/m2");
    }

    #[test]
    fn naming_a_task_reaches_its_milestone_and_does_not_include_it() {
        let options = Options { only: vec![id("w1/m1/t002")], ..Options::new(id("w1")) };
        assert!(options.includes(id("w1/m1/t002")) && options.reaches(id("w1/m1")));
        assert!(!options.includes(id("w1/m1")) && !options.reaches(id("w1/m2")));
    }
}
