//! Lines that fit the terminal.

use std::fmt::Display;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::cli::ui::{BOLD, DIM, Text};
use crate::view::cells::{clip, wrap};

/// Longer lines are hard to read, however wide the terminal is.
const WIDEST: usize = 120;

pub struct Page<'a> {
    text: &'a mut Text,
    pub width: usize,
    column: usize,
    /// Spaces that are owed to the next piece, so that no line ends in any.
    gap: usize,
    is_blank: bool,
}

impl<'a> Page<'a> {
    pub fn new(text: &'a mut Text) -> Self {
        let asked = std::env::var("COLUMNS")
            .ok()
            .and_then(|columns| columns.parse().ok())
            .filter(|width| *width > 0);
        let found = || {
            terminal_size::terminal_size_of(std::io::stdout())
                .map(|(width, _)| usize::from(width.0))
        };
        let width = asked.or_else(found).unwrap_or(WIDEST).clamp(20, WIDEST);
        Self { text, width, column: 0, gap: 0, is_blank: true }
    }

    /// Starts a section, with a remark beside its heading.
    pub fn heading(&mut self, heading: &str, remark: impl Display) -> &mut Self {
        self.paragraph().put(BOLD, heading).gap(2).put(DIM, remark).end()
    }

    /// An empty line, except at the top.
    pub fn paragraph(&mut self) -> &mut Self {
        if self.is_blank { self } else { self.end() }
    }

    pub fn gap(&mut self, cells: usize) -> &mut Self {
        self.gap += cells;
        self
    }

    /// Goes on at a column, or two cells on if that is behind.
    pub fn at(&mut self, column: usize) -> &mut Self {
        self.gap = column.saturating_sub(self.column).max(if self.column == 0 { 0 } else { 2 });
        self
    }

    /// Adds a piece, cut short at the edge.
    pub fn put(&mut self, style: Style, value: impl Display) -> &mut Self {
        self.put_before(style, value, 0)
    }

    /// Adds a piece, cut short so that `reserved` cells stay free.
    pub fn put_before(&mut self, style: Style, value: impl Display, reserved: usize) -> &mut Self {
        let room = self.width.saturating_sub(self.column + self.gap + reserved);
        self.whole(style, clip(&value.to_string(), room))
    }

    /// Adds a piece that is of no use when cut, such as a command.
    pub fn whole(&mut self, style: Style, value: impl Display) -> &mut Self {
        let value = value.to_string();
        if !value.is_empty() {
            self.column += self.gap + value.width();
            self.text.plain(" ".repeat(std::mem::take(&mut self.gap))).styled(style, value);
        }
        self
    }

    /// Prose from a column on, over at most `most` lines.
    pub fn wrapped(&mut self, column: usize, style: Style, prose: &str, most: usize) -> &mut Self {
        let lines = wrap(prose, self.width.saturating_sub(column), most);
        lines.iter().fold(self, |page, line| page.at(column).put(style, line).end())
    }

    pub fn end(&mut self) -> &mut Self {
        (self.column, self.gap, self.is_blank) = (0, 0, false);
        self.text.end();
        self
    }
}
