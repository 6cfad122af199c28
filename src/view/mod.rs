//! What the read commands answer, as values that every front draws in its own way.

mod answer;
pub mod cells;
pub mod graph;
mod items;
pub mod live;
mod prose;
pub mod report;
pub mod revision;
pub mod search;
mod shipping;
mod show;
pub mod stats;
pub mod status;

pub use answer::answer;
pub use items::{Filter, Items, Next, Summary, Waiting, list, next};
pub use prose::{Fact, WrittenEvidence};
pub use show::{Shown, show};
