//! Narrowing a board to the part that changed, so that comparing and merging cost what the change costs.

use std::collections::{BTreeMap, BTreeSet};

use crate::board::{Id, Kind, Place, README};
use crate::error::Result;
use crate::tree::{Entry, Node, Tree, path};

/// Some changed files, with the whole of each milestone that holds one, and the READMEs above.
#[derive(Default)]
pub struct Focus {
    /// The milestones and notes in it.
    pub units: BTreeSet<Id>,
    names: BTreeMap<String, BTreeSet<String>>,
}

impl Focus {
    pub fn on<'p>(changed: impl IntoIterator<Item = &'p String>) -> Self {
        let mut focus = Self::default();
        focus.names.entry(String::new()).or_default();
        for file in changed {
            let around = Place::around(file).map(|place| place.id);
            match around.and_then(unit) {
                Some(id) if !focus.units.insert(id) => continue,
                Some(id) => Place::homes(id).iter().for_each(|home| focus.show(&home.extent())),
                None => focus.show(file),
            }
            around.iter().for_each(|id| focus.show(&path::join(&id.workstream().name(), README)));
        }
        focus
    }

    fn show(&mut self, mut file: &str) {
        while !file.is_empty() {
            self.names
                .entry(path::parent(file).to_owned())
                .or_default()
                .insert(path::name(file).to_owned());
            file = path::parent(file);
        }
    }

    pub fn of<'a>(&'a self, tree: &'a dyn Tree) -> Focused<'a> {
        Focused { focus: self, tree }
    }
}

/// The milestone or note that an item is or lies in.
pub fn unit(id: Id) -> Option<Id> {
    (id.kind() != Kind::Workstream).then(|| id.unit())
}

/// A tree whose listings show only what is in focus. All else can still be read by name.
pub struct Focused<'a> {
    focus: &'a Focus,
    tree: &'a dyn Tree,
}

impl Tree for Focused<'_> {
    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let Some(names) = self.focus.names.get(folder) else { return self.tree.list(folder) };
        let mut entries = Vec::new();
        for name in names {
            entries.extend(
                self.tree
                    .node(&path::join(folder, name))?
                    .map(|node| Entry { name: name.clone(), node }),
            );
        }
        Ok(entries)
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.tree.read(path)
    }

    fn node(&self, path: &str) -> Result<Option<Node>> {
        self.tree.node(path)
    }

    fn fingerprint(&self, path: &str) -> Option<Vec<u8>> {
        self.tree.fingerprint(path).filter(|_| !self.focus.names.contains_key(path))
    }
}
