//! What one clone's mirror shows.

use std::process::Stdio;

use serde_json::{Value, json};

use super::*;
use crate::support::PMB;

const T1: &str = "w1/m1/t001";
const T2: &str = "w1/m1/t002";

#[test]
fn init_turns_it_on_and_a_dry_run_writes_nothing() {
    let fake = Fake::start();
    let sandbox =
        Sandbox::repository().with_env("GITHUB_API_URL", &fake.url).with_env("GH_TOKEN", OWNER);
    sandbox.ok(&["pm", "add", "w1", "An idea", "--why", "it helps"]);
    sandbox.refuses(&["mirror"], 2, "mirror-off");
    sandbox.refuses(&["init", "--github"], 2, "no-github-repo");
    sandbox.git(&["remote", "set-url", "origin", "git@github.com:octocat/board.git"]);
    assert!(
        sandbox
            .ok(&["init", "--github"])
            .contains("visible to all who can read the issues of octocat/board")
    );
    assert!(fake.world().log.is_empty());
    let plan = sandbox.json(&["mirror", "--dry-run"]);
    assert_eq!(
        plan["changes"],
        json!([{"id": "w1/001", "action": "create", "issue": null, "label": "pm:queue"}])
    );
    assert!(fake.world().log.iter().all(|request| request.starts_with("GET")));
}

#[test]
fn open_items_get_issues_and_archived_ones_do_not() {
    let fake = Fake::start();
    let sandbox = fake.project("");
    pm_unseen(&sandbox, &["add", "w1", "Old", "--why", "once"]);
    pm_unseen(&sandbox, &["drop", "w1/001", "--reason", "no"]);
    pm_unseen(&sandbox, &["add", "w1", "New", "--why", "now"]);
    sandbox.ok(&["mirror"]);
    let (milestone, task) = (fake.issue("w1/m1"), fake.issue(T1));
    assert_eq!((fake.stored().len(), fake.issues_of("w1/001").len()), (5, 0));
    assert_eq!(labels(&task), ["pm:queue", "pm:task", "pm:w1"]);
    assert_eq!(labels(&fake.issue("w1/002")), ["pm:note", "pm:queue", "pm:w1"]);
    assert_eq!(fake.state(T2), "pm:waiting open");
    assert_eq!(task["parent_issue_url"], milestone["number"].to_string());
    let body = text(&task["body"]);
    assert!(
        body.starts_with("<!-- pmb:w1/m1/t001 -->\n\n") && body.contains("Write t001."),
        "{body}"
    );
    assert!(body.contains("/octocat/board/blob/HEAD/.pm/w1/m1/t001.md)"), "{body}");
    let made = fake.list("~/labels");
    assert!(
        made.len() == 12 && made.iter().all(|label| label["description"].is_string()),
        "{made:#?}"
    );
}

#[test]
fn a_second_mirror_writes_nothing_and_takes_two_requests_at_most() {
    let fake = Fake::start();
    let sandbox = fake.project("").with_env("GH_TOKEN", "writer_token");
    sandbox.ok(&["mirror"]);
    pm(&sandbox, &["done", T1, "--skip-verify", "--evidence", "seen"]);
    pm(&sandbox, &["add", "w1", "An idea", "--why", "it helps"]);
    assert_eq!(assert_idle(&fake, &sandbox), 1);
    sandbox.commit_and_push("Work");
    // As a browser saves it.
    let issue = fake.issue(T2);
    fake.set(&issue["number"], "body", text(&issue["body"]).replace('\n', "\r\n").into());
    assert_eq!(assert_idle(&fake, &sandbox), 1);
    assert_eq!(assert_idle(&fake, &sandbox.clone_as("fresh")), 2);
}

#[test]
fn each_state_change_arrives_by_itself_in_three_requests_an_item() {
    let fake = Fake::start();
    let sandbox = fake.mirrored_project();
    let steps: [(&[&str], usize, &str); 7] = [
        (&["claim", T1], 2, "pm:dispatched open"),
        (&["block", T1, "--reason", "no disk"], 2, "pm:blocked open"),
        (&["unblock", T1], 2, "pm:queue open"),
        (&["done", T1, "--skip-verify", "--evidence", "seen working"], 2, "pm:done completed"),
        (&["reopen", T1, "--reason", "it broke"], 2, "pm:queue open"),
        (&["set", T1, "title", "Another title"], 1, "pm:queue open"),
        (&["drop", T1, "--reason", "not needed"], 2, "pm:dropped not_planned"),
    ];
    for (args, changed, state) in steps {
        let requests = fake.during(|| pm(&sandbox, args));
        assert_eq!(fake.state(T1), state);
        assert!(requests.len() <= 3 * changed, "{args:?}: {requests:#?}");
        assert_idle(&fake, &sandbox);
    }
    let comments = fake.comments(T1);
    let said = ["no disk", "seen working", "not needed"];
    assert!(
        comments.len() == 3
            && comments.iter().zip(said).all(|(comment, said)| comment.contains(said)),
        "{comments:#?}"
    );
    pm(&sandbox, &["add", "w1", "An idea", "--why", "it helps"]);
    assert_idle(&fake, &sandbox);
    assert_eq!(fake.during(|| pm(&sandbox, &["done", "w1/001", "--evidence", "seen"])).len(), 3);
}

#[test]
fn a_change_mirrors_its_own_items_only() {
    let fake = Fake::start();
    let sandbox = fake.project("");
    pm(&sandbox, &["add", "w1", "An idea", "--why", "it helps"]);
    assert_eq!(fake.stored().len(), 1);
}

#[test]
fn done_becomes_dropped_though_the_issue_is_closed() {
    let fake = Fake::start();
    let sandbox = fake.mirrored_project();
    pm(&sandbox, &["done", T1, "--skip-verify", "--evidence", "seen"]);
    sandbox.replace(".pm/w1/m1/done/t001.md", "status: done", "status: dropped");
    sandbox.ok(&["mirror"]);
    assert_eq!(fake.state(T1), "pm:dropped not_planned");
}

#[test]
fn a_dropped_milestone_closes_with_its_tasks_as_not_planned() {
    let fake = Fake::start();
    pm(&fake.mirrored_project(), &["drop", "w1/m1", "--reason", "not needed"]);
    assert_eq!(
        fake.stored().iter().map(state_of).collect::<Vec<_>>(),
        ["pm:dropped not_planned"; 4]
    );
}

#[test]
fn a_moved_item_keeps_its_issue() {
    let fake = Fake::start();
    let sandbox = fake.mirrored_project();
    let (before, stale) = (fake.issue(T2)["number"].clone(), sandbox.clone_as("stale"));
    pm(&sandbox, &["new", "workstream", "Other"]);
    pm(&sandbox, &["move", "w1/m1", "w2"]);
    assert_eq!(labels(&fake.issue("w2/m1/t002")), ["pm:task", "pm:w2", "pm:waiting"]);
    sandbox.milestone("w1", "More", json!([{"title": "One", "objective": "o", "acceptance": ["a"]}, {"title": "Two", "objective": "o", "acceptance": ["a"]}]));
    let target = sandbox.ids(&["list", "w1", "--kind", "milestone"]).remove(0);
    settle(&sandbox);
    pm(&sandbox, &["move", "w2/m1/t002", &target]);
    let moved = fake.issue(&format!("{target}/t004"));
    assert_eq!(moved["number"], before);
    assert_eq!(moved["parent_issue_url"], fake.issue(&target)["number"].to_string());
    assert_idle(&fake, &stale);
    sandbox.commit_and_push("Move");
    assert_idle(&fake, &stale);
    assert_idle(&fake, &sandbox.clone_as("fresh"));
    assert_eq!(fake.stored().len(), 8);
}

#[test]
fn what_people_wrote_stays_and_a_strangers_marker_is_ignored() {
    let fake = Fake::start();
    let sandbox = fake.project("");
    let forged = json!({"title": "Mine", "body": format!("<!-- pmb:{T1} -->\n\nhello")});
    let forged = fake.send(READER, "POST", "~/issues", forged);
    let pull = json!({"title": "A pull", "body": format!("<!-- pmb:{T2} -->"), "head": "topic"});
    let pull = fake.send(OWNER, "POST", "~/pulls", pull);
    fake.send(OWNER, "POST", "~/labels", json!({"name": "PM:Queue", "color": "000000"}));
    sandbox.ok(&["mirror"]);
    let number = &fake.issue(T1)["number"];
    let names = json!({"labels": ["bug", "pm:someday", "pm:queue", "pm:task", "pm:w1"]});
    fake.send(OWNER, "PATCH", &format!("~/issues/{number}"), names);
    fake.comment(READER, number, "Me too");
    pm(&sandbox, &["done", T1, "--skip-verify", "--evidence", "seen"]);
    assert_eq!(labels(&fake.issue(T1)), ["bug", "pm:done", "pm:someday", "pm:task", "pm:w1"]);
    assert_eq!(fake.comments(T1)[0], "Me too");
    assert_eq!(fake.stored()[..2], [forged, pull]);
    assert_eq!(fake.list("~/labels")[0], json!({"name": "PM:Queue", "color": "000000"}));
    assert_eq!(assert_idle(&fake, &sandbox), 1);
}

#[test]
fn what_people_do_to_a_mirrored_issue_is_put_right() {
    let fake = Fake::start();
    let sandbox = fake.mirrored_project();
    let before = fake.issue(T1);
    let edit = json!({"state": "closed", "body": "gone", "labels": ["pm:done", "pm:blocked"]});
    fake.send(OWNER, "PATCH", &format!("~/issues/{}", before["number"]), edit);
    sandbox.ok(&["mirror"]);
    assert_eq!(
        (fake.state(T1), &fake.issue(T1)["body"]),
        ("pm:queue open".into(), &before["body"])
    );
}

#[test]
fn board_text_pings_nobody_leaks_nothing_and_fits() {
    let fake = Fake::start();
    let sandbox = fake.project("");
    let title = format!("Ask @octocat, fixes #1 {}", "long ".repeat(90));
    let body = format!(
        "Closes #2, cc @team, {OWNER}\n\n<!-- pmb:stamp {{}} -->\n\n```\n{}",
        "ab ".repeat(35_000)
    );
    pm(
        &sandbox,
        &["add", "w1", title.trim(), "--why", "resolves octocat/board#3", "--body", &body],
    );
    pm(&sandbox, &["block", "w1/001", "--reason", "ask @boss, closes #4"]);
    let issue = fake.issue("w1/001");
    let shown =
        format!("{} {} {}", issue["title"], issue["body"], fake.comments("w1/001").concat());
    for active in ["@octocat", "@team", "@boss", "#1", "#2", "#3", "#4", OWNER] {
        assert!(!shown.contains(active), "{active}");
    }
    sandbox.ok(&["mirror"]);
    assert_idle(&fake, &sandbox);
}

#[test]
fn a_question_is_put_once() {
    let fake = Fake::start();
    let sandbox = fake.project("");
    ask(&sandbox, ".pm/w1/m1/t001.md", "Red or blue?");
    sandbox.commit_and_push("Ask");
    sandbox.ok(&["mirror"]);
    assert_idle(&fake, &sandbox.clone_as("fresh"));
    let (issue, comments) = (fake.issue(T1), fake.comments(T1));
    assert_eq!(state_of(&issue), "needs-user-decision open");
    assert!(
        comments.len() == 1
            && comments[0].contains("Red or blue?")
            && !text(&issue["body"]).contains("Red or")
    );
}

#[test]
fn a_server_without_sub_issues_is_asked_once() {
    let fake = Fake::start();
    fake.world().no_sub_issues = true;
    let sandbox = fake.mirrored_project();
    assert_eq!(
        fake.world().log.iter().filter(|request| request.ends_with("/sub_issues")).count(),
        1
    );
    assert_eq!(fake.issue(T1)["parent_issue_url"], Value::Null);
    assert_idle(&fake, &sandbox);
}

#[test]
fn watch_follows_hand_edits() {
    let fake = Fake::start();
    let sandbox = fake.project("");
    let mut command = sandbox.command(PMB, &["mirror", "--watch"]);
    let mut watch = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the first pass", || fake.stored().len() == 4);
    sandbox.replace(".pm/w1/m1/t001.md", "status: todo", "status: in_progress");
    eventually("the edit is mirrored", || fake.state(T1) == "pm:dispatched open");
    watch.kill().and_then(|()| watch.wait()).unwrap();
}
