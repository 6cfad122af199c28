//! Git. Refs, trees, blobs and history are read through libgit2. Commits, merges, checkouts and
//! pushes run `git`, so that hooks, signing, filters and credentials work.
//!
//! A look-up returns `None` only for what is truly absent. If git cannot tell, that is an error.

mod changes;
mod command;
mod history;
mod id;
mod locks;
mod path;
mod refs;
mod settings;
mod tree;
mod write;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

pub use changes::FileChange;
pub use command::{Git, complaint};
pub use history::{Commit, trailer};
pub use id::{CommitId, TreeEntry, TreeId, Treeish};
pub use path::RepoPath;
pub use refs::{Upstream, tracking};
pub use settings::{Setting, Settings};
pub use tree::GitTree;
pub use write::MergedTree;

use crate::error::{Error, Result};

/// Milestone branches are named `pmb/w1/m2`.
pub const BRANCH_PREFIX: &str = "pmb/";

/// The trailer by which a commit says which milestone or note it ships.
pub const SHIP_TRAILER: &str = "Pmb-Milestone";

/// The trailer by which a commit on a milestone's branch names the task that it does.
pub const TASK_TRAILER: &str = "Pmb-Task";

/// The trailer that names the commit whose code a commit undoes.
pub const REVERT_TRAILER: &str = "Pmb-Reverts";

/// On a commit of a branch that ships only on a person's word.
pub const HOLD_TRAILER: &str = "Pmb-Held";

impl From<git2::Error> for Error {
    fn from(cause: git2::Error) -> Self {
        Self::refused("git", format!("git: {}", cause.message()))
    }
}

/// A repository with a working tree. Clones share one handle, which serves one thread at a time.
#[derive(Clone)]
pub struct Repo {
    handle: Arc<Mutex<git2::Repository>>,
    settings: Arc<OnceLock<Settings>>,
    /// The top of the working tree.
    pub root: PathBuf,
    /// This working tree's own part of `.git`.
    pub git_dir: PathBuf,
    /// The `.git` that all linked worktrees share.
    pub common_dir: PathBuf,
}

/// The top of the working tree that a folder lies in. It opens nothing, so it costs next to nothing.
pub fn top_of(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|folder| {
        let git = folder.join(".git");
        git.is_file() || (git.join("HEAD").exists() && git.join("objects").is_dir())
    })
}

impl Repo {
    /// The repository that a folder lies in. An inherited `GIT_DIR` has no say.
    pub fn discover(dir: &Path) -> Result<Option<Self>> {
        top_of(dir).map(Self::open).transpose()
    }

    /// The repository whose working tree has exactly this top.
    pub fn open(root: &Path) -> Result<Self> {
        let flags = git2::RepositoryOpenFlags::NO_SEARCH;
        let repository = git2::Repository::open_ext(root, flags, &[] as &[&Path])?;
        // libgit2 can read neither a sparse nor a split index, and pmb needs none from it.
        repository.set_index(&mut git2::Index::new_ext(repository.object_format())?)?;
        Ok(Self {
            root: root.to_owned(),
            git_dir: repository.path().components().collect(),
            common_dir: repository.commondir().components().collect(),
            handle: Arc::new(Mutex::new(repository)),
            settings: Arc::default(),
        })
    }

    /// The same repository with a handle of its own, for another thread.
    pub fn for_thread(&self) -> Self {
        Self::open(&self.root).unwrap_or_else(|_| self.clone())
    }

    /// Lets go of the objects that libgit2 has read, which it would keep up to 256 MiB of.
    pub fn empty_cache(&self) {
        if let Ok(fresh) = Self::open(&self.root) {
            std::mem::swap(&mut *self.raw(), &mut *fresh.raw());
        }
    }

    /// The lock is not reentrant: call no other method while holding it.
    fn raw(&self) -> MutexGuard<'_, git2::Repository> {
        self.handle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads an object. libgit2 cannot fetch one that a partial clone lacks, so git does that.
    fn load<T>(
        &self,
        id: git2::Oid,
        read: impl Fn(&git2::Repository) -> Result<T, git2::Error>,
    ) -> Result<T> {
        let first_try = read(&self.raw());
        match first_try {
            Err(cause) if is_not_found(&cause) && self.settings()?.is_partial_clone() => {
                self.git().may_prompt().bytes(&["cat-file", "-e", &id.to_string()])?;
                Ok(read(&self.raw())?)
            }
            result => Ok(result?),
        }
    }

    /// Runs `git` at the top of the working tree.
    pub fn git(&self) -> Git {
        Git::new(&self.root)
    }

    /// Git's configuration. It is read once.
    pub fn settings(&self) -> Result<&Settings> {
        if let Some(settings) = self.settings.get() {
            return Ok(settings);
        }
        let settings = Settings::read(&self.git())?;
        Ok(self.settings.get_or_init(|| settings))
    }

    /// `sha1` or `sha256`.
    pub fn object_format(&self) -> &'static str {
        self.raw().object_format().str()
    }

    pub fn is_shallow(&self) -> bool {
        self.raw().is_shallow()
    }

    /// The paths below `folder` that differ from HEAD, staged or not, and those that are untracked.
    pub fn uncommitted(&self, folder: &str) -> Result<Vec<RepoPath>> {
        let git = self.git().env("GIT_OPTIONAL_LOCKS", "0").set("core.fsmonitor=false");
        let status = ["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--"];
        let args = status.into_iter().map(RepoPath::new).chain([RepoPath::new(folder).pathspec()]);
        let lines = git.paths(&args.collect::<Vec<_>>())?;
        let without_status = |line: &RepoPath| line.bytes().get(3..).map(RepoPath::new);
        Ok(lines.iter().filter_map(without_status).collect())
    }

    /// The paths that a merge has left in conflict.
    pub fn unmerged(&self) -> Result<Vec<RepoPath>> {
        let mut paths = self.git().paths(&["ls-files", "--unmerged", "-z", "--format=%(path)"])?;
        paths.dedup();
        Ok(paths)
    }
}

fn is_not_found(cause: &git2::Error) -> bool {
    cause.code() == git2::ErrorCode::NotFound
}

/// Turns "not found" into `None`, and keeps every other error.
fn optional<T>(result: Result<T, git2::Error>) -> Result<Option<T>> {
    match result {
        Err(cause) if is_not_found(&cause) => Ok(None),
        result => Ok(Some(result?)),
    }
}
