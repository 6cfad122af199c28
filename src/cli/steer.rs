//! `pmb do`, `stop`, `takeover` and `revert`.

use std::path::PathBuf;

use clap::Args;

use super::ui::{BOLD, DIM, GOOD, NAME, Text, Ui};
use super::{progress, report};
use crate::board::Id;
use crate::config::ShipMode;
use crate::error::{Exit, Result};
use crate::text::{commas, count, one_line};
use crate::view::status::split_output;
use crate::worker::revert::{self, Reverted};
use crate::worker::takeover::{self, HandedBack, TakenOver};
use crate::worker::{self, Errand, upkeep};

/// Have one small thing done, proven and shipped
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb do \"fix the off-by-one in parse\" --verify \"cargo test parse\""
)]
pub struct Do {
    /// What to do, in your own words
    request: String,
    /// A command that fails now and passes once it is done; can be repeated
    #[arg(long, value_name = "COMMAND")]
    verify: Vec<String>,
    /// The workstream that gets the note; default: the first with no loop running
    #[arg(long = "for", value_name = "ID")]
    workstream: Option<Id>,
    /// Where it goes
    #[arg(long, value_name = "MODE", ignore_case = true)]
    ship: Option<ShipMode>,
}

impl Do {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let Self { request, verify, workstream, ship } = self;
        let errand = Errand { request, verify, workstream, ship };
        Ok(worker::run_errand(&ui.project()?, &errand, &|event| progress::show(ui, event))?.exit)
    }
}

/// End a running loop; its agents are stopped and their work is saved
#[derive(Args)]
#[command(after_help = "Example:\n  pmb stop\n  pmb stop w2")]
pub struct Stop {
    /// Only the loop that works on this workstream
    workstream: Option<Id>,
}

impl Stop {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        ui.show(&upkeep::stop(&ui.project()?, self.workstream)?, |text, it| {
            if it.stopped.is_empty() {
                let place = self.workstream.map(|id| format!(" on {id}")).unwrap_or_default();
                text.line(format!("No loop is running{place}."));
            } else {
                text.styled(GOOD, "stopped ").styled(NAME, commas(&it.stopped)).end();
                for command in &it.resume {
                    text.styled(NAME, command).line(" resumes it.");
                }
            }
        })
    }
}

/// Finish a task yourself, from its last attempt, in a folder of your own
#[derive(Args)]
#[command(after_help = "Example:\n  pmb takeover w1/m2/t003\n  pmb takeover w1/m2/t003 --back")]
pub struct Takeover {
    /// A task or note
    id: Id,
    /// The folder to make; default: one beside the repository
    #[arg(long, value_name = "DIR", conflicts_with = "back")]
    to: Option<PathBuf>,
    /// Hand the folder's files back to the loop, which proves and ships them
    #[arg(long)]
    back: bool,
}

impl Takeover {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let project = ui.project()?;
        if self.back {
            ui.show(&takeover::hand_back(&project, self.id)?, draw_handed_back)
        } else {
            ui.show(&takeover::take_over(&project, self.id, self.to.as_deref())?, draw_taken_over)
        }
    }
}

fn draw_taken_over(text: &mut Text, taken: &TakenOver) {
    text.styled(NAME, taken.id).plain(" is yours, in ").styled(BOLD, taken.folder.display()).end();
    text.line(match taken.attempt {
        Some(_) => {
            "That has the milestone's work so far, and the last attempt as uncommitted changes."
        }
        None => "That has the milestone's work so far. No attempt at this task has left any.",
    });
    if let Some((reason, output)) = taken.failure.as_deref().map(split_output) {
        text.end().line(format!("It failed {reason}"));
        report::output(text, output.as_deref(), 20);
    }
    for command in &taken.verify {
        text.plain("It must pass: ").styled(NAME, one_line(command)).end();
    }
    text.end().line("When you are done, hand it back. pmb then runs its checks, and goes on:");
    for command in &taken.hand_back {
        text.plain("  ").styled(NAME, command).end();
    }
}

fn draw_handed_back(text: &mut Text, back: &HandedBack) {
    text.styled(GOOD, "handed back ").styled(NAME, back.id);
    text.line(format!(", with {}", count(back.files.len(), "changed file")));
    if !back.added_to_scope.is_empty() {
        text.line(format!("Its scope has gained {}.", commas(&back.added_to_scope)));
    }
    match &back.next {
        Some(command) => {
            text.styled(NAME, command).line(", in your checkout, proves it and goes on.")
        }
        None => text.line("The running loop takes it from here."),
    };
    let folder = back.folder.display().to_string();
    let folder = shlex::try_quote(&folder).unwrap_or_default();
    text.styled(DIM, format!("`git worktree remove --force {folder}` removes the folder.")).end();
}

/// Undo the code of a milestone, note or unshipped task, and keep its record
#[derive(Args)]
#[command(after_help = "Example:\n  pmb revert w1/m2 --reason \"it slows down the import\"")]
pub struct Revert {
    /// A milestone or note, or a task that has not shipped
    id: Id,
    /// Why; it is written into the item
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

impl Revert {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let listener = super::prove::listener(ui);
        let reverted = revert::revert(&ui.project()?, self.id, self.reason.as_deref(), listener)?;
        if let Reverted::Shipped { warnings, .. } = &reverted {
            warnings.iter().for_each(|warning| ui.warn(warning));
        }
        ui.show(&reverted, |text, reverted| {
            text.styled(GOOD, "reverted ").styled(NAME, self.id);
            match reverted {
                Reverted::Dropped { .. } => {
                    text.line(": it is dropped, and its code will not ship.")
                }
                Reverted::Shipped { commit, base, .. } => text.line(format!(
                    " as {commit:.8} on {base}; it is dropped, and keeps its evidence."
                )),
                Reverted::Proposed { commit, branch, .. } => text.line(format!(
                    " as {commit:.8} on the branch {branch}; push that, and open a pull request."
                )),
            };
        })
    }
}
