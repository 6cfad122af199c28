//! A record on disk of running children, for the run that follows a killed one.
//!
//! Each child has a file named after its family's token, written before the child starts and locked by the pmb
//! that runs it. A file that nobody locks therefore names orphans.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::family::{Family, GRACE, Identity};
use super::{FileLock, table};
use crate::error::{IoContext, Result};

/// A folder of running children. Any number of pmb processes may share one.
#[derive(Debug, Clone)]
pub struct Ledger {
    dir: PathBuf,
}

impl Ledger {
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// Ends the children of every pmb that died, and their descendants. Returns how many there were.
    pub fn end_orphans(&self) -> Result<usize> {
        let entries = match fs::read_dir(&self.dir) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(0),
            entries => entries.or_cannot("read", &self.dir)?,
        };
        let mut ended = 0;
        for entry in entries.flatten() {
            let (path, token) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            // Part of a token would match the marks of other families.
            let is_token = token.len() == 32 && token.bytes().all(|byte| byte.is_ascii_hexdigit());
            if is_token && !FileLock::is_held(&path) {
                ended += Family::new(token, recorded_head(&path)).end(GRACE);
                let _ = fs::remove_file(&path);
            }
        }
        Ok(ended)
    }

    pub(super) fn enter(&self, token: &str) -> Result<Entry> {
        // It gets its name only once it is locked, or another run could take it for an orphan's.
        let (draft, path) = (self.dir.join(format!("{token}.new")), self.dir.join(token));
        let lock = FileLock::try_take(&draft)?;
        fs::rename(&draft, &path).or_cannot("write", &path)?;
        Ok(Entry { path, lock })
    }
}

fn recorded_head(path: &Path) -> Option<Identity> {
    let record = fs::read_to_string(path).ok()?;
    let (pid, started) = record.strip_prefix(&table::boot()?)?.trim().split_once(' ')?;
    Some((pid.parse().ok()?, started.parse().ok()?))
}

/// One child's file, removed when this is dropped.
pub(super) struct Entry {
    path: PathBuf,
    lock: Option<FileLock>,
}

impl Entry {
    /// The mark alone finds the family, unless the child clears its environment or the system hides it.
    pub fn record_head(&self, (pid, started): Identity) {
        if let (Some(lock), Some(boot)) = (&self.lock, table::boot()) {
            let _ = lock.file().write_all(format!("{boot} {pid} {started}\n").as_bytes());
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
