//! What git is in the middle of, or has just done, and which of its sides is upstream.

use std::path::PathBuf;

use serde::Serialize;

use crate::error::{Error, IoContext, Result};
use crate::git::{CommitId, Repo, TreeId};

const ASKED: &str = "pmb-asked";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Merge,
    Rebase,
    CherryPick,
    /// A merge or rebase that git has completed.
    Finished,
}

impl Operation {
    /// The command that goes on once all is resolved.
    pub fn next(self) -> &'static str {
        match self {
            Self::Merge | Self::Finished => "git commit",
            Self::Rebase => "git rebase --continue",
            Self::CherryPick => "git cherry-pick --continue",
        }
    }
}

pub struct Situation {
    pub operation: Operation,
    /// `None` if the sides share no history.
    pub ancestor: Option<CommitId>,
    pub upstream: CommitId,
    pub local: CommitId,
    /// The tree that git made of them, markers and all, before anyone touched it.
    pub left_by_git: TreeId,
    /// Whether upstream is what git calls ours.
    pub ours_is_upstream: bool,
}

/// A file in this worktree's own part of `.git`.
pub fn git_file(repo: &Repo, name: &str) -> PathBuf {
    repo.git_dir.join(name)
}

impl Situation {
    /// `trunks` are the names of what counts as upstream, the most telling first.
    pub fn find(repo: &Repo, trunks: &[String]) -> Result<Option<Self>> {
        let Some(head) = repo.head()? else { return Ok(None) };
        let is_rebasing =
            ["rebase-merge", "rebase-apply"].iter().any(|name| git_file(repo, name).exists());
        let merging = std::fs::read_to_string(git_file(repo, "MERGE_HEAD")).unwrap_or_default();
        match merging.lines().collect::<Vec<_>>().as_slice() {
            [] => {}
            [other] => {
                return Self::of_merge(
                    repo,
                    Operation::Merge,
                    [head, repo.resolve(other)?],
                    trunks,
                )
                .map(Some);
            }
            _ => {
                return Err(Error::input("cannot-resolve", "this merge has more than two sides")
                    .hint("run `git merge --abort`, and merge one branch at a time"));
            }
        }
        let rebased = repo
            .tip("REBASE_HEAD")?
            .filter(|_| is_rebasing)
            .map(|commit| (Operation::Rebase, commit));
        let picked =
            rebased.or(repo.tip("CHERRY_PICK_HEAD")?.map(|commit| (Operation::CherryPick, commit)));
        let has_conflicts = !repo.unmerged()?.is_empty();
        // A rebase that stopped to let a commit be edited has made that commit already.
        if let Some((operation, local)) =
            picked.filter(|_| !git_file(repo, "rebase-merge/amend").exists() || has_conflicts)
        {
            let ancestor = repo.first_parent(local)?;
            let left_by_git = auto_merge(repo)?;
            return Ok(Some(Self {
                operation,
                ancestor,
                upstream: head,
                local,
                left_by_git,
                ours_is_upstream: true,
            }));
        }
        if has_conflicts {
            return Err(Error::input(
                "cannot-resolve",
                "git has conflicts, but not from a merge, rebase or cherry-pick",
            )
            .hint("resolve them by hand, and then run `pmb check --fix`"));
        }
        match repo.commit(head)?.parents.as_slice() {
            [ours, theirs] => {
                Self::of_merge(repo, Operation::Finished, [*ours, *theirs], trunks).map(Some)
            }
            _ => Self::of_finished_rebase(repo, head),
        }
    }

    /// The files that an earlier run put conflict markers in, since git last tried this very merge.
    pub fn asked(&self, repo: &Repo) -> Vec<String> {
        let modified = |name| git_file(repo, name).metadata().and_then(|file| file.modified()).ok();
        let is_fresh =
            self.operation == Operation::Finished || modified(ASKED) >= modified("AUTO_MERGE");
        let record = std::fs::read_to_string(git_file(repo, ASKED)).unwrap_or_default();
        let files = record.strip_prefix(&self.key()).filter(|_| is_fresh);
        files.unwrap_or_default().split_terminator('\0').map(String::from).collect()
    }

    pub fn note_asked<'f>(
        &self,
        repo: &Repo,
        files: impl Iterator<Item = &'f String>,
    ) -> Result<()> {
        let (record, files) =
            (git_file(repo, ASKED), files.map(|file| format!("{file}\0")).collect::<String>());
        std::fs::write(&record, self.key() + &files).or_cannot("write", &record)
    }

    fn key(&self) -> String {
        format!("{} {}\n", self.upstream, self.local)
    }

    fn of_merge(
        repo: &Repo,
        operation: Operation,
        [ours, theirs]: [CommitId; 2],
        trunks: &[String],
    ) -> Result<Self> {
        // A trunk tells the sides apart if one has commits of it that the other lacks.
        let is_ahead = |trunk, side, other| match repo.merge_base(trunk, side)? {
            Some(base) => repo.contains(other, base).map(|has_it| !has_it),
            None => Ok(false),
        };
        let mut ours_is_upstream = true;
        for name in trunks {
            let Some(trunk) = repo.find(name)? else { continue };
            let we_are = is_ahead(trunk, ours, theirs)?;
            if we_are != is_ahead(trunk, theirs, ours)? {
                ours_is_upstream = we_are;
                break;
            }
        }
        let (upstream, local) = if ours_is_upstream { (ours, theirs) } else { (theirs, ours) };
        let left_by_git = match auto_merge(repo) {
            Ok(tree) if operation == Operation::Merge => tree,
            _ => repo.merge_tree(ours, theirs)?.tree,
        };
        Ok(Self {
            operation,
            ancestor: repo.merge_base(ours, theirs)?,
            upstream,
            local,
            left_by_git,
            ours_is_upstream,
        })
    }

    /// A rebase that replayed every commit and never stopped. Any other may have left commits out on purpose.
    fn of_finished_rebase(repo: &Repo, head: CommitId) -> Result<Option<Self>> {
        let Some((local, upstream, picks)) = repo.last_rebase()? else { return Ok(None) };
        let ancestor = repo.first_parents(local).nth(picks).transpose()?.map(|commit| commit.id);
        if ancestor != repo.merge_base(local, upstream)? {
            return Ok(None);
        }
        let (operation, left_by_git) = (Operation::Finished, repo.tree_id(head)?);
        Ok(Some(Self { operation, ancestor, upstream, local, left_by_git, ours_is_upstream: true }))
    }
}

fn auto_merge(repo: &Repo) -> Result<TreeId> {
    // The older way to rebase works from patches, which cannot be renumbered.
    repo.auto_merge()?.filter(|_| !git_file(repo, "rebase-apply").exists()).ok_or_else(|| {
        Error::input("cannot-resolve", "git kept no record of its own merge, so its work cannot be told from yours")
            .hint("abort, and start again with git 2.38 or later and its default strategy (`git rebase --merge`)")
    })
}
