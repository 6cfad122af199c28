//! A workspace's own `.git`. It is written anew with each checkout, from the user's.

use std::fs;
use std::path::Path;

use super::{Record, Workspace, files};
use crate::error::{IoContext, Result};
use crate::git::{CommitId, Setting};

/// Settings that describe the user's own `.git`, or that are written here.
const OWN_SETTINGS: [&str; 13] = [
    "core.repositoryformatversion",
    "core.bare",
    "core.worktree",
    "core.hookspath",
    "extensions.",
    "include.",
    "includeif.",
    "lfs.storage",
    "maintenance.repo",
    "safe.",
    "trace2.",
    "init.",
    "remote.pushdefault",
];

/// What git and its filters read from `.git`, besides refs and settings.
const HANDED_OVER: [&str; 7] = [
    "shallow",
    "info/attributes",
    "info/exclude",
    "info/sparse-checkout",
    "git-crypt",
    "crypt",
    "description",
];

/// Where Cargo builds, if it would otherwise do so in a folder that it shares with the user.
pub(super) const CARGO_BUILDS: &str = "cargo";

/// Downloads and builds, which the next checkout can use again.
const KEPT: [&str; 3] = ["modules", "lfs", CARGO_BUILDS];

impl Workspace<'_> {
    /// The branch that it is on, such as `pmb/w1/m2/t001`.
    fn branch(&self) -> String {
        let name = self.item.map_or_else(|| self.all.owner.clone(), |item| item.to_string());
        format!("refs/heads/{}{name}", self.all.source.branch_prefix)
    }

    pub(super) fn write_repository(&self, head: Option<CommitId>) -> Result<()> {
        let repo = &self.all.source.repo;
        let git_dir = self.root.join(".git");
        self.clear(&git_dir)?;
        for folder in
            ["refs/heads", "refs/tags", "objects/pack", "hooks"].map(|name| git_dir.join(name))
        {
            fs::create_dir_all(&folder).or_cannot("create", &folder)?;
        }
        let objects = repo.common_dir.join("objects");
        files::write(
            &git_dir.join("objects/info/alternates"),
            objects.as_os_str().as_encoded_bytes(),
        )?;
        files::write(&git_dir.join("config"), self.configuration()?)?;
        files::write(&git_dir.join("packed-refs"), self.refs(head)?)?;
        files::write(&git_dir.join("HEAD"), format!("ref: {}\n", self.branch()))?;
        for remote in repo.remotes()? {
            let name = format!("refs/remotes/{remote}/HEAD");
            if let Some(target) = repo.symbolic_target(&name)? {
                files::write(&git_dir.join(name), format!("ref: {target}\n"))?;
            }
        }
        for name in HANDED_OVER {
            let places = [repo.git_dir.join(name), repo.common_dir.join(name)];
            if let Some(original) = places.iter().find(|place| place.exists()) {
                copy_all(original, &git_dir.join(name))?;
            }
        }
        self.exclude_local_files(&git_dir.join("info/exclude"))?;
        self.copy_index(&git_dir.join("index"))?;
        self.write_hooks(&git_dir.join("hooks"))
    }

    fn clear(&self, git_dir: &Path) -> Result<()> {
        if !git_dir.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return files::remove(git_dir, &self.all.home);
        }
        for entry in fs::read_dir(git_dir).or_cannot("read", git_dir)? {
            let entry = entry.or_cannot("read", git_dir)?;
            if !KEPT.iter().any(|kept| entry.file_name() == *kept) {
                files::remove(&entry.path(), &self.all.home)?;
            }
        }
        Ok(())
    }

    /// The user's settings as they apply to the checkout, conditional includes resolved.
    fn configuration(&self) -> Result<Vec<u8>> {
        let repo = &self.all.source.repo;
        let settings = repo.settings()?;
        let mut file = Vec::new();
        for setting in settings.all() {
            let is_own = OWN_SETTINGS.iter().any(|own| setting.key.starts_with(own));
            // Hosted CI keeps its token in such a header.
            if is_own || setting.key.ends_with(".extraheader") {
                continue;
            }
            match repo.absolute_url(setting) {
                Some(url) => file.extend(Setting::new(&setting.key, url).to_file()),
                None => file.extend(setting.to_file()),
            }
        }
        let mut own = vec![
            Setting::new("core.repositoryformatversion", "1"),
            Setting::new("extensions.objectformat", repo.object_format()),
            Setting::new("core.bare", "false"),
            Setting::new("core.filemode", self.keeps_modes().to_string()),
            Setting::new("core.fsmonitor", "false"),
            Setting::new("core.splitindex", "false"),
            Setting::new("index.sparse", "false"),
            // Commits made here are never pushed. pmb signs those that are, in the user's repository.
            Setting::new("commit.gpgsign", "false"),
        ];
        if settings.path("core.hookspath").is_some() {
            own.push(Setting::new("core.hookspath", self.root.join(".git/hooks")));
        }
        file.extend(own.iter().flat_map(Setting::to_file));
        Ok(file)
    }

    /// Copies of the user's branches, tags and remote-tracking refs, and the workspace's own branch.
    fn refs(&self, head: Option<CommitId>) -> Result<String> {
        let source = &self.all.source;
        let milestones = format!("refs/heads/{}", crate::git::BRANCH_PREFIX);
        let mut refs = Vec::from_iter(head.map(|head| (self.branch(), head)));
        for glob in ["refs/heads/*", "refs/tags/*", "refs/remotes/*"] {
            let found = source.repo.refs(glob)?;
            refs.extend(found.into_iter().filter(|(name, _)| !name.starts_with(&milestones)));
        }
        refs.sort_by(|(one, _), (other, _)| one.cmp(other));
        Ok(refs.iter().map(|(name, target)| format!("{target} {name}\n")).collect())
    }

    /// So that `git status` does not show an agent what is none of its work.
    fn exclude_local_files(&self, exclude: &Path) -> Result<()> {
        const MOST: usize = 1000;
        let mut patterns = super::read_if_there(exclude)?;
        for file in self.local_files()?.iter().take(MOST) {
            patterns.extend(format!("\n/{}", globset::escape(&file.text())).bytes());
        }
        patterns.push(b'\n');
        files::write(exclude, patterns)
    }

    /// Git trusts what the index says of a file only if the index is the newer, so its time stays.
    fn copy_index(&self, copy: &Path) -> Result<()> {
        let index = self.record_file(Record::Index);
        files::copy(&index, copy)?;
        let written =
            index.metadata().and_then(|index| index.modified()).or_cannot("read", &index)?;
        let file = fs::File::options().append(true).open(copy);
        file.and_then(|file| file.set_modified(written)).or_cannot("write", copy)
    }
}

fn copy_all(from: &Path, to: &Path) -> Result<()> {
    if !from.is_dir() {
        return files::copy(from, to);
    }
    for entry in fs::read_dir(from).or_cannot("read", from)? {
        let name = entry.or_cannot("read", from)?.file_name();
        copy_all(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}
