//! Google's Gemini CLI.

use std::io::Write;

use serde_json::{Value, json};

use super::{
    Failure, Launch, Mode, Preset, Progress, Request, failure_in, mishap, text_at, tool_call, usage,
};
use crate::error::{IoContext, Result};

pub(super) const PRESET: Preset = Preset {
    name: "gemini",
    package: "@google/gemini-cli",
    login_exit: Some(41),
    waits_in_silence: false,
    lacks_sandbox: || Some("has no sandbox"),
    launch,
    read,
    describe,
};

fn launch(mode: &Mode, request: &Request) -> Result<Launch> {
    // These JSON values are also TOML.
    let rule = |tools: Value, decision: &str, priority: u32| {
        format!("[[rule]]\ntoolName = {tools}\ndecision = \"{decision}\"\npriority = {priority}\n")
    };
    // Leaving plan mode would switch to yolo.
    let mut policy = rule(json!(["enter_plan_mode", "exit_plan_mode"]), "deny", 900);
    let approval = match mode {
        Mode::ReadOnly => {
            policy += &rule(json!(["write_file", "replace", "run_shell_command"]), "deny", 900);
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
    let temp = std::env::temp_dir();
    let mut file = tempfile::Builder::new()
        .prefix("pmb-")
        .suffix(".toml")
        .tempfile()
        .or_cannot("write in", &temp)?;
    file.write_all(policy.as_bytes()).or_cannot("write in", &temp)?;
    let launch = Launch::default()
        .flags("--output-format stream-json --skip-trust")
        .option("--approval-mode", approval);
    let launch = launch.option("--policy", file.path().display());
    Ok(Launch { policy: Some(file), ..launch })
}

fn read(progress: &mut Progress, event: &Value) {
    match text_at(event, "/type") {
        "tool_use" | "tool_result" => progress.message.clear(),
        "message" if event["role"] == "assistant" => progress.append(text_at(event, "/content")),
        "result" => {
            progress.usage = usage(&event["stats"], &["/input_tokens"], &["/output_tokens"], None);
            progress.result = Some(match text_at(event, "/error/type") {
                _ if event["status"] == "success" => Ok(()),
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
