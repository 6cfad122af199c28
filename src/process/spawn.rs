//! Describing a child, and the ways to run it.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::confine::{self, Denials, Rules};
use super::dialogue::{Bounds, Dialogue, Peer, Reader};
use super::family::{Family, GRACE};
use super::ledger::Entry;
use super::running::{Running, turn_to_spawn};
use super::supervision::Supervision;
use super::{
    Cancel, End, Environment, Ledger, Line, Purpose, Stream, interrupted, log, session, table,
    token,
};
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

/// A child that is yet to start, as plain data.
#[derive(Debug)]
#[must_use]
pub struct Spawn {
    program: OsString,
    args: Vec<OsString>,
    dir: Option<PathBuf>,
    environment: Environment,
    purpose: Purpose,
    /// What it is confined to.
    rules: Option<Rules>,
    may_prompt: bool,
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
            program: program.as_ref().to_owned(),
            args: Vec::new(),
            dir: None,
            environment: Environment::default(),
            purpose: Purpose::Tool,
            rules: None,
            may_prompt: false,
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
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Runs it in `dir`, and in the repository that holds `dir`, whatever pmb inherited.
    pub fn inside(mut self, dir: impl AsRef<Path>) -> Self {
        let dir = std::path::absolute(&dir).unwrap_or_else(|_| dir.as_ref().to_owned());
        let mut location = Environment::default();
        for name in GIT_LOCATION {
            location.remove(name);
        }
        self.environment.fill_from(&location);
        self.environment.set("PWD", &dir);
        self.dir = Some(dir);
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.environment.set(name, value);
        self
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.environment.remove(name);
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

    /// Lets a captured child use the terminal, if there is one. A Ctrl-C then reaches it too.
    pub fn may_prompt(self) -> Self {
        Self { may_prompt: io::stderr().is_terminal(), ..self }
    }

    pub(super) fn within(mut self, purpose: Purpose, environment: &Environment) -> Self {
        self.environment.fill_from(environment);
        Self { purpose, ..self }
    }

    pub(super) fn confined(self, rules: Rules) -> Self {
        Self { rules: Some(rules), ..self }
    }

    /// A reader for its output that finds what confinement kept it from, if it is confined.
    pub fn denials(&self) -> Option<Denials> {
        Some(Denials::new(self.rules.clone()?, self.dir.clone().unwrap_or_default()))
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

    /// Runs a tool such as git to its end. Daemons that it starts live on, and pmb neither refuses nor
    /// ends it after an interrupt.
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
    /// When this returns the child is gone, and [`Supervision`] sees to all that it started.
    pub fn supervise(self, on_line: impl FnMut(Line) -> Flow) -> Result<End> {
        self.converse(&mut Reader(on_line))
    }

    /// As [`Self::supervise`], and `peer` may add to the input that [`Self::stdin`] began.
    pub fn converse(self, peer: &mut impl Peer) -> Result<End> {
        let Self { deadline, silence, linger, .. } = self;
        let bounds = Bounds { deadline, silence, linger, cancel: self.cancel.clone() };
        if bounds.cancel.is_cancelled() {
            return Ok(End::Interrupted);
        }
        let mut child = self.start()?;
        let mut supervision =
            Supervision::of(child.family.clone(), self.purpose, child.entry.take());
        let mut dialogue = Dialogue::with(peer);
        let cut_short = dialogue.hold(&mut child.running, &bounds);
        supervision.has_exited = cut_short.is_none();
        drop(supervision);
        let Dialogue { peer, mut lines, .. } = dialogue;
        let mut last_words = |line: Line| _ = peer.hear(line);
        let end = child
            .finish(cut_short, &mut |stream, bytes| lines.push(stream, bytes, &mut last_words));
        lines.flush(&mut last_words);
        end
    }

    pub(super) fn detach(self) -> Result<()> {
        let mut command = self.command(session::apart(&self.program));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let _turn = turn_to_spawn();
        let mut child = command.spawn().map_err(|cause| self.cannot_start(&cause))?;
        // A long-lived pmb would otherwise collect zombies.
        let _ = thread::Builder::new().spawn(move || child.wait());
        Ok(())
    }

    pub(super) fn on_terminal(self) -> Result<End> {
        let status = self.command(Command::new(&self.program)).status();
        status.map(End::from).map_err(|cause| self.cannot_start(&cause))
    }

    fn command(&self, mut command: Command) -> Command {
        command.args(&self.args);
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        for (name, value) in &self.environment.0 {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    fn start(&self) -> Result<Started<'_>> {
        let token = token();
        let entry = self.ledger.as_ref().map(|ledger| ledger.enter(&token)).transpose()?;
        let confined = match &self.rules {
            Some(rules) => Some((confine::mechanism()?, rules)),
            None => None,
        };
        let prefix = confined.map(|(mechanism, rules)| mechanism.prefix(rules)).unwrap_or_default();
        let mut words = prefix.iter().chain([&self.program]);
        let program = words.next().unwrap_or(&self.program);
        let mut command =
            if self.may_prompt { Command::new(program) } else { session::apart(program) };
        command.args(words);
        let mut command = self.command(command);
        command.env(Family::mark(&token), "1");
        let began = Instant::now();
        let spawn = |command: &mut Command| match confined {
            Some((mechanism, rules)) => mechanism.spawn(command, rules),
            None => command.spawn(),
        };
        let running = Running::start(command, spawn, self.stdin.clone(), self.merged)
            .map_err(|cause| self.cannot_start(&cause))?;
        let head = (running.pid(), table::started(running.pid()));
        if let Some(entry) = &entry {
            entry.record_head(head);
        }
        Ok(Started { spawn: self, began, running, family: Family::new(token, Some(head)), entry })
    }

    fn cannot_start(&self, cause: &io::Error) -> Error {
        let place =
            self.dir.as_ref().map(|dir| format!(" in {}", dir.display())).unwrap_or_default();
        Error::input(
            "cannot-start",
            format!("cannot start `{}`{place}: {cause}", self.program.display()),
        )
        .hint("check that the program is installed and executable, and that the folder exists")
    }

    fn command_line(&self) -> String {
        let words = std::iter::once(&self.program).chain(&self.args);
        let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
        shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_else(|_| words.join(" "))
    }
}

struct Started<'a> {
    spawn: &'a Spawn,
    began: Instant,
    running: Running,
    family: Family,
    entry: Option<Entry>,
}

impl Started<'_> {
    fn finish(
        mut self,
        cut_short: Option<End>,
        sink: &mut impl FnMut(Stream, &[u8]),
    ) -> Result<End> {
        let spawn = self.spawn;
        let status = self
            .running
            .finish(sink)
            .map_err(|cause| Error::io("wait for", spawn.program.display(), &cause))?;
        let end = match cut_short.unwrap_or(status.into()) {
            End::Signalled(_) if interrupted() => End::Interrupted,
            end => end,
        };
        log::record(|| log::Ran {
            purpose: spawn.purpose,
            command: spawn.command_line(),
            dir: spawn.dir.as_deref(),
            end,
            took: self.began.elapsed(),
        });
        Ok(end)
    }
}
