//! The proof outside the loop: `pmb prove`, `pmb pm done` and `pmb diff --verify`.

mod environments;
mod runners;

use serde_json::json;

use crate::support::Sandbox;

const CHECK: &str = "sh tests/two.sh";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("calc.sh", "double() {\n  echo 0\n}\n");
    sandbox.published()
}

fn fix(sandbox: &Sandbox) {
    sandbox.write("calc.sh", "double() {\n  echo $(($1 * 2))\n}\n");
    sandbox.write("tests/two.sh", ". ./calc.sh\ntest \"$(double 2)\" = 4\n");
}

#[test]
fn prove_takes_the_working_tree_a_branch_or_a_range_and_needs_no_board() {
    let sandbox = project();
    sandbox.refuses(&["prove", "--check", CHECK], 2, "nothing-to-prove");
    sandbox.git(&["switch", "-qc", "feature"]);
    fix(&sandbox);
    sandbox.refuses(&["prove"], 2, "no-check");
    let state = || {
        (sandbox.files(), sandbox.git(&["status", "--porcelain"]), sandbox.git(&["for-each-ref"]))
    };
    let before = state();
    let proved = sandbox.json(&["prove", "--check", CHECK]);
    assert_eq!(
        [&proved["needed"], &proved["tests"], &proved["code"]],
        [&json!(true), &json!(["tests/two.sh"]), &json!(["calc.sh"])]
    );
    assert_eq!(proved["probes"], json!({"noticed": 2, "unnoticed": [], "untried": 0}));
    assert!(before == state());

    sandbox.commit("Double");
    for range in [&[][..], &["main"], &["feature"], &["HEAD~1"], &["main..feature"]] {
        sandbox.ok(&[&["prove", "--check", CHECK], range].concat());
    }
    sandbox.git(&["switch", "-q", "main"]);
    sandbox.write("later.txt", "The base has moved on.\n");
    sandbox.commit("Later");
    for range in ["feature", "main..feature", "main...feature"] {
        assert_eq!(sandbox.json(&["prove", range, "--check", CHECK])["code"], json!(["calc.sh"]));
    }
    let page = sandbox.ok(&["prove", "feature", "--check", CHECK, "--format", "markdown"]);
    assert!(
        page.starts_with("### Proven: the tests need the change\n\n- **Change:** from "),
        "{page}"
    );
    assert!(page.contains("\n- **Check:** `sh tests/two.sh`\n"), "{page}");
}

#[test]
fn prove_exits_1_unless_the_tests_need_the_change() {
    let sandbox = project();
    for (test, finding) in [("true", json!("tests_alone")), ("false", json!(null))] {
        fix(&sandbox);
        sandbox.write("tests/two.sh", test);
        let proved = sandbox.pmb(&["prove", "--check", CHECK, "--json"]).exits(1).json();
        assert_eq!([&proved["needed"], &proved["finding"]], [&json!(false), &finding]);
    }
}

fn with_note() -> Sandbox {
    let sandbox = project();
    sandbox.ok(&["init"]);
    sandbox.ok(&["pm", "add", "w1", "Double it", "--why", "It is zero."]);
    sandbox.ok(&["pm", "set", "w1/001", "verify", CHECK]);
    sandbox.commit("Plan");
    sandbox
}

#[test]
fn done_by_hand_is_verified_on_the_same_terms_or_says_why_not() {
    let sandbox = with_note();
    fix(&sandbox);
    assert_eq!(sandbox.json(&["pm", "done", "w1/001"])["warnings"], json!([]));
    assert_eq!(sandbox.evidence("w1/001")["grade"], "verified");
    sandbox.ok(&["diff", "--verify"]);

    let hollow = with_note();
    hollow.write("tests/two.sh", "true");
    let committed = with_note();
    fix(&committed);
    committed.commit("Double");
    for (sandbox, why) in
        [(hollow, "passes with the change's tests alone"), (committed, "No code has changed")]
    {
        let done = sandbox.json(&["pm", "done", "w1/001"]);
        assert!(done["warnings"][0].as_str().unwrap().contains(why), "{done}");
        assert_eq!(sandbox.evidence("w1/001")["grade"], "attested");
    }
}

#[test]
fn a_recheck_repeats_the_red_run_unless_the_evidence_does_not_claim_it() {
    let sandbox = with_note();
    fix(&sandbox);
    sandbox.ok(&["pm", "done", "w1/001"]);
    sandbox.write("tests/two.sh", "true");
    let recheck = |exit| sandbox.pmb(&["diff", "--verify", "--json"]).exits(exit).json();
    let problem = &recheck(1)["problems"][0];
    assert_eq!(
        problem["message"],
        "w1/001 is graded verified, but its checks pass without the change's code"
    );

    let file = ".pm/w1/done/001.md";
    let written = sandbox.read(file);
    let earlier =
        format!("- **Proof:** {}\n- **Contract:**", pmb::board::Findings::ON_EARLIER_WORK);
    sandbox.write(file, written.replace("- **Contract:**", &earlier));
    recheck(0);
    sandbox.write(
        file,
        written.lines().filter(|line| !line.contains("**Proof:**")).collect::<Vec<_>>().join("\n"),
    );
    recheck(0);
}

#[test]
fn a_file_may_become_a_folder_and_clean_needs_no_board() {
    let sandbox = project();
    sandbox.write("tests/data", "1");
    sandbox.commit("Add data");
    std::fs::remove_file(sandbox.dir.join("tests/data")).unwrap();
    sandbox.write("tests/data/one", "1");
    fix(&sandbox);
    assert_eq!(sandbox.json(&["prove", "--check", CHECK])["needed"], true);
    assert!(!sandbox.workspaces().is_empty());
    sandbox.ok(&["clean"]);
    assert!(sandbox.workspaces().is_empty());
}

#[test]
fn closing_a_milestone_by_hand_runs_every_check_cold() {
    let first = json!({"verify": ["test -e made"]});
    let sandbox = Sandbox::in_sequence("", first, &[(".gitignore", "made\n")]);
    sandbox.write("made", "");
    sandbox.ok(&["pm", "done", "w1/m1/t001"]);
    sandbox.write("out/w1-m1-t002", "Done.");
    sandbox.ok(&["pm", "done", "w1/m1/t002"]);
    let close = ["pm", "done", "w1/m1/t003", "--evidence", "Seen."];
    sandbox.refuses(&close, 1, "check-failed");
    sandbox.write(".gitignore", "");
    sandbox.ok(&close);
    assert_eq!(sandbox.status_of("w1/m1"), "done");
}
