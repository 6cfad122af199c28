//! Tables whose columns are padded to one width, as prettier pads them.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use unicode_width::UnicodeWidthChar;

use super::{Line, Splice, newline, prose_lines, splice};

/// What stands between the pipes of a row, padding included. Text after the last pipe is a cell too.
pub fn cells(line: Line) -> Vec<Range<usize>> {
    let bytes = line.text.as_bytes();
    let pipes = memchr::memchr_iter(b'|', bytes).filter(|&at| at == 0 || bytes[at - 1] != b'\\');
    let (mut cells, mut start) = (Vec::with_capacity(6), 0);
    for end in pipes.chain([bytes.len()]) {
        let outside_the_pipes = start == 0 || end == bytes.len();
        if !(outside_the_pipes && line.text[start..end].trim_ascii().is_empty()) {
            cells.push(line.start + start..line.start + end);
        }
        start = end + 1;
    }
    cells
}

/// Whether a line is the one of dashes below a table's header.
pub fn is_table_rule(line: &str) -> bool {
    line.contains('-') && line.bytes().all(|byte| b"|-: \t".contains(&byte))
}

/// A table in a file.
struct Grid<'a> {
    /// Without the last line ending.
    range: Range<usize>,
    /// The header, the rule and the rows, with each cell trimmed.
    rows: Vec<Vec<&'a str>>,
}

fn grids(source: &str) -> Vec<Grid<'_>> {
    let row = |line| cells(line).into_iter().map(|cell| source[cell].trim_ascii()).collect();
    let mut grids = Vec::new();
    let mut lines = prose_lines(source, 0).peekable();
    while let Some(header) = lines.next() {
        if !header.text.starts_with('|') || !lines.peek().is_some_and(|it| is_table_rule(it.text)) {
            continue;
        }
        let mut grid = Grid { range: header.start..header.end(), rows: vec![row(header)] };
        let mut next = header.next;
        while let Some(line) = lines.next_if(|it| it.start == next && it.text.starts_with('|')) {
            grid.rows.push(row(line));
            grid.range.end = line.end();
            next = line.next;
        }
        grids.extend(Some(grid).filter(|grid| grid.rows.len() >= 2));
    }
    grids
}

/// Pads again each table of `edited` that was padded in `before`. Other tables keep every byte.
///
/// A new table is padded if its header is.
pub fn repadded(before: &str, edited: &str) -> String {
    let is_padded = |source: &str, range: Range<usize>, rows: &[Vec<&str>]| {
        source[range].lines().take(rows.len()).eq(padded(rows).iter().map(String::as_str))
    };
    // Tables with one header are matched in their order.
    let mut earlier = HashMap::<&[&str], VecDeque<bool>>::new();
    let old_grids = grids(before);
    for old in &old_grids {
        let was_padded = is_padded(before, old.range.clone(), &old.rows);
        earlier.entry(&old.rows[0]).or_default().push_back(was_padded);
    }
    let mut splices = Vec::new();
    let new_grids = grids(edited);
    for grid in &new_grids {
        let was_padded = match earlier.get_mut(&grid.rows[0][..]).and_then(VecDeque::pop_front) {
            Some(was_padded) => was_padded,
            None => is_padded(edited, grid.range.clone(), &grid.rows[..2]),
        };
        if was_padded {
            splices.push(Splice::replace(
                grid.range.clone(),
                padded(&grid.rows).join(newline(edited)),
            ));
        }
    }
    splice(edited, splices)
}

/// The lines of a table, of which the second row is the rule.
pub fn padded(rows: &[Vec<impl AsRef<str>>]) -> Vec<String> {
    let mut widths = Vec::new();
    for (_, row) in rows.iter().enumerate().filter(|(number, _)| *number != 1) {
        widths.resize(widths.len().max(row.len()), 3);
        for (widest, cell) in widths.iter_mut().zip(row) {
            *widest = width(cell.as_ref()).max(*widest);
        }
    }
    let colons = |column: usize| {
        let rule = rows.get(1).and_then(|rule| rule.get(column)).map_or("", AsRef::as_ref);
        (rule.starts_with(':'), rule.ends_with(':'))
    };
    let rule = |(column, width): (usize, &usize)| {
        let (left, right) = colons(column);
        let [left, right] = [left, right].map(|colon| if colon { ':' } else { '-' });
        format!("{left}{}{right}", "-".repeat(width - 2))
    };
    let pad = |column: usize, cell: &str| {
        let room = widths[column] - width(cell);
        let before = match colons(column) {
            (true, true) => room / 2,
            (false, true) => room,
            _ => 0,
        };
        format!("{}{cell}{}", " ".repeat(before), " ".repeat(room - before))
    };
    let line = |(number, row): (usize, &Vec<_>)| {
        let cells: Vec<String> = if number == 1 {
            widths.iter().take(rows[0].len()).enumerate().map(rule).collect()
        } else {
            row.iter().map(AsRef::as_ref).enumerate().map(|(at, cell)| pad(at, cell)).collect()
        };
        format!("| {} |", cells.join(" | "))
    };
    rows.iter().enumerate().map(line).collect()
}

/// The columns that prettier counts for a text: two for an emoji or a wide letter, none for an accent.
pub(super) fn width(text: &str) -> usize {
    static SPECIAL: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let emoji = r"[\p{Emoji}--\p{ASCII}--\p{RI}]";
        let ending = r"[\p{EMod}\x{FE0F}\x{E0020}-\x{E007F}]";
        let joined = format!(r"\x{{200D}}{emoji}");
        let sequence = format!(r"{emoji}(?:{ending}|{joined})+|\p{{EBase}}|\p{{RI}}{{2}}");
        Regex::new(&format!(r"({sequence}|[#*0-9]\x{{FE0F}}?\x{{20E3}})|[\p{{Mn}}\p{{Me}}]")).ok()
    });
    let of_letters = |text: &str| -> usize {
        let letters = text.chars().filter(|c| !c.is_control());
        letters.map(|c| if c.width() == Some(2) { 2 } else { 1 }).sum()
    };
    if text.is_ascii() {
        return text.len();
    }
    // Most text has only Latin letters and dashes, and need not wait for the pattern to compile.
    let is_simple = text.chars().all(|c| c < '\u{300}' || ('\u{2010}'..'\u{2030}').contains(&c));
    let Some(special) = (if is_simple { &None } else { &*SPECIAL }) else {
        return of_letters(text);
    };
    let stand_in = |found: &regex::Captures| if found.get(1).is_some() { "xx" } else { "" };
    of_letters(&special.replace_all(text, stand_in))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widths_are_those_of_prettier() {
        for (text, columns) in [
            ("a — é", 5),
            ("日本語", 6),
            ("e\u{301}", 1),
            ("✔", 1),
            ("✔\u{fe0f}", 2),
            ("👨\u{200d}👩\u{200d}👧", 2),
            ("👍🏽🇩🇪1\u{fe0f}\u{20e3}", 6),
            ("नमस्ते", 4),
            ("لا", 2),
        ] {
            assert_eq!(width(text), columns, "{text}");
        }
    }

    #[test]
    fn only_a_table_that_was_padded_is_padded_again() {
        let (even, ragged) = ("|   a |\r\n| --: |\r\n", "| a |\r\n|-|\r\n");
        let before = format!("{ragged}\r\n{even}");
        let edited = format!("{ragged}| long |\r\n\r\n{even}| long |\r\n");
        let expected = format!("{ragged}| long |\r\n\r\n|    a |\r\n| ---: |\r\n| long |\r\n");
        assert_eq!(repadded(&before, &edited), expected);
        assert_eq!(repadded("", &edited), expected);
    }
}
