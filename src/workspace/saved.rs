//! Work that is on no branch. It is saved to a ref before anything resets it.

use std::time::Duration;

use super::Source;
use crate::board::Id;
use crate::error::{Error, Result};
use crate::git::{CommitId, Repo};
use crate::tree::path;

/// The refs under `refs/pmb/`. They are never pushed.
#[derive(Clone)]
pub struct Saved {
    repo: Repo,
    prefix: String,
}

pub struct Kept {
    pub reference: String,
    pub id: Id,
    pub age: Duration,
}

impl Saved {
    pub fn of(source: &Source) -> Self {
        Self { repo: source.repo.clone(), prefix: format!("refs/{}", source.branch_prefix) }
    }

    /// Keeps a commit for a person to look at, and returns the ref's name.
    pub fn keep(&self, id: Id, commit: CommitId) -> Result<String> {
        let name = self.name(id, commit);
        self.repo.set_ref(&name, commit)?;
        Ok(name)
    }

    pub(super) fn name(&self, id: Id, commit: CommitId) -> String {
        format!("{}saved/{id}/{}", self.prefix, commit.short())
    }

    /// Every ref that holds an attempt.
    pub fn all(&self) -> Result<Vec<Kept>> {
        let mut all = Vec::new();
        for kind in ["saved", "unfinished", "handed", "failed"] {
            let folder = format!("{}{kind}/", self.prefix);
            for (reference, commit) in self.repo.refs(&format!("{folder}*"))? {
                let name = reference.strip_prefix(&folder).unwrap_or_default();
                let Some(id) = Id::parse(if kind == "saved" { path::parent(name) } else { name })
                else {
                    continue;
                };
                let age = jiff::Timestamp::now().duration_since(self.repo.commit(commit)?.time);
                all.push(Kept { reference, id, age: age.try_into().unwrap_or_default() });
            }
        }
        Ok(all)
    }

    /// The ref and the commit of an item's last attempt: the one that would go on, or else the newest that was kept.
    pub fn last_attempt(&self, id: Id) -> Result<Option<(String, CommitId)>> {
        for name in [self.handed_back(id), self.unfinished(id), self.failed(id)] {
            if let Some(commit) = self.repo.tip(&name)? {
                return Ok(Some((name, commit)));
            }
        }
        let mut kept = Vec::new();
        for (name, commit) in self.repo.refs(&format!("{}saved/{id}/*", self.prefix))? {
            kept.push((self.repo.commit(commit)?.time, name, commit));
        }
        Ok(kept.into_iter().max_by_key(|(time, ..)| *time).map(|(_, name, commit)| (name, commit)))
    }

    /// The ref for the last attempt at an item that was given up. Its next attempt starts afresh.
    pub fn failed(&self, id: Id) -> String {
        format!("{}failed/{id}", self.prefix)
    }

    /// The ref for the work that an item's next attempt goes on from.
    pub fn unfinished(&self, id: Id) -> String {
        format!("{}unfinished/{id}", self.prefix)
    }

    /// The ref for the checkout's board as it last went out in the pull request for `id`.
    pub fn sent(&self, id: Id) -> String {
        format!("{}sent/{id}", self.prefix)
    }

    /// The ref for the checkout's uncommitted board edits as they last went to the base.
    pub fn landed(&self) -> String {
        format!("{}landed", self.prefix)
    }

    /// The ref for work that a person did on an item and handed back, to be proven.
    pub fn handed_back(&self, id: Id) -> String {
        format!("{}handed/{id}", self.prefix)
    }

    /// The ref that stands in for a milestone's branch while the user has that checked out.
    pub fn tip(&self, id: Id) -> String {
        format!("{}tips/{id}", self.prefix)
    }

    /// Runs `work` while a ref keeps `commit` from git's garbage collection.
    pub fn pinning<T, E: From<Error>>(
        &self,
        id: Id,
        commit: CommitId,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let name = format!("{}pinned/{}", self.prefix, id.to_string().replace('/', "-"));
        self.repo.set_ref(&name, commit)?;
        let result = work();
        // What the work did stands either way, and the next pin replaces one that is left.
        let _ = self.repo.delete_ref(&name);
        result
    }
}
