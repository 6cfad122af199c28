use std::fs;
use std::time::Duration;

use super::*;
use crate::config::{Config, Span};
use crate::process::Environment;

const STREAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/agent-lab/streams");
const REPORT: &str = r#"{"outcome":"done","summary":"s","evidence":[]}"#;
const SHORT: Span = Span(Duration::from_millis(100));

/// An environment in which no login and no key of this machine can be found.
fn at_home(home: &Path) -> Environment {
    let mut environment = crate::verify::guard::in_checkout(None).unwrap();
    for (name, _) in std::env::vars_os() {
        let vendors = ["ANTHROPIC_", "CLAUDE_", "CODEX_", "GEMINI_", "OPENCODE_"];
        if vendors.iter().any(|vendor| name.to_string_lossy().starts_with(vendor)) {
            environment.remove(name);
        }
    }
    environment.set("HOME", home);
    environment
}

/// Runs `script` as a custom command or in a preset's place, and gives its reply and its transcript.
fn run(preset: Option<&str>, script: &str, limits: &Limits) -> (Reply, String) {
    let dir = tempfile::tempdir().unwrap();
    let transcript = dir.path().join("logs/transcript");
    let command = ["/bin/sh", "-c", script, "sh"].map(String::from).into();
    let settings =
        AgentConfig { command, preset: preset.map(String::from), ..AgentConfig::default() };
    let config = Config { agents: [("fake".into(), settings)].into(), ..Config::default() };
    let agent = Agent::resolve(&config, Some("fake"), Some("big")).unwrap();
    let reply = agent.drive(Request {
        role: Role::Review,
        read_only: true,
        brief: "the brief",
        launcher: &Launcher::new(dir.path(), at_home(dir.path())),
        task: "w1/m1/t001",
        attempt: 2,
        checks: &[],
        budget: Some(1.5),
        limits,
        transcript: &transcript,
        resume: None,
    });
    (reply.unwrap(), fs::read_to_string(transcript).unwrap())
}

/// What a preset has made of the first events of a recorded stream.
fn progress_after(stream: &str, events: usize) -> Progress {
    let preset = Preset::named(stream.split('-').next().unwrap()).unwrap();
    let mut progress = Progress::of_events(preset.habits);
    let lines = fs::read_to_string(format!("{STREAMS}/{stream}.jsonl")).unwrap();
    for event in lines.lines().take(events).filter_map(presets::event) {
        (preset.read)(&mut progress, &event);
    }
    progress
}

/// In millionths of a dollar.
fn micros(usage: Usage) -> Option<u64> {
    usage.cost.map(|cost| (cost * 1e6).round() as u64)
}

fn reply(preset: Option<&str>, script: &str) -> Reply {
    run(preset, script, &Limits::default()).0
}

fn replay(stream: &str) -> Reply {
    reply(stream.split('-').next(), &format!("cat '{STREAMS}/{stream}.jsonl'"))
}

#[test]
fn every_recorded_stream_is_classified() {
    let mut count = 0;
    for file in fs::read_dir(STREAMS).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap().replace(".jsonl", "");
        let failure = replay(&name).failure;
        let right = match name.split_once('-').unwrap().1 {
            "success" | "all-denied" | "structured" | "warning-item" => failure.is_none(),
            "auth-failure" | "not-logged-in" => failure == Some(Failure::Login),
            "max-budget" => failure == Some(Failure::Budget),
            "max-turns" => failure == Some(Failure::MaxTurns),
            "no-credit" => failure == Some(Failure::NoCredit),
            "rate-limit" => failure == Some(Failure::RateLimit),
            "usage-limit" => {
                matches!(failure, Some(Failure::UsageLimit { resets_at }) if resets_at.is_none() == name.starts_with("gemini"))
            }
            "stopped-by-permission" => matches!(failure, Some(Failure::Crashed(_))),
            _ => false,
        };
        assert!(right, "{name}: {failure:?}");
        count += 1;
    }
    assert_eq!(count, 25);
    let limit = replay("claude-usage-limit").failure.unwrap();
    assert_eq!(
        limit,
        Failure::UsageLimit { resets_at: jiff::Timestamp::from_second(1_798_893_852).ok() }
    );
    assert!(!limit.spends_attempt());
}

#[test]
fn each_preset_gives_its_message_its_usage_and_readable_lines() {
    // An estimate: 600 tokens at $10, 240 at $1 and 120 at $50 for a million.
    for (stream, tokens, cost, estimated, first_line) in [
        ("claude-success", (280, 40), 1616, false, "> Write /project/hello.txt"),
        ("codex-success", (840, 120), 12240, true, "> edit /project/hello.txt"),
        ("gemini-success", (280, 40), 4080, true, "> write_file hello.txt"),
        ("opencode-success", (280, 40), 1224, false, "> write /project/hello.txt"),
    ] {
        let reply = replay(stream);
        let usage = reply.usage;
        assert_eq!(reply.message, "Done: wrote hello.txt");
        assert_eq!((usage.input_tokens, usage.output_tokens), tokens);
        assert_eq!((micros(usage), usage.estimated), (Some(cost), estimated), "{stream}");
        let events = fs::read_to_string(format!("{STREAMS}/{stream}.jsonl")).unwrap();
        let lines: Vec<String> = events.lines().filter_map(readable).collect();
        assert_eq!((&*lines[0], lines.last()), (first_line, Some(&reply.message)));
    }
    assert_eq!(readable("\x1b[1mplain\x1b[0m").as_deref(), Some("plain"));
    assert_eq!(readable(REPORT).as_deref(), Some(REPORT));
}

#[test]
fn only_a_presets_own_events_can_claim_a_limit() {
    let limit = format!("cat '{STREAMS}/claude-usage-limit.jsonl'");
    assert_eq!(reply(None, &limit).failure, None);
    assert_eq!(
        reply(Some("claude"), &format!("{limit} >&2; cat '{STREAMS}/claude-success.jsonl'"))
            .failure,
        None
    );
    let tool = r#"{"type":"item.completed","item":{"type":"command_execution","aggregated_output":"usage limit"}}"#;
    assert_eq!(
        reply(Some("codex"), &format!("echo '{tool}'; exit 1")).failure,
        Some(Failure::Crashed("exit 1".into()))
    );
}

#[test]
fn retries_of_a_refused_login_are_cut_short() {
    let script = format!("grep Reconnecting '{STREAMS}/codex-auth-failure.jsonl'; sleep 600");
    assert_eq!(reply(Some("codex"), &script).failure, Some(Failure::Login));
    assert_eq!(reply(Some("gemini"), "exit 41").failure, Some(Failure::Login));
}

#[test]
fn a_running_command_is_not_silence() {
    for (stream, running) in [
        ("claude-success", 2),
        ("codex-success", 5),
        ("gemini-success", 3),
        ("opencode-success", 2),
    ] {
        assert!(progress_after(stream, running).may_run_a_command(), "{stream}");
        assert!(!progress_after(stream, running + 1).may_run_a_command(), "{stream}");
    }
    let silent = |stream, events| {
        progress_after(stream, events).into_reply(End::Silent, "", &Price::default()).failure
    };
    assert_eq!(silent("codex-success", 6), Some(Failure::Silent));
    assert_eq!(silent("opencode-success", 3), Some(Failure::RateLimit));
}

#[test]
fn no_end_before_the_first_answer_spends_an_attempt() {
    let ends = [End::Exited(0), End::Exited(1), End::Signalled(9), End::TimedOut, End::Silent];
    for (stream, start) in [
        ("claude-success", 1),
        ("codex-success", 2),
        ("gemini-success", 2),
        ("opencode-success", 0),
    ] {
        for end in ends {
            let reply =
                |events| progress_after(stream, events).into_reply(end, "why", &Price::default());
            let early = reply(start);
            assert!(!early.failure.unwrap().spends_attempt(), "{stream} {end}");
            assert_eq!(early.usage.cost, Some(0.0));
            let spends = reply(start + 1).failure.unwrap().spends_attempt();
            assert!(spends || (stream, end) == ("opencode-success", End::Silent), "{stream} {end}");
        }
    }
}

#[test]
fn an_outage_or_a_spend_cap_is_not_the_tasks_fault() {
    let waiting =
        r#"{"type":"error","message":"Reconnecting... waiting for network (Connection failed)"}"#;
    let script = format!("for i in 1 2 3; do echo '{waiting}'; done; sleep 600");
    assert!(matches!(reply(Some("codex"), &script).failure, Some(Failure::Unreachable(_))));
    for said in [
        "stream disconnected before completion",
        "exception TypeError: fetch failed sending request",
        "You hit your spend cap set in your workspace.",
        "To use Codex with your ChatGPT plan, upgrade to Plus",
    ] {
        let failed = format!(r#"{{"type":"turn.failed","error":{{"message":"{said}"}}}}"#);
        let script = format!("head -4 '{STREAMS}/codex-success.jsonl'; echo '{failed}'");
        assert!(!reply(Some("codex"), &script).failure.unwrap().spends_attempt(), "{said}");
    }
}

#[test]
fn a_run_that_is_cut_off_is_priced() {
    let price = Price { input: 2.0, output: 10.0, cached: 0.5 };
    // A recorded call of Claude Code costs 230 at this price, and OpenCode reports 612 for one.
    for (stream, events, cost) in [
        ("claude-success", 2, 230),
        ("claude-success", 3, 2 * 230),
        ("opencode-success", 4, 2 * 612),
        // Nothing was counted, so each of its two tool calls and its last answer is an assumed call.
        ("codex-success", 6, 3 * 45_000),
    ] {
        let usage = progress_after(stream, events).into_reply(End::TimedOut, "", &price).usage;
        assert_eq!((micros(usage), usage.estimated), (Some(cost), true), "{stream} {events}");
    }
}

#[test]
fn an_agent_is_ended_before_the_call_that_would_pass_its_budget() {
    // Each call costs $1 of the budget's $1.50. Codex and Gemini CLI count calls only in their own logs.
    let codex = r#"logs=$HOME/.codex/sessions/$(date +%Y/%m/%d); mkdir -p $logs
        echo '{"type":"token_usage_record","payload":{"usage":{"input_tokens":100000}}}' >$logs/rollout-x-abc.jsonl
        echo '{"type":"thread.started","thread_id":"abc"}'
        echo '{"type":"item.started","item":{"id":"1","type":"command_execution"}}'"#;
    let gemini = r#"logs=$HOME/.gemini/tmp/project/chats; mkdir -p $logs
        for twice in 1 2; do echo '{"id":"m","tokens":{"input":50000,"thoughts":10000}}'; done >$logs/session-x-12345678.jsonl
        echo '{"type":"init","session_id":"12345678-9"}'; echo '{"type":"tool_use","tool_id":"1"}'"#;
    let opencode = r#"echo '{"type":"step_start"}'
        echo '{"type":"step_finish","part":{"reason":"tool-calls","cost":0,"tokens":{"output":20000}}}'"#;
    // OpenCode's next request may have left already.
    for (preset, script, dollars) in
        [("codex", codex, 1), ("gemini", gemini, 1), ("opencode", opencode, 2)]
    {
        let reply = reply(Some(preset), &format!("{script}; sleep 600"));
        assert_eq!(reply.failure, Some(Failure::Budget), "{preset}");
        assert_eq!(micros(reply.usage), Some(dollars * 1_000_000), "{preset}");
    }
    let done = r#"{"type":"item.completed","item":{"id":"1","type":"command_execution"}}"#;
    let dying =
        format!("bye() {{ echo '{done}'; exit; }}; trap bye TERM; {codex}; sleep 600 & wait");
    assert_eq!(micros(reply(Some("codex"), &dying).usage), Some(1_000_000));
    let last_call = opencode.replace("tool-calls", "stop").replace("20000", "90000");
    assert_eq!(reply(Some("opencode"), &last_call).failure, None);
}

#[test]
fn billing_says_who_pays_when_a_key_would_override_a_subscription() {
    let google = r#"{"security": {"auth": {"selectedType": "oauth-personal"}}}"#;
    for (preset, file, login, key) in [
        ("claude", ".claude/.credentials.json", r#"{"claudeAiOauth": {}}"#, "ANTHROPIC_API_KEY"),
        ("codex", ".codex/auth.json", r#"{"tokens": {}}"#, "CODEX_API_KEY"),
        ("gemini", ".gemini/settings.json", google, "GEMINI_API_KEY"),
    ] {
        let home = tempfile::tempdir().unwrap();
        let payer = |yaml: &str, value: &str| {
            let config = Config::parse(yaml).unwrap();
            let agent = Agent::resolve_with(&config, Some(preset), None, |_| true).unwrap();
            let mut environment = at_home(home.path());
            environment.set(key, value);
            agent.payer_in(&environment).map_err(|error| error.code)
        };
        assert_eq!((payer("", ""), payer("", "k")), (Ok(Payer::Unknown), Ok(Payer::Key(key))));

        let file = home.path().join(file);
        fs::create_dir(file.parent().unwrap()).unwrap();
        fs::write(file, login).unwrap();
        assert_eq!(payer("", ""), Ok(Payer::Subscription));
        assert_eq!(payer("billing: api", ""), Err("billing-unclear"));
        let own = format!("billing: api\nagents: {{{preset}: {{billing: subscription}}}}");
        assert_eq!(payer(&own, "k"), Ok(Payer::Subscription));
        let wanted = match preset {
            "gemini" => (Ok(Payer::Subscription), Err("billing-unclear")),
            _ => (Err("billing-unclear"), Ok(Payer::Key(key))),
        };
        assert_eq!((payer("", "k"), payer("billing: api", "k")), wanted, "{preset}");
    }
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(16),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_report_is_found_in_any_prose(
        before in r#"([a-zé ,:\n"`{}\[\]\\]|\{"a": 1\}|```json\n){0,30}"#,
        after in r#"([a-zé ,:\n"`{}\[\]\\]|\{"a": 1\}|```json\n){0,30}"#,
    ) {
        let found = answer::<Report>(&format!("{before}.\n{REPORT}{after}"));
        proptest::prop_assert_eq!(found, answer(REPORT));
    }
}

#[test]
fn a_custom_command_gets_the_brief_and_its_stdout_is_the_message() {
    let secret = crate::verify::secrets::tests::github_token();
    let script = format!(
        "cat; echo \" $PMB_ROLE $PMB_TASK $PMB_ATTEMPT $PMB_MODEL {secret}\"; echo aside >&2"
    );
    let (reply, transcript) = run(None, &script, &Limits::default());
    assert_eq!(
        (&*reply.message, reply.failure),
        ("the brief review w1/m1/t001 2 big [redacted]", None)
    );
    assert!(transcript.contains(&reply.message) && transcript.contains("aside\n"));
    assert_eq!(reply.usage.cost, None);
}

#[test]
fn a_preset_gets_its_flags() {
    let (_, flags) = run(Some("claude"), "echo \"$@\"", &Limits::default());
    assert!(
        flags.ends_with("dontAsk --tools Read,Grep,Glob --max-budget-usd 1.5000 --model big\n"),
        "{flags}"
    );
}

#[test]
fn a_bad_end_is_a_failure_even_after_a_report() {
    let failure = |script: &str, limits| run(None, script, &limits).0.failure;
    let crash = format!("echo '{REPORT}'; echo boom >&2; exit 3");
    assert_eq!(failure(&crash, Limits::default()), Some(Failure::Crashed("exit 3\nboom".into())));
    assert_eq!(failure("kill -9 $$", Limits::default()), Some(Failure::OutOfMemory));
    assert_eq!(
        failure("sleep 600", Limits { task_time: SHORT, ..Limits::default() }),
        Some(Failure::TimedOut)
    );
    assert_eq!(
        failure("sleep 600", Limits { silence: SHORT, ..Limits::default() }),
        Some(Failure::Silent)
    );
}

#[test]
fn an_agent_that_lingers_after_its_result_has_not_failed() {
    let limits = Limits { linger: SHORT, ..Limits::default() };
    for (preset, script) in [
        (None, format!("printf '%s\\n' '```json' '{REPORT}' '```'")),
        (None, format!("printf '%s\\n' '{}'", REPORT.replace(',', ",\n  "))),
        (None, format!("printf '%s\\n' '{}'", REPORT.replace('}', "\n}"))),
        (Some("claude"), format!("cat '{STREAMS}/claude-success.jsonl'")),
    ] {
        let reply = run(preset, &format!("{script}; sleep 30; exit 1"), &limits).0;
        assert_eq!(reply.failure, None, "{script}");
    }
}

#[test]
fn a_flood_is_capped_and_the_report_survives() {
    let script = format!(
        "for i in 1 2 3 4 5 6 7 8; do head -c 3000000 /dev/zero | tr '\\0' x; echo; done; echo '```json\n{REPORT}'"
    );
    let (reply, transcript) = run(None, &script, &Limits::default());
    assert!(answer::<Report>(&reply.message).is_ok() && reply.message.len() < 9 << 20);
    assert!(
        transcript.len() < transcript::MAX_BYTES + (4 << 20)
            && transcript.trim_end().ends_with(REPORT)
    );
}

#[test]
fn names_resolve_in_order() {
    let resolve = |yaml: &str, name| {
        let installed =
            |program: &Path| ["codex", "gemini", "python3"].contains(&&*program.to_string_lossy());
        let agent = Agent::resolve_with(&Config::parse(yaml).unwrap(), name, None, installed);
        agent.map(|agent| (agent.name, agent.settings.model)).map_err(|error| error.code)
    };
    assert_eq!(
        resolve("agents: {codex: {model: m}}", None),
        Ok(("codex".into(), Some("m".into())))
    );
    assert_eq!(resolve("agent: Gemini", None), Ok(("gemini".into(), None)));
    assert_eq!(
        resolve("agents: {a: {command: python3 'my agent.py'}}", Some("a")),
        Ok(("a".into(), None))
    );
    assert_eq!(resolve("agent: claude", None), Err("no-agent"));
    assert_eq!(resolve("agents: {a: {command: ''}}", Some("a")), Err("no-agent"));
    assert_eq!(resolve("agent: claud", None), Err("unknown-agent"));
    assert_eq!(resolve("agents: {a: {preset: b}}", Some("a")), Err("unknown-agent"));
    assert_eq!(resolve("agents: {a: {acp: gemini --acp}}", Some("a")), Ok(("a".into(), None)));
    assert_eq!(resolve("agents: {a: {acp: [qwen]}}", Some("a")), Err("no-agent"));
    assert_eq!(
        resolve("agents: {a: {acp: [gemini], preset: gemini}}", Some("a")),
        Err("bad-config")
    );
    assert_eq!(resolve("agents: {a: {model: m}}", Some("a")), Err("bad-config"));
    assert_eq!(
        Agent::resolve_with(&Config::default(), None, None, |_| false).unwrap_err().code,
        "no-agent"
    );
}

#[test]
fn a_relative_program_is_found_where_it_runs() {
    let dir = tempfile::tempdir().unwrap();
    let config = Config::parse("agents: {only: {command: ./my agent}}").unwrap();
    let agent = Agent::resolve_with(&config, None, None, |_| false).unwrap();
    assert_eq!(agent.command_in(dir.path()).unwrap_err().code, "no-agent");
    fs::write(dir.path().join("my"), "").unwrap();
    assert_eq!(agent.command_in(dir.path()), Ok((dir.path().join("my"), vec!["agent".into()])));
    fs::write(dir.path().join("my agent"), "").unwrap();
    assert_eq!(agent.command_in(dir.path()), Ok((dir.path().join("my agent"), vec![])));
}
