//! The user's uncommitted edits to the board. Only those to items are ever taken, and the
//! configuration at the start of a run.

use super::Checkout;
use crate::board::{ANTI_GOALS, Board, Id, Item, Kind, Place, Status};
use crate::check::{self, Severity};
use crate::config;
use crate::error::{Error, Result};
use crate::git::{self, CommitId, RepoPath, TreeId};
use crate::text;
use crate::tree::{Tree, path};
use crate::workspace::Saved;

/// Uncommitted edits to board items.
#[derive(Debug, Default)]
pub struct BoardEdits {
    /// From the top of the repository.
    pub paths: Vec<RepoPath>,
    /// The configuration's path, if that is edited too.
    pub config: Option<RepoPath>,
    /// Why they cannot be taken as they are.
    pub unfit: Option<Unfit>,
}

/// What is wrong with the edits. They are taken all together or not at all.
#[derive(Debug, Clone)]
pub struct Unfit {
    pub id: Option<Id>,
    pub error: Error,
    /// The command that leads on.
    pub command: String,
}

/// The edits as two trees of the repository.
#[derive(Debug, Clone, Copy)]
pub struct Snapshot {
    pub head: CommitId,
    /// The board without those that are new since some last went to the base.
    pub before: TreeId,
    pub after: TreeId,
}

impl Checkout<'_> {
    /// There are none while another branch is checked out: its files are no edits.
    pub fn board_edits(&self) -> Result<BoardEdits> {
        if !self.is_current()? {
            return Ok(BoardEdits::default());
        }
        self.project.read(|board| self.edits_of(board))
    }

    fn edits_of(&self, now: &Board) -> Result<BoardEdits> {
        let folder = self.project.board_path();
        let dirty = self.repo.uncommitted(&folder)?;
        let committed = self.project.tree_at(self.head()?)?;
        let files: Vec<&str> = dirty
            .iter()
            .filter_map(|file| path::below(file.as_path().to_str()?, &folder)?.strip_prefix('/'))
            .collect();
        let gone = |file: &str| now.tree().node(file).is_ok_and(|node| node.is_none());
        let within_milestone = |file: &str| {
            let place = Place::around(file).filter(|place| place.id.kind() == Kind::Milestone)?;
            Some(path::below(file, &place.folder())?.to_owned())
        };
        // A milestone's side files go along when it moves, but a new one may be anything, so it is the user's to commit.
        let moved = |file: &str| {
            within_milestone(file).is_some_and(|rest| {
                files.iter().any(|other| {
                    gone(other) != gone(file) && within_milestone(other).as_ref() == Some(&rest)
                })
            })
        };
        let is_first_commit = committed.list("")?.is_empty();
        let mut edits = BoardEdits::default();
        let mut places = Vec::new();
        for &file in &files {
            let whole_path = RepoPath::new(path::join(&folder, file));
            let place = Place::of(file);
            places.extend(place);
            if gone(file) && committed.node(file)?.is_none() {
                continue;
            }
            if place.is_some() || moved(file) || (is_first_commit && file == ANTI_GOALS) {
                edits.paths.push(whole_path);
            } else if file == config::FILE {
                edits.config = Some(whole_path);
            }
        }
        edits.paths.sort();
        edits.paths.dedup();
        let before = (!is_first_commit).then(|| Board::new(&committed));
        edits.unfit = unfit(&places, now, before.as_ref())?;
        Ok(edits)
    }

    /// Commits these edits, and nothing else, with the user's hooks.
    pub fn commit_board_edits(&self, paths: &[RepoPath]) -> Result<()> {
        let _one_at_a_time = self.lock()?;
        // Another loop of this clone may have been first.
        if !self.is_current()? || !self.is_any_edited(paths)? {
            return Ok(());
        }
        let git = self.repo.git().may_prompt();
        let pathspecs: Vec<RepoPath> = paths.iter().map(RepoPath::pathspec).collect();
        git.stage(paths)?;
        let commit = [
            "commit",
            "--quiet",
            "--only",
            "--message",
            "chore(pm): update the board",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ];
        let mut output = git.input(RepoPath::list(&pathspecs)).attempt(&commit)?;
        if !output.end.success() {
            // A hook may have fixed the files, and then refused.
            output = git.input(RepoPath::list(&pathspecs)).attempt(&commit)?;
        }
        // Git leaves the index as it was before the hooks, so what they formatted would show as staged.
        git.stage(paths)?;
        if !output.end.success() && self.is_any_edited(paths)? {
            let message = format!(
                "the uncommitted board edits could not be committed:\n{}",
                git::complaint(&output)
            );
            return Err(Error::person("commit-refused", message)
                .hint("commit them yourself, then run the same command"));
        }
        Ok(())
    }

    fn is_any_edited(&self, paths: &[RepoPath]) -> Result<bool> {
        let dirty = self.repo.uncommitted(&self.project.board_path())?;
        Ok(dirty.iter().any(|file| paths.contains(file)))
    }

    /// These edits as trees. The checkout is left as it is.
    pub fn snapshot(&self, paths: &[RepoPath]) -> Result<Snapshot> {
        let head = self.head()?;
        let after = self.repo.with_paths_from(head, self.repo.with_uncommitted(paths)?, paths)?;
        let landed = self.repo.tip(&self.saved()?.landed())?;
        let before = match landed.map(|commit| self.repo.commit(commit)).transpose()? {
            Some(landed) if landed.parents == [head] => landed.tree,
            _ => self.repo.tree_id(head)?,
        };
        Ok(Snapshot { head, before, after })
    }

    /// Takes edits that the base now has out of the checkout, so that they are in no pull's way.
    /// If the user has gone on editing, or git is busy, all stays, and the next snapshot starts from these.
    pub fn take_back(&self, landed: Snapshot) -> Result<()> {
        let _one_at_a_time = self.lock()?;
        let writer = self.project.store().write("pmb loop-worker")?;
        if !self.is_current()? || self.head()? != landed.head {
            return Ok(());
        }
        let paths = self.edits_of(&Board::new(writer.tree()))?.paths;
        // The user's own git may hold the index for as long as their editor is open.
        if self.snapshot(&paths)?.after == landed.after && self.restore(&paths).is_ok() {
            return self.forget_landed();
        }
        let commit = self.repo.private_commit(landed.after, &[landed.head], "Board edits")?;
        self.repo.set_ref(&self.saved()?.landed(), commit)
    }

    /// As [`Self::take_back`], for an operation that was made with another branch checked out. Its
    /// files would keep the user from switching back. They stay if they hold any other change.
    pub fn take_back_from_other_branch(&self, [before, after]: [TreeId; 2]) -> Result<()> {
        let _one_at_a_time = self.lock()?;
        let _writer = self.project.store().write("pmb loop-worker")?;
        let (repo, paths) = (self.repo, self.repo.changed_paths(before, after)?);
        let checked_out = self.project.head()?.map(|head| repo.tree_id(head)).transpose()?;
        if self.is_current()?
            || checked_out != Some(before)
            || repo.with_uncommitted(&paths)? != after
        {
            return Ok(());
        }
        self.restore(&paths)
    }

    fn restore(&self, paths: &[RepoPath]) -> Result<()> {
        let git = self.repo.git().may_prompt().set("core.hooksPath=/dev/null");
        let pathspecs: Vec<RepoPath> = paths.iter().map(RepoPath::pathspec).collect();
        git.stage(paths)?;
        let restore = [
            "restore",
            "--quiet",
            "--source=HEAD",
            "--staged",
            "--worktree",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ];
        git.input(RepoPath::list(&pathspecs)).run(&restore).map(drop)
    }

    /// For when the checkout has no edits any more.
    pub fn forget_landed(&self) -> Result<()> {
        self.repo.delete_ref(&self.saved()?.landed())
    }

    pub(super) fn saved(&self) -> Result<Saved> {
        Ok(Saved::of(&self.project.source()?))
    }
}

/// `before` is the board at HEAD. One that is committed for the first time only has to be readable.
fn unfit(edited: &[Place], now: &Board, before: Option<&Board>) -> Result<Option<Unfit>> {
    let mut newly_done = Vec::new();
    for item in edited.iter().filter_map(|place| Item::read(now.tree(), *place)) {
        let id = item.id;
        match item.intact() {
            Err(error) => {
                return Ok(Some(Unfit { id: Some(id), error, command: "pmb check".into() }));
            }
            Ok(item) if before.map_or(Ok(false), |before| is_newly_done(&item, now, before))? => {
                newly_done.push(id)
            }
            Ok(_) => {}
        }
    }
    if let Some(&first) = newly_done.first() {
        let message = format!(
            "{} moved to done, and that is not committed; the code may not be either",
            text::commas(&newly_done)
        );
        let error = Error::person("uncommitted-done", message)
            .hint("commit the code and the board together, then run the same command");
        let command = format!("git add --all && git commit --message \"Finish {first}\"");
        return Ok(Some(Unfit { id: Some(first), error, command }));
    }
    let Some(before) = before else { return Ok(None) };
    let mut units: Vec<Id> = edited.iter().map(|place| place.id.unit()).collect();
    // Every operation changes its workstream's index, which is no reason to read the archive.
    units.retain(|id| id.kind() != Kind::Workstream);
    let mut errors = check::check_within(now, &units)?;
    errors.retain(|problem| problem.severity == Severity::Error);
    let Some(problem) = check::new_against(before, now, errors)?.into_iter().next() else {
        return Ok(None);
    };
    let message =
        format!("an uncommitted edit fails `pmb check`: {}: {}", problem.path, problem.message);
    let error = Error::person("bad-edit", message).hint(
        "`pmb check --fix` repairs what it can and shows the rest; then run the same command",
    );
    Ok(Some(Unfit { id: problem.id, error, command: "pmb check --fix".into() }))
}

fn is_newly_done(item: &Item, now: &Board, before: &Board) -> Result<bool> {
    let promoted = || {
        item.evidence()
            .and_then(|evidence| evidence.summary)
            .is_some_and(|summary| summary.starts_with("Promoted to "))
    };
    if item.status != Status::Done
        || item.id.kind() == Kind::Milestone
        || (item.id.kind() == Kind::Note && promoted())
    {
        return Ok(false);
    }
    let milestone = item.id.milestone().map(|id| now.file(id)).transpose()?.flatten();
    let with_milestone = milestone
        .iter()
        .flat_map(Item::former_ids)
        .map(|former| former.child(Kind::Task, item.id.number()));
    for id in [item.id].into_iter().chain(item.former_ids()).chain(with_milestone) {
        if before.status(id)? == Some(Status::Done) {
            return Ok(false);
        }
    }
    Ok(true)
}
