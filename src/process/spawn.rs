//! Describing a child, and the ways to run it.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::family::{self, Family, GRACE};
use super::interrupt::TICK;
use super::ledger::Entry;
use super::running::{Lines, Running};
use super::{Cancel, End, Ledger, Line, Stream, interrupted, table, token};
use crate::error::{Error, Result};

/// The variables that tie git to one repository.
const GIT_LOCATION: [&str; 12] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// A child that is yet to start.
#[derive(Debug)]
#[must_use]
pub struct Spawn {
    command: Command,
    stdin: Option<Vec<u8>>,
    merged: bool,
    deadline: Duration,
    silence: Duration,
    linger: Duration,
    ledger: Option<Ledger>,
    cancel: Cancel,
}

/// All that a child printed, and how it ended.
#[derive(Debug, Clone)]
pub struct Output {
    pub end: End,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// What the reader of a line wants next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// The result is in: the child has [`Spawn::linger`] left to exit.
    ResultIn,
    /// It has taken up work again, so the last result was not the end.
    Resumed,
    /// End the child now.
    Stop,
}

impl Spawn {
    pub fn new(
        program: impl AsRef<OsStr>,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Self {
        let spawn = Self {
            command: Command::new(program),
            stdin: None,
            merged: false,
            deadline: Duration::MAX,
            silence: Duration::MAX,
            linger: Duration::from_secs(10),
            ledger: None,
            cancel: Cancel::new(),
        };
        spawn.args(args)
    }

    pub fn shell(command: impl AsRef<OsStr>) -> Self {
        Self::new("/bin/sh", [OsStr::new("-c"), command.as_ref()])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Runs it in `dir`, and in the repository that holds `dir`, whatever pmb inherited.
    pub fn inside(mut self, dir: impl AsRef<Path>) -> Self {
        let dir = std::path::absolute(&dir).unwrap_or_else(|_| dir.as_ref().to_owned());
        self.command.current_dir(&dir).env("PWD", &dir);
        for name in GIT_LOCATION {
            if !self.command.get_envs().any(|(set, _)| set == name) {
                self.command.env_remove(name);
            }
        }
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Its input, which is then closed. Without this it has none.
    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(bytes.into()), ..self }
    }

    /// Sends stderr to stdout, which keeps the order of their lines.
    pub fn merged(self) -> Self {
        Self { merged: true, ..self }
    }

    /// Puts a captured child out of reach of signals for pmb's group. It can then not use the terminal.
    pub fn in_own_group(mut self) -> Self {
        self.command.process_group(0);
        self
    }

    /// The longest that it may run.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// The longest that a supervised child may print nothing.
    pub fn silence(self, silence: Duration) -> Self {
        Self { silence, ..self }
    }

    /// The longest that it may live after [`Flow::ResultIn`].
    pub fn linger(self, linger: Duration) -> Self {
        Self { linger, ..self }
    }

    /// Records it, so that [`Ledger::end_orphans`] can end it if pmb is killed.
    pub fn tracked(self, ledger: &Ledger) -> Self {
        Self { ledger: Some(ledger.clone()), ..self }
    }

    /// Lets `cancel` end a supervised child as an interrupt would.
    pub fn cancelled_by(self, cancel: &Cancel) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    /// Runs a tool such as git to its end. It can prompt on the terminal, and daemons that it starts live on.
    ///
    /// pmb neither refuses nor ends it after an interrupt. But it shares pmb's process group, so a Ctrl-C that is
    /// typed while it runs reaches it from the terminal, and it then ends as [`End::Interrupted`].
    pub fn capture(self) -> Result<Output> {
        let (deadline, began) = (self.deadline, Instant::now());
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let mut sink = |stream, bytes: &[u8]| match stream {
            Stream::Stdout => stdout.extend_from_slice(bytes),
            Stream::Stderr => stderr.extend_from_slice(bytes),
        };
        let mut child = self.start()?;
        let mut cut_short = None;
        while !child
            .running
            .pump(deadline.saturating_sub(began.elapsed()).min(Duration::from_secs(60)), &mut sink)
        {
            if began.elapsed() >= deadline {
                child.family.end(GRACE);
                cut_short = Some(End::TimedOut);
                break;
            }
        }
        let end = child.finish(cut_short, &mut sink)?;
        Ok(Output { end, stdout, stderr })
    }

    /// Runs an agent or a check in a process group of its own, and hands over its output line by line.
    /// When this returns, the child and all that it started are gone.
    pub fn supervise(mut self, mut on_line: impl FnMut(Line) -> Flow) -> Result<End> {
        let Self { deadline, silence, linger, .. } = self;
        let cancel = self.cancel.clone();
        if cancel.is_cancelled() {
            return Ok(End::Interrupted);
        }
        self.command.process_group(0);
        let mut child = self.start()?;
        let supervision = Supervision::of(child.family.clone());
        let began = Instant::now();
        let (mut heard, mut result, mut stop) = (began, None, false);
        let mut lines = Lines::default();
        let cut_short = loop {
            let exited = child.running.pump(TICK, &mut |stream, bytes| {
                lines.push(stream, bytes, &mut |line| match on_line(line) {
                    Flow::Continue => {}
                    Flow::ResultIn => result = result.or_else(|| Some(Instant::now())),
                    Flow::Resumed => result = None,
                    Flow::Stop => stop = true,
                });
                heard = Instant::now();
            });
            let overdue = began.elapsed() >= deadline;
            break match result {
                _ if exited => None,
                _ if cancel.is_cancelled() => Some(End::Interrupted),
                _ if stop => Some(End::Stopped),
                Some(result) if overdue || result.elapsed() >= linger => Some(End::Lingered),
                None if overdue => Some(End::TimedOut),
                None if heard.elapsed() >= silence => Some(End::Silent),
                _ => continue,
            };
        };
        drop(supervision);
        let mut last_words = |line: Line| _ = on_line(line);
        let end = child
            .finish(cut_short, &mut |stream, bytes| lines.push(stream, bytes, &mut last_words));
        lines.flush(&mut last_words);
        end
    }

    pub(super) fn detach(mut self) -> Result<()> {
        self.command
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut child = self.command.spawn().map_err(|cause| cannot_start(&self.name(), &cause))?;
        // A long-lived pmb would otherwise collect zombies.
        let _ = thread::Builder::new().spawn(move || child.wait());
        Ok(())
    }

    pub(super) fn on_terminal(mut self) -> Result<End> {
        self.command.status().map(End::from).map_err(|cause| cannot_start(&self.name(), &cause))
    }

    fn name(&self) -> String {
        let place = self.command.get_current_dir().map(|dir| format!(" in {}", dir.display()));
        format!("`{}`{}", self.command.get_program().display(), place.unwrap_or_default())
    }

    fn start(mut self) -> Result<Started> {
        let (name, token) = (self.name(), token());
        let entry = self.ledger.as_ref().map(|ledger| ledger.enter(&token)).transpose()?;
        self.command.env(Family::mark(&token), "1");
        let running = Running::start(self.command, self.stdin, self.merged)
            .map_err(|cause| cannot_start(&name, &cause))?;
        let head = (running.pid(), table::started(running.pid()));
        if let Some(entry) = &entry {
            entry.record_head(head);
        }
        Ok(Started { name, running, family: Family { token, head: Some(head) }, _entry: entry })
    }
}

fn cannot_start(name: &str, cause: &io::Error) -> Error {
    Error::input("cannot-start", format!("cannot start {name}: {cause}"))
        .hint("check that the program is installed and executable, and that the folder exists")
}

struct Started {
    name: String,
    running: Running,
    family: Family,
    _entry: Option<Entry>,
}

impl Started {
    fn finish(
        mut self,
        cut_short: Option<End>,
        sink: &mut impl FnMut(Stream, &[u8]),
    ) -> Result<End> {
        let status =
            self.running.finish(sink).map_err(|cause| Error::io("wait for", &self.name, &cause))?;
        Ok(match cut_short.unwrap_or(status.into()) {
            End::Signalled(_) if interrupted() => End::Interrupted,
            end => end,
        })
    }
}

/// Ends a family when it is dropped, so also if the reader of its output panics.
struct Supervision(Family);

impl Supervision {
    fn of(family: Family) -> Self {
        family::supervised().push(family.clone());
        Self(family)
    }
}

impl Drop for Supervision {
    fn drop(&mut self) {
        self.0.end(GRACE);
        family::supervised().retain(|family| *family != self.0);
    }
}
