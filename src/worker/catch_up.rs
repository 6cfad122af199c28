//! Bringing the base into a milestone's branch: changed criteria reopen their task, a new task reopens the milestone,
//! and a drop or block stops the ship.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::Event;

use super::session::locked;
use super::unit::Unit;
use crate::board::{Id, Status};
use crate::error::{Error, Result};
use crate::git::{CommitId, TASK_TRAILER, TreeId, Treeish};
use crate::ship::{self, Combined};
use crate::tree::shown;
use crate::{markdown, pm, text};

impl Unit<'_> {
    /// Fetches, and brings in the base and any board edits that ride along. False if somebody else has finished it.
    pub fn catch_up(&self) -> Result<bool> {
        let session = self.session;
        let base = self.fetch_patiently()?;
        if session.status_at(base, self.id)? == Some(Status::Done) {
            return Ok(false);
        }
        self.bring_in_base()?;
        self.bring_in_board_edits().map(|()| true)
    }

    /// A moment without the network should not end a night's run. With `--wait`, nor does an hour.
    fn fetch_patiently(&self) -> Result<CommitId> {
        let session = self.session;
        let mut pauses = [1, 4]
            .into_iter()
            .chain(std::iter::repeat_n(30, if session.options.wait { 240 } else { 0 }));
        loop {
            // Held throughout, so that no renewal falls between the fetch and the look at what it brought.
            let mut branch = self.branch();
            let fetched = session.base.fetch().and_then(|base| branch.confirm().map(|()| base));
            drop(branch);
            match (fetched, pauses.next()) {
                (Err(error), Some(pause)) if error.code == "fetch-failed" => {
                    session.emit(Event::Waiting {
                        why: format!("{} does not answer", session.base.name()),
                    });
                    session.cancel.sleep(Duration::from_secs(pause))?;
                }
                (fetched, _) => return fetched,
            }
        }
    }

    /// Merges the base as of the last fetch, unless the milestone has been withdrawn there.
    pub fn bring_in_base(&self) -> Result<()> {
        let (session, id, tip) = (self.session, self.id, self.tip());
        let (base, name) = (session.base.tip()?, session.base.name());
        *locked(&self.last_fetch) = Instant::now();
        session.refuse_foreign_commits(id, tip)?;
        if session.repo.contains(tip, base)? {
            return Ok(());
        }
        let branch = self.branch().name.clone();
        let was_there = || session.status_at(session.fork(tip)?, id).map(|status| status.is_some());
        let withdrawn = match session.status_at(base, id)? {
            status if status == session.status_at(tip, id)? => None,
            Some(Status::Dropped) => Some(("dropped", format!("pmb pm reopen {id} --reason …"))),
            Some(Status::Blocked) => Some(("blocked", format!("pmb pm unblock {id}"))),
            None if was_there()? => Some(("moved or deleted", format!("git log {branch}"))),
            _ => None,
        };
        if let Some((what, command)) = withdrawn {
            return Err(Error::person(
                "withdrawn",
                format!("it is {what} on {name}; any work on it stays on the branch {branch}"),
            )
            .hint(command));
        }
        self.merge_base()
    }

    pub fn merge_base(&self) -> Result<()> {
        let (session, id, tip) = (self.session, self.id, self.tip());
        let (base, name, before) = (session.base.tip()?, session.base.name(), self.parcel()?);
        let combined = self.combined(base, tip)?;
        let mut tree = self.without_conflicts(base, &combined)?;
        let after = session.parcel(tree, id)?;
        if after.item.status == Status::Done && after.item.contract() != before.item.contract() {
            tree = self.reopened(tree, id, &format!("its definition of done changed on {name}"))?;
        }
        self.commit(tree, Some(base), &format!("chore(pm): bring {name} into {id}"))?;
        for task in after.tasks().iter().filter(|task| {
            !task.status.is_closed()
                && before.task(task.id).is_ok_and(|old| old.status == Status::Done)
        }) {
            session.emit(Event::Reopened {
                id: task.id,
                reason: format!("the plan changed on {name}"),
            });
        }
        Ok(())
    }

    /// A real disagreement about the board is a person's to settle.
    pub fn combined(&self, upstream: CommitId, local: CommitId) -> Result<Combined> {
        let combined = ship::combine(self.session.project, &self.session.config, upstream, local)?;
        if let Some(conflict) = combined.board_conflicts.first() {
            let message = format!(
                "its branch {} and the board disagree about {}: {}",
                self.branch().name,
                shown(&conflict.path),
                conflict.reason
            );
            return Err(Error::person("board-conflict", message).hint("undo that change on the board to ship the work, or delete the branch, here and on the remote, to start afresh"));
        }
        for (old, new) in &combined.renumbered {
            self.session.notice(format!("{old} was taken meanwhile, so this run's is now {new}"));
        }
        Ok(combined)
    }

    pub fn reopened(&self, tree: impl Into<Treeish>, id: Id, reason: &str) -> Result<TreeId> {
        locked(&self.session.tally).verified.retain(|task| task.id != id);
        self.session.emit(Event::Reopened {
            id,
            reason: markdown::paragraphs(reason).into_iter().next().unwrap_or_default(),
        });
        self.session.edited(tree, |editor| pm::reopen(editor, id, reason).map(drop))
    }

    /// Files that conflict take the base's side, and the tasks that had changed them are no longer done.
    fn without_conflicts(&self, base: CommitId, combined: &Combined) -> Result<TreeId> {
        let (session, board) = (self.session, self.session.project.board_path());
        if combined.code_conflicts.is_empty() {
            return Ok(combined.tree);
        }
        let parcel = session.parcel(combined.tree, self.id)?;
        let mut commits = Vec::new();
        let own = self.branch().commits_with(TASK_TRAILER)?;
        for commit in own {
            let mut files = session.repo.own_paths(&commit)?;
            files.retain(|file| !file.is_within(&board));
            let task = commit
                .trailer(TASK_TRAILER)
                .and_then(Id::parse)
                .and_then(|id| parcel.task(id).ok());
            commits.extend(task.map(|task| (task, commit.id, files)));
        }
        let unexplained = combined
            .code_conflicts
            .iter()
            .find(|file| !commits.iter().any(|(_, _, files)| files.contains(file)));
        if let Some(file) = unexplained {
            let message = format!(
                "its branch {} conflicts with {} in {file}, which was renamed there or which no task changed",
                self.branch().name,
                session.base.name()
            );
            return Err(Error::person("board-conflict", message).hint(
                "merge the base into that branch by hand, push it, and run the same command",
            ));
        }
        let (mut reverted, mut redo) =
            (BTreeSet::from_iter(combined.code_conflicts.iter().cloned()), Vec::new());
        while let Some(position) = commits
            .iter()
            .position(|(_, _, files)| files.iter().any(|file| reverted.contains(file)))
        {
            let (task, commit, files) = commits.remove(position);
            // A script cannot finish half of its work, so all of it goes.
            reverted.extend(files.into_iter().filter(|_| task.facts.run.is_some()));
            redo.push((task.id, commit));
        }
        let files = text::commas(
            combined
                .code_conflicts
                .iter()
                .map(|file| markdown::code(&session.source().relative(file))),
        );
        let mut tree =
            session.repo.with_paths_from(combined.tree, base, &Vec::from_iter(reverted))?;
        for (id, commit) in redo {
            if session.status_at(tree, id)? == Some(Status::Done) {
                let reason = format!(
                    "its change conflicted with {} in {files}, and was taken back there. Make it again on the new code; `git show {}` has the earlier one.",
                    session.base.name(),
                    commit.short()
                );
                tree = self.reopened(tree, id, &reason)?;
            }
        }
        Ok(tree)
    }
}
