//! Working on one task, attempt after attempt, until it is proven or needs a person.

use std::collections::BTreeSet;
use std::time::Instant;

use super::Event;
use super::brief::Progress;
use super::crew::{Bill, Turn};
use super::jobs::Parcel;
use super::judge::Accepted;
use super::session::Session;
use crate::agent::{self, Failure, Outcome, Question, Report, Role};
use crate::board::{Id, Item, TaskType};
use crate::config::{Review, Step};
use crate::error::Result;
use crate::git::{CommitId, RepoPath, TreeId};
use crate::process::Purpose;
use crate::verify::Runner;
use crate::workspace::{Kind, Setup, Workspace};
use crate::{markdown, proof, scope, text};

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
    /// The conversation of its last attempt.
    pub conversation: Option<agent::Session>,
    /// Why the last attempt did not count, as Markdown.
    pub feedback: Vec<String>,
    /// A commit whose change from its parent is the work so far.
    pub work: Option<CommitId>,
    /// For `tests: separate`: the tree with the tests, and the files of it that may not change.
    pub tests: Option<(TreeId, Vec<RepoPath>)>,
    /// Why the tests that were written apart do not prove the task alone.
    pub test_doubts: Vec<String>,
    pub decisions: Vec<String>,
    /// The files that the user's hooks have changed in its work.
    pub fixed_by_hooks: BTreeSet<RepoPath>,
    /// The files that it wrote and git ignores.
    pub ignored: BTreeSet<RepoPath>,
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
    Accepted(Box<Accepted>),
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

impl Round {
    pub fn rejected(reason: impl Into<String>) -> Self {
        Self::Rejected(vec![reason.into()])
    }
}

/// How an agent's or a script's turn ended.
enum Acted {
    /// With the agent's name; a script has none.
    Reported(Option<String>, Box<Report>),
    OutOfMemory,
    /// Why, as Markdown.
    Failed(String),
}

/// One task at work in one workspace.
pub struct TaskRun<'b> {
    pub session: &'b Session<'b>,
    pub parcel: &'b Parcel,
    pub task: &'b Item,
    pub workspace: Workspace<'b>,
    pub start: CommitId,
    /// The work so far.
    pub tree: TreeId,
    pub history: &'b mut History,
}

impl Session<'_> {
    /// Works on a task from `start`. Whatever the result, what it made is then in a ref.
    pub fn attempt(&self, id: Id, start: CommitId, history: &mut History) -> Result<Attempted> {
        let parcel = self.parcel(start, id)?;
        let task = parcel.task(id)?;
        if task.facts.task_type == TaskType::Dangerous && !task.is_approved() {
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
        let workspaces = &self.prover.workspaces;
        workspaces.need(self.places_of(task));
        let tree = self.resumed_tree(task, start, history)?;
        let workspace = workspaces.take(Kind::Agent, Some(id))?;
        let mut run =
            TaskRun { session: self, parcel: &parcel, task, workspace, start, tree, history };
        let attempted = run.work();
        match &attempted {
            Ok(Attempted::Stuck(Stuck::Blocked { failed: true, .. })) => run.give_up()?,
            Ok(_) => drop(run.save_work()?),
            // If this fails too, the files stay where they are, and the next run saves them.
            Err(_) => drop(run.save_after_error()),
        }
        attempted
    }

    /// The files and folders with which a task's scope starts.
    pub fn places_of(&self, task: &Item) -> Vec<RepoPath> {
        let places =
            task.facts.scope.iter().map(|glob| self.source().resolve(scope::fixed_part(glob)));
        places.filter(|place| !place.is_empty()).map(RepoPath::new).collect()
    }

    /// Earlier work on a task, brought onto `start`. A script always starts afresh.
    fn resumed_tree(&self, task: &Item, start: CommitId, history: &mut History) -> Result<TreeId> {
        let earlier = history.work.or(self.repo.tip(&self.saved.unfinished(task.id))?);
        let Some(earlier) = earlier.filter(|_| task.facts.run.is_none()) else {
            return self.repo.tree_id(start);
        };
        self.saved.keep(task.id, earlier)?;
        let merged = self.repo.reapplied(earlier, start)?;
        let tree = self.repo.with_paths_from(merged.tree, start, &[self.project.board_path()])?;
        self.prover.workspaces.need(self.repo.changed_paths(start, tree)?);
        if task.facts.separate_tests && history.attempts == 0 {
            // Which run wrote what is no longer known, so the tests that are there count as written, and a reviewer judges.
            let test_paths = scope::Scope::new(&self.config.test_paths)?;
            let tests = self
                .repo
                .changed_paths(start, tree)?
                .into_iter()
                .filter(|file| proof::is_test(&test_paths, &self.source().relative(file)));
            history.tests = Some((tree, tests.collect()));
            history.test_doubts =
                vec!["It was resumed, so its tests may not have been written apart.".into()];
        }
        Ok(tree)
    }
}

impl TaskRun<'_> {
    pub fn is_scripted(&self) -> bool {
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
                let reason =
                    [first].into_iter().chain(reasons.cloned()).collect::<Vec<_>>().join("\n\n");
                return Ok(Attempted::Stuck(Stuck::Blocked { reason, failed: true }));
            }
            if let Some(earlier) = self.history.work.filter(|_| self.history.attempts > 0) {
                session.saved.keep(id, earlier)?;
            }
            // Work that breaks the setup is the agent's to fix; it hears of that from the checks.
            self.workspace.prepare(self.start, self.tree, self.start, Setup::IfDue)?;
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

    /// Keeps a failed task's work to look at. Its next attempt starts afresh.
    fn give_up(&mut self) -> Result<()> {
        let (session, id) = (self.session, self.task.id);
        let work = self.save_work()?;
        if work != self.start {
            let name = session.saved.keep(id, work)?;
            session.notice(format!("the last attempt at {id} is kept in {name}"));
        }
        session.repo.delete_ref(&session.saved.unfinished(id))
    }

    /// An error or an interruption can leave files that no round has collected.
    fn save_after_error(&mut self) -> Result<()> {
        if self.workspace.is_occupied() {
            self.collect()?;
        }
        let work = self.save_work()?;
        if self.is_scripted() && work != self.start {
            self.session.saved.keep(self.task.id, work)?;
        }
        Ok(())
    }

    fn round(&mut self, attempts_left: u32) -> Result<Round> {
        let before = self.tree;
        self.workspace.occupy(self.task.id, self.start)?;
        let acted = match &self.task.facts.run {
            Some(command) => self.run_script(command)?,
            None => self.run_agent(attempts_left)?,
        };
        let violations = self.collect()?;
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
        let mut launcher = self.workspace.launcher()?;
        launcher.environment.set("PMB_TASK", id.to_string());
        launcher.environment.set("PMB_ROLE", Role::Implement.to_string());
        launcher.environment.set("PMB_ATTEMPT", "1");
        let runner = Runner { launcher, deadline: session.config.limits.task_time.0, slots: None };
        let outcome = runner.run_once(Purpose::Script, &Step::new(command))?;
        self.history.bill.time += began.elapsed();
        let summary =
            format!("Ran {}.", markdown::code(&text::shorten(&text::one_line(command), 200)));
        Ok(match outcome.end {
            end if end.killed_for_memory() => Acted::OutOfMemory,
            end if end.success() => Acted::Reported(None, Box::new(Report::done(summary))),
            _ => Acted::Failed(format!("its script {}", outcome.describe())),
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
                .flat_map(|(_, files)| files.iter().map(|file| session.source().relative(file)))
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
        let conversation = history.conversation.clone();
        let turn = Turn {
            item: self.task,
            role: Role::Implement,
            read_only: self.task.facts.task_type == TaskType::Research,
            attempt: history.attempts,
            is_last: attempts_left == 0 && history.failures > 0,
            brief: &brief,
            launcher: &self.workspace.launcher()?,
            checks: &checks,
            resume: conversation.as_ref(),
        };
        let (name, reply) = session.call(&turn, &mut self.history.bill)?;
        // Whoever writes separate tests does not go on to write the code.
        self.history.conversation = reply.session.filter(|_| !progress.writes_tests);
        Ok(match (reply.failure, agent::answer(&reply.message)) {
            (Some(Failure::OutOfMemory), _) => Acted::OutOfMemory,
            (Some(failure), _) => Acted::Failed(as_markdown(&failure.to_string())),
            (None, Err(reason)) => Acted::Failed(as_markdown(&format!(
                "the agent gave no report that can be used: {reason}"
            ))),
            (None, Ok(report)) => Acted::Reported(Some(name), Box::new(report)),
        })
    }
}

/// The first line as text, and any others as a block.
fn as_markdown(said: &str) -> String {
    match said.split_once('\n') {
        Some((first, rest)) => format!("{}\n\n{}", markdown::escape(first), markdown::fenced(rest)),
        None => markdown::escape(said),
    }
}
