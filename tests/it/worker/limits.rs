//! Money, usage limits, and looking after the loop.

use serde_json::json;

use super::task;
use crate::support::Sandbox;

/// A stand-in for Claude Code that replays a recorded stream while `stream` names one, and otherwise works for 40 cents.
fn with_claude(config: &str) -> Sandbox {
    let sandbox = Sandbox::two_tasks(&format!("jobs: 1\nreview: never\n{config}"));
    let streams = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/agent-lab/streams");
    let result = json!({"type": "result", "subtype": "success", "is_error": false, "total_cost_usd": 0.4, "result": r#"{"outcome": "done", "summary": "ok", "evidence": []}"#});
    let script = format!(
        r#"here=$(dirname "$0"); cat > /dev/null; echo "claude $PMB_TASK $PMB_ATTEMPT" >> "$here/calls"
if [ -s "$here/stream" ]; then
  sed "s/1798893852/$(($(date +%s) + 2))/" "{streams}/$(cat "$here/stream").jsonl"; [ -e "$here/once" ] && rm "$here/stream"; exit 1
fi
mkdir -p out; echo x > "out/$(echo "$PMB_TASK" | tr / -)"; printf '%s\n' '{result}'"#
    );
    sandbox.script(sandbox.outside("claude.sh"), &script);
    let agents = format!(
        "{}  paid: {{preset: claude, command: {}}}\n",
        sandbox.read(".pm/config.yaml"),
        json!([sandbox.outside("claude.sh")])
    );
    sandbox.write(".pm/config.yaml", agents.replace("agent: test", "agent: paid"));
    sandbox
}

#[test]
fn a_limit_or_an_expired_login_spends_no_attempt() {
    let sandbox = with_claude("limits: {reworks: 0}");
    for (stream, exit, code) in [
        ("claude-usage-limit", 4, "usage-limit"),
        ("claude-rate-limit", 4, "usage-limit"),
        ("claude-not-logged-in", 3, "agent-login"),
        ("claude-no-credit", 3, "agent-credit"),
    ] {
        sandbox.write(sandbox.outside("stream"), stream);
        sandbox.refuses(&["loop-worker", "w1"], exit, code);
        assert_eq!(sandbox.remote_branches(), ["main"]);
    }
    sandbox.write(sandbox.outside("stream"), "claude-usage-limit");
    sandbox.signal("once");
    let ran = sandbox.work(&["--wait"]).exits(0);
    assert_eq!((ran.all("waiting").len(), &ran.json()["cost"]), (1, &json!(0.8)));
    let evidence = &sandbox.json(&["show", "w1/m1/t001"])["evidence"];
    assert_eq!((&evidence["attempts"], &evidence["cost"]), (&json!(1), &json!(0.4)));
}

#[test]
fn the_fallback_takes_over_at_a_usage_limit() {
    let sandbox = with_claude("fallback: test");
    sandbox.write(sandbox.outside("stream"), "claude-usage-limit");
    sandbox.work(&[]).exits(0);
    assert_eq!((sandbox.calls("claude"), sandbox.calls("implement")), (1, 2));
}

#[test]
fn caps_stop_the_run_and_the_next_one_goes_on() {
    for limit in ["run_cost: 0.3", "agent_runs: 1"] {
        let sandbox = with_claude(&format!("limits: {{{limit}}}"));
        sandbox.work(&[]).fails(4, "run-limit");
        assert_eq!(sandbox.calls("claude"), 1);
        sandbox.work(&[]).exits(0);
        assert_eq!((sandbox.calls("claude"), sandbox.shipped().len()), (2, 1));
    }
}

#[test]
fn a_run_stops_when_half_of_the_recent_tasks_fail() {
    let sandbox = Sandbox::with_tasks(
        "jobs: 1\nlimits: {reworks: 0}",
        (1..=7).map(|n| task(&format!("w1/m1/t00{n}"))).collect(),
    );
    ["t002", "t004"]
        .iter()
        .for_each(|name| sandbox.behave(&format!("implement w1/m1/{name}"), "report"));
    sandbox.work(&[]).fails(3, "too-many-failures");
    assert!(sandbox.calls("implement") <= 5 && sandbox.status_of("w1/m1/t004") == "blocked");
}

#[test]
fn notify_hears_of_ships_blocks_and_the_end() {
    let sandbox = Sandbox::two_tasks("notify: cat >> ../events");
    sandbox.plain_milestone("w1/m2");
    sandbox.behave("implement w1/m2/t001", "report blocked");
    sandbox.work(&[]).exits(3);
    let events = sandbox.read("../events");
    assert_eq!(
        events
            .lines()
            .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["event"].clone())
            .collect::<Vec<_>>(),
        ["shipped", "blocked", "finished"]
    );
}

#[test]
fn clean_removes_workspaces_and_keeps_unshipped_work() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.behave(
        "implement w1/m1/t001",
        "work; [ -e \"$here/able\" ] && report || report needs_decision",
    );
    sandbox.work(&[]).exits(3);
    let workspaces = || sandbox.workspaces().len();
    sandbox.ok(&["clean", "--dry-run"]);
    assert!(workspaces() > 1);
    let cleaned = sandbox.json(&["clean", "--older-than", "0.000001s"]);
    assert_eq!(
        (workspaces(), &cleaned["kept"]),
        (0, &json!(["refs/pmb/unfinished/w1/m1/t001", "pmb/w1/m1"]))
    );
    sandbox.signal("able");
    sandbox.ok(&["pm", "answer", "w1/m1/t001", "go on"]);
    sandbox.work(&[]).exits(0);
    assert_eq!(
        (sandbox.read("out/w1-m1-t001").lines().count(), sandbox.calls("implement w1/m1/t002")),
        (2, 1)
    );
}

#[test]
fn doctor_names_what_is_missing() {
    let sandbox = Sandbox::two_tasks("gates: ['true']");
    assert!(
        sandbox.json(&["doctor"])["checks"]
            .as_array()
            .unwrap()
            .iter()
            .all(|finding| finding["health"] == "ok")
    );
    sandbox.write(".pm/config.yaml", "");
    sandbox.git(&["remote", "set-url", "origin", "../nowhere.git"]);
    let found = sandbox.pmb(&["doctor", "--json"]).exits(1).json();
    let failing: Vec<_> = found["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["health"] == "error")
        .map(|finding| finding["name"].clone())
        .collect();
    assert_eq!(failing, ["agent", "base"]);
}
