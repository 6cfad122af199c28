//! `pmb prove`.

use std::path::Path;

use clap::Args;

use super::diff::Format;
use super::ui::{BAD, BOLD, DIM, GOOD, Text, Ui, WARN};
use crate::error::{Exit, Result};
use crate::project::{Project, Proved};
use crate::text::{duration, one_line, shorten};
use crate::verify::{Listener, Progress};

/// Show whether a change's tests need its code; exit 1 if they do not. It needs no board
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb prove\n  pmb prove main..feature --check 'pytest tests/test_retry.py'\n  pmb prove origin/main --format markdown"
)]
pub struct Prove {
    /// A..B, a branch, or a commit to compare the working tree with; default: what is uncommitted, or else this branch
    #[arg(value_name = "RANGE")]
    range: Option<String>,
    /// A command that runs the tests; default: the project's gates, or what its manifests suggest
    #[arg(long, value_name = "COMMAND")]
    check: Vec<String>,
    /// For a terminal, or for a pull request
    #[arg(long, ignore_case = true, default_value = "text")]
    format: Format,
}

impl Prove {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let project = Project::discover_or_repository(Path::new("."))?;
        let proved = project.prove(self.range.as_deref(), &self.check, listener(ui))?;
        if let Some(output) = &proved.output {
            ui.say(|text| text.line(output));
        }
        ui.show(&proved, |text, proved| match self.format {
            Format::Text => draw(text, proved),
            Format::Markdown => _ = text.plain(proved.markdown()),
        })?;
        Ok(if proved.needed { Exit::Success } else { Exit::No })
    }
}

fn draw(text: &mut Text, proved: &Proved) {
    let style = match (proved.needed, proved.verified) {
        (true, true) => GOOD,
        (true, false) => WARN,
        (false, _) => BAD,
    };
    text.styled(style.bold(), proved.title()).end();
    for (label, sentence) in proved.lines() {
        text.plain("  ").cell(BOLD, label, 9).line(sentence);
    }
}

/// Shows on stderr each command that runs in a workspace.
pub fn listener(ui: &Ui) -> Listener<'_> {
    Box::new(|progress| match progress {
        Progress::Starting(command) => {
            ui.say(|text| text.styled(DIM, "running ").line(shorten(&one_line(command), 100)))
        }
        Progress::Ran { phase, outcome, .. } => ui.say(|text| {
            let (style, word) = super::progress::result_word(phase, outcome.passed);
            let when = super::progress::phase_words(phase);
            text.plain("  ")
                .styled(style, word)
                .styled(DIM, format!(" ({when}{})", duration(outcome.took)))
                .end()
        }),
        Progress::Notice(message) => ui.warn(&message),
    })
}
