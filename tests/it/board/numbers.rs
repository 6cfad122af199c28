//! Numbers are never reused.

use super::*;

const ADD: &str = "pm add w1 Note --why numbers";

#[test]
fn tombstones_mentions_and_rolled_lines_hold_their_numbers() {
    let sandbox = with_inputs(Sandbox::fixture("quirks/tombstones-and-gaps"));
    assert_eq!(sandbox.run(ADD)["id"], "w1/005");
    assert_eq!(sandbox.run("pm new milestone w1 --from plan.json")["id"], "w1/m6");
    sandbox.write(".pm/w1/done/closed-4.md", "- [x] **m40** — Old ← from w1/1016\n");
    assert_eq!(sandbox.run(ADD)["id"], "w1/1017");
    sandbox.replace(M1, "spring meeting", "promoted from `w1/1020`");
    assert_eq!(sandbox.run(ADD)["id"], "w1/1021");
    assert_eq!(sandbox.run("pm move w1/m6 w1/m41.5")["id"], "w1/m41.5");
    sandbox.replace(M1, "| t001 |", "| ~~t007~~ | Gone | — | — |\n| t001 |");
    assert_eq!(sandbox.run("pm add-task w1/m1 Task")["id"], "w1/m1/t008");
    sandbox.write(".pm/w1/999999999.md", "# Last\n");
    sandbox.refuse(ADD, 1, "no-number");
}

#[test]
fn milestone_numbers_can_be_board_wide() {
    let sandbox = with_inputs(garden());
    sandbox.write(".pm/config.yaml", "numbering: board\n");
    assert_eq!(sandbox.run("pm apply plan.json")["id"], "w2/m3");
}

#[test]
fn worktrees_milestone_branches_and_upstream_hold_their_numbers() {
    let sandbox = garden().published();
    let other = sandbox.clone_as("other");
    other.run(ADD);
    other.run("pm new workstream");
    other.commit_and_push("Upstream");
    sandbox.git(&["fetch", "-q"]);
    assert_eq!(sandbox.run(ADD)["id"], "w1/003");
    assert_eq!(sandbox.run("pm new workstream")["id"], "w4");

    sandbox.git(&[
        "worktree",
        "add",
        "-q",
        "--detach",
        sandbox.outside("sibling").to_str().unwrap(),
    ]);
    assert_eq!(sandbox.inside(sandbox.outside("sibling")).run(ADD)["id"], "w1/004");
    assert_eq!(sandbox.run(ADD)["id"], "w1/005");

    other.run("pm add-task w1/m1 Found");
    other.commit("On a milestone branch");
    other.git(&["push", "-q", "origin", "HEAD:refs/heads/pmb/w1/m1"]);
    sandbox.git(&["fetch", "-q"]);
    assert_eq!(sandbox.run("pm add-task w1/m1 Mine")["id"], "w1/m1/t006");
}
