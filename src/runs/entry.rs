//! The lines of a run's record.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Stage, Verdict};
use crate::agent::Usage;
use crate::board::Id;

/// It rises only when an entry changes its meaning. Readers skip entries and fields that they do not know.
const FORMAT: u32 = 1;

/// Something that only a person can do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Need {
    pub id: Id,
    pub why: String,
    /// The command that gets it going again.
    pub command: Option<String>,
}

/// Something that happened in a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
pub enum Entry {
    /// The first entry, which [`super::Runs::start`] writes.
    Opened {
        workstream: String,
        pid: u32,
    },
    /// The agent is chosen. A run of scripted tasks has none.
    RunStarted {
        agent: Option<String>,
    },
    /// The command that starts the same run again.
    Command {
        line: String,
    },
    /// The ref of the branch that it ships to.
    Base {
        reference: String,
    },
    MilestoneTaken {
        milestone: String,
    },
    MilestoneReleased,
    AttemptStarted {
        item: String,
        role: String,
        attempt: u32,
        agent: String,
        #[serde(default)]
        model: Option<String>,
        transcript: PathBuf,
    },
    AttemptEnded {
        item: String,
        role: String,
        attempt: u32,
        usage: Usage,
        seconds: f64,
        failure: Option<String>,
    },
    /// Whether the files of an item's last turn kept to its scope and the guards.
    Collected {
        item: String,
        scope_kept: bool,
    },
    /// What came of the last turn of this role at an item.
    Judged {
        item: String,
        role: String,
        verdict: Verdict,
    },
    Stage {
        item: String,
        stage: Stage,
    },
    /// Something that an agent noticed.
    Found {
        item: Id,
        title: String,
        why: String,
    },
    /// An item is blocked, for this reason in Markdown, with what its checks printed.
    Failed {
        item: Id,
        reason: String,
    },
    /// All that it waits for now, and the items among them whose need the board shows by itself.
    Needs {
        needs: Vec<Need>,
        on_board: Vec<Id>,
    },
    Shipped {
        milestone: String,
        commit: String,
    },
    /// The error that ends the run.
    RunStopped {
        message: String,
        hint: Option<String>,
    },
    RunEnded {
        exit: i32,
    },
}

#[derive(Serialize, Deserialize)]
struct Line {
    format: u32,
    time: Timestamp,
    #[serde(flatten)]
    entry: Entry,
}

pub(super) fn line(entry: Entry) -> Option<String> {
    serde_json::to_string(&Line { format: FORMAT, time: Timestamp::now(), entry })
        .ok()
        .map(|line| line + "\n")
}

/// Skips what it cannot read, such as a line that a kill cut short.
pub(super) fn parse(record: &[u8]) -> impl Iterator<Item = (Timestamp, Entry)> {
    let lines = record
        .split(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Line>(line).ok());
    lines.filter(|line| line.format == FORMAT).map(|line| (line.time, line.entry))
}
