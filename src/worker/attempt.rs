//! Working on one task, attempt after attempt, until it is proven or needs a person.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::agents::Turn;
use super::brief::Progress;
use super::budget::Bill;
use super::catch_up::refresh;
use super::judge::Accepted;
use super::lease::Lease;
use super::tools::Tools;
use super::unit::Unit;
use super::{Event, Halt, earlier, locked};
use crate::agent::{self, Failure, Outcome, Question, Report, Role, Session};
use crate::board::{Approval, Id, Item, Status, TaskType};
use crate::config::{Review, Step};
use crate::error::{Error, Result};
use crate::git::{CommitId, RepoPath, TreeId};
use crate::process::{self, Purpose};
use crate::runs::{Stage, Verdict};
use crate::scope::Scope;
use crate::verify::Runner;
use crate::workspace::{Kind, Setup, Source, Workspace};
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
    /// The conversation that the last attempt had, and its agent.
    session: Option<(String, Session)>,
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
    /// The plan changed before it began.
    NotReady,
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

    fn verdict(&self) -> Option<Verdict> {
        match self {
            Self::Over(Attempted::Accepted(_)) => Some(Verdict::Accepted),
            Self::Over(Attempted::Stuck(Stuck::Asks(_))) => Some(Verdict::Asked),
            Self::Over(Attempted::Stuck(Stuck::Blocked { .. })) => Some(Verdict::Blocked),
            Self::Over(Attempted::OutOfMemory | Attempted::NotReady) => Some(Verdict::Stopped),
            Self::Continued(_) => Some(Verdict::Continued),
            // The event for the refusal records that.
            Self::Rejected(_) => None,
        }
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
    pub tools: Tools<'b>,
    /// The board as it stands now, with what the user has said since the start.
    sight: &'b dyn Fn() -> Result<TreeId, Halt>,
    pub unit: &'b Unit,
    pub task: &'b Item,
    pub workspace: Workspace<'b>,
    pub start: CommitId,
    /// The work so far.
    pub tree: TreeId,
    pub history: &'b mut History,
    /// The files that the gates write and git does not ignore.
    pub litter: &'b [RepoPath],
    /// Whether the work so far is a person's, and waits to be judged.
    is_handed_back: bool,
}

/// Works on a task from the branch's tip. Whatever the result, what it made is then in a ref.
pub fn work_on(lease: &Lease, id: Id) -> Result<Attempted, Halt> {
    let tools = lease.tools;
    let litter = tools.rehearsed.litter(tools)?;
    refresh(lease)?;
    let facts = lease.unit()?.task(id).map(|task| task.facts.clone()).unwrap_or_default();
    if facts.closing.as_deref() == Some("coverage") && facts.scope.is_empty() {
        earlier::record_probes(lease)?;
    }
    let start = lease.tip();
    let unit = tools.boards.unit(start, lease.id)?;
    let is_ready = lease.plan()?.jobs.iter().any(|job| job.id == id && job.ready);
    let Some(task) = unit.task(id).ok().filter(|task| is_ready && task.status == Status::Todo)
    else {
        process::sleep(Duration::from_millis(50))?;
        return Ok(Attempted::NotReady);
    };
    if !task.may_run() {
        return Ok(Attempted::Stuck(Stuck::Asks(vec![may_it_run(task)])));
    }
    tools.reporter.stage(id, Stage::Starting);
    let mut history = locked(&lease.histories).remove(&id).unwrap_or_default();
    let sight = || Ok(lease.sight()?.tree);
    let attempted = attempt(tools, &sight, &unit, task, (start, litter), &mut history);
    locked(&lease.histories).insert(id, history);
    Ok(attempted?)
}

fn attempt(
    tools: Tools,
    sight: &dyn Fn() -> Result<TreeId, Halt>,
    unit: &Unit,
    task: &Item,
    (start, litter): (CommitId, &[RepoPath]),
    history: &mut History,
) -> Result<Attempted> {
    let (lane, id) = (tools.lane, task.id);
    if history.attempts == 0
        && let Some(reason) = lane.retries.failure(id)
    {
        history.feedback.push(format!(
            "From before; look at `git status` for what is left of that work: {reason}"
        ));
    }
    let handed_back = tools.repo.tip(&lane.saved.handed_back(id))?;
    if handed_back.is_some() {
        *history = History { work: handed_back, bill: history.bill, ..History::default() };
    }
    let is_handed_back = handed_back.is_some();
    lane.prover.workspaces.need(places_of(&lane.source, task));
    // A script always starts afresh.
    let tree = match task.facts.run.is_none() || is_handed_back {
        true => resumed_tree(tools, task, start, history)?,
        false => tools.repo.tree_id(start)?,
    };
    let workspace = lane.prover.workspaces.take(Kind::Agent, Some(id))?;
    let mut run = TaskRun {
        tools,
        sight,
        unit,
        task,
        workspace,
        start,
        tree,
        history,
        litter,
        is_handed_back,
    };
    let attempted = run.work();
    match &attempted {
        Ok(Attempted::Stuck(Stuck::Blocked { failed: true, .. })) => run.give_up()?,
        Ok(_) => drop(run.save_work()?),
        // If this fails too, the files stay where they are, and the next user of the workspace saves them.
        Err(_) => drop(run.save_after_error()),
    }
    if is_handed_back && !run.is_handed_back {
        tools.repo.delete_ref(&lane.saved.handed_back(id))?;
    }
    attempted
}

fn may_it_run(task: &Item) -> Question {
    let id = task.id;
    Question {
        question: format!("{}: {}. May it run?", Approval::RUN, task.title),
        background: Some(format!(
            "`pmb pm approve {id}` lets it start. If it should not run, use `pmb pm drop {id} --reason …`."
        )),
        ..Question::default()
    }
}

/// The files and folders with which a task's scope starts.
pub fn places_of(source: &Source, task: &Item) -> Vec<RepoPath> {
    let places = task.facts.scope.iter().map(|glob| source.resolve(scope::fixed_part(glob)));
    places.filter(|place| !place.is_empty()).map(RepoPath::new).collect()
}

/// Earlier work on a task, brought onto `start`.
fn resumed_tree(
    tools: Tools,
    task: &Item,
    start: CommitId,
    history: &mut History,
) -> Result<TreeId> {
    let (repo, lane) = (tools.repo, tools.lane);
    let Some(earlier) = history.work.or(repo.tip(&lane.saved.unfinished(task.id))?) else {
        return repo.tree_id(start);
    };
    lane.saved.keep(task.id, earlier)?;
    let merged = repo.reapplied(earlier, start)?;
    let tree = repo.with_paths_from(merged.tree, start, &[tools.project.board_path()])?;
    let mut changed = repo.changed_paths(start, tree)?;
    lane.prover.workspaces.need(changed.clone());
    if task.facts.separate_tests && history.attempts == 0 {
        // Which run wrote what is no longer known, so the tests that are there count as written, and a reviewer judges.
        let test_paths = Scope::new(&tools.config.test_paths)?;
        changed.retain(|file| proof::is_test(&test_paths, &lane.source.relative(file)));
        history.tests = Some((tree, changed));
        history.test_doubts =
            vec!["It was resumed, so its tests may not have been written apart.".into()];
    }
    Ok(tree)
}

impl TaskRun<'_> {
    pub fn is_scripted(&self) -> bool {
        self.task.facts.run.is_some()
    }

    /// The tree whose board a brief tells of. If the milestone has been withdrawn, the work ends here.
    pub fn board(&self) -> Result<TreeId> {
        (self.sight)().map_err(|halt| match halt {
            Halt::Error(error) => error,
            _ => {
                self.workspace.cancel.cancel();
                Error::interrupted()
            }
        })
    }

    fn work(&mut self) -> Result<Attempted> {
        let (tools, id) = (self.tools, self.task.id);
        let reworks = if self.is_scripted() { 0 } else { tools.config.limits.reworks };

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
                tools.lane.saved.keep(id, earlier)?;
            }
            // Work that breaks the setup is the agent's to fix; it hears of that from the checks.
            self.workspace.prepare(self.start, self.tree, self.start, Setup::IfDue)?;
            self.history.attempts += 1;
            let round = self.round(reworks - self.history.failures)?;
            let was_handed_back = std::mem::take(&mut self.is_handed_back);
            if let Some(verdict) = round.verdict().filter(|_| !was_handed_back) {
                tools.reporter.judged(id, Role::Implement, verdict);
            }
            match round {
                Round::Over(attempted) => return Ok(attempted),
                Round::Continued(feedback) => self.history.feedback = feedback,
                Round::Rejected(reasons) => {
                    tools.reporter.emit(Event::Rejected {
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
        let (tools, id) = (self.tools, self.task.id);
        let work = self.save_work()?;
        if work != self.start {
            let name = tools.lane.saved.keep(id, work)?;
            tools.repo.set_ref(&tools.lane.saved.failed(id), work)?;
            tools.reporter.notice(format!("the last attempt at {id} is kept in {name}"));
        }
        tools.repo.delete_ref(&tools.lane.saved.unfinished(id))
    }

    /// An error or an interruption can leave files that no round has collected.
    fn save_after_error(&mut self) -> Result<()> {
        if self.workspace.is_occupied() {
            self.collect()?;
        }
        let work = self.save_work()?;
        if self.is_scripted() && work != self.start {
            self.tools.lane.saved.keep(self.task.id, work)?;
        }
        Ok(())
    }

    fn round(&mut self, attempts_left: u32) -> Result<Round> {
        let before = self.tree;
        self.workspace.occupy(self.task.id, self.start)?;
        let acted = match &self.task.facts.run {
            _ if self.is_handed_back => {
                Acted::Reported(None, Box::new(Report::done("Finished by hand.".into())))
            }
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
        if agent.is_some() {
            self.tools.lane.retries.keep_report(self.task.id, &retold(&report))?;
        }
        let summary = markdown::escape(&text::one_line(&report.summary));
        let wanted = self.scope_asked_for(&report, !violations.is_empty())?;
        let stuck = |stuck| Ok(Round::Over(Attempted::Stuck(stuck)));
        match report.outcome {
            _ if !report.premise_still_valid => stuck(Stuck::Blocked {
                reason: format!("its premise no longer holds: {summary}"),
                failed: false,
            }),
            _ if !wanted.is_empty() => stuck(Stuck::Asks(vec![more_scope(&wanted, &report)])),
            Outcome::NeedsDecision | Outcome::Blocked if !report.open_questions.is_empty() => {
                stuck(Stuck::Asks(report.open_questions))
            }
            Outcome::NeedsDecision => stuck(Stuck::Asks(vec![Question {
                question: report.summary,
                ..Question::default()
            }])),
            _ if !report.test_disputes.is_empty()
                && self.history.tests.is_some()
                && self.tools.config.review != Review::Never =>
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

    /// The paths under `more_scope` that the task may not change yet.
    fn scope_asked_for(&self, report: &Report, has_violations: bool) -> Result<Vec<String>> {
        const MOST: usize = 20;
        let scope = Scope::new(&self.task.facts.scope)?;
        let mut paths: Vec<String> =
            report.more_scope.iter().map(|it| text::one_line(it).replace('`', "")).collect();
        paths.retain(|path| {
            Scope::new(std::slice::from_ref(path)).is_ok()
                && !path.is_empty()
                && !scope.spells_out(path)
        });
        if report.outcome == Outcome::Done && !has_violations {
            paths.retain(|path| !scope.is_empty() && !scope.matches(path));
        }
        paths.truncate(MOST);
        Ok(paths)
    }

    fn writes_tests(&self) -> bool {
        self.task.facts.separate_tests
            && self.history.tests.is_none()
            && !self.is_scripted()
            && self.task.facts.task_type != TaskType::Research
    }

    fn run_script(&mut self, command: &str) -> Result<Acted> {
        let (tools, id, began) = (self.tools, self.task.id, Instant::now());
        tools.reporter.stage(id, Stage::Running);
        tools.reporter.emit(Event::Attempt {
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
        let runner = Runner { launcher, deadline: tools.config.limits.task_time.0, slots: None };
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
        let (tools, history) = (self.tools, &*self.history);
        let progress = Progress {
            attempt: history.attempts,
            attempts_left,
            feedback: history.feedback.clone(),
            last_report: tools.lane.retries.report(self.task.id),
            resumed: self.tree != tools.repo.tree_id(self.start)? && history.tests.is_none(),
            writes_tests: self.writes_tests(),
            frozen: history
                .tests
                .iter()
                .flat_map(|(_, files)| files.iter().map(|file| tools.lane.source.relative(file)))
                .collect(),
        };
        let commits = [self.start, tools.base.tip()?];
        let brief =
            tools.briefs.write(self.task.id, self.board()?, commits, |sources, unit, task| {
                sources.brief(unit, task, &progress)
            })?;
        let resume = history.session.clone();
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
            .chain(tools.config.gates.iter().map(in_its_folder))
            .collect();
        let turn = Turn {
            item: self.task,
            role: Role::Implement,
            read_only: self.task.facts.task_type == TaskType::Research,
            attempt: history.attempts,
            is_last: attempts_left == 0 && history.failures > 0,
            brief: &brief,
            launcher: &self.workspace.launcher()?,
            checks: &checks,
            resume: resume.as_ref(),
        };
        let (name, reply) = tools.agents.call(&turn, &mut self.history.bill)?;
        // Whoever writes separate tests does not go on to write the code.
        let session = reply.session.filter(|_| !progress.writes_tests);
        self.history.session = session.map(|session| (name.clone(), session));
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

fn more_scope(paths: &[String], report: &Report) -> Question {
    let paths = text::commas(paths.iter().map(|path| format!("`{path}`")));
    Question {
        question: format!("{} {paths}. May it change these?", Approval::SCOPE),
        background: Some(report.summary.clone()),
        ..Question::default()
    }
}

/// A report as the next attempt is told of it.
fn retold(report: &Report) -> String {
    let mut lines =
        vec![format!("Outcome: {}", serde_json::json!(report.outcome)), report.summary.clone()];
    lines.extend(report.remaining.iter().map(|left| format!("Left to do: {left}")));
    lines.extend(report.evidence.iter().map(|ran| format!("Ran: {ran}")));
    lines.extend(report.decisions.iter().map(|decision| format!("Decided: {decision}")));
    text::shorten(&text::printable(&lines.join("\n")), 8000)
}
