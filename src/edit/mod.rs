//! Editing a board in memory. Operations change facts; [`Draft::derive`] then updates all that follows from them.

mod derive;
mod entries;
mod fix;
mod index;
pub mod links;
mod renumber;
mod rows;

use std::collections::BTreeSet;

pub use derive::{milestone_fixes, note_fixes};
pub use fix::{Action, Fix, Weight};
pub use index::{Listing, index_fixes};

use crate::board::{Board, Id, Item, Kind, Place, Shelf, readme};
use crate::error::{Error, Result};
use crate::markdown::front::{self, Flaw};
use crate::markdown::{self, Splice};
use crate::store::ChangeSet;
use crate::tree::{Node, Overlay, Pending, Tree, path, shown};

/// A tree with pending edits.
#[derive(Clone)]
pub struct Draft<'a> {
    files: Overlay<'a>,
    /// The items whose facts changed since the last derive.
    touched: BTreeSet<Id>,
}

impl<'a> Draft<'a> {
    pub fn new(base: &'a dyn Tree) -> Self {
        Self { files: Overlay::new(base), touched: BTreeSet::new() }
    }

    /// The files as they would be.
    pub fn tree(&self) -> &dyn Tree {
        &self.files
    }

    /// The board as it would be.
    pub fn board(&self) -> Board<'_> {
        Board::new(&self.files)
    }

    /// The files themselves, for edits that are about no item.
    pub fn files(&mut self) -> &mut Overlay<'a> {
        &mut self.files
    }

    /// Notes that an item's facts changed, for the next derive.
    pub fn touch(&mut self, id: Id) {
        self.touched.insert(id);
    }

    /// Derives, and gives all that differs from the base.
    pub fn finish(mut self) -> Result<ChangeSet> {
        self.derive()?;
        self.repad_tables();
        ChangeSet::of(&self.files)
    }

    /// A table whose columns were padded to one width keeps them so, even if a cell has outgrown its column.
    fn repad_tables(&mut self) {
        let mut repadded = Vec::new();
        for (path, pending) in self.files.pending() {
            let Pending::Written { origin, bytes } = pending else { continue };
            let Ok(text) = std::str::from_utf8(bytes) else { continue };
            if path.ends_with(".md") && text.contains("\n|") {
                let before = self.files.base().text(origin.as_ref().unwrap_or(path));
                let before = before.ok().flatten().unwrap_or_default();
                repadded.push((path.clone(), markdown::repadded(&before, text)));
            }
        }
        for (path, text) in repadded {
            self.files.write(&path, text);
        }
    }

    /// Adds an item's file, with the line endings of the README above it.
    pub fn create(&mut self, place: Place, text: &str) -> Result<()> {
        self.must_be_free(&place.path())?;
        let above =
            place.id.parent().map(|parent| self.board().file(parent)).transpose()?.flatten();
        let text =
            markdown::with_newlines_of(&above.map(|item| item.text).unwrap_or_default(), text);
        self.files.write(&place.path(), readable(place, text)?);
        self.touch(place.id);
        Ok(())
    }

    /// Changes an item's file. A broken one is refused, and so is an edit that would break it.
    pub fn edit(
        &mut self,
        id: Id,
        change: impl FnOnce(&Item) -> Result<String, Flaw>,
    ) -> Result<()> {
        let item = self.board().file(id)?.ok_or_else(|| crate::board::not_found(id))?;
        self.edit_copy(item, change)?;
        self.touch(id);
        Ok(())
    }

    fn edit_copy(
        &mut self,
        item: Item,
        change: impl FnOnce(&Item) -> Result<String, Flaw>,
    ) -> Result<()> {
        let item = item.intact()?;
        let edited = readable(
            item.place,
            change(&item).map_err(|flaw| Item::broken_file(&item.path(), &flaw))?,
        )?;
        if edited != item.text {
            self.files.write(&item.path(), edited);
        }
        Ok(())
    }

    /// Sets a key of the front matter.
    pub fn set(&mut self, id: Id, key: &str, value: &str) -> Result<()> {
        self.edit(id, |item| front::set(&item.text, key, value))
    }

    pub fn set_list(&mut self, id: Id, key: &str, values: &[String]) -> Result<()> {
        self.edit(id, |item| front::set_list(&item.text, key, values))
    }

    pub fn set_title(&mut self, id: Id, title: &str) -> Result<()> {
        if id.kind() == Kind::Task {
            return self.set(id, "title", title);
        }
        self.edit(id, |item| Ok(with_title(item, title)))
    }

    /// Adds Markdown under a heading at the end of an item. If the file already ends with that section, it grows.
    pub fn log(&mut self, id: Id, heading: &str, entry: &str) -> Result<()> {
        let entry = &markdown::tidy(entry);
        self.edit(id, |item| {
            let continues = item
                .sections()
                .iter()
                .rfind(|section| section.level <= 2)
                .is_some_and(|last| last.level == 2 && last.is(heading));
            let last_line = item.text.lines().next_back().unwrap_or_default();
            Ok(if !continues {
                markdown::append_block(&item.text, &format!("## {heading}\n\n{entry}"))
            } else if entry.starts_with("- ")
                && last_line.starts_with("- ")
                && item.text.ends_with('\n')
            {
                item.text.clone() + &markdown::with_newlines_of(&item.text, &format!("{entry}\n"))
            } else {
                markdown::append_block(&item.text, entry)
            })
        })
    }

    /// Moves a milestone or a note to another shelf.
    pub fn shelve(&mut self, id: Id, shelf: Shelf) -> Result<()> {
        let from =
            self.board().file(id)?.ok_or_else(|| crate::board::not_found(id))?.intact()?.place;
        self.touch(id);
        if from.shelf == shelf {
            Ok(())
        } else {
            self.relocate(
                &from.extent(),
                &Place { shelf, ..from }.extent(),
                links::Reach::OpenBoard,
            )
        }
    }

    /// Moves a file or a whole folder. Links follow, both in it and to it, and nothing is overwritten.
    pub fn relocate(&mut self, from: &str, to: &str, reach: links::Reach) -> Result<()> {
        self.relocate_all(&[(from.to_owned(), to.to_owned())], reach)
    }

    fn relocate_all(&mut self, moves: &[(String, String)], reach: links::Reach) -> Result<()> {
        let (mut moved, mut targets) = (Vec::new(), Vec::new());
        for (from, to) in moves {
            for file in self.files_at(from)? {
                targets.push(format!("{to}{}", path::below(&file, from).unwrap_or_default()));
                moved.push(file);
            }
        }
        for (file, text) in links::following(self, &moved, moves, reach)? {
            self.files.write(&file, text);
        }
        for (file, target) in moved.iter().zip(targets) {
            let free = if Place::of(&target).is_some() { target } else { self.beside(target)? };
            self.must_be_free(&free)?;
            self.files.rename(file, &free);
        }
        Ok(())
    }

    /// A free path for a file that is no item. Git leaves ignored files behind when it moves a folder, and they must not block the way back.
    fn beside(&self, path: String) -> Result<String> {
        let mut free = path.clone();
        for number in 1.. {
            if self.files.node(&free)?.is_none() {
                break;
            }
            free = format!("{path}.{number}");
        }
        Ok(free)
    }

    /// The file at a path, or those below it.
    fn files_at(&self, path: &str) -> Result<Vec<String>> {
        if self.files.node(path)? == Some(Node::Folder) {
            self.files.files(path)
        } else {
            Ok(vec![path.to_owned()])
        }
    }

    fn must_be_free(&self, path: &str) -> Result<()> {
        match self.files.node(path)? {
            Some(_) => Err(Error::refused("exists", format!("{} is already there", shown(path)))
                .hint("`pmb check --fix` sorts out copies of one item")),
            None => Ok(()),
        }
    }

    /// Applies splices that were made for the file as it is now.
    pub fn splice(&mut self, path: &str, splices: impl IntoIterator<Item = Splice>) -> Result<()> {
        let text = self.files.text(path)?.unwrap_or_default();
        self.files.write(path, markdown::splice(&text, splices));
        Ok(())
    }
}

/// Refuses text that pmb could not read again.
fn readable(place: Place, text: String) -> Result<String> {
    let item = Item::parse(place, text);
    match item.flaw {
        Some(flaw) => Err(Error::input("bad-value", format!("{}: {}", item.id, flaw.message))
            .hint("nothing was changed; give another value")),
        None => Ok(item.text),
    }
}

/// The text of a workstream, milestone or note with another title in its heading.
pub fn with_title(item: &Item, title: &str) -> String {
    let (source, written) = (&item.text, markdown::title(title));
    let heading = readme::heading(item.id, source, item.body);
    let worker = match heading.as_ref().and_then(|heading| heading.worker.clone()) {
        Some(worker) => format!(" ({})", &source[worker]),
        None if item.id.kind() == Kind::Workstream => format!(" (worker{})", item.id.number()),
        None => String::new(),
    };
    let in_full = format!("# {} — {written}{worker}", readme::heading_name(item.id));
    let Some(heading) = heading else {
        let at = markdown::lines(source, item.body).next().map_or(source.len(), |line| line.start);
        return markdown::splice(
            source,
            [Splice::insert(at, markdown::with_newlines_of(source, &(in_full + "\n\n")))],
        );
    };
    // A title that looks like a name or a worker reads back right only in a heading that has all its parts.
    let in_place = markdown::splice(source, [Splice::replace(heading.title, &written)]);
    if Item::parse(item.place, in_place.clone()).title == markdown::plain(&written) {
        return in_place;
    }
    markdown::splice(source, [Splice::replace(heading.line, in_full)])
}
