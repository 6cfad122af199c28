//! `pmb do`.

use crate::support::Sandbox;

fn project() -> Sandbox {
    let sandbox = Sandbox::board().staffed("");
    sandbox.write("README.md", "A project.\n");
    sandbox.published()
}

#[test]
fn a_sentence_becomes_a_proven_commit_of_a_fitting_type() {
    let sandbox = project();
    sandbox.ok(&["do", "fix the off-by-one in parse", "--verify", "test -s out/w1-001"]);
    let subject = sandbox.on_remote(&["log", "-1", "--format=%s", "main"]);
    assert_eq!(subject, "fix(w1/001): fix the off-by-one in parse");
    assert_eq!(sandbox.evidence("w1/001")["grade"], "verified");
    sandbox.assert_in_step();
}

#[test]
fn what_fails_its_check_does_not_ship_and_makes_no_second_note() {
    let sandbox = project();
    for _ in 0..2 {
        sandbox.pmb(&["do", "add a flag", "--verify", "test -s elsewhere"]).exits(3);
    }
    assert_eq!(sandbox.ids(&["list", "--kind", "note"]), ["w1/001"]);
    assert!(!sandbox.base_has("out/w1-001"));
}

#[test]
fn an_empty_request_is_refused() {
    project().refuses(&["do", "  "], 2, "bad-title");
}

#[test]
fn asking_again_tries_again_and_other_words_are_another_note() {
    let sandbox = project();
    let failed =
        sandbox.pmb(&["do", "add a flag\nname it alpha", "--verify", "test -s typo"]).exits(3);
    assert!(failed.stdout.contains("w1/001 is blocked: after 3 attempts"), "{}", failed.stdout);
    sandbox.ok(&["do", "add a flag\nname it beta", "--verify", "test -s out/w1-002"]);
    sandbox.ok(&["do", "add a flag\nname it alpha", "--verify", "test -s out/w1-001"]);
    assert_eq!(sandbox.shipped(), ["w1/002", "w1/001"]);
}
