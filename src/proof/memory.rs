//! What one command of pmb has seen its checks do.

use std::collections::{HashMap, HashSet};

use super::Check;
use crate::git::TreeId;
use crate::verify::Outcome;

type Key = (Option<String>, String);

#[derive(Default)]
pub(super) struct Memory {
    /// By the code that they passed on.
    passes: HashMap<(TreeId, Key), Outcome>,
    /// Whether a check passed when it last ran alone, by the whole tree and whether it was cold.
    alone: HashMap<(TreeId, bool, Key), bool>,
    flaky: HashSet<Key>,
    /// The checks that were found to need a change, by the code without it and its tests.
    pub needed: HashSet<(TreeId, Key)>,
}

impl Memory {
    pub fn pass(&self, code: TreeId, check: &Check) -> Option<&Outcome> {
        self.passes.get(&(code, check.key()))
    }

    /// Returns whether this outcome is the one that shows the check to be flaky.
    pub fn record(
        &mut self,
        tree: TreeId,
        code: TreeId,
        is_cold: bool,
        check: &Check,
        outcome: &Outcome,
    ) -> bool {
        if outcome.passed {
            self.passes.insert((code, check.key()), outcome.clone());
        } else {
            self.passes.remove(&(code, check.key()));
        }
        if !outcome.ran_alone {
            return false;
        }
        let before = self.alone.insert((tree, is_cold, check.key()), outcome.passed);
        before == Some(!outcome.passed) && self.flaky.insert(check.key())
    }

    /// Forgets all but which checks are flaky.
    pub fn clear(&mut self) {
        *self = Self { flaky: std::mem::take(&mut self.flaky), ..Self::default() };
    }

    pub fn is_flaky(&self, check: &Check) -> bool {
        self.flaky.contains(&check.key())
    }
}
