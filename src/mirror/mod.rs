//! GitHub as a mirror of the board, a way to ship, and a source of work.

mod card;
mod ci;
mod feedback;
mod handoff;
mod import;
mod job_log;
mod labels;
mod ledger;
mod merging;
mod observe;
mod plan;
mod pulls;
mod stamp;
mod sync;
mod wanted;
mod write;

use std::sync::Arc;

pub use ci::{Ci, FailedCheck};
pub use feedback::{Feedback, LineComment};
pub use handoff::{HandedOff, handoff};
pub use import::{Imported, Taken, Untriaged};
pub use merging::{Merge, Wait};
pub use observe::observe_issues;
pub use pulls::{Pull, PullDraft, PullState, Pulls};
pub use sync::{Action, Mirror, Mirrored, Options, Progress, Written};

use crate::config::Config;
use crate::error::Result;
use crate::github::{self, Access, Client, Pace, SystemClock};
use crate::project::Project;
use crate::{markdown, text, verify};

/// A client with the user's token. A server on this machine has no limits to keep to.
fn connect(project: &Project, config: &Config, needs: &str) -> Result<Client> {
    if let Ok(source) = project.source() {
        source.learn_secrets(config);
    }
    let access = Access::find(config, project.remote_url()?.as_deref(), needs)?;
    let pace =
        (!access.is_loopback).then_some(project.github_dir()?.join("writes")).map(Pace::kept_in);
    Ok(Client::new(access, Arc::new(SystemClock), pace))
}

/// Board text, fit to be published.
fn outgoing(source: &str) -> String {
    github::inert(&verify::secrets::redact(source))
}

fn outgoing_title(title: &str) -> String {
    github::inert_title(&verify::secrets::redact(title))
}

/// Text from GitHub, fit for the board: nothing in it can become a heading, a link, a mark or front matter.
fn incoming(said: &str) -> String {
    const LIMIT: usize = 20_000;
    markdown::quoted(&markdown::fenced(&text::shorten(
        &text::printable(&verify::secrets::redact(said.trim())),
        LIMIT,
    )))
}
