//! Getting commits out: milestone branches, their leases, and the base.

mod survey;

pub use survey::{MilestoneBranch, branches, unshipped};
