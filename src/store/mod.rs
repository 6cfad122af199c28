//! The one way to write a board's folder: lock, plan a change set, journal, apply.

mod change_set;
mod journal;
mod lock;
mod sync;

use std::fs;
use std::path::{Path, PathBuf};

pub use change_set::{ChangeSet, Move, Write};
pub use lock::{Lock, PARENT};
pub use sync::sync_file;

use crate::error::{Error, IoContext, Result};
use crate::tree::{Folder, LOCAL, Tree};
use journal::Journal;

/// A board's folder on disk.
#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
}

/// The right to write a board. Dropping it writes nothing.
pub struct Writer<'a> {
    store: &'a Store,
    folder: Folder,
    _lock: Lock,
}

impl Store {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Looks at the board while no operation is half done. It writes nothing, even after a crash:
    /// what is left of an interrupted operation is laid over the folder in memory.
    pub fn read<T>(&self, mut look: impl FnMut(&dyn Tree) -> Result<T>) -> Result<T> {
        let lock_path = self.local("lock")?;
        loop {
            let lock = Lock::shared(&lock_path)?;
            let folder = Folder::new(&self.root);
            let seen = match Journal::left_behind(self) {
                Ok(Some(journal)) => {
                    journal.finished_in_memory(&folder).and_then(|finished| look(&finished))
                }
                Ok(None) => look(&folder),
                Err(error) => Err(error),
            };
            // With no lock file there was no writer, unless the board's very first one came meanwhile.
            if lock.is_some() || !lock_path.exists() {
                return seen;
            }
        }
    }

    /// Takes the lock and finishes what a crash left. `purpose` is shown to those who wait too long.
    pub fn write(&self, purpose: &str) -> Result<Writer<'_>> {
        let lock = Lock::exclusive(&self.local_for_writing("lock")?, purpose)?;
        if let Some(journal) = Journal::left_behind(self)? {
            journal.recover()?;
        }
        Ok(Writer { store: self, folder: Folder::new(&self.root), _lock: lock })
    }

    /// The path of one of pmb's own files. A link there, which a repository could carry, is refused.
    pub fn local(&self, name: &str) -> Result<PathBuf> {
        let folder = self.root.join(LOCAL);
        let file = folder.join(name);
        if let Some(link) = [&folder, &file].into_iter().find(|path| path.is_symlink()) {
            return Err(Error::input(
                "not-a-file",
                format!("{} is a symbolic link", link.display()),
            )
            .hint("remove it; pmb follows no links"));
        }
        Ok(file)
    }

    /// As [`Store::local`], and its folder exists and is ignored by git.
    pub fn local_for_writing(&self, name: &str) -> Result<PathBuf> {
        let ignore = self.local(".gitignore")?;
        if !fs::metadata(&ignore).is_ok_and(|metadata| metadata.len() > 0) {
            let folder = self.root.join(LOCAL);
            fs::create_dir_all(&folder)
                .and_then(|()| fs::write(&ignore, "*\n"))
                .or_cannot("create", &folder)?;
        }
        self.local(name)
    }
}

impl Writer<'_> {
    pub fn tree(&self) -> &dyn Tree {
        &self.folder
    }

    /// Applies all of the changes or none.
    pub fn commit(self, changes: &ChangeSet) -> Result<()> {
        if changes.is_empty() { Ok(()) } else { Journal::commit(self.store, changes) }
    }
}
