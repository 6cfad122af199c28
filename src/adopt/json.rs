//! Reading the fields of a JSON object, so that those that nobody took can be kept.

use std::str::FromStr;

use serde_json::{Map, Value};

use super::plan::{Entry, malformed};
use crate::error::{Error, Result};
use crate::yaml;

/// Parses JSON that starts at line `first_line` of a file.
pub(super) fn parse(file: &str, first_line: usize, source: &str) -> Result<Value> {
    serde_json::from_str(source).map_err(|cause| {
        let line = first_line + cause.line().saturating_sub(1);
        let complaint = cause.to_string();
        let complaint = complaint.split(" at line ").next().unwrap_or_default();
        malformed(format!("{file}:{line}:{}", cause.column()), format!("bad JSON: {complaint}"))
    })
}

/// An object and its place. A field that is `null` counts as missing.
pub(super) struct Record {
    pub place: String,
    fields: Map<String, Value>,
}

impl Record {
    pub(super) fn new(value: Value, place: String) -> Result<Self> {
        match value {
            Value::Object(fields) => Ok(Self { place, fields }),
            _ => Err(malformed(place, "this is not a JSON object")),
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<&Value> {
        self.fields.get(key).filter(|value| !value.is_null())
    }

    pub(super) fn wrong(&self, key: &str, wanted: &str) -> Error {
        malformed(&self.place, format!("`{key}` must be {wanted}"))
    }

    /// A field that is text or a number. Empty if it is missing.
    pub(super) fn text(&self, key: &str) -> Result<String> {
        match self.get(key) {
            None => Ok(String::new()),
            Some(value) => scalar(value).ok_or_else(|| self.wrong(key, "text")),
        }
    }

    pub(super) fn required(&self, key: &str) -> Result<String> {
        let text = self.text(key)?;
        if text.is_empty() {
            return Err(malformed(&self.place, format!("`{key}` is missing or empty")));
        }
        Ok(text)
    }

    /// `wanted` says in words what a `T` is.
    pub(super) fn parsed<T: FromStr>(&self, key: &str, wanted: &str) -> Result<Option<T>> {
        match self.text(key)?.as_str() {
            "" => Ok(None),
            given => given.parse().map(Some).map_err(|_| self.wrong(key, wanted)),
        }
    }

    pub(super) fn list(&self, key: &str) -> Result<&[Value]> {
        match self.get(key) {
            None => Ok(&[]),
            Some(Value::Array(items)) => Ok(items),
            Some(_) => Err(self.wrong(key, "a list")),
        }
    }

    pub(super) fn texts(&self, key: &str) -> Result<Vec<String>> {
        let wrong = || self.wrong(key, "a list of texts or numbers");
        self.list(key)?.iter().map(|item| scalar(item).ok_or_else(wrong)).collect()
    }

    /// Of a field that is a text or a list of texts, those that are not empty.
    pub(super) fn one_or_more_texts(&self, key: &str) -> Result<Vec<String>> {
        let is_list = self.get(key).is_some_and(Value::is_array);
        let mut texts = if is_list { self.texts(key)? } else { vec![self.text(key)?] };
        texts.retain(|text| !text.is_empty());
        Ok(texts)
    }

    /// The same, and removes the field.
    pub(super) fn take_texts(&mut self, key: &str) -> Result<Vec<String>> {
        let texts = self.one_or_more_texts(key)?;
        self.fields.remove(key);
        Ok(texts)
    }

    /// Removes a field of prose, and gives it as paragraphs.
    pub(super) fn take_prose(&mut self, key: &str) -> Result<String> {
        Ok(self.take_texts(key)?.join("\n\n"))
    }

    /// Moves a field of prose into a section of an entry, unless it is empty.
    pub(super) fn move_to_section(
        &mut self,
        key: &str,
        title: &str,
        entry: &mut Entry,
    ) -> Result<()> {
        let prose = self.take_prose(key)?;
        if !prose.is_empty() {
            entry.add_section(title, &prose);
        }
        Ok(())
    }

    pub(super) fn take_title(&mut self) -> Result<String> {
        let title = self.required("title")?;
        self.fields.remove("title");
        Ok(title)
    }

    /// Removes a field that is a list of objects. The place of each is `noun` and its position.
    pub(super) fn take_records(&mut self, key: &str, noun: &str) -> Result<Vec<Self>> {
        self.list(key)?;
        let Some(Value::Array(items)) = self.fields.remove(key) else { return Ok(Vec::new()) };
        let place = |index: usize| format!("{}, {noun} {}", self.place, index + 1);
        items.into_iter().enumerate().map(|(index, item)| Self::new(item, place(index))).collect()
    }

    /// The fields that were not taken, as YAML.
    pub(super) fn rest(&self) -> Result<String> {
        if self.fields.is_empty() {
            return Ok(String::new());
        }
        // A tool that only reorders its keys has changed nothing.
        let mut rest = Value::Object(self.fields.clone());
        rest.sort_all_objects();
        yaml::print(&rest)
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().replace("\r\n", "\n")),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
