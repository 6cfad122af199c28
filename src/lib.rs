//! pmb keeps a project's plan as Markdown in git and has coding agents work through it.
//!
//! The modules form layers, and imports point only down; `docs/architecture.md` has the table.

#![deny(clippy::print_stdout, clippy::print_stderr)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod agent;
pub mod board;
pub mod config;
pub mod edit;
pub mod error;
pub mod fault;
pub mod markdown;
pub mod store;
pub mod template;
pub mod tree;
pub mod process;
pub mod runs;
pub mod scope;
pub mod text;
pub mod verify;
pub mod yaml;
