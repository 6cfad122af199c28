//! Bringing the base and the user's edits into a milestone's branch. Changed criteria reopen their
//! task, a new task reopens the milestone, and a dropped task's code is taken off the branch.

use std::collections::BTreeSet;
use std::time::Duration;

use super::edits::ForBranch;
use super::lease::{Lease, Pen};
use super::unit::Unit;
use super::withdrawal::{must_agree, must_have_no_foreign_commit, must_stand};
use super::{Event, Halt, locked, pull};
use crate::board::{Id, Item, Place, Status};
use crate::error::Result;
use crate::git::{CommitId, REVERT_TRAILER, RepoPath, TASK_TRAILER, TreeId, Treeish};
use crate::ship::{self, Combined};
use crate::tree::path;
use crate::{markdown, pm, process, text};

/// Fetches, takes the user's edits, and brings all of that in.
pub fn catch_up(lease: &Lease) -> Result<(), Halt> {
    let tools = lease.tools;
    fetch_patiently(lease)?;
    tools.edits.land(tools)?;
    bring_in(lease)?;
    let Some(arrival) = locked(&lease.arrival).take() else { return Ok(()) };
    if let Some(rework) = &arrival.rework {
        pull::take_up(lease, rework)?;
    }
    let (id, title) = (lease.id, lease.unit()?.item.title);
    tools.reporter.emit(Event::Taken { id, title, branch: tools.base.branch_of(id) });
    Ok(())
}

/// As [`catch_up`] without the fetch, and without a look at the user's files unless an operation waits.
pub fn refresh(lease: &Lease) -> Result<(), Halt> {
    let tools = lease.tools;
    if tools.edits.pending().iter().any(|instruction| instruction.touches(lease.id)) {
        tools.edits.land(tools)?;
        return bring_in(lease);
    }
    if tools.repo.contains(lease.tip(), tools.base.tip()?)? { Ok(()) } else { bring_in(lease) }
}

/// Whether the base has changed the milestone's own files since the branch last had it.
pub fn is_behind(lease: &Lease) -> Result<bool> {
    let tools = lease.tools;
    let (base, board) = (tools.base.tip()?, tools.project.board_path());
    let fork = tools.base.fork(lease.tip())?;
    for home in Place::homes(lease.id) {
        let extent = path::join(&board, &home.extent());
        if tools.repo.entry(fork, &extent)? != tools.repo.entry(base, &extent)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A moment without the network should not end a night's run. With `--wait`, nor does an hour.
fn fetch_patiently(lease: &Lease) -> Result<()> {
    let tools = lease.tools;
    let long_pauses = std::iter::repeat_n(30, if tools.options.waits() { 240 } else { 0 });
    let mut pauses = [1, 4].into_iter().chain(long_pauses);
    loop {
        // The branch is held throughout, so that no renewal falls between the fetch and the look at what it brought.
        let fetched = lease.with_branch(|branch| tools.base.fetch().and_then(|_| branch.confirm()));
        match (fetched, pauses.next()) {
            (Err(error), Some(pause)) if error.is_out_of_reach() => {
                let why = format!("{} does not answer", tools.base.name());
                tools.reporter.emit(Event::Waiting { why });
                process::sleep(Duration::from_secs(pause))?;
            }
            (fetched, _) => return fetched,
        }
    }
}

/// Merges the base as of the last fetch, and the edits that cannot go there.
pub fn bring_in(lease: &Lease) -> Result<(), Halt> {
    let (tools, id) = (lease.tools, lease.id);
    let pen = lease.pen();
    let edits = tools.edits.for_branch(id)?;
    let (base, before, old_tip) = (tools.base.tip()?, lease.unit()?, lease.tip());
    must_stand(tools, id, Some(old_tip), base, &[&edits.covered[..], &edits.apart].concat())?;
    must_have_no_foreign_commit(tools, id, old_tip)?;
    if !tools.repo.contains(old_tip, base)? {
        merge_base(&pen, base, &before)?;
    }
    merge_edits(&pen, edits)?;
    for task in lease.unit()?.tasks().iter().filter(|task| task.status != Status::Done) {
        if before.task(task.id).is_ok_and(|old| old.status == Status::Done) {
            tools.reporter.reopened(task.id, &why_reopened(task));
        }
    }
    take_out_dropped(&pen)?;
    drop(pen);
    Ok(lease.publish()?)
}

fn why_reopened(task: &Item) -> String {
    let reasons = task.latest(crate::board::heading::REOPENED, &[]);
    let last = reasons.and_then(|body| markdown::list_items(&task.text[body]).pop());
    last.map_or("the plan changed".into(), crate::board::undated)
}

fn merge_base(pen: &Pen, base: CommitId, before: &Unit) -> Result<(), Halt> {
    let (lease, tools, id) = (pen.lease, pen.lease.tools, pen.lease.id);
    let name = tools.base.name();
    let combined = combined(lease, base, lease.tip())?;
    let mut tree = without_conflicts(lease, base, &combined)?;
    let after = tools.boards.unit(tree, id)?;
    if after.item.status == Status::Done && after.item.contract() != before.item.contract() {
        tree = reopened(lease, tree, id, &format!("its definition of done changed on {name}"))?;
    }
    Ok(pen.commit(tree, Some(base), &format!("chore(pm): bring {name} into {id}"))?)
}

fn merge_edits(pen: &Pen, edits: ForBranch) -> Result<(), Halt> {
    let (lease, tools, id) = (pen.lease, pen.lease.tools, pen.lease.id);
    let message = format!("chore(pm): bring board edits into {id}");
    if let Some(commit) = edits.commit
        && !tools.repo.contains(lease.tip(), commit)?
    {
        let combined = combined(lease, lease.tip(), commit)?;
        if let Some(file) = combined.code_conflicts.first() {
            let why =
                format!("your unpushed commits conflict with {} in {file}", tools.base.name());
            return Err(Halt::not_shipped(id, why, "git pull".into()));
        }
        tools.repo.set_ref(&tools.lane.saved.sent(id), commit)?;
        pen.commit(combined.tree, Some(commit), &message)?;
    }
    let tree = tools.edits.with_instructions(lease.tip(), &edits.apart)?;
    if tree != tools.repo.tree_id(lease.tip())? {
        pen.commit(tree, None, &message)?;
    }
    for instruction in edits.covered.iter().chain(&edits.apart) {
        tools.edits.steering.remove(instruction);
    }
    Ok(())
}

fn combined(lease: &Lease, upstream: CommitId, local: CommitId) -> Result<Combined, Halt> {
    let tools = lease.tools;
    let combined = ship::combine(tools.project, tools.config, upstream, local)?;
    must_agree(tools, lease.id, &combined.board_conflicts)?;
    for (old, new) in &combined.renumbered {
        tools.reporter.notice(format!("{old} was taken meanwhile, so this run's is now {new}"));
    }
    Ok(combined)
}

pub fn reopened(lease: &Lease, tree: impl Into<Treeish>, id: Id, reason: &str) -> Result<TreeId> {
    lease.tools.reporter.reopened(id, reason);
    lease.tools.boards.edited(tree, |editor| pm::reopen(editor, id, reason).map(drop))
}

/// The branch's tree, with the milestone reopened if it is closed there.
pub fn open_again(lease: &Lease, tip: impl Into<Treeish>, reason: &str) -> Result<TreeId> {
    let tip = tip.into();
    if lease.tools.boards.is_done(tip, lease.id)? {
        reopened(lease, tip, lease.id, reason)
    } else {
        lease.tools.repo.tree_id(tip)
    }
}

/// A commit of the branch that holds a task's code.
struct Work {
    commit: CommitId,
    /// The task as `unit` has it, unless it has left the milestone.
    task: Option<Item>,
    files: Vec<RepoPath>,
}

/// The work that is still on the branch, oldest first.
fn work_on_branch(lease: &Lease, unit: &Unit) -> Result<Vec<Work>> {
    let tools = lease.tools;
    let commits = tools.repo.commits(lease.tip(), &[tools.base.tip()?])?;
    let reverted: Vec<&str> = commits.iter().filter_map(|it| it.trailer(REVERT_TRAILER)).collect();
    let mut work = Vec::new();
    for commit in commits.iter().filter(|it| !reverted.contains(&&*it.id.to_string())) {
        let Some(id) = commit.trailer(TASK_TRAILER).and_then(Id::parse) else { continue };
        let mut files = tools.repo.own_paths(commit)?;
        files.retain(|file| !file.is_within(tools.project.board_path()));
        // A merge may have given it another number, and this one to another task.
        let title = tools.boards.read(commit.id, |board| board.file(id))?.map(|it| it.title);
        let is_renumbered =
            |task: &&Item| task.former_ids().contains(&id) && Some(&task.title) == title.as_ref();
        let task = unit.tasks().iter().find(is_renumbered).or(unit.task(id).ok());
        if !files.is_empty() {
            work.push(Work { commit: commit.id, task: task.cloned(), files });
        }
    }
    Ok(work)
}

/// Files that conflict take the base's side, and the tasks that had changed them are no longer done.
fn without_conflicts(lease: &Lease, base: CommitId, combined: &Combined) -> Result<TreeId, Halt> {
    let (tools, conflicts) = (lease.tools, &combined.code_conflicts);
    if conflicts.is_empty() {
        return Ok(combined.tree);
    }
    let work = work_on_branch(lease, &tools.boards.unit(combined.tree, lease.id)?)?;
    let is_explained = |file: &RepoPath| work.iter().any(|work| work.files.contains(file));
    if let Some(file) = conflicts.iter().find(|file| !is_explained(file)) {
        let (branch, name) = (tools.base.branch_of(lease.id), tools.base.name());
        let why = format!(
            "its branch {branch} conflicts with {name} in {file}, which was renamed there or which no \
             task changed; merge the base into that branch by hand, push it, and run the same command"
        );
        let command = format!("git switch {branch} && git merge {name}");
        return Err(Halt::not_shipped(lease.id, why, command));
    }
    Ok(take_back(lease, combined.tree, base, conflicts, work, &tools.base.name())?)
}

/// Gives `conflicts` the content that `source` has, and reopens the tasks whose work that undoes.
fn take_back(
    lease: &Lease,
    tree: TreeId,
    source: CommitId,
    conflicts: &[RepoPath],
    mut work: Vec<Work>,
    cause: &str,
) -> Result<TreeId> {
    let tools = lease.tools;
    let mut files = BTreeSet::from_iter(conflicts.iter().cloned());
    let mut undone = Vec::new();
    while let Some(position) =
        work.iter().position(|it| it.files.iter().any(|file| files.contains(file)))
    {
        let work = work.remove(position);
        let Some(task) = work.task else { continue };
        // A script cannot finish half of its work, so all of it goes.
        if task.facts.run.is_some() {
            files.extend(work.files);
        }
        undone.push((task.id, work.commit));
    }
    let named = conflicts.iter().map(|file| markdown::code(&tools.lane.source.relative(file)));
    let named = text::commas(named);
    let mut tree = tools.repo.with_paths_from(tree, source, &Vec::from_iter(files))?;
    for (id, commit) in undone {
        if tools.boards.is_done(tree, id)? {
            let reason = format!(
                "its change conflicted with {cause} in {named}, and was taken back there. Make it \
                 again on the new code; `git show {}` has the earlier one.",
                commit.short()
            );
            tree = tools.boards.edited(tree, |editor| pm::reopen(editor, id, &reason).map(drop))?;
        }
    }
    Ok(tree)
}

/// Nothing that is dropped ships, so the code of such a task is reverted on the branch.
fn take_out_dropped(pen: &Pen) -> Result<()> {
    let (lease, tools) = (pen.lease, pen.lease.tools);
    let is_dropped = |work: &Work| work.task.as_ref().is_none_or(|it| it.status == Status::Dropped);
    loop {
        let mut work = work_on_branch(lease, &lease.unit()?)?;
        let Some(position) = work.iter().rposition(is_dropped) else { return Ok(()) };
        let later = work.split_off(position + 1);
        let Some(Work { commit, task, .. }) = work.pop() else { return Ok(()) };
        let name = task.map_or("a task that has left it".into(), |task| task.id.to_string());
        let (tip, board) = (lease.tip(), [tools.project.board_path()]);
        let mut undone = tools.repo.reverted(commit, tip)?;
        undone.conflicts.retain(|file| !file.is_within(&board[0]));
        let tree = tools.repo.with_paths_from(undone.tree, tip, &board)?;
        let before = tools.repo.first_parent(commit)?.unwrap_or(commit);
        let cause = format!("the removal of {name}");
        let tree = take_back(lease, tree, before, &undone.conflicts, later, &cause)?;
        let tree = open_again(lease, tree, &format!("the code of {name} was taken out"))?;
        let kept = tools.lane.saved.keep(lease.id, commit)?;
        let message =
            format!("chore(pm): take out the code of {name}\n\n{REVERT_TRAILER}: {commit}");
        pen.commit(tree, None, &message)?;
        tools
            .reporter
            .notice(format!("the code of {name} is taken off the branch, and kept in {kept}"));
    }
}
