//! Agents: finding one, running it on a brief, and reading what it says.

mod acp;
mod answer;
mod billing;
mod confinement;
mod custom;
mod driver;
mod fitness;
mod meter;
mod presets;
mod progress;
mod reply;
mod report;
mod resolve;
#[cfg(test)]
mod tests;
mod transcript;
mod wording;

use std::fmt::{self, Display};
use std::path::Path;

pub use acp::Session;
pub use answer::{Answer, answer, json_in};
pub use billing::Payer;
pub use reply::{Failure, Reply, Usage};
pub use report::{
    Choice, Criterion, Finding, NewTask, Outcome, Question, Report, Ruling, Test, Verdict,
};
pub use transcript::readable;

use self::driver::{Dialect, Driver};
use self::presets::{Events, Launch, Mode, Preset};
use self::progress::{Habits, Progress};
use self::transcript::Transcript;
use crate::config::{AgentConfig, Limits, Price};
use crate::error::Result;
use crate::process::{End, Launcher, Purpose, Spawn};

/// A preset, a custom command or an ACP agent, ready to run.
#[derive(Debug, Clone)]
pub struct Agent {
    pub name: String,
    protocol: Protocol,
    /// Its `command` is never empty.
    settings: AgentConfig,
    /// False if the project has turned confinement off.
    may_confine: bool,
}

/// How pmb speaks to an agent.
#[derive(Debug, Clone, Copy)]
enum Protocol {
    Preset(&'static Preset),
    /// A brief on stdin, and the final message on stdout.
    Command,
    Acp,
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
    /// A preset then cannot write, and an ACP agent is refused when it asks to. A custom command is only told so.
    pub read_only: bool,
    pub brief: &'a str,
    /// Starts it in the project folder of its workspace.
    pub launcher: &'a Launcher,
    pub task: &'a str,
    /// Counted from 1.
    pub attempt: u32,
    /// The commands that will judge the work, which the agent may therefore run.
    pub checks: &'a [String],
    /// In US dollars. The agent is ended when one more model call would pass it, if it counts its calls as it goes.
    pub budget: Option<f64>,
    pub limits: &'a Limits,
    /// The file that gets the agent's output.
    pub transcript: &'a Path,
    /// [`Reply::session`] of the attempt that this one reworks.
    pub resume: Option<&'a Session>,
}

impl Agent {
    pub fn model(&self) -> Option<&str> {
        self.settings.model.as_deref()
    }

    fn preset(&self) -> Option<&'static Preset> {
        match self.protocol {
            Protocol::Preset(preset) => Some(preset),
            Protocol::Command | Protocol::Acp => None,
        }
    }

    /// Runs the agent to its end. An error means that it never started; all else is in [`Reply::failure`].
    pub fn run(&self, request: Request) -> Result<Reply> {
        self.payer_in(&request.launcher.environment)?;
        self.require_working_sandbox()?;
        self.drive(request)
    }

    fn drive(&self, request: Request) -> Result<Reply> {
        let environment = &request.launcher.environment;
        let launch = self.launch(&request)?;
        let spawn = self.spawn(&request, &launch)?;
        let (dialect, progress): (Box<dyn Dialect>, _) = match self.protocol {
            Protocol::Preset(preset) => {
                (Box::new(Events::of(preset, environment)), Progress::of_events(preset.habits))
            }
            Protocol::Acp => {
                (Box::new(acp::Client::new(self, request)), Progress::of_events(Habits::default()))
            }
            Protocol::Command => (Box::new(custom::Output::default()), Progress::default()),
        };
        let keeps_own_budget = self.preset().is_some_and(|preset| preset.keeps_own_budget);
        let budget = request.budget.filter(|_| !keeps_own_budget);
        let (transcript, price) = (Transcript::create(request.transcript)?, self.price());
        Driver::new(dialect, progress, transcript, price, budget).run(spawn)
    }

    /// What its tokens are taken to cost where it reports no cost.
    pub fn price(&self) -> Price {
        self.settings.price.unwrap_or_default()
    }

    fn launch(&self, request: &Request) -> Result<Launch> {
        Ok(match self.protocol {
            Protocol::Preset(preset) => {
                let launch = (preset.launch)(&Mode::of(&self.settings, request), request)?;
                match self.model() {
                    Some(model) => launch.option("--model", model),
                    None => launch,
                }
            }
            // It may be Gemini CLI or one of its forks.
            Protocol::Acp => Launch::default().outside_github_actions(),
            Protocol::Command => Launch::default(),
        })
    }

    fn spawn(&self, request: &Request, launch: &Launch) -> Result<Spawn> {
        let Request { limits, launcher, .. } = *request;
        let (program, args) = self.command_in(&launcher.dir)?;
        let mut spawn = Spawn::new(program, args)
            .args(&launch.args)
            .args(&self.settings.args)
            .stdin(if matches!(self.protocol, Protocol::Acp) { "" } else { request.brief })
            .env("PMB_ROLE", request.role.to_string())
            .env("PMB_TASK", request.task)
            .env("PMB_ATTEMPT", request.attempt.to_string())
            .env("PMB_READ_ONLY", if request.read_only { "1" } else { "0" })
            .env("PMB_MODEL", self.model().unwrap_or_default())
            .deadline(limits.task_time.0)
            .linger(limits.linger.0);
        for (name, value) in &launch.env {
            spawn = spawn.env(name, value);
        }
        for name in launch.unset.iter().chain(self.withheld_keys(&launcher.environment)) {
            spawn = spawn.env_remove(name);
        }
        // Many commands print only when they are done, so the default limit is for agents that stream events.
        let is_command = matches!(self.protocol, Protocol::Command);
        if !is_command || limits.silence != Limits::default().silence {
            spawn = spawn.silence(limits.silence.0);
        }
        Ok(self.own_launcher(launcher, request.read_only)?.launch(Purpose::Agent, spawn))
    }
}

/// What each preset makes of output that an agent printed before it exited with 0. The fuzzer's way in.
#[doc(hidden)]
pub fn replay_in_every_preset(output: &str) -> impl Iterator<Item = Reply> {
    presets::PRESETS.iter().map(move |preset| {
        let mut progress = Progress::of_events(preset.habits);
        for event in output.lines().filter_map(presets::event) {
            (preset.read)(&mut progress, &event);
        }
        progress.into_reply(End::Exited(0), "", &Price::default())
    })
}
