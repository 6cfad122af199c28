//! The repository that workspaces are made from.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{IoContext, Result};
use crate::git::{Repo, RepoPath, TreeId, Treeish};
use crate::process;
use crate::store::Lock;
use crate::tree::{BOARD, path};

/// A project within its repository.
#[derive(Clone)]
pub struct Source {
    pub repo: Repo,
    /// The project folder's path within the repository; empty if it is the top.
    pub prefix: String,
    /// Where pmb keeps its own state for the project.
    pub state_dir: PathBuf,
    /// What the project's milestone branches start with.
    pub branch_prefix: String,
}

#[derive(Serialize, Deserialize)]
struct Identity {
    key: String,
    /// The state folder in which it was last seen.
    location: String,
}

impl Source {
    /// The project's folder in the user's checkout.
    pub fn project_dir(&self) -> PathBuf {
        self.repo.root.join(&self.prefix).components().collect()
    }

    pub fn board_path(&self) -> String {
        path::join(&self.prefix, BOARD)
    }

    /// A tree without the board: what the checks judge.
    pub fn code(&self, treeish: impl Into<Treeish>) -> Result<TreeId> {
        self.repo.without(treeish, &self.board_path())
    }

    /// A path as the project's globs and messages have it: from the project folder.
    pub fn relative(&self, file: &RepoPath) -> String {
        path::relative(&self.board_path(), &file.text())
    }

    /// A path from the project folder as the repository has it.
    pub fn resolve(&self, relative: &str) -> String {
        path::resolve(&self.board_path(), relative)
    }

    /// The files outside the board that differ.
    pub fn changed(
        &self,
        old: impl Into<Treeish>,
        new: impl Into<Treeish>,
    ) -> Result<Vec<RepoPath>> {
        self.repo.changed_paths(self.code(old)?, self.code(new)?)
    }

    /// Names this clone. The name stays when the checkout is moved, and a copy gets another.
    pub fn identity(&self) -> Result<String> {
        let read = |folder: &std::path::Path| -> Result<Option<Identity>> {
            Ok(serde_json::from_slice(&super::read_if_there(&folder.join("identity"))?).ok())
        };
        let location = self.state_dir.to_string_lossy().into_owned();
        process::private::ensure(&self.state_dir)?;
        let _one_at_a_time = Lock::exclusive(&self.state_dir.join("identity.lock"), "pmb")?;
        let key = match read(&self.state_dir)? {
            Some(known) if known.location == location => return Ok(known.key),
            Some(known) => match read(known.location.as_ref())? {
                Some(original) if original.key == known.key => process::token(),
                _ => known.key,
            },
            // pmb 0.1.0 named a clone after its place. Its leases and its worktrees have that name.
            None if self.state_dir.join("owner").exists() => location.clone(),
            None => process::token(),
        };
        let file = self.state_dir.join("identity");
        let identity = serde_json::json!(Identity { key: key.clone(), location });
        fs::write(&file, identity.to_string()).or_cannot("write", &file)?;
        Ok(key)
    }
}
