//! The lines of a workstream's README that list its milestones and notes.

use std::ops::Range;

use super::table::markers;
use super::{Id, Kind, Place};
use crate::markdown::{self, Line};
use crate::tree::path;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IndexLine {
    pub id: Id,
    /// With any lines that it was wrapped onto, and without the last line ending.
    pub line: Range<usize>,
    /// What stands between the checkbox's brackets.
    pub checkbox: Option<Range<usize>>,
    /// The part that names the item, such as `**m1**` or `[005](005.md)`.
    pub name: Range<usize>,
    /// A struck-through line is a tombstone: it holds its number and stands for no file.
    pub struck: bool,
}

impl IndexLine {
    pub fn is_ticked(&self, source: &str) -> bool {
        self.checkbox.clone().is_some_and(|inside| source[inside].contains(['x', 'X']))
    }

    /// Whether it has an empty checkbox, and nothing else says that its item is gone.
    pub fn is_open(&self, source: &str) -> bool {
        let is_closed =
            || markers(source, self.line.clone()).any(|marker| marker.status.is_closed());
        self.checkbox.is_some() && !self.struck && !self.is_ticked(source) && !is_closed()
    }

    /// The number in `(8 tasks…)` or `(all 8 tasks…)`, and where `8 tasks` stands.
    /// A title could hold such words too, so they are looked for after whichever of `titles` the line has.
    pub fn count(&self, source: &str, titles: &[&str]) -> Option<(usize, Range<usize>)> {
        let line = &source[self.line.clone()];
        let spellings =
            titles.iter().filter(|title| title.contains('(')).map(|title| markdown::escape(title));
        let from =
            spellings.filter_map(|title| Some(line.find(&title)? + title.len())).max().unwrap_or(0);
        line[from..].match_indices('(').find_map(|(at, _)| {
            if line[..from + at].ends_with("BLOCKED ")
                || line[..from + at].ends_with("was blocked ")
            {
                return None;
            }
            let words = line[from + at + 1..].trim_start_matches("all ");
            let noun = words.trim_start_matches(|c: char| c.is_ascii_digit());
            let number = words[..words.len() - noun.len()].parse().ok()?;
            let rest = noun.trim_start().strip_prefix("task")?.trim_start_matches('s');
            (!rest.starts_with(char::is_alphabetic))
                .then(|| (number, self.line.end - words.len()..self.line.end - rest.len()))
        })
    }
}

/// Headings cannot be relied on, so a line counts by how it starts, wherever it stands.
pub fn index_lines(workstream: Id, source: &str) -> Vec<IndexLine> {
    let mut found: Vec<IndexLine> = Vec::new();
    let mut wrapping = false;
    for line in markdown::prose_lines(source, 0) {
        let content = &line.text[line.indent()..];
        if let Some(rest) =
            content.strip_prefix(['-', '*', '+']).filter(|rest| rest.starts_with(' '))
        {
            let entry = index_line(workstream, line, rest.trim_start());
            wrapping = entry.is_some();
            found.extend(entry);
        } else if let Some(last) =
            found.last_mut().filter(|_| wrapping && line.indent() > 0 && !content.is_empty())
        {
            last.line.end = line.end();
        } else {
            wrapping = false;
        }
    }
    found
}

/// The line that stands for an item. Diaries mention items too, so one with a checkbox comes first.
pub fn line_for(lines: &[IndexLine], id: Id) -> Option<&IndexLine> {
    lines
        .iter()
        .filter(|line| line.id == id && !line.struck)
        .min_by_key(|line| line.checkbox.is_none())
}

fn index_line(workstream: Id, line: Line, mut rest: &str) -> Option<IndexLine> {
    let offset = |rest: &str| line.end() - rest.len();
    let mut checkbox = None;
    if let Some((inside, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'))
        && matches!(inside.trim(), "" | "x" | "X")
        && !after.starts_with('(')
    {
        checkbox = Some(offset(rest) + 1..offset(after) - 1);
        rest = after.trim_start();
    }
    let struck = rest.starts_with("~~");
    rest = rest.trim_start_matches('~');
    let named =
        |name: &str| workstream.resolve(name.trim_matches(['*', '~', '`']).trim_end_matches(".md"));
    let (id, after) = if let Some(inner) = rest.strip_prefix("**") {
        let (name, after) = inner.split_once("**")?;
        (named(name.split(" — ").next()?)?, after)
    } else if let Some(inner) = rest.strip_prefix('`') {
        let (name, after) = inner.split_once('`')?;
        (named(path::name(name))?, after)
    } else if rest.starts_with('[') {
        let (target, after) = rest.split_once("](")?.1.split_once(')')?;
        let target =
            path::resolve(&Place::homes(workstream).first()?.path(), target.split('#').next()?);
        (Place::of(&target).or_else(|| Place::of(&path::join(&target, super::README)))?.id, after)
    } else {
        let name = rest
            .split([' ', '~'])
            .next()
            .filter(|name| (checkbox.is_some() || struck) && name.len() >= 2)?;
        (named(name).filter(|id| id.name() == name)?, &rest[name.len()..])
    };
    let listed = checkbox.is_some()
        || struck
        || after.trim().is_empty()
        || after.trim_start().starts_with(['—', '–', '-', '(']);
    let is_entry = listed
        && id.parent() == Some(workstream)
        && matches!(id.kind(), Kind::Milestone | Kind::Note);
    is_entry.then(|| IndexLine {
        id,
        line: line.start..line.end(),
        checkbox,
        name: offset(rest)..offset(after),
        struck,
    })
}
