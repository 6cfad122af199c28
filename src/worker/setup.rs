//! Making a worktree ready: its files, the `copy` files, and `setup` when that is needed.

use std::fs;

use super::checks::Failed;
use super::session::Session;
use crate::board::Id;
use crate::config::Step;
use crate::error::{Error, IoContext, Result};
use crate::git::Oid;
use crate::process::End;
use crate::scope::Scope;
use crate::ship::Worktree;
use crate::tree::path;
use crate::verify::Outcome;
use crate::{text, verify};

/// Names the setup that last ran in a worktree, and the tree that it ran on.
const MEMO: &str = "pmb-setup";

/// The files that say what a project depends on.
const MANIFESTS: [&str; 20] = [
    "package.json",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "bun.lockb",
    "pnpm-lock.yaml",
    "pnpm-workspace.yaml",
    "Cargo.toml",
    "go.mod",
    "go.sum",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "Pipfile",
    "Gemfile",
    "composer.json",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "mix.exs",
    "Makefile",
];

impl Session<'_> {
    /// Lays `tree` on `commit` in a worktree, ready to work in. Gives the setup command that failed, if one did.
    pub fn prepare(
        &self,
        worktree: &Worktree,
        id: Id,
        commit: Oid,
        tree: Oid,
    ) -> Result<Option<Failed>> {
        if let Err(error) = worktree.lay(commit, tree) {
            // A submodule's commit that exists nowhere is the fault of the change that names it.
            if !error.message.contains(" submodule") {
                return Err(error);
            }
            let outcome = Outcome {
                command: "git submodule update".into(),
                end: End::Exited(1),
                passed: false,
                tail: error.message,
                took: Default::default(),
            };
            return Ok(Some(Failed { id, outcome }));
        }
        self.copy_files(worktree, tree)?;
        let steps = &self.config.setup;
        if steps.is_empty() {
            return Ok(None);
        }
        let version = text::digest(format!("{steps:?}"));
        let last = worktree
            .memo(MEMO)
            .and_then(|memo| self.repo.object(memo.strip_prefix(&version)?).ok());
        let changed = last.map(|last| self.changed_here(last, tree)).transpose()?;
        let mut due = Vec::new();
        for step in steps {
            due.extend(
                changed
                    .as_deref()
                    .map_or(Ok(true), |changed| is_due(step, changed))?
                    .then_some(step),
            );
        }
        if due.is_empty() {
            return Ok(None);
        }
        worktree.set_memo(MEMO, None)?;
        if last.is_none() {
            // What a setup that failed or was killed left here must not pass for a check's leftover.
            worktree.wipe(tree)?;
        }
        let there_before = worktree.untracked()?;
        for step in due {
            if let Some(failed) = self.run_step(worktree, id, step, false)? {
                return Ok(Some(failed));
            }
        }
        // What setup made is no agent's work and no check's leftover; what it changed in tracked files is undone.
        worktree.keep_local(
            worktree.untracked()?.into_iter().filter(|path| !there_before.contains(path)),
        )?;
        worktree.lay(commit, tree)?;
        worktree
            .set_memo(MEMO, Some(&format!("{version} {}", self.repo.tree_id(tree)?)))
            .map(|()| None)
    }

    /// As [`Session::prepare`], for a tree that nobody is to blame for, so that a failure stops the run.
    pub fn prepare_or_stop(
        &self,
        worktree: &Worktree,
        id: Id,
        commit: Oid,
        tree: Oid,
    ) -> Result<()> {
        match self.prepare(worktree, id, commit, tree)? {
            Some(failed) => Err(Error::refused("setup-failed", failed.describe())
                .hint("mend `setup` in .pm/config.yaml, then run the same command")),
            None => Ok(()),
        }
    }

    fn copy_files(&self, worktree: &Worktree, tree: Oid) -> Result<()> {
        let mut copied = Vec::new();
        for name in self.copied_files()? {
            let in_repository = path::join(&self.project.prefix(), &name);
            let (source, target) =
                (self.project.dir.join(&name), worktree.project_dir().join(&name));
            let folder = target.parent().unwrap_or(&target);
            // A tracked file is the commit's own, and a link that an agent left must not lead the copy elsewhere.
            if self.repo.entry(tree, &in_repository).is_some()
                || folder
                    .ancestors()
                    .take_while(|above| *above != worktree.root)
                    .any(|above| above.is_symlink())
            {
                continue;
            }
            let _ = fs::remove_file(&target);
            fs::create_dir_all(folder)
                .and_then(|()| fs::copy(&source, &target))
                .or_cannot("copy", &source)?;
            copied.push(in_repository);
        }
        if copied.is_empty() { Ok(()) } else { worktree.keep_local(copied) }
    }

    /// The files of the checkout that `copy` names, from the project folder.
    pub fn copied_files(&self) -> Result<Vec<String>> {
        let mut files = Vec::new();
        for pattern in &self.config.copy {
            let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
            if !path::is_inside(pattern) {
                return Err(Error::input(
                    "bad-config",
                    format!("`copy` names {pattern}, which is outside the project"),
                )
                .hint("give paths from the project folder"));
            }
            let scope = Scope::new(&[pattern.to_owned()])?;
            let start = super::brief::fixed_part(pattern);
            let depth = if start == pattern || pattern.contains("**") {
                usize::MAX
            } else {
                pattern.split('/').count()
            };
            let walk = walkdir::WalkDir::new(self.project.dir.join(start))
                .max_depth(depth)
                .into_iter()
                .filter_entry(|entry| entry.file_name() != ".git");
            let found = walk.flatten().filter(|entry| entry.path().is_file()).filter_map(|entry| {
                Some(
                    entry
                        .path()
                        .strip_prefix(&self.project.dir)
                        .ok()?
                        .to_str()?
                        .trim_end_matches('/')
                        .to_owned(),
                )
            });
            files.extend(found.filter(|file| scope.matches(file)));
        }
        Ok(files)
    }
}

/// Without `when`, a step runs again when a manifest, a lock file or a file that it names has changed.
fn is_due(step: &Step, changed: &[String]) -> Result<bool> {
    if !step.when.is_empty() {
        return verify::applies(step, changed);
    }
    let matters = |name: &str| {
        MANIFESTS.contains(&name)
            || name.ends_with(".lock")
            || name.starts_with("requirements")
            || step.run.contains(name)
    };
    Ok(changed.iter().any(|file| matters(path::name(file))))
}
