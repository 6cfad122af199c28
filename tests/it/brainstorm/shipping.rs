//! From an idea to a pushed commit.

use serde_json::json;

use super::*;

#[test]
fn an_idea_is_proposed_applied_built_and_shipped() {
    let sandbox = Sandbox::board();
    let task = |name: &str| json!({"title": name, "verify": [format!("test -f {name}.txt")], "scope": [format!("{name}.txt")]});
    let items = json!([
        note("Not now"),
        milestone("w1", "Retry uploads", json!([task("t001"), task("t002")]))
    ]);
    beside(&sandbox, "report", report());
    beside(&sandbox, "verdict", acceptance());
    let roles = r#"case $PMB_ROLE in
        brainstorm) touch stray.txt ;;
        review) exec cat $OUT/verdict ;;
        implement)
            grep -q '> uploads fail on trains' $OUT/brief-1 || exit 9
            case $PMB_TASK in */t00[12]) touch ${PMB_TASK##*/}.txt ;; esac
            exec cat $OUT/report ;;
        esac"#;
    answering(&sandbox, roles, &[message(items)]);
    let sandbox = sandbox.published();

    sandbox.ok(&["brainstorm", "uploads fail on trains"]);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    sandbox.ok(&["pm", "apply", "p1", "--pick", "2"]);
    sandbox.ok(&["loop-worker", "w1", "--jobs", "1"]);

    let fresh = sandbox.clone_as("fresh");
    assert_has(
        &fresh.git(&["log", "-1", "--format=%B"]),
        &["retry uploads", "Pmb-Milestone: w1/m1"],
    );
    assert_eq!(fresh.git(&["ls-files", ":!.pm"]), "t001.txt\nt002.txt");
    assert_eq!(fresh.status_of("w1/m1"), "done");
    assert_eq!(fresh.json(&["show", "w1/m1/t001"])["evidence"]["grade"], "verified");
    fresh.assert_clean();
    assert_eq!(sandbox.json(&["pm", "apply", "p1", "--pick", "2"])["changed"], json!([]));
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}
