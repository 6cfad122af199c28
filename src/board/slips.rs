//! Front matter that can be read, but not as its author meant it.
//!
//! Such a slip would turn a guard off: a check that never runs, or a task that starts too early. An
//! open item that has one counts as broken. A closed item guards nothing any more, and may keep it.

use super::facts::{Facts, TaskType, known_key, misspelt_key, says_nothing};
use super::{Dependency, Id, Kind, NotBefore};
use crate::markdown::front::{Entry, Flaw, Front};
use crate::{markdown, text, typed};

/// The keys whose loss lets work start or pass when it should not.
const GUARDS: [&str; 7] =
    ["depends_on", "verify", "scope", "protect", "not_before", "type", "tests"];

/// The slips in an item's front matter, and just below it.
pub(super) fn all(source: &str, front: Option<&Front>, id: Id, facts: &Facts) -> Vec<Flaw> {
    let in_entry = |entry: &Entry| {
        let complaint = indented_key(entry).or_else(|| match known_key(entry.key) {
            Some(key) => of_value(entry, key, id),
            None => of_unknown_key(entry, id, facts),
        })?;
        Some(entry.flaw(format!("`{}` {complaint}", entry.key)))
    };
    let entries = front.into_iter().flat_map(|front| &front.entries);
    entries
        .filter_map(in_entry)
        .chain(below_front(source, front.map_or(0, |front| front.body)))
        .collect()
}

/// A key that stands just outside the front matter, or in a block that is not at the top of the file.
fn below_front(source: &str, body: usize) -> Option<Flaw> {
    let mut lines = markdown::lines(source, body).filter(|line| !line.text.trim().is_empty());
    let is_rule = |text: &str| text.trim().chars().all(|c| "-–—+".contains(c));
    let mut first = lines.next()?;
    if first.text.starts_with("# ") {
        first = lines.next().filter(|line| is_rule(line.text))?;
    }
    let head = [first].into_iter().chain(lines).skip_while(|line| is_rule(line.text));
    for line in head.filter(|line| !line.text.starts_with([' ', '\t'])) {
        let (key, _) = line.text.split_once([':', '='])?;
        let key = key.trim_end();
        if GUARDS.contains(&key) && key != "type" {
            let message = format!(
                "`{key}` is outside the front matter; move it between two `---` lines at the very top"
            );
            return Some(Flaw::at(source, line.start, message));
        }
        if !key.chars().all(|c| c.is_ascii_lowercase() || c == '_') {
            break;
        }
    }
    None
}

/// A key that is indented becomes part of the value above it.
fn indented_key(entry: &Entry) -> Option<String> {
    let (is_known, has_value) = (known_key(entry.key).is_some(), entry.starts_beside_key());
    let is_lost = |key: &&str| match known_key(key) {
        Some(_) if is_known || has_value => key.starts_with(char::is_lowercase),
        // Another tool's block of keys may have a `type` or a `scope` of its own.
        Some(known) => matches!(known, "verify" | "depends_on" | "not_before" | "protect"),
        None => false,
    };
    let key = entry.nested_keys().into_iter().find(is_lost)?;
    Some(format!("has `{key}` indented below it, where it is not read; remove the indent"))
}

fn of_value(entry: &Entry, key: &str, id: Id) -> Option<String> {
    let word = || entry.list().ok().map(|values| values.join(" ")).filter(|it| !says_nothing(it));
    match (key, id.kind()) {
        ("depends_on" | "verify" | "scope" | "protect" | "not_before", Kind::Workstream) => word()
            .map(|_| "has no effect on a workstream; put it on its milestones or tasks".into()),
        ("protect", Kind::Task) => word().map(|_| {
            "has no effect on a task; put it in its milestone's README, or give the task a `scope`"
                .into()
        }),
        ("scope" | "tests", Kind::Milestone) => {
            word().map(|_| "has no effect on a milestone; put it on its tasks".into())
        }
        ("verify" | "run", _) => entry.unquoted().into_iter().find_map(|value| {
            of_command(typed::Unquoted { in_list: value.in_list || key == "run", ..value })
        }),
        ("scope" | "protect", _) => entry.unquoted().iter().find_map(typed::Unquoted::glob_slip),
        ("type", kind) => of_type(&word()?, kind),
        ("tests", _) => word()
            .filter(|word| !["separate", "only"].contains(&word.to_lowercase().as_str()))
            .map(|_| {
                "can only be `separate` or `only`; a command that runs tests goes in `verify`"
                    .into()
            }),
        ("after", _) => NotBefore::parse(&word()?)
            .map(|_| "takes ids, not a date; did you mean `not_before`?".into()),
        ("not_before", _) => NotBefore::parse(&word()?).is_none().then(|| {
            "has a time that cannot be read; write 2030-01-31 14:00, or 2030-01-31T14:00Z".into()
        }),
        _ => None,
    }
}

fn of_command(value: typed::Unquoted) -> Option<String> {
    let first = value.written.trim_start_matches(['{', ' ']).split_whitespace().next()?;
    if first.strip_suffix(':').is_some_and(|word| word.starts_with(char::is_alphabetic)) {
        return Some(format!(
            "holds `{first}`, but takes only commands; for a folder, use `cd x && …`"
        ));
    }
    if typed::has_open_quote(value.written) {
        return Some("leaves a quote open; close it, or put the whole command in quotes".into());
    }
    value.command_slip()
}

/// Another tool's `type: bug` is left alone, but a near miss of one of pmb's own types is not.
fn of_type(value: &str, kind: Kind) -> Option<String> {
    match (TaskType::parse(value), kind) {
        (Some(TaskType::Manual | TaskType::Dangerous), Kind::Milestone) => {
            Some("has no effect on a milestone; put it on its tasks".into())
        }
        (None, Kind::Task | Kind::Note) => meant_type(value).map(|meant| {
            format!(
                "is `{}`, which pmb does not know; did you mean `{meant}`?",
                text::shorten(value, 40)
            )
        }),
        _ => None,
    }
}

fn meant_type(value: &str) -> Option<&'static str> {
    let value = text::shorten(value, 100).to_lowercase();
    value.split(|c: char| !c.is_alphabetic()).find_map(|word| match word {
        "human" | "person" | "manually" | "hitl" => Some("manual"),
        "danger" | "destructive" | "risky" => Some("dangerous"),
        _ => ["manual", "dangerous", "research", "integration"].into_iter().find(|known| {
            let edits = if known.len() > 8 { 2 } else { 1 };
            strsim::damerau_levenshtein(known, word) <= edits
        }),
    })
}

fn of_unknown_key(entry: &Entry, id: Id, facts: &Facts) -> Option<String> {
    let key = entry.key.to_lowercase().replace(['-', ' '], "_");
    let values = entry.list().unwrap_or_else(|_| vec![entry.key.to_owned()]);
    let value = values.join(" ");
    if says_nothing(&value) || id.kind() == Kind::Workstream {
        return None;
    }
    let named = || Dependency::parse_all(&value, id);
    let is_yes = matches!(value.to_lowercase().as_str(), "true" | "yes");
    let needs_person = |value: &str| {
        let meant = TaskType::parse(value).filter(|meant| *meant != facts.task_type);
        matches!(meant, Some(TaskType::Manual | TaskType::Dangerous))
    };
    let advice = match (key.as_str(), misspelt_key(entry.key)) {
        (
            "acceptance" | "acceptance_criteria" | "criteria" | "success_criteria" | "done_when",
            _,
        ) => "list the criteria below `## Acceptance criteria`".to_owned(),
        ("blocks" | "blocking", _) if named().iter().any(|it| it.id().is_some()) => {
            "remove it, and name this item in the `depends_on` of those that wait".into()
        }
        ("blocked" | "on_hold", _) if is_yes && facts.status != Some(super::Status::Blocked) => {
            "remove it, and use `pmb pm block`".into()
        }
        ("kind" | "task_type" | "mode", _) if needs_person(&value) => "did you mean `type`?".into(),
        ("manual" | "dangerous", _) if is_yes && needs_person(&key) => {
            format!("did you mean `type: {key}`?")
        }
        // A copy of what pmb does read loses nothing.
        (_, Some("depends_on")) if named().iter().all(|it| facts.depends_on.contains(it)) => {
            return None;
        }
        (_, Some("verify")) if values.iter().all(|it| facts.verify.contains(it)) => return None,
        (_, Some(known)) if GUARDS.contains(&known) => format!("did you mean `{known}`?"),
        _ => return None,
    };
    Some(format!("is not a key that pmb reads; {advice}"))
}
