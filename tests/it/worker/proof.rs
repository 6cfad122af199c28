//! What the loop makes of a change and its tests. The code and the tests are shell scripts here;
//! `prove::runners` has the real runners.

use serde_json::{Value, json};

use super::{FIRST, task, task_with};
use crate::support::{Ran, Sandbox};

const CALC: &str = "double() {\n  echo 0\n}\n";
const OLD_TEST: &str = ". ./calc.sh\ntest \"$(double 0)\" = 0\n";
const FIX: &str = "printf 'double() {\\n  echo $(($1 * 2))\\n}\\n' > calc.sh";
const NEW_TEST: &str = "printf '. ./calc.sh\\ntest \"$(double 2)\" = 4\\n' > tests/two.sh";

/// A project whose first task has this `verify`, and an agent that does `work` for it.
fn project(config: &str, verify: &str, work: &str) -> Sandbox {
    let first = json!({"verify": [verify], "scope": []});
    let files = [("calc.sh", CALC), ("tests/zero.sh", OLD_TEST)];
    let probes =
        if config.contains("limits") { "" } else { "limits: {reworks: 0, probe_time: off}" };
    let sandbox = Sandbox::in_sequence(
        &format!("gates: [sh tests/zero.sh]\n{probes}\n{config}"),
        first,
        &files,
    );
    let report = if work.contains("report") { "" } else { "report" };
    sandbox.behave("implement w1/m1/t001", &format!("{work}\n{report}"));
    sandbox
}

/// The runs for the first task before its closeout, each as its phase and its command.
fn runs(ran: &Ran) -> Vec<String> {
    let events = ran.events().into_iter().take_while(|event| event["event"] != "verified");
    let checks = events.filter(|event| event["event"] == "check" && event["id"] == FIRST);
    checks
        .map(|check| {
            format!("{} {}", check["phase"].as_str().unwrap(), check["command"].as_str().unwrap())
        })
        .collect()
}

#[track_caller]
fn ships_as(sandbox: &Sandbox, grade: &str) -> (Value, Vec<String>) {
    let ran = sandbox.work(&[]).exits(0);
    let evidence = sandbox.evidence(FIRST);
    assert_eq!(evidence["grade"], grade, "{evidence}");
    assert_eq!(sandbox.calls("review w1/m1/t001"), usize::from(grade == "reviewed"));
    (evidence, runs(&ran))
}

#[test]
fn a_test_that_needs_the_code_is_verified_with_one_red_run() {
    let (_, runs) =
        ships_as(&project("", "sh tests/two.sh", &format!("{FIX}; {NEW_TEST}")), "verified");
    assert_eq!(
        runs,
        ["check sh tests/two.sh", "check sh tests/zero.sh", "without_code sh tests/two.sh"]
    );
}

#[test]
fn a_test_added_to_a_green_file_is_verified_and_the_old_one_runs_too() {
    let work = format!("{FIX}; echo 'test \"$(double 2)\" = 4' >> tests/zero.sh");
    let sandbox = project("", "sh tests/zero.sh", &work);
    sandbox.ok(&["pm", "set", FIRST, "scope", "[calc.sh, tests/zero.sh]"]);
    let (_, runs) = ships_as(&sandbox, "verified");
    assert_eq!(
        runs,
        ["check sh tests/zero.sh", "without_code sh tests/zero.sh", "old_tests sh tests/zero.sh"]
    );
}

#[test]
fn an_empty_test_goes_back_and_no_reviewer_can_pass_it() {
    for work in ["touch tests/two.sh".to_owned(), format!("{FIX}; touch tests/two.sh")] {
        let sandbox = project("", "sh tests/two.sh", &work);
        sandbox.assert_blocks(FIRST, "passes with your changes to the tests alone");
        assert_eq!(sandbox.calls("review"), 0);
    }
}

#[test]
fn declared_work_on_tests_is_reviewed() {
    ships_as(
        &project(
            "",
            "sh tests/two.sh",
            "cp tests/zero.sh tests/two.sh; report done '\"tests_only\": true'",
        ),
        "reviewed",
    );
    for (key, value) in [("tests", "only"), ("scope", "tests/**")] {
        let sandbox = project("", "sh tests/two.sh", "cp tests/zero.sh tests/two.sh");
        sandbox.ok(&["pm", "set", FIRST, key, value]);
        ships_as(&sandbox, "reviewed");
    }
}

#[test]
fn a_refactoring_and_a_script_that_judges_itself_are_reviewed() {
    ships_as(&project("", "sh tests/zero.sh", FIX), "reviewed");
    ships_as(&project("", "sh check-it.sh", "touch check-it.sh"), "reviewed");
}

#[test]
fn test_paths_overrides_the_guess() {
    project("test_paths: [check-*.sh]", "sh check-it.sh", "touch check-it.sh")
        .assert_blocks(FIRST, "tests alone");
}

#[test]
fn a_missing_name_adds_a_run_with_the_function_emptied() {
    let with_test = |test: &str| {
        let work = format!(
            "echo 'half() {{ echo $(($1 / 2)); }}' >> calc.sh; printf '. ./calc.sh\\n{test}\\n' > tests/two.sh"
        );
        project("", "sh tests/two.sh", &work)
    };
    let (_, runs) = ships_as(&with_test("test \"$(half 4)\" = 2"), "verified");
    assert_eq!(runs[2..], ["without_code sh tests/two.sh", "emptied sh tests/two.sh"]);
    let (evidence, _) = ships_as(&with_test("half 4"), "reviewed");
    assert!(evidence["proof"].to_string().contains("it passes with the new functions emptied"));
}

#[test]
fn a_check_that_only_looks_is_verified_and_says_so() {
    let (evidence, _) =
        ships_as(&project("", "grep -q twice README.md", "echo twice >> README.md"), "verified");
    assert!(evidence["proof"][0].as_str().unwrap().starts_with("No test ran."));
}

#[test]
fn a_changed_expectation_is_reviewed_and_named() {
    let work = "sed 's/echo 0/echo 1/' calc.sh > new; mv new calc.sh; sed 's/= 0/= 1/' tests/zero.sh > new; mv new tests/zero.sh";
    let sandbox = project("", "sh tests/zero.sh", work);
    sandbox.ok(&["pm", "set", FIRST, "scope", "[calc.sh, tests/zero.sh]"]);
    let (evidence, _) = ships_as(&sandbox, "reviewed");
    let sentence =
        "The check `sh tests/zero.sh` fails on the new code with the earlier tests/zero.sh.";
    assert_eq!(evidence["changed_expectations"], json!([sentence]));
    assert!(sandbox.brief(FIRST, "review", 1).contains("An expectation has changed."));
    assert_eq!(
        sandbox.json(&["diff", "HEAD~1..HEAD"])["problems"][0]["code"],
        "expectation-changed"
    );
}

#[test]
fn a_red_run_that_hangs_twice_is_red() {
    let work = format!(
        "{FIX}; printf '. ./calc.sh\\nuntil [ $(double 2) = 4 ]; do sleep 1; done\\n' > tests/two.sh"
    );
    let (_, runs) = ships_as(
        &project("limits: {verify_time: 3s, probe_time: off}", "sh tests/two.sh", &work),
        "verified",
    );
    assert_eq!(runs[2..], ["without_code sh tests/two.sh"; 2]);
}

#[test]
fn a_flaky_check_proves_nothing() {
    let flag = Sandbox::new();
    let verify = format!(
        "test -e {0} || {{ touch {0}; false; }} && sh tests/two.sh",
        flag.outside("ran").display()
    );
    let sandbox = project("limits: {probe_time: off}", &verify, &format!("{FIX}; {NEW_TEST}"));
    sandbox.configure_user_with(&flag.outside(""), "");
    let (evidence, _) = ships_as(&sandbox, "reviewed");
    assert!(evidence["proof"].to_string().contains("is flaky"), "{evidence}");
}

#[test]
fn what_the_green_run_has_built_does_not_reach_the_red_one() {
    let work = "mkdir src; echo 'exit 0' > src/new.sh; echo 'sh dist/new.sh' > tests/two.sh; echo dist > .gitignore";
    let sandbox = project("", "mkdir -p dist; cp src/* dist; sh tests/two.sh", work);
    sandbox.write(".gitignore", "dist\n");
    sandbox.commit_and_push("Ignore");
    ships_as(&sandbox, "verified");
}

#[test]
fn a_check_that_only_looks_does_not_make_up_for_an_empty_test() {
    let sandbox = project("", "sh tests/two.sh", "echo twice >> README.md; touch tests/two.sh");
    sandbox.ok(&["pm", "set", FIRST, "verify", "[grep -q twice README.md, sh tests/two.sh]"]);
    sandbox.assert_blocks(FIRST, "tests alone");
}

#[test]
fn a_pipe_hides_no_failing_gate() {
    let sandbox = Sandbox::in_sequence(
        "gates: ['test ! -e broken 2>&1 | tail -5']\nlimits: {reworks: 0}",
        json!({"scope": []}),
        &[],
    );
    sandbox.behave("implement", "work; touch broken; report");
    sandbox.assert_blocks(FIRST, "| tail -5` failed (exit 1)");
}

#[test]
fn what_no_test_notices_reaches_the_evidence_the_coverage_task_and_the_reviewer() {
    let work = format!("{FIX}; {NEW_TEST}; echo 'UNUSED=1' >> settings.sh");
    let sandbox = project(
        "limits: {probe_time: 10m}\nclosing: [coverage, closeout]",
        "sh tests/two.sh",
        &work,
    );
    sandbox.write("settings.sh", "# Settings\n");
    sandbox.commit_and_push("Add settings");
    let (evidence, _) = ships_as(&sandbox, "verified");
    assert_eq!(evidence["probes"], json!(["2 of 4 noticed"]));
    assert_eq!(
        evidence["unnoticed"],
        json!(["settings.sh:2 (the change to 1 line was undone)", "settings.sh:2 (1 became 2)"])
    );
    for (task, role) in [("w1/m1/t003", "implement"), ("w1/m1/t004", "review")] {
        assert!(sandbox.brief(task, role, 1).contains("`settings.sh:2 (1 became 2)`"), "{task}");
    }
}

#[test]
fn criteria_cite_tests_that_exist() {
    let citing = |config: &str, test: &str| {
        let work = format!(
            "{FIX}; {NEW_TEST}; report done '\"tests\": [{{\"criterion\": \"AC1\", \"test\": \"{test}\"}}]'"
        );
        project(config, "sh tests/two.sh", &work)
    };
    assert_eq!(
        ships_as(&citing("", "tests/two.sh"), "verified").0["tests"],
        json!(["AC1: tests/two.sh"])
    );
    let sandbox = citing("", "tests/two.sh::test_nothing");
    let (evidence, _) = ships_as(&sandbox, "verified");
    assert_eq!(
        evidence["untested"],
        json!(["AC1 (tests/two.sh::test_nothing was named, and does not exist)"])
    );
    assert!(
        sandbox
            .brief("w1/m1/t003", "review", 1)
            .contains("w1/m1/t001\n\n- No test was named for the criterion: The file is there.")
    );
    citing("rigor: strict", "tests/none.sh")
        .assert_blocks(FIRST, "wants a test for each criterion");
}

#[test]
fn a_milestone_that_breaks_one_that_has_shipped_waits_for_a_plain_yes() {
    let sandbox = Sandbox::two_tasks("");
    sandbox.milestone(
        "w1",
        "Second",
        json!([task("w1/m2/t001"), task_with("w1/m2/t002", json!({"scope": []}))]),
    );
    sandbox.behave("implement w1/m2/t002", "work; rm out/w1-m1-t001; report");
    for answer in ["no", "Yes, but not today.", "Yes."] {
        let ran = sandbox.work(&[]).exits(3);
        assert!(
            ran.json()["needs"][0]["why"].as_str().unwrap().contains("breaks the check"),
            "{}",
            ran.stdout
        );
        assert_eq!(sandbox.shipped(), ["w1/m1"]);
        sandbox.ok(&["pm", "answer", "w1/m2/t003", answer]);
    }
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.shipped(), ["w1/m1", "w1/m2"]);
}

#[test]
fn evidence_says_when_later_work_has_taken_the_red_away() {
    let sandbox = project("", "sh tests/two.sh", &format!("{FIX}; {NEW_TEST}"));
    sandbox.behave("implement w1/m1/t002", "work; echo true > tests/two.sh; report");
    let (evidence, _) = ships_as(&sandbox, "verified");
    assert!(
        evidence["proof"].to_string().contains("passes with the milestone's tests alone"),
        "{evidence}"
    );
}
