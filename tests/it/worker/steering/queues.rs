//! Several workstreams in one run, and a run that watches.

use std::io::BufRead;

use serde_json::json;

use super::FIRST;
use crate::support::{Sandbox, eventually};
use crate::worker::finish;

fn two_workstreams(config: &str) -> Sandbox {
    let sandbox = Sandbox::two_tasks(config);
    sandbox.ok(&["pm", "new", "workstream", "Other"]);
    sandbox.plain_milestone("w2/m1");
    sandbox
}

#[test]
fn queues_run_side_by_side() {
    let sandbox = two_workstreams("");
    let meets = |own: &str, other: &str| {
        format!("touch \"$here/{own}\"; await {other}; [ -e \"$here/{other}\" ] && work; report")
    };
    sandbox.behave("implement w1/m1/t001", &meets("one", "two"));
    sandbox.behave("implement w2/m1/t001", &meets("two", "one"));
    let ran = sandbox.work(&["w2", "--jobs", "4"]).exits(0);
    assert_eq!((ran.all("finished").len(), ran.all("shipped").len()), (1, 2));
    assert_eq!(sandbox.calls("implement"), 4);
    sandbox.assert_in_step();
}

#[test]
fn each_queue_keeps_its_order_and_follows_dependencies_on_others() {
    let sandbox = two_workstreams("");
    sandbox.plain_milestone("w1/m2");
    sandbox.ok(&["pm", "set", FIRST, "depends_on", "w2/m1"]);
    let preview = sandbox.json(&["loop-worker", "--all", "--dry-run"]);
    assert_eq!(preview["milestones"].as_array().unwrap().len(), 3);
    sandbox.ok(&["loop-worker", "--all"]);
    assert_eq!(sandbox.shipped(), ["w2/m1", "w1/m1", "w1/m2"]);
}

#[test]
fn a_milestone_that_waited_for_a_later_one_is_looked_at_again() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.plain_milestone("w1/m2");
    sandbox.ok(&["pm", "set", FIRST, "depends_on", "w1/m2"]);
    sandbox.work(&["--keep-going"]).exits(0);
    assert_eq!(sandbox.shipped(), ["w1/m2", "w1/m1"]);
}

#[test]
fn all_queues_share_one_budget() {
    let sandbox = two_workstreams("limits: {agent_runs: 3}");
    sandbox.work(&["w2"]).fails(4, "run-limit");
    assert_eq!(sandbox.calls(""), 3);
}

#[test]
fn a_watching_run_wakes_for_new_work_an_answer_and_the_remote() {
    let sandbox = Sandbox::two_tasks("");
    let asks = r#"if grep -q 'Go left' "$brief"; then work; report; else report needs_decision '"open_questions": ["Which way?"]'; fi"#;
    sandbox.behave("implement w1/m2/t001", asks);
    let run = sandbox.start_working("--all", &["--watch"]);
    let has_shipped = |id: &str| eventually(id, || sandbox.shipped().iter().any(|it| it == id));
    has_shipped("w1/m1");

    sandbox.plain_milestone("w1/m2");
    eventually("the question", || sandbox.status_of("w1/m2/t001") == "blocked");
    sandbox.ok(&["pm", "answer", "w1/m2/t001", "Go left"]);
    has_shipped("w1/m2");

    let other = sandbox.clone_as("other");
    other.ok(&["pm", "new", "workstream", "Other"]);
    other.plain_milestone("w2/m1");
    other.commit_and_push("Plan more");
    has_shipped("w2/m1");

    assert_eq!(sandbox.json(&["stop"])["stopped"], json!(["w1", "w2"]));
    assert_eq!(finish(run).all("shipped").len(), 3);
    sandbox.assert_clean();
}

#[test]
fn ship_and_do_go_through_a_loop_that_has_the_workstream() {
    let sandbox = Sandbox::two_tasks("ship: hold");
    let run = sandbox.start_working("w1", &["--watch"]);
    eventually("the hold", || sandbox.advice() == ["pmb ship w1/m1"]);
    sandbox.pmb(&["do", "fix a typo", "--verify", "test -s out/w1-001"]).exits(3);
    assert!(sandbox.shipped().is_empty());
    for id in ["w1/m1", "w1/001"] {
        assert!(sandbox.ok(&["ship", id]).contains("Shipped"));
    }
    assert_eq!(sandbox.shipped(), ["w1/m1", "w1/001"]);
    assert_eq!(sandbox.json(&["stop"])["resume"], json!(["pmb loop-worker w1 --watch"]));
    finish(run);
}

#[test]
fn a_watching_run_outlasts_an_outage_of_the_remote() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.behave("review", "touch \"$here/reviewing\"; await go; verdict accept");
    let mut run = sandbox.start_working("w1", &["--watch"]);
    eventually("the review", || sandbox.outside("reviewing").exists());
    std::fs::rename(sandbox.remote(), sandbox.outside("away")).unwrap();
    sandbox.signal("go");
    let mut events = std::io::BufReader::new(run.stdout.take().unwrap()).lines();
    assert!(events.any(|event| event.unwrap().contains("waits for the remote")));
    std::fs::rename(sandbox.outside("away"), sandbox.remote()).unwrap();
    eventually("the ship", || sandbox.shipped() == ["w1/m1"]);
    sandbox.ok(&["stop"]);
    finish(run);
}

#[test]
fn only_the_root_of_a_wait_across_queues_is_a_need_and_a_deadlock_is_named() {
    let sandbox = two_workstreams("");
    sandbox.ok(&["pm", "set", "w2/m1/t002", "depends_on", FIRST]);
    sandbox.ok(&["pm", "block", "w1/m1/t002", "--reason", "later"]);
    sandbox.work(&["w2"]).exits(3);
    assert_eq!(sandbox.advice(), ["pmb pm unblock w1/m1/t002"]);

    sandbox.ok(&["pm", "unblock", "w1/m1/t002"]);
    sandbox.ok(&["pm", "set", "w1/m1/t002", "depends_on", "w2/m1/t001"]);
    assert!(sandbox.work(&["w2"]).exits(3).stdout.contains("neither can ship first"));
    sandbox.follow(&sandbox.advice()[0]).exits(0);
    sandbox.work(&["w2"]).exits(0);
}
