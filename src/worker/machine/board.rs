//! The queues of a whole run, side by side under one number of jobs.

use std::collections::BTreeMap;

use super::milestone::Milestone;
use super::{Action, Attempt, Ending, Event, Step};
use crate::board::{Id, Kind};

/// How many finished tasks count as recent.
const RECENT: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct Rules {
    /// How many agents may be at work at once.
    pub jobs: usize,
    /// Stop after shipping this many.
    pub milestones: Option<usize>,
    /// Go on to later milestones when one waits.
    pub keep_going: bool,
}

pub struct Machine<Proof> {
    rules: Rules,
    queue: Vec<Id>,
    /// At most one of each workstream.
    taken: BTreeMap<Id, Milestone<Proof>>,
    /// What is not looked at again until the board changes or time passes.
    parked: BTreeMap<Id, Ending>,
    shipped_milestones: usize,
    /// Whether each recent task failed, oldest first.
    recent: Vec<bool>,
    is_stopping: bool,
}

impl<Proof> Machine<Proof> {
    pub fn new(rules: Rules) -> Self {
        Self {
            rules,
            queue: Vec::new(),
            taken: BTreeMap::new(),
            parked: BTreeMap::new(),
            shipped_milestones: 0,
            recent: Vec::new(),
            is_stopping: false,
        }
    }

    /// Whether nothing is under way. Then nothing can start either, until the next list.
    pub fn is_resting(&self) -> bool {
        self.taken.is_empty()
    }

    /// Whether no change of the board could give it more to do.
    pub fn is_over(&self) -> bool {
        let has_enough = self.rules.milestones.is_some_and(|most| self.shipped_milestones >= most);
        self.is_resting() && (self.is_stopping || has_enough)
    }

    pub fn step(&mut self, event: Event<Proof>) -> Vec<Action<Proof>> {
        let mut actions = self.hear(event);
        for milestone in self.taken.values_mut() {
            actions.extend(milestone.tasks.next_write());
        }
        self.start_steps(&mut actions);
        if !self.is_stopping {
            self.start_tasks(&mut actions);
            self.take_more(&mut actions);
        }
        actions
    }

    fn hear(&mut self, event: Event<Proof>) -> Vec<Action<Proof>> {
        match event {
            Event::Listed { queue, is_news } => {
                self.parked.retain(|_, ending| *ending == Ending::Halted && !is_news);
                for milestone in self.taken.values_mut() {
                    milestone.has_seen_change |= is_news;
                }
                self.queue = queue;
            }
            Event::Planned(id, plan) => {
                return self.taken.get_mut(&id).map(|it| it.replan(plan)).unwrap_or_default();
            }
            Event::Halted(id, ending) => {
                return self.taken.get_mut(&id).map(|it| it.halt(ending)).unwrap_or_default();
            }
            Event::Attempted(id, attempt) => {
                let has_failed = matches!(attempt, Attempt::Stuck { failed: true });
                if let Some(milestone) = self.taken.get_mut(&id.unit()) {
                    milestone.tasks.attempted(id, attempt);
                }
                if has_failed && self.note(true) && !self.is_stopping {
                    self.is_stopping = true;
                    return vec![Action::GiveUp];
                }
            }
            Event::Written(id) => {
                if self.taken.get_mut(&id.unit()).is_some_and(|it| it.tasks.written(id)) {
                    self.note(false);
                }
            }
            Event::Stepped(id, ending) => {
                if self.taken.get_mut(&id).is_some_and(|it| it.stepped(ending)) {
                    self.park(id);
                }
            }
            Event::Stop => self.is_stopping = true,
        }
        Vec::new()
    }

    /// Returns whether half of the recent tasks, at least four, have now failed.
    fn note(&mut self, has_failed: bool) -> bool {
        if self.recent.len() == RECENT {
            self.recent.remove(0);
        }
        self.recent.push(has_failed);
        let failures = self.recent.iter().filter(|failed| **failed).count();
        self.recent.len() >= 4 && failures * 2 >= self.recent.len()
    }

    fn park(&mut self, id: Id) {
        let Some(milestone) = self.taken.remove(&id) else { return };
        let ending = milestone.ending.unwrap_or(Ending::Left);
        if ending == Ending::Shipped {
            self.shipped_milestones += usize::from(id.kind() == Kind::Milestone);
        }
        if ending == Ending::Shipped || !milestone.has_seen_change {
            self.parked.insert(id, ending);
        }
    }

    fn free_places(&self) -> usize {
        self.rules.jobs.saturating_sub(self.taken.values().map(Milestone::places).sum())
    }

    /// One ships at a time, since each ship moves the base under all others.
    fn start_steps(&mut self, actions: &mut Vec<Action<Proof>>) {
        let mut free = self.free_places();
        let mut is_shipping = self.taken.values().any(|it| it.step == Some(Step::Ship));
        for (id, milestone) in &mut self.taken {
            let Some(step) = milestone.due_step(self.is_stopping) else { continue };
            match step {
                Step::CloseOut if free == 0 => continue,
                Step::CloseOut => free -= 1,
                Step::Ship if is_shipping => continue,
                Step::Ship => is_shipping = true,
                _ => {}
            }
            milestone.step = Some(step);
            actions.push(Action::Step(*id, step));
        }
    }

    /// Each free place goes to the milestone that has the fewest.
    fn start_tasks(&mut self, actions: &mut Vec<Action<Proof>>) {
        loop {
            let (free, jobs) = (self.free_places(), self.rules.jobs);
            let mut by_places: Vec<&mut Milestone<Proof>> = self.taken.values_mut().collect();
            by_places.sort_by_key(|milestone| milestone.places());
            match by_places.into_iter().find_map(|it| it.start_task(free, jobs)) {
                Some(id) => actions.push(Action::Start(id)),
                None => return,
            }
        }
    }

    fn take_more(&mut self, actions: &mut Vec<Action<Proof>>) {
        let mut closed: Vec<Id> = self.taken.keys().map(|id| id.workstream()).collect();
        for &id in &self.queue {
            let milestones = self.taken.keys().filter(|id| id.kind() == Kind::Milestone).count();
            let promised = self.shipped_milestones + milestones;
            if self.taken.len() >= self.rules.jobs
                || self.rules.milestones.is_some_and(|most| promised >= most)
            {
                return;
            }
            if closed.contains(&id.workstream()) {
                continue;
            }
            let holds_its_queue = match self.parked.get(&id) {
                None => {
                    self.taken.insert(id, Milestone::new(id));
                    actions.push(Action::Step(id, Step::Take));
                    true
                }
                Some(Ending::Shipped | Ending::Left) => false,
                Some(Ending::Held) => !self.rules.keep_going,
                Some(Ending::Waiting | Ending::Halted) => {
                    id.kind() == Kind::Milestone && !self.rules.keep_going
                }
            };
            if holds_its_queue {
                closed.push(id.workstream());
            }
        }
    }
}
