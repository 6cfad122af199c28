//! The loop's decisions for one milestone, as `step(event) -> actions`. There is no I/O and no clock here, so they can be simulated.
//!
//! Nothing in it needs to outlive a crash: the plan is read afresh from the branch after every change.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use crate::board::Id;
use crate::scope::Scope;

/// An open task, as the board has it now.
#[derive(Clone)]
pub struct Job {
    pub id: Id,
    /// Whether the board lets it start.
    pub ready: bool,
    /// The open tasks that it waits for.
    pub needs: Vec<Id>,
    /// Tasks that should go first if they can.
    pub after: Vec<Id>,
    /// `None` if it may change anything, and so runs alone.
    pub scope: Option<Arc<Scope>>,
    /// It owns shared files, and goes after its peers.
    pub integration: bool,
    pub minutes: u64,
}

/// `Proof` is whatever shows that a task's work passed. No action marks a task done without one.
pub enum Event<Proof> {
    /// The open tasks, in table order.
    Planned(Vec<Job>),
    /// `size` is the number of changed lines.
    Proven {
        id: Id,
        proof: Proof,
        size: usize,
    },
    /// It needs a person. `failed` is false for a question.
    Stuck {
        id: Id,
        failed: bool,
    },
    OutOfMemory(Id),
    /// Its work is set aside unjudged, because the run is stopping.
    Paused(Id),
    /// The action on the branch is through, with the plan as it is after it. A task that is still ready there starts again.
    Written(Vec<Job>),
    /// Start nothing more.
    Stop,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action<Proof> {
    Start(Id),
    /// Put the work on the branch, and mark the task done.
    Integrate(Id, Proof),
    Block(Id),
    /// Too many tasks have failed of late. The run has stopped itself.
    GiveUp,
    /// Nothing runs, and nothing more can.
    Finish,
}

enum Stage<Proof> {
    Working,
    Proven(Proof, usize),
    Stuck,
    /// On its way onto the branch, which takes one change at a time.
    Writing,
}

/// How many finished tasks count as recent.
const RECENT: usize = 8;

pub struct Run<Proof> {
    jobs: usize,
    plan: Vec<Job>,
    /// Each with its scope as it was at the start.
    active: BTreeMap<Id, (Stage<Proof>, Option<Arc<Scope>>)>,
    alone: BTreeSet<Id>,
    /// The active tasks since whose start nothing has been written. Their work fits the branch with no second check.
    current: BTreeSet<Id>,
    /// Whether each recent task failed, oldest first. It carries over from one milestone to the next.
    pub recent: Vec<bool>,
    stopped: bool,
}

impl<Proof> Run<Proof> {
    pub fn new(jobs: usize, recent: Vec<bool>) -> Self {
        Self {
            jobs,
            plan: Vec::new(),
            active: BTreeMap::new(),
            alone: BTreeSet::new(),
            current: BTreeSet::new(),
            recent,
            stopped: false,
        }
    }

    pub fn step(&mut self, event: Event<Proof>) -> Vec<Action<Proof>> {
        let mut actions = Vec::new();
        match event {
            Event::Planned(plan) => self.plan = plan,
            Event::Proven { id, proof, size } => self.advance(id, Stage::Proven(proof, size)),
            Event::Stuck { id, failed } => {
                self.advance(id, Stage::Stuck);
                if failed && self.note_failure() && !std::mem::replace(&mut self.stopped, true) {
                    actions.push(Action::GiveUp);
                }
            }
            Event::OutOfMemory(id) => {
                self.active.remove(&id);
                self.alone.insert(id);
            }
            Event::Paused(id) => {
                self.active.remove(&id);
                self.stopped = true;
            }
            Event::Written(plan) => {
                let written = self
                    .active
                    .iter()
                    .find(|(_, (stage, _))| matches!(stage, Stage::Writing))
                    .map(|(id, _)| *id);
                self.active.retain(|id, _| Some(*id) != written);
                self.recent.extend(
                    written.filter(|id| plan.iter().all(|job| job.id != *id)).map(|_| false),
                );
                self.current.clear();
                self.plan = plan;
            }
            Event::Stop => self.stopped = true,
        }
        actions.extend(self.next_write());
        while let Some(job) = self.next_start().cloned() {
            let scope = job.scope.filter(|_| !self.alone.contains(&job.id) && !job.integration);
            self.active.insert(job.id, (Stage::Working, scope));
            self.current.insert(job.id);
            actions.push(Action::Start(job.id));
        }
        actions.extend(self.active.is_empty().then_some(Action::Finish));
        actions
    }

    fn advance(&mut self, id: Id, stage: Stage<Proof>) {
        if let Some((current @ Stage::Working, _)) = self.active.get_mut(&id) {
            *current = stage;
        }
    }

    /// Whether half of the recent tasks, at least four, have now failed.
    fn note_failure(&mut self) -> bool {
        self.recent.push(true);
        let recent = &self.recent[self.recent.len().saturating_sub(RECENT)..];
        recent.len() >= 4 && recent.iter().filter(|failed| **failed).count() * 2 >= recent.len()
    }

    /// Blocks first, since a person can then act; then the smallest change, which is the least likely to break the others.
    fn next_write(&mut self) -> Option<Action<Proof>> {
        let rank = |stage: &Stage<Proof>| match stage {
            Stage::Writing => Some((0, 0)),
            Stage::Stuck => Some((1, 0)),
            Stage::Proven(_, size) => Some((2, *size)),
            Stage::Working => None,
        };
        let (id, (stage, _)) = self
            .active
            .iter_mut()
            .filter(|(_, (stage, _))| rank(stage).is_some())
            .min_by_key(|(_, (stage, _))| rank(stage))?;
        match std::mem::replace(stage, Stage::Writing) {
            Stage::Proven(proof, _) => Some(Action::Integrate(*id, proof)),
            Stage::Stuck => Some(Action::Block(*id)),
            Stage::Writing | Stage::Working => None,
        }
    }

    fn scope_of<'j>(&self, job: &'j Job) -> Option<&'j Scope> {
        job.scope.as_deref().filter(|_| !self.alone.contains(&job.id) && !job.integration)
    }

    /// Of the tasks that can start, the one with the longest chain behind it; but none overtakes one that it cannot run beside.
    fn next_start(&self) -> Option<&Job> {
        let working =
            self.active.values().filter(|(stage, _)| matches!(stage, Stage::Working)).count();
        // Such a write takes a moment, and a task that starts after it is spared a merge and a second round of checks.
        let is_about_to_move = self
            .active
            .iter()
            .any(|(id, (stage, _))| matches!(stage, Stage::Writing) && self.current.contains(id));
        if self.stopped || working >= self.jobs || is_about_to_move {
            return None;
        }
        let waiting: Vec<&Job> = self
            .plan
            .iter()
            .filter(|job| job.ready && !self.active.contains_key(&job.id))
            .collect();
        let fits = |job: &&Job| {
            self.active.values().all(|(_, scope)| disjoint(scope.as_deref(), self.scope_of(job)))
        };
        let soon = || self.plan.iter().filter(|job| job.ready || self.active.contains_key(&job.id));
        let (coming, has_peers) =
            (soon().map(|job| job.id).collect::<BTreeSet<_>>(), soon().any(|job| !job.integration));
        let yields = |job: &Job| {
            (job.integration && has_peers)
                || job.after.iter().any(|other| *other != job.id && coming.contains(other))
        };
        let mut startable: Vec<&Job> =
            waiting.iter().copied().filter(|job| !yields(job)).filter(fits).collect();
        if startable.is_empty() && self.active.is_empty() {
            // A soft dependency orders the work but never holds it.
            startable.extend(waiting.first());
        }
        if self.jobs == 1 || startable.is_empty() {
            return startable.first().copied();
        }
        let chains = self.chains();
        let mut by_chain: Vec<usize> = (0..startable.len()).collect();
        by_chain
            .sort_by_cached_key(|position| std::cmp::Reverse(chains.get(&startable[*position].id)));
        let overtakes_none = |position: &usize| {
            startable[..*position].iter().all(|earlier| {
                disjoint(self.scope_of(earlier), self.scope_of(startable[*position]))
            })
        };
        let best = by_chain.into_iter().find(overtakes_none).map(|position| startable[position])?;
        // A task whose dependencies only wait to be written keeps its place, if more hangs on it.
        let is_proven =
            |id: &Id| matches!(self.active.get(id), Some((Stage::Proven(..) | Stage::Writing, _)));
        let open: BTreeSet<Id> = self.plan.iter().map(|job| job.id).collect();
        let is_imminent = |job: &&Job| {
            job.needs.iter().any(is_proven)
                && job.needs.iter().all(|need| is_proven(need) || !open.contains(need))
        };
        let ahead = self
            .plan
            .iter()
            .filter(is_imminent)
            .filter(|job| chains.get(&job.id) > chains.get(&best.id))
            .count();
        (working + ahead < self.jobs).then_some(best)
    }

    /// For each task, the minutes from its start to the end of all that waits for it. Tasks on a cycle get less, and never start anyway.
    fn chains(&self) -> HashMap<Id, u64> {
        let by_id: HashMap<Id, &Job> = self.plan.iter().map(|job| (job.id, job)).collect();
        let mut waiters: HashMap<Id, usize> = HashMap::new();
        self.plan
            .iter()
            .flat_map(|job| &job.needs)
            .for_each(|need| *waiters.entry(*need).or_default() += 1);
        let mut chains: HashMap<Id, u64> =
            self.plan.iter().map(|job| (job.id, job.minutes)).collect();
        let mut settled: Vec<&Job> =
            self.plan.iter().filter(|job| !waiters.contains_key(&job.id)).collect();
        while let Some(job) = settled.pop() {
            let behind = chains.get(&job.id).copied().unwrap_or(0);
            for need in job.needs.iter().filter_map(|need| by_id.get(need)) {
                chains
                    .entry(need.id)
                    .and_modify(|chain| *chain = (*chain).max(need.minutes.saturating_add(behind)));
                if *waiters.entry(need.id).and_modify(|left| *left -= 1).or_default() == 0 {
                    settled.push(need);
                }
            }
        }
        chains
    }
}

fn disjoint(one: Option<&Scope>, other: Option<&Scope>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one.overlap(other).is_none())
}
