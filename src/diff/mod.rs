//! What changed between two versions of a board, in the board's own terms.

pub mod focus;
pub mod lineage;
