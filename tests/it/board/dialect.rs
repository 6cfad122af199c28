//! Boards as they are really written.

use std::path::Path;

use pmb::board::{Evidence, Status};
use pmb::check::{self, Severity};
use pmb::pm;
use serde_json::Value;

use super::*;

fn saved_as(text: &str, crlf: bool, bom: bool) -> String {
    format!(
        "{}{}",
        if bom { "\u{feff}" } else { "" },
        if crlf { text.replace('\n', "\r\n") } else { text.into() }
    )
}

#[test]
fn every_quirk_gives_its_expectation_also_with_crlf_and_a_bom() {
    let quirks =
        std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/quirks")).unwrap();
    let names: Vec<String> =
        quirks.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    assert_eq!(names.len(), 17);
    for name in names {
        for (crlf, bom) in [(false, false), (true, false), (true, true)] {
            let sandbox = Sandbox::fixture(&format!("quirks/{name}"));
            let expected: Value = serde_json::from_str(&sandbox.read("expect.json")).unwrap();
            for path in sandbox.files().keys().filter(|path| path.ends_with(".md")) {
                sandbox.write(path, saved_as(&sandbox.read(path), crlf, bom));
            }
            let tasks = || {
                let list = sandbox.run("list --all --kind task");
                let facts = |it: &Value| {
                    let facts = serde_json::json!({"status": it["status"], "title": it["title"], "depends_on": it["depends_on"]});
                    (it["id"].as_str().unwrap().to_owned(), facts)
                };
                Value::Object(list["items"].as_array().unwrap().iter().map(facts).collect())
            };
            assert_eq!(tasks(), expected["items"], "{name}");
            assert_eq!(Value::from(sandbox.ids(&["next"])), expected["ready"], "{name}");
            assert_eq!(sandbox.pmb(&["check"]).code == 1, expected["drift"] == true, "{name}");
            let repaired = sandbox.run("check --fix");
            assert_eq!(
                repaired["changed"] != serde_json::json!([]),
                expected["drift"] == true,
                "{name}"
            );
            assert_eq!(tasks(), expected["items"], "{name}");
        }
    }
}

fn garden_with(path: &str, old: &str, new: &str) -> Memory {
    let mut memory = Memory::of(garden_files());
    let text = memory.text(path);
    assert!(text.contains(old), "{old}");
    memory.0.write(path, text.replacen(old, new, 1));
    memory
}

#[track_caller]
fn assert_no_errors(memory: &Memory) {
    let problems = check::check(&memory.board()).unwrap();
    assert!(problems.iter().all(|problem| problem.severity == Severity::Warning), "{problems:#?}");
}

fn finish(memory: &mut Memory, task: &str) {
    memory.edit(|editor| pm::done(editor, id(task), Evidence::attested("seen"))).unwrap();
}

#[test]
fn statuses_read_as_people_type_them() {
    let forms = [
        ("Done", Status::Done),
        ("DONE  ", Status::Done),
        ("\"done\"", Status::Done),
        ("In Progress", Status::InProgress),
        ("in-progress", Status::InProgress),
        ("To Do", Status::Todo),
        ("\ttodo", Status::Todo),
        ("deferred", Status::Dropped),
    ];
    for (form, status) in forms {
        let memory = garden_with("w1/m1/t001.md", "todo # ours: a comment", form);
        assert_eq!(memory.board().status(id("w1/m1/t001")), Ok(Some(status)), "{form}");
    }
}

#[test]
fn dependencies_read_as_people_type_them_and_can_be_added_to() {
    let forms = [
        "depends_on: t001",
        "depends_on: T1   ",
        "depends_on:t001",
        "Depends-On: [m1/t001]",
        "depends_on: ['w1/m1/t001'] # why",
        "depends_on:\n- w1/m1/t001",
        "depends_on: # why\n  - t001 # first\n",
        "depends_on:\n  [w1/m1/t001]",
        "depends_on:\n  [\n    w1/m1/t001,\n  ]",
        "depends_on: [\n  t001\n]",
        "depends_on: [.pm/w1/m1/t001.md]",
    ];
    for form in forms {
        let mut memory = garden_with("w1/m1/t002.md", "depends_on: [w1/m1/t001]", form);
        let awaited = |memory: &Memory| {
            Vec::from_iter(memory.board().item(id("w1/m1/t002")).unwrap().awaited())
        };
        assert_eq!(awaited(&memory), [id("w1/m1/t001")], "{form}");
        for (value, expected) in
            [("[t001, w1/001]", vec![id("w1/m1/t001"), id("w1/001")]), ("", vec![])]
        {
            memory.edit(|editor| pm::set(editor, id("w1/m1/t002"), "depends_on", value)).unwrap();
            assert_eq!(awaited(&memory), expected, "{form}");
            assert_eq!(
                memory.text("w1/m1/t002.md").contains("# why"),
                form.contains("# why"),
                "{form}"
            );
        }
    }
}

#[test]
fn estimates_agree_with_their_rows_in_any_spelling() {
    for form in ["1.5h", "90 min", "1h30m", "~1h 30m  "] {
        let mut memory = garden_with("w1/m1/t001.md", "45m", form);
        assert_eq!(check::check(&memory.board()).unwrap()[0].code, "row-estimate");
        memory.0.write("w1/m1/README.md", memory.text("w1/m1/README.md").replacen("45m", "90m", 1));
        assert_eq!(check::check(&memory.board()), Ok(vec![]), "{form}");
    }
}

#[test]
fn files_need_no_final_newline_and_may_have_trailing_spaces() {
    let untidy = |text: String| text.trim_end().replace('\n', "  \n");
    let mut memory =
        Memory::of(garden_files().into_iter().map(|(path, text)| (path, untidy(text))));
    assert_eq!(check::check(&memory.board()), Ok(vec![]));
    ["w1/001", "w1/m2/t001", "w1/m2/t002"].iter().for_each(|task| finish(&mut memory, task));
    assert_eq!(check::check(&memory.board()), Ok(vec![]));
    assert!(memory.text("w1/done/m2/done/t001.md").contains("It is there.\n\n## Evidence\n"));
}

#[test]
fn an_unknown_status_names_file_and_line_and_hides_nothing_else() {
    let sandbox = garden();
    sandbox.replace(T1, "status: todo", "status: finito");
    let problem = &sandbox.pmb(&["check", "--json"]).exits(1).json()["problems"][0];
    assert_eq!(
        (&problem["code"], &problem["path"], &problem["line"]),
        (&"broken-file".into(), &T1.into(), &5.into())
    );
    let error = sandbox.refuse("pm comment w1/m1/t001 hello", 2, "broken-file");
    assert!(
        error["message"]
            .as_str()
            .unwrap()
            .starts_with(".pm/w1/m1/t001.md:5: unknown status `finito`")
    );
    assert_eq!(sandbox.ids(&["list", "--kind", "task"]).len(), 6);
    assert_eq!(sandbox.ids(&["next"]), [""; 0]);
    let broken = sandbox.read(T1);
    sandbox.run("pm done w1/m1/t002 --evidence seen");
    sandbox.pmb(&["check", "--fix"]).exits(1);
    assert_eq!(sandbox.read(T1), broken);
}

#[test]
fn a_new_marker_goes_where_the_table_keeps_its_markers() {
    let forms = [
        ("| t001 | Dig — **DONE** | 45m | — |", "| t002 | Fill — **DONE** | 45m | t001 |"),
        ("| t001 | Dig | 45m | — | — **DONE** |", "| t002 | Fill | 45m | t001 | — **DONE** |"),
        ("| t001 | Dig | 45m | — | **DONE** |", "| t002 | Fill | 45m | t001 | **DONE** |"),
        ("| t001 | Dig | 45m | — — **DONE** |", "| t002 | Fill | 45m | t001 — **DONE** |"),
        ("| t001 | Dig | 45m | — | — **DONE**", "| t002 | Fill | 45m | t001 | — **DONE**"),
        (
            "| t001 | Dig — **DONE (2025-01-02)** | 45m | — |",
            "| t002 | Fill — **DONE** | 45m | t001 |",
        ),
    ];
    for (model, expected) in forms {
        let table =
            format!("{model}\n| t002 | Fill | 45m | t001 |\n| t003 | Stock | 45m | t001–t002 |\n");
        let before = readme("w1 · m1", "Pond", "in progress", &table);
        let mut memory = Memory::of([
            ("w1/m1/README.md", before.clone()),
            ("w1/m1/done/t001.md", task("w1/m1/t001", "Dig a hole", "done", "")),
            ("w1/m1/t002.md", task("w1/m1/t002", "Fill", "todo", "t001")),
            ("w1/m1/t003.md", task("w1/m1/t003", "Stock", "todo", "t001, t002")),
        ]);
        assert_no_errors(&memory);
        finish(&mut memory, "w1/m1/t002");
        assert_eq!(
            memory.text("w1/m1/README.md"),
            before.replace("| t002 | Fill | 45m | t001 |", expected)
        );
        memory.edit(|editor| pm::reopen(editor, id("w1/m1/t002"), "leaks")).unwrap();
        assert_eq!(memory.text("w1/m1/README.md"), before);
    }
}

#[test]
fn only_the_leading_status_word_counts() {
    let mut archived = Memory::of(garden_files());
    ["w1/m2/t001", "w1/m2/t002"].iter().for_each(|task| finish(&mut archived, task));
    let text = archived.text("w1/done/m2/README.md");
    for form in [
        "done (2025-01-02)",
        "**done** 2025-01-02",
        "**DONE 2025-01-02 at last**",
        "done — **DONE** (today)",
    ] {
        archived.0.write(
            "w1/done/m2/README.md",
            text.replace("**Status:** done", &format!("**Status:** {form}")),
        );
        assert_eq!(check::check(&archived.board()), Ok(vec![]), "{form}");
    }
    for form in [
        "todo (t001 done)",
        "todo (t002 blocked on w4/m1)",
        "in progress (t001–t003 done; more)",
        "In Progress",
    ] {
        let memory = garden_with("w1/m1/README.md", "** todo", &format!("** {form}"));
        assert_eq!(check::check(&memory.board()), Ok(vec![]), "{form}");
    }
}

#[test]
fn index_lines_of_every_form_are_ticked_and_follow_their_item() {
    let pond = "- [ ] **m2** — [Pond](m2/README.md) (2 tasks)";
    let seeds = "- [ ] [001](001.md) — Buy seeds";
    let forms = [
        (
            pond,
            "- [ ] **m2** — Pond (2 tasks; 1 hard) ← from w1/001",
            "- [x] **m2** — Pond (2 tasks; 1 hard) ← from w1/001",
        ),
        (
            pond,
            "* [ ] **m2** — [Pond](./m2/README.md)\n  (2 tasks, ~3h)",
            "* [x] **m2** — [Pond](./done/m2/README.md)\n  (2 tasks, ~3h)",
        ),
        (pond, "- **m2** was discussed\n- [ ] **m2** —", "- **m2** was discussed\n- [x] **m2** —"),
        (seeds, "- `001.md` — Buy seeds", "- `001.md` — Buy seeds"),
        (seeds, "- [001](./001.md) — Buy seeds", "- [001](./done/001.md) — Buy seeds"),
        (seeds, "- [ ] [001 — Buy seeds](001.md#why)", "- [x] [001 — Buy seeds](done/001.md#why)"),
        (seeds, "- [Buy seeds](001.md)", "- [Buy seeds](done/001.md)"),
        (
            seeds,
            "- [ ] **001** — [Buy seeds](001.md) (55m)",
            "- [x] **001** — [Buy seeds](done/001.md) (55m)",
        ),
    ];
    for (usual, form, closed) in forms {
        let mut memory = garden_with("w1/README.md", usual, form);
        assert_eq!(check::check(&memory.board()), Ok(vec![]), "{form}");
        ["w1/001", "w1/m2/t001", "w1/m2/t002"].iter().for_each(|task| finish(&mut memory, task));
        assert!(
            memory.text("w1/README.md").contains(&format!("{closed}\n")),
            "{}",
            memory.text("w1/README.md")
        );
        assert_eq!(check::check(&memory.board()), Ok(vec![]), "{form}");
    }
}

#[test]
fn unblocking_keeps_the_reason_that_an_index_line_gave() {
    let sandbox = Sandbox::fixture("quirks/blocked-milestone");
    sandbox.run("pm unblock w1/m1");
    sandbox.has(
        INDEX,
        "— was blocked (the council (parks desk) has to issue a permit) — [Beehive](m1/README.md)",
    );
    sandbox.has(M1, "**Status:** in progress (t001 done; no permit yet)");
    sandbox.assert_clean();
}

#[test]
fn numbers_sort_by_value_and_side_files_are_no_items() {
    let fenced =
        format!("# Old\n\n```\n{}```\n\n---\n\nClosed.\n", task("w1/m1/t009", "Old", "todo", ""));
    let mut files =
        vec![("w0/README.md", "# w0 — Early\n".to_owned()), ("w0/1000.md", "# 1000 — Late".into())];
    files.extend([
        ("w0/999.md", fenced),
        ("001.md", "one line".into()),
        ("w0/m90/evidence/a.png", String::new()),
    ]);
    files.extend([
        ("w0/routine/README.md", String::new()),
        ("w0/done/closed-1.md", "- [x] **m7** — Gone\n".into()),
    ]);
    let memory = Memory::of(files);
    let list =
        pmb::view::list(&memory.board(), pmb::view::Filter { all: true, ..Default::default() })
            .unwrap();
    let titles: Vec<_> =
        list.items.iter().map(|item| format!("{} {}", item.id, item.title)).collect();
    assert_eq!(titles, ["w0 Early", "w0/999 Old", "w0/1000 Late"]);
    assert_eq!(check::check(&memory.board()), Ok(vec![]));
}

#[test]
fn a_flat_archive_is_fine_and_is_filed_when_it_reopens() {
    let sandbox = garden();
    sandbox.run("pm drop w1/m2/t001 --reason rock");
    sandbox.run("pm done w1/m2/t002 --evidence seen");
    for name in ["t001.md", "t002.md"] {
        sandbox.mv(&format!(".pm/w1/done/m2/done/{name}"), &format!(".pm/w1/done/m2/{name}"));
    }
    assert_eq!(sandbox.codes(), [""; 0]);
    sandbox.run("pm reopen w1/m2/t001 --reason dynamite");
    sandbox.has(".pm/w1/m2/done/t002.md", "status: done");
    sandbox.assert_clean();
}

#[test]
fn the_nearest_board_is_taken() {
    let sandbox = garden();
    sandbox.write("mobile/.pm/w7/README.md", "# w7 — Phone\n");
    sandbox.write("mobile/src/main.c", "");
    assert_eq!(sandbox.inside("mobile/src").ids(&["list"]), ["w7"]);
}

#[test]
fn closing_tasks_are_known_by_title_also_while_a_task_is_added() {
    let sandbox = garden();
    sandbox.run("pm set w1/m1/t001 title 'Test coverage: measure it'");
    sandbox.run("pm set w1/m1/t003 title 'Simplify the shed'");
    sandbox.run("pm set w1/m1/t004 title 'Closeout of m1'");
    sandbox.run("pm add-task w1/m1 'Simplify: the roof'");
    sandbox.has(M1, "Simplify: the roof | 30m | — |\n| [t003](t003.md) | Simplify the shed | 45m | t002, t005 |");
    let closing =
        (1..=5).map(|number| sandbox.run(&format!("show w1/m1/t00{number}"))["closing"].clone());
    assert_eq!(
        Value::from_iter(closing),
        serde_json::json!([null, null, "simplify", "closeout", null])
    );
}

#[test]
fn odd_spaces_are_spaces_and_bare_carriage_returns_are_named() {
    let memory = garden_with("w1/m1/t001.md", "Acceptance criteria", "Acceptance\u{a0} Criteria");
    assert_eq!(memory.board().item(id("w1/m1/t001")).unwrap().criteria().len(), 1);
    for (path, text) in garden_files().into_iter().filter(|(path, _)| path.ends_with(".md")) {
        let item =
            pmb::board::Item::parse(pmb::board::Place::of(path).unwrap(), text.replace('\n', "\r"));
        assert!(item.flaw.unwrap().message.contains("CR alone"), "{path}");
    }
}

#[test]
fn rows_may_say_more_than_the_front_matter() {
    let rows = "| t001 | A | — | — (w4/m1) | **DEFERRED** → [w1/001](../001.md) |\n\
                | t002 | [B](./t002.md) | 45m | (m2) | **BLOCKED: transferred** |\n\
                | t003 | C `a|b` | 45m | t001,t002 |\n| t004 | D | 45m | w1/m2/t001–t003, w1/001 |\n";
    let mut files = garden_files();
    files.retain(|(path, _)| !path.starts_with("w1/m2/"));
    files.extend([
        ("w1/m2/README.md", readme("w1 · m2", "Pond", "blocked (a permit)", rows)),
        ("w1/m2/done/t001.md", task("w1/m2/t001", "A", "deferred", "")),
        ("w1/m2/t002.md", task("w1/m2/t002", "B", "blocked", "")),
        ("w1/m2/t003.md", task("w1/m2/t003", "C", "todo", "t001, t002")),
        ("w1/m2/t004.md", task("w1/m2/t004", "D", "todo", "t001-t003, w1/001")),
    ]);
    let mut memory = Memory::of(files);
    memory.0.write(
        "w1/README.md",
        memory.text("w1/README.md").replace("(2 tasks)", "(4 tasks; 1 dropped, ~4–6h)"),
    );
    assert_no_errors(&memory);
    assert_eq!(memory.edit(check::fix).unwrap().1.diff(), "");
}
