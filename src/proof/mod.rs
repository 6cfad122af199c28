//! Proof: running checks on a commit, and finding out whether they need its change.
//!
//! Only this module makes a grade, and it makes one only from [`Passes`], which only a run of the
//! checks can give. The steps of a proof are in `prove`.

mod check;
mod citations;
mod emptying;
mod examples;
mod grade;
mod inline;
mod manifests;
mod memory;
mod mutations;
mod outline;
mod paths;
mod probes;
mod prove;
mod red;
mod run;
mod runners;
mod split;
mod weakening;

use std::sync::Mutex;

pub use check::{Check, CheckResult, Passes, Role, Run, check_in_place};
pub use citations::{Citation, Cited};
pub use grade::{Finding, Proof, Review};
pub use paths::is_test;
pub use probes::Probes;
pub use prove::{Claim, Verdict};
pub use run::{Plan, Start};
pub use runners::is_test_gate;

use crate::board::Id;
use crate::error::Result;
use crate::workspace::{Kind, Workspace, Workspaces};
use memory::Memory;

/// Runs checks in workspaces where no agent has worked.
pub struct Prover<'a> {
    pub workspaces: Workspaces<'a>,
    kind: Kind,
    memory: Mutex<Memory>,
}

impl<'a> Prover<'a> {
    /// `kind` is that of the workspaces that it takes.
    pub fn new(workspaces: Workspaces<'a>, kind: Kind) -> Self {
        Self { workspaces, kind, memory: Mutex::default() }
    }

    pub fn workspace(&self, item: Option<Id>) -> Result<Workspace<'_>> {
        self.workspaces.take(self.kind, item)
    }

    /// Forgets the results of checks, so that a long run does not grow.
    pub fn forget(&self) {
        self.memory().clear();
    }

    fn memory(&self) -> std::sync::MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
