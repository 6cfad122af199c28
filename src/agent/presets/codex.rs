//! OpenAI's Codex CLI.

use std::path::PathBuf;

use jiff::{Timestamp, ToSpan, ZonedDateTime, civil};
use serde_json::{Value, json};

use super::{
    Account, Failure, Habits, Launch, Meter, Mode, Preset, Progress, Request, Sandbox, TokenLog,
    Tokens, by_wording, count, failure_in, folder, json_file, list_at, mishap, text_at, token_log,
    tool_call,
};
use crate::error::Result;
use crate::process::Environment;
use crate::text;

pub(super) const PRESET: Preset = Preset {
    name: "codex",
    package: "@openai/codex",
    oldest_version: None,
    habits: Habits { login_exit: None, waits_in_silence: false },
    sandbox: Sandbox::Required { trial: &["sandbox", "--", "/bin/sh", "-c", ":"] },
    keeps_own_budget: false,
    account,
    state: |environment| Vec::from_iter(home(environment)),
    launch,
    read,
    token_log: Some(TokenLog { session_key: "thread_id", find: find_log, read: read_log }),
    describe,
};

fn home(environment: &Environment) -> Option<PathBuf> {
    folder(environment, "CODEX_HOME", ".codex")
}

fn account(environment: &Environment) -> Option<Account> {
    let login =
        home(environment).map(|home| json_file(&home.join("auth.json"))).unwrap_or_default();
    let has_subscription = login["tokens"].is_object() && login["auth_mode"] != "apikey";
    Some(Account { has_subscription, keys: &["CODEX_API_KEY"] })
}

fn launch(mode: &Mode, request: &Request) -> Result<Launch> {
    let mut launch = Launch::default().flags("exec --json --skip-git-repo-check");
    let launch = match mode {
        // A command that the user's rules allow would run outside the sandbox.
        Mode::ReadOnly => launch.flags("--sandbox read-only --ignore-rules"),
        Mode::Edit(_) => {
            let cache = launch.writable_cache()?;
            launch.flags("--sandbox workspace-write").option("--add-dir", cache.display())
        }
        Mode::Full => return Ok(launch.flags("--dangerously-bypass-approvals-and-sandbox")),
    };
    // MCP servers run outside the sandbox. Apps and plugins bring more of them.
    let mut launch =
        launch.flags("-c approval_policy=never -c features.apps=false -c features.plugins=false");
    let servers = mcp_servers(&request.launcher.environment);
    if !servers.is_empty() {
        let off = servers.iter().map(|name| format!("{}={{enabled=false}}", json!(name)));
        launch = launch.option("-c", format!("mcp_servers={{{}}}", text::commas(off)));
    }
    Ok(launch)
}

/// The servers in the user's and the system's settings. Each must be turned off by its name.
fn mcp_servers(environment: &Environment) -> Vec<String> {
    let mut names = Vec::new();
    for folder in home(environment).into_iter().chain([PathBuf::from("/etc/codex")]) {
        let settings = std::fs::read_to_string(folder.join("config.toml")).unwrap_or_default();
        let settings: toml::Table = settings.parse().unwrap_or_default();
        if let Some(servers) = settings.get("mcp_servers").and_then(toml::Value::as_table) {
            names.extend(servers.keys().cloned());
        }
    }
    names.sort();
    names.dedup();
    names
}

/// Sessions are filed by the local date of their start.
fn find_log(environment: &Environment, session: &str) -> Option<PathBuf> {
    let (sessions, today) = (home(environment)?.join("sessions"), ZonedDateTime::now().date());
    [today, today.yesterday().ok()?].iter().find_map(|day| {
        token_log::named(&sessions.join(day.strftime("%Y/%m/%d").to_string()), session)
    })
}

fn read_log(meter: &mut Meter, record: &Value) {
    if record["type"] == "token_usage_record" {
        meter.next_call(tokens(&record["payload"]["usage"]), None);
    }
}

fn tokens(usage: &Value) -> Tokens {
    Tokens {
        input: count(usage, &["/input_tokens"]),
        cached: count(usage, &["/cached_input_tokens"]),
        written: count(usage, &["/cache_write_input_tokens"]),
        output: count(usage, &["/output_tokens"]),
    }
}

fn read(progress: &mut Progress, event: &Value) {
    let id = text_at(event, "/item/id");
    match (text_at(event, "/type"), text_at(event, "/item/type")) {
        // Only `turn.failed` is fatal.
        ("error", _) => {
            let (message, refusals) = (text_at(event, "/message"), progress.refusals);
            progress.retries_after(by_wording(message));
            // It would wait for ever. Work that has begun is worth the wait.
            if message.contains("waiting for network") && !progress.answered {
                progress.refusals = refusals + 1;
            }
        }
        ("item.completed", "agent_message") => {
            progress.speaks();
            progress.message = text_at(event, "/item/text").to_owned();
        }
        ("item.started", "command_execution" | "file_change" | "mcp_tool_call") => {
            progress.tool_started(id);
        }
        ("item.started" | "item.completed", kind) if kind != "error" => {
            progress.works();
            progress.tool_ended(id);
        }
        ("turn.completed", _) => {
            progress.meter.total_tokens(tokens(&event["usage"]));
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
