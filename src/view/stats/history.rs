//! What the first-parent history says about the board.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use rayon::prelude::*;

use super::{Ratio, Shipment};
use crate::board::{Board, Id, Item, Kind, Place, Shelf, Status};
use crate::error::Result;
use crate::git::{CommitId, Repo, SHIP_TRAILER, TreeEntry, TreeId};
use crate::project::Project;
use crate::tree::{self, Tree};
use crate::view::shipping;

/// Checking a commit costs far more than walking past it, so only this many of the latest are checked.
const CHECKED_COMMITS: usize = 200;
/// A run of commits shares what it has read of git's trees, and then lets go of it.
const RUN_OF_COMMITS: usize = 50;

#[derive(Default)]
pub(super) struct History {
    /// The last commit that shipped or archived each milestone.
    shipped: HashMap<Id, Step>,
    /// Tasks that a commit took from done back to open.
    pub reopened: HashSet<Id>,
    pub disagreed: Ratio,
    pub shallow: bool,
}

/// A commit that changed the board.
#[derive(Clone, Copy)]
struct Step {
    commit: CommitId,
    time: Timestamp,
    /// The committer's time zone.
    offset: Offset,
    /// The board's tree in the commit and in its parent.
    board: TreeId,
    before: Option<TreeId>,
    /// What its trailer says that it ships.
    ships: Option<Id>,
}

/// What one commit did.
#[derive(Default)]
struct Effect {
    archived: Vec<Id>,
    /// Milestones that were archived already and got another id, from and to.
    moved: Vec<(Id, Id)>,
    reopened: Vec<Id>,
    /// The milestones and notes whose files it changed; for the board's first commit, the workstreams.
    touched: Vec<Id>,
}

impl History {
    pub fn walk(project: &Project, wanted: &(impl Fn(Id) -> bool + Sync)) -> Result<Self> {
        let Some(repo) = project.repo()? else { return Ok(Self::default()) };
        let steps = steps(repo, &project.board_path(), usize::MAX)?;
        // One handle serves one thread at a time, so each thread opens its own.
        let own_repo = || repo.for_thread();
        let effects = steps
            .par_chunks(RUN_OF_COMMITS)
            .map_init(own_repo, |repo, run| effects(repo, run, wanted));
        let effects: Vec<Effect> =
            effects.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();

        let mut history = Self { shallow: repo.is_shallow(), ..Self::default() };
        for (step, effect) in steps.iter().zip(&effects).rev() {
            effect.moved.iter().for_each(|(from, to)| history.follow(*from, *to));
            history
                .shipped
                .extend(effect.archived.iter().chain(&step.ships).map(|id| (*id, *step)));
            history.reopened.extend(&effect.reopened);
        }
        let latest = steps
            .iter()
            .zip(&effects)
            .filter(|(_, effect)| !effect.touched.is_empty())
            .take(CHECKED_COMMITS);
        let found = latest.collect::<Vec<_>>().into_par_iter().map_init(
            own_repo,
            |repo, (step, effect)| {
                let check = |repo: &mut Repo, ids: &[Id]| {
                    super::disagreements(&Board::new(&repo.tree(step.board, "")?), ids)
                };
                match step.before {
                    Some(_) => check(repo, &effect.touched),
                    // The first commit may hold a whole adopted board. Each share rereads what it waits for, so they are few.
                    None => {
                        let share =
                            effect.touched.len().div_ceil(rayon::current_num_threads()).max(1);
                        effect.touched.par_chunks(share).map_init(own_repo, check).sum()
                    }
                }
            },
        );
        history.disagreed = Ratio::among(found.collect::<Result<Vec<_>>>()?, |found| found > 0);
        Ok(history)
    }

    /// Follows the moves of archived milestones that are not committed yet.
    pub fn follow_uncommitted(&mut self, project: &Project, done: &[Shipment]) -> Result<()> {
        let Some(head) = project.head()? else { return Ok(()) };
        let head = project.tree_at(head)?;
        project.read(|board| {
            for id in done.iter().map(|shipment| shipment.id) {
                if head.node(&Place::new(id, Shelf::Done).path())?.is_none()
                    && let Some(former) = archived_as(&head, board.tree(), id)?
                {
                    self.follow(former, id);
                }
            }
            Ok(())
        })
    }

    /// A milestone takes its shipping with it when it moves.
    fn follow(&mut self, from: Id, to: Id) {
        if let Some(step) = self.shipped.get(&from) {
            let ships = step.ships.map(|id| if id == from { to } else { id });
            self.shipped.insert(to, Step { ships, ..*step });
        }
    }

    /// Whether pmb shipped it, which with `ship: local` takes no push.
    pub fn has_trailer(&self, id: Id) -> bool {
        self.shipped.get(&id).is_some_and(|step| step.ships == Some(id))
    }

    /// Gives a shipment its commit, and that commit's date where its committer was.
    pub fn date(&self, shipment: Shipment) -> Shipment {
        let Some(step) = self.shipped.get(&shipment.id) else { return shipment };
        let date = Some(TimeZone::fixed(step.offset).to_datetime(step.time).date());
        Shipment { date, commit: Some(step.commit.to_string()), ..shipment }
    }
}

/// The latest commits that changed the board, newest first, each with its time. The board's first commit is left out.
pub fn board_commits(project: &Project, most: usize) -> Result<Vec<(CommitId, Timestamp)>> {
    let steps = steps(project.require_repo()?, &project.board_path(), most)?;
    let dated = |step: Step| step.before.map(|_| (step.commit, step.time));
    Ok(steps.into_iter().filter_map(dated).collect())
}

/// Newest first. A commit that left the board's tree alone costs one look at its id.
fn steps(repo: &Repo, board_path: &str, most: usize) -> Result<Vec<Step>> {
    let Some(head) = repo.head()? else { return Ok(Vec::new()) };
    let with_board = |commit| {
        let commit = repo.commit(commit)?;
        repo.entry(commit.tree, board_path).map(|board| (board.and_then(TreeEntry::folder), commit))
    };
    let mut next = Some(with_board(head)?);
    let mut steps = Vec::new();
    while let Some((board, commit)) = next.take_if(|_| steps.len() < most) {
        next = commit.parents.first().copied().map(with_board).transpose()?;
        let before = next.as_ref().and_then(|(board, _)| *board);
        if let Some(board) = board.filter(|board| Some(*board) != before) {
            let ships = commit.trailer(SHIP_TRAILER).and_then(Id::parse);
            steps.push(Step {
                commit: commit.id,
                time: commit.time,
                offset: commit.offset,
                board,
                before,
                ships,
            });
        }
    }
    Ok(steps)
}

fn effects(repo: &Repo, run: &[Step], wanted: impl Fn(Id) -> bool) -> Result<Vec<Effect>> {
    let mut older = None;
    let effect = |step: &Step| {
        let after = older.take().map_or_else(|| repo.tree(step.board, ""), Ok)?;
        older = step.before.map(|before| repo.tree(before, "")).transpose()?;
        let mut effect = match &older {
            Some(before) => Effect::between(before, &after)?,
            None => Effect { touched: Board::new(&after).workstreams()?, ..Effect::default() },
        };
        effect.touched.retain(|id| wanted(*id));
        Ok(effect)
    };
    run.iter().map(effect).collect()
}

/// The id under which `before` has a milestone of `after` in its archive.
fn archived_as(before: &dyn Tree, after: &dyn Tree, id: Id) -> Result<Option<Id>> {
    let Some(former) = shipping::earlier_id(before, after, id)? else { return Ok(None) };
    Ok(before.node(&Place::new(former, Shelf::Done).path())?.map(|_| former))
}

impl Effect {
    fn between(before: &dyn Tree, after: &dyn Tree) -> Result<Self> {
        let (mut effect, mut touched, now) = (Self::default(), BTreeSet::new(), Board::new(after));
        for place in tree::changed(before, after)?.iter().filter_map(|path| Place::of(path)) {
            let id = place.id;
            touched.extend((id.kind() != Kind::Workstream).then(|| id.milestone().unwrap_or(id)));
            match id.kind() {
                Kind::Milestone
                    if place.shelf == Shelf::Done && before.node(&place.path())?.is_none() =>
                {
                    match archived_as(before, after, id)? {
                        Some(former) => effect.moved.push((former, id)),
                        None => effect.archived.push(id),
                    }
                }
                Kind::Task
                    if Item::read(before, place)
                        .is_some_and(|task| task.status == Status::Done) =>
                {
                    let is_open = matches!(
                        now.status(id)?,
                        Some(Status::Todo | Status::InProgress | Status::Blocked)
                    );
                    effect.reopened.extend(is_open.then_some(id));
                }
                _ => {}
            }
        }
        Ok(Self { touched: touched.into_iter().collect(), ..effect })
    }
}
