//! Bringing another tool's plan onto the board. A reader for each tool gives a `Plan`, and one writer adds it.

mod backlog;
mod beads;
mod dependencies;
mod json;
mod layout;
mod marks;
mod needs;
mod outline;
mod plan;
mod ralph;
mod render;
mod source;
mod spec_kit;
mod task_master;
mod write;

use std::path::Path;

use serde::Serialize;

pub(crate) use needs::Needs;

use crate::board::Id;
use crate::error::Result;
use crate::project::{Mode, Project};
use crate::tree;
use marks::Marked;
use plan::Format;
use write::Adoptee;

/// What a run did, or would do.
#[derive(Debug, Serialize)]
pub(crate) struct Adopted {
    pub format: Format,
    /// One for each entry of the source.
    pub items: Vec<Adoptee>,
    /// With the workstreams, and the milestones that were made to hold one task.
    pub created: Vec<Id>,
    /// Paths from the project folder.
    pub changed: Vec<String>,
    pub needs: Needs,
    pub warnings: Vec<String>,
    /// For a dry run, the change as a unified diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// Adds what the board lacks of the plans at a path, in one transaction. The source is only read.
pub(crate) fn adopt(project: &Project, path: &Path, mode: Mode) -> Result<Adopted> {
    let plans = source::plans(path)?;
    let with_entries = plans.iter().find(|plan| !plan.entries.is_empty());
    let format = with_entries.ok_or_else(|| source::unknown(path))?.format;
    let done = project.transact("pmb adopt", mode, |editor| {
        let marked = Marked::read(&editor.board())?;
        let mut items = Vec::new();
        for plan in &plans {
            items.extend(write::adopt(editor, &project.dir, plan, &marked)?);
        }
        Ok((items, Needs::of_created(editor)?))
    })?;
    let (items, needs) = done.value;
    Ok(Adopted {
        format,
        items,
        created: done.created,
        changed: done.changes.paths().into_iter().map(tree::shown).collect(),
        needs,
        warnings: done.warnings,
        diff: (mode == Mode::DryRun).then(|| done.changes.diff()),
    })
}
