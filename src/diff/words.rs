//! Changes to a text, word by word.

use std::time::Duration;

use serde::Serialize;
use similar::ChangeTag;

use crate::text;

/// The words kept on each side of a change.
const CONTEXT: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Run {
    Kept,
    Removed,
    Added,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Words {
    pub run: Run,
    pub text: String,
}

/// A change to one key of the front matter, or to one section.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Edit {
    pub field: String,
    /// Long runs of kept words are cut short.
    pub words: Vec<Words>,
}

impl Edit {
    /// `None` if only white space differs.
    pub fn between(field: &str, before: &str, after: &str) -> Option<Self> {
        let [old, new] = [before, after].map(|text| text.split_whitespace().collect::<Vec<_>>());
        if old == new {
            return None;
        }
        let diff = similar::TextDiff::configure()
            .timeout(Duration::from_millis(200))
            .diff_slices(&old, &new);
        let changes: Vec<_> = diff.iter_all_changes().collect();
        let runs = changes.chunk_by(|one, next| one.tag() == next.tag()).filter_map(|run| {
            let mut words: Vec<&str> = run.iter().map(|word| word.value()).collect();
            let run = match run.first()?.tag() {
                ChangeTag::Equal => Run::Kept,
                ChangeTag::Delete => Run::Removed,
                ChangeTag::Insert => Run::Added,
            };
            if run == Run::Kept && words.len() > 2 * CONTEXT + 1 {
                words.splice(CONTEXT..words.len() - CONTEXT, ["…"]);
            }
            Some(Words { run, text: text::shorten(&words.join(" "), 400) })
        });
        Some(Self { field: field.to_owned(), words: runs.collect() })
    }
}
