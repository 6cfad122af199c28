use std::fs;
use std::time::Duration;

use super::*;
use crate::config::{Config, Span};

const STREAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/agent-lab/streams");
const REPORT: &str = r#"{"outcome":"done","summary":"s","evidence":[]}"#;
const SHORT: Span = Span(Duration::from_millis(100));

/// Runs `script` as a custom command or in a preset's place, and gives its reply and its transcript.
fn run(preset: Option<&str>, script: &str, limits: &Limits) -> (Reply, String) {
    let dir = tempfile::tempdir().unwrap();
    let transcript = dir.path().join("logs/transcript");
    let command = ["/bin/sh", "-c", script, "sh"].map(String::from).into();
    let settings =
        AgentConfig { command, preset: preset.map(String::from), ..AgentConfig::default() };
    let config = Config { agents: [("fake".into(), settings)].into(), ..Config::default() };
    let reply = Agent::resolve(&config, Some("fake"), Some("big")).unwrap().run(Request {
        role: Role::Review,
        read_only: true,
        brief: "the brief",
        launcher: &Launcher::new(dir.path(), crate::verify::guard::in_checkout(None).unwrap()),
        task: "w1/m1/t001",
        attempt: 2,
        checks: &[],
        budget: Some(1.5),
        limits,
        transcript: &transcript,
    });
    (reply.unwrap(), fs::read_to_string(transcript).unwrap())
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
    for (stream, input_tokens, output_tokens, cost, first_line) in [
        ("claude-success", 280, 40, Some(0.001616), "> Write /project/hello.txt"),
        ("codex-success", 840, 120, None, "> edit /project/hello.txt"),
        ("gemini-success", 280, 40, None, "> write_file hello.txt"),
        ("opencode-success", 280, 40, Some(0.001224), "> write /project/hello.txt"),
    ] {
        let reply = replay(stream);
        assert_eq!(
            (&*reply.message, reply.usage),
            ("Done: wrote hello.txt", Usage { input_tokens, output_tokens, cost })
        );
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
fn opencode_is_silent_between_steps_only_when_it_waits_for_its_service() {
    for (events, failure) in [(1, Failure::Silent), (3, Failure::RateLimit)] {
        let (preset, mut progress) = (Preset::named("opencode").unwrap(), Progress::default());
        for line in fs::read_to_string(format!("{STREAMS}/opencode-success.jsonl"))
            .unwrap()
            .lines()
            .take(events)
        {
            preset.read_line(&mut progress, line);
        }
        assert_eq!(
            progress.into_reply(Some(preset), crate::process::End::Silent, "", SHORT.0).failure,
            Some(failure)
        );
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
