//! What pmb makes of an answer.

use serde_json::{Value, json};

use super::*;

fn judged(sandbox: &Sandbox, items: Value) -> Value {
    sandbox.pmb(&["--json", "brainstorm", "--from", &proposal_file(sandbox, items)]).json()
}

fn codes(item: &Value) -> Vec<&str> {
    item["remarks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|remark| remark["code"].as_str().unwrap())
        .collect()
}

#[test]
fn the_printed_proposal() {
    let sandbox = Sandbox::board();
    sandbox.write("src/upload.rs", "");
    sandbox.write(".pm/DO_NOT_DO.md", "# Anti-goals\n\n- **No plugins.** One binary is enough.\n");
    let tasks = json!([
        {"title": "Retry once", "verify": ["cargo test retry"], "scope": ["src/upload.rs"]},
        {"title": "Back off", "estimate": "1h", "run": "./gen.sh\n./fmt.sh", "scope": ["src/clock/**"], "depends_on": [1]},
    ]);
    let items = json!([
        with(
            milestone("w1", "Retry uploads", tasks),
            json!({"evidence": ["src/upload.rs:9: gives up"]})
        ),
        milestone("w1", "Rename the flag", json!([{"title": "Rename it", "verify": "make lint"}])),
        with(sound("Plugin host"), json!({"anti_goal": "no plugins"})),
        with(sound("Phone app"), json!({"anti_goal": "Leave phones out"})),
    ]);
    let file = proposal_file(&sandbox, items);
    let ran = sandbox
        .pmb(&["brainstorm", "Sync; leave phones out.", "--from", &file, "--out", "my plan.yaml"])
        .exits(0);
    assert_eq!(ran.stdout, include_str!("printed.txt"));
}

#[test]
fn undersized_work_becomes_a_note_and_loses_nothing() {
    let sandbox = Sandbox::board();
    let task = json!([{"title": "Rename it", "objective": "Say folder", "acceptance": "No dir is left", "verify": "true"}]);
    let outcome = judged(&sandbox, json!([milestone("w1", "Rename", task)]));
    assert_eq!(
        (&outcome["items"][0]["kind"], codes(&outcome["items"][0])),
        (&json!("note"), vec!["undersized"])
    );
    sandbox.ok(&["pm", "apply", "p1"]);
    let shown = sandbox.json(&["show", "w1/001"]);
    assert_has(
        shown["body"].as_str().unwrap(),
        &["Why: it is next", "Rename works.", "Rename it — Say folder"],
    );
    assert_eq!(
        (&shown["verify"], &shown["criteria"][0]["text"]),
        (&json!(["true"]), &json!("No dir is left"))
    );
}

#[test]
fn only_tasks_that_could_run_side_by_side_may_not_overlap() {
    let sandbox = Sandbox::board();
    sandbox.write("src/a.rs", "");
    let last = |changes| {
        let first =
            [json!({"title": "A", "scope": "src/*.rs"}), json!({"title": "B", "depends_on": 1})];
        milestone(
            "w1",
            "Work",
            json!([first[0], first[1], with(json!({"title": "C", "scope": "src/a.*"}), changes)]),
        )
    };
    let items = [
        json!({}),
        json!({"depends_on": 2}),
        json!({"type": "integration"}),
        json!({"scope": "src/*.md"}),
    ];
    let outcome = judged(&sandbox, json!(items.map(last)));
    let found: Vec<_> = outcome["items"].as_array().unwrap().iter().map(codes).collect();
    assert_eq!(found, [vec!["scope-overlap"], vec![], vec![], vec![]]);
}

#[test]
fn evidence_must_cite_paths_that_exist() {
    let sandbox = Sandbox::board();
    sandbox.write("my docs/a b.md", "");
    sandbox.write("src/a.rs", "");
    let real = [
        "src/a.rs:4-9: x",
        "`src/a.rs` is long",
        "src/a.rs#L4",
        "src/*.rs lack tests",
        "my docs/a b.md: x",
        "w1/m1 began it",
        "No test.",
    ];
    let items = json!([
        with(note("A"), json!({"evidence": real})),
        with(note("B"), json!({"evidence": "src/b.rs:1: x"}))
    ]);
    let outcome = judged(&sandbox, items);
    assert_eq!(
        [codes(&outcome["items"][0]), codes(&outcome["items"][1])],
        [vec![], vec!["missing-path"]]
    );
}

#[test]
fn an_item_that_depends_on_an_unusable_one_is_left_out_of_the_command() {
    let sandbox = Sandbox::board();
    let ruled_out = with(sound("Plugins"), json!({"anti_goal": "No plugins"}));
    let outcome = judged(
        &sandbox,
        json!([ruled_out, with(note("Shop"), json!({"depends_on": 1})), note("Typo")]),
    );
    assert_eq!(outcome["apply"], "pmb pm apply p1 --pick 3");
    assert_has(
        &outcome["items"][1]["remarks"].to_string(),
        &["`depends_on` leads to item 1 (Plugins)"],
    );
}

#[test]
fn an_answer_is_read_in_any_form() {
    let sandbox = Sandbox::board();
    let yaml = "items:\n  - title: Typo\n    why: it matters\n";
    let forms = [
        yaml.to_owned(),
        format!("\u{feff}{}", yaml.replace('\n', "\r\n")),
        format!("Here it is:\n\n```yaml\n{yaml}```\nEnjoy."),
        format!("Proposal: below\n```\n{}\n```", json!([note("Typo")])),
        message(json!([with(note("Typo"), json!({"tasks": null, "body": "```json\n{}\n```"}))])),
        note("Typo").to_string(),
    ];
    for form in forms {
        let outcome = sandbox.json(&["brainstorm", "--from", &beside(&sandbox, "answer", &form)]);
        assert_eq!(
            (&outcome["items"][0]["title"], &outcome["items"][0]["workstream"]),
            (&json!("Typo"), &json!("w1")),
            "{form}"
        );
    }
    for form in ["", "Just prose.", "items: []", "items: [", "```json\n{\"items\": [\n```"] {
        sandbox.refuses(
            &["brainstorm", "--from", &beside(&sandbox, "answer", form)],
            2,
            "bad-proposal",
        );
    }
}

#[test]
fn restated_work_is_flagged_with_its_id_and_other_work_is_not() {
    let sandbox = Sandbox::board();
    let plan = |(title, goal, tasks): (&str, &str, [&str; 2])| {
        with(
            milestone("w1", title, json!(tasks.map(|title| json!({ "title": title })))),
            json!({ "goal": goal }),
        )
    };
    let board = [
        (
            "Retry failed photo uploads",
            "An upload survives a dropped connection",
            ["Exponential backoff", "Resume from the last chunk"],
        ),
        (
            "Share albums by link",
            "Anyone with the link can view an album",
            ["Signed album links", "Revoke a link"],
        ),
        (
            "Dark theme",
            "The gallery follows the system colour scheme",
            ["Colour tokens", "Theme switch"],
        ),
        (
            "Search photos by place",
            "Find a photo by where it was taken",
            ["Index GPS tags", "Place search box"],
        ),
    ];
    sandbox.ok(&["pm", "apply", &proposal_file(&sandbox, json!(board.map(plan)))]);
    for task in sandbox.ids(&["list", "w1/m1", "--kind", "task"]) {
        sandbox.ok(&["pm", "done", &task, "--evidence", "seen"]);
    }
    let proposed = [
        (
            "Make uploading resilient",
            "Pictures are sent again when the connection drops",
            ["Back off between retries", "Resumable chunks"],
        ),
        (
            "Public album URLs",
            "Sharing an album with people who have no account",
            ["Generate a link", "Revoking"],
        ),
        ("Print a photo book", "Order a printed book of an album", ["Page layout", "Checkout"]),
        (
            "Two-factor sign-in",
            "A stolen password is not enough",
            ["One-time codes", "Recovery keys"],
        ),
    ];
    let outcome =
        judged(&sandbox, json!([&proposed.map(plan)[..], &[note("Index the GPS tag")]].concat()));
    let found: Vec<_> = outcome["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["duplicates"][0]["id"].as_str())
        .collect();
    assert_eq!(
        found,
        [Some("w1/m1"), Some("w1/m2"), None, None, Some("w1/m4/t001")],
        "{outcome:#}"
    );
    assert_eq!(outcome["items"][0]["duplicates"][0]["status"], "done");
}

#[test]
fn any_text_survives_saving_and_leaves_a_true_board() {
    let pieces = [
        "a", "é", " ", ": ", " #", "\n", "\n\n", "- ", "## ", "```", "|", "null", "1.10", "'",
        "\"", "*", "{a}", "<!--", "---", "🚀",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut text =
        || (0..6).map(|_| random.choice(pieces).unwrap()).chain(["x"]).collect::<String>();
    let items = (0..25).map(|_| {
        let task = json!({"title": text().replace('\n', ""), "estimate": "1h", "context": text(), "acceptance": [text()], "verify": [text()]});
        json!({
            "workstream": "w1", "title": text().replace('\n', ""), "goal": text(), "definition_of_done": text(), "body": text(),
            "goal_linkage": text(), "expected_outcome": text(), "why_now": text(), "evidence": [text()], "tasks": [task, task],
        })
    });
    let items = json!(items.collect::<Vec<_>>());
    let sandbox = Sandbox::board();
    let outcome = judged(&sandbox, items.clone());
    let read = |source: &str| pmb::pm::proposal::Proposal::parse(source).unwrap();
    assert_eq!(read(&sandbox.read(outcome["path"].as_str().unwrap())), read(&items.to_string()));
    sandbox.ok(&["pm", "apply", "p1"]);
    assert_eq!(sandbox.json(&["check"])["problems"], json!([]));
    assert_eq!(sandbox.json(&["pm", "apply", "p1"])["changed"], json!([]));
}
