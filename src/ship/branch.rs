//! A milestone's branch, and the lease on it.
//!
//! Every commit there names the owner's token, and every push states the commit that it expects,
//! so a racer or a replaced owner is refused by the remote itself.

use std::collections::HashSet;
use std::fs;
use std::time::{Duration, Instant};

use super::base::Fenced;
use super::local::Local;
use super::{Advanced, Base};
use crate::board::Id;
use crate::config::ShipMode;
use crate::error::{Error, IoContext, Result};
use crate::git::{Commit, CommitId, Treeish};
use crate::project::{LEASE_TRAILER, MilestoneBranch, RELEASED};
use crate::workspace::Saved;
use crate::{process, text};

pub struct Branch<'a> {
    base: &'a Base<'a>,
    pub id: Id,
    pub name: String,
    pub tip: CommitId,
    /// What the remote is known to hold.
    pushed: Option<CommitId>,
    local: Local<'a>,
    token: String,
    renewed: Instant,
    held: bool,
}

/// What came of asking for a lease.
pub enum Taken<'a> {
    Ours(Box<Branch<'a>>),
    /// By this holder.
    Held(String),
    /// The remote changed meanwhile; look again.
    Raced,
}

impl<'a> Branch<'a> {
    /// Takes the lease on a milestone or note as of the last fetch. A new branch starts at `start`.
    pub fn take(base: &'a Base<'a>, id: Id, start: CommitId, lease: Duration) -> Result<Taken<'a>> {
        let (name, token) = (base.branch_of(id), own_token(base)?);
        let pushed = base.remote_tip(&name)?;
        if let Some(holder) = Self::holder(base, id, lease)? {
            return Ok(Taken::Held(holder));
        }
        // Another loop of this clone may have fetched between the two looks.
        if base.remote_tip(&name)? != pushed {
            return Ok(Taken::Raced);
        }
        let tip = Self::latest(base, id)?.unwrap_or(start);
        let local = Local::of(base, id)?;
        let mut branch =
            Self { base, id, name, tip, pushed, local, token, renewed: Instant::now(), held: true };
        let claim = branch.next_commit(tip, None, &format!("chore(pm): take {id}"))?;
        if let Some(complaint) = base.push(None, Some(branch.fenced(Some(claim))))? {
            base.fetch()?;
            let now = base.remote_tip(&branch.name)?;
            if now != Some(claim)
                && (now != pushed
                    || complaint.contains("stale info")
                    || complaint.contains("cannot lock ref"))
            {
                return Ok(Taken::Raced);
            }
            if now != Some(claim) {
                let message = format!(
                    "the remote refused the branch {}, so nothing was started:\n{complaint}",
                    branch.name
                );
                return Err(Error::person("push-refused", message)
                    .hint("let this clone push pmb/* branches, or use --ship local"));
            }
        }
        branch.move_to(claim)?;
        branch.pushed = base.upstream.as_ref().map(|_| claim);
        Ok(Taken::Ours(Box::new(branch)))
    }

    /// The commit that work on `id` would go on from, if there is a branch for it.
    pub fn latest(base: &Base, id: Id) -> Result<Option<CommitId>> {
        let remote = base.remote_tip(&base.branch_of(id))?;
        Ok(match (Local::of(base, id)?.latest()?, remote) {
            (Some(local), Some(remote)) if !base.repo.contains(local, remote)? => Some(remote),
            (local, remote) => local.or(remote),
        })
    }

    /// Removes the branch of something that is done on the base, after saving its commits. Another clone's live lease stays.
    pub fn retire(base: &Base, id: Id, lease: Duration) -> Result<()> {
        let name = base.branch_of(id);
        if Self::holder(base, id, lease)?.is_some() {
            return Ok(());
        }
        if let Some(remote) = base.remote_tip(&name)? {
            Saved::of(&base.project.source()?).keep(id, remote)?;
            base.push(None, Some(Fenced { branch: &name, expected: Some(remote), new: None }))?;
        }
        Local::of(base, id)?.delete(None)
    }

    /// What the user should hear about the local branch, once each.
    pub fn notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.local.notices)
    }

    /// Who else holds the lease, unless it has gone silent.
    fn holder(base: &Base, id: Id, lease: Duration) -> Result<Option<String>> {
        let name = base.branch_of(id);
        let Some(tip) = base.remote_tip(&name)? else { return Ok(None) };
        let (theirs, token) = (MilestoneBranch::at(base.repo, id, name, tip)?, own_token(base)?);
        let silent = theirs.is_silent(lease);
        Ok(theirs.holder.filter(|_| theirs.token != Some(token) && !silent))
    }

    fn fenced(&self, new: Option<CommitId>) -> Fenced<'_> {
        Fenced { branch: &self.name, expected: self.pushed, new }
    }

    fn next_commit(
        &self,
        tree: impl Into<Treeish>,
        merged: Option<CommitId>,
        message: &str,
    ) -> Result<CommitId> {
        let token = if self.held { &self.token } else { RELEASED };
        let has_trailers =
            message.rsplit_once("\n\n").is_some_and(|(_, last)| last.starts_with("Pmb-"));
        let message = format!(
            "{message}{}{LEASE_TRAILER}: {token}",
            if has_trailers { "\n" } else { "\n\n" }
        );
        self.base.repo.commit_tree(
            tree,
            &[Some(self.tip), merged].into_iter().flatten().collect::<Vec<_>>(),
            &message,
        )
    }

    fn move_to(&mut self, commit: CommitId) -> Result<()> {
        self.local.move_to(commit)?;
        self.tip = commit;
        Ok(())
    }

    /// Adds a commit here. `merged` is its second parent.
    pub fn commit(
        &mut self,
        tree: impl Into<Treeish>,
        merged: Option<CommitId>,
        message: &str,
    ) -> Result<()> {
        self.move_to(self.next_commit(tree, merged, message)?)
    }

    /// Pushes what is new. If the remote is only out of reach, that gives git's words and the work goes on; a lost lease is an error.
    pub fn publish(&mut self) -> Result<Option<String>> {
        if self.base.upstream.is_none() || self.pushed == Some(self.tip) {
            return Ok(None);
        }
        self.renewed = Instant::now();
        let Some(complaint) = self.base.push(None, Some(self.fenced(Some(self.tip))))? else {
            self.pushed = Some(self.tip);
            return Ok(None);
        };
        if self.base.fetch().is_ok() {
            self.confirm()?;
        }
        Ok((self.pushed != Some(self.tip)).then_some(complaint))
    }

    /// Learns from the last fetch what the remote holds, and fails if that is no commit of ours.
    pub fn confirm(&mut self) -> Result<()> {
        let (repo, remote) = (self.base.repo, self.base.remote_tip(&self.name)?);
        if remote == self.pushed {
            return Ok(());
        }
        if let Some(remote) = remote
            && repo.contains(self.tip, remote)?
        {
            // Another loop's slow fetch can leave an older commit in the tracking ref.
            if !self.pushed.map_or(Ok(false), |pushed| repo.contains(pushed, remote))? {
                self.pushed = Some(remote);
            }
            return Ok(());
        }
        self.held = false;
        let holder = remote.and_then(|tip| {
            MilestoneBranch::at(repo, self.id, self.name.clone(), tip).ok()?.holder
        });
        let message = format!(
            "{} is no longer this clone's: {}",
            self.id,
            holder.map_or("its branch was changed or deleted".into(), |holder| format!(
                "{holder} took it over"
            ))
        );
        Err(Error::busy("lease-lost", message)
            .hint("nothing of this run was shipped or deleted; run the same command to go on with what is left"))
    }

    /// Owners renew at a third of the lease.
    pub fn renew_if_due(&mut self, lease: Duration) -> Result<Option<String>> {
        if !self.held || self.base.upstream.is_none() || self.renewed.elapsed() < lease / 3 {
            return Ok(None);
        }
        self.commit(self.tip, None, &format!("chore(pm): renew {}", self.id))?;
        self.publish()
    }

    /// Puts a board-only commit on the base. It goes out with a renewal, so that only the owner can do it.
    pub fn advance_base(&mut self, from: CommitId, commit: CommitId) -> Result<Advanced> {
        self.commit(self.tip, None, &format!("chore(pm): renew {}", self.id))?;
        let advanced = self.base.advance_with(from, commit, Some(self.fenced(Some(self.tip))))?;
        self.confirm().map(|()| advanced)
    }

    /// Puts the finished work on the base and deletes the branch, in one atomic push.
    pub fn ship(&mut self, from: CommitId, commit: CommitId) -> Result<Advanced> {
        let advanced = self.base.advance_with(from, commit, Some(self.fenced(None)))?;
        if advanced != Advanced::Done {
            return self.confirm().map(|()| advanced);
        }
        self.held = false;
        self.local.delete(Some(self.tip)).map(|()| advanced)
    }

    /// Lets the lease go, so that any clone can go on at once. A branch with no work on it is deleted.
    pub fn release(&mut self) -> Result<Option<String>> {
        if !std::mem::take(&mut self.held) {
            return Ok(None);
        }
        if self.has_work()? {
            self.commit(self.tip, None, &format!("chore(pm): release {}", self.id))?;
            return self.publish();
        }
        let complaint = self.base.push(None, Some(self.fenced(None)))?;
        self.local.delete(Some(self.tip)).map(|()| complaint)
    }

    /// A commit with code that the branch got from some other base, or that this base has since lost. Shipping would bring it along.
    pub fn foreign_commit(base: &Base, tip: CommitId) -> Result<Option<CommitId>> {
        let (repo, board) = (base.repo, base.project.board_path());
        // A pull request carries the commits by which a person closed its milestone.
        let known = [
            base.tip()?,
            if base.mode == ShipMode::Pr { base.checkout.head()? } else { base.tip()? },
        ];
        let mut made_here = HashSet::new();
        for commit in repo.commits(tip, &known)? {
            if commit.trailer(LEASE_TRAILER).is_some()
                || commit.parents.iter().any(|parent| made_here.contains(parent))
            {
                made_here.insert(commit.id);
            } else if repo.own_paths(&commit)?.iter().any(|file| !file.is_within(&board)) {
                return Ok(Some(commit.id));
            }
        }
        Ok(None)
    }

    /// Whether it holds anything that it did not get from the base.
    pub fn has_work(&self) -> Result<bool> {
        let repo = self.base.repo;
        match repo.merge_base(self.tip, self.base.tip()?)? {
            Some(fork) => Ok(repo.tree_id(fork)? != repo.tree_id(self.tip)?),
            // The base has been rewritten, so nothing of the branch is known to be there.
            None => Ok(true),
        }
    }

    /// The commits of its own that carry this trailer, oldest first.
    pub fn commits_with(&self, trailer: &str) -> Result<Vec<Commit>> {
        let mut own = self.base.repo.commits(self.tip, &[self.base.tip()?])?;
        own.retain(|commit| commit.trailer(trailer).is_some());
        Ok(own)
    }
}

/// Random, and the same for every run of this clone, so that it resumes its own lease at once. A copied clone gets another.
fn own_token(base: &Base) -> Result<String> {
    let folder = base.project.state_dir()?;
    let file = folder.join("owner");
    let identity = base.project.source()?.identity()?;
    let _one_at_a_time = base.checkout.lock()?;
    let mut secret = fs::read_to_string(&file).unwrap_or_default();
    if secret.is_empty() {
        secret = process::token();
        fs::write(&file, &secret).or_cannot("write", &file)?;
    }
    Ok(text::digest(format!("{secret}{identity}")))
}
