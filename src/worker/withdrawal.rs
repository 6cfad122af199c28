//! Whether a milestone or note may still be worked on: a person may have taken it out of the
//! queue, or taken back what it shipped.

use super::Halt;
use super::machine::{Plan, Standing};
use super::tools::Tools;
use super::unit::Unit;
use crate::board::{Id, Item, Kind, Place, Shelf, Status, heading};
use crate::error::Result;
use crate::git::{CommitId, TreeId};
use crate::markdown;
use crate::merge::Conflict;
use crate::project::Instruction;
use crate::ship::{self, Branch};
use crate::tree::{path, shown};

/// How far back on the base a revert is looked for.
const DEPTH: usize = 5000;

/// A milestone or note as it stands now: its branch, the base and what the user has said since.
pub struct Sight {
    pub tree: TreeId,
    /// The tasks that the user has closed in a checkout.
    finished_by_hand: Vec<Id>,
}

impl Sight {
    /// `base` gives the base's commit. It is asked after the instructions are read, so that none
    /// is missed on its way there.
    pub fn of(
        tools: Tools,
        id: Id,
        tip: Option<CommitId>,
        base: impl FnOnce() -> Result<CommitId>,
    ) -> Result<Self, Halt> {
        let mut instructions = tools.edits.pending();
        instructions.retain(|instruction| instruction.touches(id));
        let base = base()?;
        must_stand(tools, id, tip, base, &instructions)?;
        let tree = match tip {
            Some(tip) if tools.repo.contains(tip, base)? => tools.repo.tree_id(tip)?,
            Some(tip) => {
                let combined = ship::combine_boards(tools.project, tools.config, base, tip)?;
                must_agree(tools, id, &combined.board_conflicts)?;
                combined.tree
            }
            None => tools.repo.tree_id(base)?,
        };
        Ok(Self {
            tree: tools.edits.with_instructions(tree, &instructions)?,
            finished_by_hand: instructions.iter().filter_map(|it| it.finished).collect(),
        })
    }

    pub fn plan(&self, tools: Tools, id: Id) -> Result<Plan> {
        let mut plan = tools
            .boards
            .read(self.tree, |board| Unit::read(board, id)?.plan(board, tools.options))?;
        for job in &mut plan.jobs {
            job.ready &= !self.finished_by_hand.contains(&job.id);
        }
        if plan.standing == Standing::Withdrawn {
            plan.jobs.clear();
        }
        Ok(plan)
    }
}

/// Halts what is done, blocked, dropped or gone on the base, or will be once `instructions` are there.
pub fn must_stand(
    tools: Tools,
    id: Id,
    tip: Option<CommitId>,
    base: CommitId,
    instructions: &[Instruction],
) -> Result<(), Halt> {
    let Tools { boards, .. } = tools;
    if boards.is_done(tools.base.tip()?, id)? {
        return Err(Halt::Finished);
    }
    let (name, branch) = (tools.base.name(), tools.base.branch_of(id));
    let was_there = |tip| Ok::<_, Halt>(boards.status(tools.base.fork(tip)?, id)?.is_some());
    let tree = tools.edits.with_instructions(base, instructions)?;
    let (what, command) = match boards.status(tree, id)? {
        // A note is its own task, and tells why.
        Some(Status::Blocked) if id.kind() == Kind::Note => {
            let waits =
                boards.read(tree, |board| Unit::read(board, id)?.waits(board, tools.options))?;
            return Err(waits.needs.into_iter().next().map_or(Halt::Withdrawn, Halt::Need));
        }
        Some(Status::Blocked) => ("blocked", format!("pmb pm unblock {id}")),
        Some(Status::Dropped) | None if tools.edits.was_steered(id) => return Err(Halt::Withdrawn),
        Some(Status::Dropped) => ("dropped", format!("pmb pm reopen {id} --reason …")),
        None if tip.is_none() => return Err(Halt::Withdrawn),
        None if tip.map_or(Ok(false), was_there)? => {
            ("moved or deleted", format!("git log {branch}"))
        }
        _ => return Ok(()),
    };
    let why = format!("it is {what} on {name}; any work on it stays on the branch {branch}");
    Err(Halt::not_shipped(id, why, command))
}

/// A real disagreement about the board is a person's to settle.
pub fn must_agree(tools: Tools, id: Id, conflicts: &[Conflict]) -> Result<(), Halt> {
    let Some(conflict) = conflicts.first() else { return Ok(()) };
    let (branch, file) = (tools.base.branch_of(id), shown(&conflict.path));
    let on_base = conflict.id.map_or(Ok(None), |id| tools.boards.status(tools.base.tip()?, id))?;
    let (advice, command) = match conflict.id.zip(on_base) {
        Some((task, Status::Dropped)) => (
            format!("take its code off the branch, or keep it with `pmb pm reopen {task} --reason …`"),
            format!("pmb revert {task}"),
        ),
        Some((task, Status::Blocked)) => ("unblock it to ship the work".into(), format!("pmb pm unblock {task}")),
        _ => (
            "undo that change on the board to ship the work, or delete the branch, here and on the remote, to start afresh".into(),
            format!("git diff {branch} {} -- {file}", tools.base.name()),
        ),
    };
    let why = format!(
        "its branch {branch} and the board disagree about {file}: {}; {advice}",
        conflict.reason
    );
    Err(Halt::not_shipped(id, why, command))
}

/// Shipping must not bring along what the base never had, or has had taken out.
pub fn must_have_no_foreign_commit(tools: Tools, id: Id, tip: CommitId) -> Result<(), Halt> {
    let Some(commit) = Branch::foreign_commit(tools.base, tip)? else { return Ok(()) };
    let (branch, base) = (tools.base.branch_of(id), tools.base.name());
    let why = format!(
        "{branch} holds commit {}, which {base} does not: it was begun on another base, or this one \
         was rewritten. Run from that base, or delete the branch, here and on the remote, to start afresh",
        commit.short()
    );
    Err(Halt::not_shipped(id, why, format!("git log {base}..{branch}")))
}

/// A commit that had `unit` as shipped, if a revert or a force push has opened it again and
/// nobody has said since that it is wanted.
pub fn undone_ship(tools: Tools, unit: &Unit) -> Result<Option<CommitId>> {
    let (repo, id, board) = (tools.repo, unit.id(), tools.project.board_path());
    let [archived, workstream] = [Place::new(id, Shelf::Done).path(), id.workstream().name()]
        .map(|within| path::join(&board, &within));
    let mut shipped = Vec::new();
    for tip in tools.base.removed_tips()? {
        shipped.extend(repo.entry(tip, &archived)?.map(|_| tip));
    }
    let mut last_seen = None;
    for commit in repo.first_parents(tools.base.tip()?).take(DEPTH) {
        let commit = commit?;
        let version = repo.entry(commit.tree, &workstream)?;
        if std::mem::replace(&mut last_seen, version) == version {
            continue;
        }
        if repo.entry(commit.tree, &archived)?.is_some() {
            shipped.push(commit.id);
            break;
        }
        if tools.boards.status(commit.id, id)?.is_none() {
            break;
        }
    }
    let wishes = |item: &Item| entries(item, heading::REOPENED) + entries(item, heading::UNBLOCKED);
    let evidence =
        |unit: &Unit| unit.items().map(|it| entries(it, heading::EVIDENCE)).sum::<usize>();
    for commit in shipped {
        let then = tools.boards.unit(commit, id)?;
        if then.item.title == unit.item.title
            && evidence(unit) < evidence(&then)
            && wishes(&unit.item) <= wishes(&then.item)
        {
            return Ok(Some(repo.introduced(commit, &archived)?.unwrap_or(commit)));
        }
    }
    Ok(None)
}

fn entries(item: &Item, name: &str) -> usize {
    let sections = item.sections().into_iter().filter(|section| section.is(name));
    sections.map(|section| markdown::list_items(&item.text[section.body]).len()).sum()
}
