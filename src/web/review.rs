//! The board's changes between two revisions.

use serde_json::json;

use super::pages::first;
use super::routes::Asked;
use super::site::Page;
use crate::diff::{self, Change, What};
use crate::error::Result;
use crate::git;
use crate::project::Project;
use crate::view::stats::board_commits;
use crate::view::status::{State, ago};

/// With no revisions given, it shows the last commit that changed the board and all that is not committed yet.
pub fn page(project: &Project, asked: &Asked) -> Result<Page> {
    let (repo, commits) = (project.require_repo()?, board_commits(project, 12)?);
    let usual = || {
        commits.first().map_or("HEAD".into(), |(commit, _)| format!("{}~1", git::short(*commit)))
    };
    let from =
        Some(asked.from.trim()).filter(|from| !from.is_empty()).map_or_else(usual, String::from);
    let to = asked.to.trim();
    let range = if to.is_empty() { from.clone() } else { format!("{from}..{to}") };
    let (diff, error) = match project.range(Some(&range)).and_then(|range| project.diff(range)) {
        Ok(diff) => (diff, None),
        Err(error) => (diff::BoardDiff::default(), Some(error)),
    };
    let commits = commits.iter().map(|(commit, time)| {
        json!({ "id": git::short(*commit), "subject": repo.message(*commit).lines().next(), "when": ago(*time) })
    });
    let values = json!({
        "from": from, "to": to, "error": error, "empty": diff.is_empty(),
        "problems": first(&diff.problems, 100, |problem| json!(problem)),
        "changes": first(diff.lines(), 300, change),
        "files": first(&diff.files, 20, |file| json!(file)),
        "commits": commits.collect::<Vec<_>>(),
    });
    Ok(Page::new("diff.html", "Changes", values))
}

fn change(change: &Change) -> serde_json::Value {
    let state = match change.change {
        What::Done | What::Shipped => State::Done,
        What::Blocked | What::Deleted => State::Blocked,
        What::Started | What::Reopened => State::InProgress,
        What::Created => State::Running,
        _ => State::Todo,
    };
    json!({ "state": state, "what": change })
}
