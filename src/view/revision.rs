//! The board as a commit has it, and the branches that have one of their own.

use serde::Serialize;

use crate::board::Board;
use crate::error::Result;
use crate::git::{CommitId, GitTree};
use crate::project::Project;

/// A repository can have thousands of branches, and each costs a walk through history.
const MOST_BRANCHES: usize = 200;

pub struct Revision {
    pub commit: CommitId,
    tree: GitTree,
}

impl Revision {
    /// `name` is a branch, a tag or a commit, as git reads it.
    pub fn open(project: &Project, name: &str) -> Result<Self> {
        let commit = project.require_repo()?.resolve(name)?;
        Ok(Self { commit, tree: project.tree_at(commit)? })
    }

    pub fn board(&self, project: &Project) -> Board<'_> {
        project.board(&self.tree)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Branch {
    /// Such as `main` or `origin/pmb/w1/m2`.
    pub name: String,
    /// The subject of its last commit.
    pub subject: String,
    /// Whether it has changed the board since it parted from `HEAD`.
    pub changes_board: bool,
}

/// Milestone branches first. A remote's branch is left out if the local one is the same.
pub fn branches(project: &Project) -> Result<Vec<Branch>> {
    let repo = project.require_repo()?;
    let mut found: Vec<(String, CommitId)> = Vec::new();
    for (name, tip) in repo.refs("refs/heads/*")? {
        found.push((name.trim_start_matches("refs/heads/").to_owned(), tip));
    }
    for (name, tip) in repo.refs("refs/remotes/*")? {
        let name = name.trim_start_matches("refs/remotes/");
        let (_, local) = name.split_once('/').unwrap_or_default();
        if repo.tip(&format!("refs/heads/{local}"))? != Some(tip) {
            found.push((name.to_owned(), tip));
        }
    }
    let prefix = project.branch_prefix();
    found.sort_by_key(|(name, _)| !name.contains(&prefix));
    found.truncate(MOST_BRANCHES);

    let (head, board) = (repo.head()?, project.board_path());
    let mut branches = Vec::new();
    for (name, tip) in found {
        let changes_board = match head.map_or(Ok(None), |head| repo.merge_base(head, tip))? {
            Some(fork) => repo.entry(fork, &board)? != repo.entry(tip, &board)?,
            None => false,
        };
        let subject = repo.commit(tip)?.subject().to_owned();
        branches.push(Branch { name, subject, changes_board });
    }
    Ok(branches)
}
