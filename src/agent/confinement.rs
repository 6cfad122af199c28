//! Whether pmb confines an agent, and what the agent keeps.

use std::path::{Path, PathBuf};

use super::{Agent, Protocol};
use crate::config::{Access, Confine};
use crate::error::Result;
use crate::process::confine::private_places::{at_home, holds_keys};
use crate::process::{self, Launcher};

/// Programs that run an agent which their first argument names.
const RUNNERS: [&str; 4] = ["npx", "bunx", "pnpx", "uvx"];

/// Programs whose folders are no agent's.
const OTHERS: [&str; 14] = [
    "bash", "bun", "deno", "env", "go", "java", "node", "npm", "pmb", "pnpm", "podman", "python",
    "sh", "uv",
];

impl Agent {
    /// Sandboxes do not nest, so an agent whose own one works is left to that.
    pub(super) fn is_confined(&self, read_only: bool) -> bool {
        match (&self.settings.confine, self.protocol) {
            _ if !self.may_confine => false,
            (Some(Confine::Off), _) | (None, Protocol::Command) => false,
            (_, Protocol::Command | Protocol::Acp) => true,
            (_, Protocol::Preset(preset)) => {
                let is_off = self.settings.access == Access::Full && !read_only;
                is_off || preset.sandbox.lack().is_some()
            }
        }
    }

    /// The workspace's launcher, as it applies to this agent.
    pub(super) fn own_launcher(&self, launcher: &Launcher, read_only: bool) -> Result<Launcher> {
        let mut launcher = launcher.clone();
        launcher.confinement.take_if(|_| !self.is_confined(read_only));
        let Some(confinement) = &mut launcher.confinement else { return Ok(launcher) };
        let (program, args) = self.command_in(&launcher.dir)?;
        let state = match self.protocol {
            Protocol::Preset(preset) => (preset.state)(&launcher.environment),
            Protocol::Acp => state_by_name(&program, &args),
            Protocol::Command => Vec::new(),
        };
        // No rule can name what is not there. If it cannot be made, the agent says what it lacks.
        for folder in state.iter().filter(|place| place.extension().is_none() && !place.exists()) {
            let _ = process::private::ensure(folder);
        }
        let policy = &mut confinement.policy;
        policy.write.extend(state);
        policy.read.push(program);
        if let Some(Confine::On(places)) = &self.settings.confine {
            places.add_to(policy, &launcher.dir)?;
        }
        Ok(launcher)
    }
}

/// The folders that are named after an ACP agent's program, as `~/.qwen` is after `qwen` or `qwen-code`.
fn state_by_name(program: &Path, args: &[String]) -> Vec<PathBuf> {
    let program = program.file_name().unwrap_or_default().to_string_lossy();
    let package = args.iter().find(|arg| !arg.starts_with('-'));
    let name = if RUNNERS.contains(&&*program) {
        package.and_then(|package| package.rsplit('/').next()).unwrap_or_default()
    } else {
        &program
    };
    let name = name.split(['-', '@']).next().unwrap_or_default();
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_lowercase()) || OTHERS.contains(&name) {
        return Vec::new();
    }
    let usual = [".{}", ".{}.json", ".config/{}", ".local/share/{}", ".local/state/{}"];
    let places: Vec<PathBuf> =
        usual.iter().flat_map(|place| at_home(&place.replace("{}", name))).collect();
    // As for `ssh host agent`, or `local-agent`.
    if places.iter().any(|place| holds_keys(place)) {
        return Vec::new();
    }
    let existing: Vec<PathBuf> = places.into_iter().filter(|place| place.exists()).collect();
    if existing.is_empty() { at_home(&format!(".{name}")) } else { existing }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_only_starts_an_agent_gets_no_folder() {
        for program in ["ssh", "docker", "gh", "local-agent", "config", "/bin/sh", "a.py", "npx"] {
            assert!(state_by_name(Path::new(program), &[]).is_empty(), "{program}");
        }
    }
}
