//! The agent CLIs that pmb knows: each one's flags and its stream of events.
//!
//! Unknown events and fields are ignored, since vendors add them often.

mod claude;
mod codex;
mod commands;
mod gemini;
mod opencode;
mod token_log;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use self::token_log::{Follower, TokenLog};
use super::billing::{Account, is_set};
use super::driver::Dialect;
use super::meter::{Meter, Tokens};
use super::progress::{Habits, Progress};
use super::transcript::{Transcript, action, mishap};
use super::wording::{by_status, by_wording, failure_in};
use super::{Failure, Request};
use crate::config::{Access, AgentConfig};
use crate::error::Result;
use crate::process::{self, Environment, Flow, Spawn};

/// In the order in which they are looked for on PATH.
pub(super) static PRESETS: [Preset; 4] =
    [claude::PRESET, codex::PRESET, gemini::PRESET, opencode::PRESET];

#[derive(Debug)]
pub(super) struct Preset {
    /// Also the name of its program.
    pub name: &'static str,
    /// On npm.
    pub package: &'static str,
    /// The first version that has all of the preset's flags, if it is known.
    pub oldest_version: Option<&'static str>,
    pub habits: Habits,
    pub sandbox: Sandbox,
    /// Whether it stops at the budget by itself. It knows its prices better than pmb.
    pub keeps_own_budget: bool,
    /// Nothing if pmb cannot tell who pays.
    pub account: fn(&Environment) -> Option<Account>,
    /// Where it keeps its login and its sessions. It may write there when pmb confines it.
    pub state: fn(&Environment) -> Vec<PathBuf>,
    pub launch: fn(&Mode, &Request) -> Result<Launch>,
    pub read: fn(&mut Progress, &Value),
    token_log: Option<TokenLog>,
    /// Nothing for an event that is not its own, or not worth a line.
    pub describe: fn(&Value) -> Option<String>,
}

impl Preset {
    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(name.trim()))
    }
}

/// How a CLI confines its commands.
#[derive(Debug, Clone, Copy)]
pub(super) enum Sandbox {
    None,
    /// It can do without. The function says why it must on this machine, to follow its name.
    Optional(fn() -> Option<&'static str>),
    /// Without it every command fails. These arguments try it.
    Required {
        trial: &'static [&'static str],
    },
}

impl Sandbox {
    /// Why the CLI's commands run unconfined here, to follow its name.
    pub fn lack(self) -> Option<&'static str> {
        match self {
            Self::None => Some("has no sandbox"),
            Self::Optional(why) => why(),
            Self::Required { .. } => None,
        }
    }
}

/// Containers and some distributions forbid the namespaces that bubblewrap needs.
pub(super) fn bubblewrap_works() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| {
        let Some(bwrap) = process::find("bwrap") else { return false };
        let trial = "--ro-bind / / --dev /dev --unshare-user --unshare-net --unshare-pid --proc /proc /bin/sh -c :";
        let output =
            Spawn::new(bwrap, trial.split(' ')).deadline(Duration::from_secs(10)).capture();
        output.is_ok_and(|output| output.end.success())
    });
    *WORKS
}

/// Reads one run's events.
pub(super) struct Events<'a> {
    preset: &'static Preset,
    environment: &'a Environment,
    token_log: Option<Follower>,
}

impl<'a> Events<'a> {
    pub fn of(preset: &'static Preset, environment: &'a Environment) -> Self {
        Self { preset, environment, token_log: preset.token_log.as_ref().map(Follower::of) }
    }
}

impl Dialect for Events<'_> {
    fn read_line(&mut self, line: &str, progress: &mut Progress, log: &mut Transcript) -> Flow {
        let Some(event) = event(line) else {
            log.write(line);
            return Flow::Continue;
        };
        // These are the pieces of a message that also comes whole.
        if event["type"] != claude::PIECE {
            log.write(line);
        }
        (self.preset.read)(progress, &event);
        if let Some(token_log) = &mut self.token_log {
            token_log.notice(&event, self.environment);
        }
        // One refusal may be a token that is being renewed.
        let hopeless = progress.refusals >= 3;
        match progress.result {
            Some(_) => Flow::ResultIn,
            None if hopeless => Flow::Stop,
            None => Flow::Resumed,
        }
    }

    fn tick(&mut self, progress: &mut Progress, _: &mut Transcript) {
        if let Some(token_log) = &mut self.token_log {
            token_log.catch_up(&mut progress.meter);
        }
    }
}

/// What an agent may do.
#[derive(Debug, PartialEq)]
pub(super) enum Mode {
    ReadOnly,
    /// Edit, and run these commands with any further arguments; in a sandbox, any command.
    Edit(Vec<String>),
    Full,
}

impl Mode {
    pub fn of(settings: &AgentConfig, request: &Request) -> Self {
        match settings.access {
            _ if request.read_only => Self::ReadOnly,
            Access::Full => Self::Full,
            Access::Safe => {
                let mut commands: Vec<String> = request
                    .checks
                    .iter()
                    .chain(&settings.allow)
                    .flat_map(|line| commands::within(line))
                    .collect();
                commands.sort();
                commands.dedup();
                Self::Edit(commands)
            }
        }
    }
}

/// What pmb adds to an agent's program.
#[derive(Debug, Default)]
pub(super) struct Launch {
    pub args: Vec<String>,
    pub env: Vec<(&'static str, OsString)>,
    pub unset: Vec<&'static str>,
    /// A folder for this run, which is removed when this is dropped.
    scratch: Option<TempDir>,
}

impl Launch {
    /// Adds flags that are separated by spaces.
    fn flags(mut self, flags: &str) -> Self {
        self.args.extend(flags.split_whitespace().map(String::from));
        self
    }

    pub fn option(mut self, flag: &str, value: impl ToString) -> Self {
        self.args.extend([flag.to_owned(), value.to_string()]);
        self
    }

    /// Where it finds one of these, Gemini CLI keeps nearly all variables from its commands.
    pub fn outside_github_actions(mut self) -> Self {
        self.unset.extend(["GITHUB_SHA", "SURFACE"]);
        self
    }

    fn scratch(&mut self) -> Result<PathBuf> {
        let folder = process::private::folder("pmb-agent-", &std::env::temp_dir())?;
        Ok(self.scratch.insert(folder).path().to_owned())
    }

    /// Gives uv a cache that the sandbox must then let it write to. It runs nothing without one.
    fn writable_cache(&mut self) -> Result<PathBuf> {
        let folder = self.scratch()?;
        self.env.push(("UV_CACHE_DIR", folder.join("uv").into()));
        Ok(folder)
    }
}

/// The folder that `variable` names, or else `usual` within the home folder.
fn folder(environment: &Environment, variable: &str, usual: &str) -> Option<PathBuf> {
    let named = |name| environment.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    named(variable).or_else(|| Some(named("HOME")?.join(usual)))
}

/// Null if the file is missing or is not JSON.
fn json_file(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap_or_default()).unwrap_or_default()
}

pub(super) fn event(line: &str) -> Option<Value> {
    let event: Value = serde_json::from_str(line.starts_with('{').then_some(line)?).ok()?;
    event.get("type")?.is_string().then_some(event)
}

/// The string at a JSON pointer, or an empty one.
fn text_at<'a>(event: &'a Value, pointer: &str) -> &'a str {
    event.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn list_at<'a>(event: &'a Value, pointer: &str) -> &'a [Value] {
    event.pointer(pointer).and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default()
}

/// The sum of the counts at these pointers.
fn count(tokens: &Value, pointers: &[&str]) -> u64 {
    pointers.iter().filter_map(|at| tokens.pointer(at)?.as_u64()).fold(0, u64::saturating_add)
}

/// `> Bash cargo test`
fn tool_call(name: &str, input: &Value) -> String {
    let subjects =
        ["command", "file_path", "filePath", "pattern", "path", "dir_path", "url", "query"];
    let subject = subjects.iter().find_map(|key| input.get(key)?.as_str()).unwrap_or_default();
    action(&format!("{name} {subject}"))
}
