//! A derived record that is out of step, and what brings it back.

use crate::board::table::Marker;
use crate::board::{Id, Item, Status};
use crate::markdown::{self, LineNumbers, Splice};

/// How much it matters that a fix is due.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    /// Two records contradict each other.
    Error,
    Warning,
    /// Nothing is wrong, but an operation on the item brings it up to date.
    Cosmetic,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Splice(Splice),
    SetId,
    MoveTo(String),
    Remove,
    /// Only a person can tell what is right; this says how.
    Advise(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fix {
    /// The item that the record is about.
    pub subject: Id,
    pub code: &'static str,
    pub weight: Weight,
    pub path: String,
    pub line: usize,
    pub message: String,
    pub action: Action,
}

impl Fix {
    /// An error about a whole file, reported at a key of its front matter.
    pub(super) fn of_file(
        file: &Item,
        key: &str,
        code: &'static str,
        message: String,
        action: Action,
    ) -> Self {
        Self {
            subject: file.id,
            code,
            weight: Weight::Error,
            path: file.path(),
            line: file.line_of(key),
            message,
            action,
        }
    }
}

/// Makes the fixes within one README.
pub(super) struct Fixer<'a> {
    pub file: &'a Item,
    numbers: LineNumbers<'a>,
}

impl<'a> Fixer<'a> {
    pub fn new(file: &'a Item) -> Self {
        Self { file, numbers: LineNumbers::new(&file.text) }
    }

    pub fn fix(
        &self,
        subject: Id,
        weight: Weight,
        code: &'static str,
        message: String,
        splice: Splice,
    ) -> Fix {
        let (path, line) = (self.file.path(), self.numbers.at(splice.range.start));
        Fix { subject, code, weight, path, line, message, action: Action::Splice(splice) }
    }

    /// An addition that could not be read back would be made again and again, so it becomes advice.
    pub fn if_read_back(&self, fix: Fix, is_read: impl Fn(&str) -> bool) -> Fix {
        match &fix.action {
            Action::Splice(splice)
                if !is_read(&markdown::splice(&self.file.text, [splice.clone()])) =>
            {
                let advice = "close the code fence or the comment that this README leaves open, or add it by hand";
                Fix { action: Action::Advise(advice.into()), ..fix }
            }
            _ => fix,
        }
    }

    /// A fix that `check` never reports.
    pub fn cosmetic(&self, subject: Id, splice: Splice) -> Fix {
        self.fix(subject, Weight::Cosmetic, "", String::new(), splice)
    }
}

/// Takes a marker away. One with a remark in it becomes plain text, since the remark may be the only record of it.
pub(super) fn unmark(source: &str, marker: &Marker) -> Splice {
    let inner = source[marker.whole.clone()].trim_matches('*');
    if inner.len() > marker.word.len() {
        // In lower case, no script takes it for a marker.
        let (word, remark) = inner.split_at(marker.word.len());
        return Splice::replace(
            marker.whole.clone(),
            format!("was {}{remark}", word.to_lowercase()),
        );
    }
    remove_marker(source, marker)
}

/// Takes a marker away with its remark, and with the dash before it.
pub(super) fn remove_marker(source: &str, marker: &Marker) -> Splice {
    let before = source[..marker.whole.start].trim_end_matches(' ');
    let start =
        before.strip_suffix('—').map_or(before, |before| before.trim_end_matches(' ')).len();
    Splice::replace(start..marker.whole.end, "")
}

/// The marker that a status calls for.
pub(super) fn marker_for(status: Status) -> Option<String> {
    matches!(status, Status::Done | Status::Dropped | Status::Blocked)
        .then(|| format!("**{}**", status.key().to_uppercase()))
}

/// A new line after the one that ends at `end`.
pub(super) fn line_after(source: &str, end: usize, line: &str) -> Splice {
    Splice::insert(
        end,
        format!("{}{}", markdown::newline(source), markdown::with_newlines_of(source, line)),
    )
}
