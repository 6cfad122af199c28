//! beads, and what all formats share: hierarchy, order and cycles.

use serde_json::{Value, json};

use super::{Adopted, issue, jsonl, with};

const CHILD: &str = "parent-child";

fn adopt(issues: &[Value]) -> Adopted {
    Adopted::file("issues.jsonl", jsonl(issues))
}

#[test]
fn an_epic_is_a_milestone_and_only_blockers_hold_work_back() {
    let fields = json!({
        "description": "Pears bruise.\n\n## Acceptance Criteria\n- No pear bruises\n\n## Cause\nThe crate is hard.",
        "acceptance_criteria": "The crate is padded.", "design": "Use felt.", "labels": ["orchard"],
        "comments": [{"text": "Seen twice."}],
    });
    let adopted = adopt(&[
        issue("epic", "open", &[]),
        with(issue("pad", "open", &[(CHILD, "epic"), ("blocks", "old")]), fields),
        issue("ship", "open", &[(CHILD, "epic"), ("blocks", "pad")]),
        issue("found", "open", &[("discovered-from", "ship"), ("blocks", "deleted")]),
        with(issue("old", "closed", &[]), json!({"closed_at": "2020-03-04T05:06:07Z"})),
        issue("deleted", "tombstone", &[]),
    ]);
    assert_eq!(
        ["epic", "pad", "ship"].map(|it| adopted.id(it)),
        ["w1/m1", "w1/m1/t001", "w1/m1/t002"]
    );
    assert_eq!(["found", "old"].map(|it| adopted.id(it)), ["w1/m2/t001", "w1/001"]);
    assert_eq!(adopted.ready(), ["pad", "found"]);
    assert_eq!(adopted.depends_on("pad"), ["old"]);
    assert_eq!(adopted.criteria("pad"), ["No pear bruises", "The crate is padded."]);
    adopted.assert_has(
        "pad",
        &["Pears bruise.", "crate is hard", "Use felt.", "orchard", "Seen twice."],
    );
    adopted.assert_has("found", &["discovered-from"]);
    assert_eq!(adopted.status("deleted"), "dropped");
    let evidence = &adopted.show("old")["evidence"];
    assert_eq!([&evidence["grade"], &evidence["date"]], ["attested", "2020-03-04"]);
}

#[test]
fn what_bd_ready_leaves_out_is_not_ready() {
    let adopted = adopt(&[
        issue("claimed", "in_progress", &[]),
        issue("later", "deferred", &[]),
        issue("odd", "simmering", &[]),
        issue("pinned", "pinned", &[]),
        with(issue("mail", "open", &[]), json!({"issue_type": "message"})),
        with(issue("dated", "open", &[]), json!({"defer_until": "2999-01-01T00:00:00Z"})),
        json!({"_type": "memory", "key": "ladder", "value": "The ladder is in the shed."}),
    ]);
    assert_eq!(adopted.ready(), [""; 0]);
    let statuses = ["claimed", "later", "odd"].map(|it| adopted.status(it));
    assert_eq!(statuses, ["in_progress", "blocked", "blocked"]);
    adopted.assert_has("dated", &["not_before: 2999-01-01T00:00:00Z"]);
    assert_eq!(adopted.show("mail")["kind"], "note");
    assert!(adopted.sandbox.read(".pm/w1/README.md").contains("The ladder is in the shed."));
}

#[test]
fn milestones_are_numbered_by_priority_but_after_what_they_wait_for() {
    let ranked =
        |id, priority, links| with(issue(id, "open", links), json!({"priority": priority}));
    let adopted = adopt(&[
        ranked("low", 4, &[]),
        ranked("mid", 2, &[]),
        ranked("top", 0, &[("blocks", "low")]),
    ]);
    let ids = ["low", "top", "mid"].map(|it| adopted.id(it));
    assert_eq!(ids, ["w1/m1/t001", "w1/m2/t001", "w1/m3/t001"]);
}

#[test]
fn a_waiting_epic_holds_back_all_below_it() {
    let adopted = adopt(&[
        issue("first", "open", &[]),
        issue("outer", "open", &[]),
        issue("inner", "open", &[(CHILD, "outer"), ("blocks", "first")]),
        issue("deep", "open", &[(CHILD, "inner")]),
        issue("free", "open", &[(CHILD, "outer")]),
        issue("other", "open", &[("blocks", "first")]),
        issue("below", "open", &[(CHILD, "other")]),
    ]);
    assert_eq!(adopted.ready(), ["first", "free"]);
    adopted.sandbox.ok(&["pm", "done", adopted.id("first"), "--evidence", "seen"]);
    assert_eq!(adopted.ready(), ["inner", "deep", "free", "below"]);
    adopted.assert_has("inner", &[&format!("after: [{}]", adopted.id("deep"))]);
}

#[test]
fn an_open_issue_stays_ready_whatever_its_parent_or_its_children_are() {
    let adopted = adopt(&[
        issue("closed", "closed", &[]),
        issue("left", "open", &[(CHILD, "closed")]),
        issue("finished", "closed", &[(CHILD, "closed")]),
        issue("open", "open", &[]),
        issue("last", "closed", &[(CHILD, "open")]),
    ]);
    assert_eq!(adopted.ready(), ["left", "open"]);
    assert_eq!([adopted.id("closed"), adopted.id("finished")], ["w1/m1", "w1/m1/t001"]);
    assert_eq!([adopted.id("last"), adopted.id("open")], ["w1/m3/t001", "w1/m3/t002"]);
}

#[test]
fn a_cycle_blocks_one_of_its_items_and_leaves_none_ready() {
    let adopted = adopt(&[
        issue("hen", "open", &[("blocks", "egg")]),
        issue("egg", "open", &[("blocks", "hen")]),
    ]);
    assert_eq!(adopted.ready(), [""; 0]);
    assert_eq!(adopted.depends_on("hen"), ["egg"]);
    assert_eq!(adopted.status("egg"), "blocked");
    adopted.assert_warns("its dependency on hen closes a cycle");
}

#[test]
fn work_that_is_named_like_a_closing_task_stays_work() {
    let named = |id, title| with(issue(id, "open", &[(CHILD, "epic")]), json!({"title": title}));
    let adopted = adopt(&[
        issue("epic", "open", &[]),
        named("a", "Simplify"),
        named("b", "Closeout"),
        issue("c", "open", &[(CHILD, "epic"), ("blocks", "b")]),
    ]);
    assert_eq!(adopted.ready(), ["a", "b"]);
    assert_eq!(adopted.show("b")["title"], "b: Closeout");
}

#[test]
fn a_type_is_read_in_any_letter_case() {
    let adopted = adopt(&[
        issue("epic", "open", &[]),
        issue("pad", "open", &[("Parent_Child", "epic")]),
        issue("ship", "open", &[(CHILD, "epic"), ("Blocks", "pad")]),
        with(issue("hello", "open", &[]), json!({"issue_type": "Message"})),
    ]);
    assert_eq!((adopted.ready(), adopted.id("pad")), (vec!["pad"], "w1/m1/t001"));
}

#[test]
fn check_holds_no_planning_rule_against_adopted_milestones() {
    let adopted = adopt(&[
        issue("epic", "open", &[]),
        issue("pad", "open", &[(CHILD, "epic")]),
        issue("loose", "open", &[]),
    ]);
    assert_eq!(adopted.sandbox.json(&["check"])["problems"], json!([]));
}
