//! `pmb init`.

use std::path::Path;

use clap::Args;

use super::ui::{DIM, GOOD, NAME, Ui};
use crate::error::{Exit, Result};
use crate::project::{Installed, Project, github, skills, workflows};

/// Make a board here, or add what an existing one lacks; no file is overwritten
#[derive(Args)]
#[command(after_help = "Example:\n  pmb init\n  pmb init --skills --ci")]
pub struct Init {
    /// Write skills that teach a coding agent to use pmb
    #[arg(long)]
    skills: bool,
    /// Write a GitHub Actions workflow that checks the board in pull requests
    #[arg(long)]
    ci: bool,
    /// Write a GitHub Actions workflow that runs a loop for each workstream
    #[arg(long)]
    fleet: bool,
    /// Mirror the board to the issues of the remote's GitHub repository
    #[arg(long)]
    github: bool,
}

type Installer = fn(&Project, &mut Installed) -> Result<()>;

impl Init {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let extras: [(bool, Installer); 4] = [
            (self.skills, skills::install),
            (self.ci, workflows::install_ci),
            (self.fleet, workflows::install_fleet),
            (self.github, github::install),
        ];
        let adding = extras.iter().any(|(wanted, _)| *wanted);
        let existing = ui.project().ok().filter(|_| adding);
        let (project, mut installed) =
            Project::init(existing.as_ref().map_or(Path::new("."), |project| &project.dir))?;
        extras
            .iter()
            .filter(|(wanted, _)| *wanted)
            .try_for_each(|(_, install)| install(&project, &mut installed))?;
        ui.show(&installed, |text, installed| {
            for path in &installed.changed {
                text.styled(GOOD, "wrote ").line(path);
            }
            for path in &installed.kept {
                text.styled(DIM, "kept  ").plain(path).line(" (yours differs)");
            }
            if installed.changed.is_empty() && installed.kept.is_empty() {
                text.line("Nothing to add; all is there.");
            }
            for note in &installed.notes {
                text.line(note);
            }
            if !adding {
                text.plain("Next: ")
                    .styled(NAME, "pmb brainstorm \"what you want built\"")
                    .plain(", or ")
                    .styled(NAME, "pmb pm new milestone w1 --from FILE")
                    .end();
            }
        })
    }
}
