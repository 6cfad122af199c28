//! Writing and removing a workspace's files.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::Home;
use crate::error::{IoContext, Result};

/// Removes a file or a folder, if it is there. Build tools leave read-only folders, which are made
/// writable, and containers leave another user's files, which are put aside.
pub(super) fn remove(path: &Path, home: &Home) -> Result<()> {
    if remove_plainly(path).is_ok() {
        return Ok(());
    }
    make_writable(path);
    remove_plainly(path).or_else(|_| home.put_aside(path).map(drop))
}

fn remove_plainly(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        Err(cause) => Err(cause),
    }
}

/// Lets the owner into a folder and all below it, as far as that is allowed. No link is followed.
pub(super) fn make_writable(top: &Path) {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        if let Some(folder) = path.symlink_metadata().ok().filter(fs::Metadata::is_dir) {
            let _ = fs::set_permissions(
                &path,
                Permissions::from_mode(folder.permissions().mode() | 0o700),
            );
            pending.extend(
                fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()),
            );
        }
    }
}

/// Writes a file, and makes its folder if need be.
pub(super) fn write(file: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))
        .and_then(|()| fs::write(file, content))
        .or_cannot("write", file)
}

/// Writes an executable shell script.
pub(super) fn write_script(file: &Path, body: &str) -> Result<()> {
    write(file, format!("#!/bin/sh\n{body}\n"))?;
    fs::set_permissions(file, Permissions::from_mode(0o755)).or_cannot("write", file)
}

/// Copies a file, and makes the folder for it if need be.
pub(super) fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))
        .and_then(|()| fs::copy(from, to))
        .or_cannot("copy", from)
        .map(drop)
}

/// A path as one word of a shell script.
pub(super) fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}
