//! What the read commands answer, as values that every front draws in its own way.

pub mod cells;
pub mod graph;
mod items;
pub mod live;
mod prose;
pub mod revision;
pub mod search;
mod shipping;
mod show;
pub mod stats;
pub mod status;

pub use items::{Filter, Items, Next, Summary, Waiting, list, next};
pub use show::{Shown, show};
