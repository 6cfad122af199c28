//! Milestones shipped over time.

use jiff::ToSpan;
use jiff::civil::Date;
use serde::Serialize;

use crate::board::{Id, Milestone};
use crate::text::one_line;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Shipment {
    pub id: Id,
    pub title: String,
    /// Unknown if it was archived before the history that this clone has, and has no dated evidence.
    pub date: Option<Date>,
    pub commit: Option<String>,
}

impl Shipment {
    /// A done milestone, dated by its evidence until history says better.
    pub(super) fn of(milestone: &Milestone) -> Self {
        let last = milestone.closeout().or(milestone.tasks.last());
        let date =
            [&milestone.readme].into_iter().chain(last).find_map(|item| item.evidence()?.date);
        Self { id: milestone.id(), title: one_line(&milestone.readme.title), date, commit: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Timeline {
    pub total: usize,
    pub undated: usize,
    /// `day`, `week` or `month`: the shortest that covers the dates in few enough periods.
    pub unit: &'static str,
    /// From the first to the last in which something shipped, but only the latest 24.
    pub periods: Vec<Period>,
    /// Oldest first.
    pub milestones: Vec<Shipment>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Period {
    pub start: Date,
    pub count: usize,
}

impl Timeline {
    pub(super) fn new(mut milestones: Vec<Shipment>) -> Self {
        const MOST_PERIODS: usize = 24;
        milestones.sort_by_key(|shipment| (shipment.date, shipment.id));
        let dates: Vec<Date> = milestones.iter().filter_map(|shipment| shipment.date).collect();
        let (first, last) = (dates.first().copied(), dates.last().copied());
        let days =
            first.zip(last).map_or(0, |(first, last)| last.duration_since(first).as_hours() / 24);
        let (unit, step, start_of): (_, _, fn(Date) -> Date) = match days {
            ..14 => ("day", 1.day(), |date| date),
            14..112 => ("week", 1.week(), |date| {
                date.saturating_sub(date.weekday().to_monday_zero_offset().days())
            }),
            _ => ("month", 1.month(), Date::first_of_month),
        };
        let starts =
            std::iter::successors(last.map(start_of), |start| start.checked_sub(step).ok());
        let period = |start| Period {
            start,
            count: dates.iter().filter(|date| start_of(**date) == start).count(),
        };
        let mut periods: Vec<_> = starts
            .take_while(|start| Some(*start) >= first.map(start_of))
            .take(MOST_PERIODS)
            .map(period)
            .collect();
        periods.reverse();
        Self {
            total: milestones.len(),
            undated: milestones.len() - dates.len(),
            unit,
            periods,
            milestones,
        }
    }

    pub fn label(&self, period: &Period) -> String {
        period.start.strftime(if self.unit == "month" { "%b %Y" } else { "%b %-d" }).to_string()
    }

    /// The count of the busiest period.
    pub fn peak(&self) -> usize {
        self.periods.iter().map(|period| period.count).max().unwrap_or(0)
    }

    /// `12 milestones, by week; 3 of unknown date`
    pub fn summary(&self) -> String {
        let by =
            if self.periods.is_empty() { String::new() } else { format!(", by {}", self.unit) };
        let undated = if self.undated == 0 {
            String::new()
        } else {
            format!("; {} of unknown date", self.undated)
        };
        format!("{}{by}{undated}", crate::text::count(self.total, "milestone"))
    }
}
