//! Saved proposals.

use std::path::Path;

use super::Project;
use crate::error::Result;
use crate::pm::proposal::Proposal;

impl Project {
    /// The proposal that a person names by its id or its file.
    pub fn proposal(&self, name: &str) -> Result<Proposal> {
        Proposal::parse(&Self::read_input(Path::new(name))?).map_err(|error| error.at(name))
    }
}
