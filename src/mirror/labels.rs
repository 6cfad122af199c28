//! The labels that are pmb's. Every other label is somebody's own, and is left alone.

use serde::{Deserialize, Serialize};

use crate::board::{Id, Kind};

/// Where an item stands. Each has a label, and an issue has one of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Queue,
    Waiting,
    Dispatched,
    Blocked,
    Decision,
    Review,
    Done,
    Dropped,
}

/// The label of an issue that is a note's.
pub(super) const NOTE: &str = "pm:note";

impl State {
    pub(super) const ALL: [Self; 8] = [
        Self::Queue,
        Self::Waiting,
        Self::Dispatched,
        Self::Blocked,
        Self::Decision,
        Self::Review,
        Self::Done,
        Self::Dropped,
    ];

    /// Its label's name, colour and description.
    fn look(self) -> [&'static str; 3] {
        match self {
            Self::Queue => ["pm:queue", "0e8a16", "Ready to be worked on"],
            Self::Waiting => ["pm:waiting", "d4c5f9", "Waits for other work or for a date"],
            Self::Dispatched => ["pm:dispatched", "fbca04", "Being worked on"],
            Self::Blocked => ["pm:blocked", "b60205", "Cannot go on; a comment says why"],
            Self::Decision => ["needs-user-decision", "d93f0b", "Waits for a maintainer's answer"],
            Self::Review => ["pm:review", "1d76db", "Verified, but not shipped yet"],
            Self::Done => ["pm:done", "5319e7", "Done, with evidence"],
            Self::Dropped => ["pm:dropped", "cccccc", "Will not be done"],
        }
    }

    pub fn label(self) -> &'static str {
        self.look()[0]
    }

    fn named(label: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.label().eq_ignore_ascii_case(label))
    }

    /// The furthest state that some labels show.
    pub(super) fn shown_by(labels: &[String]) -> Option<Self> {
        labels.iter().filter_map(|label| Self::named(label)).max_by_key(|state| state.progress())
    }

    /// How far work has got. Going to a lower number undoes something.
    pub(super) fn progress(self) -> u8 {
        match self {
            Self::Queue | Self::Waiting => 0,
            Self::Dispatched | Self::Blocked | Self::Decision => 1,
            Self::Review => 2,
            Self::Done | Self::Dropped => 3,
        }
    }

    /// The `state_reason` with which its issue is closed, if it is.
    pub(super) fn closed_as(self) -> Option<&'static str> {
        match self {
            Self::Done => Some("completed"),
            Self::Dropped => Some("not_planned"),
            _ => None,
        }
    }
}

pub(super) fn of_item(id: Id, state: State) -> [String; 3] {
    [state.label().to_owned(), format!("pm:{}", id.workstream()), format!("pm:{}", id.kind())]
}

/// The workstream that a label such as `pm:w1` names.
pub(super) fn workstream(label: &str) -> Option<Id> {
    Id::parse(label.to_lowercase().strip_prefix("pm:")?).filter(|id| id.kind() == Kind::Workstream)
}

pub(super) fn is_ours(label: &str) -> bool {
    State::named(label).is_some()
        || workstream(label).is_some()
        || ["pm:milestone", "pm:task", NOTE].iter().any(|kind| kind.eq_ignore_ascii_case(label))
}

/// The colour and description of one of pmb's labels.
pub(super) fn look(label: &str) -> (&'static str, String) {
    match (State::named(label), workstream(label)) {
        (Some(state), _) => (state.look()[1], state.look()[2].to_owned()),
        (_, Some(id)) => ("c5def5", format!("In workstream {id} of the board")),
        _ => ("ededed", format!("A {} of the board", label.trim_start_matches("pm:"))),
    }
}

/// An issue's labels with pmb's replaced by these; `None` if that changes nothing.
pub(super) fn replaced(labels: &[String], ours: &[String]) -> Option<Vec<String>> {
    let holds =
        |list: &[String], label: &str| list.iter().any(|other| other.eq_ignore_ascii_case(label));
    let kept = labels.iter().filter(|label| !is_ours(label) || holds(ours, label));
    let new: Vec<String> =
        kept.chain(ours.iter().filter(|label| !holds(labels, label))).cloned().collect();
    (new != labels).then_some(new)
}
