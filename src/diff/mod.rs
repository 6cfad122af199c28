//! What changed between two versions of a board, in the board's own terms.

mod changes;
mod flags;
pub mod focus;
pub mod lineage;
mod markdown;
mod words;

use std::collections::HashSet;
use std::fmt;

use serde::Serialize;

pub use flags::flag;
pub use words::{Edit, Run, Words};

pub use markdown::said;

use crate::board::index::index_lines;
use crate::board::{Board, Grade, Id, Kind, Place, Shelf};
use crate::check::Problem;
use crate::error::Result;
use crate::text;
use crate::tree::{self, Tree};
use focus::Focus;

#[derive(Debug, Clone, Default, Serialize)]
pub struct BoardDiff {
    /// In board order. An item can have several, such as moved and done.
    pub changes: Vec<Change>,
    /// What a reviewer should look at.
    pub problems: Vec<Problem>,
    /// The changed files that belong to no milestone or note, from the project folder.
    pub files: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum What {
    Created,
    Started,
    Done,
    /// A milestone was archived as done.
    Shipped,
    Blocked,
    Answered,
    Unblocked,
    Unclaimed,
    Dropped,
    Reopened,
    Moved,
    Renumbered,
    Edited,
    Commented,
    Deleted,
}

impl fmt::Display for What {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What `--verify` found for an item that is newly done.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Recheck {
    /// Its own checks ran again and passed.
    Rechecked,
    Failed,
    /// It has no check of its own, so there is only its record.
    Recorded,
}

#[derive(Debug, Clone, Serialize)]
pub struct Change {
    pub id: Id,
    pub change: What,
    pub kind: Kind,
    pub title: String,
    /// Its file, from the project folder.
    pub path: String,
    /// The id that a moved or renumbered item had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grade: Option<Grade>,
    /// The reason, question, answer or comment; for a milestone, its tasks in sum.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recheck: Option<Recheck>,
    /// Whether its milestone's line says it already.
    pub folded: bool,
    /// The `verify` of a newly done item, as it is now and as it was before the change.
    #[serde(skip)]
    pub checks: Vec<String>,
    /// What a new task waits for.
    #[serde(skip)]
    awaited: Vec<Id>,
}

impl Change {
    pub fn is_newly_done(&self) -> bool {
        matches!(self.change, What::Done | What::Shipped)
    }

    /// What happened, such as `done (verified)`, `moved from w1/m2` or `shipped: 7 tasks, 7 verified`.
    pub fn summary(&self) -> String {
        let mut summary = self.change.to_string();
        summary.extend(self.from.map(|from| format!(" from {from}")));
        summary.extend(self.grade.map(|grade| format!(" ({grade})")));
        summary
            .extend(self.detail.as_ref().map(|detail| format!(": {}", text::shorten(detail, 200))));
        summary
    }
}

impl BoardDiff {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.problems.is_empty() && self.files.is_empty()
    }

    /// The problems as they are shown: a milestone's tasks that lack evidence share one line.
    pub fn flags(&self) -> Vec<Problem> {
        flags::folded(&self.problems)
    }

    /// The changes that get a line of their own.
    pub fn lines(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| !change.folded)
    }

    /// What `--verify` found, as sentences.
    pub fn rechecks(&self) -> Vec<String> {
        let outcomes = [
            (Recheck::Failed, "Failed now"),
            (Recheck::Rechecked, "Rechecked"),
            (Recheck::Recorded, "Only recorded, with no check of their own"),
        ];
        let sentence = |(outcome, label)| {
            let ids: Vec<Id> = self
                .changes
                .iter()
                .filter(|it| it.recheck == Some(outcome))
                .map(|it| it.id)
                .collect();
            let more = ids
                .get(12..)
                .filter(|more| !more.is_empty())
                .map(|more| format!(" and {} more", more.len()));
            (!ids.is_empty()).then(|| {
                format!(
                    "{label}: {}{}",
                    text::commas(ids.iter().take(12)),
                    more.unwrap_or_default()
                )
            })
        };
        outcomes.into_iter().filter_map(sentence).collect()
    }
}

/// Only the milestones and notes that changed are read.
pub fn compare(before: &dyn Tree, after: &dyn Tree) -> Result<BoardDiff> {
    let changed = tree::changed(before, after)?;
    let relisted =
        changed.iter().flat_map(|file| relisted(file, before, after)).collect::<Vec<_>>();
    let focus = Focus::on(changed.iter().chain(&relisted));
    let trees = [before, after].map(|tree| focus.of(tree));
    let [old, new] = trees.each_ref().map(|tree| Board::new(tree));
    let pairs = lineage::pairs(&old, &new)?;

    let mut problems = flags::of_items(&pairs);
    problems.extend(flags::of_rules(before, after, &changed));
    problems.extend(flags::drift(&old, &new)?);
    problems.sort_by_key(|problem| problem.severity);
    let is_loose = |file: &&String| {
        Place::of(file).is_none()
            && Place::around(file).and_then(|place| focus::unit(place.id)).is_none()
    };
    let files = changed.iter().filter(is_loose).map(|file| tree::shown(file)).collect();
    Ok(BoardDiff { changes: changes::of(&pairs), problems, files })
}

/// The files of the items whose lines changed in a workstream's README, since a line can drift by itself.
fn relisted(file: &str, before: &dyn Tree, after: &dyn Tree) -> Vec<String> {
    let Some(readme) = Place::of(file).filter(|place| place.id.kind() == Kind::Workstream) else {
        return Vec::new();
    };
    let [old, new] = [before, after].map(|tree| tree.text(file).ok().flatten().unwrap_or_default());
    let [old, new] = [&old, &new].map(|text| text.lines().collect::<HashSet<_>>());
    let lines = old.symmetric_difference(&new).flat_map(|line| index_lines(readme.id, line));
    lines.map(|line| Place::new(line.id, Shelf::Open).path()).collect()
}
