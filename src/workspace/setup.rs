//! Making a workspace ready to work in: its submodules, the `copy` files, and `setup`.

use std::sync::{LazyLock, PoisonError};

use regex::RegexSet;

use super::{Record, Workspace, installs};
use crate::config::Step;
use crate::error::{Error, Result};
use crate::git::{CommitId, TreeId, Treeish};
use crate::process::{End, Purpose};
use crate::text;
use crate::tree::path;
use crate::verify::{self, Outcome, Phase, Progress};

/// When `setup` runs in a workspace where it has run before.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setup {
    /// If what it depends on has changed.
    IfDue,
    /// The project's own commands also run if any code has changed.
    IfStale,
    /// What is installed stays as it is.
    Kept,
}

/// A step of the setup that did not pass.
struct Failure {
    outcome: Outcome,
    is_inferred: bool,
}

impl Workspace<'_> {
    /// Checks out `tree` on `commit` and sets it up. `base` is the code without the change.
    ///
    /// Returns the step that the change broke, if it broke one. A step that fails on `base` too is
    /// nobody's fault: one that pmb inferred is left out from then on, unless the checkout shows
    /// that it is needed. Any other is an error.
    pub fn prepare(
        &self,
        commit: CommitId,
        tree: impl Into<Treeish>,
        base: CommitId,
        when: Setup,
    ) -> Result<Option<Outcome>> {
        let source = &self.all.source;
        let tree = source.repo.tree_id(tree)?;
        while let Some(Failure { outcome, is_inferred }) = self.set_up(commit, tree, when)? {
            let mut is_blameless = source.code(tree)? == source.code(base)?;
            if !is_blameless && !is_network_failure(&outcome.tail) {
                let on_base = self.set_up(base, source.repo.tree_id(base)?, Setup::IfDue)?;
                is_blameless =
                    on_base.is_some_and(|failure| failure.outcome.command == outcome.command);
                if !is_blameless {
                    self.check_out(commit, tree)?;
                    return Ok(Some(outcome));
                }
            }
            let is_needed = installs::installs_node(&outcome.command)
                && source.project_dir().join("node_modules").is_dir();
            if !is_inferred || !is_blameless || is_needed {
                return Err(Error::refused("setup-failed", outcome.describe())
                    .hint("no change is to blame; fix that, or `setup` in .pm/config.yaml, and run the same command"));
            }
            self.all.notice(format!(
                "going on without a step that pmb inferred: {}",
                outcome.describe()
            ));
            self.all.skipped.lock().unwrap_or_else(PoisonError::into_inner).insert(outcome.command);
        }
        Ok(None)
    }

    /// Whether the project's own `setup` last ran on other code, so that what it made may be out of date.
    pub fn is_setup_stale(&self, tree: impl Into<Treeish>) -> Result<bool> {
        let source = &self.all.source;
        if self.all.config.setup.iter().all(|step| installs::only_installs(&step.run)) {
            return Ok(false);
        }
        match self.last_setup()? {
            Some((_, last)) => Ok(source.code(last)? != source.code(tree)?),
            None => Ok(false),
        }
    }

    /// The commands that set it up: those that pmb infers from its files, and then the project's own.
    pub fn setup_steps(&self) -> Vec<Step> {
        let mut steps = installs::inferred(&self.root, &self.project_dir(), &self.all.config);
        let skipped = self.all.skipped.lock().unwrap_or_else(PoisonError::into_inner);
        steps.retain(|step| !skipped.contains(&step.run));
        steps.extend_from_slice(&self.all.config.setup);
        steps
    }

    /// The digest of the steps that last ran, and the tree that they ran on.
    fn last_setup(&self) -> Result<Option<(String, TreeId)>> {
        let record = self.read_text(Record::Setup)?;
        let Some((version, tree)) = record.split_once(' ') else { return Ok(None) };
        Ok(self.all.source.repo.find_tree(tree)?.map(|tree| (version.to_owned(), tree)))
    }

    fn set_up(&self, commit: CommitId, tree: TreeId, when: Setup) -> Result<Option<Failure>> {
        let config = &self.all.config;
        let version = text::digest(format!("{:?} {:?}", config.setup, self.all.source.repo.root));
        if self.last_setup()?.is_none_or(|(last, _)| last != version)
            || !self.has_what_was_installed()?
        {
            // What a setup that failed or was killed left here must not pass for its result.
            self.empty()?;
        }
        if let Some(failure) = self.check_out_whole(commit, tree)? {
            return Ok(Some(failure));
        }
        let last = self.last_setup()?.map(|(_, last)| last);
        if last.is_some() && when == Setup::Kept {
            return Ok(None);
        }
        let changed = last.map(|last| self.all.source.changed(last, tree)).transpose()?;
        let changed: Option<Vec<String>> =
            changed.map(|files| files.iter().map(|file| self.all.source.relative(file)).collect());
        let is_stale = when == Setup::IfStale && self.is_setup_stale(tree)?;

        let mut due = Vec::new();
        for step in self.setup_steps() {
            let is_inferred = !config.setup.contains(&step);
            if (is_stale && !is_inferred) || is_due(&step, changed.as_deref())? {
                due.push((step, is_inferred));
            }
        }
        // Only a new workspace or a new manifest can call for one, and looking takes time.
        let needs_venv = if last.is_none() || !due.is_empty() {
            self.folders_without_venv()
        } else {
            Vec::new()
        };
        if due.is_empty() && needs_venv.is_empty() {
            if last.is_none() {
                self.write(Record::Setup, format!("{version} {tree}"))?;
            }
            return Ok(None);
        }
        self.forget(Record::Setup)?;
        for folder in &needs_venv {
            self.make_venv(folder)?;
        }
        for (step, is_inferred) in due {
            self.all.tell(Progress::Starting(&step.run));
            let outcome = self.runner()?.run(Purpose::Setup, &step)?;
            self.all.tell(Progress::Ran {
                item: self.item,
                phase: Phase::Setup,
                outcome: &outcome,
            });
            if !outcome.passed {
                return Ok(Some(Failure { outcome, is_inferred }));
            }
        }
        // What setup made is no agent's work; what it changed in tracked files is undone.
        let made = self.status()?;
        self.keep_local(made.untracked)?;
        self.record_installed(made.ignored)?;
        self.write(Record::Setup, format!("{version} {tree}"))?;
        self.check_out(commit, tree).map(|()| None)
    }

    /// Checks out all that needs no command of the project.
    fn check_out_whole(&self, commit: CommitId, tree: TreeId) -> Result<Option<Failure>> {
        self.check_out(commit, tree)?;
        if let Some(complaint) = self.update_submodules()? {
            let outcome = Outcome::failed("git submodule update", End::Exited(1), complaint);
            return Ok(Some(Failure { outcome, is_inferred: false }));
        }
        self.link_siblings()?;
        self.copy_files(tree).map(|()| None)
    }
}

/// Without `when`, a step runs again when a manifest, a lock file or a file that it names has
/// changed. `changed` is `None` in a new workspace.
fn is_due(step: &Step, changed: Option<&[String]>) -> Result<bool> {
    let Some(changed) = changed else { return Ok(true) };
    if !step.when.is_empty() {
        return verify::applies(step, changed);
    }
    let is_named = |name: &str| {
        step.run.split(|c: char| c.is_whitespace() || "/'\"".contains(c)).any(|word| word == name)
    };
    Ok(changed
        .iter()
        .any(|file| installs::describes_dependencies(file) || is_named(path::name(file))))
}

/// Whether a package manager could not reach its registry, as against not finding a package there.
fn is_network_failure(output: &str) -> bool {
    static SIGNS: LazyLock<Result<RegexSet, regex::Error>> = LazyLock::new(|| {
        RegexSet::new([
            r"\b(ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ECONNRESET|ETIMEDOUT|ENETUNREACH|E50[0234])\b",
            r"(?i)could(n't| not) resolve host|name resolution|failed to lookup address|no such host",
            r"(?i)connection (refused|reset|timed out)|network is unreachable|spurious network error",
            r"(?i)service unavailable|bad gateway|gateway time-?out|too many requests",
        ])
    });
    SIGNS.as_ref().is_ok_and(|signs| signs.is_match(output))
}
