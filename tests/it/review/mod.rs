//! Diffs, merges and the workflows.

mod memory;
mod merge;
mod merge_laws;
