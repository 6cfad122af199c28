//! Bringing the working tree to the merged board, while keeping what a person has already decided.

use std::collections::BTreeSet;

use crate::board::{Board, Id, Item, Kind, Place, Shelf};
use crate::diff::focus::Focus;
use crate::edit::Draft;
use crate::error::Result;
use crate::merge::{self, Conflict, Merged};
use crate::store::ChangeSet;
use crate::tree::{self, Tree};

/// The versions of the board that have a say.
#[derive(Clone, Copy)]
pub struct Boards<'a> {
    pub upstream: &'a dyn Tree,
    pub local: &'a dyn Tree,
    pub left_by_git: &'a dyn Tree,
    pub merged: &'a dyn Tree,
    pub working: &'a dyn Tree,
}

pub struct Plan {
    pub changes: ChangeSet,
    /// The files that are as the merge wants them, gone because it wants them gone, or conflicts that a person has settled.
    pub settled: BTreeSet<String>,
    /// The files that a person changed, which stay as they are.
    pub kept: BTreeSet<String>,
    /// The disagreements that nobody has settled, each with its text as upstream and as the local side would have it.
    pub conflicts: Vec<(Conflict, Option<[String; 2]>)>,
}

/// Git may check files out with other line endings than it stores.
fn same(one: &dyn Tree, other: &dyn Tree, file: &str) -> bool {
    let text = |tree: &dyn Tree| {
        tree.text(file).map(|text| text.map(|text| text.replace("\r\n", "\n"))).ok()
    };
    one.read(file).ok() == other.read(file).ok()
        || text(one).is_some_and(|it| Some(it) == text(other))
}

fn id_of(file: &str) -> Option<Id> {
    Place::of(file).map(|place| place.id)
}

/// `unmerged` are the board's files that git has as conflicts, and `asked` those that an earlier run put markers in.
pub fn plan(
    boards: Boards,
    merged: &Merged,
    unmerged: &[String],
    asked: &[String],
) -> Result<Plan> {
    let Boards { upstream, local, left_by_git, working, merged: wanted } = boards;
    let mut in_play: BTreeSet<String> = tree::changed(left_by_git, wanted)?.into_iter().collect();
    in_play.extend(
        unmerged.iter().chain(merged.conflicts.iter().map(|conflict| &conflict.path)).cloned(),
    );
    let focus = Focus::on(&in_play);

    // Where ids collided, taking one side's file loses nothing and decides nothing: the merge has both.
    let took_a_side = |file: &str| {
        let collided = |id| {
            merged.renumbered.iter().any(|(old, _)| old.contains(id) || old.parent() == Some(id))
        };
        id_of(file).is_some_and(collided)
            && (same(working, upstream, file) || same(working, local, file))
            && !merged.conflicts.iter().any(|conflict| conflict.id == id_of(file))
    };
    let mut kept: BTreeSet<String> =
        tree::changed(&focus.of(left_by_git), &focus.of(working))?.into_iter().collect();
    kept.retain(|file| {
        !same(working, left_by_git, file) && !same(working, wanted, file) && !took_a_side(file)
    });
    // Taking the markers out is a decision, even where that leaves the file as git had it.
    kept.extend(asked.iter().filter(|file| !same(working, wanted, file)).cloned());
    let moved_by_hand = |file: &&String| {
        let lacks = |tree: &dyn Tree| matches!(tree.node(file), Ok(None));
        lacks(working) || (lacks(left_by_git) && lacks(wanted))
    };
    let pinned: BTreeSet<Id> =
        kept.iter().filter(moved_by_hand).filter_map(|file| id_of(file)).collect();
    let renumbered = renumbered_by_hand(boards, merged)?;

    let (mut draft, mut settled) = (Draft::new(working), BTreeSet::new());
    for file in &in_play {
        let owner = Place::around(file).map(|place| place.id);
        let is_theirs = kept.contains(file)
            || id_of(file).is_some_and(|id| pinned.contains(&id))
            || renumbered.iter().any(|id| owner.is_some_and(|owner| id.contains(owner)));
        // Git has brought in what cannot be read, such as a link.
        let (false, Ok(bytes), Ok(_)) = (is_theirs, wanted.read(file), working.read(file)) else {
            continue;
        };
        match bytes {
            _ if same(working, wanted, file) => {}
            Some(bytes) => draft.files().write(file, bytes),
            None => draft.files().remove(file),
        }
        settled.insert(file.clone());
    }
    // A person's text follows its item to where the merge puts it.
    for file in kept.clone() {
        let Some(id) = id_of(&file).filter(|id| !pinned.contains(id)) else { continue };
        let home =
            Board::new(wanted).file(id)?.map(|item| item.path()).filter(|home| *home != file);
        if let Some((home, text)) = home.zip(working.read(&file)?) {
            draft.files().remove(&file);
            draft.files().write(&home, text);
            settled.extend([file, home]);
        }
    }
    if !kept.is_empty() || !renumbered.is_empty() {
        draft.repair(&focus.units)?;
    }

    let mut conflicts = Vec::new();
    let marked =
        |file: &str| draft.tree().text(file).ok().flatten().as_deref().and_then(merge::sides);
    for conflict in merged.conflicts.iter().filter(|conflict| conflict.reason != merge::UNREAD) {
        let path = conflict
            .id
            .map(|id| draft.board().file(id))
            .transpose()?
            .flatten()
            .as_ref()
            .map(Item::path);
        let path = path.unwrap_or_else(|| conflict.path.clone());
        let is_binary =
            wanted.text(&path).is_err() && unmerged.contains(&path) && !kept.contains(&path);
        if is_binary || marked(&path).is_some() {
            conflicts.push((Conflict { path: path.clone(), ..conflict.clone() }, marked(&path)));
        }
    }
    for path in kept.iter().filter(|file| unmerged.contains(file) && marked(file).is_some()) {
        if !conflicts.iter().any(|(conflict, _)| conflict.path == *path) {
            let reason = "you have edited it, and it still holds conflict markers".into();
            conflicts.push((Conflict { id: id_of(path), path: path.clone(), reason }, None));
        }
    }
    let changes = draft.finish()?;
    settled.extend(changes.paths().into_iter().map(String::from));
    settled.extend(kept.iter().filter(|file| unmerged.contains(file)).cloned());
    settled.retain(|file| !conflicts.iter().any(|(conflict, _)| conflict.path == *file));
    kept.retain(|file| {
        (in_play.contains(file) || settled.contains(file))
            && !conflicts.iter().any(|(it, _)| it.path == *file)
    });
    Ok(Plan { changes, settled, kept, conflicts })
}

/// The new ids of the items to which a person has already given another one.
fn renumbered_by_hand(boards: Boards, merged: &Merged) -> Result<Vec<Id>> {
    let [working, left_by_git, wanted] =
        [boards.working, boards.left_by_git, boards.merged].map(Board::new);
    let mut found = Vec::new();
    for &(_, new) in &merged.renumbered {
        let Some(title) = wanted.file(new)?.map(|item| item.title) else { continue };
        let peers = match new.kind() {
            Kind::Workstream => working.workstreams()?,
            Kind::Task => working
                .milestone(new)?
                .iter()
                .flat_map(|it| &it.tasks)
                .map(|task| task.id)
                .collect(),
            kind => working.ids(kind, new.parent(), &Shelf::ALL)?,
        };
        let known = |board: &Board, id| board.file(id).is_ok_and(|item| item.is_some());
        let mut added = peers.into_iter().filter(|id| !known(&left_by_git, *id));
        if added.any(|id| {
            !known(&wanted, id)
                && working.file(id).ok().flatten().is_some_and(|it| it.title == title)
        }) {
            found.push(new);
        }
    }
    Ok(found)
}
