//! Where things are in a Markdown file, and how to change those bytes and no others.

mod blocks;
mod columns;
pub mod front;
mod front_list;
mod inline;
mod links;
mod tidy;

use std::cell::OnceCell;
use std::ops::Range;

pub use blocks::{
    Section, append_block, bullet, closed, code_blocks, contained, fenced, list_items, marks,
    paragraphs, prose, quoted, sections, with_mark, without_code_blocks,
};
pub use columns::{cells, is_table_rule, padded, repadded};
pub use inline::{cell, code, escape, plain, title};
pub use links::{Link, links};
pub use tidy::{tidy, verbatim};

use crate::text;

/// A replacement of one byte range.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    pub fn replace(range: Range<usize>, text: impl Into<String>) -> Self {
        Self { range, text: text.into() }
    }

    pub fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::replace(at..at, text)
    }
}

/// Applies splices to the text that they were made for. Of two that overlap, the first wins.
pub fn splice(source: &str, splices: impl IntoIterator<Item = Splice>) -> String {
    let mut splices: Vec<Splice> = splices.into_iter().collect();
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    let (mut result, mut done) = (String::with_capacity(source.len()), 0);
    for Splice { range, text } in splices {
        if let (Some(kept), Some(_)) = (source.get(done..range.start), source.get(range.clone())) {
            result.push_str(kept);
            result.push_str(&text);
            done = range.end;
        }
    }
    result + &source[done..]
}

/// The line ending that a file uses.
pub fn newline(source: &str) -> &'static str {
    if source.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) {
        "\r\n"
    } else {
        "\n"
    }
}

/// New text with the line endings of `like`.
pub fn with_newlines_of(like: &str, new: &str) -> String {
    new.replace("\r\n", "\n").replace('\n', newline(like))
}

/// One line, without its ending.
#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    pub start: usize,
    pub text: &'a str,
    /// Where the next line starts.
    pub next: usize,
}

impl Line<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start_matches([' ', '\t']).len()
    }
}

/// The lines from byte `from` on. A byte order mark is part of no line.
pub fn lines(source: &str, from: usize) -> impl Iterator<Item = Line<'_>> {
    let mut start = from.max(source.len() - text::without_bom(source).len());
    std::iter::from_fn(move || {
        let rest = source.get(start..).filter(|rest| !rest.is_empty())?;
        let length = memchr::memchr(b'\n', rest.as_bytes());
        let text = &rest[..length.unwrap_or(rest.len())];
        let line = Line {
            start,
            text: text.strip_suffix('\r').unwrap_or(text),
            next: start + length.map_or(rest.len(), |n| n + 1),
        };
        start = line.next;
        Some(line)
    })
}

/// Line numbers for many offsets of one text, which is read once at most.
pub struct LineNumbers<'a> {
    source: &'a str,
    breaks: OnceCell<Vec<usize>>,
}

impl<'a> LineNumbers<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, breaks: OnceCell::new() }
    }

    /// The 1-based number of the line that holds byte `offset`.
    pub fn at(&self, offset: usize) -> usize {
        let breaks = self
            .breaks
            .get_or_init(|| memchr::memchr_iter(b'\n', self.source.as_bytes()).collect());
        1 + breaks.partition_point(|at| *at < offset)
    }
}

/// The lines outside code fences and HTML comments. Tables and index lines are read from these,
/// since a Markdown parser drops the cells past a table's header, where real boards keep their markers.
pub fn prose_lines(source: &str, from: usize) -> impl Iterator<Item = Line<'_>> {
    let mut fence: Option<&str> = None;
    let mut in_comment = false;
    lines(source, from).filter(move |line| {
        let text = line.text.trim_ascii();
        if let Some(open) = fence {
            fence =
                (!(text.starts_with(open) && opening_fence(text) == Some(text))).then_some(open);
            return false;
        }
        if in_comment || text.starts_with("<!--") {
            in_comment = !text.contains("-->");
            return false;
        }
        fence = opening_fence(text);
        fence.is_none()
    })
}

fn opening_fence(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let info = line.trim_start_matches(mark);
    let fence = &line[..line.len() - info.len()];
    (fence.len() >= 3 && !(mark == '`' && info.contains('`'))).then_some(fence)
}

/// The range without the white space at its ends.
pub fn trimmed(source: &str, range: Range<usize>) -> Range<usize> {
    let text = &source[range.clone()];
    let start = range.end - text.trim_start().len();
    start..start + text.trim().len()
}
