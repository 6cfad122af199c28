//! The names of items.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Error;

/// `m2`, or `m2.5` for one that was slipped in between two others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MilestoneNumber {
    pub whole: u32,
    pub fraction: Option<u32>,
}

/// An item's id. Ids sort in board order: a workstream, its milestones each with its tasks, then its notes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Id {
    workstream: u32,
    part: Part,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Part {
    Whole,
    Milestone(MilestoneNumber, Option<u32>),
    Note(u32),
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[serde(alias = "Workstream")]
    Workstream,
    #[serde(alias = "Milestone")]
    Milestone,
    #[serde(alias = "Task")]
    Task,
    #[serde(alias = "Note")]
    Note,
}

impl Id {
    /// The highest number in an id.
    pub const MAX_NUMBER: u32 = 999_999_999;

    pub fn new_workstream(number: u32) -> Self {
        Self { workstream: number, part: Part::Whole }
    }

    pub fn kind(self) -> Kind {
        match self.part {
            Part::Whole => Kind::Workstream,
            Part::Milestone(_, None) => Kind::Milestone,
            Part::Milestone(_, Some(_)) => Kind::Task,
            Part::Note(_) => Kind::Note,
        }
    }

    /// The workstream that it is, or is in.
    pub fn workstream(self) -> Self {
        Self::new_workstream(self.workstream)
    }

    /// The milestone that it is, or is in.
    pub fn milestone(self) -> Option<Self> {
        let Part::Milestone(number, _) = self.part else { return None };
        Some(Self { part: Part::Milestone(number, None), ..self })
    }

    /// What it is read and moved with: a task's milestone, or else the item itself.
    pub fn unit(self) -> Self {
        self.milestone().unwrap_or(self)
    }

    pub fn parent(self) -> Option<Self> {
        match self.kind() {
            Kind::Workstream => None,
            Kind::Task => self.milestone(),
            Kind::Milestone | Kind::Note => Some(self.workstream()),
        }
    }

    /// Whether `other` is this item or lies within it.
    pub fn contains(self, other: Self) -> bool {
        self == other || Some(self) == other.milestone() || self == other.workstream()
    }

    /// The whole number in its last part.
    pub fn number(self) -> u32 {
        match self.part {
            Part::Whole => self.workstream,
            Part::Milestone(number, None) => number.whole,
            Part::Milestone(_, Some(number)) | Part::Note(number) => number,
        }
    }

    /// The item of this kind and number that lies beside or within this one.
    pub fn child(self, kind: Kind, number: u32) -> Self {
        let part = match (kind, self.part) {
            (Kind::Workstream, _) => return Self::new_workstream(number),
            (Kind::Task, Part::Milestone(milestone, _)) => Part::Milestone(milestone, Some(number)),
            (Kind::Task | Kind::Milestone, _) => {
                Part::Milestone(MilestoneNumber { whole: number, fraction: None }, None)
            }
            (Kind::Note, _) => Part::Note(number),
        };
        Self { part, ..self }
    }

    /// What becomes of this id when the item `from` becomes `to`; what lies within it follows.
    pub fn after_move(self, from: Self, to: Self) -> Option<Self> {
        if self == from {
            return Some(to);
        }
        match from.kind() {
            Kind::Workstream => {
                from.contains(self).then_some(Self { workstream: to.workstream, ..self })
            }
            _ => (self.milestone() == Some(from)).then(|| to.child(Kind::Task, self.number())),
        }
    }

    /// Its last part: `w1`, `m2`, `t001` or `005`.
    pub fn name(self) -> String {
        let mut name = String::new();
        self.push_name(&mut name);
        name
    }

    /// Paths are built for every file that is read, so this avoids the formatting machinery.
    pub(super) fn push_name(self, text: &mut String) {
        let mut push = |letter: &str, number: u32, least_digits: u32| {
            let digits = least_digits.max(number.checked_ilog10().unwrap_or(0) + 1);
            text.push_str(letter);
            text.extend(
                (0..digits)
                    .rev()
                    .filter_map(|place| char::from_digit(number / 10_u32.pow(place) % 10, 10)),
            );
        };
        match self.part {
            Part::Whole => push("w", self.workstream, 1),
            Part::Milestone(MilestoneNumber { whole, fraction }, None) => {
                push("m", whole, 1);
                fraction.into_iter().for_each(|fraction| push(".", fraction, 1));
            }
            Part::Milestone(_, Some(number)) => push("t", number, 3),
            Part::Note(number) => push("", number, 3),
        }
    }

    /// Reads a whole id, in any letter case and with or without leading zeros.
    pub fn parse(text: &str) -> Option<Self> {
        let mut names = text.split('/');
        let workstream = Self::new_workstream(number(names.next()?.strip_prefix(['w', 'W'])?)?);
        names.try_fold(workstream, |parent, name| {
            parent.named(name).filter(|child| child.parent() == Some(parent))
        })
    }

    /// Reads a whole id, or a short one such as `t001` or `m2/t001` as seen from this item.
    pub fn resolve(self, text: &str) -> Option<Self> {
        Self::parse(text).or_else(|| match text.split_once('/') {
            Some((milestone, task)) => {
                self.named(milestone)?.named(task).filter(|id| id.kind() == Kind::Task)
            }
            None => self.named(text),
        })
    }

    /// The item with this last part that lies beside or within this one.
    pub fn named(self, name: &str) -> Option<Self> {
        let part = if let Some(digits) = name.strip_prefix(['t', 'T']) {
            let Part::Milestone(milestone, _) = self.part else { return None };
            Part::Milestone(milestone, Some(number(digits)?))
        } else if let Some(digits) = name.strip_prefix(['m', 'M']) {
            let (whole, fraction) = match digits.split_once('.') {
                Some((whole, fraction)) => (whole, Some(number(fraction)?)),
                None => (digits, None),
            };
            Part::Milestone(MilestoneNumber { whole: number(whole)?, fraction }, None)
        } else {
            Part::Note(number(name)?)
        };
        Some(Self { part, ..self })
    }
}

/// Nine digits at most, so that the next number always fits.
fn number(digits: &str) -> Option<u32> {
    (digits.len() <= 9 && digits.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| digits.parse().ok())?
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::with_capacity(24);
        for above in [self.parent().and_then(Self::parent), self.parent()].into_iter().flatten() {
            above.push_name(&mut text);
            text.push('/');
        }
        self.push_name(&mut text);
        f.pad(&text)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Workstream => "workstream",
            Self::Milestone => "milestone",
            Self::Task => "task",
            Self::Note => "note",
        })
    }
}

impl Serialize for Id {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What people give where an id is wanted: the id, or the item's path.
impl FromStr for Id {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self, Error> {
        let text = given.trim().trim_end_matches('/');
        let within =
            text.rsplit_once(".pm/").map_or(text.trim_start_matches("./"), |(_, within)| within);
        let by_path = || {
            super::Place::of(within)
                .or_else(|| super::Place::of(&format!("{within}/README.md")))
                .map(|place| place.id)
        };
        Self::parse(within).or_else(by_path).ok_or_else(|| {
            Error::input("bad-id", format!("`{given}` is not an id or an item's path"))
                .hint("ids look like w1, w1/m2, w1/m2/t001 and w1/005; `pmb list` shows them")
        })
    }
}

impl TryFrom<String> for Id {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

/// Something that an item waits for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Dependency {
    Item(Id),
    /// `owner/repo#12`
    Issue {
        repo: String,
        number: u64,
    },
    /// Text that names nothing. It is never met.
    Unknown(String),
}

impl Dependency {
    /// Reads a dependency as written in the item `from`.
    pub fn parse(text: &str, from: Id) -> Self {
        if let Some(id) = from.resolve(text).or_else(|| text.parse().ok()) {
            return Self::Item(id);
        }
        let is_name = |name: &str| {
            !name.trim_matches('.').is_empty()
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let issue = text.split_once('#').and_then(|(repo, number)| {
            repo.split_once('/').filter(|(owner, name)| is_name(owner) && is_name(name))?;
            Some(Self::Issue { repo: repo.to_owned(), number: number.parse().ok()? })
        });
        issue.unwrap_or_else(|| Self::Unknown(text.to_owned()))
    }

    /// Reads what may be several: `t001, t002`, the range `t003–t008`, or a dash for none.
    pub fn parse_all(text: &str, from: Id) -> Vec<Self> {
        const LONGEST_RANGE: u32 = 1000;
        let words = text.split([',', ' ', '\t']).filter(|word| {
            !matches!(*word, "" | "-" | "–" | "—") && !word.eq_ignore_ascii_case("none")
        });
        let range = |word: &str| {
            let (first, last) = word.split_once(['–', '-'])?;
            let first = from.resolve(first)?;
            let last = first
                .resolve(last)
                .filter(|last| last.kind() == Kind::Task && last.parent() == first.parent())?;
            let numbers = first.number()..=last.number();
            (last.number().checked_sub(first.number())? <= LONGEST_RANGE)
                .then(|| numbers.map(|n| Self::Item(first.child(Kind::Task, n))).collect())
        };
        words
            .flat_map(|word| range(word).unwrap_or_else(|| vec![Self::parse(word, from)]))
            .collect()
    }

    pub fn id(&self) -> Option<Id> {
        if let Self::Item(id) = self { Some(*id) } else { None }
    }
}

impl fmt::Display for Dependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Item(id) => id.fmt(f),
            Self::Issue { repo, number } => write!(f, "{repo}#{number}"),
            Self::Unknown(text) => f.write_str(text),
        }
    }
}

impl Serialize for Dependency {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
