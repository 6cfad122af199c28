//! `pmb resolve` with real git.

use serde_json::json;

use super::{T1, attest, plan, planned};
use crate::support::{Ran, Sandbox, TOOLS};

/// A clone with unpushed commits, which has fetched what another clone pushed meanwhile.
fn diverged(upstream: impl Fn(&Sandbox), local: impl Fn(&Sandbox)) -> Sandbox {
    let project = planned().with_env("GIT_EDITOR", "true");
    let other = project.clone_as("other");
    upstream(&other);
    other.commit_and_push("Upstream");
    local(&project);
    project.commit("Local");
    project.git(&["fetch", "-q"]);
    project
}

fn colliding() -> Sandbox {
    diverged(|clone| _ = plan(clone, "Theirs"), |clone| _ = plan(clone, "Mine"))
}

fn succeeds(project: &Sandbox, args: &[&str]) -> bool {
    Ran::from(project.command(TOOLS.join("git"), args).output().unwrap()).code == 0
}

#[track_caller]
fn conflicts(project: &Sandbox, args: &[&str]) {
    assert!(
        !succeeds(project, args) && !project.git(&["ls-files", "--unmerged"]).is_empty(),
        "{args:?}"
    );
}

fn title(project: &Sandbox, id: &str) -> String {
    project.json(&["show", id])["title"].as_str().unwrap().to_owned()
}

#[track_caller]
fn assert_settled(project: &Sandbox) {
    assert_eq!(project.git(&["status", "--short"]), "");
    project.assert_clean();
}

#[test]
fn upstream_keeps_its_ids_whichever_way_the_sides_meet() {
    let onto_upstream: &[&str] = &["checkout", "-q", "-b", "trunk", "origin/main"];
    let ways: [(&[&str], &[&str], &str); 6] = [
        (&["status"], &["merge", "origin/main"], "git commit"),
        (&["status"], &["pull", "--no-rebase"], "git commit"),
        (&["status"], &["pull", "--rebase"], "git rebase --continue"),
        (&["checkout", "-q", "-b", "feature"], &["rebase", "origin/main"], "git rebase --continue"),
        (onto_upstream, &["merge", "main"], "git commit"),
        (onto_upstream, &["cherry-pick", "main"], "git cherry-pick --continue"),
    ];
    for (first, meet, next) in ways {
        let project = colliding();
        project.git(first);
        conflicts(&project, meet);
        let (head, files) = (project.git(&["rev-parse", "HEAD"]), project.files());
        assert!(
            project.ok(&["resolve", "--dry-run"]).contains("+++ b/.pm/w1/m3/README.md")
                && files == project.files()
        );
        let resolved = project.json(&["resolve"]);
        assert_eq!(resolved["renumbered"], json!([{"from": "w1/m2", "to": "w1/m3"}]), "{meet:?}");
        assert_eq!((&resolved["next"], project.git(&["rev-parse", "HEAD"])), (&json!(next), head));
        assert_eq!(project.json(&["resolve"])["changed"], json!([]));
        project.git(&next.split(' ').skip(1).collect::<Vec<_>>());
        assert_eq!(
            [title(&project, "w1/m2"), title(&project, "w1/m3/t002")],
            ["Theirs", "Mine two"],
            "{meet:?}"
        );
        assert_eq!(project.ok(&["resolve"]), "Nothing to resolve.\n", "{meet:?}");
        assert_settled(&project);
    }
}

#[test]
fn the_upstream_can_be_named() {
    let project = colliding();
    conflicts(&project, &["merge", "origin/main"]);
    project.refuses(&["resolve", "--upstream", "nowhere"], 2, "bad-revision");
    project.ok(&["resolve", "--upstream", "HEAD"]);
    assert_eq!(title(&project, "w1/m2"), "Mine");
}

#[test]
fn later_commits_edit_the_renumbered_item_and_not_upstreams() {
    for meet in [["rebase", "origin/main"], ["cherry-pick", "origin/main..main"]] {
        let project = colliding();
        // Git would apply this one to upstream's task with no conflict.
        project.ok(&["pm", "comment", "w1/m2/t003", "only mine"]);
        project.commit("Comment");
        plan(&project, "Next");
        project.ok(&["pm", "set", "w1/m3/t001", "depends_on", "w1/m2/t001"]);
        project.commit("Plan more");
        attest(&project, "w1/m2/t001");
        project.write("one", "code");
        project.commit("Work");
        if meet[0] == "cherry-pick" {
            project.git(&["checkout", "-q", "-b", "trunk", "origin/main"]);
        }
        conflicts(&project, &meet);
        assert_eq!(project.json(&["resolve"])["later_commits"], 3);
        assert_eq!(project.json(&["resolve"])["changed"], json!([]));
        assert!(
            (0..4).any(|_| succeeds(&project, &[meet[0], "--continue"])
                || project.ok(&["resolve"]).is_empty())
        );

        assert_eq!(project.git(&["diff", "origin/main", "--", ".pm/w1/m2"]), "");
        assert_eq!(
            project.git(&["log", "--format=%s", "origin/main.."]),
            "Work\nPlan more\nComment\nLocal"
        );
        assert_eq!([title(&project, "w1/m3"), title(&project, "w1/m4")], ["Next", "Mine"]);
        assert!(
            project.read(".pm/w1/m4/t003.md").contains("only mine")
                && project.read("one") == "code"
        );
        assert_eq!(project.status_of("w1/m4/t001"), "done");
        assert_eq!(project.json(&["show", "w1/m3/t001"])["depends_on"], json!(["w1/m4/t001"]));
        assert_settled(&project);
    }
}

#[test]
fn other_conflicts_and_uncommitted_edits_are_left_alone() {
    let side = |id: &'static str| {
        move |clone: &Sandbox| {
            attest(clone, id);
            clone.write("code.txt", id);
        }
    };
    let project = diverged(side(T1), side("w1/m1/t002"));
    conflicts(&project, &["merge", "origin/main"]);
    project.replace(".pm/w1/m1/t003.md", "## Objective", "## Aim");
    let code = project.read("code.txt");
    assert_eq!(project.json(&["resolve"])["unmerged"], json!(["code.txt"]));
    assert_eq!(project.git(&["diff", "--name-only", "--diff-filter=U"]), "code.txt");
    assert!(!project.git(&["diff", "--cached", "--name-only"]).contains("t003"));
    assert!(
        project.read("code.txt") == code && project.read(".pm/w1/m1/t003.md").contains("## Aim")
    );
    project.assert_clean();
}

#[test]
fn a_disagreement_stays_a_conflict_until_a_person_chooses() {
    let project = diverged(
        |clone| attest(clone, T1),
        |clone| _ = clone.ok(&["pm", "drop", T1, "--reason", "no"]),
    );
    conflicts(&project, &["merge", "origin/main"]);
    let file = ".pm/w1/m1/done/t001.md";
    for _ in 0..2 {
        let left = project.pmb(&["--json", "resolve"]).exits(1).json()["conflicts"].clone();
        assert_eq!(
            left,
            json!([{"id": T1, "path": file, "reason": "it is done upstream, but dropped locally"}])
        );
    }
    assert!(!succeeds(&project, &["commit"]));
    project.git(&["checkout", "--ours", file]);
    project.ok(&["resolve"]);
    project.git(&["commit"]);
    assert_eq!(project.status_of(T1), "dropped");
    assert_settled(&project);
}

#[test]
fn a_dispute_that_git_did_not_see_is_raised_once() {
    let waits = |id: &'static str, on: &'static str| {
        move |clone: &Sandbox| _ = clone.ok(&["pm", "set", id, "depends_on", on])
    };
    let project = diverged(waits("w1/m1/t002", T1), waits(T1, "w1/m1/t002"));
    for _ in 0..2 {
        conflicts(&project, &["merge", "origin/main"]);
        assert!(project.pmb(&["resolve"]).exits(1).stdout.contains("form a cycle"));
        project.git(&["merge", "--abort"]);
    }
    conflicts(&project, &["merge", "origin/main"]);
    project.pmb(&["resolve"]).exits(1);
    project.git(&["checkout", "HEAD", "--", ".pm/w1/m1/t001.md"]);
    project.ok(&["pm", "set", "w1/m1/t002", "depends_on", "[]"]);
    project.ok(&["resolve"]);
    project.assert_clean();
}

#[test]
fn a_resolution_made_by_hand_is_kept() {
    let side = |estimate: &'static str| {
        move |clone: &Sandbox| {
            clone.ok(&["pm", "set", T1, "estimate", estimate]);
            plan(clone, estimate);
        }
    };
    let project = diverged(side("1h"), side("2h"));
    let file = ".pm/w1/m1/t001.md";
    let by_hand = project.read(file).replace("estimate: 2h", "estimate: 3h");
    conflicts(&project, &["rebase", "origin/main"]);
    project.write(file, &by_hand);
    assert_eq!(project.json(&["resolve"])["kept"], json!([file]));
    project.git(&["rebase", "--continue"]);
    assert_eq!([project.read(file), title(&project, "w1/m3")], [by_hand, "2h".into()]);
    assert_settled(&project);
}

#[test]
fn an_item_renumbered_by_hand_is_not_renumbered_again() {
    let note = |title: &'static str| {
        move |clone: &Sandbox| _ = clone.ok(&["pm", "add", "w1", title, "--why", "so"])
    };
    let project = diverged(note("Theirs"), note("Mine"));
    let mine = project.read(".pm/w1/001.md");
    conflicts(&project, &["merge", "origin/main"]);
    project.write(".pm/w1/007.md", mine);
    project.ok(&["resolve"]);
    assert_eq!(project.ids(&["list", "--kind", "note"]), ["w1/001", "w1/007"]);
    assert_eq!(title(&project, "w1/001"), "Theirs");
}

#[test]
fn a_collision_that_git_thought_clean_is_resolved_afterwards() {
    for meet in [["merge", "origin/main"], ["rebase", "origin/main"], ["pull", "--rebase"]] {
        let project = diverged(
            |clone| _ = clone.ok(&["pm", "add", "w1", "Theirs", "--why", "so"]),
            |clone| {
                clone.ok(&["pm", "add", "w1", "Mine", "--why", "so"]);
                clone.ok(&["pm", "set", T1, "depends_on", "w1/001"]);
                attest(clone, "w1/001");
            },
        );
        project.git(&meet);
        project.pmb(&["check"]).exits(1);
        assert!(project.ok(&["resolve"]).ends_with("Next: git commit\n"));
        project.git(&["commit", "-m", "Resolve"]);
        assert_eq!(
            [title(&project, "w1/001"), title(&project, "w1/002")],
            ["Theirs", "Mine"],
            "{meet:?}"
        );
        assert_eq!(project.json(&["show", T1])["depends_on"], json!(["w1/002"]));
        assert_settled(&project);
    }
}

#[test]
fn a_task_added_to_what_upstream_shipped_reopens_it() {
    let ship = |clone: &Sandbox| {
        ["w1/m1/t001", "w1/m1/t002", "w1/m1/t003"].iter().for_each(|id| attest(clone, id))
    };
    let project = diverged(ship, |clone| _ = clone.ok(&["pm", "add-task", "w1/m1", "Late"]));
    conflicts(&project, &["merge", "origin/main"]);
    assert_eq!(project.json(&["resolve"])["reopened"][0]["id"], "w1/m1/t003");
    project.git(&["commit"]);
    assert_eq!(project.ids(&["next"]), ["w1/m1/t004"]);
    assert_settled(&project);
}

#[test]
fn with_no_merge_in_sight_drift_is_repaired_and_a_stash_conflict_is_refused() {
    let project = planned();
    project.replace(".pm/w1/README.md", "[ ]", "[x]");
    project.commit("Drift");
    assert_eq!(project.json(&["resolve"])["changed"], json!([".pm/w1/README.md"]));
    project.commit("Repair");
    project.ok(&["pm", "set", T1, "estimate", "1h"]);
    project.git(&["stash"]);
    project.ok(&["pm", "set", T1, "estimate", "2h"]);
    project.commit("Estimate");
    conflicts(&project, &["stash", "pop"]);
    project.refuses(&["resolve"], 2, "cannot-resolve");
}
