//! Making trees and commits with no working tree.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Oid, Repo, complaint};
use crate::error::{Error, Result};
use crate::store::ChangeSet;
use crate::tree::path;

const FILE: i32 = 0o100_644;
const FOLDER: i32 = 0o040_000;

/// An object with its mode, or nothing.
type Slot = Option<(Oid, i32)>;

/// What git makes of two commits.
#[derive(Debug, Clone)]
pub struct MergedTree {
    /// With markers in the files that conflict.
    pub tree: Oid,
    pub conflicts: Vec<String>,
}

impl Repo {
    /// The tree of a commit, or a tree itself.
    pub fn tree_id(&self, treeish: Oid) -> Result<Oid> {
        Ok(self.raw().find_object(treeish, None)?.peel_to_tree()?.id())
    }

    fn slot(&self, treeish: Oid, path: &str) -> Slot {
        let repository = self.raw();
        let entry = repository
            .find_object(treeish, None)
            .and_then(|object| object.peel_to_tree()?.get_path(Path::new(path)))
            .ok()?;
        Some((entry.id(), entry.filemode()))
    }

    /// A tree that has some paths as `source` has them, and all else as `treeish` has it.
    pub fn with_paths_from(
        &self,
        treeish: Oid,
        source: Oid,
        paths: &[impl AsRef<str>],
    ) -> Result<Oid> {
        self.edited(
            treeish,
            paths
                .iter()
                .map(|path| (path.as_ref().to_owned(), self.slot(source, path.as_ref())))
                .collect(),
        )
    }

    /// A tree of just these paths.
    pub fn only(&self, treeish: Oid, paths: &[String]) -> Result<Oid> {
        let empty = self.raw().treebuilder(None)?.write()?;
        self.with_paths_from(empty, treeish, paths)
    }

    pub fn without(&self, treeish: Oid, path: &str) -> Result<Oid> {
        self.edited(treeish, BTreeMap::from([(path.to_owned(), None)]))
    }

    /// A tree with a change set applied to its folder `board`.
    pub fn with_changes(&self, treeish: Oid, board: &str, changes: &ChangeSet) -> Result<Oid> {
        let mut edits = BTreeMap::new();
        for step in &changes.moves {
            let from = path::join(board, &step.from);
            edits.insert(path::join(board, &step.to), self.slot(treeish, &from));
            edits.insert(from, None);
        }
        for write in &changes.writes {
            let file = path::join(board, &write.path);
            let mode = edits
                .get(&file)
                .copied()
                .unwrap_or_else(|| self.slot(treeish, &file))
                .map_or(FILE, |(_, mode)| mode);
            let blob = write.after.as_ref().map(|bytes| self.raw().blob(bytes)).transpose()?;
            edits.insert(file, blob.map(|blob| (blob, mode)));
        }
        self.edited(treeish, edits)
    }

    fn edited(&self, treeish: Oid, edits: BTreeMap<String, Slot>) -> Result<Oid> {
        let root = self.tree_id(treeish)?;
        let repository = self.raw();
        let edits = edits.iter().map(|(path, slot)| (path.as_str(), *slot)).collect();
        match rebuilt(&repository, Some(root), edits)? {
            Some(tree) => Ok(tree),
            None => Ok(repository.treebuilder(None)?.write()?),
        }
    }

    /// A commit that is on no branch yet, signed if the user's commits are. No hook runs, so its code must have passed them before.
    pub fn commit_tree(&self, treeish: Oid, parents: &[Oid], message: &str) -> Result<Oid> {
        let signs = self
            .raw()
            .config()
            .and_then(|config| config.get_bool("commit.gpgsign"))
            .unwrap_or(false);
        self.write_commit(
            treeish,
            parents,
            message,
            if signs { "--gpg-sign" } else { "--no-gpg-sign" },
        )
    }

    /// A commit that never leaves this machine.
    pub fn private_commit(&self, treeish: Oid, parents: &[Oid], message: &str) -> Result<Oid> {
        self.write_commit(treeish, parents, message, "--no-gpg-sign")
    }

    fn write_commit(
        &self,
        treeish: Oid,
        parents: &[Oid],
        message: &str,
        signing: &str,
    ) -> Result<Oid> {
        let mut args =
            vec!["commit-tree".to_owned(), signing.to_owned(), self.tree_id(treeish)?.to_string()];
        args.extend(parents.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]));
        self.resolve(&self.git().input(format!("{}\n", message.trim_end())).run(&args)?)
    }

    /// Git moves the ref, not git2: a child finishes even if pmb is killed, and so leaves no lock behind.
    pub fn set_ref(&self, name: &str, commit: Oid) -> Result<()> {
        self.git().run(&["update-ref", name, &commit.to_string()]).map(drop)
    }

    pub fn delete_ref(&self, name: &str) -> Result<()> {
        if self.tip(name).is_none() {
            Ok(())
        } else {
            self.git().run(&["update-ref", "-d", name]).map(drop)
        }
    }

    /// Merges two commits as `git merge` would, with the repository's own merge drivers.
    pub fn merge_tree(&self, ours: Oid, theirs: Oid) -> Result<MergedTree> {
        let output = self.git().attempt(&[
            "merge-tree",
            "--write-tree",
            "--name-only",
            "--no-messages",
            "-z",
            &ours.to_string(),
            &theirs.to_string(),
        ])?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let mut fields = printed.split('\0').filter(|field| !field.is_empty());
        match (output.end.code(), fields.next()) {
            (Some(0 | 1), Some(tree)) => Ok(MergedTree {
                tree: self.object(tree)?,
                conflicts: fields.map(String::from).collect(),
            }),
            _ => Err(Error::refused(
                "git",
                format!("`git merge-tree` failed: {}", complaint(&output)),
            )
            .hint("the loop needs git 2.38 or later")),
        }
    }

    /// The change that `commit` makes to its parent, made to `onto` instead.
    pub fn reapplied(&self, commit: Oid, onto: Oid) -> Result<MergedTree> {
        let parents = self.parents(commit);
        if parents.first().is_none_or(|parent| self.tree_id(*parent) == self.tree_id(onto)) {
            return Ok(MergedTree { tree: self.tree_id(commit)?, conflicts: Vec::new() });
        }
        self.merge_tree(self.private_commit(onto, &parents, "The other side of a merge")?, commit)
    }

    /// The object whose id git printed.
    pub fn object(&self, printed: &str) -> Result<Oid> {
        Ok(self.raw().revparse_single(printed.trim())?.id())
    }
}

/// `None` if nothing is left, since git has no empty folders.
fn rebuilt(
    repository: &git2::Repository,
    tree: Option<Oid>,
    edits: Vec<(&str, Slot)>,
) -> Result<Option<Oid>> {
    let tree = tree.map(|tree| repository.find_tree(tree)).transpose()?;
    let mut builder = repository.treebuilder(tree.as_ref())?;
    let (mut here, mut below) = (BTreeMap::new(), BTreeMap::<&str, Vec<_>>::new());
    for (path, slot) in edits {
        match path.split_once('/') {
            Some((folder, rest)) => below.entry(folder).or_default().push((rest, slot)),
            None => drop(here.insert(path, slot)),
        }
    }
    for (folder, edits) in below {
        let old =
            builder.get(folder)?.filter(|entry| entry.filemode() == FOLDER).map(|entry| entry.id());
        let new = rebuilt(repository, old, edits)?.map(|tree| (tree, FOLDER));
        if new.is_some() || (old.is_some() && !here.contains_key(folder)) {
            here.insert(folder, new);
        }
    }
    for (name, slot) in here {
        match slot {
            Some((id, mode)) => drop(builder.insert(name, id, mode)?),
            None if builder.get(name)?.is_some() => builder.remove(name)?,
            None => {}
        }
    }
    Ok(if builder.is_empty() { None } else { Some(builder.write()?) })
}
