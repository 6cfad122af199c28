//! The one error type: what went wrong, a stable code for programs, and what to do next.

use std::fmt::{self, Display};
use std::io;

use serde::Serialize;

/// The result of anything that pmb does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// How a command ends. The number is its exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    /// The answer is no: a check failed or an operation was refused.
    No = 1,
    /// Bad usage, configuration or input.
    Input = 2,
    /// Stopped for a person.
    Person = 3,
    /// Busy or limited; try later.
    Busy = 4,
    Interrupted = 130,
}

/// A failure. Every `code` is listed in `docs/errors.md`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Error {
    #[serde(skip)]
    pub exit: Exit,
    pub code: &'static str,
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    fn new(exit: Exit, code: &'static str, message: impl Display) -> Self {
        Self { exit, code, message: message.to_string(), hint: None }
    }

    /// The request was understood, and the answer is no.
    pub fn refused(code: &'static str, message: impl Display) -> Self {
        Self::new(Exit::No, code, message)
    }

    /// Bad usage, configuration or input.
    pub fn input(code: &'static str, message: impl Display) -> Self {
        Self::new(Exit::Input, code, message)
    }

    /// Only a person can get things going again.
    pub fn person(code: &'static str, message: impl Display) -> Self {
        Self::new(Exit::Person, code, message)
    }

    /// The same command may well work later.
    pub fn busy(code: &'static str, message: impl Display) -> Self {
        Self::new(Exit::Busy, code, message)
    }

    pub fn interrupted() -> Self {
        Self::new(Exit::Interrupted, "interrupted", "interrupted")
            .hint("run the same command to resume")
    }

    /// A failed file operation, as in `Error::io("read", path.display(), &cause)`.
    pub fn io(verb: &str, what: impl Display, cause: &io::Error) -> Self {
        let error = Self::refused("io", format!("cannot {verb} {what}: {cause}"));
        match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                error.hint("free some disk space and try again")
            }
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                error.hint("check its permissions and those of its folder")
            }
            _ => error,
        }
    }

    /// Whether another clone has taken over what this one held.
    pub fn is_lost_lease(&self) -> bool {
        self.code == "lease-lost"
    }

    /// Whether the remote did not answer.
    pub fn is_out_of_reach(&self) -> bool {
        self.code == "fetch-failed"
    }

    /// Says what to do next.
    pub fn hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }

    /// Says where it happened, in front of the message.
    pub fn at(mut self, place: impl Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Names the file in an I/O error.
pub trait IoContext<T> {
    fn or_cannot(self, verb: &str, path: impl AsRef<std::path::Path>) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn or_cannot(self, verb: &str, path: impl AsRef<std::path::Path>) -> Result<T> {
        self.map_err(|cause| Error::io(verb, path.as_ref().display(), &cause))
    }
}
