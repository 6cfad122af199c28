//! The law of every test: whatever the loop has shipped passes `pmb diff --verify` in a fresh clone.
//!
//! It is checked when a test's scratch folder goes, so that no test can forget it.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::Sandbox;

pub struct Scratch(pub tempfile::TempDir);

impl Drop for Scratch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let files = walkdir::WalkDir::new(self.0.path()).into_iter().flatten();
        for record in files.filter(|file| file.file_name() == "record.jsonl") {
            let Some(git_dir) = record.path().ancestors().find(|dir| dir.ends_with(".git")) else {
                continue;
            };
            let lines = fs::read_to_string(record.path()).unwrap_or_default();
            let entries = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            for entry in entries.filter(|entry| entry["entry"] == "shipped") {
                recheck(
                    self.0.path(),
                    git_dir.parent().unwrap(),
                    entry["commit"].as_str().unwrap(),
                );
            }
        }
    }
}

fn recheck(scratch: &Path, checkout: &Path, commit: &str) {
    let fresh = Sandbox::new().with_env("GIT_ALLOW_PROTOCOL", "file");
    let fresh =
        if std::env::var_os("PMB_TEST_TOOLS").is_some() { fresh.with_real_tools() } else { fresh };
    fresh.configure_user_with(scratch, "");
    let theirs = fresh.inside(checkout);
    // Tests of the views write records by hand, and a partial clone cannot be cloned.
    let lacks = |args: &[&str]| !theirs.command("git", args).output().unwrap().status.success();
    if lacks(&["cat-file", "-e", &format!("{commit}~1")]) {
        return;
    }
    let is_partial = !lacks(&["config", "remote.origin.promisor"]);
    let origin = if is_partial {
        theirs.git(&["remote", "get-url", "origin"])
    } else {
        checkout.display().to_string()
    };
    fresh.git(&["clone", "-q", "--no-checkout", &origin, "."]);
    fresh.git(&["fetch", "-q", "origin", commit]);
    fresh.git(&["checkout", "-q", commit]);
    // Whoever rechecks has the files that `copy` names.
    let ignored = theirs.git(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard"]);
    for file in ignored
        .split_terminator('\0')
        .filter(|file| ![".pmb/", ".venv/", "node_modules/"].iter().any(|own| file.contains(own)))
    {
        fresh.write(file, fs::read(checkout.join(file)).unwrap_or_default());
    }
    let changed = fresh.git(&["diff", "-z", "--name-only", "HEAD~1", "HEAD"]);
    let project = changed.split('\0').find_map(|file| Some(file.split_once(".pm/")?.0));
    fresh.inside(project.unwrap_or_default()).pmb(&["diff", "HEAD~1..HEAD", "--verify"]).exits(0);
}
