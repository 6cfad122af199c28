//! OpenAI's Codex CLI.

use jiff::{Timestamp, ToSpan, ZonedDateTime, civil};
use serde_json::Value;

use super::{
    Failure, Launch, Mode, Preset, Progress, Request, by_wording, failure_in, list_at, mishap,
    text_at, tool_call, usage,
};
use crate::error::Result;
use crate::text;

pub(super) const PRESET: Preset = Preset {
    name: "codex",
    package: "@openai/codex",
    login_exit: None,
    waits_in_silence: false,
    lacks_sandbox: || None,
    launch,
    read,
    describe,
};

fn launch(mode: &Mode, _: &Request) -> Result<Launch> {
    Ok(Launch::default().flags("exec --json --skip-git-repo-check").flags(match mode {
        Mode::ReadOnly => "--sandbox read-only -c approval_policy=never",
        Mode::Edit(_) => "--sandbox workspace-write -c approval_policy=never",
        Mode::Full => "--dangerously-bypass-approvals-and-sandbox",
    }))
}

fn read(progress: &mut Progress, event: &Value) {
    match (text_at(event, "/type"), text_at(event, "/item/type")) {
        // Only `turn.failed` is fatal.
        ("error", _) => progress.retries_after(by_wording(text_at(event, "/message"))),
        ("item.completed", "agent_message") => {
            progress.works();
            progress.message = text_at(event, "/item/text").to_owned();
        }
        ("item.started" | "item.completed", kind) if kind != "error" => progress.works(),
        ("turn.completed", _) => {
            progress.usage = usage(&event["usage"], &["/input_tokens"], &["/output_tokens"], None);
            progress.result = Some(Ok(()));
        }
        ("turn.failed", _) => {
            let message = text_at(event, "/error/message");
            progress.result = Some(Err(match failure_in(message) {
                Failure::UsageLimit { .. } => {
                    Failure::UsageLimit { resets_at: reset_time(message, &ZonedDateTime::now()) }
                }
                failure => failure,
            }));
        }
        _ => {}
    }
}

/// Reads "try again at 12:41 PM." or "try again at Jan 5th, 2027 9:03 AM.", which are in local time.
fn reset_time(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let (_, when) = message.rsplit_once("again at ")?;
    let when = ["st,", "nd,", "rd,", "th,"]
        .iter()
        .fold(when.to_owned(), |when, ordinal| when.replace(ordinal, ","));
    let when = when.trim().trim_end_matches('.');
    let today = || civil::Time::strptime("%I:%M %p", when).map(|time| now.date().to_datetime(time));
    let local = civil::DateTime::strptime("%b %d, %Y %I:%M %p", when).or_else(|_| today()).ok()?;
    // The seconds are cut off.
    local.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp().checked_add(1.minute()).ok()
}

fn describe(event: &Value) -> Option<String> {
    let item = &event["item"];
    match (text_at(event, "/type"), text_at(item, "/type")) {
        ("item.started", "command_execution") => Some(tool_call("run", item)),
        ("item.completed", "command_execution") if item["status"] == "failed" => {
            mishap(&format!("exit {}", item["exit_code"]))
        }
        ("item.completed", "file_change") => Some(format!(
            "> edit {}",
            text::commas(list_at(item, "/changes").iter().map(|file| text_at(file, "/path")))
        )),
        ("item.completed", "agent_message") => Some(text_at(item, "/text").to_owned()),
        ("item.completed", "error") => mishap(text_at(item, "/message")),
        ("error", _) => mishap(text_at(event, "/message")),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reset_time_is_local() {
        let now: ZonedDateTime = "2027-01-02T10:00+02:00[+02:00]".parse().unwrap();
        let reset =
            |when| reset_time(&format!("Try again at {when}."), &now).map(|time| time.to_string());
        assert_eq!(reset("12:41 PM").as_deref(), Some("2027-01-02T10:42:00Z"));
        assert_eq!(reset("Jan 3rd, 2027 9:03 AM").as_deref(), Some("2027-01-03T07:04:00Z"));
        assert_eq!(reset("some point"), None);
    }
}
