//! Items that wait for themselves. Nothing here recurses, so a chain can be of any length.

use std::collections::{HashMap, HashSet, VecDeque};

use petgraph::graph::{DiGraph, NodeIndex};

use super::{Board, Id, Kind};
use crate::error::Result;

/// What the items of some milestones and notes wait for, as `(waiter, awaited)`, by milestone or note.
pub type Edges = HashMap<Id, Vec<(Id, Id)>>;

impl Board<'_> {
    /// The shortest way by which an item, or a task within it, waits for itself: from it back to it.
    pub fn cycle_through(&self, start: Id) -> Result<Option<Vec<Id>>> {
        let edges = Edges::from([(start.unit(), self.edges_of(start.unit())?)]);
        Ok(self.cycles(edges, |id| start.contains(id))?.pop())
    }

    /// One cycle for each knot that holds a `wanted` item. Beyond the given edges, only what they lead to is read.
    pub fn cycles(&self, mut edges: Edges, wanted: impl Fn(Id) -> bool) -> Result<Vec<Vec<Id>>> {
        let (mut graph, mut nodes) = (DiGraph::<Id, ()>::new(), HashMap::new());
        let mut pending: Vec<Id> = edges.keys().copied().collect();
        pending.sort_unstable();
        let mut seen: HashSet<Id> = pending.iter().copied().collect();
        while let Some(unit) = pending.pop() {
            for (waiter, awaited) in edges.remove(&unit).map_or_else(|| self.edges_of(unit), Ok)? {
                let [from, to] = [waiter, awaited]
                    .map(|id| *nodes.entry(id).or_insert_with(|| graph.add_node(id)));
                graph.add_edge(from, to, ());
                if awaited.unit() != unit && seen.insert(awaited.unit()) {
                    pending.push(awaited.unit());
                }
            }
        }
        let knots = petgraph::algo::kosaraju_scc(&graph).into_iter();
        let knots =
            knots.filter(|knot| !matches!(knot[..], [alone] if !graph.contains_edge(alone, alone)));
        let cycle = |knot: Vec<NodeIndex>| {
            // A task or note has the `depends_on` to mend, so the cycle starts at one if it can.
            let order =
                |node: &&NodeIndex| (graph[**node].kind() == Kind::Milestone, graph[**node]);
            let start = *knot.iter().filter(|node| wanted(graph[**node])).min_by_key(order)?;
            shortest_cycle(&graph, start, knot.into_iter().collect())
        };
        let mut cycles: Vec<Vec<Id>> = knots.filter_map(cycle).collect();
        cycles.sort();
        Ok(cycles)
    }

    /// The edges of a milestone or a note.
    pub fn edges_of(&self, unit: Id) -> Result<Vec<(Id, Id)>> {
        let edges = match unit.kind() {
            Kind::Milestone => self.milestone(unit)?.map(|milestone| milestone.edges()),
            _ => {
                self.file(unit)?.map(|note| note.awaited().map(|awaited| (unit, awaited)).collect())
            }
        };
        Ok(edges.unwrap_or_default())
    }
}

fn shortest_cycle(
    graph: &DiGraph<Id, ()>,
    start: NodeIndex,
    mut unvisited: HashSet<NodeIndex>,
) -> Option<Vec<Id>> {
    let (mut queue, mut came_from) = (VecDeque::from([start]), HashMap::new());
    while let Some(node) = queue.pop_front() {
        for next in graph.neighbors(node).filter(|next| unvisited.remove(next)) {
            if next == start {
                let back = std::iter::successors(Some(node), |node| came_from.get(node).copied());
                let mut path: Vec<Id> =
                    [start].into_iter().chain(back).map(|node| graph[node]).collect();
                path.reverse();
                return Some(path);
            }
            came_from.insert(next, node);
            queue.push_back(next);
        }
    }
    None
}

/// `a → b → a`, without the middle of a long one.
pub fn cycle_text(cycle: &[Id]) -> String {
    const MOST: usize = 20;
    let mut steps: Vec<String> = cycle.iter().take(MOST).map(Id::to_string).collect();
    if cycle.len() > MOST + 1 {
        steps.push(format!("({} more)", cycle.len() - MOST - 1));
    }
    steps.extend(cycle.iter().skip(MOST).next_back().map(Id::to_string));
    steps.join(" → ")
}
