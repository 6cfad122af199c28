//! What people do on a board that they keep by hand: their titles, markers, numbers and links.

use serde_json::json;

use super::{INDEX, M1, Memory, Typed, garden, garden_files, id, readme, task, with_inputs};

/// What each task of a milestone with these titles closes, or `-`.
fn closing(titles: &[&str]) -> String {
    let rows: String =
        (1..).zip(titles).map(|(n, title)| format!("| t00{n} | {title} | 45m | — |\n")).collect();
    let mut files = vec![("w1/m1/README.md".to_owned(), readme("w1 · m1", "Shed", "todo", &rows))];
    for (n, title) in (1..).zip(titles) {
        files.push((format!("w1/m1/t00{n}.md"), task(&format!("w1/m1/t00{n}"), title, "todo", "")));
    }
    let tasks = Memory::of(files).board().milestone_of(id("w1/m1")).unwrap().tasks;
    let names = tasks.iter().map(|task| task.facts.closing.as_deref().unwrap_or("-"));
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn closing_tasks_are_known_by_the_titles_that_people_give_them() {
    for last in [
        "Close out the milestone",
        "Close out m1",
        "Milestone close-out",
        "Verify and close the milestone",
        "Close out the shed",
    ] {
        for tests in ["CI and behavior coverage", "Unit tests for the roof"] {
            let titles = ["Dig", "Surface parity", "Simplify milestone changes", tests, last];
            assert_eq!(closing(&titles), "- parity simplify coverage closeout", "{titles:?}");
        }
    }
    for work in ["Close out stale sessions", "Close the gate", "Close", "Closed milestones page"] {
        assert_eq!(closing(&["Dig", work]), "- -", "{work}");
    }
    assert_eq!(closing(&["Dig", "Speed up the tests", "Closeout"]), "- - closeout");
}

#[test]
fn the_reason_for_a_block_is_found_where_people_write_it() {
    let reason = |path: &str, old: &str, new: &str, item: &str| {
        let mut files: Vec<(String, String)> = garden_files()
            .into_iter()
            .map(|(name, text)| {
                let text = if name == path { text.replacen(old, new, 1) } else { text };
                let moved =
                    name.replace("w1/m2", "w1/blocked/m2").replace("w1/001", "w1/blocked/001");
                (moved, text)
            })
            .collect();
        files[3].1 = files[3].1.replace("status: todo", "status: blocked");
        Memory::of(files).board().item(id(item)).unwrap().blocked_reason()
    };
    let (index, note, shed, pond) =
        ("w1/README.md", "w1/001.md", "w1/m1/README.md", "w1/m2/README.md");
    for (path, old, new, item) in [
        (index, "**m2** —", "**m2** — **BLOCKED (no (new) permit)** —", "w1/m2"),
        (index, "(2 tasks)", "(2 tasks) — **blocked:** no (new) permit", "w1/m2"),
        (index, "Buy seeds", "Buy seeds — **BLOCKED: no (new)\n  permit**", "w1/001"),
        (pond, "todo — ours: the prose", "blocked (no (new) permit)", "w1/m2"),
        (pond, "todo — ours: the prose", "**BLOCKED** — no (new)\npermit", "w1/m2"),
        (note, "See", "**Blocked 2026-01-05** — no (new) permit\n\nSee", "w1/001"),
        (note, "See", "> Blocked: no (new) permit\n\nSee", "w1/001"),
        (note, "See", "## Blocker\n\nno (new) permit\n\nSee", "w1/001"),
        (shed, "Lay the base |", "Lay the base — **BLOCKED (no (new) permit)** |", "w1/m1/t001"),
        ("w1/m1/t001.md", "ticket: 'ours: 12'", "blocked_reason: no (new) permit", "w1/m1/t001"),
    ] {
        assert_eq!(reason(path, old, new, item).as_deref(), Some("no (new) permit"), "{new}");
    }
    let told = reason(shed, "ours: the prose", "t002 next; t001 blocked on a permit", "w1/m1/t001");
    assert_eq!(told.as_deref(), Some("t001 blocked on a permit"));
    assert_eq!(reason(index, "**m2** —", "**m2** — **BLOCKED** —", "w1/m2"), None);
}

#[test]
fn blocking_again_puts_the_new_reason_first_and_loses_no_old_one() {
    let sandbox = garden();
    sandbox.run("pm block w1/m2 --reason rain");
    sandbox.replace(INDEX, " — **BLOCKED**", "");
    sandbox.replace(INDEX, "**m2** —", "**m2** — **BLOCKED (date gate: 2020-05-01)** —");
    let old = "was blocked (date gate: 2020-05-01) — [Pond]";
    for (lines, marker) in [
        (&["pm block w1/m2 --reason frost"][..], "**BLOCKED (frost)** — "),
        (&["pm comment w1/m2 cold"], "**BLOCKED (frost)** — "),
        (&["pm block w1/m2 --reason '3 tasks <wait>'"], r"**BLOCKED (3 tasks \<wait>)** — "),
        (&["pm unblock w1/m2"], ""),
        (
            &["pm block w1/m2 --reason 'date gate: 2099-01-01'"],
            "**BLOCKED (date gate: 2099-01-01)** — ",
        ),
    ] {
        lines.iter().for_each(|line| drop(sandbox.run(line)));
        sandbox.has(INDEX, &format!("**m2** — {marker}{old}"));
        sandbox.assert_clean();
    }
}

#[test]
fn a_status_line_that_calls_a_ready_task_blocked_gets_a_warning() {
    for (prose, warns) in [
        ("(t001 blocked on a permit)", true),
        ("(t003 done; t001/t002 blocked by design)", true),
        ("— w1/m1/t001 is waiting for the council", true),
        ("(blocked on w1/m2)", true),
        ("(t002 blocked on t001)", false),
        ("(t001 in progress, t002 blocked)", false),
        ("(t001 is no longer blocked)", false),
        ("(t001 unblocked)", false),
        ("— shows blocked accounts", false),
    ] {
        let sandbox = garden();
        sandbox.replace(M1, "— ours: the prose", prose);
        assert_eq!(sandbox.codes(), Vec::from_iter(warns.then_some("said-blocked")), "{prose}");
    }
}

#[test]
fn a_fix_leaves_done_where_every_task_is_done() {
    let sandbox = garden();
    sandbox.replace(".pm/w1/m2/README.md", "Status:** todo", "Status:** done");
    for name in ["t001", "t002"] {
        sandbox.replace(&format!(".pm/w1/m2/{name}.md"), "status: todo", "status: done");
    }
    sandbox.run("check --fix");
    sandbox.has(".pm/w1/m2/README.md", "Status:** done");
    assert_eq!(sandbox.codes(), ["not-archived"]);
    sandbox.run("pm add-task w1/m2 Line");
    sandbox.has(".pm/w1/m2/README.md", "Status:** in progress");
}

#[test]
fn a_board_that_numbers_board_wide_goes_on_so() {
    for (others, config, new) in [
        (&["w2/m3", "w2/done/m4", "w3/m5"][..], "", "w2/m6"),
        (&["w2/m3", "w2/done/m4", "w3/m5"], "numbering: workstream", "w2/m5"),
        (&["w2/m1", "w3/m1", "w3/m2", "w3/m3"], "", "w2/m2"),
        (&[], "", "w2/m1"),
    ] {
        let sandbox = with_inputs(garden());
        sandbox.write(".pm/config.yaml", config);
        others.iter().for_each(|path| sandbox.write(format!(".pm/{path}/README.md"), "# Other\n"));
        assert_eq!(sandbox.run("pm new milestone w2 --from plan.json")["id"], new);
    }
}

const PLAN: &str = "docs/plans/year.md";

fn plan(shed: &str, base: &str) -> String {
    format!(
        "[shed](../../.pm/{shed}/README.md#goal), [base](../../.pm/{shed}/{base}.md), [all](../../.pm/{shed}/)\r\n\
         `[code](../../.pm/w1/m1/README.md)` [out](../../README.md)\r\n"
    )
}

#[test]
fn links_from_the_projects_documents_follow_a_move() {
    let sandbox = garden();
    sandbox.write(PLAN, plan("w1/m1", "t001"));
    sandbox.write("README.md", "[pond](.pm/w1/m2/README.md)\n");
    let dry = sandbox.run("pm --dry-run block w1/m1 --reason frost");
    assert_eq!(dry["warnings"], json!([format!("links in {PLAN} would follow whatever moves")]));
    assert_eq!(sandbox.read(PLAN), plan("w1/m1", "t001"));
    for (line, shed, base) in [
        ("pm done w1/m1/t001 --evidence seen", "w1/m1", "done/t001"),
        ("pm block w1/m1 --reason frost", "w1/blocked/m1", "done/t001"),
        ("pm move w1/m1 w2", "w2/blocked/m1", "done/t001"),
    ] {
        let changed = sandbox.run(line)["changed"].clone();
        assert_eq!(changed.as_array().unwrap().last().unwrap(), PLAN);
        assert_eq!(sandbox.read(PLAN), plan(shed, base));
    }
    assert_eq!(sandbox.read("README.md"), "[pond](.pm/w1/m2/README.md)\n");
}

#[test]
fn check_finds_and_mends_stale_links_from_documents() {
    let sandbox = garden();
    sandbox.write(PLAN, plan("w1/done/m1", "t001") + "[lost](../../.pm/w1/m9/README.md)");
    sandbox.write("docs/node_modules/a/README.md", "[lost](../../../.pm/w1/m9/README.md)");
    let problems = sandbox.run("check")["problems"].clone();
    assert_eq!(
        (problems.as_array().unwrap().len(), &problems[3]["path"], &problems[3]["line"]),
        (4, &json!(PLAN), &json!(3))
    );
    let before = sandbox.files();
    sandbox.run("check --fix --dry-run");
    assert_eq!(sandbox.files(), before);
    assert_eq!(sandbox.run("check --fix")["changed"], json!([PLAN]));
    assert!(sandbox.read(PLAN).starts_with(&plan("w1/m1", "t001")));
    assert_eq!(sandbox.codes(), ["broken-link"]);
}
