use std::process::Stdio;

use pmb::runs::Entry;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::*;
use crate::support::PMB;

fn needs(sandbox: &Sandbox) -> Value {
    let status = sandbox.json(&["status"]);
    status["needs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|need| json!([need["kind"], need["command"]]))
        .collect()
}

/// Commits what `work` does to the branch of w1/m1 under a lease, and goes back to main.
fn on_branch(sandbox: &Sandbox, lease: &str, work: impl FnOnce()) {
    sandbox.git(&["checkout", "-qB", "pmb/w1/m1"]);
    work();
    sandbox.commit(&format!("Work\n\nPmb-Lease: {lease}"));
    sandbox.git(&["checkout", "-q", "main"]);
}

#[test]
fn what_needs_a_person_comes_first_with_its_command() {
    let sandbox = project();
    ["Downloads", "Sharing", "Search"].iter().for_each(|title| _ = add_milestone(&sandbox, title));
    sandbox.ok(&["pm", "add", "w1", "Tidy the logs", "--why", "They are noisy."]);
    finish(&sandbox, "w1/m1");
    ask(&sandbox, "w1/m2/t001", "How many retries?\n\n- three\n- five");
    sandbox.ok(&["pm", "block", "w1/m2/t002", "--reason", "The bucket is missing."]);
    sandbox.ok(&["pm", "set", "w1/m3/t001", "type", "manual"]);
    sandbox.ok(&["pm", "set", "w1/m3/t002", "type", "manual"]);
    sandbox.ok(&["pm", "set", "w1/m4/t001", "type", "dangerous"]);
    sandbox.replace(".pm/w1/m4/t002.md", "status: todo", "status: soon");
    insta::assert_snapshot!(sandbox.with_env("COLUMNS", 90).ok(&["status"]));
    assert_eq!(sandbox.ok(&[]), sandbox.ok(&["pm"]));
}

#[test]
fn it_tells_what_a_run_does_and_what_it_shipped_and_cost() {
    let sandbox = project();
    finish(&sandbox, "w1/m1");
    add_milestone(&sandbox, "Downloads");
    sandbox.commit_and_push("feat(w1/m1): Uploads");
    let log = start_run(&sandbox, "w1/m1");
    start_attempt(&log, "w1/m1/t001", "");
    end_attempt(&log, "w1/m1/t001", Some(1.25));
    log.record(Entry::Shipped {
        milestone: "w1/m1".into(),
        commit: sandbox.git(&["rev-parse", "HEAD"]),
    });
    log.record(Entry::MilestoneTaken { milestone: "w1/m2".into() });
    start_attempt(&log, "w1/m2/t001", "");

    let status = sandbox.json(&["status"]);
    let (run, milestone) = (&status["runs"][0], &status["milestones"][0]);
    assert_eq!(
        json!([run["outcome"], run["cost"], run["shipped"][0]["title"], run["working"][0]["id"]]),
        json!(["running", 1.25, "Uploads", "w1/m2/t001"])
    );
    assert_eq!(json!([milestone["active"], milestone["next"]]), json!([1, null]));
    drop(log);
    let text = sandbox.ok(&["status"]);
    assert!(
        ["killed", "at least $1.25", "pmb loop-worker w1", "next t001"]
            .iter()
            .all(|part| text.contains(part)),
        "{text}"
    );
}

#[test]
fn a_branch_shows_its_lease_its_verified_tasks_and_its_questions() {
    let sandbox = project();
    on_branch(&sandbox, "abcdef123", || {
        done(&sandbox, "w1/m1/t001");
        ask(&sandbox, "w1/m1/t002", "Which port?");
    });
    let status = sandbox.json(&["status"]);
    let (milestone, lease) = (&status["milestones"][0], &status["leases"][0]);
    assert_eq!(
        json!([milestone["done"], milestone["verified"], milestone["blocked"], milestone["next"]]),
        json!([0, 1, 1, null])
    );
    assert_eq!(
        json!([lease["id"], lease["silent"], status["needs"][0]["question"]]),
        json!(["w1/m1", false, "Which port?"])
    );
    assert!(sandbox.ok(&["status"]).contains("held by Tester"));
    super::serve::Server::start(&sandbox)
        .shows("/item/w1/m1/t001", &["not shipped", "I tried it."]);
    super::serve::Server::start(&sandbox).shows("/item/w1/m1", &["critical path: 2 steps"]);

    // In `pr` mode the checkout never sees the question, and the answer is written there all the same.
    sandbox.ok(&["pm", "answer", "w1/m1/t002", "8080"]);
    assert_eq!(needs(&sandbox), json!([]));
}

#[test]
fn an_answer_here_outranks_the_question_that_the_branch_still_has() {
    let sandbox = project();
    ask(&sandbox, "w1/m1/t001", "Which port?");
    sandbox.commit("Ask");
    on_branch(&sandbox, "released", || {});
    assert_eq!(needs(&sandbox)[0][0], "question");
    sandbox.ok(&["pm", "answer", "w1/m1/t001", "8080"]);
    assert_eq!(needs(&sandbox), json!([]));
    assert_eq!(sandbox.json(&["status"])["milestones"][0]["next"]["id"], "w1/m1/t001");
}

#[test]
fn a_silent_lease_and_a_finished_branch_ask_for_a_ship() {
    let sandbox = project();
    let long_ago = sandbox.with_env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z");
    on_branch(&long_ago, "abcdef123", || finish(&sandbox, "w1/m1"));
    assert_eq!(sandbox.json(&["status"])["leases"][0]["silent"], true);
    assert_eq!(needs(&sandbox), json!([["unshipped", "pmb ship w1/m1"]]));
    sandbox.git(&["push", "-q", "origin", "pmb/w1/m1:main"]);
    assert_eq!(needs(&sandbox), json!([["behind", "git pull"]]));
    sandbox.git(&["pull", "-q"]);
    assert_eq!(json!([needs(&sandbox), sandbox.json(&["status"])["leases"]]), json!([[], []]));
}

#[test]
fn it_needs_no_git_no_program_and_writes_nothing() {
    let sandbox = Sandbox::board();
    add_milestone(&sandbox, "Uploads");
    std::fs::remove_dir_all(sandbox.dir.join(".pm/.pmb")).unwrap();
    sandbox.write(".pm/config.yaml", "jbos: 3\n");
    assert_eq!(
        needs(&sandbox.with_env("PATH", "")),
        json!([["broken", "$EDITOR .pm/config.yaml"]])
    );
    assert!(!sandbox.dir.join(".pm/.pmb").exists());
    sandbox.refuses(&["status", "w9"], 2, "not-found");
    sandbox.refuses(&["status", "w1/m1/t001"], 2, "wrong-kind");
}

#[test]
fn a_spoilt_archive_changes_nothing() {
    let sandbox = project();
    finish(&sandbox, "w1/m1");
    add_milestone(&sandbox, "Downloads");
    sandbox.commit_and_push("Ship");
    let before = sandbox.ok(&["status"]);
    sandbox
        .files()
        .keys()
        .filter(|path| path.contains("w1/done/"))
        .for_each(|path| sandbox.write(path, [0xff]));
    assert_eq!(sandbox.ok(&["status"]), before);
}

#[test]
fn it_fits_the_terminal_with_wide_characters_and_obeys_none() {
    let sandbox = project();
    add_milestone(&sandbox, &"看板の計画🚀".repeat(12));
    sandbox.replace(
        ".pm/w1/m2/t001.md",
        "title: Retry",
        "title: \"a\\e[2Jb 再試行する再試行する再試行する\"",
    );
    sandbox.ok(&["pm", "block", "w1/m1/t001", "--reason", &"理由".repeat(90)]);
    for width in [36, 61, 80] {
        let text = sandbox.with_env("COLUMNS", width).ok(&["status"]);
        assert!(
            text.lines().all(|line| line.width() <= width && !line.ends_with(' '))
                && !text.contains('\x1b'),
            "{text}"
        );
    }
    let forced = sandbox.with_env("CLICOLOR_FORCE", 1);
    assert!(
        forced.ok(&["status"]).contains("\x1b[1m") && !forced.ok(&["status"]).contains("\x1b[2J")
    );
    assert!(!forced.with_env("NO_COLOR", 1).ok(&["status"]).contains('\x1b'));
}

#[test]
fn a_huge_board_is_cut_short_and_a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::board();
    for number in 1..=200 {
        sandbox
            .write(format!(".pm/w1/m{number}/t001.md"), "---\ntitle: Wait\nstatus: blocked\n---\n");
        sandbox.write(format!(".pm/w1/{number:03}.md"), "# A note\n");
    }
    let text = sandbox.ok(&["status"]);
    assert!(text.lines().count() < 60 && text.contains("and 188 more"), "{text}");
    assert!(sandbox.ok(&["status", "--all"]).contains("w1/m200/t001"));

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output =
        sandbox.command(PMB, &["status"]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}
