//! Folders that other users cannot read.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

use tempfile::TempDir;

use crate::error::{IoContext, Result};

/// Makes a folder if need be, and closes one that is open to others.
pub fn ensure(folder: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).or_cannot("create", folder)?;
    if folder.metadata().is_ok_and(|found| found.mode() & 0o077 != 0) {
        // Some file systems have no modes.
        let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
    }
    Ok(())
}

/// Whether a folder is this user's own, and no link.
pub fn is_own(folder: &Path) -> bool {
    let user = rustix::process::geteuid().as_raw();
    folder.symlink_metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
}

/// A temporary one.
pub fn folder(prefix: &str, within: &Path) -> Result<TempDir> {
    let made = tempfile::Builder::new()
        .prefix(prefix)
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(within);
    made.or_cannot("create a folder in", within)
}
