//! Proving a change, step by step:
//!
//! 1. The checks pass on the whole change.
//! 2. Each of the item's own runs on the base with the change's tests, where it should fail.
//! 3. If it fails there only for a missing name, it runs with the new functions emptied.
//! 4. If the change edits tests that were there, those run as they were on the new code.

use super::grade::{Finding, Proof};
use super::outline::words;
use super::paths::is_test_path;
use super::red::{Need, Trial, named};
use super::runners::{is_test_gate, runs_tests};
use super::split::{Kind, OldTests, Split, changed_lines};
use super::{Check, CheckResult, Passes, Plan, Prover, Role, Start};
use crate::error::Result;
use crate::git::CommitId;
use crate::process::Purpose;
use crate::text;

use crate::verify::{Phase, shell};
use crate::workspace::{Setup, Workspace};

/// That some checks need the change from `base` to `commit`.
#[derive(Debug, Clone, Copy)]
pub struct Claim<'c> {
    pub base: CommitId,
    pub commit: CommitId,
    /// The item's own, and then the gates.
    pub checks: &'c [Check],
}

pub enum Verdict {
    /// These fail on the change itself.
    Failed(Vec<CheckResult>),
    Passed(Box<Proof>),
}

impl Prover<'_> {
    pub fn prove(&self, claim: Claim) -> Result<Verdict> {
        self.prove_beside_gates(claim, &[])
    }

    /// As [`Self::prove`], where `gates` have passed elsewhere. They run only for the earlier tests.
    pub fn prove_beside_gates(&self, claim: Claim, gates: &[Check]) -> Result<Verdict> {
        let Claim { base, commit, checks } = claim;
        let workspace = self.workspace(checks.first().and_then(|check| check.item))?;
        let plan = Plan { commit, base, checks, start: Start::Remembered };
        let run = match self.remembered(plan)? {
            Some(run) => run,
            None => self.check_in(&workspace, plan)?,
        };
        let passes = match run.passes() {
            Ok(passes) => passes,
            Err(failures) => return Ok(Verdict::Failed(failures)),
        };
        let checks = &[checks, gates].concat();
        let split = Split::of(&self.workspaces, base, commit, checks)?;
        let trial = Trial { prover: self, workspace: &workspace, split: &split, passes: &passes };
        let mut proof = Proof::unproven(passes.clone(), &split);
        trial.find_need(checks, &mut proof)?;
        if proof.finding != Finding::TestsAlone || split.code().next().is_some() {
            trial.run_old_tests(checks, &mut proof)?;
        }
        proof.doubts.extend(split.weakenings().iter().map(|reason| format!("It {reason}.")));
        proof
            .notes
            .extend(self.flaky_among(checks.iter().filter(|check| check.role == Role::Gate)));
        Ok(Verdict::Passed(Box::new(proof)))
    }

    /// Whether one of `own` fails on the claim's base with its tests, as a recheck asks. The claim's
    /// checks have just given `passes` in `workspace`.
    pub fn is_red_without_code(
        &self,
        workspace: &Workspace,
        claim: Claim,
        passes: &Passes,
        own: &[Check],
    ) -> Result<bool> {
        let gates = claim.checks.iter().filter(|check| check.role == Role::Gate);
        let checks: Vec<Check> = own.iter().chain(gates).cloned().collect();
        let split = Split::of(&self.workspaces, claim.base, claim.commit, &checks)?;
        let trial = Trial { prover: self, workspace, split: &split, passes };
        let code = self.workspaces.source.code(trial.red_tree(own)?)?;
        let is_known = own.iter().any(|check| self.memory().needed.contains(&(code, check.key())));
        Ok(is_known || trial.is_red(own)?)
    }

    /// Whether a change does no more to the tests and the dependencies than add tests.
    pub fn only_adds_tests(&self, claim: Claim) -> Result<bool> {
        let split = Split::of(&self.workspaces, claim.base, claim.commit, claim.checks)?;
        let has_scripts = split.tests().any(|file| file.kind == Kind::Script);
        Ok(split.old_tests() == OldTests::Untouched
            && !split.changes_dependencies()
            && !has_scripts)
    }
}

impl Trial<'_> {
    fn find_need(&self, checks: &[Check], proof: &mut Proof) -> Result<()> {
        let own: Vec<Check> =
            checks.iter().filter(|check| check.role == Role::Own).cloned().collect();
        let mut unclear = Vec::new();
        let mut needing = Vec::new();
        for (check, need) in own.iter().zip(self.needs(&own)?) {
            proof.red.push((check.step.run.clone(), need != Need::Passes));
            let flaky = self.prover.flaky_among([check]);
            match need {
                _ if !flaky.is_empty() => unclear.extend(flaky),
                Need::Needs(note) => {
                    needing.push(check);
                    proof.notes.extend(note);
                }
                Need::Unclear(why) => unclear.push(why),
                Need::Passes => {}
            }
        }
        proof.ran_tests = needing.iter().any(|check| runs_tests(&check.step.run));
        proof.finding = if own.is_empty() {
            Finding::NoCheck
        } else if proof.ran_tests {
            Finding::Needed
        } else if !unclear.is_empty() {
            Finding::Unclear
        } else {
            // A check that only looks does not make up for an empty test beside it.
            match self.why_green(&own, &mut unclear)? {
                Finding::GreenThroughout if !needing.is_empty() => Finding::Needed,
                finding => finding,
            }
        };
        proof.notes.append(&mut unclear);
        Ok(())
    }

    /// Every check that runs tests passes with the change's tests alone. They may have passed without them too.
    fn why_green(&self, own: &[Check], notes: &mut Vec<String>) -> Result<Finding> {
        let source = self.split.source;
        if source.code(self.red_tree(own)?)? == source.code(self.split.base)?
            || self.split.tests().next().is_none()
        {
            return Ok(Finding::GreenThroughout);
        }
        let Some(check) = self.failing_on_base(own)? else { return Ok(Finding::GreenThroughout) };
        let scripts = self.split.tests().filter(|file| file.kind == Kind::Script);
        let scripts: Vec<&str> = scripts.map(|file| file.name.as_str()).collect();
        if scripts.is_empty() {
            return Ok(Finding::TestsAlone);
        }
        notes.push(format!(
            "{} runs {}, which the change edits, and passes with that alone.",
            named(check),
            text::commas(scripts)
        ));
        Ok(Finding::Unclear)
    }

    fn run_old_tests(&self, checks: &[Check], proof: &mut Proof) -> Result<()> {
        let split = self.split;
        let treatment = split.old_tests();
        if treatment == OldTests::Untouched {
            return Ok(());
        }
        let mut due: Vec<&Check> = checks
            .iter()
            .filter(|check| check.role == Role::Gate && is_test_gate(&check.step.run))
            .collect();
        let has_gates = !due.is_empty();
        for check in
            checks.iter().filter(|check| check.role == Role::Own && runs_tests(&check.step.run))
        {
            let is_known = due.iter().any(|gate| gate.key() == check.key());
            if (treatment == OldTests::Altered || !has_gates)
                && !is_known
                && !self.names_new_test(check)
            {
                due.push(check);
            }
        }
        let edited = split.tests().filter(|file| file.old_tests() != OldTests::Untouched);
        let edited = text::commas(edited.map(|file| &file.name));
        if due.is_empty() {
            if treatment == OldTests::Altered {
                proof
                    .doubts
                    .push(format!("It edits {edited}, and no gate runs the earlier tests."));
            }
            return Ok(());
        }
        // The red run may have left the workspace set up for other code.
        self.workspace.prepare(split.commit, split.commit, split.base, Setup::IfStale)?;
        let mut checked_out = None;
        for check in due {
            let tree = split.with_old_tests(&check.step.run)?;
            if checked_out.replace(tree) != Some(tree) {
                let commit = split.source.repo.private_commit(tree, &[split.base], "A trial")?;
                self.workspace.prepare(commit, commit, split.base, Setup::Kept)?;
            }
            let runner = self.workspace.runner()?;
            let outcome = self
                .prover
                .telling(check, Phase::OldTests, || runner.run(Purpose::Check, &check.step))?;
            if !outcome.passed {
                proof.changed_expectations.push(format!(
                    "{} fails on the new code with the earlier {edited}.",
                    named(check)
                ));
                proof.old_tests_output = Some(outcome.tail);
                return Ok(());
            }
        }
        proof.notes.push(format!("The earlier {edited} passes on the new code."));
        Ok(())
    }

    /// Whether a check names a test or a target that the change adds to a file that was there.
    fn names_new_test(&self, check: &Check) -> bool {
        let calls = shell::calls(&check.step.run);
        let arguments = calls.iter().flat_map(|call| call.unwrapped().iter().skip(1));
        let named: Vec<&str> =
            arguments.flat_map(|argument| words(argument)).filter(|word| word.len() > 2).collect();
        self.split.tests().filter(|file| !file.is_new).any(|file| {
            let is_new = |word: &str| {
                !file.old.contains(word)
                    && !file.name.contains(word)
                    && !is_test_path(&format!("{word}/-"))
            };
            words(&changed_lines(&file.old, &file.new).0)
                .any(|word| named.contains(&word) && is_new(word))
        })
    }
}
