//! The commits that a rebase or cherry-pick has still to apply.
//!
//! They name a renumbered item by its old id, and git would apply their edits to upstream's item of that id, perhaps
//! without a conflict. So each is swapped, in git's list, for a copy that has the new ids. No branch moves.

use std::path::PathBuf;

use super::situation::{Operation, Situation, git_file};
use crate::board::Id;
use crate::error::{IoContext, Result};
use crate::git::{CommitId, Repo};
use crate::merge;
use crate::project::Project;

/// The message of a copy's parent, whose own parent is the commit that was copied.
const STAND_IN: &str = "The parent of a commit, with the ids that pmb resolve gave\n";

pub struct Sequence<'a> {
    repo: &'a Repo,
    file: PathBuf,
    /// Each line of git's list, with the word in it that names a later commit.
    lines: Vec<(String, Option<(String, CommitId)>)>,
}

impl<'a> Sequence<'a> {
    pub fn read(repo: &'a Repo, situation: &Situation) -> Self {
        let is_rebase = situation.operation == Operation::Rebase;
        let file = git_file(
            repo,
            if is_rebase { "rebase-merge/git-rebase-todo" } else { "sequencer/todo" },
        );
        let list = std::fs::read(&file).unwrap_or_default();
        let later = |line: &str| {
            let mut words = line.split_whitespace().filter(|word| !word.starts_with('-'));
            let commands = ["pick", "p", "reword", "r", "edit", "e", "squash", "s", "fixup", "f"];
            let name =
                words.next().filter(|command| commands.contains(command)).and(words.next())?;
            Some((
                name.to_owned(),
                repo.resolve(name).ok().filter(|commit| *commit != situation.local)?,
            ))
        };
        let lines = String::from_utf8_lossy(&list)
            .lines()
            .map(|line| (line.to_owned(), later(line)))
            .collect();
        Self { repo, file, lines }
    }

    /// The later commits as their author made them. Their numbers are taken too.
    pub fn originals(&self) -> Result<Vec<CommitId>> {
        let mut originals = Vec::new();
        for (_, mut commit) in self.lines.iter().filter_map(|(_, later)| later.clone()) {
            while let Some(parent) = self.repo.first_parent(commit)?
                && self.repo.commit(parent)?.message == STAND_IN
                && let Some(copied) = self.repo.first_parent(parent)?
            {
                commit = copied;
            }
            originals.push(commit);
        }
        Ok(originals)
    }

    /// Gives how many commits were swapped.
    pub fn renumber(
        &self,
        project: &Project,
        ancestor: &dyn crate::tree::Tree,
        ids: &[(Id, Id)],
    ) -> Result<usize> {
        let (board, mut swapped, mut list) = (project.board_path(), 0, String::new());
        let changes = |commit: CommitId| merge::renumber(ancestor, &project.tree_at(commit)?, ids);
        for (line, later) in &self.lines {
            let mut line = line.clone();
            if let Some((name, commit)) = later
                && let [parent] = self.repo.commit(*commit)?.parents.as_slice()
                && self.repo.entry(*parent, &board)? != self.repo.entry(*commit, &board)?
            {
                let (before, after) = (changes(*parent)?, changes(*commit)?);
                if !before.is_empty() || !after.is_empty() {
                    let before = self.repo.with_changes(*parent, &board, &before)?;
                    let stand_in =
                        self.repo.copy_commit(*commit, before, *commit, Some(STAND_IN))?;
                    let copy = self.repo.copy_commit(
                        *commit,
                        self.repo.with_changes(*commit, &board, &after)?,
                        stand_in,
                        None,
                    )?;
                    line = line.replacen(&format!(" {name}"), &format!(" {copy}"), 1);
                    swapped += 1;
                }
            }
            list += &format!("{line}\n");
        }
        if swapped > 0 {
            let staged = self.file.with_extension("pmb");
            std::fs::write(&staged, list)
                .and_then(|()| std::fs::rename(&staged, &self.file))
                .or_cannot("write", &self.file)?;
        }
        Ok(swapped)
    }
}
