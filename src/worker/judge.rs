//! Judging an attempt. No text from an agent marks anything done: pmb looks for itself.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use serde_json::json;

use super::attempt::{Attempted, Bench, FREE_PARTIALS, Round, Stuck};
use super::checks::{Check, Failed, Memory};
use super::review::{Acceptance, Case, Judgement};
use crate::agent::{Finding, NewTask, Report};
use crate::board::{Criterion, Evidence, Grade, TaskType};
use crate::config::Review;
use crate::error::Result;
use crate::git::Oid;
use crate::process::Flow;
use crate::verify::{self, Tail};
use crate::{markdown, text};

/// Work that has passed. Only [`Bench::judge`] makes one.
#[derive(Debug, Clone)]
pub struct Proof {
    /// The commit that the work started from, and the one that was checked.
    pub start: Oid,
    pub commit: Oid,
    pub contract: String,
    pub evidence: Evidence,
    pub deliverable: Option<String>,
    pub findings: Vec<Finding>,
    pub new_tasks: Vec<NewTask>,
    pub lines: usize,
    _sealed: (),
}

impl Bench<'_> {
    /// The agent says that it is done.
    pub fn judge(&mut self, agent: Option<String>, report: Report) -> Result<Round> {
        let (session, task) = (self.session, self.task);
        session.stage(task.id, "verifying");
        if self.is_research() && report.deliverable.is_none() {
            return Ok(Round::Rejected(vec![
                "A research task needs a `deliverable` in its report.".into(),
            ]));
        }
        let commit = match self.commit()? {
            Ok(commit) => commit,
            Err(refusal) => return Ok(Round::Rejected(vec![refusal])),
        };
        // Once more, since a hook may have changed the work.
        let found = session.inspect(self.parcel, task, self.start, commit)?;
        if !found.violations.is_empty() {
            self.tree = session.repo.with_paths_from(self.tree, self.start, &found.forbidden)?;
            return Ok(Round::Rejected(found.violations));
        }
        let checks = [
            Check::own(task.id, &task.facts.verify),
            session.gates(&session.config, task.id, self.start, commit)?,
        ]
        .concat();
        let failed = session.check(commit, &checks, Memory::Trusted)?;
        if !failed.is_empty() {
            let idle = (commit == self.start && !self.is_research())
                .then(|| "No file was changed. Files that git ignores do not count.".to_owned());
            return Ok(Round::Rejected(failed.iter().map(Failed::describe).chain(idle).collect()));
        }
        let (grade, Acceptance { reviewer, criteria, findings }) =
            match self.grade(commit, found.doubts, &report)? {
                Continue(graded) => graded,
                Break(round) => return Ok(round),
            };
        let red_before = self.red_before.iter().copied().map(Some).chain(std::iter::repeat(None));
        let evidence = Evidence {
            checks: checks.iter().zip(red_before).map(|(check, red)| check.passed(red)).collect(),
            summary: Some(text::shorten(&text::printable(&report.summary), 2000))
                .filter(|summary| !summary.is_empty()),
            agent,
            attempts: Some(self.history.attempts),
            cost: self.history.bill.cost,
            time: Some(text::duration(self.history.bill.time)),
            reviewer: Some(reviewer).filter(|name| !name.is_empty()),
            criteria,
            decisions: self.history.decisions.clone(),
            ..Evidence::new(grade)
        };
        Ok(Round::Over(Attempted::Proven(Box::new(Proof {
            start: self.start,
            commit,
            contract: task.contract(),
            evidence,
            deliverable: report.deliverable.filter(|_| self.is_research()),
            findings: [report.findings, findings].concat(),
            new_tasks: report.new_tasks,
            lines: found.lines,
            _sealed: (),
        }))))
    }

    fn is_research(&self) -> bool {
        self.task.facts.task_type == TaskType::Research && !self.is_scripted()
    }

    /// How much the passing checks prove. Where they leave doubts, a reviewer decides.
    fn grade(
        &mut self,
        commit: Oid,
        mut doubts: Vec<String>,
        report: &Report,
    ) -> Result<ControlFlow<Round, (Grade, Acceptance)>> {
        let (review, task, changed) = (self.session.config.review, self.task, commit != self.start);
        doubts.extend_from_slice(&self.history.test_doubts);
        if task.facts.verify.is_empty() {
            doubts.push("It has no `verify` of its own.".into());
        } else if !changed || !self.red_before.contains(&true) {
            doubts.push("Its `verify` passes without the work too.".into());
        }
        let unless_doubted = |weaker| if doubts.is_empty() { Grade::Verified } else { weaker };
        let (unreviewed, reviewed) =
            (unless_doubted(Grade::Attested), unless_doubted(Grade::Reviewed));
        let may_change_nothing =
            self.is_research() || self.is_scripted() || task.facts.closing.is_some();
        if review == Review::Never && !changed && !may_change_nothing {
            return Ok(Break(Round::Rejected(vec![
                "No file was changed, and no check shows that none had to be.".into(),
            ])));
        }
        if self.is_scripted()
            || review == Review::Never
            || (review == Review::Auto && doubts.is_empty())
        {
            return Ok(Continue((unreviewed, Acceptance::default())));
        }
        doubts
            .extend(doubts.is_empty().then(|| "This project has every task reviewed.".to_owned()));
        let claim = [Some(report.summary.as_str()), report.deliverable.as_deref()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n\n");
        Ok(
            match self.review(
                commit,
                json!({"reasons": doubts, "report": claim}),
                &task.criteria(),
            )? {
                Judgement::Accepted(accepted) => Continue((reviewed, accepted)),
                Judgement::Rework(reasons) => Break(Round::Rejected(reasons)),
                Judgement::Withheld(reason) => Break(Round::Rejected(vec![reason])),
                Judgement::Escalated(question) => {
                    Break(Round::Over(Attempted::Stuck(Stuck::Asks(vec![question]))))
                }
            },
        )
    }

    /// The first half of `tests: separate` is through once there are tests, and they fail.
    pub fn freeze_tests(&mut self) -> Result<Round> {
        let (session, repo) = (self.session, self.session.repo);
        let Some(commit) = self.commit_privately(self.tree)? else {
            return Ok(Round::Rejected(vec!["No test was written.".into()]));
        };
        let own = Check::own(self.task.id, &self.task.facts.verify);
        self.red_before = session.red_before(commit, &own)?;
        if !own.is_empty() && !self.red_before.contains(&true) {
            return Ok(Round::Rejected(vec![
                "The tests pass before the work is done, so they prove nothing.".into(),
            ]));
        }
        let is_test =
            |file: &String| verify::is_test_path(file) || repo.entry(self.start, file).is_none();
        let (frozen, mixed): (Vec<String>, Vec<String>) =
            repo.changed_paths(self.start, commit)?.into_iter().partition(is_test);
        self.history.test_doubts = mixed
            .iter()
            .map(|file| {
                format!("Tests were written into {file}, which the implementer could edit too.")
            })
            .collect();
        self.history.tests = Some((self.tree, frozen));
        Ok(Round::Continued(Vec::new()))
    }

    pub fn settle_dispute(&mut self, report: &Report) -> Result<Round> {
        let commit = self.commit_privately(self.tree)?.unwrap_or(self.start);
        Ok(match self.review(commit, json!({"disputes": report.test_disputes}), &[])? {
            Judgement::Accepted(_) => {
                self.history.tests = Some((self.tree, Vec::new()));
                self.history.test_doubts = vec![
                    "Its tests were disputed, and the implementer was allowed to change them."
                        .into(),
                ];
                self.history.partials += 1;
                let allowed =
                    vec!["The reviewer agrees with your objection. Correct the tests, and finish the task.".into()];
                if self.history.partials <= FREE_PARTIALS {
                    Round::Continued(allowed)
                } else {
                    Round::Rejected(allowed)
                }
            }
            Judgement::Rework(reasons) => {
                Round::Rejected([vec!["The tests stand as they are.".into()], reasons].concat())
            }
            Judgement::Withheld(reason) => Round::Rejected(vec![reason]),
            Judgement::Escalated(question) => {
                Round::Over(Attempted::Stuck(Stuck::Asks(vec![question])))
            }
        })
    }

    fn review(
        &mut self,
        commit: Oid,
        about: serde_json::Value,
        criteria: &[Criterion],
    ) -> Result<Judgement> {
        // The work is in a ref before the worktree is let go; whatever a reviewer writes is nobody's work.
        if commit != self.start {
            self.session.repo.set_ref(&self.session.saved.unfinished(self.task.id), commit)?;
        }
        self.worktree.vacate()?;
        let case = Case {
            parcel: self.parcel,
            task: self.task,
            worktree: &self.worktree,
            start: self.start,
            commit,
            attempt: self.history.attempts,
            about,
        };
        self.session.review(&case, criteria, &mut self.history.bill)
    }

    /// Commits the work with the repository's hooks. A hook's refusal is a failed check.
    fn commit(&mut self) -> Result<Result<Oid, String>> {
        let session = self.session;
        if self.tree == session.repo.tree_id(self.start)? || !session.repo.has_commit_hooks() {
            return Ok(Ok(self.commit_privately(self.tree)?.unwrap_or(self.start)));
        }
        let commit = ["commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace", "--file=-"]
            .map(String::from);
        let spawn = self
            .worktree
            .git()
            .input(session.subject(self.task)?)
            .spawn(&[self.worktree.hook_settings(), commit.into()].concat());
        let spawn = verify::guarded(spawn, &self.worktree.root)
            .merged()
            .deadline(session.config.limits.verify_time.0.max(Duration::from_secs(10)));
        let mut said = Tail::new(8 << 10);
        let end =
            spawn.tracked(&session.ledger).cancelled_by(&session.cancel).supervise(|line| {
                said.push(line.text);
                Flow::Continue
            })?;
        session.unless_interrupted()?;
        if !end.success() {
            return Ok(Err(format!(
                "A git hook refused the commit ({end})\n\n{}",
                markdown::fenced(&said.text())
            )));
        }
        // A hook may have formatted the work. What it left is what gets checked.
        let commit = self.worktree.head()?;
        self.tree =
            session.repo.with_paths_from(commit, self.start, &[session.project.board_path()])?;
        let untouched = self.tree == session.repo.tree_id(commit)?
            && session.repo.parents(commit) == [self.start];
        Ok(Ok(if untouched {
            commit
        } else {
            self.commit_privately(self.tree)?.unwrap_or(self.start)
        }))
    }
}
