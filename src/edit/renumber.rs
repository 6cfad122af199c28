//! Giving an item another id, and having all that names it follow.

use super::Draft;
use super::links::Reach;
use crate::board::index::{index_lines, line_for};
use crate::board::{self, Dependency, Id, Item, Kind, Place, Shelf, readme};
use crate::error::Result;
use crate::markdown::front::{self, Flaw, Front};
use crate::markdown::{self, Splice};
use crate::tree::path;

const REFERENCE_KEYS: [&str; 2] = ["depends_on", "after"];

impl Draft<'_> {
    /// Gives an item the id `to` beside its old one, which some other item is about to have. Its row or line is renamed in place.
    pub fn renumber(&mut self, id: Id, to: Id) -> Result<()> {
        let place = self.board().item(id)?.place;
        let name = self.listed_name(id)?;
        if let Some((file, range)) = name.filter(|_| id.kind() != Kind::Workstream) {
            let renamed = file.text[range.clone()].replacen(
                &id.name(),
                &to.name(),
                usize::from(
                    !file.text[range.clone()].starts_with('[')
                        || file.text[range.clone()].trim_start_matches(['[', '*']).starts_with(&id.name()),
                ),
            );
            self.splice(&file.path(), [Splice::replace(range, renamed)])?;
        }
        self.relabel(place, Place { id: to, ..place })?;
        self.redirect(&Shelf::ALL, &|named| moved(named, id, to).map(|id| vec![id]))
    }

    /// Moves an item elsewhere under a new id. A tombstone keeps the old number from being used again.
    pub fn transfer(&mut self, from: Place, to: Place) -> Result<()> {
        let listed = self.listed_name(from.id)?;
        self.bury(from.id, listed, &format!("moved to {}", to.id))?;
        self.relabel(from, to)?;
        self.touch(from.id);
        self.redirect(&Shelf::ALL, &|named| moved(named, from.id, to.id).map(|id| vec![id]))
    }

    /// Moves one copy of an item, and corrects the ids within it. What names it from outside is left as it is.
    pub fn relabel(&mut self, from: Place, to: Place) -> Result<()> {
        self.relocate(&from.extent(), &to.extent(), Reach::Everywhere)?;
        let files = if to.id.kind() == Kind::Task || to.id.kind() == Kind::Note {
            vec![to.path()]
        } else {
            self.tree().files(&to.extent())?
        };
        for place in files.iter().filter_map(|file| Place::of(file)) {
            let Some(item) = Item::read(self.tree(), place) else { continue };
            let was = moved(item.id, to.id, from.id).unwrap_or(item.id);
            self.edit_copy(item, |item| {
                let mut text = with_references(&item.text, was, item.id, &|named| {
                    moved(named, from.id, to.id).map(|id| vec![id])
                })?;
                if item.facts.written_id.is_some() {
                    text = front::set(&text, "id", &item.id.to_string())?;
                }
                let body = Front::parse(&text)?.map_or(0, |front| front.body);
                if let Some(name) = readme::heading(was, &text, body).and_then(|heading| heading.name) {
                    text = markdown::splice(&text, [Splice::replace(name, readme::heading_name(item.id))]);
                }
                if item.id.kind() == Kind::Milestone {
                    text = with_table_ids(item.place, &text, was);
                }
                Ok(if item.id == to.id { markdown::with_mark(&text, "was", &was.to_string()) } else { text })
            })?;
            self.touch(place.id);
        }
        Ok(())
    }

    /// Rewrites `depends_on` and `after` on some shelves of the whole board: an id for which `change` gives a list is replaced by it.
    pub fn redirect(&mut self, shelves: &[Shelf], change: &(dyn Fn(Id) -> Option<Vec<Id>> + Sync)) -> Result<()> {
        let affected = |item: &Item| {
            item.facts
                .depends_on
                .iter()
                .chain(&item.facts.after)
                .filter_map(Dependency::id)
                .any(|id| change(id).is_some())
        };
        let board = self.board();
        let in_milestones = board.map_milestones(None, shelves, |milestone| {
            Ok(milestone
                .tasks
                .iter()
                .chain([&milestone.readme])
                .filter(|item| affected(item))
                .map(|item| item.id)
                .collect::<Vec<_>>())
        })?;
        let in_notes = board.map_notes(None, shelves, |note| Ok(affected(&note).then_some(note.id)))?;
        for id in in_milestones.into_iter().flatten().chain(in_notes.into_iter().flatten()) {
            self.redirect_within(id, change)?;
        }
        Ok(())
    }

    /// As [`Draft::redirect`], for one item.
    pub fn redirect_within(&mut self, id: Id, change: &dyn Fn(Id) -> Option<Vec<Id>>) -> Result<()> {
        self.edit(id, |item| with_references(&item.text, id, id, change))
    }

    /// The README that lists an item, and where it names it there.
    fn listed_name(&self, id: Id) -> Result<Option<(Item, std::ops::Range<usize>)>> {
        let board = self.board();
        let Some(parent) = id.parent() else { return Ok(None) };
        if id.kind() == Kind::Task {
            let milestone = board.milestone_of(parent)?;
            let cell = milestone
                .table
                .row(id)
                .and_then(|row| row.cells.first())
                .map(|cell| markdown::trimmed(&milestone.readme.text, cell.clone()));
            return cell.map(|cell| Ok((milestone.readme.intact()?, cell))).transpose();
        }
        let file = board.file(parent)?.ok_or_else(|| board::not_found(parent))?.intact()?;
        let name = line_for(&index_lines(parent, &file.text), id).map(|line| line.name.clone());
        Ok(name.map(|name| (file, name)))
    }

    fn bury(&mut self, id: Id, listed: Option<(Item, std::ops::Range<usize>)>, epitaph: &str) -> Result<()> {
        let Some(parent) = id.parent() else { return Ok(()) };
        let Some((file, name)) = listed else {
            let title = markdown::escape(&self.board().item(id)?.title);
            return self.log(parent, "Moved", &format!("- ~~**{}**~~ — {title} — {epitaph}", id.name()));
        };
        let written = &file.text[name.clone()];
        let splices = if id.kind() == Kind::Task {
            let title_end = file.text[name.end..]
                .match_indices(['|', '\n'])
                .filter(|(at, _)| !file.text[..name.end + at].ends_with('\\'))
                .nth(1)
                .map_or(name.end, |(at, _)| file.text[..name.end + at].trim_end().len());
            vec![Splice::replace(name, format!("~~{written}~~")), Splice::insert(title_end, format!(" — {epitaph}"))]
        } else {
            let lines = index_lines(parent, &file.text);
            let Some(line) = line_for(&lines, id) else { return Ok(()) };
            let start = line.checkbox.as_ref().map_or(name.start, |inside| inside.start - 1);
            let linked = if written.contains("](") { format!(" — {written}") } else { String::new() };
            vec![
                Splice::replace(start..name.end, format!("~~**{}**~~{linked}", id.name())),
                Splice::insert(line.line.end, format!(" — {epitaph}")),
            ]
        };
        self.splice(&file.path(), splices)
    }
}

/// What an id becomes when `from` becomes `to`, with all that lies within it.
fn moved(id: Id, from: Id, to: Id) -> Option<Id> {
    if from.kind() != Kind::Workstream {
        return id.after_move(from, to);
    }
    path::below(&id.to_string(), &from.to_string()).and_then(|rest| Id::parse(&format!("{to}{rest}")))
}

/// The text of an item that was `was` and is `now`. A reference keeps its spelling wherever that still means the same.
fn with_references(source: &str, was: Id, now: Id, change: &dyn Fn(Id) -> Option<Vec<Id>>) -> Result<String, Flaw> {
    let mut text = source.to_owned();
    for key in REFERENCE_KEYS {
        let Some(written) =
            Front::parse(&text)?.and_then(|front| front.get(key).map(|entry| entry.list())).transpose()?
        else {
            continue;
        };
        let mut respelt: Vec<String> = Vec::new();
        for spelling in written {
            let follow = |named: Dependency| {
                named
                    .id()
                    .and_then(change)
                    .map_or(vec![named], |ids| ids.into_iter().filter(|id| *id != now).map(Dependency::Item).collect())
            };
            let meant: Vec<Dependency> = Dependency::parse_all(&spelling, was).into_iter().flat_map(follow).collect();
            let spellings = if Dependency::parse_all(&spelling, now) == meant {
                vec![spelling]
            } else {
                meant.iter().map(Dependency::to_string).collect()
            };
            for spelling in spellings {
                if !respelt.contains(&spelling) {
                    respelt.push(spelling);
                }
            }
        }
        text = front::set_list(&text, key, &respelt)?;
    }
    Ok(text)
}

/// A moved README's rows may name its own tasks by their full ids.
fn with_table_ids(place: Place, source: &str, was: Id) -> String {
    let (old, new) = (format!("{was}/t"), format!("{}/t", place.id));
    let rows = board::table::Table::parse(was, source, 0).rows;
    let cells = rows.iter().flat_map(|row| row.cells.iter().enumerate()).filter(|(column, cell)| {
        *column != 1 && source[(*cell).clone()].contains(&old) && !source[(*cell).clone()].contains("](")
    });
    markdown::splice(
        source,
        cells
            .map(|(_, cell)| Splice::replace(cell.clone(), source[cell.clone()].replace(&old, &new)))
            .collect::<Vec<_>>(),
    )
}
