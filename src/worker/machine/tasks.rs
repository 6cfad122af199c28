//! The tasks of one milestone: which start, which stop, and which goes onto the branch next.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::{Action, Attempt, Job};
use crate::board::Id;
use crate::scope::Scope;

enum Stage<Proof> {
    Working,
    /// It was told to stop, and has not yet.
    Cancelled,
    Proven(Proof, usize),
    Stuck,
    /// On its way onto the branch, which takes one change at a time.
    Writing,
}

struct Active<Proof> {
    stage: Stage<Proof>,
    /// As they were at its start.
    scope: Option<Arc<Scope>>,
    terms: String,
    /// Nothing has been written since its start, so its work fits the branch with no second check.
    is_current: bool,
}

pub(super) struct Tasks<Proof> {
    plan: Vec<Job>,
    active: BTreeMap<Id, Active<Proof>>,
    /// Those that were killed for memory.
    alone: BTreeSet<Id>,
    /// Nothing can be written any more.
    is_abandoned: bool,
}

impl<Proof> Default for Tasks<Proof> {
    fn default() -> Self {
        Self {
            plan: Vec::new(),
            active: BTreeMap::new(),
            alone: BTreeSet::new(),
            is_abandoned: false,
        }
    }
}

impl<Proof> Tasks<Proof> {
    /// Returns the running tasks that the new plan does not want, or wants on other terms.
    pub fn replan(&mut self, plan: Vec<Job>) -> Vec<Id> {
        let mut cancelled = Vec::new();
        for (id, task) in &mut self.active {
            let stands = |job: &Job| job.id == *id && job.ready && job.terms == task.terms;
            if matches!(task.stage, Stage::Working) && !plan.iter().any(stands) {
                task.stage = Stage::Cancelled;
                cancelled.push(*id);
            }
        }
        self.plan = plan;
        cancelled
    }

    /// Gives up all that is not being written. Returns the tasks that still run.
    pub fn abandon(&mut self) -> Vec<Id> {
        self.is_abandoned = true;
        self.active.retain(|_, task| !matches!(task.stage, Stage::Proven(..) | Stage::Stuck));
        self.replan(Vec::new())
    }

    pub fn attempted(&mut self, id: Id, attempt: Attempt<Proof>) {
        let Some(task) = self.active.remove(&id).filter(|_| !self.is_abandoned) else { return };
        let stage = match attempt {
            Attempt::Proven { proof, size } => Stage::Proven(proof, size),
            Attempt::Stuck { .. } => Stage::Stuck,
            Attempt::OutOfMemory => {
                self.alone.insert(id);
                return;
            }
            Attempt::Cancelled => return,
        };
        self.active.insert(id, Active { stage, ..task });
    }

    /// Returns whether the task is closed now.
    pub fn written(&mut self, id: Id) -> bool {
        self.active.remove(&id);
        for task in self.active.values_mut() {
            task.is_current = false;
        }
        self.plan.iter().all(|job| job.id != id)
    }

    pub fn is_busy(&self) -> bool {
        !self.active.is_empty()
    }

    pub fn has_ready(&self) -> bool {
        self.plan.iter().any(|job| job.ready)
    }

    /// How many have an agent or a check at work.
    pub fn working(&self) -> usize {
        let is_at_work =
            |task: &&Active<Proof>| matches!(task.stage, Stage::Working | Stage::Cancelled);
        self.active.values().filter(is_at_work).count()
    }

    /// Blocks first, since a person can then act; then the smallest change, which is the least likely to break the others.
    pub fn next_write(&mut self) -> Option<Action<Proof>> {
        let rank = |stage: &Stage<Proof>| match stage {
            Stage::Writing => Some((0, 0)),
            Stage::Stuck => Some((1, 0)),
            Stage::Proven(_, size) => Some((2, *size)),
            Stage::Working | Stage::Cancelled => None,
        };
        let waiting = self.active.iter_mut().filter(|(_, task)| rank(&task.stage).is_some());
        let (id, task) = waiting.min_by_key(|(_, task)| rank(&task.stage))?;
        match std::mem::replace(&mut task.stage, Stage::Writing) {
            Stage::Proven(proof, _) => Some(Action::Integrate(*id, proof)),
            Stage::Stuck => Some(Action::Block(*id)),
            Stage::Writing | Stage::Working | Stage::Cancelled => None,
        }
    }

    /// Starts a task, if one can. `free` of the run's `jobs` places are free.
    pub fn start_next(&mut self, free: usize, jobs: usize) -> Option<Id> {
        // Such a write takes a moment, and a task that starts after it is spared a merge and a second round of checks.
        let is_about_to_move = self
            .active
            .values()
            .any(|task| matches!(task.stage, Stage::Writing) && task.is_current);
        if free == 0 || is_about_to_move {
            return None;
        }
        let startable = self.startable();
        let job = if jobs == 1 { startable.first().copied() } else { self.best(&startable, free) }?;
        let id = job.id;
        let scope = self.scope_of(job).cloned();
        let task =
            Active { stage: Stage::Working, scope, terms: job.terms.clone(), is_current: true };
        self.active.insert(id, task);
        Some(id)
    }

    fn scope_of<'j>(&self, job: &'j Job) -> Option<&'j Arc<Scope>> {
        job.scope.as_ref().filter(|_| !self.alone.contains(&job.id) && !job.integration)
    }

    /// The ready tasks that fit beside the active ones and let no other go first, in table order.
    fn startable(&self) -> Vec<&Job> {
        let is_active = |job: &Job| self.active.contains_key(&job.id);
        let mut waiting = self.plan.iter().filter(|job| job.ready && !is_active(job));
        let coming: Vec<&Job> =
            self.plan.iter().filter(|job| job.ready || is_active(job)).collect();
        let has_peers = coming.iter().any(|job| !job.integration);
        let is_coming = |id: Id| coming.iter().any(|job| job.id == id);
        let yields = |job: &Job| {
            (job.integration && has_peers)
                || job.after.iter().any(|other| *other != job.id && is_coming(*other))
        };
        let fits = |job: &Job| {
            self.active.values().all(|task| disjoint(task.scope.as_ref(), self.scope_of(job)))
        };
        let mut startable: Vec<&Job> =
            waiting.clone().filter(|job| !yields(job) && fits(job)).collect();
        if startable.is_empty() && self.active.is_empty() {
            // A soft dependency orders the work but never holds it.
            startable.extend(waiting.next());
        }
        startable
    }

    /// The one with the longest chain behind it; but none overtakes one that it cannot run beside.
    fn best<'j>(&self, startable: &[&'j Job], free: usize) -> Option<&'j Job> {
        let chains = self.chains();
        let mut by_chain: Vec<usize> = (0..startable.len()).collect();
        by_chain.sort_by_cached_key(|position| Reverse(chains.get(&startable[*position].id)));
        let overtakes_none = |position: &usize| {
            let own = self.scope_of(startable[*position]);
            startable[..*position].iter().all(|earlier| disjoint(self.scope_of(earlier), own))
        };
        let best = startable[by_chain.into_iter().find(overtakes_none)?];
        // A task whose dependencies only wait to be written keeps its place, if more hangs on it.
        let is_proven = |id: &Id| {
            let stage = self.active.get(id).map(|task| &task.stage);
            matches!(stage, Some(Stage::Proven(..) | Stage::Writing))
        };
        let open: BTreeSet<Id> = self.plan.iter().map(|job| job.id).collect();
        let is_ahead = |job: &&Job| {
            job.needs.iter().any(is_proven)
                && job.needs.iter().all(|need| is_proven(need) || !open.contains(need))
                && chains.get(&job.id) > chains.get(&best.id)
        };
        (self.plan.iter().filter(is_ahead).count() < free).then_some(best)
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

fn disjoint(one: Option<&Arc<Scope>>, other: Option<&Arc<Scope>>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one.overlap(other).is_none())
}
