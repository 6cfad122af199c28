//! Presets and ACP agents in the loop, with shell scripts in their place.

mod acp;
mod presets;

use serde_json::json;

use crate::support::{Ran, Sandbox};

const TASK: &str = "w1/m1/t001";

/// A published project whose one task for an agent is to write `right` into `answer.txt`.
pub fn one_task(config: &str) -> Sandbox {
    let sandbox = Sandbox::board();
    sandbox.write(".pm/config.yaml", format!("closing: [closeout]\nreview: never\n{config}\n"));
    let tasks = json!([
        {"title": "Answer", "verify": ["grep -qx right answer.txt"], "scope": ["answer.txt"]},
        {"title": "Log it", "run": "touch log.txt", "verify": ["test -f log.txt"], "depends_on": [1]},
    ]);
    sandbox.milestone("w1", "Answers", tasks);
    sandbox.published()
}

fn work(sandbox: &Sandbox) -> Ran {
    sandbox.pmb(&["--json", "loop-worker", "w1"])
}

/// Asserts that a run stops with this error and leaves the task and the remote as they were. Gives the error's text.
#[track_caller]
fn stops(sandbox: &Sandbox, exit: i32, code: &str) -> String {
    let pushed = sandbox.git(&["ls-remote", "origin", "main"]);
    let error = sandbox.refuses(&["loop-worker", "w1"], exit, code);
    assert_eq!(sandbox.status_of(TASK), "todo");
    assert_eq!(sandbox.git(&["ls-remote", "origin", "main"]), pushed);
    error.to_string()
}
