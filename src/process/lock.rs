//! File locks that end with their holder, however it ends.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use crate::error::{IoContext, Result};

/// An exclusive lock on a file, held until it is dropped.
#[derive(Debug)]
pub struct FileLock(File);

impl FileLock {
    /// Takes the lock unless someone holds it. The file and its folder are made if need be.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).or_cannot("create", folder)?;
        }
        let file = File::options().append(true).create(true).open(path).or_cannot("open", path)?;
        match fs2::FileExt::try_lock_exclusive(&file) {
            Ok(()) => Ok(Some(Self(file))),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(cause) => Err(cause).or_cannot("lock", path),
        }
    }

    /// A lock that children inherit, so that after a kill it lasts until they have ended too.
    /// It waits for those of an earlier holder, but not for ever, since one may be a daemon.
    pub fn shared_with_children(path: &Path) -> Result<Option<Self>> {
        (0..500)
            .take_while(|_| Self::is_held(path))
            .for_each(|_| std::thread::sleep(Duration::from_millis(20)));
        let _ = fs::remove_file(path);
        let lock = Self::try_take(path)?;
        let inherited = lock
            .iter()
            .try_for_each(|lock| rustix::io::fcntl_setfd(&lock.0, rustix::io::FdFlags::empty()));
        inherited.map_err(io::Error::from).or_cannot("lock", path).map(|()| lock)
    }

    /// Whether someone holds the lock. It writes nothing, but a `try_take` at the same instant fails.
    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| {
            fs2::FileExt::try_lock_shared(&file)
                .is_err_and(|cause| cause.kind() == io::ErrorKind::WouldBlock)
        })
    }

    /// The locked file, open for appending.
    pub fn file(&self) -> &File {
        &self.0
    }
}

impl Drop for FileLock {
    // Closing is not enough: a child that another thread is starting holds a copy until it execs.
    fn drop(&mut self) {
        let _ = fs2::FileExt::unlock(&self.0);
    }
}
