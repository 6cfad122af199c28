//! Task types, reviewers, and what a report can add.

use serde_json::json;

use super::{task, task_with};
use crate::support::Sandbox;

fn first_is(config: &str, keys: serde_json::Value) -> Sandbox {
    Sandbox::with_tasks(
        config,
        json!([task_with("w1/m1/t001", keys), task_with("w1/m1/t002", json!({"depends_on": [1]}))]),
    )
}

#[test]
fn scripted_tasks_need_no_agent_and_get_no_rework() {
    let sandbox = Sandbox::board();
    let script = |id, run: &str| {
        task_with(
            id,
            json!({"run": format!("echo $PMB_TASK >> {}; mkdir -p out; {run}", sandbox.outside("calls").display())}),
        )
    };
    sandbox.milestone(
        "w1",
        "Scripts",
        json!([
            script("w1/m1/t001", "echo x > out/w1-m1-t001"),
            script("w1/m1/t002", "echo broken pipe; exit 4")
        ]),
    );
    let sandbox = sandbox.published();
    sandbox.assert_blocks("w1/m1/t002", "broken pipe");
    assert_eq!(sandbox.calls("w1/m1/t002"), 1);
    sandbox.ok(&["pm", "set", "w1/m1/t002", "run", "mkdir -p out; echo y > out/w1-m1-t002"]);
    sandbox.ok(&["pm", "unblock", "w1/m1/t002"]);
    sandbox.work(&[]).exits(0);
    assert_eq!(
        (sandbox.calls("w1/m1/t001"), sandbox.ids(&["list", "w1/m1", "--kind", "task"]).len()),
        (1, 3)
    );
}

#[test]
fn research_changes_nothing_and_its_deliverable_reaches_the_next_brief() {
    let sandbox = first_is("", json!({"type": "research", "verify": []}));
    sandbox.behave("implement w1/m1/t001", r#"work; if [ $PMB_ATTEMPT = 1 ]; then report; else report done '"deliverable": "Use the second library."'; fi"#);
    sandbox.work(&[]).exits(0);
    assert!(
        sandbox
            .read(".pm/w1/done/m1/done/t001.md")
            .contains("## Deliverable\n\nUse the second library.")
            && !sandbox.dir.join("out/w1-m1-t001").exists()
    );
    assert!(sandbox.brief("w1/m1/t002", "implement", 1).contains("Use the second library."));
}

#[test]
fn partial_goes_on_from_the_same_tree_and_ends() {
    let sandbox = first_is("limits: {reworks: 0}", json!({}));
    sandbox.behave(
        "implement w1/m1/t001",
        r#"work; if [ $PMB_ATTEMPT -lt 3 ]; then report partial '"remaining": "the rest"'; else report; fi"#,
    );
    sandbox.behave("implement w1/m1/t002", "work; report partial");
    sandbox.assert_blocks("w1/m1/t002", "It was not finished");
    assert!(sandbox.brief("w1/m1/t001", "implement", 2).contains("the rest"));
    assert_eq!(
        (
            sandbox.on_remote(&["show", "pmb/w1/m1:out/w1-m1-t001"]).lines().count(),
            sandbox.calls("implement w1/m1/t002")
        ),
        (3, 6)
    );
}

const SEPARATE: &str = r#"
if grep -q 'Write only the tests' "$brief"; then mkdir -p tests; echo 'grep -q right out/w1-m1-t001' > tests/check.sh; report; exit; fi
mkdir -p out
"#;

fn separate_tests() -> Sandbox {
    first_is(
        "",
        json!({"tests": "separate", "verify": ["sh tests/check.sh"], "scope": ["out/**", "tests/**"]}),
    )
}

#[test]
fn separate_tests_may_not_be_edited() {
    let sandbox = separate_tests();
    sandbox.behave("implement w1/m1/t001", &format!("{SEPARATE}if [ $PMB_ATTEMPT = 2 ]; then echo true > tests/check.sh; else echo right > out/$name; fi; report"));
    let ran = sandbox.work(&[]).exits(0);
    assert!(
        ran.all("rejected")[0]["reasons"][0]
            .as_str()
            .unwrap()
            .contains("a test that you may not edit")
    );
    assert_eq!(
        (sandbox.read("tests/check.sh").as_str(), sandbox.calls("review w1/m1/t001")),
        ("grep -q right out/w1-m1-t001\n", 0)
    );
}

#[test]
fn a_dispute_about_tests_goes_to_the_reviewer() {
    let sandbox = separate_tests();
    let dispute = r#"if [ $PMB_ATTEMPT = 2 ]; then report blocked '"test_disputes": ["it should say left"]'; exit; fi"#;
    sandbox.behave(
        "implement w1/m1/t001",
        &format!(
            "{SEPARATE}{dispute}\necho left > out/$name; echo 'grep -q left out/w1-m1-t001' > tests/check.sh; report"
        ),
    );
    sandbox.work(&[]).exits(0);
    assert!(sandbox.brief("w1/m1/t001", "review", 2).contains("it should say left"));
    assert_eq!(sandbox.json(&["show", "w1/m1/t001"])["evidence"]["grade"], "reviewed");
}

#[test]
fn new_tasks_findings_and_decisions_reach_the_board_and_the_report() {
    let sandbox = first_is("", json!({}));
    let extras = r#""new_tasks": [{"title": "Migrate: old | rows", "objective": "Do it.", "estimate": "20m"}], "findings": ["Slow query"], "decisions": ["Kept the old name."]"#;
    sandbox.behave("implement", &format!("work; report done '{extras}'"));
    sandbox.behave("review", r#"if grep -q '^# Review of a change' "$brief"; then cp "$brief" "$here/blind"; verdict accept '{"title": "Seen blind", "why": "odd"}'; else verdict accept; fi"#);
    let said = sandbox.ok(&["loop-worker", "w1"]);
    assert!(said.contains("Decided") && said.contains("Kept the old name."), "{said}");
    assert_eq!(
        sandbox.ids(&["list", "w1/m1", "--kind", "task"]),
        ["w1/m1/t001", "w1/m1/t002", "w1/m1/t004", "w1/m1/t003"]
    );
    let notes = sandbox.json(&["list", "--kind", "note"])["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|note| note["title"].clone())
        .collect::<Vec<_>>();
    assert_eq!(notes, ["Slow query", "Seen blind"]);
    let blind = sandbox.read(sandbox.outside("blind"));
    assert!(
        blind.contains("+++ b/out/w1-m1-t001")
            && !blind.contains("First")
            && !blind.contains("The file is there"),
        "{blind}"
    );
    sandbox.assert_clean();
}

#[test]
fn a_task_picks_its_agent_and_model_and_the_fallback_takes_the_last_attempt() {
    let sandbox = first_is(
        "fallback: strong\nreview: never\nlimits: {reworks: 1}",
        json!({"agent": "other", "model": "small"}),
    );
    let command = json!([sandbox.outside("agent.sh")]);
    sandbox.write(
        ".pm/config.yaml",
        format!(
            "{}  other: {{command: {command}}}\n  strong: {{command: {command}, model: large}}\n",
            sandbox.read(".pm/config.yaml")
        ),
    );
    sandbox.behave("implement w1/m1/t001", "[ \"$PMB_MODEL\" = large ] && work; report");
    let agents: Vec<_> = sandbox
        .work(&[])
        .exits(0)
        .all("attempt")
        .iter()
        .map(|event| event["agent"].clone())
        .collect();
    assert_eq!(agents, ["other (small)", "strong (large)", "test"]);
}

#[test]
fn a_reviewer_who_doubts_the_definition_of_done_stops_the_ship() {
    let sandbox = Sandbox::two_tasks("limits: {reworks: 1}");
    sandbox.behave(
        "review w1/m1/t003",
        r#"verdict rework '{"title": "Uploads still fail", "why": "tried it"}'"#,
    );
    sandbox.assert_blocks("w1/m1/t003", "Uploads still fail");
    assert!(sandbox.brief("w1/m1/t004", "implement", 1).contains("Uploads still fail"));

    sandbox.behave("review w1/m1/t003", r#"verdict escalate '{"title": "Is a phone needed?"}'"#);
    sandbox.ok(&["pm", "unblock", "w1/m1/t003"]);
    sandbox.assert_blocks("w1/m1/t003", "## Decision needed");

    sandbox.behave("review w1/m1/t003", "verdict accept");
    sandbox.ok(&["pm", "answer", "w1/m1/t003", "No phone is needed."]);
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.calls("implement"), 3);
    sandbox.assert_clean();
}

#[test]
fn setup_runs_only_when_needed_and_gates_only_for_their_paths() {
    let sandbox = Sandbox::board();
    let log = sandbox.outside("calls").display().to_string();
    let gate = format!(
        "{{run: 'echo mobile gate >> {log}; test -f app.txt', dir: mobile, when: [mobile/**]}}"
    );
    let sandbox = sandbox.staffed(&format!(
        "jobs: 1\nsetup: ['echo setup >> {log}; echo x > made-by-setup']\ngates: [test -f made-by-setup, {gate}]"
    ));
    sandbox.write("mobile/app.txt", "app\n");
    sandbox.plain_milestone("w1/m1");
    sandbox.milestone(
        "w1",
        "Mobile",
        json!([task("w1/m2/t001"), task_with("w1/m2/t002", json!({"scope": []}))]),
    );
    sandbox.behave("implement w1/m2/t002", "work; echo '{}' > mobile/package.json; report");
    let sandbox = sandbox.published();
    sandbox.work(&["--milestones", "1"]).exits(0);
    // Once in each of the two workspaces, and once for the cold closeout.
    assert_eq!((sandbox.calls("setup"), sandbox.calls("mobile gate")), (3, 0));
    sandbox.work(&[]).exits(0);
    // And all three again, for the new manifest.
    assert_eq!((sandbox.calls("setup"), sandbox.calls("mobile gate")), (6, 3));
    assert!(!sandbox.dir.join("made-by-setup").exists());
}
