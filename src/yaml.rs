//! The only module that knows which YAML library is in use.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::text;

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
    serde_yaml::from_str(source).map_err(|cause| explain(&cause.to_string(), code))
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
    if plain { value.to_owned() } else { double_quoted(value) }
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
