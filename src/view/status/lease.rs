//! Who holds a milestone's branch, as of the last fetch.

use jiff::Timestamp;
use serde::Serialize;

use crate::board::Id;
use crate::config::Config;
use crate::project::MilestoneBranch;

/// A milestone's branch, and who holds it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Lease {
    pub id: Id,
    pub branch: String,
    /// `None` once it is released.
    pub holder: Option<String>,
    pub renewed: Timestamp,
    /// Held, but not renewed within `limits.lease`, so any clone may take it over.
    pub silent: bool,
}

impl Lease {
    pub(super) fn of(branch: &MilestoneBranch, config: &Config) -> Self {
        Self {
            id: branch.id,
            branch: branch.name.clone(),
            holder: branch.holder.clone(),
            renewed: branch.renewed,
            silent: branch.is_silent(config.limits.lease.0),
        }
    }

    pub fn is_live(&self) -> bool {
        self.holder.is_some() && !self.silent
    }

    pub fn summary(&self) -> String {
        let when = super::ago(self.renewed);
        match &self.holder {
            Some(holder) if self.silent => {
                format!("held by {holder}, last heard {when}; the next run takes it over")
            }
            Some(holder) => format!("held by {holder}, renewed {when}"),
            None => format!("free; its work waits on {}", self.branch),
        }
    }
}
