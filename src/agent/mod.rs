//! Agents: finding one, running it on a brief, and reading what it says.

mod answer;
mod custom;
mod presets;
mod reply;
mod report;
mod resolve;
#[cfg(test)]
mod tests;
mod transcript;

use std::fmt::{self, Display};
use std::path::Path;
use std::time::{Duration, Instant};

pub use answer::answer;
pub use reply::{Failure, Reply, Usage};
pub use report::{
    Choice, Criterion, Finding, NewTask, Outcome, Question, Report, Ruling, Test, Verdict,
};
pub use transcript::readable;

use self::presets::{Mode, Preset};
use self::reply::Progress;
use self::transcript::Transcript;
use crate::config::{Access, AgentConfig, Limits};
use crate::error::Result;
use crate::process::{End, Flow, Launcher, Purpose, Spawn, Stream};
use crate::verify::Tail;

/// How much of stderr explains a crash.
const STDERR_BYTES: usize = 2 << 10;

/// A preset or a custom command, ready to run.
#[derive(Debug, Clone)]
pub struct Agent {
    pub name: String,
    preset: Option<&'static Preset>,
    /// Its `command` is never empty.
    settings: AgentConfig,
}

/// What an agent is asked to do. It reaches the agent as `PMB_ROLE`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Implement,
    Review,
    Brainstorm,
}

impl Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Implement => "implement",
            Self::Review => "review",
            Self::Brainstorm => "brainstorm",
        })
    }
}

/// One run of an agent.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub role: Role,
    /// A preset then cannot write. A custom command is only told so.
    pub read_only: bool,
    pub brief: &'a str,
    /// Starts it in the project folder of its workspace.
    pub launcher: &'a Launcher,
    pub task: &'a str,
    /// Counted from 1.
    pub attempt: u32,
    /// The commands that will judge the work, which the agent may therefore run.
    pub checks: &'a [String],
    /// In US dollars. Only Claude Code enforces it.
    pub budget: Option<f64>,
    pub limits: &'a Limits,
    /// The file that gets the agent's output.
    pub transcript: &'a Path,
}

impl Agent {
    pub fn model(&self) -> Option<&str> {
        self.settings.model.as_deref()
    }

    /// What the user should know about how far this agent is confined.
    pub fn notice(&self) -> Option<String> {
        let preset = self.preset?;
        if self.settings.access == Access::Full {
            return Some(format!(
                "{} runs with `access: full`: it may run any command with your rights",
                self.name
            ));
        }
        let why = (preset.lacks_sandbox)()?;
        Some(format!(
            "{} {why}, so it may run only the task's checks and the commands under `allow`",
            self.name
        ))
    }

    /// Runs the agent to its end. An error means that it never started; all else is in [`Reply::failure`].
    pub fn run(&self, request: Request) -> Result<Reply> {
        let began = Instant::now();
        let mut spawn = self.spawn(&request)?;
        let mut _policy = None;
        if let Some(preset) = self.preset {
            let launch = (preset.launch)(&Mode::of(&self.settings, &request), &request)?;
            spawn = launch
                .env
                .iter()
                .fold(spawn.args(launch.args), |spawn, (name, value)| spawn.env(name, value));
            spawn = spawn.args(self.model().iter().flat_map(|model| ["--model", model]));
            _policy = launch.policy;
        }
        spawn = spawn.args(&self.settings.args);

        let mut transcript = Transcript::create(request.transcript)?;
        let mut stderr = Tail::new(STDERR_BYTES);
        let mut progress = Progress::default();
        let mut custom = custom::Output::default();
        let end = spawn.supervise(|line| {
            transcript.write(line.text);
            match (line.stream, self.preset) {
                (Stream::Stdout, Some(preset)) => preset.read_line(&mut progress, line.text),
                (Stream::Stdout, None) => custom.read_line(&mut progress, line.text),
                (Stream::Stderr, _) => {
                    stderr.push(line.text);
                    Flow::Continue
                }
            }
        })?;
        transcript.close();
        Ok(progress.into_reply(self.preset, end, &stderr.text(), began.elapsed()))
    }

    /// All that presets and custom commands have in common.
    fn spawn(&self, request: &Request) -> Result<Spawn> {
        let Request { limits, launcher, .. } = *request;
        let (program, args) = self.command_in(&launcher.dir)?;
        let mut spawn = Spawn::new(program, args)
            .stdin(request.brief)
            .env("PMB_ROLE", request.role.to_string())
            .env("PMB_TASK", request.task)
            .env("PMB_ATTEMPT", request.attempt.to_string())
            .env("PMB_READ_ONLY", if request.read_only { "1" } else { "0" })
            .env("PMB_MODEL", self.model().unwrap_or_default())
            .deadline(limits.task_time.0)
            .linger(limits.linger.0);
        // Many commands print only when they are done, so the default limit is for presets, which stream events.
        if self.preset.is_some() || limits.silence != Limits::default().silence {
            spawn = spawn.silence(limits.silence.0);
        }
        Ok(launcher.launch(Purpose::Agent, spawn))
    }
}

/// What each preset makes of output that an agent printed before it exited with 0. The fuzzer's way in.
#[doc(hidden)]
pub fn replay_in_every_preset(output: &str) -> impl Iterator<Item = Reply> {
    presets::PRESETS.iter().map(move |preset| {
        let mut progress = Progress::default();
        for line in output.lines() {
            preset.read_line(&mut progress, line);
        }
        progress.into_reply(Some(preset), End::Exited(0), "", Duration::ZERO)
    })
}
