//! What came of an agent's run.

use std::fmt::{self, Display};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::presets::Preset;
use crate::process::{End, MAX_LINE_BYTES};
use crate::text;
use crate::verify::secrets::redact;

#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    /// The agent's final message, with secrets redacted.
    pub message: String,
    pub failure: Option<Failure>,
    pub usage: Usage,
    pub took: Duration,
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
}

impl Usage {
    /// Adds `more`. The cost is the sum of the known ones.
    pub fn add(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cost = more.cost.map(|cost| cost + self.cost.unwrap_or(0.0)).or(self.cost);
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
        Self::Crashed(text::shorten(&text::printable(&redact(why.trim())), 3000))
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

/// What an agent's output has said so far.
#[derive(Debug, Default)]
pub(super) struct Progress {
    pub message: String,
    pub usage: Usage,
    /// How the agent itself says that it ended.
    pub result: Option<Result<(), Failure>>,
    /// The trouble that it last met, which it may yet get over.
    pub trouble: Option<Failure>,
    /// How often in a row its login was refused.
    pub refusals: u32,
    /// Whether the model has begun an answer whose tools have not all finished.
    pub in_step: bool,
}

impl Progress {
    /// Adds to the message, whose start goes when it grows too long: the report is at its end.
    pub fn append(&mut self, text: &str) {
        self.message.push_str(text);
        if self.message.len() > 2 * MAX_LINE_BYTES {
            self.message
                .drain(..self.message.ceil_char_boundary(self.message.len() - MAX_LINE_BYTES));
        }
    }

    pub fn into_reply(
        self,
        preset: Option<&Preset>,
        end: End,
        stderr: &str,
        took: Duration,
    ) -> Reply {
        let crashed = |what: &str| Some(Failure::crashed(&format!("{what}\n{stderr}")));
        let failure = match (end, self.result) {
            (End::Interrupted, _) => Some(Failure::Interrupted),
            (_, Some(result)) => result.err(),
            // Time that went on retries is the service's doing.
            (End::TimedOut, _) => self.trouble.or(Some(Failure::TimedOut)),
            (End::Silent, _)
                if !self.in_step && preset.is_some_and(|preset| preset.waits_in_silence) =>
            {
                Some(Failure::RateLimit)
            }
            (End::Silent, _) => self.trouble.or(Some(Failure::Silent)),
            _ if end.killed_for_memory() => Some(Failure::OutOfMemory),
            _ if self.trouble.is_some() => self.trouble,
            (End::Exited(code), _)
                if preset.is_some_and(|preset| preset.login_exit == Some(code)) =>
            {
                Some(Failure::Login)
            }
            (End::Exited(0) | End::Lingered, _) => {
                preset.and_then(|_| crashed("it stopped before its final message"))
            }
            _ => crashed(&end.to_string()),
        };
        Reply { message: redact(self.message.trim()), failure, usage: self.usage, took }
    }
}
