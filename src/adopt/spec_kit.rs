//! spec-kit's `tasks.md`: one feature, as a checklist in phases.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::plan::{Entry, Format, Plan, Role, Section, State, append, malformed};
use crate::error::Result;
use crate::markdown::{self, Line, LineNumbers};
use crate::text;

/// A list item such as `- [X] T003 [P] [US1] text`. Without its box it only mentions a task.
static TASK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"^\s*(?:[-*+]|[0-9]+[.)])\s+\[(?<box>[^\]]{0,3})\](?:\s*[*`\[]{0,2}(?<id>T-?[0-9]+(?:[-.]?[0-9A-Za-z]+)?)[*`\]:.]{0,3})?(?<tags>(?:\s+[*`]{0,2}\[[^\]\s]+\][*`]{0,2})*)(?:\s+(?<text>.*))?$",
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
    /// The places of its unticked boxes that are no tasks.
    other_boxes: Vec<String>,
}

impl Part {
    /// Whether a checkbox without an id that comes next is a task, and not a test of the phase.
    fn lists_tasks(&self) -> bool {
        const OF_TESTS: [&str; 4] = ["independent test", "criteria", "checkpoint", "checklist"];
        let is_lead_in = |line: &&str| !line.trim().is_empty() && !starts_list(line);
        let lead_in = self.prose.lines().rfind(is_lead_in).unwrap_or_default().to_lowercase();
        (is_phase(&self.title) || !self.tasks.is_empty())
            && !OF_TESTS.iter().any(|words| lead_in.contains(words))
    }
}

struct Task {
    id: Option<String>,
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
    let (mut keys, mut warnings) = (Keys::default(), Vec::new());
    for part in parts {
        if let Some(first) = part.other_boxes.first() {
            let lines = text::count(part.other_boxes.len(), "unticked line");
            warnings.push(format!("{first}: {lines} without a task's id, kept only as text"));
        }
        for task in part.tasks.iter().filter(|task| task.id.is_none()) {
            warnings.push(format!("{}: this line has no id, and became a task too", task.place));
        }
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
        warnings,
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
        let mut task = if is_prose { task(line.text, || place(&line))? } else { None };
        let is_below_task = in_task && (is_blank || line.indent() > 0);
        let is_no_task = |task: &mut Task| {
            task.id.is_none() && (is_below_task || !(in_task || part.lists_tasks()))
        };
        if let Some(other) = task.take_if(is_no_task)
            && other.mark.is_empty()
            && !is_below_task
        {
            part.other_boxes.push(other.place);
        }
        if is_prose && let Some(title) = part_title(line.text) {
            let next = Part { title, place: place(&line), ..Part::default() };
            parts.push(std::mem::replace(&mut part, next));
            in_task = false;
        } else if let Some(task) = task {
            part.tasks.push(task);
            in_task = true;
        } else if is_below_task && let Some(task) = part.tasks.last_mut() {
            let content = line.text.trim();
            if task.below.is_empty() && is_prose && !is_blank && !starts_list(content) {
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

fn starts_list(line: &str) -> bool {
    ["- ", "* ", "+ ", "1. "].iter().any(|marker| line.trim_start().starts_with(marker))
}

fn is_phase(title: &str) -> bool {
    let title = title.to_lowercase();
    title.strip_prefix("phase ").is_some_and(|rest| rest.starts_with(char::is_numeric))
}

fn part_title(line: &str) -> Option<String> {
    let (marks, title) = line.split_once(' ')?;
    let title = || markdown::plain(title);
    (marks == "##" || (marks == "###" && is_phase(&title()))).then(title)
}

fn task(line: &str, place: impl Fn() -> String) -> Result<Option<Task>> {
    let Some(found) = TASK.as_ref().and_then(|task| task.captures(line)) else { return Ok(None) };
    let part = |name| found.name(name).map_or("", |part| part.as_str()).trim().to_owned();
    let (id, mark, text) = (part("id"), part("box"), part("text"));
    // In `- [P] tasks are parallel`, the brackets are no checkbox.
    let is_checkbox = mark.eq_ignore_ascii_case("x") || !mark.contains(char::is_alphanumeric);
    if id.is_empty() && (text.is_empty() || !is_checkbox) {
        return Ok(None);
    }
    if text.is_empty() {
        return Err(malformed(place(), format!("{id} does not say what to do")));
    }
    let id = Some(id).filter(|id| !id.is_empty());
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
            entry.key = keys.unique(&entry.former_id);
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
    // A scope would be enforced, and a line names only the main file: not its tests, its module or a manifest.
    let files: Vec<String> =
        paths(&objective).iter().map(|path| markdown::bullet(&markdown::code(path))).collect();
    let files =
        (!files.is_empty()).then(|| Section { title: "Files".into(), text: files.join("\n") });
    let id = task.id.as_deref().unwrap_or_default();
    Entry {
        // Its text tells it from others when the file is adopted again.
        former_id: task
            .id
            .clone()
            .unwrap_or_else(|| text::shorten(&markdown::plain(&task.text), TITLE_LENGTH)),
        place: task.place.clone(),
        title: text::shorten(&markdown::plain(&task.text), TITLE_LENGTH),
        state,
        parent: Some(phase.to_owned()),
        depends_on: named_dependencies(&task.text),
        sections: files.into_iter().collect(),
        objective,
        fields: format!("[{:1}] {id} {}", task.mark, task.tags),
        ..Entry::default()
    }
}

/// The ids in a remark such as `(depends on T012, T013)`.
fn named_dependencies(text: &str) -> Vec<String> {
    let Some(at) = text.to_ascii_lowercase().find("depends on ") else { return Vec::new() };
    let words = text[at + "depends on ".len()..].split([' ', ',', ')', '.', ';']);
    let is_id = |word: &&str| {
        word.strip_prefix("T-").or(word.strip_prefix('T')).is_some_and(|number| {
            number.starts_with(|c: char| c.is_ascii_digit())
                && number.chars().all(|c| c.is_ascii_alphanumeric())
        })
    };
    words.filter(|word| !matches!(*word, "" | "and")).take_while(is_id).map(String::from).collect()
}

/// The files and folders that a task names.
fn paths(text: &str) -> BTreeSet<&str> {
    let mut paths = BTreeSet::new();
    for word in text.split(|c: char| c.is_whitespace() || "`,;()\"'".contains(c)) {
        let word = word.trim_end_matches(['.', ':']).trim_start_matches("./");
        let is_plain = word.chars().all(|c| c.is_alphanumeric() || "._-/@".contains(c));
        let is_outside = word.starts_with('/') || word.contains("..") || word.contains("//");
        let is_path =
            word.rsplit_once('/').is_some_and(|(_, name)| name.is_empty() || name.contains('.'));
        if is_plain && is_path && !is_outside {
            paths.insert(word);
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_paths_within_the_project_are_listed() {
        for (text, paths) in [
            ("Add a model in `src/pear.py`.", &["src/pear.py"][..]),
            ("Fill tests/ and edit ./a/b.cfg, e.g. for v1.2", &["a/b.cfg", "tests/"]),
            ("Tidy this and/or the read/write code", &[]),
            ("Serve /api/pears.json as https://example.com/a.html or ../b/c.md does", &[]),
        ] {
            assert_eq!(Vec::from_iter(super::paths(text)), paths, "{text}");
        }
    }
}
