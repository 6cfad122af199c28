//! Which item of one version of a board is which of another, though its id has changed.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::board::{Board, Id, Item, Kind, Shelf};
use crate::error::Result;

/// From the outside in.
pub const KINDS: [Kind; 4] = [Kind::Workstream, Kind::Milestone, Kind::Note, Kind::Task];

pub type Items = BTreeMap<Id, Item>;

/// One item in two versions of a board.
pub struct Pair {
    /// Its id in the later version, or its last one.
    pub id: Id,
    pub before: Option<Item>,
    pub after: Option<Item>,
    /// Whether it got another id by itself, and not along with its milestone or workstream.
    pub moved: bool,
}

/// Every item that either board lists, in board order.
pub fn pairs(before: &Board, after: &Board) -> Result<Vec<Pair>> {
    let (mut pairs, mut new_ids) = (Vec::new(), BTreeMap::<Id, Id>::new());
    for kind in KINDS {
        let carried =
            |id: Id| id.parent().and_then(|parent| new_ids.get(&parent)?.named(&id.name()));
        let old = items(before, kind)?
            .into_values()
            .map(|item| Item { id: carried(item.id).unwrap_or(item.id), ..item });
        let (old, mut new): (Items, _) =
            (old.map(|item| (item.id, item)).collect(), items(after, kind)?);
        let moves = moves(&old, &new, &|id| Vec::from_iter(carried(id)));
        let mut arrived: Items = moves.values().filter_map(|id| new.remove_entry(id)).collect();
        for (id, item) in old {
            let after = moves.get(&id).map_or_else(|| new.remove(&id), |to| arrived.remove(to));
            let (was, now) = (item.place.id, after.as_ref().map_or(id, |item| item.id));
            new_ids.insert(was, now);
            pairs.push(Pair {
                id: now,
                before: Some(Item { id: was, ..item }),
                after,
                moved: now != id,
            });
        }
        pairs.extend(new.into_iter().map(|(id, item)| Pair {
            id,
            before: None,
            after: Some(item),
            moved: false,
        }));
    }
    pairs.sort_by_key(|pair| pair.id);
    Ok(pairs)
}

/// Every item of one kind that the board lists.
pub fn items(board: &Board, kind: Kind) -> Result<Items> {
    let found: Vec<Item> = match kind {
        Kind::Task => {
            board.map_milestones(None, &Shelf::ALL, |milestone| Ok(milestone.tasks))?.concat()
        }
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
    let kept = words
        .ops()
        .iter()
        .filter(|op| op.tag() == similar::DiffTag::Equal)
        .map(|op| op.old_range().len());
    (one.title == other.title, kept.sum())
}
