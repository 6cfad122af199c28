//! A workspace that shows the user's files as they are now, for an agent that only reads.

use std::fs;
use std::path::Path;

use super::{Workspace, files};
use crate::error::{Error, IoContext, Result};
use crate::git::{Git, RepoPath};
use crate::process;
use crate::text::MAX_FILE_BYTES;

impl Workspace<'_> {
    /// Checks out HEAD, if there is one, and lays the `uncommitted` files of the folder `from` over it.
    /// Nothing is written to the user's repository, and no link leads back to the user's files.
    pub fn copy_working_tree(&self, from: &Path, mut uncommitted: Vec<RepoPath>) -> Result<()> {
        let repo = &self.all.source.repo;
        let head = repo.head()?;
        self.check_out_files(head.map_or_else(|| repo.empty_tree(), |head| repo.tree_id(head))?)?;
        self.write_repository(head)?;
        uncommitted.extend(self.submodules()?.into_iter().map(|(_, path)| path));
        self.copy_over(from, &self.root, &uncommitted)?;
        for entry in walkdir::WalkDir::new(&self.root).into_iter().flatten() {
            if entry.path_is_symlink() {
                self.redirect(entry.path(), from)?;
            }
        }
        Ok(())
    }

    fn copy_over(&self, from: &Path, to: &Path, paths: &[RepoPath]) -> Result<()> {
        for path in paths {
            if process::interrupted() {
                return Err(Error::interrupted());
            }
            let (original, copy) = (from.join(path.as_path()), to.join(path.as_path()));
            if !self.is_plain(&copy) {
                continue;
            }
            files::remove(&copy, &self.all.home)?;
            let Ok(found) = original.symlink_metadata() else { continue };
            if found.is_symlink() {
                files::write(&copy, "")?;
                fs::remove_file(&copy)
                    .and_then(|()| std::os::unix::fs::symlink(fs::read_link(&original)?, &copy))
                    .or_cannot("copy", &original)?;
            } else if found.is_file() && found.len() <= MAX_FILE_BYTES as u64 {
                files::copy(&original, &copy)?;
            } else if original.join(".git").exists() {
                let list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
                self.copy_over(&original, &copy, &Git::new(&original).paths(&list)?)?;
            }
        }
        Ok(())
    }

    /// A link to a file of the checkout leads to its copy instead. One that leads outside is removed.
    fn redirect(&self, link: &Path, checkout: &Path) -> Result<()> {
        let original = checkout.join(link.strip_prefix(&self.root).unwrap_or(link));
        fs::remove_file(link).or_cannot("remove", link)?;
        let Ok(target) = original.canonicalize() else { return Ok(()) };
        match target.strip_prefix(checkout) {
            Ok(within) => {
                std::os::unix::fs::symlink(self.root.join(within), link).or_cannot("create", link)
            }
            Err(_) => Ok(()),
        }
    }
}
