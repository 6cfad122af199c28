//! Nothing is pushed to any ref before it has been scanned for secrets.

use crate::error::{Error, Result};
use crate::git::{Commit, CommitId, FileChange, Repo, SHIP_TRAILER, TASK_TRAILER};
use crate::verify::secrets;

/// What is secret about a change, in words that do not hold the secret. The name of a file that the
/// plan asks for is not held against it.
pub fn leak_in(change: &FileChange, is_planned: bool) -> Option<String> {
    let path = change.path.text();
    if change.is_new && !is_planned && secrets::is_secret_file(&path) {
        return Some(format!("{path} is a file for secrets"));
    }
    secrets::scan(&path, &change.added)
        .map(|leak| format!("{path} gains what looks like a secret ({})", leak.kind))
}

/// Refuses the commits that `tip` has beyond those `known` to the remote, if one of them adds a secret.
pub(super) fn scan(repo: &Repo, tip: CommitId, known: &[CommitId]) -> Result<()> {
    for commit in repo.commits(tip, known)? {
        let leak = match secrets::scan("", &commit.message) {
            Some(leak) => {
                Some(format!("its message holds what looks like a secret ({})", leak.kind))
            }
            None => own_leak(repo, &commit)?,
        };
        if let Some(leak) = leak {
            let message =
                format!("nothing was pushed, because of commit {}: {leak}", commit.id.short());
            return Err(Error::person("secret", message)
                .hint("take it out of that commit; if it is no secret, push the commit yourself"));
        }
    }
    Ok(())
}

/// A secret that a commit adds. For a merge, that is one that none of its parents had.
fn own_leak(repo: &Repo, commit: &Commit) -> Result<Option<String>> {
    let paths = repo.own_paths(commit)?;
    // The guards have seen the files of a task, and know which of them the plan asks for.
    let is_guarded = commit.trailer(TASK_TRAILER).or(commit.trailer(SHIP_TRAILER)).is_some();
    let leak = |change: &FileChange| {
        leak_in(change, is_guarded && secrets::may_hold_plain_settings(&change.path.text()))
    };
    let mut common: Option<Vec<String>> = None;
    for parent in commit.parents.iter().filter(|_| !paths.is_empty()) {
        let (before, after) = (repo.only(*parent, &paths)?, repo.only(commit.tree, &paths)?);
        let mut leaks: Vec<String> =
            repo.file_changes(before, after, true)?.iter().filter_map(leak).collect();
        leaks.retain(|leak| common.as_ref().is_none_or(|common| common.contains(leak)));
        common = Some(leaks);
    }
    Ok(common.and_then(|leaks| leaks.into_iter().next()))
}
