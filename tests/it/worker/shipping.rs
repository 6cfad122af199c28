//! From a plan to a commit on the base, and what happens to the user's own work on the way.

use serde_json::json;

use super::{task, task_with};
use crate::support::Sandbox;

const REFUSE_MAIN: &str = "while read old new ref; do [ \"$ref\" = refs/heads/main ] && { echo protected; exit 1; }; done; exit 0";

#[test]
fn the_demo_ships_one_milestone_and_refuses_a_false_done() {
    let sandbox = Sandbox::new();
    std::fs::remove_file(sandbox.outside("home/.gitconfig")).unwrap();
    let said = sandbox.ok(&["demo"]);
    assert!(
        said.contains("scripted") && said.contains("red before") && said.contains("pmb refused it"),
        "{said}"
    );
    let repository = sandbox
        .inside(said.lines().find_map(|line| line.strip_prefix("The repository is at ")).unwrap());
    assert_eq!(
        [repository.status_of("w1/m1"), repository.status_of("w1/m2/t002")],
        ["done", "blocked"]
    );
    assert!(
        repository
            .read(".pm/w1/m2/t003.md")
            .contains("passes with your changes to the tests alone")
    );
    assert_eq!(repository.git(&["show", "origin/main:commands/words.sh"]), "wc -w < \"$1\"");
    repository.assert_clean();
}

#[test]
fn each_milestone_ships_as_one_commit_with_its_code_and_evidence() {
    let sandbox = Sandbox::two_tasks(
        "gates: [test -f README.md]\nclosing: [parity, simplify, coverage, closeout]",
    );
    sandbox.plain_milestone("w1/m2");
    sandbox.commit_and_push("Plan more");
    let ran = sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.shipped(), ["w1/m1", "w1/m2"]);
    assert_eq!(
        sandbox.on_remote(&["log", "--format=%s"]),
        "feat(w1/m2): milestone w1/m2\nfeat(w1/m1): first\nPlan more\nStart"
    );
    assert_eq!(sandbox.remote_branches(), ["main"]);
    assert_eq!(sandbox.git(&["status", "--porcelain", "--branch"]), "## main...origin/main");
    assert_eq!(
        sandbox.git(&["for-each-ref", "--format=%(refname)", "refs/heads", "refs/pmb"]),
        "refs/heads/main"
    );

    let shown = sandbox.json(&["show", "w1/m1/t001"]);
    assert_eq!(shown["commit"], sandbox.git(&["rev-parse", "HEAD~"]));
    let checks = json!([{"command": "test -s out/w1-m1-t001", "gate": false, "red_before": true}, {"command": "test -f README.md", "gate": true, "red_before": null}]);
    assert_eq!(
        (&shown["evidence"]["grade"], &shown["evidence"]["checks"], &shown["stale_evidence"]),
        (&json!("verified"), &checks, &json!(false))
    );
    assert_eq!(sandbox.json(&["show", "w1/m1/t004"])["evidence"]["grade"], "reviewed");
    assert_eq!(sandbox.calls("review w1/m1/t001"), 0);
    let (started, report) = (&ran.events()[0], ran.json());
    assert_eq!(
        (&started["agent"], &started["base"], &started["agent_runs"]),
        (&json!("test"), &json!("origin/main"), &report["agent_runs"])
    );
    assert_eq!((&report["cost"], &report["cost_unknown"]), (&json!(null), &json!(true)));
    sandbox.assert_clean();
    assert_eq!(sandbox.work(&[]).exits(0).json()["agent_runs"], 0);
}

#[test]
fn the_users_own_changes_stay_as_they_are_and_go_into_no_commit() {
    for mode in ["push", "local"] {
        let sandbox = Sandbox::two_tasks("");
        sandbox.write("staged.txt", "private one\n");
        sandbox.git(&["add", "staged.txt"]);
        sandbox.write("staged.txt", "private one\nprivate two\n");
        sandbox.write("README.md", "private three\n");
        sandbox.write("untracked.txt", "private four\n");
        sandbox.write(".pm/w1/dev/scratch.txt", "private five\n");
        let state = || {
            [
                sandbox.git(&["diff", "--cached"]),
                sandbox.git(&["diff"]),
                sandbox.git(&["status", "--porcelain"]),
            ]
        };
        let before = state();
        sandbox.ok(&["pm", "add", "w1", "An uncommitted note", "--why", "to see it go out"]);
        sandbox.work(&["--ship", mode]).exits(0);
        assert_eq!(state(), before);
        assert!(!sandbox.git(&["log", "--all", "--patch"]).contains("private"));
        assert_eq!(
            sandbox.git(&["log", "--format=%s"]),
            "feat(w1/m1): first\nchore(pm): update the board\nStart"
        );
        assert_eq!(sandbox.remote_holds("An uncommitted note"), mode == "push");
        assert_eq!(sandbox.remote_branches(), ["main"]);
    }
}

#[test]
fn a_checkout_that_cannot_follow_is_left_alone() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.write("out/w1-m1-t001", "mine\n");
    sandbox.work(&["--ship", "local"]).fails(3, "checkout-in-the-way");
    let ran = sandbox.work(&[]).exits(0);
    assert!(ran.stdout.contains("your checkout stays behind"));
    assert_eq!(
        (sandbox.read("out/w1-m1-t001").as_str(), sandbox.shipped(), sandbox.calls("implement")),
        ("mine\n", vec!["w1/m1".to_owned()], 2)
    );
}

#[test]
fn without_a_remote_a_new_board_ships_locally() {
    let sandbox = Sandbox::new();
    sandbox.git(&["init", "-q"]);
    sandbox.commit("Start");
    sandbox.ok(&["init"]);
    let sandbox = sandbox.staffed("");
    sandbox.plain_milestone("w1/m1");
    sandbox.work(&[]).exits(0);
    assert_eq!(
        (sandbox.status_of("w1/m1").as_str(), sandbox.git(&["status", "--porcelain"]).as_str()),
        ("done", "")
    );
}

#[test]
fn a_refused_push_keeps_the_work_and_the_next_run_ships_it_first() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.plain_milestone("w1/m2");
    sandbox.commit_and_push("Plan more");
    let hook = sandbox.remote().join("hooks/pre-receive");
    sandbox.script(&hook, REFUSE_MAIN);
    let error = sandbox.work(&["--only", "w1/m2"]).fails(3, "push-refused");
    assert!(
        error["hint"].as_str().unwrap().contains("pmb ship w1/m2 --ship pr")
            && error["message"].as_str().unwrap().contains("protected")
    );
    assert_eq!(
        (sandbox.remote_branches(), sandbox.status_of("w1/m2")),
        (vec!["main".to_owned(), "pmb/w1/m2".to_owned()], "done".to_owned())
    );
    std::fs::remove_file(hook).unwrap();
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.shipped(), ["w1/m2", "w1/m1"]);
    assert_eq!((sandbox.calls("implement w1/m2"), sandbox.calls("review w1/m2")), (2, 2));
}

#[test]
fn shipped_is_what_the_remote_holds_whatever_git_push_said() {
    let sandbox = Sandbox::two_tasks("");
    let start = sandbox.git(&["rev-parse", "HEAD"]);
    sandbox.script(
        sandbox.remote().join("hooks/post-receive"),
        &format!("git update-ref refs/heads/main {start}"),
    );
    let ran = sandbox.work(&[]);
    assert!(ran.code != 0 && ran.all("shipped").is_empty(), "{}", ran.stdout);
    std::fs::remove_file(sandbox.remote().join("hooks/post-receive")).unwrap();
    sandbox.work(&[]).exits(0);
    assert_eq!((sandbox.shipped().len(), sandbox.calls("implement")), (1, 2));
}

fn closed_by_hand(code_apart: bool) -> Sandbox {
    let sandbox = Sandbox::two_tasks("");
    sandbox.plain_milestone("w1/m2");
    sandbox.commit_and_push("Plan more");
    for id in ["w1/m2/t001", "w1/m2/t002"] {
        sandbox.write(format!("out/{}", id.replace('/', "-")), "by hand\n");
    }
    if code_apart {
        sandbox.commit("Write the code");
    }
    for id in ["w1/m2/t001", "w1/m2/t002", "w1/m2/t003"] {
        sandbox.ok(&["pm", "done", id, "--evidence", "by hand"]);
    }
    sandbox
}

#[test]
fn a_milestone_closed_by_hand_ships_before_anything_is_selected() {
    let sandbox = closed_by_hand(false);
    sandbox.refuses(&["loop-worker", "w1"], 3, "uncommitted-done");
    sandbox.commit("Finish m2");
    let ran = sandbox.work(&[]).exits(0);
    assert_eq!(
        ran.all("shipped").iter().map(|event| event["id"].as_str().unwrap()).collect::<Vec<_>>(),
        ["w1/m2", "w1/m1"]
    );
    assert_eq!(sandbox.on_remote(&["log", "-2", "--format=%s"]), "feat(w1/m1): first\nFinish m2");
    assert_eq!(sandbox.calls("implement w1/m2"), 0);
}

#[test]
fn other_unpushed_code_goes_out_only_when_ship_names_its_milestone() {
    let sandbox = closed_by_hand(true);
    sandbox.commit("Close m2");
    sandbox.write("later.txt", "not for the remote\n");
    sandbox.commit("Later work");
    let error = sandbox.refuses(&["loop-worker", "w1"], 3, "unpushed-commits");
    assert!(error["hint"].as_str().unwrap().contains("pmb ship w1/m2"));
    assert!(!sandbox.remote_holds("by hand"));
    sandbox.ok(&["ship", "w1/m2"]);
    assert!(sandbox.remote_holds("by hand") && !sandbox.remote_holds("not for the remote"));
    assert_eq!(sandbox.calls(""), 0);
}

#[test]
fn a_milestone_closed_by_hand_is_checked_before_it_ships() {
    let sandbox = closed_by_hand(false);
    std::fs::remove_file(sandbox.dir.join("out/w1-m2-t001")).unwrap();
    sandbox.commit("Finish m2, but forget a file");
    sandbox.refuses(&["loop-worker", "w1"], 1, "check-failed");
    assert!(!sandbox.remote_holds("by hand"));
}

#[test]
fn ship_starts_no_task() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.refuses(&["ship", "w1/m1"], 1, "open-tasks");
    sandbox.work(&["--only", "w1/m1/t001", "w1/m1/t002"]).exits(0);
    assert!(sandbox.shipped().is_empty());
    sandbox.ok(&["ship", "w1/m1"]);
    sandbox.ok(&["ship", "w1/m1"]);
    assert_eq!((sandbox.shipped().len(), sandbox.calls("implement")), (1, 2));
}

#[test]
fn preflight_refuses_before_anything_is_spent() {
    let refuses = |prepare: &dyn Fn(&Sandbox), config: &str, exit, code| {
        let sandbox = Sandbox::two_tasks(config);
        prepare(&sandbox);
        let error = sandbox.refuses(&["loop-worker", "w1"], exit, code);
        assert_eq!((sandbox.calls(""), sandbox.remote_branches()), (0, vec!["main".to_owned()]));
        error
    };
    refuses(&|_| {}, "gates: ['false']", 1, "gates-red");
    refuses(&|_| {}, "base: trunk", 2, "wrong-base");
    refuses(&|_| {}, "reviewer: nobody", 2, "unknown-agent");
    refuses(&|_| {}, "setup: ['false']", 1, "setup-failed");
    refuses(&|sandbox| drop(sandbox.git(&["switch", "-q", "--detach"])), "", 2, "no-base");
    refuses(&|sandbox| drop(sandbox.git(&["switch", "-qc", "unpublished"])), "", 2, "no-upstream");
    refuses(
        &|sandbox| drop(sandbox.git(&["config", "commit.gpgsign", "true"])),
        "",
        2,
        "cannot-commit",
    );
    refuses(
        &|sandbox| sandbox.script(sandbox.remote().join("hooks/pre-receive"), "exit 1"),
        "",
        3,
        "push-refused",
    );
    let error = refuses(&|sandbox| sandbox.write(".pm/config.yaml", ""), "", 2, "no-agent");
    assert!(error["hint"].as_str().unwrap().contains("install"), "{error}");
}

#[test]
fn a_dry_run_shows_order_agents_and_commands_and_does_nothing() {
    let scripted = task_with("w1/m1/t003", json!({"run": "./codemod.sh", "depends_on": [1]}));
    let sandbox = Sandbox::with_tasks(
        "gates: [make test]",
        json!([task("w1/m1/t001"), task("w1/m1/t002"), scripted]),
    );
    let (files, refs) = (sandbox.files(), sandbox.git(&["for-each-ref"]));
    insta::assert_snapshot!(sandbox.ok(&["loop-worker", "w1", "--dry-run"]), @r"
    Would push to origin/main, with about 4 agent runs and up to 3 tasks at a time.
    reviewer  test
    gate      make test

    w1/m1  First
      w1/m1/t001  Write out/w1-m1-t001  (test)
          verify  test -s out/w1-m1-t001
      w1/m1/t002  Write out/w1-m1-t002  (test, beside t001)
          verify  test -s out/w1-m1-t002
      w1/m1/t003  Write out/w1-m1-t003  (script, beside t002)
          run     ./codemod.sh
          verify  test -s out/w1-m1-t003
    ");
    assert!(
        sandbox.files() == files
            && sandbox.git(&["for-each-ref"]) == refs
            && sandbox.calls("") == 0
    );
}

#[test]
fn a_brief_stands_alone() {
    let sandbox = Sandbox::board().staffed("gates: ['true']\nprotect: [golden/**]");
    for (file, text) in [
        ("AGENTS.md", "Top rule."),
        ("out/CLAUDE.md", "Nested rule."),
        ("other/AGENTS.md", "Unrelated rule."),
        (".pm/DO_NOT_DO.md", "- No telemetry."),
    ] {
        sandbox.write(file, text);
    }
    let mut plan = crate::support::milestone(
        "w1",
        "First",
        json!([
            task("w1/m1/t001"),
            task_with("w1/m1/t002", json!({"depends_on": [1], "scope": ["out/**"]}))
        ]),
    );
    plan["request"] = json!("Please do it *my* way.");
    sandbox.write(sandbox.outside("plan.json"), plan.to_string());
    sandbox.ok(&["pm", "apply", sandbox.outside("plan.json").to_str().unwrap()]);
    sandbox.ok(&["pm", "comment", "w1/m1/t002", "Mind the gap."]);
    let sandbox = sandbox.published();
    let printed = sandbox.ok(&["brief", "w1/m1/t002"]);
    sandbox.work(&[]).exits(0);
    let sent = sandbox.brief("w1/m1/t002", "implement", 1);
    let parts = [
        "First works.",
        "Please do it *my* way.",
        "- AC1: The file is there.",
        "`test -s out/w1-m1-t002`",
        "`out/**`",
        "`golden/**`",
        "Mind the gap.",
        "No telemetry.",
        "Top rule.",
        "Nested rule.",
        " Start",
        "needs_decision",
        "45m",
    ];
    for part in parts {
        assert!(printed.contains(part) && sent.contains(part), "no {part:?} in:\n{sent}");
    }
    assert!(
        sent.contains("Worked on w1/m1/t001.")
            && sent.contains("It changed: out/w1-m1-t001")
            && !sent.contains("Unrelated rule."),
        "{sent}"
    );
}

#[test]
fn work_begun_on_another_base_does_not_bring_that_base_along() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.git(&["switch", "-qc", "experiment"]);
    sandbox.write("experiment.txt", "not for main\n");
    sandbox.commit("Experiment");
    sandbox.work(&["--ship", "local", "--only", "w1/m1/t001"]).exits(0);
    sandbox.git(&["switch", "-q", "main"]);
    let need = sandbox.work(&[]).exits(3).json()["needs"][0].clone();
    assert!(need["why"].as_str().unwrap().contains("was begun on another base"), "{need}");
    assert!(!sandbox.remote_holds("not for main") && sandbox.calls("implement") == 1);
}

#[test]
fn a_board_that_git_ignores_is_refused() {
    let sandbox = Sandbox::board().staffed("");
    sandbox.write(".gitignore", ".pm\n");
    sandbox.plain_milestone("w1/m1");
    sandbox.published().refuses(&["loop-worker", "w1"], 2, "board-ignored");
}

/// Adds a remote `fork` that is a copy of `origin`, and returns it.
pub fn add_fork(sandbox: &Sandbox) -> Sandbox {
    let (origin, fork) = (sandbox.remote(), sandbox.outside("fork.git"));
    sandbox.git(&["clone", "-q", "--bare", origin.to_str().unwrap(), fork.to_str().unwrap()]);
    sandbox.git(&["remote", "add", "fork", fork.to_str().unwrap()]);
    sandbox.inside(fork)
}

#[test]
fn in_a_fork_it_ships_where_git_pushes() {
    for key in ["remote.pushDefault", "branch.main.pushRemote"] {
        let sandbox = Sandbox::two_tasks("");
        let (fork, before) = (add_fork(&sandbox), sandbox.on_remote(&["show-ref"]));
        sandbox.git(&["config", key, "fork"]);
        sandbox.work(&[]).exits(0);
        assert_eq!(fork.git(&["show", "main:out/w1-m1-t001"]), "w1/m1/t001");
        assert_eq!(sandbox.on_remote(&["show-ref"]), before);
        assert_eq!(sandbox.json(&["status"])["needs"], json!([]));
    }
}

#[test]
fn a_branch_that_follows_another_name_ships_only_once_the_target_is_named() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.git(&["switch", "-qc", "try", "origin/main"]);
    let before = sandbox.on_remote(&["show-ref"]);
    for (rule, code) in
        [("simple", "unclear-target"), ("nothing", "unclear-target"), ("current", "no-upstream")]
    {
        sandbox.git(&["config", "push.default", rule]);
        sandbox.work(&[]).fails(2, code);
        assert_eq!((sandbox.on_remote(&["show-ref"]), sandbox.calls("")), (before.clone(), 0));
    }
    sandbox.git(&["config", "push.default", "upstream"]);
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.shipped(), ["w1/m1"]);
}

#[test]
fn a_checkout_that_is_behind_ships_as_the_base_says() {
    let sandbox = Sandbox::two_tasks("");
    let other = sandbox.clone_as("other");
    other.write(".pm/config.yaml", other.read(".pm/config.yaml") + "ship: hold\n");
    other.commit_and_push("Hold what is finished");
    sandbox.work(&[]).exits(3);
    assert!(sandbox.shipped().is_empty());
}
