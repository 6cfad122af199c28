//! Moving the user's checkout along with the base. None of its files is lost.

use std::time::Duration;

use crate::board::Id;
use crate::config::Config;
use crate::error::{IoContext, Result};
use crate::git::{self, CommitId, Repo, RepoPath};
use crate::merge;
use crate::project::Project;
use crate::store::{ChangeSet, Lock, PARENT};
use crate::tree::{self, Overlay, Tree, path};

/// The file that names the commit that the checkout is being moved to.
const FOLLOWING: &str = "pmb-following";

pub struct Checkout<'a> {
    pub(super) project: &'a Project,
    pub(super) repo: &'a Repo,
    /// The branch that was checked out when the run began.
    pub branch: String,
}

impl<'a> Checkout<'a> {
    pub(super) fn new(project: &'a Project, repo: &'a Repo, branch: String) -> Self {
        Self { project, repo, branch }
    }

    pub(super) fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    pub fn head(&self) -> Result<CommitId> {
        self.repo.resolve(&self.reference())
    }

    /// Loops on other workstreams share this checkout and its refs. The lock is not reentrant.
    pub(super) fn lock(&self) -> Result<Lock> {
        let folder = self.repo.common_dir.join("pmb");
        std::fs::create_dir_all(&folder).or_cannot("create", &folder)?;
        Lock::exclusive_within(
            &folder.join("checkout.lock"),
            "pmb loop-worker",
            Duration::from_secs(30 * 60),
        )
    }

    /// Moves the branch forward, and the files with it if it is still checked out. Gives git's words if it cannot.
    pub fn fast_forward(&self, commit: CommitId) -> Result<Option<String>> {
        let _one_at_a_time = self.lock()?;
        let _board = self.project.store().write("pmb loop-worker")?;
        self.fast_forward_locked(commit)
    }

    /// Finishes a fast-forward that a kill cut off after git had written the files. Until then they
    /// look like the user's own edits.
    pub fn finish_interrupted_move(&self) -> Result<()> {
        let file = self.repo.git_dir.join(FOLLOWING);
        let Ok(target) = std::fs::read_to_string(&file) else { return Ok(()) };
        match self.repo.find(&target)? {
            Some(commit) => self.fast_forward(commit).map(drop),
            None => Ok(()),
        }
    }

    /// Adds the board to a sparse checkout's cone, or git would take its files away. Returns whether it did.
    pub fn keep_board_in_cone(&self) -> Result<bool> {
        let settings = self.repo.settings()?;
        if !settings.is_on("core.sparsecheckout") {
            return Ok(false);
        }
        let (git, board) = (self.repo.git(), self.project.board_path());
        let listed = git.run(&["sparse-checkout", "list"])?;
        let covers = |pattern: &str| path::below(&board, pattern.trim_matches('/')).is_some();
        if listed.lines().any(covers) {
            return Ok(false);
        }
        let pattern =
            if settings.is_on("core.sparsecheckoutcone") { board } else { format!("/{board}/") };
        git.may_prompt().run(&["sparse-checkout", "add", &pattern]).map(|_| true)
    }

    /// A file of the board that the user has moved away and that `commit` changes. Git would write
    /// it again without a word, and the item would be there twice.
    fn would_bring_back(&self, head: CommitId, commit: CommitId) -> Result<Option<RepoPath>> {
        let (repo, board) = (self.repo, self.project.board_path());
        for file in repo.changed_paths(head, commit)? {
            if file.is_within(&board)
                && !repo.root.join(file.as_path()).exists()
                && repo.entry(head, &file)?.is_some()
                && repo.entry(commit, &file)?.is_some()
                && self.is_current()?
            {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    fn fast_forward_locked(&self, commit: CommitId) -> Result<Option<String>> {
        let (head, target) = (self.head()?, commit.to_string());
        let record = self.repo.git_dir.join(FOLLOWING);
        if self.repo.contains(head, commit)? {
            let _ = std::fs::remove_file(&record);
            return Ok(None);
        }
        if let Some(file) = self.would_bring_back(head, commit)? {
            return Ok(Some(format!("{file} has changed there, and you have moved or deleted it")));
        }
        // The user's hooks may call pmb, which must not wait for the lock that this one holds.
        let git = self.repo.git().may_prompt().env(PARENT, std::process::id().to_string());
        let output = if self.is_current()? {
            std::fs::write(&record, &target).or_cannot("write", &record)?;
            let merge = [
                "merge",
                "--quiet",
                "--ff-only",
                "--no-autostash",
                "--no-overwrite-ignore",
                &target,
            ];
            let output = git.attempt(&merge)?;
            std::fs::remove_file(&record).or_cannot("remove", &record)?;
            output
        } else {
            // This refuses what is no fast-forward, and a branch that another worktree has checked out.
            let refspec = format!("{target}:{}", self.reference());
            git.attempt(&["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", ".", &refspec])?
        };
        Ok((!self.repo.contains(self.head()?, commit)?).then(|| git::complaint(&output)))
    }

    /// Whether the branch is still checked out.
    pub fn is_current(&self) -> Result<bool> {
        Ok(self.repo.branch()?.as_ref() == Some(&self.branch))
    }

    /// Brings the checkout up to `commit`, which has the board edits that went out in the pull request for `id`.
    /// Edits made since then stay uncommitted.
    pub fn catch_up(&self, config: &Config, id: Id, commit: CommitId) -> Result<Option<String>> {
        let saved = self.saved()?;
        let (reference, is_current) = (saved.sent(id), self.is_current()?);
        let head = self.head()?;
        let Some(sent) = self.repo.tip(&reference)?.filter(|_| is_current) else {
            return self.fast_forward(commit);
        };
        let _one_at_a_time = self.lock()?;
        if !self.repo.contains(commit, head)? {
            // A squash or a rebase has replaced commits of this branch. If all of them went out, they give way.
            let went_out = self.repo.contains(sent, head)?;
            let fork = self.repo.merge_base(commit, head)?.filter(|_| went_out);
            let Some(fork) = fork else {
                return Ok(Some(format!("{} has commits that did not go out", self.branch)));
            };
            saved.keep(id, head)?;
            self.repo.swap_ref(&self.reference(), Some(head), Some(fork))?;
        }
        let writer = self.project.store().write("pmb loop-worker")?;
        let (sent, merged_there) = (self.project.tree_at(sent)?, self.project.tree_at(commit)?);
        let merged = merge::merge(&sent, &merged_there, writer.tree(), config, &[])?;
        if let Some(conflict) = merged.conflicts.first() {
            return Ok(Some(format!("{}: {}", tree::shown(&conflict.path), conflict.reason)));
        }
        let wanted = self.repo.tree(
            self.repo.with_changes(commit, &self.project.board_path(), &merged.changes)?,
            &self.project.board_path(),
        )?;
        let mut files = Overlay::new(writer.tree());
        for file in tree::changed(writer.tree(), &wanted)? {
            match wanted.read(&file)? {
                Some(bytes) => files.write(&file, bytes),
                None => files.remove(&file),
            }
        }
        let changes = ChangeSet::of(&files)?;
        writer.commit(&changes)?;
        // Git leaves a file alone whose index entry is already the one that it would put there.
        self.repo.git().run(&[
            "reset",
            "--quiet",
            &commit.to_string(),
            "--",
            &RepoPath::new(self.project.board_path()).pathspec().to_string(),
        ])?;
        let complaint = self.fast_forward_locked(commit)?;
        self.repo.delete_ref(&reference).map(|()| complaint)
    }
}
