//! Reviewing a change to the board: which two versions are meant, and running the checks of what is newly done.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Project;
use crate::check::{Problem, Severity};
use crate::config::{self, Config, Step};
use crate::diff::{self, BoardDiff, Recheck};
use crate::error::{Error, IoContext, Result};
use crate::git::{Oid, Repo};
use crate::tree::{self, Empty, Overlay, Tree, path};
use crate::verify::{self, Checker, Outcome};

/// The code of the flag for a check that fails when it is run again.
pub const RECHECK_FAILED: &str = "recheck-failed";

/// Two versions of the project.
#[derive(Debug, Clone, Copy)]
pub struct Range {
    /// `None` before the first commit.
    pub(crate) before: Option<Oid>,
    /// `None` for the working tree.
    pub(crate) after: Option<Oid>,
}

impl Project {
    /// Reads nothing, `REV`, `A..B` or `A...B` as `git diff` does.
    pub fn range(&self, given: Option<&str>) -> Result<Range> {
        let repo = self.require_repo()?;
        let Some(given) = given else { return Ok(Range { before: repo.tip("HEAD"), after: None }) };
        let commit = |name: &str| repo.resolve(if name.is_empty() { "HEAD" } else { name });
        let Some((from, to)) = given.split_once("...").or_else(|| given.split_once("..")) else {
            return Ok(Range { before: Some(commit(given)?), after: None });
        };
        let (mut before, after) = (commit(from)?, commit(to)?);
        if given.contains("...") {
            before = repo.merge_base(before, after).ok_or_else(|| {
                Error::input("bad-revision", format!("the two sides of `{given}` have no commit in common"))
                    .hint("a shallow clone may need `git fetch --unshallow`; `A..B` compares them directly")
            })?;
        }
        Ok(Range { before: Some(before), after: Some(after) })
    }

    /// The board as a commit has it; before the first commit it is empty.
    fn tree_or_empty(&self, commit: Option<Oid>) -> Result<Box<dyn Tree>> {
        Ok(match commit {
            Some(commit) => Box::new(self.tree_at(commit)?),
            None => Box::new(Empty),
        })
    }

    /// Runs no command.
    pub fn diff(&self, range: Range) -> Result<BoardDiff> {
        let before = self.tree_or_empty(range.before)?;
        if let Some(after) = range.after {
            return diff::compare(before.as_ref(), &self.tree_at(after)?);
        }
        let head = self.tree_or_empty(self.require_repo()?.tip("HEAD"))?;
        self.store.read(|folder| {
            // The index knows which files are as committed, so those are never read.
            let mut working = Overlay::new(head.as_ref());
            for file in self.uncommitted_board_files()? {
                match folder.read(&file) {
                    Ok(Some(bytes)) => working.write(&file, bytes),
                    Ok(None) => working.remove(&file),
                    Err(_) if crate::board::Place::of(&file).is_none() => working.write(&file, ""),
                    Err(error) => return Err(error),
                }
            }
            diff::compare(before.as_ref(), &working)
        })
    }

    fn uncommitted_board_files(&self) -> Result<Vec<String>> {
        let (board, repository) = (self.board_path(), self.require_repo()?.raw());
        let mut options = git2::StatusOptions::new();
        options
            .pathspec(&board)?
            .disable_pathspec_match(true)
            .include_untracked(true)
            .recurse_untracked_dirs(true);
        let statuses = repository.statuses(Some(&mut options))?;
        let within = |entry: git2::StatusEntry| {
            let file = path::below(str::from_utf8(entry.path_bytes()).ok()?, &board)?
                .trim_start_matches('/');
            path::is_inside(file).then(|| file.to_owned())
        };
        Ok(statuses.iter().filter_map(within).collect())
    }

    /// Runs the checks of all that is newly done, and the gates, in a throwaway worktree. `starting` hears of each command.
    ///
    /// Checks and gates that the change itself removed run too, so that it cannot pass by asking for less.
    pub fn recheck(
        &self,
        range: Range,
        diff: &mut BoardDiff,
        starting: &dyn Fn(&str),
    ) -> Result<()> {
        if !diff.changes.iter().any(diff::Change::is_newly_done) {
            return Ok(());
        }
        crate::process::watch_interrupts();
        let repo = self.require_repo()?;
        let scratch = Scratch::of(repo, range.after)?;
        let config = Self::config_in(&self.tree_at(scratch.tree)?)?;
        let earlier =
            Self::config_in(self.tree_or_empty(range.before)?.as_ref()).unwrap_or_default();
        let dir = scratch.root.join(self.prefix());
        self.copy_ignored_files(&earlier, &dir)?;

        let (checker, mut outcomes) = (Checker::new(dir, &config.limits), HashMap::new());
        let mut failure = |step: &Step| -> Result<Option<Outcome>> {
            let key = (step.run.clone(), step.dir.clone());
            if !outcomes.contains_key(&key) {
                starting(&step.run);
                outcomes.insert(key.clone(), checker.run(step)?);
            }
            Ok(outcomes.get(&key).filter(|outcome| !outcome.passed).cloned())
        };
        let settings = tree::shown(config::FILE);
        let mut failures = Vec::new();
        for step in &config.setup {
            if let Some(outcome) = failure(step)? {
                diff.problems.insert(
                    0,
                    failed(
                        None,
                        &settings,
                        "nothing could be rechecked, since the setup",
                        &outcome,
                    ),
                );
                return Ok(());
            }
        }
        for change in diff.changes.iter_mut().filter(|change| change.is_newly_done()) {
            let known = failures.len();
            for command in &change.checks {
                let subject = format!("{} is done, but its check", change.id);
                failures.extend(
                    failure(&Step::new(command))?
                        .map(|it| failed(Some(change.id), &change.path, &subject, &it)),
                );
            }
            change.recheck = match (change.checks.is_empty(), failures.len() > known) {
                (true, _) => (change.change == diff::What::Done).then_some(Recheck::Recorded),
                (false, true) => Some(Recheck::Failed),
                (false, false) => Some(Recheck::Rechecked),
            };
        }
        let changed = self.changed_paths(range.before, scratch.tree)?;
        for gate in config
            .gates
            .iter()
            .chain(earlier.gates.iter().filter(|gate| !config.gates.contains(gate)))
        {
            if verify::applies(gate, &changed)? {
                failures.extend(
                    failure(gate)?.map(|outcome| failed(None, &settings, "the gate", &outcome)),
                );
            }
        }
        diff.problems.splice(0..0, failures);
        Ok(())
    }

    /// The list is the earlier version's, so that a change cannot ask for more of the reviewer's files.
    fn copy_ignored_files(&self, config: &Config, to: &Path) -> Result<()> {
        for name in
            config.copy.iter().filter(|name| path::is_inside(name) && self.dir.join(name).is_file())
        {
            let target = to.join(name);
            let is_plain = target
                .ancestors()
                .take_while(|above| *above != to)
                .all(|above| !above.is_symlink());
            if is_plain && !target.exists() {
                let made = std::fs::create_dir_all(target.parent().unwrap_or(to));
                made.and_then(|()| std::fs::copy(self.dir.join(name), &target))
                    .or_cannot("copy", name)?;
            }
        }
        Ok(())
    }

    /// From the project folder.
    fn changed_paths(&self, before: Option<Oid>, after: Oid) -> Result<Vec<String>> {
        let (repo, prefix) = (self.require_repo()?, self.prefix());
        let after = repo.tree(after, &prefix);
        before.map_or_else(
            || after.files(""),
            |before| tree::changed(&repo.tree(before, &prefix), &after),
        )
    }
}

fn failed(id: Option<crate::board::Id>, path: &str, subject: &str, outcome: &Outcome) -> Problem {
    let message =
        format!("{subject} {} fails ({})", crate::markdown::code(&outcome.command), outcome.end);
    let hint = Some(outcome.tail.clone()).filter(|tail| !tail.is_empty());
    Problem { hint, ..diff::flag(RECHECK_FAILED, Severity::Error, id, path.to_owned(), message) }
}

/// A worktree in the temporary folder, which goes when this does.
struct Scratch<'a> {
    repo: &'a Repo,
    root: PathBuf,
    tree: Oid,
    _folder: tempfile::TempDir,
}

impl<'a> Scratch<'a> {
    /// Of a commit, or else of the working tree as `git add -A` would stage it.
    fn of(repo: &'a Repo, commit: Option<Oid>) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("pmb-verify-")
            .tempdir()
            .or_cannot("create", "a temporary folder")?;
        let start = commit.map_or_else(|| repo.resolve("HEAD"), Ok)?;
        let tree = match commit {
            Some(commit) => commit,
            None => {
                let git = repo.git().env("GIT_INDEX_FILE", folder.path().join("index"));
                git.run(&["read-tree", "HEAD"]).and_then(|_| git.run(&["add", "-A"]))?;
                repo.object(&git.run(&["write-tree"])?)?
            }
        };
        let scratch = Self { repo, root: folder.path().join("tree"), tree, _folder: folder };
        let root = scratch.root.to_string_lossy();
        repo.git().run(&[
            "worktree",
            "add",
            "--quiet",
            "--detach",
            "--no-checkout",
            &root,
            &start.to_string(),
        ])?;
        let git = crate::git::Git::new(&scratch.root);
        git.run(&[
            "read-tree",
            "--reset",
            "-u",
            "--no-sparse-checkout",
            "--no-recurse-submodules",
            &tree.to_string(),
        ])?;
        if repo.entry(tree, ".gitmodules").is_some() {
            git.run(&["submodule", "--quiet", "update", "--init", "--recursive"])?;
        }
        Ok(scratch)
    }
}

impl Drop for Scratch<'_> {
    /// Not through `git`, which is not started after an interruption.
    fn drop(&mut self) {
        let repository = self.repo.raw();
        let is_ours = |worktree: &git2::Worktree| {
            worktree.path().parent().map(Path::file_name) == self.root.parent().map(Path::file_name)
        };
        let names = repository.worktrees();
        let all =
            names.iter().flatten().flatten().filter_map(|name| repository.find_worktree(name).ok());
        for worktree in all.filter(is_ours) {
            let _ =
                worktree.prune(Some(git2::WorktreePruneOptions::new().valid(true).locked(true)));
        }
    }
}
