//! The board: a lazy view of a tree. Nothing is read until it is asked for, so cost follows open work, not history.

mod approval;
mod closing;
mod criteria;
mod cycles;
mod evidence;
mod facts;
mod id;
pub mod index;
mod item;
mod milestone;
mod not_before;
mod place;
pub mod readme;
mod ready;
mod reasons;
mod slips;
mod status;
pub mod table;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Mutex, OnceLock};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use rayon::prelude::*;

pub use approval::Approval;
pub use criteria::Criterion;
pub use cycles::{Edges, cycle_text};
pub use evidence::{Evidence, Findings, Grade, Passed};
pub use facts::{CLOSEOUT, Facts, KEYS, TaskType, known_key, misspelt_key};
pub use id::{Dependency, Id, Kind};
pub use item::{Item, heading, undated};
pub use milestone::Milestone;
pub use not_before::NotBefore;
pub use place::{Place, README, Shelf};
pub use ready::Wait;
pub use reasons::{SaidBlocked, marked_reason};
pub use status::Status;

use crate::error::{Error, Result};
use crate::tree::{Node, Tree};

/// The file of anti-goals.
pub const ANTI_GOALS: &str = "DO_NOT_DO.md";

/// The mark of an item that `pmb adopt` brought in from another tool.
pub const ADOPTED_MARK: &str = "adopted";

/// The files in which a repository tells agents its conventions.
pub const CONVENTIONS: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

/// The shelves of work that is not closed.
pub const UNFINISHED: &[Shelf] = &[Shelf::Open, Shelf::Blocked];

/// What runs have done to a board's items, beyond what their files say.
#[derive(Debug, Clone, Default)]
pub struct Flight {
    /// Done on a milestone's branch only.
    pub unshipped: BTreeSet<Id>,
    /// In the hands of a run.
    pub running: BTreeSet<Id>,
}

pub struct Board<'a> {
    flight: Flight,
    tree: &'a dyn Tree,
    today: OnceLock<Date>,
    closed_issues: HashSet<String>,
    statuses: Mutex<HashMap<Id, Option<Status>>>,
    /// For each workstream, the reasons for a block that its index lines give.
    reasons: Mutex<HashMap<Id, HashMap<Id, String>>>,
}

impl<'a> Board<'a> {
    pub fn new(tree: &'a dyn Tree) -> Self {
        Self {
            tree,
            flight: Flight::default(),
            today: OnceLock::new(),
            closed_issues: HashSet::new(),
            statuses: Mutex::default(),
            reasons: Mutex::default(),
        }
    }

    /// The board as of this date, instead of the clock's.
    pub fn on(self, today: Date) -> Self {
        Self { today: today.into(), ..self }
    }

    /// The board, given that these issues (`owner/repo#12`) were seen closed.
    pub fn knowing_closed(self, issues: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self {
            closed_issues: issues.into_iter().map(|issue| issue.as_ref().to_lowercase()).collect(),
            ..self
        }
    }

    pub fn with_flight(self, flight: Flight) -> Self {
        Self { flight, ..self }
    }

    /// Whether an item is done on its milestone's branch only.
    pub fn is_unshipped(&self, id: Id) -> bool {
        self.flight.unshipped.contains(&id)
    }

    pub fn is_running(&self, id: Id) -> bool {
        self.flight.running.contains(&id)
    }

    /// What is closed and has not shipped still counts among the open work.
    fn lies_on(&self, item: &Item, shelves: &[Shelf]) -> bool {
        shelves.contains(&item.place.shelf)
            || (shelves.contains(&Shelf::Open) && self.is_unshipped(item.id))
    }

    pub fn tree(&self) -> &'a dyn Tree {
        self.tree
    }

    pub fn today(&self) -> Date {
        *self.today.get_or_init(|| local_zone().to_datetime(jiff::Timestamp::now()).date())
    }

    pub fn workstreams(&self) -> Result<Vec<Id>> {
        let folders = self.tree.list("")?.into_iter().filter(|entry| entry.node == Node::Folder);
        let mut ids: Vec<Id> = folders
            .filter_map(|entry| Id::parse(&entry.name).filter(|id| id.name() == entry.name))
            .collect();
        ids.sort_unstable();
        Ok(ids)
    }

    /// The milestones and then the notes on some shelves of a workstream, by their names alone.
    pub fn children(&self, workstream: Id, shelves: &[Shelf]) -> Result<Vec<Id>> {
        let mut ids = Vec::new();
        for shelf in shelves {
            for entry in self.tree.list(&shelf.folder(workstream))? {
                ids.extend(exactly_named(
                    workstream,
                    &entry.name,
                    if entry.node == Node::Folder { Kind::Milestone } else { Kind::Note },
                ));
            }
        }
        if shelves.contains(&Shelf::Open) {
            ids.extend(self.flight.unshipped.iter().filter(|id| id.parent() == Some(workstream)));
        }
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// The milestones or notes on some shelves, within an item or on the whole board.
    pub fn ids(&self, kind: Kind, within: Option<Id>, shelves: &[Shelf]) -> Result<Vec<Id>> {
        let workstreams = match within {
            Some(id) if id.kind() != Kind::Workstream => {
                return Ok(Vec::from_iter(
                    Some(id.milestone().unwrap_or(id)).filter(|id| id.kind() == kind),
                ));
            }
            Some(workstream) => vec![workstream],
            None => self.workstreams()?,
        };
        let children = workstreams
            .into_iter()
            .map(|workstream| self.children(workstream, shelves))
            .collect::<Result<Vec<_>>>()?;
        Ok(children.into_iter().flatten().filter(|id| id.kind() == kind).collect())
    }

    /// Looks at each milestone on some shelves, side by side. The results keep board order, and the files are not kept.
    pub fn map_milestones<T: Send>(
        &self,
        within: Option<Id>,
        shelves: &[Shelf],
        look: impl Fn(Milestone) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        filter_map(&self.ids(Kind::Milestone, within, shelves)?, |id| {
            self.milestone(*id)?
                .filter(|milestone| self.lies_on(&milestone.readme, shelves))
                .map(&look)
                .transpose()
        })
    }

    /// As [`Board::map_milestones`], for notes.
    pub fn map_notes<T: Send>(
        &self,
        within: Option<Id>,
        shelves: &[Shelf],
        look: impl Fn(Item) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        filter_map(&self.ids(Kind::Note, within, shelves)?, |id| {
            self.file(*id)?.filter(|note| self.lies_on(note, shelves)).map(&look).transpose()
        })
    }

    /// A milestone with all its tasks.
    pub fn milestone(&self, id: Id) -> Result<Option<Milestone>> {
        let Some(id) = id.milestone() else { return Ok(None) };
        let mut milestone = Milestone::read(self.tree, id)?;
        if let Some(milestone) = &mut milestone {
            self.note_listed_reason(&mut milestone.readme);
        }
        Ok(milestone)
    }

    /// Gives a blocked milestone or note the reason that its index line has, if its own file logs none.
    fn note_listed_reason(&self, item: &mut Item) {
        let is_unit = matches!(item.id.kind(), Kind::Milestone | Kind::Note);
        if !is_unit || item.status != Status::Blocked || item.logged_reason().is_some() {
            return;
        }
        let Ok(mut known) = self.reasons.lock() else { return };
        let workstream = item.id.workstream();
        let listed = known.entry(workstream).or_insert_with(|| {
            let readme = Item::read(self.tree, Place::new(workstream, Shelf::Open));
            readme.map(|readme| reasons::in_index(&readme)).unwrap_or_default()
        });
        item.listed_reason = listed.get(&item.id).cloned();
    }

    /// An item, from its own file alone. A task's siblings are not read, so a closing task is known only by its key.
    pub fn file(&self, id: Id) -> Result<Option<Item>> {
        match (
            Place::homes(id).into_iter().find_map(|place| Item::read(self.tree, place)),
            id.kind(),
        ) {
            (None, Kind::Milestone) => Ok(self.milestone(id)?.map(|milestone| milestone.readme)),
            (None, Kind::Workstream) => Ok((self.tree.node(&id.name())? == Some(Node::Folder))
                .then(|| Item::parse(Place::new(id, Shelf::Open), String::new()))),
            (None, _) => Ok(None),
            (Some(mut item), _) => {
                self.note_listed_reason(&mut item);
                Ok(Some(item))
            }
        }
    }

    /// Where the files of a note, or of a milestone and its tasks, lie. Only copies that count are given, and none is read.
    pub fn places(&self, unit: Id) -> Result<Vec<Place>> {
        let mut places = match unit.kind() {
            Kind::Milestone => milestone::Contents::list(self.tree, unit)?.places,
            _ => filter_map(&Place::homes(unit), |home| {
                Ok(self.tree.node(&home.path())?.map(|_| *home))
            })?,
        };
        places.dedup_by_key(|place| place.id);
        Ok(places)
    }

    /// Every copy of an item's file; the first one counts.
    pub fn copies(&self, id: Id) -> Vec<Item> {
        Place::homes(id).into_iter().filter_map(|place| Item::read(self.tree, place)).collect()
    }

    /// An item that must exist, as its milestone sees it.
    pub fn item(&self, id: Id) -> Result<Item> {
        let item = match id.kind() {
            Kind::Milestone => self.milestone(id)?.map(|milestone| milestone.readme),
            Kind::Task => self.milestone(id)?.and_then(|milestone| milestone.task(id).cloned()),
            Kind::Workstream | Kind::Note => self.file(id)?,
        };
        item.ok_or_else(|| not_found(id))
    }

    /// The milestone that an id is or lies in, which must exist.
    pub fn milestone_of(&self, id: Id) -> Result<Milestone> {
        self.milestone(id)?.ok_or_else(|| not_found(id))
    }

    /// `None` if there is no such item.
    pub fn status(&self, id: Id) -> Result<Option<Status>> {
        if let Some(known) =
            self.statuses.lock().ok().and_then(|statuses| statuses.get(&id).copied())
        {
            return Ok(known);
        }
        let status = self.file(id)?.map(|item| item.status);
        if let Ok(mut statuses) = self.statuses.lock() {
            statuses.insert(id, status);
        }
        Ok(status)
    }
}

pub fn local_now() -> jiff::ZonedDateTime {
    jiff::Timestamp::now().to_zoned_datetime(local_zone())
}

/// Asked for the system's zone, jiff first lists the whole zone database to learn its name, which a date does not need.
fn local_zone() -> TimeZone {
    let unnamed = || TimeZone::tzif("local", &std::fs::read("/etc/localtime").ok()?).ok();
    std::env::var_os("TZ").is_none().then(unnamed).flatten().unwrap_or_else(TimeZone::system)
}

pub fn not_found(id: Id) -> Error {
    let hint = match id.parent() {
        Some(parent) => format!("`pmb list {parent} --all` shows what is there"),
        None => "`pmb list` shows the workstreams, and `pmb pm new workstream` makes one".into(),
    };
    Error::input("not-found", format!("there is no {} {id}", id.kind())).hint(hint)
}

/// Refuses an id of another kind than the command works on.
pub fn expect_kind(id: Id, kinds: &[Kind]) -> Result<Id> {
    if kinds.contains(&id.kind()) {
        return Ok(id);
    }
    let wanted = kinds.iter().map(|kind| format!("a {kind}")).collect::<Vec<_>>().join(" or ");
    Err(Error::input("wrong-kind", format!("{id} is a {}, and this takes {wanted}", id.kind()))
        .hint("`pmb list` shows each item's id"))
}

/// The child of this kind whose file or folder has exactly this name.
fn exactly_named(parent: Id, name: &str, kind: Kind) -> Option<Id> {
    let name = if kind == Kind::Milestone { name } else { name.strip_suffix(".md")? };
    parent.named(name).filter(|id| id.kind() == kind && id.name() == name)
}

/// Maps on all cores once there is enough to pay for starting them.
pub fn filter_map<I: Sync, T: Send>(
    inputs: &[I],
    work: impl Fn(&I) -> Result<Option<T>> + Sync,
) -> Result<Vec<T>> {
    const WORTH_THREADS: usize = 24;
    let work = |input| work(input).transpose();
    if inputs.len() < WORTH_THREADS {
        let mut found = Vec::with_capacity(inputs.len());
        inputs.iter().filter_map(work).try_for_each(|one| one.map(|one| found.push(one)))?;
        Ok(found)
    } else {
        inputs.par_iter().filter_map(work).collect()
    }
}
