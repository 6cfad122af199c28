//! The workspaces of the commands that are no loop.

use std::fmt::{self, Display};

use super::Project;
use crate::config::Config;
use crate::error::Result;
use crate::git::CommitId;
use crate::proof::Prover;
use crate::verify::Listener;
use crate::workspace::{Home, Kind, Source, Workspaces};

/// A command that has workspaces of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Brainstorm,
    Doctor,
    /// `pmb diff --verify`.
    Recheck,
    /// `pmb prove` and `pmb pm done`, which keep theirs for the next time.
    Prove,
}

impl Tool {
    pub const ALL: [Self; 4] = [Self::Brainstorm, Self::Doctor, Self::Recheck, Self::Prove];
}

impl Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Brainstorm => "brainstorm",
            Self::Doctor => "doctor",
            Self::Recheck => "recheck",
            Self::Prove => "prove",
        })
    }
}

impl Project {
    /// The project as workspaces are made from it.
    pub fn source(&self) -> Result<Source> {
        Ok(Source {
            repo: self.require_repo()?.clone(),
            prefix: self.prefix(),
            state_dir: self.state_dir()?,
            branch_prefix: self.branch_prefix(),
        })
    }

    pub fn prover<'a>(
        &self,
        tool: Tool,
        config: &Config,
        listener: Listener<'a>,
    ) -> Result<Prover<'a>> {
        crate::process::watch_interrupts();
        let source = self.source()?;
        let home = Home::of(&source)?;
        let workspaces = Workspaces::new(source, home, tool, config, listener);
        if tool == Tool::Prove {
            workspaces.ledger.end_orphans()?;
            return Ok(Prover::new(workspaces, Kind::Check));
        }
        workspaces.remove_abandoned()?;
        Ok(Prover::new(workspaces, Kind::Throwaway))
    }

    /// A commit on top of HEAD that has the files below `folder` as `git add --all` would stage
    /// them. It is on no branch, and the user's index stays as it is.
    pub fn commit_of_working_tree(&self, folder: &str) -> Result<CommitId> {
        let repo = self.require_repo()?;
        let head = repo.resolve("HEAD")?;
        let tree = repo.with_uncommitted(&repo.uncommitted(folder)?)?;
        if tree == repo.tree_id(head)? {
            return Ok(head);
        }
        repo.private_commit(tree, &[head], "The working tree")
    }
}
