//! Which agents pmb confines. Each is a script that tries a few places, and fails.

use serde_json::{Value, json};

use super::strict;
use crate::support::Sandbox;

const TRIES: &str = r#"
[ "$1" = --version ] && exit
exec 2> /dev/null
{ touch ~/trace && echo home
  cat ~/.ssh/id_dummy > /dev/null && echo key
  cat ~/.qwen/login > /dev/null && touch ~/.qwen/session && echo qwen
  cat ~/.gemini/login > /dev/null && touch ~/.gemini/session && echo gemini
} > "$TMPDIR/reached"
exit 1"#;

/// What an agent with these settings reached. `PROGRAM` stands for the script, which is named `qwen`.
fn reached(settings: Value) -> String {
    let sandbox = strict(Sandbox::repository());
    let program = sandbox.outside("bin/qwen");
    sandbox.script(&program, TRIES);
    for login in ["home/.qwen/login", "home/.gemini/login"] {
        sandbox.write(sandbox.outside(login), "dummy");
    }
    let settings = settings.to_string().replace("PROGRAM", program.to_str().unwrap());
    sandbox.write(".pm/config.yaml", format!("agent: a\nagents: {{a: {settings}}}"));
    sandbox.pmb(&["brainstorm", "uploads"]);
    sandbox.read(sandbox.outside("tmp/reached")).trim().replace('\n', " ")
}

#[test]
fn an_agent_without_a_sandbox_keeps_only_its_own_state() {
    assert_eq!(reached(json!({"preset": "gemini", "command": "PROGRAM"})), "gemini");
    assert_eq!(reached(json!({"preset": "opencode", "command": "PROGRAM"})), "");
    assert_eq!(reached(json!({"acp": "PROGRAM"})), "qwen");
    assert_eq!(reached(json!({"acp": "PROGRAM", "confine": {"read": "~/.ssh"}})), "key qwen");
    assert_eq!(reached(json!({"acp": "PROGRAM", "confine": "off"})), "home key qwen gemini");
}

#[test]
fn a_custom_command_is_confined_only_if_it_asks() {
    assert_eq!(reached(json!({"command": "PROGRAM"})), "home key qwen gemini");
    assert_eq!(reached(json!({"command": "PROGRAM", "confine": true})), "");
    assert_eq!(reached(json!({"command": "PROGRAM", "confine": {"write": "~/.qwen"}})), "qwen");
}
