//! Turning a plan's dependencies into ones that a board accepts: none is missing, and none closes a cycle.

use std::collections::{BTreeSet, HashMap};

use petgraph::graph::{DiGraph, NodeIndex};

use super::outline::Outline;
use super::plan::{Role, State};
use crate::board::{Id, Kind};

/// What one new item waits for.
#[derive(Default, Clone)]
pub(super) struct Waits {
    pub depends_on: BTreeSet<Id>,
    pub after: BTreeSet<Id>,
    /// Why it could not start in the source, where `depends_on` cannot say so.
    pub obstacles: Vec<String>,
    /// The dependencies that `depends_on` cannot have, and that hold nothing back.
    pub left_out: Vec<String>,
}

impl Waits {
    fn cannot_record(&mut self, dependency: String, holds_back: bool) {
        if holds_back { self.obstacles.push(dependency) } else { self.left_out.push(dependency) }
    }
}

/// A plan whose entries have their ids.
pub(super) struct Numbered<'a> {
    pub outline: &'a Outline<'a>,
    pub states: &'a [State],
    pub ids: &'a [Id],
    pub is_new: &'a [bool],
}

impl Numbered<'_> {
    /// What each entry waits for. `adopted` finds an id that the plan lacks among the items of earlier runs.
    pub(super) fn waits(&self, adopted: impl Fn(&str) -> Option<Id>) -> Vec<Waits> {
        let outline = self.outline;
        let mut waits = vec![Waits::default(); self.ids.len()];
        let mut edges = Vec::new();
        for waiter in outline.positions().filter(|it| self.is_new[*it]) {
            let entry = outline.entry(waiter);
            for key in &entry.depends_on {
                if let Some(awaited) = outline.find(waiter, key) {
                    edges.push((waiter, awaited));
                } else if let Some(id) = adopted(key) {
                    waits[waiter].depends_on.insert(id);
                } else {
                    waits[waiter].cannot_record(
                        format!("it depends on {key}, which is not in the plan"),
                        self.states[waiter].is_open() && entry.role != Role::Note,
                    );
                }
            }
            for holder in self.holders(waiter) {
                let outside = outline.awaited(holder).filter(|it| !outline.is_above(holder, *it));
                edges.extend(outside.map(|awaited| (waiter, awaited)));
                if let State::Blocked(_) = self.states[holder] {
                    let parent = &outline.entry(holder).former_id;
                    waits[waiter].obstacles.push(format!("its parent {parent} is blocked"));
                }
            }
            let earlier = entry.after.iter().filter_map(|key| outline.find(waiter, key));
            waits[waiter].after.extend(earlier.map(|it| self.ids[it]));
            if let Some(parent) = self.parent_task(waiter) {
                waits[parent].after.insert(self.ids[waiter]);
            }
        }
        for (&(waiter, awaited), closes_cycle) in edges.iter().zip(self.closing_cycles(&edges)) {
            if !closes_cycle {
                waits[waiter].depends_on.insert(self.ids[awaited]);
            } else {
                let other = &outline.entry(awaited).former_id;
                waits[waiter].cannot_record(
                    format!("its dependency on {other} closes a cycle"),
                    self.states[waiter].is_open() && self.states[awaited] != State::Done,
                );
            }
        }
        waits
    }

    /// The parents that hold an entry back in the source, but are not its milestone.
    fn holders(&self, position: usize) -> impl Iterator<Item = usize> {
        let inherits =
            self.outline.plan.format.parents_hold_children() && self.states[position].is_open();
        self.outline.ancestors(position).filter(move |ancestor| {
            inherits
                && self.states[*ancestor].is_open()
                && !self.ids[*ancestor].contains(self.ids[position])
        })
    }

    /// The parent of a task, if that is a task beside it which the loop should take afterwards.
    fn parent_task(&self, child: usize) -> Option<usize> {
        let parent = self.outline.ancestors(child).next()?;
        let (upper, lower) = (self.ids[parent], self.ids[child]);
        let is_beside = upper.kind() == Kind::Task && upper.parent() == lower.parent();
        let comes_first = self.outline.awaited(child).any(|awaited| awaited == parent);
        (is_beside && self.states[parent].is_open() && !comes_first).then_some(parent)
    }

    /// For each `(waiter, awaited)`, whether it must go so that no cycle is left.
    fn closing_cycles(&self, edges: &[(usize, usize)]) -> Vec<bool> {
        // An item has two nodes, its start and its end, since a milestone starts before its tasks and ends after them.
        let mut graph = DiGraph::<(), ()>::new();
        let (mut starts, mut ends) = (HashMap::new(), HashMap::new());
        for &id in self.ids {
            let (start, end) = (graph.add_node(()), graph.add_node(()));
            graph.add_edge(end, start, ());
            starts.insert(id, start);
            ends.insert(id, end);
        }
        for task in self.ids.iter().filter(|id| id.kind() == Kind::Task) {
            if starts.contains_key(&task.unit()) {
                graph.add_edge(starts[task], starts[&task.unit()], ());
                graph.add_edge(ends[&task.unit()], ends[task], ());
            }
        }
        for &(waiter, awaited) in edges {
            graph.add_edge(starts[&self.ids[waiter]], ends[&self.ids[awaited]], ());
        }
        let mut component = HashMap::<NodeIndex, usize>::new();
        for (number, nodes) in petgraph::algo::kosaraju_scc(&graph).into_iter().enumerate() {
            component.extend(nodes.into_iter().map(|node| (node, number)));
        }
        // Every cycle has a dependency that points forward in board order.
        let closes_cycle = |&(waiter, awaited): &(usize, usize)| {
            let (waiter, awaited) = (self.ids[waiter], self.ids[awaited]);
            component[&starts[&waiter]] == component[&ends[&awaited]]
                && (awaited >= waiter || awaited.contains(waiter))
        };
        edges.iter().map(closes_cycle).collect()
    }
}
