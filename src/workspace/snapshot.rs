//! Taking a workspace's files into the user's repository.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::SystemTime;

use super::status::Status;
use super::{Record, Saved, Workspace, files};
use crate::board::Id;
use crate::error::{Error, Exit, Result};
use crate::git::{CommitId, RepoPath, TreeId};
use crate::text;

/// Folders and files that tools write, and that nobody means to commit.
const GENERATED: [&str; 27] = [
    "__pycache__",
    "node_modules",
    "target",
    "dist",
    "build",
    "out",
    "coverage",
    "htmlcov",
    "vendor",
    "venv",
    "tmp",
    "obj",
    ".egg-info",
    ".pyc",
    ".o",
    ".a",
    ".so",
    ".class",
    ".log",
    ".tsbuildinfo",
    ".lock",
    ".out",
    ".test",
    ".prof",
    ".db",
    ".sqlite3",
    ".tmp",
];

/// A workspace's files as a tree of the user's repository.
#[derive(Debug)]
pub struct Snapshot {
    pub tree: TreeId,
    /// What could not be taken as it was, and why.
    pub refusals: Vec<String>,
    /// New files that git ignores and that no tool seems to have made. They are not in `tree`.
    pub ignored: Vec<RepoPath>,
}

impl Workspace<'_> {
    /// Notes that work on `item` begins here, so that it is saved even if pmb is killed.
    pub fn occupy(&self, item: Id, start: CommitId) -> Result<()> {
        self.write(Record::Occupant, format!("{item} {start}"))
    }

    /// Notes that the work is in a ref.
    pub fn vacate(&self) -> Result<()> {
        self.forget(Record::Occupant)
    }

    pub fn is_occupied(&self) -> bool {
        self.record_file(Record::Occupant).exists()
    }

    /// Takes the files as they are, however they were committed or staged meanwhile.
    /// If that fails they stay where they are, and the error says so.
    /// `planned` are the files and folders that the item's scope starts with.
    pub fn snapshot(&self, item: Id, planned: &[RepoPath]) -> Result<Snapshot> {
        self.try_snapshot(item, planned).map_err(|error| {
            let place = self.root.display();
            error.hint(format!(
                "the work is left in {place}; fix the cause and run the same command"
            ))
        })
    }

    fn try_snapshot(&self, item: Id, planned: &[RepoPath]) -> Result<Snapshot> {
        self.unlock_index()?;
        let status = self.status_without_repositories(item)?;
        let mut refusals = Vec::new();
        let mut paths = status.modified;
        for path in &status.edited_submodules {
            if !self.holds_unpublished_work(path)? {
                paths.push(path.clone());
                continue;
            }
            let aside = self.put_submodule_aside(path)?;
            self.all.notice(format!(
                "what {item} changed within {path} is kept in {}",
                aside.display()
            ));
            refusals.push(format!(
                "{path} is a submodule, and pmb cannot commit within one; that change was undone."
            ));
        }
        paths.extend(status.untracked.into_iter().map(|path| path.as_folder().unwrap_or(path)));
        let (added, untracked) = self.staged_on_purpose()?;
        paths.extend(added);
        paths.sort();
        paths.dedup();
        for (path, aside) in self.put_large_files_aside(&mut paths)? {
            let limit = text::bytes(self.all.config.limits.file_size.0);
            self.all.notice(format!(
                "{path}, which {item} made, is too large; it is kept in {}",
                aside.display()
            ));
            refusals.push(format!(
                "{path} is larger than {limit} (`limits.file_size`); that change was undone."
            ));
        }
        let git = self.git();
        if let Err(error) = git.stage(&paths) {
            // Git may only have refused to convert line endings, which an agent can fix.
            git.set("core.safecrlf=false").stage(&paths).map_err(|_| error.clone())?;
            if !error.message.contains(" would be replaced by ") {
                return Err(error);
            }
            refusals.push(text::one_line(&error.message));
        }
        git.unstage(&untracked)?;
        let tree = self.all.source.repo.write_tree(&git)?;
        self.save_side_work(item)?;
        let mut ignored = self.written_by_hand(&status.ignored, planned)?;
        ignored.retain(|path| !paths.contains(path));
        Ok(Snapshot { tree, refusals, ignored })
    }

    /// Project generators run `git init`. Without that `.git`, their files are work like any other.
    fn status_without_repositories(&self, item: Id) -> Result<Status> {
        loop {
            let status = self.status()?;
            let mut nested: Vec<RepoPath> =
                status.untracked.iter().filter_map(RepoPath::as_folder).collect();
            if !nested.is_empty() {
                let submodules = self.submodules()?;
                nested.retain(|folder| submodules.iter().all(|(_, path)| path != folder));
            }
            if nested.is_empty() {
                return Ok(status);
            }
            for folder in nested {
                let aside =
                    self.all.home.put_aside(&self.root.join(folder.as_path()).join(".git"))?;
                self.all.notice(format!(
                    "{item} made a repository in {folder}; its files count as work, and its history is kept in {}",
                    aside.display()
                ));
            }
        }
    }

    /// What only the workspace's own index shows: files that were added though git ignores them,
    /// and files that git now ignores and that were taken out with `git rm --cached`.
    fn staged_on_purpose(&self) -> Result<(Vec<RepoPath>, Vec<RepoPath>)> {
        let index = self.root.join(".git/index");
        let is_ours = self.root.join(".git/objects/info/alternates").exists() && index.exists();
        if !is_ours || super::read_if_there(&index)? == self.read(Record::Index)? {
            return Ok(Default::default());
        }
        let list = ["ls-files", "-z", "--cached"];
        let theirs =
            HashSet::<RepoPath>::from_iter(self.git().env("GIT_INDEX_FILE", index).paths(&list)?);
        let ours = HashSet::from_iter(self.git().paths(&list)?);
        let is_file = |path: &&RepoPath| self.root.join(path.as_path()).is_file();
        let copied = self.all.copied_files()?;
        let mut added: Vec<RepoPath> = theirs.difference(&ours).filter(is_file).cloned().collect();
        added.retain(|path| !copied.contains(&self.all.source.relative(path)));
        let mut untracked: Vec<RepoPath> =
            ours.difference(&theirs).filter(is_file).cloned().collect();
        if !untracked.is_empty() {
            let ignored = self.git().paths(&[
                "ls-files",
                "-z",
                "--cached",
                "--ignored",
                "--exclude-standard",
            ])?;
            untracked.retain(|path| ignored.contains(path));
        }
        Ok((added, untracked))
    }

    /// Takes the files past the limit out of `paths` and out of the workspace, without reading them.
    fn put_large_files_aside(&self, paths: &mut Vec<RepoPath>) -> Result<Vec<(RepoPath, PathBuf)>> {
        let limit = self.all.config.limits.file_size.0;
        let mut moved = Vec::new();
        for path in paths.iter() {
            let file = self.root.join(path.as_path());
            if file.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() > limit) {
                let ask = ["check-attr", "-z", "--stdin", "filter"];
                if !self.git().input(RepoPath::list([path])).bytes(&ask)?.ends_with(b"\0lfs\0") {
                    moved.push((path.clone(), self.all.home.put_aside(&file)?));
                }
            }
        }
        paths.retain(|path| moved.iter().all(|(large, _)| large != path));
        Ok(moved)
    }

    /// The ignored files that were written during this attempt, but for hidden and generated ones.
    fn written_by_hand(&self, ignored: &[RepoPath], planned: &[RepoPath]) -> Result<Vec<RepoPath>> {
        const MOST_LOOKED_AT: usize = 2000;
        let began = self.record_file(Record::Occupant).metadata().and_then(|file| file.modified());
        let began = began.unwrap_or(SystemTime::UNIX_EPOCH);
        let is_wanted = |entry: &walkdir::DirEntry| {
            let is_planned = planned
                .iter()
                .any(|place| self.root.join(place.as_path()).starts_with(entry.path()));
            is_planned || !is_generated(entry.file_name())
        };
        let mut found = Vec::new();
        for path in ignored {
            let walk =
                walkdir::WalkDir::new(self.root.join(path.as_path())).follow_root_links(false);
            for entry in walk.into_iter().filter_entry(is_wanted).flatten().take(MOST_LOOKED_AT) {
                let Ok(file) = entry.metadata() else { continue };
                let is_new = file.modified().is_ok_and(|time| time >= began);
                if file.is_file() && is_new && file.len() <= text::MAX_FILE_BYTES as u64 {
                    found.extend(entry.path().strip_prefix(&self.root).map(RepoPath::from_path));
                }
            }
        }
        let copied = self.all.copied_files()?;
        found.retain(|path| !copied.contains(&self.all.source.relative(path)));
        Ok(found)
    }

    /// `tree` with some of the workspace's files added, ignored or not.
    pub fn with_files(&self, tree: TreeId, paths: &[RepoPath]) -> Result<TreeId> {
        let repo = &self.all.source.repo;
        let index = self.holder.join(".pmb/other-index");
        files::remove(&index, &self.all.home)?;
        let git = self.git().env("GIT_INDEX_FILE", index).set("core.safecrlf=false");
        git.stage(paths)?;
        repo.with_paths_from(tree, repo.write_tree(&git)?, paths)
    }

    /// Saves the work that is still here from a run that failed or was killed: to a ref, or else by
    /// moving the files aside.
    pub fn rescue(&self) -> Result<()> {
        let occupant = self.read_text(Record::Occupant)?;
        let Some((item, start)) = occupant.split_once(' ') else { return Ok(()) };
        let place = match Id::parse(item).map(|item| self.save(item, start)) {
            Some(Ok(saved)) => saved,
            Some(Err(error @ Error { exit: Exit::Interrupted, .. })) => return Err(error),
            Some(Err(_)) | None => {
                let aside = self.all.home.put_aside(&self.root)?;
                self.discard_files()?;
                Some(aside.display().to_string())
            }
        };
        if let Some(place) = place {
            self.all.notice(format!(
                "what an earlier run left unfinished on {item} is kept in {place}"
            ));
        }
        self.vacate()
    }

    /// Returns the ref, unless nothing was changed.
    fn save(&self, item: Id, start: &str) -> Result<Option<String>> {
        let repo = &self.all.source.repo;
        let start = repo.resolve(start)?;
        if !self.record_file(Record::Index).exists() {
            self.git().run(&["read-tree", &start.to_string()])?;
        }
        let snapshot = self.try_snapshot(item, &[])?;
        let tree = self.with_files(snapshot.tree, &snapshot.ignored)?;
        if tree == repo.tree_id(start)? {
            return Ok(None);
        }
        let commit = repo.private_commit(tree, &[start], &format!("Unfinished work on {item}"))?;
        Saved::of(&self.all.source).keep(item, commit).map(Some)
    }
}

pub(super) fn is_generated(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let matches =
        |known: &&str| name == *known || (known.starts_with('.') && name.ends_with(known));
    name.starts_with('.') || GENERATED.iter().any(matches)
}
