//! A milestone's tasks and what waits for what.
//!
//! The list of tasks, with `lanes` beside it, fits any screen and any shape. Where there is room and the graph
//! is small and sound, `boxes` draws it as well.

mod boxes;
mod lanes;

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::pages::{self, paged};
use crate::board::{Dependency, Id};
use crate::text;
use crate::view::graph::{EdgeKind, Graph, Node};
use crate::view::status::Overview;
use lanes::{Arrow, Mark};

/// A longer list has pages, and no lanes.
const MOST_ROWS: usize = 500;
/// How many of the things that a row waits for are named under it.
const MOST_NAMED: usize = 12;

/// A line of the list.
enum Row<'a> {
    Item(&'a Node),
    /// An issue, or something that is not on the board.
    Beyond(&'a Dependency),
}

pub fn section(graph: &Graph, milestone: Id, overview: &Overview, page: usize) -> Value {
    let name = |id: Id| if id.parent() == Some(milestone) { id.name() } else { id.to_string() };
    let steps = |ids: &[Id]| Value::from_iter(ids.iter().map(|id| json!([id, name(*id)])));
    let rows = rows(graph);
    let arrows = arrows(graph, &rows);
    let names: Vec<String> = rows
        .iter()
        .map(|row| match row {
            Row::Item(node) => name(node.summary.id),
            Row::Beyond(dependency) => text::shorten(&dependency.to_string(), 60),
        })
        .collect();
    let mut awaited = vec![Vec::new(); rows.len()];
    for arrow in &arrows {
        awaited[arrow.to].push(names[arrow.from].as_str());
    }
    let drawn = (rows.len() <= MOST_ROWS).then(|| lanes::draw(rows.len(), &arrows)).flatten();

    let row = |(at, row): (usize, &Row)| {
        let mut value = match row {
            Row::Item(node) => json!({
                "id": node.summary.id, "title": node.summary.title, "estimate": node.summary.estimate,
                "state": pages::state(overview.state_of(&node.summary)), "critical": node.critical,
            }),
            Row::Beyond(dependency) => {
                json!({ "id": null, "is_issue": matches!(dependency, Dependency::Issue { .. }) })
            }
        };
        value["name"] = json!(names[at]);
        value["after"] = pages::first(&awaited[at], MOST_NAMED, |name| json!(name));
        value["strokes"] = json!(drawn.as_ref().map(|drawn| &drawn.rows[at]));
        value
    };
    json!({
        "boxes": boxes::drawing(graph, |task| overview.state_of(task)),
        "rows": paged(rows.iter().enumerate(), MOST_ROWS, page, row),
        "gutter": drawn.as_ref().map(|drawn| drawn.width),
        "is_long": rows.len() > MOST_ROWS,
        "cycles": graph.cycles.iter().map(|cycle| steps(cycle)).collect::<Vec<_>>(),
        // Nothing ends while a cycle holds.
        "path": graph.cycles.is_empty().then(|| steps(&graph.critical_path)),
        "time": time(graph),
    })
}

/// `2h`, or `at least 2h` if some of the open work has no estimate.
fn time(graph: &Graph) -> String {
    let time = text::duration(Duration::from_secs(graph.critical_minutes.saturating_mul(60)));
    match (graph.critical_minutes, graph.unestimated) {
        (0, 1..) => "time unknown".into(),
        (_, 0) => time,
        (_, unknown) => format!("at least {time} ({unknown} without an estimate)"),
    }
}

/// What is outside the milestone comes first. Tasks are in board order, unless one waits for a later one.
fn rows(graph: &Graph) -> Vec<Row<'_>> {
    let mut nodes: Vec<&Node> = graph.nodes.iter().collect();
    let is_in_order = graph
        .edges
        .iter()
        .all(|edge| edge.from < edge.to || edge.from.milestone() != edge.to.milestone());
    nodes.sort_by_key(|node| (!node.outside, if is_in_order { 0 } else { node.depth }));
    let mut beyond: Vec<&Dependency> = graph.beyond.iter().map(|it| &it.awaited).collect();
    beyond.sort_by_cached_key(ToString::to_string);
    beyond.dedup();
    beyond.into_iter().map(Row::Beyond).chain(nodes.into_iter().map(Row::Item)).collect()
}

fn arrows(graph: &Graph, rows: &[Row]) -> Vec<Arrow> {
    let mut positions = HashMap::new();
    for (at, row) in rows.iter().enumerate() {
        match row {
            Row::Item(node) => positions.insert(Dependency::Item(node.summary.id), at),
            Row::Beyond(dependency) => positions.insert((*dependency).clone(), at),
        };
    }
    let mut arrows = Vec::new();
    let mut add = |from: &Dependency, to: Id, mark: Mark| {
        if let (Some(&from), Some(&to)) =
            (positions.get(from), positions.get(&Dependency::Item(to)))
        {
            arrows.push(Arrow { from, to, mark });
        }
    };
    for beyond in &graph.beyond {
        let is_issue = matches!(beyond.awaited, Dependency::Issue { .. });
        add(&beyond.awaited, beyond.waiter, if is_issue { Mark::Plain } else { Mark::Broken });
    }
    for edge in &graph.edges {
        let mark = match edge.kind {
            _ if edge.in_cycle => Mark::Broken,
            _ if edge.critical && graph.cycles.is_empty() => Mark::Critical,
            EdgeKind::After => Mark::After,
            EdgeKind::DependsOn | EdgeKind::Implied => Mark::Plain,
        };
        add(&Dependency::Item(edge.from), edge.to, mark);
    }
    arrows
}
