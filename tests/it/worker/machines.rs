//! Many clones on one remote, and a base that moves during a run.

use serde_json::json;

use super::{finish, send, task, task_with};
use crate::support::{Ran, Sandbox, eventually};

#[test]
fn four_clones_racing_on_one_workstream_do_each_task_once() {
    let sandbox = Sandbox::two_tasks("review: never\nlimits: {lease: 20s}");
    ["w1/m2", "w1/m3", "w1/m4"].iter().for_each(|id| sandbox.plain_milestone(id));
    sandbox.commit_and_push("Plan more");
    let clones = ["a", "b", "c", "d"].map(|name| sandbox.clone_as(name));
    let loops: Vec<_> = clones
        .iter()
        .enumerate()
        .map(|(n, clone)| {
            clone.start_working("w1", &[if n < 2 { "--wait" } else { "--keep-going" }])
        })
        .collect();
    for ran in loops.into_iter().map(finish) {
        assert!(ran.code == 0 || ran.json()["error"]["code"] == "lease-held", "{}", ran.stdout);
    }
    let mut shipped = sandbox.shipped();
    shipped.sort();
    assert_eq!(
        (shipped, sandbox.calls("implement"), sandbox.remote_branches().len()),
        (["w1/m1", "w1/m2", "w1/m3", "w1/m4"].map(String::from).into(), 8, 1)
    );
}

#[test]
fn a_silent_owner_is_replaced_and_can_then_neither_ship_nor_delete() {
    let sandbox = Sandbox::with_tasks(
        "review: never\nlimits: {lease: 1s}",
        json!([task("w1/m1/t001"), task_with("w1/m1/t002", json!({"depends_on": [1]}))]),
    );
    let successor = sandbox.clone_as("successor").with_env("WHO", "new");
    sandbox.behave(
        "implement w1/m1/t002",
        "touch \"$here/started-$WHO\"; await go-$WHO; mkdir -p out; echo $WHO > out/$name; report",
    );
    let old = sandbox.with_env("WHO", "old").start_working("w1", &[]);
    eventually("the old owner is on the second task", || sandbox.outside("started-old").exists());
    send(&sandbox, "STOP", old.id());
    let new = successor.start_working("w1", &["--wait"]);
    eventually("the successor has taken over", || sandbox.outside("started-new").exists());
    assert!(successor.ok(&["status"]).contains("w1/m1"));

    sandbox.signal("go-old");
    send(&sandbox, "CONT", old.id());
    finish(old).fails(4, "lease-lost");
    assert!(sandbox.shipped().is_empty() && sandbox.remote_branches() == ["main", "pmb/w1/m1"]);
    sandbox.signal("go-new");
    finish(new).exits(0);
    assert_eq!(
        (
            successor.read("out/w1-m1-t002").as_str(),
            sandbox.calls("implement w1/m1/t001"),
            sandbox.shipped().len()
        ),
        ("new\n", 1, 1)
    );
    sandbox.work(&[]).exits(0);
    assert_eq!((sandbox.read("out/w1-m1-t002").as_str(), sandbox.shipped().len()), ("new\n", 1));
}

#[test]
fn a_live_lease_is_renewed_shown_and_respected() {
    let sandbox = Sandbox::two_tasks("limits: {lease: 9s}");
    let other = sandbox.clone_as("other");
    sandbox.behave("implement", "await go; work; report");
    let owner = sandbox.start_working("w1", &[]);
    eventually("a renewal", || sandbox.remote_holds("chore(pm): renew w1/m1"));
    let error = other.refuses(&["loop-worker", "w1"], 4, "lease-held");
    assert!(
        error["message"].as_str().unwrap().contains("Tester")
            && other.ok(&["status"]).contains("Tester")
    );
    sandbox.signal("go");
    finish(owner).exits(0);
}

#[test]
fn eight_clones_on_eight_workstreams_ship_forty_milestones() {
    let sandbox = Sandbox::board().staffed("review: never\njobs: 1");
    (2..=8).for_each(|_| drop(sandbox.ok(&["pm", "new", "workstream"])));
    let plan = (1..=8).flat_map(|w| {
        (1..=5).map(move |m| {
            crate::support::milestone(
                &format!("w{w}"),
                &format!("Milestone {m}"),
                json!([task(&format!("w{w}/m{m}/t001")), task(&format!("w{w}/m{m}/t002"))]),
            )
        })
    });
    sandbox.write(
        sandbox.outside("plan.json"),
        json!({"items": plan.collect::<Vec<_>>()}).to_string(),
    );
    sandbox.ok(&["pm", "apply", sandbox.outside("plan.json").to_str().unwrap()]);
    let sandbox = sandbox.published();
    let clones: Vec<_> = (1..=8).map(|w| sandbox.clone_as(&format!("clone{w}"))).collect();
    std::thread::scope(|scope| {
        for (w, clone) in (1..).zip(&clones) {
            scope.spawn(move || clone.pmb(&["loop-worker", &format!("w{w}")]).exits(0));
        }
    });
    sandbox.git(&["pull", "-q"]);
    assert_eq!(
        (
            sandbox.shipped().len(),
            sandbox.calls("implement"),
            sandbox.ids(&["list", "--kind", "milestone"]).len()
        ),
        (40, 80, 0)
    );
    assert_eq!(std::fs::read_dir(sandbox.dir.join("out")).unwrap().count(), 80);
    sandbox.assert_clean();
}

/// Another clone changes the base while the closeout is under review, when every task is done.
fn with_change_during_the_run(sandbox: &Sandbox, change: impl FnOnce(&Sandbox)) -> Ran {
    sandbox.behave("review w1/m1/t003", "touch \"$here/closing\"; await changed; verdict accept");
    let (other, run) = (sandbox.clone_as("other"), sandbox.start_working("w1", &[]));
    eventually("the closeout", || sandbox.outside("closing").exists());
    change(&other);
    other.commit_and_push("Change the base");
    sandbox.signal("changed");
    finish(run)
}

#[test]
fn a_task_added_on_the_base_reopens_the_milestone() {
    let sandbox = Sandbox::two_tasks("");
    with_change_during_the_run(&sandbox, |other| {
        drop(other.ok(&[
            "pm",
            "add-task",
            "w1/m1",
            "One more",
            "--verify",
            "test -s out/w1-m1-t004",
        ]))
    })
    .exits(0);
    assert_eq!(
        (
            sandbox.shipped().len(),
            sandbox.status_of("w1/m1/t004").as_str(),
            sandbox.calls("implement")
        ),
        (1, "done", 3)
    );
    sandbox.assert_clean();
}

#[test]
fn a_criterion_changed_on_the_base_reopens_its_task() {
    let sandbox = Sandbox::two_tasks("");
    with_change_during_the_run(&sandbox, |other| {
        other.replace(".pm/w1/m1/t001.md", "The file is there.", "The file is there twice.")
    })
    .exits(0);
    assert_eq!(
        (sandbox.calls("implement w1/m1/t001"), sandbox.calls("implement w1/m1/t002")),
        (2, 1)
    );
    let shown = sandbox.json(&["show", "w1/m1/t001"]);
    assert_eq!(
        (&shown["criteria"][0]["text"], &shown["stale_evidence"]),
        (&json!("The file is there twice."), &json!(false))
    );
    sandbox.assert_clean();
}

#[test]
fn a_drop_or_a_block_on_the_base_stops_the_ship() {
    for (verb, id) in
        [("drop", "w1/m1"), ("block", "w1/m1"), ("drop", "w1/m1/t001"), ("block", "w1/m1/t001")]
    {
        let sandbox = Sandbox::two_tasks("");
        let ran = with_change_during_the_run(&sandbox, |other| {
            drop(other.ok(&["pm", verb, id, "--reason", "plans changed"]))
        })
        .exits(3);
        assert!(
            ran.json()["needs"][0]["why"].as_str().unwrap().starts_with("was not shipped"),
            "{}",
            ran.stdout
        );
        assert!(
            sandbox.shipped().is_empty()
                && sandbox.on_remote(&["show", "pmb/w1/m1:out/w1-m1-t001"]) == "w1/m1/t001"
        );
    }
}

#[test]
fn code_that_reached_the_base_is_checked_with_the_milestone() {
    let sandbox = Sandbox::two_tasks(
        "gates: ['test ! -e poison || test ! -e out/w1-m1-t001']\nlimits: {reworks: 0}",
    );
    with_change_during_the_run(&sandbox, |other| other.write("poison", "")).exits(3);
    assert_eq!((sandbox.shipped().len(), sandbox.status_of("w1/m1/t003").as_str()), (0, "blocked"));
}

#[test]
fn a_conflict_with_the_base_goes_back_to_the_task_that_made_it() {
    let sandbox = Sandbox::two_tasks("");
    with_change_during_the_run(&sandbox, |other| other.write("out/w1-m1-t001", "theirs\n"))
        .exits(0);
    assert_eq!(
        (sandbox.read("out/w1-m1-t001").as_str(), sandbox.calls("implement w1/m1/t002")),
        ("theirs\nw1/m1/t001\n", 1)
    );
}

#[test]
fn a_conflict_at_integration_is_rework_and_a_repeated_one_blocks() {
    // The other task's block brings the base in while the first is still at work.
    let sandbox = Sandbox::with_tasks(
        "",
        json!([task("w1/m1/t001"), task("w1/m1/t002"), task("w1/m1/t003")]),
    );
    let other = sandbox.clone_as("other");
    sandbox.behave("implement w1/m1/t001", "grep -q '<<<<<<<' out/$name && touch \"$here/saw-markers\"; await merged-$PMB_ATTEMPT; mkdir -p out; echo mine $PMB_ATTEMPT > out/$name; report");
    ["t002", "t003"].iter().for_each(|name| {
        sandbox.behave(&format!("implement w1/m1/{name}"), "await $name; report blocked")
    });
    let run = sandbox.start_working("w1", &[]);
    for (attempt, name) in [(1, "t002"), (2, "t003")] {
        eventually("the attempt", || {
            sandbox.calls(&format!("implement w1/m1/t001 {attempt}")) == 1
        });
        other.git(&["pull", "-q"]);
        other.write("out/w1-m1-t001", format!("theirs {attempt}\n"));
        other.commit_and_push("Get in the way");
        sandbox.signal(&format!("w1-m1-{name}"));
        eventually("the merge", || {
            sandbox
                .on_remote(&["log", "--format=%s", "pmb/w1/m1"])
                .matches("bring origin/main")
                .count()
                == attempt
        });
        sandbox.signal(&format!("merged-{attempt}"));
    }
    finish(run).exits(3);
    assert!(
        sandbox.outside("saw-markers").exists()
            && sandbox.read(".pm/w1/m1/t001.md").contains("Split it differently")
    );
}

#[test]
fn board_edits_meet_those_of_another_clone_and_the_later_is_renumbered() {
    let sandbox = Sandbox::two_tasks("");
    let other = sandbox.clone_as("other");
    other.ok(&["pm", "add", "w1", "Theirs", "--why", "first"]);
    other.commit_and_push("Add a note");
    sandbox.ok(&["pm", "add", "w1", "Ours", "--why", "second"]);
    sandbox.work(&[]).exits(0);
    assert_eq!(
        ["w1/001", "w1/002"].map(|id| sandbox.json(&["show", id])["title"].clone()),
        ["Theirs", "Ours"]
    );
    assert_eq!(sandbox.git(&["status", "--porcelain", "--branch"]), "## main...origin/main");
}
