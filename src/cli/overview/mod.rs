//! `pmb status`, `stats`, `watch` and `serve`.

mod page;
mod status;

use clap::Args;

use super::ui::Ui;
use crate::board::Id;
use crate::error::{Error, Exit, Result};
use crate::view;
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

#[derive(Args, Default)]
pub struct Stats {}

impl Stats {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}

#[derive(Args, Default)]
pub struct Watch {}

impl Watch {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}

#[derive(Args, Default)]
pub struct Serve {}

impl Serve {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}
