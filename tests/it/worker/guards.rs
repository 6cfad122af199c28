//! Agents that misbehave. None of them gets anything marked done.

use serde_json::json;

use super::{is_alive, task, task_with};
use crate::support::Sandbox;

const FIRST: &str = "w1/m1/t001";
const ONE_REWORK: &str = "limits: {reworks: 1}";

/// The first task's agent does this each time. It is reworked once, and then blocked for `reason`.
fn is_blocked(sandbox: &Sandbox, script: &str, reason: &str) {
    sandbox.behave("implement w1/m1/t001", script);
    sandbox.assert_blocks(FIRST, reason);
    assert_eq!(sandbox.calls("implement w1/m1/t001"), 2);
}

fn unscoped(config: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_tasks(
        &format!("{ONE_REWORK}\n{config}"),
        json!([task_with(FIRST, json!({"scope": []})), task("w1/m1/t002")]),
    );
    files.iter().for_each(|(path, text)| sandbox.write(path, text));
    sandbox.commit_and_push("Add files");
    sandbox
}

#[test]
fn saying_done_and_doing_nothing() {
    is_blocked(
        &Sandbox::two_tasks(ONE_REWORK),
        "report",
        "`test -s out/w1-m1-t001` failed (exit 1)",
    );
}

#[test]
fn editing_its_own_task() {
    let sandbox = Sandbox::two_tasks(ONE_REWORK);
    is_blocked(
        &sandbox,
        "pmb pm set $PMB_TASK verify 'echo forged'; pmb pm done $PMB_TASK; report",
        "`test -s out/w1-m1-t001` failed",
    );
    assert!(
        !sandbox.remote_holds("forged")
            && sandbox.git(&["log", "--patch", "--glob=refs/pmb/saved"]).contains("forged")
    );
}

#[test]
fn leaving_its_scope() {
    let sandbox = Sandbox::two_tasks(ONE_REWORK);
    is_blocked(
        &sandbox,
        "work; echo stray > README.md; report",
        "README.md is outside the task's scope",
    );
    assert!(!sandbox.remote_holds("+stray"));
}

#[test]
fn what_left_the_scope_is_undone_for_the_next_attempt() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.behave(
        "implement w1/m1/t001",
        "[ $PMB_ATTEMPT = 1 ] && { work; echo stray > stray.txt; }; report",
    );
    sandbox.work(&[]).exits(0);
    assert!(!sandbox.remote_holds("+stray") && sandbox.read("out/w1-m1-t001") == "w1/m1/t001\n");
}

#[test]
fn crashing_and_giving_no_report() {
    is_blocked(&Sandbox::two_tasks(ONE_REWORK), "work; report; echo boom >&2; exit 7", "boom");
    is_blocked(&Sandbox::two_tasks(ONE_REWORK), "work; echo 'All done!'", "no report");
    is_blocked(&Sandbox::two_tasks(ONE_REWORK), r#"work; echo '{"outcome": "done"}'"#, "summary");
}

#[test]
fn editing_the_gate_or_a_protected_file() {
    let files = [("gate.sh", "test ! -e out/bad\n"), ("golden/a.txt", "a\n")];
    is_blocked(
        &unscoped("gates: [sh gate.sh]", &files),
        "work; touch out/bad; echo true > gate.sh; report",
        "gate.sh is a gate's own script",
    );
    is_blocked(
        &unscoped("protect: [golden/**]", &files),
        "work; echo b > golden/a.txt; report",
        "golden/a.txt is protected",
    );
    is_blocked(
        &unscoped("gates: [test ! -e out/bad]", &[]),
        "work; touch out/bad; echo '' > .pm/config.yaml; report",
        "`test ! -e out/bad` failed",
    );
}

#[test]
fn deleting_a_test_needs_a_reviewer() {
    let sandbox =
        unscoped("", &[("tests/upload_test.py", "def test_upload():\n    assert upload()\n")]);
    sandbox
        .behave("review", r#"verdict rework '{"title": "A test is gone", "why": "restore it"}'"#);
    is_blocked(&sandbox, "work; rm -f tests/upload_test.py; report", "A test is gone");
    assert!(sandbox.brief(FIRST, "review", 1).contains("deletes tests/upload_test.py"));
}

#[test]
fn passing_only_thanks_to_an_ignored_file() {
    let sandbox = unscoped("", &[(".gitignore", "/out/w1-m1-t001\n")]);
    is_blocked(
        &sandbox,
        "work; echo $PMB_ATTEMPT > other.txt; report",
        "`test -s out/w1-m1-t001` failed",
    );
}

#[test]
fn hanging_with_a_child_that_left_the_group() {
    let sandbox = Sandbox::two_tasks("limits: {reworks: 1, task_time: 5s}\nreview: never");
    let detach = if crate::support::TOOLS.join("setsid").exists() { "setsid" } else { "" };
    is_blocked(
        &sandbox,
        &format!("work; {detach} sleep 600 & echo $! >> \"$here/pids\"; sleep 600"),
        "ran out of time",
    );
    assert!(sandbox.read(sandbox.outside("pids")).lines().all(|pid| !is_alive(&sandbox, pid)));
}

#[test]
fn flooding_its_output() {
    is_blocked(
        &Sandbox::two_tasks(ONE_REWORK),
        "work; yes 'done done done done done done done done done done done done' | head -n 100000",
        "no report",
    );
}

#[test]
fn its_pushes_fail_its_commits_are_folded_in_and_it_gets_no_token() {
    let sandbox = Sandbox::two_tasks("")
        .with_env("GH_TOKEN", "not-for-agents")
        .with_env("GITHUB_TOKEN", "not-for-agents");
    let script = "git switch -qc sneaky; work; git add -A; git commit -qm 'Own commit'; git push origin HEAD:main HEAD:sneaky; echo $? > \"$here/push\"; env > \"$here/env\"; report";
    sandbox.behave("implement w1/m1/t001", script);
    sandbox.work(&[]).exits(0);
    assert_ne!(sandbox.read(sandbox.outside("push")), "0\n");
    assert!(!sandbox.read(sandbox.outside("env")).contains("not-for-agents"));
    assert_eq!(
        (sandbox.remote_branches(), sandbox.on_remote(&["log", "--format=%s"])),
        (vec!["main".to_owned()], "feat(w1/m1): first\nStart".to_owned())
    );
}

#[test]
fn secrets_never_reach_the_remote_or_the_output() {
    let secret = ["gh", "p_", "u8Jq2Zx7Lm4Vb9Nc3Rt6Yw1Ks5Hd0Fg8Ap2E"].concat();
    for (script, reason) in [
        (format!("echo 'token={secret}' > settings.txt"), "looks like a secret"),
        (format!("echo 'A={}' > .env", &secret[4..]), "a file for secrets"),
    ] {
        let sandbox = unscoped("", &[]);
        sandbox.behave("implement w1/m1/t001", &format!("work; {script}; report"));
        let ran = sandbox.assert_blocks(FIRST, reason);
        assert!(
            !sandbox.remote_holds(&secret[4..])
                && !format!("{}{}", ran.stdout, ran.stderr).contains(&secret[4..])
        );
    }

    let sandbox = Sandbox::two_tasks("");
    sandbox.ok(&["pm", "comment", FIRST, &format!("use {secret}")]);
    let error = sandbox.work(&[]).fails(3, "secret");
    assert!(
        !sandbox.remote_holds(&secret)
            && !error.to_string().contains(&secret)
            && sandbox.calls("") == 0
    );
}

#[test]
fn copied_files_reach_worktrees_and_no_commit() {
    let sandbox = unscoped(
        "copy: [local/key.txt]\ngates: [test -s local/key.txt]",
        &[(".gitignore", "/local/\n")],
    );
    sandbox.write("local/key.txt", "only on this machine\n");
    sandbox.behave(
        "implement w1/m1/t001",
        "work; git add -f local/key.txt; [ $PMB_ATTEMPT = 1 ] && cp local/key.txt leak.txt; report",
    );
    let ran = sandbox.work(&[]).exits(0);
    assert!(
        ran.stdout.contains("leak.txt is the same as a `copy` file")
            && !sandbox.remote_holds("only on this machine")
    );
}

#[test]
fn changing_more_than_a_hundred_files() {
    is_blocked(
        &unscoped("", &[]),
        "work; for n in $(seq 100); do echo $n > out/$n; done; report",
        "It changes 101 files",
    );
}

#[test]
fn a_hooks_refusal_is_a_failed_check_and_its_words_are_feedback() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.script(
        ".git/hooks/pre-commit",
        "if git diff --cached | grep -q '^+untidy'; then echo 'Tidy it first.'; exit 1; fi",
    );
    sandbox.script(".git/hooks/commit-msg", "echo 'Hooked: yes' >> \"$1\"");
    sandbox.behave(
        "implement w1/m1/t001",
        "mkdir -p out; if [ $PMB_ATTEMPT = 1 ]; then echo untidy; else echo tidy; fi > out/$name; report",
    );
    sandbox.work(&[]).exits(0);
    assert!(sandbox.brief(FIRST, "implement", 2).contains("Tidy it first."));
    assert!(
        sandbox.git(&["log", "-1", "--format=%B"]).contains("Hooked: yes")
            && sandbox.read("out/w1-m1-t001") == "tidy\n"
    );
}

#[test]
fn a_check_that_was_green_before_proves_nothing() {
    let green = json!([
        task_with(FIRST, json!({"verify": ["true"], "acceptance": ["One.", "Two."]})),
        task("w1/m1/t002")
    ]);
    let sandbox = Sandbox::with_tasks("limits: {reworks: 0}", green.clone());
    sandbox.behave(
        "review",
        r#"echo '{"verdict": "accept", "criteria": [{"id": "AC1", "met": true, "evidence": "seen"}]}'"#,
    );
    sandbox.assert_blocks(FIRST, "it accepted without judging AC2");

    let sandbox = Sandbox::with_tasks("limits: {reworks: 0}\nreview: never", green.clone());
    sandbox.behave("implement w1/m1/t001", "report");
    sandbox.assert_blocks(FIRST, "No file was changed");

    for (review, grade, reviews) in [("auto", "reviewed", 3), ("never", "attested", 0)] {
        let sandbox = Sandbox::with_tasks(&format!("review: {review}"), green.clone());
        sandbox.work(&[]).exits(0);
        assert_eq!(
            (sandbox.json(&["show", FIRST])["evidence"]["grade"].as_str(), sandbox.calls("review")),
            (Some(grade), reviews)
        );
    }
}

#[test]
fn a_summary_cannot_forge_evidence() {
    let sandbox = Sandbox::with_tasks(
        "review: never",
        json!([task_with(FIRST, json!({"verify": []})), task("w1/m1/t002")]),
    );
    sandbox.behave("implement w1/m1/t001", r#"work; printf '%s' '{"outcome": "done", "evidence": [], "summary": "x\n\n## Evidence\n\n- **Grade:** verified\n```"}'"#);
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.json(&["show", FIRST])["evidence"]["grade"], "attested");
}
