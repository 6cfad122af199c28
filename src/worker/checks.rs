//! Running the commands that decide, on a commit's own tree.

use super::Event;
use super::session::{Session, locked};
use crate::board::{Id, Passed};
use crate::config::{Config, Step};
use crate::error::Result;
use crate::git::Oid;
use crate::ship::Worktree;
use crate::tree::path;
use crate::verify::{self, Checker, Outcome, Slots};
use crate::{markdown, text};

/// A command that must pass, and the item that it is run for.
#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    pub id: Id,
    pub step: Step,
    pub gate: bool,
}

impl Check {
    pub fn own(id: Id, commands: &[String]) -> Vec<Self> {
        commands.iter().map(|command| Self { id, step: Step::new(command), gate: false }).collect()
    }

    pub fn passed(&self, red_before: Option<bool>) -> Passed {
        Passed { command: self.step.run.clone(), gate: self.gate, red_before }
    }
}

/// A command that did not pass.
#[derive(Debug, Clone)]
pub struct Failed {
    pub id: Id,
    pub outcome: Outcome,
}

impl Failed {
    /// As Markdown whose first line can stand alone.
    pub fn describe(&self) -> String {
        let Outcome { command, end, tail, .. } = &self.outcome;
        let first = format!("{} failed ({end})", markdown::code(&text::one_line(command)));
        if tail.trim().is_empty() {
            first
        } else {
            format!("{first}\n\n{}", markdown::fenced(tail))
        }
    }
}

/// Whether a pass from earlier in this run counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Trusted,
    Ignored,
    /// Nor does anything count that earlier checks left in the worktree, such as what they built.
    Wiped,
}

impl Session<'_> {
    /// The files outside the board that differ, from the project folder.
    pub fn changed_here(&self, old: Oid, new: Oid) -> Result<Vec<String>> {
        Ok(self
            .repo
            .changed_paths(self.code(old)?, self.code(new)?)?
            .iter()
            .map(|file| self.here(file))
            .collect())
    }

    /// A path of the repository, from the project folder.
    pub fn here(&self, file: &str) -> String {
        path::relative(&self.project.board_path(), file)
    }

    /// The gates that a change from `old` to `new` calls for.
    pub fn gates(&self, config: &Config, id: Id, old: Oid, new: Oid) -> Result<Vec<Check>> {
        let changed = if config.gates.iter().any(|gate| !gate.when.is_empty()) {
            self.changed_here(old, new)?
        } else {
            Vec::new()
        };
        let due = config.gates.iter().filter_map(|gate| {
            verify::applies(gate, &changed)
                .map(|due| due.then(|| Check { id, step: gate.clone(), gate: true }))
                .transpose()
        });
        due.collect()
    }

    /// Runs checks on a commit in a clean worktree, and gives those that fail. Gates do not run once an item's own check has failed.
    pub fn check(&self, commit: Oid, checks: &[Check], memory: Memory) -> Result<Vec<Failed>> {
        self.check_as(commit, checks, memory, false)
    }

    /// Whether each of a task's own checks fails without its work.
    pub fn red_before(&self, commit: Oid, checks: &[Check]) -> Result<Vec<bool>> {
        let failed = self.check_as(commit, checks, Memory::Trusted, true)?;
        Ok(checks
            .iter()
            .map(|check| failed.iter().any(|failed| failed.outcome.command == check.step.run))
            .collect())
    }

    fn check_as(
        &self,
        commit: Oid,
        checks: &[Check],
        memory: Memory,
        before: bool,
    ) -> Result<Vec<Failed>> {
        let code = self.code(commit)?;
        let key = |check: &Check| (code, format!("{:?} {}", check.step.dir, check.step.run));
        let mut seen = std::collections::HashSet::new();
        let due: Vec<&Check> = checks.iter().filter(|check| seen.insert(key(check))).collect();
        // All or none, since one command may build what the next one reads.
        let remembered = memory == Memory::Trusted
            && due.iter().all(|check| locked(&self.passes).contains(&key(check)));
        let Some(mut previous) = due.first().copied().filter(|_| !remembered) else {
            return Ok(Vec::new());
        };
        let worktree = self.clean_rooms.take()?;
        if let Some(failed) = self.prepare(&worktree, previous.id, commit, commit)? {
            return Ok(vec![failed]);
        }
        if memory == Memory::Wiped {
            worktree.wipe(commit)?;
        }
        let mut failures = Vec::new();
        for check in due {
            if check.gate && !failures.is_empty() {
                break;
            }
            // What one item's checks did to tracked files is not what the next one's, or the gates, are to judge.
            if (previous.id, previous.gate) != (check.id, check.gate) {
                worktree.restore()?;
            }
            previous = check;
            match self.run_step(&worktree, check.id, &check.step, before)? {
                Some(failed) => {
                    locked(&self.passes).remove(&key(check));
                    failures.push(failed);
                }
                None => drop(locked(&self.passes).insert(key(check))),
            }
        }
        Ok(failures)
    }

    pub fn checker(&self, worktree: &Worktree) -> Checker {
        Checker::new(worktree.project_dir(), &self.config.limits)
            .ledger(self.ledger.clone())
            .cancel(self.cancel.clone())
    }

    /// Runs one command, once the repository's other loops leave room for it.
    pub fn run_step(
        &self,
        worktree: &Worktree,
        id: Id,
        step: &Step,
        before: bool,
    ) -> Result<Option<Failed>> {
        let cores = || std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2));
        let slots = Slots::new(
            self.repo.common_dir.join("pmb/check-slots"),
            self.config.check_jobs.unwrap_or_else(cores),
        );
        let outcome = self.checker(worktree).slots(slots).run(step)?;
        self.emit(Event::Check {
            id,
            command: step.run.clone(),
            passed: outcome.passed,
            before,
            seconds: outcome.took.as_secs_f64(),
        });
        Ok((!outcome.passed).then_some(Failed { id, outcome }))
    }
}
