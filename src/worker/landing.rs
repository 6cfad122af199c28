//! Putting a commit on the base, and bringing the checkout along.

use std::time::Duration;

use super::reporter::Reporter;
use crate::board::Id;
use crate::error::Result;
use crate::git::{CommitId, TreeId, Treeish};
use crate::process;
use crate::proof::Prover;
use crate::ship::{Advanced, Base};
use crate::workspace::Setup;

/// How often a push may lose the race for the base.
pub const MOST_RACES: u32 = 200;

/// A hook's or the remote's words.
pub struct Refusal(pub String);

/// Makes a commit for the base as a person would, with hooks and signing.
pub fn commit_with_hooks(
    prover: &Prover,
    id: Option<Id>,
    parent: CommitId,
    tree: impl Into<Treeish>,
    message: &str,
) -> Result<Result<CommitId, Refusal>> {
    let source = &prover.workspaces.source;
    let tree = source.repo.tree_id(tree)?;
    if !source.has_commit_hooks()? {
        return source.repo.commit_tree(tree, &[parent], message).map(Ok);
    }
    let workspace = prover.workspace(id)?;
    if let Some(broken) = workspace.prepare(parent, tree, parent, Setup::IfDue)? {
        return Ok(Err(Refusal(broken.describe())));
    }
    let hooked = workspace.run_commit_hooks(parent, tree, message)?;
    match hooked.refusal {
        Some(refusal) => Ok(Err(Refusal(refusal.tail))),
        None => source.repo.commit_tree(hooked.tree, &[parent], &hooked.message).map(Ok),
    }
}

/// A change of the board alone, for the base.
pub struct BoardCommit<'a> {
    pub base: &'a Base<'a>,
    pub prover: &'a Prover<'a>,
    pub message: &'a str,
}

impl BoardCommit<'_> {
    /// Commits what `edit` makes of the base and has `push` send it, again and again while others
    /// are first. An edit that changes nothing needs no commit.
    pub fn land(
        &self,
        edit: impl Fn(CommitId) -> Result<TreeId>,
        push: impl Fn(CommitId, CommitId) -> Result<Advanced>,
    ) -> Result<Result<(), Refusal>> {
        for round in 0..MOST_RACES {
            let from = self.base.tip()?;
            let tree = edit(from)?;
            if tree == self.base.repo.tree_id(from)? {
                return Ok(Ok(()));
            }
            let commit = match commit_with_hooks(self.prover, None, from, tree, self.message)? {
                Ok(commit) => commit,
                Err(refusal) => return Ok(Err(refusal)),
            };
            match push(from, commit) {
                Ok(Advanced::Done) => return Ok(Ok(())),
                Ok(Advanced::Moved) => back_off(round)?,
                Ok(Advanced::Refused(words)) => return Ok(Err(Refusal(words))),
                Err(error) if error.is_out_of_reach() => {
                    return Ok(Err(Refusal(error.message)));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Err(Refusal(format!("{} keeps moving", self.base.name()))))
    }
}

/// A short random pause, so that clones that race for the base fall out of step.
pub fn back_off(round: u32) -> Result<()> {
    let random = u64::from(process::token().bytes().map(u32::from).sum::<u32>());
    process::sleep(Duration::from_millis(random % 16 * u64::from(round.min(20)) * 4))
}

/// Brings the checkout up to the base, if that is possible without touching the user's work.
pub fn follow(base: &Base, reporter: &Reporter) -> Result<()> {
    let Some(complaint) = base.checkout.fast_forward(base.tip()?)? else { return Ok(()) };
    // Board edits are in the way only until they have gone to the base.
    if base.checkout.board_edits()?.paths.is_empty() {
        reporter.notice_once(format!(
            "your checkout stays behind {}; `git pull` when it suits you:\n{complaint}",
            base.name()
        ));
    }
    Ok(())
}
