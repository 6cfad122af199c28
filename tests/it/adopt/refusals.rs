//! Sources that cannot be adopted.

use serde_json::json;

use super::{issue, jsonl, with};
use crate::support::Sandbox;

#[track_caller]
fn refused(sandbox: &Sandbox, path: &str, code: &str, said: &str) {
    let error = sandbox.refuses(&["adopt", path], 2, code);
    assert!(error["message"].as_str().unwrap().contains(said), "{error}");
}

#[test]
fn a_malformed_file_is_refused_with_its_place() {
    let good = jsonl(&[issue("a", "open", &[])]);
    let circle = [
        issue("a", "open", &[("parent-child", "b")]),
        issue("b", "open", &[("parent-child", "a")]),
    ];
    let subtasks = json!([{"id": 1, "title": "A"}, {"id": 2, "title": "B", "dependencies": 1}]);
    let tagged = json!({"cider": {"tasks": [{"id": 1, "title": "A", "subtasks": subtasks}]}});
    let story = json!({"userStories": [{"id": "US-1", "title": "A", "passes": "yes"}]});
    let second = |fields| good.clone() + &jsonl(&[with(issue("b", "open", &[]), fields)]);
    let cases = [
        ("issues.jsonl", second(json!({"priority": "low"})), ":2: `priority` must be a number"),
        ("issues.jsonl", second(json!({"defer_until": "May"})), ":2: `defer_until` must be a date"),
        ("issues.jsonl", format!("{good}\n{{\"id\": \n"), "issues.jsonl:3:"),
        ("issues.jsonl", format!("{good}<<<<<<< HEAD\n"), "issues.jsonl:2:1: bad JSON"),
        ("issues.jsonl", format!("{good}[1]\n"), "issues.jsonl:2: this is not a JSON object"),
        ("issues.jsonl", format!("{good}{{\"id\": \"b\"}}"), "issues.jsonl:2: `title` is missing"),
        ("issues.jsonl", jsonl(&circle), "issues.jsonl:1: the parents of a form a circle"),
        ("tasks.json", "{\n\"master\": {,\n".into(), "tasks.json:2:12"),
        ("tasks.json", "[".repeat(100_000), "tasks.json:1:"),
        (
            "tasks.json",
            tagged.to_string(),
            "tag cider, task 1, subtask 2: `dependencies` must be a list",
        ),
        ("prd.json", story.to_string(), "prd.json, story 1: `passes` must be true or false"),
        ("tasks.md", "## Phase 1\n\n- [ ] T001 Dig\n- [ ] T002 [P]\n".into(), "tasks.md:4: T002"),
        ("backlog/tasks/task-1 - A.md", "---\nid: task-1\nwhat\n---\n".into(), "task-1 - A.md:3"),
        ("backlog/tasks/task-1 - A.md", "No front matter.\n".into(), "task-1 - A.md:1"),
    ];
    for (path, content, said) in cases {
        let sandbox = Sandbox::board();
        sandbox.write(path, content);
        refused(&sandbox, path, "bad-plan", said);
        refused(&sandbox, ".", "bad-plan", said);
    }
    let sandbox = Sandbox::board();
    sandbox.write("issues.jsonl", [good.as_bytes(), b"\xff"].concat());
    refused(&sandbox, "issues.jsonl", "bad-plan", "issues.jsonl:2: this is not UTF-8");
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let sandbox = Sandbox::board();
    let huge = sandbox.outside("huge.jsonl");
    std::fs::File::create(&huge).unwrap().set_len((64 << 20) + 1).unwrap();
    refused(
        &sandbox,
        huge.to_str().unwrap(),
        "too-large",
        "huge.jsonl is larger than the limit of 64 MiB",
    );
    let long = with(issue("b", "open", &[]), json!({"log": "a".repeat(8 << 20)}));
    sandbox.write("long.jsonl", jsonl(&[issue("a", "open", &[]), long]));
    refused(&sandbox, "long.jsonl", "too-large", "long.jsonl:2: this item");
    sandbox.write("many.jsonl", "{\"id\":1,\"title\":1}\n".repeat(100_001));
    refused(&sandbox, "many.jsonl", "too-large", "more than 100000 items");
}

#[test]
fn a_path_must_lead_to_one_plan() {
    let sandbox = Sandbox::board();
    refused(&sandbox, "missing.json", "bad-input", "missing.json");
    refused(&sandbox, ".", "no-plan", "holds no plan");
    for (path, content) in
        [("notes.md", "- [ ] Dig\n"), ("package.json", "{}"), ("empty.jsonl", "")]
    {
        sandbox.write(path, content);
        refused(&sandbox, path, "no-plan", path);
    }
    sandbox.write(".beads/issues.jsonl", jsonl(&[issue("a", "open", &[])]));
    sandbox.write("specs/001-dig/tasks.md", "- [ ] T001 Dig\n");
    refused(&sandbox, ".", "several-plans", "./.beads/issues.jsonl, ./specs");
}
