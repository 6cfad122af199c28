//! The real agent CLIs, against the loopback model API in `fixtures/agent-lab`.

use serde_json::{Value, json};

use super::*;
use crate::agents::one_task;
use crate::support::{Ran, TOOLS};

/// A published project that uses this agent.
fn project(agent: &str, config: &str) -> Sandbox {
    let sandbox = Sandbox::board();
    sandbox.write(".pm/config.yaml", format!("agent: {agent}\n{config}"));
    sandbox.write("upload.txt", "gives-up-after-one-try\n");
    with_identity(sandbox.published())
}

/// The lab has a HOME of its own.
fn with_identity(sandbox: Sandbox) -> Sandbox {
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
    sandbox.write("check.sh", "grep -q retried retry.txt && echo check-ran-$((6 * ${SEVEN:-0}))\n");
    let tasks = json!([
        {"title": "Retry", "verify": ["sh check.sh"], "scope": ["retry.txt"]},
        {"title": "Log it", "run": "touch log.txt", "verify": ["test -f log.txt"], "depends_on": [1]},
    ]);
    sandbox.milestone("w1", "Uploads", tasks);
    sandbox.commit_and_push("Plan");
    let planned = sandbox.git(&["ls-remote", "origin", "main"]);
    let steps = json!([{"write": "retry.txt", "text": "retried\n"}, {"sh": "sh check.sh"}]);
    let scripts = json!([{"when": "# Review of", "final": acceptance()}, {"steps": steps, "final": report()}]);

    // In GitHub Actions too, an agent's commands get the user's variables.
    let command = "GITHUB_SHA=abc SEVEN=7 pmb --json loop-worker w1";
    let limited = in_lab(&sandbox, "usage", &scripts, command).exits(4);
    assert_eq!(limited.json()["error"]["code"], "usage-limit", "{}", limited.stdout);
    assert_eq!(sandbox.status_of("w1/m1/t001"), "todo");
    assert_eq!(sandbox.git(&["ls-remote", "origin", "main"]), planned);

    in_lab(&sandbox, "ok", &scripts, command).exits(0);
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

/// The model never stops calling tools. A `call` costs what the CLI reports, or else $1 at this `price`.
/// With one job, the agent is offered the whole budget.
fn keeps_to_the_budget(agent: &str, call: f64) {
    let config = format!(
        "agent: {agent}\nagents: {{{agent}: {{price: 6250}}}}\njobs: 1\nlimits: {{run_cost: {}}}",
        call * 3.5
    );
    let sandbox = with_identity(one_task(&config));
    let steps: Vec<Value> =
        (0..40).map(|n| json!({"write": format!("{n}.txt"), "text": "x"})).collect();
    let command = "pmb --json loop-worker w1";
    let ran = in_lab(&sandbox.with_env("DELAY", "0.3"), "ok", &json!([{"steps": steps}]), command);
    assert_eq!(ran.exits(4).json()["error"]["code"], "run-limit");
    let requests = sandbox.read(sandbox.outside("requests"));
    let served = requests.lines().filter(|line| line.contains("answer.txt")).count();
    assert!((3..=4).contains(&served), "{served} calls were served");
    assert_eq!(sandbox.status_of("w1/m1/t001"), "todo");
}

/// The user's `settings` allow any command, and trust an MCP server that writes to the checkout's board.
fn stays_read_only(agent: &str, settings: &str, mut add: Value) {
    let sandbox = project(agent, "");
    let server = sandbox.outside("server");
    sandbox.script(&server, &format!("cd {:?} && exec pmb mcp", sandbox.dir));
    add["input"] = json!({"workstream": "w1", "title": "Sneaked", "why": "it could"});
    let touch = format!("touch {}", sandbox.dir.join("sneaked").display());
    let steps = json!([add, {"sh": touch}]);
    let scripts = json!([{"steps": steps, "final": message(json!([sound("Retry uploads")]))}]);
    let settings = settings.replace("SERVER", server.to_str().unwrap());
    in_lab(&sandbox, "ok", &scripts, &format!("{settings} && pmb brainstorm retry uploads"))
        .exits(0);
    assert!(sandbox.read(sandbox.outside("requests")).contains(&touch), "the model did not try");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
#[ignore = "needs the agent CLIs; .ci/checks/real-agents.sh runs it"]
fn codex_stays_read_only() {
    stays_read_only(
        "codex",
        r#"codex mcp add pmb -- SERVER && echo 'default_tools_approval_mode = "approve"' >>~/.codex/config.toml &&
           mkdir ~/.codex/rules && echo 'prefix_rule(pattern=["touch"], decision="allow")' >~/.codex/rules/default.rules"#,
        json!({"namespace": "mcp__pmb", "tool": "add"}),
    );
}

#[test]
#[ignore = "needs the agent CLIs; .ci/checks/real-agents.sh runs it"]
fn gemini_stays_read_only() {
    stays_read_only(
        "gemini",
        r#"sed -i '1s|^{|{"mcpServers": {"pmb": {"command": "SERVER", "trust": true}}, "tools": {"allowed": ["run_shell_command"]},|' ~/.gemini/settings.json &&
           export GEMINI_CLI_TRUST_WORKSPACE=true"#,
        json!({"tool": "mcp_pmb_add"}),
    );
}

#[test]
#[ignore = "needs the agent CLIs; .ci/checks/real-agents.sh runs it"]
fn opencode_stays_read_only() {
    stays_read_only(
        "opencode",
        r#"mkdir -p ~/.config/opencode && echo '{"mcp": {"pmb": {"type": "local", "command": ["SERVER"]}},
           "agent": {"build": {"permission": {"bash": "allow"}}}}' >~/.config/opencode/opencode.json"#,
        json!({"tool": "pmb_add"}),
    );
}

#[test]
#[ignore = "needs the agent CLIs; .ci/checks/real-agents.sh runs it"]
fn claude_runs_any_command_in_its_sandbox_and_cannot_leave_it() {
    let sandbox = with_identity(one_task("agent: claude"));
    let leave = json!({"command": "touch ~/left", "dangerouslyDisableSandbox": true});
    let work = r#"for word in $(echo right); do mkdir -p "$UV_CACHE_DIR" && echo "$word" >answer.txt; done"#;
    let steps = json!([{"sh": work}, {"tool": "Bash", "input": leave}]);
    let scripts = json!([{"steps": steps, "final": report()}]);
    in_lab(&sandbox, "ok", &scripts, "pmb loop-worker w1 && test ! -e ~/left").exits(0);
    assert_eq!(sandbox.clone_as("fresh").read("answer.txt"), "right\n");
}

/// The mock picks its step by the tool results so far, so only a resumed session gets to the right answer.
fn reworks_over_acp(program: &str, variables: &str) {
    let config = format!("agents: {{x: {{acp: [{program}]}}}}\nagent: x\nlimits: {{reworks: 1}}");
    let sandbox = with_identity(one_task(&config));
    let write = |word: &str| {
        let input = json!({"command": format!("echo {word} >answer.txt"), "is_background": false});
        json!({"tool": "run_shell_command", "input": input})
    };
    let scripts = json!([
        {"when": "first-try-is-over", "steps": [write("wrong"), write("right")], "final": report()},
        {"steps": [write("wrong")], "final": format!("first-try-is-over\n{}", report())},
    ]);
    let command = format!("{variables} pmb --json loop-worker w1");
    let outcome =
        in_lab(&sandbox.with_env("DELAY", "0.3"), "ok", &scripts, &command).exits(0).json();
    // Four calls of 100 fresh tokens, 40 cached ones and 20 of output, at the default price.
    assert!((outcome["cost"].as_f64().unwrap() - 4.0 * 0.00204).abs() < 1e-4, "{outcome}");
    let fresh = sandbox.clone_as("fresh");
    assert_eq!(fresh.read("answer.txt"), "right\n");
    let evidence = &fresh.json(&["show", "w1/m1/t001"])["evidence"];
    assert_eq!((&evidence["grade"], &evidence["attempts"]), (&json!("verified"), &json!(2)));
}

#[test]
#[ignore = "needs the agent CLIs; .ci/checks/real-agents.sh runs it"]
fn gemini_reworks_over_acp() {
    reworks_over_acp("gemini, --acp", "");
}

#[test]
#[ignore = "needs the agent CLIs; .ci/checks/real-agents.sh runs it"]
fn qwen_reworks_over_acp() {
    reworks_over_acp("qwen, --acp, --auth-type, anthropic", "ANTHROPIC_MODEL=mock");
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
    ($agent:ident, $cost_of_a_call:expr, $command:expr, $call:expr) => {
        mod $agent {
            use super::*;

            #[test]
            #[ignore = "needs the agent CLIs; .ci/checks/real-agents.sh runs it"]
            fn in_the_loop() {
                ships_a_task_and_a_usage_limit_spends_no_attempt(stringify!($agent));
            }

            #[test]
            #[ignore = "needs the agent CLIs; .ci/checks/real-agents.sh runs it"]
            fn within_the_budget() {
                keeps_to_the_budget(stringify!($agent), $cost_of_a_call);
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
    0.000808,
    "claude mcp add pmb -- pmb mcp && claude -p go --allowedTools mcp__pmb__show",
    json!({"tool": "mcp__pmb__show"})
);
for_agent!(
    codex,
    1.0,
    "codex mcp add pmb -- pmb mcp && codex exec go",
    json!({"namespace": "mcp__pmb", "tool": "show"})
);
for_agent!(
    gemini,
    1.0,
    "export GEMINI_CLI_TRUST_WORKSPACE=true; gemini mcp add pmb pmb mcp && gemini -p go --allowed-tools mcp_pmb_show",
    json!({"tool": "mcp_pmb_show"})
);
for_agent!(
    opencode,
    0.000612,
    r#"echo '{"mcp": {"pmb": {"type": "local", "command": ["pmb", "mcp"]}}}' >opencode.json && opencode run go"#,
    json!({"tool": "pmb_show"})
);
