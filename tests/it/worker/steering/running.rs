//! Operations on a loop that runs.

use serde_json::json;

use super::{FIRST, SECOND};
use crate::support::{Sandbox, eventually};
use crate::worker::{finish, is_alive};

#[test]
fn a_block_ends_the_agent_and_saves_its_work_and_an_unblock_goes_on_from_it() {
    for blocked in [FIRST, "w1/m1"] {
        let sandbox = Sandbox::chain("");
        let run = sandbox.run_lingering(FIRST, &[]);
        sandbox.ok(&["pm", "block", blocked, "--reason", "not today"]);
        finish(run).exits(3);
        assert!(!is_alive(&sandbox, &sandbox.read(sandbox.outside("pid"))));
        assert!(sandbox.shipped().is_empty() && sandbox.a_ref_holds("+w1/m1/t001"));
        sandbox.assert_in_step();

        assert_eq!(sandbox.advice(), [format!("pmb pm unblock {blocked}")]);
        sandbox.follow(&sandbox.advice()[0]).exits(0);
        sandbox.work(&[]).exits(0);
        assert_eq!(sandbox.read("out/w1-m1-t001"), "w1/m1/t001\nw1/m1/t001\n");
    }
}

#[test]
fn a_dropped_task_does_not_ship_whether_it_was_at_work_or_done() {
    for (dropped, kept) in [(SECOND, FIRST), (FIRST, SECOND)] {
        let sandbox = Sandbox::two_tasks("");
        let run = sandbox.run_lingering(SECOND, &["--jobs", "1"]);
        sandbox.ok(&["pm", "drop", dropped, "--reason", "not wanted"]);
        sandbox.signal("go");
        finish(run).exits(0);
        let has = |id: &str| sandbox.base_has(&format!("out/{}", id.replace('/', "-")));
        assert_eq!((has(dropped), has(kept)), (false, true), "{dropped}");
        assert_eq!(sandbox.status_of(dropped), "dropped");
        assert!(sandbox.a_ref_holds(&format!("+{dropped}")));
        sandbox.assert_in_step();
    }
}

#[test]
fn a_block_during_the_closeout_keeps_the_milestone_back() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.behave("review", "touch \"$here/reviewing\"; await go; verdict accept");
    let run = sandbox.start_working("w1", &[]);
    eventually("the review", || sandbox.outside("reviewing").exists());
    sandbox.ok(&["pm", "block", "w1/m1", "--reason", "wait"]);
    sandbox.signal("go");
    finish(run).exits(3);
    assert!(sandbox.shipped().is_empty());
    sandbox.assert_in_step();
}

#[test]
fn an_answer_resumes_its_task_in_the_same_run() {
    let sandbox = Sandbox::two_tasks("");
    let asks = r#"if grep -q 'The left one' "$brief"; then work; report; else report needs_decision '"open_questions": ["Which one?"]'; fi"#;
    sandbox.behave("implement w1/m1/t001", asks);
    let run = sandbox.run_lingering(SECOND, &[]);
    eventually("the question", || !sandbox.advice().is_empty());
    sandbox.ok(&["pm", "answer", FIRST, "The left one"]);
    eventually("the answered task", || sandbox.status_of(FIRST) == "done");
    sandbox.signal("go");
    assert_eq!(finish(run).exits(0).json()["needs"], json!([]));
    assert_eq!(sandbox.calls("implement w1/m1/t001"), 2);
    sandbox.assert_in_step();
}

#[test]
fn a_comment_reaches_every_later_brief_and_with_now_it_restarts_the_agent_on_its_files() {
    let sandbox = Sandbox::chain("");
    let run = sandbox.run_lingering(FIRST, &[]);
    sandbox.ok(&["pm", "comment", FIRST, "Use tabs.", "--now"]);
    finish(run).exits(0);
    assert_eq!(sandbox.read("out/w1-m1-t001"), "w1/m1/t001\nw1/m1/t001\n");
    for (id, role, attempt) in
        [(FIRST, "implement", 2), (SECOND, "implement", 1), ("w1/m1/t003", "review", 1)]
    {
        let start = format!("{}-{role}-{attempt}", id.replace('/', "-"));
        let briefs = std::fs::read_dir(sandbox.outside("briefs")).unwrap().map(Result::unwrap);
        let mut briefs = briefs.filter(|it| it.file_name().to_str().unwrap().starts_with(&start));
        assert!(briefs.any(|it| sandbox.read(it.path()).contains("Use tabs.")), "{start}");
    }
}

#[test]
fn a_plain_comment_leaves_the_agent_at_work_and_a_new_task_is_done_in_the_same_run() {
    let sandbox = Sandbox::chain("");
    let run = sandbox.run_lingering(FIRST, &[]);
    sandbox.ok(&["pm", "comment", FIRST, "Use tabs."]);
    sandbox.ok(&["pm", "add-task", "w1/m1", "One more"]);
    eventually("the commit", || sandbox.remote_holds("One more"));
    sandbox.signal("go");
    finish(run).exits(0);
    assert_eq!(sandbox.calls("implement w1/m1/t001"), 1);
    assert!(sandbox.base_has("out/w1-m1-t004"));
}

#[test]
fn all_views_agree_on_what_is_done_and_what_runs() {
    let sandbox = Sandbox::chain("");
    let run = sandbox.run_lingering(SECOND, &[]);
    assert_eq!(sandbox.ids(&["list", "w1/m1", "--status", "done"]), [FIRST]);
    assert_eq!(sandbox.evidence(FIRST)["grade"], "verified");
    assert_eq!(sandbox.ids(&["search", "Worked on"]), [FIRST]);
    assert!(sandbox.ids(&["next"]).is_empty());
    sandbox.signal("go");
    finish(run).exits(0);
}

#[test]
fn stop_ends_the_run_and_says_so_afterwards() {
    let sandbox = Sandbox::chain("");
    assert_eq!(sandbox.json(&["stop"])["stopped"], json!([]));
    let run = sandbox.run_lingering(FIRST, &[]);
    assert_eq!(sandbox.json(&["stop"])["stopped"], json!(["w1"]));
    assert!(!is_alive(&sandbox, &sandbox.read(sandbox.outside("pid"))));
    finish(run).exits(130);
    assert!(sandbox.a_ref_holds("+w1/m1/t001"));
    for view in ["status", "report"] {
        assert!(sandbox.ok(&[view]).contains("pmb stop"), "{view}");
    }
}
