//! What a run may spend, and has.

use std::sync::Mutex;
use std::time::Duration;

use super::locked;
use crate::agent::Reply;
use crate::config::Limits;
use crate::error::{Error, Result};

const GO_ON: &str = "no work is lost; run the same command to go on, or raise the limit";

pub struct Budget {
    most_cost: f64,
    most_runs: u32,
    jobs: usize,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    spent: Spent,
    /// The dollars that are set aside for each agent at work.
    reserved: Vec<f64>,
}

/// How much of what is left an agent run may spend.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Share {
    /// As much as each agent that could still start beside it.
    Even,
    All,
}

/// Money that is set aside for one agent run, until this is dropped.
pub struct Reservation<'b> {
    budget: &'b Budget,
    pub dollars: f64,
}

impl Reservation<'_> {
    /// The run has ended at this cost, if that is known.
    pub fn settle(self, cost: Option<f64>) {
        let spent = &mut locked(&self.budget.books).spent;
        spent.cost = sum(spent.cost, cost);
        spent.cost_unknown |= cost.is_none();
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let reserved = &mut locked(&self.budget.books).reserved;
        if let Some(position) = reserved.iter().position(|dollars| *dollars == self.dollars) {
            reserved.swap_remove(position);
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Spent {
    pub runs: u32,
    /// The sum of the known costs, in US dollars.
    pub cost: Option<f64>,
    pub cost_unknown: bool,
}

/// What a task has cost, reviews included.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bill {
    pub cost: Option<f64>,
    pub time: Duration,
}

impl Bill {
    pub fn add(&mut self, reply: &Reply) {
        self.cost = sum(self.cost, reply.usage.cost);
        self.time += reply.took;
    }
}

impl Budget {
    pub fn new(limits: &Limits, jobs: usize) -> Self {
        Self {
            most_cost: limits.run_cost,
            most_runs: limits.agent_runs,
            jobs,
            books: Mutex::default(),
        }
    }

    /// Whether an even share can be less than all.
    pub fn is_shared(&self) -> bool {
        self.jobs > 1
    }

    pub fn spent(&self) -> Spent {
        locked(&self.books).spent
    }

    /// Counts one more agent run against the limits, and sets money aside for it. `None` while
    /// other agents hold all that is left.
    pub fn reserve(&self, share: Share) -> Result<Option<Reservation<'_>>> {
        let mut books = locked(&self.books);
        let left = self.most_cost - books.spent.cost.unwrap_or(0.0);
        if left <= 0.0 {
            return Err(self.exhausted());
        }
        if books.spent.runs >= self.most_runs {
            let message = format!(
                "this run has used its {} agent runs (`limits.agent_runs`)",
                self.most_runs
            );
            return Err(Error::busy("run-limit", message).hint(GO_ON));
        }
        let free = left - books.reserved.iter().sum::<f64>();
        if !books.reserved.is_empty() && free < self.most_cost * 1e-6 {
            return Ok(None);
        }
        let dollars = match share {
            Share::Even => free / self.jobs.saturating_sub(books.reserved.len()).max(1) as f64,
            Share::All => free,
        };
        books.spent.runs += 1;
        books.reserved.push(dollars);
        Ok(Some(Reservation { budget: self, dollars }))
    }

    pub fn exhausted(&self) -> Error {
        let message = format!("this run has spent its ${} (`limits.run_cost`)", self.most_cost);
        Error::busy("run-limit", message).hint(GO_ON)
    }
}

fn sum(known: Option<f64>, more: Option<f64>) -> Option<f64> {
    more.map(|more| more + known.unwrap_or(0.0)).or(known)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn budget(run_cost: f64, agent_runs: u32, jobs: usize) -> Budget {
        Budget::new(&Limits { run_cost, agent_runs, ..Limits::default() }, jobs)
    }

    fn take(budget: &Budget, share: Share) -> Reservation<'_> {
        budget.reserve(share).unwrap().unwrap()
    }

    #[test]
    fn it_ends_at_its_cost_and_a_refused_run_is_not_counted() {
        let budget = budget(1.0, 9, 1);
        for (offered, cost) in [(1.0, 0.75), (0.25, 0.25)] {
            let reservation = take(&budget, Share::Even);
            assert_eq!(reservation.dollars, offered);
            reservation.settle(Some(cost));
        }
        assert_eq!(budget.reserve(Share::Even).err().unwrap().code, "run-limit");
        assert_eq!(budget.spent(), Spent { runs: 2, cost: Some(1.0), cost_unknown: false });
    }

    #[test]
    fn agents_side_by_side_are_never_offered_more_than_is_left() {
        let budget = budget(12.0, 9, 3);
        let first = take(&budget, Share::Even);
        let second = take(&budget, Share::All);
        assert_eq!((first.dollars, second.dollars), (4.0, 8.0));
        assert!(budget.reserve(Share::Even).unwrap().is_none());
        first.settle(Some(1.0));
        assert_eq!(take(&budget, Share::Even).dollars, 1.5);
    }

    #[test]
    fn runs_of_unknown_cost_are_held_by_their_number() {
        let budget = budget(1.0, 1, 1);
        take(&budget, Share::Even).settle(None);
        assert_eq!(budget.reserve(Share::Even).err().unwrap().code, "run-limit");
        assert_eq!(budget.spent(), Spent { runs: 1, cost: None, cost_unknown: true });
    }
}
