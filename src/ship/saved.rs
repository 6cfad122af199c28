//! Work that is on no branch. It is saved to a ref before anything resets it.

use std::time::Duration;

use crate::board::Id;
use crate::error::Result;
use crate::git::{self, Oid, Repo};
use crate::project::Project;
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
    pub fn of(project: &Project) -> Result<Self> {
        Ok(Self {
            repo: project.require_repo()?.clone(),
            prefix: format!("refs/{}", project.branch_prefix()),
        })
    }

    /// Keeps a commit for a person to look at, and gives the ref's name.
    pub fn keep(&self, id: Id, commit: Oid) -> Result<String> {
        let name = format!("{}saved/{id}/{}", self.prefix, git::short(commit));
        self.repo.set_ref(&name, commit).map(|()| name)
    }

    /// Every ref that holds an attempt.
    pub fn all(&self) -> Result<Vec<Kept>> {
        let mut all = Vec::new();
        for folder in ["saved/", "unfinished/"].map(|name| format!("{}{name}", self.prefix)) {
            for (reference, commit) in self.repo.refs(&format!("{folder}*"))? {
                let name = reference.strip_prefix(&folder).unwrap_or_default();
                let Some(id) =
                    Id::parse(if folder.ends_with("saved/") { path::parent(name) } else { name })
                else {
                    continue;
                };
                let made = self.repo.raw().find_commit(commit)?.time().seconds();
                all.push(Kept {
                    reference,
                    id,
                    age: Duration::from_secs(
                        u64::try_from(jiff::Timestamp::now().as_second() - made).unwrap_or(0),
                    ),
                });
            }
        }
        Ok(all)
    }

    /// The ref for the work that an item's next attempt goes on from.
    pub fn unfinished(&self, id: Id) -> String {
        format!("{}unfinished/{id}", self.prefix)
    }

    /// The ref for the checkout's board as it last went out in the pull request for `id`.
    pub fn sent(&self, id: Id) -> String {
        format!("{}sent/{id}", self.prefix)
    }
}
