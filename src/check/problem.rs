//! One thing that is wrong, and where.

use serde::Serialize;

use crate::board::{Id, Item};
use crate::edit::{Action, Fix, Weight, links};
use crate::tree::shown;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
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
    /// Records contradict each other, or cannot be read.
    pub(super) fn error(code: &'static str, message: impl Into<String>) -> Self {
        let (severity, message) = (Severity::Error, message.into());
        Self {
            code,
            severity,
            path: String::new(),
            line: 1,
            message,
            id: None,
            hint: None,
            fixable: false,
        }
    }

    pub(super) fn warning(code: &'static str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, message) }
    }

    pub(super) fn at(self, id: impl Into<Option<Id>>, path: &str, line: usize) -> Self {
        Self { id: id.into(), path: shown(path), line, ..self }
    }

    /// At a key of an item's front matter, or else at its first line.
    pub(super) fn at_key(self, item: &Item, key: &str) -> Self {
        self.at(item.id, &item.path(), item.line_of(key))
    }

    pub(super) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(super) fn of_fix(fix: Fix) -> Option<Self> {
        let problem = match fix.weight {
            Weight::Error => Self::error(fix.code, fix.message),
            Weight::Warning => Self::warning(fix.code, fix.message),
            Weight::Cosmetic => return None,
        };
        let problem = problem.at(fix.subject, &fix.path, fix.line);
        Some(match fix.action {
            Action::Advise(advice) => problem.hint(advice),
            _ => Self { fixable: true, ..problem },
        })
    }

    /// A link that leads nowhere. Its file and line are still to be set.
    pub(crate) fn of_link(broken: &links::Broken) -> Self {
        let message = format!("the link to {} leads nowhere", broken.link.path);
        let hint = match &broken.now_at {
            Some(target) => format!("it is now at {}", shown(target)),
            None => "correct the link, or restore the file".into(),
        };
        Self {
            fixable: broken.now_at.is_some(),
            ..Self::warning(super::items::BROKEN_LINK, message).hint(hint)
        }
    }

    /// Its file, within the board.
    pub fn file(&self) -> &str {
        self.path.split_once('/').map_or("", |(_, file)| file)
    }
}
