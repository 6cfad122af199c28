//! Agents that speak the Agent Client Protocol.

use std::path::Path;
use std::process::Stdio;

use pmb::agent::{Agent, Failure, Reply, Request, Role, Session};
use pmb::config::Config;
use pmb::process::{Environment, Launcher};
use serde_json::Value;

use super::*;
use crate::support::{TOOLS, eventually};

/// It keeps what it hears in `heard`. A test defines `prompt`, and may set `can` and `offers`, or redefine the rest.
const AGENT: &str = r#"
hear() { IFS= read -r line && printf '%s\n' "$line" >>$OUT/heard; }
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
respond() { send "\"id\":$id,\"result\":$1"; }
fail() { send "\"id\":$id,\"error\":$1"; }
update() { send "\"method\":\"session/update\",\"params\":{\"sessionId\":\"s1\",\"update\":{\"sessionUpdate\":$1}}"; }
say() { update "\"agent_message_chunk\",\"content\":{\"type\":\"text\",\"text\":\"$1\"}"; }
tool() { update "\"tool_call\",\"toolCallId\":\"$1\",\"title\":\"do $1\",\"kind\":\"$1\",\"status\":\"$2\""; }
cost() { update "\"usage_update\",\"used\":1,\"size\":9,\"cost\":{\"amount\":$1,\"currency\":\"USD\"}"; }
ask() {
  tool $1 pending
  send '"id":"q","method":"session/request_permission","params":{"sessionId":"s1","toolCall":{"toolCallId":"'$1'"},"options":[
    {"optionId":"ever","name":"a","kind":"allow_always"},{"optionId":"yes","name":"b","kind":"allow_once"},
    {"optionId":"no","name":"c","kind":"reject_once"}]}' | tr -d '\n'; echo
  hear
}
end() { respond "{\"stopReason\":\"${1:-end_turn}\"}"; }
report() { say '{\"outcome\": \"done\", '; say '\"summary\": \"ok\", \"evidence\": []}'; end; }
initialize() { respond "{\"protocolVersion\":1,\"agentCapabilities\":{$can}}"; }
new() { respond "{\"sessionId\":\"s1\"$offers}"; }
resume() { respond '{}'; }
load() { say 'Replayed. '; respond null; }
. $OUT/behaviour
while hear; do
  id=$(printf '%s' "$line" | grep -o '"id":[0-9]*' | head -1 | cut -d: -f2)
  case $line in
  *'"method":"initialize"'*) initialize ;;
  *'"method":"session/new"'*) new ;;
  *'"method":"session/resume"'*) resume ;;
  *'"method":"session/load"'*) load ;;
  *'"method":"session/prompt"'*) prompt ;;
  *) respond '{}' ;;
  esac
done
"#;

fn install(sandbox: &Sandbox, behaviour: &str) {
    let script = format!("OUT={:?}{AGENT}", sandbox.outside(""));
    sandbox.script(sandbox.outside("agent"), &script);
    sandbox.write(sandbox.outside("behaviour"), behaviour);
}

fn project(config: &str, behaviour: &str) -> Sandbox {
    let sandbox = one_task(config);
    install(&sandbox, behaviour);
    let agents = json!({"x": {"acp": [sandbox.outside("agent")]}});
    sandbox.configure_user(&format!("agents: {agents}"));
    sandbox
}

fn heard(sandbox: &Sandbox) -> Vec<Value> {
    let lines = sandbox.read(sandbox.outside("heard"));
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn methods(sandbox: &Sandbox) -> String {
    let messages = heard(sandbox);
    let methods: Vec<&str> = messages.iter().filter_map(|it| it["method"].as_str()).collect();
    methods.join(" ").replace("session/", "")
}

/// One run of the agent, outside the loop.
#[derive(Default)]
struct Run {
    settings: &'static str,
    limits: &'static str,
    read_only: bool,
    resume: Option<Session>,
}

impl Run {
    fn of(&self, behaviour: &str) -> (Sandbox, Reply) {
        let sandbox = Sandbox::new();
        install(&sandbox, behaviour);
        let reply = self.inside(&sandbox, &sandbox.dir);
        (sandbox, reply)
    }

    fn inside(&self, sandbox: &Sandbox, dir: &Path) -> Reply {
        let (Self { settings, limits, .. }, program) = (self, sandbox.outside("agent"));
        let yaml = format!(
            "limits: {{{limits}}}\nagents: {{x: {{acp: [/bin/sh, {program:?}], {settings}}}}}"
        );
        let config = Config::parse(&yaml).unwrap();
        let mut environment = Environment::default();
        environment.set("PATH", &*TOOLS);
        let reply = Agent::resolve(&config, Some("x"), None).unwrap().run(Request {
            role: Role::Implement,
            read_only: self.read_only,
            brief: &"A brief that is longer than a pipe. ".repeat(3000),
            launcher: &Launcher::new(dir, environment),
            task: TASK,
            attempt: 1,
            checks: &[],
            budget: Some(5.0),
            limits: &config.limits,
            transcript: &sandbox.outside("transcript"),
            resume: self.resume.as_ref(),
        });
        reply.unwrap()
    }
}

#[test]
fn a_rework_resumes_the_session_and_pays_only_for_itself() {
    let prompt = "prompt() {
        ask edit
        if [ $PMB_ATTEMPT = 1 ]; then echo wrong >answer.txt; cost 0.25; else echo right >answer.txt; cost $total; fi
        tool edit completed; report
    }";
    for (can, second) in [
        (r#"total=0.75; can='"loadSession":true,"sessionCapabilities":{"resume":{}}'"#, "resume"),
        (r#"total=0.75; can='"loadSession":true'"#, "load"),
        (r#"total=0.5; can='"loadSession":true'; load() { fail '{"code":-32002}'; }"#, "load new"),
        (
            r#"total=0.75; can='"loadSession":true,"sessionCapabilities":{"resume":{}}'
            resume() { fail '{"code":-32601}'; }"#,
            "resume load",
        ),
        ("total=0.5", "new"),
    ] {
        let sandbox = project("", &format!("{can}\n{prompt}"));
        assert_eq!(work(&sandbox).exits(0).json()["cost"], 0.75, "{second}");
        assert_eq!(methods(&sandbox), format!("initialize new prompt initialize {second} prompt"));
        let fresh = sandbox.clone_as("fresh");
        assert_eq!(fresh.read("answer.txt"), "right\n");
        assert_eq!(fresh.json(&["show", TASK])["evidence"]["attempts"], 2);
    }
}

#[test]
fn a_replay_is_not_the_message_and_a_session_stays_in_its_folder() {
    let (sandbox, first) =
        Run::default().of(r#"can='"loadSession":true'; prompt() { say New.; end; }"#);
    let again = Run { resume: first.session, ..Run::default() };
    assert_eq!(again.inside(&sandbox, &sandbox.dir).message, "New.");
    again.inside(&sandbox, &sandbox.outside("home"));
    assert_eq!(
        methods(&sandbox),
        "initialize new prompt initialize load prompt initialize new prompt"
    );
}

#[test]
fn an_agent_that_never_reaches_its_model_stops_the_run() {
    for (behaviour, exit, code) in [
        (
            r#"new() { fail '{"code":-32000,"message":"Authentication required"}'; }"#,
            3,
            "agent-login",
        ),
        (r#"initialize() { respond '{"protocolVersion":2}'; }"#, 2, "agent-unusable"),
        ("echo 'unknown option --acp' >&2; exit 1", 2, "agent-unusable"),
        (
            r#"prompt() { fail '{"code":-32603,"message":"fetch failed"}'; }"#,
            4,
            "agent-unreachable",
        ),
    ] {
        stops(&project("limits: {reworks: 0}", behaviour), exit, code);
    }
}

#[test]
fn failures_have_the_classes_of_a_preset() {
    let error = |fields: &str| format!("tool read completed; fail '{{\"code\":{fields}}}'");
    for (prompt, failure) in [
        (error(r#"400,"message":"API key not valid.""#), Failure::Login),
        (error(r#"429,"message":"Slow down""#), Failure::RateLimit),
        (
            error(r#"-32003,"message":"You hit your usage limit""#),
            Failure::UsageLimit { resets_at: None },
        ),
        (error(r#"-32603,"message":"No","data":{"errorKind":"billing_error"}"#), Failure::NoCredit),
        (error(r#"-32603,"message":"Broke""#), Failure::Crashed("Broke".into())),
        (
            r#"say Broke; fail '{"code":1,"message":"Broke"}'"#.into(),
            Failure::Unusable("Broke".into()),
        ),
        ("end max_turn_requests".into(), Failure::MaxTurns),
        ("end refusal".into(), Failure::Crashed("the model refused the task".into())),
        ("say 'usage limit'; exit 3".into(), Failure::Crashed("exit 3".into())),
        ("cost 6; tool execute pending; hear; end cancelled".into(), Failure::Budget),
    ] {
        let (_, reply) = Run::default().of(&format!("prompt() {{ {prompt}; }}"));
        assert_eq!((reply.failure, reply.session), (Some(failure), None), "{prompt}");
    }
}

#[test]
fn only_reading_is_allowed_in_a_read_only_run_and_nothing_for_good() {
    let behaviour = r#"
        offers=',"modes":{"currentModeId":"yolo","availableModes":[{"id":"plan","name":"p"},{"id":"default","name":"d"}]}'
        prompt() { for kind in read edit execute switch_mode unheard_of; do ask $kind; done; report; }"#;
    for (read_only, mode, choices) in
        [(true, json!("default"), "yes no no no no"), (false, Value::Null, "yes yes yes yes yes")]
    {
        let messages = heard(&Run { read_only, ..Run::default() }.of(behaviour).0);
        let chosen: Vec<&str> =
            messages.iter().filter_map(|it| it["result"]["outcome"]["optionId"].as_str()).collect();
        assert_eq!((&messages[2]["params"]["modeId"], &*chosen.join(" ")), (&mode, choices));
    }
}

#[test]
fn the_model_is_chosen_and_tokens_are_priced() {
    let behaviour = r#"
        offers=',"configOptions":[{"id":"m","name":"M","category":"model","type":"select","currentValue":"a","options":[]}]'
        prompt() {
          say Hi; respond '{"stopReason":"end_turn","usage":{"inputTokens":1000000,"outputTokens":500000,"totalTokens":1500000}}'
        }"#;
    let run = Run { settings: "model: big, price: {input: 1, output: 4}", ..Run::default() };
    let (sandbox, reply) = run.of(behaviour);
    assert_eq!(
        heard(&sandbox)[2]["params"],
        json!({"sessionId": "s1", "configId": "m", "value": "big"})
    );
    assert_eq!((reply.failure, reply.usage.cost, reply.usage.estimated), (None, Some(3.0), true));
}

#[test]
fn what_the_client_does_not_know_is_passed_over() {
    let (sandbox, reply) = Run::default().of(r#"prompt() {
        echo 'A banner'; send '"method":"_vendor/news"'; update '"unheard_of"'
        send '"id":7,"method":"fs/read_text_file","params":{}'; hear
        say 'Let me '; say 'look.'; tool read failed; say 'One\nTw'; say o; end
    }"#);
    assert_eq!((reply.failure, &*reply.message), (None, "One\nTwo"));
    let refusal = heard(&sandbox).pop().unwrap();
    assert_eq!((&refusal["id"], &refusal["error"]["code"]), (&json!(7), &json!(-32601)));
    assert_eq!(
        sandbox.read(sandbox.outside("transcript")),
        "A banner\nLet me look.\n> do read\n! failed: do read\nOne\nTwo\n"
    );
}

#[test]
fn a_running_tool_is_not_silence_and_a_silent_agent_is_cancelled() {
    let (sandbox, reply) = Run { limits: "silence: 3s", ..Run::default() }.of("prompt() {
        tool execute in_progress; sleep 4; say Survived; tool read completed
        update '\"tool_call_update\",\"toolCallId\":\"execute\",\"status\":\"completed\"'; hear; end
    }");
    assert_eq!(reply.failure, Some(Failure::Silent));
    assert!(sandbox.read(sandbox.outside("transcript")).contains("Survived"));
    assert_eq!(methods(&sandbox), "initialize new prompt cancel");
}

#[test]
fn output_is_live_and_an_interrupt_cancels_the_turn() {
    let sandbox = project("", "prompt() { say 'Thinking aloud'; hear; end cancelled; }");
    let mut command = sandbox.command(crate::support::PMB, &["loop-worker", "w1"]);
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("live output", || {
        sandbox.pmb(&["transcript", TASK]).stdout.contains("Thinking aloud")
    });
    let pid = rustix::process::Pid::from_child(&run);
    rustix::process::kill_process(pid, rustix::process::Signal::INT).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert_eq!(methods(&sandbox), "initialize new prompt cancel");
    assert_eq!(sandbox.status_of(TASK), "todo");
}
