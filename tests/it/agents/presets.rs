//! What stops a preset before it is paid.

use super::*;
use crate::support::TOOLS;

/// A project whose agent is this script, on PATH under the preset's name.
fn with_cli(preset: &str, script: &str) -> Sandbox {
    let sandbox = one_task(&format!("agent: {preset}\nlimits: {{reworks: 0}}"));
    let bin = sandbox.outside("bin");
    sandbox.script(bin.join(preset), &format!("OUT={:?}\n{script}", sandbox.outside("")));
    sandbox.with_env("PATH", format!("{}:{}", bin.display(), TOOLS.display()))
}

#[test]
fn a_cli_that_is_too_old_stops_the_run_and_the_doctor_says_so() {
    let sandbox = with_cli(
        "claude",
        "[ $1 = --version ] && echo '2.1.99 (Claude Code)' && exit
         echo \"error: unknown option '--permission-prompts'\" >&2; exit 1",
    );
    let error = stops(&sandbox, 2, "agent-unusable");
    assert!(error.contains("unknown option") && error.contains("npm install -g"), "{error}");
    let doctor = sandbox.pmb(&["doctor"]);
    assert!(doctor.code != 0 && doctor.stdout.contains("needs 2.1.259"), "{}", doctor.stdout);
}

#[test]
fn an_outage_stops_the_run() {
    let failed =
        r#"{"type":"result","status":"error","error":{"message":"fetch failed sending request"}}"#;
    let sandbox = with_cli("gemini", &format!("echo '{failed}'; exit 1"));
    assert!(stops(&sandbox, 4, "agent-unreachable").contains("fetch failed"));
}

#[test]
#[cfg(target_os = "linux")]
fn codex_is_not_started_if_its_sandbox_does_not_work() {
    let sandbox = with_cli(
        "codex",
        "[ $1 = exec ] && touch $OUT/paid
         echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
    );
    let error = stops(&sandbox, 2, "agent-unusable");
    assert!(error.contains("uid map") && error.contains("sysctl"), "{error}");
    let doctor = sandbox.pmb(&["doctor"]);
    assert!(doctor.code != 0 && doctor.stdout.contains("uid map"), "{}", doctor.stdout);
    assert!(!sandbox.outside("paid").exists());

    sandbox.configure_user("agents: {codex: {access: full}}");
    sandbox.pmb(&["brainstorm", "uploads"]);
    assert!(sandbox.outside("paid").exists(), "`access: full` is no way out");
}

#[test]
fn a_key_overrides_a_subscription_only_if_billing_says_so() {
    let report = json!({"outcome": "done", "summary": "ok", "evidence": []}).to_string();
    let result = json!({"type": "result", "subtype": "success", "result": report});
    let script =
        format!("echo \"[$ANTHROPIC_API_KEY]\" >$OUT/key; echo right >answer.txt; echo '{result}'");
    for (billing, key, payer) in [
        ("subscription", "[]\n", "claude is paid by your subscription"),
        ("api", "[dummy]\n", "claude is paid by the API key in ANTHROPIC_API_KEY"),
    ] {
        let sandbox = with_cli("claude", &script).with_env("ANTHROPIC_API_KEY", "dummy");
        let home = sandbox.outside("home");
        sandbox.write(home.join(".claude/.credentials.json"), r#"{"claudeAiOauth": {}}"#);
        stops(&sandbox, 2, "billing-unclear");
        assert!(!sandbox.outside("key").exists());

        sandbox.configure_user(&format!("billing: {billing}"));
        let ran = work(&sandbox).exits(0);
        assert!(ran.stdout.contains(payer), "{}", ran.stdout);
        assert_eq!(sandbox.read(sandbox.outside("key")), key);
    }
}
