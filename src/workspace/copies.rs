//! The ignored files of the checkout that `copy` names.

use super::{Source, Workspace, Workspaces, files};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::git::{Git, RepoPath, TreeId};
use crate::scope::{self, Scope};
use crate::tree::path;
use crate::verify::secrets;

/// A larger `copy` file is data, and is not searched for secrets.
const LARGEST_SETTINGS: u64 = 64 << 10;

/// Of more `copy` files, only those nearest the project folder are searched.
const MOST_SETTINGS: usize = 200;

impl Workspaces<'_> {
    /// The files of the checkout that `copy` names, from the project folder.
    pub fn copied_files(&self) -> Result<Vec<String>> {
        self.source.copied_files(&self.config)
    }
}

impl Source {
    /// Keeps the values in the `copy` files out of all that pmb writes from now on, and lets through
    /// those that the base holds.
    pub fn learn_secrets(&self, config: &Config) {
        let git = self.repo.git();
        secrets::except(move |value| base_holds(&git, value));
        // A `copy` that cannot be read stops whoever copies.
        self.learn_from(self.copied_files(config).unwrap_or_default());
    }

    fn learn_from(&self, mut copied: Vec<String>) {
        copied.sort_by_key(|name| name.matches('/').count());
        for name in copied.iter().take(MOST_SETTINGS) {
            let file = self.project_dir().join(name);
            if file.metadata().is_ok_and(|file| file.len() <= LARGEST_SETTINGS)
                && let Ok(content) = std::fs::read(file)
                && !content.contains(&0)
            {
                secrets::learn_file(name, &String::from_utf8_lossy(&content));
            }
        }
    }

    fn copied_files(&self, config: &Config) -> Result<Vec<String>> {
        let project = self.project_dir();
        let mut files = Vec::new();
        for pattern in &config.copy {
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
        let names = self.all.copied_files()?;
        // The user may have changed them since the run began.
        source.learn_from(names.clone());
        for name in names {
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

/// If git cannot tell, the value stays a secret.
fn base_holds(git: &Git, value: &str) -> bool {
    let succeeds = |git: Git, args: &[&str]| git.attempt(args).is_ok_and(|it| it.end.success());
    let has_upstream = succeeds(git.clone(), &["rev-parse", "--quiet", "--verify", "@{upstream}"]);
    let base = if has_upstream { "@{upstream}" } else { "HEAD" };
    // As an argument, other users could see the value.
    let search = git.input(value).env("GIT_NO_LAZY_FETCH", "1");
    succeeds(search, &["grep", "--quiet", "--fixed-strings", "-f", "-", base, "--"])
}
