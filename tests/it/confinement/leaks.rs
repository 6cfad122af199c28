//! Keys and secret values stay out of checks, commits and logs, and pmb's own files are private.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::Sandbox;

const PASSWORD: &str = "Hunter2Zq81xPw";
const KEY: &str = "f81d4fae7dec11d0a76500a0c91e6bf6";

/// A project with a password in a `copy` file, and a key in its environment.
fn with_secrets(files: &[(&str, &str)]) -> Sandbox {
    let settings = format!("DATABASE_URL=postgres://app:{PASSWORD}@db.invalid/app\n");
    let own = [(".gitignore", ".env.test\n"), (".env.test", &settings)];
    let config = "copy: [.env.test]\nlimits: {reworks: 0}";
    Sandbox::in_sequence(config, json!({"scope": []}), &[&own, files].concat())
        .with_env("SERVICE_API_KEY", KEY)
}

fn records(sandbox: &Sandbox) -> String {
    let files = walkdir::WalkDir::new(sandbox.dir.join(".git/pmb")).into_iter().flatten();
    files.filter_map(|file| fs::read_to_string(file.path()).ok()).collect()
}

#[test]
fn a_secret_value_is_not_committed() {
    for (leak, reason) in [
        ("(echo '# for the tests'; cat .env.test)", "a value from a"),
        ("sed 's/.*app:\\(.*\\)@.*/password = \\1/' .env.test", "a value from a"),
        ("echo \"key: $SERVICE_API_KEY\"", "the value of a secret variable"),
    ] {
        let sandbox = with_secrets(&[]);
        sandbox.behave("implement", &format!("work; {leak} > config.txt; report"));
        let ran = sandbox.assert_blocks("w1/m1/t001", reason);
        for secret in [PASSWORD, KEY] {
            assert!(!sandbox.remote_holds(secret) && !ran.stdout.contains(secret), "{leak}");
        }
    }
}

#[test]
fn a_secret_value_is_redacted_from_summaries_and_transcripts() {
    let sandbox = with_secrets(&[]).with_env("ODD_TOKEN", "with\"quote-Zq81xPw7");
    let said = r#"Tested with $(cat .env.test), $SERVICE_API_KEY and with\\\"quote-Zq81xPw7"#;
    sandbox.behave(
        "implement",
        &format!(r#"work; env >&2; printf '%s\n' "{{\"outcome\": \"done\", \"summary\": \"{said}\", \"evidence\": []}}""#),
    );
    let ran = sandbox.work(&[]).exits(0);
    assert!(sandbox.remote_holds("Tested with DATABASE"));
    let records = records(&sandbox);
    assert!(records.contains("SERVICE_API_KEY=[redacted]"));
    for secret in [PASSWORD, KEY, "Zq81xPw7"] {
        assert!(!sandbox.remote_holds(secret), "{secret}");
        assert!(!records.contains(secret) && !ran.stdout.contains(secret), "{secret}");
    }
}

#[test]
fn a_value_that_the_base_holds_is_no_secret() {
    let example = format!("postgres://app:{PASSWORD}@db.invalid/app\n{KEY}\n");
    let sandbox = with_secrets(&[("example.txt", &example)]);
    sandbox.behave("implement w1/m1/t001", "work; sort example.txt > sorted.txt; report");
    sandbox.work(&[]).exits(0);
    assert!(sandbox.on_remote(&["show", "main:sorted.txt"]).contains(PASSWORD));
}

#[test]
fn model_keys_reach_only_agents_unless_they_are_passed_on() {
    let probe = r#"test -z "$ANTHROPIC_API_KEY$GEMINI_API_KEY" -a -n "$OPENAI_API_KEY""#;
    let config = format!("pass_env: OPENAI_API_KEY\ngates: ['{probe}']\nsetup: ['{probe}']");
    let script = json!({"run": format!("{probe} && mkdir out && echo a > out/w1-m1-t001")});
    let mut sandbox = Sandbox::in_sequence(&config, script, &[]);
    sandbox.script(".git/hooks/pre-commit", probe);
    sandbox.behave("implement", r#"test -n "$ANTHROPIC_API_KEY" && work; report"#);
    for name in ["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY"] {
        sandbox = sandbox.with_env(name, "dummy");
    }
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.shipped(), ["w1/m1"]);
    sandbox.forget_records();
}

#[test]
fn workspaces_and_records_are_private_even_if_they_were_not() {
    let sandbox = Sandbox::two_tasks("");
    let folders = [sandbox.dir.join(".git/pmb"), sandbox.outside("home/.local/state/pmb")];
    for folder in &folders {
        fs::create_dir_all(folder).unwrap();
        fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
    }
    sandbox.work(&[]).exits(0);
    for folder in folders {
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700, "{folder:?}");
    }
}
