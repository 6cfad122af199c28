//! Which commit shipped an item.

use crate::board::{Board, Id, Item, Place, Shelf, Status, heading};
use crate::diff::focus::Focus;
use crate::diff::lineage;
use crate::error::Result;
use crate::git::{CommitId, Repo, SHIP_TRAILER};
use crate::markdown;
use crate::project::Project;
use crate::tree::Tree;

/// The commit that archived a done item, on the first-parent line of `HEAD` or else of its upstream.
///
/// `None` if the item was dropped, is not archived, or was archived before the history that this clone has.
pub(super) fn commit(project: &Project, now: &dyn Tree, id: Id) -> Result<Option<CommitId>> {
    let Some(reopenings) = reopenings_if_shipped(now, id)? else { return Ok(None) };
    let Ok(Some(repo)) = project.repo() else { return Ok(None) };
    let search = Search { project, repo, reopenings };
    for tip in [repo.head()?, project.upstream_tip()?].into_iter().flatten() {
        if let Some(id) = earlier_id(&project.tree_at(tip)?, now, id)?
            && search.has_shipped(tip, id)?
        {
            return search.back_from(tip, id);
        }
    }
    Ok(None)
}

/// The id that an item of `after` has in `before`, which differs if it was moved in between.
pub(super) fn earlier_id(before: &dyn Tree, after: &dyn Tree, id: Id) -> Result<Option<Id>> {
    let board = Board::new(after);
    let mut ids = vec![id];
    for moved in [id, id.unit(), id.workstream()] {
        for former in board.file(moved)?.iter().flat_map(Item::former_ids) {
            if former.kind() == moved.kind() {
                ids.extend(id.after_move(moved, former));
            }
        }
    }
    if ids.len() == 1 {
        return Ok(Some(id));
    }
    let files: Vec<String> = ids.iter().map(|id| Place::new(*id, Shelf::Done).path()).collect();
    let focus = Focus::on(&files);
    let pairs = lineage::pairs(&Board::new(&focus.of(before)), &Board::new(&focus.of(after)))?;
    let own = pairs.into_iter().find(|pair| pair.id == id && pair.after.is_some());
    Ok(own.and_then(|pair| pair.before).map(|item| item.id))
}

/// How often an item's milestone was reopened, if both are done. The count tells one shipping of it from the next.
fn reopenings_if_shipped(tree: &dyn Tree, id: Id) -> Result<Option<usize>> {
    let board = Board::new(tree);
    let Some(unit) = board.file(id.unit())?.filter(|unit| unit.status == Status::Done) else {
        return Ok(None);
    };
    if board.status(id)? != Some(Status::Done) {
        return Ok(None);
    }
    let sections = unit.sections().into_iter().filter(|section| section.is(heading::REOPENED));
    Ok(Some(sections.map(|section| markdown::list_items(&unit.text[section.body]).len()).sum()))
}

struct Search<'a> {
    project: &'a Project,
    repo: &'a Repo,
    reopenings: usize,
}

impl Search<'_> {
    fn has_shipped(&self, commit: CommitId, id: Id) -> Result<bool> {
        Ok(reopenings_if_shipped(&self.project.tree_at(commit)?, id)? == Some(self.reopenings))
    }

    /// Follows an item that `tip` has as shipped back through its moves.
    fn back_from(&self, mut tip: CommitId, mut id: Id) -> Result<Option<CommitId>> {
        loop {
            let commit = self.oldest_with(tip, id)?;
            let board = self.project.board_path();
            let mut parent = self.repo.first_parent(commit)?;
            if parent.map_or(Ok(None), |parent| self.repo.entry(parent, &board))?.is_none() {
                parent = None;
            }
            let Some(parent) = parent else {
                // The first commit of a board, or of a shallow clone, holds all that was archived before it.
                let ships = self.repo.commit(commit)?.trailer(SHIP_TRAILER).and_then(Id::parse);
                return Ok((ships == Some(id.unit())).then_some(commit));
            };
            match earlier_id(&self.project.tree_at(parent)?, &self.project.tree_at(commit)?, id)? {
                Some(earlier) if self.has_shipped(parent, earlier)? => {
                    (tip, id) = (parent, earlier)
                }
                _ => return Ok(Some(commit)),
            }
        }
    }

    /// The oldest commit from which on the item is shipped under this id. Steps double and then halve, so few trees are read.
    fn oldest_with(&self, tip: CommitId, id: Id) -> Result<CommitId> {
        let mut line = vec![tip];
        let (mut oldest, mut step, mut is_growing) = (0, 1, true);
        while step > 0 {
            while line.len() <= oldest + step
                && let Some(parent) = self.repo.first_parent(line[line.len() - 1])?
            {
                line.push(parent);
            }
            match line.get(oldest + step) {
                Some(commit) if self.has_shipped(*commit, id)? => oldest += step,
                _ => is_growing = false,
            }
            step = if is_growing { step * 2 } else { step / 2 };
        }
        Ok(line[oldest])
    }
}
