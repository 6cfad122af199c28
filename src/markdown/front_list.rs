//! Lists in front matter: in brackets, on one line or many, or with dashes.

use std::ops::Range;

use similar::{Algorithm, DiffTag};

use super::columns::width;
use super::front::{Entry, Flaw, closing_quote, quoted_like, token_length};
use super::{Splice, lines, newline, trimmed, with_newlines_of};
use crate::yaml;

/// The most characters between two quotes within an item that has none around it.
const MAX_QUOTE: usize = 1000;

/// The bytes of each item, or `None` if the value is no list.
pub(super) fn items(entry: &Entry) -> Result<Option<Vec<Range<usize>>>, Flaw> {
    let written = entry.written();
    let text = &entry.source[written.clone()];
    if text.starts_with('[') {
        in_brackets(entry).map(|(items, _)| Some(items))
    } else if text.starts_with("- ") {
        let items = dashed(entry.source, written);
        let ends = items.iter().skip(1).map(|next| next.start).chain([entry.rest.end]);
        for (item, end) in items.iter().zip(ends) {
            entry.must_end(item.end..end)?;
        }
        Ok(Some(items))
    } else {
        Ok(None)
    }
}

/// The items, and the offset after the closing bracket.
fn in_brackets(entry: &Entry) -> Result<(Vec<Range<usize>>, usize), Flaw> {
    let written = entry.written();
    let source = &entry.source[..written.end];
    let bytes = source.as_bytes();
    let line_end =
        |from: usize| source[from..].find('\n').map_or(source.len(), |length| from + length);
    let (mut items, mut item, mut depth, mut at) =
        (Vec::new(), None::<Range<usize>>, 0_usize, written.start + 1);
    while let Some(&byte) = bytes.get(at) {
        let after_space = bytes[at - 1].is_ascii_whitespace();
        let mut next = at + 1;
        match byte {
            b']' if depth == 0 => {
                items.extend(item);
                if source[next..]
                    .lines()
                    .map(str::trim)
                    .any(|line| !line.is_empty() && !line.starts_with('#'))
                {
                    return Err(entry.flaw(format!(
                        "text follows the `]` of `{}`; put the value in quotes",
                        entry.key
                    )));
                }
                return Ok((items, next));
            }
            b',' if depth == 0 => items.extend(item.take()),
            b'#' if after_space => next = line_end(at),
            byte if byte.is_ascii_whitespace() => {}
            _ => {
                match byte {
                    b'"' | b'\'' if item.is_none() => {
                        next = closing_quote(&source[at..]).map_or(next, |length| at + length)
                    }
                    // A comma within a command's quotes separates nothing.
                    _ if let Some(length) = quoted_part(source, at) => next = at + length,
                    b'[' | b'{' => depth += 1,
                    b']' | b'}' => depth = depth.saturating_sub(1),
                    _ => {}
                }
                item = Some(item.map_or(at, |item| item.start)..next);
            }
        }
        at = next;
    }
    Err(entry.flaw(format!("the list `{}` has no closing `]`", entry.key)))
}

/// The length of the quoted part of a command that starts at `at`. An apostrophe within a word opens none.
fn quoted_part(source: &str, at: usize) -> Option<usize> {
    let (before, rest) = source.split_at_checked(at)?;
    let open = rest.chars().next().filter(|_| !before.ends_with('\\'))?;
    let close = match open {
        '\'' if before.ends_with(char::is_alphanumeric) => return None,
        '"' | '\'' | '`' => open,
        '“' => '”',
        '‘' => '’',
        _ => return None,
    };
    // The search is cut short, so that a list of many open quotes is still read in linear time.
    let (at, _) = rest.char_indices().skip(1).take(MAX_QUOTE).find(|(_, c)| *c == close)?;
    Some(at + close.len_utf8())
}

fn line_start(source: &str, offset: usize) -> usize {
    source[..offset].rfind('\n').map_or(0, |at| at + 1)
}

fn dashed(source: &str, written: Range<usize>) -> Vec<Range<usize>> {
    let indent = written.start - line_start(source, written.start);
    let later = lines(&source[..written.end], written.start).skip(1);
    let dashes =
        later.filter(|line| line.indent() <= indent && line.text.trim_start().starts_with('-'));
    let starts: Vec<usize> =
        [written.start].into_iter().chain(dashes.map(|line| line.start + line.indent())).collect();
    let ends = starts.iter().skip(1).chain([&written.end]);
    let items = starts.iter().zip(ends).map(|(&dash, &end)| trimmed(source, dash + 1..end));
    items
        .map(|item| item.start..item.start + token_length(&source[item]))
        .filter(|item| !item.is_empty())
        .collect()
}

fn bracketed(values: &[String]) -> String {
    format!("[{}]", spelt(values).join(", "))
}

fn spelt(values: &[String]) -> Vec<String> {
    values.iter().map(|value| yaml::scalar(value, true)).collect()
}

/// The value for a key that had no list.
pub(super) fn new_list(key: &str, values: &[String]) -> String {
    laid_out(key, &spelt(values), false).trim_start_matches(' ').to_owned()
}

/// What follows a key's colon, as prettier lays a list out: beside the key, below it, or one item a line.
fn laid_out(key: &str, items: &[String], has_comment: bool) -> String {
    const LINE_WIDTH: usize = 80;
    let one_line = format!("[{}]", items.join(", "));
    if width(key) + 2 + width(&one_line) <= LINE_WIDTH || items.is_empty() {
        return format!(" {one_line}");
    }
    if 2 + width(&one_line) <= LINE_WIDTH && !has_comment {
        return format!("\n  {one_line}");
    }
    let lines: String = items.iter().map(|item| format!("    {item},\n")).collect();
    format!("{}[\n{lines}  ]", if has_comment { " " } else { "\n  " })
}

/// The splices that turn a list into `new`. Items that stay keep their spelling, and comments stay.
pub(super) fn rewrite(
    entry: &Entry,
    single: Range<usize>,
    new: &[String],
) -> Result<Vec<Splice>, Flaw> {
    let Some(items) = items(entry)? else {
        let has_comment = single.end < entry.written().end;
        let list = laid_out(entry.key, &spelt(new), has_comment);
        if list.contains('\n') && entry.is_in_margin() && !single.is_empty() {
            let list = with_newlines_of(entry.source, &list);
            return Ok(vec![Splice::replace(entry.rest.start..single.end, list)]);
        }
        return Ok(vec![entry.replace(single, &bracketed(new))]);
    };
    let (source, old, written) = (entry.source, entry.list()?, entry.written());
    let close =
        if source[written.clone()].starts_with('[') { Some(in_brackets(entry)?.1) } else { None };
    let spell = |value: &String| match old
        .iter()
        .position(|kept| kept == value)
        .and_then(|index| items.get(index))
    {
        Some(item) => source[item.clone()].to_owned(),
        None => quoted_like(
            items.first().map_or("", |item| &source[item.clone()]),
            value,
            close.is_some(),
        ),
    };
    // A list in prettier's layout stays in it, whatever its new length.
    if let Some(close) = close.filter(|_| entry.is_in_margin()) {
        let has_comment = close < written.end;
        let layout =
            |items: &[String]| with_newlines_of(source, &laid_out(entry.key, items, has_comment));
        let old_items: Vec<String> =
            items.iter().map(|item| source[item.clone()].to_owned()).collect();
        if source[entry.rest.start..close] == layout(&old_items) {
            let new_items: Vec<String> = new.iter().map(spell).collect();
            return Ok(vec![Splice::replace(entry.rest.start..close, layout(&new_items))]);
        }
    }
    let own_line = |item: &Range<usize>| {
        source[line_start(source, item.start)..item.start].trim().is_empty()
            && close.is_some_and(|close| source[item.end..close].contains('\n'))
    };
    let Some((first, last)) = items.first().zip(items.last()) else {
        return Ok(vec![
            entry.replace(written.start..close.unwrap_or(written.end), &bracketed(new)),
        ]);
    };
    // In `key: - a`, the item has no line of its own that others could copy.
    if close.is_none() && line_start(source, written.start) == entry.lines.start {
        return Ok(vec![entry.replace(written.start..last.end, &bracketed(new))]);
    }
    if close.is_some() && !items.iter().all(own_line) {
        return Ok(vec![Splice::replace(
            first.start..last.end,
            new.iter().map(spell).collect::<Vec<_>>().join(", "),
        )]);
    }

    let prefix = &source[line_start(source, first.start)..first.start];
    let comma = if close.is_some() { "," } else { "" };
    let rest_of_line = |item: &Range<usize>| {
        lines(source, item.end).next().map_or((item.end, ""), |line| (line.next, line.text))
    };
    let mut splices = Vec::new();
    if close.is_none() && new.is_empty() {
        splices.push(Splice::insert(entry.rest.start, " []"));
    }
    for operation in similar::capture_diff_slices(Algorithm::Myers, &old, new) {
        let (tag, gone, added) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        let mut added = new[added].iter();
        for item in &items[gone.clone()] {
            let (next, rest) = rest_of_line(item);
            let start = line_start(source, item.start);
            splices.push(match (added.next(), rest.find('#')) {
                (Some(value), _) => Splice::replace(item.clone(), spell(value)),
                (None, Some(comment)) => Splice::replace(
                    start + prefix.len() - prefix.trim_start().len()..item.end + comment,
                    "",
                ),
                (None, None) => Splice::replace(start..next, ""),
            });
        }
        let at =
            items.get(gone.end).map_or(rest_of_line(last).0, |item| line_start(source, item.start));
        if added.len() > 0
            && gone.end == items.len()
            && !rest_of_line(last).1.trim_start().starts_with(comma)
        {
            splices.push(Splice::insert(last.end, comma));
        }
        splices.extend(added.map(|value| {
            Splice::insert(at, format!("{prefix}{}{comma}{}", spell(value), newline(source)))
        }));
    }
    Ok(splices)
}
