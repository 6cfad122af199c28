//! A milestone with its tasks.

use std::collections::HashMap;

use super::table::Table;
use super::{Id, Item, Kind, Place, Shelf, Status, closing};
use crate::error::Result;
use crate::tree::{Node, Tree, path};

#[derive(Debug, Clone)]
pub struct Milestone {
    /// Its text is empty if the folder has no README.
    pub readme: Item,
    pub table: Table,
    /// In work order: as in the table, then by number.
    pub tasks: Vec<Item>,
    /// Further copies of the README or of tasks, which do not count.
    pub shadowed: Vec<Item>,
    /// The paths of the files and folders beside them that are no items.
    pub others: Vec<String>,
    positions: HashMap<u32, usize>,
}

/// What lies in all the homes of a milestone, by name alone.
pub(super) struct Contents {
    /// Every copy of the README and of each task, by id. Of two copies, the first counts.
    pub places: Vec<Place>,
    pub others: Vec<String>,
}

impl Contents {
    pub(super) fn list(tree: &dyn Tree, id: Id) -> Result<Self> {
        let (mut places, mut others, mut folders) = (Vec::new(), Vec::new(), Place::homes(id));
        while let Some(folder) = folders.pop() {
            let path = folder.folder();
            for entry in tree.list(&path)? {
                let is_folder = entry.node == Node::Folder;
                match super::exactly_named(id, &entry.name, Kind::Task) {
                    Some(task) if !is_folder => places.push(Place { id: task, ..folder }),
                    _ if !folder.filed && !is_folder && entry.name == super::README => {
                        places.push(folder)
                    }
                    _ if !folder.filed && is_folder && entry.name == "done" => {
                        folders.push(Place { filed: true, ..folder });
                    }
                    _ => others.push(path::join(&path, &entry.name)),
                }
            }
        }
        places.sort_by_key(|place| (place.id, place.precedence()));
        Ok(Self { places, others })
    }
}

impl Milestone {
    /// Gathers a milestone from all its homes. A folder with neither README nor task is none.
    pub(super) fn read(tree: &dyn Tree, id: Id) -> Result<Option<Self>> {
        let Contents { places, others } = Contents::list(tree, id)?;
        let mut copies = super::filter_map(&places, |place| Ok(Item::read(tree, *place)))?;
        let readmes: Vec<Item> =
            copies.drain(..copies.partition_point(|copy| copy.id == id)).collect();
        let mut readmes = readmes.into_iter();
        let bare = || {
            copies
                .iter()
                .map(|task| task.place.shelf)
                .min()
                .map(|shelf| Item::parse(Place::new(id, shelf), String::new()))
        };
        let Some(readme) = readmes.next().or_else(bare) else { return Ok(None) };
        let (mut tasks, mut shadowed) =
            (Vec::<Item>::with_capacity(copies.len()), readmes.collect::<Vec<_>>());
        for copy in copies {
            if tasks.last().is_some_and(|task| task.id == copy.id) {
                &mut shadowed
            } else {
                &mut tasks
            }
            .push(copy);
        }
        Ok(Some(Self::new(readme, tasks, shadowed, others)))
    }

    fn new(
        mut readme: Item,
        mut tasks: Vec<Item>,
        shadowed: Vec<Item>,
        others: Vec<String>,
    ) -> Self {
        let table = Table::parse(readme.id, &readme.text, readme.body);
        let mut positions: HashMap<u32, usize> = table
            .rows
            .iter()
            .enumerate()
            .rev()
            .map(|(position, row)| (row.number, position))
            .collect();
        tasks.sort_by_cached_key(|task| {
            positions.get(&task.id.number()).copied().unwrap_or(usize::MAX)
        });
        let listed = tasks.partition_point(|task| positions.contains_key(&task.id.number()));
        positions =
            tasks.iter().enumerate().map(|(position, task)| (task.id.number(), position)).collect();
        if tasks.iter().all(|task| task.facts.closing.is_none()) {
            closing::recognise(&mut tasks, listed);
        }
        if readme.status == Status::Todo
            && tasks.iter().any(|task| matches!(task.status, Status::InProgress | Status::Done))
        {
            readme.status = Status::InProgress;
        }
        let mut milestone = Self { readme, table, tasks, shadowed, others, positions };
        milestone.note_listed_reasons();
        milestone
    }

    pub fn id(&self) -> Id {
        self.readme.id
    }

    pub fn shelf(&self) -> Shelf {
        self.readme.place.shelf
    }

    pub fn task(&self, id: Id) -> Option<&Item> {
        self.tasks.get(*self.positions.get(&id.number())?).filter(|task| task.id == id)
    }

    /// The README and then the tasks.
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        [&self.readme].into_iter().chain(&self.tasks)
    }

    /// The copy that counts of the README or of a task.
    pub fn item(&self, id: Id) -> Option<&Item> {
        if id == self.id() { Some(&self.readme) } else { self.task(id) }
    }

    /// The files that are different items under an id that is taken. If two milestones share the id, it is their README alone.
    pub fn collisions(&self) -> Vec<&Item> {
        let collides =
            |copy: &&Item| self.item(copy.id).is_some_and(|counted| counted.collides_with(copy));
        let (readmes, tasks): (Vec<_>, _) =
            self.shadowed.iter().filter(collides).partition(|copy| copy.id == self.id());
        if readmes.is_empty() { tasks } else { readmes }
    }

    pub fn open_tasks(&self) -> impl Iterator<Item = &Item> {
        self.tasks.iter().filter(|task| !task.status.is_closed())
    }

    /// Its own `verify`, if closing the item `id` would leave no task open.
    pub fn verify_due_with(&self, id: Id) -> &[String] {
        if self.open_tasks().all(|task| task.id == id) { &self.readme.facts.verify } else { &[] }
    }

    pub fn closeout(&self) -> Option<&Item> {
        self.tasks.iter().rfind(|task| task.is_closeout())
    }

    /// What each of its items waits for, as `(waiter, awaited)`: the written dependencies, and those that go without saying.
    pub fn edges(&self) -> Vec<(Id, Id)> {
        let (shared, closeout) =
            (Vec::from_iter(self.readme.awaited()), self.closeout().map(|task| task.id));
        let mut edges: Vec<(Id, Id)> = shared.iter().map(|awaited| (self.id(), *awaited)).collect();
        for task in &self.tasks {
            edges.push((self.id(), task.id));
            edges.extend(
                task.awaited().chain(shared.iter().copied()).map(|awaited| (task.id, awaited)),
            );
            edges.extend(
                closeout
                    .filter(|closeout| *closeout != task.id && !task.status.is_closed())
                    .map(|closeout| (closeout, task.id)),
            );
        }
        edges
    }
}
