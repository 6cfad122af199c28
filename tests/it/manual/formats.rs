//! What earlier versions wrote still opens, with the same values.

use std::time::Duration;

use pmb::config::{Access, Config, Numbering, Review, ShipMode, Span, Step};
use pmb::runs::Runs;
use serde_json::{Value, json};

use super::in_repository;
use crate::support::Sandbox;

#[test]
fn a_board_of_format_1_opens() {
    let sandbox = Sandbox::fixture("formats/1");
    assert_eq!(sandbox.json(&["check"])["problems"], json!([]));
    let line =
        |item: &Value| ["id", "status", "title"].map(|key| item[key].as_str().unwrap()).join(" ");
    let items: Vec<String> =
        sandbox.json(&["list", "--all"])["items"].as_array().unwrap().iter().map(line).collect();
    let wanted = [
        "w1 todo greeter",
        "w1/m1 done Greet",
        "w1/m1/t001 done Write the greeting",
        "w1/m1/t002 done Write the farewell",
        "w1/m1/t003 done Closeout",
        "w1/m2 todo Translate: two languages",
        "w1/m2/t001 blocked Translate the greeting",
        "w1/m2/t002 todo Translate the farewell",
        "w1/m2/t003 dropped Record the texts aloud",
        "w1/m2/t004 todo Closeout",
        "w1/001 done Check the spelling",
        "w2 todo Design",
        "w2/001 todo Choose a font",
    ];
    assert_eq!(items, wanted);

    for (id, grade) in
        [("w1/m1/t001", "verified"), ("w1/m1/t002", "reviewed"), ("w1/001", "attested")]
    {
        let shown = sandbox.json(&["show", id]);
        assert_eq!(
            (&shown["evidence"]["grade"], &shown["stale_evidence"]),
            (&json!(grade), &json!(false)),
            "{id}"
        );
    }
    let evidence = &sandbox.json(&["show", "w1/m1/t001"])["evidence"];
    let checks = json!([
        {"command": "test -s greeting", "gate": false, "red_before": true},
        {"command": "test -f agent.sh", "gate": true, "red_before": null},
    ]);
    assert_eq!(evidence["checks"], checks);
    assert_eq!(evidence["contract"], "10da91a502cf4f05");
    assert_eq!(evidence["decisions"], json!(["It is in English."]));

    let asking = sandbox.json(&["show", "w1/m2/t001"]);
    assert!(
        asking["question"]
            .as_str()
            .unwrap()
            .starts_with("Which language comes first?\n\n1. French\n2. German")
    );
    assert_eq!(asking["depends_on"], json!(["w1/m1/t001"]));
    sandbox.ok(&["pm", "answer", "w1/m2/t001", "French"]);
    assert_eq!(sandbox.ids(&["next"]), ["w1/m2/t001"]);
    // The note that moved away keeps its number taken.
    assert_eq!(sandbox.json(&["pm", "add", "w1", "Another", "--why", "it is new"])["id"], "w1/003");
}

#[test]
fn a_configuration_of_format_1_opens() {
    let read = |name: &str| {
        Config::parse(
            &std::fs::read_to_string(in_repository("fixtures/formats/1").join(name)).unwrap(),
        )
        .unwrap()
    };
    assert_eq!(read(".pm/config.yaml").gates, [Step::new("cargo test")]);

    let config = read("every-key.yaml");
    let names = [
        config.agent,
        config.reviewer,
        config.fallback,
        config.base,
        config.notify,
        config.github.repo,
    ];
    assert_eq!(
        names.map(Option::unwrap),
        ["mine", "codex", "strong", "trunk", "./ping.sh", "owner/name"]
    );
    let (mine, strong) = (&config.agents["mine"], &config.agents["strong"]);
    assert_eq!((strong.preset.as_deref(), strong.model.as_deref()), (Some("claude"), Some("opus")));
    assert_eq!((mine.access, strong.access), (Access::Safe, Access::Full));
    let lists = [
        &mine.command,
        &strong.args,
        &strong.allow,
        &config.copy,
        &config.protect,
        &config.closing,
    ];
    assert_eq!(
        lists.map(|list| list.join(",")),
        [
            "python3,agent.py",
            "--verbose",
            "npm run lint",
            ".env.test",
            "tests/golden/**",
            "coverage,closeout"
        ]
    );
    let mobile = Step {
        run: "yarn test".into(),
        dir: Some("mobile".into()),
        when: vec!["mobile/**".into()],
    };
    assert_eq!(
        (config.setup, config.gates),
        (vec![Step::new("npm ci")], vec![Step::new("npm test"), mobile])
    );
    assert_eq!(
        (config.review, config.ship, config.numbering),
        (Review::Always, ShipMode::Pr, Numbering::Board)
    );
    assert_eq!((config.jobs, config.check_jobs, config.github.auto_merge), (2, Some(4), true));
    assert_eq!(config.commit_template, "{{ id }}: {{ title }}");
    let limits = config.limits;
    assert_eq!(
        (limits.reworks, limits.run_cost, limits.agent_runs, limits.changed_files),
        (1, 12.5, 40, 60)
    );
    assert_eq!(
        [limits.task_time, limits.silence, limits.linger, limits.verify_time, limits.lease],
        [3600, 300, 30, 1200, 900].map(|seconds| Span(Duration::from_secs(seconds)))
    );
    assert_eq!(read("user.yaml").github.api_url.unwrap(), "https://github.example.com/api/v3");
}

#[test]
fn a_run_record_of_format_1_opens() {
    let runs = Runs::new(in_repository("fixtures/formats/1/state"));
    let [run] = &runs.all()[..] else { panic!("not one run") };
    assert_eq!(runs.latest(), std::slice::from_ref(run));
    assert_eq!((run.workstream.as_str(), run.agent.as_deref()), ("w1", Some("script")));
    assert_eq!(
        (run.in_flight, run.exit, run.milestone.as_deref()),
        (false, Some(3), Some("w1/m2"))
    );
    assert_eq!(Vec::from_iter(run.shipped.iter().map(|shipped| &shipped.milestone)), ["w1/m1"]);
    let stages = json!({"w1/m1/t001": "verified", "w1/m1/t002": "verified", "w1/m1/t003": "verified", "w1/m2/t001": "blocked"});
    assert_eq!(json!(run.stages), stages);
    assert_eq!((run.agent_runs, run.cost_unknown), (6, true));
    assert!(
        run.attempts
            .iter()
            .all(|attempt| attempt.seconds.is_some() && attempt.transcript.is_file())
    );
    assert_eq!(
        Vec::from_iter(runs.attempts("w1/m1/t002").iter().map(|attempt| &attempt.role)),
        ["implement", "review"]
    );
}
