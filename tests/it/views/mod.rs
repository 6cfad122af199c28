//! `status`, `stats`, `watch` and `serve`.

mod browser;
mod history;
mod live;
mod serve;
mod stats;
mod status;
mod terminal;

use std::process::Child;

use pmb::agent::Usage;
use pmb::project::{Mode, Project};
use pmb::runs::{Entry, RunLog};
use serde_json::json;

use crate::support::Sandbox;

/// A published board whose w1/m1 has two tasks, the second waiting for the first, and then Closeout.
fn project() -> Sandbox {
    let sandbox = Sandbox::board();
    sandbox.write(".pm/config.yaml", "closing: [closeout]\n");
    add_milestone(&sandbox, "Uploads");
    sandbox.published()
}

fn add_milestone(sandbox: &Sandbox, title: &str) -> String {
    let task = |title: &str, after: &[u32]| json!({"title": title, "objective": "Do it.", "acceptance": ["It works."], "depends_on": after});
    sandbox.milestone("w1", title, json!([task("Retry", &[]), task("Resume", &[1])]))
}

fn done(sandbox: &Sandbox, id: &str) {
    sandbox.ok(&["pm", "done", id, "--evidence", "I tried it."]);
}

fn finish(sandbox: &Sandbox, milestone: &str) {
    (1..=3).for_each(|task| done(sandbox, &format!("{milestone}/t00{task}")));
}

fn ask(sandbox: &Sandbox, id: &str, question: &str) {
    let ask = |editor: &mut pmb::pm::Editor| pmb::pm::ask(editor, id.parse()?, question);
    Project::at(&sandbox.dir).transact("test", Mode::Apply, ask).unwrap();
}

/// A run that is in flight until its log is dropped.
fn start_run(sandbox: &Sandbox, milestone: &str) -> RunLog {
    let log = Project::at(&sandbox.dir).runs().unwrap().start("w1").unwrap();
    log.record(Entry::RunStarted { agent: Some("claude".into()) });
    log.record(Entry::MilestoneTaken { milestone: milestone.into() });
    log
}

fn start_attempt(log: &RunLog, item: &str, output: &str) -> std::path::PathBuf {
    let transcript = log.transcript(item, "implement", 1);
    std::fs::write(&transcript, output).unwrap();
    let (item, role, agent) = (item.into(), "implement".into(), "claude".into());
    log.record(Entry::AttemptStarted {
        model: None,
        item,
        role,
        attempt: 1,
        agent,
        transcript: transcript.clone(),
    });
    transcript
}

fn end_attempt(log: &RunLog, item: &str, cost: Option<f64>) {
    let (item, role, usage) = (item.into(), "implement".into(), Usage { cost, ..Usage::default() });
    log.record(Entry::AttemptEnded { item, role, attempt: 1, usage, seconds: 1.0, failure: None });
}

/// A child that ends with its test.
struct Owned(Child);

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// What a live view must come through. `sees` waits until the view shows a text.
fn upheavals(sandbox: &Sandbox, sees: impl Fn(&str)) {
    let task = ".pm/w1/m1/t001.md";
    let whole = sandbox.read(task);
    sandbox.write(task, &whole[..30]);
    sees("broken");
    sandbox.write(task, whole.replace("Retry", "Saved whole"));
    sees("Saved whole");
    sandbox.git(&["checkout", "-q", "."]);

    // A branch without a board takes the watched folder away, and coming back makes a new one.
    sandbox.git(&["checkout", "-qb", "bare"]);
    sandbox.git(&["rm", "-rq", ".pm"]);
    sees("there is no board");
    std::fs::remove_dir_all(sandbox.dir.join(".pm")).ok();
    sandbox.commit("No board");
    sandbox.git(&["checkout", "-q", "main"]);
    sees("Uploads");
    sandbox.replace(task, "Retry", "After the checkout");
    sees("After the checkout");

    finish(sandbox, "w1/m1");
    sees("unshipped");
    add_milestone(sandbox, "Downloads");
    sees("Downloads");
    sandbox.replace(".pm/w1/m2/t001.md", "Retry", "In a new folder");
    sees("In a new folder");
}
