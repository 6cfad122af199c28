//! What an agent leaves beside the workspace's files: in its stash, on other branches, in other worktrees.

use std::fs;

use super::{Saved, Workspace};
use crate::board::Id;
use crate::error::{IoContext, Result};
use crate::git::Repo;

impl Workspace<'_> {
    /// Saves all of it, since the next checkout writes the workspace's `.git` anew.
    pub(super) fn save_side_work(&self, item: Id) -> Result<()> {
        let git_dir = self.root.join(".git");
        if !git_dir.join("logs").exists() && !git_dir.join("worktrees").exists() {
            return Ok(());
        }
        // A repository that an agent has damaged holds nothing that can be read.
        if let Ok(own) = Repo::open(&self.root) {
            self.save_commits(&own, item)?;
        }
        let beside = self.root.parent().unwrap_or(&self.root);
        for entry in fs::read_dir(beside).or_cannot("read", beside)? {
            let folder = entry.or_cannot("read", beside)?.path();
            if folder != self.root && !folder.is_symlink() && folder.join(".git").exists() {
                let aside = self.all.home.put_aside(&folder)?;
                self.all.notice(format!(
                    "another checkout that {item} made is kept in {}",
                    aside.display()
                ));
            }
        }
        Ok(())
    }

    fn save_commits(&self, own: &Repo, item: Id) -> Result<()> {
        let repo = &self.all.source.repo;
        let head = own.head()?;
        let mut commits = own.commits_off_branches()?;
        commits.extend(own.refs("refs/heads/*")?.into_iter().map(|(_, tip)| tip));
        for commit in commits {
            if repo.find(&commit.to_string())?.is_some()
                || head.map_or(Ok(false), |head| own.contains(head, commit))?
            {
                continue;
            }
            let saved = Saved::of(&self.all.source).name(item, commit);
            let fetch = [
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
            ];
            let from = [self.root.as_os_str().to_owned(), format!("{commit}:{saved}").into()];
            // Only the second version of the protocol hands over a commit that no ref names.
            let git = repo.git().set("protocol.file.allow=always").set("protocol.version=2");
            git.run(&[&fetch.map(Into::into)[..], &from].concat())?;
            self.all.notice(format!(
                "what {item} left in its stash or on another branch is kept in {saved}"
            ));
        }
        Ok(())
    }
}
