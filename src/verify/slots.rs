//! A limit on the checks that run at once, across processes.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{IoContext, Result};
use crate::process::{self, Cancel, FileLock};

const RETRY: Duration = Duration::from_millis(5);

/// A folder of lock files, one for each check that may run.
#[derive(Debug, Clone)]
pub struct Slots {
    dir: PathBuf,
    count: usize,
}

impl Slots {
    pub fn new(dir: impl Into<PathBuf>, count: usize) -> Self {
        Self { dir: dir.into(), count: count.clamp(1, 64) }
    }

    /// Waits for one slot, or for all.
    ///
    /// Only the holder of the door collects slots. So two who want all cannot each get half, and a
    /// stream of small checks cannot starve them.
    pub(super) fn take(&self, all: bool, cancel: &Cancel) -> Result<Taken> {
        let _door = loop {
            match FileLock::try_take(&self.dir.join("door"))? {
                Some(door) => break door,
                None => cancel.sleep(RETRY)?,
            }
        };
        let mut held = Vec::new();
        loop {
            for slot in 0..self.count {
                held.extend(FileLock::try_take(&self.dir.join(format!("slot-{slot}")))?);
            }
            let found_all_free = held.len() == self.count;
            if found_all_free || (!all && !held.is_empty()) {
                held.truncate(if all { self.count } else { 1 });
                let (last_taker, token) = (self.dir.join("last"), process::token());
                fs::write(&last_taker, &token).or_cannot("write", &last_taker)?;
                return Ok(Taken { _held: held, found_all_free, last_taker, token });
            }
            cancel.sleep(RETRY)?;
        }
    }
}

/// Slots that are held until this is dropped.
pub(super) struct Taken {
    _held: Vec<FileLock>,
    found_all_free: bool,
    /// The file that holds the token of whoever took a slot last.
    last_taker: PathBuf,
    token: String,
}

impl Taken {
    /// Whether nobody else has held a slot meanwhile.
    pub fn has_been_alone(&self) -> bool {
        self.found_all_free
            && fs::read_to_string(&self.last_taker).is_ok_and(|last| last == self.token)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn no_more_run_than_there_are_slots() {
        let dir = tempfile::tempdir().unwrap();
        let (slots, load) = (&Slots::new(dir.path(), 2), &AtomicUsize::new(0));
        std::thread::scope(|threads| {
            for (all, weight) in [(false, 1), (true, 2)].repeat(6) {
                threads.spawn(move || {
                    let _held = slots.take(all, &Cancel::new()).unwrap();
                    assert!(load.fetch_add(weight, SeqCst) + weight <= 2);
                    std::thread::sleep(RETRY);
                    load.fetch_sub(weight, SeqCst);
                });
            }
        });
    }
}
