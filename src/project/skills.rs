//! The skills by which a coding agent uses pmb.

use super::{Installed, Project};
use crate::error::{Error, Result};

pub fn install(_project: &Project, _installed: &mut Installed) -> Result<()> {
    Err(Error::input("usage", "this is not built yet"))
}
