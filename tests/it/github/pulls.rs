//! Opening and merging a pull request, under the rules that a repository can have.

use pmb::mirror::{Ci, Feedback, Merge, Pull, PullDraft, Wait};

use super::fake::{Rules, Run};
use super::server::Response;
use super::*;

const BRANCH: &str = "pmb/w1/m1";
const AUTO: &str = "auto_merge: true";

fn draft(ready: bool) -> PullDraft {
    PullDraft {
        branch: BRANCH.into(),
        root: "root".into(),
        base: "main".into(),
        title: "Two files".into(),
        body: "It adds them.".into(),
        closes: Vec::new(),
        ready,
    }
}

/// A pull request that an earlier run made ready, and whose tests have passed.
fn green(rules: Rules) -> (Fake, Pulls, Pull) {
    let fake = Fake::start();
    let pulls = fake.pulls(OWNER, AUTO);
    let head = pulls.publish(&draft(true)).unwrap().head;
    fake.ran(&head, Run::of("CI", &[("test", "success")]));
    fake.world().rules = rules;
    let pull = pulls.find(BRANCH).unwrap().unwrap();
    (fake, pulls, pull)
}

#[track_caller]
fn waits_for(fake: &Fake, pulls: &Pulls, pull: &Pull) -> Wait {
    let Merge::Waiting(wait) = pulls.merge_if_ready(pull).unwrap() else { panic!("merged") };
    assert_eq!(fake.stored()[0]["state"], "open");
    wait
}

#[test]
fn it_is_merged_only_when_ready_since_an_earlier_run_and_green() {
    let fake = Fake::start();
    let pulls = fake.pulls(OWNER, AUTO);
    let pull = pulls.publish(&draft(false)).unwrap();
    fake.ran(&pull.head, Run::of("Labels", &[("label", "success")]));
    assert_eq!(waits_for(&fake, &pulls, &pull), Wait::Draft);
    let pull = pulls.publish(&draft(true)).unwrap();
    assert_eq!(waits_for(&fake, &pulls, &pull), Wait::JustMadeReady);
    let pull = pulls.find(BRANCH).unwrap().unwrap();
    fake.ran(&pull.head, Run::of("CI", &[("test", "")]));
    assert!(matches!(waits_for(&fake, &pulls, &pull), Wait::Ci(Ci::Pending(_))));
    let (fake, pulls, pull) = green(Rules::default());
    assert_eq!(waits_for(&fake, &fake.pulls(OWNER, ""), &pull), Wait::AutoMergeOff);
    assert_eq!(pulls.merge_if_ready(&pull), Ok(Merge::Merged));
    assert_eq!(fake.stored()[0]["merged_by_method"], "squash");
}

#[test]
fn checks_that_cannot_be_read_are_told_of_with_or_without_auto_merge() {
    let (fake, _, pull) = green(Rules::default());
    fake.world().forbidden = vec!["check-runs"];
    for pulls in [fake.pulls(OWNER, AUTO), fake.pulls(OWNER, "")] {
        assert_eq!(pulls.feedback(&pull), Ok(Feedback::Pending));
        assert!(matches!(waits_for(&fake, &pulls, &pull), Wait::Ci(Ci::Unknown(_))));
    }
}

#[test]
fn the_rules_of_the_base_are_waited_for_even_by_a_token_that_could_bypass_them() {
    for bypass in [false, true] {
        for (rules, wait) in [
            (Rules { review_required: true, ..Rules::default() }, Wait::ReviewRequired),
            (Rules { behind: true, ..Rules::default() }, Wait::OutOfDate),
            (Rules { check_expected: true, ..Rules::default() }, Wait::Blocked),
            (Rules { merge_queue: true, ..Rules::default() }, Wait::InMergeQueue),
        ] {
            let (fake, pulls, pull) = green(Rules { bypass, ..rules });
            for _ in 0..2 {
                assert_eq!(waits_for(&fake, &pulls, &pull), wait);
            }
            assert_eq!(fake.stored()[0]["queued"] == true, wait == Wait::InMergeQueue);
        }
    }
}

#[test]
fn an_approval_ends_the_wait() {
    let (fake, pulls, pull) = green(Rules { review_required: true, ..Rules::default() });
    let review =
        |event| fake.send("writer_token", "POST", "~/pulls/1/reviews", json!({"event": event}));
    review("REQUEST_CHANGES");
    assert_eq!(waits_for(&fake, &pulls, &pull), Wait::ChangesRequested);
    review("APPROVE");
    assert_eq!(pulls.merge_if_ready(&pull), Ok(Merge::Merged));
}

#[test]
fn a_method_that_a_ruleset_forbids_leads_to_the_next() {
    let (fake, pulls, pull) =
        green(Rules { forbidden_methods: vec!["squash", "merge", "rebase"], ..Rules::default() });
    assert!(waits_for(&fake, &pulls, &pull).to_string().contains("are not allowed"));
    fake.world().rules.forbidden_methods.pop();
    assert_eq!(pulls.merge_if_ready(&pull), Ok(Merge::Merged));
    assert_eq!(fake.stored()[0]["merged_by_method"], "rebase");
}

#[test]
fn a_refused_merge_is_a_reason_to_wait_and_an_outage_is_an_error() {
    let (fake, pulls, pull) = green(Rules { contents_read_only: true, ..Rules::default() });
    assert!(waits_for(&fake, &pulls, &pull).to_string().contains("Contents: write"));
    for status in [405, 409, 502] {
        fake.hook(move |request, answer| match request.method.as_str() {
            "PUT" => Response::error(status, "Base branch was modified."),
            _ => answer(),
        });
        if status == 502 {
            assert_eq!(pulls.merge_if_ready(&pull).unwrap_err().code, "github-down");
        } else {
            assert!(waits_for(&fake, &pulls, &pull).to_string().contains("was modified"));
        }
    }
}

#[test]
fn a_graphql_error_is_an_error() {
    let fake = Fake::start();
    let pulls = fake.pulls(OWNER, "");
    pulls.publish(&draft(false)).unwrap();
    fake.world().rules.contents_read_only = true;
    let error = pulls.publish(&draft(true)).unwrap_err();
    assert_eq!(error.code, "github-permission");
    assert!(error.hint.unwrap().contains("Contents: write"));
    for (response, code) in [
        (
            Response::ok(json!({"errors": [{"type": "RATE_LIMITED", "message": "m"}]})),
            "github-limit",
        ),
        (Response::ok(json!({"errors": [{"message": "Something went wrong"}]})), "github-refused"),
        (Response::ok(json!({"data": null})), "github-reply"),
        (Response::error(403, "Forbidden"), "github-permission"),
    ] {
        fake.hook(
            move |request, answer| {
                if request.path == "/graphql" { response.clone() } else { answer() }
            },
        );
        assert_eq!(pulls.publish(&draft(true)).unwrap_err().code, code);
    }
    assert_eq!(fake.stored()[0]["draft"], true);
}

#[test]
fn a_fork_opens_its_own_pull_request_in_the_parent() {
    let fake = Fake::start();
    fake.pulls(OWNER, "").publish(&draft(true)).unwrap();
    for (number, fork) in (2..).zip(["reader/board", "a-company/board", "octocat/board-fork"]) {
        let url = format!("git@github.com:{fork}.git");
        let pulls = fake.pulls(READER, "").pushed_to(&url).unwrap();
        assert_eq!(pulls.find(BRANCH), Ok(None));
        for _ in 0..2 {
            assert_eq!(pulls.publish(&draft(true)).unwrap().number, number);
        }
        assert_eq!(fake.stored().last().unwrap()["head"]["repo"]["full_name"], fork);
    }
}

#[test]
fn an_old_name_of_the_repository_is_no_fork() {
    let (fake, _, pull) = green(Rules::default());
    let pulls = fake.pulls(OWNER, "").pushed_to("https://github.com/former-owner/board").unwrap();
    assert_eq!(pulls.find(BRANCH), Ok(Some(pull)));
}

#[test]
fn a_maintainers_line_comments_reach_a_fork_that_may_not_ask_who_has_write_access() {
    let fake = Fake::start();
    let pulls = fake.pulls(READER, "").pushed_to("https://github.com/reader/board").unwrap();
    let pull = pulls.publish(&draft(true)).unwrap();
    let comments = json!([
        {"path": "a.rs", "line": 3, "original_line": 3, "body": "Rename it"},
        {"path": "a.rs", "start_line": 5, "line": 9, "body": "Split this"},
        {"path": "b.rs", "line": null, "original_line": 7, "body": "Off by one"},
        {"path": "c.rs", "body": "Delete it"},
    ]);
    let review = json!({"event": "REQUEST_CHANGES", "comments": comments});
    fake.send("writer_token", "POST", "~/pulls/1/reviews", review);
    let wanted = [
        "a.rs:3: Rename it",
        "a.rs:5-9: Split this",
        "b.rs, line 7 of an earlier commit: Off by one",
        "c.rs: Delete it",
    ];
    let comments = pulls.line_comments(&pull).unwrap();
    assert_eq!(comments.iter().map(ToString::to_string).collect::<Vec<_>>(), wanted);
    let Ok(Feedback::Rework { markdown, .. }) = pulls.feedback(&pull) else { panic!() };
    assert!(wanted.iter().all(|line| markdown.contains(&format!("> {line}"))), "{markdown}");
}

#[test]
fn a_token_that_may_not_open_pull_requests_is_found_without_opening_one() {
    let fake = Fake::start();
    let pulls = fake.pulls(OWNER, "");
    assert_eq!(pulls.check_access("main"), Ok(()));
    fake.world().forbidden = vec!["pulls"];
    let error = pulls.check_access("main").unwrap_err();
    assert!(error.code == "github-permission" && error.message.contains("Pull requests: write"));
    assert!(fake.stored().is_empty());
}
