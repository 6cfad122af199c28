//! Git. Refs, trees, blobs and history are read through git2. Commits, merges, worktrees and pushes run `git`,
//! so that hooks, signing, LFS and credentials work.

mod changes;
mod command;
mod tree;
mod write;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use changes::FileChange;
pub use command::{Git, complaint, literal};
pub use git2::Oid;
pub use tree::GitTree;
pub use write::MergedTree;

use crate::error::{Error, Result};

/// Milestone branches are named `pmb/w1/m2`.
pub const BRANCH_PREFIX: &str = "pmb/";

/// The trailer by which a commit says which milestone or note it ships.
pub const SHIP_TRAILER: &str = "Pmb-Milestone";

impl From<git2::Error> for Error {
    fn from(cause: git2::Error) -> Self {
        Self::refused("git", format!("git: {}", cause.message()))
    }
}

/// A repository with a working tree. Clones share one handle.
#[derive(Clone)]
pub struct Repo {
    inner: Arc<Mutex<git2::Repository>>,
    /// The top of the working tree.
    pub root: PathBuf,
    /// The `.git` that all worktrees share.
    pub common_dir: PathBuf,
}

/// Where a branch pushes to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upstream {
    pub remote: String,
    /// The branch's name on the remote.
    pub branch: String,
}

impl Upstream {
    /// The ref that holds a branch of this remote as of the last fetch.
    pub fn tracking(&self, branch: &str) -> String {
        format!("refs/remotes/{}/{branch}", self.remote)
    }
}

impl Repo {
    /// The repository that a folder lies in. An inherited `GIT_DIR` has no say.
    pub fn discover(dir: &Path) -> Result<Option<Self>> {
        // Looking first spares a board without git the start of libgit2.
        let Some(root) = dir.ancestors().find(|folder| folder.join(".git").exists()) else {
            return Ok(None);
        };
        let repository = match git2::Repository::open_ext(
            root,
            git2::RepositoryOpenFlags::NO_SEARCH,
            &[] as &[&Path],
        ) {
            Err(cause) if cause.code() == git2::ErrorCode::NotFound => return Ok(None),
            repository => repository?,
        };
        let common_dir = repository.commondir().components().collect();
        Ok(Some(Self {
            inner: Arc::new(Mutex::new(repository)),
            root: root.to_owned(),
            common_dir,
        }))
    }

    /// The git2 handle. Do not call other methods of `Repo`, or read a [`GitTree`], while holding it.
    pub fn raw(&self) -> MutexGuard<'_, git2::Repository> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `git` at the top of the working tree.
    pub fn git(&self) -> Git {
        Git::new(&self.root)
    }

    /// The commit that a full ref name, or `HEAD`, points at.
    pub fn tip(&self, reference: &str) -> Option<Oid> {
        self.raw().refname_to_id(reference).ok()
    }

    /// The commit that a person's revision names.
    pub fn resolve(&self, revision: &str) -> Result<Oid> {
        let commit = self
            .raw()
            .revparse_single(revision)
            .and_then(|object| object.peel_to_commit())
            .map(|commit| commit.id());
        commit.map_err(|_| {
            Error::input("bad-revision", format!("`{revision}` names no commit")).hint(
                "give a branch, tag or commit that this clone has; a shallow clone may need `git fetch --unshallow`",
            )
        })
    }

    /// The checked-out branch; `None` if HEAD is detached.
    pub fn branch(&self) -> Option<String> {
        let repository = self.raw();
        let head = repository.find_reference("HEAD").ok()?;
        String::from_utf8_lossy(head.symbolic_target_bytes()?)
            .strip_prefix("refs/heads/")
            .map(String::from)
    }

    /// A branch's upstream; failing that, the branch of the same name on `origin` or on the only remote.
    pub fn upstream(&self, branch: &str) -> Option<Upstream> {
        let remotes = self.remotes();
        let configured = self
            .setting(&format!("branch.{branch}.remote"))
            .filter(|remote| remotes.contains(remote));
        let merge =
            configured.as_ref().and_then(|_| self.setting(&format!("branch.{branch}.merge")));
        let remote = configured.or_else(|| {
            remotes.iter().find(|remote| *remote == "origin" || remotes.len() == 1).cloned()
        })?;
        Some(Upstream {
            remote,
            branch: merge
                .as_deref()
                .and_then(|merge| merge.strip_prefix("refs/heads/"))
                .unwrap_or(branch)
                .to_owned(),
        })
    }

    pub fn remotes(&self) -> Vec<String> {
        self.raw()
            .remotes()
            .map(|names| names.iter().flatten().map(String::from).collect())
            .unwrap_or_default()
    }

    /// A value of git's configuration.
    pub fn setting(&self, key: &str) -> Option<String> {
        self.raw().config().and_then(|config| config.get_string(key)).ok()
    }

    /// Whether `git commit` may run a hook here.
    pub fn has_commit_hooks(&self) -> bool {
        let configured = self.raw().config().and_then(|config| {
            Ok(config.entries(Some(r"^(hook\.|core\.hookspath)"))?.next().is_some())
        });
        let in_folder = |name: &&str| self.common_dir.join("hooks").join(name).exists();
        configured.unwrap_or(true)
            || ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"]
                .iter()
                .any(in_folder)
    }

    /// The refs that match a glob, each with its commit.
    pub fn refs(&self, glob: &str) -> Result<Vec<(String, Oid)>> {
        let repository = self.raw();
        let found = repository.references_glob(glob)?.flatten();
        Ok(found
            .filter_map(|reference| {
                Some((
                    String::from_utf8_lossy(reference.name_bytes()).into_owned(),
                    reference.target()?,
                ))
            })
            .collect())
    }

    /// The top of every working tree, this one included.
    pub fn worktrees(&self) -> Result<Vec<PathBuf>> {
        let repository = self.raw();
        let names = repository.worktrees()?;
        let linked = names
            .iter()
            .flatten()
            .filter_map(|name| Some(repository.find_worktree(name).ok()?.path().to_owned()));
        let main = self
            .common_dir
            .parent()
            .filter(|_| self.common_dir.ends_with(".git"))
            .map(Path::to_owned);
        Ok(main.into_iter().chain(linked).collect())
    }

    pub fn merge_base(&self, one: Oid, other: Oid) -> Option<Oid> {
        self.raw().merge_base(one, other).ok()
    }

    /// Whether `commit` is `ancestor` or comes after it.
    pub fn contains(&self, commit: Oid, ancestor: Oid) -> bool {
        commit == ancestor || self.raw().graph_descendant_of(commit, ancestor).unwrap_or(false)
    }

    /// The id of the file or folder at a path of a commit or tree. The empty path is the whole tree.
    pub fn entry(&self, treeish: Oid, path: &str) -> Option<Oid> {
        let repository = self.raw();
        let tree =
            repository.find_object(treeish, None).and_then(|object| object.peel_to_tree()).ok()?;
        if path.is_empty() {
            Some(tree.id())
        } else {
            tree.get_path(Path::new(path)).ok().map(|entry| entry.id())
        }
    }

    /// A folder of a commit or tree. It is empty if there is no such folder.
    pub fn tree(&self, treeish: Oid, folder: &str) -> GitTree {
        GitTree::new(self.clone(), self.entry(treeish, folder))
    }

    /// The commit on `tip`'s first-parent line from which on a path exists. Steps double, so few trees are read.
    pub fn introduced(&self, tip: Oid, path: &str) -> Option<Oid> {
        self.entry(tip, path)?;
        let (mut line, mut present) = (vec![tip], 0);
        loop {
            let parent = |commit: &Oid| {
                self.raw().find_commit(*commit).and_then(|commit| commit.parent_id(0)).ok()
            };
            line.extend(
                std::iter::successors(line.last().and_then(parent), parent)
                    .take(line.len())
                    .collect::<Vec<_>>(),
            );
            if line.len() == present + 1
                || line.last().is_some_and(|oldest| self.entry(*oldest, path).is_none())
            {
                let newer =
                    line[present..].partition_point(|commit| self.entry(*commit, path).is_some());
                return line.get(present + newer.saturating_sub(1)).copied();
            }
            present = line.len() - 1;
        }
    }

    /// A commit's whole message.
    pub fn message(&self, commit: Oid) -> String {
        self.raw()
            .find_commit(commit)
            .map(|commit| String::from_utf8_lossy(commit.message_bytes()).into_owned())
            .unwrap_or_default()
    }
}

/// The value of the last trailer of this name in a commit message.
pub fn trailer<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    message
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
        .map(str::trim)
}

/// The first characters of a commit's id, as people quote it.
pub fn short(commit: Oid) -> String {
    commit.to_string().chars().take(8).collect()
}
