//! What holds after any sequence of operations. `PMB_CASES=N` tries more seeds.

use std::collections::BTreeSet;

use fastrand::Rng;
use pmb::board::{Evidence, Item, Kind, Place, Status};
use pmb::check::{self, Severity};
use pmb::markdown::front;
use pmb::pm::Operation;
use pmb::view::{self, Filter};
use serde_json::{from_value, json};

use super::*;

fn seeds(usually: u64) -> std::ops::Range<u64> {
    0..std::env::var("PMB_CASES").map_or(usually, |cases| cases.parse().unwrap())
}

fn any_text(rng: &mut Rng) -> String {
    const PIECES: &[&str] = &[
        "a",
        "Roof",
        "null",
        "1.10",
        " ",
        "  ",
        "\t",
        ": ",
        ":",
        " #",
        "#",
        "|",
        "\\",
        "---",
        "\"",
        "'",
        "`",
        "``",
        "*",
        "**",
        "_",
        "[",
        "]",
        "(",
        ")",
        "](",
        "{",
        ",",
        "<b>",
        "<!--",
        "&amp;",
        "~~",
        "屋顶",
        "🏠",
        "é",
        " — ",
        "- ",
        "> ",
        "%",
        "!",
        "&a",
        "*a",
        "**DONE**",
        "**Status:** done",
        "(3 tasks)",
        "(worker2)",
        "w1 · m1",
        "001",
        "t001",
        "Closeout",
        "[x](y.md)",
        "{{ x }}",
    ];
    let text: String = (0..rng.usize(1..6)).map(|_| *rng.choice(PIECES).unwrap()).collect();
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).unwrap_or("a".into())
}

/// It often stays with the `last` item, so that operations meet.
fn any_operation(rng: &mut Rng, ids: &[Id], last: Id) -> Operation {
    let mut of = |kinds: &[Kind]| {
        let fitting: Vec<Id> =
            ids.iter().copied().filter(|id| kinds.contains(&id.kind())).collect();
        if fitting.contains(&last) && rng.u8(..3) > 0 { last } else { rng.choice(fitting).unwrap() }
    };
    let (workstream, milestone, task, note) =
        (of(&[Kind::Workstream]), of(&[Kind::Milestone]), of(&[Kind::Task]), of(&[Kind::Note]));
    let other = of(&[Kind::Task, Kind::Milestone, Kind::Note]).to_string();
    let (id, text) = (rng.choice([task, task, milestone, note]).unwrap(), any_text(rng));
    let reason = [any_text(rng), any_text(rng)]
        .join(rng.choice([" ", "\n", "\n\n## Evidence\n", "\n```\n"]).unwrap());
    let tasks = json!([{"title": any_text(rng), "estimate": "1h"}, {"title": any_text(rng), "estimate": "1h", "depends_on": [1]}]);
    let proposed =
        from_value(crate::support::milestone(&workstream.to_string(), &text, tasks.clone()))
            .unwrap();
    let set = |id, key: &str, value| Operation::Set { id, key: key.into(), value };
    match rng.usize(..26) {
        0 => Operation::NewWorkstream { title: Some(text) },
        1 => Operation::Add { workstream, title: text, why: reason.clone(), body: Some(reason) },
        2 => Operation::NewMilestone { workstream, milestone: proposed },
        3 => Operation::Promote { notes: vec![note], milestone: proposed },
        4 | 5 => Operation::AddTask {
            milestone,
            task: from_value(json!({"title": text, "depends_on": [other], "verify": [reason]}))
                .unwrap(),
        },
        6 | 7 => set(rng.choice([id, id, workstream]).unwrap(), "title", text),
        8 => set(id, "depends_on", other),
        9 => set(task, "estimate", format!("{}m", rng.u8(1..))),
        10 => Operation::Comment { now: false, id, text: reason },
        11 => Operation::Claim { id: task },
        12 => Operation::Unclaim { id: task },
        13 => Operation::Split { id: task, parts: from_value(tasks).unwrap() },
        14..=17 => Operation::Done { id, evidence: Evidence::attested(reason), contract: None },
        18 => Operation::Block { id, reason },
        19 => Operation::Unblock { id },
        20 => Operation::Answer { id, text: reason },
        21 => Operation::Drop { id, reason },
        22 | 23 => Operation::Reopen { id, reason },
        _ => {
            Operation::Move { id, to: if id.kind() == Kind::Task { milestone } else { workstream } }
        }
    }
}

fn all_ids(memory: &Memory) -> Vec<Id> {
    let list = view::list(&memory.board(), Filter { all: true, ..Filter::default() }).unwrap();
    list.items.into_iter().map(|item| item.id).collect()
}

/// Whether a line holds something that pmb derives or that an operation sets. Every other line must stay as it is.
fn may_change(line: &str) -> bool {
    let starts = [
        "id:",
        "title:",
        "status:",
        "estimate:",
        "depends_on:",
        "# ",
        "|",
        "- [",
        "- ~~",
        "**Worker:**",
        "**Status:**",
    ];
    starts.iter().any(|start| line.starts_with(start)) || line.contains("](")
}

fn assert_only_splices(changes: &ChangeSet, crlf: bool) {
    for write in &changes.writes {
        let [before, after] = [&write.before, &write.after]
            .map(|bytes| String::from_utf8(bytes.clone().unwrap_or_default()).unwrap());
        let mut kept = after.split_inclusive('\n');
        for line in before.split_inclusive('\n').filter(|line| !may_change(line)) {
            assert!(kept.any(|it| it == line), "{line:?} is gone from {}:\n{after}", write.path);
        }
        assert_eq!(before.matches("ours:").count(), after.matches("ours:").count());
        assert!(
            !(crlf && before.contains('\r') && after.replace("\r\n", "").contains('\n')),
            "{after:?}"
        );
    }
}

fn assert_agrees_with_yaml(item: &Item) {
    let Some(block) = item.text[..item.body].trim_end().strip_suffix("---") else { return };
    let yaml: serde_json::Value =
        serde_yaml::from_str(block).unwrap_or_else(|cause| panic!("{cause}: {block}"));
    if item.id.kind() == Kind::Task {
        assert_eq!((&yaml["title"], &yaml["status"]), (&json!(item.title), &json!(item.status)));
    }
    for key in ["depends_on", "verify"] {
        assert_eq!(
            yaml.get(key).unwrap_or(&json!([])),
            &json!(front::list(&item.text, key).unwrap())
        );
    }
}

fn promised_status(operation: &Operation) -> Option<Status> {
    match operation {
        Operation::Done { .. } => Some(Status::Done),
        Operation::Drop { .. } => Some(Status::Dropped),
        Operation::Block { .. } => Some(Status::Blocked),
        Operation::Claim { .. } => Some(Status::InProgress),
        Operation::Unclaim { .. }
        | Operation::Unblock { .. }
        | Operation::Answer { .. }
        | Operation::Reopen { .. } => Some(Status::Todo),
        _ => None,
    }
}

fn given_title(operation: &Operation) -> Option<&str> {
    match operation {
        Operation::NewWorkstream { title } => title.as_deref(),
        Operation::Add { title, .. } => Some(title),
        Operation::AddTask { task, .. } => Some(&task.title),
        Operation::Set { key, value, .. } if key == "title" => Some(value),
        _ => None,
    }
}

#[test]
fn any_sequence_of_operations_keeps_the_board_true() {
    let mut succeeded = BTreeSet::new();
    for seed in seeds(25) {
        let (mut rng, crlf) = (Rng::with_seed(seed), seed % 3 == 0);
        let saved = |text: String| if crlf { text.replace('\n', "\r\n") } else { text };
        let mut memory =
            Memory::of(garden_files().into_iter().map(|(path, text)| (path, saved(text))));
        let mut ids = all_ids(&memory);
        let mut last = ids[1];
        let mut ever: BTreeSet<Id> = ids.iter().copied().collect();
        for step in 0..30 {
            let operation = any_operation(&mut rng, &ids, last);
            let case = format!("seed {seed}, step {step}: {operation:?}");
            let ((id, created), changes) = match memory
                .edit(|editor| Ok((operation.plan(editor)?, editor.created.clone())))
            {
                Ok(done) => done,
                Err(error) => {
                    assert!(error.exit as i32 == 1 && error.code != "exists", "{case}: {error}");
                    continue;
                }
            };
            succeeded.insert(operation.name());
            let (board, now) = (memory.board(), all_ids(&memory));
            let problems = check::check(&board).unwrap();
            // Links within the archive are left to `check --fix`.
            let is_drift = |it: &&check::Problem| {
                it.severity == Severity::Error || (it.fixable && it.code != "broken-link")
            };
            assert_eq!(problems.iter().find(is_drift), None, "{case}\n{}", changes.diff());
            assert_eq!(now.len(), ids.len() + created.len(), "{case}");
            assert!(now.iter().filter(|id| !ids.contains(id)).all(|id| ever.insert(*id)), "{case}");
            if let Some(title) = given_title(&operation) {
                // In a heading, a run of spaces is written as the one space that it renders as.
                let read = board.item(id).unwrap().title;
                let spaced = title.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
                assert!(read == title || (id.kind() != Kind::Task && read == spaced), "{case}");
            }
            let status = board.file(id).unwrap().unwrap().status;
            assert_eq!(promised_status(&operation).unwrap_or(status), status, "{case}");
            assert_only_splices(&changes, crlf);
            for place in changes.writes.iter().filter_map(|write| Place::of(&write.path)) {
                assert_agrees_with_yaml(&Item::read(&memory.0, place).unwrap());
            }
            (ids, last) = (now, id);
        }
    }
    assert_eq!(succeeded.len(), 17, "{succeeded:?}");
}

#[test]
fn a_repair_of_any_damage_loses_no_text_and_is_idempotent() {
    for seed in seeds(100) {
        let (mut rng, mut memory) = (Rng::with_seed(seed), Memory::of(garden_files()));
        for _ in 0..4 {
            let file = rng.choice(memory.0.files("").unwrap()).unwrap();
            let (text, home) = (
                memory.text(&file),
                Place::of(&file).and_then(|place| rng.choice(Place::homes(place.id))),
            );
            let free = home.map(Place::path).filter(|path| memory.0.node(path) == Ok(None));
            let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
            let line = rng.usize(..lines.len());
            match (rng.usize(..7), free) {
                (0, Some(free)) => memory.0.rename(&file, &free),
                (1, Some(free)) => {
                    memory.0.write(&free, format!("{text}\nours: only in copy {}\n", rng.u32(..)))
                }
                (2, Some(free)) => memory.0.write(
                    &free,
                    text.replacen("title: ", "title: Other ", 1).replacen(" — ", " — Other ", 1),
                ),
                (3, _) => memory.0.write(
                    &file,
                    text.replace("todo", rng.choice(["done", "blocked", "dropped"]).unwrap()),
                ),
                (4, _) => {
                    memory.0.write(&file, [&lines[..=line], &lines[line..]].concat().concat())
                }
                (5, _) if lines.len() > 1 => {
                    lines.remove(line);
                    memory.0.write(&file, lines.concat());
                }
                _ => memory.0.write(&file, text.replacen("[ ]", "[x]", 1).replacen("45m", "1h", 1)),
            }
        }
        let ours = |memory: &Memory| {
            let texts = memory
                .0
                .files("")
                .unwrap()
                .iter()
                .map(|file| memory.text(file))
                .collect::<Vec<_>>()
                .join("\n");
            texts
                .lines()
                .filter_map(|line| {
                    Some(line.split_once("ours:")?.1.split(" — ").next()?.to_owned())
                })
                .collect::<BTreeSet<_>>()
        };
        let before = ours(&memory);
        memory.edit(check::fix).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(ours(&memory), before, "seed {seed}");
        let left = check::check(&memory.board()).unwrap();
        let is_broken = left.iter().any(|problem| problem.code == "broken-file");
        assert_eq!(
            left.iter().find(|it| it.fixable && !(is_broken && it.code == "collision")),
            None,
            "seed {seed}"
        );
        assert_eq!(memory.edit(check::fix).unwrap().1.diff(), "", "seed {seed}");
    }
}

#[test]
fn no_text_makes_a_reader_or_an_operation_panic() {
    for seed in seeds(100) {
        let (mut rng, mut memory) = (Rng::with_seed(seed), Memory::of(garden_files()));
        let ids = all_ids(&memory);
        for _ in 0..12 {
            let file = rng.choice(memory.0.files("").unwrap()).unwrap();
            let mut text = memory.text(&file);
            let start = text.floor_char_boundary(rng.usize(..=text.len()));
            let noise = any_text(&mut rng)
                + rng.choice(["", "", "\n", "\r", "\u{feff}", "\u{a0}"]).unwrap();
            text.replace_range(start..text.floor_char_boundary(start + rng.usize(..12)), &noise);
            memory.0.write(&file, text);
        }
        let broken = |memory: &Memory| {
            let problems = check::check(&memory.board()).unwrap();
            problems.iter().filter(|problem| problem.code == "broken-file").count()
        };
        let before = broken(&memory);
        view::search::search(&memory.board(), &any_text(&mut rng), None, 1).unwrap();
        view::graph::graph(&memory.board(), None).unwrap();
        for _ in 0..5 {
            let operation = any_operation(&mut rng, &ids, ids[1]);
            let _ = memory.edit(|editor| operation.plan(editor));
        }
        memory.edit(check::fix).unwrap();
        assert_eq!(broken(&memory), before, "seed {seed}");
    }
}
