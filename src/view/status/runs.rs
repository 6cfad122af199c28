//! Runs, as people want to hear of them.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::State;
use crate::agent;
use crate::board::{Board, Id};
use crate::error::{Exit, Result};
use crate::project::Project;
use crate::runs::{self, RunState, Stage};
use crate::text::{self, count, one_line};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Running,
    Finished,
    /// Stopped for a person.
    Waiting,
    Limited,
    Interrupted,
    Failed,
    /// It ended without a last word.
    Killed,
}

impl Outcome {
    fn of(run: &RunState) -> Self {
        let known = [
            (Exit::Success, Self::Finished),
            (Exit::Person, Self::Waiting),
            (Exit::Busy, Self::Limited),
            (Exit::Interrupted, Self::Interrupted),
        ];
        match run.exit {
            None if run.in_flight => Self::Running,
            None => Self::Killed,
            Some(code) => known
                .iter()
                .find(|(exit, _)| *exit as i32 == code)
                .map_or(Self::Failed, |known| known.1),
        }
    }

    /// The state whose mark and colour it borrows.
    pub fn state(self) -> State {
        match self {
            Self::Running => State::Running,
            Self::Finished => State::Done,
            Self::Waiting | Self::Limited | Self::Interrupted => State::InProgress,
            Self::Failed | Self::Killed => State::Broken,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Finished => "finished",
            Self::Waiting => "stopped for you",
            Self::Limited => "busy or limited",
            Self::Interrupted => "interrupted",
            Self::Failed => "failed",
            Self::Killed => "killed",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Run {
    pub id: String,
    pub workstream: Id,
    pub outcome: Outcome,
    /// Why it ended early, if its record says.
    pub reason: Option<String>,
    pub agent: Option<String>,
    pub started: Timestamp,
    /// The time of its last entry.
    pub updated: Timestamp,
    /// The milestone that it has taken and not shipped.
    pub milestone: Option<Id>,
    pub shipped: Vec<Shipped>,
    pub working: Vec<Work>,
    pub agent_runs: usize,
    /// The sum of the known costs, in US dollars.
    pub cost: f64,
    pub cost_unknown: bool,
    /// The command that starts it again.
    #[serde(skip)]
    pub(super) command: String,
    /// The error that ended it.
    #[serde(skip)]
    pub(super) error: Option<String>,
    /// What it waited for and the board does not show.
    #[serde(skip)]
    pub(super) needs: Vec<runs::Need>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Shipped {
    pub id: Id,
    pub title: String,
    pub commit: String,
}

/// An item that a run in flight has in hand.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Work {
    pub id: Id,
    pub title: String,

    pub stage: Stage,
    /// While an agent is at it: which, since when, and where its output goes.
    pub agent: Option<String>,
    pub since: Option<Timestamp>,
    pub transcript: Option<PathBuf>,
    pub attempt: u32,
    /// What its ended attempts in this run cost.
    pub cost: f64,
}

impl Run {
    pub fn new(run: RunState) -> Option<Self> {
        let outcome = Outcome::of(&run);
        let shipped = run.shipped.iter().filter_map(|shipped| {
            Some(Shipped {
                id: Id::parse(&shipped.milestone)?,
                title: String::new(),
                commit: shipped.commit.clone(),
            })
        });
        Some(Self {
            workstream: Id::parse(&run.workstream)?,
            outcome,
            reason: reason(&run, outcome),
            milestone: run.milestone.as_deref().and_then(Id::parse),
            shipped: shipped.collect(),
            working: if outcome == Outcome::Running { Work::all(&run) } else { Vec::new() },
            command: run.command.unwrap_or(format!("pmb loop-worker {}", run.workstream)),
            error: run.reason,
            needs: run.needs.into_iter().filter(|need| !run.on_board.contains(&need.id)).collect(),
            id: run.id,
            agent: run.agent,
            started: run.started,
            updated: run.updated,
            agent_runs: run.agent_runs,
            cost: run.cost,
            cost_unknown: run.cost_unknown,
        })
    }

    /// What was shipped is named by its commit's subject, so that the archive stays unread.
    pub(super) fn name_items(&mut self, project: &Project, board: &Board) -> Result<()> {
        for work in &mut self.working {
            work.title = board.file(work.id)?.map(|item| one_line(&item.title)).unwrap_or_default();
        }
        let Ok(Some(repo)) = project.repo() else { return Ok(()) };
        for shipped in &mut self.shipped {
            let Some(commit) = repo.find(&shipped.commit)? else { continue };
            let commit = repo.commit(commit)?;
            let subject = commit.subject();
            let after_id =
                subject.split_once(": ").filter(|(head, _)| head.contains(&shipped.id.to_string()));
            // The subject has the title without its first capital.
            let mut letters = after_id.map_or(subject, |(_, title)| title).chars();
            shipped.title =
                letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
        }
        Ok(())
    }

    pub(super) fn detail(&self) -> String {
        one_line(self.error.as_deref().unwrap_or_default())
    }

    /// `for 12m`, or `2h ago, after 41m`.
    pub fn when(&self) -> String {
        match self.outcome {
            Outcome::Running => format!("for {}", between(self.started, Timestamp::now())),
            _ => format!("{}, after {}", ago(self.updated), between(self.started, self.updated)),
        }
    }

    /// What it cost, once an agent's attempt has ended.
    pub fn dollars(&self) -> Option<String> {
        (self.agent_runs > self.working.iter().filter(|work| work.agent.is_some()).count())
            .then(|| dollars(self.cost, self.cost_unknown))
    }

    /// The command that takes up what it left.
    pub fn resume(&self) -> Option<String> {
        let is_cut_short = !matches!(self.outcome, Outcome::Running | Outcome::Finished);
        is_cut_short.then(|| self.command.clone())
    }

    /// `claude · 5 agent runs · $1.20`
    pub fn spending(&self) -> String {
        if self.agent_runs == 0 {
            return "no agent runs".into();
        }
        [self.agent.clone(), Some(count(self.agent_runs, "agent run")), self.dollars()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" · ")
    }
}

impl Work {
    fn all(run: &RunState) -> Vec<Self> {
        let work = |id: Id| {
            let item = id.to_string();
            let attempts = || run.attempts.iter().filter(|attempt| attempt.item == item);
            let running = run.running.iter().find(|attempt| attempt.item == item);
            let stage = match running {
                Some(attempt) if attempt.role == "review" => Stage::Reviewing,
                Some(_) => Stage::Implementing,
                None => run.stages.get(&item).copied().unwrap_or(Stage::Starting),
            };
            Self {
                id,
                title: String::new(),
                stage,
                agent: running.map(|attempt| attempt.agent.clone()),
                since: running.map(|attempt| attempt.started),
                transcript: running.map(|attempt| attempt.transcript.clone()),
                attempt: attempts().map(|attempt| attempt.attempt).max().unwrap_or(1),
                cost: attempts().filter_map(|it| it.usage.cost).fold(0.0, |sum, cost| sum + cost),
            }
        };
        run.in_hand().into_iter().map(work).collect()
    }

    /// `implementing · claude · attempt 2 · 3m10s · $0.40 so far`
    pub fn summary(&self) -> String {
        let parts = [
            Some(self.stage.to_string()),
            self.agent.clone(),
            (self.attempt > 1).then(|| format!("attempt {}", self.attempt)),
            self.since.map(|since| between(since, Timestamp::now())),
            (self.cost > 0.0).then(|| format!("{} so far", dollars(self.cost, false))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}

/// A run that has stopped always has one.
fn reason(run: &RunState, outcome: Outcome) -> Option<String> {
    if matches!(outcome, Outcome::Running | Outcome::Finished) {
        return None;
    }
    if run.reason.is_some() {
        return run.reason.clone();
    }
    if let Some((first, more)) = run.needs.split_first().filter(|_| outcome == Outcome::Waiting) {
        let more =
            if more.is_empty() { String::new() } else { format!(" (and {} more)", more.len()) };
        return Some(format!("{} {}{more}", first.id, text::shorten(&first.why, 200)));
    }
    let last = run.attempts.last();
    Some(match last.and_then(|last| last.failure.as_ref().map(|failure| (&last.item, failure))) {
        Some((item, failure)) => format!("its last attempt, at {item}, failed: {failure}"),
        None if outcome == Outcome::Killed => {
            "it ended without a last word: it was killed, or the machine went down".into()
        }
        None if outcome == Outcome::Waiting => "something needed a person".into(),
        None => format!("it ended with exit code {}", run.exit.unwrap_or_default()),
    })
}

fn between(start: Timestamp, end: Timestamp) -> String {
    match end.duration_since(start).as_secs().max(0).unsigned_abs() {
        seconds @ 0..10 => format!("{seconds}s"),
        seconds @ 10..600 => text::duration(Duration::from_secs(seconds)),
        seconds => text::duration(Duration::from_mins(seconds / 60)),
    }
}

/// `just now`, `12m ago`, `3h ago` or `9d ago`.
pub fn ago(time: Timestamp) -> String {
    match Timestamp::now().duration_since(time).as_mins() {
        ..1 => "just now".into(),
        minutes @ 1..120 => format!("{minutes}m ago"),
        minutes @ 120..2880 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}

/// A sum of known costs. An unknown cost is never shown as nothing.
pub fn dollars(known: f64, some_unknown: bool) -> String {
    let amount =
        if known > 0.0 && known < 0.005 { format!("${known:.4}") } else { format!("${known:.2}") };
    match (some_unknown, known > 0.0) {
        (false, _) => amount,
        (true, true) => format!("at least {amount}"),
        (true, false) => "cost unknown".into(),
    }
}

/// The last lines of a transcript, as people read them. Only the file's end is read.
pub fn tail(transcript: &Path, lines: usize) -> Vec<String> {
    const BYTES: u64 = 512 << 10;
    let read = || {
        let (mut file, mut bytes) = (File::open(transcript)?, Vec::new());
        let start = file.seek(SeekFrom::End(0))?.saturating_sub(BYTES);
        file.seek(SeekFrom::Start(start))?;
        file.take(BYTES).read_to_end(&mut bytes).map(|_| (bytes, start > 0))
    };
    let (bytes, cut) = read().unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let whole = if cut { text.split_once('\n').map_or("", |(_, rest)| rest) } else { &text };
    let backwards = |text: String| text.lines().rev().map(String::from).collect::<Vec<_>>();
    let mut tail: Vec<String> =
        whole.lines().rev().filter_map(agent::readable).flat_map(backwards).take(lines).collect();
    tail.reverse();
    tail
}
