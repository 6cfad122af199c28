//! Merging two versions of a board by id, not by line.
//!
//! First all three versions get the same ids ([`ids`]). Then each file is merged with its counterparts, wherever they
//! lie ([`files`]). Last comes what neither side could know ([`consequences`]), and derived text is recomputed.

mod consequences;
mod entries;
mod files;
mod ids;
mod item;
mod lines;
mod state;

use serde::Serialize;

pub use files::UNREAD;
pub use lines::sides;

use crate::board::{Id, Place, Shelf};
use crate::config::Config;
use crate::diff::focus::Focus;
use crate::diff::lineage::{self, Items, KINDS};
use crate::edit::Draft;
use crate::error::Result;
use crate::pm::Editor;
use crate::store::ChangeSet;
use crate::tree::{self, Tree};

#[derive(Debug, Clone, Default)]
pub struct Merged {
    /// What turns upstream into the merged board.
    pub changes: ChangeSet,
    /// Local ids, old to new, in the order in which they changed. What lies within an item follows it.
    pub renumbered: Vec<(Id, Id)>,
    /// What was done on one side, and is open again because of the other.
    pub reopened: Vec<Reopened>,
    pub conflicts: Vec<Conflict>,
}

/// A true disagreement. A text file holds conflict markers; any other stays as upstream has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Conflict {
    pub id: Option<Id>,
    /// Within the merged board.
    pub path: String,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Reopened {
    pub id: Id,
    pub reason: String,
}

/// Three versions of one thing.
#[derive(Debug, Clone, Copy, Default)]
struct Three<T> {
    ancestor: T,
    upstream: T,
    local: T,
}

impl<T> Three<T> {
    fn map<U>(self, mut change: impl FnMut(T) -> U) -> Three<U> {
        Three {
            ancestor: change(self.ancestor),
            upstream: change(self.upstream),
            local: change(self.local),
        }
    }

    fn each(&self) -> Three<&T> {
        Three { ancestor: &self.ancestor, upstream: &self.upstream, local: &self.local }
    }

    fn try_map<U>(self, mut change: impl FnMut(T) -> Result<U>) -> Result<Three<U>> {
        Ok(Three {
            ancestor: change(self.ancestor)?,
            upstream: change(self.upstream)?,
            local: change(self.local)?,
        })
    }

    fn all(self) -> [T; 3] {
        [self.ancestor, self.upstream, self.local]
    }
}

impl<T: PartialEq> Three<T> {
    /// The merged version, unless the sides changed it in different ways.
    fn agreed(self) -> Option<T> {
        if self.local == self.ancestor || self.local == self.upstream {
            Some(self.upstream)
        } else {
            (self.upstream == self.ancestor).then_some(self.local)
        }
    }
}

/// Merges `local` into `upstream`, which keeps its ids. The numbers on the boards `elsewhere` are taken too.
pub fn merge(
    ancestor: &dyn Tree,
    upstream: &dyn Tree,
    local: &dyn Tree,
    config: &Config,
    elsewhere: &[&dyn Tree],
) -> Result<Merged> {
    let changed_here = tree::changed(ancestor, local)?;
    if changed_here.is_empty() {
        return Ok(Merged::default());
    }
    let changed_there = tree::changed(ancestor, upstream)?;
    let focus = Focus::on(changed_here.iter().chain(&changed_there));
    merge_within(&focus, Three { ancestor, upstream, local }, config, elsewhere)
}

/// As [`merge`], but only the milestones and notes that `local` has changed are looked at. So
/// `upstream` can be a folder, whose other files stay unread.
pub fn merge_onto(
    ancestor: &dyn Tree,
    upstream: &dyn Tree,
    local: &dyn Tree,
    config: &Config,
) -> Result<Merged> {
    let changed = tree::changed(ancestor, local)?;
    if changed.is_empty() {
        return Ok(Merged::default());
    }
    merge_within(&Focus::on(&changed), Three { ancestor, upstream, local }, config, &[])
}

fn merge_within(
    focus: &Focus,
    whole: Three<&dyn Tree>,
    config: &Config,
    elsewhere: &[&dyn Tree],
) -> Result<Merged> {
    let focused = whole.map(|tree| focus.of(tree));
    let mut drafts = focused.each().map(|tree| Draft::new(tree));

    let taken = [&whole.all(), elsewhere].concat();
    let numbering = crate::pm::numbering_of(&drafts.upstream.board(), config.numbering)?;
    let aligned = ids::align(&mut drafts, numbering, &taken)?;
    let items = drafts.each().try_map(all_items)?;
    let conflicts = files::merge(&mut drafts, &items)?;

    let mut editor = Editor::new(whole.upstream, config, drafts.upstream.board().today());
    editor.draft = drafts.upstream;
    let mut merged =
        Merged { conflicts, renumbered: aligned.renumbered.clone(), ..Merged::default() };
    consequences::draw(&mut editor, &items, &aligned, &mut merged)?;
    // A file in dispute may have moved with its milestone since.
    for conflict in &mut merged.conflicts {
        if let Some(item) = conflict.id.map(|id| editor.board().file(id)).transpose()?.flatten() {
            conflict.path = item.path();
        }
    }
    Ok(Merged { changes: editor.finish()?, ..merged })
}

/// What gives a later commit of the local side the ids that a merge gave an earlier one. Both descend from `ancestor`.
pub fn renumber(
    ancestor: &dyn Tree,
    later: &dyn Tree,
    renumbered: &[(Id, Id)],
) -> Result<ChangeSet> {
    let mut changed = tree::changed(ancestor, later)?;
    changed.extend(renumbered.iter().map(|(old, _)| Place::new(*old, Shelf::Open).path()));
    let focus = Focus::on(&changed);
    let focused = focus.of(later);
    let mut draft = Draft::new(&focused);
    for &(from, to) in renumbered {
        ids::apply(
            &mut draft,
            vec![ids::Move { from, to: Place::new(to, Shelf::Open), displaced: true }],
        )?;
    }
    draft.finish()
}

fn all_items(draft: &Draft) -> Result<Items> {
    let mut all = Items::new();
    for kind in KINDS {
        all.append(&mut lineage::items(&draft.board(), kind)?);
    }
    Ok(all)
}
