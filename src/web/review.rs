//! The board's changes between two revisions.

use serde_json::{Value, json};

use super::pages::first;
use super::routes::Asked;
use super::site::Page;
use crate::diff::{Change, What};
use crate::error::Result;
use crate::git::CommitId;
use crate::project::Project;
use crate::project::review::Range;
use crate::view::revision;
use crate::view::stats::board_commits;
use crate::view::status::{State, ago};

/// What one side did since it parted from the other, as a pull request shows it.
///
/// With no revisions given, it shows the last commit that changed the board and all that is not committed yet.
pub fn page(project: &Project, asked: &Asked) -> Result<Page> {
    let (repo, commits) = (project.require_repo()?, board_commits(project, 12)?);
    let to = asked.to.trim();
    let from = match (asked.from.trim(), commits.first()) {
        ("", Some((latest, _))) if to.is_empty() => format!("{}~1", latest.short()),
        ("", _) => "HEAD".to_owned(),
        (given, _) => given.to_owned(),
    };
    let (compared, error) = match compare(project, &from, to) {
        Ok(compared) => (Some(compared), None),
        Err(error) => (None, Some(error)),
    };
    let commits = commits.iter().map(|(commit, time)| {
        Ok(json!({ "id": commit.short(), "subject": repo.commit(*commit)?.subject(), "when": ago(*time) }))
    });
    let branches = revision::branches(project)?;
    let values = json!({
        "from": from, "to": to, "error": error, "compared": compared,
        "commits": commits.collect::<Result<Vec<_>>>()?,
        "here": repo.branch()?.unwrap_or("HEAD".into()),
        "ahead": first(branches.iter().filter(|branch| branch.changes_board), 20, |branch| json!(branch)),
        "branches": branches,
    });
    Ok(Page::new("diff.html", "Changes", values))
}

/// An empty `to` is the working tree.
fn compare(project: &Project, from: &str, to: &str) -> Result<Value> {
    let mut range = project.range(Some(&format!("{from}...{to}")))?;
    range.after = range.after.filter(|_| !to.is_empty());
    let diff = project.diff(range)?;
    let start = project.require_repo()?.resolve(from)?;
    let fork = range.before.filter(|fork| *fork != start);
    Ok(json!({
        "empty": diff.is_empty(),
        "fork": fork.map(CommitId::short),
        "is_contained": fork.is_some() && fork == range.after,
        "problems": first(&diff.flags(), 100, |problem| json!(problem)),
        "changes": first(diff.lines(), 300, |one| change(one, range)),
        "files": first(&diff.files, 20, |file| json!(file)),
    }))
}

fn change(change: &Change, range: Range) -> Value {
    let state = match change.change {
        What::Done | What::Shipped => State::Done,
        What::Blocked | What::Deleted => State::Blocked,
        What::Started | What::Reopened => State::InProgress,
        What::Created => State::Running,
        _ => State::Todo,
    };
    let holder = if change.change == What::Deleted { range.before } else { range.after };
    json!({ "state": state, "what": change, "at": holder.map(|commit| commit.to_string()) })
}
