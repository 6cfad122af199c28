//! One item in full.

use serde::Serialize;

use super::Summary;
use crate::board::{self, Criterion, Evidence, Id, Kind, Place, Shelf};
use crate::error::Result;
use crate::project::Project;
use crate::tree::path;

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
    /// The commit that archived it, or its milestone, on the checked-out branch.
    pub commit: Option<String>,
    /// A milestone's tasks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<Summary>,
    /// The Markdown after the front matter.
    pub body: String,
}

pub fn show(project: &Project, id: Id) -> Result<Shown> {
    let (mut shown, place) = project.read(|board| {
        let milestone = board.milestone(id)?;
        let item = match &milestone {
            Some(milestone) => milestone.item(id).cloned(),
            None => board.file(id)?,
        };
        let item = item.ok_or_else(|| board::not_found(id))?.intact()?;
        let is_work = matches!(id.kind(), Kind::Task | Kind::Note) && !item.status.is_closed();
        let waits = if is_work { board.waits(milestone.as_ref(), &item)? } else { Vec::new() };
        let own_tasks = milestone.iter().filter(|_| id.kind() == Kind::Milestone);
        let tasks = own_tasks
            .flat_map(|milestone| {
                milestone.tasks.iter().map(|task| Summary::of_task(board, milestone, task))
            })
            .collect::<Result<_>>()?;
        let evidence = item.evidence();
        let shown = Shown {
            summary: Summary {
                ready: is_work && id.kind() == Kind::Task && waits.is_empty(),
                ..Summary::new(&item)
            },
            waits: waits
                .iter()
                .filter(|wait| !matches!(wait, board::Wait::Status(_)))
                .map(ToString::to_string)
                .collect(),
            criteria: item.criteria(),
            question: item.question().map(String::from),
            stale_evidence: evidence
                .as_ref()
                .and_then(|evidence| evidence.contract.as_ref())
                .is_some_and(|recorded| *recorded != item.contract()),
            evidence,
            commit: None,
            tasks,
            body: crate::text::without_bom(&item.text[item.body..]).trim().replace("\r\n", "\n"),
            verify: item.facts.verify,
            scope: item.facts.scope,
            run: item.facts.run,
            closing: item.facts.closing,
        };
        Ok((shown, item.place))
    })?;
    shown.commit = shipping_commit(project, place);
    Ok(shown)
}

fn shipping_commit(project: &Project, place: Place) -> Option<String> {
    let repo = (place.shelf == Shelf::Done).then(|| project.repo().ok())???;
    let archived = path::join(&project.board_path(), &place.path());
    let mut tips = [repo.tip("HEAD")]
        .into_iter()
        .chain(std::iter::once_with(|| project.upstream_tip()))
        .flatten();
    tips.find_map(|tip| repo.introduced(tip, &archived)).map(|commit| commit.to_string())
}
