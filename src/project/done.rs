//! Proving an item in the checkout. The commands run before the board is locked.

use serde::Serialize;

use super::{Changed, Mode, Project};
use crate::board::{self, Board, Evidence, Grade, Id, Item, Kind, Passed, Status};
use crate::config::{Config, Step};
use crate::error::{Error, Result};
use crate::pm::{self, Operation};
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

const WORK: &[Kind] = &[Kind::Task, Kind::Milestone, Kind::Note];

impl Done {
    fn evidence_if_passed(&self, item: &Item, checks: &[Check]) -> Result<Evidence> {
        let summary = self.evidence.clone().filter(|word| !word.trim().is_empty());
        let proven = !self.skip_verify && !item.facts.verify.is_empty();
        if !proven && summary.is_none() {
            let why =
                if self.skip_verify { "its checks are skipped" } else { "it has no `verify`" };
            return Err(Error::refused(
                "no-evidence",
                format!("nothing proves {}: {why}", item.id),
            )
            .hint("say what shows that it is done with --evidence TEXT"));
        }
        let passed = |(step, gate): &Check| Passed {
            command: step.run.clone(),
            gate: *gate,
            red_before: None,
        };
        let checks = checks.iter().map(passed).collect();
        Ok(Evidence {
            summary,
            checks,
            ..Evidence::new(if proven { Grade::Verified } else { Grade::Attested })
        })
    }
}

impl Project {
    /// Runs the item's `verify` and the gates, and closes it if all pass. `starting` hears of each command.
    pub fn done(&self, request: &Done, mode: Mode, starting: &dyn Fn(&str)) -> Result<Changed> {
        let (id, config) = (board::expect_kind(request.id, WORK)?, self.config()?);
        let (item, mut checks) = self.read(|board| checks_of(board, id, &config, false))?;
        if item.status == Status::Done {
            let diff = (mode == Mode::DryRun).then(String::new);
            return Ok(Changed {
                id,
                changed: Vec::new(),
                created: Vec::new(),
                warnings: Vec::new(),
                diff,
            });
        }
        pm::must_be_open(&item)?;
        if request.skip_verify {
            checks.clear();
        }
        let evidence = request.evidence_if_passed(&item, &checks)?;
        if request.trust == Trust::Committed && !request.skip_verify {
            self.must_be_committed(id, &checks)?;
        }
        let operation = Operation::Done {
            id,
            evidence,
            contract: (!request.skip_verify).then(|| item.contract()),
        };
        if checks.is_empty() {
            return self.perform(&operation, mode);
        }
        // Planned first, so that nobody waits for the checks of an operation that is refused anyway.
        let mut planned = self.perform(&operation, Mode::DryRun)?;
        if mode == Mode::DryRun {
            planned
                .warnings
                .push("a dry run runs no check; this is the plan if all of them pass".into());
            return Ok(planned);
        }
        match self
            .run_checks(id, &checks, &config, starting)?
            .checks
            .into_iter()
            .find(|ran| !ran.passed)
        {
            Some(Ran { command, result, output, .. }) => {
                let message = format!("{id} is not done: `{command}` failed ({result})\n{output}");
                Err(Error::refused("check-failed", message.trim_end())
                    .hint("make it pass and run the same command again"))
            }
            None => self.perform(&operation, mode),
        }
    }

    /// Runs an item's `verify` and the gates, and changes nothing. For a milestone, those of its done tasks run too.
    pub fn verify(&self, id: Id, starting: &dyn Fn(&str)) -> Result<Verified> {
        let config = self.config()?;
        let (_, checks) =
            self.read(|board| checks_of(board, board::expect_kind(id, WORK)?, &config, true))?;
        if checks.is_empty() {
            return Err(Error::refused(
                "no-check",
                format!("{id} has no `verify`, and the project has no gates"),
            )
            .hint(format!("give it one with `pmb pm set {id} verify COMMAND`")));
        }
        self.run_checks(id, &checks, &config, starting)
    }

    fn run_checks(
        &self,
        id: Id,
        checks: &[Check],
        config: &Config,
        starting: &dyn Fn(&str),
    ) -> Result<Verified> {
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

    /// Refuses checks that are not at HEAD, and those at HEAD that have been taken away since.
    fn must_be_committed(&self, id: Id, checks: &[Check]) -> Result<()> {
        let mut committed = Vec::new();
        if let Some(head) = self.repo()?.and_then(|repo| repo.tip("HEAD")) {
            let tree = self.tree_at(head)?;
            let verify_of = |id| {
                Board::new(&tree)
                    .file(id)
                    .map(|item| item.map(|it| it.facts.verify).unwrap_or_default())
            };
            committed.extend(own(verify_of(id)?).chain(gates(&Self::config_in(&tree)?)));
            let is_last = self.read(|board| {
                Ok(board.milestone(id)?.is_some_and(|it| it.open_tasks().all(|task| task.id == id)))
            })?;
            if is_last {
                committed.extend(own(verify_of(id.unit())?));
            }
        }
        let added = checks.iter().find(|check| !committed.contains(check));
        let Some((step, _)) = added.or(committed.iter().find(|check| !checks.contains(check)))
        else {
            return Ok(());
        };
        let message = format!(
            "the checks of {id} differ from those committed at HEAD (`{}`), so none was run",
            step.run
        );
        Err(Error::refused("uncommitted-command", message)
            .hint(format!("commit the board first, or have a person run `pmb pm done {id}`")))
    }
}

fn own(commands: Vec<String>) -> impl Iterator<Item = Check> {
    commands.into_iter().map(|command| (Step::new(command), false))
}

fn gates(config: &Config) -> impl Iterator<Item = Check> {
    config.gates.iter().map(|gate| (gate.clone(), true))
}

/// An item's own checks, its milestone's if it is the last task, and then the gates.
fn checks_of(
    board: &Board,
    id: Id,
    config: &Config,
    with_done_tasks: bool,
) -> Result<(Item, Vec<Check>)> {
    let milestone = board.milestone(id)?;
    let item = match &milestone {
        Some(milestone) => milestone.item(id).cloned(),
        None => board.file(id)?,
    };
    let item = item.ok_or_else(|| board::not_found(id))?.intact()?;
    let mut commands = item.facts.verify.clone();
    if let Some(milestone) = &milestone {
        commands.extend_from_slice(milestone.verify_due_with(id));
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
    Ok((item, own(commands).chain(gates(config)).collect()))
}
