//! Commands.

use clap::Args;

use super::ui::Ui;
use crate::error::{Error, Exit, Result};

#[derive(Args, Default)]
pub struct Mirror {}

impl Mirror {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}

#[derive(Args, Default)]
pub struct Import {}

impl Import {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}

#[derive(Args, Default)]
pub struct Handoff {}

impl Handoff {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}
