//! Backlog.md.

use super::Adopted;
use crate::support::Sandbox;

const BODY: &str = "
## Description

<!-- SECTION:DESCRIPTION:BEGIN -->
Sort the pears, as in [the guide](../docs/guide.md).
<!-- SECTION:DESCRIPTION:END -->

## Acceptance Criteria
<!-- AC:BEGIN -->
- [x] #1 Ripe pears come first
- [ ] #2 No pear is lost
<!-- AC:END -->

## Evidence

- **Grade:** verified

## Comments

author: @picker
---
Mind the wasps.
---
";

fn write(sandbox: &Sandbox, folder: &str, id: &str, fields: &str) {
    let text = format!("---\nid: {id}\ntitle: 'Orchard: {id}'\n{fields}\n---\n{BODY}");
    sandbox.write(format!("backlog/{folder}/{} - Orchard.md", id.to_lowercase()), text);
}

fn orchard() -> Sandbox {
    let sandbox = Sandbox::board();
    let config = "project_name: \"Orchard\"\nstatuses: [\"Ideas\", \"To Do\", \"In Progress\", \"Tasting\", \"Sold\"]\n";
    sandbox.write("backlog/config.yml", config);
    sandbox.write("backlog/docs/guide.md", "# Guide\n");
    sandbox.write("backlog/tasks/readme.md", "# Tasks\n");
    for (folder, id, fields) in [
        ("completed", "PEAR-1", "status: Shipped\nassignee: @picker"),
        ("tasks", "PEAR-2", "status: To Do"),
        ("tasks", "PEAR-2.01", "status: Sold\nparent_task_id: PEAR-2"),
        (
            "tasks",
            "PEAR-2.02",
            "status: To Do\nparent_task_id: task-2\ntype: bug\ndependencies:\n  - task-2.1\n  - task-1",
        ),
        ("tasks", "PEAR-2.10", "status: to do\nparent_task_id: '2'\ndependencies: [PEAR-2.02]"),
        ("tasks", "PEAR-3", "status: Ideas\nmilestone: m-1"),
        ("tasks", "PEAR-4", "status: Tasting\nmilestone: 'Orchard: m-1'"),
        ("tasks", "PEAR-5", "status: To Do\ndependencies: [PEAR-99]"),
        ("milestones", "m-1", ""),
        ("drafts", "DRAFT-1", "status: Draft"),
    ] {
        write(&sandbox, folder, id, fields);
    }
    sandbox
}

#[test]
fn a_backlog_keeps_its_hierarchy_dependencies_and_text() {
    let adopted = Adopted::from(&orchard(), ".");
    assert_eq!(adopted.items().len(), 10);
    assert_eq!(adopted.ready(), ["PEAR-3", "PEAR-2.02"]);
    let ids = ["m-1", "PEAR-3", "PEAR-4", "PEAR-2", "PEAR-2.10"].map(|it| adopted.id(it));
    assert_eq!(ids, ["w1/m1", "w1/m1/t001", "w1/m1/t002", "w1/m2", "w1/m2/t003"]);
    assert_eq!(adopted.depends_on("PEAR-2.02"), ["PEAR-2.01", "PEAR-1"]);
    let statuses = ["PEAR-1", "PEAR-2.01", "PEAR-4", "PEAR-5"].map(|it| adopted.status(it));
    assert_eq!(statuses, ["done", "done", "in_progress", "blocked"]);
    assert_eq!(adopted.show("DRAFT-1")["kind"], "note");
    assert_eq!(adopted.show("PEAR-2.02")["title"], "Orchard: PEAR-2.02");
    for item in ["PEAR-2", "PEAR-2.02"] {
        assert_eq!(adopted.criteria(item), ["Ripe pears come first", "No pear is lost"]);
    }
    adopted.assert_has(
        "PEAR-2.02",
        &["type: bug", "Mind the wasps.", "(../../../backlog/docs/guide.md)"],
    );
    assert_eq!(adopted.show("PEAR-1")["evidence"]["grade"], "attested");
    adopted.assert_warns("docs/guide.md");
    adopted.assert_warns("task-99, which is not in the plan");
    assert_eq!(adopted.sandbox.ids(&["search", "PEAR-2.10"]).last().unwrap(), "w1/m2/t003");
}

#[test]
fn an_id_that_was_archived_and_used_again_means_the_living_task() {
    let sandbox = Sandbox::board();
    write(&sandbox, "archive/tasks", "task-1", "status: To Do");
    write(&sandbox, "archive/tasks", "task-1.1", "status: To Do\nparent_task_id: task-1");
    write(&sandbox, "completed", "task-1", "status: Done");
    write(&sandbox, "tasks", "task-2", "status: To Do\ndependencies: [task-1]");
    let adopted = Adopted::from(&sandbox, "backlog");
    assert_eq!(adopted.ready(), ["task-2"]);
    assert_eq!(adopted.id("task-1.1"), "w1/m1/t001");
    assert_eq!(sandbox.status_of("w1/m1"), "dropped");
    assert_eq!(Adopted::from(&sandbox, "backlog").report["changed"].to_string(), "[]");
}

#[test]
fn a_parent_holds_back_only_the_subtasks_that_depend_on_it() {
    let sandbox = Sandbox::board();
    write(&sandbox, "tasks", "task-1", "status: To Do");
    write(&sandbox, "tasks", "task-2", "status: To Do\ndependencies: [task-1]");
    write(&sandbox, "tasks", "task-2.1", "status: To Do\nparent_task_id: task-2");
    write(
        &sandbox,
        "tasks",
        "task-2.2",
        "status: To Do\nparent_task_id: task-2\ndependencies: [task-2]",
    );
    let adopted = Adopted::from(&sandbox, "backlog");
    assert_eq!(adopted.ready(), ["task-1", "task-2.1"]);
    assert_eq!(adopted.depends_on("task-2.2"), ["task-2"]);
    assert_eq!(adopted.report["warnings"].to_string(), "[]");
}

#[test]
fn a_part_of_a_backlog_can_come_first_and_the_rest_later() {
    let sandbox = orchard();
    let one = Adopted::from(&sandbox, "backlog/tasks/pear-2.02 - Orchard.md");
    assert_eq!(one.ready(), ["PEAR-2.02"]);
    let next = Adopted::from(&sandbox, "backlog/tasks/pear-2.10 - Orchard.md");
    assert_eq!(next.show("PEAR-2.10")["depends_on"][0], one.id("PEAR-2.02"));
    for (path, new) in [("backlog/tasks", 5), ("backlog", 3)] {
        let rest = Adopted::from(&sandbox, path);
        assert_eq!(rest.items().iter().filter(|item| item["new"] == true).count(), new);
    }
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let [clean, crlf, cr] = [("", "\n"), ("\u{feff}", "\r\n"), ("", "\r")].map(|(start, end)| {
        let sandbox = orchard();
        for path in sandbox.files().keys().filter(|path| path.starts_with("backlog/")) {
            sandbox.write(path, format!("{start}{}", sandbox.read(path).replace('\n', end)));
        }
        let mut files = Adopted::from(&sandbox, "backlog").sandbox.files();
        files.retain(|path, _| path.starts_with(".pm/"));
        files
    });
    assert!(clean == crlf && clean == cr);
}
