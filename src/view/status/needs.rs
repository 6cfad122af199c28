//! What waits for a person.

use serde::Serialize;

use super::{Progress, Run, State};
use crate::board::{Approval, Id, Item, Milestone, Status, TaskType, heading};
use crate::error::Error;
use crate::markdown;
use crate::project::github::Pending;
use crate::runs::Retries;
use crate::text::{count, digest, one_line};
use crate::tree::shown;
use crate::view::Shown;
use crate::view::prose::with_link_definitions;

/// The most pressing sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NeedKind {
    Question,
    /// It waits for a yes: to run, to ship, or for more scope.
    Approval,
    Blocked,
    Manual,
    Broken,
    /// The last run stopped for it.
    Stopped,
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
            Self::Stopped => "stopped",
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
    /// What its failing check printed, in the clone that ran it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// All there is to read before acting, as Markdown: the question, why it is blocked, or what the task says to do.
    /// It can hold a check's output, which stays on this machine.
    #[serde(skip)]
    pub text: Option<String>,
    /// The file within the board that the links of `text` start from.
    #[serde(skip)]
    pub file: String,
    /// Tells what is asked now from whatever the item asked before or asks later.
    #[serde(skip)]
    pub asked: String,
}

impl Need {
    pub(super) fn new(
        kind: NeedKind,
        item: &Item,
        detail: impl Into<String>,
        command: String,
    ) -> Self {
        let title = one_line(&item.title);
        Self {
            id: Some(item.id),
            file: item.path(),
            ..Self::general(kind, title, detail.into(), command)
        }
    }

    /// A need that belongs to no item.
    fn general(kind: NeedKind, title: String, detail: String, command: String) -> Self {
        let (file, asked) = (String::new(), String::new());
        Self {
            kind,
            id: None,
            title,
            detail,
            question: None,
            command,
            output: None,
            text: None,
            file,
            asked,
        }
    }

    /// What an item's own file shows that it needs. `ready` is whether nothing else holds it back.
    pub fn of(item: &Item, ready: bool) -> Option<Self> {
        let id = item.id;
        let approve = format!("pmb pm approve {id}");
        if let Some(flaw) = &item.flaw {
            let detail = format!("line {}: {}", flaw.line, flaw.message);
            let command = format!("$EDITOR {}", shown(&item.path()));
            return Some(Self::new(NeedKind::Broken, item, detail, command));
        }
        if let Some(question) = item.question() {
            let gist = markdown::paragraphs(question).into_iter().next().unwrap_or_default();
            let need = match item.awaited_approval() {
                Some(Approval::Run) => Self::new(NeedKind::Approval, item, gist, approve)
                    .saying(item, &instructions(item)),
                Some(_) => {
                    Self::new(NeedKind::Approval, item, gist, approve).saying(item, question)
                }
                None => {
                    Self::new(NeedKind::Question, item, gist, format!("pmb pm answer {id} \"…\""))
                        .saying(item, question)
                }
            };
            return Some(Self { question: Some(question.replace("\r\n", "\n")), ..need });
        }
        if item.status == Status::Blocked {
            let reason =
                item.blocked_reason().unwrap_or_else(|| "No reason is written down.".into());
            let dated = reason
                .split_once(": ")
                .filter(|(date, _)| date.parse::<jiff::civil::Date>().is_ok());
            let reason = dated.map_or(reason.as_str(), |(_, reason)| reason);
            let section = item.latest(heading::BLOCKED, &[heading::ANSWER, heading::UNBLOCKED]);
            let need = Self::new(NeedKind::Blocked, item, reason, format!("pmb pm unblock {id}"));
            return Some(need.saying(item, section.map_or("", |body| &item.text[body])));
        }
        match item.facts.task_type {
            TaskType::Manual if ready => {
                let objective = markdown::paragraphs(item.section("Objective").unwrap_or_default());
                let detail = objective.into_iter().next();
                let detail = detail.unwrap_or("This task is for a person, and it is ready.".into());
                let command = format!("pmb pm done {id} --evidence \"…\"");
                let need = Self::new(NeedKind::Manual, item, detail, command);
                Some(need.saying(item, &instructions(item)))
            }
            TaskType::Dangerous if ready && !item.may_run() => {
                let detail = "It is marked dangerous, and waits for your word.";
                let need = Self::new(NeedKind::Approval, item, detail, approve);
                Some(need.saying(item, &instructions(item)))
            }
            _ => None,
        }
    }

    /// The same words are another question once they were answered, so the item's past answers count too.
    fn saying(self, item: &Item, text: &str) -> Self {
        let mut asked = vec![self.kind.word().to_owned(), self.title.clone(), one_line(text)];
        for section in item.sections() {
            if section.is(heading::ANSWER) || section.is(heading::UNBLOCKED) {
                asked.push(one_line(&item.text[section.body]));
            }
        }
        let text = Some(text).filter(|text| !text.trim().is_empty());
        Self {
            text: text.map(|text| with_link_definitions(text, &item.text[item.body..])),
            asked: digest(asked.join("\n")),
            ..self
        }
    }

    /// Adds what only this clone knows of a blocked item: what its checks printed, and who has taken it over.
    pub(super) fn add_local(&mut self, retries: &Retries) {
        let Some(id) = self.id.filter(|_| self.kind.takes_answer()) else { return };
        // The item may since have been blocked for another reason.
        let is_current = |failure: &String| {
            markdown::paragraphs(failure)
                .first()
                .is_some_and(|first| self.detail.starts_with(first))
        };
        if let Some(failure) = retries.failure(id).filter(is_current) {
            self.output = split_output(&failure).1;
            self.text = Some(failure);
        }
        if let Some(takeover) = retries.takeover(id).filter(|it| it.folder.is_dir()) {
            self.detail = format!("It is taken over by hand, in {}.", takeover.folder.display());
            self.command = format!("pmb takeover {id} --back");
        }
    }

    /// For a run that an error has stopped for a person.
    pub(super) fn of_run(run: &Run) -> Self {
        let title = format!("The run on {}", run.workstream);
        Self::general(NeedKind::Stopped, title, run.detail(), run.command.clone())
    }

    /// For an item that a run needed and that the board no longer has.
    pub(super) fn of_gone(id: Id, why: &str, command: String) -> Self {
        Self::general(NeedKind::Stopped, id.to_string(), format!("It {why}"), command)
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
        Some(Self::general(NeedKind::Mirror, title, detail, "pmb mirror".into()))
    }

    pub(super) fn broken_config(path: String, error: &Error) -> Self {
        let (detail, command) = (one_line(&error.message), format!("$EDITOR {path}"));
        Self::general(NeedKind::Broken, "The configuration".into(), detail, command)
    }
}

/// What a task says to do, with the script that it runs.
fn instructions(task: &Item) -> String {
    let prose = Shown::of(task).prose();
    match &task.facts.run {
        Some(script) => {
            markdown::append_block(&prose, &format!("## Runs\n\n{}", markdown::fenced(script)))
        }
        None => prose,
    }
}

/// A failure's reason on one line, and what its fenced blocks hold, which is what checks printed.
pub fn split_output(failure: &str) -> (String, Option<String>) {
    let blocks = markdown::code_blocks(failure);
    let output = blocks.iter().map(|block| block.trim_end()).collect::<Vec<_>>().join("\n");
    (
        markdown::paragraphs(&markdown::without_code_blocks(failure)).join(" "),
        Some(output).filter(|it| !it.trim().is_empty()),
    )
}
