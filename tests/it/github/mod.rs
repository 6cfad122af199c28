//! The mirror, pull requests, import and handoff, against a fake GitHub on loopback.

mod ci;
mod clones;
mod fake;
mod faults;
mod intake;
mod life;
mod mirror;
mod pulls;
mod server;

use std::path::Path;
use std::sync::Arc;

use pmb::config::Config;
use pmb::github::{Access, Client, SystemClock};
use pmb::mirror::Pulls;
use pmb::process::FileLock;
use pmb::project::Project;
use serde_json::{Value, json};

use crate::support::{Sandbox, eventually};
use fake::Fake;

const REPO: &str = "octocat/board";
const OWNER: &str = "owner_token";
/// The token of someone without write access.
const READER: &str = "reader_token";

/// A GitHub, fake or emulated, as people use it.
#[derive(Clone)]
pub struct Hub {
    url: String,
    repo: String,
}

impl Hub {
    #[track_caller]
    fn send(&self, token: &str, method: &str, path: &str, body: Value) -> Value {
        let url = format!("{}{}", self.url, path.replace('~', &format!("/repos/{}", self.repo)));
        let request = ureq::http::Request::builder().method(method).uri(url);
        let request = request
            .header("Authorization", format!("Bearer {token}"))
            .header("Content-Type", "application/json");
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let request = request.header("X-Person", "1");
        let reply = match body {
            Value::Null => agent.run(request.body(()).unwrap()),
            body => agent.run(request.body(body.to_string()).unwrap()),
        };
        reply
            .unwrap_or_else(|cause| panic!("{method} {path}: {cause}"))
            .body_mut()
            .read_json()
            .unwrap()
    }

    fn list(&self, path: &str) -> Vec<Value> {
        self.send(OWNER, "GET", &format!("{path}?state=all&per_page=100"), Value::Null)
            .as_array()
            .unwrap()
            .clone()
    }

    /// The issues whose title starts with an id.
    fn issues_of(&self, id: &str) -> Vec<Value> {
        self.list("~/issues")
            .into_iter()
            .filter(|issue| text(&issue["title"]).starts_with(&format!("{id}: ")))
            .collect()
    }

    #[track_caller]
    fn issue(&self, id: &str) -> Value {
        let issues = self.issues_of(id);
        assert_eq!(issues.len(), 1, "{id}: {issues:#?}");
        issues[0].clone()
    }

    /// An item's one state label, and `open` or why its issue is closed.
    #[track_caller]
    fn state(&self, id: &str) -> String {
        state_of(&self.issue(id))
    }

    fn comments(&self, id: &str) -> Vec<String> {
        let comments = self.list(&format!("~/issues/{}/comments", self.issue(id)["number"]));
        comments.iter().map(|comment| text(&comment["body"]).to_owned()).collect()
    }

    fn comment(&self, token: &str, number: &Value, said: &str) {
        self.send(token, "POST", &format!("~/issues/{number}/comments"), json!({"body": said}));
    }

    /// A published project with these lines of configuration, and w1/m1, whose second task waits for the first.
    fn project(&self, config: &str) -> Sandbox {
        let sandbox =
            Sandbox::board().with_env("GITHUB_API_URL", &self.url).with_env("GH_TOKEN", OWNER);
        sandbox.write(".pm/config.yaml", "closing: [closeout]\n");
        let task = |name: &str, after: Value| {
            json!({"title": format!("Make {name}"), "objective": format!("Write {name}."), "acceptance": ["It is there."],
                   "verify": [format!("test -f {name}")], "depends_on": after})
        };
        sandbox.milestone(
            "w1",
            "Two files",
            json!([task("t001", json!([])), task("t002", json!([1]))]),
        );
        sandbox.write(
            ".pm/config.yaml",
            format!("closing: [closeout]\ngithub:\n  repo: {}\n{config}\n", self.repo),
        );
        sandbox.published()
    }

    /// The library's view of the pull requests, with these keys under `github`.
    fn pulls(&self, token: &str, keys: &str) -> Pulls {
        let client =
            Client::new(Access::new(&self.url, token).unwrap(), Arc::new(SystemClock), None);
        let config = Config::parse(&format!("github: {{{keys}}}")).unwrap();
        Pulls::through(&Project::at(Path::new("unused")), &config, client, &self.repo)
    }

    fn mirrored_project(&self) -> Sandbox {
        let sandbox = self.project("");
        sandbox.ok(&["mirror"]);
        sandbox
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn labels(issue: &Value) -> Vec<&str> {
    let mut names: Vec<&str> =
        issue["labels"].as_array().unwrap().iter().map(|label| text(&label["name"])).collect();
    names.sort_unstable();
    names
}

fn state_of(issue: &Value) -> String {
    let is_state = |name: &&str| {
        (name.starts_with("pm:") || *name == "needs-user-decision")
            && !["pm:w1", "pm:w2", "pm:task", "pm:milestone", "pm:note"].contains(name)
    };
    let states: Vec<&str> = labels(issue).into_iter().filter(is_state).collect();
    format!(
        "{} {}",
        states.join("+"),
        if issue["state"] == "open" { "open" } else { text(&issue["state_reason"]) }
    )
}

/// Waits for the background mirror.
#[track_caller]
fn settle(sandbox: &Sandbox) {
    let project = Project::at(&sandbox.dir);
    let (outbox, lock) = (project.outbox().unwrap(), project.github_dir().unwrap().join("lock"));
    eventually("the mirror settles", || {
        if let Ok(reason) = std::fs::read_to_string(outbox.dir.join("reason")) {
            panic!("the mirror failed: {reason}");
        }
        outbox.peek().ids.is_empty() && !FileLock::is_held(Path::new(&lock))
    });
}

/// Runs `pmb pm`, and waits until GitHub shows it.
#[track_caller]
fn pm(sandbox: &Sandbox, args: &[&str]) {
    sandbox.ok(&[&["pm"], args].concat());
    settle(sandbox);
}

/// Runs `pmb pm` as a clone does that has the mirror off.
#[track_caller]
fn pm_unseen(sandbox: &Sandbox, args: &[&str]) {
    let config = sandbox.read(".pm/config.yaml");
    sandbox.write(".pm/config.yaml", "closing: [closeout]\n");
    sandbox.ok(&[&["pm"], args].concat());
    sandbox.write(".pm/config.yaml", config);
}

/// Blocks a task on a question, as the loop does.
fn ask(sandbox: &Sandbox, path: &str, question: &str) {
    sandbox.replace(path, "status: todo", "status: blocked");
    sandbox.write(path, format!("{}\n## Decision needed\n\n{question}\n", sandbox.read(path)));
}

/// Asserts that a mirror writes nothing, and gives how many requests it took.
#[track_caller]
fn assert_idle(fake: &Fake, sandbox: &Sandbox) -> usize {
    let requests = fake.during(|| assert_eq!(sandbox.json(&["mirror"])["changes"], json!([])));
    assert!(requests.iter().all(|request| request.starts_with("GET")), "{requests:#?}");
    requests.len()
}
