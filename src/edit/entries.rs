//! The row or index line by which a README lists an item, for when that item's id changes.

use std::ops::Range;

use crate::board::index::index_lines;
use crate::board::table::Table;
use crate::board::{Id, Item, Kind};
use crate::markdown::{self, Splice};

pub(super) struct Entry<'a> {
    source: &'a str,
    id: Id,
    line: Range<usize>,
    /// The part that names the item, such as `**m1**` or `[t001](t001.md)`.
    name: Range<usize>,
    /// Where its checkbox starts, or else its name.
    start: usize,
    /// Where a remark can go.
    end: usize,
}

/// The living entries of an item in its parent's README. The first is the one that stands for it.
pub(super) fn entries(readme: &Item, id: Id) -> Vec<Entry<'_>> {
    let source = readme.text.as_str();
    if id.kind() == Kind::Task {
        let rows = Table::parse(readme.id, source, readme.body).rows.into_iter();
        let entries =
            rows.filter(|row| row.number == id.number() && !row.struck).filter_map(|row| {
                let cell =
                    |column: usize| Some(markdown::trimmed(source, row.cells.get(column)?.clone()));
                let name = cell(0)?;
                let end = cell(1).map_or(name.end, |title| title.end);
                Some(Entry { source, id, line: row.line.clone(), start: name.start, name, end })
            });
        return entries.collect();
    }
    let mut lines = index_lines(readme.id, source);
    lines.retain(|line| line.id == id && !line.struck);
    lines.sort_by_key(|line| line.checkbox.is_none());
    let entries = lines.into_iter().map(|line| {
        let start = line.checkbox.map_or(line.name.start, |inside| inside.start - 1);
        Entry { source, id, end: line.line.end, line: line.line, name: line.name, start }
    });
    entries.collect()
}

impl Entry<'_> {
    pub fn has_title(&self, title: &str) -> bool {
        let line = &self.source[self.line.clone()];
        [title.to_owned(), markdown::escape(title), markdown::cell(title)]
            .iter()
            .any(|spelt| line.contains(spelt))
    }

    /// Nothing if it names the item by a link alone, which follows the move by itself.
    pub fn rename(&self, to: Id) -> Option<Splice> {
        let label = self.source[self.name.clone()].trim_start_matches(['[', '*', '`']);
        let start = self.name.end - label.len();
        let spellings = [(self.id.to_string(), to.to_string()), (self.id.name(), to.name())];
        let (old, new) = spellings.into_iter().find(|(old, _)| label.starts_with(old))?;
        Some(Splice::replace(start..start + old.len(), new))
    }

    /// Turns it into a tombstone.
    pub fn bury(&self, epitaph: &str) -> [Splice; 2] {
        let written = &self.source[self.name.clone()];
        let struck = match self.id.kind() {
            Kind::Task => format!("~~{written}~~"),
            _ if written.contains("](") => format!("~~**{}**~~ — {written}", self.id.name()),
            _ if written.contains(" — ") => format!("~~{written}~~"),
            _ => format!("~~**{}**~~", self.id.name()),
        };
        [
            Splice::replace(self.start..self.name.end, struck),
            Splice::insert(self.end, format!(" — {epitaph}")),
        ]
    }
}
