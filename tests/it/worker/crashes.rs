//! A loop that is interrupted, aborted or killed. A plain rerun always finishes.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Instant;

use serde_json::json;

use super::{finish, is_alive, send, task, task_with};
use crate::support::{PMB, Sandbox, eventually};

#[test]
fn ctrl_c_saves_the_work_in_hand_and_ends_the_agent() {
    let sandbox = Sandbox::two_tasks("jobs: 1");
    sandbox.behave("implement w1/m1/t002", "work; [ -e \"$here/pid\" ] || { echo $$ > \"$here/pid.new\"; mv \"$here/pid.new\" \"$here/pid\"; sleep 600; }; report");
    let run = sandbox.start_working("w1", &[]);
    eventually("the agent is at work", || sandbox.outside("pid").exists());
    send(&sandbox, "INT", run.id());
    finish(run).fails(130, "interrupted");
    assert!(!is_alive(&sandbox, &sandbox.read(sandbox.outside("pid"))));
    assert!(
        sandbox
            .on_remote(&["log", "-1", "--format=%B", "pmb/w1/m1"])
            .contains("Pmb-Lease: released")
    );
    sandbox.work(&[]).exits(0);
    assert_eq!(
        (sandbox.read("out/w1-m1-t002").lines().count(), sandbox.calls("implement w1/m1/t001")),
        (2, 1)
    );
}

#[test]
fn after_a_kill_the_next_run_ends_the_orphan_and_saves_its_work() {
    let sandbox = Sandbox::two_tasks("jobs: 1");
    let first_time = "mkdir -p out; echo half done > out/$name; echo $$ > \"$here/pid.new\"; mv \"$here/pid.new\" \"$here/pid\"; sleep 600";
    sandbox.behave(
        "implement w1/m1/t002",
        &format!("[ -e \"$here/pid\" ] || {{ {first_time}; }}; work; report"),
    );
    let mut run = sandbox.start_working("w1", &[]);
    eventually("the agent is at work", || sandbox.outside("pid").exists());
    run.kill().unwrap();
    run.wait().unwrap();
    let orphan = sandbox.read(sandbox.outside("pid"));
    assert!(is_alive(&sandbox, &orphan));
    sandbox.work(&[]).exits(0);
    assert!(
        !is_alive(&sandbox, &orphan)
            && sandbox.git(&["log", "--patch", "--glob=refs/pmb/saved"]).contains("+half done")
    );
    assert_eq!(
        (sandbox.read("out/w1-m1-t002").as_str(), sandbox.calls("implement w1/m1/t001")),
        ("w1/m1/t002\n", 1)
    );
}

/// Two milestones, one of them uncommitted, and work of the user's own. Each agent leaves a process behind.
fn project() -> Sandbox {
    let sandbox = Sandbox::with_tasks(
        "gates: ['true']",
        json!([task("w1/m1/t001"), task_with("w1/m1/t002", json!({"depends_on": [1]}))]),
    );
    sandbox.plain_milestone("w1/m2");
    sandbox.write("README.md", "The user's own edit.\n");
    let redone = "git log --all --format=%B | grep -q \"^Pmb-Task: $PMB_TASK$\" && echo redone $PMB_TASK >> \"$here/calls\"";
    sandbox.behave(
        "implement",
        &format!("{redone}; sleep 600 > /dev/null 2>&1 & echo $! >> \"$here/pids\"; work; report"),
    );
    sandbox
}

fn assert_a_rerun_finishes(sandbox: &Sandbox, context: &str) {
    let rerun = sandbox.work(&[]);
    assert_eq!(rerun.code, 0, "{context}\n{}{}", rerun.stdout, rerun.stderr);
    assert_eq!(
        (sandbox.shipped(), sandbox.remote_branches()),
        (vec!["w1/m1".to_owned(), "w1/m2".to_owned()], vec!["main".to_owned()]),
        "{context}"
    );
    assert_eq!(
        sandbox.git(&["status", "--porcelain", "--branch"]),
        "## main...origin/main\n M README.md",
        "{context}"
    );
    assert_eq!(sandbox.calls("redone"), 0, "{context}");
    assert!(
        sandbox.read(sandbox.outside("pids")).lines().all(|pid| !is_alive(sandbox, pid)),
        "{context}"
    );
    sandbox.assert_clean();
}

/// Aborts at every `stride`th step, until a run gets through them all.
fn abort_at_steps(stride: usize) {
    let mut aborted = 0;
    for step in (1..).step_by(stride) {
        let sandbox = project();
        if sandbox.with_env("PMB_CRASH_AT", step).work(&[]).code == 0 {
            break;
        }
        aborted += 1;
        assert_a_rerun_finishes(&sandbox, &format!("aborted at step {step}"));
    }
    assert!(aborted * stride > 50, "only {aborted} runs were aborted");
}

fn kill_at_random_moments(times: usize) {
    let (sandbox, began) = (project(), Instant::now());
    assert_a_rerun_finishes(&sandbox, "not killed");
    let (whole_run, mut random) = (began.elapsed(), fastrand::Rng::with_seed(7));
    for round in 0..times {
        let (sandbox, moment) = (project(), whole_run.mul_f64(random.f64()));
        let mut run = sandbox
            .command(PMB, &["loop-worker", "w1"])
            .process_group(0)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(moment);
        // Every other time its whole group goes, as when a terminal or a CI job is killed.
        send(&sandbox, "KILL", format!("{}{}", if round % 2 == 0 { "" } else { "-" }, run.id()));
        run.wait().unwrap();
        assert_a_rerun_finishes(&sandbox, &format!("killed in round {round} after {moment:?}"));
    }
}

#[test]
#[cfg(debug_assertions)]
fn aborted_at_some_steps() {
    abort_at_steps(23);
}

#[test]
fn killed_at_a_few_random_moments() {
    kill_at_random_moments(6);
}

#[test]
#[ignore = "takes minutes; .ci/checks/endurance.sh runs it"]
fn endurance_aborted_at_every_step() {
    abort_at_steps(1);
}

#[test]
#[ignore = "takes minutes; .ci/checks/endurance.sh runs it"]
fn endurance_killed_at_200_random_moments() {
    kill_at_random_moments(200);
}
