//! The folder that holds a project's workspaces.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Source, files};
use crate::error::{Error, IoContext, Result};
use crate::process::{self, FileLock};
use crate::text;

#[derive(Debug, Clone)]
pub struct Home(pub PathBuf);

impl Home {
    /// Under `$XDG_STATE_HOME/pmb`, where no tool that searches upwards finds the checkout's files.
    pub fn of(source: &Source) -> Result<Self> {
        let from_env = |name| std::env::var_os(name).map(PathBuf::from);
        let candidates =
            [from_env("XDG_STATE_HOME"), from_env("HOME").map(|home| home.join(".local/state"))];
        let is_outside =
            |folder: &PathBuf| folder.is_absolute() && !folder.starts_with(&source.repo.root);
        let top = match candidates.into_iter().flatten().find(is_outside) {
            Some(state) => state.join("pmb"),
            None => own_folder_in(
                &Some(std::env::temp_dir()).filter(is_outside).unwrap_or_else(|| "/tmp".into()),
            )?,
        };
        process::private::ensure(&top)?;
        Ok(Self(top.join("worktrees").join(text::digest(source.identity()?))))
    }

    /// The folder that holds the workspaces and caches of all projects.
    pub(super) fn top(&self) -> &Path {
        self.0.ancestors().nth(2).unwrap_or(&self.0)
    }

    /// The project's own caches.
    pub(super) fn caches(&self) -> PathBuf {
        self.top().join("caches").join(self.0.file_name().unwrap_or_default())
    }

    /// Removes the caches unless a workspace is in use, and returns their folder if it did or would.
    pub fn clean_caches(&self, dry_run: bool) -> Result<Option<PathBuf>> {
        let is_in_use =
            |name: &String| FileLock::is_held(&self.0.join(name).with_extension("lock"));
        let caches = self.caches();
        if !caches.exists() || self.names_starting("")?.iter().any(is_in_use) {
            return Ok(None);
        }
        if !dry_run {
            files::remove(&caches, self)?;
        }
        Ok(Some(caches))
    }

    /// The names of its folders that start with `start`, in order.
    pub(super) fn names_starting(&self, start: &str) -> Result<Vec<String>> {
        let entries = match fs::read_dir(&self.0) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.or_cannot("read", &self.0)?,
        };
        let mut names = Vec::new();
        for entry in entries {
            let entry = entry.or_cannot("read", &self.0)?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(start) && entry.path().is_dir() {
                names.push(name);
            }
        }
        names.sort();
        Ok(names)
    }

    /// Moves something out of a workspace for good, and returns where it is now.
    pub(super) fn put_aside(&self, path: &Path) -> Result<PathBuf> {
        let folder = process::private::folder("aside-", &self.0)?.keep();
        let aside = folder.join(path.file_name().unwrap_or_default());
        fs::rename(path, &aside).or_cannot("move", path)?;
        Ok(aside)
    }
}

/// The user's folder in one that all users share, where another may have taken its name.
fn own_folder_in(shared: &Path) -> Result<PathBuf> {
    // pmb 0.1.0 had one name for all users.
    let earlier = shared.join("pmb");
    if process::private::is_own(&earlier) {
        return Ok(earlier);
    }
    let folder = shared.join(format!("pmb-{}", rustix::process::geteuid().as_raw()));
    if folder.symlink_metadata().is_err() {
        process::private::ensure(&folder)?;
    }
    if !process::private::is_own(&folder) {
        let cause = std::io::Error::other("it is not your own folder");
        return Err(Error::io("use", folder.display(), &cause).hint("set HOME or XDG_STATE_HOME"));
    }
    Ok(folder)
}
