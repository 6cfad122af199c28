//! Reading the files of a commit with no checkout.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Repo, RepoPath, TreeEntry, TreeId, Treeish};
use crate::error::Result;
use crate::tree::{self, Entry, Node, Tree, path};

impl Repo {
    /// The tree of a commit, or a tree itself.
    pub fn tree_id(&self, treeish: impl Into<Treeish>) -> Result<TreeId> {
        match treeish.into() {
            Treeish::Commit(commit) => Ok(TreeId(self.raw().find_commit(commit.0)?.tree_id())),
            Treeish::Tree(tree) => Ok(tree),
        }
    }

    /// The tree whose id git printed, or pmb wrote down. `None` if the repository does not have it.
    pub fn find_tree(&self, printed: &str) -> Result<Option<TreeId>> {
        let repository = self.raw();
        let id = git2::Oid::from_str_ext(printed.trim(), repository.object_format())?;
        Ok(repository.odb()?.exists(id).then_some(TreeId(id)))
    }

    /// What is at a path. The empty path is the whole tree.
    pub fn entry(
        &self,
        treeish: impl Into<Treeish>,
        path: impl AsRef<[u8]>,
    ) -> Result<Option<TreeEntry>> {
        let mut entry = TreeEntry { id: self.tree_id(treeish)?.0, mode: TreeEntry::FOLDER };
        for name in path.as_ref().split(|byte| *byte == b'/').filter(|name| !name.is_empty()) {
            let Some(TreeId(folder)) = entry.folder() else { return Ok(None) };
            let inner = self.load(folder, |repository| {
                Ok(repository.find_tree(folder)?.get_name_bytes(name).as_ref().map(TreeEntry::from))
            })?;
            let Some(inner) = inner else { return Ok(None) };
            entry = inner;
        }
        Ok(Some(entry))
    }

    /// The names in one folder, each with what it is.
    pub(super) fn entries(&self, TreeId(folder): TreeId) -> Result<Vec<(Vec<u8>, TreeEntry)>> {
        self.load(folder, |repository| {
            let named = |entry: git2::TreeEntry| (entry.name_bytes().to_vec(), (&entry).into());
            Ok(repository.find_tree(folder)?.iter().map(named).collect())
        })
    }

    /// The size of a file in bytes. Its content is not read.
    pub fn size(&self, file: TreeEntry) -> Result<usize> {
        self.load(file.id, |repository| Ok(repository.odb()?.read_header(file.id)?.0))
    }

    fn content(&self, file: TreeEntry) -> Result<Vec<u8>> {
        self.load(file.id, |repository| Ok(repository.find_blob(file.id)?.content().to_vec()))
    }

    /// A regular file's content, if it is UTF-8 and no larger than pmb reads.
    pub fn text(
        &self,
        treeish: impl Into<Treeish>,
        path: impl AsRef<[u8]>,
    ) -> Result<Option<String>> {
        match self.entry(treeish, path)? {
            Some(file) if file.is_file() && self.size(file)? <= crate::text::MAX_FILE_BYTES => {
                Ok(String::from_utf8(self.content(file)?).ok())
            }
            _ => Ok(None),
        }
    }

    /// Whether a file of a tree has the same content as a file on disk. Neither is read into memory.
    pub fn is_same_file(&self, entry: TreeEntry, file: &std::path::Path) -> Result<bool> {
        let format = entry.id.object_format();
        Ok(git2::Oid::hash_file_ext(git2::ObjectType::Blob, file, format)? == entry.id)
    }

    /// The paths of the files with one of these names, outside any board.
    pub fn files_named(
        &self,
        treeish: impl Into<Treeish>,
        names: &[&str],
    ) -> Result<Vec<RepoPath>> {
        let mut found = Vec::new();
        let mut pending = vec![(RepoPath::default(), self.tree_id(treeish)?)];
        while let Some((folder, id)) = pending.pop() {
            for (name, entry) in self.entries(id)? {
                match entry.folder() {
                    Some(_) if name == tree::BOARD.as_bytes() => {}
                    Some(inner) => pending.push((folder.join(name), inner)),
                    None if names.iter().any(|wanted| wanted.as_bytes() == name) => {
                        found.push(folder.join(name));
                    }
                    None => {}
                }
            }
        }
        found.sort();
        Ok(found)
    }

    /// A folder of a commit or tree. It is empty if there is no such folder.
    pub fn tree(&self, treeish: impl Into<Treeish>, folder: &str) -> Result<GitTree> {
        let root = self.entry(treeish, folder)?.filter(|entry| entry.folder().is_some());
        Ok(GitTree { repo: self.clone(), root, listings: Mutex::default() })
    }
}

type Listing = HashMap<String, TreeEntry>;

/// A folder of a commit as a [`Tree`].
pub struct GitTree {
    repo: Repo,
    root: Option<TreeEntry>,
    listings: Mutex<HashMap<TreeId, Arc<Listing>>>,
}

impl GitTree {
    fn find(&self, path: &str) -> Result<Option<TreeEntry>> {
        if path.is_empty() {
            return Ok(self.root);
        }
        Ok(self.listing(path::parent(path))?.get(path::name(path)).copied())
    }

    fn listing(&self, folder: &str) -> Result<Arc<Listing>> {
        let Some(id) = self.find(folder)?.and_then(TreeEntry::folder) else {
            return Ok(Arc::default());
        };
        let mut listings = self.listings.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(listing) = listings.get(&id) {
            return Ok(listing.clone());
        }
        let mut listing = Listing::new();
        for (name, entry) in self.repo.entries(id)? {
            if let Ok(name) = String::from_utf8(name)
                && path::is_inside(&name)
            {
                listing.insert(name, entry);
            }
        }
        Ok(listings.entry(id).or_insert(Arc::new(listing)).clone())
    }
}

fn node_of(entry: TreeEntry) -> Node {
    match entry.folder() {
        Some(_) => Node::Folder,
        None if entry.is_file() => Node::File,
        None => Node::Other,
    }
}

impl Tree for GitTree {
    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let listing = self.listing(folder)?;
        Ok(listing
            .iter()
            .map(|(name, entry)| Entry { name: name.clone(), node: node_of(*entry) })
            .collect())
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.find(path)? {
            None => Ok(None),
            Some(file) if file.is_file() => {
                tree::within_limit(path, self.repo.size(file)? as u64)?;
                self.repo.content(file).map(Some)
            }
            Some(_) => Err(tree::not_a_file(path)),
        }
    }

    fn node(&self, path: &str) -> Result<Option<Node>> {
        Ok(self.find(path)?.map(node_of))
    }

    /// Without one, the caller reads the path itself, and meets the error there.
    fn fingerprint(&self, path: &str) -> Option<Vec<u8>> {
        self.find(path).ok()?.map(|entry| entry.id.as_bytes().to_vec())
    }
}
