//! Laying a dependency graph out as boxes in rows, from top to bottom.
//!
//! An edge that spans rows takes a narrow place of its own in each, so it never passes behind a box.

use std::collections::HashMap;
use std::fmt::Write;

use serde_json::{Value, json};

use crate::board::Id;
use crate::view::Summary;
use crate::view::graph::{Edge, Graph};
use crate::view::status::State;

const HEIGHT: usize = 62;
/// Boxes narrow so that the fullest row fits the page's column, as far as they stay readable.
const COLUMN: usize = 800;
const WIDTHS: (usize, usize) = (146, 240);
const GAP: (usize, usize) = (14, 30);
/// A wider picture could not be read once it is scaled to the page, and one of more says less than the list.
const WIDEST: usize = 1000;
const MOST_NODES: usize = 24;

/// A box, or a point that an edge passes through.
struct Spot {
    row: usize,
    width: usize,
    /// Its middle.
    x: usize,
    /// The spots in the row above that lead to it.
    above: Vec<usize>,
}

impl Spot {
    fn top(&self) -> usize {
        GAP.0 + self.row * (HEIGHT + GAP.1)
    }
}

/// `None` if the graph is too large, or has what boxes do not show: a cycle, or a dependency that is no item.
pub fn drawing(graph: &Graph, state_of: impl Fn(&Summary) -> State) -> Option<Value> {
    if graph.nodes.len() > MOST_NODES || !graph.cycles.is_empty() || !graph.beyond.is_empty() {
        return None;
    }
    let fullest = graph
        .nodes
        .iter()
        .map(|one| graph.nodes.iter().filter(|node| node.depth == one.depth).count())
        .max()?;
    let box_width = (COLUMN / fullest).saturating_sub(GAP.0).clamp(WIDTHS.0, WIDTHS.1);
    let mut spots: Vec<Spot> = graph
        .nodes
        .iter()
        .map(|node| Spot { row: node.depth, width: box_width, x: 0, above: vec![] })
        .collect();
    let index: HashMap<Id, usize> =
        graph.nodes.iter().enumerate().map(|(at, node)| (node.summary.id, at)).collect();
    let route = |edge: &Edge| {
        Some((*edge, route(&mut spots, *index.get(&edge.from)?, *index.get(&edge.to)?)?))
    };
    let mut routes: Vec<(Edge, Vec<usize>)> =
        graph.edges.iter().map(route).collect::<Option<_>>()?;
    routes.sort_by_key(|(edge, _)| edge.critical);
    let width = Some(place(&mut spots)).filter(|width| *width <= WIDEST)?;

    let nodes = graph.nodes.iter().zip(&spots).map(|(node, spot)| {
        let item = &node.summary;
        json!({
            "id": item.id, "name": if node.outside { item.id.to_string() } else { item.id.name() },
            "title": item.title, "estimate": item.estimate,
            "state": crate::web::pages::state(state_of(item)), "critical": node.critical, "outside": node.outside,
            "x": spot.x - box_width / 2, "y": spot.top(),
        })
    });
    let edges = routes
        .iter()
        .map(|(edge, route)| json!({ "path": path(&spots, route), "kind": edge.kind, "critical": edge.critical }));
    Some(json!({
        "width": width, "height": spots.iter().map(Spot::top).max()? + HEIGHT + GAP.0, "box": (box_width, HEIGHT),
        "nodes": nodes.collect::<Vec<_>>(), "edges": edges.collect::<Vec<_>>(),
    }))
}

/// The spots of an edge, its ends included. Those between the ends are added. `None` unless it points down.
fn route(spots: &mut Vec<Spot>, from: usize, to: usize) -> Option<Vec<usize>> {
    if spots.get(from)?.row >= spots.get(to)?.row {
        return None;
    }
    let mut route = vec![from];
    for row in spots.get(from)?.row + 1..spots.get(to)?.row {
        spots.push(Spot { row, width: 0, x: 0, above: Vec::from_iter(route.last().copied()) });
        route.push(spots.len() - 1);
    }
    spots.get_mut(to)?.above.extend(route.last());
    route.push(to);
    Some(route)
}

/// Puts each spot as near as it can be to the middle of what leads to it, and gives the whole width.
fn place(spots: &mut [Spot]) -> usize {
    let mut rows = vec![Vec::new(); spots.iter().map(|spot| spot.row + 1).max().unwrap_or(0)];
    spots.iter().enumerate().for_each(|(at, spot)| rows[spot.row].push(at));
    let room = |spots: &[Spot], row: &[usize]| {
        row.iter().map(|at| spots[*at].width + GAP.0).sum::<usize>()
    };
    let width = GAP.0 + rows.iter().map(|row| room(spots, row)).max().unwrap_or(0);
    for row in &mut rows {
        let wish = |spots: &[Spot], at: usize| {
            let above = &spots[at].above;
            above
                .iter()
                .map(|above| spots[*above].x)
                .sum::<usize>()
                .checked_div(above.len())
                .unwrap_or(width / 2)
        };
        row.sort_by_key(|at| wish(spots, *at));
        let (mut free_from, mut needed) = (GAP.0, room(spots, row));
        // Those that wish for one place share it: they stand side by side around it.
        let wishes: Vec<(usize, usize)> = row.iter().map(|at| (*at, wish(spots, *at))).collect();
        for group in wishes.chunk_by(|a, b| a.1 == b.1) {
            let (members, wishes): (Vec<usize>, Vec<usize>) = group.iter().copied().unzip();
            let start =
                wishes.first().unwrap_or(&0).saturating_sub((room(spots, &members) - GAP.0) / 2);
            free_from = start.min(width - needed).max(free_from);
            for at in members {
                spots[at].x = free_from + spots[at].width / 2;
                free_from += spots[at].width + GAP.0;
                needed -= spots[at].width + GAP.0;
            }
        }
    }
    width
}

fn path(spots: &[Spot], route: &[usize]) -> String {
    let mut path = String::new();
    let route: Vec<&Spot> = route.iter().filter_map(|at| spots.get(*at)).collect();
    for (from, to) in route.iter().zip(route.iter().skip(1)) {
        // The last stretch is straight, and stops short for the arrowhead.
        let (start, end) = (from.top() + HEIGHT, to.top() - 8);
        let (verb, bend) = (if path.is_empty() { 'M' } else { 'L' }, start.midpoint(end));
        let _ = write!(path, "{verb}{0} {start}C{0} {bend} {1} {bend} {1} {end}v2", from.x, to.x);
    }
    path
}
