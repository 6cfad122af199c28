//! One item's page.

use serde_json::{Value, json};

use super::routes::Asked;
use super::site::{Page, Site, Snapshot};
use super::{graph, html, pages};
use crate::board::{Board, Id, Item, Kind};
use crate::error::Result;
use crate::markdown::front;
use crate::project::Project;
use crate::runs::Attempt;
use crate::tree::{BOARD, Overlay, path};
use crate::view::graph::Graph;
use crate::view::revision::Revision;
use crate::view::status::{self, Overview, Row, State};
use crate::view::{self, Shown, Summary};

/// How much of a transcript's end a page shows, and of how many attempts.
const TRANSCRIPT_LINES: usize = 400;
const ATTEMPTS: usize = 8;

/// The board that a page is about: the checkout's, or a commit's.
struct Source<'a> {
    project: &'a Project,
    overview: &'a Overview,
    revision: Option<&'a Revision>,
}

impl Source<'_> {
    fn read<T>(&self, mut look: impl FnMut(&Board) -> Result<T>) -> Result<T> {
        match self.revision {
            Some(revision) => look(&revision.board(self.project)),
            None => self.project.read(look),
        }
    }

    fn show(&self, id: Id) -> Result<Shown> {
        match self.revision {
            // No form asks its question, so that stays in its text.
            Some(_) => Ok(Shown { question: None, ..self.read(|board| Shown::on(board, id))? }),
            None => self.overview.show(self.project, id),
        }
    }

    fn commit(&self) -> Option<String> {
        self.revision.map(|revision| revision.commit.to_string())
    }
}

pub fn page(site: &Site, now: &Snapshot, id: Id, asked: &Asked) -> Result<Page> {
    let project = &site.project;
    if asked.at.is_empty() {
        let source = Source { project, overview: &now.overview, revision: None };
        return Ok(page_of(&source, id)?.ticking());
    }
    let revision = Revision::open(project, &asked.at)?;
    let overview = status::overview_of(&revision.board(project), id)?;
    let source = Source { project, overview: &overview, revision: Some(&revision) };
    Ok(Page { revision: source.commit(), ..page_of(&source, id)? })
}

fn page_of(source: &Source, id: Id) -> Result<Page> {
    let overview = source.overview;
    if overview.workstreams.iter().any(|workstream| workstream.id == id) {
        return Ok(pages::board(overview, Some(id)));
    }
    let shown = source.show(id)?;
    let item = &shown.summary;
    let of_milestone =
        |board: &Board| Ok((graph_of(board, overview, id)?, board.item(id)?.labelled("Goal")));
    let (graph, goal) =
        (id.kind() == Kind::Milestone).then(|| source.read(of_milestone)).transpose()?.unzip();
    let mut attempts = match source.revision {
        Some(_) => Vec::new(),
        None => source.project.runs()?.attempts(&id.to_string()),
    };
    attempts.reverse();
    let work = overview.working().find(|work| work.id == id);
    let is_live = |attempt: &Attempt| {
        work.is_some_and(|work| work.transcript.as_ref() == Some(&attempt.transcript))
    };
    let file = path::below(&item.path, BOARD).unwrap_or_default();
    let task = |task: &Summary| {
        let (title, estimate) = (task.title.clone(), task.estimate.clone());
        pages::row(&Row {
            id: task.id,
            title,
            state: overview.state_of(task),
            estimate,
            on_branch: None,
        })
    };
    let cost = shown
        .evidence
        .as_ref()
        .filter(|evidence| evidence.agent.is_some() || evidence.reviewer.is_some());
    let values = json!({
        "item": shown,
        "goal": goal,
        "name": id.name(),
        "parents": id.parent().and_then(Id::parent).into_iter().chain(id.parent()).map(|id| (id, id.name())).collect::<Vec<_>>(),
        "state": pages::state(overview.state_of(item)),
        "dependencies": item.depends_on.iter().map(|named| (named, named.id().is_some())).collect::<Vec<_>>(),
        "body": html::render(&shown.prose(), html::Origin { file, revision: source.commit().as_deref() }),
        "need": overview.need(id).map(pages::need),
        "now": work.map(status::Work::summary),
        "lease": overview.leases.iter().find(|lease| lease.id == id).map(status::Lease::summary),
        "progress": overview.milestone(id).filter(|milestone| milestone.id == id).map(pages::progress),
        "tasks": pages::first(&shown.tasks, 500, task),
        "graph": graph.and_then(|graph| graph::drawing(&graph, |task| overview.state_of(task))),
        "cost": cost.map(|evidence| evidence.cost.map_or("unknown".into(), |cost| status::dollars(cost, false))),
        "attempts": pages::first(&attempts, ATTEMPTS, |one| attempt(one, is_live(one))),
    });
    Ok(Page::new("item.html", format!("{id} {}", item.title), values))
}

/// Tasks that are done on the milestone's branch count as done, so the critical path is the work that is left.
fn graph_of(board: &Board, overview: &Overview, id: Id) -> Result<Graph> {
    let mut ahead = Overlay::new(board.tree());
    let is_verified =
        |task: &&Item| overview.row(task.id).is_some_and(|row| row.state == State::Verified);
    for task in board.milestone_of(id)?.tasks.iter().filter(is_verified) {
        if let Ok(done) = front::set(&task.text, "status", "done") {
            ahead.write(&task.path(), done);
        }
    }
    view::graph::graph(&Board::new(&ahead), Some(id))
}

fn attempt(attempt: &Attempt, is_live: bool) -> Value {
    let time = attempt.seconds.map(crate::view::stats::seconds);
    let state = match (&attempt.failure, &time) {
        _ if is_live => State::Running,
        (None, Some(_)) => State::Todo,
        _ => State::Broken,
    };
    let facts = [
        Some(attempt.agent.clone()),
        Some(status::ago(attempt.started)),
        time.or_else(|| (!is_live).then(|| "cut off".into())),
        attempt.usage.cost.map(|cost| status::dollars(cost, false)),
    ];
    let output = status::tail(&attempt.transcript, TRANSCRIPT_LINES);
    json!({
        "key": crate::text::digest(attempt.transcript.as_os_str().as_encoded_bytes()),
        "role": attempt.role, "number": attempt.attempt, "state": state, "failure": attempt.failure,
        "facts": facts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
        "cut": output.len() == TRANSCRIPT_LINES, "output": output.join("\n"),
    })
}
