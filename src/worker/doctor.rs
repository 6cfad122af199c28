//! `pmb doctor`: whether the loop could run.

use serde::Serialize;

use super::agents::name_of;
use super::rehearsal::{Rehearsal, require_tracked_board};
use super::unit::Unit;
use crate::agent::Agent;
use crate::board::{Kind, Shelf};
use crate::config::{Config, ShipMode};
use crate::error::{Error, Exit, Result};
use crate::git::Git;
use crate::project::{Project, Tool};
use crate::ship::Base;
use crate::verify::Listener;
use crate::workspace::Workspaces;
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

/// Tries what a run would need, and calls no agent. Its only error is an interruption.
pub fn doctor(project: &Project, listener: Listener) -> Result<Diagnosis> {
    let mut found = Diagnosis::default();
    found.note("git", git_version(project));
    found.note("board", board_health(project));
    let config = project.config();
    found.note("config", config.as_ref().map(|_| "valid".into()).map_err(Error::clone));
    let Ok(config) = config else { return Ok(found) };
    if config.gates.is_empty() {
        found.warn(
            "gates",
            "there are none, so only each task's own `verify` is run",
            "set `gates` in .pm/config.yaml",
        );
    }
    examine_agents(&mut found, &config);
    match Base::open(project, &config, None) {
        Ok(base) => {
            let reached = base.probe();
            found.note("base", reached.clone().map(|()| format!("ships to {}", base.name())));
            found.note("commits", base.try_commit().map(|()| "git can commit here".into()));
            if base.mode == ShipMode::Pr || config.github.repo.is_some() {
                examine_github(&mut found, project, &config, &base)?;
            }
            match rehearse(project, &config, &base, reached.is_ok(), listener, &mut found) {
                Err(error) if error.exit == Exit::Interrupted => return Err(error),
                Err(error) => found.note("setup", Err(error)),
                Ok(()) => {}
            }
        }
        Err(error) => found.note("base", Err(error)),
    }
    Ok(found)
}

/// Rehearses on the last commit with the board as it is now, which is what a run would commit.
fn rehearse(
    project: &Project,
    config: &Config,
    base: &Base,
    is_reached: bool,
    listener: Listener,
    found: &mut Diagnosis,
) -> Result<()> {
    let units = project.read(|board| {
        let ids = board.ids(Kind::Milestone, None, &[Shelf::Open])?;
        // The board's own line tells of one that cannot be read.
        Ok(ids.into_iter().filter_map(|id| Unit::read(board, id).ok()).collect::<Vec<_>>())
    })?;
    let prover = project.prover(Tool::Doctor, config, listener)?;
    if !examine_confinement(found, &prover.workspaces) {
        return Ok(());
    }
    let commit = project.commit_of_working_tree(&project.board_path())?;
    let rehearsal =
        Rehearsal { base, prover: &prover, commit, units: &units, is_wanted: &|_| true };
    let mut note = |name, result| {
        // A remote that is out of reach has been told of.
        if is_reached || name != "push" {
            found.note(name, result);
        }
        Ok(())
    };
    rehearsal.run(&prover.workspace(None)?, &mut note).map(drop)
}

/// Returns whether commands can run.
fn examine_confinement(found: &mut Diagnosis, workspaces: &Workspaces) -> bool {
    const NAME: &str = "confine";
    let mechanism = match workspaces.mechanism() {
        Ok(Some(mechanism)) => mechanism,
        Ok(None) => {
            let message = "it is off, so all commands run with your rights";
            found.warn(NAME, message, "remove `confine: off`, unless this machine is disposable");
            return true;
        }
        Err(error) => {
            found.note(NAME, Err(error));
            return false;
        }
    };
    let sockets = if mechanism.guards_sockets() {
        "the sockets of Docker and D-Bus are closed"
    } else {
        "before Linux 7.1 so are the sockets of Docker, D-Bus and ssh-agent"
    };
    let mut message = format!(
        "by {mechanism}: setup, checks, hooks and scripts write only to their workspace, the temporary folder \
         and the project's caches, and cannot read your keys, your checkout or other workspaces; \
         the network is open, and {sockets}"
    );
    let exceptions = workspaces.config.confine.exceptions();
    if !exceptions.is_empty() {
        message += &format!("; they may also {}", text::commas(exceptions));
    }
    match workspaces.exposed().as_slice() {
        [] => found.note(NAME, Ok(message)),
        exposed => found.warn(
            NAME,
            format!("{message}; but not protected: {}", text::commas(exposed)),
            "nothing within the temporary folder can be protected; set TMPDIR to another one",
        ),
    }
    true
}

fn examine_github(
    found: &mut Diagnosis,
    project: &Project,
    config: &Config,
    base: &Base,
) -> Result<()> {
    let branch = base.upstream.as_ref().map_or(&base.checkout.branch, |upstream| &upstream.branch);
    let ci = mirror::Pulls::open(project, config).and_then(|pulls| {
        pulls.find(branch)?;
        if base.mode == ShipMode::Pr {
            pulls.check_access(branch)?;
        }
        pulls.ci(&base.tip()?.to_string())
    });
    match ci {
        Err(error) if error.exit == Exit::Interrupted => return Err(error),
        Err(error) => found.note("github", Err(error)),
        Ok(ci) => {
            found.note("github", Ok("the token is accepted".into()));
            let message = format!("{}: {ci}", base.name());
            match ci {
                mirror::Ci::Red(_) | mirror::Ci::Unknown(_) => {
                    found.warn("ci", message, "docs/github.md says how pmb reads hosted CI");
                }
                _ => found.note("ci", Ok(message)),
            }
        }
    }
    Ok(())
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
    if project.repo()?.is_some() {
        require_tracked_board(project)?;
    }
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
        let agent = Agent::resolve(config, name.as_deref(), None).and_then(Agent::examined);
        match agent.as_ref().ok().and_then(Agent::notice) {
            Some(notice) => {
                found.warn(role, notice, "docs/agents.md says how each agent is confined")
            }
            None => found.note(role, agent.map(|agent| name_of(&agent))),
        }
    }
}
