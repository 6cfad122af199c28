//! Running `git`.

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Error, Result};
use crate::process::{End, Output, Spawn};
use crate::{fault, text};

/// Long enough for a first fetch or a slow hook.
const DEADLINE: Duration = Duration::from_secs(30 * 60);

/// Runs `git` in one working tree.
#[derive(Debug, Clone)]
pub struct Git {
    dir: PathBuf,
    env: Vec<(&'static str, OsString)>,
    input: Option<Vec<u8>>,
    deadline: Duration,
}

impl Git {
    pub fn new(dir: impl AsRef<Path>) -> Self {
        Self { dir: dir.as_ref().to_owned(), env: Vec::new(), input: None, deadline: DEADLINE }
    }

    pub fn env(&self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        Self {
            env: [self.env.clone(), vec![(name, value.as_ref().to_owned())]].concat(),
            ..self.clone()
        }
    }

    pub fn input(&self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(bytes.into()), ..self.clone() }
    }

    pub fn within(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// The process, for a caller that wants to supervise it.
    pub fn spawn<S: AsRef<OsStr>>(&self, args: &[S]) -> Spawn {
        // No housekeeping starts behind a loop's back.
        let spawn = Spawn::new("git", ["-c", "maintenance.auto=false", "-c", "gc.auto=0"])
            .args(args)
            .inside(&self.dir)
            .deadline(self.deadline);
        let spawn = self.env.iter().fold(spawn, |spawn, (name, value)| spawn.env(name, value));
        match &self.input {
            Some(bytes) => spawn.stdin(bytes.clone()),
            None => spawn,
        }
    }

    /// Runs it and gives how it ended, well or not. If another git holds a lock that it needs, it waits a little.
    pub fn attempt<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Output> {
        let _ = fault::point();
        // A signal for pmb's whole group would tear a checkout or a push in half, so git stays in it only to ask for a passphrase.
        let may_prompt = args.iter().any(|arg| {
            ["push", "fetch", "commit", "--gpg-sign"].iter().any(|name| arg.as_ref() == *name)
        }) && std::io::stderr().is_terminal();
        let mut pauses = (0..9).map(|round| Duration::from_millis(10 << round));
        loop {
            let output =
                if may_prompt { self.spawn(args) } else { self.spawn(args).in_own_group() }
                    .capture()?;
            let says =
                |words: &str| memchr::memmem::find(&output.stderr, words.as_bytes()).is_some();
            let is_fetch = args.first().is_some_and(|command| command.as_ref() == "fetch");
            // Another loop's push moves the tracking refs under a fetch.
            let locked =
                !output.end.success() && (says(".lock'") || (is_fetch && says("refs/remotes/")));
            match pauses.next().filter(|_| locked) {
                Some(pause) => std::thread::sleep(pause),
                None if output.end == End::Interrupted => return Err(Error::interrupted()),
                None => return Ok(output),
            }
        }
    }

    /// Runs it and gives its output without the last line break. It must succeed.
    pub fn run<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<String> {
        let output = self.attempt(args)?;
        if !output.end.success() {
            let command = text::shorten(
                &args
                    .iter()
                    .map(|arg| arg.as_ref().to_string_lossy())
                    .collect::<Vec<_>>()
                    .join(" "),
                80,
            );
            return Err(Error::refused(
                "git",
                format!("`git {command}` failed: {}", complaint(&output)),
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
    }

    /// Runs a command with `-z` and gives its fields.
    pub fn fields<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Vec<String>> {
        Ok(self.run(args)?.split_terminator('\0').map(String::from).collect())
    }
}

/// What git and its hooks said, for a person or an agent to read.
pub fn complaint(output: &Output) -> String {
    let said = [&output.stdout, &output.stderr]
        .map(|bytes| String::from_utf8_lossy(bytes).trim().to_owned());
    let said = said
        .iter()
        .filter(|text| !text.is_empty())
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join("\n");
    if said.is_empty() { output.end.to_string() } else { text::shorten(&said, 6000) }
}

/// A path as a pathspec that matches only itself and what is below it.
pub fn literal(path: &str) -> String {
    format!(":(top,literal){path}")
}
