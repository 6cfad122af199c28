//! Brainstorming with an agent.

use std::fs;

use std::process::{Child, Stdio};

use serde_json::json;

use super::*;
use crate::support::{PMB, eventually};

fn brief(sandbox: &Sandbox, attempt: u32) -> Option<String> {
    fs::read_to_string(sandbox.outside(&format!("brief-{attempt}"))).ok()
}

/// All that git knows of the checkout.
fn git_state(sandbox: &Sandbox) -> [String; 5] {
    [
        "status --porcelain",
        "for-each-ref",
        "worktree list",
        "config --local --list",
        "count-objects",
    ]
    .map(|command| sandbox.git(&command.split(' ').collect::<Vec<_>>()))
}

#[test]
fn an_agent_that_writes_changes_nothing() {
    let sandbox = Sandbox::board();
    let mischief = "set -e; echo $PMB_ROLE $PMB_READ_ONLY $(git log --format=%s) $(cat link) >$OUT/seen
        echo x >new.txt; echo x >code.txt; echo x >link; pmb pm add w1 Sneaked --why so >&2
        git add -A; git commit -qm Sneaked; git branch sneaked; git tag sneaked; git config sneaked.key 1
        echo y >code.txt; git stash -q; ! git push origin HEAD:main 2>/dev/null";
    answering(&sandbox, mischief, &[message(json!([sound("Uploads")]))]);
    sandbox.write("code.txt", "code");
    std::os::unix::fs::symlink(sandbox.dir.join("code.txt"), sandbox.dir.join("link")).unwrap();
    let sandbox = sandbox.published();
    let (state, files) = (git_state(&sandbox), sandbox.files());

    let printed = sandbox.ok(&["brainstorm", "retry", "uploads"]);
    assert_eq!(sandbox.read(sandbox.outside("seen")), "brainstorm 1 Start code\n");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    assert_eq!(git_state(&sandbox), state);
    assert!(sandbox.files() == files && sandbox.workspaces().is_empty());
    assert!(
        printed.ends_with("  pmb pm apply p1\n") && printed.contains("mine, 1 run"),
        "{printed}"
    );
    sandbox.ok(&["pm", "apply", "p1"]);
    assert_has(&sandbox.read(".pm/w1/m1/README.md"), &["> retry uploads"]);
}

#[test]
fn the_agent_sees_the_project_as_it_is_now_with_or_without_commits() {
    for stage in ["no git", "no commit", "committed", "in a subfolder"] {
        let top = Sandbox::new();
        let sandbox = top.inside(if stage == "in a subfolder" { "app" } else { "" });
        sandbox.write("gone.txt", "");
        sandbox.ok(&["init"]);
        if stage != "no git" {
            top.git(&["init", "-q"]);
        }
        if !stage.starts_with("no") {
            top.commit("Start");
        }
        fs::remove_file(sandbox.dir.join("gone.txt")).unwrap();
        [(".gitignore", "secret\n"), ("secret", ""), ("new.txt", "")]
            .iter()
            .for_each(|(path, text)| sandbox.write(path, text));
        sandbox.ok(&["pm", "add", "w1", "Uncommitted", "--why", "so"]);
        answering(
            &sandbox,
            "echo $(ls) $(ls .pm/w1) >$OUT/seen",
            &[message(json!([note("Typo")]))],
        );
        let before = sandbox.files();
        // A temporary folder within the checkout would put the copy there.
        sandbox.with_env("TMPDIR", top.dir.display()).ok(&["brainstorm"]);
        assert_eq!(sandbox.read(sandbox.outside("seen")), "new.txt 001.md README.md\n", "{stage}");
        assert!(sandbox.files() == before, "{stage}");
        assert_eq!(sandbox.json(&["pm", "apply", "p1"])["id"], "w1/002", "{stage}");
    }
}

#[test]
fn a_faulty_answer_goes_back_once_with_the_reasons() {
    let sandbox = Sandbox::repository();
    let overlapping =
        json!([{"title": "A", "scope": ["src/**"]}, {"title": "B", "scope": ["src/a.rs"]}]);
    let faulty = json!([
        with(sound("Vague"), json!({"why_now": ""})),
        with(
            milestone("w1", "Tangled", overlapping),
            json!({"evidence": ["src/made_up.rs:3: slow"]})
        ),
    ]);
    let invented = json!({"request": "words that the user never said"});
    answering(
        &sandbox,
        "",
        &[message(faulty), message(json!([with(sound("Clear"), invented), note("Typo")]))],
    );
    let outcome = sandbox.json(&["brainstorm"]);
    assert_eq!((&outcome["runs"], &outcome["items"][0]["title"]), (&json!(2), &json!("Clear")));
    let reasons = [
        "item 1 (Vague): `why_now` is missing",
        "item 2 (Tangled): tasks 1 and 2",
        "exist: src/made_up.rs",
    ];
    assert_has(
        &brief(&sandbox, 2).unwrap(),
        &[&reasons[..], &["## How to plan", "I read the code."]].concat(),
    );
    assert!(!outcome.to_string().contains("never said"));
}

#[test]
fn an_answer_that_stays_invalid_is_saved_and_its_valid_items_are_usable() {
    let sandbox = Sandbox::repository();
    let answer = message(json!([with(sound("Misspelt"), json!({"verfy": "true"})), sound("Good")]));
    answering(&sandbox, "", &[answer.clone(), answer.clone()]);
    let outcome = sandbox.pmb(&["brainstorm", "--json"]).exits(1).json();
    assert_eq!(outcome["error"]["code"], "bad-answer");
    assert_eq!(outcome["apply"], "pmb pm apply p1 --pick 2");
    assert!(brief(&sandbox, 3).is_none());
    assert_eq!(sandbox.read(outcome["answers"][1].as_str().unwrap()), answer);
    sandbox.refuses(&["pm", "apply", "p1"], 2, "bad-proposal");
    sandbox.ok(&["pm", "apply", "p1", "--pick", "2"]);
    sandbox.replace(outcome["path"].as_str().unwrap(), "verfy", "verify");
    assert_eq!(sandbox.json(&["pm", "apply", "p1"])["created"][0], "w1/m2");
}

#[test]
fn the_first_answer_stands_if_the_second_is_worse() {
    let first = message(json!([sound("Good"), with(sound("Vague"), json!({"why_now": ""}))]));
    for (before, second) in
        [("", "Sorry.".to_owned()), ("[ $PMB_ATTEMPT = 1 ] || exit 9", String::new())]
    {
        let sandbox = Sandbox::board();
        answering(&sandbox, before, &[first.clone(), second]);
        let ran = sandbox.pmb(&["brainstorm"]).exits(1);
        assert_has(&ran.stderr, &["the first answer stands", "error[bad-answer]: item 2 of p1"]);
        assert_has(&ran.stdout, &["pmb pm apply p1 --pick 1"]);
    }
}

#[test]
fn an_answer_that_is_no_proposal_is_kept_too() {
    let sandbox = Sandbox::board();
    answering(&sandbox, "", &["Some ideas.".into(), "Better ideas.".into()]);
    let error = sandbox.refuses(&["brainstorm"], 1, "bad-answer");
    let file = error["hint"]
        .as_str()
        .unwrap()
        .split([' ', ';'])
        .find(|word| word.ends_with(".md"))
        .unwrap();
    assert_eq!(sandbox.read(file), "Better ideas.\n");
}

#[test]
fn a_preset_reports_its_cost_and_a_limit_is_not_retried() {
    let sandbox = Sandbox::board();
    let result = |items| json!({"type": "result", "subtype": "success", "result": message(items), "total_cost_usd": 0.25});
    answering(
        &sandbox,
        "",
        &[result(json!([])).to_string(), result(json!([note("Typo")])).to_string()],
    );
    sandbox.replace(".pm/config.yaml", "{command", "{preset: claude, command");
    assert_has(&sandbox.ok(&["brainstorm"]), &["2 runs", "$0.50"]);
    beside(
        &sandbox,
        "answer-1",
        include_str!("../../../fixtures/agent-lab/streams/claude-usage-limit.jsonl"),
    );
    assert_has(&sandbox.refuses(&["brainstorm"], 4, "usage-limit").to_string(), &["1 run"]);
}

fn stuck(sandbox: &Sandbox) -> Child {
    answering(sandbox, "echo $$ >$OUT/pid.new; mv $OUT/pid.new $OUT/pid; sleep 600", &[]);
    let child = sandbox
        .command(PMB, &["brainstorm"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the agent starts", || sandbox.outside("pid").exists());
    child
}

fn agent_lives(sandbox: &Sandbox) -> bool {
    let pid = sandbox.read(sandbox.outside("pid"));
    let state = sandbox.command("ps", &["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

#[test]
fn ctrl_c_ends_the_agent_and_removes_the_copy() {
    let sandbox = Sandbox::repository();
    let mut child = stuck(&sandbox);
    assert_eq!(sandbox.workspaces().len(), 1);
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&child),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(sandbox.workspaces().is_empty() && !agent_lives(&sandbox));
}

#[test]
fn the_next_run_cleans_up_after_a_kill_but_not_after_a_live_run() {
    let sandbox = Sandbox::repository();
    let mut child = stuck(&sandbox);
    let other = beside(&sandbox, "other.json", message(json!([note("Typo")])));
    sandbox.write(".pm/config.yaml", format!("agents: {{mine: {{command: [cat, {other:?}]}}}}\n"));
    sandbox.ok(&["brainstorm"]);
    assert!(sandbox.workspaces().len() == 1 && agent_lives(&sandbox));
    child.kill().unwrap();
    child.wait().unwrap();
    sandbox.ok(&["brainstorm"]);
    assert!(sandbox.workspaces().is_empty() && !agent_lives(&sandbox));
}

#[test]
fn a_revision_carries_the_proposal_and_both_requests() {
    let sandbox = Sandbox::board();
    answering(&sandbox, "", &[message(json!([sound("Uploads everywhere")]))]);
    sandbox.ok(&["brainstorm", "retry uploads"]);
    answering(&sandbox, "", &[message(json!([sound("Uploads on the web")]))]);
    let outcome = sandbox.json(&["brainstorm", "leave phones out", "--revise", "p1"]);
    assert_has(&brief(&sandbox, 1).unwrap(), &["title: Uploads everywhere", "> leave phones out"]);
    assert_eq!(
        (&outcome["id"], &outcome["request"]),
        (&json!("p2"), &json!("retry uploads\n\nleave phones out"))
    );
}

#[test]
fn the_commands_that_promote_suggests_work() {
    let sandbox = Sandbox::board();
    sandbox.ok(&[
        "pm",
        "add",
        "w1",
        "Retry uploads",
        "--why",
        "two users lost files",
        "--body",
        "Seen on trains.",
    ]);
    answering(&sandbox, "", &[message(json!([sound("Retry uploads")]))]);
    let error = sandbox.refuses(&["pm", "promote", "w1/001"], 2, "usage");
    let commands: Vec<&str> =
        error["hint"].as_str().unwrap().split('`').skip(1).step_by(2).collect();
    let run = |command: &str| {
        crate::support::Ran::from(sandbox.command("sh", &["-c", command]).output().unwrap())
            .exits(0)
    };
    let printed = run(commands[0]).stdout;
    assert_has(&brief(&sandbox, 1).unwrap(), &["Seen on trains.", "takes the place of w1/001"]);
    assert!(
        printed.trim_end().ends_with(commands[1]) && !printed.contains("duplicate"),
        "{printed}"
    );
    run(commands[1]);
    assert_eq!([sandbox.status_of("w1/001"), sandbox.status_of("w1/m1")], ["done", "todo"]);
}

#[test]
fn what_cannot_work_is_refused_before_the_agent_runs() {
    let sandbox = Sandbox::board();
    sandbox.refuses(&["brainstorm"], 2, "no-agent");
    answering(&sandbox, "", &[]);
    for out in ["missing/plan.yaml", ".pm/w1/README.md", "."] {
        sandbox.refuses(&["brainstorm", "--out", out], 2, "usage");
    }
    for args in [&["--for", "w9"][..], &["w1/009"], &["--revise", "p4"]] {
        sandbox.refuses(&[&["brainstorm"], args].concat(), 2, "not-found");
    }
    sandbox.refuses(&["brainstorm", "--count", "0"], 2, "usage");
    assert!(brief(&sandbox, 1).is_none());
}
