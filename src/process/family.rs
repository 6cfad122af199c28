//! Finding and ending a child with all that it started.
//!
//! A process belongs to a family if it inherited the family's mark in its environment, or if its parent or the
//! leader of its process group belongs. So neither `setsid` nor `env -i` leaves the family.

use std::collections::HashSet;

use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::table::{self, Process};

/// The time between SIGTERM and SIGKILL.
pub(super) const GRACE: Duration = Duration::from_secs(2);

/// How long to wait for a killed process that is stuck in the kernel.
const PATIENCE: Duration = Duration::from_secs(5);

/// A pid and its start time, which a later process with the same pid does not share.
pub(super) type Identity = (i32, u64);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Family {
    pub token: String,
    /// The child that pmb started, if it is known.
    pub head: Option<Identity>,
    /// Members that were seen earlier, since a parent's death cuts the link to its children.
    seen: HashSet<Identity>,
}

impl Family {
    pub fn new(token: String, head: Option<Identity>) -> Self {
        Self { token, head, seen: head.into_iter().collect() }
    }

    /// Notes who belongs now, so that they can be ended later. Returns whether any is alive.
    pub fn remember_members(&mut self) -> bool {
        let mut seen = self.seen.clone();
        let living = self.living_members(&mut seen);
        self.seen = seen;
        !living.is_empty()
    }

    /// The token is in the variable's name, so that a pmb within a pmb adds a mark and replaces none.
    pub fn mark(token: &str) -> String {
        format!("PMB_CHILD_{token}")
    }

    /// Returns when no member is left, with the number that it found.
    pub fn end(&self, grace: Duration) -> usize {
        let began = Instant::now();
        let mut known = self.seen.clone();
        let mut signalled = HashSet::new();
        let mut pause = Duration::from_millis(1);
        loop {
            let members = self.living_members(&mut known);
            if members.is_empty() || began.elapsed() > grace + PATIENCE {
                return signalled.len();
            }
            let late = began.elapsed() >= grace;
            let mut reachable = false;
            for pid in members.iter().filter_map(|member| Pid::from_raw(member.pid)) {
                let first = signalled.insert(pid);
                reachable |= match (late, first) {
                    (true, _) => kill_process(pid, Signal::KILL),
                    (false, true) => kill_process(pid, Signal::TERM),
                    // A stopped process must run to act on SIGTERM.
                    (false, false) => kill_process(pid, Signal::CONT),
                } != Err(rustix::io::Errno::PERM);
            }
            if !reachable {
                return signalled.len();
            }
            thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(50));
        }
    }

    /// `ps` may give no start time for a child that has exited, but its pid is still its own.
    fn is_unreaped_head(&self, process: &Process) -> bool {
        self.head.is_some_and(|(pid, _)| pid == process.pid)
            && process.started == 0
            && u32::try_from(process.parent) == Ok(std::process::id())
    }

    /// Adds all that it finds to `known`.
    fn living_members(&self, known: &mut HashSet<Identity>) -> Vec<Process> {
        let mut others =
            table::list(&Self::mark(&self.token), self.head.map_or(0, |(_, started)| started));
        others.retain(|process| u32::try_from(process.pid) != Ok(std::process::id()));
        let mut pids = HashSet::new();
        let mut members = Vec::new();
        loop {
            let belongs = |process: &mut Process| {
                process.marked
                    || process.identities().any(|identity| known.contains(&identity))
                    || (!process.alive && self.is_unreaped_head(process))
                    || pids.contains(&process.parent)
                    || pids.contains(&process.group)
            };
            let found: Vec<Process> = others.extract_if(.., belongs).collect();
            if found.is_empty() {
                return members;
            }
            pids.extend(found.iter().map(|process| process.pid));
            known.extend(found.iter().map(|process| (process.pid, process.started)));
            members.extend(found.into_iter().filter(|process| process.alive));
        }
    }
}
