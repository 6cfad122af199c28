//! Running `git`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{RepoPath, locks};
use crate::error::{Error, Result};
use crate::process::{End, Output, Spawn};
use crate::{fault, text};

/// Long enough for a first fetch or a slow hook.
const DEADLINE: Duration = Duration::from_secs(30 * 60);

/// Runs `git` in one working tree.
#[derive(Debug, Clone)]
pub struct Git {
    dir: PathBuf,
    settings: Vec<&'static str>,
    env: Vec<(&'static str, OsString)>,
    input: Option<Vec<u8>>,
    deadline: Duration,
    may_prompt: bool,
}

impl Git {
    pub fn new(dir: impl AsRef<Path>) -> Self {
        Self {
            dir: dir.as_ref().to_owned(),
            // No housekeeping starts behind a loop's back.
            settings: vec!["maintenance.auto=false", "gc.auto=0"],
            // pmb reads a few of git's messages, so they must not be translated.
            env: vec![("LANGUAGE", "C".into())],
            input: None,
            deadline: DEADLINE,
            may_prompt: false,
        }
    }

    /// Adds a `key=value` setting.
    pub fn set(&self, setting: &'static str) -> Self {
        let mut git = self.clone();
        git.settings.push(setting);
        git
    }

    pub fn env(&self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        let mut git = self.clone();
        git.env.push((name, value.as_ref().to_owned()));
        git
    }

    pub fn input(&self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(bytes.into()), ..self.clone() }
    }

    pub fn within(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// Lets it ask for a passphrase on the terminal, as signing, the network and filters may.
    pub fn may_prompt(&self) -> Self {
        Self { may_prompt: true, ..self.clone() }
    }

    /// The process, for a caller that wants to supervise it.
    pub fn spawn<S: AsRef<OsStr>>(&self, args: &[S]) -> Spawn {
        let settings = self.settings.iter().flat_map(|setting| ["-c", setting]);
        let mut spawn = Spawn::new("git", settings).args(args).inside(&self.dir);
        for (name, value) in &self.env {
            spawn = spawn.env(name, value);
        }
        if let Some(bytes) = &self.input {
            spawn = spawn.stdin(bytes.clone());
        }
        spawn.deadline(self.deadline)
    }

    /// Runs it and returns how it ended, well or not. It waits for a lock that another git holds.
    pub fn attempt<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Output> {
        fault::point().map_err(|cause| failure(args, &cause.to_string()))?;
        let mut wait = locks::Wait::default();
        loop {
            let spawn = self.spawn(args);
            // A signal for pmb's whole group would cut a checkout or a push in half.
            let output = if self.may_prompt { spawn.may_prompt() } else { spawn }.capture()?;
            if output.end == End::Interrupted {
                return Err(Error::interrupted());
            }
            if output.end.success() || !wait.for_lock_in(&output.stderr) {
                return Ok(output);
            }
        }
    }

    /// Runs it and returns its output. It must succeed.
    pub fn bytes<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Vec<u8>> {
        let output = self.attempt(args)?;
        if output.end.success() {
            Ok(output.stdout)
        } else {
            Err(failure(args, &complaint(&output)))
        }
    }

    /// As [`Self::bytes`], as text without the last line break.
    pub fn run<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(args)?).trim_end_matches('\n').to_owned())
    }

    /// Runs a command that lists paths with `-z`.
    pub fn paths<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Vec<RepoPath>> {
        Ok(RepoPath::split(&self.bytes(args)?))
    }

    /// Makes the index hold these paths as the working tree has them, present or not.
    pub fn stage<'a>(&self, paths: impl IntoIterator<Item = &'a RepoPath>) -> Result<()> {
        // Git refuses to look at a file whose folder has become a link, or that has become a folder.
        let is_beyond_link = |path: &&RepoPath| {
            let mut folders =
                path.as_path().ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
            folders.any(|folder| self.dir.join(folder).is_symlink())
        };
        let paths: Vec<&RepoPath> = paths.into_iter().collect();
        let folders: std::collections::HashSet<&std::path::Path> =
            paths.iter().flat_map(|path| path.as_path().ancestors().skip(1)).collect();
        let is_now_folder = |path: &RepoPath| {
            folders.contains(path.as_path())
                && self
                    .dir
                    .join(path.as_path())
                    .symlink_metadata()
                    .is_ok_and(|found| found.is_dir())
        };
        let (gone, rest): (Vec<&RepoPath>, Vec<&RepoPath>) =
            paths.iter().copied().partition(|path| is_beyond_link(path) || is_now_folder(path));
        self.unstage(gone)?;
        let update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
        self.input(RepoPath::list(rest)).bytes(&update).map(drop)
    }

    /// Takes these paths out of the index, whatever the working tree has.
    pub fn unstage<'a>(&self, paths: impl IntoIterator<Item = &'a RepoPath>) -> Result<()> {
        let list = RepoPath::list(paths);
        if !list.is_empty() {
            self.input(list).bytes(&["update-index", "--force-remove", "-z", "--stdin"])?;
        }
        Ok(())
    }
}

fn failure<S: AsRef<OsStr>>(args: &[S], cause: &str) -> Error {
    let words: Vec<_> = args.iter().map(|arg| arg.as_ref().to_string_lossy()).collect();
    Error::refused("git", format!("`git {}` failed: {cause}", text::shorten(&words.join(" "), 80)))
}

/// What git and its hooks printed, for a person or an agent to read.
pub fn complaint(output: &Output) -> String {
    let streams = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let printed = format!("{}\n{}", streams[0].trim(), streams[1].trim());
    match printed.trim() {
        "" => output.end.to_string(),
        printed => text::shorten(printed, 6000),
    }
}
