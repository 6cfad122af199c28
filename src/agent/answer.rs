//! Finding the JSON in an agent's final message, wherever it stands.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Report, Verdict};
use crate::text;

/// How many broken objects of one message are mended. Each may cost a pass over the rest of it.
const MAX_REPAIRS: usize = 32;

/// What an agent may end its message with.
pub trait Answer: DeserializeOwned {
    /// The key that tells it from other JSON.
    const KEY: &str;
    /// Another key of it. An object with both was surely meant as the answer.
    const SECOND_KEY: &str;
}

impl Answer for Report {
    const KEY: &str = "outcome";
    const SECOND_KEY: &str = "summary";
}

impl Answer for Verdict {
    const KEY: &str = "verdict";
    const SECOND_KEY: &str = "criteria";
}

/// An object that has the key, or that breaks off after it.
struct Candidate {
    parsed: Result<Value, String>,
    /// Whether it opens a fenced `json` block.
    fenced: bool,
}

/// Reads the last answer in a fenced `json` block, or else the last one anywhere. The error is written for the agent.
pub fn answer<T: Answer>(message: &str) -> Result<T, String> {
    let (mut unfenced, mut complaint) = (None, None);
    for Candidate { parsed, fenced } in candidates(message, T::KEY).into_iter().rev() {
        let meant = parsed.as_ref().map_or(true, |value| value.get(T::SECOND_KEY).is_some());
        let read = parsed.and_then(|value| {
            T::deserialize(value)
                .map_err(|cause| format!("the report does not fit its format: {cause}"))
        });
        match read {
            Ok(answer) if fenced => return Ok(answer),
            Ok(answer) => unfenced = unfenced.or(Some(answer)),
            // What stands before it is a draft or an example.
            Err(why) if fenced && meant => return unfenced.ok_or(why),
            Err(why) => complaint = complaint.or(Some(why)),
        }
    }
    unfenced.ok_or_else(|| complaint.unwrap_or_else(|| nothing_in(message, T::KEY)))
}

/// The last object with `key`, or else whatever the last fenced `json` block or the whole message holds.
pub fn json_in(message: &str, key: &str) -> Result<Value, String> {
    let found = candidates(message, key);
    let last = found.iter().rfind(|candidate| candidate.fenced).or(found.last());
    if let Some(candidate) = last {
        return candidate.parsed.clone();
    }
    let whole = text::without_bom(message).trim().trim_matches('`').trim();
    let mut starts = message.rmatch_indices(['{', '[']).map(|(at, _)| message.split_at(at));
    let parsed = match starts.find(|(before, _)| ends_with_fence(before)) {
        Some((_, block)) => first_value(block).0,
        None if whole.starts_with(['{', '[']) => serde_json::from_str(whole),
        None => return Err(nothing_in(message, key)),
    };
    parsed.map(with_snake_case_keys).map_err(|cause| not_json(&cause))
}

fn nothing_in(message: &str, key: &str) -> String {
    let fault = match text::without_bom(message).trim() {
        "" => "is empty".to_owned(),
        _ => format!("has no JSON object with `{key}`"),
    };
    format!("the final message {fault}; end it with a fenced `json` block")
}

fn not_json(cause: &serde_json::Error) -> String {
    format!("the report is not valid JSON: {cause}")
}

/// In the order of the message. What lies within another object is that object's business.
fn candidates(message: &str, key: &str) -> Vec<Candidate> {
    let (mut found, mut read_to, mut repairs) = (Vec::new(), 0, 0);
    for (at, _) in message.match_indices('{') {
        let (before, rest) = message.split_at(at);
        if at < read_to || !rest[1..].trim_start().starts_with('"') {
            continue;
        }
        let fenced = ends_with_fence(before);
        let (mut parsed, mut length) = first_value(rest);
        let names_key = parsed.is_err()
            && String::from_utf8_lossy(&rest.as_bytes()[..length])
                .to_lowercase()
                .contains(&format!("\"{key}\""));
        let starts_line = before.is_empty() || before.ends_with('\n');
        if parsed.is_err() && (names_key || fenced || starts_line) && repairs < MAX_REPAIRS {
            repairs += 1;
            if let Some((value, mended)) = repaired(rest) {
                (parsed, length) = (Ok(value), mended);
            }
        }
        match parsed {
            Ok(value) => {
                read_to = at + length;
                let value = unwrapped(with_snake_case_keys(value), key);
                found.extend(value.map(|value| Candidate { parsed: Ok(value), fenced }));
            }
            Err(cause) if names_key => {
                found.push(Candidate { parsed: Err(not_json(&cause)), fenced })
            }
            Err(_) => {}
        }
    }
    found
}

/// The value at the start of `text`, and how many bytes were read for it or up to its fault.
fn first_value(text: &str) -> (serde_json::Result<Value>, usize) {
    let mut unread = text.as_bytes();
    // As a reader, the parser takes no byte beyond an object's end.
    let parsed =
        serde::Deserialize::deserialize(&mut serde_json::Deserializer::from_reader(&mut unread));
    (parsed, text.len() - unread.len())
}

/// The object with `key`: `value` itself, or its only field, as in `{"report": {…}}`.
fn unwrapped(value: Value, key: &str) -> Option<Value> {
    if value.get(key).is_some() {
        return Some(value);
    }
    let fields = value.as_object().filter(|fields| fields.len() == 1)?;
    fields.values().find(|inner| inner.get(key).is_some()).cloned()
}

fn ends_with_fence(before: &str) -> bool {
    let before = before.trim_end();
    let Some((fence, language)) = before.split_at_checked(before.len().saturating_sub(4)) else {
        return false;
    };
    language.eq_ignore_ascii_case("json")
        && ["```", "~~~"].iter().any(|mark| fence.trim_end_matches(' ').ends_with(mark))
}

/// The object at the start of `text` and its length, if its only faults are a comma before a closing bracket, or a
/// line break, tab or lone backslash within a string.
fn repaired(text: &str) -> Option<(Value, usize)> {
    let (mut json, mut depth, mut in_string) = (String::new(), 0, false);
    let mut letters = text.char_indices().peekable();
    while let Some((at, letter)) = letters.next() {
        match (letter, in_string) {
            ('\\', true) => {
                let escaped = letters.next_if(|(_, next)| "\"\\/bfnrtu".contains(*next));
                json.extend(['\\', escaped.map_or('\\', |(_, next)| next)]);
            }
            ('\n', true) => json.push_str("\\n"),
            ('\t', true) => json.push_str("\\t"),
            ('\r', true) => {}
            ('}' | ']', false) => {
                json.truncate(json.trim_end().trim_end_matches(',').len());
                json.push(letter);
                depth -= 1;
                if depth == 0 {
                    return Some((serde_json::from_str(&json).ok()?, at + 1));
                }
            }
            _ => {
                depth += i64::from(!in_string && matches!(letter, '{' | '['));
                in_string ^= letter == '"';
                json.push(letter);
            }
        }
    }
    None
}

fn with_snake_case_keys(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| (snake_case(&key), with_snake_case_keys(value)))
            .collect(),
        Value::Array(values) => values.into_iter().map(with_snake_case_keys).collect(),
        other => other,
    }
}

/// `needsDecision`, `Needs decision` and `NEEDS-DECISION` are all `needs_decision`.
pub(super) fn snake_case(word: &str) -> String {
    let mut snake = String::new();
    let mut previous = '_';
    for c in word.trim().chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            snake.push('_');
        }
        snake.push(if matches!(c, ' ' | '-') { '_' } else { c.to_ascii_lowercase() });
        previous = c;
    }
    snake
}
