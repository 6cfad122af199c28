//! Finding out which tool's plan lies at a path, and reading its files within limits.

use std::fs;
use std::path::{Path, PathBuf};

use super::plan::{Plan, malformed};
use super::{backlog, beads, json, ralph, spec_kit, task_master};
use crate::error::{Error, Result};
use crate::text;

/// The largest file that holds a whole plan.
const MAX_PLAN_BYTES: usize = 64 << 20;
/// The most items in one run.
const MAX_ITEMS: usize = 100_000;

/// Where the tools keep a plan that is one file, from the project's folder and from their own.
const USUAL_FILES: [&str; 8] = [
    ".beads/issues.jsonl",
    "issues.jsonl",
    ".taskmaster/tasks/tasks.json",
    "tasks/tasks.json",
    "tasks.json",
    "scripts/ralph/prd.json",
    "prd.json",
    "tasks.md",
];

/// Reads the plans at a path: a plan's file or folder, or a folder in which one tool keeps its plans.
pub(super) fn plans(path: &Path) -> Result<Vec<Plan>> {
    let plans = if path.is_dir() { in_folder(path)? } else { in_file(path)? };
    within_item_limit(path, plans.iter().map(|plan| plan.entries.len()).sum())?;
    Ok(plans)
}

fn in_folder(folder: &Path) -> Result<Vec<Plan>> {
    let mut found: Vec<PathBuf> = USUAL_FILES.iter().map(|name| folder.join(name)).collect();
    found.retain(|file| file.is_file());
    let backlogs = [folder.join("backlog"), folder.join(".backlog"), folder.to_owned()];
    found.extend(backlogs.into_iter().filter(|folder| backlog::is_backlog(folder)));
    let specs = Some(folder.join("specs")).filter(|specs| specs.is_dir());
    let specs = specs.unwrap_or_else(|| folder.to_owned());
    let mut features: Vec<PathBuf> = list(&specs)?.iter().map(|it| it.join("tasks.md")).collect();
    features.retain(|file| file.is_file());
    if !features.is_empty() && (found.is_empty() || specs != folder) {
        found.push(specs.clone());
    }
    match found.as_slice() {
        [] if backlog::holds_tasks(folder) => Ok(vec![backlog::read_part(folder)?]),
        [] => Err(unknown(folder)),
        [file] if file.is_file() => in_file(file),
        [root] if backlog::is_backlog(root) => Ok(vec![backlog::read(root)?]),
        [_] => {
            let read_feature = |file: &PathBuf| spec_kit::read(file, &read(file, MAX_PLAN_BYTES)?);
            features.iter().map(read_feature).collect()
        }
        several => {
            let names = text::commas(several.iter().map(|path| path.display()));
            Err(Error::input("several-plans", format!("there are several plans: {names}"))
                .hint("name one of them; you can adopt one after the other"))
        }
    }
}

fn in_file(file: &Path) -> Result<Vec<Plan>> {
    let source = read(file, MAX_PLAN_BYTES)?;
    if is_markdown(file) && backlog::is_task(file, &source) {
        return Ok(vec![backlog::read_part(file)?]);
    }
    if has_extension(file, "jsonl") || beads::is_plan(&source) {
        return Ok(vec![beads::read(file, &source)?]);
    }
    if !has_extension(file, "json") && !source.trim_start().starts_with('{') {
        return Ok(vec![spec_kit::read(file, &source)?]);
    }
    let document = json::parse(&file.display().to_string(), 1, &source)?;
    if document.get(ralph::STORIES).is_some() {
        Ok(vec![ralph::read(file, document)?])
    } else if task_master::is_plan(&document) {
        task_master::read(file, document)
    } else {
        Err(unknown(file))
    }
}

pub(super) fn unknown(path: &Path) -> Error {
    Error::input("no-plan", format!("{} holds no plan that pmb can read", path.display())).hint(
        "name Backlog.md's backlog folder, beads' issues.jsonl (from `bd export`), Task Master's tasks.json, spec-kit's tasks.md or ralph's prd.json",
    )
}

pub(super) fn within_item_limit(path: &Path, items: usize) -> Result<()> {
    if items <= MAX_ITEMS {
        return Ok(());
    }
    Err(Error::input("too-large", format!("{} has more than {MAX_ITEMS} items", path.display()))
        .hint("adopt it in parts, or leave old finished work out"))
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::input("bad-input", format!("cannot read {}: {cause}", path.display()))
        .hint("name the plan's file or folder")
}

pub(super) fn real_path(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|cause| unreadable(path, cause))
}

/// A file's text, with LF line endings and no byte order mark.
pub(super) fn read(file: &Path, limit: usize) -> Result<String> {
    let metadata = fs::metadata(file).map_err(|cause| unreadable(file, cause))?;
    if !metadata.is_file() {
        return Err(unreadable(file, "it is not a plain file"));
    }
    if metadata.len() > limit as u64 {
        let message = format!("{} is larger than the limit of {} MiB", file.display(), limit >> 20);
        return Err(Error::input("too-large", message).hint("split it, or move the bulk out"));
    }
    let bytes = fs::read(file).map_err(|cause| unreadable(file, cause))?;
    let source = str::from_utf8(&bytes).map_err(|cause| {
        let line = 1 + memchr::memchr_iter(b'\n', &bytes[..cause.valid_up_to()]).count();
        malformed(format!("{}:{line}", file.display()), "this is not UTF-8 text")
    })?;
    Ok(text::without_bom(source).replace("\r\n", "\n").replace('\r', "\n"))
}

/// What a folder holds, sorted. A missing one holds nothing.
fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let entries = entries.map_err(|cause| unreadable(folder, cause))?;
    let mut paths: Vec<PathBuf> = entries.iter().map(fs::DirEntry::path).collect();
    paths.sort();
    Ok(paths)
}

pub(super) fn markdown_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_hidden = |file: &Path| {
        file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    Ok(list(folder)?.into_iter().filter(|file| is_markdown(file) && !is_hidden(file)).collect())
}

pub(super) fn is_markdown(file: &Path) -> bool {
    has_extension(file, "md")
}

fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}
