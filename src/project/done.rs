//! Proving an item in the checkout. The commands run before the board is locked.

use serde::Serialize;

use super::{Changed, Mode, Project};
use crate::board::{self, Board, Evidence, Grade, Id, Item, Kind, Passed, Status};
use crate::config::{Config, Step};
use crate::error::{Error, Result};
use crate::pm::Operation;
use crate::verify::Checker;

/// Which commands a request may run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// As the files have them: a person asks.
    WorkingTree,
    /// Only as they stand committed at HEAD: an agent asks, who could have written them a moment ago.
    Committed,
}

/// A request to close an item as done.
#[derive(Debug, Clone)]
pub struct Done {
    pub id: Id,
    /// Somebody's word. It is needed where no check runs.
    pub evidence: Option<String>,
    pub skip_verify: bool,
    pub trust: Trust,
}

/// The checks of an item, as they ran.
#[derive(Debug, Clone, Serialize)]
pub struct Verified {
    pub id: Id,
    pub passed: bool,
    pub checks: Vec<Ran>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Ran {
    pub command: String,
    pub gate: bool,
    pub passed: bool,
    /// Such as `exit 1`.
    pub result: String,
    /// The end of what it printed.
    pub output: String,
}

/// A command that decides, and whether it is a gate.
type Check = (Step, bool);

impl Project {
    /// Runs the item's `verify` and the gates, and closes it if all pass. `starting` hears of each command.
    pub fn done(&self, request: &Done, mode: Mode, starting: &dyn Fn(&str)) -> Result<Changed> {
        let (id, config) =
            (board::expect_kind(request.id, &[Kind::Task, Kind::Milestone, Kind::Note])?, self.config()?);
        let (item, mut checks) = self.read(|board| checks_of(board, id, &config, false))?;
        let word = request.evidence.clone().filter(|word| !word.trim().is_empty());
        if request.skip_verify || item.status.is_closed() {
            checks.clear();
        }
        let proven = !checks.is_empty() && !item.facts.verify.is_empty();
        if !proven && word.is_none() && !item.status.is_closed() {
            let why = if request.skip_verify { "its checks are skipped" } else { "it has no `verify`" };
            return Err(Error::refused("no-evidence", format!("nothing proves {id}: {why}"))
                .hint("say what shows that it is done with --evidence TEXT"));
        }
        if request.trust == Trust::Committed && !item.status.is_closed() && !request.skip_verify {
            self.must_be_committed(id, &checks)?;
        }
        let mut evidence =
            Evidence { summary: word, ..Evidence::new(if proven { Grade::Verified } else { Grade::Attested }) };
        if mode == Mode::Apply
            && let Some(failed) =
                self.run_checks(id, &checks, &config, starting)?.checks.into_iter().find(|ran| !ran.passed)
        {
            let message =
                format!("{id} is not done: `{}` failed ({})\n{}", failed.command, failed.result, failed.output);
            return Err(
                Error::refused("check-failed", message.trim_end()).hint("make it pass and run the same command again")
            );
        }
        evidence.checks = checks
            .iter()
            .map(|(step, gate)| Passed { command: step.run.clone(), gate: *gate, red_before: None })
            .collect();
        let contract = (!checks.is_empty()).then(|| item.contract());
        let mut changed = self.perform(&Operation::Done { id, evidence, contract }, mode)?;
        if mode == Mode::DryRun && !checks.is_empty() {
            changed.warnings.push("a dry run runs no check; this is the plan if all of them pass".into());
        }
        Ok(changed)
    }

    /// Runs an item's `verify` and the gates, and changes nothing. For a milestone, those of its done tasks run too.
    pub fn verify(&self, id: Id, starting: &dyn Fn(&str)) -> Result<Verified> {
        let config = self.config()?;
        let (_, checks) = self.read(|board| {
            checks_of(board, board::expect_kind(id, &[Kind::Task, Kind::Milestone, Kind::Note])?, &config, true)
        })?;
        if checks.is_empty() {
            return Err(Error::refused("no-check", format!("{id} has no `verify`, and the project has no gates"))
                .hint(format!("give it one with `pmb pm set {id} verify COMMAND`")));
        }
        self.run_checks(id, &checks, &config, starting)
    }

    fn run_checks(&self, id: Id, checks: &[Check], config: &Config, starting: &dyn Fn(&str)) -> Result<Verified> {
        let checker = Checker::new(&self.dir, &config.limits);
        let mut ran = Vec::new();
        for (step, gate) in checks {
            crate::process::watch_interrupts();
            starting(&step.run);
            let outcome = checker.run(step)?;
            ran.push(Ran {
                command: outcome.command,
                gate: *gate,
                passed: outcome.passed,
                result: outcome.end.to_string(),
                output: outcome.tail,
            });
        }
        Ok(Verified { id, passed: ran.iter().all(|ran| ran.passed), checks: ran })
    }

    fn must_be_committed(&self, id: Id, checks: &[Check]) -> Result<()> {
        let head = self.repo()?.and_then(|repo| repo.tip("HEAD")).map(|head| self.tree_at(head)).transpose()?;
        let committed = match &head {
            Some(tree) => {
                let (board, config) = (Board::new(tree), Self::config_in(tree)?);
                checks_of(&board, id, &config, true)
                    .map(|(_, checks)| checks)
                    .unwrap_or_else(|_| gates(&config).collect())
            }
            None => Vec::new(),
        };
        let own_at_head = head
            .as_ref()
            .and_then(|tree| Board::new(tree).file(id).ok()?)
            .map(|item| item.facts.verify)
            .unwrap_or_default();
        let readme_at_head = head
            .as_ref()
            .and_then(|tree| Board::new(tree).file(id.milestone()?).ok()?)
            .map(|item| item.facts.verify)
            .unwrap_or_default();
        let added = checks.iter().find(|check| !committed.contains(check) && !readme_at_head.contains(&check.0.run));
        let removed =
            committed.iter().find(|check| !checks.contains(check) && (check.1 || own_at_head.contains(&check.0.run)));
        match added.or(removed) {
            Some((step, _)) => {
                let message =
                    format!("the checks of {id} differ from those committed at HEAD (`{}`), so none was run", step.run);
                Err(Error::refused("uncommitted-command", message)
                    .hint(format!("commit the board first, or have a person run `pmb pm done {id}`")))
            }
            None => Ok(()),
        }
    }
}

fn gates(config: &Config) -> impl Iterator<Item = Check> {
    config.gates.iter().map(|gate| (gate.clone(), true))
}

/// An item's own checks, its milestone's if it is the last task, and then the gates.
fn checks_of(board: &Board, id: Id, config: &Config, with_done_tasks: bool) -> Result<(Item, Vec<Check>)> {
    let milestone = board.milestone(id)?;
    let item = match &milestone {
        Some(milestone) if id.kind() == Kind::Task => {
            milestone.task(id).cloned().ok_or_else(|| board::not_found(id))?
        }
        _ => board.item(id)?,
    }
    .intact()?;
    let mut commands = item.facts.verify.clone();
    if let Some(milestone) = &milestone {
        if milestone.open_tasks().all(|task| task.id == id) {
            commands.extend_from_slice(&milestone.readme.facts.verify);
        }
        if with_done_tasks && id.kind() == Kind::Milestone {
            commands.extend(
                milestone
                    .tasks
                    .iter()
                    .filter(|task| task.status == Status::Done)
                    .flat_map(|task| task.facts.verify.clone()),
            );
        }
    }
    let mut seen = std::collections::HashSet::new();
    commands.retain(|command| seen.insert(command.clone()));
    Ok((item, commands.into_iter().map(|command| (Step::new(command), false)).chain(gates(config)).collect()))
}
