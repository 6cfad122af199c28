//! The comment by which an adopted item is known again, wherever it has moved.

use std::collections::{HashMap, HashSet};
use std::fmt;

use super::plan::{Entry, Plan};
use crate::board::{Board, Id, Item, Shelf};
use crate::error::Result;
use crate::{markdown, text};

pub(super) const NAME: &str = crate::board::ADOPTED_MARK;

/// Hashes of what an item came from. An id is not enough to go by, since each project has a task 1.
#[derive(Clone)]
pub(super) struct Mark {
    /// The tool, the plan's name and the entry's id.
    key: String,
    content: String,
    title: String,
    /// The path that it was read from.
    origin: String,
}

fn short_digest(text: &str) -> String {
    text::digest(text).chars().take(8).collect()
}

fn key(plan: &Plan, entry_key: &str) -> String {
    text::digest(format!("{}\n{}\n{entry_key}", plan.format, plan.name))
}

impl Mark {
    pub(super) fn of_entry(plan: &Plan, origin: &str, entry: &Entry) -> Self {
        Self {
            key: key(plan, &entry.key),
            content: short_digest(&entry.digest()),
            title: short_digest(&entry.title),
            origin: short_digest(origin),
        }
    }

    /// The mark of a plan's workstream.
    pub(super) fn of_plan(plan: &Plan, origin: &str) -> Self {
        Self::of_entry(plan, origin, &Entry::default())
    }

    fn of_item(item: &Item) -> Option<Self> {
        let mut parts = markdown::marks(&item.text, NAME).pop()?.split('.').map(String::from);
        Some(Self {
            key: parts.next()?,
            content: parts.next()?,
            title: parts.next()?,
            origin: parts.next()?,
        })
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}.{}", self.key, self.content, self.title, self.origin)
    }
}

/// The item that an entry became on an earlier run.
#[derive(Clone, Copy)]
pub(super) struct Earlier {
    pub id: Id,
    /// Whether the entry has changed in the source since.
    pub is_stale: bool,
}

/// The marked items of a board, by the key of their mark.
pub(super) struct Marked(HashMap<String, Vec<(Id, Mark)>>);

impl Marked {
    pub(super) fn read(board: &Board) -> Result<Self> {
        let marked = |item: &Item| Some((item.id, Mark::of_item(item)?));
        let mut found = board
            .map_milestones(None, &Shelf::ALL, |milestone| {
                Ok(milestone.items().filter_map(marked).collect::<Vec<_>>())
            })?
            .concat();
        let notes = board.map_notes(None, &Shelf::ALL, |note| Ok(marked(&note)))?;
        found.extend(notes.into_iter().flatten());
        for workstream in board.workstreams()? {
            found.extend(board.file(workstream)?.as_ref().and_then(marked));
        }
        let mut by_key = HashMap::<String, Vec<_>>::new();
        for (id, mark) in found {
            by_key.entry(mark.key.clone()).or_default().push((id, mark));
        }
        Ok(Self(by_key))
    }

    fn with_key(&self, key: &str) -> impl Iterator<Item = &(Id, Mark)> {
        self.0.get(key).into_iter().flatten()
    }

    /// For each mark, the item with its key and its content, or else its title, or else its origin. No item is given twice.
    pub(super) fn earlier(&self, marks: &[Mark]) -> Vec<Option<Earlier>> {
        let likenesses: [fn(&Mark) -> &String; 3] =
            [|mark| &mark.content, |mark| &mark.title, |mark| &mark.origin];
        let (mut earlier, mut taken) = (vec![None; marks.len()], HashSet::new());
        for likeness in likenesses {
            for (mark, found) in marks.iter().zip(&mut earlier) {
                if found.is_some() {
                    continue;
                }
                let mut free = self.with_key(&mark.key).filter(|(id, _)| !taken.contains(id));
                if let Some((id, old)) = free.find(|(_, old)| likeness(old) == likeness(mark)) {
                    taken.insert(*id);
                    *found = Some(Earlier { id: *id, is_stale: old.content != mark.content });
                }
            }
        }
        earlier
    }

    /// The item that was adopted from this origin under this id. The empty id stands for the plan's workstream.
    pub(super) fn find(&self, plan: &Plan, origin: &str, entry_key: &str) -> Option<Id> {
        let origin = short_digest(origin);
        let found = self.with_key(&key(plan, entry_key)).find(|(_, old)| old.origin == origin);
        found.map(|(id, _)| *id)
    }
}
