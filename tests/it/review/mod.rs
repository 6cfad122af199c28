//! Diffs, merges and the workflows.

mod diff;
mod diff_command;
mod memory;
mod merge;
mod merge_laws;
mod resolve;
mod workflows;

use serde_json::json;

use crate::support::Sandbox;

const T1: &str = "w1/m1/t001";

/// Adds a milestone of two tasks, which need the files `one` and `two`, and a Closeout.
fn plan(project: &Sandbox, title: &str) -> String {
    let task = |file: &str| json!({"title": format!("{title} {file}"), "verify": [format!("test -e {file}")]});
    project.milestone("w1", title, json!([task("one"), task("two")]))
}

/// A pushed repository with the open milestone w1/m1.
fn planned() -> Sandbox {
    let project = Sandbox::board();
    project.write(".pm/config.yaml", "closing: [closeout]\n");
    plan(&project, "First");
    project.published()
}

fn attest(project: &Sandbox, id: &str) {
    project.ok(&["pm", "done", id, "--skip-verify", "--evidence", "seen"]);
}
