//! What each operation does.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;

#[test]
fn every_operation_keeps_what_is_not_its_own_and_a_dry_run_only_shows_it() {
    for (first, line) in OPERATIONS {
        let sandbox = with_inputs(garden());
        for (path, text) in garden_files() {
            let path = sandbox.dir.join(".pm").join(path);
            sandbox.write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n")));
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o640)).unwrap();
        }
        first.iter().for_each(|line| drop(sandbox.run(line)));
        let before = sandbox.files();
        let plan = sandbox.run(&format!("{line} --dry-run"));
        assert!(sandbox.files() == before, "{line}");
        assert!(plan["diff"].as_str().unwrap().contains("+++ b/.pm/"), "{line}");

        let changed = sandbox.run(line)["changed"].clone();
        let after = sandbox.files();
        let differing =
            before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path));
        assert_eq!(changed, json!(differing.collect::<std::collections::BTreeSet<_>>()), "{line}");
        assert_eq!(changed, plan["changed"], "{line}");
        let mut ours = [before, after.clone()].map(|files| {
            let texts = files
                .into_values()
                .map(|bytes| String::from_utf8(bytes).unwrap())
                .collect::<Vec<_>>()
                .join("\n");
            let tails = texts.split('\n').filter_map(|line| {
                Some(line.split_once("ours:")?.1.split(" — ").next()?.trim_end())
            });
            tails.map(String::from).collect::<Vec<_>>()
        });
        ours.iter_mut().for_each(|tails| tails.sort());
        assert_eq!(ours[0], ours[1], "{line}");
        for (path, bytes) in
            after.iter().filter(|(_, bytes)| bytes.starts_with("\u{feff}".as_bytes()))
        {
            assert!(
                !String::from_utf8_lossy(bytes).replace("\r\n", "").contains('\n'),
                "{line}: {path}"
            );
            assert_eq!(
                sandbox.dir.join(path).metadata().unwrap().permissions().mode() & 0o777,
                0o640,
                "{line}: {path}"
            );
        }
        let with_bom =
            after.values().filter(|bytes| bytes.starts_with("\u{feff}".as_bytes())).count();
        assert_eq!(with_bom, garden_files().len(), "{line}");
        sandbox.assert_clean();
    }
}

#[test]
fn done_touches_the_task_and_its_readme_alone() {
    let sandbox = garden();
    let (task, readme) = (sandbox.read(T1), sandbox.read(M1));
    let done = sandbox.run("pm done w1/m1/t001 --evidence 'it is level'");
    assert_eq!(done["changed"], json!([M1, ".pm/w1/m1/done/t001.md", T1]));
    let expected =
        task.replace("status: todo", "status: done").replace("(evidence/", "(../evidence/");
    assert!(
        sandbox
            .read(".pm/w1/m1/done/t001.md")
            .starts_with(&(expected + "\n## Evidence\n\n- **Grade:** attested\n"))
    );
    let expected = readme
        .replace("** todo", "** in progress")
        .replace("(t001.md) | Lay the base", "(done/t001.md) | Lay the base — **DONE**");
    assert_eq!(sandbox.read(M1), expected);
    assert_eq!(sandbox.run("show w1/m1/t001")["evidence"]["summary"], "it is level");
    assert_eq!(sandbox.run("pm done w1/m1/t001")["changed"], json!([]));
}

#[test]
fn the_last_task_archives_the_milestone_with_its_files_and_links() {
    let sandbox = garden();
    std::fs::create_dir(sandbox.dir.join(".pm/w1/m1/empty")).unwrap();
    let early = sandbox.run("pm done w1/m1/t004 --evidence seen");
    assert_eq!(
        early["warnings"],
        json!(["w1/m1/t004 is done out of order: it waits for w1/m1/t003"])
    );
    (1..=3).for_each(|n| drop(sandbox.run(&format!("pm done w1/m1/t00{n} --evidence seen"))));
    assert!(!sandbox.dir.join(".pm/w1/m1").exists());
    sandbox.has(".pm/w1/done/m1/evidence/plan.png", "a picture");
    sandbox.has(".pm/w1/done/m1/README.md", "**Status:** done — ours: the prose");
    sandbox.has(INDEX, "- [x] **m1** — [Shed](done/m1/README.md) (4 tasks)");
    sandbox.has(".pm/w1/001.md", "(done/m1/README.md)");
    assert_eq!(sandbox.ids(&["next"]), ["w1/m2/t001"]);
    assert_eq!(sandbox.codes(), [""; 0]);
}

#[test]
fn what_git_leaves_behind_after_a_move_confuses_nothing() {
    let sandbox = garden();
    sandbox.write(".pm/w1/m2/.DS_Store", "old");
    sandbox.run("pm drop w1/m2 --reason frogs");
    sandbox.write(".pm/w1/m2/.DS_Store", "new");
    std::fs::create_dir_all(sandbox.dir.join(".pm/w1/m2/done")).unwrap();
    std::fs::create_dir_all(sandbox.dir.join(".pm/w1/done/m1/done")).unwrap();
    assert_eq!(sandbox.ids(&["list", "--kind", "milestone"]), ["w1/m1"]);
    assert_eq!(sandbox.ids(&["next"]), ["w1/m1/t001"]);
    assert_eq!(sandbox.codes(), [""; 0]);
    sandbox.run("pm reopen w1/m2 --reason newts");
    assert_eq!(
        [".DS_Store", ".DS_Store.1"].map(|name| sandbox.read(format!(".pm/w1/m2/{name}"))),
        ["new", "old"]
    );
}

#[test]
fn done_runs_the_checks_and_the_gates_and_records_them() {
    let sandbox = garden();
    sandbox.write(".pm/config.yaml", "gates: [test -f gate]\n");
    sandbox.run("pm set w1/m2/t001 verify 'test -f hole'");
    sandbox.run("pm set w1/m2 verify 'test -f fish'");
    for missing in ["hole", "gate"] {
        sandbox.pmb(&["verify", "w1/m2/t001"]).exits(1);
        let error = sandbox.refuse("pm done w1/m2/t001 --evidence honestly", 1, "check-failed");
        assert!(error["message"].as_str().unwrap().contains(missing));
        sandbox.write(missing, "");
    }
    assert_eq!(sandbox.run("verify w1/m2/t001")["passed"], true);
    sandbox.run("pm done w1/m2/t001");
    let evidence = &sandbox.run("show w1/m2/t001")["evidence"];
    assert_eq!(
        (&evidence["grade"], &evidence["checks"][1]["command"]),
        (&json!("attested"), &json!("test -f gate"))
    );
    // The last task also runs the milestone's own check.
    sandbox.refuse("pm done w1/m2/t002 --evidence seen", 1, "check-failed");
    sandbox.run("pm done w1/m2/t002 --evidence seen --skip-verify");
    assert_eq!(sandbox.run("show w1/m2/t002")["evidence"]["checks"], json!([]));
    sandbox.replace(".pm/w1/done/m2/done/t001.md", "It is there", "It is deep");
    assert_eq!(sandbox.run("show w1/m2/t001")["stale_evidence"], true);
}

#[test]
fn a_milestones_own_check_cannot_be_got_round() {
    let sandbox = garden();
    sandbox.run("pm set w1/m2 verify false");
    // While its check runs, the task becomes the last one.
    sandbox.run("pm set w1/m2/t001 verify 'pmb pm drop w1/m2/t002 --reason dry'");
    assert_eq!(
        sandbox.pmb(&["pm", "done", "w1/m2/t001", "--json"]).exits(1).json()["error"]["code"],
        "contract-changed"
    );
    sandbox.run("pm reopen w1/m2/t002 --reason wet");
    sandbox.run("pm set w1/m2/t001 verify true");
    sandbox.run("pm done w1/m2/t001");
    sandbox.run("pm drop w1/m2/t002 --reason dry");
    assert_eq!(sandbox.status_of("w1/m2"), "in_progress");
    sandbox.refuse("pm done w1/m2", 1, "check-failed");
}

#[test]
fn an_agent_may_run_only_the_committed_checks() {
    use pmb::project::{Done, Mode, Project, Trust};
    let sandbox = garden();
    sandbox.run("pm set w1/m1/t001 verify 'touch first'");
    let sandbox = sandbox.published();
    let request = Done {
        id: id("w1/m1/t001"),
        evidence: Some("seen".into()),
        skip_verify: false,
        trust: Trust::Committed,
    };
    let done = || {
        Project::at(&sandbox.dir)
            .done(&request, Mode::Apply, Box::new(|_| {}))
            .map(drop)
            .map_err(|error| error.code)
    };
    for edit in ["'touch second'", "''"] {
        sandbox.run(&format!("pm set w1/m1/t001 verify {edit}"));
        let before = sandbox.files();
        assert_eq!(done(), Err("uncommitted-command"));
        assert!(sandbox.files() == before);
    }
    sandbox.git(&["checkout", "."]);
    assert_eq!(done(), Ok(()));
    assert!(sandbox.dir.join("first").exists());
}

#[test]
fn a_new_task_goes_before_the_closing_tasks_and_reopens_them() {
    let sandbox = garden();
    sandbox.run("pm done w1/m1/t003 --evidence seen");
    let added = sandbox.run(
        "pm add-task w1/m1 'Paint | varnish' --estimate 1h --depends-on t002 --ac 'No streaks' --scope 'paint/**'",
    );
    assert_eq!(added["id"], "w1/m1/t005");
    sandbox.has(M1, "| t001 |\n| [t005](t005.md) | Paint \\| varnish | 1h | t002 |\n| [t003](t003.md) | Simplify | 45m | t002, t005 |");
    sandbox.has(INDEX, "(5 tasks)");
    assert_eq!(sandbox.status_of("w1/m1/t003"), "todo");
    assert_eq!(
        sandbox.run("show w1/m1/t005")["criteria"],
        json!([{"id": "AC1", "text": "No streaks"}])
    );
}

#[test]
fn a_project_can_define_its_own_closing_tasks() {
    let sandbox = with_inputs(garden());
    sandbox.write(".pm/config.yaml", "closing: [closeout, audit]\n");
    sandbox.refuse("pm apply plan.json", 2, "bad-config");
    sandbox.write(
        ".pm/templates/audit.md",
        "---\r\ntitle: Audit {{ milestone.title }}\r\n---\r\nLook closely.\r\n",
    );
    sandbox.run("pm apply plan.json");
    sandbox.run("pm add-task w2/m1 Sand");
    let audit = sandbox.run("show w2/m1/t003");
    assert_eq!((&audit["title"], &audit["closing"]), (&json!("Audit Fence"), &json!("audit")));
    assert_eq!(audit["depends_on"], json!(["w2/m1/t002", "w2/m1/t005"]));
    assert_eq!(sandbox.run("show w2/m1/t004")["depends_on"], json!(["w2/m1/t003"]));
}

#[test]
fn set_changes_one_key_and_what_repeats_it() {
    let sandbox = garden();
    sandbox.run("pm set w1/m1/t002 estimate 2h");
    sandbox.run("pm set w1/m1/t002 title 'Walls: four'");
    sandbox.run("pm set w1/m1/t002 depends_on w1/001");
    sandbox.has(M1, "| [t002](t002.md) | Walls: four | 2h | w1/001 |");
    sandbox.run("pm set w1/m1/t002 ticket 13");
    sandbox.has(T2, "ticket: '13'\n");
    sandbox.run("pm set w1/m1 title 'Hut (2 tasks)'");
    sandbox.has(INDEX, "[Hut (2 tasks)](m1/README.md) (4 tasks)");
    sandbox.run("pm set w1/m1/t001 not_before 2999-01-01");
    assert_eq!(sandbox.run("next")["waiting"][0]["why"], "waits until 2999-01-01");
    sandbox.run("pm set w1/m1/t001 not_before ''");
    assert_eq!(sandbox.ids(&["next"]), ["w1/m1/t001"]);
}

#[test]
fn a_blocked_task_stays_and_a_blocked_milestone_or_note_moves() {
    let sandbox = garden();
    for (item, file) in [
        ("w1/m1/t001", T1),
        ("w1/m1", ".pm/w1/blocked/m1/README.md"),
        ("w1/001", ".pm/w1/blocked/001.md"),
    ] {
        sandbox.run(&format!("pm block {item} --reason 'no permit'"));
        sandbox.run(&format!("pm block {item} --reason 'still none'"));
        assert_eq!(sandbox.read(file).matches("## Blocked").count(), 1);
        assert_eq!(sandbox.ids(&["list", "--status", "blocked"]), [item]);
        assert_eq!(sandbox.codes(), [""; 0]);
        sandbox.run(&format!("pm answer {item} granted"));
        let shown = sandbox.run(&format!("show {item}"));
        assert_eq!(shown["status"], "todo");
        assert!(shown["body"].as_str().unwrap().contains("no permit"));
    }
    assert!(
        !sandbox.read(INDEX).contains("BLOCKED") && !sandbox.dir.join(".pm/w1/blocked").exists()
    );
}

#[test]
fn a_block_that_is_only_upstream_can_be_answered() {
    let sandbox = garden().published();
    let other = sandbox.clone_as("other");
    other.run("pm block w1/m1/t001 --reason 'which stone?'");
    other.commit_and_push("Block");
    sandbox.refuse("pm answer w1/m1/t001 granite", 1, "no-question");
    sandbox.git(&["fetch", "-q"]);
    sandbox.run("pm answer w1/m1/t001 granite");
    sandbox.has(T1, "## Answer");
}

#[test]
fn split_hands_dependencies_to_the_parts() {
    let sandbox = with_inputs(garden());
    sandbox.run("pm set w1/m2/t001 type manual");
    assert_eq!(
        sandbox.run("pm split w1/m2/t001 --from parts.json")["created"],
        json!(["w1/m2/t003", "w1/m2/t004"])
    );
    assert_eq!(sandbox.status_of("w1/m2/t001"), "dropped");
    assert_eq!(sandbox.run("show w1/m2/t003")["depends_on"], json!(["w1/m1/t001"]));
    assert_eq!(
        sandbox.run("show w1/m2/t002")["depends_on"],
        json!(["w1/m2/t003", "w1/m2/t004", "w1/001"])
    );
    sandbox.has(".pm/w1/m2/t004.md", "type: manual");
}

#[test]
fn promote_archives_the_note_and_what_waited_for_it_waits_for_the_milestone() {
    let sandbox = with_inputs(garden());
    assert_eq!(sandbox.run("pm promote w1/001 --from plan.json")["id"], "w2/m1");
    sandbox.has(".pm/w1/done/001.md", "Promoted to w2/m1.");
    assert_eq!(sandbox.run("show w1/m2/t002")["depends_on"], json!(["w1/m2/t001", "w2/m1"]));
}

#[test]
fn a_dropped_dependency_holds_work_back_but_not_closing_tasks() {
    let sandbox = garden();
    assert_eq!(
        sandbox.run("pm drop w1/m1/t001 --reason rock")["warnings"].as_array().unwrap().len(),
        1
    );
    assert_eq!(sandbox.ids(&["next"]), [""; 0]);
    sandbox.run("pm drop w1/m1/t002 --reason rock");
    assert_eq!(sandbox.ids(&["next"]), ["w1/m1/t003"]);
}

#[test]
fn reopening_a_milestone_brings_back_only_what_was_dropped_with_it() {
    let sandbox = garden();
    sandbox.run("pm drop w1/m1/t002 --reason unwanted");
    sandbox.run("pm drop w1/m1 --reason 'no money'");
    assert_eq!(sandbox.status_of("w1/m1"), "dropped");
    sandbox.run("pm reopen w1/m1 --reason money");
    assert_eq!(
        sandbox.ids(&["list", "w1/m1"]),
        ["w1/m1", "w1/m1/t001", "w1/m1/t003", "w1/m1/t004"]
    );
    sandbox.has(INDEX, "- [ ] **m1** — [Shed](m1/README.md) (4 tasks) ← ours: a meeting\n");
}

#[test]
fn move_rewrites_ids_dependencies_and_links_and_leaves_a_tombstone() {
    let sandbox = garden();
    sandbox.run("pm done w1/m2/t001 --evidence seen");
    assert_eq!(sandbox.run("pm move w1/m1 w2")["id"], "w2/m1");
    sandbox.has(".pm/w2/m1/README.md", "# w2 · m1 — Shed");
    sandbox.has(".pm/w2/m1/t002.md", "id: w2/m1/t002");
    sandbox.has(".pm/w1/m2/done/t001.md", "depends_on: [w2/m1/t001]");
    sandbox.has(".pm/w1/001.md", "(../w2/m1/README.md)");
    sandbox.has(
        INDEX,
        "- ~~**m1**~~ — [Shed](../w2/m1/README.md) (4 tasks) ← ours: a meeting — moved to w2/m1\n",
    );
    assert_eq!(sandbox.run("pm move w1/m2/t002 w2/m1")["id"], "w2/m1/t005");
    assert_eq!(sandbox.run("show w2/m1/t005")["depends_on"], json!(["w1/m2/t001", "w1/001"]));
    assert_eq!(sandbox.status_of("w1/m2"), "done");
    assert_eq!(sandbox.run("pm move w1/001 w2")["id"], "w2/001");
    assert_eq!(sandbox.run("pm add w1 Next --why numbers")["id"], "w1/002");
    assert_eq!(sandbox.codes(), [""; 0]);
}
