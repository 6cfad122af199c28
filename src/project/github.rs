//! The project's link to GitHub.

use super::{Installed, Project};
use crate::board::Id;
use crate::config::Config;
use crate::error::{Error, Result};

impl Project {
    /// The issues of other repositories (`owner/repo#12`) that this clone has seen closed.
    pub fn closed_issues(&self) -> Vec<String> {
        let file = self.store.local("closed-issues").ok().and_then(|file| std::fs::read_to_string(file).ok());
        file.unwrap_or_default().lines().map(String::from).collect()
    }

    /// Has the mirror catch up with these items, without waiting for it.
    pub fn announce(&self, _config: &Config, _changed: &[Id]) {}
}

/// Turns the mirror on.
pub fn install(_project: &Project, _installed: &mut Installed) -> Result<()> {
    Err(Error::input("usage", "this is not built yet"))
}
