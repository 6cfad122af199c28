//! The throwaway copy of the checkout in which the agent works.

use std::fs;

use crate::board;
use crate::config::Config;
use crate::error::{IoContext, Result};
use crate::git::{Git, Repo};
use crate::process::Launcher;
use crate::project::{Project, Tool};
use crate::tree::BOARD;
use crate::workspace::{Home, Kind, Source, Workspaces};

/// Runs `work` with a launcher for a copy of the project as it is now, and then removes the copy.
pub fn in_copy<T>(
    project: &Project,
    config: &Config,
    work: impl FnOnce(Launcher) -> Result<T>,
) -> Result<T> {
    let (source, from, uncommitted) = match project.repo()? {
        Some(repo) => (project.source()?, repo.root.clone(), repo.uncommitted("")?),
        None => {
            let source = stand_in(project)?;
            // So that `.gitignore` counts without a repository too.
            let git = Git::new(&project.dir)
                .env("GIT_DIR", &source.repo.git_dir)
                .env("GIT_WORK_TREE", &project.dir);
            (
                source,
                project.dir.clone(),
                git.paths(&["ls-files", "-z", "--others", "--exclude-standard"])?,
            )
        }
    };
    let home = Home::of(&source)?;
    let workspaces = Workspaces::new(source, home, Tool::Brainstorm, config, Box::new(|_| {}));
    workspaces.remove_abandoned()?;
    let workspace = workspaces.take(Kind::Throwaway, None)?;
    workspace.copy_working_tree(&from, uncommitted)?;

    // Written once the lock is let go, so that writers of the board do not wait for it.
    let files = project.store().read(|tree| {
        board::filter_map(&tree.files("")?, |file| {
            Ok(tree.read(file).ok().flatten().map(|bytes| (file.clone(), bytes)))
        })
    })?;
    for (file, bytes) in files {
        let file = workspace.project_dir().join(BOARD).join(file);
        let folder = file.parent().unwrap_or(&file);
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(&file, bytes))
            .or_cannot("write", &file)?;
    }
    work(workspace.launcher()?)
}

/// An empty repository, for a project that is in none.
fn stand_in(project: &Project) -> Result<Source> {
    let state_dir = project.state_dir()?;
    let root = state_dir.join("brainstorm/repository");
    fs::create_dir_all(&root).or_cannot("create", &root)?;
    Git::new(&root).run(&["init", "--quiet", "--template="])?;
    Ok(Source {
        repo: Repo::open(&root)?,
        prefix: String::new(),
        state_dir,
        branch_prefix: project.branch_prefix(),
    })
}
