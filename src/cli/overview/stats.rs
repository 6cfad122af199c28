//! The measures as text.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::Page;
use crate::cli::ui::{BOLD, DIM, GOOD, NAME, PLAIN, WARN};
use crate::text::count;
use crate::view::stats::Stats;

pub fn draw(page: &mut Page, stats: &Stats) {
    let shipped = &stats.shipped;
    page.heading("Shipped", shipped.summary());
    for period in &shipped.periods {
        bar(page, &shipped.label(period), GOOD, period.count, shipped.peak()).end();
    }

    page.heading(
        "Reliability",
        if stats.shallow { "this clone is shallow, so older history is not counted" } else { "" },
    );
    for measure in stats.measures() {
        let style =
            measure.ratio.map_or(DIM, |ratio| if ratio.count == 0 { BOLD } else { WARN.bold() });
        page.at(2).put(PLAIN, measure.name).at(28).put(style, format!("{:>7}", measure.value));
        if page.width < 80 { page.end().at(4) } else { page.gap(2) }.put(DIM, measure.basis).end();
    }

    let shares = stats.grades.shares();
    let [(_, all), ..] = shares;
    page.heading("Proof", count(all.of, "done task"));
    for ((grade, share), style) in
        shares.into_iter().zip([GOOD, NAME, WARN, DIM]).filter(|_| all.of > 0)
    {
        bar(page, grade, style, share.count, share.of).gap(1);
        if share.count > 0 { page.put(DIM, share) } else { &mut *page }.end();
    }

    agents(page, stats);

    let Some(estimates) = &stats.estimates else {
        page.heading("Estimates", "unknown: no done task has both an estimate and a recorded time");
        return;
    };
    page.heading("Estimates", estimates.summary());
    for size in &estimates.sizes {
        page.at(2)
            .put(PLAIN, size.name)
            .at(15)
            .put(PLAIN, size.summary())
            .gap(2)
            .put(DIM, count(size.tasks, "task"))
            .end();
    }
}

fn bar<'p, 't>(
    page: &'p mut Page<'t>,
    label: &str,
    style: Style,
    value: usize,
    most: usize,
) -> &'p mut Page<'t> {
    let cells = (value * page.width.saturating_sub(28).clamp(4, 32)).div_ceil(most.max(1));
    let figure = format!("{value:>0$}", most.to_string().len());
    page.at(2).put(PLAIN, label).at(15).put(if value == 0 { DIM } else { PLAIN }, figure);
    page.gap(2).put(style, "━".repeat(cells))
}

fn agents(page: &mut Page, stats: &Stats) {
    if stats.agents.is_empty() {
        page.heading("Agents", "unknown: no evidence names an agent");
        return;
    }
    let column = 4 + stats.agents.iter().map(|agent| agent.name.width()).max().unwrap_or(0).max(6);
    let row = |[tasks, first, each, cost]: [&str; 4]| {
        format!("{tasks:>5}  {first:>13}  {each:>8}  {cost:>8}")
    };
    page.paragraph()
        .put(BOLD, "Agents")
        .at(column)
        .put(DIM, row(["tasks", "first attempt", "a task", "cost"]))
        .end();
    for agent in &stats.agents {
        let [cost, each] = agent.costs();
        let figures =
            row([&agent.tasks.to_string(), &agent.first_attempt.to_string(), &each, &cost]);
        page.at(2).put(NAME, &agent.name).at(column).put(PLAIN, figures).end();
    }
}
