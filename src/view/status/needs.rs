//! What waits for a person.

use serde::Serialize;

use super::{Progress, State};
use crate::board::{Id, Item, Milestone, Status, TaskType};
use crate::error::Error;
use crate::markdown;
use crate::project::github::Pending;
use crate::text::{count, one_line};
use crate::tree::shown;

/// The most pressing sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NeedKind {
    Question,
    /// A `dangerous` task that is ready and has no answer yet.
    Approval,
    Blocked,
    Manual,
    Broken,
    /// Closed, here or on its branch, and not on the base's upstream.
    Unshipped,
    /// Shipped, while this checkout still has it open.
    Behind,
    /// GitHub could not be told of a change.
    Mirror,
}

impl NeedKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Question => "question",
            Self::Approval => "approval",
            Self::Blocked => "blocked",
            Self::Manual => "manual",
            Self::Broken => "broken",
            Self::Unshipped => "unshipped",
            Self::Behind => "behind",
            Self::Mirror => "mirror",
        }
    }

    /// Whether something went wrong, as against waiting its turn.
    pub fn is_trouble(self) -> bool {
        matches!(self, Self::Blocked | Self::Broken)
    }

    /// Whether `pm answer` settles it.
    pub fn takes_answer(self) -> bool {
        matches!(self, Self::Question | Self::Approval | Self::Blocked)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Need {
    pub kind: NeedKind,
    /// The configuration and the mirror have none.
    pub id: Option<Id>,
    pub title: String,
    /// What is wanted, on one line.
    pub detail: String,
    /// A question in full, as Markdown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// The command that answers it.
    pub command: String,
}

impl Need {
    pub(super) fn new(
        kind: NeedKind,
        item: &Item,
        detail: impl Into<String>,
        command: String,
    ) -> Self {
        Self {
            kind,
            id: Some(item.id),
            title: one_line(&item.title),
            detail: detail.into(),
            question: None,
            command,
        }
    }

    pub(super) fn of(item: &Item, ready: bool) -> Option<Self> {
        let id = item.id;
        let answer = || format!("pmb pm answer {id} \"…\"");
        if let Some(flaw) = &item.flaw {
            let detail = format!("line {}: {}", flaw.line, flaw.message);
            return Some(Self::new(
                NeedKind::Broken,
                item,
                detail,
                format!("$EDITOR {}", shown(&item.path())),
            ));
        }
        if item.status == Status::Blocked {
            let Some(question) = item.question() else {
                let reason =
                    item.blocked_reason().unwrap_or_else(|| "No reason is written down.".into());
                let dated = reason
                    .split_once(": ")
                    .filter(|(date, _)| date.parse::<jiff::civil::Date>().is_ok());
                let reason = dated.map_or(reason.as_str(), |(_, reason)| reason);
                return Some(Self::new(
                    NeedKind::Blocked,
                    item,
                    reason,
                    format!("pmb pm unblock {id}"),
                ));
            };
            let gist = markdown::paragraphs(question).into_iter().next().unwrap_or_default();
            let need = Self::new(NeedKind::Question, item, gist, answer());
            return Some(Self { question: Some(question.replace("\r\n", "\n")), ..need });
        }
        match item.facts.task_type {
            TaskType::Manual if ready => {
                let command = format!("pmb pm done {id} --evidence \"…\"");
                Some(Self::new(
                    NeedKind::Manual,
                    item,
                    "This task is for a person, and it is ready.",
                    command,
                ))
            }
            TaskType::Dangerous if ready && item.answer().is_none() => Some(Self::new(
                NeedKind::Approval,
                item,
                "It is marked dangerous, and waits for your word.",
                answer(),
            )),
            _ => None,
        }
    }

    /// What follows a question's first paragraph, in plain lines: its options, and further paragraphs.
    pub fn particulars(&self) -> Vec<String> {
        let question = self.question.as_deref().unwrap_or_default();
        let items = markdown::list_items(question);
        let lines = |block: String| {
            let listed: Vec<&str> =
                items.iter().map(String::as_str).filter(|item| block.contains(item)).collect();
            if listed.join(" ") == block {
                listed.iter().map(|item| format!("- {item}")).collect()
            } else {
                vec![block]
            }
        };
        markdown::paragraphs(question).into_iter().skip(1).flat_map(lines).collect()
    }

    pub(super) fn in_milestone(milestone: &Milestone, progress: &Progress) -> Vec<Self> {
        let tasks = milestone
            .tasks
            .iter()
            .zip(&progress.tasks)
            .map(|(task, row)| (task, row.state == State::Ready));
        [(&milestone.readme, false)]
            .into_iter()
            .chain(tasks)
            .filter_map(|(item, ready)| Self::of(item, ready))
            .collect()
    }

    /// Nothing while the first try is still under way.
    pub(super) fn of_mirror(pending: &Pending) -> Option<Self> {
        let (title, detail) = (
            format!("GitHub is behind on {}", count(pending.items, "item")),
            one_line(pending.reason.as_ref()?),
        );
        Some(Self {
            kind: NeedKind::Mirror,
            id: None,
            title,
            detail,
            question: None,
            command: "pmb mirror".into(),
        })
    }

    pub(super) fn broken_config(path: String, error: &Error) -> Self {
        let (detail, command) = (one_line(&error.message), format!("$EDITOR {path}"));
        Self {
            kind: NeedKind::Broken,
            id: None,
            title: "The configuration".into(),
            detail,
            question: None,
            command,
        }
    }
}
