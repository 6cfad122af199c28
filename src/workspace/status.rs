//! How a workspace's files differ from pmb's index of them.

use std::collections::HashSet;

use super::{Record, Workspace};
use crate::error::Result;
use crate::git::RepoPath;

#[derive(Debug, Default)]
pub(super) struct Status {
    /// Tracked paths that are changed or gone.
    pub modified: Vec<RepoPath>,
    /// New files, but for those of `copy` and `setup`. A repository within ends in `/`.
    pub untracked: Vec<RepoPath>,
    /// What git ignores. A folder ends in `/`, and stands for all that is in it.
    pub ignored: Vec<RepoPath>,
    /// Submodules that are at another commit, or have changed or new files in them.
    pub edited_submodules: Vec<RepoPath>,
}

impl Workspace<'_> {
    pub(super) fn status(&self) -> Result<Status> {
        let lines = self.git().paths(&[
            "status",
            "--porcelain=v2",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignored=matching",
            "--ignore-submodules=none",
        ])?;
        let local: HashSet<RepoPath> = self.local_files()?.into_iter().collect();
        let is_local = |path: &[u8]| {
            let folders = memchr::memchr_iter(b'/', path).map(|slash| &path[..=slash]);
            folders.chain([path]).any(|path| local.contains(&RepoPath::new(path)))
        };
        let mut status = Status::default();
        for line in &lines {
            match line.bytes() {
                [b'?', b' ', path @ ..] if !is_local(path) => {
                    status.untracked.push(RepoPath::new(path))
                }
                [b'!', b' ', path @ ..] => status.ignored.push(RepoPath::new(path)),
                // The first letter compares with the user's HEAD, which is of no interest here.
                [b'1', b' ', _, in_files, b' ', rest @ ..] if *in_files != b'.' => {
                    let path = RepoPath::new(
                        rest.splitn(7, |byte| *byte == b' ').last().unwrap_or_default(),
                    );
                    if rest.starts_with(b"S") && *in_files == b'M' {
                        status.edited_submodules.push(path);
                    } else {
                        status.modified.push(path);
                    }
                }
                _ => {}
            }
        }
        Ok(status)
    }

    /// What has been written since the last checkout and is not ignored.
    pub fn written(&self) -> Result<Vec<RepoPath>> {
        let status = self.status()?;
        Ok([status.modified, status.untracked].concat())
    }

    pub(super) fn local_files(&self) -> Result<Vec<RepoPath>> {
        Ok(RepoPath::split(&self.read(Record::Local)?))
    }

    /// Lets files that `setup` made count as work, if the plan asks for them by name.
    pub fn count_as_work(&self, is_planned: impl Fn(&str) -> bool) -> Result<()> {
        let (copied, known) = (self.all.copied_files()?, self.local_files()?);
        let stays = |file: &&RepoPath| {
            let name = self.all.source.relative(file);
            !is_planned(&name) || copied.contains(&name)
        };
        if known.iter().all(|file| stays(&file)) {
            return Ok(());
        }
        self.write(Record::Local, RepoPath::list(known.iter().filter(stays)))
    }

    /// Keeps these files out of every snapshot, and safe from cleaning.
    pub(super) fn keep_local(&self, files: Vec<RepoPath>) -> Result<()> {
        let known = self.local_files()?;
        let all: std::collections::BTreeSet<&RepoPath> = known.iter().chain(&files).collect();
        if all.len() == known.len() {
            return Ok(());
        }
        self.write(Record::Local, RepoPath::list(all))
    }
}
