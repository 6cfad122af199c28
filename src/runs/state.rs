//! What a run's record adds up to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::{Entry, Need, Stage, Verdict};
use crate::agent::Usage;
use crate::board::Id;

/// A run, as far as it has got.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct RunState {
    pub id: String,
    pub workstream: String,
    pub pid: u32,
    pub agent: Option<String>,
    /// The ref of the branch that it ships to.
    pub base: Option<String>,
    pub started: Timestamp,
    /// The time of its last entry.
    pub updated: Timestamp,
    pub in_flight: bool,
    /// Nothing while it is in flight, and for good if it was killed.
    pub exit: Option<i32>,
    /// The error that ended it, and what to do.
    pub reason: Option<String>,
    /// The milestone that it has taken and not shipped.
    pub milestone: Option<String>,
    /// The command that starts the same run again.
    pub command: Option<String>,
    /// The attempts that are going on now.
    pub running: Vec<Attempt>,
    /// Every attempt, in the order of their starts.
    pub attempts: Vec<Attempt>,
    /// Each item's last stage.
    pub stages: BTreeMap<String, Stage>,
    pub shipped: Vec<Shipped>,
    pub findings: Vec<Finding>,
    pub failures: Vec<Failure>,
    /// What it waited for when it last came to rest.
    pub needs: Vec<Need>,
    /// The items among them whose need the board shows by itself.
    #[serde(skip)]
    pub on_board: Vec<Id>,
    /// The sum of the known costs, in US dollars.
    pub cost: f64,
    /// Whether some attempt cost an unknown amount besides.
    pub cost_unknown: bool,
    pub agent_runs: usize,
}

/// One run of an agent.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Attempt {
    /// The id of its run.
    pub run: String,
    pub item: String,
    pub role: String,
    pub attempt: u32,
    pub agent: String,
    pub model: Option<String>,
    pub started: Timestamp,
    pub transcript: PathBuf,
    /// Nothing until it ends, and for good if pmb was killed first.
    pub seconds: Option<f64>,
    pub usage: Usage,
    pub failure: Option<String>,
    pub verdict: Option<Verdict>,
    /// Whether its files kept to the scope and the guards. A review has none.
    pub scope_kept: Option<bool>,
}

/// Something that an agent noticed while it worked on `item`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub item: Id,
    pub title: String,
    pub why: String,
    pub time: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Failure {
    pub item: Id,
    /// As Markdown, with what its checks printed.
    pub reason: String,
    pub time: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Shipped {
    pub milestone: String,
    pub commit: String,
    pub time: Timestamp,
}

impl RunState {
    /// The items that it is working on now.
    pub fn in_hand(&self) -> Vec<Id> {
        let unit = self.milestone.as_deref().and_then(Id::parse).filter(|_| self.in_flight);
        let live = self.stages.iter().filter(|(_, stage)| stage.is_live());
        let mut ids: Vec<Id> = live.filter_map(|(item, _)| Id::parse(item)).collect();
        ids.retain(|id| unit.is_some_and(|unit| unit.contains(*id)));
        ids.extend(self.running.iter().filter_map(|attempt| Id::parse(&attempt.item)));
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    fn last_turn(&mut self, item: &str, role: &str) -> Option<&mut Attempt> {
        self.attempts.iter_mut().rfind(|attempt| attempt.item == item && attempt.role == role)
    }

    /// Nothing if the record does not say whose it is.
    pub(super) fn fold(
        id: &str,
        dir: &Path,
        in_flight: bool,
        entries: impl Iterator<Item = (Timestamp, Entry)>,
    ) -> Option<Self> {
        let mut run = Self { id: id.to_owned(), in_flight, ..Self::default() };
        entries.for_each(|(time, entry)| run.apply(dir, time, entry));
        let is_running = |attempt: &Attempt| in_flight && attempt.seconds.is_none();
        run.running = run.attempts.iter().filter(|attempt| is_running(attempt)).cloned().collect();
        run.cost = run
            .attempts
            .iter()
            .filter_map(|attempt| attempt.usage.cost)
            .fold(0.0, |sum, cost| sum + cost);
        run.cost_unknown =
            run.attempts.iter().any(|attempt| attempt.usage.cost.is_none() && !is_running(attempt));
        run.agent_runs = run.attempts.len();
        (!run.workstream.is_empty()).then_some(run)
    }

    fn apply(&mut self, dir: &Path, time: Timestamp, entry: Entry) {
        self.updated = time;
        match entry {
            Entry::Opened { workstream, pid } => {
                (self.workstream, self.pid, self.started) = (workstream, pid, time)
            }
            Entry::RunStarted { agent } => self.agent = agent,
            Entry::MilestoneTaken { milestone } => {
                self.needs.retain(|need| need.id.unit().to_string() != milestone);
                self.milestone = Some(milestone);
            }
            Entry::Command { line } => self.command = Some(line),
            Entry::MilestoneReleased => self.milestone = None,
            Entry::Base { reference } => self.base = Some(reference),
            Entry::AttemptStarted { item, role, attempt, agent, model, transcript } => {
                if role == "implement" {
                    self.stages.insert(item.clone(), Stage::Implementing);
                }
                let (run, transcript) = (self.id.clone(), dir.join(transcript));
                self.attempts.push(Attempt {
                    run,
                    item,
                    role,
                    attempt,
                    agent,
                    model,
                    started: time,
                    transcript,
                    ..Attempt::default()
                });
            }
            Entry::AttemptEnded { item, role, attempt, usage, seconds, failure } => {
                let mut open = self.attempts.iter_mut().rev().filter(|open| open.seconds.is_none());
                if let Some(open) = open
                    .find(|open| (&open.item, &open.role, open.attempt) == (&item, &role, attempt))
                {
                    (open.usage, open.seconds, open.failure) = (usage, Some(seconds), failure);
                }
            }
            Entry::Collected { item, scope_kept } => {
                if let Some(turn) = self.last_turn(&item, "implement") {
                    turn.scope_kept.get_or_insert(scope_kept);
                }
            }
            Entry::Judged { item, role, verdict } => {
                if let Some(turn) = self.last_turn(&item, &role) {
                    turn.verdict = Some(verdict);
                }
            }
            Entry::Found { item, title, why } => {
                self.findings.push(Finding { item, title, why, time })
            }
            Entry::Failed { item, reason } => self.failures.push(Failure { item, reason, time }),
            Entry::Needs { needs, on_board } => (self.needs, self.on_board) = (needs, on_board),
            Entry::Stage { item, stage } => _ = self.stages.insert(item, stage),
            Entry::Shipped { milestone, commit } => {
                self.milestone.take_if(|taken| *taken == milestone);
                self.shipped.push(Shipped { milestone, commit, time });
            }
            Entry::RunStopped { message, hint } => {
                self.reason =
                    Some(hint.into_iter().fold(message, |said, hint| format!("{said}; {hint}")))
            }
            Entry::RunEnded { exit } => self.exit = Some(exit),
        }
    }
}
