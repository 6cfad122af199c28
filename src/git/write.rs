//! Making trees and commits with no working tree.

use std::collections::BTreeMap;

use super::{CommitId, Git, Repo, RepoPath, TreeEntry, TreeId, Treeish, complaint};
use crate::error::{Error, Result};
use crate::store::ChangeSet;

/// What each path is to hold; `None` removes it.
type Edits = BTreeMap<RepoPath, Option<TreeEntry>>;

/// What git makes of two commits.
#[derive(Debug, Clone)]
pub struct MergedTree {
    /// With markers in the files that conflict.
    pub tree: TreeId,
    pub conflicts: Vec<RepoPath>,
}

impl Repo {
    pub fn empty_tree(&self) -> Result<TreeId> {
        Ok(TreeId(self.raw().treebuilder(None)?.write()?))
    }

    /// Stores the content of a plain file.
    pub fn write_file(&self, content: &[u8]) -> Result<TreeEntry> {
        Ok(TreeEntry { id: self.raw().blob(content)?, mode: TreeEntry::FILE })
    }

    /// A tree that has some paths as `source` has them, and all else as `treeish` has it.
    pub fn with_paths_from(
        &self,
        treeish: impl Into<Treeish>,
        source: impl Into<Treeish>,
        paths: &[impl AsRef<[u8]>],
    ) -> Result<TreeId> {
        let source = self.tree_id(source)?;
        let mut edits = Edits::new();
        for path in paths {
            edits.insert(RepoPath::new(path), self.entry(source, path)?);
        }
        self.edited(treeish, &edits)
    }

    /// A tree of just these paths.
    pub fn only(&self, treeish: impl Into<Treeish>, paths: &[RepoPath]) -> Result<TreeId> {
        self.with_paths_from(self.empty_tree()?, treeish, paths)
    }

    pub fn without(&self, treeish: impl Into<Treeish>, path: &str) -> Result<TreeId> {
        self.edited(treeish, &Edits::from([(RepoPath::new(path), None)]))
    }

    /// A tree in which some files have other text. Each keeps its mode.
    pub fn with_texts(&self, tree: TreeId, texts: &[(RepoPath, String)]) -> Result<TreeId> {
        let mut edits = Edits::new();
        for (path, text) in texts {
            edits.insert(
                path.clone(),
                Some(self.rewritten(self.entry(tree, path)?, text.as_bytes())?),
            );
        }
        self.edited(tree, &edits)
    }

    /// A tree with a change set applied to its folder `board`.
    pub fn with_changes(
        &self,
        treeish: impl Into<Treeish>,
        board: &str,
        changes: &ChangeSet,
    ) -> Result<TreeId> {
        let tree = self.tree_id(treeish)?;
        let board = RepoPath::new(board);
        let mut edits = Edits::new();
        for step in &changes.moves {
            let from = board.join(&step.from);
            edits.insert(board.join(&step.to), self.entry(tree, &from)?);
            edits.insert(from, None);
        }
        for write in &changes.writes {
            let file = board.join(&write.path);
            let old =
                edits.get(&file).map_or_else(|| self.entry(tree, &file), |moved| Ok(*moved))?;
            let new = write.after.as_ref().map(|bytes| self.rewritten(old, bytes)).transpose()?;
            edits.insert(file, new);
        }
        self.edited(tree, &edits)
    }

    fn rewritten(&self, old: Option<TreeEntry>, content: &[u8]) -> Result<TreeEntry> {
        let mode = old.filter(|old| old.is_file()).map_or(TreeEntry::FILE, |old| old.mode);
        Ok(TreeEntry { mode, ..self.write_file(content)? })
    }

    fn edited(&self, treeish: impl Into<Treeish>, edits: &Edits) -> Result<TreeId> {
        let edits = edits.iter().map(|(path, entry)| (path.as_ref(), *entry)).collect();
        match self.rebuilt(Some(self.tree_id(treeish)?), edits)? {
            Some(tree) => Ok(tree),
            None => self.empty_tree(),
        }
    }

    /// A folder with edits made to it. `None` if nothing is left, since git has no empty folders.
    fn rebuilt(
        &self,
        folder: Option<TreeId>,
        edits: Vec<(&[u8], Option<TreeEntry>)>,
    ) -> Result<Option<TreeId>> {
        let mut here = BTreeMap::new();
        let mut below = BTreeMap::<&[u8], Vec<_>>::new();
        for (path, entry) in edits {
            match memchr::memchr(b'/', path) {
                Some(slash) => {
                    below.entry(&path[..slash]).or_default().push((&path[slash + 1..], entry))
                }
                None => drop(here.insert(path, entry)),
            }
        }
        for (name, edits) in below {
            let old = folder.map(|folder| self.entry(folder, name)).transpose()?.flatten();
            let old = old.and_then(TreeEntry::folder);
            let new = self.rebuilt(old, edits)?;
            // A file may take the place of a folder that has become empty.
            if new.is_some() || (old.is_some() && !here.contains_key(name)) {
                here.insert(
                    name,
                    new.map(|tree| TreeEntry { id: tree.0, mode: TreeEntry::FOLDER }),
                );
            }
        }
        // libgit2 puts only what it has into a tree. Asking for a size fetches what a partial clone lacks.
        for entry in here.values().flatten().filter(|entry| !entry.is_submodule()) {
            self.size(*entry)?;
        }
        let write = |repository: &git2::Repository| {
            let old = folder.map(|folder| repository.find_tree(folder.0)).transpose()?;
            let mut builder = repository.treebuilder(old.as_ref())?;
            for (name, entry) in &here {
                match entry {
                    Some(entry) => drop(builder.insert(*name, entry.id, entry.mode)?),
                    None if builder.get(*name)?.is_some() => builder.remove(*name)?,
                    None => {}
                }
            }
            if builder.is_empty() { Ok(None) } else { Ok(Some(TreeId(builder.write()?))) }
        };
        match folder {
            Some(folder) => self.load(folder.0, write),
            None => Ok(write(&self.raw())?),
        }
    }

    /// The tree that the index of `git` holds. It must write its objects into this repository.
    pub fn write_tree(&self, git: &Git) -> Result<TreeId> {
        self.printed_tree(&git.run(&["write-tree"])?)
    }

    /// HEAD's tree with some paths as the working tree has them. The user's index is left as it is.
    pub fn with_uncommitted(&self, paths: &[RepoPath]) -> Result<TreeId> {
        let head = self.head()?.map_or_else(|| self.empty_tree(), |head| self.tree_id(head))?;
        // A repository within the working tree is listed as a folder, and is no file of this one.
        let files: Vec<&RepoPath> =
            paths.iter().filter(|path| path.as_folder().is_none()).collect();
        if files.is_empty() {
            return Ok(head);
        }
        let folder = crate::process::private::folder("pmb-index-", &self.git_dir)?;
        let git = self.git().env("GIT_INDEX_FILE", folder.path().join("index"));
        let git = git.set("core.splitIndex=false").set("core.fsmonitor=false");
        git.stage(files.iter().copied())?;
        self.with_paths_from(head, self.write_tree(&git)?, &files)
    }

    fn printed_tree(&self, printed: &str) -> Result<TreeId> {
        let gone = || Error::refused("git", format!("git made the tree {printed}, and it is gone"));
        self.find_tree(printed)?.ok_or_else(gone)
    }

    /// A commit that is on no branch yet, signed if the user's commits are. No hook runs, so its code
    /// must have passed them before.
    pub fn commit_tree(
        &self,
        treeish: impl Into<Treeish>,
        parents: &[CommitId],
        message: &str,
    ) -> Result<CommitId> {
        let (git, signing) = if self.settings()?.is_on("commit.gpgsign") {
            (self.git().may_prompt(), "--gpg-sign")
        } else {
            (self.git(), "--no-gpg-sign")
        };
        let mut args =
            vec!["commit-tree".to_owned(), signing.to_owned(), self.tree_id(treeish)?.to_string()];
        args.extend(parents.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]));
        self.resolve(&git.input(format!("{}\n", message.trim_end())).run(&args)?)
    }

    /// A commit that never leaves this machine. It needs no identity.
    pub fn private_commit(
        &self,
        treeish: impl Into<Treeish>,
        parents: &[CommitId],
        message: &str,
    ) -> Result<CommitId> {
        let tree = self.tree_id(treeish)?;
        let repository = self.raw();
        let tree = repository.find_tree(tree.0)?;
        let parents = parents.iter().map(|parent| repository.find_commit(parent.0));
        let parents = parents.collect::<Result<Vec<_>, _>>()?;
        let pmb = git2::Signature::now("pmb", "pmb@localhost")?;
        let message = format!("{message}\n");
        Ok(CommitId(repository.commit(
            None,
            &pmb,
            &pmb,
            &message,
            &tree,
            &Vec::from_iter(&parents),
        )?))
    }

    /// A commit with the author and the dates of `model`, and its message unless another is given.
    pub fn copy_commit(
        &self,
        model: CommitId,
        tree: TreeId,
        parent: CommitId,
        message: Option<&str>,
    ) -> Result<CommitId> {
        let repository = self.raw();
        let model = repository.find_commit(model.0)?;
        let message =
            message.map_or_else(|| String::from_utf8_lossy(model.message_raw_bytes()), Into::into);
        let (tree, parent) = (repository.find_tree(tree.0)?, repository.find_commit(parent.0)?);
        let (author, committer) = (model.author(), model.committer());
        Ok(CommitId(repository.commit(None, &author, &committer, &message, &tree, &[&parent])?))
    }

    /// Merges two commits as `git merge` would, with the repository's own merge drivers.
    pub fn merge_tree(&self, ours: CommitId, theirs: CommitId) -> Result<MergedTree> {
        let (ours, theirs) = (ours.to_string(), theirs.to_string());
        let merge = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"];
        let output = self.git().may_prompt().attempt(&[&merge[..], &[&ours, &theirs]].concat())?;
        match (output.end.code(), RepoPath::split(&output.stdout).split_first()) {
            (Some(0 | 1), Some((tree, conflicts))) => Ok(MergedTree {
                tree: self.printed_tree(&tree.text())?,
                conflicts: conflicts.to_vec(),
            }),
            _ => Err(Error::refused(
                "git",
                format!("`git merge-tree` failed: {}", complaint(&output)),
            )
            .hint("the loop needs git 2.38 or later")),
        }
    }

    /// `onto` without the change that `commit` makes to its first parent.
    pub fn reverted(&self, commit: CommitId, onto: CommitId) -> Result<MergedTree> {
        let before = self.first_parent(commit)?.unwrap_or(commit);
        self.reapplied(self.private_commit(before, &[commit], "A change undone")?, onto)
    }

    /// The change that `commit` makes to its parent, made to `onto` instead.
    pub fn reapplied(&self, commit: CommitId, onto: CommitId) -> Result<MergedTree> {
        let change = self.commit(commit)?;
        match change.parents.first() {
            Some(parent) if self.tree_id(*parent)? != self.tree_id(onto)? => {
                let other =
                    self.private_commit(onto, &change.parents, "The other side of a merge")?;
                self.merge_tree(other, commit)
            }
            _ => Ok(MergedTree { tree: change.tree, conflicts: Vec::new() }),
        }
    }
}
