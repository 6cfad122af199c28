//! The runs in which a check should fail: without the change's code, and with its functions emptied.

use std::time::Duration;

use super::emptying::{Emptying, does_not_load};
use super::runners::{also_looks, runs_tests};
use super::split::{File, Split};
use super::{Check, Passes, Prover};
use crate::error::Result;
use crate::git::TreeId;
use crate::process::{End, Purpose};
use crate::text;
use crate::tree::path;
use crate::verify::{Outcome, Phase};
use crate::workspace::{Setup, Workspace};

/// What one check says about a change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Need {
    /// It fails without the code. The sentence, if there is one, says more about how.
    Needs(Option<String>),
    /// It passes with the change's tests alone.
    Passes,
    /// It fails without the code, but for a reason that shows nothing.
    Unclear(String),
}

/// How a check ended on one tree.
#[derive(Clone)]
enum Seen {
    Green,
    Red(Outcome),
    /// It could not be run, for this reason.
    Void(String),
}

/// How a check ended with the change's new functions emptied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Emptied {
    Fails,
    Passes,
    DoesNotBuild,
    /// The change has nothing that could be emptied.
    Nothing,
    UnknownLanguage,
}

impl Emptied {
    /// `question` is the start of a sentence that says why the run was needed.
    fn settle(self, question: &str) -> Need {
        let unclear = |answer: &str| Need::Unclear(format!("{question}, and {answer}."));
        match self {
            Self::Fails => Need::Needs(Some(format!(
                "{question}. It also fails with the new functions emptied."
            ))),
            Self::UnknownLanguage => Need::Needs(Some(format!(
                "{question}. pmb cannot empty functions in this language, so the tests may do no more than name them."
            ))),
            Self::Passes => unclear("it passes with the new functions emptied"),
            Self::DoesNotBuild => unclear("the code does not build with its new functions emptied"),
            Self::Nothing => {
                unclear("the change has no function or constant that could be emptied")
            }
        }
    }
}

/// The runs of one proof in one workspace, after its checks have passed there on the whole change.
pub(super) struct Trial<'t> {
    pub prover: &'t Prover<'t>,
    pub workspace: &'t Workspace<'t>,
    pub split: &'t Split<'t>,
    pub passes: &'t Passes,
}

impl Trial<'_> {
    /// The tree on which an item's checks should fail. If they run no tests, they have no use for them.
    pub fn red_tree(&self, own: &[Check]) -> Result<TreeId> {
        if any_runs_tests(own) {
            self.split.without_code()
        } else {
            self.split.source.repo.tree_id(self.split.base)
        }
    }

    /// What each of an item's checks says about the change.
    pub fn needs(&self, own: &[Check]) -> Result<Vec<Need>> {
        let split = self.split;
        let mut needs = Vec::new();
        // The checks that only a run with emptied functions can decide, by their place.
        let mut waiting = Vec::new();
        for (check, seen) in own.iter().zip(self.without_code(own)?) {
            let has_tests = runs_tests(&check.step.run);
            let (need, question) = match seen {
                Seen::Void(why) => (Need::Unclear(why), None),
                Seen::Green if has_tests && split.has_tests_in_new_code() => (
                    Need::Passes,
                    Some(format!("{} may run tests that lie within the new code", named(check))),
                ),
                Seen::Green => (Need::Passes, None),
                Seen::Red(outcome) if has_tests && self.may_lack_only_a_name(check, &outcome) => (
                    Need::Needs(None),
                    Some(format!("{} fails without the code for a missing name", named(check))),
                ),
                Seen::Red(_) => (Need::Needs(None), None),
            };
            waiting.extend(question.map(|question| (needs.len(), question)));
            needs.push(need);
        }
        if let Some((last, _)) = waiting.last() {
            let emptied = self.emptied(&own[..=*last])?;
            for (place, question) in waiting {
                needs[place] = emptied[place].settle(&question);
            }
        }
        let code = split.source.code(self.red_tree(own)?)?;
        for (check, _) in own.iter().zip(&needs).filter(|(_, need)| matches!(need, Need::Needs(_)))
        {
            self.prover.memory().needed.insert((code, check.key()));
        }
        Ok(needs)
    }

    fn may_lack_only_a_name(&self, check: &Check, red: &Outcome) -> bool {
        let split = self.split;
        if split.changes_only_dependencies() {
            return false;
        }
        split.may_lack_only_a_name(&red.tail)
            || split.has_new_file_with_tests()
            || (also_looks(&check.step.run) && !split.new_functions().is_empty())
    }

    /// Whether one of an item's checks fails without the code, for whatever reason.
    pub fn is_red(&self, own: &[Check]) -> Result<bool> {
        if self.without_code(own)?.iter().any(|seen| !matches!(seen, Seen::Green)) {
            return Ok(true);
        }
        Ok(self.split.has_tests_in_new_code() && self.emptied(own)?.contains(&Emptied::Fails))
    }

    /// The first of an item's checks that runs tests and fails on the base, with none of the change.
    pub fn failing_on_base<'c>(&self, own: &'c [Check]) -> Result<Option<&'c Check>> {
        let base = self.split.source.repo.tree_id(self.split.base)?;
        let seen = self.run(own, base, Phase::Base, Setup::Kept)?;
        Ok(own
            .iter()
            .zip(seen)
            .find(|(check, seen)| runs_tests(&check.step.run) && !matches!(seen, Seen::Green))
            .map(|(check, _)| check))
    }

    fn without_code(&self, own: &[Check]) -> Result<Vec<Seen>> {
        let split = self.split;
        let tree = self.red_tree(own)?;
        if own.is_empty() || split.source.code(tree)? == split.source.code(split.commit)? {
            return Ok(vec![Seen::Green; own.len()]);
        }
        if split.changes_only_dependencies() && any_runs_tests(own) {
            // Installers seldom take a package out again.
            self.workspace.empty()?;
            return self.run(own, tree, Phase::WithoutCode, Setup::IfDue);
        }
        let seen = self.run(own, tree, Phase::WithoutCode, Setup::Kept)?;
        if seen.iter().all(|seen| matches!(seen, Seen::Green))
            && self.workspace.is_setup_stale(tree)?
        {
            // What `setup` made from the change's code may be what passes.
            return self.run(own, tree, Phase::WithoutCode, Setup::IfStale);
        }
        Ok(seen)
    }

    fn emptied(&self, own: &[Check]) -> Result<Vec<Emptied>> {
        let (split, repo) = (self.split, &self.split.source.repo);
        let mut tried = Vec::new();
        for emptying in [Emptying::OldBehaviour, Emptying::Default, Emptying::Panic] {
            let texts = split.emptied(emptying);
            if texts.is_empty() || texts == tried {
                continue;
            }
            let tree = repo.with_texts(repo.tree_id(split.commit)?, &texts)?;
            let mut found = Vec::new();
            for seen in self.run(own, tree, Phase::Emptied, Setup::IfStale)? {
                found.push(match seen {
                    Seen::Green => Emptied::Passes,
                    Seen::Red(outcome) if !does_not_load(&outcome.tail) => Emptied::Fails,
                    Seen::Red(_) | Seen::Void(_) => Emptied::DoesNotBuild,
                });
            }
            if !found.contains(&Emptied::DoesNotBuild) {
                return Ok(found);
            }
            tried = texts;
        }
        let why = match (tried.is_empty(), split.has_unknown_code()) {
            (false, _) => Emptied::DoesNotBuild,
            (true, true) => Emptied::UnknownLanguage,
            (true, false) => Emptied::Nothing,
        };
        Ok(vec![why; own.len()])
    }

    /// Runs checks in order on one tree, since one may build what the next reads.
    fn run(&self, checks: &[Check], tree: TreeId, phase: Phase, setup: Setup) -> Result<Vec<Seen>> {
        let (prover, split) = (self.prover, self.split);
        let code = split.source.code(tree)?;
        if setup == Setup::Kept
            && checks.iter().all(|check| prover.memory().pass(code, check).is_some())
        {
            return Ok(vec![Seen::Green; checks.len()]);
        }
        let commit = split.source.repo.private_commit(tree, &[split.base], "A trial")?;
        if let Some(failed) = self.workspace.prepare(commit, commit, split.base, setup)? {
            let why = format!(
                "The setup step `{}` fails without the code, so nothing was run there.",
                failed.command
            );
            return Ok(vec![Seen::Void(why); checks.len()]);
        }
        checks.iter().map(|check| self.run_alone(check, tree, phase)).collect()
    }

    /// No other check runs meanwhile, so none can be why it fails. A hang counts only if it repeats.
    fn run_alone(&self, check: &Check, tree: TreeId, phase: Phase) -> Result<Seen> {
        let prover = self.prover;
        let mut runner = self.workspace.runner()?;
        runner.deadline =
            runner.deadline.min(self.passes.took(check) * 3 + Duration::from_secs(60));
        let run = || prover.telling(check, phase, || runner.run_alone(Purpose::Check, &check.step));
        let mut outcome = run()?;
        if outcome.end == End::TimedOut || outcome.end.killed_for_memory() {
            outcome = run()?;
        }
        if !self.workspace.is_setup_stale(tree)? {
            prover.remember(tree, false, check, &outcome)?;
        }
        Ok(if outcome.passed {
            Seen::Green
        } else if self.lacks_program(check, &outcome) {
            Seen::Void(format!(
                "{} cannot start without the change: a program is missing.",
                named(check)
            ))
        } else {
            Seen::Red(outcome)
        })
    }

    /// Whether a check failed because a program is missing that is no part of the change.
    fn lacks_program(&self, check: &Check, outcome: &Outcome) -> bool {
        let split = self.split;
        let is_named = |file: &File| {
            let name = path::name(&file.name);
            check.step.run.contains(name) || outcome.tail.contains(name)
        };
        // A shell says the same of a missing function as of a missing program.
        let lacks_function = || {
            split.code().any(|file| file.name.ends_with("sh"))
                && split.may_lack_only_a_name(&outcome.tail)
        };
        matches!(outcome.end, End::Exited(126 | 127))
            && !split.code().any(is_named)
            && !lacks_function()
    }
}

fn any_runs_tests(checks: &[Check]) -> bool {
    checks.iter().any(|check| runs_tests(&check.step.run))
}

/// A check as the subject of a sentence.
pub(super) fn named(check: &Check) -> String {
    format!("The check `{}`", text::shorten(&text::one_line(&check.step.run), 120))
}
