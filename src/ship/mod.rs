//! Getting commits out: milestone branches and their leases, the base, and the user's checkout.

mod base;
mod branch;
mod checkout;
mod combine;
mod edits;
mod local;
mod outgoing;
mod target;

pub use base::{Advanced, Base};
pub use branch::{Branch, Taken};
pub use checkout::Checkout;
pub use combine::{Combined, combine, combine_boards, edit_board};
pub use edits::{BoardEdits, Snapshot, Unfit};
pub use outgoing::leak_in;
