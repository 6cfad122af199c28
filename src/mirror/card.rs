//! What one version of the board says that an item's issue should show.

use std::collections::BTreeMap;

use super::labels::State;
use crate::board::{
    self, Board, Dependency, Id, Item, Kind, Milestone, Status, TaskType, Wait, heading, readme,
};
use crate::error::Result;
use crate::{markdown, text};

/// The mark by which a note names the issue that it was imported from.
pub(super) const ISSUE_MARK: &str = "issue";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Card {
    pub id: Id,
    pub state: State,
    pub title: String,
    /// The item's own words, without its history.
    pub description: String,
    /// Its file, within the board.
    pub path: String,
    /// Tells two items apart that were given one id in different clones.
    pub name: String,
    pub former_ids: Vec<Id>,
    pub remarks: Vec<Remark>,
    /// The issue that it was imported from, as `owner/repo#12`.
    pub source: Option<String>,
    pub depends_on: Vec<Dependency>,
    /// How often it was answered, unblocked or reopened. Of two versions, the one with more is the later.
    pub returns: usize,
}

/// A comment that is made once.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Remark {
    pub key: String,
    pub text: String,
}

pub(super) type Cards = BTreeMap<Id, Card>;

/// What the key of a question starts with.
pub(super) const QUESTION: &str = "question";

impl Remark {
    pub fn new(kind: &str, about: &str, text: String) -> Self {
        Self { key: format!("{kind}-{}", &text::digest(text::one_line(about))[..8]), text }
    }
}

/// The cards of some milestones, with their tasks, and notes. A broken item has none.
pub(super) fn read(board: &Board, units: &[Id]) -> Result<Cards> {
    let of_units = board::filter_map(units, |unit| {
        Ok(match unit.kind() {
            Kind::Milestone => {
                board.milestone(*unit)?.map(|milestone| of_milestone(board, &milestone))
            }
            _ => board.file(*unit)?.map(|note| Ok(Vec::from_iter(Card::of(board, None, &note)?))),
        })
    })?;
    Ok(of_units
        .into_iter()
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .map(|card| (card.id, card))
        .collect())
}

fn of_milestone(board: &Board, milestone: &Milestone) -> Result<Vec<Card>> {
    let tasks = milestone
        .tasks
        .iter()
        .filter_map(|task| Card::of(board, Some(milestone), task).transpose());
    let mut cards = tasks.collect::<Result<Vec<_>>>()?;
    let has = |state| cards.iter().any(|task| task.state == state);
    let mut own = Card::of(board, None, &milestone.readme)?;
    if let Some(own) = own
        .as_mut()
        .filter(|_| matches!(milestone.readme.status, Status::Todo | Status::InProgress))
    {
        own.state = [State::Dispatched, State::Queue]
            .into_iter()
            .find(|state| has(*state))
            .unwrap_or(State::Waiting);
    }
    cards.extend(own);
    Ok(cards)
}

impl Card {
    fn of(board: &Board, milestone: Option<&Milestone>, item: &Item) -> Result<Option<Self>> {
        let needs_consent =
            || item.facts.task_type == TaskType::Dangerous && item.answer().is_none();
        let state = match item.status {
            Status::Broken => return Ok(None),
            Status::Done => State::Done,
            Status::Dropped => State::Dropped,
            Status::InProgress => State::Dispatched,
            Status::Blocked if item.question().is_some() => State::Decision,
            Status::Blocked => State::Blocked,
            Status::Todo
                if board
                    .waits(milestone, item)?
                    .iter()
                    .any(|wait| !matches!(wait, Wait::Status(_))) =>
            {
                State::Waiting
            }
            Status::Todo if needs_consent() => State::Decision,
            Status::Todo => State::Queue,
        };
        let readme = milestone.map(|milestone| &milestone.readme);
        let moved_along = readme
            .into_iter()
            .flat_map(Item::former_ids)
            .map(|was| was.child(Kind::Task, item.id.number()));
        let sections = item.sections();
        let is_return = |section: &&markdown::Section| {
            [heading::ANSWER, heading::UNBLOCKED, heading::REOPENED]
                .iter()
                .any(|name| section.is(name))
        };
        let mut card = Self {
            id: item.id,
            state,
            title: item.title.clone(),
            description: description(item, &sections),
            path: item.path(),
            name: text::digest(format!(
                "{}\n{}",
                readme.map_or("", |readme| &readme.title),
                item.title
            )),
            former_ids: item.former_ids().into_iter().chain(moved_along).collect(),
            remarks: Vec::new(),
            source: markdown::marks(&item.text, ISSUE_MARK)
                .last()
                .map(|issue| issue.to_lowercase()),
            depends_on: [item]
                .into_iter()
                .chain(readme)
                .flat_map(|item| item.facts.depends_on.clone())
                .collect(),
            returns: sections.iter().filter(is_return).count(),
        };
        card.remarks = card.remarks_on(item);
        Ok(Some(card))
    }

    fn remarks_on(&self, item: &Item) -> Vec<Remark> {
        let id = self.id;
        let remark = |kind: &str, title: &str, said: &str, advice: &str| {
            let text = format!("**{title}**\n\n{}\n\n{advice}", markdown::closed(said));
            Remark::new(kind, &format!("{} {said}", self.returns), text)
        };
        let section =
            |name| item.latest(name, &[heading::REOPENED]).map(|body| item.text[body].trim());
        let on_state = match (self.state, item.question()) {
            (State::Decision, Some(question)) => {
                let advice = format!(
                    "Answer with `pmb pm answer {id} TEXT`. Or, if you have write access, reply here: \
                     `pmb import {}` takes your reply as the answer.",
                    id.workstream()
                );
                Some(remark(QUESTION, heading::DECISION, question, &advice))
            }
            (State::Decision, None) => {
                let advice =
                    format!("Allow it with `pmb pm answer {id} TEXT`. A reply here does not.");
                Some(remark(
                    "consent",
                    heading::DECISION,
                    "This task is marked dangerous.",
                    &advice,
                ))
            }
            (State::Blocked, _) => item
                .blocked_reason()
                .map(|reason| remark("blocked", heading::BLOCKED, &markdown::escape(&reason), "")),
            (State::Done, _) => item
                .evidence()
                .map(|evidence| remark("evidence", heading::EVIDENCE, &evidence.to_markdown(), "")),
            (State::Dropped, _) => section(heading::DROPPED)
                .map(|reason| remark("dropped", heading::DROPPED, reason, "")),
            _ => None,
        };
        let adopted = self.source.as_ref().map(|source| {
            Remark::new(
                "adopted",
                source,
                format!("This is now `{id}` on the board. Its labels and state follow that note."),
            )
        });
        adopted.into_iter().chain(on_state).collect()
    }

    /// Equal for two versions that give the same issue.
    pub fn digest(&self) -> String {
        text::digest([self.state.label(), &self.title, &self.description, &self.path].join("\n"))
    }
}

/// A milestone's table and status line change with every task, so only its goal and its definition of done are shown.
fn description(item: &Item, sections: &[markdown::Section]) -> String {
    use heading::*;
    let mut blocks = Vec::new();
    if item.id.kind() == Kind::Milestone {
        blocks.extend(
            item.labelled("Goal").map(|goal| format!("**Goal:** {}", markdown::escape(&goal))),
        );
        blocks.extend(item.done_when().map(|done| format!("## Definition of done\n\n{done}")));
    } else {
        let history = [ANSWER, BLOCKED, COMMENTS, DECISION, DROPPED, EVIDENCE, REOPENED, UNBLOCKED];
        let history = sections
            .iter()
            .filter(|section| section.level == 2 && history.iter().any(|name| section.is(name)));
        let left_out: Vec<_> = history.map(|section| section.start..section.body.end).collect();
        let title =
            readme::heading(item.id, &item.text, item.body).map(|heading| heading.title.start);
        let shown = markdown::lines(&item.text, item.body).filter(|line| {
            !line.text.starts_with("<!-- pmb:")
                && !title.is_some_and(|title| (line.start..line.next).contains(&title))
                && !left_out.iter().any(|range| range.contains(&line.start))
        });
        blocks.push(shown.map(|line| line.text).collect::<Vec<_>>().join("\n").trim().to_owned());
    }
    if !item.facts.depends_on.is_empty() {
        let named =
            item.facts.depends_on.iter().map(|dependency| markdown::code(&dependency.to_string()));
        blocks.insert(0, format!("**Depends on:** {}", text::commas(named)));
    }
    blocks.join("\n\n")
}
