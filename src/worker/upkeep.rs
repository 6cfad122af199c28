//! What agents said, stopping a run, and clearing up behind the loop.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;

use crate::agent;
use crate::board::{Id, Shelf, Status};
use crate::error::{Error, Result};
use crate::project::{Project, Tool};
use crate::runs::{Attempt, RunState};
use crate::workspace::{Home, Saved, Workspaces};
use crate::{process, text};

/// One attempt and what it printed.
#[derive(Debug, Serialize)]
pub struct Transcript {
    #[serde(flatten)]
    pub attempt: Attempt,
    /// Its position among the item's agent runs, from 1, and how many there are.
    pub number: usize,
    pub of: usize,
    pub text: String,
}

/// An item's `number`th agent run; by default the last one that did the work.
pub fn transcript(
    project: &Project,
    id: Id,
    number: Option<usize>,
    raw: bool,
) -> Result<Transcript> {
    let attempts = project.runs()?.attempts(&id.to_string());
    let of = attempts.len();
    let number = number
        .or_else(|| {
            attempts.iter().rposition(|attempt| attempt.role == "implement").map(|index| index + 1)
        })
        .unwrap_or(of);
    let Some(attempt) = number.checked_sub(1).and_then(|index| attempts.into_iter().nth(index))
    else {
        let hint = if of == 0 {
            "transcripts stay in the clone where the loop ran, until `pmb clean`".into()
        } else {
            format!("--attempt takes 1 to {of}")
        };
        return Err(Error::refused(
            "no-transcript",
            format!("{id} has {} in this clone", text::count(of, "agent run")),
        )
        .hint(hint));
    };
    let bytes = std::fs::read(&attempt.transcript)
        .map_err(|cause| Error::io("read", attempt.transcript.display(), &cause))?;
    let printed = String::from_utf8_lossy(&bytes);
    let text = if raw {
        printed.into_owned()
    } else {
        printed.lines().filter_map(agent::readable).map(|line| line + "\n").collect()
    };
    Ok(Transcript { attempt, number, of, text })
}

#[derive(Debug, Serialize)]
pub struct Stopped {
    /// The workstreams whose runs have ended.
    pub stopped: Vec<String>,
    /// The commands that start them again.
    pub resume: BTreeSet<String>,
}

/// Has the loops of this clone, or the one on `workstream`, end their agents and save their work. Returns once they have.
pub fn stop(project: &Project, workstream: Option<Id>) -> Result<Stopped> {
    let runs = project.runs()?;
    let wanted = workstream
        .map(|id| crate::board::expect_kind(id, &[crate::board::Kind::Workstream]))
        .transpose()?;
    let mut live = runs.in_flight();
    let is_wanted = |run: &&RunState| wanted.is_none_or(|id| id.to_string() == run.workstream);
    // One loop may work on several.
    let loops: Vec<u32> = live.iter().filter(is_wanted).map(|run| run.pid).collect();
    live.retain(|run| loops.contains(&run.pid));
    live.iter().try_for_each(|run| runs.ask_to_stop(&run.id))?;
    for _ in 0..2400 {
        if !live.iter().any(|run| runs.is_in_flight(&run.id)) {
            let resume = live.iter().filter_map(|run| run.command.clone()).collect();
            return Ok(Stopped {
                stopped: live.into_iter().map(|run| run.workstream).collect(),
                resume,
            });
        }
        process::sleep(Duration::from_millis(50))?;
    }
    let pids = text::commas(loops);
    Err(Error::busy(
        "loop-running",
        format!("the loop (pid {pids}) was told to stop, and has not yet"),
    )
    .hint("a push or a hook may hold it up; if you kill it, the next run recovers"))
}

#[derive(Debug, Default, Serialize)]
pub struct Cleaned {
    /// Workspaces and the folders of old runs.
    pub removed: Vec<String>,
    /// The refs that hold unshipped work, which stays.
    pub kept: Vec<String>,
}

/// Removes the workspaces of idle workstreams, and old logs and saved attempts of what is done. Unshipped work stays.
pub fn clean(project: &Project, older_than: Duration, dry_run: bool) -> Result<Cleaned> {
    let (source, runs, repo) = (project.source()?, project.runs()?, project.require_repo()?);
    // Cleaning up must work while the configuration is broken too.
    let (home, config) = (Home::of(&source)?, project.config().unwrap_or_default());
    let mut cleaned = Cleaned::default();
    // `pmb prove` keeps a workspace where there is no board.
    let workstreams =
        if project.has_board() { project.read(|board| board.workstreams())? } else { Vec::new() };
    for owner in workstreams.iter().map(Id::to_string).chain(Tool::ALL.map(|tool| tool.to_string()))
    {
        // Holding the loop's own lock keeps one from starting meanwhile.
        let Ok(_idle) = runs.reserve(&owner) else { continue };
        let workspaces =
            Workspaces::new(source.clone(), home.clone(), owner, &config, Box::new(|_| {}));
        let mut folders = workspaces.folders()?;
        if !dry_run {
            workspaces.remove_abandoned()?;
            folders.retain(|folder| !folder.exists());
        }
        cleaned.removed.extend(folders.iter().map(|folder| folder.display().to_string()));
    }
    cleaned.removed.extend(home.clean_caches(dry_run)?.map(|folder| folder.display().to_string()));
    let logs = if dry_run { runs.expired(older_than) } else { runs.prune(older_than) };
    cleaned.removed.extend(logs.iter().map(|folder| folder.display().to_string()));
    let shipped =
        project.upstream_tip()?.or(repo.head()?).map(|tip| project.tree_at(tip)).transpose()?;
    let is_shipped = |id| {
        shipped
            .as_ref()
            .and_then(|tree| project.board(tree).file(id).ok()?)
            .is_some_and(|item| item.status == Status::Done && item.place.shelf == Shelf::Done)
    };
    for kept in Saved::of(&source).all()? {
        if !is_shipped(kept.id) || kept.age < older_than {
            cleaned.kept.push(kept.reference);
            continue;
        }
        if !dry_run {
            repo.delete_ref(&kept.reference)?;
        }
        cleaned.removed.push(kept.reference);
    }
    cleaned.kept.extend(project.branches()?.into_iter().map(|branch| branch.name));
    Ok(cleaned)
}
