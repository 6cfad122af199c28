//! GitHub Actions workflows.

use super::{Installed, Project};
use crate::error::{Error, Result};

pub fn install_ci(_project: &Project, _installed: &mut Installed) -> Result<()> {
    Err(Error::input("usage", "this is not built yet"))
}

pub fn install_fleet(_project: &Project, _installed: &mut Installed) -> Result<()> {
    Err(Error::input("usage", "this is not built yet"))
}
