//! What stops for a person, and how it resumes.

use serde_json::json;

use super::{task, task_with};
use crate::support::Sandbox;

#[test]
fn a_question_blocks_its_task_alone_and_the_answer_resumes_it() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.plain_milestone("w1/m2");
    let option = r#"{"option": "Keep both", "need": "some", "soundness": "high", "mistakes": "few", "scope": "small"}"#;
    let question = format!(
        r#""open_questions": [{{"question": "Keep the old flag?", "background": "Scripts use it.", "options": [{option}, "Drop it"], "recommendation": "Keep both"}}]"#
    );
    let script = format!(
        "if grep -q 'Keep it' \"$brief\"; then echo second >> out/w1-m1-t001; report; else mkdir -p out; echo first > out/w1-m1-t001; report needs_decision '{question}'; fi"
    );
    sandbox.behave("implement w1/m1/t001", &script);
    let ran = sandbox.assert_blocks("w1/m1/t001", "## Decision needed\n\nKeep the old flag?\n\n**Background:** Scripts use it.\n\n1. Keep both\n   - Real need: some\n   - Long-term soundness: high");
    assert_eq!(
        ran.json()["needs"],
        json!([{"id": "w1/m1/t001", "why": "asks: Keep the old flag?", "command": "pmb pm answer w1/m1/t001 \"…\""}])
    );
    assert_eq!(
        sandbox.on_remote(&["show", "--format=", "--name-only", "main"]),
        ".pm/w1/m1/README.md\n.pm/w1/m1/t001.md"
    );
    assert_eq!(
        (sandbox.status_of("w1/m1/t002").as_str(), sandbox.calls("implement w1/m2")),
        ("done", 0)
    );

    sandbox.work(&[]).exits(3);
    sandbox.ok(&["pm", "answer", "w1/m1/t001", "Keep it"]);
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.shipped(), ["w1/m1", "w1/m2"]);
    assert_eq!(
        (sandbox.read("out/w1-m1-t001").as_str(), sandbox.calls("implement w1/m1/t002")),
        ("first\nsecond\n", 1)
    );
    sandbox.assert_clean();
}

#[test]
fn a_failure_goes_back_with_its_output_and_unblock_resumes() {
    let sandbox = Sandbox::with_tasks(
        "",
        json!([
            task_with(
                "w1/m1/t001",
                json!({"verify": ["echo expected 3, got 2; test -s out/w1-m1-t001"]})
            ),
            task("w1/m1/t002")
        ]),
    );
    sandbox.behave("implement w1/m1/t001", "[ -e \"$here/able\" ] && work; report");
    sandbox.assert_blocks("w1/m1/t001", "after 3 attempts");
    assert!(sandbox.brief("w1/m1/t001", "implement", 2).contains("\n  expected 3, got 2\n"));
    assert!(sandbox.ok(&["transcript", "w1/m1/t001"]).contains("Worked on w1/m1/t001"));
    sandbox.refuses(&["transcript", "w1/m1/t001", "--attempt", "9"], 1, "no-transcript");
    sandbox.signal("able");
    sandbox.ok(&["pm", "unblock", "w1/m1/t001"]);
    sandbox.work(&[]).exits(0);
    assert_eq!(
        (sandbox.calls("implement w1/m1/t001"), sandbox.calls("implement w1/m1/t002")),
        (4, 1)
    );
}

#[test]
fn a_false_premise_blocks_at_once() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.behave("implement w1/m1/t001", "work; report done '\"premise_still_valid\": false'");
    sandbox.assert_blocks("w1/m1/t001", "its premise no longer holds");
    assert_eq!(sandbox.calls("implement w1/m1/t001"), 1);
}

#[test]
fn keep_going_skips_ahead_and_milestones_stops_early() {
    let sandbox = Sandbox::two_tasks("");
    ["w1/m2", "w1/m3"].iter().for_each(|id| sandbox.plain_milestone(id));
    sandbox.behave("implement w1/m1/t001", "report blocked");
    let report = sandbox.work(&["--keep-going", "--milestones", "1"]).exits(3).json();
    assert_eq!(
        (sandbox.shipped(), &report["remaining"], &report["unshipped"][0]["id"]),
        (vec!["w1/m2".to_owned()], &json!(["w1/m1", "w1/m3"]), &json!("w1/m1/t002"))
    );
}

#[test]
fn what_is_for_a_person_or_for_later_is_named_and_never_dispatched() {
    let tasks = [
        ("t001", json!({"type": "manual"})),
        ("t002", json!({"not_before": "2999-01-01"})),
        ("t003", json!({})),
        ("t004", json!({"depends_on": [1]})),
    ];
    let sandbox = Sandbox::with_tasks(
        "",
        tasks.map(|(name, keys)| task_with(&format!("w1/m1/{name}"), keys)).into(),
    );
    sandbox.ok(&["pm", "claim", "w1/m1/t003"]);
    let needs = sandbox.work(&[]).exits(3).json()["needs"].clone();
    let reasons: Vec<_> =
        needs.as_array().unwrap().iter().map(|need| need["why"].as_str().unwrap()).collect();
    assert_eq!(reasons, ["is for a person", "waits until 2999-01-01", "is claimed by somebody"]);
    assert_eq!((sandbox.calls(""), sandbox.remote_branches().len()), (0, 1));
}

#[test]
fn a_dangerous_task_waits_for_a_yes() {
    let sandbox = Sandbox::with_tasks(
        "",
        json!([task_with("w1/m1/t001", json!({"type": "dangerous"})), task("w1/m1/t002")]),
    );
    sandbox.assert_blocks("w1/m1/t001", "marked dangerous");
    sandbox.ok(&["pm", "answer", "w1/m1/t001", "Please do not run this yet"]);
    sandbox.assert_blocks("w1/m1/t001", "do not run this yet");
    assert_eq!(sandbox.calls("implement w1/m1/t001"), 0);
    sandbox.ok(&["pm", "answer", "w1/m1/t001", "yes"]);
    sandbox.work(&[]).exits(0);
}

#[test]
fn a_block_that_the_base_refuses_rides_on_the_branch_and_can_be_answered() {
    let sandbox = Sandbox::two_tasks("");
    let hook = sandbox.remote().join("hooks/pre-receive");
    sandbox.script(&hook, "! grep -q refs/heads/main");
    sandbox.behave(
        "implement w1/m1/t001",
        "if grep -q 'Go on' \"$brief\"; then work; report; else report needs_decision; fi",
    );
    assert_eq!(sandbox.work(&[]).exits(3).json()["needs"][0]["id"], "w1/m1/t001");
    std::fs::remove_file(hook).unwrap();
    sandbox.ok(&["pm", "answer", "w1/m1/t001", "Go on"]);
    sandbox.work(&[]).exits(0);
    sandbox.assert_clean();
}

#[test]
fn notes_ship_alone_and_this_runs_findings_are_left() {
    let sandbox = Sandbox::two_tasks("");
    for title in ["Too large", "Small"] {
        sandbox.ok(&["pm", "add", "w1", title, "--why", "it is wanted"]);
    }
    sandbox.behave("implement w1/001", "report blocked");
    sandbox.behave(
        "implement w1/002",
        r#"work; report done '"findings": [{"title": "A loose end", "why": "seen"}]'"#,
    );
    let report = sandbox.work(&["--notes"]).exits(3).json();
    assert_eq!(
        (sandbox.shipped(), &report["notes"], &report["needs"][0]["id"]),
        (
            vec!["w1/m1".to_owned(), "w1/002".to_owned()],
            &json!(["w1/001", "w1/003"]),
            &json!("w1/001")
        )
    );
    assert_eq!(
        ["w1/001", "w1/002", "w1/003"].map(|id| sandbox.status_of(id)),
        ["blocked", "done", "todo"]
    );
    assert_eq!(
        (
            sandbox.calls("implement w1/001"),
            sandbox.calls("review w1/002"),
            sandbox.remote_branches().len()
        ),
        (1, 1, 1)
    );
    sandbox.assert_clean();
}
