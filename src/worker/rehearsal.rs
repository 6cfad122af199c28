//! Trying all that a run needs, before anything is spent. The loop and `pmb doctor` do the same.

use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock};

use super::tools::Tools;
use super::unit::Unit;
use super::{locked, subject};
use crate::board::{Item, TaskType};
use crate::config::Step;
use crate::error::{Error, Exit, Result};
use crate::git::{CommitId, RepoPath};
use crate::process::{End, Purpose};
use crate::project::{Project, gates};
use crate::proof::{Check, Plan, Prover, Role, Start};
use crate::scope::Scope;
use crate::ship::Base;
use crate::verify::{Outcome, shell};
use crate::workspace::{Workspace, installs};
use crate::{markdown, text};

/// A hook may take a second for each, and later ones have the same form.
const MOST_SUBJECTS: usize = 30;

pub struct Rehearsal<'r> {
    pub base: &'r Base<'r>,
    pub prover: &'r Prover<'r>,
    /// What the work would start from.
    pub commit: CommitId,
    /// The work ahead, in order.
    pub units: &'r [Unit],
    /// Whether a task of it would be started.
    pub is_wanted: &'r dyn Fn(&Item) -> bool,
}

/// A run's one rehearsal, which comes before its first task.
#[derive(Default)]
pub struct Rehearsed {
    /// The work ahead, as it was when the run began.
    ahead: Mutex<Vec<Unit>>,
    litter: OnceLock<Result<Vec<RepoPath>>>,
}

impl Rehearsed {
    pub fn expect(&self, ahead: Vec<Unit>) {
        *locked(&self.ahead) = ahead;
    }

    /// Rehearses unless that has been done. Returns the files that the gates write and git does not ignore.
    pub fn litter(&self, tools: Tools) -> Result<&[RepoPath]> {
        let rehearse = || {
            let rehearsal = Rehearsal {
                base: tools.base,
                prover: &tools.lane.prover,
                commit: tools.base.tip()?,
                units: &std::mem::take(&mut *locked(&self.ahead)),
                is_wanted: &|task| tools.options.includes(task.id),
            };
            let workspace = tools.lane.prover.workspace(None)?;
            let litter = rehearsal.run(&workspace, &mut |_, result| result.map(drop));
            litter.map_err(|error| error.at("no task was started"))
        };
        self.litter.get_or_init(rehearse).as_deref().map_err(Error::clone)
    }
}

/// Hears of each step by its name, and says whether the rehearsal goes on after a failure.
pub type Audience<'a> = &'a mut dyn FnMut(&'static str, Result<String>) -> Result<()>;

impl Rehearsal<'_> {
    /// Returns the files that the gates wrote and that git does not ignore.
    pub fn run(&self, workspace: &Workspace, tell: Audience) -> Result<Vec<RepoPath>> {
        let mut tell = |name, result: Result<String>| match result {
            Err(error) if error.exit == Exit::Interrupted => Err(error),
            result => tell(name, result),
        };
        let mut litter = Vec::new();
        let setup = self.set_up(workspace);
        let is_ready = setup.is_ok();
        tell("setup", setup)?;
        if is_ready {
            if !self.prover.workspaces.config.gates.is_empty() {
                tell("gates", self.run_gates(workspace))?;
                litter = workspace.written()?;
            }
            tell("verify", self.start_verifies(workspace))?;
            tell("hooks", self.run_hooks(workspace))?;
        }
        if self.base.upstream.is_some() {
            tell(
                "push",
                self.base.try_push().map(|()| "git can push, as far as a dry run shows".into()),
            )?;
        }
        Ok(litter)
    }

    fn set_up(&self, workspace: &Workspace) -> Result<String> {
        let workspaces = &self.prover.workspaces;
        workspace.prepare(self.commit, self.commit, self.commit, crate::workspace::Setup::IfDue)?;
        let mut done: Vec<String> =
            workspace.setup_steps().iter().map(|step| markdown::code(&step.run)).collect();
        if workspace.project_dir().join(".venv").is_dir() {
            done.insert(0, "a .venv of its own".into());
        }
        done.extend(
            workspaces
                .siblings()?
                .iter()
                .map(|sibling| format!("a link to {sibling}, outside the repository")),
        );
        Ok(if done.is_empty() {
            "a workspace needs none".into()
        } else {
            format!("a workspace gets {}", text::commas(done))
        })
    }

    /// Agents cannot be asked to keep gates green that are red without them.
    fn run_gates(&self, workspace: &Workspace) -> Result<String> {
        let all = &self.prover.workspaces.config.gates;
        for gate in all {
            if let Some(word) = gates::never_ends(&workspace.project_dir(), gate) {
                let message = format!(
                    "the gate {} would watch for changes and never end ({word})",
                    markdown::code(&gate.run)
                );
                return Err(Error::input("gate-never-ends", message)
                    .hint("give `gates` in .pm/config.yaml a command that runs once, as with --watchAll=false or --run"));
            }
        }
        // A gate with `when` runs if a scope ahead names one of its paths.
        let ahead: Vec<String> = self.tasks().flat_map(|task| task.facts.scope.clone()).collect();
        let checks = Check::gates(workspace.item, all, Some(&ahead))?;
        let plan = Plan {
            commit: self.commit,
            base: self.commit,
            checks: &checks,
            start: Start::Remembered,
        };
        let run = self.prover.check_in(workspace, plan)?;
        if let Some(failure) = run.failures().next() {
            let message = format!(
                "on a clean checkout of {}, {}",
                self.base.name(),
                failure.outcome.describe()
            );
            return Err(Error::refused("gates-red", message).hint(advice_for(&failure.outcome)));
        }
        let passed = run.results().iter().filter(|result| result.check.role == Role::Gate);
        let passed: Vec<String> = passed
            .map(|it| {
                format!(
                    "{} ({})",
                    markdown::code(&it.check.step.run),
                    text::duration(it.outcome.took)
                )
            })
            .collect();
        Ok(if passed.is_empty() {
            "each runs only when its paths change".into()
        } else {
            format!("passed: {}", text::commas(passed))
        })
    }

    fn tasks(&self) -> impl Iterator<Item = &Item> {
        let open = self.units.iter().flat_map(Unit::open_work);
        open.filter(|task| task.facts.task_type != TaskType::Manual && (self.is_wanted)(task))
    }

    fn start_verifies(&self, workspace: &Workspace) -> Result<String> {
        let tasks: Vec<&Item> = self.tasks().collect();
        let globs: Vec<String> = tasks.iter().flat_map(|task| task.facts.scope.clone()).collect();
        let scopes = Scope::new(&globs)?;
        let may_write_anything =
            tasks.iter().any(|task| task.facts.scope.is_empty() && task.facts.closing.is_none());
        let may_install = globs.iter().any(|glob| installs::describes_dependencies(glob));
        let runner = workspace.runner()?;
        let (mut found, mut missing) = (BTreeSet::new(), Vec::new());
        for task in &tasks {
            for command in &task.facts.verify {
                let Some(program) = first_program(command) else { continue };
                let is_path = program.contains('/');
                let may_appear = if is_path {
                    !program.starts_with('/') && (may_write_anything || scopes.matches(&program))
                } else {
                    may_install
                };
                if may_appear || found.contains(&program) {
                    continue;
                }
                let ask = Step::new(format!("command -v -- '{}'", program.replace('\'', "")));
                if runner.run_once(Purpose::Tool, &ask)?.passed {
                    found.insert(program);
                } else {
                    missing.push(format!(
                        "{}: {} (no `{program}`)",
                        task.id,
                        markdown::code(&text::one_line(command))
                    ));
                }
            }
        }
        if missing.is_empty() {
            return Ok(format!("the checks of {} can start", text::count(tasks.len(), "task")));
        }
        let message = format!(
            "a `verify` cannot start, and no task can change that:\n{}",
            missing.join("\n")
        );
        Err(Error::input("verify-cannot-start", message)
            .hint("it must be a shell command: install its program, or run `pmb pm set ID verify COMMAND`"))
    }

    /// No agent can fix a hook that fails on no change, or a subject that the hooks refuse.
    fn run_hooks(&self, workspace: &Workspace) -> Result<String> {
        let (source, config) = (&self.prover.workspaces.source, &self.prover.workspaces.config);
        if !source.has_commit_hooks()? {
            return Ok("there is no commit hook".into());
        }
        let items = self.tasks().chain(self.units.iter().map(|unit| &unit.item));
        let mut subjects = items
            .take(MOST_SUBJECTS)
            .map(|item| subject::subject(config, item))
            .collect::<Result<Vec<_>>>()?;
        subjects.dedup();
        if subjects.is_empty() {
            subjects.push(subject::render(config, "w1/m1", "Try a commit")?);
        }
        workspace.check_out(self.commit, self.commit)?;
        for subject in &subjects {
            if let Some(refusal) = workspace.try_message(subject)? {
                return Err(subject_refused(subject, &refusal));
            }
        }
        let tree = source.repo.tree_id(self.commit)?;
        let mut refusal = workspace.run_commit_hooks(self.commit, tree, &subjects[0])?.refusal;
        // Some hooks want something to look at, so the last commit is made again for them.
        if refusal.is_some()
            && let Some(parent) = source.repo.first_parent(self.commit)?
        {
            workspace.check_out(parent, tree)?;
            refusal = workspace.run_commit_hooks(parent, tree, &subjects[0])?.refusal.and(refusal);
        }
        if let Some(refusal) = refusal {
            let message =
                format!("your hooks refuse even a commit that changes nothing:\n{}", refusal.tail);
            return Err(Error::input("cannot-commit", message)
                .hint("fix the hook; if it works in your checkout, it needs something that is not committed: see `setup` and `copy`"));
        }
        Ok(format!("they accept {}", text::count(subjects.len(), "commit subject")))
    }
}

pub fn subject_refused(subject: &str, refusal: &Outcome) -> Error {
    Error::input(
        "cannot-commit",
        format!("your hooks refuse the subject `{subject}`:\n{}", refusal.tail),
    )
    .hint("set `commit_template` in .pm/config.yaml to a form that they take")
}

/// The loop commits the board, so git must not ignore it.
pub fn require_tracked_board(project: &Project) -> Result<()> {
    let repo = project.require_repo()?;
    let board = project.board_path();
    let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"];
    let args: Vec<RepoPath> =
        list.iter().map(RepoPath::new).chain([RepoPath::new(&board).pathspec()]).collect();
    let is_item = |file: &&RepoPath| {
        let within = file.text().get(board.len() + 1..).map(crate::board::Place::of);
        within.flatten().is_some()
    };
    match repo.git().paths(&args)?.iter().find(is_item) {
        Some(file) => Err(Error::input(
            "board-ignored",
            format!("git ignores the board's file {file}"),
        )
        .hint(format!(
            "the board must be committed; `git check-ignore -v {file}` shows the rule to remove"
        ))),
        None => Ok(()),
    }
}

/// The program that a command is sure to start first, if its words tell.
fn first_program(command: &str) -> Option<String> {
    let calls = shell::calls(command);
    let call = calls.iter().find(|call| call.program() != "cd")?;
    let program = call.words.first()?;
    let is_elsewhere = program.contains('/') && calls.first() != Some(call);
    let is_defined = command.contains(&format!("{program}()")) || command.contains("PATH=");
    (!is_elsewhere && !is_defined && !program.contains(['$', '`', '~', '*']))
        .then(|| program.clone())
}

fn advice_for(failure: &Outcome) -> &'static str {
    if failure.end == End::TimedOut {
        "if it waits for changes or for input, give `gates` a command that ends; if it is only slow, raise `limits.verify_time`"
    } else if failure.tail.contains("../") {
        "fix that first; if it needs a folder outside the repository, name that under `siblings` in .pm/config.yaml"
    } else {
        "fix that first; if it passes in your own checkout, it needs something that is not committed: see `setup` and `copy`"
    }
}
