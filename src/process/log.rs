//! Telling a front of each command that pmb runs.

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use super::{End, Purpose};

/// A command that has ended.
#[derive(Debug)]
pub struct Ran<'a> {
    pub purpose: Purpose,
    /// The program and its arguments, quoted as for a shell.
    pub command: String,
    pub dir: Option<&'a Path>,
    pub end: End,
    pub took: Duration,
}

type Listener = Box<dyn Fn(&Ran) + Send + Sync>;

static LISTENER: OnceLock<Listener> = OnceLock::new();

/// From now on `listener` hears of each command. Only the first call counts.
pub fn listen(listener: impl Fn(&Ran) + Send + Sync + 'static) {
    let _ = LISTENER.set(Box::new(listener));
}

pub(super) fn record<'a>(ran: impl FnOnce() -> Ran<'a>) {
    if let Some(listener) = LISTENER.get() {
        listener(&ran());
    }
}
