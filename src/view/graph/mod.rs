//! What waits for what, as values that any front can draw.

mod draw;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, EdgeRef, Reversed, Walker};
use serde::Serialize;

use super::Summary;
use crate::board::{Board, Dependency, Edges, Id, Item, Kind, Milestone, Shelf, UNFINISHED};
use crate::error::Result;
use crate::text;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Graph {
    /// In board order; what they wait for outside the graph comes last.
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// The longest chain of open work by its estimates, first to last.
    pub critical_path: Vec<Id>,
    /// A lower bound, unless `unestimated` is 0.
    pub critical_minutes: u64,
    /// How many of the open items, and of the missing ones that they wait for, have no estimate.
    pub unestimated: usize,
    /// In each, an item waits for the next, and the last is the first again. What they hold up is not on the critical path.
    pub cycles: Vec<Vec<Id>>,
    pub beyond: Vec<Beyond>,
}

/// A dependency that is no node: an issue, or something that is not on the board.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Beyond {
    pub awaited: Dependency,
    pub waiter: Id,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Node {
    #[serde(flatten)]
    pub summary: Summary,
    /// The column to draw it in: one more than that of anything that it waits for, cycles aside.
    pub depth: usize,
    /// Whether it is here only because something waits for it.
    pub outside: bool,
    pub critical: bool,
}

/// `from` comes before `to`. Both are nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Edge {
    pub from: Id,
    pub to: Id,
    pub kind: EdgeKind,
    pub critical: bool,
    pub in_cycle: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EdgeKind {
    DependsOn,
    /// It goes without saying, as that Closeout waits for every task.
    Implied,
    /// It orders the work but never holds it.
    After,
}

type Arrow = (Id, Id, EdgeKind);

/// What the graph needs of a milestone, so that its text is not kept.
struct Part {
    milestone: Summary,
    tasks: Vec<Summary>,
    arrows: Vec<Arrow>,
    last_open: Vec<Id>,
    /// What the README's `depends_on` makes the first open tasks wait for.
    inherited: Vec<Beyond>,
    /// As [`Milestone::edges`] gives them.
    waits: Vec<(Id, Id)>,
}

impl Part {
    fn of(board: &Board, milestone: &Milestone) -> Result<Self> {
        let mut inherited = Vec::new();
        for awaited in &milestone.readme.facts.depends_on {
            let waits = |task: &Item| Beyond { awaited: awaited.clone(), waiter: task.id };
            inherited.extend(first_open(milestone).map(waits));
        }
        Ok(Self {
            inherited,
            waits: milestone.edges(),
            milestone: Summary::new(board, &milestone.readme),
            tasks: milestone
                .tasks
                .iter()
                .map(|task| Summary::of_task(board, milestone, task))
                .collect::<Result<_>>()?,
            arrows: arrows_of(milestone),
            last_open: last_open(milestone, None).collect(),
        })
    }
}

/// The graph of the unfinished milestones, or of those within an item. For a task, it is what leads to it and from it.
pub fn graph(board: &Board, within: Option<Id>) -> Result<Graph> {
    within.map(|id| board.item(id)).transpose()?;
    let is_named = within.is_some_and(|id| id.kind() != Kind::Workstream);
    let shelves = if is_named { &Shelf::ALL } else { UNFINISHED };
    let parts = board.map_milestones(within, shelves, |milestone| Part::of(board, &milestone))?;
    let notes = board.map_notes(within, shelves, Ok)?;
    let mut arrows: Vec<Arrow> = parts
        .iter()
        .flat_map(|part| &part.arrows)
        .copied()
        .chain(notes.iter().flat_map(written))
        .collect();
    let named: BTreeSet<Id> = arrows.iter().flat_map(|(from, to, _)| [*from, *to]).collect();
    let mut items = Vec::new();
    let mut beyond = Vec::new();
    let mut waits = Edges::new();
    for note in &notes {
        waits.insert(note.id, note.awaited().map(|awaited| (note.id, awaited)).collect());
    }
    for Part { milestone, tasks, last_open, inherited, waits: own, .. } in parts {
        items.extend(tasks);
        beyond.extend(inherited);
        waits.insert(milestone.id, own);
        if named.contains(&milestone.id) {
            arrows
                .extend(last_open.into_iter().map(|task| (task, milestone.id, EdgeKind::Implied)));
            items.push(milestone);
        }
    }
    items.extend(
        notes
            .iter()
            .filter(|note| is_named || named.contains(&note.id))
            .map(|note| Summary::new(board, note)),
    );
    let inside: HashSet<Id> = items.iter().map(|item| item.id).collect();
    for id in arrows
        .iter()
        .map(|(from, ..)| *from)
        .filter(|id| !inside.contains(id))
        .collect::<BTreeSet<_>>()
    {
        items.extend(board.file(id)?.map(|item| Summary::new(board, &item)));
    }
    let cycles = cycles(board, waits, &items)?;
    for item in items.iter().filter(|item| inside.contains(&item.id)) {
        let waits = |awaited: &Dependency| Beyond { awaited: awaited.clone(), waiter: item.id };
        beyond.extend(item.depends_on.iter().map(waits));
    }
    let nodes = items.into_iter().map(|summary| Node {
        outside: !inside.contains(&summary.id),
        summary,
        depth: 0,
        critical: false,
    });
    let mut network = Network::new();
    let indices: HashMap<Id, NodeIndex> =
        nodes.map(|node| (node.summary.id, network.add_node(node))).collect();
    arrows.sort_unstable();
    arrows.dedup_by_key(|(from, to, _)| (*from, *to));
    for (from, to, kind) in arrows {
        if let Some((from, to)) = indices.get(&from).zip(indices.get(&to)) {
            network.add_edge(*from, *to, kind);
        }
    }
    if let Some(&task) = within.filter(|id| id.kind() == Kind::Task).and_then(|id| indices.get(&id))
    {
        network = through(&network, task);
    }
    let drawn: HashSet<Id> = network.node_weights().map(|node| node.summary.id).collect();
    beyond.retain(|it| {
        drawn.contains(&it.waiter) && it.awaited.id().is_none_or(|id| !indices.contains_key(&id))
    });
    let cycles = cycles.into_iter().filter(|cycle| cycle.iter().any(|id| drawn.contains(id)));
    let unestimated = unestimated(&network, &beyond);
    Ok(Graph { beyond, unestimated, ..measured(network, cycles.collect()) })
}

/// The cycles through some milestones and notes. A finished item outside them holds nothing, so it is not followed.
fn cycles(board: &Board, mut waits: Edges, items: &[Summary]) -> Result<Vec<Vec<Id>>> {
    let units: HashSet<Id> = waits.keys().copied().collect();
    let is_ours = |id: Id| units.contains(&id.unit());
    let finished = items.iter().filter(|item| item.status.is_closed() && !is_ours(item.id));
    let finished: HashSet<Id> = finished.map(|item| item.id).collect();
    for own in waits.values_mut() {
        own.retain(|(_, awaited)| !finished.contains(awaited));
    }
    board.cycles(waits, is_ours)
}

fn unestimated(network: &Network, beyond: &[Beyond]) -> usize {
    let open = || network.node_weights().filter(|node| !node.summary.status.is_closed());
    // A milestone whose tasks are in the graph takes no time of its own.
    let work = open().filter(|node| node.outside || node.summary.kind != Kind::Milestone);
    let open: HashSet<Id> = open().map(|node| node.summary.id).collect();
    let missing = beyond
        .iter()
        .filter(|it| open.contains(&it.waiter) && !matches!(it.awaited, Dependency::Issue { .. }));
    work.filter(|node| node.estimate().is_none()).count()
        + missing.map(|it| &it.awaited).collect::<HashSet<_>>().len()
}

impl Node {
    fn estimate(&self) -> Option<Duration> {
        text::parse_duration(self.summary.estimate.as_deref()?)
    }
}

type Network = DiGraph<Node, EdgeKind>;

fn written(item: &Item) -> impl Iterator<Item = Arrow> {
    let lists =
        [(&item.facts.depends_on, EdgeKind::DependsOn), (&item.facts.after, EdgeKind::After)];
    lists.into_iter().flat_map(move |(list, kind)| {
        list.iter().filter_map(move |named| Some((named.id()?, item.id, kind)))
    })
}

fn arrows_of(milestone: &Milestone) -> Vec<Arrow> {
    let mut arrows: Vec<Arrow> = milestone.tasks.iter().flat_map(written).collect();
    for first in first_open(milestone) {
        arrows.extend(
            milestone.readme.awaited().map(|awaited| (awaited, first.id, EdgeKind::Implied)),
        );
    }
    if let Some(closeout) = milestone.closeout() {
        arrows.extend(
            last_open(milestone, Some(closeout.id))
                .map(|task| (task, closeout.id, EdgeKind::Implied)),
        );
    }
    arrows
}

/// The open tasks that wait for no other open task.
fn first_open(milestone: &Milestone) -> impl Iterator<Item = &Item> {
    let is_open = |id: Id| milestone.task(id).is_some_and(|task| !task.status.is_closed());
    milestone.open_tasks().filter(move |task| !task.awaited().any(is_open))
}

/// The open tasks that no other open task waits for.
fn last_open(milestone: &Milestone, except: Option<Id>) -> impl Iterator<Item = Id> {
    let awaited: HashSet<Id> =
        milestone.open_tasks().flat_map(Item::awaited).chain(except).collect();
    milestone.open_tasks().map(|task| task.id).filter(move |id| !awaited.contains(id))
}

fn through(network: &Network, task: NodeIndex) -> Network {
    let earlier = Dfs::new(Reversed(network), task).iter(Reversed(network));
    let kept: HashSet<NodeIndex> = Dfs::new(network, task).iter(network).chain(earlier).collect();
    network.filter_map(
        |index, node| kept.contains(&index).then(|| node.clone()),
        |_, kind| Some(*kind),
    )
}

/// Gives each node its depth, and finds the critical path.
fn measured(mut network: Network, cycles: Vec<Vec<Id>>) -> Graph {
    let cycle_of: HashMap<Id, usize> = cycles
        .iter()
        .enumerate()
        .flat_map(|(number, cycle)| cycle.iter().map(move |id| (*id, number)))
        .collect();
    let mut held_up = HashSet::new();
    // The longest chain that ends at a node, by time and then by steps, and the node before it on that chain.
    let mut chains: HashMap<NodeIndex, ((Duration, usize), Option<NodeIndex>)> = HashMap::new();
    for index in petgraph::algo::kosaraju_scc(&network).into_iter().rev().flatten() {
        let earlier = || {
            network.edges_directed(index, Direction::Incoming).filter(|edge| edge.source() != index)
        };
        let depth = earlier().map(|edge| network[edge.source()].depth + 1).max().unwrap_or(0);
        let holding =
            || earlier().filter(|edge| *edge.weight() != EdgeKind::After).map(|edge| edge.source());
        let longest =
            holding().filter_map(|before| Some((chains.get(&before)?.0, Some(before)))).max();
        let waits_for_cycle = holding().any(|before| held_up.contains(&before));
        let node = &mut network[index];
        node.depth = depth;
        if node.summary.status.is_closed() {
            continue;
        }
        if waits_for_cycle || cycle_of.contains_key(&node.summary.id) {
            held_up.insert(index);
        } else {
            let ((time, steps), before) = longest.unwrap_or_default();
            let own = node.estimate().unwrap_or_default();
            chains.insert(index, ((time.saturating_add(own), steps + 1), before));
        }
    }
    let last = chains.iter().map(|(index, (length, _))| (*length, std::cmp::Reverse(*index))).max();
    let mut path: Vec<NodeIndex> =
        std::iter::successors(last.map(|(_, index)| index.0), |index| chains.get(index)?.1)
            .collect();
    path.reverse();
    path.iter().for_each(|index| network[*index].critical = true);
    let id = |index: NodeIndex| network[index].summary.id;
    let edges = network.edge_references().map(|edge| Edge {
        from: id(edge.source()),
        to: id(edge.target()),
        kind: *edge.weight(),
        in_cycle: cycle_of
            .get(&id(edge.source()))
            .is_some_and(|cycle| cycle_of.get(&id(edge.target())) == Some(cycle)),
        critical: network[edge.target()].critical
            && chains.get(&edge.target()).is_some_and(|(_, before)| *before == Some(edge.source())),
    });
    Graph {
        edges: edges.collect(),
        critical_path: path.into_iter().map(id).collect(),
        critical_minutes: last.map_or(0, |((time, _), _)| time.as_secs() / 60),
        nodes: network.into_nodes_edges().0.into_iter().map(|node| node.weight).collect(),
        cycles,
        ..Graph::default()
    }
}
