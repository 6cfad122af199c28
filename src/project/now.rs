//! The board as it stands now: the checkout, its upstream, the milestone branches and the runs together.
//!
//! It is as of the last fetch. Reading it runs no command and writes nothing.

use std::collections::BTreeSet;

use super::{MilestoneBranch, Project};
use crate::board::{Board, Flight, Id, Place, Shelf, Status};
use crate::config::Config;
use crate::error::Result;
use crate::git::{CommitId, Repo};
use crate::merge;
use crate::store::ChangeSet;
use crate::tree::{Overlay, Tree};
use crate::workspace::Saved;

pub struct Now<'a> {
    pub board: Board<'a>,
    /// The checkout's files alone.
    pub checkout: Board<'a>,
    /// The branches of what has not shipped.
    pub branches: Vec<MilestoneBranch>,
    /// The milestones and notes that have shipped, and that the checkout still has open.
    pub behind: Vec<Id>,
    /// What could not be put together. There the board shows what the checkout has.
    pub warnings: Vec<String>,
}

/// The checkout's files with other versions merged in, one after the other.
struct Layers<'a> {
    project: &'a Project,
    files: Overlay<'a>,
    /// The commits that the files stand on.
    merged: Vec<CommitId>,
    branches: Vec<MilestoneBranch>,
    behind: Vec<Id>,
    flight: Flight,
    warnings: Vec<String>,
}

impl Project {
    /// Looks at the board as it stands now. Writers wait meanwhile, so run no command in `look`.
    pub fn now<T>(&self, mut look: impl FnMut(&Now) -> Result<T>) -> Result<T> {
        self.store.read(|folder| self.now_over(folder, &mut look))
    }

    /// As [`Self::now`], for those who need only the board.
    pub fn current<T>(&self, mut look: impl FnMut(&Board) -> Result<T>) -> Result<T> {
        self.now(|now| look(&now.board))
    }

    pub(super) fn now_over<T>(
        &self,
        folder: &dyn Tree,
        look: impl FnOnce(&Now) -> Result<T>,
    ) -> Result<T> {
        let mut layers = Layers {
            project: self,
            files: Overlay::new(folder),
            merged: Vec::new(),
            branches: Vec::new(),
            behind: Vec::new(),
            flight: Flight::default(),
            warnings: Vec::new(),
        };
        // The files can be read though git's side cannot.
        if let Err(error) = layers.add_all() {
            layers.warnings.push(format!("branches and leases are not shown: {error}"));
        }
        let Layers { files, branches, behind, flight, warnings, .. } = layers;
        let tree = if files.pending().is_empty() { folder } else { &files };
        let board = self.board(tree).with_flight(flight);
        look(&Now { board, checkout: Board::new(folder), branches, behind, warnings })
    }
}

impl Layers<'_> {
    fn add_all(&mut self) -> Result<()> {
        let project = self.project;
        let runs = project.runs()?.in_flight();
        self.flight.running = runs.iter().flat_map(|run| run.in_hand()).collect();
        let Some((repo, head)) = project.repo()?.zip(project.head()?) else { return Ok(()) };
        self.merged.push(head);
        // A run keeps its base when the user switches to another branch.
        let mut bases = Vec::from_iter(project.upstream_tip()?);
        for name in runs.iter().filter_map(|run| run.base.as_ref()) {
            bases.extend(repo.tip(name)?);
        }
        for base in bases {
            self.add(repo, base, None)?;
            self.merged.push(base);
        }
        self.behind = self.shipped_upstream()?;
        for branch in project.branches()? {
            self.add_branch(repo, branch)?;
        }
        Ok(())
    }

    fn shipped_upstream(&self) -> Result<Vec<Id>> {
        let (here, now) = (Board::new(self.files.base()), Board::new(&self.files));
        let places = self.files.pending().keys().filter_map(|path| Place::of(path));
        let mut shipped = Vec::new();
        for Place { id, .. } in places.filter(|it| it.shelf == Shelf::Done && it.id == it.id.unit())
        {
            if here.status(id)?.is_some_and(|it| !it.is_closed())
                && now.status(id)? == Some(Status::Done)
            {
                shipped.push(id);
            }
        }
        Ok(shipped)
    }

    fn add_branch(&mut self, repo: &Repo, branch: MilestoneBranch) -> Result<()> {
        if Board::new(&self.files).status(branch.id)?.is_some_and(Status::is_closed) {
            return Ok(());
        }
        let shipped = self.done_in(branch.id)?;
        let sent = repo.tip(&Saved::of(&self.project.source()?).sent(branch.id))?;
        self.add(repo, branch.tip, sent)?;
        self.flight.unshipped.extend(self.done_in(branch.id)?.difference(&shipped));
        self.branches.push(branch);
        Ok(())
    }

    fn done_in(&self, unit: Id) -> Result<BTreeSet<Id>> {
        let board = Board::new(&self.files);
        let mut done = BTreeSet::new();
        for place in board.places(unit)? {
            if board.status(place.id)? == Some(Status::Done) {
                done.insert(place.id);
            }
        }
        Ok(done)
    }

    /// Merges in what `commit` has changed. `sent` holds edits of the checkout that it may have.
    fn add(&mut self, repo: &Repo, commit: CommitId, sent: Option<CommitId>) -> Result<()> {
        if self.merged.contains(&commit) {
            return Ok(());
        }
        let mut ancestor = None;
        for known in sent.iter().chain(&self.merged) {
            if let Some(common) = repo.merge_base(*known, commit)?
                && ancestor.map_or(Ok(true), |older| repo.contains(common, older))?
            {
                ancestor = Some(common);
            }
        }
        let Some(ancestor) = ancestor.filter(|ancestor| *ancestor != commit) else { return Ok(()) };
        let (old, new) = (self.project.tree_at(ancestor)?, self.project.tree_at(commit)?);
        let merged = merge::merge_onto(&old, &self.files, &new, &Config::default())?;
        let mut disputed = Vec::new();
        for conflict in &merged.conflicts {
            disputed.push(part_of(&conflict.path));
            if let Some(id) = conflict.id {
                let (commit, reason) = (commit.short(), &conflict.reason);
                self.warnings
                    .push(format!("{id} is shown without commit {commit}, since {reason}"));
            }
        }
        let is_agreed = |path: &str| !disputed.contains(&part_of(path));
        let ChangeSet { mut moves, mut writes } = merged.changes;
        moves.retain(|step| is_agreed(&step.from));
        writes.retain(|write| is_agreed(&write.path));
        ChangeSet { moves, writes }.apply_to(&mut self.files);
        Ok(())
    }
}

/// The files of a milestone stand or fall together.
fn part_of(path: &str) -> String {
    Place::around(path).map_or_else(|| path.to_owned(), |place| place.id.unit().to_string())
}
