//! What pmb 0.1.0 left half-way resumes and ships.

use std::fs::File;

use pmb::text::digest;

use crate::support::Sandbox;

const HISTORY: &str = include_str!("../../../fixtures/half-way/repository.fast-export");
const RECORD: &str = include_str!("../../../fixtures/half-way/record.jsonl");

fn half_way() -> Sandbox {
    let sandbox = Sandbox::new().staffed("jobs: 1");
    sandbox.write(sandbox.outside("home/.config/pmb/config.yaml"), sandbox.read(".pm/config.yaml"));
    std::fs::remove_dir_all(sandbox.dir.join(".pm")).unwrap();
    sandbox.git(&["init", "-q"]);

    // The lease is still held, by this clone, and was renewed just now.
    let state = sandbox.dir.join(".git/pmb").display().to_string();
    sandbox.write(".git/pmb/owner", "secret");
    let token = &HISTORY.split_once("Pmb-Lease: ").unwrap().1[..16];
    let now = format!("> {} +0000", jiff::Timestamp::now().as_second());
    let history = HISTORY.replace(token, &digest(format!("secret{state}")));
    let history = regex::Regex::new(r"> \d+ \+0000").unwrap().replace_all(&history, now);
    sandbox.write(sandbox.outside("history"), &*history);
    let mut import = sandbox.command("git", &["fast-import", "--quiet"]);
    assert!(
        import.stdin(File::open(sandbox.outside("history")).unwrap()).status().unwrap().success()
    );
    sandbox.git(&["reset", "-q", "--hard"]);
    sandbox.git(&["init", "-q", "--bare", sandbox.remote().to_str().unwrap()]);
    sandbox.git(&["remote", "add", "origin", sandbox.remote().to_str().unwrap()]);
    sandbox.git(&["push", "-qu", "origin", "main", "pmb/w1/m1"]);

    sandbox.write(".git/pmb/runs/20270104-150640-987957-w1-708b/record.jsonl", RECORD);
    let home = sandbox.outside("home/.local/state/pmb/worktrees").join(digest(&state));
    for name in ["pmb-loop-w1-work-1", "pmb-loop-w1-check-1"] {
        sandbox.git(&[
            "worktree",
            "add",
            "-q",
            "--detach",
            home.join(name).to_str().unwrap(),
            "pmb/w1/m1",
        ]);
    }
    sandbox.write(home.join("pmb-loop-w1-work-1/out/w1-m1-t003"), "cut off by a kill\n");
    let start = sandbox.git(&["rev-parse", "pmb/w1/m1"]);
    sandbox.write(".git/worktrees/pmb-loop-w1-work-1/pmb-occupied", format!("w1/m1/t003 {start}"));
    sandbox
}

#[test]
fn a_run_that_the_first_release_left_half_way_ships_and_redoes_nothing() {
    let sandbox = half_way();
    sandbox.ok(&["pm", "answer", "w1/m1/t002", "This way."]);
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.shipped(), ["w1/m1"]);
    assert_eq!(
        ["t001", "t002", "t003"].map(|task| sandbox.calls(&format!("implement w1/m1/{task}"))),
        [0, 1, 1]
    );
    assert_eq!(sandbox.read("out/w1-m1-t002"), "begun before the question\nw1/m1/t002\n");
    assert!(sandbox.a_ref_holds("cut off by a kill"));
    assert_eq!(sandbox.git(&["worktree", "list"]).lines().count(), 1);

    let old = &sandbox.json(&["show", "w1/m1/t001"])["evidence"];
    assert_eq!((&old["grade"], &old["proof"]), (&"verified".into(), &serde_json::json!([])));
    let shown = sandbox.ok(&["show", "w1/m1/t001"]);
    assert!(shown.contains("older than"), "{shown}");
    assert!(!sandbox.ok(&["show", "w1/m1/t003"]).contains("older than"));
}
