//! Tasks side by side, and loops side by side.

use serde_json::json;

use super::{finish, task, task_with};
use crate::support::{Sandbox, eventually};

#[test]
fn a_task_starts_while_an_unrelated_one_still_runs() {
    let sandbox = Sandbox::with_tasks(
        "",
        json!([
            task("w1/m1/t001"),
            task("w1/m1/t002"),
            task_with("w1/m1/t003", json!({"depends_on": [2]}))
        ]),
    );
    sandbox.behave(
        "implement w1/m1/t001",
        "await third-started; [ -e \"$here/third-started\" ] && work; report",
    );
    sandbox.behave("implement w1/m1/t003", "touch \"$here/third-started\"; work; report");
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.calls("implement"), 3);
}

#[test]
fn overlapping_scopes_take_turns_in_table_order_and_after_only_orders() {
    let shared = |id, keys: serde_json::Value| {
        let mut task = task_with(id, keys);
        task["scope"] = json!(["out/*"]);
        task
    };
    let tasks = json!([
        shared("w1/m1/t001", json!({"type": "integration"})),
        shared("w1/m1/t002", json!({"after": [3]})),
        shared("w1/m1/t003", json!({})),
        shared("w1/m1/t004", json!({}))
    ]);
    let sandbox = Sandbox::with_tasks("review: never", tasks);
    sandbox.behave(
        "implement",
        "mkdir \"$here/turn\" || exit 1; work; sleep 0.1; rm -r \"$here/turn\"; report",
    );
    sandbox.work(&[]).exits(0);
    assert_eq!(
        sandbox.read(sandbox.outside("calls")),
        "implement w1/m1/t003 1\nimplement w1/m1/t002 1\nimplement w1/m1/t004 1\nimplement w1/m1/t001 1\n"
    );
}

#[test]
fn two_tasks_that_pass_apart_and_fail_a_gate_together_do_not_ship() {
    let sandbox = Sandbox::two_tasks(
        "gates: ['test ! -e out/w1-m1-t001 || test ! -e out/w1-m1-t002']\nlimits: {reworks: 1}",
    );
    sandbox.behave(
        "implement",
        "touch \"$here/$name\"; await w1-m1-t001; await w1-m1-t002; work; report",
    );
    let ran = sandbox.work(&[]).exits(3);
    assert_eq!(
        (ran.all("verified").len(), ran.all("blocked").len(), sandbox.shipped().len()),
        (1, 1, 0)
    );
    assert!(ran.all("rejected")[0]["reasons"][0].as_str().unwrap().contains("It passes alone"));
}

#[test]
fn a_task_that_a_later_one_breaks_is_caught_at_closeout() {
    let first = task_with(
        "w1/m1/t001",
        json!({"verify": ["test -s out/w1-m1-t001 && test ! -e out/w1-m1-t002"]}),
    );
    let sandbox = Sandbox::with_tasks(
        "limits: {reworks: 1}",
        json!([first, task_with("w1/m1/t002", json!({"depends_on": [1]}))]),
    );
    let ran = sandbox.work(&[]).exits(3);
    assert_eq!(
        (
            &ran.all("reopened")[0]["id"],
            sandbox.status_of("w1/m1/t001").as_str(),
            sandbox.shipped().len()
        ),
        (&json!("w1/m1/t001"), "blocked", 0)
    );
    assert!(
        sandbox.on_remote(&["show", "pmb/w1/m1:.pm/w1/m1/t001.md"]).contains("status: blocked")
    );
}

#[test]
fn a_task_killed_for_memory_runs_again_alone_and_spends_no_rework() {
    let sandbox = Sandbox::two_tasks("limits: {reworks: 0}");
    sandbox.behave(
        "implement w1/m1/t001",
        "touch \"$here/first\"; [ $PMB_ATTEMPT = 1 ] && kill -9 $$; test -s out/w1-m1-t002 && work; report",
    );
    sandbox.behave("implement w1/m1/t002", "await first; work; report");
    sandbox.work(&[]).exits(0);
}

#[test]
fn one_loop_a_workstream_and_loops_on_others_share_the_checkout() {
    let sandbox = Sandbox::board();
    let turn = sandbox.outside("turn").display().to_string();
    let sandbox = sandbox.staffed(&format!(
        "check_jobs: 1\ngates: ['mkdir {turn} && sleep 0.02 && rm -r {turn}']\nlimits: {{reworks: 0}}"
    ));
    let workstreams = ["w1", "w2", "w3"];
    for workstream in workstreams {
        if workstream != "w1" {
            sandbox.ok(&["pm", "new", "workstream"]);
        }
        ["m1", "m2"]
            .iter()
            .for_each(|name| sandbox.plain_milestone(&format!("{workstream}/{name}")));
    }
    let sandbox = sandbox.published();
    sandbox.behave("implement", "await go; work; report");
    let loops = workstreams.map(|workstream| sandbox.start_working(workstream, &[]));
    eventually("w1 is at work", || sandbox.calls("implement w1") > 0);
    sandbox.refuses(&["loop-worker", "w1"], 4, "loop-running");
    sandbox.signal("go");
    loops.into_iter().for_each(|child| drop(finish(child).exits(0)));
    assert_eq!((sandbox.shipped().len(), sandbox.calls("implement")), (6, 12));
    assert_eq!(sandbox.git(&["status", "--porcelain", "--branch"]), "## main...origin/main");
    sandbox.assert_clean();
}
