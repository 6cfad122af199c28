//! Refs, remotes and worktrees.

use std::path::{Path, PathBuf};

use super::{CommitId, Repo, TreeId, locks, optional};
use crate::error::{Error, Result};

/// A branch of a remote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upstream {
    pub remote: String,
    /// The branch's name on the remote.
    pub branch: String,
}

impl Upstream {
    /// The ref that holds a branch of this remote as of the last fetch.
    pub fn tracking(&self, branch: &str) -> String {
        tracking(&self.remote, branch)
    }
}

/// The ref that holds a remote's branch as of the last fetch.
pub fn tracking(remote: &str, branch: &str) -> String {
    format!("refs/remotes/{remote}/{branch}")
}

impl Repo {
    /// The commit that a full ref name points at.
    pub fn tip(&self, reference: &str) -> Result<Option<CommitId>> {
        Ok(optional(self.raw().refname_to_id(reference))?.map(CommitId))
    }

    /// The checked-out commit; `None` before the first one.
    pub fn head(&self) -> Result<Option<CommitId>> {
        self.tip("HEAD")
    }

    /// The tree that git made in its last merge, before anybody resolved a conflict.
    pub fn auto_merge(&self) -> Result<Option<TreeId>> {
        Ok(optional(self.raw().refname_to_id("AUTO_MERGE"))?.map(TreeId))
    }

    /// The commit that a revision names, if it names one that this clone has.
    pub fn find(&self, revision: &str) -> Result<Option<CommitId>> {
        use git2::ErrorCode::{Ambiguous, InvalidSpec, NotFound, Peel, UnbornBranch};
        let repository = self.raw();
        match repository.revparse_single(revision).and_then(|object| object.peel_to_commit()) {
            Ok(commit) => Ok(Some(CommitId(commit.id()))),
            Err(cause)
                if [Ambiguous, InvalidSpec, NotFound, Peel, UnbornBranch]
                    .contains(&cause.code()) =>
            {
                Ok(None)
            }
            Err(cause) => Err(cause.into()),
        }
    }

    /// The commit that a person's revision names.
    pub fn resolve(&self, revision: &str) -> Result<CommitId> {
        let unknown = |cause: String| {
            Error::input("bad-revision", format!("`{revision}` names no commit{cause}")).hint(
                "give a branch, tag or commit that this clone has; a shallow clone may need \
                 `git fetch --unshallow`",
            )
        };
        let found = self.find(revision).map_err(|error| unknown(format!(" ({error})")))?;
        found.ok_or_else(|| unknown(String::new()))
    }

    /// The checked-out branch; `None` if HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        branch_of(&self.raw())
    }

    /// Whether any of the repository's working trees is on this branch.
    pub fn is_checked_out(&self, branch: &str) -> Result<bool> {
        for top in self.worktrees()? {
            // A worktree whose folder is gone has nobody working in it.
            let Some(worktree) = optional(git2::Repository::open(top))? else { continue };
            if branch_of(&worktree)?.as_deref() == Some(branch) {
                return Ok(true);
            }
        }
        Ok(self.branch()?.as_deref() == Some(branch))
    }

    /// A branch's upstream; failing that, its namesake on `origin` or on the only remote.
    pub fn upstream(&self, branch: &str) -> Result<Option<Upstream>> {
        let remotes = self.remotes()?;
        let configured = self.own_setting(&format!("branch.{branch}.remote"))?;
        if let Some(remote) = configured.filter(|remote| remotes.contains(remote)) {
            let merge = self.own_setting(&format!("branch.{branch}.merge"))?;
            let name = merge.as_deref().and_then(|merge| merge.strip_prefix("refs/heads/"));
            return Ok(Some(Upstream { remote, branch: name.unwrap_or(branch).to_owned() }));
        }
        let usual = remotes.iter().find(|remote| *remote == "origin" || remotes.len() == 1);
        Ok(usual.map(|remote| Upstream { remote: remote.clone(), branch: branch.to_owned() }))
    }

    /// Where a plain `git push` of a branch goes. In a fork that is not where it pulls from.
    pub fn push_target(&self, branch: &str) -> Result<Option<Upstream>> {
        let upstream = self.upstream(branch)?;
        let own = self.own_setting(&format!("branch.{branch}.pushRemote"))?;
        let chosen = own.or(self.own_setting("remote.pushDefault")?);
        let Some(remote) = chosen.or(upstream.as_ref().map(|it| it.remote.clone())) else {
            return Ok(None);
        };
        let is_current = self.own_setting("push.default")?.as_deref() == Some("current");
        let upstream = upstream.filter(|upstream| upstream.remote == remote && !is_current);
        Ok(upstream.or(Some(Upstream { remote, branch: branch.to_owned() })))
    }

    pub fn remotes(&self) -> Result<Vec<String>> {
        Ok(self.raw().remotes()?.iter().flatten().map(String::from).collect())
    }

    pub fn remote_url(&self, remote: &str) -> Result<Option<String>> {
        self.own_setting(&format!("remote.{remote}.url"))
    }

    /// A setting of a branch, a remote or a push. It is read in this process, so the board's
    /// commands need not start git to ask. For any other, use [`Self::settings`].
    fn own_setting(&self, key: &str) -> Result<Option<String>> {
        optional(self.raw().config()?.get_string(key))
    }

    /// The refs that match a glob, each with what it points at. Symbolic refs are left out.
    pub fn refs(&self, glob: &str) -> Result<Vec<(String, CommitId)>> {
        let repository = self.raw();
        let mut refs = Vec::new();
        for reference in repository.references_glob(glob)? {
            let reference = reference?;
            if let Some(target) = reference.target() {
                let name = String::from_utf8_lossy(reference.name_bytes()).into_owned();
                refs.push((name, CommitId(target)));
            }
        }
        Ok(refs)
    }

    /// The ref that a symbolic ref, such as `refs/remotes/origin/HEAD`, stands for.
    pub fn symbolic_target(&self, name: &str) -> Result<Option<String>> {
        let repository = self.raw();
        let Some(reference) = optional(repository.find_reference(name))? else { return Ok(None) };
        Ok(reference
            .symbolic_target_bytes()
            .map(|target| String::from_utf8_lossy(target).into_owned()))
    }

    /// Every entry of the stash, and each commit that was left on a detached HEAD.
    pub fn commits_off_branches(&self) -> Result<Vec<CommitId>> {
        let repository = self.raw();
        let mut commits = Vec::new();
        if optional(repository.find_reference("refs/stash"))?.is_some() {
            commits.extend(
                repository.reflog("refs/stash")?.iter().map(|entry| CommitId(entry.id_new())),
            );
        }
        for entry in repository.reflog("HEAD")?.iter() {
            if entry.message_bytes().unwrap_or_default().starts_with(b"checkout: ")
                && !entry.id_old().is_zero()
            {
                commits.push(CommitId(entry.id_old()));
            }
        }
        Ok(commits)
    }

    /// From where to where a ref last moved, newest first, as far as git has logged that.
    pub fn moves_of(&self, reference: &str) -> Result<Vec<(CommitId, CommitId)>> {
        const MOST: usize = 200;
        let raw = self.raw();
        let log = raw.reflog(reference)?;
        let moves = log.iter().take(MOST).filter(|entry| !entry.id_old().is_zero());
        Ok(moves.map(|entry| (CommitId(entry.id_old()), CommitId(entry.id_new()))).collect())
    }

    /// The top of every working tree, this one included.
    pub fn worktrees(&self) -> Result<Vec<PathBuf>> {
        let repository = self.raw();
        let main = self.common_dir.parent().filter(|_| self.common_dir.ends_with(".git"));
        let mut tops = Vec::from_iter(main.map(Path::to_owned));
        for name in repository.worktrees()?.iter().flatten() {
            // Git passes over an entry that is only half there, too.
            tops.extend(repository.find_worktree(name).map(|worktree| worktree.path().to_owned()));
        }
        Ok(tops)
    }

    /// Git moves the ref, not libgit2: a child finishes even if pmb is killed, and leaves no lock.
    pub fn set_ref(&self, name: &str, commit: CommitId) -> Result<()> {
        self.git().run(&["update-ref", name, &commit.to_string()]).map(drop)
    }

    /// Moves or deletes a ref, but only if it is still at `expected`. `None` stands for no such ref.
    pub fn swap_ref(
        &self,
        name: &str,
        expected: Option<CommitId>,
        new: Option<CommitId>,
    ) -> Result<()> {
        let expected = expected.map(|commit| commit.to_string());
        match (new, expected) {
            (Some(new), expected) => {
                let expected = expected.unwrap_or_default();
                self.git().run(&["update-ref", name, &new.to_string(), &expected]).map(drop)
            }
            (None, Some(expected)) => {
                self.git().run(&["update-ref", "-d", name, &expected]).map(drop)
            }
            (None, None) => Ok(()),
        }
    }

    pub fn delete_ref(&self, name: &str) -> Result<()> {
        self.swap_ref(name, self.tip(name)?, None)
    }

    /// Removes the lock that a killed git left on a reftable. Git's message does not name that file.
    pub fn unlock_reftable(&self) {
        for dir in [&self.common_dir, &self.git_dir] {
            locks::remove_if_stale(&dir.join("reftable/tables.list.lock"));
        }
    }
}

fn branch_of(repository: &git2::Repository) -> Result<Option<String>> {
    let head = repository.find_reference("HEAD")?;
    let target = String::from_utf8_lossy(head.symbolic_target_bytes().unwrap_or_default());
    Ok(target.strip_prefix("refs/heads/").map(String::from))
}
