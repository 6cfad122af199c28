//! A plan's hierarchy, with entries named by their position in it.

use std::collections::HashMap;

use super::plan::{Entry, Plan, Role, State, malformed};
use crate::error::Result;

/// The most levels of parents above an entry.
const MAX_DEPTH: usize = 32;

pub(super) struct Outline<'a> {
    pub plan: &'a Plan,
    /// By key, and by whether the entry is archived.
    positions: HashMap<(&'a str, bool), usize>,
    parents: Vec<Option<usize>>,
    /// The entries whose id an earlier one has too.
    pub repeated: Vec<usize>,
}

impl<'a> Outline<'a> {
    pub(super) fn of(plan: &'a Plan) -> Result<Self> {
        let (mut positions, mut repeated) = (HashMap::new(), Vec::new());
        for (position, entry) in plan.entries.iter().enumerate() {
            let first = positions.entry((entry.key.as_str(), entry.archived)).or_insert(position);
            if *first != position {
                repeated.push(position);
            }
        }
        let mut outline = Self { plan, positions, parents: Vec::new(), repeated };
        for position in outline.positions() {
            let named = outline.entry(position).parent.as_ref();
            let parent = named.and_then(|key| outline.find(position, key));
            outline.parents.push(parent.filter(|parent| *parent != position));
        }
        for position in outline.positions() {
            if outline.ancestors(position).nth(MAX_DEPTH).is_some() {
                let entry = outline.entry(position);
                let complaint = format!(
                    "the parents of {} form a circle, or more than {MAX_DEPTH} levels",
                    entry.former_id
                );
                return Err(malformed(&entry.place, complaint));
            }
        }
        Ok(outline)
    }

    pub(super) fn positions(&self) -> std::ops::Range<usize> {
        0..self.plan.entries.len()
    }

    pub(super) fn entry(&self, position: usize) -> &'a Entry {
        &self.plan.entries[position]
    }

    /// An entry's id, for messages.
    pub(super) fn name(&self, position: usize) -> String {
        format!("{} {}", self.plan.name, self.entry(position).former_id).trim().to_owned()
    }

    /// The entry that another one means by a key. Where an id was reused, archived entries mean each other.
    pub(super) fn find(&self, from: usize, key: &str) -> Option<usize> {
        let archived = self.entry(from).archived;
        let alike = self.positions.get(&(key, archived));
        alike.or_else(|| self.positions.get(&(key, !archived))).copied()
    }

    /// The entries that one depends on, as far as the plan has them.
    pub(super) fn awaited(&self, position: usize) -> impl Iterator<Item = usize> {
        self.entry(position).depends_on.iter().filter_map(move |key| self.find(position, key))
    }

    /// The nearest first.
    pub(super) fn ancestors(&self, position: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.parents[position], |parent| self.parents[*parent])
    }

    pub(super) fn is_above(&self, upper: usize, lower: usize) -> bool {
        self.ancestors(lower).any(|ancestor| ancestor == upper)
    }

    /// Each entry's state. A group is open while some of its work is, and done if some was done.
    pub(super) fn states(&self) -> Vec<State> {
        let mut states: Vec<State> =
            self.plan.entries.iter().map(|entry| entry.state.clone()).collect();
        let mut members = HashMap::<usize, Vec<&State>>::new();
        for position in self.positions().filter(|it| self.entry(*it).role == Role::Work) {
            for group in self.ancestors(position).filter(|it| self.entry(*it).role == Role::Group) {
                members.entry(group).or_default().push(&self.entry(position).state);
            }
        }
        for (group, members) in members {
            states[group] = if members.iter().any(|state| state.is_open()) {
                State::Todo
            } else if members.contains(&&State::Done) {
                State::Done
            } else {
                State::Dropped("all of its tasks were dropped".into())
            };
        }
        states
    }
}
