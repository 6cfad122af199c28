//! Folders beside the repository that the project depends on, as with `"shared": "file:../shared"`.

use std::collections::BTreeSet;
use std::fs;

use super::{Workspace, Workspaces, files};
use crate::error::{Error, IoContext, Result};

const MANIFESTS: [&str; 8] = [
    "package.json",
    "pnpm-workspace.yaml",
    "Cargo.toml",
    "go.mod",
    "go.work",
    "pyproject.toml",
    "requirements.txt",
    "Gemfile",
];

impl Workspaces<'_> {
    /// The folders that `siblings` or the checkout's manifests name, from the top of the repository.
    pub fn siblings(&self) -> Result<BTreeSet<String>> {
        let is_there = |sibling: &String| self.source.repo.root.join(sibling).exists();
        let mut siblings = BTreeSet::new();
        for named in &self.config.siblings {
            siblings.insert(self.sibling(named).filter(is_there).ok_or_else(|| {
                Error::input("bad-config", format!("`siblings` names {named}, which is no folder beside the repository"))
                    .hint("give a path from the project folder, at most two levels above the repository, such as ../shared")
            })?);
        }
        for name in MANIFESTS {
            let manifest = super::read_if_there(&self.source.project_dir().join(name))?;
            let manifest = String::from_utf8_lossy(&manifest);
            let words = manifest.split(|c: char| c.is_whitespace() || "\"',:[]{}".contains(c));
            let paths = words.filter(|word| word.starts_with("../"));
            siblings.extend(paths.filter_map(|path| self.sibling(path)).filter(is_there));
        }
        Ok(siblings)
    }

    /// The first folder outside the repository on a path from the project folder.
    fn sibling(&self, path: &str) -> Option<String> {
        let path = self.source.resolve(path);
        let parts: Vec<&str> = path.split('/').collect();
        let above = parts.iter().take_while(|part| **part == "..").count();
        let sibling = parts.get(..=above).filter(|_| (1..=2).contains(&above))?.join("/");
        // A path may leave the repository and lead back into it.
        let root = &self.source.repo.root;
        let holds_checkout =
            root.join(&sibling).canonicalize().is_ok_and(|real| root.starts_with(real));
        (!holds_checkout && !["../../in", "../../.pmb"].contains(&sibling.as_str()))
            .then_some(sibling)
    }
}

impl Workspace<'_> {
    pub(super) fn link_siblings(&self) -> Result<()> {
        for sibling in self.all.siblings()? {
            let real = self.all.source.repo.root.join(&sibling);
            let real = real.canonicalize().or_cannot("read", &real)?;
            let link = self.root.join(&sibling);
            if !fs::read_link(&link).is_ok_and(|target| target == real) {
                files::remove(&link, &self.all.home)?;
                std::os::unix::fs::symlink(real, &link).or_cannot("create", &link)?;
            }
        }
        Ok(())
    }
}
