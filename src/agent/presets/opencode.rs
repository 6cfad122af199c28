//! OpenCode.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    Failure, Launch, Mode, Preset, Progress, Request, by_status, by_wording, mishap, text_at,
    tool_call, usage,
};
use crate::error::Result;

pub(super) const PRESET: Preset = Preset {
    name: "opencode",
    package: "opencode-ai",
    login_exit: None,
    waits_in_silence: true,
    lacks_sandbox: || Some("has no sandbox"),
    launch,
    read,
    describe,
};

/// A request to wait longer than this is a usage limit.
const LONG_WAIT: SignedDuration = SignedDuration::from_mins(10);

fn launch(mode: &Mode, request: &Request) -> Result<Launch> {
    // A title saves the model call that would make one up.
    let mut launch = Launch::default()
        .flags("run --format json")
        .option("--title", format!("pmb {}", request.task));
    // What is left to ask about would end the run, so it is denied.
    let confined = r#""external_directory":"deny","webfetch":"deny","doom_loop":"deny""#;
    let permission = match mode {
        Mode::ReadOnly => format!(r#"{{"bash":"deny","edit":"deny",{confined}}}"#),
        Mode::Edit(commands) => {
            // The last rule that matches wins, so order matters. `*` has no escape, but `?` stands for one letter.
            let allow = |command: &String| {
                format!(r#",{}:"allow""#, json!(format!("{} *", command.replace('*', "?"))))
            };
            let allowed: String = commands.iter().map(allow).collect();
            format!(r#"{{"bash":{{"*":"deny"{allowed}}},"edit":"allow",{confined}}}"#)
        }
        Mode::Full => return Ok(launch.flags("--auto")),
    };
    launch.env.push(("OPENCODE_PERMISSION", permission));
    Ok(launch)
}

fn read(progress: &mut Progress, event: &Value) {
    let part = &event["part"];
    match text_at(event, "/type") {
        "step_start" => {
            progress.works();
            progress.in_step = true;
            progress.message.clear();
        }
        "text" => progress.append(&format!("{}\n", text_at(part, "/text"))),
        "step_finish" => {
            progress.in_step = false;
            let input = ["/input", "/cache/read", "/cache/write"];
            progress.usage.add(usage(
                &part["tokens"],
                &input,
                &["/output", "/reasoning"],
                part["cost"].as_f64(),
            ));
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
        None => (by_wording(message).or_else(|| by_status(&error["data"]["statusCode"])))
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
