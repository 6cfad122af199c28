//! `pmb resolve`: the board merge, for a merge, rebase or cherry-pick that a person is making with git.

mod plan;
mod sequence;
mod situation;

use std::collections::BTreeSet;

use serde::Serialize;

pub use situation::Operation;

use super::{Mode, Project};
use crate::board::{Board, Id};
use crate::check;
use crate::error::Result;
use crate::git::{Repo, RepoPath};
use crate::merge::{self, Conflict, Reopened};
use crate::tree::{Empty, Tree, path, shown};
use plan::{Boards, Plan};
use sequence::Sequence;
use situation::Situation;

/// What `resolve` did. Paths are from the project folder, but for `unmerged`.
#[derive(Debug, Default, Serialize)]
pub struct Resolved {
    /// `None` if there was no merge to look at, and drift alone was repaired.
    pub operation: Option<Operation>,
    pub changed: Vec<String>,
    pub renumbered: Vec<Renumbered>,
    pub reopened: Vec<Reopened>,
    /// The disagreements that are left for a person.
    pub conflicts: Vec<Conflict>,
    /// The files that a person had resolved already.
    pub kept: Vec<String>,
    /// The other files that git still has as conflicts, from the top of the repository.
    pub unmerged: Vec<String>,
    /// How many commits that are still to be applied were given the new ids.
    pub later_commits: usize,
    pub warnings: Vec<String>,
    /// The command that goes on once nothing is left.
    pub next: Option<&'static str>,
    /// For a dry run, the plan as a unified diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Renumbered {
    pub from: Id,
    pub to: Id,
}

impl Project {
    /// Merges the board by id and stages the result. In a merge, the side with more of `upstream` keeps its ids.
    pub fn resolve(&self, upstream: Option<&str>, mode: Mode) -> Result<Resolved> {
        let repo = self.require_repo()?;
        upstream.map(|name| repo.resolve(name)).transpose()?;
        let situation = Situation::find(repo, &self.trunks(repo, upstream)?)?;
        let merged = situation
            .map(|situation| self.resolve_merge(repo, &situation, mode))
            .transpose()?
            .flatten();
        let mut resolved = merged.map_or_else(|| self.repair_drift(repo, mode), Ok)?;
        let disputed = |file: &String| {
            resolved.conflicts.iter().any(|it| *file == path::join(&self.prefix(), &it.path))
        };
        let left = if mode == Mode::Apply { unmerged(repo)? } else { Vec::new() };
        resolved.unmerged = left.into_iter().filter(|file| !disputed(file)).collect();
        let operation = resolved.operation.unwrap_or(Operation::Finished);
        let is_over = operation == Operation::Finished
            && resolved.changed.is_empty()
            && resolved.conflicts.is_empty();
        Ok(Resolved { next: (!is_over).then(|| operation.next()), ..resolved })
    }

    /// The names of what may count as upstream, the most telling first.
    fn trunks(&self, repo: &Repo, named: Option<&str>) -> Result<Vec<String>> {
        let config = repo.head()?.and_then(|head| Self::config_in(&self.tree_at(head).ok()?).ok());
        let usual = config
            .and_then(|config| config.base)
            .into_iter()
            .chain(["HEAD", "main", "master"].map(String::from));
        let usual: Vec<String> = usual.collect();
        let mut remotes = repo.remotes()?;
        remotes.sort_by_key(|remote| (remote != "upstream", remote != "origin"));
        let published = remotes.iter().flat_map(|remote| {
            usual.iter().map(move |name| format!("refs/remotes/{remote}/{name}"))
        });
        let tracked = self.upstream_tip()?.map(|tip| tip.to_string());
        let own = usual.iter().map(|name| format!("refs/heads/{name}"));
        Ok(named.map(String::from).into_iter().chain(published).chain(tracked).chain(own).collect())
    }

    /// `None` if the merge is over, and git got its ids and states right.
    fn resolve_merge(
        &self,
        repo: &Repo,
        situation: &Situation,
        mode: Mode,
    ) -> Result<Option<Resolved>> {
        let ancestor = situation.ancestor.map(|commit| self.tree_at(commit)).transpose()?;
        let ancestor = ancestor.as_ref().map_or(&Empty as &dyn Tree, |tree| tree);
        let (upstream, local) = (self.tree_at(situation.upstream)?, self.tree_at(situation.local)?);
        let sequence = Sequence::read(repo, situation);
        let mut elsewhere = self.other_copies()?;
        for commit in sequence.originals()? {
            elsewhere.push(Box::new(self.tree_at(commit)?));
        }
        // The working tree's configuration may be in conflict itself.
        let config = Self::config_in(&upstream).or_else(|_| Self::config_in(&local))?;
        let elsewhere: Vec<&dyn Tree> = elsewhere.iter().map(Box::as_ref).collect();
        let merged = merge::merge(ancestor, &upstream, &local, &config, &elsewhere)?;
        if situation.operation == Operation::Finished
            && merged.renumbered.is_empty()
            && merged.reopened.is_empty()
        {
            return Ok(None);
        }

        let board = self.board_path();
        let wanted =
            self.tree_at(repo.with_changes(situation.upstream, &board, &merged.changes)?)?;
        let left_by_git = self.tree_at(situation.left_by_git)?;
        let within =
            |file: String| Some(path::below(&file, &board)?.trim_start_matches('/').to_owned());
        let conflicted: Vec<String> = unmerged(repo)?.into_iter().filter_map(within).collect();
        let asked = situation.asked(repo);
        let plan_on = |working: &dyn Tree| {
            let boards = Boards {
                upstream: &upstream,
                local: &local,
                left_by_git: &left_by_git,
                merged: &wanted,
                working,
            };
            plan::plan(boards, &merged, &conflicted, &asked)
        };
        let (plan, later_commits) = if mode == Mode::DryRun {
            (self.store.read(plan_on)?, 0)
        } else {
            let writer = self.store.write("pmb resolve")?;
            let plan = plan_on(writer.tree())?;
            let is_reused = |(old, _): &&(Id, Id)| {
                Board::new(&wanted).status(*old).is_ok_and(|it| it.is_some())
            };
            let reused: Vec<(Id, Id)> =
                merged.renumbered.iter().filter(is_reused).copied().collect();
            let later_commits = sequence.renumber(self, ancestor, &reused)?;
            writer.commit(&plan.changes)?;
            situation.note_asked(
                repo,
                asked.iter().chain(plan.conflicts.iter().map(|(it, _)| &it.path)),
            )?;
            self.stage(repo, &plan.settled)?;
            self.mark_unmerged(repo, &plan, situation.ours_is_upstream)?;
            (plan, later_commits)
        };
        let is_news = !plan.changes.is_empty();
        Ok(Some(Resolved {
            operation: Some(situation.operation),
            changed: plan.changes.paths().into_iter().map(shown).collect(),
            renumbered: merged
                .renumbered
                .iter()
                .filter(|_| is_news)
                .map(|&(from, to)| Renumbered { from, to })
                .collect(),
            reopened: merged.reopened.iter().filter(|_| is_news).cloned().collect(),
            conflicts: plan
                .conflicts
                .into_iter()
                .map(|(it, _)| Conflict { path: shown(&it.path), ..it })
                .collect(),
            kept: plan
                .kept
                .iter()
                .filter(|file| is_news || conflicted.contains(file))
                .map(|file| shown(file))
                .collect(),
            later_commits,
            diff: (mode == Mode::DryRun).then(|| plan.changes.diff()),
            ..Resolved::default()
        }))
    }

    /// With no two sides to compare, what is left to do is what `check --fix` does.
    fn repair_drift(&self, repo: &Repo, mode: Mode) -> Result<Resolved> {
        let repaired = self.transact("pmb resolve", mode, check::fix)?;
        let files: BTreeSet<String> =
            repaired.changes.paths().into_iter().map(String::from).collect();
        if mode == Mode::Apply {
            self.stage(repo, &files)?;
        }
        Ok(Resolved {
            changed: files.iter().map(|file| shown(file)).collect(),
            warnings: repaired.warnings,
            diff: (mode == Mode::DryRun).then(|| repaired.changes.diff()),
            ..Resolved::default()
        })
    }

    fn stage(&self, repo: &Repo, files: &BTreeSet<String>) -> Result<()> {
        let board = RepoPath::new(self.board_path());
        repo.git().stage(&files.iter().map(|file| board.join(file)).collect::<Vec<_>>())
    }

    /// Makes git see each disagreement, so that it commits no markers and `git checkout --ours` picks a side of just that.
    fn mark_unmerged(&self, repo: &Repo, plan: &Plan, ours_is_upstream: bool) -> Result<()> {
        let mut entries = String::new();
        for (conflict, sides) in &plan.conflicts {
            let Some(sides) = sides else { continue };
            let file = path::join(&self.board_path(), &conflict.path);
            let blobs = sides
                .iter()
                .map(|text| repo.write_file(text.as_bytes()))
                .collect::<Result<Vec<_>>>()?;
            for (blob, stage) in blobs.iter().zip(if ours_is_upstream { [2, 3] } else { [3, 2] }) {
                if !entries.ends_with(&format!("\t{file}\0")) {
                    entries += &format!("0 {blob}\t{file}\0");
                }
                entries += &format!("100644 {blob} {stage}\t{file}\0");
            }
        }
        repo.git().input(entries).run(&["update-index", "-z", "--index-info"]).map(drop)
    }
}

/// From the top of the repository.
fn unmerged(repo: &Repo) -> Result<Vec<String>> {
    Ok(repo.unmerged()?.iter().map(RepoPath::to_string).collect())
}
