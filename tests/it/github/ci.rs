//! The state of hosted CI for a commit.

use pmb::mirror::Ci;

use super::fake::Run;
use super::server::Response;
use super::*;

const COMMIT: &str = "abc123";

fn state(fake: &Fake) -> Ci {
    fake.pulls(OWNER, "").ci(COMMIT).unwrap()
}

/// The state after these runs, oldest first, in words.
fn after(runs: &[Run]) -> String {
    let fake = Fake::start();
    runs.iter().for_each(|run| fake.ran(COMMIT, *run));
    state(&fake).to_string()
}

const GREEN: &str = "CI is green";
const RED: &str = "CI is red: `test` failed";

fn test(conclusion: &'static str) -> Run<'static> {
    Run::of("CI", Vec::leak(vec![("test", conclusion)]))
}

#[test]
fn jobs_that_were_skipped_on_a_draft_are_not_green() {
    assert_eq!(after(&[]), "CI has not tested it: no check has run");
    assert_eq!(after(&[test("skipped")]), "CI has not tested it: every check was skipped");
    assert_eq!(after(&[test("skipped"), test("success")]), GREEN);
    assert_eq!(after(&[Run::of("CI", &[("test", "success"), ("deploy", "skipped")])]), GREEN);
}

#[test]
fn a_lone_third_party_status_is_green_only_if_the_configuration_names_it() {
    let fake = Fake::start();
    let status = json!({"context": "license/cla", "state": "success"});
    fake.send(OWNER, "POST", &format!("~/statuses/{COMMIT}"), status);
    let preview = json!({"name": "Preview", "head_sha": COMMIT, "conclusion": "success", "app": {"slug": "a-host"}});
    fake.send(OWNER, "POST", "~/check-runs", preview);
    assert!(
        matches!(state(&fake), Ci::Untested(why) if why.contains("only `Preview`, `license/cla`"))
    );

    let named = || fake.pulls(OWNER, "checks: jenkins").ci(COMMIT).unwrap();
    fake.ran(COMMIT, Run::of("Labels", &[("label", "success")]));
    assert!(matches!(named(), Ci::Untested(why) if why.contains("asks for `jenkins`")));
    for (word, wanted) in [("pending", Ci::Pending(vec!["jenkins".into()])), ("success", Ci::Green)]
    {
        let status = json!({"context": "jenkins", "state": word});
        fake.send(OWNER, "POST", &format!("~/statuses/{COMMIT}"), status);
        assert_eq!(named(), wanted);
    }
}

#[test]
fn an_unfinished_workflow_run_is_pending_though_all_its_jobs_so_far_have_passed() {
    let pending = "CI has not finished: `CI`";
    assert_eq!(after(&[Run { conclusion: Some(""), ..test("success") }]), pending);
    let queued = Run { conclusion: Some(""), ..Run::of("CI", &[]) };
    assert_eq!(after(&[Run::of("Lint", &[("lint", "success")]), queued]), pending);
    assert_eq!(after(&[test("failure"), queued]), pending);
}

#[test]
fn only_the_newest_run_of_a_check_counts() {
    assert_eq!(after(&[test("failure"), test("success")]), GREEN);
    assert_eq!(after(&[test("cancelled"), test("success")]), GREEN);
    assert_eq!(after(&[Run::of("CI", &[("test (matrix)", "cancelled")]), test("success")]), GREEN);
    assert_eq!(after(&[test("success"), test("failure")]), RED);
    assert!(after(&[test("success"), test("cancelled")]).contains("cancelled"));
}

#[test]
fn neither_a_skipped_run_nor_another_workflow_hides_a_failure() {
    assert_eq!(after(&[test("failure"), test("skipped")]), RED);
    assert_eq!(after(&[test("failure"), Run { workflow: "Docs", ..test("success") }]), RED);
}

#[test]
fn a_workflow_that_started_no_job_still_counts() {
    let lint = Run::of("Lint", &[("lint", "success")]);
    let ended = |conclusion| Run { conclusion: Some(conclusion), ..Run::of("CI", &[]) };
    assert_eq!(after(&[lint, ended("startup_failure")]), "CI is red: `CI` failed");
    assert!(after(&[lint, ended("action_required")]).contains("waiting for approval: `CI`"));
    assert_eq!(after(&[ended("startup_failure"), test("success")]), GREEN);
}

#[test]
fn the_fleet_and_runs_that_are_not_about_the_commit_do_not_count() {
    let fleet = Run { event: "workflow_dispatch", ..Run::of("pmb-fleet", &[("loop", "")]) };
    let nightly = Run { event: "schedule", ..test("failure") };
    assert_eq!(after(&[test("success"), fleet, nightly]), GREEN);
    assert_ne!(after(&[Run { event: "issues", ..test("success") }]), GREEN);
}

#[test]
fn a_list_that_the_token_may_not_read_makes_it_unknown_unless_a_failure_shows() {
    for (part, permission) in
        [("check-runs", "Checks"), ("status", "Commit statuses"), ("actions", "Actions")]
    {
        let fake = Fake::start();
        fake.world().forbidden = vec![part];
        let is_unknown = || matches!(state(&fake), Ci::Unknown(why) if why.contains(&format!("{permission}: read")));
        assert!(is_unknown(), "{part}");
        fake.ran(COMMIT, test("success"));
        assert!(is_unknown(), "{part}");
        fake.ran(COMMIT, test("failure"));
        assert_eq!(state(&fake).to_string(), RED);
    }
}

#[test]
fn an_outage_or_a_strange_answer_is_unknown() {
    let fake = Fake::start();
    fake.ran(COMMIT, test("success"));
    for response in [
        Response::error(503, "Service Unavailable"),
        Response::error(404, "Not Found"),
        Response::error(401, "Bad credentials"),
        Response::ok("<html>Please log in</html>".into()),
    ] {
        fake.hook(
            move |request, answer| {
                if request.path.ends_with("/check-runs") { response.clone() } else { answer() }
            },
        );
        assert!(matches!(state(&fake), Ci::Unknown(_)), "{}", state(&fake));
    }
}

#[test]
fn a_failed_job_comes_with_its_log_up_to_the_error() {
    let fake = Fake::start();
    let end = "expected 2, got 3 with [redacted]\n##[error]Process completed with exit code 1.";
    let log = format!(
        "{}\x1b[31mexpected 2\x1b[0m, got 3 with {OWNER}\n##[error]Process completed with exit code 1.\nPost job cleanup.",
        "Compiling a crate\n".repeat(5000)
    );
    fake.ran(COMMIT, Run { log: &log, ..test("failure") });
    for renamed in [false, true] {
        fake.world().renamed = renamed;
        let Ci::Red(failed) = state(&fake) else { panic!() };
        let tail = failed[0].log.as_ref().unwrap();
        assert!(
            tail.ends_with(&format!("\nCompiling a crate\n{end}")) && tail.len() < 9000,
            "{tail}"
        );
    }
    fake.world().forbidden = vec!["logs"];
    assert!(matches!(state(&fake), Ci::Red(failed) if failed[0].log.is_none()));
}

#[test]
fn the_doctor_tells_what_the_token_cannot_do() {
    let fake = Fake::start();
    let sandbox = fake.project("ship: pr");
    let finding = |name: &str| {
        let report = sandbox.pmb(&["doctor", "--json"]).json();
        report["checks"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
    };
    fake.world().forbidden = vec!["check-runs"];
    let ci = finding("ci");
    assert!(ci["health"] == "warning" && text(&ci["message"]).contains("fine-grained"), "{ci}");
    fake.world().rules.no_pulls_from_actions = true;
    let github = finding("github");
    assert!(github["health"] == "error" && text(&github["hint"]).contains("Settings > Actions"));
    assert!(fake.stored().is_empty());
}
