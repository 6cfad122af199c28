use serde_json::json;

use super::*;

#[test]
fn a_pick_resolves_dependencies_and_numbers_what_is_awaited_first() {
    let sandbox = Sandbox::board();
    let items = json!([
        with(sound("Later"), json!({"depends_on": [3, 4]})),
        sound("Unwanted"),
        sound("Sooner"),
        note("Small")
    ]);
    sandbox.ok(&["pm", "apply", &proposal_file(&sandbox, items), "--pick", "1,3,4"]);
    assert_eq!(sandbox.ids(&["list", "--kind", "milestone"]), ["w1/m1", "w1/m2"]);
    let later = sandbox.json(&["show", "w1/m2"]);
    assert_eq!(
        (&later["title"], &later["depends_on"]),
        (&json!("Later"), &json!(["w1/m1", "w1/001"]))
    );
    assert_eq!(sandbox.json(&["show", "w1/m2/t002"])["depends_on"], json!(["w1/m2/t001"]));
    assert_eq!(sandbox.ids(&["next"]), ["w1/m1/t001"]);
    sandbox.assert_clean();
}

#[test]
fn a_dependency_must_be_picked_or_already_applied() {
    let sandbox = Sandbox::board();
    let file = proposal_file(
        &sandbox,
        json!([sound("Base"), with(note("On top"), json!({"depends_on": 1}))]),
    );
    let error = sandbox.refuses(&["pm", "apply", &file, "--pick", "2"], 1, "dependency-not-picked");
    assert_has(&error.to_string(), &["item 2 (On top)", "pick item 1"]);
    sandbox.refuses(&["pm", "apply", &file, "--pick", "3"], 2, "bad-pick");
    sandbox.ok(&["pm", "apply", &file, "--pick", "1"]);
    sandbox.ok(&["pm", "apply", &file, "--pick", "2"]);
    assert_eq!(sandbox.json(&["show", "w1/001"])["depends_on"], json!(["w1/m1"]));
}

#[test]
fn applying_again_adds_nothing_wherever_the_first_copy_went() {
    let sandbox = Sandbox::board();
    sandbox.ok(&["pm", "new", "workstream"]);
    let file = proposal_file(
        &sandbox,
        json!([sound("Uploads"), note("Typo"), note("Typo"), note("Moves")]),
    );
    sandbox.ok(&["pm", "apply", &file]);
    assert_eq!(sandbox.ids(&["list", "--kind", "note"]), ["w1/001", "w1/002"]);
    let adds_nothing = || {
        let before = sandbox.files();
        assert_eq!(sandbox.json(&["pm", "apply", &file])["changed"], json!([]));
        assert!(before == sandbox.files());
    };
    adds_nothing();
    for task in sandbox.ids(&["list", "w1/m1", "--kind", "task"]) {
        sandbox.ok(&["pm", "done", &task, "--evidence", "seen"]);
    }
    assert_eq!(sandbox.status_of("w1/m1"), "done");
    sandbox.ok(&["pm", "drop", "w1/001", "--reason", "no"]);
    sandbox.ok(&["pm", "move", "w1/002", "w2"]);
    adds_nothing();
}

#[test]
fn a_bad_item_is_refused_by_name_and_field_and_nothing_is_added() {
    let sandbox = Sandbox::board();
    let tasks = |tasks| milestone("w1", "Bad", tasks);
    let bad = |changes| with(sound("Bad"), changes);
    let cases = [
        (
            tasks(json!([{"title": "A", "depends_on": [2]}, {"title": "B", "depends_on": [1]}])),
            1,
            "cycle",
            "depends_on",
        ),
        (bad(json!({"depends_on": [2]})), 1, "cycle", "depends_on"),
        (with(note("Bad"), json!({"depends_on": [2]})), 1, "cycle", "depends_on"),
        (tasks(json!([{"title": "A", "estimate": "3h"}])), 1, "planning", "`tasks`"),
        (
            tasks(json!([{"title": "A", "estimate": "30m"}, {"title": "B", "estimate": "30m"}])),
            1,
            "planning",
            "hour",
        ),
        (bad(json!({"why_now": " "})), 1, "planning", "`why_now`"),
        (bad(json!({"kind": "note", "why": "so"})), 1, "planning", "`tasks`"),
        (
            tasks(json!([{"title": "A"}, {"title": "B", "depends_on": [7]}])),
            1,
            "dangling",
            "task 2",
        ),
        (
            tasks(json!([{"title": "A"}, {"title": "B", "depends_on": ["w1/m9"]}])),
            1,
            "dangling",
            "t002 would depend on w1/m9",
        ),
        (
            tasks(json!([{"title": "A"}, {"title": "B", "scope": ["!src"]}])),
            2,
            "bad-glob",
            "task 2",
        ),
        (bad(json!({"anti_goal": "No plugins"})), 1, "anti-goal", "No plugins"),
        (bad(json!({"workstream": "w7"})), 2, "not-found", "w7"),
        (bad(json!({"anti_gaol": "No plugins"})), 2, "bad-proposal", "did you mean `anti_goal`"),
    ];
    for (item, exit, code, field) in cases {
        let file = proposal_file(&sandbox, json!([sound("Good"), item]));
        assert_has(
            &sandbox.refuses(&["pm", "apply", &file], exit, code).to_string(),
            &["item 2 (Bad)", field],
        );
        sandbox.ok(&["pm", "apply", &file, "--pick", "1", "--dry-run"]);
    }
}

#[test]
fn all_that_an_item_says_reaches_the_board() {
    let sandbox = Sandbox::board();
    let more = json!({"evidence": ["src/a.rs:4: gives up"], "body": "Some *more*.", "verify": "true", "anti_goal": "None"});
    let proposal = json!({"request": "keep it: small", "items": [with(sound("Big"), more.clone()), with(note("Small"), more)]});
    sandbox.ok(&["pm", "apply", &beside(&sandbox, "p.json", proposal)]);
    for id in ["w1/m1", "w1/001"] {
        let shown = sandbox.json(&["show", id]);
        assert_has(shown["body"].as_str().unwrap(), &["- src/a.rs:4: gives up", "Some _more_."]);
        assert_eq!(shown["verify"], json!(["true"]));
    }
    assert_has(&sandbox.read(".pm/w1/m1/README.md"), &["> keep it: small"]);
    sandbox.assert_clean();
}

#[test]
fn an_unknown_proposal_id_names_the_latest() {
    let sandbox = Sandbox::board();
    sandbox.ok(&["brainstorm", "--from", &proposal_file(&sandbox, json!([note("Typo")]))]);
    assert_has(&sandbox.refuses(&["pm", "apply", "p2"], 2, "not-found").to_string(), &["is p1"]);
}

#[test]
fn json_may_escape_what_yaml_cannot() {
    let sandbox = Sandbox::board();
    let json =
        "{\n\t\"workstream\": \"w1\", \"title\": \"Ship \\ud83d\\ude80\", \"why\": \"a\\/b\"\n}";
    sandbox.ok(&["pm", "apply", &beside(&sandbox, "p.json", json)]);
    assert_eq!(sandbox.json(&["show", "w1/001"])["title"], "Ship 🚀");
}

#[test]
fn a_proposal_may_still_be_in_its_fence() {
    let sandbox = Sandbox::board();
    let pasted = "```yaml\r\nworkstream: w1\r\ntitle: Typo\r\nwhy: so\r\n```\r\n";
    assert_eq!(sandbox.json(&["pm", "apply", &beside(&sandbox, "p.yaml", pasted)])["id"], "w1/001");
}
