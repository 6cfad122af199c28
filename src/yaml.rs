//! The only module that knows which YAML library is in use.

use std::collections::HashSet;

use saphyr_parser::{Event, Parser, ScalarStyle, Span};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::text;
use crate::typed::{self, Unquoted};

/// The deepest nesting of brackets in front matter.
pub const MAX_DEPTH: usize = 64;
/// The deepest nesting in a whole document, which the parser itself enforces.
const PARSER_DEPTH: usize = 128;
/// What is refused before it gets there. It is far more, since a text may quote code with unclosed brackets.
const MAX_OPEN_BRACKETS: usize = 2000;
/// The most aliases in one document.
pub const MAX_ALIASES: usize = 64;

/// Reads a YAML or JSON document. A failure gets `code`, and names the nearest key if one is unknown.
pub fn parse<T: DeserializeOwned>(source: &str, code: &'static str) -> Result<T> {
    let source = text::without_bom(source);
    within_limits(source, MAX_OPEN_BRACKETS).map_err(|reason| Error::input(code, reason))?;
    serde_yaml::from_str(source).map_err(|cause| {
        let line = cause.location().map_or(0, |location| location.line());
        let text = source.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let indent = &text[..text.len() - text.trim_start().len()];
        if indent.contains(|c| c != ' ') {
            return Error::input(code, format!("indent with spaces, not tabs, at line {line}"))
                .hint("YAML takes only plain spaces at the start of a line");
        }
        // Such a line may also be part of a text, in a document whose fault is an unknown key.
        let is_yaml = || serde_yaml::from_str::<serde_yaml::Mapping>(source).is_ok();
        pasted_line(source, code)
            .filter(|_| !is_yaml())
            .unwrap_or_else(|| explain(&cause.to_string(), code))
    })
}

/// Names what came along with pasted text. The parser would complain of some later line.
fn pasted_line(source: &str, code: &'static str) -> Option<Error> {
    source.lines().zip(1..).find_map(|(line, number)| {
        let content = line.trim_start();
        let after_key = content.split_once(':').map_or("", |(_, value)| value);
        let (what, hint) = if line.starts_with("```") {
            ("a Markdown code fence", "remove the lines with ```")
        } else if content.starts_with("// ") {
            ("a `//` comment", "remove it; a comment starts with #")
        } else if content.starts_with("-\u{a0}") || after_key.starts_with('\u{a0}') {
            ("a no-break space", "type a plain space in its place")
        } else {
            return None;
        };
        Some(Error::input(code, format!("there is {what} at line {number}")).hint(hint))
    })
}

/// The keys of a document whose values guard something.
pub(crate) struct Guards {
    pub commands: &'static [&'static str],
    /// The keys of `commands` that never hold a list, so that a comma in one is no slip.
    pub single: &'static [&'static str],
    pub globs: &'static [&'static str],
}

/// A mapping or a list that is being read.
#[derive(Default)]
struct Level {
    is_list: bool,
    keys: HashSet<String>,
    /// The key whose value comes next; for a list, the key that it is the value of.
    key: Option<String>,
}

/// Refuses what is valid YAML but hardly what its author meant: a key that is given twice, and
/// commands or globs that YAML would join, cut or change. Bad syntax is left to [`parse`].
pub(crate) fn refuse_slips(source: &str, guards: &Guards, code: &'static str) -> Result<()> {
    let source = text::without_bom(source);
    within_limits(source, MAX_OPEN_BRACKETS).map_err(|reason| Error::input(code, reason))?;
    slips(source, guards, code).into_iter().next().map_or(Ok(()), |(_, error)| Err(error))
}

/// As [`print`], with quotes around each value that [`refuse_slips`] would take for a slip.
pub(crate) fn print_guarded(value: &impl Serialize, guards: &Guards) -> Result<String> {
    let printed = print(value)?;
    let mut lines: Vec<String> = printed.split('\n').map(String::from).collect();
    for (span, _) in slips(&printed, guards, "bad-value") {
        // A value that is printed without quotes is the rest of its line.
        if let Some(line) = lines.get_mut(span.start.line().saturating_sub(1))
            && let Some((at, _)) = line.char_indices().nth(span.start.col())
        {
            *line = format!("{}{}", &line[..at], quoted(&line[at..]));
        }
    }
    Ok(lines.join("\n"))
}

fn slips(source: &str, guards: &Guards, code: &'static str) -> Vec<(Span, Error)> {
    let mut found = Vec::new();
    let lines: Vec<&str> = source.lines().collect();
    let mut levels: Vec<Level> = Vec::new();
    for (event, span) in Parser::new_from_str(source).map_while(|event| event.ok()) {
        let refuse = |key: &str, complaint: &str| {
            Error::input(code, format!("`{key}` at line {} {complaint}", span.start.line()))
        };
        match (event, levels.last_mut()) {
            (Event::MappingEnd | Event::SequenceEnd, _) => _ = levels.pop(),
            (start @ (Event::MappingStart(..) | Event::SequenceStart(..)), level) => {
                let is_list = matches!(start, Event::SequenceStart(..));
                let key = level.and_then(Level::key_of_value).filter(|_| is_list);
                levels.push(Level { is_list, key, ..Level::default() });
            }
            (Event::Scalar(key, ..), Some(level)) if !level.is_list && level.key.is_none() => {
                if !level.keys.insert(key.to_string()) {
                    let hint = "put all its values under one key; YAML would keep only the last";
                    found.push((span, refuse(&key, "is given twice").hint(hint)));
                }
                level.key = Some(key.into_owned());
            }
            (Event::Scalar(value, style, _, tag), Some(level)) => {
                let key = level.key_of_value().unwrap_or_default();
                if style != ScalarStyle::Plain {
                    continue;
                }
                let written = match span.end.line() > span.start.line() {
                    true => written(&lines, span),
                    false => value.to_string(),
                };
                let in_list = level.is_list || guards.single.contains(&key.as_str());
                let unquoted = Unquoted { written: &written, in_list };
                let is_negated = tag.is_some_and(|tag| !tag.is_yaml_core_schema());
                if let Some(slip) = guards.slip(&key, unquoted, is_negated) {
                    found.push((span, refuse(&key, &slip).hint("correct it there")));
                }
            }
            (Event::Alias(_), Some(level)) => _ = level.key_of_value(),
            _ => {}
        }
    }
    found
}

impl Level {
    /// The key that the next value belongs to. In a mapping, another key follows that value.
    fn key_of_value(&mut self) -> Option<String> {
        if self.is_list { self.key.clone() } else { self.key.take() }
    }
}

impl Guards {
    fn slip(&self, key: &str, value: Unquoted, is_negated: bool) -> Option<String> {
        let is_command = self.commands.contains(&key);
        if !is_command && !self.globs.contains(&key) {
            None
        } else if is_negated {
            Some("starts with `!`, which YAML would drop; put the value in quotes".into())
        } else if !is_command {
            value.glob_slip()
        } else if typed::has_open_quote(value.written) {
            Some("leaves a quote open; if YAML cut the command at a `,` or a ` #`, put all of it in quotes".into())
        } else {
            value.command_slip()
        }
    }
}

/// The text of a value that spans lines, with its line breaks.
fn written(lines: &[&str], span: Span) -> String {
    let mut parts = Vec::new();
    for number in span.start.line()..=span.end.line() {
        let line = lines.get(number.saturating_sub(1)).copied().unwrap_or_default();
        let start = if number == span.start.line() { span.start.col() } else { 0 };
        let end = if number == span.end.line() { span.end.col() } else { usize::MAX };
        parts.push(line.chars().take(end).skip(start).collect::<String>());
    }
    parts.join("\n")
}

pub fn print(value: &impl Serialize) -> Result<String> {
    serde_yaml::to_string(value).map_err(|cause| Error::input("bad-value", cause))
}

/// Turns serde's complaint into an error, with a hint if a key or a word is misspelt.
pub fn explain(complaint: &str, code: &'static str) -> Error {
    let error = Error::input(code, complaint.replace("unknown field", "unknown key"));
    let Some((_, rest)) = complaint.split_once("unknown ") else {
        return error.hint(
            "correct it there; text that holds `: ` or ` #`, or starts with a symbol, needs quotes",
        );
    };
    let mut quoted = rest.split('`').skip(1).step_by(2);
    match quoted.next().and_then(|word| text::nearest(word, quoted)) {
        Some(nearest) => error.hint(format!("did you mean `{nearest}`?")),
        None => error,
    }
}

/// Refuses the shapes on which a YAML parser takes quadratic or exponential time.
pub fn within_limits(source: &str, deepest: usize) -> Result<(), String> {
    let (mut depth, mut aliases, mut anchored) = (0_usize, 0, false);
    let mut before = b' ';
    for pair in source.as_bytes().windows(2) {
        let starts_name = matches!(before, b' ' | b'[' | b'{' | b',')
            && (pair[1].is_ascii_alphanumeric() || pair[1] == b'_');
        match pair[0] {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'&' if starts_name => anchored = true,
            b'*' if starts_name && anchored => aliases += 1,
            _ => {}
        }
        if depth > deepest {
            return Err(format!(
                "YAML is nested more than {} levels deep",
                deepest.min(PARSER_DEPTH)
            ));
        }
        if aliases > MAX_ALIASES {
            return Err(format!("YAML has more than {MAX_ALIASES} aliases"));
        }
        before = pair[0];
    }
    Ok(())
}

/// Writes one line of text as a scalar that any YAML parser reads back as that text.
pub fn scalar(value: &str, in_brackets: bool) -> String {
    let word = value.to_ascii_lowercase();
    let keyword = matches!(
        word.as_str(),
        "y" | "n" | "yes" | "no" | "on" | "off" | "true" | "false" | "null"
    );
    let plain = (value.starts_with(char::is_alphabetic)
        || value.starts_with("./")
        || text::parse_duration(value).is_some_and(|_| {
            value.starts_with(|c: char| c.is_ascii_digit()) && value.ends_with(char::is_alphabetic)
        }))
        && !keyword
        && !value.ends_with([' ', ':'])
        && !value.contains(": ")
        && !value.contains(" #")
        && !value.contains(needs_escape)
        && !(in_brackets && value.contains([',', '[', ']', '{', '}', ':', '?', '"', '\'']));
    if plain { value.to_owned() } else { quoted(value) }
}

/// A scalar in the quotes that prettier picks: double, unless single ones spare it every escape of a quote.
pub fn quoted(value: &str) -> String {
    let is_simple = !value.contains(|c| c == '\\' || needs_escape(c));
    if is_simple && value.contains('"') {
        format!("'{}'", value.replace('\'', "''"))
    } else {
        double_quoted(value)
    }
}

pub fn double_quoted(value: &str) -> String {
    let mut quoted = String::from('"');
    for c in value.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            c if needs_escape(c) => quoted.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => quoted.push(c),
        }
    }
    quoted + "\""
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Lets gray_matter read front matter whose values are all text, so that `1.10` stays `1.10`.
pub struct TextValues;

impl gray_matter::engine::Engine for TextValues {
    fn parse(block: &str) -> gray_matter::Result<gray_matter::Pod> {
        let values: std::collections::HashMap<String, String> = serde_yaml::from_str(block)
            .map_err(|cause| gray_matter::Error::deserialize_error(&cause.to_string()))?;
        Ok(gray_matter::Pod::Hash(
            values.into_iter().map(|(key, value)| (key, gray_matter::Pod::String(value))).collect(),
        ))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn quoted_code_is_no_nesting_and_real_nesting_is_refused() {
        let quotes = "- 'fn main() {'\n".repeat(200);
        assert_eq!(super::parse::<Vec<String>>(&quotes, "bad-proposal").unwrap().len(), 200);
        for depth in [200, 1_000_000] {
            let nested = "[".repeat(depth) + &"]".repeat(depth);
            assert_eq!(
                super::parse::<serde_json::Value>(&nested, "bad-proposal").unwrap_err().code,
                "bad-proposal"
            );
        }
    }
}
