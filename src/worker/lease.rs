//! A milestone or note that this run holds: its branch, and what is known of its tasks.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use super::attempt::History;
use super::closeout::Closing;
use super::machine::{Plan, Standing};
use super::pull::{self, Rework};
use super::tools::Tools;
use super::unit::Unit;
use super::withdrawal::Sight;
use super::{Halt, locked};
use crate::board::Id;
use crate::error::Result;
use crate::git::{CommitId, TreeId, Treeish};
use crate::runs::Entry;
use crate::ship::Branch;

pub struct Lease<'a> {
    pub tools: Tools<'a>,
    pub id: Id,
    branch: Mutex<Branch<'a>>,
    /// The branch's, where it can be read while a push holds the branch.
    tip: Mutex<CommitId>,
    writing: Mutex<()>,
    pub histories: Mutex<HashMap<Id, History>>,
    pub closing: Mutex<Closing>,
    /// What the first catching up has to do.
    pub arrival: Mutex<Option<Arrival>>,
}

pub struct Arrival {
    pub rework: Option<Rework>,
}

/// The right to add to the branch. Nobody else changes its files meanwhile.
pub struct Pen<'p, 'a> {
    pub lease: &'p Lease<'a>,
    _turn: MutexGuard<'p, ()>,
}

impl<'a> Lease<'a> {
    pub fn new(tools: Tools<'a>, branch: Branch<'a>, rework: Option<Rework>) -> Self {
        let id = branch.id;
        tools.reporter.record(id, Entry::MilestoneTaken { milestone: id.to_string() });
        Self {
            tools,
            id,
            tip: Mutex::new(branch.tip),
            branch: Mutex::new(branch),
            writing: Mutex::default(),
            histories: Mutex::default(),
            closing: Mutex::default(),
            arrival: Mutex::new(Some(Arrival { rework })),
        }
    }

    pub fn tip(&self) -> CommitId {
        *locked(&self.tip)
    }

    pub fn with_branch<T>(&self, act: impl FnOnce(&mut Branch<'a>) -> T) -> T {
        let mut branch = locked(&self.branch);
        let result = act(&mut branch);
        *locked(&self.tip) = branch.tip;
        for notice in branch.notices() {
            self.tools.reporter.notice(notice);
        }
        result
    }

    /// As the branch has it.
    pub fn unit(&self) -> Result<Unit> {
        self.tools.boards.unit(self.tip(), self.id)
    }

    /// As it stands now, with what the branch has not taken in yet.
    pub fn sight(&self) -> Result<Sight, Halt> {
        Sight::of(self.tools, self.id, Some(self.tip()), || self.tools.base.tip())
    }

    pub fn plan(&self) -> Result<Plan> {
        match self.sight() {
            Ok(sight) => sight.plan(self.tools, self.id),
            Err(Halt::Error(error)) => Err(error),
            Err(_) => Ok(Plan { standing: Standing::Withdrawn, ..Plan::default() }),
        }
    }

    pub fn pen(&self) -> Pen<'_, 'a> {
        Pen { lease: self, _turn: locked(&self.writing) }
    }

    /// Commits what `edit` makes of the branch's tip, and pushes that.
    pub fn write(
        &self,
        message: &str,
        edit: impl FnOnce(CommitId) -> Result<TreeId>,
    ) -> Result<()> {
        let pen = self.pen();
        let tree = edit(self.tip())?;
        if tree == self.tools.repo.tree_id(self.tip())? {
            return Ok(());
        }
        pen.commit(tree, None, message)?;
        drop(pen);
        self.publish()
    }

    /// Pushes what is new, so that any clone can resume from it.
    pub fn publish(&self) -> Result<()> {
        let complaint = self.with_branch(Branch::publish)?;
        self.unless_pushed(complaint);
        Ok(())
    }

    fn unless_pushed(&self, complaint: Option<String>) {
        if let Some(complaint) = complaint {
            let name = self.tools.base.branch_of(self.id);
            let message =
                format!("{name} is not pushed; its work is safe in this clone:\n{complaint}");
            self.tools.reporter.notice(message);
        }
    }

    /// Lets the lease go, so that any clone can go on at once.
    pub fn release(&self) -> Result<()> {
        let released = self.with_branch(Branch::release);
        self.tools.reporter.record(self.id, Entry::MilestoneReleased);
        self.tools.lane.prover.forget();
        self.tools.repo.empty_cache();
        self.unless_pushed(released?);
        pull::update_draft(self)
    }
}

impl Pen<'_, '_> {
    /// Adds a commit here, and pushes nothing. `merged` is its second parent.
    pub fn commit(
        &self,
        tree: impl Into<Treeish>,
        merged: Option<CommitId>,
        message: &str,
    ) -> Result<()> {
        self.lease.with_branch(|branch| branch.commit(tree, merged, message))
    }
}
