//! Commands.

use clap::Args;

use super::ui::Ui;
use crate::error::{Error, Exit, Result};

#[derive(Args, Default)]
pub struct Search {}

impl Search {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}

#[derive(Args, Default)]
pub struct Graph {}

impl Graph {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}
