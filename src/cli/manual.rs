//! Commands.

use clap::Args;

use super::ui::Ui;
use crate::error::{Error, Exit, Result};

#[derive(Args, Default)]
pub struct Completions {}

impl Completions {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}

#[derive(Args, Default)]
pub struct Man {}

impl Man {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}

pub fn complete_if_asked() {}
