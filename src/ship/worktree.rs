//! pmb's own worktrees, outside the checkout. They are reused, so build caches stay warm.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::{Base, Saved};
use crate::board::Id;
use crate::error::{Error, IoContext, Result};
use crate::git::{self, Git, Oid, Repo};
use crate::project::{OWN_WORKTREE, Project};
use crate::{process, text};

/// The folder for one project's worktrees.
#[derive(Debug, Clone)]
pub struct WorktreeHome(pub PathBuf);

impl WorktreeHome {
    /// Under `$XDG_STATE_HOME/pmb`, where no tool that searches upwards finds the checkout's files.
    pub fn of(project: &Project) -> Result<Self> {
        let from_env =
            |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let state =
            from_env("XDG_STATE_HOME").or_else(|| Some(from_env("HOME")?.join(".local/state")));
        let root = &project.require_repo()?.root;
        let state =
            state.filter(|state| !state.starts_with(root)).unwrap_or_else(std::env::temp_dir);
        Ok(Self(
            state
                .join("pmb/worktrees")
                .join(text::digest(project.state_dir()?.as_os_str().as_encoded_bytes())),
        ))
    }

    /// The worktrees of one workstream's loop.
    pub fn of_workstream(&self, workstream: Id) -> Vec<PathBuf> {
        let prefix = format!("{OWN_WORKTREE}{workstream}-");
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries
            .filter(|entry| {
                entry.file_name().to_string_lossy().starts_with(&prefix) && entry.path().is_dir()
            })
            .map(|entry| entry.path())
            .collect()
    }
}

/// Worktrees of one kind for one loop. As many are made as are in use at once.
pub struct Pool<'a> {
    base: &'a Base<'a>,
    stem: PathBuf,
    in_use: Mutex<BTreeSet<usize>>,
}

impl<'a> Pool<'a> {
    pub fn new(base: &'a Base<'a>, home: &WorktreeHome, workstream: Id, kind: &str) -> Self {
        Self {
            base,
            stem: home.0.join(format!("{OWN_WORKTREE}{workstream}-{kind}")),
            in_use: Mutex::default(),
        }
    }

    pub fn take(&self) -> Result<Worktree<'_>> {
        let number = {
            let mut in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner);
            (1..).find(|number| in_use.insert(*number)).unwrap_or(1)
        };
        let mut root = self.stem.clone().into_os_string();
        root.push(format!("-{number}"));
        let worktree = Worktree {
            project: self.base.project,
            repo: self.base.repo,
            root: root.into(),
            slot: Some((&self.in_use, number)),
        };
        if worktree.admin_dir().is_none() {
            let _one_at_a_time = self.base.checkout.lock()?;
            worktree.create()?;
        }
        Ok(worktree)
    }
}

pub struct Worktree<'a> {
    project: &'a Project,
    repo: &'a Repo,
    pub root: PathBuf,
    slot: Option<(&'a Mutex<BTreeSet<usize>>, usize)>,
}

impl Drop for Worktree<'_> {
    fn drop(&mut self) {
        if let Some((in_use, number)) = self.slot {
            in_use.lock().unwrap_or_else(PoisonError::into_inner).remove(&number);
        }
    }
}

/// Names the item whose work a worktree may hold unsaved, and the commit that it started from.
const OCCUPIED: &str = "pmb-occupied";
/// Lists the untracked paths that are pmb's own doing: copied files, and what setup made.
const LOCAL_FILES: &str = "pmb-local";

impl<'a> Worktree<'a> {
    pub fn at(project: &'a Project, root: PathBuf) -> Result<Self> {
        Ok(Self { project, repo: project.require_repo()?, root, slot: None })
    }

    pub fn git(&self) -> Git {
        Git::new(&self.root)
    }

    /// The project's folder within it.
    pub fn project_dir(&self) -> PathBuf {
        self.root.join(self.project.prefix()).components().collect()
    }

    /// Its folder under `.git/worktrees`, if git still knows it.
    fn admin_dir(&self) -> Option<PathBuf> {
        let link = fs::read_to_string(self.root.join(".git")).ok()?;
        Some(self.root.join(link.strip_prefix("gitdir: ")?.trim_end()))
            .filter(|admin| admin.join("HEAD").is_file() && admin.join("commondir").is_file())
    }

    /// A small file of pmb's about this worktree. It lives and dies with it, out of an agent's sight.
    pub fn memo(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.admin_dir()?.join(name)).ok()
    }

    pub fn set_memo(&self, name: &str, text: Option<&str>) -> Result<()> {
        let Some(file) = self.admin_dir().map(|admin| admin.join(name)) else { return Ok(()) };
        match text {
            Some(text) => fs::write(&file, text).or_cannot("write", &file),
            None if file.exists() => fs::remove_file(&file).or_cannot("remove", &file),
            None => Ok(()),
        }
    }

    fn create(&self) -> Result<()> {
        if fs::remove_dir(&self.root).is_err() && self.root.exists() {
            // Git has forgotten it, so nothing in it can be saved to a ref. It is put aside instead.
            self.put_aside(&self.root)?;
        }
        let add = ["worktree", "add", "--quiet", "--detach", "--no-checkout", "--force", "--force"]
            .map(Path::new);
        self.repo.git().run(&[&add[..], &[&self.root, Path::new("HEAD")]].concat())?;
        if self.repo.setting("core.sparseCheckout").is_some_and(|value| value == "true") {
            self.git().run(&["sparse-checkout", "disable"])?;
        }
        Ok(())
    }

    /// Makes HEAD `commit` and the files `tree`. Ignored files and pmb's own stay.
    pub fn lay(&self, commit: Oid, tree: Oid) -> Result<()> {
        self.rescue()?;
        let git = self.git();
        let git_in_parallel =
            |args: &[&str]| git.run(&[&["-c", "checkout.workers=0"], args].concat());
        if self.repo.tree_id(tree)? == self.repo.tree_id(commit)? {
            self.detach(self.detached_head().unwrap_or(commit))?;
            git_in_parallel(&[
                "reset",
                "--quiet",
                "--hard",
                "--no-recurse-submodules",
                &commit.to_string(),
            ])?;
        } else {
            self.detach(commit)?;
            git_in_parallel(&[
                "read-tree",
                "--reset",
                "-u",
                "--no-recurse-submodules",
                &tree.to_string(),
            ])?;
        }
        self.clean(tree, "-ffdq")?;
        if self.repo.entry(tree, ".gitmodules").is_some() {
            self.update_submodules()
        } else {
            Ok(())
        }
    }

    fn clean(&self, tree: Oid, flags: &str) -> Result<()> {
        let kept = self
            .local_files(tree)
            .into_iter()
            .map(|path| format!("--exclude=/{}", globset::escape(&path)));
        self.git()
            .run(&["clean", flags].map(String::from).into_iter().chain(kept).collect::<Vec<_>>())
            .map(drop)
    }

    /// Removes the ignored files too, but for pmb's own.
    pub fn wipe(&self, tree: Oid) -> Result<()> {
        self.clean(tree, "-ffdxq")
    }

    /// Puts the tracked files back as HEAD has them.
    pub fn restore(&self) -> Result<()> {
        self.git().run(&["reset", "--quiet", "--hard", "--no-recurse-submodules"]).map(drop)
    }

    /// What git does not track, ignored or not. A folder stands for all that is in it.
    pub fn untracked(&self) -> Result<Vec<String>> {
        self.git().fields(&["ls-files", "-z", "--others", "--directory", "--no-empty-directory"])
    }

    /// Options for `git commit`. Hook managers keep their hooks in an ignored folder, which only the checkout has.
    pub fn hook_settings(&self) -> Vec<String> {
        let missing =
            self.repo.setting("core.hooksPath").filter(|folder| !self.root.join(folder).exists());
        let in_checkout =
            missing.map(|folder| self.repo.root.join(folder)).filter(|folder| folder.is_dir());
        in_checkout
            .into_iter()
            .flat_map(|folder| ["-c".to_owned(), format!("core.hooksPath={}", folder.display())])
            .collect()
    }

    /// Moves something out of the worktree for good, and gives where it is now.
    fn put_aside(&self, path: &Path) -> Result<PathBuf> {
        let aside = self.root.with_file_name(format!("aside-{}", process::token()));
        fs::rename(path, &aside).or_cannot("move", path).map(|()| aside)
    }

    /// No ref of this repository can hold edits within a submodule, so each edited one is moved aside whole: its path, and where it went.
    pub fn evacuate_submodules(&self, start: Oid) -> Result<Vec<(String, PathBuf)>> {
        if self.repo.entry(start, ".gitmodules").is_none() {
            return Ok(Vec::new());
        }
        let mut moved = Vec::new();
        for entry in self.git().fields(&[
            "status",
            "--porcelain=v2",
            "-z",
            "--no-renames",
            "--untracked-files=normal",
            "--ignore-submodules=none",
        ])? {
            // The third field is `S`, then `C`, `M` and `U` for another commit, edits and untracked files.
            let fields: Vec<&str> = entry.splitn(9, ' ').collect();
            if let ["1", _, state, .., path] = fields[..]
                && state.starts_with('S')
                && state.contains(['M', 'U'])
            {
                let folder = self.root.join(path);
                moved.push((path.to_owned(), self.put_aside(&folder)?));
                fs::create_dir(&folder).or_cannot("create", &folder)?;
            }
        }
        Ok(moved)
    }

    fn update_submodules(&self) -> Result<()> {
        let git = self.git();
        let update = ["submodule", "--quiet", "update", "--init", "--force", "--recursive"];
        if git.run(&update).is_err() {
            // The checkout's own copies serve where the addresses are out of reach, or are local paths that git will not clone.
            let names = git.fields(&[
                "config",
                "-z",
                "--file",
                ".gitmodules",
                "--name-only",
                "--get-regexp",
                r"^submodule\..*\.path$",
            ])?;
            for name in
                names.iter().filter_map(|key| key.strip_prefix("submodule.")?.strip_suffix(".path"))
            {
                let copy = self.repo.common_dir.join("modules").join(name);
                if copy.is_dir() {
                    let path = git.run(&[
                        "config",
                        "--file",
                        ".gitmodules",
                        &format!("submodule.{name}.path"),
                    ])?;
                    let address = format!("submodule.{name}.url={}", copy.display());
                    git.run(&[
                        "-c",
                        "protocol.file.allow=always",
                        "-c",
                        &address,
                        "submodule",
                        "--quiet",
                        "update",
                        "--force",
                        "--",
                        &git::literal(&path),
                    ])?;
                }
            }
        }
        git.run(&["submodule", "--quiet", "foreach", "--recursive", "git clean -ffdq"]).map(drop)
    }

    /// Undoes an agent's commits, branch switches and half-done merges, and leaves its files as they are.
    fn detach(&self, commit: Oid) -> Result<()> {
        let lost = || {
            Error::refused("git", format!("{} is no longer a worktree", self.root.display()))
                .hint("run the same command; it makes a new one")
        };
        let (git, admin) = (self.git(), self.admin_dir().ok_or_else(lost)?);
        // A git that outlived a killed pmb is soon done; one that was itself killed leaves its lock for good.
        let lock = admin.join("index.lock");
        (0..40)
            .take_while(|_| lock.exists())
            .for_each(|_| std::thread::sleep(Duration::from_millis(50)));
        for name in ["index.lock", "HEAD.lock"] {
            let _ = fs::remove_file(admin.join(name));
        }
        for (state, command) in [
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
        ] {
            if admin.join(state).exists() {
                git.attempt(&[command, "--quit"])?;
            }
        }
        // A branch that an agent checked out goes back to where it found it. What it committed there is still in the files.
        if let Some(branch) = self
            .memo("HEAD")
            .and_then(|head| Some(head.strip_prefix("ref: refs/heads/")?.trim().to_owned()))
        {
            let (log, arrival) =
                (self.memo("logs/HEAD").unwrap_or_default(), format!(" to {branch}"));
            let found_at = log
                .lines()
                .rfind(|line| line.contains("\tcheckout: moving") && line.ends_with(&arrival));
            if let Some(found_at) = found_at.and_then(|line| line.split(' ').nth(1)) {
                git.run(&["update-ref", &format!("refs/heads/{branch}"), found_at])?;
            }
        }
        if self.detached_head() != Some(commit) {
            git.run(&["update-ref", "--no-deref", "HEAD", &commit.to_string()])?;
        }
        Ok(())
    }

    /// Notes that an agent is about to work here, so that a later run saves what it finds.
    pub fn occupy(&self, id: Id, start: Oid) -> Result<()> {
        self.set_memo(OCCUPIED, Some(&format!("{id} {start}")))
    }

    pub fn is_occupied(&self) -> bool {
        self.memo(OCCUPIED).is_some()
    }

    /// Notes that what is here is saved, or not worth it.
    pub fn vacate(&self) -> Result<()> {
        self.set_memo(OCCUPIED, None)
    }

    /// Saves the work that a killed run left here, and gives its ref.
    pub fn rescue(&self) -> Result<Option<String>> {
        let memo = self.memo(OCCUPIED);
        let occupant = memo
            .as_ref()
            .and_then(|memo| memo.split_once(' '))
            .and_then(|(id, start)| Id::parse(id).zip(self.repo.resolve(start).ok()));
        let Some((id, start)) = occupant else { return Ok(None) };
        self.evacuate_submodules(start)?;
        let tree = self.stage(start)?;
        let unsaved = (tree != self.repo.tree_id(start)?)
            .then(|| self.repo.private_commit(tree, &[start], &format!("Unfinished work on {id}")))
            .transpose()?;
        let name = unsaved.map(|commit| Saved::of(self.project)?.keep(id, commit)).transpose()?;
        self.vacate().map(|()| name)
    }

    /// Stages all that was done since `start`, however it was committed meanwhile, and gives the tree.
    pub fn stage(&self, start: Oid) -> Result<Oid> {
        let git = self.git();
        self.detach(start)?;
        let added = git.attempt(&["add", "--all", "--ignore-errors"])?;
        if !added.end.success() || !added.stderr.is_empty() {
            // Project generators run `git init`. Without that `.git`, their files are work like any other.
            git.run(&["reset", "--quiet"])?;
            let modules = fs::read_to_string(self.root.join(".gitmodules")).unwrap_or_default();
            let others = git.fields(&["ls-files", "-z", "--others", "--exclude-standard"])?;
            for nested in others
                .iter()
                .filter_map(|path| path.strip_suffix('/'))
                .filter(|path| !modules.contains(path))
            {
                self.put_aside(&self.root.join(nested).join(".git"))?;
            }
            git.attempt(&["add", "--all", "--ignore-errors"])?;
        }
        let local: Vec<String> =
            self.local_files(start).iter().map(|path| git::literal(path)).collect();
        if !local.is_empty() {
            git.run(
                &[
                    vec!["reset".to_owned(), "--quiet".into(), start.to_string(), "--".into()],
                    local,
                ]
                .concat(),
            )?;
        }
        self.repo.object(&git.run(&["write-tree"])?)
    }

    pub fn head(&self) -> Result<Oid> {
        self.detached_head()
            .map_or_else(|| self.repo.resolve(&self.git().run(&["rev-parse", "HEAD"])?), Ok)
    }

    /// Read without starting git. `None` on a branch, and where refs are not kept in files.
    fn detached_head(&self) -> Option<Oid> {
        self.memo("HEAD")
            .filter(|head| !head.starts_with("ref:"))
            .and_then(|head| self.repo.resolve(head.trim()).ok())
    }

    fn ever_local(&self) -> Vec<String> {
        self.memo(LOCAL_FILES)
            .unwrap_or_default()
            .split_terminator('\0')
            .map(String::from)
            .collect()
    }

    /// What the repository has come to track is no longer pmb's own.
    fn local_files(&self, treeish: Oid) -> Vec<String> {
        let mut paths = self.ever_local();
        paths.retain(|path| self.repo.entry(treeish, path.trim_end_matches('/')).is_none());
        paths
    }

    /// Keeps these paths, from the top, out of every commit and safe from cleaning.
    pub fn keep_local(&self, paths: impl IntoIterator<Item = String>) -> Result<()> {
        let all: BTreeSet<String> = self.ever_local().into_iter().chain(paths).collect();
        self.set_memo(
            LOCAL_FILES,
            Some(&all.iter().map(|path| format!("{path}\0")).collect::<String>()),
        )
    }

    /// Removes the worktree, after saving any work in it. Gives the ref of that work.
    pub fn remove(self) -> Result<Option<String>> {
        let (saved, admin) = (self.rescue()?, self.admin_dir());
        fs::remove_dir_all(&self.root).or_cannot("remove", &self.root)?;
        admin
            .map_or(Ok(()), |admin| fs::remove_dir_all(&admin).or_cannot("remove", &admin))
            .map(|()| saved)
    }
}
