//! Working on one task until it is proven or needs a person. No text from an agent marks anything done.

use std::time::{Duration, Instant};

use serde_json::json;

use super::Event;
use super::brief::Progress;
use super::checks::{Check, Failed, Memory};
use super::crew::{Bill, Turn};
use super::jobs::{Parcel, is_approved};
use super::review::{Acceptance, Case, Judgement};
use super::session::Session;
use crate::agent::{self, Failure, Finding, NewTask, Outcome, Question, Report, Role};
use crate::board::{Evidence, Grade, Id, Item, TaskType};
use crate::config::{Review, Step};
use crate::error::Result;
use crate::git::Oid;
use crate::process::Flow;
use crate::ship::Worktree;
use crate::verify::{self, Checker, Tail};
use crate::{markdown, text};

/// How often a task may report `partial` with new work and spend no rework.
const FREE_PARTIALS: u32 = 5;

/// What is known of a task across its attempts in one run.
#[derive(Debug, Clone, Default)]
pub struct History {
    pub attempts: u32,
    pub failures: u32,
    pub conflicted: bool,
    partials: u32,
    retried_alone: bool,
    pub bill: Bill,
    /// Why the last attempt did not count, as Markdown.
    pub feedback: Vec<String>,
    /// A commit whose change from its parent is the work so far.
    pub work: Option<Oid>,
    /// For `tests: separate`: the tree with the tests, and the files of it that may not change.
    tests: Option<(Oid, Vec<String>)>,
    /// Why the tests that were written apart do not prove the task alone.
    test_doubts: Vec<String>,
    decisions: Vec<String>,
}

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

/// Why a task needs a person.
#[derive(Debug, Clone)]
pub enum Stuck {
    /// The reason as Markdown, and whether the task failed, as against being unable to start.
    Blocked {
        reason: String,
        failed: bool,
    },
    Asks(Vec<Question>),
}

pub enum Attempted {
    Proven(Box<Proof>),
    Stuck(Stuck),
    OutOfMemory,
}

/// What came of one attempt.
enum Round {
    Over(Attempted),
    /// It did not count, for these reasons.
    Rejected(Vec<String>),
    /// It was a step on the way.
    Continued(Vec<String>),
}

/// One task at work in one worktree.
struct Bench<'b> {
    session: &'b Session<'b>,
    parcel: &'b Parcel,
    task: &'b Item,
    worktree: Worktree<'b>,
    start: Oid,
    /// The work so far.
    tree: Oid,
    red_before: Vec<bool>,
    history: &'b mut History,
}

impl Session<'_> {
    /// Works on a task from `start`. Whatever the result, what it made is then in a ref.
    pub fn attempt(&self, id: Id, start: Oid, history: &mut History) -> Result<Attempted> {
        let parcel = self.parcel(start, id)?;
        let task = parcel.task(id)?;
        if task.facts.task_type == TaskType::Dangerous && !is_approved(task) {
            let background =
                Some(format!("Answer yes to let it start. If it should not run, use `pmb pm drop {id} --reason …`."));
            let question = Question {
                question: format!("This task is marked dangerous: {}. May it run?", task.title),
                background,
                ..Question::default()
            };
            return Ok(Attempted::Stuck(Stuck::Asks(vec![question])));
        }
        self.stage(id, "starting");
        let red_before = self.red_before(start, &Check::own(id, &task.facts.verify))?;
        let tree = self.resumed_tree(task, start, history)?;
        let mut bench = Bench {
            session: self,
            parcel: &parcel,
            task,
            worktree: self.workshops.take()?,
            start,
            tree,
            red_before,
            history,
        };
        let attempted = bench.work();
        // An interruption can leave files that no round has staged.
        if attempted.is_err() && bench.worktree.is_occupied() {
            bench.tree = bench.worktree.stage(start)?;
        }
        bench.put_aside(&attempted)?;
        attempted
    }

    /// Earlier work on a task, brought onto `start`. A script always starts afresh.
    fn resumed_tree(&self, task: &Item, start: Oid, history: &History) -> Result<Oid> {
        let earlier = history
            .work
            .or_else(|| self.repo.tip(&self.saved.unfinished(task.id)))
            .filter(|_| task.facts.run.is_none());
        let Some(earlier) = earlier else { return self.repo.tree_id(start) };
        let merged = self.repo.reapplied(earlier, start)?;
        self.repo.with_paths_from(merged.tree, start, &[self.project.board_path()])
    }
}

impl Bench<'_> {
    fn is_scripted(&self) -> bool {
        self.task.facts.run.is_some()
    }

    fn work(&mut self) -> Result<Attempted> {
        let (session, id) = (self.session, self.task.id);
        let reworks = if self.is_scripted() { 0 } else { session.config.limits.reworks };
        loop {
            if self.history.failures > reworks {
                let mut reasons = self.history.feedback.iter();
                let first = format!(
                    "after {}: {}",
                    text::count(self.history.attempts as usize, "attempt"),
                    reasons.next().map_or("", String::as_str)
                );
                let reason = [first].into_iter().chain(reasons.cloned()).collect::<Vec<_>>().join("\n\n");
                return Ok(Attempted::Stuck(Stuck::Blocked { reason, failed: true }));
            }
            // Work that breaks setup is the agent's to mend; it hears of it from the checks.
            if self.history.attempts == 0 && self.tree == session.repo.tree_id(self.start)? {
                session.prepare_or_stop(&self.worktree, id, self.start, self.tree)?;
            } else {
                session.prepare(&self.worktree, id, self.start, self.tree)?;
            }
            self.history.attempts += 1;
            match self.round(reworks - self.history.failures)? {
                Round::Over(attempted) => return Ok(attempted),
                Round::Continued(feedback) => self.history.feedback = feedback,
                Round::Rejected(reasons) => {
                    session.emit(Event::Rejected { id, attempt: self.history.attempts, reasons: reasons.clone() });
                    self.history.failures += 1;
                    self.history.feedback = reasons;
                }
            }
        }
    }

    /// Keeps the work in a ref: to go on from after a pause or an answer, or only to look at after a failure.
    fn put_aside(&mut self, attempted: &Result<Attempted>) -> Result<()> {
        let (session, id) = (self.session, self.task.id);
        let unfinished = session.saved.unfinished(id);
        let work = match attempted {
            Ok(Attempted::Proven(proof)) => Some(proof.commit).filter(|commit| *commit != self.start),
            _ => self.commit_privately(self.tree)?,
        };
        match (work, attempted) {
            (Some(work), Ok(Attempted::Stuck(Stuck::Blocked { failed: true, .. }))) => {
                let name = session.saved.keep(id, work)?;
                session.notice(format!("the last attempt at {id} is kept in {name}"));
                session.repo.delete_ref(&unfinished)?;
            }
            (Some(work), _) if self.is_scripted() && attempted.is_err() => drop(session.saved.keep(id, work)?),
            (Some(work), _) => session.repo.set_ref(&unfinished, work)?,
            (None, _) => {}
        }
        self.history.work = work;
        self.worktree.vacate()
    }

    fn commit_privately(&self, tree: Oid) -> Result<Option<Oid>> {
        let repo = self.session.repo;
        (tree != repo.tree_id(self.start)?)
            .then(|| repo.private_commit(tree, &[self.start], &format!("Unfinished work on {}", self.task.id)))
            .transpose()
    }

    fn round(&mut self, attempts_left: u32) -> Result<Round> {
        let before = self.tree;
        self.worktree.occupy(self.task.id, self.start)?;
        let acted = match &self.task.facts.run {
            Some(command) => self.run_script(command)?,
            None => self.run_agent(attempts_left)?,
        };
        let violations = self.collect()?;
        let (agent, report) = match acted {
            Err(Failure::OutOfMemory) if !std::mem::replace(&mut self.history.retried_alone, true) => {
                return Ok(Round::Over(Attempted::OutOfMemory));
            }
            Err(failure) => return Ok(Round::Rejected([vec![failure_text(&failure)], violations].concat())),
            Ok(done) => done,
        };
        self.history.decisions.extend(
            report.decisions.iter().filter(|new| !self.history.decisions.contains(new)).cloned().collect::<Vec<_>>(),
        );
        let summary = markdown::escape(&text::one_line(&report.summary));
        let stuck = |stuck| Ok(Round::Over(Attempted::Stuck(stuck)));
        match report.outcome {
            _ if !report.premise_still_valid => {
                stuck(Stuck::Blocked { reason: format!("its premise no longer holds: {summary}"), failed: false })
            }
            Outcome::NeedsDecision | Outcome::Blocked if !report.open_questions.is_empty() => {
                stuck(Stuck::Asks(report.open_questions))
            }
            Outcome::NeedsDecision => {
                stuck(Stuck::Asks(vec![Question { question: report.summary, ..Question::default() }]))
            }
            _ if !report.test_disputes.is_empty()
                && self.history.tests.is_some()
                && self.session.config.review != Review::Never =>
            {
                self.settle_dispute(&report)
            }
            Outcome::Blocked => stuck(Stuck::Blocked { reason: summary, failed: false }),
            _ if !violations.is_empty() => Ok(Round::Rejected(violations)),
            Outcome::Partial => {
                let left = vec![format!(
                    "It was not finished: {}",
                    report.remaining.as_ref().map_or(summary, |left| markdown::escape(&text::one_line(left)))
                )];
                self.history.partials += 1;
                Ok(if self.tree != before && self.history.partials <= FREE_PARTIALS {
                    Round::Continued(left)
                } else {
                    Round::Rejected(left)
                })
            }
            Outcome::Done if self.writes_tests() => self.freeze_tests(),
            Outcome::Done => self.judge(agent, report),
        }
    }

    fn writes_tests(&self) -> bool {
        self.task.facts.separate_tests
            && self.history.tests.is_none()
            && !self.is_scripted()
            && self.task.facts.task_type != TaskType::Research
    }

    fn run_script(&mut self, command: &str) -> Result<Result<(Option<String>, Report), Failure>> {
        let (session, id, began) = (self.session, self.task.id, Instant::now());
        session.stage(id, "running");
        session.emit(Event::Attempt {
            id,
            title: self.task.title.clone(),
            role: Role::Implement.to_string(),
            attempt: self.history.attempts,
            agent: "script".into(),
        });
        let limits =
            crate::config::Limits { verify_time: session.config.limits.task_time, ..session.config.limits.clone() };
        let checker = Checker::new(self.worktree.project_dir(), &limits)
            .ledger(session.ledger.clone())
            .cancel(session.cancel.clone());
        let outcome = checker
            .env("PMB_TASK", id.to_string())
            .env("PMB_ROLE", Role::Implement.to_string())
            .env("PMB_ATTEMPT", "1")
            .run_once(&Step::new(command))?;
        self.history.bill.time += began.elapsed();
        Ok(match outcome.end {
            end if end.killed_for_memory() => Err(Failure::OutOfMemory),
            end if end.success() => Ok((
                None,
                Report::done(format!("Ran {}.", markdown::code(&text::shorten(&text::one_line(command), 200)))),
            )),
            _ => Err(Failure::Crashed(format!("its script {}", Failed { id, outcome }.describe()))),
        })
    }

    fn run_agent(&mut self, attempts_left: u32) -> Result<Result<(Option<String>, Report), Failure>> {
        let (session, history) = (self.session, &*self.history);
        let progress = Progress {
            attempt: history.attempts,
            attempts_left,
            feedback: history.feedback.clone(),
            resumed: self.tree != session.repo.tree_id(self.start)? && history.tests.is_none(),
            writes_tests: self.writes_tests(),
            frozen: history.tests.iter().flat_map(|(_, files)| files.iter().map(|file| session.here(file))).collect(),
        };
        let brief = session.with_sources(self.start, |sources| sources.brief(self.parcel, self.task, &progress))?;
        let in_its_folder =
            |gate: &Step| gate.dir.as_ref().map_or_else(|| gate.run.clone(), |dir| format!("cd {dir} && {}", gate.run));
        let checks: Vec<String> =
            self.task.facts.verify.iter().cloned().chain(session.config.gates.iter().map(in_its_folder)).collect();
        let turn = Turn {
            item: self.task,
            role: Role::Implement,
            read_only: self.task.facts.task_type == TaskType::Research,
            attempt: history.attempts,
            is_last: attempts_left == 0 && history.failures > 0,
            brief: &brief,
            dir: &self.worktree.project_dir(),
            checks: &checks,
        };
        let (name, reply) = session.call(&turn, &mut self.history.bill)?;
        let unreported = |reason| Failure::Crashed(format!("it gave no report that can be used: {reason}"));
        Ok(reply
            .failure
            .map_or_else(|| agent::answer(&reply.message).map(|report| (Some(name), report)).map_err(unreported), Err))
    }

    /// Takes the worktree's files as the work so far, less all that may not change, and says what was wrong with them.
    fn collect(&mut self) -> Result<Vec<String>> {
        let (session, repo) = (self.session, self.session.repo);
        let staged = self.worktree.stage(self.start)?;
        let mut tree = repo.with_paths_from(staged, self.start, &[session.project.board_path()])?;
        let mut violations = Vec::new();
        if self.task.facts.task_type == TaskType::Research {
            tree = repo.tree_id(self.start)?;
        }
        if let Some((tests, frozen)) = &self.history.tests {
            let edited: Vec<&String> =
                frozen.iter().filter(|file| repo.entry(tree, file) != repo.entry(*tests, file)).collect();
            violations.extend(edited.iter().map(|file| {
                format!(
                    "{} is a test that you may not edit; that change was undone.",
                    markdown::code(&session.here(file))
                )
            }));
            tree = repo.with_paths_from(tree, *tests, &edited)?;
        }
        let found = session.inspect(self.parcel, self.task, self.start, tree)?;
        self.tree = repo.with_paths_from(tree, self.start, &found.forbidden)?;
        if let Some(whole) = (self.tree != staged).then(|| self.commit_privately(staged)).transpose()?.flatten() {
            let name = session.saved.keep(self.task.id, whole)?;
            session.notice(format!("{} changed files that it may not; they are set aside in {name}", self.task.id));
            self.worktree.vacate()?;
            self.worktree.lay(self.start, self.tree)?;
            self.worktree.occupy(self.task.id, self.start)?;
        }
        Ok([violations, found.violations].concat())
    }

    /// The first half of `tests: separate` is through once there are tests, and they fail.
    fn freeze_tests(&mut self) -> Result<Round> {
        let (session, repo) = (self.session, self.session.repo);
        let Some(commit) = self.commit_privately(self.tree)? else {
            return Ok(Round::Rejected(vec!["No test was written.".into()]));
        };
        let own = Check::own(self.task.id, &self.task.facts.verify);
        self.red_before = session.red_before(commit, &own)?;
        if !own.is_empty() && !self.red_before.contains(&true) {
            return Ok(Round::Rejected(vec!["The tests pass before the work is done, so they prove nothing.".into()]));
        }
        let is_test = |file: &String| verify::is_test_path(file) || repo.entry(self.start, file).is_none();
        let (frozen, mixed): (Vec<String>, Vec<String>) =
            repo.changed_paths(self.start, commit)?.into_iter().partition(is_test);
        self.history.test_doubts = mixed
            .iter()
            .map(|file| format!("Tests were written into {file}, which the implementer could edit too."))
            .collect();
        self.history.tests = Some((self.tree, frozen));
        Ok(Round::Continued(Vec::new()))
    }

    fn settle_dispute(&mut self, report: &Report) -> Result<Round> {
        let commit = self.commit_privately(self.tree)?.unwrap_or(self.start);
        Ok(match self.review(commit, json!({"disputes": report.test_disputes}), &[])? {
            Judgement::Accepted(_) => {
                self.history.tests = Some((self.tree, Vec::new()));
                self.history.test_doubts =
                    vec!["Its tests were disputed, and the implementer was allowed to change them.".into()];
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
            Judgement::Escalated(question) => Round::Over(Attempted::Stuck(Stuck::Asks(vec![question]))),
        })
    }

    fn review(
        &mut self,
        commit: Oid,
        about: serde_json::Value,
        criteria: &[crate::board::Criterion],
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
        if self.tree == session.repo.tree_id(self.start)? {
            return Ok(Ok(self.start));
        }
        let spawn = self.worktree.git().input(session.subject(self.task)?).spawn(&[
            "commit",
            "--quiet",
            "--no-gpg-sign",
            "--cleanup=whitespace",
            "--file=-",
        ]);
        let spawn = verify::guarded(spawn, &self.worktree.root)
            .merged()
            .deadline(session.config.limits.verify_time.0.max(Duration::from_secs(10)));
        let mut said = Tail::new(8 << 10);
        let end = spawn.tracked(&session.ledger).cancelled_by(&session.cancel).supervise(|line| {
            said.push(line.text);
            Flow::Continue
        })?;
        session.unless_interrupted()?;
        if !end.success() {
            return Ok(Err(format!("A git hook refused the commit ({end})\n\n{}", markdown::fenced(&said.text()))));
        }
        // A hook may have formatted the work. What it left is what gets checked.
        let commit = self.worktree.head()?;
        self.tree = session.repo.with_paths_from(commit, self.start, &[session.project.board_path()])?;
        let untouched = self.tree == session.repo.tree_id(commit)? && session.repo.parents(commit) == [self.start];
        Ok(Ok(if untouched { commit } else { self.commit_privately(self.tree)?.unwrap_or(self.start) }))
    }

    /// The agent says that it is done. pmb looks for itself.
    fn judge(&mut self, agent: Option<String>, report: Report) -> Result<Round> {
        let (session, task) = (self.session, self.task);
        session.stage(task.id, "verifying");
        let is_research = task.facts.task_type == TaskType::Research && !self.is_scripted();
        if is_research && report.deliverable.is_none() {
            return Ok(Round::Rejected(vec!["A research task needs a `deliverable` in its report.".into()]));
        }
        let commit = match self.commit()? {
            Ok(commit) => commit,
            Err(refusal) => return Ok(Round::Rejected(vec![refusal])),
        };
        let found = session.inspect(self.parcel, task, self.start, commit)?;
        if !found.violations.is_empty() {
            self.tree = session.repo.with_paths_from(self.tree, self.start, &found.forbidden)?;
            return Ok(Round::Rejected(found.violations));
        }
        let checks =
            [Check::own(task.id, &task.facts.verify), session.gates(&session.config, task.id, self.start, commit)?]
                .concat();
        let failed = session.check(commit, &checks, Memory::Trusted)?;
        if !failed.is_empty() {
            let idle = (commit == self.start && !is_research)
                .then(|| "No file was changed. Files that git ignores do not count.".to_owned());
            return Ok(Round::Rejected(failed.iter().map(Failed::describe).chain(idle).collect()));
        }

        let turned_green = self.red_before.contains(&true) && commit != self.start;
        let unproven = match (turned_green, task.facts.verify.is_empty()) {
            (true, _) => None,
            (_, true) => Some("It has no `verify` of its own.".to_owned()),
            (_, false) => Some("Its `verify` passed without the work too.".to_owned()),
        };
        let doubts: Vec<String> =
            unproven.into_iter().chain(found.doubts).chain(self.history.test_doubts.clone()).collect();
        let mut acceptance = None::<Acceptance>;
        let grade = match session.config.review {
            Review::Never
                if commit == self.start && !is_research && !self.is_scripted() && task.facts.closing.is_none() =>
            {
                return Ok(Round::Rejected(vec![
                    "No file was changed, and no check shows that none had to be.".into(),
                ]));
            }
            review
                if self.is_scripted() || review == Review::Never || (review == Review::Auto && doubts.is_empty()) =>
            {
                if doubts.is_empty() {
                    Grade::Verified
                } else {
                    Grade::Attested
                }
            }
            _ => {
                let reasons = if doubts.is_empty() {
                    vec!["This project has every task reviewed.".into()]
                } else {
                    doubts.clone()
                };
                let claim = [Some(report.summary.clone()), report.deliverable.clone()]
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join("\n\n");
                match self.review(commit, json!({"reasons": reasons, "report": claim}), &task.criteria())? {
                    Judgement::Accepted(accepted) => acceptance = Some(accepted),
                    Judgement::Rework(reasons) => return Ok(Round::Rejected(reasons)),
                    Judgement::Withheld(reason) => return Ok(Round::Rejected(vec![reason])),
                    Judgement::Escalated(question) => {
                        return Ok(Round::Over(Attempted::Stuck(Stuck::Asks(vec![question]))));
                    }
                }
                if doubts.is_empty() { Grade::Verified } else { Grade::Reviewed }
            }
        };

        let red_before = self.red_before.iter().copied().map(Some).chain(std::iter::repeat(None));
        let Acceptance { reviewer, criteria, findings } = acceptance.unwrap_or_default();
        let evidence = Evidence {
            checks: checks.iter().zip(red_before).map(|(check, red)| check.passed(red)).collect(),
            summary: Some(text::shorten(&report.summary, 2000)).filter(|summary| !summary.is_empty()),
            agent,
            attempts: Some(self.history.attempts),
            cost: self.history.bill.cost,
            time: Some(text::duration(self.history.bill.time)),
            reviewer: Some(reviewer).filter(|name| !name.is_empty()),
            criteria,
            decisions: self.history.decisions.clone(),
            ..Evidence::new(grade)
        };
        let deliverable = report.deliverable.filter(|_| is_research);
        let (findings, new_tasks) = ([report.findings, findings].concat(), report.new_tasks);
        let proof = Proof {
            start: self.start,
            commit,
            contract: task.contract(),
            evidence,
            deliverable,
            findings,
            new_tasks,
            lines: found.lines,
            _sealed: (),
        };
        Ok(Round::Over(Attempted::Proven(Box::new(proof))))
    }
}

fn failure_text(failure: &Failure) -> String {
    match failure {
        Failure::Crashed(why) if why.starts_with("its script ") => why.clone(),
        failure => {
            let said = failure.to_string();
            let (first, rest) = said.split_once('\n').unwrap_or((&said, ""));
            if rest.trim().is_empty() {
                markdown::escape(first)
            } else {
                format!("{}\n\n{}", markdown::escape(first), markdown::fenced(rest))
            }
        }
    }
}
