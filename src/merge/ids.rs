//! Giving each item the same id in all three versions, and two different items never the same.

use std::collections::{BTreeMap, BTreeSet};

use super::{Three, item};
use crate::board::{Id, Item, Kind, Place};
use crate::config::Numbering;
use crate::diff::lineage::{self, Items, KINDS};
use crate::edit::Draft;
use crate::error::Result;
use crate::markdown::{self, Splice};
use crate::pm::next_number;
use crate::tree::Tree;

#[derive(Default)]
pub struct Aligned {
    pub renumbered: Vec<(Id, Id)>,
    /// The items that the sides moved to different parents: the id upstream, and the one that it had locally.
    pub moved_apart: Vec<(Id, Id)>,
    /// For each version, the items that the other side's moves brought to another parent.
    pub arrivals: Three<BTreeSet<Id>>,
}

pub struct Move {
    pub from: Id,
    pub to: Place,
    /// Whether the old id now belongs to another item.
    pub displaced: bool,
}

/// Works from the outside in, so that tasks are compared once their milestones agree.
pub fn align(
    drafts: &mut Three<Draft>,
    numbering: Numbering,
    taken: &[&dyn Tree],
) -> Result<Aligned> {
    let mut aligned = Aligned::default();
    let mut former_milestones: Vec<(Id, Id)> = Vec::new();
    for kind in KINDS {
        let items = drafts.each().try_map(|draft| lineage::items(&draft.board(), kind))?;
        let also = |id: Id| {
            former_milestones.iter().filter_map(|(old, new)| id.after_move(*old, *new)).collect()
        };
        let [there, here] = [&items.upstream, &items.local]
            .map(|side| lineage::moves(&items.ancestor, side, &also));
        let new_there = newcomers(&items.ancestor, &items.upstream, &there);

        // Where each local newcomer ends up: on its twin upstream, on a free number, or where it is.
        let (mut for_local, mut for_upstream, mut for_ancestor) =
            (Vec::new(), Vec::new(), Vec::new());
        let mut given = BTreeSet::new();
        for item in newcomers(&items.ancestor, &items.local, &here) {
            let origin = here.iter().find(|(_, new)| **new == item.id).map(|(old, _)| *old);
            let rivals =
                || new_there.iter().filter(|rival| claims_number(rival, item.id, numbering));
            let twin = match origin {
                Some(origin) => there.get(&origin).and_then(|id| items.upstream.get(id)),
                None => rivals()
                    .find(|rival| !there.values().any(|id| *id == rival.id) && is_twin(rival, item))
                    .copied(),
            };
            let to = match twin {
                Some(twin) => twin.place,
                None if rivals().next().is_some() => {
                    let trees = drafts
                        .each()
                        .all()
                        .map(Draft::tree)
                        .into_iter()
                        .chain(taken.iter().copied());
                    let parent = item.id.parent().unwrap_or(item.id);
                    let first = next_number(trees, kind, parent, numbering)?;
                    let scope = (kind != Kind::Milestone || numbering != Numbering::Board)
                        .then(|| item.id.parent());
                    let number =
                        (first..).find(|number| given.insert((scope, *number))).unwrap_or(first);
                    Place { id: parent.child(kind, number), ..item.place }
                }
                None => item.place,
            };
            if to.id != item.id {
                aligned.renumbered.push((item.id, to.id));
                for_local.push(Move { from: item.id, to, displaced: true });
            }
            match origin {
                Some(_) if twin.is_some() && to.id.parent() != item.id.parent() => {
                    aligned.moved_apart.push((to.id, item.id));
                }
                Some(from) if twin.is_none() => {
                    let displaced = items.local.contains_key(&from);
                    for_upstream.push(Move { from, to, displaced });
                    for_ancestor.push(Move { from, to, displaced });
                }
                _ => {}
            }
        }
        for (&from, to) in
            there.iter().filter_map(|(old, new)| Some((old, items.upstream.get(new)?.place)))
        {
            let displaced = items.upstream.contains_key(&from);
            for_ancestor.push(Move { from, to, displaced });
            if !here.contains_key(&from) {
                for_local.push(Move { from, to, displaced });
                aligned.renumbered.push((from, to.id));
            }
        }
        if kind == Kind::Milestone {
            for step in &for_ancestor {
                let sides = [(&there, &items.upstream), (&here, &items.local)];
                let moved =
                    sides.into_iter().filter_map(|(moves, side)| side.get(moves.get(&step.from)?));
                let ids = moved.flat_map(|item| item.former_ids().into_iter().chain([item.id]));
                former_milestones.extend(ids.map(|former| (former, step.to.id)));
            }
        }
        let arrival =
            |step: &Move| (step.from.parent() != step.to.id.parent()).then_some(step.to.id);
        aligned.arrivals.upstream.extend(for_upstream.iter().filter_map(arrival));
        aligned.arrivals.local.extend(for_local.iter().filter_map(arrival));
        apply(&mut drafts.ancestor, for_ancestor)?;
        apply(&mut drafts.upstream, for_upstream)?;
        apply(&mut drafts.local, for_local)?;
    }
    Ok(aligned)
}

/// The items of a side that its ancestor did not have under their present ids.
fn newcomers<'i>(ancestor: &Items, side: &'i Items, moves: &BTreeMap<Id, Id>) -> Vec<&'i Item> {
    let is_new = |id: &Id| {
        !ancestor.contains_key(id) || moves.contains_key(id) || moves.values().any(|to| to == id)
    };
    side.values().filter(|item| is_new(&item.id)).collect()
}

/// Whether an item has or had the number of `id`.
fn claims_number(item: &Item, id: Id, numbering: Numbering) -> bool {
    let board_wide = numbering == Numbering::Board && id.kind() == Kind::Milestone;
    item.former_ids()
        .into_iter()
        .chain([item.id])
        .any(|held| held == id || (board_wide && held.name() == id.name()))
}

/// Whether both sides added the same item, however far each has got with it since.
fn is_twin(upstream: &Item, local: &Item) -> bool {
    (upstream.id == local.id || upstream.former_ids().contains(&local.id))
        && (&upstream.title, &upstream.facts.run) == (&local.title, &local.facts.run)
        && upstream.contract() == local.contract()
        && item::gist(upstream) == item::gist(local)
}

/// One move may free the id that the next one needs.
pub fn apply(draft: &mut Draft, mut moves: Vec<Move>) -> Result<()> {
    let is_free = |draft: &Draft, id| draft.board().file(id).is_ok_and(|item| item.is_none());
    while let Some(position) = moves.iter().position(|step| is_free(draft, step.to.id)) {
        let Move { from, to, displaced } = moves.remove(position);
        let Some(place) = draft.board().file(from)?.map(|item| item.place) else { continue };
        if from.parent() == to.id.parent() {
            draft.renumber(from, to.id)?;
        } else {
            let milestone = to
                .id
                .parent()
                .filter(|_| from.kind() == Kind::Task)
                .map(|id| draft.board().file(id));
            let shelf = milestone
                .transpose()?
                .map_or(place.shelf, |found| found.map_or(to.shelf, |it| it.place.shelf));
            draft.transfer(place, Place { id: to.id, shelf, ..place })?;
        }
        if displaced {
            rename_in_prose(draft, from, to.id)?;
        }
        draft.derive()?;
    }
    Ok(())
}

/// A whole id in running text would come to mean another item. Criteria stay as they are, since evidence holds their hash.
fn rename_in_prose(draft: &mut Draft, from: Id, to: Id) -> Result<()> {
    let old = from.to_string();
    for path in draft.tree().files("")?.into_iter().filter(|path| path.ends_with(".md")) {
        let Some(text) = draft.tree().text(&path).ok().flatten().filter(|text| text.contains(&old))
        else {
            continue;
        };
        let item = Place::of(&path).map(|place| Item::parse(place, text.clone()));
        let criteria = item.as_ref().map(Item::criteria_ranges).unwrap_or_default();
        let mut splices = Vec::new();
        let lines = markdown::prose_lines(&text, item.as_ref().map_or(0, |item| item.body));
        for line in lines.filter(|line| {
            !criteria.iter().any(|range| range.start <= line.end() && line.start < range.end)
        }) {
            for (at, _) in line.text.match_indices(&old) {
                let (before, after) = (&line.text[..at], &line.text[at + old.len()..]);
                let in_link =
                    before.rsplit_once("](").is_some_and(|(_, target)| !target.contains(')'));
                let runs_on = after.trim_start_matches('.').starts_with(char::is_alphanumeric);
                if !in_link
                    && !runs_on
                    && !before.ends_with(|c: char| c.is_alphanumeric() || "/-_".contains(c))
                {
                    splices.push(Splice::replace(
                        line.start + at..line.start + at + old.len(),
                        to.to_string(),
                    ));
                }
            }
        }
        draft.splice(&path, splices)?;
    }
    Ok(())
}
