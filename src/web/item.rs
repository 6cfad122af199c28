//! One item's page.

use serde_json::{Value, json};

use super::routes::Asked;
use super::site::{Page, Site, Snapshot};
use super::{evidence, graph, html, pages};
use crate::board::{Board, Id, Kind, Place, Shelf};
use crate::error::Result;
use crate::project::Project;
use crate::runs::Attempt;
use crate::tree::{BOARD, path};
use crate::view::revision::Revision;
use crate::view::status::{self, Overview, Row, State};
use crate::view::{self, Shown};

/// How much of a transcript's end a page shows, and of how many attempts.
const TRANSCRIPT_LINES: usize = 400;
const ATTEMPTS: usize = 8;
const ARCHIVE_ROWS: usize = 100;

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
            None => self.project.current(look),
        }
    }

    fn show(&self, id: Id) -> Result<Shown> {
        match self.revision {
            // No form asks its question, so that stays in its text.
            Some(_) => Ok(Shown { question: None, ..self.read(|board| Shown::on(board, id))? }),
            None => view::show(self.project, id),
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
        return Ok(page_of(&source, id, asked.page)?.ticking());
    }
    let revision = Revision::open(project, &asked.at)?;
    let overview = status::overview_of(&revision.board(project), id)?;
    let source = Source { project, overview: &overview, revision: Some(&revision) };
    Ok(Page { revision: source.commit(), ..page_of(&source, id, asked.page)? })
}

fn page_of(source: &Source, id: Id, page: usize) -> Result<Page> {
    let (overview, shown, commit) = (source.overview, source.show(id), source.commit());
    if overview.workstreams.iter().any(|workstream| workstream.id == id) {
        return workstream(source, id, shown, page);
    }
    let shown = shown?;
    let item = &shown.summary;
    let file = path::below(&item.path, BOARD).unwrap_or_default();
    let origin = html::Origin { file, revision: commit.as_deref() };
    let of_milestone = |board: &Board| {
        Ok((view::graph::graph(board, Some(id))?, board.item(id)?.labelled("Goal")))
    };
    let (graph, goal) =
        (id.kind() == Kind::Milestone).then(|| source.read(of_milestone)).transpose()?.unzip();
    let graph = graph.filter(|graph| !graph.nodes.is_empty());
    let mut attempts = match source.revision {
        Some(_) => Vec::new(),
        None => source.project.runs()?.attempts(&id.to_string()),
    };
    attempts.reverse();
    let work = overview.working().find(|work| work.id == id);
    let is_live = |attempt: &Attempt| {
        work.is_some_and(|work| work.transcript.as_ref() == Some(&attempt.transcript))
    };
    let values = json!({
        "item": shown,
        "goal": goal,
        "name": id.name(),
        "parents": id.parent().and_then(Id::parent).into_iter().chain(id.parent()).map(|id| (id, id.name())).collect::<Vec<_>>(),
        "state": pages::state(overview.state_of(item)),
        "dependencies": item.depends_on.iter().map(|named| (named, named.id().is_some())).collect::<Vec<_>>(),
        "body": html::render(&shown.prose(), origin),
        "evidence": evidence::card(&shown, origin),
        "source": shown.source,
        "need": overview.need(id).map(|need| pages::need(need, true)),
        "now": work.map(status::Work::summary),
        "lease": overview.leases.iter().find(|lease| lease.id == id).map(status::Lease::summary),
        "progress": overview.milestone(id).filter(|milestone| milestone.id == id).map(pages::progress),
        "graph": graph.map(|graph| graph::section(&graph, id, overview, page)),
        "attempts": pages::first(&attempts, ATTEMPTS, |one| attempt(one, is_live(one))),
    });
    Ok(Page::new("item.html", format!("{id} {}", item.title), values))
}

/// Its open work, its README and its archive, the latest numbers first. A README that cannot be read hides only itself.
fn workstream(source: &Source, id: Id, readme: Result<Shown>, page: usize) -> Result<Page> {
    let mut values = pages::open_work(source.overview, Some(id));
    values["archive"] = source.read(|board| {
        let mut archived = board.children(id, &[Shelf::Done])?;
        archived.sort_by_key(|id| (id.kind() != Kind::Milestone, std::cmp::Reverse(*id)));
        let row = |id: Id| {
            board.file(id).ok().flatten().map(|item| pages::row(&Row::new(board, &item, false)))
        };
        Ok(pages::paged(archived.into_iter(), ARCHIVE_ROWS, page, |id| json!(row(id))))
    })?;
    let (file, commit) = (Place::new(id, Shelf::Open).path(), source.commit());
    let origin = html::Origin { file: &file, revision: commit.as_deref() };
    values["readme"] = match readme {
        Ok(readme) => json!({
            "title": readme.summary.title, "body": html::render(&readme.prose(), origin), "source": readme.source,
        }),
        Err(error) => json!({ "title": "", "error": error }),
    };
    Ok(Page::new("workstream.html", id, values))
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
