//! Filing an item in another repository, and making it wait for that issue.

use std::fs;

use serde::Serialize;
use serde_json::json;

use super::{Mirror, card};
use crate::board::{self, Id, Kind};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::github::{self, Issue, Repository};
use crate::pm::{self, Editor};
use crate::process::{self, FileLock};
use crate::project::github::replace;
use crate::project::{Mode, Project};
use crate::{markdown, text, tree};

const HANDOFF_MARK: &str = "handoff";

#[derive(Debug, Serialize)]
pub struct HandedOff {
    pub id: Id,
    /// `owner/repo#12`; `None` in a dry run.
    pub issue: Option<String>,
    pub title: String,
    pub body: String,
    pub changed: Vec<String>,
}

/// A second time, it files nothing.
pub fn handoff(
    project: &Project,
    config: &Config,
    id: Id,
    target: &str,
    mode: Mode,
) -> Result<HandedOff> {
    if !github::is_repository_name(target) {
        return Err(Error::input("bad-value", format!("`{target}` is not a repository"))
            .hint("write it as owner/name"));
    }
    board::expect_kind(id, &[Kind::Task, Kind::Milestone, Kind::Note])?;
    let intent = project
        .github_dir()?
        .join(format!("handoff-{}", text::digest(format!("{id} {}", target.to_lowercase()))));
    let _only_one = FileLock::try_take(&intent.with_extension("lock"))?.ok_or_else(|| {
        Error::busy("mirror-running", format!("{id} is being handed off already"))
            .hint("wait for that to end")
    })?;
    let (item, mut cards) =
        project.read(|board| Ok((board.item(id)?.intact()?, card::read(board, &[id.unit()])?)))?;
    let description = cards.remove(&id).map(|card| card.description).unwrap_or_default();
    let (title, body) = (super::outgoing_title(&item.title), super::outgoing(&description));
    let mut report = HandedOff { id, issue: None, title, body, changed: Vec::new() };
    let is_in_target = |issue: &&str| {
        issue.split('#').next().is_some_and(|name| name.eq_ignore_ascii_case(target))
    };
    if let Some(issue) = markdown::marks(&item.text, HANDOFF_MARK).into_iter().find(is_in_target) {
        return Ok(HandedOff { issue: Some(issue.to_owned()), ..report });
    }
    if item.status.is_closed() {
        return Err(Error::refused("closed", format!("{id} is {}", item.status))
            .hint("only open items are handed off"));
    }
    // Whatever the board would refuse, it must refuse before an issue is filed.
    project.transact("pmb handoff", Mode::DryRun, |editor| {
        wait_for(editor, id, &format!("{target}#1"))
    })?;
    if mode == Mode::DryRun {
        return Ok(report);
    }
    let repository = Repository::new(
        super::connect(project, config, "the permission \"Issues: write\"")?,
        target,
    );
    report.title = repository.client.scrub(&report.title);
    report.body = format!(
        "{}\n\nPart of {}",
        repository.client.scrub(&report.body),
        origin(project, config, id)?
    );
    let issue = format!("{target}#{}", file(&repository, &intent, &report)?);
    let made = project.transact("pmb handoff", mode, |editor| wait_for(editor, id, &issue))?;
    let _ = fs::remove_file(&intent);
    Ok(HandedOff {
        issue: Some(issue),
        changed: made.changes.paths().into_iter().map(tree::shown).collect(),
        ..report
    })
}

/// The item's own issue, or else its id and where that is known its repository.
fn origin(project: &Project, config: &Config, id: Id) -> Result<String> {
    let Ok(home) = project.github_repository(config) else { return Ok(format!("`{id}`")) };
    let numbers = config
        .github
        .repo
        .as_ref()
        .map(|_| Mirror::open(project, config, |_| {})?.numbers(&[id]))
        .transpose()?;
    Ok(match numbers.unwrap_or_default().get(&id) {
        Some(number) => format!("{home}#{number} (`{id}`)"),
        None => format!("{home} (`{id}`)"),
    })
}

/// Files the issue once. A token is written down first, by which a later try knows the issue that this one made.
fn file(repository: &Repository, intent: &std::path::Path, new: &HandedOff) -> Result<u64> {
    let earlier = fs::read_to_string(intent).ok();
    let token = earlier.clone().unwrap_or_else(process::token);
    let find = || -> Result<Option<u64>> {
        let mut issues: Vec<Issue> = repository.get("/issues?state=all&per_page=100")?.json()?;
        issues.extend(
            repository
                .issues_after(issues.iter().map(|issue| issue.number).max().unwrap_or(0), true)?,
        );
        Ok(issues
            .iter()
            .filter(|issue| issue.text().contains(&token))
            .map(|issue| issue.number)
            .min())
    };
    if let Some(number) = earlier.map(|_| find()).transpose()?.flatten() {
        return Ok(number);
    }
    replace(intent, token.as_bytes())?;
    let issue = json!({"title": new.title, "body": markdown::with_mark(new.body.trim(), HANDOFF_MARK, &token)});
    match repository.post("/issues", &issue).and_then(|reply| reply.json::<Issue>()) {
        Err(error) if error.code == "github-down" => {
            repository.client.back_off(1).and_then(|()| find()?.ok_or(error))
        }
        filed => Ok(filed?.number),
    }
}

fn wait_for(editor: &mut Editor, id: Id, issue: &str) -> Result<()> {
    let mut awaited: Vec<String> =
        editor.board().item(id)?.facts.depends_on.iter().map(ToString::to_string).collect();
    awaited.push(issue.to_owned());
    pm::set(editor, id, "depends_on", &json!(awaited).to_string())?;
    editor.draft.edit(id, |item| Ok(markdown::with_mark(&item.text, HANDOFF_MARK, issue)))
}
