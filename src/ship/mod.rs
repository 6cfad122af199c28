//! Getting commits out: milestone branches and their leases, the base, and the user's checkout.

mod base;
mod branch;
mod checkout;
mod combine;
mod outgoing;
mod saved;
mod survey;
mod worktree;

pub use base::{Advanced, Base};
pub use branch::{Branch, Taken};
pub use checkout::{BoardEdits, Checkout};
pub use combine::{Combined, code_of, combine, edit_board};
pub use outgoing::leak_in;
pub use saved::Saved;
pub use survey::{MilestoneBranch, branches, unshipped};
pub use worktree::{Pool, Worktree, WorktreeHome};
