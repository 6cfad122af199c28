//! OpenCode.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    Failure, Habits, Launch, Mode, Preset, Progress, Request, Sandbox, Tokens, by_status,
    by_wording, count, folder, mishap, text_at, tool_call,
};
use crate::error::{Error, Result};
use crate::process::{self, Environment};

pub(super) const PRESET: Preset = Preset {
    name: "opencode",
    package: "opencode-ai",
    oldest_version: None,
    habits: Habits { login_exit: None, waits_in_silence: true },
    sandbox: Sandbox::None,
    keeps_own_budget: false,
    // Each of its providers has a login of its own.
    account: |_| None,
    state,
    launch,
    read,
    token_log: None,
    describe,
};

/// The variable whose settings win over those in files.
const SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";

/// A request to wait longer than this is a usage limit.
const LONG_WAIT: SignedDuration = SignedDuration::from_mins(10);

fn state(environment: &Environment) -> Vec<PathBuf> {
    let bases = [
        ("XDG_CONFIG_HOME", ".config"),
        ("XDG_DATA_HOME", ".local/share"),
        ("XDG_STATE_HOME", ".local/state"),
    ];
    let bases = bases.into_iter().filter_map(|(name, usual)| folder(environment, name, usual));
    bases.map(|base| base.join("opencode")).collect()
}

fn launch(mode: &Mode, request: &Request) -> Result<Launch> {
    // A title saves the model call that would make one up.
    let mut launch = Launch::default()
        .flags("run --format json")
        .option("--title", format!("pmb {}", request.task));
    // The last rule that matches wins. What is not named, such as an MCP server's tools, is denied.
    let mut rules = json!({
        "*": "deny",
        "read": {"*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"},
        "glob": "allow",
        "grep": "allow",
        "list": "allow",
        "skill": "allow",
        "todowrite": "allow",
    });
    match mode {
        Mode::ReadOnly => {}
        Mode::Edit(commands) => {
            rules["edit"] = json!("allow");
            rules["bash"] = json!({"*": "deny"});
            for command in commands {
                // `*` has no escape, but `?` stands for one letter.
                rules["bash"][format!("{} *", command.replace('*', "?"))] = json!("allow");
            }
        }
        Mode::Full => return Ok(launch.flags("--auto")),
    }
    // An agent's rules come last, and no other settings can know this name to add theirs.
    let name = format!("pmb-{}", process::token());
    let mut settings = inherited_settings(&request.launcher.environment)?;
    settings["agent"][&name] = json!({"mode": "primary", "permission": rules});
    launch.env.push((SETTINGS, settings.to_string().into()));
    Ok(launch.option("--agent", name))
}

fn inherited_settings(environment: &Environment) -> Result<Value> {
    let Some(text) = environment.get(SETTINGS).filter(|text| !text.is_empty()) else {
        return Ok(json!({}));
    };
    let settings: Value = serde_json::from_slice(text.as_encoded_bytes()).unwrap_or_default();
    if settings.is_object() && settings.get("agent").is_none_or(Value::is_object) {
        return Ok(settings);
    }
    Err(Error::input("bad-config", format!("{SETTINGS} is not a JSON object that pmb can add to"))
        .hint("write it without comments, or move it to opencode.json"))
}

fn tokens(counts: &Value) -> Tokens {
    Tokens {
        input: count(counts, &["/input", "/cache/read", "/cache/write"]),
        cached: count(counts, &["/cache/read"]),
        written: count(counts, &["/cache/write"]),
        output: count(counts, &["/output", "/reasoning"]),
    }
}

fn read(progress: &mut Progress, event: &Value) {
    let part = &event["part"];
    match text_at(event, "/type") {
        "step_start" => {
            progress.speaks();
            progress.in_step = true;
            progress.message.clear();
        }
        "text" => progress.append(&format!("{}\n", text_at(part, "/text"))),
        "step_finish" => {
            progress.in_step = false;
            progress.calls_again = part["reason"] != "stop";
            progress.meter.next_call(tokens(&part["tokens"]), part["cost"].as_f64());
            if part["reason"] == "stop" {
                progress.result = Some(Ok(()));
            }
        }
        "error" => progress.result = Some(Err(failure(&event["error"]))),
        _ => {}
    }
}

fn failure(error: &Value) -> Failure {
    let message = error["data"]["message"].as_str().unwrap_or(text_at(error, "/name"));
    let wait = text_at(error, "/data/responseHeaders/retry-after")
        .parse()
        .ok()
        .map(SignedDuration::from_secs);
    match wait.filter(|wait| *wait > LONG_WAIT) {
        Some(wait) => Failure::UsageLimit { resets_at: Timestamp::now().checked_add(wait).ok() },
        None if error["name"] == "ProviderAuthError" => Failure::Login,
        None => (by_wording(message).or_else(|| by_status(error["data"]["statusCode"].as_i64())))
            .unwrap_or_else(|| Failure::crashed(message)),
    }
}

fn describe(event: &Value) -> Option<String> {
    let part = &event["part"];
    match text_at(event, "/type") {
        "text" => Some(text_at(part, "/text").to_owned()),
        "tool_use" => {
            let call = tool_call(part["tool"].as_str()?, &part["state"]["input"]);
            Some(format!("{call}\n{}", mishap(text_at(part, "/state/error")).unwrap_or_default()))
        }
        "error" => mishap(text_at(event, "/error/data/message")),
        _ => None,
    }
}
