//! What differs between two trees.

use std::collections::BTreeMap;

use super::{Commit, Repo, RepoPath, TreeEntry, TreeId, Treeish};
use crate::error::Result;

/// The lines of a larger file are not compared, since that takes several times its size in memory.
const LARGEST_COMPARED: usize = 64 << 20;

/// One file's change, with its lines.
#[derive(Debug, Clone, Default)]
pub struct FileChange {
    pub path: RepoPath,
    /// Whether its path is new.
    pub is_new: bool,
    pub is_deleted: bool,
    pub is_submodule: bool,
    pub added: String,
    pub removed: String,
}

impl Repo {
    /// The paths that differ, in order. Equal folders are not opened, so this costs what the change does.
    pub fn changed_paths(
        &self,
        old: impl Into<Treeish>,
        new: impl Into<Treeish>,
    ) -> Result<Vec<RepoPath>> {
        let mut changed = Vec::new();
        let tops = [Some(self.tree_id(old)?), Some(self.tree_id(new)?)];
        let mut pending = vec![(RepoPath::default(), tops)];
        while let Some((folder, trees)) = pending.pop() {
            let mut names = BTreeMap::<Vec<u8>, [Option<TreeEntry>; 2]>::new();
            for (side, tree) in trees.into_iter().enumerate() {
                let Some(tree) = tree else { continue };
                for (name, entry) in self.entries(tree)? {
                    names.entry(name).or_default()[side] = Some(entry);
                }
            }
            for (name, sides) in names.into_iter().filter(|(_, [old, new])| old != new) {
                let folders = sides.map(|side| side.and_then(TreeEntry::folder));
                if sides.iter().flatten().any(|entry| entry.folder().is_none()) {
                    changed.push(folder.join(&name));
                }
                if folders != [None, None] {
                    pending.push((folder.join(&name), folders));
                }
            }
        }
        changed.sort();
        Ok(changed)
    }

    /// The paths that a commit itself changes: for a merge, those that differ from all its parents.
    pub fn own_paths(&self, commit: &Commit) -> Result<Vec<RepoPath>> {
        let Some((first, others)) = commit.parents.split_first() else {
            return self.changed_paths(self.empty_tree()?, commit.tree);
        };
        let mut paths = self.changed_paths(*first, commit.tree)?;
        for parent in others {
            let also = self.changed_paths(*parent, commit.tree)?;
            paths.retain(|path| also.binary_search(path).is_ok());
        }
        Ok(paths)
    }

    /// The lines that each file gained and lost. With `follow_renames`, a moved file has only the
    /// lines that differ.
    pub fn file_changes(
        &self,
        old: TreeId,
        new: TreeId,
        follow_renames: bool,
    ) -> Result<Vec<FileChange>> {
        let (paths, too_large) = self.comparable_paths(old, new)?;
        let mut changes = Vec::new();
        for path in too_large {
            let is_new = self.entry(old, &path)?.is_none();
            let is_deleted = self.entry(new, &path)?.is_none();
            changes.push(FileChange { path, is_new, is_deleted, ..FileChange::default() });
        }
        // The guards must see a file's lines whatever `.gitattributes` calls it.
        let mut options = git2::DiffOptions::new();
        options.context_lines(0).force_text(true);
        self.with_diff(old, new, &paths, &mut options, |diff| {
            if follow_renames {
                diff.find_similar(Some(git2::DiffFindOptions::new().renames(true)))?;
            }
            for (index, delta) in diff.deltas().enumerate() {
                let mut change = FileChange {
                    path: path_of(&delta),
                    is_new: matches!(delta.status(), git2::Delta::Added | git2::Delta::Renamed),
                    is_deleted: delta.status() == git2::Delta::Deleted,
                    is_submodule: delta.new_file().mode() == git2::FileMode::Commit,
                    ..FileChange::default()
                };
                if let Some(mut patch) = git2::Patch::from_diff(diff, index)? {
                    patch.print(&mut |_, _, line| {
                        match line.origin() {
                            '+' => change.added += &String::from_utf8_lossy(line.content()),
                            '-' => change.removed += &String::from_utf8_lossy(line.content()),
                            _ => {}
                        }
                        true
                    })?;
                }
                changes.push(change);
            }
            Ok(())
        })?;
        Ok(changes)
    }

    /// A unified diff. Files past about `limit` bytes are only named.
    pub fn patch(&self, old: TreeId, new: TreeId, limit: usize) -> Result<String> {
        let (paths, mut left_out) = self.comparable_paths(old, new)?;
        let mut text = String::new();
        self.with_diff(old, new, &paths, &mut git2::DiffOptions::new(), |diff| {
            for (index, delta) in diff.deltas().enumerate() {
                let patch = git2::Patch::from_diff(diff, index)?;
                match patch.map(|mut patch| patch.to_buf()).transpose()? {
                    Some(patch) if text.len() + patch.len() <= limit => {
                        text += &String::from_utf8_lossy(&patch);
                    }
                    _ => left_out.push(path_of(&delta)),
                }
            }
            Ok(())
        })?;
        text.extend(left_out.iter().map(|path| format!("(too long to show here: {path})\n")));
        Ok(text)
    }

    /// The changed paths whose lines can be compared, and those that are too large for it.
    /// Asking for the sizes also fetches what a partial clone lacks.
    fn comparable_paths(&self, old: TreeId, new: TreeId) -> Result<(Vec<RepoPath>, Vec<RepoPath>)> {
        let mut comparable = Vec::new();
        let mut too_large = Vec::new();
        for path in self.changed_paths(old, new)? {
            let mut largest = 0;
            for entry in [self.entry(old, &path)?, self.entry(new, &path)?].into_iter().flatten() {
                if entry.folder().is_none() && !entry.is_submodule() {
                    largest = largest.max(self.size(entry)?);
                }
            }
            if largest <= LARGEST_COMPARED { comparable.push(path) } else { too_large.push(path) }
        }
        Ok((comparable, too_large))
    }

    /// libgit2 would walk both trees whole, so it gets trees of just `paths`.
    fn with_diff(
        &self,
        old: TreeId,
        new: TreeId,
        paths: &[RepoPath],
        options: &mut git2::DiffOptions,
        look: impl FnOnce(&mut git2::Diff) -> Result<()>,
    ) -> Result<()> {
        let (old, new) = (self.only(old, paths)?, self.only(new, paths)?);
        let repository = self.raw();
        let (old, new) = (repository.find_tree(old.0)?, repository.find_tree(new.0)?);
        look(&mut repository.diff_tree_to_tree(Some(&old), Some(&new), Some(options))?)
    }
}

fn path_of(delta: &git2::DiffDelta) -> RepoPath {
    RepoPath::new(delta.new_file().path_bytes().unwrap_or_default())
}
