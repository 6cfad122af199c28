//! Finding what is wrong with a board.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::board::{Board, Id, Item, Kind, Shelf};
use crate::edit::{self, Action, Fix, Listing, Weight};
use crate::error::Result;
use crate::pm::{Editor, planning};
use crate::tree::shown;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub code: &'static str,
    pub severity: Severity,
    /// From the project folder.
    pub path: String,
    pub line: usize,
    pub message: String,
    /// The item that it is about.
    pub id: Option<Id>,
    pub hint: Option<String>,
    /// Whether `check --fix` repairs it.
    pub fixable: bool,
}

impl Problem {
    fn error(item: &Item, line: usize, code: &'static str, message: String) -> Self {
        Self {
            code,
            severity: Severity::Error,
            path: shown(&item.path()),
            line,
            message,
            id: Some(item.id),
            hint: None,
            fixable: false,
        }
    }

    fn of_fix(fix: Fix) -> Option<Self> {
        let severity = match fix.weight {
            Weight::Error => Severity::Error,
            Weight::Warning => Severity::Warning,
            Weight::Cosmetic => return None,
        };
        let hint = if let Action::Advise(advice) = fix.action { Some(advice) } else { None };
        Some(Self {
            code: fix.code,
            severity,
            path: shown(&fix.path),
            line: fix.line,
            message: fix.message,
            id: Some(fix.subject),
            fixable: hint.is_none(),
            hint,
        })
    }
}

/// Every problem of the board, the archive included.
pub fn check(board: &Board) -> Result<Vec<Problem>> {
    check_within(board, &board.workstreams()?)
}

/// The problems of some workstreams, milestones or notes.
pub fn check_within(board: &Board, within: &[Id]) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for &id in within {
        let mut units = board.map_milestones(Some(id), &Shelf::ALL, |milestone| {
            let mut found: Vec<Problem> =
                edit::milestone_fixes(&milestone, &|_| None).into_iter().filter_map(Problem::of_fix).collect();
            for item in milestone.tasks.iter().chain([&milestone.readme]) {
                found.extend(of_item(board, item)?);
            }
            Ok((Listing::of_milestone(&milestone), found))
        })?;
        units.extend(
            board.map_notes(Some(id), &Shelf::ALL, |note| Ok((Listing::of_note(&note), of_item(board, &note)?)))?,
        );
        let (listings, found): (Vec<Listing>, Vec<Vec<Problem>>) = units.into_iter().unzip();
        problems.extend(found.into_iter().flatten());
        problems.extend(
            board
                .file(id.workstream())?
                .iter()
                .flat_map(|readme| edit::index_fixes(readme, &listings))
                .filter_map(Problem::of_fix),
        );
    }
    Ok(problems)
}

fn of_item(board: &Board, item: &Item) -> Result<Vec<Problem>> {
    let mut problems = Vec::from_iter(
        item.flaw.iter().map(|flaw| Problem::error(item, flaw.line, "broken-file", flaw.message.clone())),
    );
    for dependency in &item.facts.depends_on {
        if planning::is_dangling(board, dependency)? {
            problems.push(Problem::error(
                item,
                item.line_of("depends_on"),
                "dangling",
                format!("{} depends on {dependency}, which is not on the board", item.id),
            ));
        }
    }
    Ok(problems)
}

/// The problems in `now` that `before` did not have, wherever their lines or files have moved.
pub fn new_problems(before: &[Problem], now: Vec<Problem>) -> Vec<Problem> {
    now.into_iter()
        .filter(|problem| {
            !before.iter().any(|old| (old.code, old.id, &old.message) == (problem.code, problem.id, &problem.message))
        })
        .collect()
}

/// Repairs what is derived, and gives the problems that it set out to repair.
pub fn fix(editor: &mut Editor) -> Result<Vec<Problem>> {
    let fixable: Vec<Problem> = check(&editor.board())?.into_iter().filter(|problem| problem.fixable).collect();
    let units: BTreeSet<Id> = fixable
        .iter()
        .filter_map(|problem| problem.id)
        .map(|id| id.milestone().unwrap_or(id))
        .filter(|id| id.kind() != Kind::Workstream)
        .collect();
    editor.draft.repair(&units)?;
    Ok(fixable)
}
