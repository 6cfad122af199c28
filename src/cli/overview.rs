//! Commands.

use clap::Args;

use super::ui::Ui;
use crate::error::{Error, Exit, Result};

#[derive(Args, Default)]
pub struct Status {}

impl Status {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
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
