use serde_json::json;

use super::*;

#[test]
fn the_brief_has_the_goals_the_load_and_what_was_done() {
    let sandbox = Sandbox::board();
    sandbox.write(".pm/GOAL.md", "Nobody loses a file.\r\n");
    sandbox.write(".pm/DO_NOT_DO.md", "\u{feff}- No plugins.\r\n");
    sandbox.milestone(
        "w1",
        "Uploads",
        json!([{"title": "A", "scope": ["src/upload/**"]}, {"title": "B"}]),
    );
    sandbox.ok(&["pm", "add", "w1", "Old idea", "--why", "so"]);
    sandbox.ok(&["pm", "drop", "w1/001", "--reason", "no"]);
    let parts = [
        "up to 5 items",
        "> {{ faster }} sync",
        "> Nobody loses a file.\n",
        "> - No plugins.\n",
        "1 open milestone, 6 tasks",
        "- w1/m1 (todo) Uploads: Uploads works. [changes src/upload/**]",
        "- w1/001 (dropped) Old idea",
    ];
    assert_has(&sandbox.ok(&["brainstorm", "{{ faster }} sync", "--brief"]), &parts);
    sandbox.write(".pm/templates/brainstorm.md", "{{ count }} on {{ request }}");
    assert_eq!(sandbox.ok(&["brainstorm", "sync", "--brief", "--count", "2"]), "2 on sync");
}

#[test]
fn the_brief_stays_within_its_size_and_keeps_what_is_closest_to_the_topic() {
    let sandbox = Sandbox::board();
    let long = "längliche Wörter ".repeat(20);
    for name in ["GOAL.md", "README.md", "DO_NOT_DO.md"] {
        sandbox.write(format!(".pm/{name}"), "ü\n".repeat(50_000));
    }
    for number in 2..100 {
        sandbox.write(format!(".pm/w{number}/README.md"), format!("# w{number} — {long}\n"));
        sandbox.write(
            format!(".pm/w1/{number:03}.md"),
            format!("# {long}\n\nWhy: {}\n", long.repeat(50)),
        );
        sandbox.write(format!(".pm/w1/done/m{number}/README.md"), format!("# {long}\n"));
    }
    sandbox.write(".pm/w1/done/m1/README.md", "# Resumable uploads\n");
    sandbox.write(".pm/config.yaml", json!({"gates": vec![long; 50]}).to_string());
    let brief =
        sandbox.ok(&["brainstorm", "resume an upload, as w1/002 and w1/003 say", "--brief"]);
    assert!(brief.len() <= 64 << 10, "{}", brief.len());
    assert_has(
        &brief,
        &["w1/m1 (done) Resumable uploads", "more in .pm/", "read the rest in .pm/DO_NOT_DO.md"],
    );
}
