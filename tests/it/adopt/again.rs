//! Dry runs, second runs, and boards that already have work.

use serde_json::json;

use super::ralph::prd;
use super::{Adopted, issue, jsonl, with};
use crate::support::Sandbox;

#[test]
fn a_dry_run_writes_nothing_and_shows_what_the_run_then_does() {
    let sandbox = Sandbox::board();
    sandbox.write("prd.json", prd("baskets").to_string());
    let before = sandbox.files();
    let mut planned = sandbox.json(&["adopt", "prd.json", "--dry-run"]);
    assert!(sandbox.ok(&["adopt", "prd.json", "--dry-run"]).contains("would adopt 4 items"));
    assert!(before == sandbox.files());
    let diff = planned.as_object_mut().unwrap().remove("diff").unwrap();
    assert!(diff.as_str().unwrap().contains("+title: Story US-2"));
    assert_eq!(planned, Adopted::from(&sandbox, "prd.json").report);
}

#[test]
fn a_second_run_adds_nothing_wherever_the_items_and_the_source_have_gone() {
    let sandbox = Adopted::file("prd.json", prd("baskets")).sandbox;
    sandbox.ok(&["pm", "new", "workstream"]);
    sandbox.ok(&["pm", "set", "w1/m1/t002", "title", "Another title"]);
    sandbox.ok(&["pm", "drop", "w1/m1/t003", "--reason", "no need"]);
    sandbox.ok(&["pm", "move", "w1/m1", "w2"]);
    sandbox.write("elsewhere/prd.json", serde_json::to_string_pretty(&prd("baskets")).unwrap());
    let before = sandbox.files();
    for path in ["prd.json", "./prd.json", "elsewhere"] {
        let again = Adopted::from(&sandbox, path);
        assert_eq!(again.id("US-2"), "w2/m1/t002");
        assert_eq!(again.report["warnings"], json!([]));
        assert!(before == sandbox.files());
    }
    assert!(sandbox.ok(&["adopt", "prd.json"]).starts_with("Nothing to add"));
}

#[test]
fn new_entries_join_and_changed_ones_are_reported() {
    let child = |id, awaited| issue(id, "open", &[("parent-child", "epic"), ("blocks", awaited)]);
    let mut issues =
        vec![issue("epic", "open", &[]), issue("old", "closed", &[]), child("a", "old")];
    let sandbox = Adopted::file("issues.jsonl", jsonl(&issues)).sandbox;
    issues[2] = with(child("a", "old"), json!({"title": "Renamed", "status": "closed"}));
    issues.push(child("b", "a"));
    sandbox.write("issues.jsonl", jsonl(&issues));
    let again = Adopted::from(&sandbox, "issues.jsonl");
    assert_eq!(again.report["created"], json!(["w1/m1/t002"]));
    assert_eq!(again.depends_on("b"), ["a"]);
    assert_eq!(again.status("a"), "todo");
    again.assert_warns("a has changed in the source; w1/m1/t001 stays as it is");
}

#[test]
fn another_plan_with_the_same_ids_is_not_taken_for_the_first() {
    let sandbox = Adopted::file("prd.json", prd("baskets")).sandbox;
    sandbox.write("prd.json", prd("ladders").to_string());
    assert_eq!(Adopted::from(&sandbox, "prd.json").id("US-1"), "w2/m1/t001");
    for (folder, id) in [("app", "w3/m1/t001"), ("site", "w4/m1/t001")] {
        let tasks =
            json!({"master": {"tasks": [{"id": 1, "title": format!("Start the {folder}")}]}});
        sandbox.write(format!("{folder}/tasks.json"), tasks.to_string());
        assert_eq!(Adopted::from(&sandbox, folder).id("1"), id);
    }
}

#[test]
fn a_workstream_that_is_in_use_is_left_alone() {
    let sandbox = Sandbox::board();
    sandbox.ok(&["pm", "add", "w1", "Oil the gate", "--why", "it squeaks"]);
    let readme = sandbox.read(".pm/w1/README.md");
    sandbox.write("prd.json", prd("baskets").to_string());
    assert_eq!(Adopted::from(&sandbox, "prd.json").id("baskets"), "w2/m1");
    assert_eq!(sandbox.read(".pm/w1/README.md"), readme);
}

#[test]
fn after_a_crash_at_any_write_the_plan_is_there_whole_or_not_at_all() {
    for step in 1.. {
        let sandbox = Sandbox::board();
        sandbox.write("prd.json", prd("baskets").to_string());
        let ran = sandbox.with_env("PMB_CRASH_AT", step).pmb(&["adopt", "prd.json"]);
        let tasks = || sandbox.ids(&["list", "--all", "--kind", "task"]).len();
        assert!(matches!(tasks(), 0 | 3), "step {step}");
        Adopted::from(&sandbox, "prd.json");
        assert_eq!(tasks(), 3);
        if ran.code == 0 {
            assert!(step > 1 || !cfg!(debug_assertions), "no run crashed");
            break;
        }
    }
}
