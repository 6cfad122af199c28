//! Running `git`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Error, Result};
use crate::process::{Output, Spawn};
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
        Self { env: [self.env.clone(), vec![(name, value.as_ref().to_owned())]].concat(), ..self.clone() }
    }

    pub fn input(&self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(bytes.into()), ..self.clone() }
    }

    pub fn within(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// Runs it and gives how it ended, well or not.
    pub fn attempt<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Output> {
        let _ = fault::point();
        // Paths are never patterns, and no housekeeping starts behind a loop's back.
        let spawn = Spawn::new("git", ["--literal-pathspecs", "-c", "maintenance.auto=false", "-c", "gc.auto=0"])
            .args(args)
            .inside(&self.dir)
            .deadline(self.deadline);
        let spawn = self.env.iter().fold(spawn, |spawn, (name, value)| spawn.env(name, value));
        match &self.input {
            Some(bytes) => spawn.stdin(bytes.clone()),
            None => spawn,
        }
        .capture()
    }

    /// Runs it and gives its output without the last line break. It must succeed.
    pub fn run<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<String> {
        let output = self.attempt(args)?;
        if !output.end.success() {
            let command =
                text::shorten(&args.iter().map(|arg| arg.as_ref().to_string_lossy()).collect::<Vec<_>>().join(" "), 80);
            return Err(Error::refused("git", format!("`git {command}` failed: {}", complaint(&output))));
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
    let said = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).trim().to_owned());
    let said = said.iter().filter(|text| !text.is_empty()).map(String::as_str).collect::<Vec<_>>().join("\n");
    if said.is_empty() { output.end.to_string() } else { text::shorten(&said, 6000) }
}
