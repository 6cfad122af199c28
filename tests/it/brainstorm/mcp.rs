//! The MCP server, spoken to in plain JSON-RPC.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::*;
use crate::support::{PMB, Ran, eventually};

struct Client {
    server: Child,
    replies: BufReader<ChildStdout>,
    /// What each request says of the client, where there is no handshake.
    meta: Option<Value>,
}

impl Client {
    fn start(sandbox: &Sandbox, meta: Option<Value>) -> Self {
        let mut server = sandbox
            .command(PMB, &["mcp"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { replies: BufReader::new(server.stdout.take().unwrap()), server, meta }
    }

    fn with_handshake(sandbox: &Sandbox) -> Self {
        let mut client = Self::start(sandbox, None);
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        assert_eq!(client.request("initialize", hello)["result"]["serverInfo"]["name"], "pmb");
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn without_handshake(sandbox: &Sandbox) -> Self {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        Self::start(sandbox, Some(meta))
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, mut params: Value) -> Value {
        if let Some(meta) = &self.meta {
            params["_meta"] = meta.clone();
        }
        self.send(
            json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params}),
        );
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let reply = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let text =
            reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}"));
        assert!(text.len() <= 64 << 10);
        let value: Value = serde_json::from_str(text).unwrap();
        assert_eq!(reply["result"]["isError"], value.get("error").is_some(), "{reply}");
        value
    }

    fn close(mut self) {
        drop(self.server.stdin.take());
        assert!(self.server.wait().unwrap().success());
    }
}

#[test]
fn both_kinds_of_client_add_read_and_close_an_item() {
    for connect in [Client::with_handshake, Client::without_handshake] {
        let sandbox = Sandbox::repository();
        let mut client = connect(&sandbox);
        let tools = client.request("tools/list", json!({}))["result"]["tools"].clone();
        // JSON of this kind has more than three bytes to a token.
        assert!(tools.as_array().unwrap().len() == 12 && tools.to_string().len() < 6000, "{tools}");
        let added = client.call(
            "add",
            json!({"workstream": "w1", "title": "Typo", "why": "it shows", "body": null}),
        );
        assert_eq!(added["id"], "w1/001");
        assert_eq!(client.call("show", json!({"id": "w1/001"})), sandbox.json(&["show", "w1/001"]));
        client.call("done", json!({"id": "w1/001", "evidence": "looked at it"}));
        assert_eq!(sandbox.status_of("w1/001"), "done");
        client.close();
    }
}

#[test]
fn tools_answer_and_fail_as_the_commands_do() {
    let sandbox = Sandbox::repository();
    let mut client = Client::with_handshake(&sandbox);
    assert_has(
        client.call("brainstorm", json!({"topic": "sync"}))["brief"].as_str().unwrap(),
        &["> sync"],
    );
    assert_eq!(
        client.call("brainstorm", json!({"proposal": sound("Sync").to_string()}))["id"],
        "p1"
    );
    assert_eq!(client.call("apply", json!({"proposal": "p1"}))["id"], "w1/m1");
    let task = client
        .call("add_task", json!({"milestone": "w1/m1", "title": "Third", "depends_on": ["t001"]}));
    client.call("update", json!({"id": task["id"], "action": "block", "text": "no key"}));
    assert_eq!(sandbox.status_of(task["id"].as_str().unwrap()), "blocked");
    let calls = [
        ("status", json!({}), "status"),
        ("next", json!({"id": "w1"}), "next w1"),
        ("list", json!({"status": "blocked", "kind": "task"}), "list --status blocked --kind task"),
        ("show", json!({"id": "w1/m9"}), "show w1/m9"),
        ("show", json!({"id": "nonsense"}), "show nonsense"),
        ("done", json!({"id": "w1/m1/t001"}), "pm done w1/m1/t001"),
        (
            "update",
            json!({"id": "w1/m1/t001", "action": "set", "key": "status", "text": "done"}),
            "pm set w1/m1/t001 status done",
        ),
    ];
    for (tool, arguments, command) in calls {
        let command: Vec<&str> = command.split(' ').chain(["--json"]).collect();
        assert_eq!(client.call(tool, arguments), sandbox.pmb(&command).json(), "{command:?}");
    }
    assert_eq!(
        client.call("search", json!({"text": "third"}))["items"],
        sandbox.json(&["search", "third"])["items"]
    );
    assert_eq!(client.call("check", json!({}))["problems"], sandbox.json(&["check"])["problems"]);

    let before = sandbox.files();
    assert_eq!(
        client.call("add", json!({"workstream": "w1", "titel": "x"}))["error"]["hint"],
        "did you mean `title`?"
    );
    assert_eq!(
        client.call("update", json!({"id": "w1/m1", "action": "drop"}))["error"]["code"],
        "usage"
    );
    for path in ["-".to_owned(), proposal_file(&sandbox, json!([note("Typo")]))] {
        assert!(client.call("apply", json!({ "proposal": path }))["error"].is_object());
    }
    assert_eq!(client.request("tools/call", json!({"name": "nothing"}))["error"]["code"], -32602);
    assert!(before == sandbox.files());
    client.close();
}

#[test]
fn done_runs_only_commands_that_are_committed() {
    let sandbox = Sandbox::repository();
    sandbox.milestone(
        "w1",
        "Sync",
        json!([{"title": "A", "verify": "echo noise; test -f made"}, {"title": "B"}]),
    );
    sandbox.commit("Plan");
    let mut client = Client::with_handshake(&sandbox);
    let done = json!({"id": "w1/m1/t001", "evidence": "trust me"});
    let mut refused = |arguments: Value| client.call("done", arguments)["error"]["code"].clone();
    assert_eq!(refused(done.clone()), "check-failed");
    assert_eq!(refused(with(done.clone(), json!({"skip_verify": true}))), "usage");
    for verify in ["touch ran", ""] {
        sandbox.ok(&["pm", "set", "w1/m1/t001", "verify", verify]);
        assert_eq!(refused(done.clone()), "uncommitted-command");
    }
    sandbox.git(&["checkout", "."]);
    sandbox.write(".pm/config.yaml", "gates: [touch ran]\n");
    assert_eq!(refused(done.clone()), "uncommitted-command");
    assert!(!sandbox.dir.join("ran").exists() && sandbox.status_of("w1/m1/t001") == "todo");

    sandbox.git(&["checkout", "."]);
    sandbox.write("made", "");
    client.call("done", done);
    assert_eq!(sandbox.json(&["show", "w1/m1/t001"])["evidence"]["grade"], "verified");
    client.close();
}

#[test]
fn the_server_answers_while_a_check_runs_and_a_signal_ends_both() {
    let sandbox = Sandbox::repository();
    sandbox.milestone(
        "w1",
        "Sync",
        json!([{"title": "A", "verify": "touch began; sleep 600"}, {"title": "B"}]),
    );
    sandbox.commit("Plan");
    let mut client = Client::with_handshake(&sandbox);
    let params = json!({"name": "done", "arguments": {"id": "w1/m1/t001"}});
    client.send(json!({"jsonrpc": "2.0", "id": "slow", "method": "tools/call", "params": params}));
    eventually("the check starts", || sandbox.dir.join("began").exists());
    assert_eq!(
        client.call("add", json!({"workstream": "w1", "title": "Meanwhile", "why": "so"}))["id"],
        "w1/001"
    );
    let _open = client.server.stdin.take();
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&client.server),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    assert_eq!(client.server.wait().unwrap().code(), Some(130));
    assert_eq!(sandbox.status_of("w1/m1/t001"), "todo");
}

#[test]
fn results_are_bounded_and_say_what_they_leave_out() {
    let sandbox = Sandbox::board();
    for number in 1..=250 {
        sandbox.write(format!(".pm/w1/{number:03}.md"), "# Idea\n\nWhy: so\n");
    }
    sandbox.write(".pm/w1/001.md", format!("# Idea\n\nWhy: so\n\n{}", "lång ".repeat(100_000)));
    let mut client = Client::without_handshake(&sandbox);
    let page = client.call("list", json!({"kind": "note", "offset": 100}));
    assert_eq!((&page["items"][0]["id"], &page["items_omitted"]), (&json!("w1/101"), &json!(50)));
    assert_eq!(client.call("status", json!({}))["notes_omitted"], 150);
    assert!(client.call("show", json!({"id": "w1/001"}))["body"].as_str().unwrap().ends_with('…'));
    client.close();
}

#[test]
fn the_server_starts_without_a_board() {
    let sandbox = Sandbox::new();
    let mut client = Client::with_handshake(&sandbox);
    assert_eq!(client.call("status", json!({}))["error"]["code"], "no-board");
    sandbox.ok(&["init"]);
    assert_eq!(client.call("list", json!({}))["items"][0]["id"], "w1");
    client.close();
    assert_eq!(sandbox.ok(&["mcp"]), "");
}

#[test]
#[ignore = "needs the official client library; .ci/checks/mcp.sh runs it"]
fn the_official_client_adds_reads_and_closes_an_item() {
    let python =
        std::env::var("MCP_PYTHON").expect("MCP_PYTHON names a Python that has the mcp package");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/brainstorm/official_client.py");
    for mode in ["legacy", "auto"] {
        let sandbox = Sandbox::repository();
        Ran::from(sandbox.command(&python, &[script, PMB, mode]).output().unwrap()).exits(0);
        assert_eq!(sandbox.json(&["show", "w1/001"])["evidence"]["summary"], "looked at it");
    }
}
