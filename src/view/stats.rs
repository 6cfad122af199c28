//! The stats view.
