//! One item, read from its file.

use std::ops::Range;

use super::facts::{CLOSEOUT, Facts};
use super::{Dependency, Evidence, Id, Kind, Place, Shelf, Status, readme, slips};
use crate::error::{Error, Result};
use crate::markdown::front::{Flaw, Front};
use crate::markdown::{self, Section};
use crate::text;
use crate::tree::{Tree, shown};

/// The headings under which pmb writes an item's history.
pub mod heading {
    pub const ANSWER: &str = "Answer";
    pub const BLOCKED: &str = "Blocked";
    pub const COMMENTS: &str = "Comments";
    pub const DECISION: &str = "Decision needed";
    pub const DELIVERABLE: &str = "Deliverable";
    pub const DROPPED: &str = "Dropped";
    pub const EVIDENCE: &str = "Evidence";
    pub const REOPENED: &str = "Reopened";
    pub const UNBLOCKED: &str = "Unblocked";

    /// All of them.
    pub const HISTORY: [&str; 9] =
        [ANSWER, BLOCKED, DECISION, DROPPED, EVIDENCE, REOPENED, UNBLOCKED, COMMENTS, DELIVERABLE];
}

/// A workstream, milestone, task or note. For the first two, the file is the README.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    pub id: Id,
    pub place: Place,
    pub title: String,
    /// For an open milestone read by itself, `Todo`; [`super::Milestone`] also looks at its tasks.
    pub status: Status,
    pub facts: Facts,
    /// The whole file.
    pub text: String,
    /// Where the text after the front matter starts.
    pub body: usize,
    /// Why the status is `Broken`.
    pub flaw: Option<Flaw>,
    /// Why it is blocked, as the README above it says.
    pub listed_reason: Option<String>,
}

impl Item {
    /// `None` if there is no such file. One that cannot be read gives a broken item, so that it hides nothing else.
    pub fn read(tree: &dyn Tree, place: Place) -> Option<Self> {
        let path = place.path();
        match tree.text(&path) {
            Ok(text) => text.map(|text| Self::parse(place, text)),
            Err(error) => Some(Self::parse(place, String::new()).broken(Flaw {
                line: 1,
                message: error.message.replace(&shown(&path), "the file"),
            })),
        }
    }

    pub fn parse(place: Place, text: String) -> Self {
        let id = place.id;
        let (front, mut flaw) = match Front::parse(&text) {
            Ok(front) => (front, None),
            Err(flaw) => (None, Some(flaw)),
        };
        let (mut facts, mut body) = (Facts::default(), 0);
        if let Some(front) = &front {
            ((facts, flaw), body) = (Facts::read(front, id), front.body);
        }
        let is_open = match id.kind() {
            Kind::Task => facts.status.is_some_and(|status| !status.is_closed()),
            _ => place.shelf != Shelf::Done,
        };
        if is_open && flaw.is_none() {
            flaw = slips::all(&text, front.as_ref(), id, &facts).into_iter().next();
        }
        let mut item = Self {
            id,
            place,
            title: String::new(),
            status: Status::Todo,
            facts,
            text,
            body,
            flaw: None,
            listed_reason: None,
        };
        item.title = item
            .facts
            .title
            .take()
            .filter(|_| id.kind() == Kind::Task)
            .unwrap_or_else(|| item.title_in_body());
        let missing = || {
            (id.kind() == Kind::Task && item.facts.status.is_none()).then(|| Flaw {
                line: 1,
                message: "a task needs front matter with a `status`".into(),
            })
        };
        match item
            .bare_carriage_returns()
            .or(flaw)
            .or_else(missing)
            .or_else(|| item.conflict_marker())
        {
            Some(flaw) => item.broken(flaw),
            None => Self { status: item.stated_status(), ..item },
        }
    }

    /// Its flaw, and if that is a slip in typing, the other slips too.
    pub fn flaws(&self) -> Vec<Flaw> {
        let Some(flaw) = &self.flaw else { return Vec::new() };
        let front = Front::parse(&self.text).ok().flatten();
        let slips = slips::all(&self.text, front.as_ref(), self.id, &self.facts);
        if slips.contains(flaw) { slips } else { vec![flaw.clone()] }
    }

    fn broken(self, flaw: Flaw) -> Self {
        Self { status: Status::Broken, flaw: Some(flaw), ..self }
    }

    fn bare_carriage_returns(&self) -> Option<Flaw> {
        let first_line = self.text.lines().next()?.trim_end();
        (first_line.len() == self.text.trim_end().len() && first_line.contains('\r')).then(|| {
            Flaw { line: 1, message: "its lines end in CR alone; save it with LF or CRLF".into() }
        })
    }

    fn conflict_marker(&self) -> Option<Flaw> {
        memchr::memmem::find(self.text.as_bytes(), b"\n>>>>>>> ")?;
        let marker = markdown::prose_lines(&self.text, self.body)
            .find(|line| line.text.starts_with("<<<<<<< "))?;
        Some(Flaw::at(&self.text, marker.start, "it holds an unresolved merge conflict"))
    }

    fn stated_status(&self) -> Status {
        let dropped = || match self.id.kind() {
            Kind::Milestone => readme::status_word(&self.text, self.body)
                .is_some_and(|word| word.status == Some(Status::Dropped)),
            _ => {
                self.text.contains(heading::DROPPED)
                    && self
                        .latest(heading::DROPPED, &[heading::EVIDENCE, heading::REOPENED])
                        .is_some()
            }
        };
        match (self.id.kind(), self.place.shelf) {
            (Kind::Task, _) => self.facts.status.unwrap_or(Status::Broken),
            (_, Shelf::Open) => Status::Todo,
            (_, Shelf::Blocked) => Status::Blocked,
            (_, Shelf::Done) if dropped() => Status::Dropped,
            (_, Shelf::Done) => Status::Done,
        }
    }

    fn title_in_body(&self) -> String {
        let first_line = || {
            markdown::prose_lines(&self.text, self.body)
                .map(|line| line.text.trim())
                .find(|line| !line.is_empty())
        };
        match readme::heading(self.id, &self.text, self.body) {
            Some(heading) => markdown::plain(&self.text[heading.title]),
            None => first_line()
                .filter(|_| self.id.kind() == Kind::Note)
                .map_or_else(String::new, |line| {
                    text::shorten(&markdown::plain(line.trim_start_matches('#')), 120)
                }),
        }
    }

    /// The file, within the board.
    pub fn path(&self) -> String {
        self.place.path()
    }

    /// Refuses a broken item, since nothing may be written to one or decided from one.
    pub fn intact(self) -> Result<Self> {
        match &self.flaw {
            Some(flaw) => Err(Self::broken_file(&self.path(), flaw)),
            None => Ok(self),
        }
    }

    pub fn broken_file(path: &str, flaw: &Flaw) -> Error {
        Error::input("broken-file", format!("{}:{}: {}", shown(path), flaw.line, flaw.message))
            .hint("fix the file by hand; pmb never writes to one that it cannot read")
    }

    /// The 1-based line of a front matter key, or 1.
    pub fn line_of(&self, key: &str) -> usize {
        let start = Front::parse(&self.text)
            .ok()
            .flatten()
            .and_then(|front| front.get(key).map(|entry| entry.lines.start));
        text::line_at(&self.text, start.unwrap_or(0))
    }

    /// The items that its `depends_on` names.
    pub fn awaited(&self) -> impl Iterator<Item = Id> {
        self.facts.depends_on.iter().filter_map(Dependency::id)
    }

    /// Whether another file with its id is a different item, and not a stale copy of this one.
    pub fn collides_with(&self, other: &Self) -> bool {
        self.id == other.id
            && self.title != other.title
            && self.flaw.is_none()
            && other.flaw.is_none()
    }

    pub fn is_closeout(&self) -> bool {
        self.facts.closing.as_deref() == Some(CLOSEOUT)
    }

    pub fn sections(&self) -> Vec<Section> {
        markdown::sections(&self.text, self.body)
    }

    /// The Markdown under the first heading of this name.
    pub fn section(&self, name: &str) -> Option<&str> {
        self.sections()
            .into_iter()
            .find(|section| section.is(name))
            .map(|section| self.text[section.body].trim())
    }

    /// The last section of this name, unless one of `ended_by` follows it.
    pub fn latest(&self, name: &str, ended_by: &[&str]) -> Option<Range<usize>> {
        let last = self.sections().into_iter().rfind(|section| {
            section.level == 2
                && (section.is(name) || ended_by.iter().any(|other| section.is(other)))
        })?;
        last.is(name).then_some(last.body)
    }

    fn latest_text(&self, name: &str, ended_by: &[&str]) -> Option<&str> {
        self.latest(name, ended_by).map(|body| self.text[body].trim())
    }

    pub(super) fn while_blocked(&self, name: &str) -> Option<&str> {
        (self.status == Status::Blocked)
            .then(|| self.latest_text(name, &[heading::ANSWER, heading::UNBLOCKED]))?
    }

    /// The question that it is blocked on, as Markdown.
    pub fn question(&self) -> Option<&str> {
        self.while_blocked(heading::DECISION)
    }

    /// The last answer, on one line and without its date, unless another question followed it.
    pub fn answer(&self) -> Option<String> {
        markdown::list_items(
            self.latest_text(heading::ANSWER, &[heading::DECISION, heading::REOPENED])?,
        )
        .pop()
        .map(undated)
    }

    /// What was recorded when it was last done.
    pub fn evidence(&self) -> Option<Evidence> {
        if self.status != Status::Done {
            return None;
        }
        Evidence::parse(self.latest_text(heading::EVIDENCE, &[heading::REOPENED])?)
    }

    /// Where the sections start that pmb has appended to what the item asks for.
    pub fn history_start(&self) -> usize {
        let is_history = |section: &&Section| {
            section.level == 2 && heading::HISTORY.iter().any(|name| section.is(name))
        };
        let sections = self.sections();
        let appended = sections.iter().rev().filter(|it| it.level <= 2).take_while(is_history);
        appended.last().map_or(self.text.len(), |section| section.start)
    }

    /// The ids that it had before it was moved or renumbered, oldest first. A task that moved with its milestone has none of its own.
    pub fn former_ids(&self) -> Vec<Id> {
        markdown::marks(&self.text, "was").into_iter().filter_map(Id::parse).collect()
    }

    /// The value after a label such as `**Goal:**` or `Why:`, on one line.
    pub fn labelled(&self, label: &str) -> Option<String> {
        readme::labelled(&self.text, self.body, label)
    }
}

/// An entry of an item's history, without the date in front.
pub fn undated(entry: String) -> String {
    match entry.split_once(": ") {
        Some((date, said)) if date.parse::<jiff::civil::Date>().is_ok() => said.to_owned(),
        _ => entry,
    }
}
