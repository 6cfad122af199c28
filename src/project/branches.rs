//! What the milestone branches say about work in flight, as of the last fetch. Nothing here runs git or uses the network.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::Project;
use crate::board::{Board, Id, Kind, Place, Status, UNFINISHED};
use crate::error::{Error, Result};
use crate::git::{CommitId, Repo};
use crate::tree;

/// The trailer that holds the owner's token on every commit of a milestone branch.
pub const LEASE_TRAILER: &str = "Pmb-Lease";
/// The token of a branch that nobody holds.
pub const RELEASED: &str = "released";

/// The branch on which a milestone's, or a note's, verified work waits to be shipped.
#[derive(Debug, Clone, Serialize)]
pub struct MilestoneBranch {
    pub id: Id,
    /// Such as `pmb/w1/m2`.
    pub name: String,
    #[serde(skip)]
    pub tip: CommitId,
    /// Who holds its lease; `None` once it is released.
    pub holder: Option<String>,
    #[serde(skip)]
    pub token: Option<String>,
    /// When its last commit was made. A lease is silent once this is `limits.lease` ago.
    pub renewed: Timestamp,
}

impl MilestoneBranch {
    pub fn at(repo: &Repo, id: Id, name: String, tip: CommitId) -> Result<Self> {
        let commit = repo.commit(tip)?;
        let token =
            commit.trailer(LEASE_TRAILER).filter(|token| *token != RELEASED).map(String::from);
        let committer = &commit.committer;
        let holder = token
            .as_ref()
            .map(|token| format!("{committer} ({})", token.chars().take(6).collect::<String>()));
        Ok(Self { id, name, tip, holder, token, renewed: commit.time })
    }

    /// Whether it is held, but was not renewed within `lease`, so that any clone may take it over.
    /// One that is dated in the future is as silent as one that is that far in the past.
    pub fn is_silent(&self, lease: Duration) -> bool {
        let age = Timestamp::now().duration_since(self.renewed).unsigned_abs();
        // Commit times are whole seconds.
        self.holder.is_some() && age > lease + Duration::from_secs(1)
    }
}

impl Project {
    /// Every milestone branch, here or on a remote. Of two copies, the later one counts.
    pub fn branches(&self) -> Result<Vec<MilestoneBranch>> {
        let Some(repo) = self.repo()? else { return Ok(Vec::new()) };
        let prefix = self.branch_prefix();
        let mut found = BTreeMap::<Id, MilestoneBranch>::new();
        for (reference, tip) in repo.refs(&format!("refs/*/{prefix}w*"))? {
            let is_branch =
                reference.starts_with("refs/heads/") || reference.starts_with("refs/remotes/");
            let Some(id) = reference
                .rsplit_once(&prefix)
                .and_then(|(_, id)| Id::parse(id))
                .filter(|_| is_branch)
            else {
                continue;
            };
            let branch = MilestoneBranch::at(repo, id, format!("{prefix}{id}"), tip)?;
            let is_later = match found.get(&id) {
                Some(other) if other.renewed == branch.renewed => {
                    other.tip != tip && repo.contains(tip, other.tip)?
                }
                Some(other) => other.renewed < branch.renewed,
                None => true,
            };
            if is_later {
                found.insert(id, branch);
            }
        }
        Ok(found.into_values().collect())
    }

    /// The milestones that are done on this board but not on its upstream.
    pub fn unpushed(&self, board: &Board) -> Result<Vec<Id>> {
        let Some((upstream, head)) = self.upstream_tip()?.zip(self.head()?) else {
            return Ok(Vec::new());
        };
        // What was done where the two parted has been reopened or reverted upstream since.
        let fork =
            self.tree_at(self.require_repo()?.merge_base(upstream, head)?.unwrap_or(upstream))?;
        let (upstream, head) = (self.tree_at(upstream)?, self.tree_at(head)?);
        let there = Board::new(&upstream);
        let open_here: BTreeSet<Id> =
            board.ids(Kind::Milestone, None, UNFINISHED)?.into_iter().collect();
        let mut candidates: BTreeSet<Id> =
            there.ids(Kind::Milestone, None, UNFINISHED)?.into_iter().collect();
        candidates.extend(
            tree::changed(&upstream, &head)?
                .iter()
                .filter_map(|path| Place::of(path)?.id.milestone()),
        );
        let mut unshipped = Vec::new();
        for &id in candidates.difference(&open_here) {
            let is_done = |board: &Board| Ok::<_, Error>(board.status(id)? == Some(Status::Done));
            if is_done(board)? && !is_done(&there)? && !is_done(&Board::new(&fork))? {
                unshipped.push(id);
            }
        }
        Ok(unshipped)
    }
}
