//! What a run has cost: as the agent reports it, or else priced from its tokens.

use std::collections::BTreeMap;

use super::Usage;
use crate::config::Price;

/// What a model call is taken to use if the agent has counted none.
const ASSUMED_CALL: Tokens = Tokens { input: 55_000, cached: 50_000, written: 0, output: 1_000 };

/// Writing to the cache costs this much of plain input.
const CACHE_WRITE: f64 = 1.25;

/// In dollars. No report from here up is a cost, and sums of such could overflow.
const ABSURD: f64 = 1e12;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Tokens {
    /// All input, `cached` and `written` included.
    pub input: u64,
    /// Read from the cache.
    pub cached: u64,
    /// Written to the cache.
    pub written: u64,
    /// Thinking included.
    pub output: u64,
}

impl Tokens {
    fn plus(self, more: Self) -> Self {
        Self {
            input: self.input.saturating_add(more.input),
            cached: self.cached.saturating_add(more.cached),
            written: self.written.saturating_add(more.written),
            output: self.output.saturating_add(more.output),
        }
    }

    fn count(self) -> u64 {
        self.input.saturating_add(self.output)
    }

    fn cost(self, price: &Price) -> f64 {
        let plain = self.input.saturating_sub(self.cached).saturating_sub(self.written);
        let input = (plain as f64 + self.written as f64 * CACHE_WRITE) * price.input;
        (input + self.cached as f64 * price.cached + self.output as f64 * price.output) / 1e6
    }
}

/// One request to the model.
#[derive(Debug, Clone, Copy, Default)]
struct Call {
    tokens: Tokens,
    cost: Option<f64>,
}

impl Call {
    fn cost(&self, price: &Price) -> f64 {
        self.cost.unwrap_or_else(|| self.tokens.cost(price))
    }
}

#[derive(Debug, Default)]
pub(super) struct Meter {
    calls: BTreeMap<String, Call>,
    /// The agent's own sums for the run so far.
    total: Call,
}

impl Meter {
    /// Counts a call. A CLI may tell of one `id` several times, and its counts only grow.
    pub fn call(&mut self, id: &str, tokens: Tokens) {
        let known = &mut self.calls.entry(id.to_owned()).or_default().tokens;
        *known = Tokens {
            input: known.input.max(tokens.input),
            cached: known.cached.max(tokens.cached),
            written: known.written.max(tokens.written),
            output: known.output.max(tokens.output),
        };
    }

    /// Counts a call that is told only once.
    pub fn next_call(&mut self, tokens: Tokens, cost: Option<f64>) {
        self.calls.insert(format!("#{}", self.calls.len()), Call { tokens, cost: known(cost) });
    }

    pub fn total_tokens(&mut self, tokens: Tokens) {
        self.total.tokens = tokens;
    }

    pub fn total_cost(&mut self, cost: Option<f64>) {
        self.total.cost = known(cost).or(self.total.cost);
    }

    /// What is spent, plus one more call like the dearest so far.
    pub fn after_one_more_call(&self, price: &Price) -> f64 {
        self.usage(price).cost.unwrap_or(0.0) + self.dearest_call(price).unwrap_or(0.0)
    }

    /// The usage of a run whose model has answered. `under_way` is whether a call may have gone uncounted at its end.
    pub fn settle(&self, price: &Price, tool_calls: u32, under_way: bool) -> Usage {
        let usage = self.usage(price);
        let assumed = ASSUMED_CALL.cost(price);
        let cost = match usage.cost {
            None => assumed * (f64::from(tool_calls) + 1.0),
            Some(cost) if under_way => cost + self.dearest_call(price).unwrap_or(assumed),
            Some(_) => return usage,
        };
        Usage { cost: Some(cost), estimated: true, ..usage }
    }

    /// What has been counted. It has no cost if nothing has.
    pub fn usage(&self, price: &Price) -> Usage {
        let calls = || self.calls.values();
        let summed = calls().fold(Tokens::default(), |sum, call| sum.plus(call.tokens));
        let tokens =
            if self.total.tokens.count() > summed.count() { self.total.tokens } else { summed };
        let (cost, estimated) = if self.total.cost.is_some() {
            (self.total.cost, false)
        } else if calls().any(|call| call.cost.is_some()) {
            let cost = calls().map(|call| call.cost(price)).sum();
            (Some(cost), calls().any(|call| call.cost.is_none() && call.tokens.count() > 0))
        } else if tokens.count() > 0 {
            (Some(tokens.cost(price)), true)
        } else {
            (None, false)
        };
        let turns = u32::try_from(self.calls.len()).ok().filter(|turns| *turns > 0);
        Usage { input_tokens: tokens.input, output_tokens: tokens.output, cost, estimated, turns }
    }

    fn dearest_call(&self, price: &Price) -> Option<f64> {
        self.calls.values().map(|call| call.cost(price)).reduce(f64::max)
    }
}

/// CLIs report 0 for a model whose price they do not know.
fn known(cost: Option<f64>) -> Option<f64> {
    cost.filter(|cost| *cost > 0.0 && *cost < ABSURD)
}
