//! Several clones mirror to one repository.

use serde_json::json;

use super::*;

const T1: &str = "w1/m1/t001";

#[test]
fn a_clone_that_is_behind_undoes_nothing() {
    let fake = Fake::start();
    let ahead = fake.mirrored_project();
    let behind = ahead.clone_as("behind");
    pm(&ahead, &["done", T1, "--skip-verify", "--evidence", "seen"]);
    assert_idle(&fake, &behind);
    assert_eq!(behind.json(&["mirror"])["behind"], json!([T1, "w1/m1/t002"]));
    ahead.commit_and_push("Done");
    behind.commit("Something else");
    assert_idle(&fake, &behind);
    behind.git(&["fetch", "-q"]);
    assert_idle(&fake, &behind);
    behind.git(&["pull", "-q", "--rebase"]);
    pm(&behind, &["reopen", T1, "--reason", "it broke"]);
    assert_eq!(fake.state(T1), "pm:queue open");
    assert_idle(&fake, &ahead);
    ahead.ok(&["mirror", "--force"]);
    assert_eq!(fake.state(T1), "pm:done completed");
}

#[test]
fn a_shallow_clone_carries_on() {
    let fake = Fake::start();
    let sandbox = fake.mirrored_project();
    pm_unseen(&sandbox, &["drop", T1, "--reason", "no"]);
    sandbox.with_env("GIT_COMMITTER_DATE", "2099-01-01T00:00:00Z").commit_and_push("Drop");
    let shallow = sandbox.inside(sandbox.outside("shallow"));
    sandbox.git(&[
        "clone",
        "-q",
        "--depth=1",
        &format!("file://{}", sandbox.remote().display()),
        shallow.dir.to_str().unwrap(),
    ]);
    assert_eq!(shallow.json(&["mirror"])["behind"], json!([]));
    assert_eq!(fake.state(T1), "pm:dropped not_planned");
}

#[test]
fn two_items_with_one_id_each_keep_their_own_issue() {
    let fake = Fake::start();
    let first = fake.mirrored_project();
    let second = first.clone_as("second");
    pm(&first, &["add", "w1", "Apples", "--why", "w"]);
    let apples = fake.issue("w1/001")["number"].clone();
    pm(&second, &["add", "w1", "Pears", "--why", "w"]);
    second.commit_and_push("Pears");
    assert_idle(&fake, &second);
    first.git(&["fetch", "-q"]);
    assert_idle(&fake, &first);
    pm(&first, &["move", "w1/001", "w1/002"]);
    assert_eq!(fake.issue("w1/001")["title"], "w1/001: Pears");
    assert_eq!((&fake.issue("w1/002")["number"], fake.stored().len()), (&apples, 6));
    assert_idle(&fake, &second);
}

#[test]
fn an_item_retitled_elsewhere_keeps_its_issue() {
    let fake = Fake::start();
    let first = fake.mirrored_project();
    pm(&first, &["add", "w1", "Apples", "--why", "w"]);
    first.commit_and_push("Apples");
    let second = first.clone_as("second");
    second.replace(".pm/w1/001.md", "Apples", "Green apples");
    second.commit_and_push("Retitle");
    second.ok(&["mirror"]);
    assert_eq!(fake.issue("w1/001")["title"], "w1/001: Green apples");
    assert_idle(&fake, &first);
}

#[test]
fn of_two_issues_made_at_once_the_first_stays() {
    let fake = Fake::start();
    let sandbox = fake.mirrored_project();
    let issue = fake.issue(T1);
    fake.send(
        OWNER,
        "POST",
        "~/issues",
        json!({"title": issue["title"], "body": issue["body"], "labels": labels(&issue)}),
    );
    sandbox.ok(&["mirror"]);
    assert_eq!(
        fake.issues_of(T1).iter().map(state_of).collect::<Vec<_>>(),
        [" not_planned", "pm:queue open"]
    );
    assert_idle(&fake, &sandbox);
}

#[test]
fn two_boards_of_one_repository_keep_apart() {
    let fake = Fake::start();
    let top = fake.mirrored_project();
    pm(&top, &["add", "w1", "Same", "--why", "w"]);
    top.write("app/.pm/config.yaml", top.read(".pm/config.yaml"));
    let app = top.inside("app");
    app.ok(&["init"]);
    pm(&app, &["add", "w1", "Same", "--why", "w"]);
    assert_eq!(fake.issues_of("w1/001").len(), 2);
    assert_idle(&fake, &top);
    assert_idle(&fake, &app);
}

/// Two clones take turns at random operations. Whatever they do, the issues follow, and the one behind writes nothing.
#[test]
fn issues_follow_any_sequence_of_changes() {
    for seed in 0..2 {
        let (fake, mut random) = (Fake::start(), fastrand::Rng::with_seed(seed));
        let first = fake.mirrored_project();
        let mut clones = [first.clone_as("second"), first];
        for step in 0..12 {
            let [here, behind] = &clones;
            let items = here.json(&["list", "--all"])["items"].as_array().unwrap().clone();
            let (id, title) =
                (text(&items[random.usize(1..items.len())]["id"]), format!("Title {step}"));
            let operations: [&[&str]; 9] = [
                &["add", "w1", &title, "--why", "w"],
                &["claim", id],
                &["block", id, "--reason", &title],
                &["unblock", id],
                &["done", id, "--skip-verify", "--evidence", &title],
                &["drop", id, "--reason", &title],
                &["reopen", id, "--reason", &title],
                &["set", id, "title", &title],
                &["move", id, &format!("w1/m1/t{}", 100 + step)],
            ];
            here.pmb(&[&["pm"], operations[random.usize(..operations.len())]].concat());
            settle(here);
            assert_idle(&fake, behind);
            let items = here.json(&["list", "--all"])["items"].as_array().unwrap()[1..].to_vec();
            assert_eq!(fake.stored().len(), items.len(), "seed {seed}, step {step}");
            for item in items {
                let is_closed = item["status"] == "done" || item["status"] == "dropped";
                assert_eq!(
                    fake.issue(text(&item["id"]))["state"] == "closed",
                    is_closed,
                    "seed {seed}, step {step}"
                );
            }
            if random.bool() {
                here.commit_and_push("Work");
                here.ok(&["mirror"]);
                behind.git(&["pull", "-q"]);
                assert_idle(&fake, behind);
                clones.reverse();
            }
        }
    }
}
