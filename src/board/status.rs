//! An item's state.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Status {
    Todo,
    #[value(alias = "in-progress")]
    InProgress,
    Blocked,
    Done,
    Dropped,
    /// Its file cannot be read.
    Broken,
}

const SPELLINGS: [(&str, Status); 7] = [
    ("todo", Status::Todo),
    ("to do", Status::Todo),
    ("in progress", Status::InProgress),
    ("blocked", Status::Blocked),
    ("done", Status::Done),
    ("dropped", Status::Dropped),
    ("deferred", Status::Dropped),
];

impl Status {
    /// Reads a status in any letter case, with spaces, hyphens or underscores between its words.
    pub fn parse(text: &str) -> Option<Self> {
        Self::leading(text).filter(|(_, length)| *length == text.len()).map(|(status, _)| status)
    }

    /// The status that a text starts with, and the length of its spelling.
    pub fn leading(text: &str) -> Option<(Self, usize)> {
        SPELLINGS.iter().find_map(|(spelling, status)| {
            let mut rest = text;
            for (index, word) in spelling.split(' ').enumerate() {
                if index > 0 {
                    rest = rest
                        .trim_start_matches(|c: char| c.is_whitespace() || c == '-' || c == '_');
                }
                rest = rest
                    .split_at_checked(word.len())
                    .filter(|(head, _)| head.eq_ignore_ascii_case(word))?
                    .1;
            }
            (!rest.starts_with(char::is_alphanumeric)).then_some((*status, text.len() - rest.len()))
        })
    }

    pub fn is_closed(self) -> bool {
        matches!(self, Self::Done | Self::Dropped)
    }

    /// As in front matter and JSON.
    pub fn key(self) -> &'static str {
        match self {
            Self::Todo => "todo",
            Self::InProgress => "in_progress",
            Self::Blocked => "blocked",
            Self::Done => "done",
            Self::Dropped => "dropped",
            Self::Broken => "broken",
        }
    }
}

/// As in prose.
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::InProgress { "in progress" } else { self.key() })
    }
}
