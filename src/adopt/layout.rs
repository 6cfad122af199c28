//! Which entries become milestones, tasks and notes, and in what order.

use std::collections::{BTreeMap, HashMap, HashSet};

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;

use super::outline::Outline;
use super::plan::{Role, State};
use crate::board::Id;

/// What some entries become together.
pub(super) enum Unit {
    Note(usize),
    /// A new milestone. If `head` is among the tasks, the README has only its title.
    Milestone {
        head: usize,
        tasks: Vec<usize>,
    },
    /// More tasks for a milestone of an earlier run.
    Addition {
        milestone: Id,
        tasks: Vec<usize>,
    },
}

impl Unit {
    fn entries(&self) -> Vec<usize> {
        match self {
            Self::Note(entry) => vec![*entry],
            Self::Milestone { head, tasks } => [&[*head], &tasks[..]].concat(),
            Self::Addition { tasks, .. } => tasks.clone(),
        }
    }
}

/// Arranges the new entries. `open_milestones` has, for entries of an earlier run, the milestone that can still take tasks.
pub(super) fn units(
    outline: &Outline,
    states: &[State],
    is_new: &[bool],
    open_milestones: &HashMap<usize, Id>,
) -> Vec<Unit> {
    let mut members = BTreeMap::<usize, Vec<usize>>::new();
    let mut additions = BTreeMap::<Id, Vec<usize>>::new();
    let is_note = |position: usize| outline.entry(position).role == Role::Note;
    for position in outline.positions().filter(|position| is_new[*position]) {
        if is_note(position) {
            members.entry(position).or_default();
            continue;
        }
        if let Some(milestone) = outline.ancestors(position).find_map(|it| open_milestones.get(&it))
        {
            additions.entry(*milestone).or_default().push(position);
            continue;
        }
        let mut line = vec![position];
        line.extend(outline.ancestors(position).filter(|it| is_new[*it] && !is_note(*it)));
        // An archived milestone can hold no open task, so open work leaves a closed parent.
        let highest_open = line.iter().rfind(|it| states[**it].is_open());
        let head = *highest_open.or(line.last()).unwrap_or(&position);
        members.entry(head).or_default().extend(Some(position).filter(|it| *it != head));
    }

    let mut heads: Vec<(usize, Vec<usize>)> = members.into_iter().collect();
    heads.sort_by_key(
        |(head, _)| {
            if states[*head].is_open() { outline.entry(*head).priority } else { 0 }
        },
    );
    let mut units = Vec::new();
    for (head, mut tasks) in heads {
        if needs_own_task(outline, states, head, &tasks) {
            tasks.push(head);
        }
        units.push(if tasks.is_empty() {
            Unit::Note(head)
        } else {
            Unit::Milestone { head, tasks }
        });
    }
    units.extend(
        additions.into_iter().map(|(milestone, tasks)| Unit::Addition { milestone, tasks }),
    );
    dependencies_first(outline, states, units)
}

/// Whether a milestone alone cannot say what the source says of its head.
fn needs_own_task(outline: &Outline, states: &[State], head: usize, tasks: &[usize]) -> bool {
    let entry = outline.entry(head);
    if entry.role != Role::Work {
        return false;
    }
    // Only a task can be ready.
    if states[head].is_open() && !tasks.iter().any(|task| states[*task].is_open()) {
        return true;
    }
    // A milestone waits for its tasks, so a dependency between them would be a cycle.
    let is_linked = outline.awaited(head).any(|other| outline.is_above(head, other))
        || tasks.iter().any(|task| outline.awaited(*task).any(|other| other == head));
    // What holds a milestone back holds all its tasks.
    let is_held = !entry.depends_on.is_empty() || matches!(states[head], State::Blocked(_));
    !tasks.is_empty() && (is_linked || (is_held && !outline.plan.format.parents_hold_children()))
}

/// The loop takes the lowest number first, so a unit comes after those that its open work waits for.
fn dependencies_first(outline: &Outline, states: &[State], units: Vec<Unit>) -> Vec<Unit> {
    let mut graph = DiGraph::<(), ()>::new();
    let mut node_of = HashMap::<usize, NodeIndex>::new();
    for unit in &units {
        let node = graph.add_node(());
        node_of.extend(unit.entries().into_iter().map(|entry| (entry, node)));
    }
    let mut edges = HashSet::new();
    for waiter in outline.positions().filter(|it| states[*it].is_open()) {
        for awaited in outline.awaited(waiter) {
            if let (Some(&from), Some(&to)) = (node_of.get(&waiter), node_of.get(&awaited))
                && edges.insert((from, to))
            {
                graph.add_edge(from, to, ());
            }
        }
    }
    let mut left: Vec<Option<Unit>> = units.into_iter().map(Some).collect();
    let (mut ordered, mut walk) = (Vec::new(), DfsPostOrder::empty(&graph));
    for start in graph.node_indices() {
        walk.move_to(start);
        while let Some(node) = walk.next(&graph) {
            ordered.extend(left[node.index()].take());
        }
    }
    ordered
}
