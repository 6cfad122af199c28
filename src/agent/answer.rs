//! Finding the JSON in an agent's final message.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::text;

/// Reads the last fenced `json` block of `message`, or else all of it. The error is written for the agent.
pub fn answer<T: DeserializeOwned>(message: &str) -> Result<T, String> {
    let message = text::without_bom(message).trim();
    let parsed = match last_block(message) {
        // The parser finds the block's end, since its strings may hold backticks.
        Some(block) => serde_json::Deserializer::from_str(block)
            .into_iter()
            .next()
            .ok_or("the `json` block is empty")?,
        None if message.is_empty() => {
            return Err("the final message is empty; end it with a fenced `json` block".into());
        }
        None => match message.trim_matches('`').trim() {
            json if json.starts_with(['{', '[']) => serde_json::from_str(json),
            _ => return Err("the final message has no fenced `json` block; end it with one".into()),
        },
    };
    let value = parsed.map_err(|cause| format!("the report is not valid JSON: {cause}"))?;
    T::deserialize(with_snake_case_keys(value))
        .map_err(|cause| format!("the report does not fit its format: {cause}"))
}

/// The text after the last opening fence. No line within JSON can start or end with a fence.
fn last_block(message: &str) -> Option<&str> {
    let mut fences = message.rmatch_indices(['`', '~']).filter(|(at, _)| {
        message.get(..=*at).is_some_and(|before| before.ends_with("```") || before.ends_with("~~~"))
    });
    fences.find_map(|(at, _)| {
        let (language, rest) =
            message.get(at + 1..)?.trim_start_matches(' ').split_at_checked(4)?;
        language.eq_ignore_ascii_case("json").then_some(())?;
        let before = message.get(..at)?.trim_end_matches(['`', '~']).trim_end_matches([' ', '\t']);
        let (starts_line, after) =
            (before.is_empty() || before.ends_with('\n'), rest.trim_start_matches([' ', '\t']));
        (after.starts_with(['\r', '\n']) || (starts_line && after.starts_with(['{', '['])))
            .then_some(rest.trim_start())
    })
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
