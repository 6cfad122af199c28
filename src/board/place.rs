//! Where items lie. Nothing else knows a task's six possible homes.

use super::{Id, Kind};
use crate::tree::path;

pub const README: &str = "README.md";

/// The part of a workstream that a milestone or a note lies in. Of two copies, the first here counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shelf {
    Done,
    Open,
    Blocked,
}

impl Shelf {
    pub const ALL: [Self; 3] = [Self::Done, Self::Open, Self::Blocked];

    /// Its folder in the workstream of `id`.
    pub fn folder(self, id: Id) -> String {
        let mut folder = String::with_capacity(40);
        id.workstream().push_name(&mut folder);
        folder.push_str(match self {
            Self::Open => "",
            Self::Done => "/done",
            Self::Blocked => "/blocked",
        });
        folder
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub id: Id,
    /// For a task, its milestone's.
    pub shelf: Shelf,
    /// Whether a task lies in its milestone's own `done/`.
    pub filed: bool,
}

impl Place {
    pub fn new(id: Id, shelf: Shelf) -> Self {
        Self { id, shelf, filed: false }
    }

    /// Everywhere that an item can lie. Of two copies, the first here counts.
    pub fn homes(id: Id) -> Vec<Self> {
        let on_shelves = |filed| Shelf::ALL.map(|shelf| Self { id, shelf, filed });
        match id.kind() {
            Kind::Workstream => vec![Self::new(id, Shelf::Open)],
            Kind::Milestone | Kind::Note => on_shelves(false).into(),
            Kind::Task => [on_shelves(true), on_shelves(false)].concat(),
        }
    }

    /// The order of [`Place::homes`].
    pub fn precedence(self) -> impl Ord {
        (!self.filed, self.shelf)
    }

    /// The folder that holds the item's file.
    pub fn folder(self) -> String {
        let mut folder = self.shelf.folder(self.id);
        if let Some(milestone) = self.id.milestone() {
            folder.push('/');
            milestone.push_name(&mut folder);
            folder.push_str(if self.filed { "/done" } else { "" });
        }
        folder
    }

    /// The item's file.
    pub fn path(self) -> String {
        let mut path = self.folder() + "/";
        if matches!(self.id.kind(), Kind::Workstream | Kind::Milestone) {
            return path + README;
        }
        self.id.push_name(&mut path);
        path + ".md"
    }

    /// What moves when the item moves: a folder or a file.
    pub fn extent(self) -> String {
        if matches!(self.id.kind(), Kind::Workstream | Kind::Milestone) {
            self.folder()
        } else {
            self.path()
        }
    }

    /// The item whose file this is. Depth and names must match exactly, so side files and copies of tasks are no items.
    pub fn of(file: &str) -> Option<Self> {
        Self::resembling(file).filter(|place| place.path() == file)
    }

    /// The item that this file would be if its name had the usual letter case and zeros.
    pub fn resembling(file: &str) -> Option<Self> {
        let stem = file.strip_suffix(".md").or_else(|| file.strip_suffix(".MD"))?;
        let mut names = stem.split('/').peekable();
        let mut id = Id::parse(names.next()?)?;
        let shelf = match names.next_if(|name| matches!(*name, "done" | "blocked")) {
            Some("done") => Shelf::Done,
            Some(_) => Shelf::Blocked,
            None => Shelf::Open,
        };
        let mut filed = false;
        while let Some(name) = names.next() {
            let is_file = names.peek().is_none();
            match id.kind() {
                Kind::Workstream if is_file && name.eq_ignore_ascii_case("readme") => {
                    return (shelf == Shelf::Open).then_some(Self::new(id, shelf));
                }
                Kind::Milestone if is_file && name.eq_ignore_ascii_case("readme") => {
                    return (!filed).then_some(Self::new(id, shelf));
                }
                Kind::Milestone if name == "done" && !filed => filed = true,
                _ => {
                    id = id.named(name).filter(|child| {
                        child.parent() == Some(id) && is_file == (child.kind() != Kind::Milestone)
                    })?
                }
            }
        }
        matches!(id.kind(), Kind::Task | Kind::Note).then_some(Self { id, shelf, filed })
    }

    /// The innermost item that a path is or lies within, such as the milestone for a file of its evidence.
    pub fn around(path: &str) -> Option<Self> {
        Self::of(path).or_else(|| {
            path::and_above(path).find_map(|folder| Self::of(&path::join(folder, README)))
        })
    }
}
