//! Starting a board, and putting files into a project without ever overwriting the user's.

use std::fs;
use std::io::Write;
use std::path::Path;

use serde::Serialize;
use serde_json::json;

use super::{Mode, Project};
use crate::board::ANTI_GOALS;
use crate::error::{Error, IoContext, Result};
use crate::tree::{self, BOARD};
use crate::workspace::installs;
use crate::{config, pm, template};

/// What `init` did. Paths are from the project folder.
#[derive(Debug, Default, Serialize)]
pub struct Installed {
    pub changed: Vec<String>,
    /// The user's own files, left as they were.
    pub kept: Vec<String>,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl Project {
    /// Makes a board in a folder, or adds what an existing one lacks.
    pub fn init(dir: &Path) -> Result<(Self, Installed)> {
        let dir = dir.canonicalize().or_cannot("enter", dir)?;
        if dir.join(BOARD).symlink_metadata().is_err() {
            fs::create_dir(dir.join(BOARD)).or_cannot("create", dir.join(BOARD))?;
        }
        let project = Self::discover(&dir)?;
        let gates = super::gates::suggested(&dir);
        let made = project.transact("pmb init", Mode::Apply, |editor| {
            let is_new = editor.board().workstreams()?.is_empty();
            let files =
                [(config::FILE, template!("config.yaml")), (ANTI_GOALS, template!("DO_NOT_DO.md"))];
            for (name, template) in &files[..if is_new { 2 } else { 1 }] {
                if editor.draft.tree().node(name)?.is_none() {
                    let text = template
                        .render(editor.draft.tree(), json!({"gates": gates, "setup": []}))?;
                    editor.draft.files().write(name, text);
                }
            }
            if is_new {
                pm::new_workstream(
                    editor,
                    dir.file_name().and_then(|name| pm::title(name.to_str()?).ok()),
                )
                .map(drop)
            } else {
                Ok(())
            }
        })?;
        let mut installed = Installed {
            changed: made.changes.paths().into_iter().map(tree::shown).collect(),
            ..Installed::default()
        };
        if made.changes.paths().contains(config::FILE) {
            installed.notes.push(match gates.as_slice() {
                [] => {
                    "No test command was found. Set `gates` in .pm/config.yaml: they must pass for every task.".into()
                }
                gates => format!(
                    "Every task must pass: {}. Change `gates` in .pm/config.yaml if that is not right.",
                    gates.join(", ")
                )});
            let top = crate::git::top_of(&dir).unwrap_or(&dir);
            let steps = installs::inferred(top, &dir, &config::Config::default());
            if !steps.is_empty() {
                installed.notes.push(format!(
                    "Agents and checks get workspaces of their own, set up with: {}. Your own environment is left alone.",
                    steps.iter().map(|step| step.run.as_str()).collect::<Vec<_>>().join("; ")
                ));
            }
        }
        Ok((project, installed))
    }
}

impl Installed {
    /// Writes a file that does not exist yet. One that does is kept, and nothing is written through a link.
    pub fn write_new(&mut self, folder: &Path, path: &str, text: &str) -> Result<()> {
        let file = folder.join(path);
        if file.symlink_metadata().is_ok() {
            if fs::read_to_string(&file).is_ok_and(|old| old.replace("\r\n", "\n") == text) {
                return Ok(());
            }
            self.kept.push(path.to_owned());
            return Ok(());
        }
        let nearest =
            file.ancestors().find(|above| above.symlink_metadata().is_ok()).unwrap_or(folder);
        if !nearest.canonicalize().is_ok_and(|real| real.starts_with(folder)) {
            return Err(Error::input(
                "not-a-file",
                format!("{} leads out of the project", nearest.display()),
            )
            .hint("pmb writes nothing through such a link"));
        }
        let created = fs::create_dir_all(file.parent().unwrap_or(folder))
            .and_then(|()| fs::File::create_new(&file));
        created.and_then(|mut new| new.write_all(text.as_bytes())).or_cannot("write", &file)?;
        self.changed.push(path.to_owned());
        Ok(())
    }
}
