//! Giving an item another id, and having all that names it follow.

use super::Draft;
use super::entries::{Entry, entries};
use super::links::Reach;
use crate::board::table::Table;
use crate::board::{self, Dependency, Id, Item, Kind, Place, Shelf, readme};
use crate::error::Result;
use crate::markdown::front::{self, Flaw};
use crate::markdown::{self, Splice};

/// Gives the ids that take an id's place in `depends_on` and `after`, or `None` to keep it.
type Change<'a> = &'a dyn Fn(Id) -> Option<Vec<Id>>;

impl Draft<'_> {
    /// Gives an item the id `to` beside its old one, which some other item is about to have. Its row or line is renamed in place.
    pub fn renumber(&mut self, id: Id, to: Id) -> Result<()> {
        let place = self.board().item(id)?.place;
        if let Some(readme) = self.readme_above(id)? {
            self.splice(
                &readme.path(),
                entries(&readme, id).first().and_then(|entry| entry.rename(to)),
            )?;
        }
        self.relabel(place, Place { id: to, ..place })?;
        self.redirect(&Shelf::ALL, &following(id, to))
    }

    /// Gives the id `to` to the one of two colliding items that does not count. It takes the row or line that has its title.
    pub fn separate(&mut self, copy: Place, to: Id) -> Result<()> {
        let title = |item: Option<Item>| {
            item.map(|item| item.title).ok_or_else(|| board::not_found(copy.id))
        };
        let (own, other) =
            (title(Item::read(self.tree(), copy))?, title(self.board().file(copy.id)?)?);
        if let Some(readme) = self.readme_above(copy.id)? {
            let is_its = |entry: &&Entry| {
                entry.has_title(&own) && (own.contains(&other) || !entry.has_title(&other))
            };
            self.splice(
                &readme.path(),
                entries(&readme, copy.id).iter().find(is_its).and_then(|entry| entry.rename(to)),
            )?;
        }
        self.relabel(copy, Place { id: to, ..copy })?;
        self.derive()
    }

    /// Moves an item elsewhere under a new id. A tombstone keeps the old number from being used again.
    pub fn transfer(&mut self, from: Place, to: Place) -> Result<()> {
        self.bury(from.id, &format!("moved to {}", to.id))?;
        self.relabel(from, to)?;
        self.touch(from.id);
        self.redirect(&Shelf::ALL, &following(from.id, to.id))
    }

    /// Moves one copy of an item, and corrects the ids within it. What names it from outside is left as it is.
    pub fn relabel(&mut self, from: Place, to: Place) -> Result<()> {
        self.relocate(&from.extent(), &to.extent(), Reach::Everywhere)?;
        for place in self.files_at(&to.extent())?.iter().filter_map(|file| Place::of(file)) {
            if let Some(item) = Item::read(self.tree(), place) {
                self.edit_copy(item, |item| relabelled(item, from.id, to.id))?;
                self.touch(place.id);
            }
        }
        Ok(())
    }

    /// Rewrites `depends_on` and `after` on some shelves of the whole board: an id for which `change` gives a list is replaced by it.
    pub fn redirect(
        &mut self,
        shelves: &[Shelf],
        change: &(dyn Fn(Id) -> Option<Vec<Id>> + Sync),
    ) -> Result<()> {
        let if_affected = |item: &Item| {
            let mut named =
                item.awaited().chain(item.facts.after.iter().filter_map(Dependency::id));
            named.any(|id| change(id).is_some()).then_some(item.id)
        };
        let board = self.board();
        let in_milestones = board.map_milestones(None, shelves, |milestone| {
            Ok(Vec::from_iter(milestone.items().filter_map(if_affected)))
        })?;
        let in_notes = board.map_notes(None, shelves, |note| Ok(if_affected(&note)))?;
        let mut affected =
            in_milestones.into_iter().flatten().chain(in_notes.into_iter().flatten());
        affected.try_for_each(|id| self.redirect_within(id, change))
    }

    /// As [`Draft::redirect`], for one item.
    pub fn redirect_within(&mut self, id: Id, change: Change) -> Result<()> {
        self.edit(id, |item| with_references(&item.text, id, id, change))
    }

    fn readme_above(&self, id: Id) -> Result<Option<Item>> {
        let readme = id.parent().map(|parent| self.board().file(parent)).transpose()?.flatten();
        readme.filter(|readme| !readme.text.is_empty()).map(Item::intact).transpose()
    }

    fn bury(&mut self, id: Id, epitaph: &str) -> Result<()> {
        if let Some(readme) = self.readme_above(id)?
            && let Some(entry) = entries(&readme, id).first()
        {
            return self.splice(&readme.path(), entry.bury(epitaph));
        }
        let title = markdown::title(&self.board().item(id)?.title);
        let tombstone = format!("- ~~**{}**~~ — {title} — {epitaph}", id.name());
        id.parent().map_or(Ok(()), |parent| self.log(parent, "Moved", &tombstone))
    }
}

fn following(from: Id, to: Id) -> impl Fn(Id) -> Option<Vec<Id>> {
    move |named| named.after_move(from, to).map(|id| vec![id])
}

/// The text of an item that is, or lies within, what was `from` and is now `to`.
fn relabelled(item: &Item, from: Id, to: Id) -> Result<String, Flaw> {
    let was = item.id.after_move(to, from).unwrap_or(item.id);
    let mut splices =
        if item.id.kind() == Kind::Milestone { table_ids(item, was) } else { Vec::new() };
    let name = readme::heading(was, &item.text, item.body).and_then(|heading| heading.name);
    splices.extend(name.map(|name| Splice::replace(name, readme::heading_name(item.id))));
    let mut text = with_references(
        &markdown::splice(&item.text, splices),
        was,
        item.id,
        &following(from, to),
    )?;
    if item.facts.written_id.is_some() {
        text = front::set(&text, "id", &item.id.to_string())?;
    }
    Ok(if item.id == to { markdown::with_mark(&text, "was", &was.to_string()) } else { text })
}

/// A moved README's rows may name its own tasks by their full ids. Titles and links are not touched.
fn table_ids(readme: &Item, was: Id) -> Vec<Splice> {
    let (old, new) = (format!("{was}/t"), format!("{}/t", readme.id));
    let table = Table::parse(was, &readme.text, readme.body);
    let columns = [Some(0), table.column("dep")];
    let cells = table
        .rows
        .iter()
        .flat_map(|row| columns.iter().filter_map(|column| row.cells.get((*column)?)));
    let respell = |cell: &std::ops::Range<usize>| {
        let label =
            readme.text[cell.clone()].split("](").next().filter(|label| label.contains(&old))?;
        Some(Splice::replace(cell.start..cell.start + label.len(), label.replace(&old, &new)))
    };
    cells.filter_map(respell).collect()
}

/// The text of an item that was `was` and is `now`. A reference keeps its spelling wherever that still means the same.
fn with_references(source: &str, was: Id, now: Id, change: Change) -> Result<String, Flaw> {
    let follow = |named: Dependency| match named.id().and_then(change) {
        Some(ids) => ids.into_iter().filter(|id| *id != now).map(Dependency::Item).collect(),
        None => vec![named],
    };
    let respell = |spelling: String| {
        let meant: Vec<Dependency> =
            Dependency::parse_all(&spelling, was).into_iter().flat_map(follow).collect();
        let still_fits = Dependency::parse_all(&spelling, now) == meant;
        if still_fits { vec![spelling] } else { meant.iter().map(Dependency::to_string).collect() }
    };
    ["depends_on", "after"].into_iter().try_fold(source.to_owned(), |text, key| {
        let (written, mut seen) = (front::list(&text, key)?, std::collections::HashSet::new());
        let respelt: Vec<String> = written.iter().cloned().flat_map(respell).collect();
        if respelt == written {
            return Ok(text);
        }
        front::set_list(
            &text,
            key,
            &Vec::from_iter(respelt.into_iter().filter(|spelling| seen.insert(spelling.clone()))),
        )
    })
}
