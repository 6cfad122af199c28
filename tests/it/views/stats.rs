use pmb::board::{Evidence, Grade};
use pmb::pm::Operation;

use super::*;

fn commit_on(sandbox: &Sandbox, time: &str, message: &str) {
    sandbox.with_env("GIT_COMMITTER_DATE", time).commit(message);
}

pub fn done_by(
    sandbox: &Sandbox,
    id: &str,
    agent: &str,
    attempts: u32,
    cost: Option<f64>,
    time: &str,
) {
    let (agent, attempts, time) = (Some(agent.into()), Some(attempts), Some(time.into()));
    let evidence = Evidence { agent, attempts, cost, time, ..Evidence::new(Grade::Verified) };
    let operation = Operation::Done { id: id.parse().unwrap(), evidence, contract: None };
    Project::at(&sandbox.dir).perform(&operation, Mode::Apply).unwrap();
}

#[test]
fn history_and_evidence_add_up() {
    let sandbox = project();
    ["Downloads", "Sharing", "Search"].iter().for_each(|title| _ = add_milestone(&sandbox, title));
    done_by(&sandbox, "w1/m1/t001", "claude", 1, Some(0.5), "9m");
    done_by(&sandbox, "w1/m1/t002", "claude", 3, Some(1.5), "90m");
    done(&sandbox, "w1/m1/t003");
    commit_on(&sandbox, "2026-03-02T23:30:00-08:00", "Uploads\n\nPmb-Milestone: w1/m1");

    // Kept by hand: done and taken back with no word of it, and the table forgotten meanwhile.
    sandbox.replace(".pm/w1/m2/t001.md", "status: todo", "status: done");
    sandbox.commit("Done");
    sandbox.replace(".pm/w1/m2/t001.md", "status: done", "status: todo");
    sandbox.commit("Not done after all");
    sandbox.write("README.md", "Not the board.");
    sandbox.commit("Code");
    done_by(&sandbox, "w1/m2/t001", "codex", 1, None, "18m");
    finish(&sandbox, "w1/m2");
    sandbox.ok(&["pm", "drop", "w1/m4", "--reason", "Not wanted."]);
    commit_on(&sandbox, "2026-03-18T12:00:00Z", "Archive by hand");
    sandbox.git(&["push", "-q"]);
    finish(&sandbox, "w1/m3");
    insta::assert_snapshot!(sandbox.ok(&["stats"]));

    let stats = sandbox.json(&["stats", "w1"]);
    let shipped = &stats["shipped"]["milestones"];
    assert_eq!(
        json!([shipped[0]["date"], shipped[1]["commit"]]),
        json!(["2026-03-02", sandbox.git(&["rev-parse", "HEAD"])])
    );
    assert_eq!(
        json!([stats["reopened"], stats["disagreed"], stats["unpushed"]]),
        json!([{"count": 1, "of": 6}, {"count": 1, "of": 5}, {"count": 1, "of": 3}])
    );
    sandbox.commit("Sharing, with `ship: local`\n\nPmb-Milestone: w1/m3");
    assert_eq!(sandbox.json(&["stats"])["shipped"]["total"], 3);
    assert_eq!(
        json!([stats["agents"][0]["cost_per_task"], stats["estimates"]["median_ratio"]]),
        json!([1.0, 0.4])
    );
}

#[test]
fn work_is_repeated_only_after_a_cut_or_a_verification() {
    let sandbox = project();
    let run = |stages: &[(&str, &str)], exit: Option<i32>| {
        let log = start_run(&sandbox, "w1/m1");
        for (item, stage) in stages {
            start_attempt(&log, item, "");
            log.record(Entry::Stage {
                item: item.to_string(),
                stage: serde_json::from_value(json!(stage)).unwrap(),
            });
        }
        exit.into_iter().for_each(|exit| log.record(Entry::RunEnded { exit }));
    };
    run(&[("w1/m1/t001", "blocked"), ("w1/m1/t002", "verifying")], None);
    run(&[("w1/m1/t001", "verified"), ("w1/m1/t002", "verified")], Some(3));
    assert_eq!(sandbox.json(&["stats"])["repeated"], json!({"count": 1, "of": 2}));
    run(&[("w1/m1/t001", "verified")], Some(0));
    assert_eq!(sandbox.json(&["stats"])["repeated"], json!({"count": 2, "of": 2}));
}

#[test]
fn what_cannot_be_known_is_unknown() {
    let sandbox = Sandbox::board();
    sandbox.write(".pm/w1/done/m1/done/t001.md", "---\ntitle: Old\nstatus: done\n---\n");
    sandbox.write(".pm/w1/done/m1/README.md", "# Old\n");
    let stats = sandbox.json(&["stats"]);
    assert!(
        ["disagreed", "repeated", "unpushed", "estimates"]
            .iter()
            .all(|measure| stats[measure].is_null()),
        "{stats}"
    );
    assert_eq!(sandbox.ok(&["stats"]).matches("unknown").count(), 6);
    // The commit that brings a whole board in has shipped none of it.
    assert_eq!(sandbox.published().json(&["stats"])["shipped"]["undated"], 1);
}

#[test]
fn a_reopening_that_no_commit_shows_is_read_from_the_task() {
    let sandbox = project();
    done(&sandbox, "w1/m1/t001");
    sandbox.ok(&["pm", "reopen", "w1/m1/t001", "--reason", "It broke."]);
    finish(&sandbox, "w1/m1");
    assert_eq!(sandbox.json(&["stats"])["reopened"], json!({"count": 1, "of": 2}));
}
