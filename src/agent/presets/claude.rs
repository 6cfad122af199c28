//! Claude Code.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Failure, Launch, Mode, Preset, Progress, Request, by_status, list_at, mishap, text_at,
    tool_call, usage,
};
use crate::error::Result;
use crate::process::{self, Spawn};

pub(super) const PRESET: Preset = Preset {
    name: "claude",
    package: "@anthropic-ai/claude-code",
    login_exit: None,
    waits_in_silence: false,
    lacks_sandbox,
    launch,
    read,
    describe,
};

fn lacks_sandbox() -> Option<&'static str> {
    static WHY: LazyLock<Option<&str>> = LazyLock::new(|| {
        if cfg!(target_os = "macos") {
            return None;
        }
        let (Some(bwrap), Some(_)) = (process::find("bwrap"), process::find("socat")) else {
            return Some("has no sandbox without bubblewrap and socat");
        };
        // Containers and some distributions forbid the namespaces that it needs.
        let trial =
            "--ro-bind / / --dev /dev --unshare-net --unshare-pid --proc /proc /bin/sh -c :"
                .split(' ');
        let output = Spawn::new(bwrap, trial).deadline(Duration::from_secs(10)).capture();
        (!output.is_ok_and(|output| output.end.success()))
            .then_some("has no sandbox, since bubblewrap cannot run here")
    });
    *WHY
}

fn launch(mode: &Mode, request: &Request) -> Result<Launch> {
    let launch = Launch::default()
        .flags("-p --output-format stream-json --verbose --permission-prompts none");
    let launch = match mode {
        Mode::ReadOnly => launch.flags("--strict-mcp-config --permission-mode dontAsk --tools Read,Grep,Glob"),
        Mode::Edit(commands) => launch
            .flags("--strict-mcp-config --permission-mode acceptEdits --tools Read,Edit,Write,Glob,Grep,Bash,Skill")
            .option("--settings", settings(commands, request.checks, lacks_sandbox().is_none())),
        // `bypassPermissions` is refused to root, which is the usual user of a container.
        Mode::Full => launch
            .flags("--permission-mode acceptEdits --allowedTools Bash,Read,Edit,Write,Skill,WebFetch,WebSearch")
            .option("--settings", json!({"sandbox": {"enabled": false}})),
    };
    Ok(match request.budget.filter(|budget| budget.is_finite()) {
        Some(budget) => launch.option("--max-budget-usd", format!("{:.4}", budget.max(0.0001))),
        None => launch,
    })
}

/// The rules go in as JSON, since `--allowedTools` would split a command at its commas.
fn settings(commands: &[String], checks: &[String], sandboxed: bool) -> Value {
    let in_rule = |text: &str| text.replace('\\', "\\\\").replace('(', "\\(").replace(')', "\\)");
    let pattern = |command: &String| {
        in_rule(&format!("{} *", command.replace('\\', "\\\\").replace('*', "\\*")))
    };
    // A check with a subshell or a substitution passes only by a rule for all of it.
    let whole = checks
        .iter()
        .filter(|check| !commands.contains(check) && !check.contains('*'))
        .map(|check| in_rule(check));
    let rules: Vec<String> =
        commands.iter().map(pattern).chain(whole).map(|rule| format!("Bash({rule})")).collect();
    let sandbox = json!({
        "enabled": sandboxed,
        "autoAllowBashIfSandboxed": sandboxed,
        "allowUnsandboxedCommands": false,
        "failIfUnavailable": sandboxed,
    });
    json!({"permissions": {"allow": rules}, "sandbox": sandbox})
}

fn read(progress: &mut Progress, event: &Value) {
    match (text_at(event, "/type"), text_at(event, "/subtype")) {
        ("system", "api_retry") => progress.retries_after(trouble(event, "error_status")),
        ("rate_limit_event", _) => {
            progress.trouble = usage_limit(&event["rate_limit_info"]).or(progress.trouble.take())
        }
        ("assistant", _) if event["error"].is_null() => progress.works(),
        ("assistant", _) => {
            let limit = progress
                .trouble
                .take()
                .filter(|trouble| matches!(trouble, Failure::UsageLimit { .. }));
            progress.trouble = limit.or_else(|| trouble(event, "api_error_status"));
        }
        ("result", subtype) => {
            let input =
                ["/input_tokens", "/cache_creation_input_tokens", "/cache_read_input_tokens"];
            progress.usage = usage(
                &event["usage"],
                &input,
                &["/output_tokens"],
                event["total_cost_usd"].as_f64(),
            );
            progress.message = text_at(event, "/result").to_owned();
            progress.result = Some(match subtype {
                "error_max_turns" => Err(Failure::MaxTurns),
                "error_max_budget_usd" => Err(Failure::Budget),
                // An API error has the subtype `success` too.
                "success" if event["is_error"] != true => Ok(()),
                _ => {
                    Err((progress.trouble.take().or_else(|| by_status(&event["api_error_status"])))
                        .unwrap_or_else(|| Failure::crashed(&complaint(event))))
                }
            });
        }
        _ => {}
    }
}

fn trouble(event: &Value, status_key: &str) -> Option<Failure> {
    match text_at(event, "/error") {
        _ if event["api_error"] == "usage_limit_reached" => {
            usage_limit(&event["api_error_params"]["rate_limit_info"])
                .or(Some(Failure::UsageLimit { resets_at: None }))
        }
        "authentication_failed" => Some(Failure::Login),
        "billing_error" => Some(Failure::NoCredit),
        "rate_limit" | "overloaded" | "server_error" => Some(Failure::RateLimit),
        _ => by_status(&event[status_key]),
    }
}

fn usage_limit(info: &Value) -> Option<Failure> {
    let resets_at =
        info["resetsAt"].as_i64().and_then(|seconds| Timestamp::from_second(seconds).ok());
    (info["status"] == "rejected" && info["isUsingOverage"] != true)
        .then_some(Failure::UsageLimit { resets_at })
}

fn complaint(result: &Value) -> String {
    let errors = list_at(result, "/errors").iter().filter_map(Value::as_str);
    errors.chain(result["result"].as_str()).collect::<Vec<_>>().join("; ")
}

fn describe(event: &Value) -> Option<String> {
    let block = |block: &Value| match text_at(block, "/type") {
        "text" => Some(text_at(block, "/text").to_owned()),
        "tool_use" => Some(tool_call(text_at(block, "/name"), &block["input"])),
        "tool_result" if block["is_error"] == true => mishap(text_at(block, "/content")),
        _ => None,
    };
    match (text_at(event, "/type"), text_at(event, "/subtype")) {
        ("assistant" | "user", _) => Some(
            list_at(event, "/message/content")
                .iter()
                .filter_map(block)
                .collect::<Vec<_>>()
                .join("\n"),
        ),
        ("system", "api_retry") => mishap(&format!("retrying after {}", text_at(event, "/error"))),
        ("result", subtype) if subtype != "success" => mishap(&complaint(event)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_in_a_rule_is_no_pattern() {
        let rules =
            &settings(&["grep -q 'f(a,b)' *.rs".into()], &[], false)["permissions"]["allow"];
        assert_eq!(*rules, json!([r"Bash(grep -q 'f\(a,b\)' \\*.rs *)"]));
    }
}
