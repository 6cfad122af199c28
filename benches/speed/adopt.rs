//! `pmb adopt` on a large plan of each format, against copying the files that it wrote.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::report::{self, Report, count, figure};
use crate::scratch::{Place, Scratch};
use crate::{LARGE, Result, timing};

const TARGET_MS: f64 = 10_000.0;
/// A parent and its children.
const FAMILY: usize = 10;

/// Writes a plan of `LARGE` items.
type Generator = fn(&Place) -> Result<()>;

pub fn measure(scratch: &Scratch, report: &mut Report) -> Result<()> {
    let plans: [(&str, Generator); 6] = [
        ("Backlog.md", backlog),
        ("beads", |place| beads(place, true)),
        ("beads, every issue open and in no epic", |place| beads(place, false)),
        ("Task Master", task_master),
        ("spec-kit", spec_kit),
        ("ralph", ralph),
    ];
    report::table(
        &format!("Adopting {} items", count(LARGE)),
        ["Plan", "Files", "ms", "Copy and sync, ms", "Ratio", "Second run, ms"],
    );
    for (name, generate) in plans {
        let place = scratch.place(&format!("adopt {name}"))?;
        generate(&place)?;
        place.run("pmb init")?;
        place.settle()?;
        let mut output = Vec::new();
        let ms = timing::timed(|| place.run("pmb adopt . --json").map(|json| output = json))?;
        let adopted: Value = serde_json::from_slice(&output)?;
        let length = |key: &str| adopted[key].as_array().map_or(0, Vec::len);
        if length("items") != LARGE {
            return Err(format!("{name}: {} items were adopted", length("items")).into());
        }
        place.run("pmb check")?;
        let again = timing::timed(|| place.run("pmb adopt ."))?;
        place.settle()?;
        let copy = timing::timed(|| {
            copy_folder(&place.dir.join(".pm"), &place.dir.join("copy"))?;
            place.settle()
        })?;
        let judged = report.judge(&format!("adopting {name}"), ms, TARGET_MS);
        let files = count(length("changed"));
        report::row(name, [files, judged, figure(copy), figure(ms / copy), figure(again)]);
    }
    Ok(())
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir(target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}

fn is_done(number: usize) -> bool {
    number < LARGE / 2
}

fn title(number: usize) -> String {
    format!("Handle case {number} of the upload queue")
}

/// About 500 bytes.
fn description() -> String {
    "The queue keeps each upload until the server has confirmed it, and retries with a pause. "
        .repeat(6)
}

/// The first item of a family is the parent, and each child but the first waits for the one before.
fn parent(number: usize) -> Option<usize> {
    (!number.is_multiple_of(FAMILY)).then_some(number - number % FAMILY)
}

fn awaited(number: usize) -> Option<usize> {
    (number % FAMILY > 1).then(|| number - 1)
}

fn backlog(place: &Place) -> Result<()> {
    for number in 0..LARGE {
        let status = if is_done(number) { "Done" } else { "To Do" };
        let mut text =
            format!("---\nid: task-{number}\ntitle: {}\nstatus: {status}\n", title(number));
        if let Some(parent) = parent(number) {
            writeln!(text, "parent_task_id: task-{parent}")?;
        }
        if let Some(awaited) = awaited(number) {
            writeln!(text, "dependencies:\n  - task-{awaited}")?;
        }
        writeln!(text, "---\n\n## Description\n\n{}\n", description())?;
        writeln!(text, "## Acceptance Criteria\n\n- [ ] #1 No upload is lost")?;
        place.write(format!("backlog/tasks/task-{number} - Case.md"), text)?;
    }
    Ok(())
}

fn beads(place: &Place, in_epics: bool) -> Result<()> {
    let mut text = String::new();
    for number in 0..LARGE {
        let link = |kind, other| json!({"depends_on_id": format!("up-{other}"), "type": kind});
        let mut dependencies = Vec::from_iter(awaited(number).map(|it| link("blocks", it)));
        if in_epics {
            dependencies.extend(parent(number).map(|parent| link("parent-child", parent)));
        }
        let issue = json!({
            "id": format!("up-{number}"), "title": title(number), "description": description(),
            "status": if in_epics && is_done(number) { "closed" } else { "open" },
            "priority": 2, "dependencies": dependencies,
        });
        writeln!(text, "{issue}")?;
    }
    place.write(".beads/issues.jsonl", text)
}

fn task_master(place: &Place) -> Result<()> {
    let task = |number: usize, id: usize, awaited: Option<usize>| {
        json!({
            "id": id, "title": title(number), "description": description(),
            "testStrategy": "No upload is lost.", "dependencies": Vec::from_iter(awaited),
            "status": if is_done(number) { "done" } else { "pending" },
        })
    };
    let mut tasks = Vec::new();
    for first in (0..LARGE).step_by(FAMILY) {
        let mut parent = task(first, first / FAMILY, (first / FAMILY).checked_sub(1));
        parent["subtasks"] = (1..FAMILY).map(|id| task(first + id, id, awaited(id))).collect();
        tasks.push(parent);
    }
    place.write("tasks.json", json!({"master": {"tasks": tasks}}).to_string())
}

fn spec_kit(place: &Place) -> Result<()> {
    let mut text = String::from("# Tasks: Uploads\n");
    for number in 0..LARGE {
        let mark = if is_done(number) { 'X' } else { ' ' };
        match parent(number) {
            None => writeln!(text, "\n## Phase {number}: Cases\n\n**Goal**: {}\n", description())?,
            Some(_) => writeln!(text, "- [{mark}] T{number} {} in src/{number}.rs", title(number))?,
        }
    }
    place.write("tasks.md", text)
}

/// The feature itself is one item.
fn ralph(place: &Place) -> Result<()> {
    let story = |number: usize| {
        json!({
            "id": format!("US-{number}"), "title": title(number), "description": description(),
            "acceptanceCriteria": ["No upload is lost"], "priority": number, "passes": is_done(number),
        })
    };
    let stories: Vec<Value> = (1..LARGE).map(story).collect();
    place.write("prd.json", json!({"project": "Uploads", "userStories": stories}).to_string())
}
