//! A tree with edits that exist only in memory.

use std::collections::BTreeMap;

use super::{Entry, Node, Tree, path};
use crate::error::Result;

/// The tree that holds nothing. An [`Overlay`] on it is a tree in memory.
pub struct Empty;

impl Tree for Empty {
    fn list(&self, _: &str) -> Result<Vec<Entry>> {
        Ok(Vec::new())
    }

    fn read(&self, _: &str) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn node(&self, _: &str) -> Result<Option<Node>> {
        Ok(None)
    }
}

/// What an overlay holds at a path in place of its base.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pending {
    Gone,
    /// The base's file at `origin`, untouched. It is never read for the move, so it can be of any size or kind.
    Moved {
        origin: String,
    },
    Written {
        origin: Option<String>,
        bytes: Vec<u8>,
    },
}

#[derive(Clone)]
pub struct Overlay<'a> {
    base: &'a dyn Tree,
    pending: BTreeMap<String, Pending>,
}

impl<'a> Overlay<'a> {
    pub fn new(base: &'a dyn Tree) -> Self {
        Self { base, pending: BTreeMap::new() }
    }

    pub fn base(&self) -> &'a dyn Tree {
        self.base
    }

    pub fn pending(&self) -> &BTreeMap<String, Pending> {
        &self.pending
    }

    pub fn write(&mut self, path: &str, bytes: impl Into<Vec<u8>>) {
        let origin = match self.pending.remove(path) {
            Some(Pending::Moved { origin }) => Some(origin),
            Some(Pending::Written { origin, .. }) => origin,
            Some(Pending::Gone) | None => None,
        };
        self.pending.insert(path.to_owned(), Pending::Written { origin, bytes: bytes.into() });
    }

    pub fn remove(&mut self, path: &str) {
        self.pending.insert(path.to_owned(), Pending::Gone);
    }

    /// Moves one file.
    pub fn rename(&mut self, from: &str, to: &str) {
        let moved = match self.pending.insert(from.to_owned(), Pending::Gone) {
            None => Pending::Moved { origin: from.to_owned() },
            Some(Pending::Written { origin: None, bytes }) => {
                Pending::Written { origin: Some(from.to_owned()), bytes }
            }
            Some(pending) => pending,
        };
        self.pending.insert(to.to_owned(), moved);
    }

    fn pending_below(&self, folder: &str) -> impl Iterator<Item = (&str, &Pending)> {
        let prefix = path::join(folder, "");
        let later = self.pending.range(prefix.clone()..);
        later.map_while(move |(path, pending)| Some((path.strip_prefix(&prefix)?, pending)))
    }
}

impl Tree for Overlay<'_> {
    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let mut entries = self.base.list(folder)?;
        let mut changed: Vec<&str> =
            self.pending_below(folder).filter_map(|(rest, _)| rest.split('/').next()).collect();
        changed.sort_unstable();
        changed.dedup();
        entries.retain(|entry| changed.binary_search(&entry.name.as_str()).is_err());
        for name in changed {
            entries.extend(
                self.node(&path::join(folder, name))?
                    .map(|node| Entry { name: name.to_owned(), node }),
            );
        }
        Ok(entries)
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.pending.get(path) {
            None => self.base.read(path),
            Some(Pending::Gone) => Ok(None),
            Some(Pending::Moved { origin }) => self.base.read(origin),
            Some(Pending::Written { bytes, .. }) => Ok(Some(bytes.clone())),
        }
    }

    fn node(&self, path: &str) -> Result<Option<Node>> {
        match self.pending.get(path) {
            Some(Pending::Gone) => Ok(None),
            Some(Pending::Moved { origin }) => self.base.node(origin),
            Some(Pending::Written { .. }) => Ok(Some(Node::File)),
            None if self.pending_below(path).next().is_none() => self.base.node(path),
            // A folder lasts as long as it holds something.
            None if self.pending_below(path).any(|(_, pending)| *pending != Pending::Gone) => {
                Ok(Some(Node::Folder))
            }
            None => Ok((!self.list(path)?.is_empty()).then_some(Node::Folder)),
        }
    }

    fn fingerprint(&self, path: &str) -> Option<Vec<u8>> {
        match self.pending.get(path) {
            Some(Pending::Moved { origin }) => self.base.fingerprint(origin),
            None if self.pending_below(path).next().is_none() => self.base.fingerprint(path),
            _ => None,
        }
    }
}
