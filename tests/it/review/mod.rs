//! Diffs, merges and the workflows.

mod diff;
mod memory;
mod merge;
mod merge_laws;
