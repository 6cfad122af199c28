//! The words in which a run records where an item stands, and what it made of an agent's turn.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// Where an item stands in a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Starting,
    Implementing,
    /// Its script runs.
    Running,
    Verifying,
    Reviewing,
    Integrating,
    Closing,
    Verified,
    Blocked,
    /// The run stopped, and its work waits for the next one.
    Paused,
    /// A person took it out of the queue.
    #[serde(rename = "set aside")]
    SetAside,
}

impl Stage {
    /// Whether the run has the item in hand.
    pub fn is_live(self) -> bool {
        !matches!(self, Self::Verified | Self::Blocked | Self::Paused | Self::SetAside)
    }
}

impl Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What pmb made of one turn of an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The work passed, or the reviewer passed it.
    Accepted,
    /// The work did not count, or the reviewer sent it back.
    Refused,
    /// It was a step on the way.
    Continued,
    Asked,
    Blocked,
    /// A person ended it, or the run stopped.
    Stopped,
}

impl Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
