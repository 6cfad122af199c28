//! Ending what a supervised child leaves running.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::Purpose;
use super::family::{Family, GRACE};
use super::ledger::Entry;

/// The families that pmb answers for right now.
struct Families {
    running: Vec<(Family, Purpose)>,
    /// What checks left behind while others still ran, each with its line in the ledger.
    left_behind: Vec<(Family, Option<Entry>)>,
}

fn families() -> MutexGuard<'static, Families> {
    static FAMILIES: Mutex<Families> =
        Mutex::new(Families { running: Vec::new(), left_behind: Vec::new() });
    FAMILIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends a family when it is dropped, so also if the reader of its output panics.
///
/// A daemon that one check started may be serving another. So what a check that exited by itself
/// leaves running is ended only when no other check runs.
pub(super) struct Supervision {
    family: Family,
    purpose: Purpose,
    entry: Option<Entry>,
    pub has_exited: bool,
}

impl Supervision {
    pub fn of(family: Family, purpose: Purpose, entry: Option<Entry>) -> Self {
        families().running.push((family.clone(), purpose));
        Self { family, purpose, entry, has_exited: false }
    }
}

impl Drop for Supervision {
    fn drop(&mut self) {
        let may_stay = self.has_exited && self.purpose.may_share_daemons();
        let has_survivors = may_stay && self.family.remember_members();
        if !may_stay {
            self.family.end(GRACE);
        }
        // Held while they are ended, so that no new check takes up a daemon that is about to go.
        let mut families = families();
        families.running.retain(|(family, _)| family.token != self.family.token);
        if has_survivors {
            families.left_behind.push((self.family.clone(), self.entry.take()));
        }
        if !families.running.iter().any(|(_, purpose)| purpose.may_share_daemons()) {
            for (family, _entry) in families.left_behind.drain(..) {
                family.end(GRACE);
            }
        }
    }
}

pub(super) fn kill_all() {
    let families = families();
    let running = families.running.iter().map(|(family, _)| family);
    for family in running.chain(families.left_behind.iter().map(|(family, _)| family)) {
        family.end(Duration::ZERO);
    }
}
