//! The README's path from `init` to a shipped milestone, as it is written there.

use serde_json::json;

use super::task;
use crate::support::{Sandbox, milestone};

const README: &str = include_str!("../../../README.md");

fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    README
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn its_commands_ship_a_milestone() {
    let sandbox = Sandbox::new().staffed("");
    // The agent is the user's own, so that the project starts with nothing of pmb's.
    sandbox.write(sandbox.outside("home/.config/pmb/config.yaml"), sandbox.read(".pm/config.yaml"));
    std::fs::remove_dir_all(sandbox.dir.join(".pm")).unwrap();
    let proposal = json!({"items": [milestone("w1", "Retry uploads", json!([task("w1/m1/t001"), task("w1/m1/t002")]))]});
    sandbox.behave("brainstorm", &format!("echo '{proposal}'"));
    let sandbox = sandbox.published();
    let mut commands = blocks("sh").flat_map(str::lines).map(|line| shlex::split(line).unwrap());
    assert_eq!(commands.next().unwrap(), ["cargo", "run", "--", "demo"]);
    assert_eq!(commands.next().unwrap(), ["cargo", "test"]);
    for words in commands.filter(|words| words[0] != "cargo") {
        assert_eq!(words[0], "pmb");
        sandbox.ok(&words[1..].iter().map(String::as_str).collect::<Vec<_>>());
    }
    assert_eq!(
        (sandbox.shipped(), sandbox.git(&["status", "--porcelain"])),
        (vec!["w1/m1".to_owned()], String::new())
    );
}

#[test]
fn its_task_reads_as_it_says() {
    let sandbox = Sandbox::board();
    sandbox.write(".pm/w1/m1/t001.md", blocks("markdown").next().unwrap());
    let shown = sandbox.json(&["show", "w1/m1/t001"]);
    assert_eq!(
        (&shown["verify"], &shown["scope"], &shown["ready"]),
        (
            &json!(["cargo test --test retry"]),
            &json!(["src/upload/**", "tests/retry.rs"]),
            &json!(true)
        )
    );
}
