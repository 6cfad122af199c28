//! Edits by hand in the user's checkout.

use super::{FIRST, SECOND};
use crate::support::Sandbox;
use crate::worker::finish;

const FILE: &str = ".pm/w1/m1/t002.md";

#[test]
fn an_edit_is_taken_before_shipping_and_other_changes_stay_as_they_were() {
    let sandbox = Sandbox::chain("");
    let run = sandbox.run_lingering(FIRST, &[]);
    sandbox.write(FILE, sandbox.read(FILE) + "\n## Notes\n\nWritten by hand.\n");
    sandbox.write("staged.txt", "mine\n");
    sandbox.git(&["add", "staged.txt"]);
    sandbox.write("README.md", "mine too\n");
    sandbox.signal("go");
    finish(run).exits(0);
    assert!(sandbox.read(".pm/w1/done/m1/done/t002.md").contains("Written by hand."));
    assert_eq!(sandbox.git(&["diff", "--cached", "--name-only"]), "staged.txt");
    assert_eq!(sandbox.git(&["diff", "--name-only"]), "README.md");
    assert!(!sandbox.remote_holds("mine"));
}

#[test]
fn an_edit_that_fails_the_check_holds_the_ship_and_is_named() {
    let sandbox = Sandbox::chain("");
    let run = sandbox.run_lingering(SECOND, &[]);
    let good = sandbox.read(FILE);
    sandbox.write(FILE, good.replace(FIRST, "w1/m1/t077"));
    sandbox.signal("go");
    assert!(finish(run).exits(3).stdout.contains("t077"));
    assert!(sandbox.shipped().is_empty() && sandbox.read(FILE).contains("t077"));
    assert!(!sandbox.advice().is_empty());

    sandbox.write(FILE, good);
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.calls("implement"), 2);
}

#[test]
fn the_files_of_another_branch_are_no_edits() {
    let sandbox = Sandbox::chain("");
    sandbox.git(&["switch", "-qc", "idea"]);
    sandbox.ok(&["pm", "drop", SECOND, "--reason", "only an idea"]);
    sandbox.commit("Try dropping it");
    sandbox.git(&["switch", "-q", "main"]);
    let run = sandbox.run_lingering(FIRST, &[]);
    sandbox.git(&["switch", "-q", "idea"]);
    sandbox.signal("go");
    finish(run).exits(0);
    assert!(sandbox.base_has("out/w1-m1-t002") && !sandbox.remote_holds("only an idea"));
}

#[test]
fn the_configuration_is_committed_only_at_the_start() {
    let sandbox = Sandbox::chain("");
    let add = |line| sandbox.write(".pm/config.yaml", sandbox.read(".pm/config.yaml") + line);
    add("# before the run\n");
    let run = sandbox.run_lingering(FIRST, &[]);
    add("# during the run\n");
    sandbox.signal("go");
    assert!(finish(run).exits(0).stdout.contains("committed your changes to .pm/config.yaml"));
    assert!(sandbox.remote_holds("before the run") && !sandbox.remote_holds("during the run"));
    assert!(sandbox.read(".pm/config.yaml").contains("during the run"));
}

#[test]
fn an_operation_on_another_branch_is_heard_and_leaves_that_branch_clean() {
    let sandbox = Sandbox::chain("");
    let run = sandbox.run_lingering(FIRST, &[]);
    sandbox.git(&["switch", "-qc", "idea"]);
    sandbox.ok(&["pm", "block", FIRST, "--reason", "not today"]);
    finish(run).exits(3);
    assert!(sandbox.remote_holds("not today"));
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_busy_index_does_not_end_the_run() {
    let sandbox = Sandbox::chain("");
    let run = sandbox.run_lingering(FIRST, &[]);
    sandbox.write(".git/index.lock", "");
    sandbox.ok(&["pm", "comment", SECOND, "Said once."]);
    let landed = || sandbox.git(&["for-each-ref", "refs/pmb"]).contains("landed");
    crate::support::eventually("giving up on the index", landed);
    std::fs::remove_file(sandbox.dir.join(".git/index.lock")).unwrap();
    sandbox.signal("go");
    finish(run).exits(0);
    assert_eq!(sandbox.read(".pm/w1/done/m1/done/t002.md").matches("Said once.").count(), 1);
    sandbox.assert_in_step();
}

#[test]
fn a_checkout_with_a_commit_of_its_own_is_told_how_to_catch_up() {
    let sandbox = Sandbox::chain("");
    let run = sandbox.run_lingering(SECOND, &[]);
    sandbox.write("mine.txt", "mine\n");
    sandbox.commit("My own work");
    sandbox.signal("go");
    finish(run).exits(0);
    assert_eq!(sandbox.advice(), ["git pull --rebase"]);
}

#[test]
fn following_the_base_brings_back_no_file_that_was_moved() {
    let sandbox = Sandbox::chain("");
    let other = sandbox.clone_as("other");
    other.ok(&["pm", "comment", FIRST, "Said elsewhere."]);
    other.commit_and_push("Comment");
    sandbox.ok(&["pm", "drop", "w1/m1", "--reason", "unwanted"]);
    sandbox.work(&[]).exits(0);
    assert!(sandbox.read(".pm/w1/done/m1/done/t001.md").contains("Said elsewhere."));
    sandbox.assert_in_step();
}
