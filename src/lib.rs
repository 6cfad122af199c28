//! pmb keeps a project's plan as Markdown in git and has coding agents work through it.
//!
//! The modules form layers, and imports point only down; `docs/architecture.md` has the table.

#![deny(clippy::print_stdout, clippy::print_stderr)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod adopt;
pub mod agent;
pub mod board;
pub mod brainstorm;
pub mod check;
pub mod cli;
pub mod config;
pub mod diff;
pub mod edit;
pub mod error;
pub mod fault;
pub mod git;
pub mod github;
pub mod inbound;
pub mod markdown;
pub mod mcp;
pub mod merge;
pub mod mirror;
pub mod pm;
pub mod process;
pub mod project;
pub mod proof;
pub mod runs;
pub mod scope;
pub mod ship;
pub mod store;
mod syntax;
pub mod template;
pub mod text;
pub mod tree;
pub mod tui;
mod typed;
pub mod verify;
pub mod view;
pub mod web;
pub mod worker;
pub mod workspace;
pub mod yaml;
