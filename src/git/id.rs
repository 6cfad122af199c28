//! The names of git's objects, each kind with a type of its own.

use std::fmt::{self, Display};

use git2::Oid;

/// A commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct CommitId(pub(super) Oid);

/// A tree: the files of a commit, or of one of its folders.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TreeId(pub(super) Oid);

/// Where a tree is wanted, a commit stands for its tree.
#[derive(Debug, Clone, Copy)]
pub enum Treeish {
    Commit(CommitId),
    Tree(TreeId),
}

/// What a tree holds at one path: a file, a link, a folder or a submodule.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TreeEntry {
    pub(super) id: Oid,
    pub(super) mode: i32,
}

impl CommitId {
    /// Its first characters, as people quote it.
    pub fn short(self) -> String {
        self.to_string().chars().take(8).collect()
    }
}

impl TreeEntry {
    pub(super) const FILE: i32 = 0o100_644;
    pub(super) const FOLDER: i32 = 0o040_000;
    const SUBMODULE: i32 = 0o160_000;
    const KIND: i32 = 0o170_000;

    /// Its tree, if it is a folder.
    pub fn folder(self) -> Option<TreeId> {
        (self.mode == Self::FOLDER).then_some(TreeId(self.id))
    }

    /// Whether it is a regular file, executable or not.
    pub fn is_file(self) -> bool {
        self.mode & Self::KIND == Self::FILE & Self::KIND
    }

    pub fn is_submodule(self) -> bool {
        self.mode == Self::SUBMODULE
    }
}

impl From<&git2::TreeEntry<'_>> for TreeEntry {
    fn from(entry: &git2::TreeEntry) -> Self {
        Self { id: entry.id(), mode: entry.filemode() }
    }
}

impl From<CommitId> for Treeish {
    fn from(commit: CommitId) -> Self {
        Self::Commit(commit)
    }
}

impl From<TreeId> for Treeish {
    fn from(tree: TreeId) -> Self {
        Self::Tree(tree)
    }
}

impl Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Display for TreeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Display for TreeEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}
