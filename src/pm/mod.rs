//! The operations on a board. Each one changes facts in a draft and does no I/O of its own.

mod answers;
mod apply;
mod closing;
mod create;
mod current;
mod fields;
mod numbers;
mod operation;
pub mod planning;
pub mod proposal;
mod reshape;
mod states;

use std::collections::HashSet;

use jiff::civil::Date;

pub use answers::{answer, approve, ask, widen_scope};
pub use apply::{apply, new_milestone, promote};
pub use closing::closing_template;
pub use create::{add_note, add_task, new_workstream};
pub use fields::{RESTART, comment, restart, set, set_list};
pub use numbers::{next_number, numbering_of};
pub use operation::Operation;
pub use reshape::{move_item, split};
pub use states::{
    add_findings, block, claim, done, done_in_place, drop_item, must_be_open, reopen, unblock,
    unclaim,
};

use crate::board::{self, Board, Edges, Id, Item};
use crate::config::Config;
use crate::edit::Draft;
use crate::error::{Error, Result};
use crate::store::ChangeSet;
use crate::tree::Tree;
use crate::{markdown, text};

/// Other copies of the board, whose numbers are taken too. They are opened only when a number is needed.
pub type Elsewhere<'a> = &'a dyn Fn() -> Result<Vec<Box<dyn Tree>>>;

/// A draft, and what operations need to know besides.
pub struct Editor<'a> {
    pub draft: Draft<'a>,
    pub config: &'a Config,
    pub today: Date,
    elsewhere: Elsewhere<'a>,
    closed_issues: Vec<String>,
    /// What went through but deserves a word, such as a task done out of order.
    pub warnings: Vec<String>,
    /// The items that were made, in order.
    pub created: Vec<Id>,
}

impl<'a> Editor<'a> {
    pub fn new(tree: &'a dyn Tree, config: &'a Config, today: Date) -> Self {
        let draft = Draft::new(tree);
        Self {
            draft,
            config,
            today,
            elsewhere: &|| Ok(Vec::new()),
            closed_issues: Vec::new(),
            warnings: Vec::new(),
            created: Vec::new(),
        }
    }

    pub fn aware_of(self, elsewhere: Elsewhere<'a>, closed_issues: Vec<String>) -> Self {
        Self { elsewhere, closed_issues, ..self }
    }

    /// The board as it would be.
    pub fn board(&self) -> Board<'_> {
        self.draft.board().on(self.today).knowing_closed(&self.closed_issues)
    }

    pub fn finish(self) -> Result<ChangeSet> {
        self.draft.finish()
    }

    /// An item that may be written to.
    fn item(&self, id: Id) -> Result<Item> {
        let board = self.board();
        let (item, collides) = match board.milestone(id)? {
            Some(milestone) => (
                milestone.item(id).cloned(),
                milestone.collisions().iter().any(|copy| copy.id.contains(id)),
            ),
            None => {
                let copies = board.copies(id);
                let collides = copies
                    .first()
                    .is_some_and(|first| copies.iter().any(|copy| first.collides_with(copy)));
                (
                    copies
                        .into_iter()
                        .next()
                        .map_or_else(|| board.file(id), |first| Ok(Some(first)))?,
                    collides,
                )
            }
        };
        if collides {
            return Err(Error::refused(
                "collision",
                format!("two different items have the id {id}, or that of its milestone"),
            )
            .hint("`pmb check --fix` gives one of them a new number"));
        }
        item.ok_or_else(|| board::not_found(id))?.intact()
    }

    fn dated(&self, said: &str) -> String {
        markdown::tidy(&markdown::bullet(&format!("{}: {}", self.today, said.trim())))
    }

    /// Adds a dated line to an item's history.
    fn log(&mut self, id: Id, heading: &str, said: &str) -> Result<()> {
        self.draft.log(id, heading, &self.dated(said))
    }

    /// Refuses what an edit has made of an item's dependencies, if one is missing or they form a cycle.
    fn must_be_reachable(&self, id: Id) -> Result<()> {
        self.must_all_be_reachable(&[id])
    }

    fn must_all_be_reachable(&self, ids: &[Id]) -> Result<()> {
        let board = self.board();
        for &id in ids {
            let facts = board.file(id)?.map(|item| item.facts).unwrap_or_default();
            for dependency in facts.depends_on.iter().chain(&facts.after) {
                if planning::is_dangling(&board, dependency)? {
                    let message =
                        format!("{id} would depend on {dependency}, which is not on the board");
                    return Err(Error::refused("dangling", message).hint(
                        "name a task, milestone or note by its id, or an issue as owner/repo#12",
                    ));
                }
            }
        }
        self.must_all_be_acyclic(ids)
    }

    fn must_be_acyclic(&self, id: Id) -> Result<()> {
        self.must_all_be_acyclic(&[id])
    }

    /// A milestone's dependencies hold each of its tasks, so a cycle through any of those counts as its own.
    pub(crate) fn must_all_be_acyclic(&self, ids: &[Id]) -> Result<()> {
        let (board, ids) = (self.board(), ids.iter().copied().collect::<HashSet<Id>>());
        let units: HashSet<Id> = ids.iter().map(|id| id.unit()).collect();
        let edges = units
            .into_iter()
            .map(|unit| Ok((unit, board.edges_of(unit)?)))
            .collect::<Result<Edges>>()?;
        match board.cycles(edges, |id| ids.contains(&id) || ids.contains(&id.unit()))?.first() {
            Some(cycle) => Err(Error::refused(
                "cycle",
                format!("depends_on would form a cycle: {}", board::cycle_text(cycle)),
            )
            .hint("leave one of those dependencies out")),
            None => Ok(()),
        }
    }
}

/// The longest title, in characters.
pub const MAX_TITLE: usize = 500;

/// Checks that a title is one line of text.
pub fn title(given: &str) -> Result<&str> {
    let title = given.trim();
    let complaint = if title.is_empty() {
        "the title is empty".to_owned()
    } else if given
        .contains(|c: char| (c.is_control() && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}'))
    {
        "a title cannot hold a line break or a control character".to_owned()
    } else if title.chars().count() > MAX_TITLE {
        format!("the title is longer than {MAX_TITLE} characters")
    } else {
        return Ok(title);
    };
    Err(Error::input("bad-title", complaint)
        .hint("give one short line, and put the rest into the body"))
}

fn required<'t>(name: &str, given: &'t str) -> Result<&'t str> {
    Some(given.trim()).filter(|text| !text.is_empty()).ok_or_else(|| {
        Error::input("bad-value", format!("the {name} is empty")).hint("say it in a few words")
    })
}

fn estimate(given: &str) -> Result<&str> {
    let bad = || {
        Error::input("bad-value", format!("the estimate `{given}` is not a length of time"))
            .hint("write it like 30m, 2h or 1h30m")
    };
    text::parse_duration(given).map(|_| given.trim()).ok_or_else(bad)
}
