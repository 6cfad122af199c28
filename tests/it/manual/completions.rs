//! Completions, as bash gets them.

use serde_json::json;

use crate::support::{Ran, Sandbox};

/// What bash offers at the end of a line.
fn offered(sandbox: &Sandbox, line: &str) -> Vec<String> {
    let script = r#"
        eval "$(pmb completions bash)"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _clap_complete_pmb pmb "${COMP_WORDS[COMP_CWORD]}"
        printf '%s\n' "${COMPREPLY[@]}""#;
    let args: Vec<&str> = ["-c", script, "bash"].into_iter().chain(line.split(' ')).collect();
    let ran = Ran::from(sandbox.command("bash", &args).output().unwrap()).exits(0);
    assert_eq!(ran.stderr, "");
    ran.stdout.split_whitespace().map(String::from).collect()
}

#[test]
fn commands_options_and_open_ids_of_the_right_kind_are_completed() {
    let sandbox = Sandbox::board();
    sandbox.write(".pm/config.yaml", "closing: [closeout]\n");
    sandbox.milestone("w1", "First", json!([{"title": "One"}, {"title": "Two"}]));
    sandbox.ok(&["pm", "add", "w1", "A note", "--why", "it leaks"]);
    sandbox.ok(&["pm", "done", "w1/m1/t001", "--evidence", "seen"]);
    let before = sandbox.files();
    for (line, wanted) in [
        ("pmb loop", "loop-worker"),
        ("pmb pm done --sk", "--skip-verify"),
        ("pmb ship --ship p", "push pr"),
        ("pmb show w", "w1 w1/m1 w1/m1/t002 w1/m1/t003 w1/001"),
        ("pmb pm done w1/m1/", "w1/m1/t002 w1/m1/t003"),
        ("pmb loop-worker w", "w1"),
        ("pmb loop-worker w1 --only w1/0", "w1/001"),
        ("pmb pm claim w", "w1/m1/t002 w1/m1/t003"),
        ("pmb pm promote w", "w1/001"),
        ("pmb pm add-task w", "w1/m1"),
        ("pmb pm add-task w1/m1 Three --depends-on w1/001,w1/m1/t002", "w1/001,w1/m1/t002"),
        ("pmb show w9/", ""),
    ] {
        assert_eq!(offered(&sandbox, line).join(" "), wanted, "{line}");
    }
    assert!(before == sandbox.files());

    let elsewhere = sandbox.inside(sandbox.outside("home"));
    assert_eq!(offered(&elsewhere, "pmb show w"), [""; 0]);
    assert_eq!(offered(&elsewhere, "pmb -C ../project ship w"), ["w1/m1"]);
}

#[test]
fn each_shell_has_a_script() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = sandbox.ok(&["completions", shell]);
        assert!(script.contains("PMB_COMPLETE"), "{script}");
        assert_eq!(
            sandbox.json(&["completions", shell]),
            json!({"shell": shell, "script": script})
        );
    }
    sandbox.refuses(&["completions", "csh"], 2, "usage");
}
