//! Ordinary carelessness, of agents, checks and people, that must cost nothing and prove nothing.

use serde_json::json;

use super::{FIRST, finish, task};
use crate::support::{Sandbox, eventually};

#[test]
fn a_task_that_the_run_added_can_be_answered() {
    for base_refuses in [false, true] {
        let sandbox = Sandbox::two_tasks("");
        let hook = sandbox.remote().join("hooks/pre-receive");
        sandbox.script(&hook, if base_refuses { "! grep -q refs/heads/main" } else { "true" });
        sandbox.behave("implement w1/m1/t001", r#"work; report done '"new_tasks": ["One more"]'"#);
        sandbox.behave(
            "implement w1/m1/t004",
            "if grep -q 'Go on' \"$brief\"; then work; report; else report needs_decision; fi",
        );
        assert_eq!(sandbox.work(&[]).exits(3).json()["needs"][0]["id"], "w1/m1/t004");
        std::fs::remove_file(hook).unwrap();
        sandbox.ok(&["pm", "answer", "w1/m1/t004", "Go on"]);
        sandbox.work(&[]).exits(0);
        assert_eq!(
            (sandbox.ids(&["list", "w1/m1", "--kind", "task"]).len(), sandbox.calls("implement")),
            (4, 4)
        );
        sandbox.assert_clean();
    }
}

#[test]
fn what_a_check_prints_reaches_the_next_brief_and_no_commit() {
    let sandbox = Sandbox::in_sequence(
        "limits: {reworks: 0}",
        json!({"verify": ["echo $DATABASE; false"]}),
        &[],
    )
    .with_env("DATABASE", "the customer hunter2");
    sandbox.assert_blocks(FIRST, "hunter2");
    sandbox.ok(&["pm", "unblock", FIRST]);
    std::fs::remove_file(sandbox.outside("briefs/w1-m1-t001-implement-1")).unwrap();
    sandbox.work(&[]).exits(3);
    assert!(
        sandbox.brief(FIRST, "implement", 1).contains("hunter2")
            && !sandbox.remote_holds("hunter2")
    );
}

#[test]
fn a_commit_taken_off_the_base_during_a_run_does_not_come_back() {
    let sandbox = Sandbox::in_sequence("", json!({}), &[("private.txt", "oops\n")]);
    sandbox.behave("review w1/m1/t003", "touch \"$here/closing\"; await rewound; verdict accept");
    let run = sandbox.start_working("w1", &[]);
    eventually("the closeout", || sandbox.outside("closing").exists());
    sandbox.on_remote(&["update-ref", "refs/heads/main", "main~"]);
    sandbox.signal("rewound");
    finish(run).exits(3);
    assert_eq!(sandbox.on_remote(&["log", "--format=%s", "main"]), "Start");
}

#[test]
fn the_users_stash_is_out_of_reach() {
    let sandbox = Sandbox::in_sequence("", json!({"scope": []}), &[]);
    sandbox.write("README.md", "private work\n");
    sandbox.git(&["stash", "-q"]);
    let before = sandbox.git(&["stash", "list", "--format=%H %gs"]);
    sandbox.behave(
        "implement w1/m1/t001",
        "work; [ $PMB_ATTEMPT = 1 ] && { git stash; git stash pop; } > /dev/null; report",
    );
    sandbox.work(&[]).exits(0);
    assert!(
        !sandbox.remote_holds("private work")
            && sandbox.git(&["stash", "list", "--format=%H %gs"]) == before
    );
}

#[test]
fn what_an_earlier_check_built_does_not_pass_the_closeout() {
    let verify = json!({"verify": ["mkdir -p dist; cp out/* dist; test -s dist/w1-m1-t001"]});
    let sandbox = Sandbox::in_sequence(
        "jobs: 1\nsetup: [mkdir -p deps; touch deps/x]\ngates: [test -e deps/x]\nlimits: {reworks: 0}",
        verify,
        &[(".gitignore", "dist\ndeps\n")],
    );
    sandbox.behave("implement w1/m1/t002", "work; mv out/w1-m1-t001 out/renamed; report");
    sandbox.assert_blocks("w1/m1/t003", "test -s dist/w1-m1-t001` failed");
}

#[test]
fn a_remembered_pass_makes_no_check_red() {
    let build = "mkdir -p built; touch built/a";
    let sandbox = Sandbox::in_sequence(
        &format!("gates: ['{build}']"),
        json!({"verify": [build, "test -e built/a"]}),
        &[],
    );
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.json(&["show", FIRST])["evidence"]["grade"], "reviewed");
}

#[test]
fn gates_judge_the_commit_and_not_what_a_check_made_of_it() {
    let config =
        "gates: ['test ! -e out/w1-m1-t001 || grep -q new list.txt']\nlimits: {reworks: 0}";
    Sandbox::in_sequence(
        config,
        json!({"verify": ["test -s out/w1-m1-t001 && echo new > list.txt"]}),
        &[("list.txt", "old\n")],
    )
    .assert_blocks(FIRST, "grep -q new list.txt` failed");

    let sandbox = Sandbox::two_tasks("gates: [test ! -d .pm/w1/done]");
    sandbox.work(&[]).fails(3, "commit-refused");
    assert!(sandbox.shipped().is_empty());
}

#[test]
fn files_in_a_nested_repository_are_work_like_any_other() {
    let sandbox = Sandbox::in_sequence("", json!({}), &[]);
    sandbox.behave("implement w1/m1/t001", "work; git init -q out; report");
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.read("out/w1-m1-t001"), "w1/m1/t001\n");
}

#[test]
fn edits_within_a_submodule_are_refused_and_kept() {
    let sandbox = Sandbox::in_sequence("limits: {reworks: 0}", json!({"scope": []}), &[]);
    sandbox.add_submodule("lib");
    sandbox.behave("implement w1/m1/t001", "work; echo edited > lib/lib.txt; report");
    let notices = sandbox.assert_blocks(FIRST, "is a submodule").all("notice");
    let aside = notices
        .iter()
        .find_map(|notice| notice["message"].as_str()?.split_once("within lib is kept in "))
        .unwrap()
        .1;
    assert_eq!(sandbox.read(format!("{aside}/lib.txt")), "edited\n");
}

#[test]
fn separate_tests_resume_after_a_question() {
    let sandbox = Sandbox::in_sequence(
        "",
        json!({"tests": "separate", "verify": ["sh tests/check.sh"], "scope": []}),
        &[],
    );
    let tests = "if grep -q 'Write only the tests' \"$brief\"; then mkdir -p tests; echo 'test -s out/w1-m1-t001' > tests/check.sh; report; exit; fi";
    sandbox.behave(
        "implement w1/m1/t001",
        &format!("{tests}\nwork; if grep -q 'Go on' \"$brief\"; then report; else report needs_decision; fi"),
    );
    sandbox.work(&[]).exits(3);
    sandbox.ok(&["pm", "answer", FIRST, "Go on"]);
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.calls("implement w1/m1/t001"), 3);
}

#[test]
fn hooks_in_an_ignored_folder_run_and_a_refused_subject_costs_nothing() {
    let sandbox =
        Sandbox::in_sequence("limits: {reworks: 0}", json!({}), &[(".gitignore", "/.hooks/\n")]);
    sandbox.git(&["config", "core.hooksPath", ".hooks"]);
    sandbox.script(".hooks/commit-msg", "grep -q TICKET \"$1\"");
    sandbox.refuses(&["loop-worker", "w1"], 2, "cannot-commit");
    assert_eq!(sandbox.calls(""), 0);
    sandbox.script(".hooks/commit-msg", "true");
    sandbox.script(".hooks/pre-commit", "! git diff --cached --name-only | grep ^out/");
    sandbox.assert_blocks(FIRST, "A git hook refused");
}

#[test]
fn attributes_do_not_blind_the_secret_scan() {
    let secret = ["gh", "p_", "u8Jq2Zx7Lm4Vb9Nc3Rt6Yw1Ks5Hd0Fg8Ap2E"].concat();
    let sandbox = Sandbox::in_sequence(
        "limits: {reworks: 0}",
        json!({}),
        &[(".gitattributes", "out/* -diff\n")],
    );
    sandbox.behave("implement w1/m1/t001", &format!("work; echo {secret} >> out/$name; report"));
    sandbox.assert_blocks(FIRST, "looks like a secret");
}

#[test]
fn a_branch_that_an_agent_commits_to_is_its_own_copy() {
    let sandbox = Sandbox::with_tasks("", json!([task(FIRST), task("w1/m1/t002")]));
    sandbox.git(&["branch", "release"]);
    sandbox.behave(
        "implement w1/m1/t001",
        "git checkout -q release; work; git add -A; git commit -qm wip; report",
    );
    sandbox.work(&[]).exits(0);
    assert_eq!(
        (
            sandbox.git(&["log", "--format=%s", "release"]).as_str(),
            sandbox.read("out/w1-m1-t001").as_str()
        ),
        ("Start", "w1/m1/t001\n")
    );
}

#[test]
fn what_a_failed_setup_left_is_setups_own_once_it_passes() {
    let network = Sandbox::new();
    let online = network.outside("online");
    let config = format!(
        "jobs: 1\nsetup: ['mkdir -p deps; touch deps/x; test -e {}']\ngates: [test -e deps/x]",
        online.display()
    );
    let sandbox = Sandbox::in_sequence(&config, json!({}), &[(".gitignore", "deps\n")]);
    sandbox.work(&[]).fails(1, "setup-failed");
    network.signal("online");
    assert_eq!(sandbox.work(&[]).exits(0).json()["agent_runs"], 4);
}
