//! Child processes. Every child starts here.

pub mod confine;
mod dialogue;
mod family;
mod interrupt;
mod launcher;
mod ledger;
mod lock;
pub mod log;
pub mod private;
mod running;
mod session;
mod spawn;
mod supervision;
mod table;
pub mod terminal;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

pub use dialogue::Peer;
pub use interrupt::{Cancel, interrupt, interrupted, sleep, watch_interrupts};
pub use launcher::{Environment, Launcher, Purpose};
pub use ledger::Ledger;
pub use lock::FileLock;
pub use running::{Line, MAX_LINE_BYTES, Stream};
pub use session::become_child_if_asked;
pub use spawn::{Flow, Output, Spawn};

use crate::error::Result;

/// How a child ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    /// By a signal that pmb did not send.
    Signalled(i32),
    TimedOut,
    /// It printed nothing for too long.
    Silent,
    Interrupted,
    /// It stayed alive too long after its result.
    Lingered,
    /// The reader of its output had seen enough.
    Stopped,
    /// It never ran. [`Spawn`] gives an error instead; this is for callers that carry on.
    NotStarted,
}

impl End {
    pub fn success(self) -> bool {
        self == Self::Exited(0)
    }

    /// The kernel answers a lack of memory with SIGKILL, which a shell reports as 137.
    pub fn killed_for_memory(self) -> bool {
        matches!(self, Self::Signalled(signal_hook::consts::SIGKILL) | Self::Exited(137))
    }

    /// The exit code, if it exited by itself.
    pub fn code(self) -> Option<i32> {
        if let Self::Exited(code) = self { Some(code) } else { None }
    }
}

impl From<ExitStatus> for End {
    fn from(status: ExitStatus) -> Self {
        status.code().map_or_else(|| Self::Signalled(status.signal().unwrap_or(0)), Self::Exited)
    }
}

impl Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exit {code}"),
            Self::Signalled(signal) => write!(f, "killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Silent => f.write_str("silent for too long"),
            Self::Interrupted => f.write_str("interrupted"),
            Self::Lingered => f.write_str("still running after its result"),
            Self::Stopped => f.write_str("stopped"),
            Self::NotStarted => f.write_str("could not start"),
        }
    }
}

/// Starts a background child that outlives pmb and has no input or output.
pub fn detach(
    program: impl AsRef<OsStr>,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    dir: impl AsRef<Path>,
) -> Result<()> {
    Spawn::new(program, args).inside(dir).detach()
}

/// Runs a shell command such as `$EDITOR` on the terminal. `args` follow it as they are.
pub fn interactive(
    command: &str,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Result<End> {
    Spawn::shell(format!("{command} \"$@\"")).args(["sh"]).args(args).on_terminal()
}

/// Thirty-two random hex digits.
pub fn token() -> String {
    let half =
        || getrandom::u64().unwrap_or_else(|_| RandomState::new().hash_one(std::process::id()));
    format!("{:016x}{:016x}", half(), half())
}

/// Where `program` is, if it is on PATH or is the path of an executable file.
pub fn find(program: impl AsRef<OsStr>) -> Option<PathBuf> {
    which::which(program).ok()
}
