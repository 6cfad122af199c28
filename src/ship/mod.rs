//! Getting commits out: milestone branches and their leases, the base, and the user's checkout.

mod base;
mod branch;
mod checkout;
mod combine;
mod local;
mod outgoing;

mod survey;

pub use base::{Advanced, Base};
pub use branch::{Branch, Taken};
pub use checkout::{BoardEdits, Checkout};
pub use combine::{Combined, combine, edit_board};
pub use outgoing::leak_in;

pub use survey::{MilestoneBranch, branches, unshipped};
