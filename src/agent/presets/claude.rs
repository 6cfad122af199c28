//! Claude Code.

use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Account, Failure, Habits, Launch, Mode, Preset, Progress, Request, Sandbox, Tokens,
    bubblewrap_works, by_status, by_wording, count, failure_in, folder, is_set, json_file, list_at,
    mishap, text_at, tool_call,
};
use crate::error::Result;
use crate::process::{self, Environment};

pub(super) const PRESET: Preset = Preset {
    name: "claude",
    package: "@anthropic-ai/claude-code",
    // It brought `--permission-prompts`.
    oldest_version: Some("2.1.259"),
    habits: Habits { login_exit: None, waits_in_silence: false },
    sandbox: Sandbox::Optional(lacks_sandbox),
    keeps_own_budget: true,
    account,
    state,
    launch,
    read,
    token_log: None,
    describe,
};

/// The type of the events that `--include-partial-messages` adds. Only they count a call's output.
pub(super) const PIECE: &str = "stream_event";

fn lacks_sandbox() -> Option<&'static str> {
    if cfg!(target_os = "macos") {
        None
    } else if process::find("bwrap").is_none() || process::find("socat").is_none() {
        Some("has no sandbox without bubblewrap and socat")
    } else if !bubblewrap_works() {
        Some("has no sandbox, since bubblewrap cannot run here")
    } else {
        None
    }
}

fn state(environment: &Environment) -> Vec<PathBuf> {
    let within = |usual| folder(environment, "CLAUDE_CONFIG_DIR", usual);
    within(".claude").into_iter().chain(within("").map(|it| it.join(".claude.json"))).collect()
}

fn account(environment: &Environment) -> Option<Account> {
    let clouds = ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];
    let is_on = |name: &&str| environment.get(name).is_some_and(|it| it == "1" || it == "true");
    if clouds.iter().any(is_on) {
        return None;
    }
    let saved = |usual: &str, file: &str| {
        let folder = folder(environment, "CLAUDE_CONFIG_DIR", usual);
        folder.map(|folder| json_file(&folder.join(file))).unwrap_or_default()
    };
    // On macOS the login is in the keychain, and only the account's name is in a file.
    let in_keychain =
        cfg!(target_os = "macos") && saved("", ".claude.json")["oauthAccount"].is_object();
    let has_subscription = in_keychain
        || is_set(environment, "CLAUDE_CODE_OAUTH_TOKEN")
        || saved(".claude", ".credentials.json")["claudeAiOauth"].is_object();
    Some(Account { has_subscription, keys: &["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"] })
}

fn launch(mode: &Mode, request: &Request) -> Result<Launch> {
    let mut launch = Launch::default().flags(
        "-p --output-format stream-json --verbose --include-partial-messages --permission-prompts none",
    );
    let launch = match mode {
        Mode::ReadOnly => launch.flags("--strict-mcp-config --permission-mode dontAsk --tools Read,Grep,Glob"),
        Mode::Edit(commands) => {
            let settings = match lacks_sandbox() {
                None => in_sandbox(&launch.writable_cache()?.to_string_lossy()),
                Some(_) => with_listed_commands(commands, request.checks),
            };
            launch
                .flags("--strict-mcp-config --permission-mode acceptEdits --tools Read,Edit,Write,Glob,Grep,Bash,Skill")
                .option("--settings", settings)
        }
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

/// `autoAllowBashIfSandboxed` covers only the commands that it can analyse, so a rule allows the rest.
fn in_sandbox(cache: &str) -> Value {
    let sandbox = json!({
        "enabled": true,
        "autoAllowBashIfSandboxed": true,
        "allowUnsandboxedCommands": false,
        "failIfUnavailable": true,
        "filesystem": {"allowWrite": [cache]},
        "network": {"allowLocalBinding": true},
    });
    json!({"permissions": {"allow": ["Bash"]}, "sandbox": sandbox})
}

/// The rules go in as JSON, since `--allowedTools` would split a command at its commas.
fn with_listed_commands(commands: &[String], checks: &[String]) -> Value {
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
    json!({"permissions": {"allow": rules}, "sandbox": {"enabled": false}})
}

fn read(progress: &mut Progress, event: &Value) {
    match (text_at(event, "/type"), text_at(event, "/subtype")) {
        ("system", "api_retry") => {
            // A request that got no response has no status.
            let offline =
                event["error_status"].is_null().then(|| Failure::unreachable("no response"));
            progress.retries_after(trouble(event, "error_status").or(offline));
        }
        (PIECE, _) => match text_at(event, "/event/type") {
            "message_start" => count_call(progress, &event["event"]["message"]),
            "content_block_delta" => progress.works(),
            "message_delta" if event["api_message_id"].is_string() => {
                let id = text_at(event, "/api_message_id");
                progress.meter.call(id, tokens(&event["event"]["usage"]));
            }
            _ => {}
        },
        ("user", _) => {
            for block in list_at(event, "/message/content") {
                progress.tool_ended(text_at(block, "/tool_use_id"));
            }
        }
        ("rate_limit_event", _) => {
            progress.trouble = usage_limit(&event["rate_limit_info"]).or(progress.trouble.take())
        }
        ("assistant", _) if event["error"].is_null() => {
            progress.speaks();
            count_call(progress, &event["message"]);
            for block in list_at(event, "/message/content") {
                if block["type"] == "tool_use" {
                    progress.tool_started(text_at(block, "/id"));
                }
            }
        }
        ("assistant", _) => {
            let limit = progress
                .trouble
                .take()
                .filter(|trouble| matches!(trouble, Failure::UsageLimit { .. }));
            let offline = by_wording(text_at(event, "/message/content/0/text"))
                .filter(|failure| matches!(failure, Failure::Unreachable(_)));
            progress.trouble = limit.or(offline).or_else(|| trouble(event, "api_error_status"));
        }
        ("result", subtype) => {
            let used = tokens(&event["usage"]);
            progress.answered |= used.output > 0 || subtype == "error_max_turns";
            progress.meter.total_tokens(used);
            progress.meter.total_cost(event["total_cost_usd"].as_f64());
            progress.message = text_at(event, "/result").to_owned();
            progress.result = Some(match subtype {
                "error_max_turns" => Err(Failure::MaxTurns),
                "error_max_budget_usd" => Err(Failure::Budget),
                // An API error has the subtype `success` too.
                "success" if event["is_error"] != true => Ok(()),
                _ => Err((progress
                    .trouble
                    .take()
                    .or_else(|| by_status(event["api_error_status"].as_i64())))
                .unwrap_or_else(|| failure_in(&complaint(event)))),
            });
        }
        _ => {}
    }
}

fn count_call(progress: &mut Progress, message: &Value) {
    match (message["id"].as_str(), tokens(&message["usage"])) {
        (Some(id), used) => progress.meter.call(id, used),
        (None, used) => progress.meter.next_call(used, None),
    }
}

fn tokens(usage: &Value) -> Tokens {
    let (cached, written) = ("/cache_read_input_tokens", "/cache_creation_input_tokens");
    Tokens {
        input: count(usage, &["/input_tokens", cached, written]),
        cached: count(usage, &[cached]),
        written: count(usage, &[written]),
        output: count(usage, &["/output_tokens"]),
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
        _ => by_status(event[status_key].as_i64()),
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
            &with_listed_commands(&["grep -q 'f(a,b)' *.rs".into()], &[])["permissions"]["allow"];
        assert_eq!(*rules, json!([r"Bash(grep -q 'f\(a,b\)' \\*.rs *)"]));
    }
}
