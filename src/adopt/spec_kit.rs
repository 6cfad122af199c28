//! spec-kit's `tasks.md`: one feature, as a checklist in phases.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::plan::{Entry, Format, Plan, Role, State, append, malformed};
use crate::error::Result;
use crate::markdown::{self, Line, LineNumbers};
use crate::text;

/// A list item that starts with a task's id: `- [X] T003 [P] [US1] text`.
static TASK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"^\s*[-*+]\s+(?:\[(?<box>[^\]]{0,3})\]\s*)?[*`\[]{0,2}(?<id>T[0-9]+(?:[-.]?[0-9A-Za-z]+)?)[*`\]:.]{0,3}(?<tags>(?:\s+[*`]{0,2}\[[^\]\s]+\][*`]{0,2})*)(?:\s+(?<text>.*))?$",
    )
    .ok()
});

/// The longest title. The whole text is the objective.
const TITLE_LENGTH: usize = 200;

/// A heading and the lines up to the next one.
#[derive(Default)]
struct Part {
    title: String,
    place: String,
    /// Its lines that are no task's.
    prose: String,
    tasks: Vec<Task>,
}

struct Task {
    id: String,
    place: String,
    mark: String,
    tags: String,
    text: String,
    /// The indented lines below it.
    below: String,
}

/// How often each id has been seen. Order comes from position here, so a repeated id must not mix two tasks up.
#[derive(Default)]
struct Keys(HashMap<String, usize>);

impl Keys {
    fn unique(&mut self, id: &str) -> String {
        let seen = self.0.entry(id.to_owned()).or_default();
        *seen += 1;
        if *seen == 1 { id.to_owned() } else { format!("{id} ({seen})") }
    }
}

pub(super) fn read(file: &Path, source: &str) -> Result<Plan> {
    let parts = parts(file, source)?;
    let heading = markdown::prose_lines(source, 0).find_map(|line| line.text.strip_prefix("# "));
    let heading = markdown::plain(heading.unwrap_or("Tasks"));
    let title = heading.split_once("Tasks: ").map_or(heading.as_str(), |(_, title)| title);
    let (mut entries, mut text, mut last_phase) = (Vec::new(), String::new(), None);
    let mut keys = Keys::default();
    for part in parts {
        if part.tasks.is_empty() {
            if !part.title.is_empty() {
                append(&mut text, &format!("## {}", markdown::escape(&part.title)));
            }
            append(&mut text, &part.prose);
            continue;
        }
        let mut phase = phase(&part, title);
        phase.key = keys.unique(&phase.former_id);
        phase.depends_on.extend(last_phase.replace(phase.key.clone()));
        let tasks = chained(&part.tasks, &phase.key, &mut keys);
        entries.push(phase);
        entries.extend(tasks);
    }
    if entries.is_empty() {
        return Err(super::source::unknown(file));
    }
    for entry in &mut entries {
        entry.file = Some(file.to_owned());
    }
    // Features are in folders such as `002-search`. A copy elsewhere is known by its title.
    let folder = file.canonicalize().ok();
    let folder = folder.as_ref().and_then(|file| file.parent()?.file_name()?.to_str());
    let numbered = folder.filter(|name| name.starts_with(|c: char| c.is_ascii_digit()));
    Ok(Plan {
        format: Format::SpecKit,
        source: file.to_owned(),
        name: numbered.unwrap_or(title).to_owned(),
        title: title.to_owned(),
        text,
        entries,
        warnings: Vec::new(),
    })
}

/// Splits the file at its `##` headings and at any heading of a phase.
fn parts(file: &Path, source: &str) -> Result<Vec<Part>> {
    let numbers = LineNumbers::new(source);
    let place = |line: &Line| format!("{}:{}", file.display(), numbers.at(line.start));
    let mut prose_lines = markdown::prose_lines(source, 0).peekable();
    let mut parts = Vec::new();
    let mut part = Part { place: file.display().to_string(), ..Part::default() };
    let mut in_task = false;
    for line in markdown::lines(source, 0) {
        let is_prose = prose_lines.next_if(|next| next.start == line.start).is_some();
        let is_blank = line.text.trim().is_empty();
        if is_prose && let Some(title) = part_title(line.text) {
            let next = Part { title, place: place(&line), ..Part::default() };
            parts.push(std::mem::replace(&mut part, next));
            in_task = false;
        } else if is_prose && let Some(task) = task(line.text, || place(&line))? {
            part.tasks.push(task);
            in_task = true;
        } else if in_task
            && (is_blank || line.indent() > 0)
            && let Some(task) = part.tasks.last_mut()
        {
            let content = line.text.trim();
            let starts_list = content.starts_with(['-', '*', '+']) || content.starts_with("1. ");
            if task.below.is_empty() && is_prose && !is_blank && !starts_list {
                task.text = format!("{} {content}", task.text);
            } else {
                task.below.push_str(line.text.strip_prefix("  ").unwrap_or(line.text));
                task.below.push('\n');
            }
        } else {
            if std::mem::take(&mut in_task) && !part.prose.ends_with("\n\n") {
                part.prose.push('\n');
            }
            part.prose.push_str(line.text);
            part.prose.push('\n');
        }
    }
    parts.push(part);
    Ok(parts)
}

fn part_title(line: &str) -> Option<String> {
    let (marks, title) = line.split_once(' ')?;
    let title = || markdown::plain(title);
    let is_phase = || {
        let lower = title().to_lowercase();
        lower.strip_prefix("phase ").is_some_and(|rest| rest.starts_with(char::is_numeric))
    };
    (marks == "##" || (marks == "###" && is_phase())).then(title)
}

/// A list item without a checkbox only mentions a task.
fn task(line: &str, place: impl Fn() -> String) -> Result<Option<Task>> {
    let Some(found) = TASK.as_ref().and_then(|task| task.captures(line)) else { return Ok(None) };
    let Some(mark) = found.name("box") else { return Ok(None) };
    let part = |name| found.name(name).map_or("", |part| part.as_str()).trim().to_owned();
    let (id, text) = (part("id"), part("text"));
    if text.is_empty() {
        return Err(malformed(place(), format!("{id} does not say what to do")));
    }
    let mark = mark.as_str().trim().to_owned();
    Ok(Some(Task { id, place: place(), mark, tags: part("tags"), text, below: String::new() }))
}

fn phase(part: &Part, feature: &str) -> Entry {
    let title = if part.title.is_empty() { feature } else { &part.title };
    let id = title.split(':').next().unwrap_or(title).trim();
    let mut entry = Entry {
        former_id: id.to_owned(),
        place: part.place.clone(),
        role: Role::Group,
        title: title.to_owned(),
        objective: part.prose.trim().trim_end_matches("\n---").trim_end().to_owned(),
        ..Entry::default()
    };
    let mut blocks = part.prose.split("\n\n").map(str::trim);
    while let Some(block) = blocks.next() {
        if block.starts_with("**Independent Test") {
            entry.criteria = block.to_owned();
            if block.ends_with(':') {
                append(&mut entry.criteria, blocks.next().unwrap_or_default());
            }
            break;
        }
    }
    entry
}

/// Each task waits for the step before it. A step is one task, or a run of tasks marked `[P]`.
fn chained(tasks: &[Task], phase: &str, keys: &mut Keys) -> Vec<Entry> {
    let is_parallel = |task: &Task| task.tags.contains("[P]") || task.tags.contains("[p]");
    let (mut entries, mut before) = (Vec::new(), Vec::new());
    for step in tasks.chunk_by(|one, next| is_parallel(one) && is_parallel(next)) {
        for task in step {
            let mut entry = entry(task, phase);
            entry.key = keys.unique(&task.id);
            entry.depends_on.extend_from_slice(&before);
            entries.push(entry);
        }
        before = entries[entries.len() - step.len()..].iter().map(|it| it.key.clone()).collect();
    }
    entries
}

fn entry(task: &Task, phase: &str) -> Entry {
    let state = match task.mark.as_str() {
        "" => State::Todo,
        "x" | "X" => State::Done,
        other => State::Blocked(format!("its box in spec-kit was [{other}]")),
    };
    let mut objective = task.text.clone();
    append(&mut objective, &task.below);
    Entry {
        former_id: task.id.clone(),
        place: task.place.clone(),
        title: text::shorten(&markdown::plain(&task.text), TITLE_LENGTH),
        state,
        parent: Some(phase.to_owned()),
        depends_on: named_dependencies(&task.text),
        scope: scope(&objective),
        objective,
        fields: format!("[{:1}] {} {}", task.mark, task.id, task.tags),
        ..Entry::default()
    }
}

/// The ids in a remark such as `(depends on T012, T013)`.
fn named_dependencies(text: &str) -> Vec<String> {
    let Some(at) = text.to_ascii_lowercase().find("depends on ") else { return Vec::new() };
    let words = text[at + "depends on ".len()..].split([' ', ',', ')', '.', ';']);
    let is_id = |word: &&str| {
        word.strip_prefix('T').is_some_and(|number| {
            number.starts_with(|c: char| c.is_ascii_digit())
                && number.chars().all(|c| c.is_ascii_alphanumeric())
        })
    };
    words.filter(|word| !matches!(*word, "" | "and")).take_while(is_id).map(String::from).collect()
}

/// Globs for the paths that a task names. A bare file name may be anywhere, and alone it is too little to go by.
fn scope(text: &str) -> Vec<String> {
    let (mut globs, mut has_path) = (Vec::new(), false);
    for word in text.split(|c: char| c.is_whitespace() || "`,;()\"'".contains(c)) {
        let word = word.trim_end_matches(['.', ':']).trim_start_matches("./");
        let is_plain = word.chars().all(|c| c.is_alphanumeric() || "._-/@".contains(c));
        if !is_plain || word.starts_with('/') || word.contains("..") || word.contains("//") {
            continue;
        }
        let name = word.rsplit('/').next().unwrap_or_default();
        let is_file = name.rsplit_once('.').is_some_and(|(stem, extension)| {
            stem.len() != 1 && extension.starts_with(|c: char| c.is_ascii_lowercase())
        });
        let glob = if word.ends_with('/') {
            format!("{word}**")
        } else if word.contains('/') && name.contains('.') {
            word.to_owned()
        } else if is_file {
            format!("**/{word}")
        } else {
            continue;
        };
        has_path |= word.contains('/');
        globs.push(glob);
    }
    globs.sort();
    globs.dedup();
    if has_path { globs } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_paths_make_a_scope() {
        for (text, globs) in [
            ("Add a model in `src/pear.py`.", &["src/pear.py"][..]),
            ("Fill tests/ and edit setup.cfg, e.g. for v1.2", &["**/setup.cfg", "tests/**"]),
            ("Tidy setup.cfg and/or the read/write code", &[]),
            ("Serve /api/pears.json as https://example.com/a.html or ../b/c.md does", &[]),
        ] {
            assert_eq!(super::scope(text), globs, "{text}");
        }
    }
}
