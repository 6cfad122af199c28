//! A milestone's task table, as raw lines with byte ranges.

use std::ops::Range;

use super::readme::in_code;
use super::{Id, Kind, Status};
use crate::markdown::{self, Line};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Table {
    /// The header's names, in lower case. Empty if there is no table.
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    /// The header's line.
    pub header: Row,
    /// The header's line and the rule below it, for each part of the table.
    pub heads: Vec<Range<usize>>,
    /// The end of the table's last line, before its line ending.
    pub end: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Row {
    /// The task's number.
    pub number: u32,
    /// Without its line ending.
    pub line: Range<usize>,
    /// What stands between the pipes, padding included. Text after the last pipe is a cell too.
    pub cells: Vec<Range<usize>>,
    /// A struck-through row is a tombstone: it holds its number and stands for no file.
    pub struck: bool,
}

/// `**DONE**` and its kin, in a row or an index line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Marker {
    pub status: Status,
    pub word: Range<usize>,
    /// With its stars, and any remark within them.
    pub whole: Range<usize>,
}

/// The markers within a range of text.
pub fn markers(source: &str, range: Range<usize>) -> impl Iterator<Item = Marker> {
    let text = &source[range.clone()];
    memchr::memchr_iter(b'*', text.as_bytes()).filter_map(move |at| {
        let inner = text[at..].strip_prefix("**")?;
        let (status, length) = Status::leading(inner)?;
        let close = inner[length..].find("**").map(|offset| length + offset)?;
        // In lower case only the bare word is a marker, so that a title can say **done right**.
        let shouted = !inner[..length].contains(char::is_lowercase)
            || matches!(&inner[length..close], "" | ":");
        let start = range.start + at;
        (shouted && !text[..at].ends_with('\\') && !in_code(&text[..at], inner)).then(|| Marker {
            status,
            word: start + 2..start + 2 + length,
            whole: start..start + close + 4,
        })
    })
}

impl Row {
    pub fn marker(&self, source: &str) -> Option<Marker> {
        let bare_word = || {
            let word = markdown::trimmed(source, self.cells.get(4)?.clone());
            Some(Marker {
                status: Status::parse(&source[word.clone()])?,
                whole: word.clone(),
                word,
            })
        };
        markers(source, self.line.clone()).last().or_else(bare_word)
    }

    fn new(line: Line) -> Self {
        let cells = markdown::cells(line);
        Self { number: 0, line: line.start..line.end(), cells, struck: false }
    }
}

impl Table {
    /// The tables under the Tasks heading; failing that, the first one whose first column is `id`.
    pub fn parse(milestone: Id, source: &str, from: usize) -> Self {
        let (mut under_tasks, mut elsewhere) = (Self::default(), Self::default());
        let mut tasks_level = None;
        let mut lines = markdown::prose_lines(source, from).peekable();
        while let Some(line) = lines.next() {
            if line.text.starts_with('#') {
                let title = line.text.trim_start_matches('#');
                let level = line.text.len() - title.len();
                let is_tasks = title
                    .trim_start()
                    .get(..5)
                    .is_some_and(|word| word.eq_ignore_ascii_case("tasks"));
                tasks_level = if is_tasks && under_tasks.columns.is_empty() {
                    Some(level)
                } else {
                    tasks_level.filter(|open| level > *open)
                };
            } else if line.text.contains('|')
                && let Some(rule) = lines.next_if(|next| markdown::is_table_rule(next.text))
            {
                let header = Row::new(line);
                let columns = header
                    .cells
                    .iter()
                    .map(|cell| source[cell.clone()].trim().trim_matches(['*', '`']).to_lowercase())
                    .collect();
                let head = line.start..rule.end();
                let mut table =
                    Self { columns, header, rows: Vec::new(), heads: vec![head], end: rule.end() };
                while let Some(line) = lines.next_if(|next| next.text.contains('|')) {
                    table.end = line.end();
                    table.rows.extend(task_row(milestone, source, line));
                }
                let by_id = table.columns.first().is_some_and(|name| name == "id");
                match tasks_level {
                    Some(_)
                        if under_tasks.columns.is_empty() && (by_id || !table.rows.is_empty()) =>
                    {
                        under_tasks = table
                    }
                    Some(_) if table.columns == under_tasks.columns => {
                        under_tasks.end = table.end;
                        under_tasks.rows.append(&mut table.rows);
                        under_tasks.heads.append(&mut table.heads);
                    }
                    None if elsewhere.columns.is_empty() && by_id => elsewhere = table,
                    _ => {}
                }
            }
        }
        if under_tasks.columns.is_empty() { elsewhere } else { under_tasks }
    }

    /// The position of the column whose name starts like this.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.starts_with(name))
    }

    /// The living row of a task.
    pub fn row(&self, task: Id) -> Option<&Row> {
        self.rows.iter().find(|row| row.number == task.number() && !row.struck)
    }
}

fn task_row(milestone: Id, source: &str, line: Line) -> Option<Row> {
    let row = Row::new(line);
    let first = source[row.cells.first()?.clone()].trim();
    let name =
        first.trim_start_matches(['[', '*', '~', '`']).split([']', '*', '~', '`', ' ']).next()?;
    let id =
        milestone.resolve(name.trim_end_matches(".md")).filter(|id| id.kind() == Kind::Task)?;
    Some(Row { number: id.number(), struck: first.contains("~~"), ..row })
}
