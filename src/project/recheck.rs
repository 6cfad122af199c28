//! `pmb diff --verify`: running the checks of all that a change has newly done.

use super::review::Range;
use super::{Project, Tool};
use crate::board::{Board, Id};
use crate::check::{Problem, Severity};
use crate::config::{self, Config};
use crate::diff::{self, BoardDiff, Change, Recheck, What};
use crate::error::Result;
use crate::git::CommitId;
use crate::markdown;
use crate::proof::{Check, CheckResult, Claim, Passes, Plan, Prover, Role, Start};
use crate::tree::{self, path};
use crate::verify::Listener;
use crate::workspace::Workspace;

/// The code of the flag for a check that fails when it is run again.
pub const RECHECK_FAILED: &str = "recheck-failed";

impl Project {
    /// Runs the checks of all that is newly done, and the gates, on a cold checkout. Then it
    /// repeats the red run of each item whose evidence says that its checks need the change.
    ///
    /// Checks and gates that the change itself removed run too, so that it cannot pass by asking for less.
    pub fn recheck(&self, range: Range, diff: &mut BoardDiff, listener: Listener) -> Result<()> {
        if !diff.changes.iter().any(Change::is_newly_done) {
            return Ok(());
        }
        let repo = self.require_repo()?;
        let commit = range.after.map_or_else(|| self.commit_of_working_tree(""), Ok)?;
        let base = range.before.unwrap_or(commit);
        let config = self.config_for_recheck(range, commit)?;
        let prover = self.prover(Tool::Recheck, &config, listener)?;

        let mut checks = Vec::new();
        for change in diff.changes.iter().filter(|change| change.is_newly_done()) {
            checks.extend(Check::own(change.id, &change.checks));
        }
        let changed: Vec<String> = repo
            .changed_paths(base, commit)?
            .iter()
            .map(|file| prover.workspaces.source.relative(file))
            .collect();
        checks.extend(Check::gates(None, &config.gates, Some(&changed))?);

        let workspace = prover.workspace(None)?;
        let run = match prover
            .check_in(&workspace, Plan { commit, base, checks: &checks, start: Start::Cold })
        {
            Err(error) if error.code == "setup-failed" => {
                diff.problems.insert(
                    0,
                    flag(
                        None,
                        tree::shown(config::FILE),
                        format!("nothing could be rechecked, since the setup {}", error.message),
                    ),
                );
                return Ok(());
            }
            run => run?,
        };
        let mut problems = Vec::new();
        match run.passes() {
            Ok(passes) => {
                let rerun = RedRuns {
                    project: self,
                    prover: &prover,
                    workspace: &workspace,
                    passes: &passes,
                    whole: Claim { base, commit, checks: &checks },
                };
                for change in diff.changes.iter().filter(|change| change.change == What::Done) {
                    problems.extend(rerun.problem_of(change)?);
                }
            }
            Err(failures) => {
                problems.extend(failures.iter().map(|failure| failed(diff, failure)));
                if failures.iter().any(|failure| failure.check.role == Role::Setup) {
                    diff.problems.splice(0..0, problems);
                    return Ok(());
                }
            }
        }
        for change in diff.changes.iter_mut().filter(|change| change.is_newly_done()) {
            change.recheck = if change.checks.is_empty() {
                (change.change == What::Done).then_some(Recheck::Recorded)
            } else if problems.iter().any(|problem| problem.id == Some(change.id)) {
                Some(Recheck::Failed)
            } else {
                Some(Recheck::Rechecked)
            };
        }
        diff.problems.splice(0..0, problems);
        Ok(())
    }

    /// The change's configuration. What it could use to get at the reviewer's files, or to pass
    /// more easily, is the earlier version's.
    fn config_for_recheck(&self, range: Range, commit: CommitId) -> Result<Config> {
        let mut config = Self::config_in(&self.tree_at(commit)?)?;
        let earlier =
            Self::config_in(self.tree_or_empty(range.before)?.as_ref()).unwrap_or_default();
        for gate in earlier.gates {
            if !config.gates.contains(&gate) {
                config.gates.push(gate);
            }
        }
        Ok(Config {
            copy: earlier.copy,
            confine: earlier.confine,
            pass_env: earlier.pass_env,
            siblings: earlier.siblings,
            test_paths: earlier.test_paths,
            ..config
        })
    }
}

/// The red runs of a recheck whose checks have all passed.
struct RedRuns<'r> {
    project: &'r Project,
    prover: &'r Prover<'r>,
    workspace: &'r Workspace<'r>,
    passes: &'r Passes,
    whole: Claim<'r>,
}

impl RedRuns<'_> {
    fn problem_of(&self, change: &Change) -> Result<Option<Problem>> {
        let (project, whole) = (self.project, self.whole);
        let Some(item) = Board::new(&project.tree_at(whole.commit)?).file(change.id)? else {
            return Ok(None);
        };
        if item.facts.verify.is_empty()
            || item.is_closeout()
            || !item.evidence().is_some_and(|evidence| evidence.claims_red_on_base())
        {
            return Ok(None);
        }
        // A range may hold several commits, and the code may be in another than the move to done.
        let mut claims = Vec::new();
        let repo = project.require_repo()?;
        if let Some(commit) =
            repo.introduced(whole.commit, &path::join(&project.board_path(), &item.path()))?
            && let Some(base) = repo.first_parent(commit)?
            && (base, commit) != (whole.base, whole.commit)
        {
            claims.push(Claim { base, commit, ..whole });
        }
        claims.push(whole);
        let own = Check::own(item.id, &item.facts.verify);
        for claim in claims {
            if self.prover.is_red_without_code(self.workspace, claim, self.passes, &own)? {
                return Ok(None);
            }
        }
        let message = format!(
            "{} is graded verified, but its checks pass without the change's code",
            item.id
        );
        Ok(Some(flag(Some(item.id), change.path.clone(), message)))
    }
}

fn failed(diff: &BoardDiff, CheckResult { check, outcome }: &CheckResult) -> Problem {
    let change =
        diff.changes.iter().find(|change| Some(change.id) == check.item && check.role == Role::Own);
    let subject = match (change, check.role) {
        (Some(change), _) => format!("{} is done, but its check", change.id),
        (None, Role::Setup) => "nothing could be rechecked, since the setup".into(),
        (None, _) => "the gate".into(),
    };
    let path = change.map_or_else(|| tree::shown(config::FILE), |change| change.path.clone());
    let message = format!("{subject} {} fails ({})", markdown::code(&outcome.command), outcome.end);
    let hint = Some(outcome.tail.clone()).filter(|tail| !tail.is_empty());
    Problem { hint, ..flag(change.map(|change| change.id), path, message) }
}

/// What a command printed stays out of the message, which may be posted to a pull request.
fn flag(id: Option<Id>, path: String, message: String) -> Problem {
    let (first, output) = message.split_once("\n\n").unzip();
    let problem =
        diff::flag(RECHECK_FAILED, Severity::Error, id, path, first.unwrap_or(&message).to_owned());
    Problem { hint: output.map(String::from), ..problem }
}
