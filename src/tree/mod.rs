//! A set of files that can be listed and read: a folder, a git tree, or memory.
//!
//! Paths are relative to the board, with `/` between their parts. The root is the empty path.

mod folder;
mod overlay;
pub mod path;

use std::collections::BTreeSet;
use std::sync::Mutex;

pub use folder::Folder;
pub use overlay::{Empty, Overlay, Pending};

use crate::error::{Error, Result};
use crate::text::MAX_FILE_BYTES;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Node {
    File,
    Folder,
    /// A symbolic link, device or submodule. It is never followed or read.
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub node: Node,
}

pub trait Tree: Sync {
    /// What a folder holds, in no set order. A missing folder holds nothing.
    fn list(&self, folder: &str) -> Result<Vec<Entry>>;

    /// A file's bytes, or `None` if nothing is there.
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>>;

    fn node(&self, path: &str) -> Result<Option<Node>>;

    /// A name for what lies at a path that is equal only for equal content, if the tree has one for free.
    fn fingerprint(&self, _path: &str) -> Option<Vec<u8>> {
        None
    }

    /// The path of everything below a folder that is no folder itself, sorted.
    fn files(&self, folder: &str) -> Result<Vec<String>> {
        let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in self.list(&folder)? {
                if entry.node == Node::Folder { &mut folders } else { &mut files }
                    .push(path::join(&folder, &entry.name));
            }
        }
        files.sort();
        Ok(files)
    }

    fn text(&self, path: &str) -> Result<Option<String>> {
        let not_text = |_| {
            Error::input("not-text", format!("{} is not UTF-8 text", shown(path)))
                .hint("save it as UTF-8")
        };
        self.read(path)?.map(String::from_utf8).transpose().map_err(not_text)
    }
}

/// The files that differ between two trees, sorted. Between git trees, only the folders that differ are opened.
pub fn changed(one: &dyn Tree, other: &dyn Tree) -> Result<Vec<String>> {
    let (mut changed, mut pending) = (Vec::new(), vec![String::new()]);
    while let Some(path) = pending.pop() {
        let prints = one.fingerprint(&path).zip(other.fingerprint(&path));
        if prints.as_ref().is_some_and(|(one, other)| one == other) {
            continue;
        }
        let nodes = if path.is_empty() {
            [Some(Node::Folder); 2]
        } else {
            [one.node(&path)?, other.node(&path)?]
        };
        if nodes.contains(&Some(Node::Folder)) {
            let names: BTreeSet<String> = one
                .list(&path)?
                .into_iter()
                .chain(other.list(&path)?)
                .map(|entry| entry.name)
                .collect();
            pending.extend(names.iter().map(|name| path::join(&path, name)));
        }
        let has_file = nodes.iter().flatten().any(|node| *node != Node::Folder);
        if has_file
            && (nodes[0] != nodes[1]
                || prints.is_some()
                || one.read(&path).ok() != other.read(&path).ok())
        {
            changed.push(path);
        }
    }
    changed.sort();
    Ok(changed)
}

/// The board's folder name.
pub const BOARD: &str = ".pm";

/// The folder within the board for pmb's lock and journal. It is no part of any tree.
pub const LOCAL: &str = ".pmb";

/// A path as people see it: from the project folder.
pub fn shown(path: &str) -> String {
    format!("{BOARD}/{path}")
}

/// Refuses a file past the size limit before it is read.
pub fn within_limit(path: &str, size: u64) -> Result<()> {
    if size <= MAX_FILE_BYTES as u64 {
        return Ok(());
    }
    Err(Error::input("too-large", format!("{} is larger than the limit of 8 MiB", shown(path)))
        .hint("move the bulk into a file beside it"))
}

pub fn not_a_file(path: &str) -> Error {
    Error::input(
        "not-a-file",
        format!("{} is a symbolic link or something else that is no plain file", shown(path)),
    )
    .hint("pmb follows no links; put the real file there")
}

/// A tree that notes what is asked of it, to show that a command's cost follows open work.
pub struct Counting<'a> {
    tree: &'a dyn Tree,
    visited: Mutex<Vec<String>>,
}

impl<'a> Counting<'a> {
    pub fn new(tree: &'a dyn Tree) -> Self {
        Self { tree, visited: Mutex::default() }
    }

    /// The files read and the folders listed so far.
    pub fn visited(&self) -> Vec<String> {
        self.visited.lock().map(|visited| visited.clone()).unwrap_or_default()
    }

    fn visit(&self, path: &str) -> &dyn Tree {
        if let Ok(mut visited) = self.visited.lock() {
            visited.push(path.to_owned());
        }
        self.tree
    }
}

impl Tree for Counting<'_> {
    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        self.visit(folder).list(folder)
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.visit(path).read(path)
    }

    fn node(&self, path: &str) -> Result<Option<Node>> {
        self.tree.node(path)
    }

    fn fingerprint(&self, path: &str) -> Option<Vec<u8>> {
        self.tree.fingerprint(path)
    }
}
