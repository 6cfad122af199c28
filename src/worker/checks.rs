//! Which checks a change has to pass.

use super::unit::Unit;
use crate::board::{Id, Item, Status};
use crate::config::{self, Config, Step};
use crate::error::Result;
use crate::git::CommitId;
use crate::project::Project;
use crate::proof::Check;
use crate::ship::Base;
use crate::tree::{Folder, Tree};
use crate::workspace::Source;

#[derive(Clone, Copy)]
pub struct Checks<'a> {
    pub base: &'a Base<'a>,
    pub config: &'a Config,
    pub source: &'a Source,
}

impl Checks<'_> {
    /// A task's own checks, and the gates for its change.
    pub fn for_task(self, task: &Item, old: CommitId, new: CommitId) -> Result<Vec<Check>> {
        let mut checks = Check::own(task.id, &task.facts.verify);
        checks.extend(self.due(&self.config.gates, task.id, old, new)?);
        Ok(checks)
    }

    /// Every done task's `verify`, the milestone's own, and the gates.
    pub fn for_closeout(self, unit: &Unit, base: CommitId, tip: CommitId) -> Result<Vec<Check>> {
        let mut checks = Vec::new();
        for item in unit.items().filter(|item| item.status != Status::Dropped) {
            checks.extend(Check::own(item.id, &item.facts.verify));
        }
        checks.extend(self.gates_for_ship(unit.id(), base, tip)?);
        Ok(checks)
    }

    /// A ship must pass the gates that the run began with, and any that the base has gained since.
    pub fn gates_for_ship(self, id: Id, base: CommitId, tip: CommitId) -> Result<Vec<Check>> {
        let mut gates = self.config.gates.clone();
        let latest = Project::config_in(&self.base.project.tree_at(self.base.tip()?)?)?;
        gates.extend(latest.gates.into_iter().filter(|gate| !self.config.gates.contains(gate)));
        self.due(&gates, id, base, tip)
    }

    fn due(self, gates: &[Step], id: Id, old: CommitId, new: CommitId) -> Result<Vec<Check>> {
        let changed = self.source.repo.changed_paths(old, new)?;
        let changed: Vec<String> = changed.iter().map(|file| self.source.relative(file)).collect();
        Check::gates(id, gates, Some(&changed))
    }
}

/// The base's configuration, unless the user has changed theirs and not pushed it.
pub fn config_at(base: &Base, tip: CommitId) -> Result<Config> {
    let project = base.project;
    let fork = base.repo.merge_base(base.checkout.head()?, tip)?.unwrap_or(tip);
    let text = |tree: &dyn Tree| {
        tree.text(config::FILE).map(|text| text.map(|text| text.replace("\r\n", "\n")))
    };
    if text(&Folder::new(project.store().root()))? == text(&project.tree_at(fork)?)? {
        Project::config_in(&project.tree_at(tip)?)
    } else {
        project.config()
    }
}
