//! Working on one task, attempt after attempt, until it is proven or needs a person.

use std::time::Instant;

use super::Event;
use super::brief::Progress;
use super::checks::{Check, Failed};
use super::crew::{Bill, Turn};
use super::jobs::{Parcel, is_approved};
use super::judge::Proof;
use super::session::Session;
use super::stash::Stashed;
use crate::agent::{self, Failure, Outcome, Question, Report, Role};
use crate::board::{Id, Item, TaskType};
use crate::config::{Review, Step};
use crate::error::Result;
use crate::git::Oid;
use crate::ship::Worktree;
use crate::verify::{self, Checker};
use crate::{markdown, text};

/// How often a task may report `partial` with new work and spend no rework.
pub const FREE_PARTIALS: u32 = 5;

/// What is known of a task across its attempts in one run.
#[derive(Debug, Clone, Default)]
pub struct History {
    pub attempts: u32,
    pub failures: u32,
    pub conflicted: bool,
    pub partials: u32,
    retried_alone: bool,
    pub bill: Bill,
    /// Why the last attempt did not count, as Markdown.
    pub feedback: Vec<String>,
    /// A commit whose change from its parent is the work so far.
    pub work: Option<Oid>,
    /// For `tests: separate`: the tree with the tests, and the files of it that may not change.
    pub tests: Option<(Oid, Vec<String>)>,
    /// Why the tests that were written apart do not prove the task alone.
    pub test_doubts: Vec<String>,
    pub decisions: Vec<String>,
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
pub enum Round {
    Over(Attempted),
    /// It did not count, for these reasons.
    Rejected(Vec<String>),
    /// It was a step on the way.
    Continued(Vec<String>),
}

/// How an agent's or a script's turn ended.
enum Acted {
    /// With the agent's name; a script has none.
    Reported(Option<String>, Box<Report>),
    OutOfMemory,
    /// Why, as Markdown.
    Failed(String),
}

/// One task at work in one worktree.
pub struct Bench<'b> {
    pub session: &'b Session<'b>,
    pub parcel: &'b Parcel,
    pub task: &'b Item,
    pub worktree: Worktree<'b>,
    pub start: Oid,
    /// The work so far.
    pub tree: Oid,
    pub red_before: Vec<bool>,
    pub history: &'b mut History,
}

impl Session<'_> {
    /// Works on a task from `start`. Whatever the result, what it made is then in a ref.
    pub fn attempt(&self, id: Id, start: Oid, history: &mut History) -> Result<Attempted> {
        let parcel = self.parcel(start, id)?;
        let task = parcel.task(id)?;
        if task.facts.task_type == TaskType::Dangerous && !is_approved(task) {
            let background = Some(format!(
                "Answer yes to let it start. If it should not run, use `pmb pm drop {id} --reason …`."
            ));
            let question = Question {
                question: format!("This task is marked dangerous: {}. May it run?", task.title),
                background,
                ..Question::default()
            };
            return Ok(Attempted::Stuck(Stuck::Asks(vec![question])));
        }
        self.stage(id, "starting");
        if history.attempts == 0 {
            history.feedback.extend(self.earlier_failure(id));
        }
        let (worktree, tree) = (self.workshops.take()?, self.resumed_tree(task, start, history)?);
        // Both mostly wait for the disk, each in a worktree of its own.
        let (prepared, red_before) = std::thread::scope(|scope| {
            let prepared = scope.spawn(|| self.prepare_for_attempt(&worktree, id, start, tree));
            let red_before = self.red_before(start, &Check::own(id, &task.facts.verify));
            (prepared.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), red_before)
        });
        let red_before = prepared.and(red_before)?;
        let mut bench = Bench {
            session: self,
            parcel: &parcel,
            task,
            worktree,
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

    /// Work that breaks setup is the agent's to mend; it hears of that from the checks.
    fn prepare_for_attempt(
        &self,
        worktree: &Worktree,
        id: Id,
        start: Oid,
        tree: Oid,
    ) -> Result<()> {
        if tree == self.repo.tree_id(start)? {
            self.prepare_or_stop(worktree, id, start, tree)
        } else {
            self.prepare(worktree, id, start, tree).map(drop)
        }
    }

    /// Earlier work on a task, brought onto `start`. A script always starts afresh.
    fn resumed_tree(&self, task: &Item, start: Oid, history: &mut History) -> Result<Oid> {
        let earlier = history
            .work
            .or_else(|| self.repo.tip(&self.saved.unfinished(task.id)))
            .filter(|_| task.facts.run.is_none());
        let Some(earlier) = earlier else { return self.repo.tree_id(start) };
        let merged = self.repo.reapplied(earlier, start)?;
        let tree = self.repo.with_paths_from(merged.tree, start, &[self.project.board_path()])?;
        if task.facts.separate_tests && history.attempts == 0 {
            // Which run wrote what is no longer known, so the tests that are there count as written, and a reviewer judges.
            let tests = self
                .repo
                .changed_paths(start, tree)?
                .into_iter()
                .filter(|file| verify::is_test_path(file));
            history.tests = Some((tree, tests.collect()));
            history.test_doubts =
                vec!["It was resumed, so its tests may not have been written apart.".into()];
        }
        Ok(tree)
    }
}

impl Bench<'_> {
    pub fn is_scripted(&self) -> bool {
        self.task.facts.run.is_some()
    }

    fn work(&mut self) -> Result<Attempted> {
        let (session, id) = (self.session, self.task.id);
        let reworks = if self.is_scripted() { 0 } else { session.config.limits.reworks };
        let mut is_prepared = true;
        loop {
            if self.history.failures > reworks {
                let mut reasons = self.history.feedback.iter();
                let first = format!(
                    "after {}: {}",
                    text::count(self.history.attempts as usize, "attempt"),
                    reasons.next().map_or("", String::as_str)
                );
                let reason =
                    [first].into_iter().chain(reasons.cloned()).collect::<Vec<_>>().join("\n\n");
                return Ok(Attempted::Stuck(Stuck::Blocked { reason, failed: true }));
            }
            if !std::mem::take(&mut is_prepared) {
                session.prepare_for_attempt(&self.worktree, id, self.start, self.tree)?;
            }
            self.history.attempts += 1;
            match self.round(reworks - self.history.failures)? {
                Round::Over(attempted) => return Ok(attempted),
                Round::Continued(feedback) => self.history.feedback = feedback,
                Round::Rejected(reasons) => {
                    session.emit(Event::Rejected {
                        id,
                        attempt: self.history.attempts,
                        reasons: reasons.clone(),
                    });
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
            Ok(Attempted::Proven(proof)) => {
                Some(proof.commit).filter(|commit| *commit != self.start)
            }
            _ => self.commit_privately(self.tree)?,
        };
        match (work, attempted) {
            (Some(work), Ok(Attempted::Stuck(Stuck::Blocked { failed: true, .. }))) => {
                let name = session.saved.keep(id, work)?;
                session.notice(format!("the last attempt at {id} is kept in {name}"));
                session.repo.delete_ref(&unfinished)?;
            }
            (Some(work), _) if self.is_scripted() && attempted.is_err() => {
                drop(session.saved.keep(id, work)?)
            }
            (Some(work), _) => session.repo.set_ref(&unfinished, work)?,
            (None, _) => {}
        }
        self.history.work = work;
        self.worktree.vacate()
    }

    pub fn commit_privately(&self, tree: Oid) -> Result<Option<Oid>> {
        let repo = self.session.repo;
        (tree != repo.tree_id(self.start)?)
            .then(|| {
                repo.private_commit(
                    tree,
                    &[self.start],
                    &format!("Unfinished work on {}", self.task.id),
                )
            })
            .transpose()
    }

    fn round(&mut self, attempts_left: u32) -> Result<Round> {
        let (before, stash) = (self.tree, self.session.stash());
        self.worktree.occupy(self.task.id, self.start)?;
        let acted = match &self.task.facts.run {
            Some(command) => self.run_script(command)?,
            None => self.run_agent(attempts_left)?,
        };
        let violations = self.collect(&stash)?;
        let (agent, report) = match acted {
            Acted::OutOfMemory if !std::mem::replace(&mut self.history.retried_alone, true) => {
                return Ok(Round::Over(Attempted::OutOfMemory));
            }
            Acted::OutOfMemory => {
                return Ok(Round::Rejected(vec![
                    "It was killed again, even alone, probably for lack of memory.".into(),
                ]));
            }
            Acted::Failed(why) => return Ok(Round::Rejected([vec![why], violations].concat())),
            Acted::Reported(agent, report) => (agent, *report),
        };
        self.history.decisions.extend(
            report
                .decisions
                .iter()
                .filter(|new| !self.history.decisions.contains(new))
                .cloned()
                .collect::<Vec<_>>(),
        );
        let summary = markdown::escape(&text::one_line(&report.summary));
        let stuck = |stuck| Ok(Round::Over(Attempted::Stuck(stuck)));
        match report.outcome {
            _ if !report.premise_still_valid => stuck(Stuck::Blocked {
                reason: format!("its premise no longer holds: {summary}"),
                failed: false,
            }),
            Outcome::NeedsDecision | Outcome::Blocked if !report.open_questions.is_empty() => {
                stuck(Stuck::Asks(report.open_questions))
            }
            Outcome::NeedsDecision => stuck(Stuck::Asks(vec![Question {
                question: report.summary,
                ..Question::default()
            }])),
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
                    report
                        .remaining
                        .as_ref()
                        .map_or(summary, |left| markdown::escape(&text::one_line(left)))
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

    fn run_script(&mut self, command: &str) -> Result<Acted> {
        let (session, id, began) = (self.session, self.task.id, Instant::now());
        session.stage(id, "running");
        session.emit(Event::Attempt {
            id,
            title: self.task.title.clone(),
            role: Role::Implement.to_string(),
            attempt: self.history.attempts,
            agent: "script".into(),
        });
        let limits = crate::config::Limits {
            verify_time: session.config.limits.task_time,
            ..session.config.limits.clone()
        };
        let checker = Checker::new(self.worktree.project_dir(), &limits)
            .ledger(session.ledger.clone())
            .cancel(session.cancel.clone());
        let outcome = checker
            .env("PMB_TASK", id.to_string())
            .env("PMB_ROLE", Role::Implement.to_string())
            .env("PMB_ATTEMPT", "1")
            .run_once(&Step::new(command))?;
        self.history.bill.time += began.elapsed();
        let summary =
            format!("Ran {}.", markdown::code(&text::shorten(&text::one_line(command), 200)));
        Ok(match outcome.end {
            end if end.killed_for_memory() => Acted::OutOfMemory,
            end if end.success() => Acted::Reported(None, Box::new(Report::done(summary))),
            _ => Acted::Failed(format!("its script {}", Failed { id, outcome }.describe())),
        })
    }

    fn run_agent(&mut self, attempts_left: u32) -> Result<Acted> {
        let (session, history) = (self.session, &*self.history);
        let progress = Progress {
            attempt: history.attempts,
            attempts_left,
            feedback: history.feedback.clone(),
            resumed: self.tree != session.repo.tree_id(self.start)? && history.tests.is_none(),
            writes_tests: self.writes_tests(),
            frozen: history
                .tests
                .iter()
                .flat_map(|(_, files)| files.iter().map(|file| session.here(file)))
                .collect(),
        };
        let brief = session
            .with_sources(self.start, |sources| sources.brief(self.parcel, self.task, &progress))?;
        let in_its_folder = |gate: &Step| {
            gate.dir
                .as_ref()
                .map_or_else(|| gate.run.clone(), |dir| format!("cd {dir} && {}", gate.run))
        };
        let checks: Vec<String> = self
            .task
            .facts
            .verify
            .iter()
            .cloned()
            .chain(session.config.gates.iter().map(in_its_folder))
            .collect();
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
        Ok(match (reply.failure, agent::answer(&reply.message)) {
            (Some(Failure::OutOfMemory), _) => Acted::OutOfMemory,
            (Some(failure), _) => Acted::Failed(as_markdown(&failure.to_string())),
            (None, Err(reason)) => Acted::Failed(as_markdown(&format!(
                "the agent gave no report that can be used: {reason}"
            ))),
            (None, Ok(report)) => Acted::Reported(Some(name), Box::new(report)),
        })
    }

    /// Takes the worktree's files as the work so far, less all that may not change, and says what was wrong with them.
    fn collect(&mut self, stash: &[Stashed]) -> Result<Vec<String>> {
        let (session, repo) = (self.session, self.session.repo);
        let submodules = self.worktree.evacuate_submodules(self.start)?;
        let staged = self.worktree.stage(self.start)?;
        let mut tree = repo.with_paths_from(staged, self.start, &[session.project.board_path()])?;
        let mut violations = Vec::new();
        for (path, aside) in submodules {
            session.notice(format!(
                "what {} changed within {path} is kept in {}",
                self.task.id,
                aside.display()
            ));
            violations.push(format!(
                "{} is a submodule, and pmb cannot commit within one; that change was undone.",
                markdown::code(&path)
            ));
        }
        let stashed = session.taken_from_stash(stash, self.tree, tree)?;
        if !stashed.is_empty() {
            violations.push(
                "It took files from `git stash`, which is the user's; that change was undone."
                    .into(),
            );
            tree = repo.with_paths_from(tree, self.tree, &stashed)?;
        }
        if self.task.facts.task_type == TaskType::Research {
            tree = repo.tree_id(self.start)?;
        }
        if let Some((tests, frozen)) = &self.history.tests {
            let edited: Vec<&String> = frozen
                .iter()
                .filter(|file| repo.entry(tree, file) != repo.entry(*tests, file))
                .collect();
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
        if let Some(whole) =
            (self.tree != staged).then(|| self.commit_privately(staged)).transpose()?.flatten()
        {
            let name = session.saved.keep(self.task.id, whole)?;
            session.notice(format!(
                "{} changed files that it may not; they are set aside in {name}",
                self.task.id
            ));
            self.worktree.vacate()?;
            self.worktree.lay(self.start, self.tree)?;
            self.worktree.occupy(self.task.id, self.start)?;
        }
        Ok([violations, found.violations].concat())
    }
}

/// The first line as text, and any others as a block.
fn as_markdown(said: &str) -> String {
    match said.split_once('\n') {
        Some((first, rest)) => format!("{}\n\n{}", markdown::escape(first), markdown::fenced(rest)),
        None => markdown::escape(said),
    }
}
