//! GitHub Actions workflows. Their `${{ … }}` is also the syntax of pmb's templates, so values go in as `<name>`.

use super::{Installed, Project};
use crate::config::ShipMode;
use crate::error::Result;
use crate::{template, text, yaml};

/// For each preset: the command that installs it on a runner, and the variable that holds its key.
const AGENTS: [(&str, &str, &str); 4] = [
    (
        "claude",
        "sudo apt-get update && sudo apt-get install -y bubblewrap socat && npm install -g @anthropic-ai/claude-code",
        "ANTHROPIC_API_KEY",
    ),
    (
        "codex",
        "sudo apt-get update && sudo apt-get install -y bubblewrap && npm install -g @openai/codex",
        "CODEX_API_KEY",
    ),
    ("gemini", "npm install -g @google/gemini-cli", "GEMINI_API_KEY"),
    ("opencode", "npm install -g opencode-ai", "ANTHROPIC_API_KEY"),
];

pub fn install_ci(project: &Project, installed: &mut Installed) -> Result<()> {
    install(project, installed, "pmb", template!("ci.yml").source)
}

pub fn install_fleet(project: &Project, installed: &mut Installed) -> Result<()> {
    let config = project.config()?;
    let name = config.agent.as_deref().unwrap_or("claude");
    let preset = config.agents.get(name).map_or(Some(name), |agent| agent.preset.as_deref());
    let known = AGENTS.into_iter().find(|(known, ..)| Some(*known) == preset);
    let (_, command, key) = known.unwrap_or(("", "true", "AGENT_API_KEY"));
    let source = template!("fleet.yml").source.replace("<agent>", command).replace("<key>", key);
    install(project, installed, "pmb-fleet", &source)?;
    installed.notes.push(format!(
        "The fleet needs the repository secret {key}. The variable PMB_AGENT_INSTALL sets how the agent is installed."
    ));
    if config.ship == ShipMode::Pr {
        installed.notes.push(
            "For `ship: pr`, add the secret PMB_TOKEN. With the job's own token your CI does not start, and the \
             repository must allow GitHub Actions to create pull requests (Settings > Actions > General)."
                .into(),
        );
    }
    Ok(())
}

/// GitHub reads workflows only at the top of the repository, so a project below it gets its own names there.
fn install(project: &Project, installed: &mut Installed, name: &str, source: &str) -> Result<()> {
    const UNPUBLISHED: &str = "pmb has no published release yet: set the repository variable PMB_INSTALL to a command that installs it.";
    let prefix = project.prefix();
    let words = text::one_line(&prefix.replace(|c: char| !c.is_ascii_alphanumeric(), " "));
    let name = format!("{name} {words}").trim_end().replace(' ', "-");
    let directory = yaml::scalar(if prefix.is_empty() { "." } else { &prefix }, false);
    let workflow = source
        .replace("<install>", template!("install-pmb.yml").source)
        .replace("<name>", &name)
        .replace("<directory>", &directory);
    let depth = std::path::Path::new(&prefix).components().count();
    let top = project.dir.ancestors().nth(depth).unwrap_or(&project.dir);
    let mut written = Installed::default();
    written.write_new(top, &format!(".github/workflows/{name}.yml"), &workflow)?;
    let from_project = |path: String| "../".repeat(depth) + &path;
    installed.changed.extend(written.changed.into_iter().map(from_project));
    installed.kept.extend(written.kept.into_iter().map(from_project));
    if !installed.notes.iter().any(|note| note == UNPUBLISHED) {
        installed.notes.push(UNPUBLISHED.into());
    }
    Ok(())
}
