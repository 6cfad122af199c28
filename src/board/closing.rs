//! Boards from before `closing:` name their closing tasks by title.

use super::{CLOSEOUT, Item};

const TITLES: [(&str, &str); 9] = [
    ("closeout", CLOSEOUT),
    ("close out", CLOSEOUT),
    ("close-out", CLOSEOUT),
    ("test coverage", "coverage"),
    ("tests for", "coverage"),
    ("simplify", "simplify"),
    ("adoption surface", "parity"),
    ("surface parity", "parity"),
    ("parity", "parity"),
];

/// The words that a title may have beside "close", and still be about nothing but its milestone.
const CLOSING_WORDS: &str =
    "out closeout milestone the this of for and up wrap final archive verify ship";

/// Sets `closing` by title, once for each name. The first `listed` tasks have a row.
///
/// "Simplify" is a closing task anywhere, but "Simplify the parser" only in the run that ends the table.
pub(super) fn recognise(tasks: &mut [Item], listed: usize) {
    let listed = if listed == 0 { tasks.len() } else { listed };
    let titles: Vec<String> = tasks.iter().map(|task| task.title.to_lowercase()).collect();
    let (mut seen, mut in_last_run) = (Vec::new(), true);
    for index in (0..listed).rev().chain(listed..tasks.len()) {
        in_last_run &= index < listed;
        let title = &titles[index];
        let above = index.checked_sub(1).map_or("", |above| &titles[above]);
        let name = named(title, in_last_run)
            .or_else(|| alike(title, above, &seen).filter(|_| in_last_run))
            .filter(|name| !seen.contains(name) && !tasks[index].facts.never_closing);
        in_last_run &= name.is_some();
        seen.extend(name);
        tasks[index].facts.closing = name.map(String::from);
    }
}

/// The closing task whose very title this is, a remark aside.
fn named(title: &str, in_last_run: bool) -> Option<&'static str> {
    let fits = |known: &str, name: &str| {
        let Some(rest) = title.strip_prefix(known).map(str::trim_start) else { return false };
        rest.is_empty()
            || rest.starts_with(['—', '–', '('])
            || (rest.starts_with([':', '-']) && (in_last_run || name == CLOSEOUT))
    };
    let found = TITLES.iter().find(|(known, name)| fits(known, name)).map(|(_, name)| *name);
    found.or_else(|| closes_milestone(title).then_some(CLOSEOUT))
}

/// "Close out the milestone" and "Milestone closeout", but not "Close out stale sessions".
fn closes_milestone(title: &str) -> bool {
    if !title.contains("close") {
        return false;
    }
    let is_id = |word: &str| word.trim_start_matches(['m', 'w']).parse::<u32>().is_ok();
    let words = || head(title).split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty());
    let is_known =
        |word| word == "close" || is_id(word) || CLOSING_WORDS.split(' ').any(|it| it == word);
    words().all(is_known)
        && words().any(|word| word.starts_with("close"))
        && words().any(|word| matches!(word, "out" | "closeout" | "milestone"))
}

/// The closing task that a longer title stands for, given the title above it and the closing tasks below it.
fn alike(title: &str, above: &str, below: &[&str]) -> Option<&'static str> {
    let starts =
        |name: &str| TITLES.iter().any(|(known, it)| *it == name && title.starts_with(known));
    let is_simplify = |title: &str| title.starts_with("simplif");
    let is_tests = |title: &str| {
        let mut words = head(title).split(|c: char| !c.is_alphanumeric());
        words.any(|word| matches!(word, "coverage" | "tests"))
    };
    if below.is_empty() {
        let follows_closing = is_simplify(above) || is_tests(above);
        let is_closeout = title.starts_with("closeout ")
            || (follows_closing
                && (title.starts_with("close out ") || title.starts_with("close-out ")));
        return is_closeout.then_some(CLOSEOUT);
    }
    // Parity comes first, so whatever stands above it is work.
    if below.contains(&"parity") {
        None
    } else if is_simplify(title) {
        Some("simplify")
    } else if starts("coverage") || (is_tests(title) && is_simplify(above)) {
        Some("coverage")
    } else if starts("parity")
        || head(title).ends_with("parity")
        || head(title).ends_with("adoption surface")
        || head(title).contains("adoption guidance")
    {
        Some("parity")
    } else {
        None
    }
}

/// A title without its remark.
fn head(title: &str) -> &str {
    title.split(['—', ':', '(']).next().unwrap_or_default().trim_end()
}
