//! What came of an agent's run.

use std::fmt::{self, Display};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Session;
use crate::text;
use crate::verify::secrets::redact;

#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    /// The agent's final message, with secrets redacted.
    pub message: String,
    pub failure: Option<Failure>,
    pub usage: Usage,
    pub took: Duration,
    /// For [`super::Request::resume`]. Only ACP agents have one.
    pub session: Option<Session>,
}

/// What a run consumed, as far as the agent reports it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Cached tokens included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// In US dollars; nothing if it is unknown.
    pub cost: Option<f64>,
    /// Whether pmb worked out the cost, or a part of it, since the agent did not report it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
    /// How many requests it made to the model, if it tells of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turns: Option<u32>,
}

impl Usage {
    /// Adds `more`. The cost is the sum of the known ones.
    pub fn add(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cost = more.cost.map(|cost| cost + self.cost.unwrap_or(0.0)).or(self.cost);
        self.estimated |= more.estimated;
        self.turns =
            more.turns.map(|turns| turns.saturating_add(self.turns.unwrap_or(0))).or(self.turns);
    }
}

/// Why a run gave no final message to go by.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// The plan's allowance is used up, for hours or days.
    UsageLimit {
        resets_at: Option<Timestamp>,
    },
    /// The service refuses for now: too many requests, or it is overloaded.
    RateLimit,
    /// The service cannot be reached, or never answered. That may pass.
    Unreachable(String),
    /// It failed before the model answered, and would again. [`super::Agent::unusable`] gives the error.
    Unusable(String),
    Login,
    NoCredit,
    /// It reached [`super::Request::budget`].
    Budget,
    MaxTurns,
    TimedOut,
    Silent,
    OutOfMemory,
    Interrupted,
    Crashed(String),
}

impl Failure {
    /// False if the task is not to blame.
    pub fn spends_attempt(&self) -> bool {
        matches!(
            self,
            Self::MaxTurns | Self::TimedOut | Self::Silent | Self::OutOfMemory | Self::Crashed(_)
        )
    }

    pub(super) fn crashed(why: &str) -> Self {
        Self::Crashed(shown(why))
    }

    pub(super) fn unreachable(why: &str) -> Self {
        Self::Unreachable(shown(why))
    }

    pub(super) fn unusable(why: &str) -> Self {
        Self::Unusable(shown(why))
    }

    /// What it means if the model has not answered yet: the task cannot be to blame.
    pub(super) fn before_any_answer(self) -> Self {
        match self {
            Self::TimedOut => Self::unreachable("no answer within `limits.task_time`"),
            Self::Silent => Self::unreachable("no answer within `limits.silence`"),
            Self::MaxTurns => Self::unusable("it reached its limit of turns"),
            Self::OutOfMemory => Self::unusable("it was killed, probably for lack of memory"),
            Self::Crashed(why) => Self::Unusable(why),
            other => other,
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::UsageLimit { resets_at: Some(time) } => {
                let local = time.to_zoned_datetime(jiff::tz::TimeZone::system());
                return write!(
                    f,
                    "the agent's usage limit is reached until {}",
                    local.strftime("%F %R %Z")
                );
            }
            Self::Crashed(why) => return write!(f, "the agent failed: {why}"),
            Self::Unreachable(why) => return write!(f, "the agent cannot reach its model: {why}"),
            Self::Unusable(why) => return write!(f, "the agent cannot work here: {why}"),
            Self::UsageLimit { resets_at: None } => "the agent's usage limit is reached",
            Self::RateLimit => "the agent's service is rate-limited or overloaded",
            Self::Login => "the agent is not logged in, or its key was refused",
            Self::NoCredit => "the agent's account has no credit",
            Self::Budget => "the agent used up the run's budget (`limits.run_cost`)",
            Self::MaxTurns => "the agent reached its limit of turns",
            Self::TimedOut => "the agent ran out of time (`limits.task_time`)",
            Self::Silent => "the agent printed nothing for too long (`limits.silence`)",
            Self::OutOfMemory => "the agent was killed, probably for lack of memory",
            Self::Interrupted => "the agent was interrupted",
        })
    }
}

/// An agent's words, fit to show.
fn shown(said: &str) -> String {
    text::shorten(&text::printable(&redact(said.trim())), 3000)
}
