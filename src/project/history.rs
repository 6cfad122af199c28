//! The project within its repository: other versions of its board, and where pmb keeps its own state.

use std::collections::HashSet;
use std::path::PathBuf;

use super::Project;
use crate::config::ShipMode;
use crate::error::{Error, Result};
use crate::git::{self, BRANCH_PREFIX, CommitId, GitTree, Repo, Treeish};
use crate::runs::Runs;
use crate::text;
use crate::tree::{BOARD, Folder, LOCAL, Tree, path};

/// What the folders of the linked worktrees that pmb 0.1.0 made start with.
const OWN_WORKTREE: &str = "pmb-loop-";

impl Project {
    /// `None` outside git.
    pub fn repo(&self) -> Result<Option<&Repo>> {
        self.repo
            .get_or_init(|| Repo::discover(&self.dir))
            .as_ref()
            .map(Option::as_ref)
            .map_err(Error::clone)
    }

    pub fn require_repo(&self) -> Result<&Repo> {
        self.repo()?.ok_or_else(|| {
            Error::input(
                "no-repository",
                format!("{} is not in a git repository", self.dir.display()),
            )
            .hint("run `git init`, and commit once")
        })
    }

    /// The project folder's path within the repository; empty if it is the top.
    pub fn prefix(&self) -> String {
        let top = git::top_of(&self.dir).unwrap_or(&self.dir);
        self.dir
            .strip_prefix(top)
            .map(|prefix| prefix.to_string_lossy().into_owned())
            .unwrap_or_default()
    }

    /// The board's path within the repository.
    pub fn board_path(&self) -> String {
        path::join(&self.prefix(), BOARD)
    }

    /// The board as a commit or a tree has it.
    pub fn tree_at(&self, treeish: impl Into<Treeish>) -> Result<GitTree> {
        self.require_repo()?.tree(treeish, &self.board_path())
    }

    /// `None` outside git, and before the first commit.
    pub fn head(&self) -> Result<Option<CommitId>> {
        self.repo()?.map_or(Ok(None), Repo::head)
    }

    /// The commit that the checked-out branch's upstream had at the last fetch. In a fork, that is where its work ships to.
    pub fn upstream_tip(&self) -> Result<Option<CommitId>> {
        let Some(repo) = self.repo()? else { return Ok(None) };
        let Some(branch) = repo.branch()? else { return Ok(None) };
        let (pulled, pushed) = (repo.upstream(&branch)?, repo.push_target(&branch)?);
        let opens_pulls = || self.config().is_ok_and(|config| config.ship == ShipMode::Pr);
        match if pulled == pushed || opens_pulls() { pulled } else { pushed } {
            Some(upstream) => repo.tip(&upstream.tracking(&upstream.branch)),
            None => Ok(None),
        }
    }

    /// What this board's milestone branches start with: `pmb/`, and the project's folder if that is not the top.
    pub fn branch_prefix(&self) -> String {
        let folder = self.prefix().replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        if folder.is_empty() {
            BRANCH_PREFIX.to_owned()
        } else {
            format!(
                "{BRANCH_PREFIX}{}-{}/",
                folder.trim_matches('-'),
                &text::digest(self.prefix())[..4]
            )
        }
    }

    /// The folder for run records, proposals and the like. All worktrees share it, and deleting it loses no fact of the board.
    pub fn state_dir(&self) -> Result<PathBuf> {
        let plain_git = self.dir.join(".git");
        let common_dir = if plain_git.join("HEAD").is_file() {
            Some(plain_git)
        } else {
            self.repo()?.map(|repo| repo.common_dir.clone())
        };
        Ok(common_dir.map_or_else(
            || self.store.root().join(LOCAL),
            |dir| dir.join(self.branch_prefix().trim_end_matches('/')),
        ))
    }

    pub fn runs(&self) -> Result<Runs> {
        Ok(Runs::new(self.state_dir()?))
    }

    /// The board in sibling worktrees, on milestone branches and upstream.
    pub(super) fn other_copies(&self) -> Result<Vec<Box<dyn Tree>>> {
        let Some(repo) = self.repo()? else { return Ok(Vec::new()) };
        let board = self.board_path();
        let siblings = repo
            .worktrees()?
            .into_iter()
            .filter(|top| {
                !top.file_name()
                    .is_some_and(|name| name.to_string_lossy().starts_with(OWN_WORKTREE))
            })
            .map(|top| top.join(&board))
            .filter(|folder| folder != self.store.root() && !folder.is_symlink());
        let mut copies: Vec<Box<dyn Tree>> =
            siblings.map(|folder| Box::new(Folder::new(folder)) as Box<dyn Tree>).collect();
        let branches = repo.refs(&format!("refs/*/{}*", self.branch_prefix()))?;
        let mut tips: Vec<CommitId> = branches.into_iter().map(|(_, tip)| tip).collect();
        tips.extend(self.upstream_tip()?);
        for remote in repo.remotes()? {
            tips.extend(repo.tip(&format!("refs/remotes/{remote}/HEAD"))?);
        }
        let mut seen = HashSet::new();
        for tip in tips {
            if repo.entry(tip, &board)?.is_some_and(|tree| seen.insert(tree)) {
                copies.push(Box::new(repo.tree(tip, &board)?));
            }
        }
        Ok(copies)
    }
}
