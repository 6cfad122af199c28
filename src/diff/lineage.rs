//! Which item of one version of a board is which of another, though its id has changed.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::board::{Board, Id, Item, Kind, Shelf};
use crate::error::Result;

pub type Items = BTreeMap<Id, Item>;

/// Every item of one kind that the board lists.
pub fn items(board: &Board, kind: Kind) -> Result<Items> {
    let found: Vec<Item> = match kind {
        Kind::Task => board.map_milestones(None, &Shelf::ALL, |milestone| Ok(milestone.tasks))?.concat(),
        Kind::Workstream => crate::board::filter_map(&board.workstreams()?, |id| board.file(*id))?,
        Kind::Milestone | Kind::Note => {
            crate::board::filter_map(&board.ids(kind, None, &Shelf::ALL)?, |id| board.file(*id))?
        }
    };
    Ok(found.into_iter().map(|item| (item.id, item)).collect())
}

/// The items of `before` that have another id in `after`, old id to new. `also` gives further ids that a former id may stand for.
///
/// A former id alone settles nothing: an item that lost a collision once had the id of another, which is still there.
pub fn moves(before: &Items, after: &Items, also: &dyn Fn(Id) -> Vec<Id>) -> BTreeMap<Id, Id> {
    let mut claims = Vec::new();
    for new in after.values() {
        let former = new.former_ids();
        if before.get(&new.id).is_some_and(|same| same.former_ids() == former) {
            continue;
        }
        let ids = former.into_iter().flat_map(|id| also(id).into_iter().chain([id]));
        for old in ids.filter(|id| *id != new.id).filter_map(|id| before.get(&id)) {
            let score = likeness(old, new);
            let stayed = after.get(&old.id).is_some_and(|stayer| likeness(old, stayer) >= score);
            if !stayed && before.get(&new.id).is_none_or(|same| likeness(same, new) < score) {
                claims.push((score, old.id, new.id));
            }
        }
    }
    claims.sort_unstable();
    let mut moves = BTreeMap::new();
    for (_, old, new) in claims.into_iter().rev() {
        if !moves.values().any(|taken| *taken == new) {
            moves.entry(old).or_insert(new);
        }
    }
    moves
}

/// Whether the titles agree, and then how many words do.
fn likeness(one: &Item, other: &Item) -> (bool, usize) {
    let [old, new] = [one, other].map(|item| item.text.get(item.body..).unwrap_or_default());
    let words = similar::TextDiff::configure().timeout(Duration::from_secs(1)).diff_words(old, new);
    let kept = words.ops().iter().filter(|op| op.tag() == similar::DiffTag::Equal).map(|op| op.old_range().len());
    (one.title == other.title, kept.sum())
}
