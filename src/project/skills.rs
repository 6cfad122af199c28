//! The skills by which a coding agent uses pmb.

use super::{Installed, Project};
use crate::error::Result;
use crate::template;
use crate::template::Template;

/// Claude Code reads the first; Codex, Gemini CLI and OpenCode read the second.
const FOLDERS: [&str; 2] = [".claude/skills", ".agents/skills"];

const SKILLS: [(&str, Template); 3] = [
    ("pm-brainstorm", template!("skills/pm-brainstorm.md")),
    ("pm", template!("skills/pm.md")),
    ("loop-worker", template!("skills/loop-worker.md")),
];

pub fn install(project: &Project, installed: &mut Installed) -> Result<()> {
    for folder in FOLDERS {
        for (name, skill) in SKILLS {
            installed.write_new(
                &project.dir,
                &format!("{folder}/{name}/SKILL.md"),
                skill.source,
            )?;
        }
    }
    Ok(())
}
