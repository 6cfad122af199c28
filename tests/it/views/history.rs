//! What the views take from git's history: the commit that shipped an item, and what a branch did.

use serde_json::Value;

use super::serve::Server;
use super::*;

/// Commits on a day of March 2026, pushes, and gives the commit.
fn commit_on(sandbox: &Sandbox, day: u32, message: &str) -> String {
    let time = format!("2026-03-{day:02}T12:00:00Z");
    sandbox.with_env("GIT_COMMITTER_DATE", time).commit_and_push(message);
    sandbox.git(&["rev-parse", "HEAD"])
}

fn commit_code(sandbox: &Sandbox, commits: usize) {
    for _ in 0..commits {
        sandbox.git(&["commit", "-q", "--allow-empty", "-m", "Code"]);
    }
}

fn shipped_in(sandbox: &Sandbox, id: &str) -> Value {
    sandbox.json(&["show", id])["commit"].clone()
}

#[test]
fn what_was_dropped_was_never_shipped() {
    let sandbox = project();
    add_milestone(&sandbox, "Downloads");
    sandbox.ok(&["pm", "drop", "w1/m1/t002", "--reason", "Not wanted."]);
    ["w1/m1/t001", "w1/m1/t003", "w1/m2/t001"].iter().for_each(|id| done(&sandbox, id));
    sandbox.ok(&["pm", "drop", "w1/m2", "--reason", "Not wanted."]);
    let commit = commit_on(&sandbox, 2, "Close both");

    for id in ["w1/m1", "w1/m1/t001"] {
        assert_eq!(shipped_in(&sandbox, id), commit, "{id}");
    }
    let server = Server::start(&sandbox);
    for id in ["w1/m1/t002", "w1/m2", "w1/m2/t001", "w1/m2/t002"] {
        assert_eq!(shipped_in(&sandbox, id), Value::Null, "{id}");
        assert!(!server.get(&format!("/item/{id}")).1.contains("Shipped in"), "{id}");
    }
}

#[test]
fn a_shallow_clone_names_only_a_commit_that_it_knows_to_have_shipped() {
    let sandbox = project();
    ["Downloads", "Sharing"].iter().for_each(|title| _ = add_milestone(&sandbox, title));
    finish(&sandbox, "w1/m1");
    commit_on(&sandbox, 2, "Uploads");
    finish(&sandbox, "w1/m2");
    let oldest = commit_on(&sandbox, 3, "Downloads\n\nPmb-Milestone: w1/m2");
    finish(&sandbox, "w1/m3");
    let newest = commit_on(&sandbox, 4, "Sharing");

    let (remote, folder) = (sandbox.remote(), sandbox.outside("shallow"));
    let url = format!("file://{}", remote.display());
    sandbox.git(&["clone", "-q", "--depth", "2", "-b", "main", &url, folder.to_str().unwrap()]);
    let shallow = sandbox.inside(&folder);
    assert_eq!(shipped_in(&shallow, "w1/m1"), Value::Null);
    assert_eq!(shipped_in(&shallow, "w1/m2/t001"), oldest);
    assert_eq!(shipped_in(&shallow, "w1/m3"), newest);
}

#[test]
fn an_archived_milestone_takes_its_shipping_with_it_when_it_moves() {
    let sandbox = project();
    sandbox.ok(&["pm", "new", "workstream", "Later"]);
    finish(&sandbox, "w1/m1");
    let commit = commit_on(&sandbox, 2, "Uploads\n\nPmb-Milestone: w1/m1");
    let still_shipped_then = |id: &str| {
        assert_eq!(shipped_in(&sandbox, id), commit, "{id}");
        assert_eq!(shipped_in(&sandbox, &format!("{id}/t002")), commit, "{id}");
        assert_eq!(
            sandbox.json(&["stats"])["shipped"]["milestones"],
            json!([{"id": id, "title": "Uploads", "date": "2026-03-02", "commit": commit}])
        );
    };
    for (day, from, to) in [(10, "w1/m1", "w2/m1"), (20, "w2/m1", "w1/m2")] {
        commit_code(&sandbox, 3);
        sandbox.ok(&["pm", "move", from, to]);
        still_shipped_then(to);
        commit_on(&sandbox, day, "Move it");
        still_shipped_then(to);
    }
}

#[test]
fn what_was_reopened_is_shipped_by_the_commit_that_closed_it_again() {
    let sandbox = project();
    finish(&sandbox, "w1/m1");
    commit_on(&sandbox, 2, "Uploads");
    commit_code(&sandbox, 9);
    sandbox.ok(&["pm", "reopen", "w1/m1/t001", "--reason", "It broke."]);
    commit_on(&sandbox, 3, "Reopen");
    finish(&sandbox, "w1/m1");
    assert_eq!(shipped_in(&sandbox, "w1/m1"), Value::Null);
    let again = commit_on(&sandbox, 4, "Uploads, again");
    for _ in 0..9 {
        assert_eq!(shipped_in(&sandbox, "w1/m1"), again);
        commit_code(&sandbox, 1);
    }
}

/// `main` has finished a task and added a milestone since `feature` left it to add a task.
pub fn with_a_branch() -> Sandbox {
    let sandbox = project();
    sandbox.git(&["checkout", "-qb", "feature/a+b"]);
    sandbox.ok(&["pm", "add-task", "w1/m1", "Made on the branch"]);
    sandbox.commit("Plan more");
    sandbox.git(&["checkout", "-q", "main"]);
    done(&sandbox, "w1/m1/t001");
    add_milestone(&sandbox, "Downloads");
    sandbox.commit("Move on");
    sandbox
}

#[test]
fn changes_are_what_a_branch_did_and_lead_to_its_own_items() {
    let sandbox = with_a_branch();
    let tip = sandbox.git(&["rev-parse", "feature/a+b"]);
    let server = Server::start(&sandbox);
    let only_the_branchs = |path: &str, link: &str| {
        server.shows(path, &["Made on the branch", "since it left", link]);
        let page = server.get(path).1;
        assert!(!page.contains(">deleted<") && !page.contains(">reopened<"), "{page}");
    };
    server.shows("/diff", &["from=main&amp;to=feature%2Fa%2Bb"]);
    only_the_branchs("/diff?from=main&to=feature%2Fa%2Bb", &format!("/t004?at={tip}"));
    server.shows(&format!("/item/w1/m1/t004?at={tip}"), &["Made on the branch", &tip[..8]]);
    server.shows(&format!("/item/w1/m1?at={tip}"), &["0/4", &format!("/t004?at={tip}")]);
    assert_eq!(server.get("/item/w1/m1/t004").0, 404);
    assert_eq!(server.get(&format!("/item/w1/m2?at={tip}")).0, 404);
    assert_eq!(server.get("/item/w1/m1?at=nowhere").0, 400);
    server.shows("/diff?from=main&to=main~1", &["already has every commit"]);

    sandbox.git(&["checkout", "-q", "feature/a+b"]);
    only_the_branchs("/diff?from=main", "/t004\"");
    std::fs::remove_file(sandbox.dir.join(".pm/w1/m1/t004.md")).unwrap();
    server.shows("/diff?from=HEAD", &[">deleted<", &format!("/t004?at={tip}")]);
}
