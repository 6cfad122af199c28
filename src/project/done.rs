//! Proving an item in the checkout. The commands run before the board is locked.

use serde::Serialize;

use super::{Changed, Mode, Project, Tool};
use crate::board::{self, Board, Evidence, Id, Item, Kind, Status};
use crate::config::Config;
use crate::error::{Error, Exit, Result};
use crate::pm::{self, Operation};
use crate::process::Launcher;
use crate::proof::{self, Check, CheckResult, Claim, Passes, Plan, Role, Run, Start, Verdict};
use crate::verify::{self, Listener, Progress, Runner};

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

const WORK: &[Kind] = &[Kind::Task, Kind::Milestone, Kind::Note];

impl Done {
    /// Somebody's word, which must be there if no check of the item's own will run.
    fn word(&self, item: &Item) -> Result<Option<String>> {
        let word = self.evidence.clone().filter(|word| !word.trim().is_empty());
        if word.is_none() && (self.skip_verify || item.facts.verify.is_empty()) {
            let why =
                if self.skip_verify { "its checks are skipped" } else { "it has no `verify`" };
            return Err(Error::refused(
                "no-evidence",
                format!("nothing proves {}: {why}", item.id),
            )
            .hint("say what shows that it is done with --evidence TEXT"));
        }
        Ok(word)
    }
}

impl Project {
    /// Runs the item's `verify` and the gates, and closes it if all pass. It is `verified` if its
    /// checks need what has changed since the last commit. The last task closes its milestone, so
    /// the checks of all of them run, on a cold checkout.
    pub fn done(&self, request: &Done, mode: Mode, listener: Listener) -> Result<Changed> {
        let (id, config) = (board::expect_kind(request.id, WORK)?, self.config()?);
        let ((item, mut checks), earlier_tasks) = self.now(|now| {
            // Its own last task is the one that closes a milestone here, whatever a branch has done.
            Ok((checks_of(&now.board, id, &config, false)?, tasks_before_last(&now.checkout, id)?))
        })?;
        for task in earlier_tasks.iter().flatten() {
            checks.extend(Check::own(task.id, &task.facts.verify));
        }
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
        let word = request.word(&item)?;
        if request.trust == Trust::Committed && !request.skip_verify {
            self.must_be_committed(id, &checks)?;
        }
        let close = |evidence: Evidence, contract: Option<String>, mode| {
            let evidence = Evidence { summary: word.clone(), ..evidence };
            self.perform(&Operation::Done { id, evidence, contract }, mode)
        };
        let contract = (!request.skip_verify).then(|| item.contract());
        if checks.is_empty() {
            return close(Evidence::attested(""), contract, mode);
        }
        // Planned first, so that nobody waits for the checks of an operation that is refused anyway.
        let mut planned = close(Evidence::attested(""), None, Mode::DryRun)?;
        if mode == Mode::DryRun {
            planned
                .warnings
                .push("a dry run runs no check; this is the plan if all of them pass".into());
            return Ok(planned);
        }
        let run = match self.head()?.filter(|_| earlier_tasks.is_some()) {
            Some(base) => {
                let commit = self.commit_of_working_tree("")?;
                let prover = self.prover(Tool::Recheck, &config, Box::new(&listener))?;
                prover.check(Plan { commit, base, checks: &checks, start: Start::Cold })?
            }
            None => self.check_in_checkout(&checks, &config, &listener)?,
        };
        let passes = run.passes().map_err(|failures| not_done(id, &failures))?;
        let evidence = self.grade(&item, &passes, &config, listener)?;
        let why = evidence
            .findings
            .proof
            .iter()
            .chain(&evidence.findings.changed_expectations)
            .cloned()
            .collect::<Vec<_>>();
        let is_weaker = evidence.grade == board::Grade::Attested && !item.facts.verify.is_empty();
        let mut changed = close(evidence, contract, mode)?;
        if is_weaker {
            changed.warnings.push(format!("{id} is attested, not verified. {}", why.join(" ")));
        }
        Ok(changed)
    }

    /// Proves the uncommitted change in a workspace. What keeps that from working only lowers the grade.
    fn grade(
        &self,
        item: &Item,
        passes: &Passes,
        config: &Config,
        listener: Listener,
    ) -> Result<Evidence> {
        let unproven = |why: &str| Ok(passes.evidence(Err(why.to_owned())));
        if item.facts.verify.is_empty() {
            return unproven("It has no `verify` of its own.");
        }
        let Some(base) = self.head()? else {
            return unproven("There is no commit on which the check could be seen to fail.");
        };
        let commit = self.commit_of_working_tree("")?;
        if self.source()?.changed(base, commit)?.is_empty() {
            return unproven(
                "No code has changed since the last commit, so the check was not seen to fail.",
            );
        }
        let prover = self.prover(Tool::Prove, config, listener)?;
        let own = Check::own(item.id, &item.facts.verify);
        let gates = Check::gates(item.id, &config.gates, None)?;
        match prover.prove_beside_gates(Claim { base, commit, checks: &own }, &gates) {
            Ok(Verdict::Passed(proof)) => Ok(passes.evidence(Ok(&proof))),
            Ok(Verdict::Failed(_)) => {
                unproven("The check passes in the checkout, but not on a clean copy of it.")
            }
            Err(error) if error.exit == Exit::Interrupted => Err(error),
            Err(error) => unproven(&format!(
                "No clean copy could be checked: {}",
                error.message.lines().next().unwrap_or_default()
            )),
        }
    }

    /// Runs an item's `verify` and the gates, and changes nothing. For a milestone, those of its done tasks run too.
    pub fn verify(&self, id: Id, listener: Listener) -> Result<Verified> {
        let config = self.config()?;
        let (_, checks) =
            self.current(|board| checks_of(board, board::expect_kind(id, WORK)?, &config, true))?;
        if checks.is_empty() {
            return Err(Error::refused(
                "no-check",
                format!("{id} has no `verify`, and the project has no gates"),
            )
            .hint(format!("give it one with `pmb pm set {id} verify COMMAND`")));
        }
        let run = self.check_in_checkout(&checks, &config, &listener)?;
        let ran = |CheckResult { check, outcome }: &CheckResult| Ran {
            command: outcome.command.clone(),
            gate: check.role == Role::Gate,
            passed: outcome.passed,
            result: outcome.end.to_string(),
            output: outcome.tail.clone(),
        };
        Ok(Verified {
            id,
            passed: run.failures().next().is_none(),
            checks: run.results().iter().map(ran).collect(),
        })
    }

    fn check_in_checkout(
        &self,
        checks: &[Check],
        config: &Config,
        listener: &Listener,
    ) -> Result<Run> {
        crate::process::watch_interrupts();
        let mut launcher = Launcher::new(&self.dir, verify::guard::in_checkout(self.repo()?)?);
        launcher.withheld = verify::secrets::model_keys(&config.pass_env);
        let runner = Runner { launcher, deadline: config.limits.verify_time.0, slots: None };
        proof::check_in_place(&runner, checks, &|command| listener(Progress::Starting(command)))
    }

    /// Refuses checks that are not at HEAD, and those at HEAD that have been taken away since.
    fn must_be_committed(&self, id: Id, checks: &[Check]) -> Result<()> {
        let mut committed = Vec::new();
        if let Some(head) = self.head()? {
            let tree = self.tree_at(head)?;
            let verify_of = |id| {
                Board::new(&tree)
                    .file(id)
                    .map(|item| item.map(|it| it.facts.verify).unwrap_or_default())
            };
            committed.extend(Check::own(id, &verify_of(id)?));
            committed.extend(Check::gates(id, &Self::config_in(&tree)?.gates, None)?);
            if let Some(tasks) = self.read(|board| tasks_before_last(board, id))? {
                committed.extend(Check::own(id, &verify_of(id.unit())?));
                for task in tasks {
                    committed.extend(Check::own(task.id, &verify_of(task.id)?));
                }
            }
        }
        let added = checks.iter().find(|check| !committed.contains(check));
        let Some(Check { step, .. }) =
            added.or(committed.iter().find(|check| !checks.contains(check)))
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

fn not_done(id: Id, failures: &[CheckResult]) -> Error {
    let first = failures.first().map(|CheckResult { outcome, .. }| {
        format!("`{}` failed ({})\n{}", outcome.command, outcome.end, outcome.tail)
    });
    Error::refused(
        "check-failed",
        format!("{id} is not done: {}", first.unwrap_or_default().trim_end()),
    )
    .hint("make it pass and run the same command again")
}

/// The done tasks of a milestone, if closing `id` closes it.
fn tasks_before_last(board: &Board, id: Id) -> Result<Option<Vec<Item>>> {
    let closed = board.milestone(id)?.filter(|it| it.open_tasks().all(|task| task.id == id));
    Ok(closed
        .map(|it| it.tasks.iter().filter(|task| task.status == Status::Done).cloned().collect()))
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
    Ok((item, [Check::own(id, &commands), Check::gates(id, &config.gates, None)?].concat()))
}
