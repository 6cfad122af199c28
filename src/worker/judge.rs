//! Judging an attempt. No text from an agent marks anything done: pmb looks for itself.

use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::json;

use super::attempt::{Attempted, FREE_PARTIALS, Round, Stuck, TaskRun};
use super::rehearsal::subject_refused;
use super::review::{Acceptance, Case, Judgement, Reviewer};
use super::subject::subject;
use crate::agent::{self, NewTask, Report};
use crate::board::{Criterion, Evidence, TaskType};
use crate::config::{Review, Rigor};
use crate::error::Result;
use crate::git::{CommitId, RepoPath};
use crate::proof::{self, Check, Citation, Cited, Claim, Finding, Plan, Proof, Start, Verdict};
use crate::runs::Stage;
use crate::scope::{self, Scope};
use crate::workspace::Setup;
use crate::{markdown, text};

/// Work that has passed.
#[derive(Debug, Clone)]
pub struct Accepted {
    pub proof: Proof,
    /// What the task asked for when the work began.
    pub terms: String,
    pub evidence: Evidence,
    pub deliverable: Option<String>,
    pub findings: Vec<agent::Finding>,
    pub new_tasks: Vec<NewTask>,
    pub lines: usize,
}

impl TaskRun<'_> {
    /// The agent says that it is done.
    pub fn judge(&mut self, agent: Option<String>, report: Report) -> Result<Round> {
        let (tools, task) = (self.tools, self.task);
        tools.reporter.stage(task.id, Stage::Verifying);
        if self.is_research() && report.deliverable.is_none() {
            return Ok(Round::rejected("A research task needs a `deliverable` in its report."));
        }
        if let Some(refusal) = self.run_hooks()? {
            return Ok(Round::rejected(refusal));
        }
        // Once more, since a hook may have changed the work.
        let found = self.guards().inspect(self.start, self.tree)?;
        if !found.violations.is_empty() {
            self.tree = tools.repo.with_paths_from(self.tree, self.start, &found.forbidden)?;
            return Ok(Round::Rejected(found.violations));
        }
        let mut proof = match self.prove(&report)? {
            Continue(proof) => proof,
            Break(reasons) => return Ok(Round::Rejected(reasons)),
        };
        let cited = self.cited(&proof, &report)?;
        if tools.config.rigor == Rigor::Strict && !cited.untested.is_empty() {
            return Ok(Round::rejected(format!(
                "This project wants a test for each criterion, named under `tests` in your report. There is none for: {}.",
                markdown::escape(&text::commas(&cited.untested))
            )));
        }
        let acceptance = match self.confirm(&proof, &report)? {
            Continue(acceptance) => acceptance,
            Break(round) => return Ok(round),
        };
        let source = &tools.lane.source;
        if source.code(tools.base.fork(self.start)?)? != source.code(self.start)? {
            proof.rests_on_earlier_work();
        }
        let (review, findings, asked) =
            acceptance.map(|it| (Some(it.review), it.findings, it.new_tasks)).unwrap_or_default();
        let new_tasks = [report.new_tasks, asked].concat();
        if self.unit.milestone.is_none() && !new_tasks.is_empty() {
            // A note has no milestone that could take them.
            let missing = new_tasks
                .iter()
                .map(|it| text::one_line(&format!("{}: {}", it.title, it.objective)));
            let reason = |it: String| {
                format!("It is not done without this, so do it too: {}", markdown::escape(&it))
            };
            return Ok(Round::Rejected(missing.map(reason).collect()));
        }
        let mut evidence = Evidence {
            summary: Some(text::shorten(&text::printable(&report.summary), 2000))
                .filter(|summary| !summary.is_empty()),
            agent,
            attempts: Some(self.history.attempts),
            cost: self.history.bill.cost,
            time: Some(text::duration(self.history.bill.time)),
            decisions: self.history.decisions.clone(),
            ..proof.evidence(review)
        };
        evidence.findings.tests = cited.tests;
        evidence.findings.untested = cited.untested;
        Ok(Round::Over(Attempted::Accepted(Box::new(Accepted {
            proof,
            terms: self.unit.terms(task),
            evidence,
            deliverable: report.deliverable.filter(|_| self.is_research()),
            findings: [report.findings, findings].concat(),
            new_tasks,
            lines: found.lines,
        }))))
    }

    fn is_research(&self) -> bool {
        self.task.facts.task_type == TaskType::Research && !self.is_scripted()
    }

    /// The proof of the work so far, or why the work goes back.
    fn prove(&mut self, report: &Report) -> Result<ControlFlow<Vec<String>, Proof>> {
        let (tools, task) = (self.tools, self.task);
        let commit = self.save_work()?;
        let missed = self.missed_files()?;
        let checks = tools.checks().for_task(task, self.start, commit)?;
        let mut proof =
            match tools.lane.prover.prove(Claim { base: self.start, commit, checks: &checks })? {
                Verdict::Passed(proof) => *proof,
                Verdict::Failed(failures) => {
                    let mut reasons: Vec<String> =
                        failures.iter().map(|failure| failure.outcome.describe()).collect();
                    if commit == self.start && !self.is_research() {
                        reasons.push(
                            "No file was changed. Files that git ignores do not count.".into(),
                        );
                    }
                    reasons.extend(missed.iter().map(|sentence| markdown::escape(sentence)));
                    return Ok(Break(reasons));
                }
            };
        if proof.finding() == Finding::TestsAlone && !self.is_work_on_tests(report)? {
            let tests =
                text::commas(proof.tests().iter().take(10).map(|file| markdown::code(file)));
            return Ok(Break(vec![format!(
                "The check passes with your changes to the tests alone ({tests}) and none of the code, so it shows nothing. \
                 Write a test that fails without the work, and do the work. \
                 If the task truly asks only for tests, set `tests_only` in your report."
            )]));
        }
        for doubt in missed.into_iter().chain(self.history.test_doubts.clone()) {
            proof.doubt(doubt);
        }
        Ok(Continue(proof))
    }

    /// Whether the task or the report says that the work is on tests only.
    fn is_work_on_tests(&self, report: &Report) -> Result<bool> {
        let facts = &self.task.facts;
        let test_paths = Scope::new(&self.tools.config.test_paths)?;
        let names_tests = |glob: &String| {
            let within = format!("{}/-", scope::fixed_part(glob));
            [glob, &within].into_iter().any(|path| proof::is_test(&test_paths, path))
        };
        let has_only_tests_in_scope =
            !facts.scope.is_empty() && facts.scope.iter().all(names_tests);
        Ok(report.tests_only
            || facts.tests_only
            || has_only_tests_in_scope
            || facts.closing.as_deref() == Some("coverage"))
    }

    fn cited(&self, proof: &Proof, report: &Report) -> Result<Cited> {
        if self.is_scripted() || self.is_research() || self.task.facts.closing.is_some() {
            return Ok(Cited::default());
        }
        let citation = |test: &agent::Test| Citation {
            criterion: test.criterion.clone(),
            test: test.test.clone(),
        };
        let citations: Vec<Citation> = report.tests.iter().take(200).map(citation).collect();
        proof.cite(&self.tools.lane.source, &self.task.criteria(), &citations)
    }

    /// Calls a reviewer where the proof leaves doubts, or where the project wants one anyway.
    fn confirm(
        &mut self,
        proof: &Proof,
        report: &Report,
    ) -> Result<ControlFlow<Round, Option<Acceptance>>> {
        let (review, task) = (self.tools.config.review, self.task);
        let may_change_nothing =
            self.is_research() || self.is_scripted() || task.facts.closing.is_some();
        if review == Review::Never && proof.commit() == self.start && !may_change_nothing {
            return Ok(Break(Round::rejected(
                "No file was changed, and no check shows that none had to be.",
            )));
        }
        if self.is_scripted()
            || review == Review::Never
            || (review == Review::Auto && proof.is_verified())
        {
            return Ok(Continue(None));
        }
        let mut reasons = proof.reasons_for_review();
        if reasons.is_empty() {
            reasons.push("This project has every task reviewed.".into());
        }
        let claim = [Some(report.summary.as_str()), report.deliverable.as_deref()];
        let claim = claim.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
        let about = json!({"reasons": reasons, "report": claim, "old_tests_output": proof.old_tests_output()});
        Ok(match self.review(proof.commit(), about, &task.criteria())? {
            Judgement::Accepted(accepted) => Continue(Some(accepted)),
            Judgement::Rework(reasons) => Break(Round::Rejected(reasons)),
            Judgement::Withheld(reason) => Break(Round::rejected(reason)),
            Judgement::Escalated(question) => {
                Break(Round::Over(Attempted::Stuck(Stuck::Asks(vec![question]))))
            }
        })
    }

    /// The first half of `tests: separate` is through once there are tests, and they fail.
    pub fn freeze_tests(&mut self) -> Result<Round> {
        let (tools, repo) = (self.tools, self.tools.repo);
        let commit = self.save_work()?;
        if commit == self.start {
            return Ok(Round::rejected("No test was written."));
        }
        let own = Check::own(self.task.id, &self.task.facts.verify);
        let plan = Plan { commit, base: self.start, checks: &own, start: Start::Remembered };
        if !own.is_empty() && tools.lane.prover.check(plan)?.passes().is_ok() {
            return Ok(Round::rejected(
                "The tests pass before the work is done, so they prove nothing.",
            ));
        }
        let test_paths = Scope::new(&tools.config.test_paths)?;
        let mut frozen = Vec::<RepoPath>::new();
        self.history.test_doubts.clear();
        for file in repo.changed_paths(self.start, commit)? {
            if proof::is_test(&test_paths, &tools.lane.source.relative(&file))
                || repo.entry(self.start, &file)?.is_none()
            {
                frozen.push(file);
            } else {
                self.history.test_doubts.push(format!(
                    "Tests were written into {file}, which the implementer could edit too."
                ));
            }
        }
        self.history.tests = Some((self.tree, frozen));
        Ok(Round::Continued(Vec::new()))
    }

    pub fn settle_dispute(&mut self, report: &Report) -> Result<Round> {
        let commit = self.save_work()?;
        Ok(match self.review(commit, json!({"disputes": report.test_disputes}), &[])? {
            Judgement::Accepted(_) => {
                self.history.tests = Some((self.tree, Vec::new()));
                self.history.test_doubts = vec![
                    "Its tests were disputed, and the implementer was allowed to change them."
                        .into(),
                ];
                self.history.partials += 1;
                let allowed = vec!["The reviewer agrees with your objection. Correct the tests, and finish the task.".into()];
                if self.history.partials <= FREE_PARTIALS {
                    Round::Continued(allowed)
                } else {
                    Round::Rejected(allowed)
                }
            }
            Judgement::Rework(reasons) => {
                Round::Rejected([vec!["The tests stand as they are.".into()], reasons].concat())
            }
            Judgement::Withheld(reason) => Round::rejected(reason),
            Judgement::Escalated(question) => {
                Round::Over(Attempted::Stuck(Stuck::Asks(vec![question])))
            }
        })
    }

    fn review(
        &mut self,
        commit: CommitId,
        about: serde_json::Value,
        criteria: &[Criterion],
    ) -> Result<Judgement> {
        self.workspace.prepare(commit, commit, self.start, Setup::Kept)?;
        let case = Case {
            task: self.task,
            board: self.board()?,
            workspace: &self.workspace,
            start: self.start,
            commit,
            attempt: self.history.attempts,
            about,
        };
        Reviewer::of(self.tools).review(&case, criteria, &mut self.history.bill)
    }

    /// Puts the work before the user's hooks, and keeps their fixes. Returns their refusal, as Markdown.
    fn run_hooks(&mut self) -> Result<Option<String>> {
        let (tools, repo) = (self.tools, self.tools.repo);
        if self.tree == repo.tree_id(self.start)? || !tools.lane.source.has_commit_hooks()? {
            return Ok(None);
        }
        let workspace = tools.lane.prover.workspace(Some(self.task.id))?;
        tools.lane.prover.workspaces.need(repo.changed_paths(self.start, self.tree)?);
        if let Some(broken) = workspace.prepare(self.start, self.tree, self.start, Setup::IfDue)? {
            return Ok(Some(broken.describe()));
        }
        let subject = subject(tools.config, self.task)?;
        let hooked = workspace.run_commit_hooks(self.start, self.tree, &subject)?;
        let fixed = repo.with_paths_from(hooked.tree, self.start, &[tools.project.board_path()])?;
        self.history.fixed_by_hooks.extend(repo.changed_paths(self.tree, fixed)?);
        self.tree = fixed;
        let Some(refusal) = hooked.refusal else { return Ok(None) };
        if let Some(refusal) = workspace.try_message(&subject)? {
            return Err(subject_refused(&subject, &refusal));
        }
        Ok(Some(format!(
            "A git hook refused the commit ({})\n\n{}",
            refusal.end,
            markdown::fenced(&refusal.tail)
        )))
    }
}
