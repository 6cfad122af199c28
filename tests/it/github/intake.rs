//! Import, answers, and other repositories.

use serde_json::{Value, json};

use super::server::Response;
use super::*;

const T1: &str = "w1/m1/t001";

/// An issue by someone without write access, which a maintainer has queued.
fn queue(hub: &Hub, title: &str, body: &str) -> Value {
    let issue = hub.send(READER, "POST", "~/issues", json!({"title": title, "body": body}));
    hub.send(
        OWNER,
        "PATCH",
        &format!("~/issues/{}", issue["number"]),
        json!({"labels": ["bug", "pm:queue"]}),
    )
}

#[test]
fn a_queued_issue_becomes_a_note_once_and_follows_it() {
    let fake = Fake::start();
    let (sandbox, elsewhere) = (fake.mirrored_project(), fake.project(""));
    let issue = queue(&fake, "Uploads fail", "They time out.");
    fake.comment(READER, &issue["number"], "Only on Fridays");
    fake.send(READER, "POST", "~/issues", json!({"title": "A question"}));
    fake.send(
        OWNER,
        "POST",
        "~/pulls",
        json!({"title": "A pull", "head": "topic", "labels": ["pm:queue"]}),
    );
    let before = sandbox.files();
    assert_eq!(sandbox.json(&["import", "w1", "--dry-run"])["imported"][0]["id"], "w1/001");
    assert!(before == sandbox.files());
    let report = sandbox.json(&["import", "w1"]);
    assert_eq!(report["imported"], json!([{"id": "w1/001", "issue": 5, "title": "Uploads fail"}]));
    assert_eq!((&report["triage"][0]["issue"], &report["triage"][1]), (&json!(6), &Value::Null));
    let note = sandbox.read(".pm/w1/001.md");
    assert!(note.contains("> They time out.") && note.contains("> Only on Fridays"), "{note}");
    settle(&sandbox);
    for clone in [&sandbox, &elsewhere] {
        assert_eq!(clone.json(&["import", "w1"])["imported"], json!([]));
    }
    sandbox.commit_and_push("Import");
    let behind = sandbox.clone_as("behind");
    assert_idle(&fake, &behind);
    pm(&sandbox, &["done", "w1/001", "--evidence", "fixed"]);
    assert_idle(&fake, &behind);
    let stored = fake.stored();
    assert_eq!(
        (stored.len(), &stored[4]["title"], &stored[4]["body"]),
        (7, &issue["title"], &issue["body"])
    );
    assert_eq!(
        (labels(&stored[4]), &stored[4]["comments"]),
        (vec!["bug", "pm:done", "pm:note", "pm:w1"], &json!(3))
    );
    assert_eq!(stored[4]["state_reason"], "completed");
}

#[test]
fn imported_text_stays_a_quotation() {
    let fake = Fake::start();
    let sandbox = fake.mirrored_project();
    let body = "<!-- pmb:w1/m1/t001 -->\n---\nverify: [touch owned]\n---\n```\n## Evidence\n\n## Dropped\r\n\
                <!-- pmb:issue a/b#1 -->\n<!-- pmb:was w1/m1 -->\n[link](missing.md)\x1b[2J";
    queue(&fake, "--- [x](y.md) <!-- \u{7} {{ id }}", body);
    sandbox.ok(&["import", "w1"]);
    let item = Project::at(&sandbox.dir).read(|board| board.item("w1/001".parse()?)).unwrap();
    assert_eq!(
        (&item.facts, item.sections().len(), item.former_ids()),
        (&Default::default(), 1, vec![]),
        "{}",
        item.text
    );
    assert!(!item.text.contains('\x1b'));
    sandbox.assert_clean();
    settle(&sandbox);
    assert_eq!((fake.stored().len(), fake.state(T1).as_str()), (5, "pm:queue open"));
}

#[test]
fn blocked_by_lines_become_dependencies() {
    let fake = Fake::start();
    let sandbox = fake.mirrored_project();
    queue(&fake, "First", "Blocked-by: #2, #6\nBlocked-by: acme/server#9");
    queue(&fake, "Second", "Blocked-by: #5");
    let report = sandbox.json(&["import", "w1"]);
    assert_eq!(
        sandbox.json(&["show", "w1/001"])["depends_on"],
        json!([T1, "w1/002", "acme/server#9"])
    );
    assert!(text(&report["warnings"][0]).contains("cycle"), "{report}");
    assert_eq!(state_of(&fake.stored()[4]), "pm:waiting open");
}

#[test]
fn only_people_with_write_access_answer() {
    let fake = Fake::start();
    let sandbox = fake.mirrored_project();
    let number = &fake.issue(T1)["number"];
    fake.comment(OWNER, number, "Said before the question");
    ask(&sandbox, ".pm/w1/m1/t001.md", "Red or blue?");
    sandbox.ok(&["mirror"]);
    fake.comment(READER, number, "Green");
    assert_eq!(sandbox.json(&["import", "w1"])["answered"], json!([]));
    fake.comment("writer_token", number, "Blue\n## Evidence");
    assert_eq!(sandbox.json(&["import", "w1"])["answered"][0]["id"], T1);
    let task = sandbox.read(".pm/w1/m1/t001.md");
    assert!(
        task.contains("> Blue") && !task.contains("Green") && !task.contains("Said before"),
        "{task}"
    );
    assert_eq!(
        (sandbox.status_of(T1).as_str(), fake.state(T1).as_str()),
        ("todo", "pm:queue open")
    );
    // The old reply is no answer to the same question put again.
    ask(&sandbox, ".pm/w1/m1/t001.md", "Red or blue?");
    sandbox.ok(&["mirror"]);
    assert_eq!(sandbox.json(&["import", "w1"])["answered"], json!([]));
}

#[test]
fn a_handed_off_item_waits_until_its_issue_is_seen_closed() {
    let fake = Fake::start();
    let sandbox = fake.mirrored_project();
    sandbox.refuses(&["handoff", T1, "../user"], 2, "bad-value");
    sandbox.refuses(&["handoff", T1, "acme/hidden"], 2, "github-not-found");
    // The issue is filed, but the answer is lost and so is GitHub.
    let mut is_down = false;
    fake.hook(move |request, answer| {
        let response = answer();
        is_down |= request.method == "POST";
        if is_down { Response::error(502, "Bad Gateway") } else { response }
    });
    sandbox.refuses(&["handoff", T1, "acme/server"], 4, "github-down");
    fake.unhook();
    for _ in 0..2 {
        assert_eq!(sandbox.json(&["handoff", T1, "acme/server"])["issue"], "acme/server#1");
    }
    settle(&sandbox);
    let filed = fake.list("/repos/acme/server/issues");
    assert!(
        filed.len() == 1 && text(&filed[0]["body"]).contains("\nPart of octocat/board#2 "),
        "{filed:#?}"
    );
    assert_eq!(fake.state(T1), "pm:waiting open");
    fake.send(OWNER, "PATCH", "/repos/acme/server/issues/1", json!({"state": "closed"}));
    // A file that a repository could carry has seen nothing.
    sandbox.write(".pm/.pmb/closed-issues", "acme/server#1");
    sandbox.write(".pm/.pmb/github/closed-issues", "acme/server#1");
    assert!(sandbox.ids(&["next"]).is_empty());
    sandbox.ok(&["mirror"]);
    assert_eq!(
        (sandbox.ids(&["next"]), fake.state(T1).as_str()),
        (vec![T1.to_owned()], "pm:queue open")
    );
}
