//! Checks, and what came of running them.

use std::time::Duration;

use crate::board::{Id, Passed};
use crate::config::Step;
use crate::error::Result;
use crate::git::TreeId;
use crate::process::Purpose;
use crate::verify::{self, Outcome, Runner};

/// A command that must pass.
#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    /// The item that it is run for.
    pub item: Option<Id>,
    pub step: Step,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// An item's `verify`.
    Own,
    Gate,
    /// A step of the setup. It shows only when it fails.
    Setup,
}

impl Check {
    pub fn own(item: impl Into<Option<Id>>, commands: &[String]) -> Vec<Self> {
        let item = item.into();
        commands
            .iter()
            .map(|command| Self { item, step: Step::new(command), role: Role::Own })
            .collect()
    }

    /// The gates that a change to the paths `changed` calls for; all of them if that is not known.
    pub fn gates(
        item: impl Into<Option<Id>>,
        gates: &[Step],
        changed: Option<&[String]>,
    ) -> Result<Vec<Self>> {
        let item = item.into();
        let mut due = Vec::new();
        for gate in gates {
            if changed.map_or(Ok(true), |changed| verify::applies(gate, changed))? {
                due.push(Self { item, step: gate.clone(), role: Role::Gate });
            }
        }
        Ok(due)
    }

    /// What makes two checks the same run.
    pub(super) fn key(&self) -> (Option<String>, String) {
        (self.step.dir.clone(), self.step.run.clone())
    }
}

#[derive(Debug, Clone)]
pub struct CheckResult {
    pub check: Check,
    pub outcome: Outcome,
}

/// The checks that ran on one tree, each with its outcome.
#[derive(Debug, Clone)]
pub struct Run {
    /// `None` for the user's checkout.
    pub(super) tree: Option<TreeId>,
    pub(super) results: Vec<CheckResult>,
}

/// A run in which every check passed.
#[derive(Debug, Clone)]
pub struct Passes(pub(super) Run);

impl Run {
    pub fn results(&self) -> &[CheckResult] {
        &self.results
    }

    pub fn failures(&self) -> impl Iterator<Item = &CheckResult> {
        self.results.iter().filter(|result| !result.outcome.passed)
    }

    /// The run as a whole, or else the checks that failed, of which there is then at least one.
    pub fn passes(self) -> Result<Passes, Vec<CheckResult>> {
        let failures: Vec<CheckResult> = self.failures().cloned().collect();
        if failures.is_empty() { Ok(Passes(self)) } else { Err(failures) }
    }
}

impl Passes {
    /// The tree that was checked; `None` for the user's checkout.
    pub fn tree(&self) -> Option<TreeId> {
        self.0.tree
    }

    pub(super) fn checks(&self) -> Vec<Check> {
        self.0.results.iter().map(|result| result.check.clone()).collect()
    }

    /// How long a check took.
    pub(super) fn took(&self, check: &Check) -> Duration {
        let same = self.0.results.iter().find(|result| result.check.key() == check.key());
        same.map_or(Duration::ZERO, |result| result.outcome.took)
    }

    /// As evidence lists them. `is_red` says whether an item's own check failed without the code.
    pub(super) fn listed(&self, is_red: impl Fn(&Check) -> Option<bool>) -> Vec<Passed> {
        let mut listed = Vec::new();
        for CheckResult { check, .. } in &self.0.results {
            let gate = check.role == Role::Gate;
            let passed = Passed {
                command: check.step.run.clone(),
                gate,
                red_before: is_red(check).filter(|_| !gate),
            };
            if !listed.contains(&passed) {
                listed.push(passed);
            }
        }
        listed
    }
}

/// Runs every check where `runner` is, on the files as they are. `starting` hears of each command.
pub fn check_in_place(runner: &Runner, checks: &[Check], starting: &dyn Fn(&str)) -> Result<Run> {
    let mut results = Vec::new();
    for check in checks {
        starting(&check.step.run);
        results.push(CheckResult {
            check: check.clone(),
            outcome: runner.run(Purpose::Check, &check.step)?,
        });
    }
    Ok(Run { tree: None, results })
}
