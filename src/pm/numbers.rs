//! Numbers are never reused: the next one is above all that any copy of the board holds or remembers.

use std::collections::BTreeSet;

use super::Editor;
use crate::board::index::index_lines;
use crate::board::{Board, Id, Kind, Shelf};
use crate::config::Numbering;
use crate::error::{Error, Result};
use crate::tree::{Entry, Tree, path};

impl Editor<'_> {
    /// The id for a new item within `parent`.
    pub fn next_id(&self, kind: Kind, parent: Id) -> Result<Id> {
        let elsewhere = (self.elsewhere)()?;
        let trees = [self.draft.tree()].into_iter().chain(elsewhere.iter().map(Box::as_ref));
        let numbering = match kind {
            Kind::Milestone => numbering_of(&self.draft.board(), self.config.numbering)?,
            _ => Numbering::Workstream,
        };
        next_number(trees, kind, parent, numbering).map(|number| parent.child(kind, number))
    }
}

/// Settles `auto`. A board numbers board-wide if its highest milestone numbers come one after
/// another, each only once, though they lie in several workstreams.
pub fn numbering_of(board: &Board, configured: Numbering) -> Result<Numbering> {
    const NEWEST: usize = 8;
    if configured != Numbering::Auto {
        return Ok(configured);
    }
    if board.workstreams()?.len() < 2 {
        return Ok(Numbering::Workstream);
    }
    let mut ids = board.ids(Kind::Milestone, None, &Shelf::ALL)?;
    // `m2.5` shares its number with `m2`.
    ids.dedup_by_key(|id| (id.workstream(), id.number()));
    ids.sort_by_key(|id| std::cmp::Reverse(id.number()));
    ids.truncate(NEWEST);
    let follow =
        ids.windows(2).all(|pair| (1..=2).contains(&(pair[0].number() - pair[1].number())));
    let are_spread = ids.windows(2).any(|pair| pair[0].workstream() != pair[1].workstream());
    Ok(if ids.len() > 2 && follow && are_spread { Numbering::Board } else { Numbering::Workstream })
}

/// The first number of a kind within `parent` that is above all in the trees' folders and tombstones.
pub fn next_number<'t>(
    trees: impl IntoIterator<Item = &'t dyn Tree>,
    kind: Kind,
    parent: Id,
    numbering: Numbering,
) -> Result<u32> {
    let mut highest = 0;
    for tree in trees {
        let board = Board::new(tree);
        let taken = match kind {
            Kind::Workstream => board.workstreams()?,
            Kind::Task => tasks(&board, parent)?,
            Kind::Milestone if numbering == Numbering::Board => board
                .workstreams()?
                .into_iter()
                .map(|id| children(&board, id))
                .collect::<Result<Vec<_>>>()?
                .concat(),
            Kind::Milestone => children(&board, parent.workstream())?,
            Kind::Note => {
                let children = children(&board, parent.workstream())?;
                [promoted(&board, parent.workstream(), &children)?, children].concat()
            }
        };
        highest = taken
            .into_iter()
            .filter(|id| id.kind() == kind)
            .map(Id::number)
            .fold(highest, u32::max);
    }
    if highest >= Id::MAX_NUMBER {
        return Err(Error::refused(
            "no-number",
            format!("the {kind} numbers of {parent} are used up"),
        )
        .hint(format!("look for the item or the mention that has number {highest}")));
    }
    Ok(highest + 1)
}

fn tasks(board: &Board, milestone: Id) -> Result<Vec<Id>> {
    let Some(found) = board.milestone(milestone)? else { return Ok(Vec::new()) };
    let rows = found.table.rows.iter().map(|row| milestone.child(Kind::Task, row.number));
    Ok(rows
        .chain(found.tasks.iter().map(|task| task.id))
        .chain(tombstones(milestone, &found.readme.text))
        .collect())
}

fn children(board: &Board, workstream: Id) -> Result<Vec<Id>> {
    let (tree, mut ids, mut rolled) = (board.tree(), Vec::new(), Vec::new());
    for folder in Shelf::ALL.map(|shelf| shelf.folder(workstream)) {
        for Entry { name, .. } in tree.list(&folder)? {
            ids.extend(workstream.named(name.trim_end_matches(".md")));
            // Old index lines get rolled out of the README into files of their own.
            if name.starts_with("closed-") {
                rolled.extend(tree.text(&path::join(&folder, &name)).ok().flatten());
            }
        }
    }
    for text in board.file(workstream)?.map(|readme| readme.text).into_iter().chain(rolled) {
        ids.extend(index_lines(workstream, &text).iter().map(|line| line.id));
        ids.extend(mentions(workstream, &text));
    }
    Ok(ids)
}

/// Some boards delete a note when they promote it, and only the milestone that came of it still names it.
/// The highest such note went into a recent milestone, so the rest of the archive stays unread.
fn promoted(board: &Board, workstream: Id, children: &[Id]) -> Result<Vec<Id>> {
    const RECENT: usize = 3;
    let milestones: BTreeSet<Id> =
        children.iter().copied().filter(|id| id.kind() == Kind::Milestone).collect();
    let readmes =
        milestones.into_iter().rev().filter_map(|id| board.file(id).transpose()).take(RECENT);
    Ok(readmes
        .map(|readme| Ok(mentions(workstream, &readme?.text)))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

fn tombstones(parent: Id, text: &str) -> impl Iterator<Item = Id> {
    text.split("~~").skip(1).filter_map(move |struck| {
        parent.named(struck.trim_start_matches('*').split(['*', ' ']).next()?)
    })
}

/// A deleted note may survive only as `← from w2/004`.
fn mentions(workstream: Id, text: &str) -> Vec<Id> {
    let prefix = format!("{workstream}/");
    let starts = memchr::memmem::find_iter(text.as_bytes(), &prefix)
        .filter(|&at| !text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '/'));
    let names = starts.filter_map(|at| {
        text[at + prefix.len()..].split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next()
    });
    names
        .filter_map(|name| {
            workstream.named(name).filter(|id| id.kind() == Kind::Note && id.name() == name)
        })
        .collect()
}
