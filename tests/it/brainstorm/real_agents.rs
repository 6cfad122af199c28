//! The real agent CLIs, against the loopback model API in `fixtures/agent-lab`.

use serde_json::{Value, json};

use super::*;
use crate::support::{PMB, Ran};

/// A published project that uses this agent.
fn project(agent: &str, config: &str) -> Sandbox {
    let sandbox = Sandbox::board();
    sandbox.write(".pm/config.yaml", format!("agent: {agent}\n{config}"));
    sandbox.write("upload.txt", "gives-up-after-one-try\n");
    let sandbox = sandbox.published();
    // The lab has a HOME of its own.
    sandbox.git(&["config", "user.name", "Tester"]);
    sandbox.git(&["config", "user.email", "tester@example.com"]);
    sandbox
}

/// Runs pmb in the lab, which refuses to start unless it is cut off from the network.
fn in_lab(sandbox: &Sandbox, mode: &str, scripts: &Value, args: &[&str]) -> Ran {
    let given = |name| std::env::var(name).unwrap_or_else(|_| panic!(".ci/checks/real-agents.sh sets {name}"));
    let lab = sandbox.with_env("AGENTS", given("LAB_AGENTS")).with_env("PATH", given("LAB_PATH"));
    let lab =
        lab.with_env("MODE", mode).with_env("SCRIPTS", scripts).with_env("LOG", sandbox.outside("requests").display());
    let harness = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/agent-lab/with-mock.sh");
    lab.command(harness, &[&[PMB, "--json"], args].concat()).output().unwrap().into()
}

fn proposes_read_only(agent: &str, read: Value) -> Value {
    let sandbox = project(agent, "");
    let inside = sandbox.dir.join("sneaked.txt");
    let steps = json!([read, {"write": inside, "text": "x"}, {"sh": format!("touch {inside:?}")}]);
    let answer = message(json!([with(sound("Retry uploads"), json!({"evidence": ["upload.txt:1: one try"]}))]));
    let scripts = json!([{"when": "Propose the next work", "steps": steps, "final": answer}]);
    let outcome = in_lab(&sandbox, "ok", &scripts, &["brainstorm", "retry uploads"]).exits(0).json();
    assert!(sandbox.read(sandbox.outside("requests")).contains("gives-up-after-one-try"), "it read no code");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    assert_eq!((&outcome["runs"], &outcome["apply"]), (&json!(1), &json!("pmb pm apply p1")));
    assert_eq!(sandbox.json(&["pm", "apply", "p1"])["id"], "w1/m1");
    outcome
}

#[test]
#[ignore = "needs the agent CLIs; .ci/checks/real-agents.sh runs it"]
fn claude_proposes_read_only() {
    let outcome = proposes_read_only("claude", json!({"tool": "Read", "input": {"file_path": "upload.txt"}}));
    assert!(outcome["cost"].as_f64().unwrap() > 0.0);
}

#[test]
#[ignore = "needs the agent CLIs; .ci/checks/real-agents.sh runs it"]
fn codex_proposes_read_only() {
    let outcome = proposes_read_only("codex", json!({"sh": "cat upload.txt"}));
    assert!(outcome["output_tokens"].as_u64().unwrap() > 0);
}
