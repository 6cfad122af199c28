//! Noticing that the board may have changed: an operation, a fetch, an edit, or the time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::tools::Tools;
use crate::board::Id;
use crate::error::Result;
use crate::git::CommitId;
use crate::project::Wish;

/// How stale the view of the remote may get.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
/// An edit by hand is taken once the files have been still for this long.
const STILL: Duration = Duration::from_secs(1);

pub struct Watch {
    instructions: BTreeSet<String>,
    requests: BTreeMap<Id, Wish>,
    base: CommitId,
    last_fetch: Instant,
    last_news: Instant,
    /// When the board's files were last changed, if nobody has looked since.
    touched: Option<Instant>,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct News {
    /// The user has said something that is not on the base yet.
    pub edits: bool,
    /// The base has moved.
    pub base: bool,
}

impl Watch {
    pub fn new(tools: Tools) -> Result<Self> {
        let now = Instant::now();
        let instructions = BTreeSet::new();
        Ok(Self {
            instructions,
            requests: BTreeMap::new(),
            base: tools.base.tip()?,
            last_fetch: now,
            last_news: now,
            touched: None,
        })
    }

    /// What is new since the last look.
    pub fn look(&mut self, tools: Tools) -> Result<News> {
        let (instructions, base) = (tools.edits.steering.names(), tools.base.tip()?);
        let is_still = self.touched.take_if(|touched| touched.elapsed() > STILL).is_some();
        let requests = tools.edits.steering.requests();
        let is_asked = requests.iter().any(|(id, wish)| self.requests.get(id) != Some(wish));
        self.requests = requests;
        let edits = is_still || is_asked || !instructions.is_subset(&self.instructions);
        let news = News { edits, base: base != self.base };
        (self.instructions, self.base) = (instructions, base);
        if news.edits || news.base {
            self.last_news = Instant::now();
        }
        Ok(news)
    }

    /// So that the same wish is news again.
    pub fn forget_request(&mut self, id: Id) {
        self.requests.remove(&id);
    }

    pub fn files_changed(&mut self) {
        self.touched = Some(Instant::now());
    }

    /// Whether it is time to ask the remote. A run at rest asks often at first, and then less and less.
    pub fn take_fetch(&mut self, is_resting: bool, lease: Duration) -> bool {
        let pause =
            if is_resting { pause_at_rest(self.last_news.elapsed(), lease) } else { LONGEST_PAUSE };
        let is_due = self.last_fetch.elapsed() >= pause;
        if is_due {
            self.last_fetch = Instant::now();
        }
        is_due
    }
}

/// Another clone's lease is looked at ten times before it falls silent.
fn pause_at_rest(quiet: Duration, lease: Duration) -> Duration {
    (quiet / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE).min(lease / 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_at_rest_asks_the_remote_less_and_less_often() {
        let pause =
            |quiet| pause_at_rest(Duration::from_secs(quiet), Duration::from_mins(30)).as_secs();
        assert_eq!([0, 8, 40, 3600].map(pause), [2, 2, 10, 30]);
        assert_eq!(
            pause_at_rest(Duration::ZERO, Duration::from_secs(1)),
            Duration::from_millis(100)
        );
    }
}
