//! Reviewing a change to the board: which two versions are meant, and how they differ.

use super::Project;
use crate::diff::{self, BoardDiff};
use crate::error::{Error, Result};
use crate::git::CommitId;
use crate::tree::{Empty, Overlay, Tree, path};

/// Two versions of the project.
#[derive(Debug, Clone, Copy)]
pub struct Range {
    /// `None` before the first commit.
    pub(crate) before: Option<CommitId>,
    /// `None` for the working tree.
    pub(crate) after: Option<CommitId>,
}

impl Project {
    /// Reads nothing, `REV`, `A..B` or `A...B` as `git diff` does.
    pub fn range(&self, given: Option<&str>) -> Result<Range> {
        let repo = self.require_repo()?;
        let Some(given) = given else { return Ok(Range { before: repo.head()?, after: None }) };
        let commit = |name: &str| repo.resolve(if name.is_empty() { "HEAD" } else { name });
        let Some((from, to)) = given.split_once("...").or_else(|| given.split_once("..")) else {
            return Ok(Range { before: Some(commit(given)?), after: None });
        };
        let (mut before, after) = (commit(from)?, commit(to)?);
        if given.contains("...") {
            before = repo.merge_base(before, after)?.ok_or_else(|| {
                Error::input("bad-revision", format!("the two sides of `{given}` have no commit in common"))
                    .hint("a shallow clone may need `git fetch --unshallow`; `A..B` compares them directly")
            })?;
        }
        Ok(Range { before: Some(before), after: Some(after) })
    }

    /// The board as a commit has it; before the first commit it is empty.
    pub(super) fn tree_or_empty(&self, commit: Option<CommitId>) -> Result<Box<dyn Tree>> {
        Ok(match commit {
            Some(commit) => Box::new(self.tree_at(commit)?),
            None => Box::new(Empty),
        })
    }

    /// Runs no command.
    pub fn diff(&self, range: Range) -> Result<BoardDiff> {
        let before = self.tree_or_empty(range.before)?;
        if let Some(after) = range.after {
            return diff::compare(before.as_ref(), &self.tree_at(after)?);
        }
        let head = self.tree_or_empty(self.head()?)?;
        self.store.read(|folder| {
            // The index knows which files are as committed, so those are never read.
            let mut working = Overlay::new(head.as_ref());
            for file in self.uncommitted_board_files()? {
                match folder.read(&file) {
                    Ok(Some(bytes)) => working.write(&file, bytes),
                    Ok(None) => working.remove(&file),
                    Err(_) if crate::board::Place::of(&file).is_none() => working.write(&file, ""),
                    Err(error) => return Err(error),
                }
            }
            diff::compare(before.as_ref(), &working)
        })
    }

    fn uncommitted_board_files(&self) -> Result<Vec<String>> {
        let board = self.board_path();
        let within = |file: &crate::git::RepoPath| {
            let file = path::below(file.as_path().to_str()?, &board)?.trim_start_matches('/');
            path::is_inside(file).then(|| file.to_owned())
        };
        Ok(self.require_repo()?.uncommitted(&board)?.iter().filter_map(within).collect())
    }
}
