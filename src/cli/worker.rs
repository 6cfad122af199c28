//! Commands.

use clap::Args;

use super::ui::Ui;
use crate::error::{Error, Exit, Result};

#[derive(Args, Default)]
pub struct Demo {}

impl Demo {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}

#[derive(Args, Default)]
pub struct LoopWorker {}

impl LoopWorker {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}

#[derive(Args, Default)]
pub struct Brief {}

impl Brief {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}

#[derive(Args, Default)]
pub struct Transcript {}

impl Transcript {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}

#[derive(Args, Default)]
pub struct Ship {}

impl Ship {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}

#[derive(Args, Default)]
pub struct Doctor {}

impl Doctor {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}

#[derive(Args, Default)]
pub struct Clean {}

impl Clean {
    pub fn run(self, _ui: &Ui) -> Result<Exit> {
        Err(Error::input("usage", "this is not built yet"))
    }
}
