//! The linked worktrees that pmb 0.1.0 made. They may hold the work of a run that was killed.

use std::fs;
use std::path::Path;

use super::{Kind, Record, Workspaces, files, read_if_there};
use crate::error::{IoContext, Result};

impl Workspaces<'_> {
    pub(super) fn legacy_names(&self) -> Result<Vec<String>> {
        self.home.names_starting(&format!("pmb-loop-{}-", self.owner))
    }

    /// Makes a workspace of each, saves the work in it, and removes it.
    pub(super) fn retire_legacy_worktrees(&self) -> Result<()> {
        for name in self.legacy_names()? {
            let old = self.home.0.join(&name);
            let Some(workspace) = self.open(&format!("{}-old", self.owner), Kind::Agent, None)?
            else {
                continue;
            };
            workspace.empty()?;
            let link = String::from_utf8_lossy(&read_if_there(&old.join(".git"))?).into_owned();
            let entry = Path::new(link.trim()).file_name().unwrap_or(name.as_ref());
            let admin = self.source.repo.common_dir.join("worktrees").join(entry);
            if !admin.is_dir() {
                // Git has forgotten it, so nothing says whether it holds work.
                let aside = self.home.put_aside(&old)?;
                self.notice(format!("an old worktree is kept in {}", aside.display()));
                continue;
            }
            workspace.write(Record::Local, read_if_there(&admin.join("pmb-local"))?)?;
            workspace.write(Record::Occupant, read_if_there(&admin.join("pmb-occupied"))?)?;
            fs::rename(&old, &workspace.root).or_cannot("move", &old)?;
            workspace.remove()?;
            files::remove(&admin, &self.home)?;
        }
        Ok(())
    }
}
