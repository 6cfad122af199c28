//! One milestone or note, from its lease to its release.

use super::tasks::Tasks;
use super::{Action, Ending, Plan, Standing, Step};
use crate::board::Id;

pub(super) struct Milestone<Proof> {
    id: Id,
    pub tasks: Tasks<Proof>,
    standing: Standing,
    terms: String,
    /// The step that is under way.
    pub step: Option<Step>,
    /// The last step, if no task has run and the standing has not changed since.
    last: Option<Step>,
    /// No task starts before the branch has had the base once.
    has_caught_up: bool,
    pub ending: Option<Ending>,
    /// Whether the board changed while it was taken, so that its ending may be out of date.
    pub has_seen_change: bool,
}

impl<Proof> Milestone<Proof> {
    /// One whose [`Step::Take`] is under way.
    pub fn new(id: Id) -> Self {
        Self {
            id,
            tasks: Tasks::default(),
            standing: Standing::Open,
            terms: String::new(),
            step: Some(Step::Take),
            last: None,
            has_caught_up: false,
            ending: None,
            has_seen_change: false,
        }
    }

    /// Takes a new plan, and ends what that no longer wants.
    pub fn replan(&mut self, plan: Plan) -> Vec<Action<Proof>> {
        let is_unwanted = plan.standing != self.standing && plan.standing != Standing::Closed;
        let mut cancelled = self.tasks.replan(plan.jobs);
        if self.step == Some(Step::CloseOut) && (is_unwanted || plan.terms != self.terms) {
            cancelled.push(self.id);
        }
        if plan.standing != self.standing {
            self.last = None;
        }
        self.standing = plan.standing;
        self.terms = plan.terms;
        cancelled.into_iter().map(Action::Cancel).collect()
    }

    pub fn halt(&mut self, ending: Ending) -> Vec<Action<Proof>> {
        self.ending.get_or_insert(ending);
        let mut cancelled = self.tasks.abandon();
        if self.step == Some(Step::CloseOut) {
            cancelled.push(self.id);
        }
        cancelled.into_iter().map(Action::Cancel).collect()
    }

    /// Returns whether that was its last step.
    pub fn stepped(&mut self, ending: Option<Ending>) -> bool {
        self.last = self.step.take();
        self.has_caught_up |= self.last == Some(Step::CatchUp);
        self.ending = ending.or(self.ending);
        match self.last {
            Some(Step::Take) => ending.is_some(),
            last => last == Some(Step::Release),
        }
    }

    /// How many of the run's places it takes up. A closeout has a reviewer at work.
    pub fn places(&self) -> usize {
        self.tasks.working() + usize::from(self.step == Some(Step::CloseOut))
    }

    /// Starts its next task, if one can start and `free` places are enough for it.
    pub fn start_task(&mut self, free: usize, jobs: usize) -> Option<Id> {
        if !self.has_caught_up || self.step.is_some() || self.ending.is_some() {
            return None;
        }
        let id = self.tasks.start_next(free, jobs)?;
        self.last = None;
        Some(id)
    }

    /// The step that is due, once no task is under way.
    pub fn due_step(&self, is_stopping: bool) -> Option<Step> {
        if self.step.is_some() || self.tasks.is_busy() {
            return None;
        }
        if self.ending.is_some() || is_stopping {
            return Some(Step::Release);
        }
        match self.standing {
            _ if !self.has_caught_up => Some(Step::CatchUp),
            Standing::Finished => Some(Step::CloseOut),
            Standing::Closed => Some(Step::Ship),
            Standing::Open if self.tasks.has_ready() => None,
            // An answer or a dependency may have reached the remote meanwhile.
            _ if self.last != Some(Step::CatchUp) => Some(Step::CatchUp),
            _ => Some(Step::Stall),
        }
    }
}
