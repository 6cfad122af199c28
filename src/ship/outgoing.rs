//! Nothing is pushed to any ref before it has been scanned for secrets.

use crate::error::{Error, Result};
use crate::git::{self, FileChange, Oid, Repo};
use crate::verify::secrets;

/// What is secret about a change, in words that do not hold the secret.
pub fn leak_in(change: &FileChange) -> Option<String> {
    if change.is_new && secrets::is_secret_file(&change.path) {
        return Some(format!("{} is a file for secrets", change.path));
    }
    secrets::scan(&change.path, &change.added)
        .map(|leak| format!("{} gains what looks like a secret ({})", change.path, leak.kind))
}

/// Refuses the commits that `tip` has beyond those `known` to the remote, if one of them adds a secret.
pub(super) fn scan(repo: &Repo, tip: Oid, known: &[Oid]) -> Result<()> {
    for commit in repo.commits(tip, known)? {
        let in_message = secrets::scan("", &repo.message(commit))
            .map(|leak| format!("its message holds what looks like a secret ({})", leak.kind));
        if let Some(leak) =
            in_message.map_or_else(|| own_leak(repo, commit), |leak| Ok(Some(leak)))?
        {
            let message =
                format!("nothing was pushed, because of commit {}: {leak}", git::short(commit));
            return Err(Error::person("secret", message)
                .hint("take it out of that commit; if it is no secret, push the commit yourself"));
        }
    }
    Ok(())
}

/// A merge answers only for what none of its parents had.
fn own_leak(repo: &Repo, commit: Oid) -> Result<Option<String>> {
    let paths = repo.own_paths(commit)?;
    let mut common: Option<Vec<String>> = None;
    for parent in repo.parents(commit).into_iter().filter(|_| !paths.is_empty()) {
        let [before, after] = [parent, commit].map(|side| repo.only(side, &paths));
        let leaks: Vec<String> =
            repo.file_changes(before?, after?, true)?.iter().filter_map(leak_in).collect();
        common = Some(
            leaks
                .into_iter()
                .filter(|leak| common.as_ref().is_none_or(|common| common.contains(leak)))
                .collect(),
        );
    }
    Ok(common.and_then(|leaks| leaks.into_iter().next()))
}
