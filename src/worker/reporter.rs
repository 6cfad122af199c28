//! Telling what a run does. One event goes to the listener, the record, the mirror and `notify`,
//! and the closing report is what they add up to.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::budget::Budget;
use super::logs::Logs;
use super::unit::{Unit, Waits};
use super::{Event, Listener, Report, Shipped, ShippedTask, locked};
use crate::agent::Role;
use crate::board::{Evidence, Id, Kind, Status, UNFINISHED};
use crate::config::Config;
use crate::error::{Error, Exit, Result};
use crate::git::{CommitId, TreeId};
use crate::process::{self, Flow, Spawn};
use crate::runs::{Entry, Need, Stage, Verdict};
use crate::ship::{Base, Unfit};
use crate::{markdown, text};

pub struct Reporter<'a> {
    base: &'a Base<'a>,
    config: &'a Config,
    pub logs: &'a Logs<'a>,
    listener: Listener<'a>,
    pub budget: Budget,
    began: Instant,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    shipped: Vec<Shipped>,
    /// Verified by this run, and not shipped.
    verified: Vec<ShippedTask>,
    /// By milestone or note, as of its last ending.
    waits: BTreeMap<Id, Waits>,
    /// Who holds what this run could not take.
    holders: BTreeMap<Id, String>,
    said: HashSet<String>,
    /// Why it last slept, and what it needed then.
    asleep: Option<(String, Vec<Need>)>,
}

impl<'a> Reporter<'a> {
    pub fn new(
        base: &'a Base<'a>,
        config: &'a Config,
        logs: &'a Logs<'a>,
        listener: Listener<'a>,
        budget: Budget,
    ) -> Self {
        Self {
            base,
            config,
            logs,
            listener,
            budget,
            began: Instant::now(),
            tally: Mutex::default(),
        }
    }

    pub fn emit(&self, event: Event) {
        match &event {
            Event::Verified { id, .. } => self.stage(*id, Stage::Verified),
            Event::Blocked { id, .. } => self.stage(*id, Stage::Blocked),
            Event::Rejected { id, .. } => self.judged(*id, Role::Implement, Verdict::Refused),
            Event::Taken { .. } => locked(&self.tally).asleep = None,
            Event::Reopened { id, .. } => locked(&self.tally).verified.retain(|it| it.id != *id),
            _ => {}
        }
        (self.listener)(&event);
        if matches!(event, Event::Shipped(_) | Event::Blocked { .. } | Event::Finished(_))
            && let Err(error) = self.notify(&event)
        {
            self.notice(format!("`notify` failed: {error}"));
        }
    }

    fn notify(&self, event: &Event) -> Result<()> {
        let Some(command) = &self.config.notify else { return Ok(()) };
        let spawn = Spawn::shell(command)
            .inside(&self.base.project.dir)
            .stdin(serde_json::json!(event).to_string() + "\n")
            .deadline(Duration::from_secs(30));
        let end = match self.logs.workstreams().first() {
            // After Ctrl-C nothing can be supervised, and the last event matters most.
            Some(first) if !process::interrupted() => {
                spawn.tracked(&self.logs.ledger(*first)?).supervise(|_| Flow::Continue)?
            }
            _ => spawn.capture()?.end,
        };
        if end.success() { Ok(()) } else { Err(Error::refused("io", end)) }
    }

    pub fn notice(&self, message: impl Into<String>) {
        self.emit(Event::Notice { message: message.into() });
    }

    /// For what stays true and would come up again and again.
    pub fn notice_once(&self, message: String) {
        if locked(&self.tally).said.insert(text::digest(&message)) {
            self.notice(message);
        }
    }

    /// Records something about an item, and has the mirror show it.
    pub fn record(&self, id: Id, entry: Entry) {
        self.logs.record(id, entry);
        self.base.project.announce(self.config, &[id]);
    }

    pub fn stage(&self, id: Id, stage: Stage) {
        self.record(id, Entry::Stage { item: id.to_string(), stage });
    }

    pub fn judged(&self, id: Id, role: Role, verdict: Verdict) {
        let (item, role) = (id.to_string(), role.to_string());
        self.logs.record(id, Entry::Judged { item, role, verdict });
    }

    pub fn reopened(&self, id: Id, reason: &str) {
        let reason = markdown::paragraphs(reason).into_iter().next().unwrap_or_default();
        self.emit(Event::Reopened { id, reason });
    }

    /// A task is done on its branch.
    pub fn verified(&self, id: Id, title: &str, evidence: &Evidence) {
        locked(&self.tally).verified.push(ShippedTask::new(id, title, Some(evidence.clone())));
        self.emit(Event::Verified { id, grade: evidence.grade });
    }

    /// The run has nothing to do until something changes. It says so once for each reason.
    pub fn sleeps(&self, why: &str) {
        let needs = self.needs();
        let last = locked(&self.tally).asleep.replace((why.to_owned(), needs.clone()));
        if last != Some((why.to_owned(), needs)) {
            self.record_needs();
            self.emit(Event::Waiting { why: why.to_owned() });
        }
    }

    /// An edit of the user's keeps the run from starting. Returns the error for that.
    pub fn stopped_by(&self, workstream: Id, unfit: Unfit) -> Error {
        let why = format!("cannot go on: {}", unfit.error);
        self.need(Need { id: workstream, why, command: Some(unfit.command) });
        self.record_needs();
        unfit.error
    }

    /// The base now holds `unit`, from `commit` on.
    pub fn shipped(&self, unit: &Unit, commit: CommitId) {
        let id = unit.id();
        let shipped = Shipped::of(unit, commit, self.base);
        let entry = Entry::Shipped { milestone: id.to_string(), commit: commit.to_string() };
        self.logs.record(id, entry);
        self.base.project.announce(self.config, &Vec::from_iter(unit.items().map(|it| it.id)));
        let mut tally = locked(&self.tally);
        tally.verified.retain(|task| !id.contains(task.id));
        tally.waits.remove(&id);
        tally.shipped.push(shipped.clone());
        drop(tally);
        self.emit(Event::Shipped(shipped));
    }

    /// The last milestones and notes that this run has shipped.
    pub fn last_shipped(&self, most: usize) -> Vec<Id> {
        locked(&self.tally).shipped.iter().rev().take(most).map(|shipped| shipped.id).collect()
    }

    /// Replaces what a milestone or note waits for.
    pub fn waits(&self, id: Id, waits: Waits) {
        let mut tally = locked(&self.tally);
        tally.holders.remove(&id);
        if waits.needs.is_empty() {
            tally.waits.remove(&id);
        } else {
            tally.waits.insert(id, waits);
        }
    }

    pub fn need(&self, need: Need) {
        self.waits(need.id.unit(), Waits { needs: vec![need], ..Waits::default() });
    }

    pub fn held(&self, id: Id, holder: String) {
        locked(&self.tally).holders.insert(id, holder);
    }

    /// Forgets the needs and holders of milestones and notes that no longer matter.
    pub fn retain(&self, mut matters: impl FnMut(Id) -> bool) {
        let mut tally = locked(&self.tally);
        tally.waits.retain(|id, _| matters(*id));
        tally.holders.retain(|id, _| matters(*id));
    }

    /// What another clone holds, in words.
    pub fn first_held(&self) -> Option<String> {
        let tally = locked(&self.tally);
        tally.holders.first_key_value().map(|(id, holder)| format!("{id} is held by {holder}"))
    }

    /// The error for what another clone holds, unless a person is needed anyway.
    pub fn busy(&self) -> Option<Error> {
        let message = self.first_held().filter(|_| self.needs().is_empty())?;
        Some(Error::busy("lease-held", message).hint(format!(
            "try later, or add --wait or --keep-going; a lease that is silent for {} is taken over",
            text::duration(self.config.limits.lease.0)
        )))
    }

    pub fn needs(&self) -> Vec<Need> {
        let tally = locked(&self.tally);
        // What only waits for something that needs a person is no need of its own.
        let has_root =
            |unit: &Id| tally.waits.get(unit).is_some_and(|it| it.needs.len() > it.awaited.len());
        let own = |waits: &Waits| {
            let mut needs = waits.needs.clone();
            needs.retain(|need| !waits.awaited.get(&need.id).is_some_and(has_root));
            needs
        };
        tally.waits.values().flat_map(own).collect()
    }

    /// Leaves the needs for `status` to show.
    pub fn record_needs(&self) {
        for workstream in self.logs.workstreams() {
            let mut needs = self.needs();
            needs.retain(|need| workstream.contains(need.id));
            let mut on_board: Vec<Id> =
                locked(&self.tally).waits.values().flat_map(|it| it.on_board.clone()).collect();
            on_board.retain(|id| workstream.contains(*id));
            self.logs.record(workstream, Entry::Needs { needs, on_board });
        }
    }

    /// Ends the run with its report. `board` is the base as the run last saw it.
    pub fn finish(&self, board: Option<TreeId>, error: Option<&Error>) -> Report {
        self.record_needs();
        let project = self.base.project;
        let tree = board.and_then(|tree| project.tree_at(tree).ok());
        let board = tree.as_ref().map(|tree| project.board(tree));
        let open = |kind| {
            let Some(board) = &board else { return Vec::new() };

            let ids = |id| board.ids(kind, Some(id), UNFINISHED).unwrap_or_default();
            self.logs.workstreams().into_iter().flat_map(ids).collect()
        };
        let needs = self.needs();
        let Tally { shipped, mut verified, .. } = std::mem::take(&mut *locked(&self.tally));
        let status = |id| board.as_ref()?.status(id).ok()?;
        verified.retain(|task| status(task.id) != Some(Status::Dropped));
        let spent = self.budget.spent();
        let unless_failed = if needs.is_empty() { Exit::Success } else { Exit::Person };
        let report = Report {
            shipped,
            unshipped: verified,
            needs,
            remaining: open(Kind::Milestone),
            notes: open(Kind::Note),
            agent_runs: spent.runs,
            cost: spent.cost,
            cost_unknown: spent.cost_unknown,
            seconds: self.began.elapsed().as_secs_f64(),
            stopped: error.map(|error| error.message.clone()),
            exit: error.map_or(unless_failed, |error| error.exit),
        };
        self.emit(Event::Finished(report.clone()));
        report
    }
}
