//! Boards from before `closing:` name their closing tasks by title.

use super::{CLOSEOUT, Item};

const TITLES: [(&str, &str); 8] = [
    ("closeout", CLOSEOUT),
    ("close out", CLOSEOUT),
    ("close-out", CLOSEOUT),
    ("test coverage", "coverage"),
    ("tests for", "coverage"),
    ("simplify", "simplify"),
    ("adoption surface", "parity"),
    ("parity", "parity"),
];

/// Sets `closing` by title, once for each name. The first `listed` tasks have a row.
///
/// "Simplify" is a closing task anywhere, but "Simplify the parser" only in the run that ends the table.
pub(super) fn recognise(tasks: &mut [Item], listed: usize) {
    let (in_table, unlisted) = tasks.split_at_mut(if listed == 0 { tasks.len() } else { listed });
    let (mut seen, mut in_last_run) = (Vec::new(), true);
    let tasks = in_table
        .iter_mut()
        .rev()
        .map(|task| (task, true))
        .chain(unlisted.iter_mut().map(|task| (task, false)));
    for (task, has_row) in tasks {
        in_last_run &= has_row;
        let title = task.title.to_lowercase();
        let fits = |known: &str, name: &str| {
            let rest = title.strip_prefix(known).map(str::trim_start);
            let is_named = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['—', '(']));
            let has_remark =
                rest.is_some_and(|rest| rest.starts_with(':')) && (in_last_run || name == CLOSEOUT);
            let is_alike = match name {
                CLOSEOUT if seen.is_empty() => title.starts_with("closeout "),
                // Parity comes first, so whatever stands above it is work.
                _ if seen.is_empty() || seen.contains(&"parity") => false,
                "parity" => {
                    rest.is_some()
                        || title
                            .split(['—', ':', '('])
                            .next()
                            .is_some_and(|head| head.trim_end().ends_with(known))
                }
                _ => rest.is_some(),
            };
            is_named || has_remark || (in_last_run && is_alike)
        };
        let name = TITLES
            .iter()
            .find(|(known, name)| !seen.contains(name) && fits(known, name))
            .map(|(_, name)| *name);
        in_last_run &= name.is_some();
        seen.extend(name);
        task.facts.closing = name.map(String::from);
    }
}
