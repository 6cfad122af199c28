//! The ignored files of a workspace: what setup installed must stay, and what a check built must go.

use std::path::Path;

use super::{Record, Workspace, files};
use crate::error::Result;
use crate::git::RepoPath;

/// What tools keep only to be faster, and renew by themselves when the code changes.
const CACHES: [&str; 14] = [
    "node_modules",
    "target",
    ".venv",
    "venv",
    "__pycache__",
    ".cache",
    ".gradle",
    ".next",
    ".turbo",
    ".tox",
    ".nox",
    "_build",
    "deps",
    ".zig-cache",
];

/// The files by which other such folders are known.
const SIGNS_OF_A_CACHE: [&str; 3] = ["CACHEDIR.TAG", "CMakeCache.txt", "build.ninja"];

impl Workspace<'_> {
    /// Notes all that git ignores now, just after the setup, as installed.
    pub(super) fn record_installed(&self, mut ignored: Vec<RepoPath>) -> Result<()> {
        ignored.retain(|path| !path.as_path().ends_with("__pycache__"));
        self.write(Record::Installed, RepoPath::list(&ignored))
    }

    /// False after an agent's `git clean -x`, or a check's `make clean`.
    pub(super) fn has_what_was_installed(&self) -> Result<bool> {
        let installed = RepoPath::split(&self.read(Record::Installed)?);
        Ok(installed.iter().all(|path| self.root.join(path.as_path()).symlink_metadata().is_ok()))
    }

    /// Removes what earlier checks have built, so that it cannot decide a later one.
    pub(super) fn remove_leftovers(&self, ignored: &[RepoPath]) -> Result<()> {
        let kept = [RepoPath::split(&self.read(Record::Installed)?), self.local_files()?].concat();
        for path in ignored {
            let file = self.root.join(path.as_path());
            if !is_cache(&file)
                && !kept.iter().any(|kept| kept.is_within(path) || path.is_within(kept))
            {
                files::remove(&file, &self.all.home)?;
            }
        }
        Ok(())
    }
}

fn is_cache(path: &Path) -> bool {
    CACHES.iter().any(|name| path.ends_with(name))
        || path.extension().is_some_and(|extension| extension == "o" || extension == "d")
        || SIGNS_OF_A_CACHE.iter().any(|sign| path.join(sign).exists())
}
