//! `pmb adopt`, on small plans in each tool's format.

mod again;
mod backlog;
mod beads;
mod laws;
mod ralph;
mod refusals;
pub mod spec_kit;
mod task_master;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// A board after `pmb adopt`, whose items go by their former ids.
struct Adopted {
    sandbox: Sandbox,
    report: Value,
}

impl Adopted {
    /// Adopts a path. The board must then have no error, and no file outside it may have changed.
    #[track_caller]
    fn from(sandbox: &Sandbox, path: &str) -> Self {
        let outside_board = || {
            let mut files = sandbox.files();
            files.retain(|path, _| !path.starts_with(".pm/"));
            files
        };
        let before = outside_board();
        let report = sandbox.json(&["adopt", path]);
        assert!(before == outside_board(), "the source has changed");
        sandbox.assert_clean();
        Self { sandbox: sandbox.clone(), report }
    }

    /// Adopts one file on a new board.
    #[track_caller]
    fn file(path: &str, content: impl ToString) -> Self {
        let sandbox = Sandbox::board();
        sandbox.write(path, content.to_string());
        Self::from(&sandbox, path)
    }

    fn items(&self) -> &[Value] {
        self.report["items"].as_array().unwrap()
    }

    #[track_caller]
    fn id(&self, former_id: &str) -> &str {
        let item = self.items().iter().find(|item| item["former_id"] == former_id);
        item.unwrap_or_else(|| panic!("no {former_id} in {}", self.report))["id"].as_str().unwrap()
    }

    fn former_ids(&self, ids: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<&str> {
        let former = |id: &str| self.items().iter().find(|item| item["id"] == id).unwrap();
        ids.into_iter().map(|id| former(id.as_ref())["former_id"].as_str().unwrap()).collect()
    }

    #[track_caller]
    fn show(&self, former_id: &str) -> Value {
        self.sandbox.json(&["show", self.id(former_id)])
    }

    fn status(&self, former_id: &str) -> String {
        self.sandbox.status_of(self.id(former_id))
    }

    fn text(&self, former_id: &str) -> String {
        self.sandbox.read(self.show(former_id)["path"].as_str().unwrap())
    }

    fn criteria(&self, former_id: &str) -> Vec<String> {
        let shown = self.show(former_id);
        let criteria = shown["criteria"].as_array().unwrap().iter();
        criteria.map(|criterion| criterion["text"].as_str().unwrap().to_owned()).collect()
    }

    fn depends_on(&self, former_id: &str) -> Vec<&str> {
        let shown = self.show(former_id);
        self.former_ids(shown["depends_on"].as_array().unwrap().iter().flat_map(Value::as_str))
    }

    fn ready(&self) -> Vec<&str> {
        self.former_ids(self.sandbox.ids(&["next"]))
    }

    #[track_caller]
    fn assert_has(&self, former_id: &str, parts: &[&str]) {
        let text = self.text(former_id);
        for part in parts {
            assert!(text.contains(part), "no {part:?} in:\n{text}");
        }
    }

    #[track_caller]
    fn assert_warns(&self, part: &str) {
        assert!(self.report["warnings"].to_string().contains(part), "{}", self.report["warnings"]);
    }
}

/// A beads issue. Each link is a type of dependency and the other issue.
fn issue(id: &str, status: &str, links: &[(&str, &str)]) -> Value {
    let link = |(kind, other): &(&str, &str)| json!({"depends_on_id": other, "type": kind});
    let dependencies: Vec<Value> = links.iter().map(link).collect();
    json!({"id": id, "title": format!("Do {id}"), "status": status, "dependencies": dependencies})
}

fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

fn jsonl(issues: &[Value]) -> String {
    issues.iter().map(|issue| format!("{issue}\n")).collect()
}
