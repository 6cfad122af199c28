//! What the evidence of done tasks adds up to.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Ratio;
use crate::board::{Grade, Id, Item, Status, heading};
use crate::text::parse_duration;
use crate::view::status::dollars;

/// The little that the measures need of a task, so that the archive's text is not kept.
pub(super) struct Task {
    pub id: Id,
    pub done: bool,
    pub closing: bool,
    /// Whether its own file says that it was reopened after it was done.
    pub reopened: bool,
    grade: Option<Grade>,
    agent: Option<String>,
    attempts: Option<u32>,
    cost: Option<f64>,
    /// The estimate and the time taken, in seconds.
    times: Option<(f64, f64)>,
}

impl Task {
    pub fn of(item: &Item) -> Self {
        let evidence = item.text.contains(heading::EVIDENCE).then(|| item.evidence()).flatten();
        let evidence = evidence.as_ref();
        let seconds = |text: Option<&str>| Some(parse_duration(text?)?.as_secs_f64());
        let actual = evidence.and_then(|evidence| seconds(evidence.time.as_deref()));
        let estimate =
            || seconds(item.facts.estimate.as_deref()).filter(|estimate| *estimate > 0.0);
        let reopened_after_done = || {
            let sections = item.sections();
            let mut since_done =
                sections.iter().skip_while(|section| !section.is(heading::EVIDENCE));
            since_done.any(|section| section.is(heading::REOPENED))
        };
        Self {
            id: item.id,
            done: item.status == Status::Done,
            closing: item.facts.closing.is_some(),
            reopened: item.text.contains(heading::REOPENED) && reopened_after_done(),
            grade: evidence.map(|evidence| evidence.grade),
            agent: evidence.and_then(|evidence| evidence.agent.clone()),
            attempts: evidence.and_then(|evidence| evidence.attempts),
            cost: evidence.and_then(|evidence| evidence.cost),
            times: actual.and_then(|actual| Some((estimate()?, actual))),
        }
    }
}

/// The done tasks, by the strength of their proof.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Grades {
    pub verified: usize,
    pub reviewed: usize,
    pub attested: usize,
    pub no_evidence: usize,
}

impl Grades {
    pub(super) fn of(tasks: &[Task]) -> Self {
        let count = |grade| tasks.iter().filter(|task| task.done && task.grade == grade).count();
        Self {
            verified: count(Some(Grade::Verified)),
            reviewed: count(Some(Grade::Reviewed)),
            attested: count(Some(Grade::Attested)),
            no_evidence: count(None),
        }
    }

    /// Each grade's name and share, the strongest first.
    pub fn shares(self) -> [(&'static str, Ratio); 4] {
        let of = self.verified + self.reviewed + self.attested + self.no_evidence;
        [
            ("verified", self.verified),
            ("reviewed", self.reviewed),
            ("attested", self.attested),
            ("no evidence", self.no_evidence),
        ]
        .map(|(name, count)| (name, Ratio { count, of }))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Agent {
    pub name: String,
    /// The done tasks whose evidence names it.
    pub tasks: usize,
    pub first_attempt: Ratio,
    /// The sum of the known costs, in US dollars.
    pub cost: f64,
    pub cost_unknown: bool,
    /// The mean over the tasks whose cost is known.
    pub cost_per_task: Option<f64>,
}

impl Agent {
    pub(super) fn all(tasks: &[Task]) -> Vec<Self> {
        let mut by_name = BTreeMap::<&String, Vec<&Task>>::new();
        for (name, task) in tasks.iter().filter_map(|task| Some((task.agent.as_ref()?, task))) {
            by_name.entry(name).or_default().push(task);
        }
        let agent = |(name, tasks): (&String, Vec<&Task>)| {
            let costs: Vec<f64> = tasks.iter().filter_map(|task| task.cost).collect();
            let cost = costs.iter().fold(0.0, |sum, cost| sum + cost);
            Self {
                name: name.clone(),
                tasks: tasks.len(),
                first_attempt: Ratio::among(
                    tasks.iter().filter_map(|task| task.attempts),
                    |attempts| attempts == 1,
                ),
                cost,
                cost_unknown: costs.len() < tasks.len(),
                cost_per_task: (!costs.is_empty()).then(|| cost / costs.len() as f64),
            }
        };
        by_name.into_iter().map(agent).collect()
    }

    /// The whole cost and the cost of a task, in words.
    pub fn costs(&self) -> [String; 2] {
        let each = self.cost_per_task.map(|cost| dollars(cost, false));
        [each.as_ref().map(|_| dollars(self.cost, self.cost_unknown)), each]
            .map(|cost| cost.unwrap_or("unknown".into()))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Estimates {
    pub tasks: usize,
    /// The median of time taken over time estimated.
    pub median_ratio: f64,
    pub sizes: Vec<Size>,
}

/// The tasks whose estimates are of one size.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Size {
    pub name: &'static str,
    pub tasks: usize,
    /// Medians, in seconds.
    pub estimated: f64,
    pub actual: f64,
}

impl Estimates {
    pub(super) fn of(tasks: &[Task]) -> Option<Self> {
        const SIZES: [(&str, f64, f64); 4] = [
            ("up to 15m", 0.0, 15.0),
            ("up to 30m", 15.0, 30.0),
            ("up to 1h", 30.0, 60.0),
            ("over 1h", 60.0, f64::MAX),
        ];
        let times: Vec<(f64, f64)> = tasks.iter().filter_map(|task| task.times).collect();
        let size = |(name, above, most): (&'static str, f64, f64)| {
            let own = times
                .iter()
                .filter(|(estimate, _)| estimate / 60.0 > above && estimate / 60.0 <= most);
            let (estimated, actual): (Vec<f64>, Vec<f64>) = own.copied().unzip();
            Some(Size {
                name,
                tasks: actual.len(),
                estimated: median(estimated)?,
                actual: median(actual)?,
            })
        };
        Some(Self {
            tasks: times.len(),
            median_ratio: median(
                times.iter().map(|(estimate, actual)| actual / estimate).collect(),
            )?,
            sizes: SIZES.into_iter().filter_map(size).collect(),
        })
    }

    pub fn summary(&self) -> String {
        let share = match self.median_ratio {
            ..0.01 => "under 1% of".into(),
            ratio @ ..2.0 => format!("{:.0}% of", ratio * 100.0),
            ratio => format!("{ratio:.1} times"),
        };
        format!("the median task took {share} its estimate")
    }
}

impl Size {
    /// `took 12m, estimated 30m`
    pub fn summary(&self) -> String {
        format!("took {}, estimated {}", seconds(self.actual), seconds(self.estimated))
    }
}

/// A number of seconds in words.
pub fn seconds(seconds: f64) -> String {
    crate::text::duration(std::time::Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some(values.get(values.len().checked_sub(1)? / 2)?.midpoint(*values.get(values.len() / 2)?))
}
