//! From a name in the configuration to a program.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::presets::{PRESETS, Preset};
use super::{Agent, Protocol};
use crate::config::{AgentConfig, Config, Confine};
use crate::error::{Error, Result};
use crate::{process, text};

impl Agent {
    /// The agent called `name`. Without a name it is the configured one, else the first preset on PATH, else the
    /// only entry under `agents`. `model` wins over the agent's own.
    pub fn resolve(config: &Config, name: Option<&str>, model: Option<&str>) -> Result<Self> {
        Self::resolve_with(config, name, model, |program| process::find(program).is_some())
    }

    pub(super) fn resolve_with(
        config: &Config,
        name: Option<&str>,
        model: Option<&str>,
        installed: impl Fn(&Path) -> bool,
    ) -> Result<Self> {
        let name = match name.or(config.agent.as_deref()) {
            Some(name) => name.trim(),
            None => default_name(config, &installed)?,
        };
        let (name, mut settings) = settings_of(config, name)?;
        let protocol = protocol_of(name, &settings)?;
        match protocol {
            Protocol::Acp => settings.command.clone_from(&settings.acp),
            Protocol::Preset(preset) if settings.command.is_empty() => {
                settings.command.push(preset.name.to_owned());
            }
            _ => {}
        }
        settings.model = model.map(String::from).or(settings.model);
        settings.billing = settings.billing.or(config.billing);
        let may_confine = config.confine != Confine::Off;
        let agent = Self { name: name.to_owned(), protocol, settings, may_confine };

        // A relative path can be looked up only in the workspace.
        let (program, _) = agent.split_command(Path::new("."));
        if !is_relative_path(&program) && !installed(&program) {
            let hint = match protocol {
                Protocol::Preset(preset) => {
                    format!("install it with `npm install -g {}`, or set `agent`", preset.package)
                }
                Protocol::Command => format!("install it, or correct `agents.{name}.command`"),
                Protocol::Acp => format!("install it, or correct `agents.{name}.acp`"),
            };
            return Err(agent
                .missing(&program, "is not installed")
                .hint(format!("{hint} in .pm/config.yaml")));
        }
        Ok(agent)
    }

    /// The program and its first arguments, for a run in `dir`.
    pub(super) fn command_in(&self, dir: &Path) -> Result<(PathBuf, Vec<String>)> {
        let (program, args) = self.split_command(dir);
        if !is_relative_path(&program) {
            // By pmb's own PATH: a workspace's may lead to a program of the same name that an agent wrote.
            return Ok((process::find(&program).unwrap_or(program), args));
        }
        let found = std::path::absolute(dir.join(&program)).ok().filter(|path| path.is_file());
        let missing = || {
            self.missing(&program, &format!("is not in {}", dir.display()))
                .hint("agents run in a workspace: commit the file, or give its absolute path")
        };
        Ok((found.ok_or_else(missing)?, args))
    }

    fn split_command(&self, dir: &Path) -> (PathBuf, Vec<String>) {
        let words = match self.settings.command.as_slice() {
            [line] if !dir.join(line).is_file() => shlex::split(line),
            _ => None,
        };
        let mut words = words.unwrap_or_else(|| self.settings.command.clone()).into_iter();
        let program = words.next().unwrap_or_default();
        let at_home =
            program.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        (at_home.unwrap_or_else(|| OsString::from(program).into()), words.collect())
    }

    fn missing(&self, program: &Path, what: &str) -> Error {
        Error::input(
            "no-agent",
            format!("the agent `{}` needs `{}`, which {what}", self.name, program.display()),
        )
    }
}

fn protocol_of(name: &str, settings: &AgentConfig) -> Result<Protocol> {
    let bad = |fault: &str, remedy: &str| {
        Error::input("bad-config", format!("`agents.{name}` has {fault}"))
            .hint(format!("{remedy} in .pm/config.yaml"))
    };
    let has_command = !settings.command.is_empty();
    match (&settings.preset, has_command, !settings.acp.is_empty()) {
        (None, false, true) => Ok(Protocol::Acp),
        (_, _, true) => Err(bad("`acp` beside a `command` or a `preset`", "keep one of them")),
        (None, true, false) => Ok(Protocol::Command),
        (Some(preset), ..) => Preset::named(preset)
            .map(Protocol::Preset)
            .ok_or_else(|| unknown(preset, preset_names().collect())),
        (None, false, false) => Preset::named(name)
            .map(Protocol::Preset)
            .ok_or_else(|| bad("no `command`, `preset` or `acp`", "add one of them")),
    }
}

fn is_relative_path(program: &Path) -> bool {
    program.is_relative() && program.components().count() > 1
}

fn preset_names<'a>() -> impl Iterator<Item = &'a str> {
    PRESETS.iter().map(|preset| preset.name)
}

fn default_name(config: &Config, installed: impl Fn(&Path) -> bool) -> Result<&str> {
    let only_entry = config.agents.keys().next().filter(|_| config.agents.len() == 1);
    preset_names().find(|name| installed(Path::new(name))).or(only_entry.map(String::as_str)).ok_or_else(|| {
        let error = Error::input(
            "no-agent",
            format!("no agent is set, and none of {} is on PATH", text::commas(preset_names())),
        );
        match config.agents.is_empty() {
            true => error.hint(
                "install one, as with `npm install -g @anthropic-ai/claude-code`, or name your own in \
                 .pm/config.yaml: `agents: {mine: {command: [./agent.sh]}}`",
            ),
            false => {
                error.hint(format!("set `agent` in .pm/config.yaml to one of {}", text::commas(config.agents.keys())))
            }
        }
    })
}

fn settings_of<'a>(config: &'a Config, name: &str) -> Result<(&'a str, AgentConfig)> {
    let in_any_case = || config.agents.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    match (config.agents.get_key_value(name).or_else(in_any_case), Preset::named(name)) {
        (Some((name, settings)), _) => Ok((name, settings.clone())),
        (None, Some(preset)) => Ok((preset.name, AgentConfig::default())),
        (None, None) => Err(unknown(
            name,
            config.agents.keys().map(String::as_str).chain(preset_names()).collect(),
        )),
    }
}

fn unknown(name: &str, known: BTreeSet<&str>) -> Error {
    let nearest = text::nearest(name, known.iter().copied()).unwrap_or_default();
    Error::input("unknown-agent", format!("`{name}` is not one of {}", text::commas(&known))).hint(
        format!(
            "did you mean `{nearest}`? Agents of your own go under `agents` in .pm/config.yaml"
        ),
    )
}
