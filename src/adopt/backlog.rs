//! Backlog.md's `backlog/` folder: one Markdown file for each task, draft and milestone.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::plan::{Entry, Format, Plan, Role, State, append, day, malformed, priority_rank};
use super::source;
use crate::board;
use crate::error::{Error, Result};
use crate::markdown::front::{self, Flaw, Front};
use crate::{markdown, text};

const FORMAT: Format = Format::BacklogMd;

/// A folder of the backlog, and what lying in it says of a file.
#[derive(Clone, Copy)]
struct Folder {
    path: &'static str,
    role: Role,
}

const TASKS: Folder = Folder { path: "tasks", role: Role::Work };
const COMPLETED: Folder = Folder { path: "completed", role: Role::Work };
const FOLDERS: [Folder; 7] = [
    Folder { path: "archive/milestones", role: Role::Group },
    Folder { path: "archive/tasks", role: Role::Work },
    Folder { path: "archive/drafts", role: Role::Note },
    Folder { path: "milestones", role: Role::Group },
    Folder { path: "drafts", role: Role::Note },
    COMPLETED,
    TASKS,
];

/// What `config.yml` says.
#[derive(Default)]
struct Settings {
    text: String,
    project: Option<String>,
    /// The board's columns. The last means done.
    statuses: Vec<String>,
}

/// Whether a folder is a whole backlog.
pub(super) fn is_backlog(folder: &Path) -> bool {
    [TASKS, COMPLETED].iter().any(|part| holds_tasks(&folder.join(part.path)))
}

/// Whether a folder has a file with a name such as `task-12 - Title.md`.
pub(super) fn holds_tasks(folder: &Path) -> bool {
    source::markdown_files(folder).is_ok_and(|files| files.iter().any(|file| has_task_name(file)))
}

fn has_task_name(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.split_once('-').is_some_and(|(prefix, rest)| {
        prefix.chars().all(char::is_alphabetic) && rest.starts_with(|c: char| c.is_ascii_digit())
    })
}

pub(super) fn is_task(file: &Path, source: &str) -> bool {
    let has_id = matches!(Front::parse(source), Ok(Some(front)) if front.get("id").is_some());
    has_id || has_task_name(file)
}

/// Reads a whole backlog.
pub(super) fn read(root: &Path) -> Result<Plan> {
    let settings = Settings::read(root)?;
    let mut entries = Vec::new();
    for folder in FOLDERS {
        let files = source::markdown_files(&root.join(folder.path))?;
        source::within_item_limit(root, entries.len() + files.len())?;
        entries.extend(read_files(&files, folder, &settings)?);
    }
    let mut plan = plan(root, &settings, entries);
    let adopted: HashSet<&PathBuf> = plan.entries.iter().flat_map(|entry| &entry.file).collect();
    let mut left = Vec::new();
    for file in walkdir::WalkDir::new(root).sort_by_file_name().into_iter().flatten() {
        let file = file.into_path();
        if source::is_markdown(&file) && !is_readme(&file) && !adopted.contains(&file) {
            left.push(file.strip_prefix(root).unwrap_or(&file).display().to_string());
        }
    }
    if let Some(first) = left.first() {
        plan.warnings.push(format!(
            "documents such as {first} are no tasks, and stay in {} ({})",
            root.display(),
            text::count(left.len(), "file")
        ));
        let list: Vec<String> =
            left.iter().map(|file| format!("- {}", markdown::code(file))).collect();
        append(
            &mut plan.text,
            &format!("Documents that stay in the backlog:\n\n{}", list.join("\n")),
        );
    }
    Ok(plan)
}

/// Reads one file or one folder of a backlog. What the rest of it has finished holds none of them back.
pub(super) fn read_part(path: &Path) -> Result<Plan> {
    let files = if path.is_dir() { source::markdown_files(path)? } else { vec![path.to_owned()] };
    source::within_item_limit(path, files.len())?;
    let real = source::real_path(path)?;
    let within = if path.is_dir() { &real } else { real.parent().unwrap_or(&real) };
    let folder = FOLDERS.into_iter().find(|folder| within.ends_with(folder.path));
    let depth = folder.map_or(0, |folder| folder.path.split('/').count());
    let root = within.ancestors().nth(depth).unwrap_or(within);
    let settings = Settings::read(root)?;
    let mut entries = read_files(&files, folder.unwrap_or(TASKS), &settings)?;

    let mut finished = HashSet::new();
    for folder in [TASKS, COMPLETED] {
        for file in source::markdown_files(&root.join(folder.path))? {
            if let Ok(Some(other)) = read_file(&file, folder, &settings)
                && other.state == State::Done
            {
                finished.insert(other.key);
            }
        }
    }
    for entry in &entries {
        finished.remove(&entry.key);
    }
    for entry in &mut entries {
        entry.depends_on.retain(|key| !finished.contains(key));
    }
    Ok(plan(root, &settings, entries))
}

fn plan(root: &Path, settings: &Settings, mut entries: Vec<Entry>) -> Plan {
    // A task names its milestone by the id or by the title.
    let mut by_title = HashMap::new();
    for milestone in entries.iter().filter(|entry| entry.role == Role::Group) {
        by_title.insert(key(&milestone.title, Role::Group), milestone.key.clone());
    }
    for parent in entries.iter_mut().flat_map(|entry| &mut entry.parent) {
        if let Some(key) = by_title.get(parent) {
            parent.clone_from(key);
        }
    }
    entries.sort_by_cached_key(|entry| numbers(&entry.former_id));
    let config = settings.text.as_str();
    Plan {
        format: FORMAT,
        source: root.to_owned(),
        name: String::new(),
        title: settings.project.clone().unwrap_or_else(|| "Backlog".into()),
        text: if config.is_empty() { String::new() } else { markdown::fenced(config) },
        entries,
        warnings: Vec::new(),
    }
}

fn read_files(files: &[PathBuf], folder: Folder, settings: &Settings) -> Result<Vec<Entry>> {
    // Each result is kept, so that the error is that of the first bad file.
    let read = board::filter_map(files, |file| Ok(read_file(file, folder, settings).transpose()))?;
    read.into_iter().collect()
}

fn is_readme(file: &Path) -> bool {
    file.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("readme"))
}

/// `None` for a file that is no task by its name or its content.
fn read_file(file: &Path, folder: Folder, settings: &Settings) -> Result<Option<Entry>> {
    let source = source::read(file, text::MAX_FILE_BYTES)?;
    if !is_task(file, &source) {
        return Ok(None);
    }
    let entry = entry(&source, folder, settings).map_err(|flaw| at_line(file, flaw))?;
    Ok(Some(Entry { place: file.display().to_string(), file: Some(file.to_owned()), ..entry }))
}

fn at_line(file: &Path, flaw: Flaw) -> Error {
    malformed(format!("{}:{}", file.display(), flaw.line), flaw.message)
}

fn entry(source: &str, folder: Folder, settings: &Settings) -> Result<Entry, Flaw> {
    let front = Front::parse(source)?.ok_or_else(|| {
        Flaw::at(source, 0, "a task starts with front matter between `---` lines")
    })?;
    let optional = |name: &str| front.get(name).map_or(Ok(None), front::Entry::text);
    let required = |name: &str| {
        optional(name)?.ok_or_else(|| Flaw::at(source, 0, format!("`{name}` is missing or empty")))
    };
    let id = required("id")?;
    let archived = folder.path.starts_with("archive/");
    let state = match settings.state(&optional("status")?.unwrap_or_default()) {
        state if !state.is_open() => state,
        _ if folder.path == COMPLETED.path => State::Done,
        _ if archived => State::Dropped(format!("it was archived in {FORMAT}")),
        state => state,
    };
    let parent = match optional("parent_task_id")? {
        Some(parent) => Some(key(&parent, Role::Work)),
        None => optional("milestone")?.map(|milestone| key(&milestone, Role::Group)),
    };
    let dependencies = front.get("dependencies").map_or(Ok(Vec::new()), front::Entry::list)?;
    let fields = front.entries.iter().filter(|field| !field.is("title"));
    let mut entry = Entry {
        key: key(&id, folder.role),
        former_id: id,
        archived,
        role: folder.role,
        title: required("title")?,
        state,
        closed_on: optional("completed_date")?.and_then(|date| day(&date)),
        priority: priority_rank(&optional("priority")?.unwrap_or_default()),
        parent,
        depends_on: dependencies.iter().map(|id| key(id, Role::Work)).collect(),
        fields: fields.map(|field| &source[field.lines.clone()]).collect(),
        ..Entry::default()
    };
    entry.add_document(&without_markers(&source[front.body..]));
    entry.criteria = without_numbers(&entry.criteria);
    Ok(entry)
}

/// One spelling for an id. A project that changed its prefix still writes `task-7.01` for `BACK-7.1`.
fn key(id: &str, role: Role) -> String {
    let id = id.trim().to_lowercase();
    let Some(numbers) = numbers(&id).filter(|_| role != Role::Group) else {
        return if role == Role::Group { format!("milestone {id}") } else { id };
    };
    let prefix = if role == Role::Note || id.starts_with("draft-") { "draft" } else { "task" };
    let numbers: Vec<String> = numbers.iter().map(u64::to_string).collect();
    format!("{prefix}-{}", numbers.join("."))
}

fn numbers(id: &str) -> Option<Vec<u64>> {
    let dotted = id.split_once('-').map_or(id, |(_, dotted)| dotted);
    dotted.split('.').map(|number| number.parse().ok()).collect()
}

/// The text without the comments by which Backlog.md finds its sections, such as `<!-- AC:BEGIN -->`.
fn without_markers(body: &str) -> String {
    let is_marker = |line: &str| {
        let name = line.trim().strip_prefix("<!-- ").and_then(|rest| {
            rest.strip_suffix(":BEGIN -->").or_else(|| rest.strip_suffix(":END -->"))
        });
        name.is_some_and(|name| name.chars().all(|c| c.is_ascii_uppercase() || ":_".contains(c)))
    };
    body.split_inclusive('\n').filter(|line| !is_marker(line)).collect()
}

/// Criteria without the `#1` after each box. pmb numbers them by position too.
fn without_numbers(criteria: &str) -> String {
    let plain = |line: &str| {
        let (checkbox, rest) = line.split_once("] #")?;
        let (number, text) = rest.split_once(' ')?;
        (checkbox.len() == "- [x".len() && number.parse::<u32>().is_ok())
            .then(|| format!("{checkbox}] {text}"))
    };
    let lines = criteria.lines().map(|line| plain(line).unwrap_or_else(|| line.to_owned()));
    lines.collect::<Vec<_>>().join("\n")
}

impl Settings {
    fn read(root: &Path) -> Result<Self> {
        let names = ["config.yml", "config.yaml", "../backlog.config.yml"];
        let Some(file) = names.iter().map(|name| root.join(name)).find(|file| file.is_file())
        else {
            return Ok(Self::default());
        };
        let text = source::read(&file, text::MAX_FILE_BYTES)?;
        // Backlog.md reads it by line, as pmb reads front matter, so it need not be strict YAML.
        let opening = if text.starts_with("---\n") { "" } else { "---\n" };
        let block = format!("{opening}{text}\n---\n");
        let in_file = |flaw: Flaw| {
            let line = flaw.line.saturating_sub(opening.lines().count()).max(1);
            at_line(&file, Flaw { line, ..flaw })
        };
        Ok(Self {
            project: front::list(&block, "project_name").map_err(in_file)?.pop(),
            statuses: front::list(&block, "statuses").map_err(in_file)?,
            text,
        })
    }

    /// A status of the project's own is read from its column's position.
    fn state(&self, status: &str) -> State {
        if let Some(known) = State::known(status, FORMAT) {
            return known;
        }
        let is_started = |name: &String| State::known(name, FORMAT) == Some(State::InProgress);
        let first_started = self.statuses.iter().position(is_started).unwrap_or(1);
        match self.statuses.iter().position(|name| name.to_lowercase() == status.to_lowercase()) {
            Some(column) if column + 1 == self.statuses.len() => State::Done,
            Some(column) if column < first_started => State::Todo,
            Some(_) => State::InProgress,
            None => State::of(status, FORMAT),
        }
    }
}
