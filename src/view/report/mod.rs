//! What the runs of this clone did: what shipped and how it is proven, what was decided and found,
//! what failed, what needs a person, and what each agent run cost.

mod markdown;
mod since;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

pub use markdown::Audience;
pub use since::since;

use super::status::{self, Need, Outcome, Run};
use crate::board::{Board, Evidence, Id, Item, Status};
use crate::error::Result;
use crate::project::Project;
use crate::runs::{Attempt, Finding, RunState, Stage, Verdict};
use crate::text;
use crate::workspace::Saved;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub since: Option<Timestamp>,
    pub needs: Vec<Need>,
    pub shipped: Vec<Shipped>,
    /// Tasks that are done on their milestone's branch.
    pub unshipped: Vec<Task>,
    /// Calls that agents made by themselves. `pmb pm reopen` is the veto.
    pub decisions: Vec<Decision>,
    pub findings: Vec<Finding>,
    pub failures: Vec<Failure>,
    pub runs: Vec<RunLine>,
    pub agent_runs: Vec<AgentRun>,
    /// The sum of the known costs, in US dollars.
    pub cost: f64,
    pub cost_unknown: bool,
}

#[derive(Debug, Serialize)]
pub struct Shipped {
    pub id: Id,
    pub title: String,
    pub commit: String,
    pub time: Timestamp,
    /// Other than `done` if it has been reverted or reopened since.
    pub status: Option<Status>,
    pub tasks: Vec<Task>,
}

#[derive(Debug, Serialize)]
pub struct Task {
    pub id: Id,
    pub title: String,
    pub evidence: Option<Evidence>,
}

#[derive(Debug, Serialize)]
pub struct Decision {
    pub id: Id,
    pub decision: String,
}

/// An item's last failure.
#[derive(Debug, Serialize)]
pub struct Failure {
    pub id: Id,
    pub title: String,
    /// Other than `blocked` if somebody has seen to it since.
    pub status: Option<Status>,
    pub reason: String,
    /// What its checks printed.
    pub output: Option<String>,
    /// The ref that holds its last attempt.
    pub attempt: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct RunLine {
    pub id: String,
    pub workstream: Id,
    pub started: Timestamp,
    pub seconds: f64,
    pub outcome: Outcome,
    /// Why it stopped, unless it finished or still runs.
    pub reason: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct AgentRun {
    pub run: String,
    pub id: String,
    pub role: String,
    pub attempt: u32,
    pub agent: String,
    pub model: Option<String>,
    pub turns: Option<u32>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub seconds: Option<f64>,
    pub cost: Option<f64>,
    pub cost_estimated: bool,
    pub verdict: Option<Verdict>,
    pub scope_kept: Option<bool>,
}

/// Over all runs that this clone has a record of, or over what they did since some time.
pub fn report(project: &Project, since: Option<Timestamp>) -> Result<Report> {
    let needs = status::overview(project, None)?.needs;
    let runs = project.runs()?.all();
    let report = project.current(|board| Report::of(project, board, &runs, since, None))?;
    Ok(Report { needs, ..report })
}

/// What the runs did for one milestone or note, as `board` has it.
pub fn of_unit(project: &Project, board: &Board, unit: Id) -> Result<Report> {
    let mut report = Report::of(project, board, &project.runs()?.all(), None, Some(unit))?;
    report.unshipped = done_tasks(board, unit)?;
    report.decisions = decisions_in(&report.unshipped);
    report.shipped.clear();
    report.runs.clear();
    for item in items_of(board, unit)? {
        report.needs.extend(Need::of(&item, false));
    }
    Ok(report)
}

impl Report {
    fn of(
        project: &Project,
        board: &Board,
        runs: &[RunState],
        since: Option<Timestamp>,
        within: Option<Id>,
    ) -> Result<Self> {
        let mut report = Self { since, ..Self::default() };
        let is_recent = |time: Timestamp| since.is_none_or(|since| time >= since);
        let is_wanted = |id: Id| within.is_none_or(|unit| unit.contains(id));
        let (mut verified, mut failures) = (Vec::new(), BTreeMap::new());
        for run in runs.iter().filter(|run| is_recent(run.updated) || run.in_flight) {
            report.runs.extend(RunLine::of(run));
            for shipped in run.shipped.iter().filter(|shipped| is_recent(shipped.time)) {
                let Some(id) = Id::parse(&shipped.milestone).filter(|id| is_wanted(*id)) else {
                    continue;
                };
                report.shipped.push(Shipped::of(project, board, id, shipped)?);
            }
            let is_counted =
                |it: &&Attempt| is_recent(it.started) && Id::parse(&it.item).is_some_and(is_wanted);
            report.agent_runs.extend(run.attempts.iter().filter(is_counted).map(AgentRun::of));
            let found = run.findings.iter().filter(|it| is_recent(it.time) && is_wanted(it.item));
            report.findings.extend(found.cloned());
            for failure in run.failures.iter().filter(|it| is_recent(it.time) && is_wanted(it.item))
            {
                failures.insert(failure.item, &failure.reason);
            }
            let done = run.stages.iter().filter(|(_, stage)| **stage == Stage::Verified);
            verified.extend(done.filter_map(|(item, _)| Id::parse(item)));
        }
        verified.sort_unstable();
        verified.dedup();
        for id in verified.into_iter().filter(|id| board.is_unshipped(*id)) {
            report.unshipped.extend(board.file(id)?.as_ref().map(Task::of));
        }
        for (id, reason) in failures {
            report.failures.push(Failure::of(project, board, id, reason)?);
        }
        for shipped in &report.shipped {
            report.decisions.extend(decisions_in(&shipped.tasks));
        }
        report.decisions.extend(decisions_in(&report.unshipped));
        report.cost =
            report.agent_runs.iter().filter_map(|run| run.cost).fold(0.0, |sum, cost| sum + cost);
        report.cost_unknown = report.agent_runs.iter().any(|run| run.cost.is_none());
        Ok(report)
    }

    /// `5 agent runs, $1.20`
    pub fn spending(&self) -> String {
        match self.agent_runs.len() {
            0 => "no agent runs".into(),
            runs => format!(
                "{}, {}",
                text::count(runs, "agent run"),
                status::dollars(self.cost, self.cost_unknown)
            ),
        }
    }
}

fn items_of(board: &Board, unit: Id) -> Result<Vec<Item>> {
    Ok(match board.milestone(unit)? {
        Some(milestone) => milestone.tasks,
        None => Vec::from_iter(board.file(unit)?),
    })
}

fn done_tasks(board: &Board, unit: Id) -> Result<Vec<Task>> {
    let items = items_of(board, unit)?;
    Ok(items.iter().filter(|item| item.status == Status::Done).map(Task::of).collect())
}

fn decisions_in(tasks: &[Task]) -> Vec<Decision> {
    let mut all = Vec::new();
    for Task { id, evidence, .. } in tasks {
        let decisions = evidence.iter().flat_map(|evidence| evidence.decisions.clone());
        all.extend(decisions.map(|decision| Decision { id: *id, decision }));
    }
    all
}

impl Shipped {
    /// As the commit has it, if this clone still has that.
    fn of(project: &Project, now: &Board, id: Id, shipped: &crate::runs::Shipped) -> Result<Self> {
        let commit = project.repo()?.map_or(Ok(None), |repo| repo.find(&shipped.commit))?;
        let tree = commit.map(|commit| project.tree_at(commit)).transpose()?;
        let then = tree.as_ref().map(|tree| Board::new(tree));
        let board = then.as_ref().unwrap_or(now);
        Ok(Self {
            id,
            title: board.file(id)?.map(|item| item.title).unwrap_or_default(),
            commit: shipped.commit.clone(),
            time: shipped.time,
            status: now.status(id)?,
            tasks: done_tasks(board, id)?,
        })
    }

    /// Such as `, dropped since`.
    pub fn afterwards(&self) -> String {
        match self.status {
            Some(Status::Done) => String::new(),
            Some(Status::Dropped) => ", dropped since".into(),
            Some(_) => ", open again since".into(),
            None => ", moved since".into(),
        }
    }
}

impl Task {
    fn of(item: &Item) -> Self {
        Self { id: item.id, title: item.title.clone(), evidence: item.evidence() }
    }

    pub fn grade(&self) -> String {
        self.evidence.as_ref().map_or("no evidence".into(), |evidence| evidence.grade.to_string())
    }

    /// Its own checks and what they showed, a line each.
    pub fn proof(&self) -> Vec<String> {
        let Some(evidence) = &self.evidence else { return Vec::new() };
        let own = evidence.checks.iter().filter(|check| !check.gate).take(5);
        let mut lines: Vec<String> = own.map(|check| format!("Check: {}", check.command)).collect();
        let findings = &evidence.findings;
        lines.extend(findings.proof.clone());
        lines.extend(findings.probes.iter().map(|probes| format!("Probes: {probes}")));
        lines.extend(findings.unnoticed.iter().map(|probe| format!("No test notices: {probe}")));
        lines.extend(evidence.reviewer.iter().map(|reviewer| format!("Reviewed by {reviewer}.")));
        lines
    }
}

impl Failure {
    fn of(project: &Project, board: &Board, id: Id, reason: &str) -> Result<Self> {
        let item = board.file(id)?;
        let (reason, output) = status::split_output(reason);
        Ok(Self {
            id,
            title: item.as_ref().map(|item| item.title.clone()).unwrap_or_default(),
            status: item.map(|item| item.status),
            reason,
            output,
            attempt: Saved::of(&project.source()?).last_attempt(id)?.map(|(name, _)| name),
        })
    }

    /// Such as ` (done since)`.
    pub fn afterwards(&self) -> String {
        match self.status {
            Some(Status::Blocked) | None => String::new(),
            Some(status) => format!(" ({status} since)"),
        }
    }
}

impl RunLine {
    fn of(state: &RunState) -> Option<Self> {
        let Run { id, workstream, outcome, reason, started, updated, .. } =
            Run::new(state.clone())?;
        let seconds = updated.duration_since(started).as_secs_f64();
        Some(Self { id, workstream, started, seconds, outcome, reason })
    }
}

impl AgentRun {
    /// The heads of the columns of [`Self::cells`].
    pub const COLUMNS: [&str; 10] =
        ["Item", "Role", "Agent", "Model", "Turns", "Tokens", "Time", "Cost", "Verdict", "Scope"];

    fn of(attempt: &Attempt) -> Self {
        let usage = attempt.usage;
        Self {
            run: attempt.run.clone(),
            id: attempt.item.clone(),
            role: attempt.role.clone(),
            attempt: attempt.attempt,
            agent: attempt.agent.clone(),
            model: attempt.model.clone(),
            turns: usage.turns,
            input_tokens: usage.input_tokens,
            output_tokens: usage.output_tokens,
            seconds: attempt.seconds,
            cost: usage.cost,
            cost_estimated: usage.estimated,
            verdict: attempt.verdict,
            scope_kept: attempt.scope_kept,
        }
    }

    /// What is not known is a dash.
    pub fn cells(&self) -> [String; 10] {
        let known = |value: Option<String>| value.unwrap_or_else(|| "-".into());
        let tokens = self.input_tokens.saturating_add(self.output_tokens);
        let about = if self.cost_estimated { "~" } else { "" };
        [
            self.id.clone(),
            format!("{} {}", self.role, self.attempt),
            self.agent.clone(),
            known(self.model.clone()),
            known(self.turns.map(|turns| turns.to_string())),
            known((tokens > 0).then(|| tokens.to_string())),
            known(self.seconds.map(super::stats::seconds)),
            known(self.cost.map(|cost| format!("{about}{}", status::dollars(cost, false)))),
            known(self.verdict.map(|verdict| verdict.to_string())),
            known(self.scope_kept.map(|kept| if kept { "kept" } else { "left" }.into())),
        ]
    }
}
