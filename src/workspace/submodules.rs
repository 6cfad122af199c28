//! A workspace's submodules.

use std::path::PathBuf;

use super::Workspace;
use crate::error::{IoContext, Result};
use crate::git::{Git, RepoPath};

impl Workspace<'_> {
    /// Checks out the commits that the index names, and cleans them. If git cannot get one, this
    /// returns its complaint: that may be the fault of the change that names the commit.
    pub fn update_submodules(&self) -> Result<Option<String>> {
        let declared = self.submodules()?;
        if declared.is_empty() {
            return Ok(None);
        }
        let git = Git::new(&self.root).may_prompt();
        let update = ["submodule", "--quiet", "update", "--init", "--force", "--recursive"];
        if !git.attempt(&update)?.end.success() {
            // The checkout's own copies serve where the addresses are out of reach, or are local
            // paths that git will not clone.
            for (name, path) in declared {
                let repo = &self.all.source.repo;
                let copies =
                    [&repo.git_dir, &repo.common_dir].map(|dir| dir.join("modules").join(&name));
                let Some(copy) = copies.iter().find(|copy| copy.is_dir()) else { continue };
                let address = format!("submodule.{name}.url={}", copy.display());
                let from_copy = ["-c", "protocol.file.allow=always", "-c", &address];
                let update = ["submodule", "--quiet", "update", "--init", "--force", "--"];
                let mut args: Vec<RepoPath> =
                    from_copy.iter().chain(&update).map(RepoPath::new).collect();
                args.push(path.pathspec());
                let output = git.attempt(&args)?;
                if !output.end.success() {
                    return Ok(Some(crate::git::complaint(&output)));
                }
                // Those within it may be out of reach too, and are then left empty.
                args.insert(args.len() - 2, RepoPath::new("--recursive"));
                git.attempt(&args)?;
            }
        }
        git.run(&["submodule", "--quiet", "foreach", "--recursive", "git clean -ffdq"])?;
        Ok(None)
    }

    /// The names and paths in its `.gitmodules`.
    pub(super) fn submodules(&self) -> Result<Vec<(String, RepoPath)>> {
        if !self.root.join(".gitmodules").metadata().is_ok_and(|file| file.len() > 0) {
            return Ok(Vec::new());
        }
        // It fails on a file that an agent has broken, and that declares nothing then.
        let listing = self.git().attempt(&["config", "-z", "--file", ".gitmodules", "--list"])?;
        let declared = |entry: &RepoPath| {
            let entry = entry.text();
            let (key, path) = entry.split_once('\n')?;
            let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
            Some((name.to_owned(), RepoPath::new(path)))
        };
        Ok(RepoPath::split(&listing.stdout).iter().filter_map(declared).collect())
    }

    /// Whether a submodule has edits, or commits that no remote has. What running its code leaves,
    /// such as `__pycache__`, is neither.
    pub(super) fn holds_unpublished_work(&self, submodule: &RepoPath) -> Result<bool> {
        let git = Git::new(self.root.join(submodule.as_path())).set("core.fsmonitor=false");
        let is_litter = |line: &RepoPath| {
            let new_file = line.bytes().strip_prefix(b"?? ").map(RepoPath::new);
            new_file.is_some_and(|file| file.as_path().iter().any(super::snapshot::is_generated))
        };
        if !git
            .paths(&["status", "--porcelain", "-z", "--untracked-files=all"])?
            .iter()
            .all(is_litter)
        {
            return Ok(true);
        }
        let mut list =
            ["rev-list", "-1", "HEAD", "--not", "--remotes", "--tags"].map(String::from).to_vec();
        if let Some(tree) = self.last_tree()? {
            list.extend(
                self.all.source.repo.entry(tree, submodule)?.map(|pinned| pinned.to_string()),
            );
        }
        Ok(!git.run(&list)?.is_empty())
    }

    /// No ref of this repository can hold edits within a submodule, so it is moved aside whole.
    pub(super) fn put_submodule_aside(&self, path: &RepoPath) -> Result<PathBuf> {
        let folder = self.root.join(path.as_path());
        let aside = self.all.home.put_aside(&folder)?;
        std::fs::create_dir(&folder).or_cannot("create", &folder)?;
        Ok(aside)
    }
}
