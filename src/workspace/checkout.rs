//! Making a workspace hold a tree.

use std::fs;
use std::sync::PoisonError;

use super::{Kind, Record, Workspace, files};
use crate::error::{IoContext, Result};
use crate::git::{CommitId, RepoPath, TreeId, Treeish};

impl Workspace<'_> {
    /// Makes HEAD `commit`, and the files and the index `tree`. Caches stay, and so does what
    /// `copy` and `setup` made. Work that is still unsaved is saved first.
    ///
    /// Submodules, `copy` and `setup` are for [`Self::prepare`].
    pub fn check_out(&self, commit: CommitId, tree: impl Into<Treeish>) -> Result<()> {
        let tree = self.all.source.repo.tree_id(tree)?;
        self.rescue()?;
        self.check_out_files(tree)?;
        self.write_repository(Some(commit))
    }

    /// Removes every file, so that the next checkout is as cold as a fresh clone.
    pub fn empty(&self) -> Result<()> {
        self.rescue()?;
        self.discard_files()
    }

    /// Puts the tracked files back as they were checked out.
    pub fn restore(&self) -> Result<()> {
        match self.last_tree()? {
            Some(tree) => self.read_tree(tree),
            None => Ok(()),
        }
    }

    pub(super) fn discard_files(&self) -> Result<()> {
        for record in [Record::Setup, Record::Tree, Record::Local, Record::Installed, Record::Index]
        {
            self.forget(record)?;
        }
        files::remove(&self.root, &self.all.home)?;
        fs::create_dir_all(&self.root).or_cannot("create", &self.root)
    }

    pub(super) fn last_tree(&self) -> Result<Option<TreeId>> {
        match self.read_text(Record::Tree)?.as_str() {
            "" => Ok(None),
            tree => self.all.source.repo.find_tree(tree),
        }
    }

    pub(super) fn check_out_files(&self, tree: TreeId) -> Result<()> {
        let Some(earlier) = self.last_tree()? else {
            self.discard_files()?;
            self.read_tree(tree)?;
            return self.write(Record::Tree, tree.to_string());
        };
        self.write(Record::Tree, tree.to_string())?;
        if self.update_files(earlier, tree).is_err() {
            // Something that a check left is in the way, or the index is damaged. If the cause is
            // another one, it shows again.
            self.discard_files()?;
            return self.check_out_files(tree);
        }
        Ok(())
    }

    fn update_files(&self, earlier: TreeId, tree: TreeId) -> Result<()> {
        self.read_tree(tree)?;
        let status = self.status()?;
        if self.kind != Kind::Agent {
            self.remove_leftovers(&status.ignored)?;
        }
        for path in status.untracked {
            let path = self.root.join(path.as_path());
            files::remove(&path, &self.all.home)?;
            for folder in path.ancestors().skip(1).take_while(|folder| *folder != self.root) {
                if fs::remove_dir(folder).is_err() {
                    break;
                }
            }
        }
        // Python trusts its cache if a file's size and second are the same, as they can be here.
        for path in self.all.source.repo.changed_paths(earlier, tree)? {
            let file = self.root.join(path.as_path());
            if file.extension().is_some_and(|extension| extension == "py") && self.is_plain(&file) {
                files::remove(&file.with_file_name("__pycache__"), &self.all.home)?;
                let _ = fs::remove_dir(file.parent().unwrap_or(&file));
            }
        }
        Ok(())
    }

    /// Whether no link leads a path within the workspace elsewhere.
    pub(super) fn is_plain(&self, file: &std::path::Path) -> bool {
        file.ancestors()
            .skip(1)
            .take_while(|above| *above != self.root)
            .all(|above| !above.is_symlink())
    }

    fn read_tree(&self, tree: TreeId) -> Result<()> {
        self.unlock_index()?;
        let git = self.git();
        git.run(&["read-tree", "--reset", "-u", "--no-recurse-submodules", &tree.to_string()])?;
        if !self.all.source.repo.settings()?.is_on("core.sparsecheckout") {
            return Ok(());
        }
        let needed = self.all.needed.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let is_needed = |file: &RepoPath| {
            file.as_path().ancestors().any(|path| needed.contains(&RepoPath::from_path(path)))
        };
        let mut left_out = Vec::new();
        for line in git.paths(&["ls-files", "-z", "-t"])? {
            let file = line.bytes().strip_prefix(b"S ").map(RepoPath::new);
            left_out.extend(file.filter(is_needed));
        }
        if !left_out.is_empty() {
            let write =
                ["checkout-index", "--force", "--ignore-skip-worktree-bits", "-z", "--stdin"];
            git.input(RepoPath::list(&left_out)).run(&write)?;
        }
        Ok(())
    }

    /// Only the holder of the workspace uses its index, so a lock on it is a killed git's.
    pub(super) fn unlock_index(&self) -> Result<()> {
        files::remove(&self.record_file(Record::Index).with_extension("lock"), &self.all.home)
    }
}
