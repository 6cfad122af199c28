//! `pmb report`.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::worker::task_with;

#[test]
fn it_tells_of_all_runs_in_each_form() {
    let sandbox = Sandbox::two_tasks("limits: {reworks: 0}");
    let extras = r#""decisions": ["Kept <b>both</b> | names."], "findings": ["Slow query"]"#;
    sandbox.behave("implement w1/m1/t001", &format!("work; report done '{extras}'"));
    sandbox.work(&[]).exits(0);
    let failing = task_with("w1/m2/t001", json!({"verify": ["echo saw $((1 + 2)); false"]}));
    sandbox.milestone(
        "w1",
        "Second",
        json!([failing, task_with("w1/m2/t002", json!({"depends_on": [1]}))]),
    );
    sandbox.work(&[]).exits(3);

    let report = sandbox.json(&["report"]);
    assert_eq!(report["runs"].as_array().unwrap().len(), 2);
    assert_eq!(report["shipped"][0]["tasks"][0]["evidence"]["grade"], "verified");
    assert_eq!(report["decisions"][0]["decision"], "Kept <b>both</b> | names.");
    assert_eq!(report["findings"][0]["title"], "Slow query");
    assert_eq!(report["needs"][0]["command"], "pmb pm unblock w1/m2/t001");
    let failure = &report["failures"][0];
    assert!(failure["output"].as_str().unwrap().contains("saw 3"));
    let saved = format!("{}:out/w1-m2-t001", failure["attempt"].as_str().unwrap());
    assert_eq!(sandbox.git(&["show", &saved]), "w1/m2/t001");
    let rows = report["agent_runs"].as_array().unwrap();
    assert_eq!(rows.len(), sandbox.calls(""));
    let told = |row: &Value| json!([row["agent"], row["verdict"], row["scope_kept"]]);
    assert_eq!(told(&rows[0]), json!(["test", "accepted", true]));
    assert_eq!(told(rows.last().unwrap()), json!(["test", "refused", true]));

    let (text, markdown) = (sandbox.ok(&["report"]), sandbox.ok(&["report", "--markdown"]));
    for part in ["w1/m1", "Slow query", "saw 3", "pmb pm unblock w1/m2/t001"] {
        assert!(text.contains(part) && markdown.contains(part), "{part}");
    }
    assert!(!markdown.contains(" <b>"), "{markdown}");

    let later = sandbox.json(&["report", "--since", "2999-01-01"]);
    assert_eq!((&later["shipped"], &later["agent_runs"]), (&json!([]), &json!([])));
    assert_eq!(later["needs"], report["needs"]);
    sandbox.refuses(&["report", "--since", "soon"], 2, "usage");
}

#[test]
fn a_run_that_a_limit_stopped_says_why() {
    let sandbox = Sandbox::two_tasks("limits: {agent_runs: 1}");
    sandbox.work(&["--jobs", "1"]).fails(4, "run-limit");
    for view in ["status", "report"] {
        assert!(sandbox.ok(&[view]).contains("limits.agent_runs"), "{view}");
    }
}

#[test]
fn a_ship_is_in_it_though_its_run_was_killed_right_after_the_push() {
    let sandbox = Sandbox::two_tasks("");
    let kills = format!(
        "git log -1 main | grep -q Pmb-Milestone && kill -9 $(cat {})",
        sandbox.outside("pid").display()
    );
    let hook = sandbox.remote().join("hooks/post-receive");
    sandbox.script(&hook, &kills);
    let run = sandbox.start_working("w1", &[]);
    sandbox.write(sandbox.outside("pid"), run.id().to_string());
    run.wait_with_output().unwrap();
    assert_eq!(sandbox.json(&["report"])["shipped"], json!([]));

    std::fs::remove_file(hook).unwrap();
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.json(&["report"])["shipped"][0]["id"], "w1/m1");
}
