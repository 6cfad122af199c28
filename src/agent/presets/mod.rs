//! The agent CLIs that pmb knows: each one's flags and its stream of events.
//!
//! Unknown events and fields are ignored, since vendors add them often.

mod claude;
mod codex;
mod commands;
mod gemini;
mod opencode;

use serde_json::Value;
use tempfile::NamedTempFile;

use super::reply::Progress;
use super::{Failure, Request, Usage};
use crate::config::{Access, AgentConfig};
use crate::error::Result;
use crate::process::Flow;
use crate::text;

/// In the order in which they are looked for on PATH.
pub(super) static PRESETS: [Preset; 4] =
    [claude::PRESET, codex::PRESET, gemini::PRESET, opencode::PRESET];

#[derive(Debug)]
pub(super) struct Preset {
    /// Also the name of its program.
    pub name: &'static str,
    /// On npm.
    pub package: &'static str,
    /// The exit code by which it says, without any event, that it has no login.
    pub login_exit: Option<i32>,
    /// Whether it waits out a limit without a word, so that silence between steps is the service's doing.
    pub waits_in_silence: bool,
    /// Why its commands are not confined on this machine, to follow its name.
    pub lacks_sandbox: fn() -> Option<&'static str>,
    pub launch: fn(&Mode, &Request) -> Result<Launch>,
    read: fn(&mut Progress, &Value),
    /// Nothing for an event that is not its own, or not worth a line.
    pub describe: fn(&Value) -> Option<String>,
}

impl Preset {
    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(name.trim()))
    }

    pub fn read_line(&self, progress: &mut Progress, line: &str) -> Flow {
        let Some(event) = event(line) else { return Flow::Continue };
        (self.read)(progress, &event);
        // One refusal may be a token that is being renewed.
        let hopeless = progress.refusals >= 3;
        match progress.result {
            Some(_) => Flow::ResultIn,
            None if hopeless => Flow::Stop,
            None => Flow::Resumed,
        }
    }
}

impl Progress {
    /// The agent is about to try a request again.
    fn retries_after(&mut self, trouble: Option<Failure>) {
        self.refusals = if trouble == Some(Failure::Login) { self.refusals + 1 } else { 0 };
        self.trouble = trouble;
    }

    /// The model has answered, so whatever went before was not the end.
    fn works(&mut self) {
        self.retries_after(None);
        self.result = None;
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

/// What a preset adds to its program.
#[derive(Debug, Default)]
pub(super) struct Launch {
    pub args: Vec<String>,
    pub env: Vec<(&'static str, String)>,
    /// A file that `args` name, which is removed when this is dropped.
    pub policy: Option<NamedTempFile>,
}

impl Launch {
    /// Adds flags that are separated by spaces.
    fn flags(mut self, flags: &str) -> Self {
        self.args.extend(flags.split_whitespace().map(String::from));
        self
    }

    fn option(mut self, flag: &str, value: impl ToString) -> Self {
        self.args.extend([flag.to_owned(), value.to_string()]);
        self
    }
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

/// Sums the counts at the pointers `input` and `output` within `tokens`.
fn usage(tokens: &Value, input: &[&str], output: &[&str], cost: Option<f64>) -> Usage {
    let sum = |pointers: &[&str]| {
        pointers.iter().filter_map(|at| tokens.pointer(at)?.as_u64()).fold(0, u64::saturating_add)
    };
    Usage {
        input_tokens: sum(input),
        output_tokens: sum(output),
        cost: cost.filter(|cost| *cost >= 0.0),
    }
}

fn by_status(status: &Value) -> Option<Failure> {
    match status.as_u64()? {
        401 => Some(Failure::Login),
        402 => Some(Failure::NoCredit),
        429 | 500 | 502..=504 | 529 => Some(Failure::RateLimit),
        _ => None,
    }
}

/// For the message of an error event. Some CLIs give nothing else.
fn by_wording(message: &str) -> Option<Failure> {
    let message = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    if says(&["usage limit", "daily quota", "exhausted your"]) {
        Some(Failure::UsageLimit { resets_at: None })
    } else if says(&[
        "quota exceeded. check your plan",
        "insufficient_quota",
        "credit balance",
        "out of credits",
        "status 402",
    ]) {
        Some(Failure::NoCredit)
    } else if says(&[
        "401 unauthorized",
        "api key not valid",
        "api key expired",
        "unauthenticated",
        "not logged in",
        "sign in again",
    ]) {
        Some(Failure::Login)
    } else if says(&[
        "too many requests",
        "rate limit",
        "has been exhausted",
        "resource_exhausted",
        "exceeded your current quota",
    ]) || says(&[
        "overloaded",
        "at capacity",
        "high demand",
        "service unavailable",
        "bad gateway",
    ]) {
        Some(Failure::RateLimit)
    } else {
        None
    }
}

fn failure_in(message: &str) -> Failure {
    by_wording(message).unwrap_or_else(|| Failure::crashed(message))
}

/// `> Bash cargo test`
fn tool_call(name: &str, input: &Value) -> String {
    let subjects =
        ["command", "file_path", "filePath", "pattern", "path", "dir_path", "url", "query"];
    let subject = subjects.iter().find_map(|key| input.get(key)?.as_str()).unwrap_or_default();
    format!("> {name} {}", text::shorten(&text::one_line(subject), 200))
}

/// `! what went wrong`
fn mishap(message: &str) -> Option<String> {
    (!message.trim().is_empty())
        .then(|| format!("! {}", text::shorten(&text::one_line(message), 300)))
}
