//! The search view.
