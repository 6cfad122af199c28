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
    spent: Mutex<Spent>,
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
    pub fn new(limits: &Limits) -> Self {
        Self { most_cost: limits.run_cost, most_runs: limits.agent_runs, spent: Mutex::default() }
    }

    pub fn spent(&self) -> Spent {
        *locked(&self.spent)
    }

    /// Counts one more agent run against the limits, and returns the dollars that are left.
    pub fn reserve(&self) -> Result<f64> {
        let mut spent = locked(&self.spent);
        let left = self.most_cost - spent.cost.unwrap_or(0.0);
        if left <= 0.0 {
            return Err(self.exhausted());
        }
        if spent.runs >= self.most_runs {
            let message = format!(
                "this run has used its {} agent runs (`limits.agent_runs`)",
                self.most_runs
            );
            return Err(Error::busy("run-limit", message).hint(GO_ON));
        }
        spent.runs += 1;
        Ok(left)
    }

    /// An agent run has ended at this cost, if that is known.
    pub fn settle(&self, cost: Option<f64>) {
        let mut spent = locked(&self.spent);
        spent.cost = sum(spent.cost, cost);
        spent.cost_unknown |= cost.is_none();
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

    fn budget(run_cost: f64, agent_runs: u32) -> Budget {
        Budget::new(&Limits { run_cost, agent_runs, ..Limits::default() })
    }

    #[test]
    fn it_ends_at_its_cost_and_a_refused_run_is_not_counted() {
        let budget = budget(1.0, 9);
        assert_eq!(budget.reserve(), Ok(1.0));
        budget.settle(Some(0.75));
        assert_eq!(budget.reserve(), Ok(0.25));
        budget.settle(Some(0.25));
        assert_eq!(budget.reserve().unwrap_err().code, "run-limit");
        assert_eq!(budget.spent(), Spent { runs: 2, cost: Some(1.0), cost_unknown: false });
    }

    #[test]
    fn runs_of_unknown_cost_are_held_by_their_number() {
        let budget = budget(1.0, 1);
        budget.reserve().unwrap();
        budget.settle(None);
        assert_eq!(budget.reserve().unwrap_err().code, "run-limit");
        assert_eq!(budget.spent(), Spent { runs: 1, cost: None, cost_unknown: true });
    }
}
