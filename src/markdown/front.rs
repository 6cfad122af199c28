//! Front matter, read by line. Real boards hold much that is not strict YAML, such as `title: Roof: new felt`,
//! and an edit needs byte ranges, which no YAML parser here gives.

use std::ops::Range;

use super::{Splice, front_list, lines, newline, splice, trimmed};
use crate::typed::Unquoted;
use crate::{text, yaml};

/// Why a file cannot be read, and where.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flaw {
    pub line: usize,
    pub message: String,
}

impl Flaw {
    pub fn at(source: &str, offset: usize, message: impl Into<String>) -> Self {
        Self { line: text::line_at(source, offset), message: message.into() }
    }
}

/// The block between two `---` lines at the top of a file.
#[derive(Debug)]
pub struct Front<'a> {
    source: &'a str,
    pub entries: Vec<Entry<'a>>,
    /// Where the closing `---` starts.
    close: usize,
    /// Where the text after the block starts.
    pub body: usize,
}

/// One key with its value, which may span lines.
#[derive(Debug, Clone)]
pub struct Entry<'a> {
    pub(super) source: &'a str,
    pub key: &'a str,
    /// Its whole lines.
    pub lines: Range<usize>,
    /// From after the colon to the end of its last line.
    pub(super) rest: Range<usize>,
}

/// The spelling that keys are compared in: `Depends-On` and `dependsOn` are `dependson`.
pub fn folded(key: &str) -> impl Iterator<Item = u8> + Clone {
    key.bytes()
        .filter(|byte| !matches!(byte, b'_' | b'-' | b' '))
        .map(|byte| byte.to_ascii_lowercase())
}

impl<'a> Front<'a> {
    /// `None` if the file has no front matter.
    pub fn parse(source: &'a str) -> Result<Option<Self>, Flaw> {
        let mut lines = lines(source, 0).filter(|line| !line.text.trim_ascii().is_empty());
        let Some(opening) = lines.next().filter(|line| line.text.trim_ascii_end() == "---") else {
            return Ok(None);
        };
        let (mut entries, mut key_indent) = (Vec::<Entry>::with_capacity(8), None);
        for line in lines {
            let content = line.text.trim_ascii();
            if matches!(line.text.trim_ascii_end(), "---" | "...") {
                let front = Self { source, entries, close: line.start, body: line.next };
                return front.validated(opening.start).map(Some);
            }
            if content.starts_with('#') && key_indent.is_none_or(|indent| line.indent() <= indent) {
                continue;
            }
            let nested = line.indent() > *key_indent.get_or_insert(line.indent());
            match (key_of(content).filter(|_| !nested), entries.last_mut()) {
                (Some(key), _) => {
                    let rest = line.start + line.indent() + key.len() + 1..line.end();
                    entries.push(Entry {
                        source,
                        key: key.trim_end().trim_matches(['"', '\'']),
                        lines: line.start..line.next,
                        rest,
                    });
                }
                (None, Some(entry)) if nested || entry.continues_with(content) => {
                    (entry.lines.end, entry.rest.end) = (line.next, line.end());
                }
                _ if content.starts_with("<<<<<<<") => {
                    return Err(Flaw::at(
                        source,
                        line.start,
                        "it holds an unresolved merge conflict",
                    ));
                }
                _ => {
                    return Err(Flaw::at(
                        source,
                        line.start,
                        "this line is not `key: value`, or the closing `---` is missing",
                    ));
                }
            }
        }
        Err(Flaw::at(source, opening.start, "the front matter has no closing `---`"))
    }

    fn validated(self, start: usize) -> Result<Self, Flaw> {
        const MAX_KEYS: usize = 256;
        let flaw = |offset, message| Err(Flaw::at(self.source, offset, message));
        if self.entries.len() > MAX_KEYS {
            return flaw(start, format!("the front matter has more than {MAX_KEYS} keys"));
        }
        for (index, entry) in self.entries.iter().enumerate() {
            if self.entries[..index].iter().any(|earlier| earlier.is(entry.key)) {
                return flaw(entry.lines.start, format!("`{}` is given twice", entry.key));
            }
        }
        // A title is text whatever it holds.
        let values = self
            .entries
            .iter()
            .find(|entry| entry.is("title"))
            .map_or(start, |title| title.lines.end);
        let before = self
            .entries
            .iter()
            .take_while(|entry| !entry.is("title"))
            .last()
            .map_or(start, |entry| entry.lines.end);
        match yaml::within_limits(&self.source[start..before], yaml::MAX_DEPTH)
            .and(yaml::within_limits(&self.source[values..self.close], yaml::MAX_DEPTH))
        {
            Ok(()) => Ok(self),
            Err(reason) => flaw(start, reason),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Entry<'a>> {
        self.entries.iter().find(|entry| entry.is(key))
    }

    fn append(&self, key: &str, value: &str) -> Splice {
        let gap = if value.starts_with('\n') { "" } else { " " };
        let first =
            self.entries.first().and_then(|entry| lines(self.source, entry.lines.start).next());
        let indent = first.map_or("", |line| &line.text[..line.indent()]);
        let value = value.replace('\n', &format!("\n{indent}"));
        let entry = format!("{indent}{key}:{gap}{value}\n");
        Splice::insert(self.close, super::with_newlines_of(self.source, &entry))
    }
}

fn key_of(content: &str) -> Option<&str> {
    let (key, _) = content.split_once(':')?;
    let name = key.trim_matches(['"', '\'']);
    let wordy = name.chars().all(|c| c.is_alphanumeric() || "_-. /$".contains(c));
    // The colon of `"a: b"` lies within a value.
    let in_quotes = closing_quote(content).is_some_and(|end| end > key.len());
    (wordy && !in_quotes && !name.is_empty() && !name.starts_with('-')).then_some(key)
}

impl Entry<'_> {
    pub fn is(&self, key: &str) -> bool {
        folded(self.key).eq(folded(key))
    }

    pub fn flaw(&self, message: impl Into<String>) -> Flaw {
        Flaw::at(self.source, self.lines.start, message)
    }

    pub(super) fn is_in_margin(&self) -> bool {
        !self.source[self.lines.clone()].starts_with([' ', '\t'])
    }

    /// Whether a line that is not indented still belongs to this value, as the items of a list may.
    fn continues_with(&self, content: &str) -> bool {
        let so_far = self.source[self.rest.clone()].trim_ascii();
        content.starts_with("- ")
            || content.starts_with(['[', ']'])
            || (so_far.starts_with('[') && !so_far.ends_with(']'))
    }

    /// The value as written, from its first character to the end of its last line.
    pub(super) fn written(&self) -> Range<usize> {
        let mut range = trimmed(self.source, self.rest.clone());
        while !self.is("title") && self.source[range.clone()].starts_with('#') {
            let comment = self.source[range.clone()].find('\n').unwrap_or(range.len());
            range = trimmed(self.source, range.start + comment..range.end);
        }
        range
    }

    /// The bytes of a single value, without the comment after it. A title runs to the end of its line.
    fn token(&self) -> Range<usize> {
        let written = self.written();
        let text = &self.source[written.clone()];
        let length = if self.is("title") && quoted_length(text).is_none() {
            text.len()
        } else {
            token_length(text)
        };
        written.start..written.start + length
    }

    fn single(&self) -> Result<Range<usize>, Flaw> {
        let token = self.token();
        self.must_end(token.end..self.rest.end).map(|()| token)
    }

    /// Refuses a value that goes on below its comment, which would otherwise be read short.
    /// `gap` is all between it and the next value.
    pub(super) fn must_end(&self, gap: Range<usize>) -> Result<(), Flaw> {
        let below = self.source.get(gap).unwrap_or_default().lines().skip(1);
        let mut below = below.map(|line| line.trim().trim_start_matches('-').trim_start());
        if below.all(|line| line.is_empty() || line.starts_with('#')) {
            return Ok(());
        }
        Err(self.flaw(format!(
            "`{}` goes on below a comment; move the comment, or put the value in quotes",
            self.key
        )))
    }

    /// The value as one text; `None` if it is empty.
    pub fn text(&self) -> Result<Option<String>, Flaw> {
        let token = &self.source[self.single()?];
        match decode(token) {
            _ if matches!(token, "" | "~" | "null") && !self.is("title") => Ok(None),
            Ok(value) => Ok(Some(value).filter(|value| !value.is_empty())),
            Err(_) if self.is("title") => Ok(Some(token.to_owned())),
            Err(reason) => Err(self.flaw(format!("`{}` is not readable: {reason}", self.key))),
        }
    }

    /// The value as a list. A single value is a list of one.
    pub fn list(&self) -> Result<Vec<String>, Flaw> {
        let Some(items) = front_list::items(self)? else {
            return Ok(self.text()?.into_iter().collect());
        };
        let decoded = items.into_iter().map(|item| decode(&self.source[item]));
        decoded
            .collect::<Result<_, _>>()
            .map_err(|reason| self.flaw(format!("`{}` is not readable: {reason}", self.key)))
    }

    /// The value, or the items of its list, that stand without quotes and are no block of text.
    pub(crate) fn unquoted(&self) -> Vec<Unquoted<'_>> {
        let (ranges, in_list) = match front_list::items(self) {
            Ok(Some(items)) => (items, true),
            _ => (vec![self.token()], false),
        };
        let values = ranges.into_iter().map(|range| &self.source[range]);
        let plain = values.filter(|written| !written.is_empty() && !is_quoted(written));
        plain.map(|written| Unquoted { written, in_list }).collect()
    }

    /// Whether there is a value on the key's own line.
    pub fn starts_beside_key(&self) -> bool {
        !self.source[self.rest.start..self.written().start].contains('\n')
    }

    /// What looks like a key on the value's further lines, outside quotes and blocks of text.
    pub fn nested_keys(&self) -> Vec<&str> {
        let rest = &self.source[self.rest.clone()];
        if !rest.contains('\n') {
            return Vec::new();
        }
        let values = front_list::items(self).ok().flatten().unwrap_or_else(|| vec![self.token()]);
        let is_text = |offset: usize| {
            let value = values.get(values.partition_point(|value| value.end <= offset));
            value.is_some_and(|it| it.start <= offset && looks_quoted(&self.source[it.clone()]))
        };
        let below = lines(&self.source[..self.rest.end], self.rest.start).skip(1);
        let keys = below.filter(|line| !is_text(line.start + line.indent())).filter_map(|line| {
            let content = line.text.trim_ascii();
            let key = key_of(content)?;
            content[key.len() + 1..].chars().next().is_none_or(char::is_whitespace).then_some(key)
        });
        keys.collect()
    }

    /// Puts new YAML in place of the value, and keeps the comment after it.
    pub(super) fn replace(&self, old: Range<usize>, new: &str) -> Splice {
        if old.is_empty() || old.start == self.rest.start {
            let end = if old.is_empty() { self.rest.start } else { old.end };
            return Splice::replace(self.rest.start..end, format!(" {new}"));
        }
        // A list may stand below its key without an indent, but no other value.
        let before = &self.source[self.lines.start..old.start];
        let key_indent = before.len() - before.trim_ascii_start().len();
        let indent = before
            .rsplit_once('\n')
            .map(|(_, indent)| indent.len())
            .filter(|indent| *indent <= key_indent);
        Splice::replace(old, " ".repeat(indent.map_or(0, |indent| key_indent + 2 - indent)) + new)
    }
}

/// The length of a quoted value, if it is one and nothing but a comment follows.
fn quoted_length(text: &str) -> Option<usize> {
    let length = closing_quote(text)?;
    let after = &text[length..];
    (after.is_empty()
        || (after.starts_with(char::is_whitespace) && after.trim_start().starts_with('#')))
    .then_some(length)
}

/// The offset after the quote that closes the one that `text` starts with.
pub(super) fn closing_quote(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let quote = *bytes.first().filter(|byte| matches!(byte, b'"' | b'\''))?;
    let mut at = 1;
    loop {
        match (*bytes.get(at)?, quote) {
            (b'\\', b'"') => at += 2,
            (b'\'', b'\'') if bytes.get(at + 1) == Some(&b'\'') => at += 2,
            (byte, _) if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

fn is_block(text: &str) -> bool {
    let header = || text.split_once('\n').and_then(|(first, _)| first.split_whitespace().next());
    text.starts_with(['|', '>'])
        && header().is_some_and(|header| header[1..].chars().all(|c| "+-123456789".contains(c)))
}

/// Whether a value is wholly in quotes, or a block of text.
fn is_quoted(token: &str) -> bool {
    closing_quote(token) == Some(token.len()) || is_block(token)
}

/// As [`is_quoted`], by its ends alone.
fn looks_quoted(token: &str) -> bool {
    token.starts_with(['|', '>'])
        || (token.starts_with(['"', '\'']) && token.ends_with(&token[..1]))
}

/// The length of the value that `text` starts with, without any comment.
pub(super) fn token_length(text: &str) -> usize {
    if is_block(text) {
        return text.len();
    }
    quoted_length(text)
        .unwrap_or_else(|| text[..comment_start(text).unwrap_or(text.len())].trim_end().len())
}

/// Within a command, a `#` in quotes is no comment, whatever YAML says. A quote that never closes is an apostrophe.
fn comment_start(text: &str) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    memchr::memchr(b'#', bytes)?;
    loop {
        at += memchr::memchr3(b'#', b'"', b'\'', &bytes[at..])?;
        match bytes[at] {
            b'#' if text[..at].ends_with(char::is_whitespace) => return Some(at),
            b'#' => {}
            quote => at += memchr::memchr(quote, &bytes[at + 1..]).map_or(0, |length| length + 1),
        }
        at += 1;
    }
}

/// Plain values are their own text. Quotes, escapes and block scalars are left to the YAML parser.
fn decode(token: &str) -> Result<String, String> {
    if is_quoted(token) {
        let document = format!("---\nvalue: {}\n---\n", token.replace('\n', "\n "));
        let parsed =
            gray_matter::Matter::<yaml::TextValues>::new().parse::<gray_matter::Pod>(&document);
        let value = parsed
            .map_err(|cause| cause.to_string())?
            .data
            .and_then(|data| data["value"].as_string().ok());
        return Ok(value.unwrap_or_default().trim_end_matches('\n').to_owned());
    }
    if token.starts_with(['"', '\'']) && closing_quote(token).is_none() {
        return Err("its quote is never closed".into());
    }
    Ok(if token.contains('\n') {
        token.lines().map(str::trim).collect::<Vec<_>>().join(" ")
    } else {
        token.to_owned()
    })
}

fn edit(
    source: &str,
    change: impl Fn(&Front) -> Result<Vec<Splice>, Flaw>,
) -> Result<String, Flaw> {
    match Front::parse(source)? {
        Some(front) => Ok(splice(source, change(&front)?)),
        None => {
            let (at, newline) = (source.len() - text::without_bom(source).len(), newline(source));
            edit(
                &splice(source, [Splice::insert(at, format!("---{newline}---{newline}{newline}"))]),
                change,
            )
        }
    }
}

/// Sets a key to one text, in the quotes that it had. Front matter and key are added if they are missing.
pub fn set(source: &str, key: &str, value: &str) -> Result<String, Flaw> {
    edit(source, |front| {
        let Some(entry) = front.get(key) else {
            return Ok(vec![front.append(key, &yaml::scalar(value, false))]);
        };
        if entry.text().is_ok_and(|old| old.as_deref() == Some(value)) {
            return Ok(Vec::new());
        }
        let old = entry.single()?;
        Ok(vec![entry.replace(old.clone(), &quoted_like(&front.source[old], value, false))])
    })
}

pub(super) fn quoted_like(old: &str, value: &str, in_brackets: bool) -> String {
    let double = yaml::double_quoted(value);
    match old.chars().next() {
        Some('"') => yaml::quoted(value),
        // These quotes were for the sake of the old value, not a habit.
        Some('\'') if old.contains('"') => yaml::scalar(value, in_brackets),
        Some('\'') if !double.replace("\\\"", "").contains('\\') => {
            format!("'{}'", value.replace('\'', "''"))
        }
        _ => yaml::scalar(value, in_brackets),
    }
}

/// A key's list as it is spelt; empty if there is no such key.
pub fn list(source: &str, key: &str) -> Result<Vec<String>, Flaw> {
    Front::parse(source)?
        .and_then(|front| front.get(key).map(Entry::list))
        .unwrap_or(Ok(Vec::new()))
}

/// A key with a list, laid out as prettier would, without a last line break.
pub fn list_entry(key: &str, values: &[String]) -> String {
    let list = front_list::new_list(key, values);
    format!("{key}:{}{list}", if list.starts_with('\n') { "" } else { " " })
}

/// Sets a key to a list, in the layout that it had.
pub fn set_list(source: &str, key: &str, values: &[String]) -> Result<String, Flaw> {
    edit(source, |front| match front.get(key) {
        Some(entry) if entry.list()? == values => Ok(Vec::new()),
        Some(entry) => front_list::rewrite(entry, entry.token(), values),
        None => Ok(vec![front.append(key, &front_list::new_list(key, values))]),
    })
}

pub fn remove(source: &str, key: &str) -> Result<String, Flaw> {
    let entry =
        Front::parse(source)?.and_then(|front| front.get(key).map(|entry| entry.lines.clone()));
    Ok(splice(source, entry.map(|lines| Splice::replace(lines, ""))))
}
