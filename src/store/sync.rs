//! Getting what was written onto the disk.
//!
//! On macOS, `fsync` only hands the data to the drive. Emptying the drive's cache is a call of its own,
//! which is slow, and which network and FUSE volumes do not have. So it is made once for many files.

use std::fs::File;
use std::io;

use rustix::io::{Errno, retry_on_intr};

/// Returns when the file's content is safe from a power cut, as far as its volume can promise that.
pub fn sync_file(file: &File) -> io::Result<()> {
    hand_to_drive(file)?;
    flush_drive(file)
}

pub(super) fn hand_to_drive(file: &File) -> io::Result<()> {
    unless_unsupported(retry_on_intr(|| rustix::fs::fsync(file)))
}

/// Empties the cache of the drive that holds the file.
#[cfg(target_vendor = "apple")]
pub(super) fn flush_drive(file: &File) -> io::Result<()> {
    unless_unsupported(retry_on_intr(|| rustix::fs::fcntl_fullfsync(file)))
}

/// Here `fsync` has done that already.
#[cfg(not(target_vendor = "apple"))]
pub(super) fn flush_drive(_: &File) -> io::Result<()> {
    Ok(())
}

fn unless_unsupported(result: rustix::io::Result<()>) -> io::Result<()> {
    const UNSUPPORTED: [Errno; 5] =
        [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOTTY, Errno::INVAL, Errno::NOSYS];
    match result {
        Err(cause) if !UNSUPPORTED.contains(&cause) => Err(cause.into()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_cannot_be_synced_is_no_failure_but_a_lost_write_is() {
        let device = File::open("/dev/null").unwrap();
        assert!(sync_file(&device).is_ok());
        for lost in [Errno::IO, Errno::NOSPC] {
            let error = unless_unsupported(Err(lost)).unwrap_err();
            assert_eq!(error.raw_os_error(), Some(lost.raw_os_error()));
        }
    }
}
