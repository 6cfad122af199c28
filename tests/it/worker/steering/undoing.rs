//! Taking a task over, and taking shipped work back.

use serde_json::json;

use super::{FIRST, SECOND};
use crate::support::Sandbox;
use crate::worker::{task, task_with};

#[test]
fn a_task_that_is_taken_over_and_handed_back_is_proven_without_an_agent() {
    let second = json!({"depends_on": [1], "verify": ["grep -q mended out/w1-m1-t002"]});
    let sandbox = Sandbox::with_tasks(
        "limits: {reworks: 0}",
        json!([task(FIRST), task_with(SECOND, second)]),
    );
    sandbox.work(&[]).exits(3);
    sandbox.refuses(&["takeover", SECOND, "--back"], 1, "not-taken-over");
    let taken = sandbox.json(&["takeover", SECOND]);
    let own = sandbox.inside(taken["folder"].as_str().unwrap());
    assert_eq!(
        own.read("out/w1-m1-t001") + &own.read("out/w1-m1-t002"),
        "w1/m1/t001\nw1/m1/t002\n"
    );

    own.write("out/w1-m1-t002", "mended\n");
    sandbox.ok(&["takeover", SECOND, "--back"]);
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.on_remote(&["show", "main:out/w1-m1-t002"]), "mended");
    assert_eq!(sandbox.calls("implement w1/m1/t002"), 1);
    assert_eq!(sandbox.evidence(SECOND)["grade"], "verified");
}

#[test]
fn revert_undoes_the_code_and_keeps_the_record() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.refuses(&["revert", "w1/m1"], 1, "not-shipped");
    sandbox.work(&[]).exits(0);
    sandbox.refuses(&["revert", FIRST], 1, "cannot-revert");
    sandbox.ok(&["revert", "w1/m1", "--reason", "it is too slow"]);
    assert!(!sandbox.base_has("out/w1-m1-t001") && sandbox.remote_holds("it is too slow"));
    assert_eq!(sandbox.status_of("w1/m1"), "dropped");
    assert!(sandbox.ok(&["show", FIRST]).contains("verified"));
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.calls("implement"), 2);
    sandbox.assert_in_step();
}

#[test]
fn a_revert_that_later_work_is_in_the_way_of_changes_nothing() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.work(&[]).exits(0);
    sandbox.write("out/w1-m1-t001", "built upon\n");
    sandbox.commit_and_push("Build on it");
    sandbox.refuses(&["revert", "w1/m1"], 1, "cannot-revert");
    sandbox.assert_in_step();
}

#[test]
fn what_was_taken_back_by_hand_is_built_again_only_when_asked() {
    for undo in [&["revert", "--no-edit", "HEAD"][..], &["reset", "-q", "--hard", "HEAD~"]] {
        let sandbox = Sandbox::two_tasks("");
        sandbox.work(&[]).exits(0);
        sandbox.git(undo);
        sandbox.git(&["push", "-qf"]);
        sandbox.work(&[]).exits(3);
        assert_eq!((sandbox.base_has("out/w1-m1-t001"), sandbox.calls("implement")), (false, 2));

        sandbox.follow(&sandbox.advice()[0]).exits(0);
        sandbox.work(&[]).exits(0);
        assert!(sandbox.base_has("out/w1-m1-t001"));
    }
}

#[test]
fn after_anothers_force_push_status_says_how_to_follow_it() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.work(&[]).exits(0);
    sandbox.on_remote(&["update-ref", "refs/heads/main", "main~"]);
    sandbox.work(&[]).fails(3, "withdrawn");
    let [advice] = &sandbox.advice()[..] else { panic!("{:?}", sandbox.advice()) };
    sandbox.git(&advice.split(' ').skip(1).collect::<Vec<_>>());
    sandbox.work(&[]).exits(3);
    assert!(!sandbox.base_has("out/w1-m1-t001"));
}

#[test]
fn what_was_reopened_upstream_is_not_offered_for_shipping() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.work(&[]).exits(0);
    let other = sandbox.clone_as("other");
    other.ok(&["pm", "reopen", FIRST, "--reason", "it fails"]);
    other.commit_and_push("Reopen");
    sandbox.git(&["fetch", "-q"]);
    assert_eq!((sandbox.status_of(FIRST).as_str(), sandbox.advice()), ("todo", Vec::new()));
}
