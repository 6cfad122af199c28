//! ralph, and the way from an adopted plan to the loop.

use serde_json::{Value, json};

use super::Adopted;
use crate::support::Sandbox;

pub fn prd(branch: &str) -> Value {
    let story = |id: &str, priority: f64, passes: bool| {
        json!({
            "id": id, "title": format!("Story {id}"), "description": "As a picker, I want a basket.",
            "acceptanceCriteria": [format!("<{id}> holds *ten* pears"), "Typecheck passes"],
            "priority": priority, "passes": passes, "notes": "Wicker is best.",
        })
    };
    let stories = [story("US-3", 2.0, false), story("US-1", 1.0, true), story("US-2", 1.5, false)];
    json!({"project": "Orchard", "branchName": branch, "description": "Baskets", "userStories": stories})
}

#[test]
fn the_file_is_a_milestone_with_its_stories_in_the_order_of_priority() {
    let adopted = Adopted::file("prd.json.example", prd("ralph/baskets"));
    assert_eq!(adopted.show("ralph/baskets")["title"], "Baskets");
    assert_eq!(adopted.ready(), ["US-2", "US-3"]);
    assert_eq!(adopted.show("US-1")["evidence"]["grade"], "attested");
    assert_eq!(adopted.criteria("US-2"), ["<US-2> holds *ten* pears", "Typecheck passes"]);
    adopted.assert_has("US-3", &["after: [w1/m1/t002]", "I want a basket.", "Wicker is best."]);
    let needs = &adopted.report["needs"];
    assert_eq!(needs["no_verify"], json!(["w1/m1/t002", "w1/m1/t003"]));
    assert_eq!(needs["shared_criteria"], json!(["Typecheck passes"]));
}

#[test]
fn a_storys_dependencies_hold_it_back_whatever_its_priority() {
    for (key, value) in [("dependsOn", json!(["US-3"])), ("blockedBy", json!("US-3"))] {
        let mut prd = prd("ralph/baskets");
        prd["userStories"][2][key] = value;
        let adopted = Adopted::file("prd.json", prd);
        assert_eq!((adopted.ready(), adopted.depends_on("US-2")), (vec!["US-3"], vec!["US-3"]));
    }
}

#[test]
fn the_printed_advice_leads_to_a_shipped_milestone() {
    let sandbox = Sandbox::board().staffed("").published();
    sandbox.write("prd.json", prd("ralph/baskets").to_string());
    let printed = sandbox.ok(&["adopt", "prd.json"]);
    let commands: Vec<&str> = printed.lines().filter_map(|it| it.strip_prefix("    ")).collect();
    let [commit, brainstorm, set] = commands[..] else { panic!("{printed}") };
    let shell = |line: &str| {
        let output = sandbox.command("sh", &["-c", line]).output().unwrap();
        crate::support::Ran::from(output).exits(0).stdout
    };
    assert!(shell(&format!("{brainstorm} --brief")).contains("I want a basket."));
    shell(&set.replace("COMMAND", "test -s out/w1-m1-t002"));
    shell(commit);
    sandbox.ok(&["loop-worker", "w1"]);
    assert_eq!(sandbox.status_of("w1/m1"), "done");
    let grade = |id| sandbox.json(&["show", id])["evidence"]["grade"].clone();
    assert_eq!(
        ["w1/m1/t001", "w1/m1/t002", "w1/m1/t003"].map(grade),
        ["attested", "verified", "reviewed"]
    );
}
