//! The measures as charts. Lengths are percentages, which the template puts into SVG.

use serde_json::{Value, json};

use super::site::Page;
use crate::view::stats::{Agent, Period, Ratio, Size, Stats};

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole * 1000.0).round() / 10.0 } else { 0.0 }
}

fn share(ratio: Ratio) -> Value {
    let percent = percent(ratio.count as f64, ratio.of as f64);
    json!({ "count": ratio.count, "of": ratio.of, "words": ratio.to_string(), "percent": percent })
}

pub fn page(stats: &Stats) -> Page {
    let shipped = &stats.shipped;
    let period = |period: &Period| {
        let percent = percent(period.count as f64, shipped.peak() as f64);
        json!({ "label": shipped.label(period), "count": period.count, "percent": percent })
    };
    // A bar or two alone make no chart, so the empty days before them fill a week.
    let mut periods = shipped.periods.clone();
    while shipped.unit == "day"
        && periods.len() < 7
        && let Some(start) = periods.first().and_then(|first| first.start.yesterday().ok())
    {
        periods.insert(0, Period { start, count: 0 });
    }
    let dearest = stats.agents.iter().filter_map(|agent| agent.cost_per_task).fold(0.0, f64::max);
    let agent = |agent: &Agent| {
        json!({
            "name": agent.name, "tasks": agent.tasks, "first": share(agent.first_attempt), "costs": agent.costs(),
            "percent": percent(agent.cost_per_task.unwrap_or(0.0), dearest),
        })
    };
    let estimates = stats.estimates.as_ref().map(|estimates| {
        let longest = estimates.sizes.iter().map(|size| size.estimated.max(size.actual)).fold(0.0, f64::max);
        let size = |size: &Size| {
            let [estimated, actual] = [size.estimated, size.actual].map(|seconds| percent(seconds, longest));
            json!({ "name": size.name, "tasks": size.tasks, "summary": size.summary(), "estimated": estimated, "actual": actual })
        };
        json!({ "summary": estimates.summary(), "sizes": estimates.sizes.iter().map(size).collect::<Vec<_>>() })
    });
    let values = json!({
        "shipped": shipped.summary(),
        "periods": periods.iter().map(period).collect::<Vec<_>>(),
        "latest": shipped.milestones.iter().rev().filter(|one| one.date.is_some()).take(5).collect::<Vec<_>>(),
        "measures": stats.measures(),
        "grades": stats.grades.shares().map(|(name, ratio)| (name, share(ratio))),
        "agents": stats.agents.iter().map(agent).collect::<Vec<_>>(),
        "estimates": estimates,
        "shallow": stats.shallow,
    });
    Page::new("stats.html", "Measures", values)
}
