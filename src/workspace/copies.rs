//! The ignored files of the checkout that `copy` names.

use super::{Workspace, Workspaces, files};
use crate::error::{Error, Result};
use crate::git::{RepoPath, TreeId};
use crate::scope::{self, Scope};
use crate::tree::path;

impl Workspaces<'_> {
    /// The files of the checkout that `copy` names, from the project folder.
    pub fn copied_files(&self) -> Result<Vec<String>> {
        let project = self.source.project_dir();
        let mut files = Vec::new();
        for pattern in &self.config.copy {
            let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
            if !path::is_inside(pattern) {
                return Err(Error::input("bad-config", format!("`copy` names {pattern}, which is outside the project"))
                    .hint("give paths from the project folder; a folder beside the repository goes under `siblings`"));
            }
            let scope = Scope::new(&[pattern.to_owned()])?;
            let start = scope::fixed_part(pattern);
            let is_deep = start == pattern || pattern.contains("**");
            let depth = if is_deep { usize::MAX } else { pattern.split('/').count() };
            let walk = walkdir::WalkDir::new(project.join(start)).max_depth(depth).into_iter();
            for entry in walk.filter_entry(|entry| entry.file_name() != ".git").flatten() {
                let name = entry.path().strip_prefix(&project).ok().and_then(|name| name.to_str());
                if let Some(name) =
                    name.filter(|name| entry.path().is_file() && scope.matches(name))
                {
                    files.push(name.to_owned());
                }
            }
        }
        Ok(files)
    }
}

impl Workspace<'_> {
    pub(super) fn copy_files(&self, tree: TreeId) -> Result<()> {
        let source = &self.all.source;
        let mut copied = Vec::new();
        for name in self.all.copied_files()? {
            let path = RepoPath::new(source.resolve(&name));
            let copy = self.project_dir().join(&name);
            // A tracked file is the commit's own, and a link must not lead the copy elsewhere.
            if source.repo.entry(tree, &path)?.is_none() && self.is_plain(&copy) {
                files::remove(&copy, &self.all.home)?;
                files::copy(&source.project_dir().join(&name), &copy)?;
                copied.push(path);
            }
        }
        self.keep_local(copied)
    }
}
