//! Git's lock files: waiting for those of another git, and removing those that a killed one left.

use std::fs;
use std::path::Path;
use std::time::Duration;

/// The pauses double from this, and add up to five seconds.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const PAUSES: u32 = 9;

/// Git holds the lock on one ref for milliseconds.
const STALE_REF_LOCK: Duration = Duration::from_secs(5);
/// It holds the lock on all refs while it packs them, which is slow in a large repository.
const STALE_TABLE_LOCK: Duration = Duration::from_secs(60);

/// How long one command has waited for locks.
#[derive(Default)]
pub(super) struct Wait {
    pauses: u32,
}

impl Wait {
    /// If a command failed for a lock, waits a little or removes a stale one. Returns whether to try again.
    pub fn for_lock_in(&mut self, stderr: &[u8]) -> bool {
        let stderr = String::from_utf8_lossy(stderr);
        // A hook's output is mixed in, so only git's exact messages count.
        let is_locked = stderr.lines().any(|line| {
            lock_named_in(line).is_some()
                || line.contains("cannot lock references")
                // Another loop's push moves the tracking refs during a fetch.
                || line.starts_with("error: cannot lock ref 'refs/remotes/")
                || line.starts_with("error: fetching ref refs/remotes/")
        });
        if !is_locked {
            return false;
        }
        if self.pauses < PAUSES {
            std::thread::sleep(FIRST_PAUSE * (1 << self.pauses));
            self.pauses += 1;
            return true;
        }
        let own_lines = stderr.lines().filter(|line| !line.starts_with("remote:"));
        own_lines.filter_map(lock_named_in).any(remove_if_stale)
    }
}

fn lock_named_in(line: &str) -> Option<&Path> {
    let (path, _) = line.split_once("Unable to create '")?.1.rsplit_once("': File exists")?;
    path.ends_with(".lock").then(|| Path::new(path))
}

/// Removes a lock on refs that no living git can hold any more. Returns whether it did.
pub(super) fn remove_if_stale(lock: &Path) -> bool {
    let limit = match lock.file_name().and_then(|name| name.to_str()) {
        Some("packed-refs.lock" | "tables.list.lock") => STALE_TABLE_LOCK,
        Some("HEAD.lock" | "ORIG_HEAD.lock" | "AUTO_MERGE.lock") => STALE_REF_LOCK,
        _ if lock.iter().any(|part| part == "refs") && !lock.ends_with("index.lock") => {
            STALE_REF_LOCK
        }
        // The index stays locked for as long as a person edits a commit message.
        _ => return false,
    };
    let modified = lock.metadata().and_then(|file| file.modified());
    let age = modified.ok().and_then(|time| time.elapsed().ok());
    age.is_some_and(|age| age >= limit) && fs::remove_file(lock).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_that_names_a_lock_file_is_not_run_again() {
        assert!(!Wait::default().for_lock_in(b"error: 'Cargo.lock' is out of date\n"));
        let locked = b"fatal: Unable to create '/r/.git/index.lock': File exists.\n";
        assert!(Wait::default().for_lock_in(locked));
    }

    #[test]
    fn only_old_locks_on_refs_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("refs")).unwrap();
        for (name, seconds, is_stale) in [
            ("refs/main.lock", 10, true),
            ("refs/new.lock", 0, false),
            ("packed-refs.lock", 10, false),
            ("index.lock", 1000, false),
        ] {
            let lock = folder.path().join(name);
            let then = std::time::SystemTime::now() - Duration::from_secs(seconds);
            fs::File::create(&lock).unwrap().set_modified(then).unwrap();
            assert_eq!((remove_if_stale(&lock), lock.exists()), (is_stale, !is_stale), "{name}");
        }
    }
}
