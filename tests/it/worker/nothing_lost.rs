//! Whatever goes wrong, the work is in a ref or left where it is, and the run says so.

use serde_json::json;

use super::{FIRST, finish, send};
use crate::support::{Ran, Sandbox, TOOLS, eventually};

fn project(config: &str) -> Sandbox {
    Sandbox::in_sequence(config, json!({"scope": []}), &[(".gitignore", "lib/\n")])
}

/// Whether a file in pmb's own folders holds this text.
fn is_on_disk(sandbox: &Sandbox, text: &str) -> bool {
    let files = walkdir::WalkDir::new(sandbox.outside("home/.local/state")).into_iter().flatten();
    files
        .filter_map(|file| std::fs::read_to_string(file.path()).ok())
        .any(|content| content.contains(text))
}

/// Runs the loop, and does something while the agent of the second task works.
fn interfering(sandbox: &Sandbox, meddle: impl FnOnce()) -> Ran {
    sandbox.behave("implement w1/m1/t002", "work; touch \"$here/working\"; await go; report");
    let run = sandbox.start_working("w1", &[]);
    eventually("the second task", || sandbox.outside("working").exists());
    meddle();
    sandbox.signal("go");
    finish(run)
}

#[test]
fn line_endings_that_git_refuses_go_back_to_the_agent() {
    let sandbox = Sandbox::in_sequence(
        "",
        json!({"scope": []}),
        &[(".gitattributes", "* text=auto eol=lf\n")],
    );
    sandbox.git(&["config", "core.safecrlf", "true"]);
    sandbox.behave(
        "implement w1/m1/t001",
        "work; [ $PMB_ATTEMPT = 1 ] && printf 'first\\r\\n' > a.csv || echo second > a.csv; report",
    );
    sandbox.work(&[]).exits(0);
    assert!(sandbox.brief(FIRST, "implement", 2).contains("CRLF would be replaced by LF"));
    assert!(sandbox.a_ref_holds("first"));
}

#[test]
fn work_that_git_cannot_add_is_left_and_then_moved_aside() {
    let sandbox = Sandbox::in_sequence(
        "",
        json!({"scope": []}),
        &[(".gitattributes", "*.bin filter=broken\n")],
    );
    sandbox.git(&["config", "filter.broken.clean", "false"]);
    sandbox.git(&["config", "filter.broken.required", "true"]);
    sandbox.behave("implement w1/m1/t001", "work; echo precious > a.bin; report");
    let error = sandbox.work(&[]).fails(1, "git");
    assert!(error["hint"].as_str().unwrap().starts_with("the work is left in "), "{error}");
    assert_eq!((sandbox.calls("implement"), sandbox.status_of(FIRST).as_str()), (1, "todo"));
    sandbox.behave("implement w1/m1/t001", "work; report");
    assert!(sandbox.work(&[]).exits(0).stdout.contains("is kept in "));
    sandbox.ok(&["clean"]);
    assert!(is_on_disk(&sandbox, "precious"));
}

#[test]
fn a_repository_that_the_agent_staged_counts_as_files() {
    let sandbox = project("");
    let script = "work; { mkdir web; cd web; git init; touch a; git add .; git commit -m x; echo precious > b; cd ..; git add -A; } >&2; report";
    sandbox.behave("implement w1/m1/t001", script);
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.read("web/b"), "precious\n");
}

#[test]
fn what_an_agent_leaves_beside_its_files_is_kept() {
    let sandbox = project("");
    let script = "{ for word in older newer; do echo $word-stash >> README.md; git stash; done
        git switch --detach; echo detached > d; git add d; git commit -m d; git switch -
        git worktree add ../side; echo beside > ../side/b; } >&2; work; report";
    sandbox.behave("implement w1/m1/t001", script);
    sandbox.work(&[]).exits(0);
    sandbox.ok(&["clean"]);
    assert_eq!(
        ["+older-stash", "+newer-stash", "+detached"].map(|text| sandbox.a_ref_holds(text)),
        [true; 3]
    );
    assert!(is_on_disk(&sandbox, "beside"));
}

#[test]
fn a_source_file_that_git_ignores_is_kept_and_doubted() {
    let sandbox = project("");
    sandbox.behave("implement w1/m1/t001", "work; mkdir lib; echo precious > lib/util.js; echo 'require(\"./lib/util\")' > app.js; report");
    assert!(sandbox.work(&[]).exits(0).stdout.contains("git ignores lib/util.js"));
    assert!(sandbox.a_ref_holds("precious"));
    assert_eq!(sandbox.evidence(FIRST)["grade"], "reviewed");
}

#[test]
fn a_file_past_the_limit_is_refused_and_moved_aside() {
    let sandbox = project("limits: {reworks: 0, file_size: 10kB}");
    sandbox.behave("implement w1/m1/t001", "work; yes precious | head -c 10001 > dump; report");
    sandbox.assert_blocks(FIRST, "dump is larger than 10 kB");
    assert_eq!((is_on_disk(&sandbox, "precious"), sandbox.a_ref_holds("precious")), (true, false));
}

#[test]
fn a_rewritten_base_leaves_the_branch() {
    let sandbox = Sandbox::with_tasks(
        "",
        json!([super::task(FIRST), super::task_with("w1/m1/t002", json!({"depends_on": [1]}))]),
    );
    let ran = interfering(&sandbox, || {
        sandbox.git(&["commit", "-q", "--amend", "-m", "Another start"]);
        sandbox.git(&["push", "-qf"]);
    });
    assert!(ran.exits(3).stdout.contains("rewritten"));
    assert_eq!(sandbox.on_remote(&["ls-tree", "--name-only", "pmb/w1/m1:out"]), "w1-m1-t001");
}

#[test]
fn garbage_collection_during_a_run_takes_nothing() {
    let sandbox = project("");
    let collect = format!("git -C {} gc -q --prune=now", sandbox.dir.display());
    sandbox.replace(
        ".pm/config.yaml",
        "agent: test",
        &format!("agent: test\ngates: ['{collect}; git status']"),
    );
    sandbox.commit_and_push("Collect in every gate");
    sandbox.behave("implement", &format!("work; git add -A; {collect}; report"));
    sandbox.work(&[]).exits(0);
    assert_eq!((sandbox.calls("implement"), sandbox.shipped().len()), (2, 1));
}

#[test]
fn a_user_who_works_on_the_milestones_branch_keeps_their_commit_and_their_checkout() {
    let sandbox = project("");
    let ran = interfering(&sandbox, || {
        sandbox.git(&["switch", "-q", "pmb/w1/m1"]);
        sandbox.write("mine.txt", "my fix\n");
        sandbox.commit("My fix");
    });
    assert!(ran.exits(0).stdout.contains("are kept in refs/pmb/saved/w1/m1/"));
    assert_eq!(
        [sandbox.git(&["log", "-1", "--format=%s"]), sandbox.git(&["status", "--porcelain"])],
        ["My fix", ""]
    );
    assert_eq!(sandbox.shipped(), ["w1/m1"]);
}

#[test]
fn a_moved_checkout_finds_its_work_and_its_lease() {
    let sandbox = project("");
    sandbox.behave(
        "implement w1/m1/t001",
        "echo precious > draft; touch \"$here/working\"; await never",
    );
    let run = sandbox.start_working("w1", &[]);
    eventually("the agent", || sandbox.outside("working").exists());
    send(&sandbox, "KILL", run.id());
    finish(run);
    let moved = sandbox.inside(sandbox.outside("moved"));
    std::fs::rename(&sandbox.dir, &moved.dir).unwrap();
    moved.behave("implement w1/m1/t001", "work; report");
    moved.work(&[]).exits(0);
    assert!(moved.a_ref_holds("precious"));
}

#[test]
fn stale_locks_and_read_only_leftovers_wedge_nothing() {
    let sandbox = project(
        "gates: ['mkdir -p lib/mod; [ -e lib/mod/f ] || touch lib/mod/f; chmod a-w lib/mod']",
    );
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(3600);
    for lock in [".git/refs/heads/pmb/w1/m1.lock", ".git/refs/heads/main.lock"] {
        sandbox.write(lock, "");
        std::fs::File::options()
            .write(true)
            .open(sandbox.dir.join(lock))
            .unwrap()
            .set_modified(long_ago)
            .unwrap();
    }
    sandbox.work(&[]).exits(0);
    sandbox.ok(&["clean"]);
    assert_eq!((sandbox.status_of("w1/m1").as_str(), sandbox.workspaces().len()), ("done", 0));
}

/// Has every `stride`th call of git fail, one in each run, until a run makes fewer calls.
fn fail_git_calls(stride: usize) {
    let mut wrong = Vec::new();
    for call in (1..400).step_by(stride) {
        match std::panic::catch_unwind(|| survives_failing(call)) {
            Ok(true) => {}
            Ok(false) => {
                return assert!(call > 60 && wrong.is_empty(), "{wrong:?} of {call} calls");
            }
            Err(_) => wrong.push(call),
        }
    }
    panic!("a run makes too many calls; {wrong:?} went wrong");
}

/// Asserts that nothing is lost or wrongly done if this call fails. False if the run makes fewer.
fn survives_failing(call: usize) -> bool {
    let sandbox = project("gates: ['true']");
    sandbox.script(".git/hooks/pre-commit", "true");
    sandbox.ok(&["pm", "comment", FIRST, "Not committed yet."]);
    // The first attempt is refused, and the second one overwrites it.
    let script = "mkdir -p out; echo \"$PMB_TASK by $$.\" | tee -a \"$here/written\" > \"draft-$name\"; [ $PMB_TASK$PMB_ATTEMPT = w1/m1/t0011 ] || work; report";
    sandbox.behave("implement", script);
    let count = sandbox.outside("git-calls").display().to_string();
    let wrapper = format!(
        "echo >> {count}; [ $(wc -l < {count}) -eq {call} ] && {{ echo 'fatal: it broke' >&2; exit 128; }}; exec {}/git \"$@\"",
        TOOLS.display()
    );
    sandbox.script(sandbox.outside("bin/git"), &wrapper);
    let path = format!("{}:{}", sandbox.outside("bin").display(), TOOLS.display());
    let broken = sandbox.with_env("PATH", path).work(&[]);
    if sandbox.read(&count).lines().count() < call {
        return false;
    }
    let context = format!("git call {call} failed:\n{}", broken.stdout);
    for branch in sandbox.remote_branches() {
        let files = sandbox.on_remote(&["ls-tree", "-r", "--name-only", &branch]);
        for task in
            ["t001", "t002"].into_iter().filter(|task| files.contains(&format!("done/{task}.md")))
        {
            assert!(
                files.contains(&format!("out/w1-m1-{task}")),
                "{task} is done on {branch}; {context}"
            );
        }
    }
    assert!(
        broken.all("blocked").is_empty() && broken.all("rejected").len() <= 1,
        "an agent is blamed; {context}"
    );
    let rerun = sandbox.work(&[]);
    assert_eq!((rerun.code, sandbox.shipped().len()), (0, 1), "{context}{}", rerun.stdout);
    for written in sandbox.read(sandbox.outside("written")).lines() {
        assert!(
            sandbox.a_ref_holds(written) || is_on_disk(&sandbox, written),
            "{written} is lost; {context}"
        );
    }
    true
}

#[test]
fn some_git_calls_fail() {
    fail_git_calls(19);
}

#[test]
#[ignore = "takes minutes; .ci/checks/endurance.sh runs it"]
fn endurance_each_git_call_fails() {
    fail_git_calls(1);
}
