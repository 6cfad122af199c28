//! `pmb check`.

use serde_json::json;

use super::*;

/// Asserts what `check` finds, and that `--fix` repairs it all in one run, as its dry run says.
#[track_caller]
fn assert_repairs(sandbox: &Sandbox, codes: &[&str]) {
    assert_eq!(sandbox.codes(), codes);
    let before = sandbox.files();
    let plan = sandbox.run("check --fix --dry-run");
    assert!(sandbox.files() == before);
    assert_eq!(sandbox.run("check --fix")["changed"], plan["changed"]);
    assert_eq!(sandbox.codes(), [""; 0]);
    assert_eq!(sandbox.run("check --fix")["changed"], json!([]));
}

#[test]
fn derived_text_is_put_back_as_it_was() {
    let row = "| [t002](t002.md) | Raise the walls | 45m | t001 |\n";
    let drift = [
        (T2, "id: w1/m1/t002", "id: w3/m1/t002", "wrong-id"),
        (M1, "# w1 · m1", "# w1 · m7", "wrong-id"),
        (M1, "** todo", "** done", "status-word"),
        (M1, "the walls", "the walls — **DONE**", "row-status"),
        (M1, "walls | 45m", "walls | 2h", "row-estimate"),
        (M1, "45m | t001", "45m | —", "row-depends"),
        (M1, row, "", "row-missing"),
        (M1, row, &row.repeat(2), "row-twice"),
        (M1, "(t002.md)", "(done/t002.md)", "broken-link"),
        (INDEX, "[ ] **m1**", "[x] **m1**", "checkbox"),
        (INDEX, "4 tasks", "9 tasks", "task-count"),
        (INDEX, "(2 tasks)", "(2 tasks) — **BLOCKED**", "index-status"),
        (INDEX, "- [ ] **m2** — [Pond](m2/README.md) (2 tasks)\n", "", "not-listed"),
    ];
    let clean = garden().files();
    for (path, old, new, code) in drift {
        let sandbox = garden();
        sandbox.replace(path, old, new);
        assert_repairs(&sandbox, &[code]);
        assert_eq!(sandbox.read(path).as_bytes(), clean[path], "{code}");
    }
}

#[test]
fn what_only_a_person_can_decide_is_reported_and_left() {
    let problems = [
        (T2, "[w1/m1/t001]", "[w1/m1/t001, w1/m1/t099]", "dangling", 1),
        (T2, "ticket:", "after: [t099]\nticket:", "dangling", 0),
        (T2, "ticket:", "scope: ['src/{a']\nticket:", "bad-glob", 1),
        (T2, "ticket:", "verfy: [make]\nticket:", "broken-file", 1),
        (T2, "ticket:", "agnet: codex\nticket:", "unknown-key", 0),
        (T2, "45m", "a while", "bad-estimate", 0),
        (T2, "title: Raise the walls\n", "", "no-title", 0),
        (T2, "ticket:", "<<<<<<< HEAD\nticket:", "broken-file", 1),
        (
            T2,
            "It is there.",
            "[It](it.md) is there, and so is [the code](../../../src/x.c).",
            "broken-link",
            0,
        ),
        (M1, "| [t003]", "| t009 | Lost | 5m | — |\n| [t003]", "row-without-task", 1),
        (M1, "- **Why now:** spring\n", "", "planning", 0),
        (
            INDEX,
            "## Inbox",
            "- [ ] **m9** — Lost\n- [x] **m8** — Elsewhere\n\n## Inbox",
            "line-without-item",
            1,
        ),
    ];
    for (path, old, new, code, exit) in problems {
        let sandbox = garden();
        sandbox.replace(path, old, new);
        let report = sandbox.pmb(&["check", "--fix", "--json"]).exits(exit).json();
        assert_eq!(
            (&report["problems"][0]["code"], &report["problems"][0]["path"]),
            (&json!(code), &json!(path))
        );
        assert_eq!(sandbox.codes(), [code]);
        sandbox.has(path, new);
    }
}

#[test]
fn the_state_of_a_milestone_is_judged() {
    let sandbox = garden();
    sandbox.run("pm drop w1/m2/t001 --reason rock");
    assert_eq!(sandbox.codes(), ["undersized", "dropped-dependency"]);
    sandbox.replace(".pm/w1/m2/t002.md", "status: todo", "status: done");
    sandbox.run("check --fix");
    assert_eq!(sandbox.codes(), ["not-archived", "undersized"]);
    sandbox.run("pm done w1/m2 --evidence seen");
    sandbox.replace(".pm/w1/done/m2/done/t002.md", "status: done", "status: todo");
    sandbox.pmb(&["check", "--fix"]).exits(1);
    assert!(sandbox.codes().contains(&"open-in-archive".into()));
    std::fs::remove_file(sandbox.dir.join(".pm/w2/README.md")).unwrap();
    assert!(sandbox.codes().contains(&"no-readme".into()));
}

#[test]
fn a_move_by_hand_is_completed() {
    let sandbox = garden();
    sandbox.replace(T1, "status: todo", "status: Done");
    sandbox.write(".pm/GOAL.md", "First [the pond](./w1/m2/).\n");
    sandbox.mv(".pm/w1/m2", ".pm/w1/blocked/m2");
    sandbox.mv(".pm/w1/001.md", ".pm/w1/done/001.md");
    let links = ["broken-link"; 3];
    assert_repairs(
        &sandbox,
        &[&links[..], &["row-status", "misplaced", "checkbox", "broken-link"]].concat(),
    );
    sandbox.has(".pm/GOAL.md", "(./w1/blocked/m2/)");
    sandbox.has(".pm/w1/done/001.md", "(../m1/README.md)");
    sandbox.has(".pm/w1/m1/done/t001.md", "(../evidence/plan.png)");
}

#[test]
fn a_readme_without_a_table_gets_one() {
    let sandbox = garden();
    sandbox.run("pm done w1/m2/t001 --evidence seen");
    let readme = sandbox.read(".pm/w1/m2/README.md");
    sandbox.write(
        ".pm/w1/m2/README.md",
        readme.split_inclusive('\n').filter(|line| !line.starts_with('|')).collect::<String>(),
    );
    assert_repairs(&sandbox, &["row-missing"]);
    sandbox.has(
        ".pm/w1/m2/README.md",
        "| t001 | Dig — **DONE** | 45m | w1/m1/t001   |\n| t002 | Fill           |",
    );
}

#[test]
fn a_stale_copy_goes_but_text_that_only_it_has_stays() {
    let sandbox = garden();
    let stale = sandbox.read(T2) + "\nOnly here.\n";
    sandbox.run("pm done w1/m1/t002 --evidence seen");
    sandbox.write(T2, &stale);
    assert_repairs(&sandbox, &["duplicate"]);
    assert!(
        sandbox
            .files()
            .iter()
            .any(|(path, bytes)| path.contains("t002-copy-") && *bytes == stale.as_bytes())
    );
}

#[test]
fn of_two_items_with_one_id_one_is_renumbered() {
    let sandbox = garden();
    sandbox.run("pm done w1/m1/t002 --evidence seen");
    sandbox.write(T2, task("w1/m1/t002", "Hang the door", "todo", "t001"));
    sandbox.replace(M1, "| [t003]", "| [t002](t002.md) | Hang the door | 45m | t001 |\n| [t003]");
    sandbox.write(".pm/w1/blocked/001.md", "# 001 — Buy bulbs\n");
    sandbox.refuse("pm reopen w1/m1/t002 --reason leaks", 1, "collision");
    sandbox.refuse("pm drop w1/001 --reason late", 1, "collision");
    assert_repairs(&sandbox, &["collision", "collision"]);
    sandbox.has(M1, "| [t005](t005.md) | Hang the door | 45m | t001 |\n| [t003]");
    sandbox.has(".pm/w1/blocked/002.md", "# 002 — Buy bulbs");
}

#[test]
fn two_milestones_with_one_id_are_never_mixed() {
    let sandbox = garden();
    let rows = "| t001 | Gravel — **DONE** | 45m | — |\n| t004 | Closeout — **DONE** | 45m | — |\n";
    sandbox.write(".pm/w1/done/m1/README.md", readme("w1 · m1", "Path", "done", rows));
    sandbox.write(".pm/w1/done/m1/done/t001.md", task("w1/m1/t001", "Gravel", "done", ""));
    sandbox.write(".pm/w1/done/m1/done/t004.md", task("w1/m1/t004", "Closeout", "done", ""));
    sandbox.replace(INDEX, "- [ ] **m1**", "- [x] **m1** — Path (2 tasks)\n- [ ] **m1**");
    sandbox.refuse("pm done w1/m1/t002 --evidence seen", 1, "collision");
    sandbox.run("check --fix");
    assert_eq!(sandbox.ids(&["list", "w1/m3"]).len(), 5);
    assert_eq!(sandbox.run("show w1/m3/t002")["depends_on"], json!(["w1/m3/t001"]));
    sandbox
        .has(INDEX, "- [x] **m1** — Path (2 tasks)\n- [ ] **m3** — [Shed](m3/README.md) (4 tasks)");
}

#[test]
fn a_cycle_is_given_with_its_path() {
    let sandbox = garden();
    sandbox.replace(T1, "depends_on: []", "depends_on: [w1/001]");
    sandbox.replace(".pm/w1/001.md", "# Buy", "---\ndepends_on: w1/m2/t001\n---\n# Buy");
    sandbox.pmb(&["check", "--fix"]).exits(1);
    let expected = "\
error[cycle]: w1/m1/t001 waits for itself: w1/m1/t001 → w1/001 → w1/m2/t001 → w1/m1/t001
 --> .pm/w1/m1/t001.md:7:1
  |
7 | depends_on: [w1/001]
  | ^^^^^^^^^^^^^^^^^^^^
  |
  = help: take one of those dependencies out with `pmb pm set ID depends_on …`

1 error, 0 warnings.
";
    assert_eq!(sandbox.pmb(&["check"]).exits(1).stdout, expected);
    let within = pmb::project::Project::at(&sandbox.dir)
        .read(|board| pmb::check::check_within(board, &[id("w1/m2")]));
    assert_eq!(within.unwrap()[0].id, Some(id("w1/m2/t001")));
}

#[test]
fn scopes_overlap_only_between_tasks_that_could_run_side_by_side() {
    let sandbox = garden();
    sandbox.run("pm set w1/m1/t001 scope 'src/**'");
    sandbox.run("pm set w1/m1/t002 scope src/walls.rs");
    sandbox.run("pm add-task w1/m1 Docs --scope 'docs/**'");
    assert_eq!(sandbox.codes(), [""; 0]);
    sandbox.run("pm add-task w1/m1 Roof --scope 'src/*.rs'");
    assert_eq!(sandbox.codes(), ["scope-overlap"]);
    sandbox.run("pm set w1/m1/t006 after t002");
    assert_eq!(sandbox.codes(), [""; 0]);
}

#[test]
fn names_that_nearly_make_an_item_are_pointed_out() {
    let near = [
        "w1/m1/t5.md",
        "w1/m1/T006.md",
        "w1/m1/t007-roof.md",
        "w1/m1/blocked/t008.md",
        "w1/m1/t009.md.txt",
    ];
    let nearer =
        ["w1/7.md", "w1/m03/README.md", "w1/m4-barn/README.md", "w1/m5/readme.md", "w01/README.md"];
    let side = [
        "w1/m1/t001-notes.md",
        "w1/m1/finding.md",
        "w1/2025-01-02-diary.md",
        "w1/m1-photos/a.png",
        "w1/dev-1/run.sh",
    ];
    for (paths, expected) in
        [(near, vec!["near-miss"]), (nearer, vec!["near-miss"]), (side, vec![])]
    {
        for path in paths {
            let problems = pmb::check::check(
                &Memory::of(garden_files().into_iter().chain([(path, "x".into())])).board(),
            );
            assert_eq!(
                Vec::from_iter(problems.unwrap().iter().map(|problem| problem.code)),
                expected,
                "{path}"
            );
        }
    }
}

#[test]
fn a_bad_configuration_is_a_problem() {
    let sandbox = garden();
    sandbox.write(".pm/config.yml", "jobs: 2\n");
    assert_eq!(sandbox.codes(), ["bad-config"]);
    sandbox.mv(".pm/config.yml", ".pm/config.yaml");
    for (config, line) in
        [("jobs: 2\ngatse: []\n", 2), ("protect: ['{']", 1), ("closing: [audit]", 1)]
    {
        sandbox.write(".pm/config.yaml", config);
        let problem = &sandbox.pmb(&["check", "--json"]).exits(1).json()["problems"][0];
        assert_eq!(
            (&problem["code"], &problem["line"]),
            (&json!("bad-config"), &json!(line)),
            "{config}"
        );
    }
}

#[test]
fn since_tolerates_old_problems_wherever_they_have_moved() {
    let sandbox = garden();
    sandbox.replace(T2, "[w1/m1/t001]", "[w1/m1/t001, w9/m9/t009]");
    sandbox.replace(".pm/w1/m1/t003.md", "status: todo", "status: done");
    let sandbox = sandbox.published();
    sandbox.pmb(&["check"]).exits(1);
    for line in ["pm block w1/m1 --reason rain", "pm move w1/m1 w2"] {
        sandbox.run(line);
        assert_eq!(sandbox.run("check --since HEAD")["problems"], json!([]), "{line}");
    }
    sandbox.replace(INDEX, "(2 tasks)", "(3 tasks)");
    let report = sandbox.pmb(&["check", "--since", "origin/main", "--json"]).exits(1).json();
    assert_eq!(
        (report["problems"].as_array().unwrap().len(), &report["problems"][0]["code"]),
        (1, &json!("task-count"))
    );
    sandbox.refuse("check --since nowhere", 2, "bad-revision");
}

#[test]
fn the_examples_in_the_docs_make_a_clean_board() {
    let examples: Vec<&str> =
        include_str!("../../../docs/format.md").split("```markdown\n").skip(1).collect();
    let example = |number: usize| examples[number].split("```").next().unwrap().to_owned();
    let memory = Memory::of([
        (
            "w1/README.md",
            "# w1 — Title (worker1)\n\n- [ ] **m2** — Reliable uploads (2 tasks)\n".to_owned(),
        ),
        ("w1/m2/t002.md", example(0) + "\n" + &example(1)),
        ("w1/m2/README.md", example(2)),
        ("w1/m2/done/t001.md", task("w1/m2/t001", "Detect failures", "done", "") + &example(3)),
    ]);
    assert_eq!(pmb::check::check(&memory.board()), Ok(vec![]));
    let evidence = memory.board().item(id("w1/m2/t001")).unwrap().evidence().unwrap();
    assert!(example(3).contains(&evidence.to_markdown()));
}
