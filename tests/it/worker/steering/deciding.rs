//! What waits for a person's word: dangerous tasks, more scope, and held milestones.

use super::{FIRST, SECOND};
use crate::support::Sandbox;

#[test]
fn a_dangerous_task_runs_on_nothing_but_a_yes() {
    for word in [&["approve", FIRST][..], &["answer", FIRST, "Yes."]] {
        let sandbox = Sandbox::two_tasks("");
        sandbox.ok(&["pm", "set", FIRST, "type", "dangerous"]);
        sandbox.work(&[]).exits(3);
        for answer in ["no", "OK, but do NOT run this until the backup is done", "Do it next week."]
        {
            let said = sandbox.pmb(&["pm", "answer", FIRST, answer]).exits(0);
            assert!((said.stdout + &said.stderr).contains("pmb pm approve"), "{answer}");
            assert_eq!(sandbox.advice(), ["pmb pm approve w1/m1/t001"]);
            sandbox.work(&[]).exits(3);
        }
        assert_eq!(sandbox.calls("implement w1/m1/t001"), 0);
        sandbox.ok(&[&["pm"], word].concat());
        sandbox.work(&[]).exits(0);
        assert_eq!(sandbox.shipped(), ["w1/m1"]);
    }
}

#[test]
fn an_agent_gets_more_scope_by_asking_and_goes_on_from_its_files() {
    let sandbox = Sandbox::two_tasks("");
    let script = r#"if [ -e out/$name ]; then echo line > NEWS,old; report; else work; report done '"more_scope": ["NEWS,old"]'; fi"#;
    sandbox.behave("implement w1/m1/t001", script);
    sandbox.work(&[]).exits(3);
    assert!(sandbox.brief(FIRST, "implement", 1).contains("more_scope"));
    assert_eq!(sandbox.advice(), ["pmb pm approve w1/m1/t001"]);
    sandbox.follow(&sandbox.advice()[0]).exits(0);
    sandbox.work(&[]).exits(0);
    assert!(sandbox.base_has("NEWS,old"));
}

#[test]
fn a_retry_gets_the_last_attempts_own_report() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.behave("implement w1/m1/t001", "[ $PMB_ATTEMPT = 1 ] || work; report");
    sandbox.work(&[]).exits(0);
    assert!(sandbox.brief(FIRST, "implement", 2).contains("Worked on w1/m1/t001."));
}

#[test]
fn a_held_milestone_ships_only_on_the_word_and_a_task_of_it_can_be_sent_back() {
    let sandbox = Sandbox::two_tasks("ship: hold");
    for _ in 0..2 {
        sandbox.work(&[]).exits(3);
        assert_eq!(sandbox.advice(), ["pmb ship w1/m1"]);
        assert_eq!((sandbox.shipped().len(), sandbox.calls("")), (0, 4));
    }
    sandbox.ok(&["pm", "new", "workstream", "Other"]);
    sandbox.refuses(&["pm", "move", "w1/m1", "w2"], 1, "in-flight");
    sandbox.ok(&["pm", "reopen", FIRST, "--reason", "Hash the passwords."]);
    let again = r#"grep -q 'Hash the passwords' "$brief" && echo hashed >> out/$name; report"#;
    sandbox.behave("implement w1/m1/t001", again);
    sandbox.work(&[]).exits(3);
    assert!(sandbox.shipped().is_empty());

    sandbox.follow(&sandbox.advice()[0]).exits(0);
    assert_eq!(sandbox.shipped(), ["w1/m1"]);
    assert_eq!(sandbox.read("out/w1-m1-t001"), "w1/m1/t001\nhashed\n");
    assert_eq!(sandbox.calls(&format!("implement {SECOND}")), 1);
    sandbox.assert_in_step();
}

#[test]
fn agents_that_keep_adding_tasks_hold_the_ship_and_end_at_the_limit() {
    let sandbox = Sandbox::two_tasks("limits: {reworks: 1}");
    let adds = r#"work; report done "\"new_tasks\": [{\"title\": \"After $name\", \"objective\": \"More.\"}]""#;
    sandbox.behave("implement", adds);
    let ran = sandbox.work(&[]).exits(3);
    assert!(ran.stdout.contains("limits.reworks") && sandbox.shipped().is_empty());
}

#[test]
fn a_hold_outlasts_its_run_in_any_clone() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.work(&["--ship", "hold"]).exits(3);
    sandbox.clone_as("other").work(&[]).exits(3);
    assert!(sandbox.shipped().is_empty());
    sandbox.ok(&["ship", "w1/m1"]);
    assert_eq!(sandbox.shipped(), ["w1/m1"]);
}

#[test]
fn a_milestone_that_loses_a_task_after_its_closeout_is_closed_out_again() {
    let sandbox = Sandbox::two_tasks("ship: hold");
    sandbox.work(&[]).exits(3);
    sandbox.ok(&["pm", "drop", SECOND, "--reason", "unwanted"]);
    assert_eq!(sandbox.status_of("w1/m1"), "in_progress");
    sandbox.ok(&["ship", "w1/m1"]);
    assert!(!sandbox.base_has("out/w1-m1-t002") && sandbox.calls("review") > 2);
    assert!(!sandbox.evidence("w1/m1/t003").to_string().contains("t002"));
}
