//! The lines of a run's record.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::agent::Usage;

/// It rises only when an entry changes its meaning. Readers skip entries and fields that they do not know.
const FORMAT: u32 = 1;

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
    MilestoneTaken {
        milestone: String,
    },
    AttemptStarted {
        item: String,
        role: String,
        attempt: u32,
        agent: String,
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
    /// `stage` is a word such as `verifying`, `reviewing`, `verified` or `blocked`.
    Stage {
        item: String,
        stage: String,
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
