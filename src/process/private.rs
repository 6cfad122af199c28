//! Temporary folders that other users cannot read.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use crate::error::{IoContext, Result};

pub fn folder(prefix: &str, within: &Path) -> Result<TempDir> {
    let made = tempfile::Builder::new()
        .prefix(prefix)
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(within);
    made.or_cannot("create a folder in", within)
}
