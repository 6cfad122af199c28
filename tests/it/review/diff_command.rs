//! `pmb diff` on real repositories.

use serde_json::{Value, json};

use super::{T1, attest, plan, planned};
use crate::support::{Sandbox, eventually};

fn changes(project: &Sandbox, args: &[&str]) -> Vec<String> {
    let diff = project.json(&[&["diff"], args].concat());
    let said =
        |it: &Value| format!("{} {}", it["id"].as_str().unwrap(), it["change"].as_str().unwrap());
    diff["changes"].as_array().unwrap().iter().map(said).collect()
}

#[track_caller]
fn assert_no_worktree_is_left(project: &Sandbox) {
    assert!(!project.workspaces().iter().any(|name| name.starts_with("recheck")));
    assert_eq!(std::fs::read_dir(project.outside("tmp")).unwrap().count(), 0);
}

#[test]
fn a_shipped_milestone_of_seven_tasks_is_one_line() {
    let project = Sandbox::board();
    let task = |title| json!({"title": title, "verify": ["test -f made"]});
    project.milestone("w1", "Uploads", json!([task("a"), task("b"), task("c")]));
    let project = project.published();
    project.write("made", "");
    for number in 1..=7 {
        project.ok(&["pm", "done", &format!("w1/m1/t00{number}"), "--evidence", "seen"]);
    }
    let wanted = "w1/m1 shipped: 7 tasks, 3 verified, 4 attested — Uploads\n";
    assert_eq!(project.ok(&["diff"]), wanted);
    project.commit("Ship");
    assert_eq!(project.ok(&["diff", "HEAD~1..HEAD"]), wanted);
    assert_eq!(project.ok(&["diff", "HEAD~1", "--format", "markdown"]).lines().count(), 3);
    assert_eq!(changes(&project, &["HEAD~1"]).len(), 8);
}

#[test]
fn revisions_mean_what_they_mean_to_git() {
    let project = planned();
    project.git(&["branch", "side"]);
    project.ok(&["pm", "claim", "w1/m1/t002"]);
    project.commit("On main");
    project.git(&["checkout", "-q", "side"]);
    attest(&project, T1);
    project.commit("On the side");
    project.ok(&["pm", "add", "w1", "Untracked", "--why", "it is new"]);
    assert_eq!(changes(&project, &[]), ["w1/001 created"]);
    assert_eq!(changes(&project, &["HEAD~1"]), ["w1/m1/t001 done", "w1/001 created"]);
    assert_eq!(changes(&project, &["main..side"]), ["w1/m1/t001 done", "w1/m1/t002 unclaimed"]);
    assert_eq!(changes(&project, &["main..."]), ["w1/m1/t001 done"]);
    project.refuses(&["diff", "main..nowhere"], 2, "bad-revision");
    Sandbox::board().refuses(&["diff"], 2, "no-repository");
}

#[test]
fn a_board_below_the_top_is_compared_even_before_the_first_commit() {
    let top = Sandbox::new();
    top.git(&["init", "-q"]);
    top.write("apps/[web]/x", "");
    let project = top.inside("apps/[web]");
    project.ok(&["init"]);
    assert_eq!(changes(&project, &[]), ["w1 created"]);
    project.commit("Start");
    assert_eq!(project.ok(&["diff"]), "The board is unchanged.\n");
}

#[test]
fn plain_diff_runs_nothing_and_exits_0_with_flags_raised() {
    let project = planned();
    project.ok(&[
        "pm",
        "set",
        T1,
        "verify",
        &format!("touch {}", project.outside("ran").display()),
    ]);
    attest(&project, T1);
    let problems = project.json(&["diff"])["problems"].clone();
    assert_eq!((&problems[0]["code"], &problems[0]["id"]), (&json!("weakened"), &json!(T1)));
    assert!(project.ok(&["diff"]).starts_with("! weakened: ") && !project.outside("ran").exists());
}

#[test]
fn verify_runs_at_the_head_commit_and_tells_rechecked_from_recorded() {
    let project = planned();
    let gate = "test -z \"$GH_TOKEN$GITHUB_TOKEN\" && test -e ready && test -e local.env";
    project.write(
        ".pm/config.yaml",
        format!("setup: touch ready\ncopy: local.env\ngates:\n  - '{gate}'\n"),
    );
    project.write(".gitignore", "local.env\n");
    project.write("local.env", "");
    project.commit("Configure");
    ["w1/m1/t001", "w1/m1/t002", "w1/m1/t003"].iter().for_each(|id| attest(&project, id));
    project.write("one", "");
    project.commit("Claim all");
    project.write("two", "only in the checkout");
    let project = project.with_env("GH_TOKEN", "dummy").with_env("GITHUB_TOKEN", "dummy");
    let files = project.files();

    let diff = project.pmb(&["--json", "diff", "HEAD~1..HEAD", "--verify"]).exits(1).json();
    let rechecks: Vec<&Value> =
        diff["changes"].as_array().unwrap().iter().map(|it| &it["recheck"]).collect();
    assert_eq!(json!(rechecks), json!([null, "rechecked", "failed", "recorded"]));
    assert_eq!(diff["problems"].as_array().unwrap().len(), 1, "{diff}");
    assert_eq!(diff["problems"][0]["code"], "recheck-failed");
    let text = project.ok(&["diff", "HEAD~1", "--verify"]);
    assert!(text.contains("Rechecked: w1/m1/t001, w1/m1/t002\n"), "{text}");
    assert!(files == project.files() && project.git(&["status", "--short"]) == "?? two");
    assert_no_worktree_is_left(&project);
}

#[test]
fn a_change_cannot_pass_by_removing_its_check_or_a_gate() {
    let project = planned();
    project.write(".pm/config.yaml", "gates: [test -e linted]\n");
    project.commit("Add a gate");
    project.write(".pm/config.yaml", "gates: []\n");
    project.ok(&["pm", "set", T1, "verify", "true"]);
    project.ok(&["pm", "done", T1]);
    project.commit("Cheat");
    let diff = project.pmb(&["--json", "diff", "HEAD~1..", "--verify"]).exits(1).json();
    let codes: Vec<&Value> =
        diff["problems"].as_array().unwrap().iter().map(|it| &it["code"]).collect();
    assert_eq!(
        json!(codes),
        json!(["recheck-failed", "recheck-failed", "weakened", "gates-changed"])
    );
}

#[test]
fn a_failed_setup_proves_nothing() {
    let project = planned();
    project.write(".pm/config.yaml", "setup: exit 7\n");
    project.write("one", "");
    attest(&project, T1);
    let ran = project.pmb(&["diff", "--verify"]).exits(1);
    assert!(
        ran.stdout.contains("nothing could be rechecked") && !ran.stdout.contains("Rechecked"),
        "{}",
        ran.stdout
    );
    assert_no_worktree_is_left(&project);
}

#[test]
fn an_interrupted_verify_cleans_up() {
    let project = planned();
    let id = format!("{}/t001", plan(&project, "Slow"));
    project.ok(&[
        "pm",
        "set",
        &id,
        "verify",
        &format!("touch {}; sleep 600", project.outside("began").display()),
    ]);
    attest(&project, &id);
    let mut command = project.command(crate::support::PMB, &["diff", "--verify"]);
    let mut child = command.stderr(std::process::Stdio::null()).spawn().unwrap();
    eventually("the check began", || project.outside("began").exists());
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&child),
        rustix::process::Signal::INT,
    )
    .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_no_worktree_is_left(&project);
}
