//! The subject of a commit that pmb makes for an item.

use crate::board::{Item, Kind};
use crate::config::Config;
use crate::error::Result;
use crate::{github, template, text};

/// The longest header that commitlint's stock rules take.
const LONGEST: usize = 100;

/// The types of Conventional Commits, each with the first words that speak for it.
const TYPES: [(&str, &[&str]); 10] = [
    (
        "fix",
        &[
            "fix", "fixes", "repair", "correct", "prevent", "stop", "handle", "avoid", "resolve",
            "bug", "bugfix",
        ],
    ),
    ("docs", &["docs", "doc", "document", "explain", "describe", "clarify"]),
    ("test", &["test", "tests", "cover"]),
    (
        "refactor",
        &["refactor", "rename", "extract", "simplify", "split", "move", "inline", "tidy", "clean"],
    ),
    ("perf", &["perf", "speed", "optimize", "optimise"]),
    ("style", &["style", "reformat"]),
    ("build", &["build", "bump", "upgrade", "pin"]),
    ("ci", &["ci"]),
    ("chore", &["chore"]),
    ("feat", &["feat"]),
];

/// By `commit_template`. A milestone and its tasks are features; a note's words say what it is.
pub fn subject(config: &Config, item: &Item) -> Result<String> {
    let (kind, title) = match item.id.kind() {
        Kind::Note => typed(&item.title),
        _ => ("feat", item.title.as_str()),
    };
    render_as(config, kind, &item.id.to_string(), title)
}

/// For the commit that undoes an item.
pub fn revert_subject(config: &Config, item: &Item) -> Result<String> {
    let title = format!("undo \"{}\"", conventional(typed(&item.title).1));
    render_as(config, "revert", &item.id.to_string(), &title)
}

/// The type of a change, and its title without a type in front.
fn typed(title: &str) -> (&'static str, &str) {
    if let Some((head, rest)) = title.split_once(": ")
        && let Some((kind, _)) = TYPES.iter().find(|(kind, _)| head.eq_ignore_ascii_case(kind))
    {
        return (kind, rest);
    }
    let lower = title.to_lowercase();
    let words: Vec<&str> =
        lower.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let has = |names: &[&str]| words.iter().any(|word| names.contains(word));
    let is_about = |names: &[&str]| words.iter().skip(1).take(3).any(|word| names.contains(word));
    let by_verb =
        TYPES.iter().find(|(_, verbs)| words.first().is_some_and(|it| verbs.contains(it)));
    let kind = match by_verb {
        _ if has(&["readme", "docs", "documentation", "changelog", "docstring"]) => "docs",
        // "Build" is mostly said of a feature.
        Some((kind, _)) if words[0] != "build" => kind,
        _ if is_about(&["test", "tests"]) => "test",
        _ if has(&["bug", "crash", "crashes", "panic", "panics", "regression"]) => "fix",
        _ => "feat",
    };
    (kind, title)
}

pub fn render(config: &Config, id: &str, title: &str) -> Result<String> {
    render_as(config, "feat", id, title)
}

fn render_as(config: &Config, kind: &str, id: &str, title: &str) -> Result<String> {
    let title = title_in_commit(config, title);
    let fill = |subject: &str| {
        let values =
            serde_json::json!({"id": id, "type": kind, "title": title, "subject": subject});
        template::render("commit_template", &config.commit_template, values)
            .map(|line| line.trim().to_owned())
    };
    let subject = conventional(&title);
    let whole = fill(&subject)?;
    match whole.encode_utf16().count().saturating_sub(LONGEST) {
        0 => Ok(whole),
        excess => {
            fill(&text::shorten(&subject, subject.chars().count().saturating_sub(excess).max(10)))
        }
    }
}

/// With the mirror on, a title may come from an issue, and must neither close nor ping anything when it is pushed.
pub fn title_in_commit(config: &Config, title: &str) -> String {
    if config.github.repo.is_some() { github::inert_title(title) } else { title.to_owned() }
}

/// A title with no capital at its start and no full stop at its end. A name keeps its capitals, as code.
fn conventional(title: &str) -> String {
    let title = title.trim().trim_end_matches('.');
    let (word, rest) = title.split_at(title.find(' ').unwrap_or(title.len()));
    if !word.starts_with(char::is_uppercase) {
        title.to_owned()
    } else if word.chars().skip(1).any(char::is_uppercase) {
        format!("`{word}`{rest}")
    } else {
        word.to_lowercase() + rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notes_words_give_its_type() {
        for (title, wanted) in [
            ("Fix the off-by-one in parse", "fix"),
            ("fix a typo in the README", "docs"),
            ("Add a test for empty files", "test"),
            ("Add a --json flag", "feat"),
            ("Build the export page", "feat"),
            ("Rename Parser to Reader", "refactor"),
            ("The importer crashes on a BOM", "fix"),
            ("Bump serde", "build"),
            ("…", "feat"),
        ] {
            assert_eq!(typed(title), (wanted, title));
        }
        assert_eq!(typed("Perf: cache the index"), ("perf", "cache the index"));
    }

    #[test]
    fn the_default_subject_keeps_commitlints_stock_rules() {
        for (title, wanted) in [
            ("Add the HTTP client.", "feat(w1/m1): add the HTTP client"),
            ("API returns 404", "feat(w1/m1): `API` returns 404"),
            ("Éviter les doublons", "feat(w1/m1): éviter les doublons"),
            ("2FA for all", "feat(w1/m1): 2FA for all"),
        ] {
            assert_eq!(render(&Config::default(), "w1/m1", title).unwrap(), wanted);
        }
        let long = render(&Config::default(), "w1/m1", &"Word ".repeat(40)).unwrap();
        assert_eq!(long.chars().count(), LONGEST);
    }
}
