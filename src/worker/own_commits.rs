//! The user's commits that the base lacks. Those with code go out only as part of closing a
//! milestone, or when `pmb ship` names it.

use super::Options;
use super::boards::Boards;
use super::closeout::start_after;
use super::landing::{MOST_RACES, back_off};
use super::shipping::refused;
use super::tools::Tools;
use crate::board::{Id, Kind, Place, Shelf};
use crate::error::{Error, Result};
use crate::git::CommitId;
use crate::proof::Plan;
use crate::ship::{self, Advanced, Base, Unfit};
use crate::tree::{self, path, shown};

pub enum Unpushed {
    Nothing,
    /// They may go out up to `tip`, and close these milestones and notes.
    Sendable {
        tip: CommitId,
        closed: Vec<Id>,
    },
    /// Why they are the user's to push.
    Private(Unfit),
}

struct OwnCommit {
    id: CommitId,
    has_code: bool,
    /// The closed milestones and notes that it has a part in closing.
    finishes: Vec<Id>,
}

pub fn unpushed(base: &Base, boards: Boards, options: &Options) -> Result<Unpushed> {
    // In this order, since another loop moves the checkout only after it has fetched.
    let (head, upstream) = (base.checkout.head()?, base.tip()?);
    if base.repo.contains(upstream, head)? {
        return Ok(Unpushed::Nothing);
    }
    let fork = base.repo.merge_base(upstream, head)?.ok_or_else(|| {
        Error::input("no-upstream", format!("the checkout shares no history with {}", base.name()))
            .hint("check the branch's upstream")
    })?;
    if let Some(unfit) = taken_off(base, head, upstream)? {
        return Ok(Unpushed::Private(unfit));
    }
    let closed = closed_since(boards, fork, head, upstream)?;
    let commits = own_commits(base, head, upstream, &closed)?;
    let is_named = |commit: &&OwnCommit| {
        options.ship_only && commit.finishes.iter().any(|id| options.includes(*id))
    };
    let named = commits.iter().rfind(is_named);
    let private = commits.iter().find(|commit| commit.has_code && commit.finishes.is_empty());
    if let (None, Some(commit)) = (named, private) {
        let error = private_commit(base, commit.id, closed.first())?;
        let command = "git pull --rebase && git push".into();
        return Ok(Unpushed::Private(Unfit { id: None, error, command }));
    }
    if let (None, Some(id), true) = (named, closed.first(), base.holds) {
        let message = format!("{id} is closed in your checkout, and `ship: hold` keeps it there");
        let command = format!("pmb ship {id}");
        let error = Error::person("unpushed-commits", message)
            .hint(format!("`{command}` checks and pushes it"));
        return Ok(Unpushed::Private(Unfit { id: Some(*id), error, command }));
    }
    let tip = named.map_or(head, |commit| commit.id);
    let mut going_out = Vec::new();
    for id in closed {
        if boards.is_done(tip, id)? {
            going_out.push(id);
        }
    }
    Ok(Unpushed::Sendable { tip, closed: going_out })
}

/// What somebody has taken off the base with a force push must not go back.
fn taken_off(base: &Base, head: CommitId, upstream: CommitId) -> Result<Option<Unfit>> {
    for removed in base.removed_tips()? {
        if let Some(commit) = base.repo.merge_base(removed, head)?
            && !base.repo.contains(upstream, commit)?
        {
            let (name, branch) = (base.name(), &base.checkout.branch);
            let message =
                format!("{branch} holds commit {}, which was taken off {name}", commit.short());
            let command = format!("git rebase --onto {name} {}", commit.short());
            let error = Error::person("withdrawn", message).hint(format!(
                "`{command}` leaves it out here too; to have it back, push it yourself"
            ));
            return Ok(Some(Unfit { id: None, error, command }));
        }
    }
    Ok(None)
}

/// The milestones and notes that `head` has as done, and `upstream` under none of their ids.
fn closed_since(
    boards: Boards,
    fork: CommitId,
    head: CommitId,
    upstream: CommitId,
) -> Result<Vec<Id>> {
    let touched = tree::changed(&boards.project.tree_at(fork)?, &boards.project.tree_at(head)?)?;
    let mut closed = Vec::new();
    for place in touched.iter().filter_map(|file| Place::of(file)) {
        let id = place.id;
        if place.shelf != Shelf::Done || id.kind() == Kind::Task || !boards.is_done(head, id)? {
            continue;
        }
        let mut was_done = boards.is_done(upstream, id)?;
        for former in boards.unit(head, id)?.item.former_ids() {
            was_done |= boards.is_done(upstream, former)?;
        }
        if !was_done {
            closed.push(id);
        }
    }
    Ok(closed)
}

fn own_commits(
    base: &Base,
    head: CommitId,
    upstream: CommitId,
    closed: &[Id],
) -> Result<Vec<OwnCommit>> {
    let folder = base.project.board_path();
    let mut commits = Vec::new();
    for commit in base.repo.commits(head, &[upstream])? {
        let paths = base.repo.own_paths(&commit)?;
        let places = paths
            .iter()
            .filter_map(|file| Place::of(path::below(&file.text(), &folder)?.strip_prefix('/')?));
        let finishes = places
            .filter(|place| place.filed || place.shelf == Shelf::Done)
            .map(|place| place.id.unit())
            .filter(|id| closed.contains(id));
        let has_code = paths.iter().any(|file| !file.is_within(&folder));
        commits.push(OwnCommit { id: commit.id, has_code, finishes: finishes.collect() });
    }
    Ok(commits)
}

fn private_commit(base: &Base, commit: CommitId, closed: Option<&Id>) -> Result<Error> {
    let message = format!(
        "{} has an unpushed commit that touches more than the board: {} {}",
        base.checkout.branch,
        commit.short(),
        base.repo.commit(commit)?.subject()
    );
    let ship = closed
        .map(|id| format!(", or have `pmb ship {id}` check and push all up to its close"))
        .unwrap_or_default();
    let hint = format!("push it yourself{ship}; or use --ship local");
    Ok(Error::person("unpushed-commits", message).hint(hint))
}

/// Pushes what may go out, after checking what it closes. Private commits are left alone.
pub fn push(tools: Tools) -> Result<()> {
    let Tools { base, boards, lane, .. } = tools;
    for round in 0..MOST_RACES {
        let Unpushed::Sendable { tip, closed } = unpushed(base, boards, tools.options)? else {
            return Ok(());
        };
        let from = base.tip()?;
        let commit = if base.repo.contains(tip, from)? { tip } else { merged(tools, from, tip)? };
        let has_code = lane.source.code(from)? != lane.source.code(commit)?;
        for &id in closed.iter().filter(|id| id.kind() == Kind::Milestone || has_code) {
            check_closed_by_hand(tools, id, from, commit, round)?;
        }
        match (base.advance(from, commit)?, closed.first()) {
            (Advanced::Done, _) => {
                for &id in closed.iter().filter(|id| id.kind() == Kind::Milestone) {
                    tools.reporter.shipped(&boards.unit(commit, id)?, commit);
                }
                return Ok(());
            }
            (Advanced::Moved, _) => back_off(round)?,
            (Advanced::Refused(words), Some(id)) => return Err(refused(base, *id, &words)),
            (Advanced::Refused(words), None) => {
                let message = format!("{} refused your board edits:\n{words}", base.name());
                return Err(Error::person("push-refused", message)
                    .hint("they stay committed here; if the branch is protected, add --ship pr"));
            }
        }
    }
    let message = format!("{} moved each time that your commits were about to go out", base.name());
    Err(Error::busy("base-busy", message).hint("run the same command later"))
}

fn check_closed_by_hand(
    tools: Tools,
    id: Id,
    base: CommitId,
    commit: CommitId,
    races: u32,
) -> Result<()> {
    let checks = tools.checks().for_closeout(&tools.boards.unit(commit, id)?, base, commit)?;
    let plan = Plan { commit, base, checks: &checks, start: start_after(races) };
    let run = tools.lane.saved.pinning(id, commit, || tools.lane.prover.check(plan))?;
    let Some(failure) = run.failures().next() else { return Ok(()) };
    let message = format!(
        "{id} is closed in your checkout, but was not shipped: on a clean checkout, {}",
        failure.outcome.describe()
    );
    let item = failure.check.item.unwrap_or(id);
    Err(Error::refused("check-failed", message).hint(format!(
        "fix it and commit, or take it up again with `pmb pm reopen {item} --reason …`"
    )))
}

fn merged(tools: Tools, upstream: CommitId, tip: CommitId) -> Result<CommitId> {
    let name = tools.base.name();
    let combined = ship::combine(tools.project, tools.config, upstream, tip)?;
    let on_board =
        combined.board_conflicts.iter().map(|it| format!("{} ({})", shown(&it.path), it.reason));
    let in_code = combined.code_conflicts.iter().map(ToString::to_string);
    if let Some(conflict) = on_board.chain(in_code).next() {
        let message = format!("your unpushed commits conflict with {name} in {conflict}");
        return Err(Error::person("board-conflict", message)
            .hint("run `git pull`, then `pmb resolve`, and settle what is left"));
    }
    for (old, new) in &combined.renumbered {
        tools.reporter.notice(format!("{old} is taken on {name}, so yours is now {new}"));
    }
    let message = format!("chore(pm): merge the board with {name}");
    tools.repo.commit_tree(combined.tree, &[upstream, tip], &message)
}
