//! Google's Gemini CLI.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{
    Account, Failure, Habits, Launch, Meter, Mode, Preset, Progress, Request, Sandbox, TokenLog,
    Tokens, count, failure_in, folder, json_file, mishap, text_at, token_log, tool_call,
};
use crate::error::{IoContext, Result};
use crate::process::Environment;

pub(super) const PRESET: Preset = Preset {
    name: "gemini",
    package: "@google/gemini-cli",
    oldest_version: None,
    habits: Habits { login_exit: Some(41), waits_in_silence: false },
    sandbox: Sandbox::None,
    keeps_own_budget: false,
    account,
    state: |environment| Vec::from_iter(home(environment)),
    launch,
    read,
    token_log: Some(TokenLog { session_key: "session_id", find: find_log, read: read_log }),
    describe,
};

/// All that a read-only run may call.
const READING_TOOLS: [&str; 6] =
    ["read_file", "read_many_files", "list_directory", "glob", "grep_search", "google_web_search"];

fn home(environment: &Environment) -> Option<PathBuf> {
    Some(folder(environment, "GEMINI_CLI_HOME", "")?.join(".gemini"))
}

/// The way to log in that its settings name wins over any key.
fn account(environment: &Environment) -> Option<Account> {
    let settings = json_file(&home(environment)?.join("settings.json"));
    match text_at(&settings, "/security/auth/selectedType") {
        "oauth-personal" => Some(Account { has_subscription: true, keys: &[] }),
        "gemini-api-key" | "" => {
            Some(Account { has_subscription: false, keys: &["GEMINI_API_KEY"] })
        }
        _ => None,
    }
}

fn launch(mode: &Mode, request: &Request) -> Result<Launch> {
    // These JSON values are also TOML.
    let rule = |tools: Value, decision: &str, priority: u32| {
        format!("[[rule]]\ntoolName = {tools}\ndecision = \"{decision}\"\npriority = {priority}\n")
    };
    // Leaving plan mode would switch to yolo.
    let mut policy = rule(json!(["enter_plan_mode", "exit_plan_mode"]), "deny", 900);
    let approval = match mode {
        Mode::ReadOnly => {
            policy += &rule(json!("*"), "deny", 900);
            policy += &rule(json!(READING_TOOLS), "allow", 950);
            "default"
        }
        Mode::Edit(commands) => {
            let checks_use = |signs: &[&str]| {
                signs.iter().any(|sign| request.checks.iter().any(|check| check.contains(sign)))
            };
            for command in commands {
                policy += &rule(json!("run_shell_command"), "allow", 100);
                policy += &format!("commandPrefix = {}\n", json!(command));
                policy += &format!("allowRedirection = {}\n", checks_use(&["<", ">"]));
                policy += &format!("allowCommandSubstitution = {}\n", checks_use(&["$("]));
            }
            "auto_edit"
        }
        Mode::Full => "yolo",
    };
    let mut launch = Launch::default().outside_github_actions();
    let file = launch.scratch()?.join("policy.toml");
    fs::write(&file, policy).or_cannot("write", &file)?;
    if *mode != Mode::Full {
        // An empty list would allow every server.
        launch = launch.option("--allowed-mcp-server-names", "no-server");
    }
    Ok(launch
        .flags("--output-format stream-json --skip-trust")
        .option("--approval-mode", approval)
        .option("--policy", file.display()))
}

/// Each project has a folder, and a log is named by the start of its session's id.
fn find_log(environment: &Environment, session: &str) -> Option<PathBuf> {
    let mut projects = token_log::entries(&home(environment)?.join("tmp"));
    projects.find_map(|project| token_log::named(&project.join("chats"), session.get(..8)?))
}

fn read_log(meter: &mut Meter, record: &Value) {
    let Some(counts) = record.get("tokens") else { return };
    let tokens = Tokens {
        input: count(counts, &["/input", "/tool"]),
        cached: count(counts, &["/cached"]),
        written: 0,
        output: count(counts, &["/output", "/thoughts"]),
    };
    meter.call(text_at(record, "/id"), tokens);
}

/// Thinking is counted only in the total.
fn total(stats: &Value) -> Tokens {
    let input = count(stats, &["/input_tokens"]);
    let rest = count(stats, &["/total_tokens"]).saturating_sub(input);
    let output = count(stats, &["/output_tokens"]).max(rest);
    Tokens { input, cached: count(stats, &["/cached"]), written: 0, output }
}

fn read(progress: &mut Progress, event: &Value) {
    match text_at(event, "/type") {
        "tool_use" => {
            progress.message.clear();
            progress.tool_started(text_at(event, "/tool_id"));
        }
        "tool_result" => {
            progress.message.clear();
            progress.tool_ended(text_at(event, "/tool_id"));
        }
        "message" if event["role"] == "assistant" => {
            progress.speaks();
            progress.append(text_at(event, "/content"));
        }
        "result" => {
            progress.meter.total_tokens(total(&event["stats"]));
            progress.result = Some(match text_at(event, "/error/type") {
                _ if event["status"] == "success" => Ok(()),
                // Its answer to SIGTERM. pmb knows better why it sent that.
                "FatalCancellationError" => return,
                "FatalTurnLimitedError" => Err(Failure::MaxTurns),
                "FatalAuthenticationError" => Err(Failure::Login),
                "TerminalQuotaError" => Err(Failure::UsageLimit { resets_at: None }),
                "RetryableQuotaError" => Err(Failure::RateLimit),
                _ => Err(failure_in(text_at(event, "/error/message"))),
            });
        }
        _ => {}
    }
}

fn describe(event: &Value) -> Option<String> {
    match text_at(event, "/type") {
        "message" if event["role"] == "assistant" => Some(text_at(event, "/content").to_owned()),
        "tool_use" => Some(tool_call(event["tool_name"].as_str()?, &event["parameters"])),
        "tool_result" | "result" => mishap(text_at(event, "/error/message")),
        _ => None,
    }
}
