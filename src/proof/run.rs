//! Running checks on a commit's own tree.

use super::{Check, CheckResult, Prover, Role, Run};
use crate::config::Step;
use crate::error::Result;
use crate::git::{CommitId, TreeId};
use crate::process::Purpose;
use crate::verify::{Outcome, Phase, Progress};
use crate::workspace::{Setup, Workspace};

/// Which checks run on which commit.
#[derive(Debug, Clone, Copy)]
pub struct Plan<'p> {
    pub commit: CommitId,
    /// The code without the change.
    pub base: CommitId,
    pub checks: &'p [Check],
    pub start: Start,
}

/// How much a run may take over from earlier ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// Nothing runs if all of its checks have passed on the same code.
    Remembered,
    /// Every check runs, with what earlier ones have built.
    Warm,
    /// An empty folder, `setup` afresh, and every check even after one has failed.
    Cold,
}

impl Prover<'_> {
    pub fn check(&self, plan: Plan) -> Result<Run> {
        match self.remembered(plan)? {
            Some(run) => Ok(run),
            None => self
                .check_in(&self.workspace(plan.checks.first().and_then(|check| check.item))?, plan),
        }
    }

    /// All or none, since one command may build what the next one reads.
    pub(super) fn remembered(&self, plan: Plan) -> Result<Option<Run>> {
        let source = &self.workspaces.source;
        let (tree, code) = (source.repo.tree_id(plan.commit)?, source.code(plan.commit)?);
        let memory = self.memory();
        let mut results = Vec::new();
        for check in plan.checks {
            match memory.pass(code, check) {
                Some(outcome) if plan.start == Start::Remembered => {
                    results.push(CheckResult { check: check.clone(), outcome: outcome.clone() });
                }
                _ => return Ok(None),
            }
        }
        // With no checks, a cold run still shows that `setup` works.
        Ok((plan.start != Start::Cold).then_some(Run { tree: Some(tree), results }))
    }

    /// As [`Self::check`], in a given workspace and with nothing remembered.
    pub fn check_in(&self, workspace: &Workspace, plan: Plan) -> Result<Run> {
        let source = &self.workspaces.source;
        let tree = source.repo.tree_id(plan.commit)?;
        self.workspaces.need(source.changed(plan.base, tree)?);
        let mut results = match plan.start {
            Start::Remembered => self.prepare_and_run(workspace, plan, Setup::IfDue)?,
            Start::Warm => self.prepare_and_run(workspace, plan, Setup::IfStale)?,
            Start::Cold => self.run_cold(workspace, plan)?,
        };
        if results.iter().any(|result| !result.outcome.passed) && workspace.is_setup_stale(tree)? {
            // What `setup` made from other code may be the cause.
            results = self.prepare_and_run(workspace, plan, Setup::IfStale)?;
        }
        for CheckResult { check, outcome } in &results {
            if check.role != Role::Setup {
                workspace.require_allowed(&check.step, outcome, plan.commit, plan.base)?;
            }
            self.remember(tree, plan.start == Start::Cold, check, outcome)?;
        }
        Ok(Run { tree: Some(tree), results })
    }

    /// A fresh clone has only the packages that the manifests list, so the user's are left out. They
    /// are let in again if the gates need them on the base too.
    fn run_cold(&self, workspace: &Workspace, plan: Plan) -> Result<Vec<CheckResult>> {
        let run = |plan: Plan| {
            workspace.empty()?;
            self.prepare_and_run(workspace, plan, Setup::IfDue)
        };
        let has_passed = |results: &Result<Vec<CheckResult>>| {
            results.as_ref().is_ok_and(|all| all.iter().all(|result| result.outcome.passed))
        };
        let (results, left_any_out) = workspace.without_users_packages(|| run(plan))?;
        if !left_any_out || has_passed(&results) {
            return results;
        }
        let gates: Vec<Check> =
            plan.checks.iter().filter(|check| check.role == Role::Gate).cloned().collect();
        if results.is_ok() && !gates.is_empty() {
            let (on_base, _) = workspace.without_users_packages(|| {
                run(Plan { commit: plan.base, checks: &gates, ..plan })
            })?;
            if has_passed(&on_base) {
                return results;
            }
        }
        self.workspaces.notice("the checks need Python packages that no manifest lists, so they get those of your environment".into());
        run(plan)
    }

    fn prepare_and_run(
        &self,
        workspace: &Workspace,
        plan: Plan,
        setup: Setup,
    ) -> Result<Vec<CheckResult>> {
        if let Some(outcome) = workspace.prepare(plan.commit, plan.commit, plan.base, setup)? {
            let check = Check {
                item: workspace.item,
                step: Step::new(&outcome.command),
                role: Role::Setup,
            };
            return Ok(vec![CheckResult { check, outcome }]);
        }
        let runner = workspace.runner()?;
        let mut results: Vec<CheckResult> = Vec::new();
        let mut previous: Option<&Check> = None;
        for check in plan.checks {
            let has_failed = results.iter().any(|result| !result.outcome.passed);
            if has_failed && check.role == Role::Gate && plan.start != Start::Cold {
                break;
            }
            let outcome = match results.iter().find(|result| result.check.key() == check.key()) {
                Some(same) => same.outcome.clone(),
                None => {
                    // What one item's checks did to tracked files is not for the next to judge.
                    if previous
                        .is_some_and(|last| (last.item, last.role) != (check.item, check.role))
                    {
                        workspace.restore()?;
                    }
                    previous = Some(check);
                    self.telling(check, Phase::Check, || runner.run(Purpose::Check, &check.step))?
                }
            };
            results.push(CheckResult { check: check.clone(), outcome });
        }
        Ok(results)
    }

    /// Runs a check, and tells the listener before and after.
    pub(super) fn telling(
        &self,
        check: &Check,
        phase: Phase,
        run: impl FnOnce() -> Result<Outcome>,
    ) -> Result<Outcome> {
        self.workspaces.tell(Progress::Starting(&check.step.run));
        let outcome = run()?;
        self.workspaces.tell(Progress::Ran { item: check.item, phase, outcome: &outcome });
        Ok(outcome)
    }

    pub(super) fn remember(
        &self,
        tree: TreeId,
        is_cold: bool,
        check: &Check,
        outcome: &Outcome,
    ) -> Result<()> {
        let code = self.workspaces.source.code(tree)?;
        let is_news =
            check.role != Role::Setup && self.memory().record(tree, code, is_cold, check, outcome);
        if is_news {
            self.workspaces.notice(flaky(check));
        }
        Ok(())
    }

    /// A sentence for each of `checks` that has been seen to be flaky.
    pub(super) fn flaky_among<'c>(
        &self,
        checks: impl IntoIterator<Item = &'c Check>,
    ) -> Vec<String> {
        let memory = self.memory();
        let mut found: Vec<String> =
            checks.into_iter().filter(|check| memory.is_flaky(check)).map(flaky).collect();
        found.dedup();
        found
    }
}

fn flaky(check: &Check) -> String {
    let command = crate::text::one_line(&check.step.run);
    format!(
        "The check `{command}` is flaky: it both failed and passed on the same files, so it proves nothing."
    )
}
