//! The user's checkout. Only edits to board items are ever taken from it, and it only ever moves forward.

use std::time::Duration;

use super::Saved;
use crate::board::{ANTI_GOALS, Board, Id, Item, Kind, Place, Status};
use crate::config::{self, Config};
use crate::error::{Error, IoContext, Result};
use crate::git::{self, Oid, Repo};
use crate::project::Project;
use crate::store::{ChangeSet, Lock};
use crate::tree::{self, Overlay, Tree, path};
use crate::{merge, process, text};

pub struct Checkout<'a> {
    project: &'a Project,
    repo: &'a Repo,
    /// The branch that was checked out when the run began.
    pub branch: String,
}

/// Uncommitted edits to board items.
#[derive(Debug, Default)]
pub struct BoardEdits {
    /// From the top of the repository.
    pub paths: Vec<String>,
    /// What is done here and not at HEAD.
    pub newly_done: Vec<Id>,
}

impl<'a> Checkout<'a> {
    pub(super) fn new(project: &'a Project, repo: &'a Repo, branch: String) -> Self {
        Self { project, repo, branch }
    }

    pub(super) fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    pub fn head(&self) -> Result<Oid> {
        self.repo.resolve(&self.reference())
    }

    /// Loops on other workstreams share this checkout and its refs. The lock is not reentrant.
    pub(super) fn lock(&self) -> Result<Lock> {
        let folder = self.repo.common_dir.join("pmb");
        std::fs::create_dir_all(&folder).or_cannot("create", &folder)?;
        Lock::exclusive_within(
            &folder.join("checkout.lock"),
            "pmb loop-worker",
            Duration::from_secs(30 * 60),
        )
    }

    /// Moves the branch forward, and the files with it if it is still checked out. Gives git's words if it cannot.
    pub fn fast_forward(&self, commit: Oid) -> Result<Option<String>> {
        let _one_at_a_time = self.lock()?;
        let _board = self.project.store().write("pmb loop-worker")?;
        self.fast_forward_locked(commit)
    }

    fn fast_forward_locked(&self, commit: Oid) -> Result<Option<String>> {
        let (head, target) = (self.head()?, commit.to_string());
        if self.repo.contains(head, commit) {
            return Ok(None);
        }
        let output = if self.is_current() {
            self.repo.git().attempt(&[
                "merge",
                "--quiet",
                "--ff-only",
                "--no-autostash",
                "--no-overwrite-ignore",
                &target,
            ])?
        } else {
            // This refuses what is no fast-forward, and a branch that another worktree has checked out.
            self.repo.git().attempt(&[
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                ".",
                &format!("{target}:{}", self.reference()),
            ])?
        };
        Ok((!self.repo.contains(self.head()?, commit)).then(|| git::complaint(&output)))
    }

    /// Whether the branch is still checked out.
    pub fn is_current(&self) -> bool {
        self.repo.branch().as_ref() == Some(&self.branch)
    }

    pub fn board_edits(&self) -> Result<BoardEdits> {
        self.project.read(|board| self.edits_of(board))
    }

    fn edits_of(&self, now: &Board) -> Result<BoardEdits> {
        let folder = self.project.board_path();
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--untracked-files=all",
            "--no-renames",
            "--",
            &git::literal(&folder),
        ];
        let dirty = self.repo.git().env("GIT_OPTIONAL_LOCKS", "0").fields(&status)?;
        let committed = self.project.tree_at(self.head()?)?;
        let before = Board::new(&committed);
        let files: Vec<&str> = dirty
            .iter()
            .filter_map(|line| path::below(line.get(3..)?, &folder)?.strip_prefix('/'))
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
        let first_commit = committed.list("")?.is_empty();
        let mut edits = BoardEdits::default();
        for &file in &files {
            let place = Place::of(file);
            let belongs = place.is_some()
                || moved(file)
                || (first_commit && [config::FILE, ANTI_GOALS].contains(&file));
            if belongs && (!gone(file) || committed.node(file)?.is_some()) {
                edits.paths.push(path::join(&folder, file));
            }
            if let Some(item) = place
                .and_then(|place| Item::read(now.tree(), place))
                .map(Item::intact)
                .transpose()?
                && !first_commit
                && is_newly_done(&item, now, &before)?
            {
                edits.newly_done.push(item.id);
            }
        }
        edits.paths.sort();
        edits.paths.dedup();
        Ok(edits)
    }

    /// Commits the edits to board items, and nothing else, with the user's hooks. Gives how many files they touched.
    pub fn commit_board_edits(&self) -> Result<usize> {
        let _one_at_a_time = self.lock()?;
        let edits = self.board_edits()?;
        edits.refuse_newly_done()?;
        if edits.paths.is_empty() || !self.is_current() {
            return Ok(0);
        }
        let git = self.repo.git();
        let pathspecs =
            edits.paths.iter().map(|path| git::literal(path)).collect::<Vec<_>>().join("\0");
        git.input(edits.paths.join("\0") + "\0").run(&[
            "update-index",
            "--add",
            "--remove",
            "-z",
            "--stdin",
        ])?;
        let commit = [
            "commit",
            "--quiet",
            "--only",
            "--message",
            "chore(pm): update the board",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ];
        let output = git.input(pathspecs).attempt(&commit)?;
        if !output.end.success() && !self.board_edits()?.paths.is_empty() {
            let message = format!(
                "the uncommitted board edits could not be committed:\n{}",
                git::complaint(&output)
            );
            return Err(Error::person("commit-refused", message)
                .hint("commit them yourself, then run the same command"));
        }
        Ok(edits.paths.len())
    }

    /// HEAD's tree with the uncommitted edits to one workstream's items. The checkout is left as it is.
    pub fn snapshot(&self, workstream: Id) -> Result<Oid> {
        let mut edits = self.board_edits()?;
        edits.refuse_newly_done()?;
        let (folder, head) = (self.project.board_path(), self.head()?);
        let place = |file: &String| Place::around(path::below(file, &folder)?.strip_prefix('/')?);
        edits.paths.retain(|file| place(file).is_none_or(|place| workstream.contains(place.id)));
        if edits.paths.is_empty() {
            return self.repo.tree_id(head);
        }
        let index = self.project.state_dir()?.join(format!("index-{}", process::token()));
        let git = self.repo.git().env("GIT_INDEX_FILE", &index);
        let staged = git
            .input(edits.paths.join("\0") + "\0")
            .run(&["update-index", "--add", "--remove", "-z", "--stdin"])
            .and_then(|_| git.run(&["write-tree"]));
        let _ = std::fs::remove_file(&index);
        self.repo.with_paths_from(head, self.repo.object(&staged?)?, &edits.paths)
    }

    /// Brings the checkout up to `commit`, which has the board edits that went out in the pull request for `id`.
    /// Edits made since then stay uncommitted.
    pub fn catch_up(&self, config: &Config, id: Id, commit: Oid) -> Result<Option<String>> {
        let reference = Saved::of(self.project)?.sent(id);
        let head = self.head()?;
        let Some(sent) = self.repo.tip(&reference).filter(|_| self.is_current()) else {
            return self.fast_forward(commit);
        };
        let _one_at_a_time = self.lock()?;
        if !self.repo.contains(commit, head) {
            // A squash or a rebase has replaced commits of this branch. If all of them went out, they give way.
            let fork =
                self.repo.merge_base(commit, head).filter(|_| self.repo.contains(sent, head));
            let Some(fork) = fork else {
                return Ok(Some(format!("{} has commits that did not go out", self.branch)));
            };
            Saved::of(self.project)?.keep(id, head)?;
            self.repo.git().run(&[
                "update-ref",
                &self.reference(),
                &fork.to_string(),
                &head.to_string(),
            ])?;
        }
        let writer = self.project.store().write("pmb loop-worker")?;
        let (sent, merged_there) = (self.project.tree_at(sent)?, self.project.tree_at(commit)?);
        let merged = merge::merge(&sent, &merged_there, writer.tree(), config, &[])?;
        if let Some(conflict) = merged.conflicts.first() {
            return Ok(Some(format!("{}: {}", tree::shown(&conflict.path), conflict.reason)));
        }
        let wanted = self.repo.tree(
            self.repo.with_changes(commit, &self.project.board_path(), &merged.changes)?,
            &self.project.board_path(),
        );
        let mut files = Overlay::new(writer.tree());
        for file in tree::changed(writer.tree(), &wanted)? {
            match wanted.read(&file)? {
                Some(bytes) => files.write(&file, bytes),
                None => files.remove(&file),
            }
        }
        let changes = ChangeSet::of(&files)?;
        writer.commit(&changes)?;
        // Git leaves a file alone whose index entry is already the one that it would put there.
        self.repo.git().run(&[
            "reset",
            "--quiet",
            &commit.to_string(),
            "--",
            &git::literal(&self.project.board_path()),
        ])?;
        let complaint = self.fast_forward_locked(commit)?;
        self.repo.delete_ref(&reference).map(|()| complaint)
    }
}

impl BoardEdits {
    pub fn refuse_newly_done(&self) -> Result<()> {
        if self.newly_done.is_empty() {
            return Ok(());
        }
        let message = format!(
            "{} moved to done, and that is not committed; the code may not be either",
            text::commas(&self.newly_done)
        );
        Err(Error::person("uncommitted-done", message)
            .hint("commit the code and the board together, then run the same command"))
    }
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
