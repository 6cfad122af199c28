//! File locks with a bounded wait. The kernel drops a killed holder's lock, so none is ever stale.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use crate::error::{Error, IoContext, Result};
use crate::text;

/// How long a command waits for the board.
const PATIENCE: Duration = Duration::from_secs(10);

/// A lock that changes hands is busy, not stuck, so the wait starts again, this many times at most.
const MOST_ROUNDS: usize = 6;

/// The variable by which a pmb that holds a lock tells its children its process id. A git hook may
/// call pmb, and must not wait for the pmb that waits for the hook.
pub const PARENT: &str = "PMB_PARENT";

/// Held until dropped. The file is never renamed or removed.
pub struct Lock {
    file: File,
    signed: bool,
}

impl Lock {
    /// `None` if the file does not exist.
    pub(super) fn shared(path: &Path) -> Result<Option<Self>> {
        let file = match File::open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file.or_cannot("open", path)?,
        };
        let free = fs2::FileExt::try_lock_shared(&file).is_ok() || is_held_by_parent(path);
        let file = if free { file } else { wait(file, path, PATIENCE, fs2::FileExt::lock_shared)? };
        Ok(Some(Self { file, signed: false }))
    }

    pub fn exclusive(path: &Path, purpose: &str) -> Result<Self> {
        Self::exclusive_within(path, purpose, PATIENCE)
    }

    pub fn exclusive_within(path: &Path, purpose: &str, patience: Duration) -> Result<Self> {
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
            .or_cannot("open", path)?;
        let free = fs2::FileExt::try_lock_exclusive(&file).is_ok();
        if !free && is_held_by_parent(path) {
            return Ok(Self { file, signed: false });
        }
        let mut file =
            if free { file } else { wait(file, path, patience, fs2::FileExt::lock_exclusive)? };
        // The name is a courtesy; a full disk must not stop the lock for it.
        let _ = file.write_all(
            format!(
                "{:<120}",
                format!("process {} ({})", std::process::id(), text::shorten(purpose, 80))
            )
            .as_bytes(),
        );
        Ok(Self { file, signed: true })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.signed {
            let _ =
                io::Seek::rewind(&mut self.file).and_then(|()| self.file.write_all(&[b' '; 120]));
        }
        // Closing is not enough while a child that another thread is starting shares the handle.
        let _ = fs2::FileExt::unlock(&self.file);
    }
}

fn is_held_by_parent(path: &Path) -> bool {
    let Ok(parent) = std::env::var(PARENT) else { return false };
    fs::read_to_string(path).is_ok_and(|holder| holder.starts_with(&format!("process {parent} ")))
}

/// Blocks in a thread of its own, so that the kernel wakes us the moment the lock is free.
fn wait(
    file: File,
    path: &Path,
    patience: Duration,
    lock: fn(&File) -> io::Result<()>,
) -> Result<File> {
    let (sender, receiver) = mpsc::sync_channel(1);
    std::thread::Builder::new()
        .spawn(move || sender.send(lock(&file).map(|()| file)))
        .or_cannot("lock", path)?;
    let signature = || fs::read_to_string(path).unwrap_or_default();
    let (mut holder, mut waited) = (signature(), Duration::ZERO);
    for _ in 0..MOST_ROUNDS {
        if let Ok(locked) = receiver.recv_timeout(patience) {
            return locked.or_cannot("lock", path);
        }
        waited += patience;
        if std::mem::replace(&mut holder, signature()) == holder {
            break;
        }
    }
    let holder = Some(holder.trim()).filter(|name| !name.is_empty()).unwrap_or("another process");
    let message =
        format!("{} is still held by {holder} after {}", path.display(), text::duration(waited));
    Err(Error::busy("locked", message).hint("try again; the lock goes when that process ends"))
}
