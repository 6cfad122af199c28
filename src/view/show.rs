//! One item in full.

use serde::Serialize;

use super::{Summary, shipping};
use crate::board::{self, Board, Criterion, Evidence, Id, Item, Kind};
use crate::error::Result;
use crate::project::Project;
use crate::tree::Empty;
use crate::workspace::Saved;

#[derive(Debug, Clone, Serialize)]
pub struct Shown {
    #[serde(flatten)]
    pub summary: Summary,
    /// Why an open task or note is not ready.
    pub waits: Vec<String>,
    pub verify: Vec<String>,
    pub scope: Vec<String>,
    pub run: Option<String>,
    pub closing: Option<String>,
    pub criteria: Vec<Criterion>,
    pub question: Option<String>,
    pub evidence: Option<Evidence>,
    /// Whether the criteria, `verify` or scope changed after the evidence was recorded.
    pub stale_evidence: bool,
    /// The commit that archived it as done, if this clone has that commit.
    pub commit: Option<String>,
    /// What its failing check last printed, and the ref of its last attempt, in the clone that ran it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<String>,
    /// A milestone's tasks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<Summary>,
    /// The Markdown after the front matter.
    pub body: String,
    /// The whole file.
    #[serde(skip)]
    pub source: String,
}

pub fn show(project: &Project, id: Id) -> Result<Shown> {
    let mut shown = project.current(|board| {
        // An item can be read though git's history cannot.
        let commit = shipping::commit(project, board.tree(), id).unwrap_or_default();
        Ok(Shown { commit: commit.map(|commit| commit.to_string()), ..Shown::on(board, id)? })
    })?;
    if !shown.summary.status.is_closed()
        && let Ok(runs) = project.runs()
    {
        shown.output = runs.retries().failure(id).and_then(|it| super::status::split_output(&it).1);
    }
    if shown.summary.status != board::Status::Done
        && let Ok(source) = project.source()
    {
        shown.attempt =
            Saved::of(&source).last_attempt(id).unwrap_or_default().map(|(name, _)| name);
    }
    Ok(shown)
}

impl Shown {
    /// An item of some version of the board, with nothing from git's history.
    pub fn on(board: &Board, id: Id) -> Result<Self> {
        let milestone = board.milestone(id)?;
        let item = match &milestone {
            Some(milestone) => milestone.item(id).cloned(),
            None => board.file(id)?,
        };
        let item = item.ok_or_else(|| board::not_found(id))?.intact()?;
        let mut shown = Self { summary: Summary::new(board, &item), ..Self::of(&item) };
        if matches!(id.kind(), Kind::Task | Kind::Note) && !item.status.is_closed() {
            let waits = board.waits(milestone.as_ref(), &item)?;
            shown.summary.ready = id.kind() == Kind::Task && waits.is_empty();
            let waits = waits.iter().filter(|wait| !matches!(wait, board::Wait::Status(_)));
            shown.waits = waits.map(ToString::to_string).collect();
        }
        if let Some(milestone) = milestone.filter(|_| id.kind() == Kind::Milestone) {
            for task in &milestone.tasks {
                shown.tasks.push(Summary::of_task(board, &milestone, task)?);
            }
        }
        Ok(shown)
    }

    /// What an item's own file says.
    pub(super) fn of(item: &Item) -> Self {
        let evidence = item.evidence();
        let recorded = evidence.as_ref().and_then(|evidence| evidence.contract.as_ref());
        Self {
            summary: Summary::new(&Board::new(&Empty), item),
            waits: Vec::new(),
            verify: item.facts.verify.clone(),
            scope: item.facts.scope.clone(),
            run: item.facts.run.clone(),
            closing: item.facts.closing.clone(),
            criteria: item.criteria(),
            question: item.question().map(String::from),
            stale_evidence: recorded.is_some_and(|recorded| !item.has_contract(recorded)),
            evidence,
            commit: None,
            output: None,
            attempt: None,
            tasks: Vec::new(),
            source: item.text.clone(),
            body: crate::text::without_bom(&item.text[item.body..]).trim().replace("\r\n", "\n"),
        }
    }
}
