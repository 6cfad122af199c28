//! The planning rules, for proposed work and for milestones on the board alike.

use std::time::Duration;

use super::proposal::Proposed;
use crate::board::{Board, Dependency, Kind, Milestone, Status};
use crate::error::Result;
use crate::text;

/// A rule that an item breaks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Breach {
    /// The proposal's field that is at fault.
    pub field: &'static str,
    /// Whether it is only too small to be a milestone.
    pub undersized: bool,
    pub message: String,
}

const LINKAGE: [(&str, &str); 4] = [
    ("source", "Source"),
    ("goal_linkage", "Goal linkage"),
    ("expected_outcome", "Expected outcome"),
    ("why_now", "Why now"),
];

/// The rules that a proposed note or milestone breaks.
pub fn judge(item: &Proposed) -> Vec<Breach> {
    let given =
        |value: &Option<String>| value.as_ref().is_some_and(|value| !value.trim().is_empty());
    if item.kind() != Kind::Milestone {
        let with_tasks = (!item.tasks.is_empty()).then(|| Breach {
            field: "tasks",
            undersized: false,
            message: "a note has no `tasks`; make it a milestone, or put them into its `body`"
                .into(),
        });
        return missing([("why", given(&item.why))]).chain(with_tasks).collect();
    }
    let fields = [
        ("goal", given(&item.goal)),
        ("definition_of_done", item.definition_of_done.iter().any(|line| !line.trim().is_empty())),
        ("goal_linkage", given(&item.goal_linkage)),
        ("expected_outcome", given(&item.expected_outcome)),
        ("why_now", given(&item.why_now)),
    ];
    let estimates: Vec<_> = item
        .tasks
        .iter()
        .map(|task| task.estimate.as_deref().and_then(text::parse_duration))
        .collect();
    let unestimated = estimates.iter().position(Option::is_none).map(|index| Breach {
        field: "estimate",
        undersized: false,
        message: match &item.tasks[index].estimate {
            Some(given) => format!(
                "the `estimate` of task {}, `{}`, is not a length of time, such as 45m or 1h30m",
                index + 1,
                text::shorten(given, 40)
            ),
            None => format!("task {} needs an `estimate`, such as 45m", index + 1),
        },
    });
    missing(fields).chain(unestimated).chain(size(&estimates)).collect()
}

/// The rules that a milestone on the board breaks.
pub fn judge_existing(milestone: &Milestone) -> Vec<Breach> {
    let readme = &milestone.readme;
    let work = milestone
        .tasks
        .iter()
        .filter(|task| task.facts.closing.is_none() && task.status != Status::Dropped);
    let estimates: Vec<_> =
        work.map(|task| task.facts.estimate.as_deref().and_then(text::parse_duration)).collect();
    let defined = ("definition_of_done", readme.done_when().is_some_and(|text| !text.is_empty()));
    missing(
        [defined]
            .into_iter()
            .chain(LINKAGE.map(|(field, label)| (field, readme.labelled(label).is_some()))),
    )
    .chain(size(&estimates))
    .collect()
}

fn missing(fields: impl IntoIterator<Item = (&'static str, bool)>) -> impl Iterator<Item = Breach> {
    fields.into_iter().filter(|(_, given)| !given).map(|(field, _)| Breach {
        field,
        undersized: false,
        message: format!("`{field}` is missing or empty"),
    })
}

fn size(estimates: &[Option<Duration>]) -> Option<Breach> {
    let total = estimates
        .iter()
        .try_fold(Duration::ZERO, |total, estimate| Some(total.saturating_add((*estimate)?)));
    let message = match total {
        _ if estimates.len() < 2 => {
            format!(
                "`tasks` has {}, and a milestone needs more than one",
                text::count(estimates.len(), "task")
            )
        }
        Some(total) if total <= Duration::from_secs(3600) => {
            format!(
                "`tasks` add up to {}, and a milestone needs more than an hour",
                text::duration(total)
            )
        }
        _ => return None,
    };
    Some(Breach { field: "tasks", undersized: true, message })
}

/// Whether a dependency names nothing that could ever be done.
pub fn is_dangling(board: &Board, dependency: &Dependency) -> Result<bool> {
    Ok(match dependency {
        Dependency::Item(id) => id.kind() == Kind::Workstream || board.status(*id)?.is_none(),
        Dependency::Issue { .. } => false,
        Dependency::Unknown(_) => true,
    })
}

/// The sum of the estimates that can be read.
pub fn total<'a>(estimates: impl IntoIterator<Item = Option<&'a str>>) -> Duration {
    estimates
        .into_iter()
        .flatten()
        .filter_map(text::parse_duration)
        .fold(Duration::ZERO, Duration::saturating_add)
}
