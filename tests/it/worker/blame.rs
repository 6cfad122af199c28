//! An agent is paid only for what it can fix: the rehearsal, and what is not held against an attempt.

use serde_json::json;

use super::{FIRST, task, task_with};
use crate::support::Sandbox;

/// Asserts that the loop stops with this error before any agent runs, and that `doctor` says the same.
#[track_caller]
fn assert_rehearsal_fails(sandbox: &Sandbox, exit: i32, code: &str, words: &str) {
    let before = (sandbox.files(), sandbox.on_remote(&["for-each-ref"]));
    let found = sandbox.pmb(&["doctor", "--json"]).exits(1).json();
    let failing =
        found["checks"].as_array().unwrap().iter().find(|line| line["health"] == "error").unwrap();
    let error = sandbox.work(&[]).fails(exit, code);
    for message in [&failing["message"], &error["message"]] {
        assert!(message.as_str().unwrap().contains(words), "{message}");
    }
    assert_eq!(sandbox.calls(""), 0);
    assert!(before == (sandbox.files(), sandbox.on_remote(&["for-each-ref"])));
}

#[test]
fn doctor_and_the_loop_rehearse_alike() {
    let project = |config, first, files| Sandbox::in_sequence(config, first, files);
    assert_rehearsal_fails(
        &project("gates: [test -e nothing]", json!({}), &[]),
        1,
        "gates-red",
        "test -e nothing",
    );
    assert_rehearsal_fails(
        &project("setup: [exit 7]", json!({}), &[]),
        1,
        "setup-failed",
        "exit 7",
    );
    let watching = [("package.json", r#"{"scripts": {"test": "jest --watchAll"}}"#)];
    assert_rehearsal_fails(
        &project("gates: [npm test]", json!({}), &watching),
        2,
        "gate-never-ends",
        "--watchAll",
    );
    let sometimes = "gates: [{run: test -e nothing, when: [out/**]}]";
    assert_rehearsal_fails(&project(sometimes, json!({}), &[]), 1, "gates-red", "test -e nothing");
    let sentence = json!({"verify": ["Page lists every option"]});
    assert_rehearsal_fails(&project("", sentence, &[]), 2, "verify-cannot-start", "no `Page`");

    for (hook, script, exit, code, words) in [
        ("commit-msg", "! grep -q t002 \"$1\"", 2, "cannot-commit", "feat(w1/m1/t002): write"),
        ("pre-commit", "no-such-linter", 2, "cannot-commit", "no-such-linter"),
        ("pre-push", "! grep -q refs/heads/main", 3, "push-refused", "dry run"),
    ] {
        let sandbox = project("", json!({}), &[]);
        sandbox.script(format!(".git/hooks/{hook}"), script);
        assert_rehearsal_fails(&sandbox, exit, code, words);
    }

    let sandbox = project("", json!({}), &[]);
    sandbox.write(sandbox.outside("home/.config/git/ignore"), ".pm/\n");
    sandbox.plain_milestone("w1/m2");
    assert_rehearsal_fails(&sandbox, 2, "board-ignored", ".pm/w1/m2");
}

#[test]
fn a_verify_may_start_a_program_that_its_task_makes() {
    let sandbox = Sandbox::with_tasks(
        "",
        json!([
            task_with(FIRST, json!({"verify": ["./bin/tool"], "scope": ["bin"]})),
            task("w1/m1/t002")
        ]),
    );
    sandbox.behave(
        "implement w1/m1/t001",
        "mkdir bin; echo true > bin/tool; chmod +x bin/tool; report",
    );
    sandbox.work(&[]).exits(0);
}

/// Asserts that the first task ships at its first attempt, and returns the files outside the board.
#[track_caller]
fn files_shipped_at_once(sandbox: &Sandbox) -> String {
    let ran = sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.calls("implement w1/m1/t001"), 1, "{}", ran.stdout);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    sandbox.git(&["ls-files", ":!.pm", ":!out", ":!README.md"]).replace('\n', " ")
}

#[test]
fn a_hooks_own_fixes_are_kept() {
    let sandbox = Sandbox::in_sequence("", json!({}), &[("index.txt", "")]);
    let fixer = "for f in $(git diff --cached --name-only -- out); do grep -q fixed $f || { echo fixed >> $f; echo $f >> index.txt; s=1; }; done; exit ${s:-0}";
    sandbox.script(".git/hooks/pre-commit", fixer);
    files_shipped_at_once(&sandbox);
    assert_eq!(
        [sandbox.read("out/w1-m1-t001"), sandbox.read("index.txt")],
        ["w1/m1/t001\nfixed\n", "out/w1-m1-t001\nout/w1-m1-t002\n"]
    );
}

#[test]
fn a_hook_that_formats_the_board_leaves_the_checkout_clean() {
    let sandbox = Sandbox::in_sequence("", json!({}), &[]);
    sandbox.ok(&["pm", "comment", FIRST, "Untidy"]);
    let formatter = "for f in $(git diff --cached --name-only --diff-filter=M); do sed s/Untidy/Tidy/ $f > $f.new; mv $f.new $f; git add $f; done";
    sandbox.script(".git/hooks/pre-commit", formatter);
    files_shipped_at_once(&sandbox);
    assert!(sandbox.read(".pm/w1/done/m1/done/t001.md").contains("Tidy"));
}

#[test]
fn a_lock_file_goes_where_its_manifest_goes() {
    let files = [("app/Gemfile", ""), ("Gemfile.lock", "")];
    let both = "work; echo a >> app/Gemfile; echo a >> Gemfile.lock; report";
    let sandbox = Sandbox::in_sequence("", json!({"scope": ["out", "app/Gemfile"]}), &files);
    sandbox.behave("implement w1/m1/t001", both);
    files_shipped_at_once(&sandbox);
    assert_eq!(sandbox.read("Gemfile.lock"), "a\n");

    let sandbox = Sandbox::in_sequence("", json!({"scope": ["out", "Gemfile.lock"]}), &files);
    sandbox.behave(
        "implement w1/m1/t001",
        &format!("[ $PMB_ATTEMPT = 2 ] && report || {{ {both}; }}"),
    );
    sandbox.work(&[]).exits(0);
    assert_eq!([sandbox.read("app/Gemfile"), sandbox.read("Gemfile.lock")], ["", ""]);
}

#[test]
fn what_the_gates_and_a_sandbox_leave_is_dropped() {
    let gate = "date > .coverage; mkdir -p reports; touch reports/$$.xml";
    let sandbox = Sandbox::in_sequence(&format!("gates: ['{gate}']"), json!({}), &[]);
    sandbox.behave("implement w1/m1/t001", &format!("work; {gate}; touch .bashrc; report"));
    sandbox.behave(
        "implement w1/m1/t002",
        "work; date > .coverage; touch .gitmodules .mcp.json __init__.py; report",
    );
    assert_eq!(files_shipped_at_once(&sandbox), "__init__.py");
}

#[test]
fn settings_that_the_scope_names_may_be_added() {
    let sandbox = Sandbox::in_sequence("", json!({"scope": ["out", ".env.test"]}), &[]);
    sandbox.behave("implement w1/m1/t001", "work; echo LOG=debug > .env.test; report");
    assert_eq!(files_shipped_at_once(&sandbox), ".env.test");
}

#[test]
fn a_setup_that_fails_without_the_change_too_spends_no_attempt() {
    let outage = Sandbox::new();
    let config = format!(
        "setup: ['test ! -e {} && ! grep -q broken Gemfile']",
        outage.outside("outage").display()
    );
    let sandbox =
        Sandbox::in_sequence(&config, json!({"scope": ["out", "Gemfile"]}), &[("Gemfile", "")]);
    let script = format!(
        "work; case $PMB_ATTEMPT in 1) echo broken > Gemfile;; *) echo a > Gemfile; touch {};; esac; report",
        outage.outside("outage").display()
    );
    sandbox.behave("implement w1/m1/t001", &script);
    let ran = sandbox.work(&[]);
    assert_eq!(ran.all("rejected").len(), 1, "the first failure is the change's own");
    ran.fails(1, "setup-failed");
    assert_eq!((sandbox.calls("implement"), sandbox.status_of(FIRST).as_str()), (2, "todo"));
    std::fs::remove_file(outage.outside("outage")).unwrap();
    sandbox.behave("implement w1/m1/t001", "report");
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.read("Gemfile"), "a\n");
}

#[test]
fn a_check_may_need_what_setup_makes_from_the_new_code() {
    let config = "setup: ['mkdir -p site && cp src/* site']";
    let first = json!({"verify": ["grep -q person site/schema"], "scope": ["src"]});
    let sandbox =
        Sandbox::in_sequence(config, first, &[("src/schema", "user\n"), (".gitignore", "site\n")]);
    sandbox.behave("implement w1/m1/t001", "echo person > src/schema; report");
    files_shipped_at_once(&sandbox);
    assert_eq!(sandbox.evidence(FIRST)["grade"], "verified");
}

#[test]
fn checks_that_collide_and_a_daemon_that_they_share_cost_nothing() {
    let colliding = "mkdir $TMPDIR/port && sleep 0.3 && rm -r $TMPDIR/port";
    let sharing = "up() { kill -0 $1 && ! grep -q zombie /proc/$1/status; }; up $(cat $TMPDIR/daemon) || { sleep 600 >/dev/null 2>&1 & echo $! > $TMPDIR/daemon; }; p=$(cat $TMPDIR/daemon); sleep 0.3; up $p";
    for gate in [colliding, sharing] {
        let tasks = json!([task(FIRST), task("w1/m1/t002"), task("w1/m1/t003")]);
        let sandbox = Sandbox::with_tasks(&format!("check_jobs: 3\ngates: ['{gate}']"), tasks);
        sandbox.work(&[]).exits(0);
        assert_eq!(sandbox.calls("implement"), 3, "{gate}");
    }
}

#[test]
fn a_hook_may_refuse_a_commit_that_changes_nothing() {
    let sandbox = Sandbox::in_sequence("", json!({}), &[]);
    sandbox.write("README.md", "Changed.\n");
    sandbox.commit_and_push("Change");
    sandbox.script(".git/hooks/pre-commit", "! git diff --cached --quiet");
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.calls("implement"), 2);
}
