//! Task Master.

use serde_json::{Value, json};

use super::{Adopted, with};

fn task(id: u32, status: &str, dependencies: Value, subtasks: &[Value]) -> Value {
    let title = format!("Step {id}");
    json!({"id": id, "title": title, "status": status, "dependencies": dependencies, "subtasks": subtasks})
}

fn subtask(id: u32, status: &str, dependencies: Value) -> Value {
    json!({"id": id, "title": format!("Part {id}"), "status": status, "dependencies": dependencies})
}

#[test]
fn tags_tasks_and_subtasks_become_workstreams_milestones_and_tasks() {
    let prose = json!({"details": "Use the long ladder.", "testStrategy": "Count the pears.", "complexity": 7});
    let parts = [
        subtask(1, "done", json!([])),
        with(subtask(2, "pending", json!([1, "1.1"])), prose),
        subtask(3, "pending", json!(["2"])),
    ];
    let tasks = [
        task(
            1,
            "done",
            json!([]),
            &[subtask(1, "done", json!([])), subtask(2, "pending", json!([]))],
        ),
        task(2, "in-progress", json!(["1"]), &parts),
        task(3, "pending", json!([2]), &[subtask(1, "pending", json!([]))]),
        task(4, "deferred", json!([]), &[subtask(1, "pending", json!([]))]),
        subtask(5, "cancelled", json!([])),
        subtask(6, "pending", json!([1])),
    ];
    let tags = json!({
        "cider": {"tasks": [subtask(9, "pending", json!([]))]},
        "master": {"tasks": tasks, "metadata": {"description": "The harvest"}},
    });
    let adopted = Adopted::file(".taskmaster/tasks/tasks.json", tags);
    assert_eq!(adopted.items().len(), 14);
    assert_eq!(adopted.ready(), ["2.2", "6", "9"]);
    assert_eq!(["2", "2.2", "9"].map(|it| adopted.id(it)), ["w1/m2", "w1/m2/t002", "w2/m1/t001"]);
    assert_eq!(adopted.depends_on("2.2"), ["1.1", "2.1"]);
    assert_eq!(adopted.depends_on("3"), ["2"]);
    assert_eq!(
        ["1", "1.2", "4", "5"].map(|it| adopted.status(it)),
        ["done", "dropped", "blocked", "dropped"]
    );
    assert_eq!(adopted.criteria("2.2"), ["Count the pears."]);
    adopted.assert_has("2.2", &["Use the long ladder.", "complexity: 7"]);
    adopted.assert_warns("master 1.2 is dropped");
    assert_eq!(adopted.sandbox.json(&["show", "w2"])["title"], "cider");
    assert!(adopted.sandbox.read(".pm/w1/README.md").contains("The harvest"));
}

#[test]
fn a_file_without_tags_and_with_a_repeated_id_loses_no_subtask() {
    let twins = [subtask(1, "pending", json!([])), subtask(1, "pending", json!([]))];
    let adopted =
        Adopted::file("tasks.json", json!({"tasks": [task(1, "pending", json!([]), &twins)]}));
    assert_eq!(adopted.ready(), ["1.1", "1.1"]);
    adopted.assert_warns("repeats an id");
    assert_eq!(Adopted::from(&adopted.sandbox, ".").report["changed"], json!([]));
}

#[test]
fn a_dependency_that_a_board_cannot_have_is_reported_for_finished_work_too() {
    let tasks = [
        subtask(1, "done", json!([2])),
        subtask(2, "done", json!([1])),
        subtask(3, "done", json!([77])),
    ];
    let adopted = Adopted::file("tasks.json", json!({"tasks": tasks}));
    assert_eq!(["1", "2", "3"].map(|it| adopted.status(it)), ["done"; 3]);
    assert_eq!(adopted.depends_on("2"), ["1"]);
    adopted.assert_warns("master 1 (w1/001): its dependency on 2 closes a cycle");
    adopted.assert_warns("master 3 (w1/003): it depends on 77, which is not in the plan");
    adopted.assert_has("3", &["dependencies:\n- 77"]);
}
