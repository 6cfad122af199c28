//! Random operations, fired at a loop that runs.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use crate::support::Sandbox;
use crate::worker::{finish, task};

/// The second task of each milestone asks once. It logs each question, and each answer that it sees.
const AGENT: &str = r#"
sleep 0.$(($$ % 3))
case $PMB_TASK in */t002)
  if ! sed -n '/Which way/,$p' "$brief" | grep -qw yes; then
    report needs_decision '"open_questions": ["Which way?"]'; exit
  fi
esac
work; report
"#;
const MILESTONES: [&str; 3] = ["w1/m1", "w1/m2", "w2/m1"];

/// What the user has been told is so.
#[derive(Default)]
struct Told {
    /// The last block or drop that was accepted and not taken back.
    withheld: BTreeMap<String, &'static str>,
    answers: BTreeMap<String, usize>,
    comments: Vec<String>,
}

fn fire(sandbox: &Sandbox, random: &mut Rng, told: &mut Told) {
    let milestone = random.choice(MILESTONES).unwrap();
    let task = format!("{milestone}/t00{}", random.u8(1..=3));
    let either = if random.u8(..4) == 0 { milestone.to_owned() } else { task.clone() };
    let remark = format!("remark-{}", random.u32(..));
    let (id, operation, words) = match random.u8(..12) {
        0 | 1 => (either, "block", vec!["--reason", "wait"]),
        2 => (either, "drop", vec!["--reason", "unwanted"]),
        3 | 4 => match random.choice(told.withheld.keys()) {
            Some(id) => (id.clone(), "unblock", vec![]),
            None => return,
        },
        5 if sandbox.shipped().is_empty() => (task, "reopen", vec!["--reason", "again"]),
        6 => (either, "comment", vec![remark.as_str()]),
        7 => (task, "comment", vec![remark.as_str(), "--now"]),
        _ => (format!("{milestone}/t002"), "answer", vec!["yes"]),
    };
    let ran = sandbox.pmb(&[&["--json", "pm", operation, &id], &words[..]].concat());
    println!("{operation} {id} {words:?}: {} {}", ran.code, ran.json()["error"]["code"]);
    assert!(ran.code <= 1, "{}", ran.stdout);
    match operation {
        _ if ran.code != 0 => {}
        "block" => drop(told.withheld.insert(id, "blocked")),
        "drop" => drop(told.withheld.insert(id, "dropped")),
        "comment" => told.comments.push(remark),
        _ => {
            told.withheld.remove(&id);
            if operation == "answer" {
                *told.answers.entry(id).or_default() += 1;
            }
        }
    }
}

#[track_caller]
fn assert_heard(sandbox: &Sandbox, told: &Told) {
    let files = sandbox.on_remote(&["log", "--name-only", "--format=", "main"]);
    for (id, status) in &told.withheld {
        let file = format!("out/{}", id.replace('/', "-"));
        assert!(!files.contains(&file), "{id} is {status}, and shipped");
    }
    let mut shipped = sandbox.shipped();
    shipped.sort();
    assert!(shipped.windows(2).all(|pair| pair[0] != pair[1]), "{shipped:?}");
    for comment in &told.comments {
        assert!(!sandbox.ids(&["search", comment]).is_empty(), "{comment} is lost");
    }
}

fn story(seed: u64) {
    println!("seed {seed}");
    let (mut random, mut told) = (Rng::with_seed(seed), Told::default());
    let sandbox = Sandbox::board().staffed("");
    sandbox.ok(&["pm", "new", "workstream", "Other"]);
    for id in MILESTONES {
        let tasks: Vec<_> = (1..=3).map(|number| task(&format!("{id}/t00{number}"))).collect();
        sandbox.milestone(&id[..2], &format!("Milestone {id}"), json!(tasks));
    }
    sandbox.behave("implement", AGENT);
    let sandbox = sandbox.published();

    for round in 0..12 {
        let mut run = sandbox.start_working("--all", &["--keep-going"]);
        for _ in 0..if round < 2 { 12 } else { 0 } {
            if run.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_millis(random.u64(..200)));
                fire(&sandbox, &mut random, &mut told);
            }
        }
        let ran = finish(run);
        println!("exit {}: {}", ran.code, ran.stdout);
        assert!(matches!(ran.code, 0 | 3), "{}", ran.stderr);
        assert_heard(&sandbox, &told);
        let advice = sandbox.advice();
        assert!(ran.code == 0 || round < 2 || !advice.is_empty(), "status names no need");
        if round >= 2 && advice.is_empty() {
            assert!(sandbox.ids(&["list", "--kind", "milestone"]).is_empty());
            return sandbox.assert_in_step();
        }
        for command in advice.iter().filter(|_| round >= 1) {
            println!("following {command}");
            sandbox.follow(command).exits(0);
            let id = command.split(' ').nth(3).unwrap_or_default();
            told.withheld.remove(id);
            if command.contains(" answer ") {
                assert!(told.answers.insert(id.to_owned(), 1).is_none(), "{id} was asked again");
            }
        }
    }
    panic!("the board never emptied");
}

#[test]
fn nothing_withheld_ships_nothing_said_is_lost_and_each_need_has_a_command_that_works() {
    (0..2).for_each(story);
}

#[test]
#[ignore = "takes minutes"]
fn endurance_under_random_operations() {
    (2..12).for_each(story);
}
