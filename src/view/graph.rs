//! The graph view.
