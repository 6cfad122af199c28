//! Looking after the loop: whether it can run, what its agents said, and clearing up behind it.

use std::time::Duration;

use serde::Serialize;

use super::crew::name_of;
use crate::agent::{self, Agent};
use crate::board::{Id, Shelf, Status};
use crate::config::{Config, ShipMode};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::project::Project;
use crate::runs::Attempt;
use crate::ship::{self, Base, Saved, Worktree, WorktreeHome};
use crate::{check, mirror, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    Warning,
    Error,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub name: &'static str,
    pub health: Health,
    pub message: String,
    pub hint: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Diagnosis {
    pub checks: Vec<Finding>,
}

impl Diagnosis {
    fn note(&mut self, name: &'static str, result: Result<String>) {
        self.checks.push(match result {
            Ok(message) => Finding { name, health: Health::Ok, message, hint: None },
            Err(error) => {
                Finding { name, health: Health::Error, message: error.message, hint: error.hint }
            }
        });
    }

    fn warn(&mut self, name: &'static str, message: impl Into<String>, hint: impl Into<String>) {
        self.checks.push(Finding {
            name,
            health: Health::Warning,
            message: message.into(),
            hint: Some(hint.into()),
        });
    }
}

/// Tries what a run would need, and spends nothing: no agent, gate or push.
pub fn doctor(project: &Project) -> Diagnosis {
    let mut found = Diagnosis::default();
    found.note("git", git_version(project));
    found.note("board", board_health(project));
    let config = project.config();
    found.note("config", config.as_ref().map(|_| "valid".into()).map_err(Error::clone));
    let Ok(config) = config else { return found };
    match config.gates.as_slice() {
        [] => found.warn(
            "gates",
            "there are none, so only each task's own `verify` is run",
            "set `gates` in .pm/config.yaml",
        ),
        gates => found.note("gates", Ok(text::commas(gates.iter().map(|gate| &gate.run)))),
    }
    examine_agents(&mut found, &config);
    match Base::open(project, &config, config.ship) {
        Ok(base) => {
            found.note("base", base.probe().map(|()| format!("ships to {}", base.name())));
            found.note("commits", base.try_commit().map(|()| "git can commit here".into()));
            if base.mode == ShipMode::Pr || config.github.repo.is_some() {
                found.note(
                    "github",
                    mirror::Pulls::open(project, &config)
                        .and_then(|pulls| pulls.find(&base.checkout.branch))
                        .map(|_| "the token is accepted".into()),
                );
            }
        }
        Err(error) => found.note("base", Err(error)),
    }
    found
}

fn git_version(project: &Project) -> Result<String> {
    const OLDEST: (u32, u32) = (2, 38);
    let printed = Git::new(&project.dir).run(&["--version"])?;
    let mut numbers = printed.split([' ', '.']).filter_map(|part| part.parse().ok());
    if numbers.next().zip(numbers.next()).is_some_and(|version| version < OLDEST) {
        return Err(Error::input("git", format!("{printed} is too old for the loop"))
            .hint("install git 2.38 or later"));
    }
    Ok(printed)
}

fn board_health(project: &Project) -> Result<String> {
    let problems = project.read(check::check)?;
    match problems.iter().filter(|problem| problem.severity == check::Severity::Error).count() {
        0 => Ok(format!("no errors, {}", text::count(problems.len(), "warning"))),
        errors => Err(Error::refused("check-failed", text::count(errors, "error"))
            .hint("`pmb check` shows them, and `pmb check --fix` repairs what is derived")),
    }
}

fn examine_agents(found: &mut Diagnosis, config: &Config) {
    let named = [("reviewer", &config.reviewer), ("fallback", &config.fallback)]
        .into_iter()
        .filter(|(_, name)| name.is_some());
    for (role, name) in [("agent", &config.agent)].into_iter().chain(named) {
        let agent = Agent::resolve(config, name.as_deref(), None);
        match agent.as_ref().ok().and_then(Agent::notice) {
            Some(notice) => {
                found.warn(role, notice, "docs/agents.md says how each agent is confined")
            }
            None => found.note(role, agent.map(|agent| name_of(&agent))),
        }
    }
}

/// One attempt and what it printed.
#[derive(Debug, Serialize)]
pub struct Transcript {
    #[serde(flatten)]
    pub attempt: Attempt,
    /// Its position among the item's agent runs, from 1, and how many there are.
    pub number: usize,
    pub of: usize,
    pub text: String,
}

/// An item's `number`th agent run; by default the last one that did the work.
pub fn transcript(
    project: &Project,
    id: Id,
    number: Option<usize>,
    raw: bool,
) -> Result<Transcript> {
    let attempts = project.runs()?.attempts(&id.to_string());
    let of = attempts.len();
    let number = number
        .or_else(|| {
            attempts.iter().rposition(|attempt| attempt.role == "implement").map(|index| index + 1)
        })
        .unwrap_or(of);
    let Some(attempt) = number.checked_sub(1).and_then(|index| attempts.into_iter().nth(index))
    else {
        let hint = if of == 0 {
            "transcripts stay in the clone where the loop ran, until `pmb clean`".into()
        } else {
            format!("--attempt takes 1 to {of}")
        };
        return Err(Error::refused(
            "no-transcript",
            format!("{id} has {} in this clone", text::count(of, "agent run")),
        )
        .hint(hint));
    };
    let bytes = std::fs::read(&attempt.transcript)
        .map_err(|cause| Error::io("read", attempt.transcript.display(), &cause))?;
    let printed = String::from_utf8_lossy(&bytes);
    let text = if raw {
        printed.into_owned()
    } else {
        printed.lines().filter_map(agent::readable).map(|line| line + "\n").collect()
    };
    Ok(Transcript { attempt, number, of, text })
}

#[derive(Debug, Default, Serialize)]
pub struct Cleaned {
    /// Worktrees and the folders of old runs.
    pub removed: Vec<String>,
    /// The refs that hold unshipped work, which stays.
    pub kept: Vec<String>,
}

/// Removes the worktrees of idle workstreams, and old logs and saved attempts of what is done. Unshipped work stays.
pub fn clean(project: &Project, older_than: Duration, dry_run: bool) -> Result<Cleaned> {
    let (home, runs, repo) = (WorktreeHome::of(project)?, project.runs()?, project.require_repo()?);
    let mut cleaned = Cleaned::default();
    for workstream in project.read(|board| board.workstreams())? {
        // Holding the loop's own lock keeps one from starting meanwhile.
        let Ok(_idle) = runs.reserve(&workstream.to_string()) else { continue };
        if !dry_run {
            super::session::ledger_of(project, workstream)?.end_orphans()?;
        }
        for root in home.of_workstream(workstream) {
            cleaned.removed.push(root.display().to_string());
            if !dry_run {
                Worktree::at(project, root)?.remove()?;
            }
        }
    }
    let logs = if dry_run { runs.expired(older_than) } else { runs.prune(older_than) };
    cleaned.removed.extend(logs.iter().map(|folder| folder.display().to_string()));
    let shipped =
        project.upstream_tip().or(repo.tip("HEAD")).map(|tip| project.tree_at(tip)).transpose()?;
    let is_shipped = |id| {
        shipped
            .as_ref()
            .and_then(|tree| project.board(tree).file(id).ok()?)
            .is_some_and(|item| item.status == Status::Done && item.place.shelf == Shelf::Done)
    };
    for kept in Saved::of(project)?.all()? {
        if !is_shipped(kept.id) || kept.age < older_than {
            cleaned.kept.push(kept.reference);
            continue;
        }
        if !dry_run {
            repo.delete_ref(&kept.reference)?;
        }
        cleaned.removed.push(kept.reference);
    }
    cleaned.kept.extend(ship::branches(project)?.into_iter().map(|branch| branch.name));
    Ok(cleaned)
}
