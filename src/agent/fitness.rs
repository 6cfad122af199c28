//! Whether an agent can work on this machine. Nothing here calls a model.

use std::path::Path;
use std::time::Duration;

use super::presets::{self, Sandbox};
use super::{Agent, Failure, Protocol};
use crate::config::Access;
use crate::error::{Error, Result};
use crate::process::{self, Output, Spawn};
use crate::text;

/// The longest that a trial may take.
const TRIAL: Duration = Duration::from_secs(20);

impl Agent {
    /// What the user should know about how far this agent is confined.
    pub fn notice(&self) -> Option<String> {
        let name = &self.name;
        let rights =
            if self.is_confined(false) { ", confined by pmb" } else { " with your rights" };
        match self.protocol {
            Protocol::Command => None,
            _ if self.settings.access == Access::Full => {
                Some(format!("{name} runs with `access: full`: it may run any command{rights}"))
            }
            Protocol::Acp => Some(format!("{name} speaks ACP, so it may run any command{rights}")),
            Protocol::Preset(preset) => Some(format!(
                "{name} {}, so it may run only the task's checks and the commands under `allow`",
                preset.sandbox.lack()?
            )),
        }
    }

    /// The agent, if nothing is known that would stop it.
    pub fn examined(self) -> Result<Self> {
        self.require_recent_version()?;
        self.require_working_sandbox()?;
        self.payer()?;
        Ok(self)
    }

    /// Refuses an agent that would run, and be paid, with none of its commands working.
    pub fn require_working_sandbox(&self) -> Result<()> {
        if self.is_confined(false) {
            process::confine::mechanism()?;
        }
        match self.broken_sandbox() {
            Some(failure) => Err(self.unusable(&failure)),
            None => Ok(()),
        }
    }

    /// Refuses a CLI that says that it is older than its preset needs.
    fn require_recent_version(&self) -> Result<()> {
        let Some(preset) = self.preset().filter(|_| self.is_stock()) else { return Ok(()) };
        let Some(oldest) = preset.oldest_version else { return Ok(()) };
        let Some(output) = self.trial(&["--version"]) else { return Ok(()) };
        let printed = String::from_utf8_lossy(&output.stdout);
        match printed.split_whitespace().find(|word| version(word).is_some()) {
            Some(found) if version(found) < version(oldest) => Err(self.unusable(
                &Failure::unusable(&format!("it is version {found}, and pmb needs {oldest}")),
            )),
            _ => Ok(()),
        }
    }

    /// The error that stops a run for [`Failure::Unusable`].
    pub fn unusable(&self, failure: &Failure) -> Error {
        let said = failure.to_string();
        let remedy = match self.preset() {
            _ if blames_bubblewrap(&said) => {
                "allow user namespaces (on Ubuntu, `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`), \
                 or give the agent `access: full` in a container"
                    .to_owned()
            }
            Some(preset) => format!(
                "check its `model` and `args`, or update it with `npm install -g {}`",
                preset.package
            ),
            None => format!("check `agents.{}` in .pm/config.yaml", self.name),
        };
        Error::input("agent-unusable", format!("{}: {said}", self.name))
            .hint(format!("no attempt was spent; {remedy}"))
    }

    fn broken_sandbox(&self) -> Option<Failure> {
        let Sandbox::Required { trial } = self.preset()?.sandbox else { return None };
        // A review still needs it to run commands, but can do with the diff in its brief.
        let is_off = self.settings.access == Access::Full;
        if is_off || cfg!(target_os = "macos") || presets::bubblewrap_works() {
            return None;
        }
        // The CLI brings a bubblewrap of its own, so only it can tell. A wrapper is not asked without cause.
        if !self.is_stock() && process::find("bwrap").is_none() {
            return None;
        }
        let output = self.trial(trial).filter(|output| !output.end.success())?;
        let printed = String::from_utf8_lossy(&output.stderr);
        let cause = printed.lines().rfind(|line| blames_bubblewrap(line))?;
        Some(Failure::unusable(&format!("its sandbox does not start: {}", text::one_line(cause))))
    }

    /// Whether it is a preset's own program, which `command` has not replaced.
    fn is_stock(&self) -> bool {
        self.preset().is_some_and(|preset| self.settings.command == [preset.name])
    }

    fn trial(&self, args: &[&str]) -> Option<Output> {
        let root = Path::new("/");
        let (program, first) = self.command_in(root).ok()?;
        Spawn::new(program, first).args(args).inside(root).deadline(TRIAL).capture().ok()
    }
}

fn blames_bubblewrap(text: &str) -> bool {
    text.contains("bwrap") || text.contains("bubblewrap")
}

fn version(word: &str) -> Option<Vec<u32>> {
    let numbers: Option<Vec<u32>> = word.split('.').map(|part| part.parse().ok()).collect();
    numbers.filter(|numbers| numbers.len() == 3)
}
