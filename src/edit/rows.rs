//! Keeps a milestone's table in step with its tasks, in the style of the rows that it has.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::fix::{Action, Fix, Fixer, Weight, line_after, marker_for, unmark};
use crate::board::table::{Marker, Row, Table};
use crate::board::{Dependency, Id, Item, Kind, Milestone, Status};
use crate::markdown::{self, Splice};
use crate::text;
use crate::tree::path;

const NOTHING: &str = "—";

struct Rows<'a> {
    fixer: &'a Fixer<'a>,
    milestone: &'a Milestone,
    table: &'a Table,
    source: &'a str,
    style: OnceCell<Style<'a>>,
}

/// What new text copies from the rows that are there. It is worked out only once a fix is due.
struct Style<'a> {
    /// Each column's width, if its cells are padded to one.
    widths: Vec<Option<usize>>,
    marked: Vec<(&'a Row, Marker)>,
    last_unmarked: Option<&'a Row>,
}

pub(super) fn fixes<'a>(
    fixer: &'a Fixer<'a>,
    milestone: &'a Milestone,
    before: &dyn Fn(Id) -> Option<Item>,
) -> Vec<Fix> {
    let rows = Rows {
        fixer,
        milestone,
        table: &milestone.table,
        source: &fixer.file.text,
        style: OnceCell::new(),
    };
    let mut fixes = Vec::new();
    let mut by_number = HashMap::<u32, &Row>::new();
    for row in rows.table.rows.iter().filter(|row| !row.struck) {
        fixes.extend(rows.stray(row, by_number.entry(row.number).or_insert(row)));
    }
    let mut missing = Vec::new();
    for task in milestone.tasks.iter().filter(|task| task.flaw.is_none()) {
        let Some(row) = by_number.get(&task.id.number()) else {
            missing.push(task);
            continue;
        };
        let before = before(task.id);
        fixes.extend(rows.marker(row, task));
        // Pipes in a cell's code span shift the later cells, so such a row keeps them as they are.
        if row.cells.len()
            <= rows.table.columns.len() + usize::from(row.marker(rows.source).is_some())
        {
            fixes.extend(rows.title(row, task, before.as_ref()));
            fixes.extend(rows.estimate(row, task, before.as_ref()));
            fixes.extend(rows.dependencies(row, task, before.as_ref()));
        }
    }
    fixes.extend(rows.missing(missing));
    fixes
}

impl<'a> Rows<'a> {
    fn style(&self) -> &Style<'a> {
        self.style.get_or_init(|| Style {
            widths: (0..self.table.columns.len()).map(|column| self.width(column)).collect(),
            marked: self
                .table
                .rows
                .iter()
                .filter_map(|row| Some((row, row.marker(self.source)?)))
                .collect(),
            last_unmarked: self
                .table
                .rows
                .iter()
                .rfind(|row| row.marker(self.source).is_none() && !row.struck),
        })
    }

    fn padded_to(&self, column: usize) -> Option<usize> {
        *self.style().widths.get(column)?
    }

    fn fix(
        &self,
        task: Id,
        weight: Weight,
        code: &'static str,
        message: String,
        splice: Splice,
    ) -> Fix {
        self.fixer.fix(task, weight, code, message, splice)
    }

    fn advice(
        &self,
        row: &Row,
        weight: Weight,
        code: &'static str,
        message: String,
        advice: String,
    ) -> Fix {
        let fix = self.fix(
            self.milestone.id().child(Kind::Task, row.number),
            weight,
            code,
            message,
            Splice::insert(row.line.start, ""),
        );
        Fix { action: Action::Advise(advice), ..fix }
    }

    /// A row without a file, or a second row for one task.
    fn stray(&self, row: &Row, first: &Row) -> Option<Fix> {
        let id = self.milestone.id().child(Kind::Task, row.number);
        if row != first {
            let fix = self.advice(
                row,
                Weight::Warning,
                "row-twice",
                format!("{id} has two rows"),
                "delete one of them".into(),
            );
            let same = self.source[first.line.clone()] == self.source[row.line.clone()];
            let line = self.end_before(row)..row.line.end;
            return Some(if same {
                Fix { action: Action::Splice(Splice::replace(line, "")), ..fix }
            } else {
                fix
            });
        }
        let dropped =
            || row.marker(self.source).is_some_and(|marker| marker.status == Status::Dropped);
        (self.milestone.task(id).is_none() && !dropped()).then(|| {
            let advice = format!(
                "restore the file from git, or strike the row's id through: ~~{}~~",
                id.name()
            );
            self.advice(
                row,
                Weight::Error,
                "row-without-task",
                format!("{id} has a row but no file"),
                advice,
            )
        })
    }

    /// The end of the line above a row.
    fn end_before(&self, row: &Row) -> usize {
        self.source[..row.line.start].trim_end_matches(['\r', '\n']).len()
    }

    fn marker(&self, row: &Row, task: &Item) -> Option<Fix> {
        let found = row.marker(self.source);
        let said = found.as_ref().map(|marker| marker.status);
        let unmarked = |status| matches!(status, Status::Todo | Status::InProgress);
        if said == Some(task.status) || (said.is_none() && unmarked(task.status)) {
            return None;
        }
        let splice = match (found, marker_for(task.status)) {
            (Some(marker), _) if marker.whole == marker.word => {
                self.in_cell(row, Splice::replace(marker.word, task.status.to_string()))
            }
            (Some(marker), Some(wanted)) if marker.whole.len() == marker.word.len() + 4 => {
                self.in_cell(row, Splice::replace(marker.whole, wanted))
            }
            (Some(marker), _) => self.in_cell(row, unmark(self.source, &marker)),
            (None, wanted) => self.new_marker(row, &wanted?)?,
        };
        let weight = if said.is_none() && task.status != Status::Done {
            Weight::Warning
        } else {
            Weight::Error
        };
        let message = format!(
            "{} is {}, but its row {}",
            task.id,
            task.status,
            said.map_or("does not say so".into(), |said| format!("says {said}"))
        );
        Some(self.fix(task.id, weight, "row-status", message, splice))
    }

    /// Puts a marker where the nearest marked row has its own; failing that, in a spare column or after the title.
    fn new_marker(&self, row: &Row, marker: &str) -> Option<Splice> {
        let marked = &self.style().marked;
        let above = marked
            .partition_point(|(other, _)| other.line.start < row.line.start)
            .saturating_sub(1);
        let model = marked
            .iter()
            .skip(above)
            .take(2)
            .min_by_key(|(other, _)| other.line.start.abs_diff(row.line.start));
        let (column, dash, closed) = match &model {
            Some((other, found)) => {
                let column =
                    other.cells.iter().position(|cell| cell.contains(&found.whole.start))?;
                let dashed = self.source[..found.whole.start].trim_end().ends_with('—');
                (column, if dashed { "— " } else { "" }, other.cells[column].end < other.line.end)
            }
            None => {
                let spare = self
                    .table
                    .columns
                    .iter()
                    .position(|name| matches!(name.as_str(), "" | "status" | "outcome"));
                (
                    spare.or(self.table.column("title")).unwrap_or(self.table.columns.len()),
                    "— ",
                    true,
                )
            }
        };
        let Some(cell) = row.cells.get(column) else {
            let end = markdown::trimmed(self.source, row.line.clone()).end;
            let pipe = if self.source[..end].ends_with('|') { "" } else { " |" };
            return Some(Splice::insert(
                end,
                format!("{pipe} {dash}{marker}{}", if closed { " |" } else { "" }),
            ));
        };
        let end = cell.start + self.source[cell.clone()].trim_end().len();
        Some(self.in_cell(row, Splice::insert(end, format!(" {dash}{marker}"))))
    }

    /// Widens a splice to the end of its cell, so that an aligned column stays aligned.
    fn in_cell(&self, row: &Row, splice: Splice) -> Splice {
        let Some(column) = row
            .cells
            .iter()
            .position(|cell| cell.start <= splice.range.start && splice.range.end <= cell.end)
        else {
            return splice;
        };
        let cell = &row.cells[column];
        if cell.end == row.line.end {
            return splice;
        }
        let (kept, after) = (
            &self.source[cell.start..splice.range.start],
            self.source[splice.range.end..cell.end].trim_end(),
        );
        let text = format!("{}{after}", splice.text);
        if column >= self.table.columns.len() && kept.trim().is_empty() && text.is_empty() {
            return Splice::replace(cell.start..cell.end + 1, "");
        }
        let old = &self.source[cell.clone()];
        let width = self.padded_to(column).filter(|width| old.width() >= *width).unwrap_or(0);
        let least = usize::from(old.ends_with(' '));
        let padding = " ".repeat(width.saturating_sub(kept.width() + text.width()).max(least));
        Splice::replace(splice.range.start..cell.end, text + &padding)
    }

    fn width(&self, column: usize) -> Option<usize> {
        let cell = |row: &Row| row.cells.get(column).map(|cell| &self.source[cell.clone()]);
        let width = cell(&self.table.header)?.width();
        let mut cells = [&self.table.header].into_iter().chain(&self.table.rows).filter_map(cell);
        cells.any(|cell| cell.ends_with("  ") && cell.width() == width).then_some(width)
    }

    /// What a cell says, without its padding and any marker.
    fn content(&self, row: &Row, column: &str) -> Option<Range<usize>> {
        let cell = row.cells.get(self.table.column(column)?)?.clone();
        let marker = row.marker(self.source).filter(|marker| cell.contains(&marker.whole.start));
        let end = marker.map_or(cell.end, |marker| {
            let before = self.source[cell.start..marker.whole.start].trim_end();
            cell.start + before.strip_suffix('—').unwrap_or(before).len()
        });
        Some(markdown::trimmed(self.source, cell.start..end))
    }

    fn rewrite(&self, row: &Row, content: Range<usize>, new: String) -> Splice {
        self.in_cell(row, Splice::replace(content, new))
    }

    /// Rows often paraphrase titles, so one changes only along with its task's.
    fn title(&self, row: &Row, task: &Item, before: Option<&Item>) -> Option<Fix> {
        before.filter(|before| before.title != task.title)?;
        let mut content = self.content(row, "title")?;
        let cell = &self.source[content.clone()];
        if let Some(length) =
            cell.rfind("](").filter(|_| cell.starts_with('[') && cell.ends_with(')'))
        {
            content = content.start + 1..content.start + length;
        }
        let wanted = markdown::cell(&task.title);
        (self.source[content.clone()] != wanted)
            .then(|| self.fixer.cosmetic(task.id, self.rewrite(row, content, wanted)))
    }

    fn estimate(&self, row: &Row, task: &Item, before: Option<&Item>) -> Option<Fix> {
        let content = self.content(row, "est")?;
        let (said, wanted) =
            (&self.source[content.clone()], task.facts.estimate.as_deref().unwrap_or(NOTHING));
        if said == wanted || said == markdown::cell(wanted) {
            return None;
        }
        let weight = match (text::parse_duration(said), text::parse_duration(wanted)) {
            (Some(said), Some(wanted)) if said != wanted => Weight::Error,
            _ if before.is_some_and(|before| before.facts.estimate != task.facts.estimate) => {
                Weight::Cosmetic
            }
            _ => return None,
        };
        let message = format!("{} is estimated at {wanted}, but its row says {said}", task.id);
        Some(self.fix(
            task.id,
            weight,
            "row-estimate",
            message,
            self.rewrite(row, content, markdown::cell(wanted)),
        ))
    }

    /// The cell is shorthand that may say more than the front matter, so only what an operation took away goes from it.
    fn dependencies(&self, row: &Row, task: &Item, before: Option<&Item>) -> Option<Fix> {
        let content = self.content(row, "dep")?;
        let (cell, wanted) = (&self.source[content.clone()], &task.facts.depends_on);
        let said = named_in(cell, task.id);
        let removed = |named: &Dependency| {
            !wanted.contains(named)
                && before.is_some_and(|before| before.facts.depends_on.contains(named))
        };
        let lacking = wanted.iter().find(|dependency| {
            !said.contains(dependency) && !matches!(dependency, Dependency::Unknown(_))
        });
        let edited = before.is_some_and(|before| before.facts.depends_on != *wanted);
        if !said.iter().any(removed) && (lacking.is_none() || (task.status.is_closed() && !edited))
        {
            let sibling = |named: &&Dependency| {
                named.id().is_some_and(|id| {
                    self.milestone.task(id).is_some_and(|other| !other.status.is_closed())
                })
            };
            let extra = said
                .iter()
                .filter(sibling)
                .find(|named| !wanted.contains(named))
                .filter(|_| !task.status.is_closed() && !task.is_closeout())?;
            let advice = format!(
                "only the front matter holds a task back: add it with `pmb pm set {} depends_on …`, or take it out of the row",
                task.id
            );
            return Some(self.advice(
                row,
                Weight::Warning,
                "row-depends",
                format!("the row of {} names {extra}, which is not in its depends_on", task.id),
                advice,
            ));
        }
        let words = cell.split([',', ' ']).filter(|word| {
            named_in(word, task.id).iter().any(|named| !wanted.contains(named) && !removed(named))
        });
        let spelt = self.spelt(wanted, cell.contains(&format!("{}/t", self.milestone.id())));
        let new = [spelt.as_str()].into_iter().chain(words).collect::<Vec<_>>().join(" ");
        let message = lacking.map_or_else(String::new, |lacking| {
            format!("{} depends on {lacking}, but its row does not say so", task.id)
        });
        (new != cell).then(|| {
            self.fix(
                task.id,
                Weight::Warning,
                "row-depends",
                message,
                self.rewrite(row, content, new),
            )
        })
    }

    fn spelt(&self, dependencies: &[Dependency], in_full: bool) -> String {
        let spell = |dependency: &Dependency| match dependency.id() {
            Some(id) if id.parent() == Some(self.milestone.id()) && !in_full => id.name(),
            _ => markdown::cell(&dependency.to_string()),
        };
        if dependencies.is_empty() {
            NOTHING.into()
        } else {
            text::commas(dependencies.iter().map(spell))
        }
    }

    /// New work goes before the closing tasks.
    fn missing(&self, mut tasks: Vec<&Item>) -> Vec<Fix> {
        tasks.sort_by_key(|task| (task.facts.closing.is_some(), task.is_closeout()));
        if tasks.is_empty() || self.table.columns.is_empty() {
            return Vec::from_iter(self.new_table(&tasks));
        }
        let is_closing = |row: &Row| {
            self.milestone
                .task(self.milestone.id().child(Kind::Task, row.number))
                .is_some_and(|task| task.facts.closing.is_some())
        };
        let last_work = self.table.rows.iter().rposition(|row| !is_closing(row) && !row.struck);
        let first_closing = self
            .table
            .rows
            .iter()
            .skip(last_work.map_or(0, |position| position + 1))
            .find(|row| is_closing(row));
        let fix = |task: &&Item| {
            let before = first_closing.filter(|_| task.facts.closing.is_none());
            let end = before.map_or(self.table.end, |row| self.end_before(row));
            self.fix(
                task.id,
                Weight::Error,
                "row-missing",
                format!("{} has no row", task.id),
                line_after(self.source, end, &self.new_row(task, &self.table.columns)),
            )
        };
        tasks.iter().map(fix).collect()
    }

    /// A whole table, for a README that has none.
    fn new_table(&self, tasks: &[&Item]) -> Option<Fix> {
        const COLUMNS: [&str; 4] = ["id", "title", "est", "depends_on"];
        let first = tasks.first()?;
        let mut rows = vec![COLUMNS.map(String::from).to_vec(), Vec::new()];
        for task in tasks {
            let marker =
                marker_for(task.status).map(|marker| format!(" — {marker}")).unwrap_or_default();
            let mut row = COLUMNS
                .iter()
                .enumerate()
                .map(|(at, name)| self.new_cell(task, at, name))
                .collect::<Vec<_>>();
            row[1] += &marker;
            rows.push(row);
        }
        let table = format!("\n{}\n", markdown::padded(&rows).join("\n"));
        let mut sections = self.milestone.readme.sections().into_iter();
        let (at, text) = match sections
            .find(|section| section.title.to_lowercase().starts_with("tasks"))
        {
            Some(section) => {
                let next = self.source[section.body.start..].lines().next();
                let gap = if next.is_some_and(|line| !line.trim().is_empty()) { "\n" } else { "" };
                (section.body.start, table + gap)
            }
            None => (self.source.len(), format!("\n## Tasks (in order)\n{table}")),
        };
        let text = if self.source[..at].ends_with('\n') { text } else { format!("\n{text}") };
        let splice = Splice::insert(at, markdown::with_newlines_of(self.source, &text));
        let message = format!("{} has tasks but no table", self.milestone.id());
        let has_row = |text: &str| {
            Table::parse(self.milestone.id(), text, self.fixer.file.body).row(first.id).is_some()
        };
        Some(self.fixer.if_read_back(
            self.fix(first.id, Weight::Warning, "row-missing", message, splice),
            has_row,
        ))
    }

    fn new_cell(&self, task: &Item, column: usize, name: &str) -> String {
        match name {
            _ if column == 0 => task.id.name(),
            "title" | "task" => markdown::cell(&task.title),
            _ if name.starts_with("est") => {
                task.facts.estimate.as_deref().map_or(NOTHING.into(), markdown::cell)
            }
            _ if name.starts_with("dep") => self.spelt(&task.facts.depends_on, false),
            _ => String::new(),
        }
    }

    fn new_row(&self, task: &Item, columns: &[String]) -> String {
        let model = self.style().last_unmarked;
        let cell = |(column, name): (usize, &String)| {
            let text = self.new_cell(task, column, name);
            let like = model
                .and_then(|row| row.cells.get(column))
                .map_or("", |cell| self.source[cell.clone()].trim());
            let text = if like.starts_with('[') && like.ends_with(".md)") && column < 2 {
                format!(
                    "[{text}]({}{})",
                    if like.contains("](./") { "./" } else { "" },
                    path::relative(&self.milestone.readme.path(), &task.path())
                )
            } else {
                text
            };
            let padding =
                self.padded_to(column).unwrap_or(0).saturating_sub(text.width() + 1).max(1);
            format!(" {text}{}|", " ".repeat(padding))
        };
        format!("|{}", columns.iter().enumerate().map(cell).collect::<String>())
    }
}

/// What a dependency cell names. After one full id, short ones may mean that milestone or this, so both count.
fn named_in(cell: &str, task: Id) -> Vec<Dependency> {
    let mut named = Dependency::parse_all(&cell.replace(['(', ')', '`', ';', '\\'], " "), task);
    let others: Vec<Id> = named
        .iter()
        .filter_map(|named| named.id()?.milestone())
        .filter(|other| Some(*other) != task.milestone())
        .collect();
    if let Some(other) = others.first() {
        named.extend(
            Dependency::parse_all(cell, *other).into_iter().filter(|named| named.id().is_some()),
        );
    }
    named
}
