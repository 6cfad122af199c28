//! The user's stash. Worktrees share it, so an agent's careless `git stash pop` can take their private work.

use super::session::Session;
use crate::error::Result;
use crate::git::Oid;

/// One entry, with its message.
pub struct Stashed(Oid, String);

impl Session<'_> {
    pub fn stash(&self) -> Vec<Stashed> {
        let repository = self.repo.raw();
        let log =
            repository.find_reference("refs/stash").and_then(|_| repository.reflog("refs/stash"));
        let entries = log.iter().flat_map(|log| log.iter());
        entries
            .map(|entry| {
                Stashed(
                    entry.id_new(),
                    String::from_utf8_lossy(entry.message_bytes().unwrap_or_default()).into_owned(),
                )
            })
            .collect()
    }

    /// The files of a change that came out of an entry from `before`. An entry that was popped for them is put back.
    pub fn taken_from_stash(
        &self,
        before: &[Stashed],
        start: Oid,
        tree: Oid,
    ) -> Result<Vec<String>> {
        if before.is_empty() {
            return Ok(Vec::new());
        }
        let (repo, now, changed) = (self.repo, self.stash(), self.repo.changed_paths(start, tree)?);
        let mut taken = Vec::new();
        for Stashed(entry, message) in before {
            let (parents, popped) = (repo.parents(*entry), now.iter().all(|kept| kept.0 != *entry));
            let Some(&head) = parents.first() else { continue };
            // The third parent holds the untracked files.
            let holders = || [Some(*entry), parents.get(2).copied()].into_iter().flatten();
            let stashed = |file: &str| {
                holders()
                    .find_map(|holder| repo.entry(holder, file))
                    .filter(|blob| Some(*blob) != repo.entry(head, file))
            };
            let from_here = |file: &&String| {
                stashed(file).is_some_and(|blob| popped || Some(blob) == repo.entry(tree, file))
            };
            let files: Vec<String> = changed.iter().filter(from_here).cloned().collect();
            if popped && !files.is_empty() {
                repo.git().run(&[
                    "stash",
                    "store",
                    "--quiet",
                    "--message",
                    message,
                    &entry.to_string(),
                ])?;
            }
            taken.extend(files);
        }
        Ok(taken)
    }
}
