//! Merging two commits: code as git does it, and the board by id.

use crate::board::{Board, Id, Item, Place, Status, heading};
use crate::config::Config;
use crate::error::Result;
use crate::git::{CommitId, MergedTree, Repo, RepoPath, TreeId, Treeish};
use crate::merge::{self, Conflict};
use crate::pm::Editor;
use crate::project::Project;

#[derive(Debug)]
pub struct Combined {
    pub tree: TreeId,
    /// Files outside the board that git could not merge. They hold its markers.
    pub code_conflicts: Vec<RepoPath>,
    pub board_conflicts: Vec<Conflict>,
    /// Ids of the local side, old and new.
    pub renumbered: Vec<(Id, Id)>,
}

/// Runs `pm` operations on the board of a commit or tree, and gives the new tree.
pub fn edit_board<T>(
    project: &Project,
    config: &Config,
    treeish: impl Into<Treeish>,
    edit: impl FnOnce(&mut Editor) -> Result<T>,
) -> Result<(TreeId, T)> {
    let treeish = treeish.into();
    let planned = project.plan(&project.tree_at(treeish)?, config, edit)?;
    Ok((
        project.require_repo()?.with_changes(treeish, &project.board_path(), &planned.changes)?,
        planned.value,
    ))
}

/// Merges `local` into `upstream`, which keeps its ids.
pub fn combine(
    project: &Project,
    config: &Config,
    upstream: CommitId,
    local: CommitId,
) -> Result<Combined> {
    let (repo, board) = (project.require_repo()?, project.board_path());
    let ancestor = ancestor_of(repo, upstream, local)?;
    let unchanged = repo.without(ancestor, &board)?;
    let only = |side| {
        Ok::<_, crate::error::Error>(MergedTree {
            tree: repo.tree_id(side)?,
            conflicts: Vec::new(),
        })
    };
    let MergedTree { tree, mut conflicts } = if repo.without(local, &board)? == unchanged {
        only(upstream)?
    } else if repo.without(upstream, &board)? == unchanged {
        only(local)?
    } else {
        repo.merge_tree(upstream, local)?
    };
    conflicts.retain(|file| !file.is_within(&board));
    let combined = with_merged_board(project, config, tree, [upstream, local])?;
    Ok(Combined { code_conflicts: conflicts, ..combined })
}

/// As [`combine`], but the code stays as `local` has it. This runs no command.
pub fn combine_boards(
    project: &Project,
    config: &Config,
    upstream: CommitId,
    local: CommitId,
) -> Result<Combined> {
    with_merged_board(project, config, project.require_repo()?.tree_id(local)?, [upstream, local])
}

fn ancestor_of(repo: &Repo, one: CommitId, other: CommitId) -> Result<TreeId> {
    match repo.merge_base(one, other)? {
        Some(fork) => repo.tree_id(fork),
        None => repo.empty_tree(),
    }
}

fn with_merged_board(
    project: &Project,
    config: &Config,
    tree: TreeId,
    [upstream, local]: [CommitId; 2],
) -> Result<Combined> {
    let (repo, board) = (project.require_repo()?, project.board_path());
    let ancestor = ancestor_of(repo, upstream, local)?;
    let with_board_of = |side: CommitId| repo.with_paths_from(tree, side, &[&board]);
    let combined = |tree| Combined {
        tree,
        code_conflicts: Vec::new(),
        board_conflicts: Vec::new(),
        renumbered: Vec::new(),
    };
    if repo.entry(ancestor, &board)? == repo.entry(local, &board)? {
        return with_board_of(upstream).map(combined);
    }
    if repo.entry(ancestor, &board)? == repo.entry(upstream, &board)? {
        return with_board_of(local).map(combined);
    }
    let (old, theirs, ours) =
        (repo.tree(ancestor, &board)?, repo.tree(upstream, &board)?, repo.tree(local, &board)?);
    let merged = merge::merge(&old, &theirs, &ours, config, &[])?;
    let mut tree = repo.with_changes(with_board_of(upstream)?, &board, &merged.changes)?;
    if merged.conflicts.is_empty() {
        let changed: Vec<Id> = merged
            .changes
            .paths()
            .into_iter()
            .filter_map(Place::of)
            .map(|place| place.id)
            .collect();
        tree = edit_board(project, config, tree, |editor| {
            release_answered(editor, [&old, &theirs, &ours].map(|tree| Board::new(tree)), &changed)
        })?
        .0;
    }
    Ok(Combined {
        board_conflicts: merged.conflicts,
        renumbered: merged.renumbered,
        ..combined(tree)
    })
}

/// An answer can be given in a checkout that never saw the block. Once the two meet, the item is free.
fn release_answered(
    editor: &mut Editor,
    [old, one, other]: [Board; 3],
    changed: &[Id],
) -> Result<()> {
    let count = |item: &Item, names: [&str; 2]| {
        item.sections().iter().filter(|section| names.iter().any(|name| section.is(name))).count()
    };
    for &id in changed {
        if editor.board().status(id)? != Some(Status::Blocked) {
            continue;
        }
        let sides: Vec<Item> = [one.file(id)?, other.file(id)?].into_iter().flatten().collect();
        let Some(before) = old
            .file(id)?
            .or_else(|| sides.iter().find(|item| item.status == Status::Blocked).cloned())
        else {
            continue;
        };
        let gained = |item: &Item, names| count(item, names) > count(&before, names);
        let answers = |item: &Item| {
            gained(item, [heading::ANSWER, heading::UNBLOCKED])
                && !gained(item, [heading::BLOCKED, heading::DECISION])
        };
        if sides.iter().any(|item| item.status == Status::Todo && answers(item)) {
            crate::pm::unblock(editor, id)?;
        }
    }
    Ok(())
}
