//! The parts of a README's head: its title, its labelled values and its status word.

use std::ops::Range;

use super::{Id, Kind, Status};
use crate::markdown::{self, Splice, trimmed};

/// The first `# …` line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Heading {
    /// Without its line ending.
    pub line: Range<usize>,
    /// `w1 · m2`, `w1` or `058`, if it names the item.
    pub name: Option<Range<usize>>,
    pub title: Range<usize>,
    /// `worker1`, from the brackets that end a workstream's heading.
    pub worker: Option<Range<usize>>,
}

pub fn heading(id: Id, source: &str, from: usize) -> Option<Heading> {
    let line = markdown::prose_lines(source, from)
        .take(50)
        .find(|line| line.text.starts_with("# ") || line.text == "#")?;
    let whole = trimmed(source, line.start + 1..line.end());
    let text = &source[whole.clone()];
    let dash = [" — ", " – ", " - ", ": "]
        .iter()
        .filter_map(|dash| Some((text.find(dash)?, dash.len())))
        .min();
    let (name_length, dash_length) = dash.unwrap_or((
        text.trim_end_matches([' ', '—']).len(),
        text.len() - text.trim_end_matches([' ', '—']).len(),
    ));
    let named = match id.kind() {
        Kind::Workstream | Kind::Milestone => {
            name_in_heading(&text[..name_length], id).is_some_and(|named| named.kind() == id.kind())
        }
        Kind::Note | Kind::Task => {
            dash.is_some()
                && (text[..name_length] == id.name() || Id::parse(&text[..name_length]) == Some(id))
        }
    };
    let mut title =
        if named { whole.start + name_length + dash_length..whole.end } else { whole.clone() };
    let mut worker = None;
    if id.kind() == Kind::Workstream
        && text.ends_with(')')
        && let Some(at) = source[title.clone()].rfind("(worker")
    {
        worker = Some(title.start + at + 1..title.end - 1);
        title.end = title.start + at;
    }
    Some(Heading {
        line: line.start..line.end(),
        name: named.then_some(whole.start..whole.start + name_length),
        title: trimmed(source, title),
        worker,
    })
}

/// Reads `w1 · m2` as an id.
pub fn name_in_heading(name: &str, from: Id) -> Option<Id> {
    from.resolve(&name.replace(' ', "").replace('·', "/"))
}

/// How a heading names an item.
pub fn heading_name(id: Id) -> String {
    if id.kind() == Kind::Milestone {
        format!("{} · {}", id.workstream(), id.name())
    } else {
        id.name()
    }
}

/// The word after `**Status:**`. Only it counts; the prose after it is the author's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StatusWord {
    /// Empty if there is no known word.
    pub range: Range<usize>,
    pub status: Option<Status>,
}

impl StatusWord {
    /// Puts another word in its place, in capitals if it had them. Where there was none, the prose goes on after a dash.
    pub fn replace(&self, source: &str, status: Status) -> Splice {
        let word = match self.status {
            None => format!(" {status} —"),
            Some(_) if source[self.range.clone()].contains(char::is_lowercase) => {
                status.to_string()
            }
            Some(_) => status.to_string().to_uppercase(),
        };
        Splice::replace(self.range.clone(), word)
    }
}

/// Where the text after `**Status:**` starts.
fn after_status_label(source: &str, from: usize) -> Option<usize> {
    markdown::prose_lines(source, from).find_map(|line| {
        let labels = ["**Status:**", "**Status**:"].into_iter();
        let (at, label) = labels
            .flat_map(|label| line.text.match_indices(label))
            .find(|(at, _)| !in_code(&line.text[..*at], &line.text[*at..]))?;
        Some(line.start + at + label.len())
    })
}

/// The status word and the prose after it, to the end of its paragraph, as plain text.
pub(super) fn status_prose(source: &str, from: usize) -> Option<String> {
    let lines =
        markdown::lines(source, after_status_label(source, from)?).map(|line| line.text.trim());
    let mut prose = Vec::new();
    for text in lines {
        if !prose.is_empty() && (text.is_empty() || text.starts_with(['#', '|', '*', '-'])) {
            break;
        }
        prose.push(text);
    }
    Some(markdown::plain(&prose.join(" ")))
}

pub fn status_word(source: &str, from: usize) -> Option<StatusWord> {
    let after_label = after_status_label(source, from)?;
    let value = source[after_label..].trim_start().trim_start_matches(['*', '_', '`']);
    let start = source.len() - value.len();
    Some(match Status::leading(value) {
        Some((status, length)) => StatusWord { range: start..start + length, status: Some(status) },
        None => StatusWord { range: after_label..after_label, status: None },
    })
}

/// Whether the point between two parts of a line lies in a code span.
pub(super) fn in_code(before: &str, after: &str) -> bool {
    !(before.matches('`').count() - before.matches("\\`").count()).is_multiple_of(2)
        && after.contains('`')
}

pub(super) fn labelled(source: &str, from: usize, label: &str) -> Option<String> {
    let is_label = |text: &str| {
        text.split_at_checked(label.len()).is_some_and(|(head, rest)| {
            head.eq_ignore_ascii_case(label) && rest.trim_start_matches('*').starts_with(':')
        })
    };
    let mut lines = markdown::prose_lines(source, from);
    let first = lines.find_map(|line| {
        let bare = line.text.trim_start_matches(['-', '*', ' ']);
        let bold = || {
            line.text
                .match_indices("**")
                .map(|(at, _)| &line.text[at + 2..])
                .find(|rest| is_label(rest))
        };
        Some(bare)
            .filter(|bare| is_label(bare))
            .or_else(bold)?
            .split_once(':')
            .map(|(_, value)| value.trim_start_matches("**"))
    })?;
    let wrapped = lines.map(|line| line.text.trim()).take_while(|text| {
        !text.is_empty()
            && !text.starts_with("- ")
            && !text.starts_with("* ")
            && !text.starts_with('#')
    });
    let value = [first].into_iter().chain(wrapped).collect::<Vec<_>>().join(" ");
    let next_label =
        ["**Status", "**Worker", "**Goal"].iter().filter_map(|label| value.find(label)).min();
    Some(markdown::plain(&value[..next_label.unwrap_or(value.len())]))
        .filter(|value| !value.is_empty())
}
