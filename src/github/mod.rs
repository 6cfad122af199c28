//! GitHub's API: where it is, who we are there, and how to ask it without running into its limits.

mod access;
mod certificates;
mod client;
mod graphql;
mod inert;
mod pace;
mod repository;

pub use access::{Access, is_repository_name, remote_repository};
pub use client::{Client, Method, Reply};
pub use inert::{inert, inert_title};
pub use pace::{Clock, Pace, SystemClock};
pub use repository::{Author, Comment, Issue, Repository, encode};
