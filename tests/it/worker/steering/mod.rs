//! What a person tells a loop, while it runs and afterwards.

mod deciding;
mod edits;
mod errands;
mod queues;
mod random;
mod report;
mod running;
mod undoing;

use std::process::Child;

use serde_json::{Value, json};

use super::{FIRST, task, task_with};
use crate::support::{Ran, Sandbox, eventually};

const SECOND: &str = "w1/m1/t002";

/// On its first call it writes its file and stays at work until `go`. Later calls finish at once.
const LINGERS: &str = r#"work; if [ ! -e "$here/at-work" ]; then echo $$ > "$here/pid"; touch "$here/at-work"; await go; fi; report"#;

impl Sandbox {
    /// A run whose agent for `who` has begun, and waits for `go`.
    fn run_lingering(&self, who: &str, flags: &[&str]) -> Child {
        self.behave(&format!("implement {who}"), LINGERS);
        let run = self.start_working("w1", flags);
        eventually("the agent's start", || self.outside("at-work").exists());
        run
    }

    /// Two tasks, of which the second waits for the first.
    fn chain(config: &str) -> Self {
        Self::with_tasks(
            config,
            json!([task(FIRST), task_with(SECOND, json!({"depends_on": [1]}))]),
        )
    }

    /// Nothing is uncommitted, unpushed or left to pull.
    #[track_caller]
    fn assert_in_step(&self) {
        assert_eq!(self.git(&["status", "--porcelain"]), "");
        assert_eq!(self.git(&["rev-parse", "HEAD"]), self.on_remote(&["rev-parse", "main"]));
        self.assert_clean();
    }

    fn base_has(&self, file: &str) -> bool {
        self.on_remote(&["ls-tree", "-r", "--name-only", "main"]).lines().any(|line| line == file)
    }

    /// The commands that `status` gives for what needs a person.
    fn advice(&self) -> Vec<String> {
        let command = |need: &Value| need["command"].as_str().unwrap().to_owned();
        self.json(&["status"])["needs"].as_array().unwrap().iter().map(command).collect()
    }

    /// Runs a printed command, with `yes` where it leaves room for words.
    fn follow(&self, advice: &str) -> Ran {
        let words = shlex::split(&advice.replace('…', "yes")).unwrap();
        assert_eq!(words[0], "pmb", "{advice}");
        self.pmb(&words[1..].iter().map(String::as_str).collect::<Vec<_>>())
    }
}
