//! The user's commit hooks, run in a workspace.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Kind, Source, Workspace, files};
use crate::error::{Error, IoContext, Result};
use crate::git::{CommitId, Git, Repo, TreeId};
use crate::process::{End, Purpose, Spawn};
use crate::verify::Outcome;

/// The hooks that can change or refuse a commit.
const COMMIT_HOOKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];

/// How often a commit is tried while its hooks keep fixing files.
const TRIES: usize = 3;

/// What the hooks made of a commit.
#[derive(Debug)]
pub struct Hooked {
    /// With their fixes.
    pub tree: TreeId,
    pub message: String,
    /// Their last run, if they refused the commit.
    pub refusal: Option<Outcome>,
}

impl Source {
    /// The folder of the user's hooks. A relative one is from the top of the working tree.
    pub(super) fn hooks_folder(&self) -> Result<PathBuf> {
        let configured = self.repo.settings()?.path("core.hookspath");
        Ok(configured.unwrap_or_else(|| self.repo.common_dir.join("hooks")))
    }

    fn commit_hooks(&self) -> Result<Vec<&'static str>> {
        let folder = self.repo.root.join(self.hooks_folder()?);
        let is_executable = |name: &&str| {
            folder.join(name).metadata().is_ok_and(|hook| hook.permissions().mode() & 0o111 != 0)
        };
        Ok(COMMIT_HOOKS.into_iter().filter(is_executable).collect())
    }

    pub fn has_commit_hooks(&self) -> Result<bool> {
        let settings = self.repo.settings()?.all();
        let is_configured =
            settings.iter().any(|it| it.key.starts_with("hook.") && it.key.ends_with(".event"));
        Ok(is_configured || !self.commit_hooks()?.is_empty())
    }
}

impl Workspace<'_> {
    /// Writes scripts that call the user's hooks. If git ran those from their own folder, a hook
    /// manager that `setup` installs would overwrite them.
    pub(super) fn write_hooks(&self, folder: &Path) -> Result<()> {
        let source = &self.all.source;
        // An agent's own commits are thrown away, and it would be blamed for what hooks do to its files.
        if self.kind == Kind::Agent {
            return Ok(());
        }
        let theirs = source.hooks_folder()?;
        for name in source.commit_hooks()? {
            // A link to a script of the project leads to the workspace's own.
            let hook = source.repo.root.join(&theirs).join(name);
            let script = hook
                .canonicalize()
                .ok()
                .filter(|real| hook.is_symlink() && !real.starts_with(&source.repo.common_dir));
            if let Some(own) = script
                .map(|real| self.counterpart(&real))
                .filter(|own| own.starts_with(&self.root) && own.is_file())
            {
                std::os::unix::fs::symlink(own, folder.join(name)).or_cannot("create", folder)?;
                continue;
            }
            // Hook managers keep theirs in an ignored folder, which only the checkout may have.
            let [here, there] = [&self.root, &source.repo.root]
                .map(|top| files::quoted(&top.join(&theirs).join(name)));
            let mut script = format!("exec {there} \"$@\"");
            if theirs.is_relative() && !theirs.starts_with(".git") {
                script = format!("[ -x {here} ] && exec {here} \"$@\"\n{script}");
            }
            files::write_script(&folder.join(name), &script)?;
        }
        Ok(())
    }

    /// Commits `tree`, which is checked out on `parent`, as a person would: if the hooks fix files
    /// and then refuse, it takes their fixes and tries again. The commit itself stays here.
    pub fn run_commit_hooks(
        &self,
        parent: CommitId,
        mut tree: TreeId,
        message: &str,
    ) -> Result<Hooked> {
        let git = Git::new(&self.root);
        let commit = [
            "commit",
            "--quiet",
            "--allow-empty",
            "--no-gpg-sign",
            "--cleanup=whitespace",
            "--file=-",
        ];
        let mut tries = 0;
        loop {
            tries += 1;
            let outcome = self.run_hook(git.input(message).spawn(&commit))?;
            // Git exits 1 for a hook's refusal, and 128 for trouble of its own.
            if outcome.end == End::Exited(128) {
                return Err(Error::refused(
                    "git",
                    format!("`git commit` failed: {}", outcome.tail),
                ));
            }
            let before = tree.to_string();
            let mut compare =
                vec!["diff", "--name-only", "-z", "--no-renames", "--ignore-submodules", &before];
            if outcome.passed {
                compare.push("HEAD");
            }
            let fixed = git.paths(&compare)?;
            if !fixed.is_empty() {
                tree = self.with_files(tree, &fixed)?;
            }
            if outcome.passed {
                let own = Repo::open(&self.root)?;
                let message = own.commit(own.resolve("HEAD")?)?.message;
                return Ok(Hooked { tree, message, refusal: None });
            }
            if fixed.is_empty() || tries == TRIES {
                return Ok(Hooked { tree, message: message.to_owned(), refusal: Some(outcome) });
            }
            self.check_out(parent, tree)?;
        }
    }

    /// Puts only a message before the hooks. Returns the run of one that refuses it.
    pub fn try_message(&self, message: &str) -> Result<Option<Outcome>> {
        let file = self.root.join(".git/COMMIT_EDITMSG");
        files::write(&file, format!("{message}\n"))?;
        let git = Git::new(&self.root);
        let run = ["hook", "run", "--ignore-missing"];
        for hook in [
            &["prepare-commit-msg", "--", ".git/COMMIT_EDITMSG", "message"][..],
            &["commit-msg", "--", ".git/COMMIT_EDITMSG"],
        ] {
            let outcome = self.run_hook(git.spawn(&[&run, hook].concat()))?;
            if !outcome.passed {
                return Ok(Some(outcome));
            }
        }
        Ok(None)
    }

    fn run_hook(&self, git: Spawn) -> Result<Outcome> {
        let mut runner = self.runner()?;
        runner.launcher.dir.clone_from(&self.root);
        // A limit that suits quick checks must not cut off git itself.
        runner.deadline = runner.deadline.max(std::time::Duration::from_secs(10));
        runner.run_program(Purpose::Hook, "git commit", git)
    }
}
