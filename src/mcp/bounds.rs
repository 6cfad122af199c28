//! Keeping a result small enough for a model to read, whatever the board's size.

use serde::Serialize;
use serde_json::{Value, json};

use crate::text;

const MAX_BYTES: usize = 64 << 10;

/// The most entries of a list.
const MAX_ENTRIES: usize = 100;

/// Puts into an object as much of a long list as a result can hold, without turning the rest into JSON.
pub fn with_page<T: Serialize>(
    mut object: Value,
    name: &str,
    entries: &[T],
    offset: usize,
) -> Value {
    let rest = entries.get(offset..).unwrap_or_default();
    let (shown, omitted) = rest.split_at(rest.len().min(MAX_ENTRIES));
    if let Some(fields) = object.as_object_mut() {
        fields.insert(name.into(), json!(shown));
        fields.extend(
            (!omitted.is_empty()).then(|| (format!("{name}_omitted"), omitted.len().into())),
        );
    }
    object
}

/// The value as JSON. A list that is cut short gets a neighbour `NAME_omitted` that says by how much.
pub fn bounded(mut value: Value) -> String {
    let (mut entries, mut characters) = (MAX_ENTRIES, MAX_BYTES - (8 << 10));
    loop {
        cut(&mut value, entries, characters);
        let json = value.to_string();
        if json.len() <= MAX_BYTES || entries == 1 {
            return json;
        }
        (entries, characters) = (entries / 2, characters / 2);
    }
}

fn cut(value: &mut Value, entries: usize, characters: usize) {
    match value {
        Value::String(text) if text.len() > characters => *text = text::shorten(text, characters),
        Value::Array(values) => values.iter_mut().for_each(|value| cut(value, entries, characters)),
        Value::Object(fields) => {
            let mut omitted = Vec::new();
            for (name, value) in fields.iter_mut() {
                if let Some(list) = value.as_array_mut().filter(|list| list.len() > entries) {
                    omitted.push((format!("{name}_omitted"), list.drain(entries..).len() as u64));
                }
                cut(value, entries, characters);
            }
            for (name, count) in omitted {
                let before = fields.get(&name).and_then(Value::as_u64).unwrap_or(0);
                fields.insert(name, (before + count).into());
            }
        }
        _ => {}
    }
}
