//! The local ref of a milestone's branch, which the user may check out and commit to at any time.

use super::Base;
use crate::board::Id;
use crate::error::Result;
use crate::git::{CommitId, Repo};
use crate::workspace::Saved;

pub(super) struct Local<'a> {
    repo: &'a Repo,
    saved: Saved,
    id: Id,
    name: String,
    pub notices: Vec<String>,
}

impl<'a> Local<'a> {
    pub fn of(base: &Base<'a>, id: Id) -> Result<Self> {
        let saved = Saved::of(&base.project.source()?);
        Ok(Self { repo: base.repo, saved, id, name: base.branch_of(id), notices: Vec::new() })
    }

    fn reference(&self) -> String {
        format!("refs/heads/{}", self.name)
    }

    /// The branch, unless pmb has had to go on beside it.
    pub fn latest(&self) -> Result<Option<CommitId>> {
        Ok(match (self.repo.tip(&self.reference())?, self.repo.tip(&self.saved.tip(self.id))?) {
            (Some(branch), Some(own)) if !self.repo.contains(branch, own)? => Some(own),
            (branch, own) => branch.or(own),
        })
    }

    /// A branch that is checked out is not moved under the user's feet; another ref stands in for it.
    pub fn move_to(&mut self, commit: CommitId) -> Result<()> {
        let stand_in = self.saved.tip(self.id);
        let (now, own) = (self.repo.tip(&self.reference())?, self.repo.tip(&stand_in)?);
        self.keep_unless_in(own, Some(commit))?;
        if self.repo.is_checked_out(&self.name)? {
            if own.is_none() {
                self.notices.push(format!(
                    "{} is checked out, so it stays where it is and pmb goes on in {stand_in}",
                    self.name
                ));
            }
            return self.repo.set_ref(&stand_in, commit);
        }
        self.keep_unless_in(now, Some(commit))?;
        self.repo.swap_ref(&self.reference(), now, Some(commit))?;
        self.repo.swap_ref(&stand_in, own, None)
    }

    /// Deletes it, unless it is checked out. Commits that `known` lacks are saved first.
    pub fn delete(&mut self, known: Option<CommitId>) -> Result<()> {
        let stand_in = self.saved.tip(self.id);
        let (now, own) = (self.repo.tip(&self.reference())?, self.repo.tip(&stand_in)?);
        self.keep_unless_in(own, known)?;
        self.keep_unless_in(now, known)?;
        self.repo.swap_ref(&stand_in, own, None)?;
        if self.repo.is_checked_out(&self.name)? {
            return Ok(());
        }
        self.repo.swap_ref(&self.reference(), now, None)
    }

    fn keep_unless_in(&mut self, commit: Option<CommitId>, known: Option<CommitId>) -> Result<()> {
        let Some(commit) = commit else { return Ok(()) };
        if !known.map_or(Ok(false), |known| self.repo.contains(known, commit))? {
            let kept = self.saved.keep(self.id, commit)?;
            self.notices.push(format!(
                "commits on {} that are no part of this run's work are kept in {kept}",
                self.name
            ));
        }
        Ok(())
    }
}
