//! `pmb status`, `stats`, `watch` and `serve`.

mod page;
mod stats;
mod status;

use clap::Args;

use super::ui::{DIM, NAME, Ui};
use crate::board::Id;
use crate::error::{Exit, Result};
use crate::view::live::Watcher;
use crate::{process, tui, view, web};
use page::Page;

/// Show what needs you, what the last runs shipped and cost, and how far each open milestone is
#[derive(Args, Default)]
#[command(after_help = "Example:\n  pmb status\n  pmb status w1 --all")]
pub struct Status {
    /// A workstream or milestone
    id: Option<Id>,
    /// Do not shorten long lists
    #[arg(long)]
    all: bool,
}

impl Status {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let overview = view::status::overview(&ui.project()?, self.id)?;
        overview.warnings.iter().for_each(|warning| ui.warn(warning));
        ui.show(&overview, |text, overview| status::draw(&mut Page::new(text), overview, self.all))
    }
}

/// Measure the board: what shipped when, what reopened, and how each agent did
#[derive(Args)]
#[command(after_help = "Example:\n  pmb stats\n  pmb stats w1 --json")]
pub struct Stats {
    /// A workstream
    id: Option<Id>,
}

impl Stats {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let stats = view::stats::stats(&ui.project()?, self.id)?;
        ui.show(&stats, |text, stats| stats::draw(&mut Page::new(text), stats))
    }
}

/// Follow the board and its running agents in the terminal; with --json, print the status at each change
#[derive(Args)]
#[command(after_help = "Example:\n  pmb watch\n  pmb watch w1 --json")]
pub struct Watch {
    /// A workstream or milestone
    id: Option<Id>,
}

impl Watch {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let project = ui.project()?;
        if !ui.json {
            return tui::watch(&project, self.id);
        }
        let (mut watcher, mut last) = (Watcher::new(&project)?, None);
        loop {
            match view::status::overview(&project, self.id) {
                Err(error) if last.is_none() => return Err(error),
                Err(error) => ui.warn(error),
                Ok(overview) if last.as_ref() == Some(&overview) => {}
                Ok(overview) => {
                    ui.show(&overview, |_, _| {})?;
                    last = Some(overview);
                }
            }
            if process::terminal::output_is_closed() {
                return Ok(Exit::Success);
            }
            while watcher.wait(None)?.is_some_and(|changes| !changes.outdate_overview()) {}
        }
    }
}

/// Show the board as a live web page, on this machine only
#[derive(Args)]
#[command(after_help = "Example:\n  pmb serve\n  pmb serve --port 8080")]
pub struct Serve {
    /// The port on 127.0.0.1; 0 takes any free one [default: 7620, or a free one if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

impl Serve {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let server = web::Server::bind(ui.project()?, self.port)?;
        ui.show(&server.address(), |text, address| {
            text.plain("The board is at ").styled(NAME, &address.link).end();
        })?;
        ui.say(|text| {
            text.styled(
                DIM,
                "The link holds the token that reading and answering need. Ctrl-C stops the server.",
            )
            .end()
        });
        server.run().map(|()| Exit::Success)
    }
}
