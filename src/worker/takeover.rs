//! `pmb takeover`: a person finishes a task in a folder of their own, and hands it back to be proven.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use crate::board::{self, Id, Item, Kind, Status};
use crate::error::{Error, IoContext, Result};
use crate::git::{CommitId, Git, Repo};
use crate::pm::{self, Operation};
use crate::process;
use crate::project::{Mode, Project};
use crate::runs::Takeover;
use crate::scope::Scope;
use crate::workspace::Saved;

#[derive(Debug, Serialize)]
pub struct TakenOver {
    pub id: Id,
    /// The project's folder within the new working tree.
    pub folder: PathBuf,
    /// The ref of the attempt whose changes it holds, uncommitted.
    pub attempt: Option<String>,
    /// Why the last attempt failed, as Markdown, with what its checks printed.
    pub failure: Option<String>,
    pub verify: Vec<String>,
    /// What to run when the work is done.
    pub hand_back: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct HandedBack {
    pub id: Id,
    pub files: Vec<String>,
    /// Those of them that the task's scope has gained.
    pub added_to_scope: Vec<String>,
    /// The working tree, which stays until the user removes it.
    pub folder: PathBuf,
    /// The command that proves and ships it, unless a loop is running.
    pub next: Option<String>,
}

/// Takes a task from the loop, and puts its last attempt into a working tree on top of the milestone's branch.
pub fn take_over(project: &Project, id: Id, to: Option<&Path>) -> Result<TakenOver> {
    let item = open_item(project, id)?;
    let (repo, runs) = (project.require_repo()?, project.runs()?);
    let known = runs.retries().takeover(id).filter(|it| it.folder.is_dir());
    let folder = match (&known, to) {
        (Some(known), _) => known.folder.clone(),
        (None, Some(to)) => std::path::absolute(to).or_cannot("find", to)?,
        (None, None) => beside(&repo.root, id),
    };
    if known.is_none() && folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::refused("exists", format!("{} is not empty", folder.display()))
            .hint("name another folder with --to"));
    }
    if item.status != Status::Blocked {
        let reason = "somebody has taken it over by hand".into();
        project.perform(&Operation::Block { id, reason }, Mode::Apply)?;
    }
    wait_until_stopped(project, id)?;
    let attempt = Saved::of(&project.source()?).last_attempt(id)?;
    if known.is_none() {
        let start = start_of(project, id)?;
        check_out(project, &folder, start, attempt.as_ref().map(|(_, commit)| *commit))?;
        let (checkout, start) = (project.dir.clone(), start.to_string());
        runs.retries().keep_takeover(id, &Takeover { folder: folder.clone(), checkout, start })?;
    }
    Ok(TakenOver {
        id,
        folder: folder.join(project.prefix()).components().collect(),
        attempt: attempt.map(|(reference, _)| reference),
        failure: runs.retries().failure(id),
        verify: item.facts.verify,
        hand_back: vec![format!("pmb takeover {id} --back"), command_for(id)],
    })
}

/// Takes the folder's files as the task's next attempt, and puts the task back in the queue.
pub fn hand_back(project: &Project, id: Id) -> Result<HandedBack> {
    let runs = project.runs()?;
    let Some(taken) = runs.retries().takeover(id).filter(|it| it.folder.is_dir()) else {
        return Err(Error::refused(
            "not-taken-over",
            format!("nobody has taken {id} over in this clone"),
        )
        .hint(format!("`pmb takeover {id}` does that")));
    };
    // The command may be run from the folder, whose board is only a copy.
    let project = &Project::at(&taken.checkout);
    let (item, source) = (open_item(project, id)?, project.source()?);
    let (repo, start) = (&source.repo, source.repo.resolve(&taken.start)?);
    let theirs = Repo::open(&taken.folder)?;
    let files = theirs.with_uncommitted(&theirs.uncommitted("")?)?;
    let tree = repo.with_paths_from(files, start, &[project.board_path()])?;
    let commit = repo.private_commit(tree, &[start], &format!("Work on {id}, done by hand"))?;
    let files: Vec<String> =
        repo.changed_paths(start, tree)?.iter().map(|it| source.relative(it)).collect();
    let scope = Scope::new(&item.facts.scope)?;
    let outside = files.iter().filter(|file| !scope.is_empty() && !scope.matches(file));
    let added_to_scope: Vec<String> = outside.map(|file| globset::escape(file)).collect();

    repo.set_ref(&Saved::of(&source).handed_back(id), commit)?;
    if !added_to_scope.is_empty() {
        project.transact("pmb takeover", Mode::Apply, |editor| {
            pm::widen_scope(editor, id, &added_to_scope)
        })?;
    }
    match item.status {
        Status::Blocked => drop(project.perform(&Operation::Unblock { id }, Mode::Apply)?),
        Status::InProgress => drop(project.perform(&Operation::Unclaim { id }, Mode::Apply)?),
        _ => {}
    }
    runs.retries().forget_takeover(id)?;
    let workstream = id.workstream().to_string();
    let is_running = runs.in_flight().iter().any(|run| run.workstream == workstream);
    let next = (!is_running).then(|| command_for(id));
    Ok(HandedBack { id, files, added_to_scope, folder: taken.folder, next })
}

/// The run that works on it. A note has to be named.
fn command_for(id: Id) -> String {
    let only = Vec::from_iter((id.kind() == Kind::Note).then_some(id));
    super::Options { only, ..super::Options::new(id.workstream()) }.command_line()
}

fn open_item(project: &Project, id: Id) -> Result<Item> {
    let id = board::expect_kind(id, &[Kind::Task, Kind::Note])?;
    let item = project.current(|board| board.item(id))?.intact()?;
    pm::must_be_open(&item).map(|()| item)
}

/// Such as `../shop-w1-m2-t003`, with a number if that is taken.
fn beside(root: &Path, id: Id) -> PathBuf {
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let name = format!("{name}-{}", id.to_string().replace('/', "-"));
    let mut folder = root.with_file_name(&name);
    let mut number = 1;
    while folder.exists() {
        number += 1;
        folder = root.with_file_name(format!("{name}-{number}"));
    }
    folder
}

/// A running loop ends the agent and saves its work first.
fn wait_until_stopped(project: &Project, id: Id) -> Result<()> {
    for _ in 0..600 {
        if project.runs()?.in_flight().iter().all(|run| !run.in_hand().contains(&id)) {
            return Ok(());
        }
        process::sleep(Duration::from_millis(100))?;
    }
    Err(Error::busy("loop-running", format!("the loop has not let go of {id} yet"))
        .hint("run the same command again"))
}

/// The milestone's branch, which has the tasks that are done; else the base.
fn start_of(project: &Project, id: Id) -> Result<CommitId> {
    let branch = project.branches()?.into_iter().find(|branch| branch.id == id.unit());
    match branch.map(|branch| branch.tip) {
        Some(tip) => Ok(tip),
        None => project.require_repo()?.resolve("HEAD"),
    }
}

fn check_out(
    project: &Project,
    folder: &Path,
    start: CommitId,
    attempt: Option<CommitId>,
) -> Result<()> {
    let repo = project.require_repo()?;
    fs::create_dir_all(folder).or_cannot("create", folder)?;
    let start_id = start.to_string();
    let add = [
        "worktree".as_ref(),
        "add".as_ref(),
        "--quiet".as_ref(),
        "--detach".as_ref(),
        folder.as_os_str(),
        start_id.as_ref(),
    ];
    repo.git().may_prompt().run::<&std::ffi::OsStr>(&add)?;
    let Some(attempt) = attempt else { return Ok(()) };
    let files = repo.reapplied(attempt, start)?.tree;
    let files = repo.with_paths_from(files, start, &[project.board_path()])?;
    let git = Git::new(folder).may_prompt();
    git.run(&["read-tree", "-u", "--reset", &files.to_string()])?;
    git.run(&["reset", "--quiet"]).map(drop)
}
