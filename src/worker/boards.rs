//! Reading and editing the board of a commit, with no checkout.

use super::unit::Unit;
use crate::board::{Board, Id, Status};
use crate::config::Config;
use crate::error::Result;
use crate::git::{CommitId, TreeId, Treeish};
use crate::pm::Editor;
use crate::project::Project;
use crate::ship;
use crate::tree::path;

#[derive(Clone, Copy)]
pub struct Boards<'a> {
    pub project: &'a Project,
    pub config: &'a Config,
}

impl Boards<'_> {
    pub fn read<T>(
        self,
        treeish: impl Into<Treeish>,
        look: impl FnOnce(&Board) -> Result<T>,
    ) -> Result<T> {
        look(&self.project.board(&self.project.tree_at(treeish)?))
    }

    pub fn unit(self, treeish: impl Into<Treeish>, id: Id) -> Result<Unit> {
        self.read(treeish, |board| Unit::read(board, id))
    }

    pub fn status(self, treeish: impl Into<Treeish>, id: Id) -> Result<Option<Status>> {
        self.read(treeish, |board| board.status(id))
    }

    /// The commit up to `tip` that put a done milestone or note into the archive.
    pub fn archived_by(self, tip: CommitId, id: Id) -> Result<CommitId> {
        let archived = path::join(&self.project.board_path(), &self.unit(tip, id)?.item.path());
        Ok(self.project.require_repo()?.introduced(tip, &archived)?.unwrap_or(tip))
    }

    pub fn is_done(self, treeish: impl Into<Treeish>, id: Id) -> Result<bool> {
        Ok(self.status(treeish, id)? == Some(Status::Done))
    }

    /// The tree that results from `pm` operations on a commit's board.
    pub fn edited(
        self,
        treeish: impl Into<Treeish>,
        edit: impl FnOnce(&mut Editor) -> Result<()>,
    ) -> Result<TreeId> {
        Ok(ship::edit_board(self.project, self.config, treeish, edit)?.0)
    }
}
