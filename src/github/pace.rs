//! Keeping to GitHub's secondary limits, which cannot be queried: a second between writes, and 500 new things an hour.

use std::collections::VecDeque;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use crate::error::Result;
use crate::process;

const BETWEEN_WRITES_MS: i64 = 1000;
const HOUR_MS: i64 = 3_600_000;
/// Below GitHub's 500, since what the token's owner does in a browser counts too.
const CREATIONS_AN_HOUR: usize = 480;

/// The time, so that tests need not wait for it.
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
    fn sleep(&self, duration: Duration) -> Result<()>;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn sleep(&self, duration: Duration) -> Result<()> {
        process::sleep(duration)
    }
}

/// The recent writes, in milliseconds since the epoch. Creations are kept in a file, so that a restart is no way round.
pub struct Pace {
    file: PathBuf,
    creations: VecDeque<i64>,
    last_write: Option<i64>,
}

impl Pace {
    pub fn kept_in(file: PathBuf) -> Self {
        let lines = fs::read_to_string(&file).unwrap_or_default();
        let mut creations: VecDeque<i64> =
            lines.lines().filter_map(|line| line.parse().ok()).collect();
        if creations.len() > 4 * CREATIONS_AN_HOUR {
            creations.drain(..creations.len() - CREATIONS_AN_HOUR);
            let _ = fs::write(
                &file,
                creations.iter().map(|time| format!("{time}\n")).collect::<String>(),
            );
        }
        Self { last_write: creations.back().copied(), file, creations }
    }

    /// How long the next write must wait. A clock that was set back costs one period at most.
    pub(super) fn wait(&self, now: Timestamp, creates: bool) -> Duration {
        let left = |since: i64, period: i64| {
            (since.saturating_add(period) - now.as_millisecond()).clamp(0, period)
        };
        let oldest = self.creations.iter().rev().nth(CREATIONS_AN_HOUR - 1).filter(|_| creates);
        let waits = [
            self.last_write.map(|last| left(last, BETWEEN_WRITES_MS)),
            oldest.map(|time| left(*time, HOUR_MS)),
        ];
        Duration::from_millis(waits.into_iter().flatten().max().unwrap_or(0).unsigned_abs())
    }

    pub(super) fn record(&mut self, now: Timestamp, creates: bool) {
        let now = now.as_millisecond();
        self.last_write = Some(now);
        if creates {
            self.creations.push_back(now);
            let file = fs::File::options().append(true).create(true).open(&self.file);
            let _ = file.and_then(|mut file| file.write_all(format!("{now}\n").as_bytes()));
        }
    }
}
