//! `pmb do`: from a sentence to a shipped commit, by way of a note.

use super::{Listener, Options, Report, options};
use crate::board::{self, Id, Item, Kind, Status, UNFINISHED};
use crate::config::ShipMode;
use crate::error::Result;
use crate::project::{Mode, Project};
use crate::ship::Base;
use crate::{markdown, pm, text};

/// The most characters of the note's title. The whole request is in its text.
const LONGEST_TITLE: usize = 120;

/// Something small that a person asks for in their own words.
#[derive(Debug, Clone)]
pub struct Errand {
    pub request: String,
    pub verify: Vec<String>,
    /// Default: the first on which no loop is running.
    pub workstream: Option<Id>,
    pub ship: Option<ShipMode>,
}

/// Adds the note and has the loop work on it alone. The same request again goes on with the same note.
pub fn run_errand(project: &Project, errand: &Errand, listener: Listener) -> Result<Report> {
    let request = text::printable(errand.request.trim());
    let title =
        text::shorten(&text::one_line(request.lines().next().unwrap_or_default()), LONGEST_TITLE);
    pm::title(&title)?;
    // What would stop the run at once should not leave a note behind.
    let config = project.config()?;
    Base::open(project, &config, errand.ship)?;
    crate::agent::Agent::resolve(&config, None, None)?;
    let criterion = markdown::bullet(&markdown::escape(&text::one_line(&request)));
    let (workstreams, earlier) = project.current(|board| {
        let is_same = |note: &Item| {
            note.title == title && note.text.lines().any(|line| line == criterion.trim_end())
        };
        let notes = board
            .map_notes(errand.workstream, UNFINISHED, |note| Ok(Some(note).filter(is_same)))?;
        Ok((board.workstreams()?, notes.into_iter().flatten().next()))
    })?;
    let runs = project.runs()?;
    let idle = workstreams.iter().find(|id| runs.reserve(&id.to_string()).is_ok());
    let chosen = earlier.as_ref().map(|note| note.id.workstream()).or(errand.workstream);
    let workstream = chosen.or(idle.or(workstreams.first()).copied());
    let workstream = workstream.ok_or_else(options::no_workstream)?;
    let workstream = board::expect_kind(workstream, &[Kind::Workstream])?;
    if errand.ship.is_some() {
        drop(runs.reserve(&workstream.to_string())?);
    }

    let mut body = format!("## Acceptance criteria\n\n{criterion}");
    if request != title {
        body = format!("{}\n\n{body}", markdown::contained(&request));
    }
    let made = project.transact("pmb do", Mode::Apply, |editor| {
        let id = match &earlier {
            Some(note) => note.id,
            None => pm::add_note(
                editor,
                workstream,
                &title,
                "it was asked for with `pmb do`",
                Some(&body),
            )?,
        };
        if !errand.verify.is_empty() {
            pm::set_list(editor, id, "verify", &errand.verify)?;
        }
        Ok(id)
    })?;
    // Asking again is the word to try again; a question still wants its answer.
    if let Some(note) = earlier.filter(|it| it.status == Status::Blocked && it.question().is_none())
    {
        project.perform(&pm::Operation::Unblock { id: note.id }, Mode::Apply)?;
    }
    let options = Options { only: vec![made.value], ship: errand.ship, ..Options::new(workstream) };
    super::handover::run_or_ask(project, made.value, &options, listener)
}
