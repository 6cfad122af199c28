//! pmb keeps a project's plan as Markdown in git and has coding agents work through it.
//!
//! The modules form layers, and imports point only down; `docs/architecture.md` has the table.

#![deny(clippy::print_stdout, clippy::print_stderr)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod agent;
pub mod config;
pub mod error;
pub mod process;
pub mod runs;
pub mod scope;
pub mod text;
pub mod verify;
pub mod yaml;
