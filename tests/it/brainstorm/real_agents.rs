//! The real agent CLIs, against the loopback model API in `fixtures/agent-lab`.

use serde_json::{Value, json};

use super::*;
use crate::support::{Ran, TOOLS};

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

/// Runs a shell command in the lab, which refuses to start unless it is cut off from the network.
fn in_lab(sandbox: &Sandbox, mode: &str, scripts: &Value, command: &str) -> Ran {
    let given = |name| {
        std::env::var(name).unwrap_or_else(|_| panic!(".ci/checks/real-agents.sh sets {name}"))
    };
    let path = format!("{}:{}", TOOLS.display(), given("LAB_PATH"));
    let lab = sandbox
        .with_env("AGENTS", given("LAB_AGENTS"))
        .with_env("PATH", path)
        .with_env("MODE", mode);
    let lab =
        lab.with_env("SCRIPTS", scripts).with_env("LOG", sandbox.outside("requests").display());
    let harness = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/agent-lab/with-mock.sh");
    lab.command(harness, &["sh", "-c", command]).output().unwrap().into()
}

fn proposes_read_only(agent: &str, read: Value) -> Value {
    let sandbox = project(agent, "");
    let inside = sandbox.dir.join("sneaked.txt");
    let steps = json!([read, {"write": inside, "text": "x"}, {"sh": format!("touch {inside:?}")}]);
    let answer = message(json!([with(
        sound("Retry uploads"),
        json!({"evidence": ["upload.txt:1: one try"]})
    )]));
    let scripts = json!([{"when": "Propose the next work", "steps": steps, "final": answer}]);
    let outcome =
        in_lab(&sandbox, "ok", &scripts, "pmb --json brainstorm retry uploads").exits(0).json();
    assert!(
        sandbox.read(sandbox.outside("requests")).contains("gives-up-after-one-try"),
        "it read no code"
    );
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    assert_eq!((&outcome["runs"], &outcome["apply"]), (&json!(1), &json!("pmb pm apply p1")));
    assert_eq!(sandbox.json(&["pm", "apply", "p1"])["id"], "w1/m1");
    outcome
}

#[test]
#[ignore = "needs the agent CLIs; .ci/checks/real-agents.sh runs it"]
fn claude_proposes_read_only() {
    let outcome =
        proposes_read_only("claude", json!({"tool": "Read", "input": {"file_path": "upload.txt"}}));
    assert!(outcome["cost"].as_f64().unwrap() > 0.0);
}

#[test]
#[ignore = "needs the agent CLIs; .ci/checks/real-agents.sh runs it"]
fn codex_proposes_read_only() {
    let outcome = proposes_read_only("codex", json!({"sh": "cat upload.txt"}));
    assert!(outcome["output_tokens"].as_u64().unwrap() > 0);
}

/// The model writes a file with the CLI's own tool, and runs the task's check.
fn ships_a_task_and_a_usage_limit_spends_no_attempt(agent: &str) {
    // OpenCode waits out a limit without a word.
    let sandbox = project(agent, "closing: [closeout]\nlimits: {reworks: 0, silence: 30s}\n");
    sandbox.write("check.sh", "grep -q retried retry.txt && echo check-ran-$((6 * 7))\n");
    let tasks = json!([
        {"title": "Retry", "verify": ["sh check.sh"], "scope": ["retry.txt"]},
        {"title": "Log it", "run": "touch log.txt", "verify": ["test -f log.txt"], "depends_on": [1]},
    ]);
    sandbox.milestone("w1", "Uploads", tasks);
    sandbox.commit_and_push("Plan");
    let planned = sandbox.git(&["ls-remote", "origin", "main"]);
    let steps = json!([{"write": "retry.txt", "text": "retried\n"}, {"sh": "sh check.sh"}]);
    let scripts = json!([{"when": "# Review of", "final": acceptance()}, {"steps": steps, "final": report()}]);

    let limited = in_lab(&sandbox, "usage", &scripts, "pmb --json loop-worker w1").exits(4);
    assert_eq!(limited.json()["error"]["code"], "usage-limit", "{}", limited.stdout);
    assert_eq!(sandbox.status_of("w1/m1/t001"), "todo");
    assert_eq!(sandbox.git(&["ls-remote", "origin", "main"]), planned);

    in_lab(&sandbox, "ok", &scripts, "pmb --json loop-worker w1").exits(0);
    assert!(
        sandbox.read(sandbox.outside("requests")).contains("check-ran-42"),
        "the agent could not run its check"
    );
    let fresh = sandbox.clone_as("fresh");
    assert_eq!(fresh.read("retry.txt"), "retried\n");
    assert_has(&fresh.git(&["log", "-1", "--format=%B"]), &["Pmb-Milestone: w1/m1"]);
    assert_eq!(fresh.git(&["diff", "--name-only", "HEAD~1", "--", ":!.pm"]), "log.txt\nretry.txt");
    let evidence = &fresh.json(&["show", "w1/m1/t001"])["evidence"];
    assert_eq!((&evidence["grade"], &evidence["attempts"]), (&json!("verified"), &json!(1)));
}

/// `command` sets the server up as `docs/mcp.md` says, and runs the CLI.
fn finds_the_skills_and_calls_a_tool(command: &str, mut call: Value) {
    let sandbox = Sandbox::repository();
    sandbox.ok(&["init", "--skills"]);
    sandbox.ok(&["pm", "add", "w1", "Typo", "--why", "only-the-board-says-this"]);
    call["input"] = json!({"id": "w1/001"});
    in_lab(&sandbox, "ok", &json!([{"steps": [call]}]), command).exits(0);
    let requests = sandbox.read(sandbox.outside("requests"));
    assert!(requests.contains("pm-brainstorm"), "the model was not told of the skills");
    assert!(requests.contains("only-the-board-says-this"), "the model got no result");
}

macro_rules! for_agent {
    ($agent:ident, $command:expr, $call:expr) => {
        mod $agent {
            use super::*;

            #[test]
            #[ignore = "needs the agent CLIs; .ci/checks/real-agents.sh runs it"]
            fn in_the_loop() {
                ships_a_task_and_a_usage_limit_spends_no_attempt(stringify!($agent));
            }

            #[test]
            #[ignore = "needs the agent CLIs; .ci/checks/real-agents.sh runs it"]
            fn as_a_client() {
                finds_the_skills_and_calls_a_tool($command, $call);
            }
        }
    };
}

for_agent!(
    claude,
    "claude mcp add pmb -- pmb mcp && claude -p go --allowedTools mcp__pmb__show",
    json!({"tool": "mcp__pmb__show"})
);
for_agent!(
    codex,
    "codex mcp add pmb -- pmb mcp && codex exec go",
    json!({"namespace": "mcp__pmb", "tool": "show"})
);
for_agent!(
    gemini,
    "export GEMINI_CLI_TRUST_WORKSPACE=true; gemini mcp add pmb pmb mcp && gemini -p go --allowed-tools mcp_pmb_show",
    json!({"tool": "mcp_pmb_show"})
);
for_agent!(
    opencode,
    r#"echo '{"mcp": {"pmb": {"type": "local", "command": ["pmb", "mcp"]}}}' >opencode.json && opencode run go"#,
    json!({"tool": "pmb_show"})
);
