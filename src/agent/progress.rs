//! What an agent's output has said so far, and what follows from it when the agent ends.

use std::collections::BTreeSet;
use std::time::Duration;

use super::meter::Meter;
use super::{Failure, Reply};
use crate::config::Price;
use crate::process::{End, MAX_LINE_BYTES};
use crate::verify::secrets::redact;

/// How to read the end of an agent that streams events.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Habits {
    /// The exit code by which it says, without any event, that it has no login.
    pub login_exit: Option<i32>,
    /// Whether it waits out a limit without a word, so that silence between steps is the service's doing.
    pub waits_in_silence: bool,
}

#[derive(Debug, Default)]
pub(super) struct Progress {
    /// Nothing for a custom command, which has no events.
    habits: Option<Habits>,
    pub message: String,
    pub meter: Meter,
    /// How the agent itself says that it ended.
    pub result: Option<Result<(), Failure>>,
    /// The trouble that it last met, which it may yet get over.
    pub trouble: Option<Failure>,
    /// Why pmb ends it.
    pub stopped_for: Option<Failure>,
    /// How often in a row it met trouble that a retry does not mend.
    pub refusals: u32,
    /// Whether the model has said or done anything.
    pub answered: bool,
    /// Whether the model last called a tool, so that another model call will follow.
    pub calls_again: bool,
    /// Whether the model has begun an answer whose tools and tokens are told only at its end.
    pub in_step: bool,
    pub tool_calls: u32,
    running_tools: BTreeSet<String>,
    /// Whether pmb ended it during a tool call, and so not during a model call.
    ended_in_tool: bool,
}

impl Progress {
    pub fn of_events(habits: Habits) -> Self {
        Self { habits: Some(habits), ..Self::default() }
    }

    /// Adds to the message, whose start goes when it grows too long: the report is at its end.
    pub fn append(&mut self, text: &str) {
        self.message.push_str(text);
        if self.message.len() > 2 * MAX_LINE_BYTES {
            self.message
                .drain(..self.message.ceil_char_boundary(self.message.len() - MAX_LINE_BYTES));
        }
    }

    /// The agent is about to try a request again.
    pub fn retries_after(&mut self, trouble: Option<Failure>) {
        self.refusals = if trouble == Some(Failure::Login) { self.refusals + 1 } else { 0 };
        self.trouble = trouble;
    }

    /// The model has answered, so whatever went before was not the end.
    pub fn works(&mut self) {
        self.retries_after(None);
        self.result = None;
        self.answered = true;
    }

    /// The model writes text, which may be its final message.
    pub fn speaks(&mut self) {
        self.works();
        self.calls_again = false;
    }

    pub fn tool_started(&mut self, id: &str) {
        self.works();
        self.calls_again = true;
        if self.running_tools.insert(id.to_owned()) {
            self.tool_calls = self.tool_calls.saturating_add(1);
        }
    }

    pub fn tool_ended(&mut self, id: &str) {
        self.running_tools.remove(id);
    }

    pub fn may_run_a_command(&self) -> bool {
        self.in_step || !self.running_tools.is_empty()
    }

    /// A CLI reports its tools as ended while it dies, so the truth is noted first.
    pub fn note_cut_off(&mut self) {
        self.ended_in_tool = !self.running_tools.is_empty();
    }

    /// The reply, but for its time and its session.
    pub fn into_reply(self, end: End, stderr: &str, price: &Price) -> Reply {
        let under_way =
            self.result.is_none() && self.running_tools.is_empty() && !self.ended_in_tool;
        let mut usage = self.meter.usage(price);
        let mut failure = self.failure(end, stderr);
        if self.answered {
            usage = self.meter.settle(price, self.tool_calls, under_way);
        } else if self.habits.is_some() {
            usage.cost = usage.cost.or(Some(0.0));
            failure = failure.map(Failure::before_any_answer);
        }
        let message = redact(self.message.trim());
        Reply { message, failure, usage, took: Duration::ZERO, session: None }
    }

    fn failure(&self, end: End, stderr: &str) -> Option<Failure> {
        let crashed = |what: &str| Some(Failure::crashed(&format!("{what}\n{stderr}")));
        let (habits, trouble) = (self.habits.unwrap_or_default(), self.trouble.clone());
        match (end, &self.result) {
            (End::Interrupted, _) => Some(Failure::Interrupted),
            (_, Some(Ok(()))) => None,
            (End::Stopped, _) if self.stopped_for.is_some() => self.stopped_for.clone(),
            (_, Some(Err(failure))) => Some(failure.clone()),
            // Time that went on retries is the service's doing.
            (End::TimedOut, _) => trouble.or(Some(Failure::TimedOut)),
            (End::Silent, _) if habits.waits_in_silence => Some(Failure::RateLimit),
            (End::Silent, _) => trouble.or(Some(Failure::Silent)),
            _ if end.killed_for_memory() => Some(Failure::OutOfMemory),
            _ if trouble.is_some() => trouble,
            (End::Exited(code), _) if habits.login_exit == Some(code) => Some(Failure::Login),
            (End::Exited(0) | End::Lingered, _) if self.habits.is_none() => None,
            (End::Exited(0) | End::Lingered, _) => crashed("it stopped before its final message"),
            _ => crashed(&end.to_string()),
        }
    }
}
