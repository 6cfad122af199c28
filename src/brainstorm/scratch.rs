//! The throwaway copy of the checkout in which the agent works.
//!
//! It is a clone that borrows the repository's objects, and no linked worktree: a linked one shares branches, stash,
//! configuration and hooks with the checkout, and an agent that writes could change those.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::board;
use crate::error::{Error, IoContext, Result};
use crate::git::Git;
use crate::process::{self, FileLock, Ledger};
use crate::project::Project;
use crate::text::MAX_FILE_BYTES;
use crate::tree::{BOARD, path};

const PREFIX: &str = "pmb-brainstorm-";

/// Removed when it is dropped. After a kill, the next one that is made removes it.
pub struct Scratch {
    /// The project folder within the copy.
    pub dir: PathBuf,
    pub ledger: Ledger,
    // In the order of their removal.
    _folder: TempDir,
    _record: Record,
}

/// The folder of records, and the lock on this copy's. A record names a copy, which is abandoned once nobody locks it.
struct Record(PathBuf, Option<FileLock>);

impl Drop for Record {
    fn drop(&mut self) {
        self.1.take();
        remove_abandoned(&self.0);
    }
}

impl Scratch {
    pub fn new(project: &Project) -> Result<Self> {
        let state = project.state_dir()?.join("brainstorm");
        let (ledger, records) = (Ledger::new(state.join("children")), state.join("copies"));
        ledger.end_orphans()?;
        remove_abandoned(&records);

        let repo = project.repo()?;
        let source = repo.map_or(&project.dir, |repo| &repo.root);
        let folder = process::private::folder(PREFIX, &temporary_folder(source)?)?;
        let file = records.join(process::token());
        let record = Record(records, FileLock::try_take(&file)?);
        fs::write(&file, folder.path().to_string_lossy().as_bytes()).or_cannot("write", &file)?;

        let top = folder.path().join(source.file_name().unwrap_or("project".as_ref()));
        fs::create_dir(&top).or_cannot("create", &top)?;
        let (git, mut lister) = (Git::new(&top), Git::new(source));
        if repo.is_some_and(|repo| repo.tip("HEAD").is_some()) {
            let clone = "clone -q --shared --no-checkout --template= --origin origin --"
                .split(' ')
                .map(Path::new);
            git.run(&clone.chain([source.as_path(), Path::new(".")]).collect::<Vec<_>>())?;
            git.run(&["remote", "remove", "origin"])?;
            git.run(&["read-tree", "HEAD"])?;
        } else {
            git.run(&["init", "-q", "--template="])?;
        }
        if repo.is_none() {
            // So that `.gitignore` counts without a repository too.
            lister = lister.env("GIT_DIR", top.join(".git")).env("GIT_WORK_TREE", source);
        }
        copy_files(&lister, source, &top, &project.board_path())?;

        let dir = top.join(project.prefix());
        // Written once the lock is let go, so that writers of the board do not wait for it.
        let files = project.store().read(|tree| {
            board::filter_map(&tree.files("")?, |file| {
                Ok(tree.read(file).ok().flatten().map(|bytes| (file.clone(), bytes)))
            })
        })?;
        for (file, bytes) in files {
            put(&dir.join(BOARD).join(file), |to| fs::write(to, bytes))?;
        }
        Ok(Self { dir, ledger, _folder: folder, _record: record })
    }
}

fn temporary_folder(checkout: &Path) -> Result<PathBuf> {
    let candidates = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()].into_iter();
    candidates
        .filter_map(|folder| folder.canonicalize().ok())
        .find(|folder| !folder.starts_with(checkout))
        .ok_or_else(|| {
            Error::refused("io", "there is no temporary folder outside the checkout")
                .hint("set TMPDIR to one")
        })
}

fn remove_abandoned(records: &Path) {
    for record in fs::read_dir(records).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let folder = PathBuf::from(fs::read_to_string(&record).unwrap_or_default());
        let is_copy =
            folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX));
        if is_copy
            && !FileLock::is_held(&record)
            && (fs::remove_dir_all(&folder).is_ok() || !folder.exists())
        {
            let _ = fs::remove_file(&record);
        }
    }
}

/// Copies the files that git does not ignore, as they are now, but for those below `skipped`.
fn copy_files(git: &Git, from: &Path, to: &Path, skipped: &str) -> Result<()> {
    for file in git.fields(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"])? {
        if process::interrupted() {
            return Err(Error::interrupted());
        }
        if path::below(&file, skipped).is_some() {
            continue;
        }
        // A link becomes a plain file, since one could write through it. One that leads outside is left out.
        let Some(real) = from.join(&file).canonicalize().ok().filter(|real| real.starts_with(from))
        else {
            continue;
        };
        if real
            .metadata()
            .is_ok_and(|found| found.is_file() && found.len() <= MAX_FILE_BYTES as u64)
        {
            put(&to.join(&file), |to| fs::copy(&real, to).map(drop))?;
        } else if real == from.join(&file) && real.join(".git").exists() {
            copy_files(&Git::new(&real), &real, &to.join(&file), BOARD)?;
        }
    }
    Ok(())
}

fn put(file: &Path, write: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    file.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| write(file))
        .or_cannot("write", file)
}
