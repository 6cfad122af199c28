//! What the user says during a run: `pm` operations, and edits by hand.
//!
//! They count from the moment that they are made: plans are read from a board that has them. They
//! then go to the base in a commit of their own, and from there into the branches. Where the base
//! cannot be written, as with `ship: pr`, they go straight into the branches.

use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock};

use super::boards::Boards;
use super::landing::{BoardCommit, Refusal, follow};
use super::own_commits::{self, Unpushed};
use super::reporter::Reporter;
use super::tools::Tools;
use super::{Options, locked};
use crate::board::{Id, Place};
use crate::config::{self, Config, ShipMode};
use crate::error::{Error, Exit, Result};
use crate::git::{CommitId, RepoPath, TreeId, Treeish};
use crate::merge::{self, Conflict};
use crate::project::{Instruction, Steering};
use crate::ship::{self, Base, BoardEdits, Snapshot, Unfit};
use crate::text;
use crate::tree::{self, path, shown};
use crate::workspace::Saved;

const MESSAGE: &str = "chore(pm): update the board";

pub struct Edits<'a> {
    base: &'a Base<'a>,
    boards: Boards<'a>,
    options: &'a Options,
    reporter: &'a Reporter<'a>,
    pub steering: Steering,
    /// With `ship: pr`: a tree with the edited configuration as it was at the start.
    config: OnceLock<TreeId>,
    /// The milestones and notes that an operation in this clone has changed.
    steered: Mutex<BTreeSet<Id>>,
}

/// The instructions and the checkout's edits at one moment.
struct Stock {
    instructions: Vec<Instruction>,
    edits: BoardEdits,
    /// There if the checkout has edits that can be taken.
    snapshot: Option<Snapshot>,
}

impl<'a> Edits<'a> {
    pub fn new(
        base: &'a Base<'a>,
        config: &'a Config,
        options: &'a Options,
        reporter: &'a Reporter<'a>,
    ) -> Result<Self> {
        let project = base.project;
        Ok(Self {
            base,
            boards: Boards { project, config },
            options,
            reporter,
            steering: project.steering()?,
            config: OnceLock::new(),
            steered: Mutex::default(),
        })
    }

    /// The instructions that wait, oldest first.
    pub fn pending(&self) -> Vec<Instruction> {
        let instructions = self.steering.pending();
        let items = instructions.iter().flat_map(|instruction| &instruction.items);
        locked(&self.steered).extend(items.map(|id| id.unit()));
        instructions
    }

    pub fn was_steered(&self, unit: Id) -> bool {
        locked(&self.steered).contains(&unit)
    }

    /// Takes the edits that were there before the run, the configuration's among them.
    pub fn take_at_start(&self) -> Result<()> {
        let checkout = &self.base.checkout;
        let _turn = self.steering.lock_landing()?;
        let Stock { instructions, edits, .. } = self.stock()?;
        if let Some(unfit) = edits.unfit {
            return Err(unfit.error);
        }
        let config = shown(config::FILE);
        if self.base.mode != ShipMode::Pr {
            let paths = Vec::from_iter(edits.paths.iter().chain(&edits.config).cloned());
            checkout.commit_board_edits(&paths)?;
            if !edits.paths.is_empty() {
                let files = text::count(edits.paths.len(), "file");
                self.reporter.notice(format!("committed your board edits ({files})"));
            }
            if edits.config.is_some() {
                self.reporter.notice(format!("committed your changes to {config}"));
            }
            let is_committed = |it: &&Instruction| it.checkout == self.base.project.dir;
            instructions.iter().filter(is_committed).for_each(|it| self.steering.remove(it));
        } else if let Some(file) = edits.config {
            let tree = self.base.repo.with_uncommitted(&[file])?;
            self.config.get_or_init(|| tree);
            self.reporter.notice(format!("your changes to {config} go into the pull request"));
        }
        Ok(())
    }

    fn stock(&self) -> Result<Stock> {
        let _queue = self.steering.lock()?;
        let edits = self.base.checkout.board_edits()?;
        let snapshot = match edits.unfit.is_none() && !edits.paths.is_empty() {
            true => Some(self.base.checkout.snapshot(&edits.paths)?),
            false => None,
        };
        Ok(Stock { instructions: self.pending(), edits, snapshot })
    }

    /// Puts what the user has said on the base, as far as that can be written, and leaves the
    /// checkout clean and up to date. Returns why some edit cannot be taken; nothing ships then.
    pub fn land(&self, tools: Tools) -> Result<Option<Unfit>> {
        let (base, checkout) = (self.base, &self.base.checkout);
        let _turn = self.steering.lock_landing()?;
        let mut unfit = None;
        if base.mode == ShipMode::Push {
            unfit = as_unfit(own_commits::push(tools), "git pull")?;
        }
        let Stock { instructions, edits, mut snapshot } = self.stock()?;
        if edits.config.is_some() && self.config.get().is_none() {
            self.reporter.notice_once(format!(
                "{} was changed during the run; the next run commits it and goes by it",
                shown(config::FILE)
            ));
        }
        unfit = edits.unfit.or(unfit);
        if base.mode == ShipMode::Pr {
            return Ok(unfit);
        }
        if edits.paths.is_empty() {
            checkout.forget_landed()?;
        }
        if let Some(Snapshot { before, after, .. }) = snapshot {
            let refusal = match base.mode {
                ShipMode::Local => {
                    as_unfit(checkout.commit_board_edits(&edits.paths), "git status")?
                }
                _ => self.merged(base.tip()?, [before, after])?.err().map(|it| self.disputed(&it)),
            };
            if refusal.is_some() {
                (unfit, snapshot) = (refusal, None);
            }
        }
        // A closing as done waits until the user has committed it, or taken it back.
        let is_settled = |it: &Instruction| {
            it.finished.is_none() || (unfit.is_none() && it.checkout == base.project.dir)
        };
        let (settled, _): (Vec<_>, Vec<_>) = instructions.into_iter().partition(is_settled);
        let apart = Vec::from_iter(settled.iter().filter(|it| !self.covers(snapshot, it)).cloned());
        let whole = snapshot.filter(|_| base.mode == ShipMode::Push);
        let edit = |from: CommitId| {
            let tree = self.with_instructions(from, &apart)?;
            let Some(Snapshot { before, after, .. }) = whole else { return Ok(tree) };
            self.merged(tree, [before, after])?.map_err(|conflict| self.disputed(&conflict).error)
        };
        let commit = BoardCommit { base, prover: &tools.lane.prover, message: MESSAGE };
        match commit.land(edit, |from, commit| base.advance(from, commit)) {
            Ok(Ok(())) => {
                settled.iter().for_each(|instruction| self.steering.remove(instruction));
                whole.map_or(Ok(()), |snapshot| checkout.take_back(snapshot))?;
                for instruction in apart.iter().filter(|it| it.checkout == base.project.dir) {
                    if let Some(trees) = self.trees_of(instruction)? {
                        // They are on the base, so at worst the user has a copy to discard.
                        let _ = checkout.take_back_from_other_branch(trees);
                    }
                }
                follow(base, self.reporter)?;
            }
            Ok(Err(Refusal(words))) => {
                let message = format!("your board edits did not reach {}:\n{words}", base.name());
                self.reporter.notice_once(message.clone());
                let error = Error::person("push-refused", message);
                unfit = unfit.or(Some(Unfit { id: None, error, command: "git status".into() }));
            }
            Err(error) => unfit = as_unfit(Err(error), "git status")?,
        }
        Ok(unfit)
    }

    /// Whether a snapshot of the checkout holds what an instruction did.
    fn covers(&self, snapshot: Option<Snapshot>, instruction: &Instruction) -> bool {
        instruction.checkout == self.base.project.dir
            && snapshot.is_some_and(|snapshot| snapshot.head.to_string() == instruction.head)
    }

    fn disputed(&self, conflict: &Conflict) -> Unfit {
        let message = format!(
            "your board edits conflict with {} in {}: {}",
            self.base.name(),
            shown(&conflict.path),
            conflict.reason
        );
        let error = Error::person("board-conflict", message)
            .hint("commit them, then run `git pull` and `pmb resolve`");
        let command = format!("git diff -- {}", shown(&conflict.path));
        Unfit { id: conflict.id, error, command }
    }

    /// The user's own commits that change a milestone or note and cannot go out, since they have code.
    pub fn private_changes(&self, unit: Id) -> Result<Option<Unfit>> {
        let Unpushed::Private(unfit) = own_commits::unpushed(self.base, self.boards, self.options)?
        else {
            return Ok(None);
        };
        let (project, head) = (self.base.project, self.base.checkout.head()?);
        let fork = self.base.fork(head)?;
        let changed = tree::changed(&project.tree_at(fork)?, &project.tree_at(head)?)?;
        let is_within =
            |file: &String| Place::of(file).is_some_and(|place| unit.contains(place.id));
        Ok(changed.iter().any(is_within).then_some(Unfit { id: Some(unit), ..unfit }))
    }

    /// A tree with the change from one board to another merged into its own board.
    fn merged(
        &self,
        onto: impl Into<Treeish>,
        [before, after]: [TreeId; 2],
    ) -> Result<Result<TreeId, Conflict>> {
        let (project, onto) = (self.base.project, onto.into());
        let (before, after) = (project.tree_at(before)?, project.tree_at(after)?);
        let merged =
            merge::merge(&before, &project.tree_at(onto)?, &after, self.boards.config, &[])?;
        match merged.conflicts.into_iter().next() {
            Some(conflict) => Ok(Err(conflict)),
            None => {
                self.base.repo.with_changes(onto, &project.board_path(), &merged.changes).map(Ok)
            }
        }
    }

    /// A tree with these instructions carried out. One that no longer fits is left out; it is
    /// still in the user's files, where it holds the ship.
    pub fn with_instructions(
        &self,
        onto: impl Into<Treeish>,
        instructions: &[Instruction],
    ) -> Result<TreeId> {
        let repo = self.base.repo;
        let mut tree = repo.tree_id(onto)?;
        for instruction in instructions.iter().filter(|it| it.finished.is_none()) {
            if let Some(trees) = self.trees_of(instruction)? {
                tree = self.merged(tree, trees)?.unwrap_or(tree);
            }
        }
        Ok(tree)
    }

    /// The boards before and after it, unless git has pruned them.
    fn trees_of(&self, instruction: &Instruction) -> Result<Option<[TreeId; 2]>> {
        let repo = self.base.repo;
        let trees = repo.find_tree(&instruction.before)?.zip(repo.find_tree(&instruction.after)?);
        Ok(trees.map(<[TreeId; 2]>::from))
    }

    /// The base with all that the user has said.
    pub fn base_board(&self) -> Result<TreeId> {
        let instructions = self.pending();
        self.with_instructions(self.base_with_files(None)?, &instructions)
    }

    /// The base's commit. With `ship: pr`, one that also has the checkout's edits, since those never reach it by themselves.
    pub fn base_with_files(&self, unit: Option<Id>) -> Result<CommitId> {
        let tip = self.base.tip()?;
        let Some(edits) = self.for_pull(unit)? else { return Ok(tip) };
        let combined = ship::combine(self.base.project, self.boards.config, tip, edits)?;
        if let Some(conflict) = combined.board_conflicts.first() {
            return Err(self.disputed(conflict).error);
        }
        self.base.repo.private_commit(combined.tree, &[tip, edits], "The base with board edits")
    }

    /// With `ship: pr`: a commit of what the checkout has and the base lacks, after the one that
    /// last went out for `unit`. `None` if nothing is new.
    pub fn for_pull(&self, unit: Option<Id>) -> Result<Option<CommitId>> {
        if self.base.mode != ShipMode::Pr {
            return Ok(None);
        }
        self.commit_for_pull(unit, self.base.checkout.board_edits()?)
    }

    /// What a milestone's branch has to take in itself: the commit for its pull request, and the
    /// instructions that are not on the base. The first list is within that commit.
    pub fn for_branch(&self, unit: Id) -> Result<ForBranch> {
        let mut found = ForBranch::default();
        let is_own = |it: &Instruction| it.touches(unit) && it.finished.is_none();
        if self.base.mode != ShipMode::Pr {
            found.apart = self.pending().into_iter().filter(is_own).collect();
            return Ok(found);
        }
        let _queue = self.steering.lock()?;
        let edits = self.base.checkout.board_edits()?;
        let is_whole = edits.unfit.is_none() && self.base.checkout.is_current()?;
        let head = self.base.checkout.head()?.to_string();
        let is_covered =
            |it: &Instruction| is_whole && it.checkout == self.base.project.dir && it.head == head;
        (found.covered, found.apart) =
            self.pending().into_iter().filter(is_own).partition(is_covered);
        found.commit = self.commit_for_pull(Some(unit), edits)?;
        Ok(found)
    }

    fn commit_for_pull(&self, unit: Option<Id>, mut edits: BoardEdits) -> Result<Option<CommitId>> {
        let (base, repo) = (self.base, self.base.repo);
        let saved = Saved::of(&base.project.source()?);
        let sent = unit.map_or(Ok(None), |id| repo.tip(&saved.sent(id)))?;
        if edits.unfit.is_some() || !base.checkout.is_current()? {
            if sent.is_some() {
                return Ok(sent);
            }
            edits.paths.clear();
        }
        // Code that the user commits during the run is no board edit, and stays where it is.
        let (head, board) = match own_commits::unpushed(base, self.boards, self.options)? {
            Unpushed::Sendable { tip, .. } => (tip, base.project.board_path()),
            _ => (base.fork(base.checkout.head()?)?, base.project.board_path()),
        };
        let is_elsewhere = |file: &RepoPath| {
            let text = file.text();
            let place =
                path::below(&text, &board).and_then(|it| Place::around(it.strip_prefix('/')?));
            place.zip(unit).is_some_and(|(place, unit)| place.id.workstream() != unit.workstream())
        };
        edits.paths.retain(|file| !is_elsewhere(file));
        let files = base.checkout.snapshot(&edits.paths)?.after;
        let mut tree = repo.with_paths_from(head, files, &[&board])?;
        if let Some(&config) = self.config.get() {
            tree = repo.with_paths_from(tree, config, &[path::join(&board, config::FILE)])?;
        }
        let mut parents = vec![head];
        match sent {
            Some(sent) if repo.tree_id(sent)? == tree => return Ok(Some(sent)),
            Some(sent) if repo.contains(sent, head)? => parents = vec![sent],
            Some(sent) => parents.insert(0, sent),
            None if tree == repo.tree_id(head)? => {
                return Ok((!repo.contains(base.tip()?, head)?).then_some(head));
            }
            None => {}
        }
        repo.commit_tree(tree, &parents, MESSAGE).map(Some)
    }

    /// At the end of the last run of this clone. What no loop has taken is still in the user's files.
    pub fn forget_instructions(&self, own: &[Id]) -> Result<()> {
        let is_own = |workstream: &str| own.iter().any(|id| id.to_string() == workstream);
        if self.base.project.runs()?.in_flight().iter().all(|run| is_own(&run.workstream)) {
            self.steering.pending().iter().for_each(|it| self.steering.remove(it));
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct ForBranch {
    pub commit: Option<CommitId>,
    /// The instructions that `commit` holds.
    pub covered: Vec<Instruction>,
    pub apart: Vec<Instruction>,
}

/// What only the user can settle holds the ship, and does not end the run.
fn as_unfit(result: Result<()>, command: &str) -> Result<Option<Unfit>> {
    match result {
        Ok(()) => Ok(None),
        Err(error) if matches!(error.exit, Exit::Person | Exit::Busy) => {
            Ok(Some(Unfit { id: None, error, command: command.into() }))
        }
        Err(error) => Err(error),
    }
}
