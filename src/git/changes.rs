//! What differs between two trees, and which commits lie between two tips.

use super::{Oid, Repo};
use crate::error::Result;

/// One file's change, with its lines.
#[derive(Debug, Clone, Default)]
pub struct FileChange {
    /// From the top of the repository.
    pub path: String,
    /// Whether its path is new.
    pub is_new: bool,
    pub is_deleted: bool,
    /// A submodule, or a repository that somebody left in the tree.
    pub is_repository: bool,
    pub added: String,
    pub removed: String,
}

impl Repo {
    fn with_diff<T>(
        &self,
        old: Oid,
        new: Oid,
        context: u32,
        look: impl FnOnce(&mut git2::Diff) -> Result<T>,
    ) -> Result<T> {
        // libgit2 would walk both trees whole, so it gets only the paths that differ.
        let paths = self.changed_paths(old, new)?;
        let (old, new) = (self.only(old, &paths)?, self.only(new, &paths)?);
        let repository = self.raw();
        let tree = |treeish| repository.find_object(treeish, None)?.peel_to_tree();
        // The guards take no context, and must see a file whatever `.gitattributes` calls it.
        let mut options = git2::DiffOptions::new();
        let mut diff = repository.diff_tree_to_tree(
            Some(&tree(old)?),
            Some(&tree(new)?),
            Some(options.context_lines(context).force_text(context == 0)),
        )?;
        look(&mut diff)
    }

    /// The paths that differ. Equal folders are not opened, so this costs what the change does.
    pub fn changed_paths(&self, old: Oid, new: Oid) -> Result<Vec<String>> {
        let (mut changed, mut pending) =
            (Vec::new(), vec![(String::new(), Some(self.tree_id(old)?), Some(self.tree_id(new)?))]);
        let repository = self.raw();
        while let Some((folder, old, new)) = pending.pop() {
            let mut sides = std::collections::BTreeMap::<Vec<u8>, [Option<(Oid, i32)>; 2]>::new();
            for (side, tree) in [old, new].into_iter().enumerate() {
                for entry in
                    tree.map(|tree| repository.find_tree(tree)).transpose()?.iter().flatten()
                {
                    sides.entry(entry.name_bytes().to_vec()).or_default()[side] =
                        Some((entry.id(), entry.filemode()));
                }
            }
            for (name, slots) in sides.into_iter().filter(|(_, [old, new])| old != new) {
                let path = crate::tree::path::join(&folder, &String::from_utf8_lossy(&name));
                let is_folder = |(_, mode): &(Oid, i32)| *mode == i32::from(git2::FileMode::Tree);
                let [old, new] = slots.map(|slot| slot.filter(is_folder).map(|(id, _)| id));
                changed.extend(
                    slots.iter().flatten().any(|slot| !is_folder(slot)).then(|| path.clone()),
                );
                pending.extend((old.is_some() || new.is_some()).then_some((path, old, new)));
            }
        }
        changed.sort();
        Ok(changed)
    }

    /// The lines that each file gained and lost. With `follow_renames`, a moved file has only the lines that differ.
    pub fn file_changes(
        &self,
        old: Oid,
        new: Oid,
        follow_renames: bool,
    ) -> Result<Vec<FileChange>> {
        self.with_diff(old, new, 0, |diff| {
            if follow_renames {
                diff.find_similar(Some(git2::DiffFindOptions::new().renames(true)))?;
            }
            let mut changes = Vec::new();
            for (index, delta) in diff.deltas().enumerate() {
                let mut change = FileChange {
                    path: String::from_utf8_lossy(
                        delta.new_file().path_bytes().unwrap_or_default(),
                    )
                    .into_owned(),
                    is_new: matches!(delta.status(), git2::Delta::Added | git2::Delta::Renamed),
                    is_deleted: delta.status() == git2::Delta::Deleted,
                    is_repository: delta.new_file().mode() == git2::FileMode::Commit,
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
            Ok(changes)
        })
    }

    /// A unified diff. Files past about `limit` bytes are only named.
    pub fn patch(&self, old: Oid, new: Oid, limit: usize) -> Result<String> {
        self.with_diff(old, new, 3, |diff| {
            let mut text = String::new();
            for (index, delta) in diff.deltas().enumerate() {
                let patch = git2::Patch::from_diff(diff, index)?
                    .map(|mut patch| patch.to_buf())
                    .transpose()?;
                match patch.filter(|patch| text.len() + patch.len() <= limit) {
                    Some(patch) => text += &String::from_utf8_lossy(&patch),
                    None => {
                        text += &format!(
                            "(too long to show here: {})\n",
                            String::from_utf8_lossy(
                                delta.new_file().path_bytes().unwrap_or_default()
                            )
                        )
                    }
                }
            }
            Ok(text)
        })
    }

    /// The commits that `tip` has and none of `known` does, oldest first.
    pub fn commits(&self, tip: Oid, known: &[Oid]) -> Result<Vec<Oid>> {
        let repository = self.raw();
        let mut walk = repository.revwalk()?;
        walk.push(tip)?;
        known.iter().try_for_each(|commit| walk.hide(*commit))?;
        walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::REVERSE)?;
        Ok(walk.collect::<Result<_, _>>()?)
    }

    pub fn parents(&self, commit: Oid) -> Vec<Oid> {
        self.raw()
            .find_commit(commit)
            .map(|commit| commit.parent_ids().collect())
            .unwrap_or_default()
    }

    /// The paths that a commit itself changes: for a merge, those that differ from all its parents.
    pub fn own_paths(&self, commit: Oid) -> Result<Vec<String>> {
        let mut parents = self.parents(commit).into_iter();
        let first = parents.next().map_or_else(|| self.only(commit, &[]), Ok)?;
        let mut paths = self.changed_paths(first, commit)?;
        for parent in parents {
            let also = self.changed_paths(parent, commit)?;
            paths.retain(|path| also.binary_search(path).is_ok());
        }
        Ok(paths)
    }
}
