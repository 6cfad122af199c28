//! Repositories as people really have them.

use crate::support::Sandbox;

fn planned(sandbox: Sandbox) -> Sandbox {
    sandbox.ok(&["init"]);
    let sandbox = sandbox.staffed("");
    sandbox.plain_milestone("w1/m1");
    sandbox
}

fn assert_ships(sandbox: &Sandbox) {
    sandbox.work(&[]).exits(0);
    assert_eq!(
        (sandbox.read("out/w1-m1-t001").as_str(), sandbox.status_of("w1/m1").as_str()),
        ("w1/m1/t001\n", "done")
    );
    assert_eq!(
        (sandbox.git(&["status", "--porcelain"]), sandbox.git(&["rev-parse", "HEAD"])),
        (String::new(), sandbox.git(&["rev-parse", "@{upstream}"]))
    );
}

#[test]
fn another_remote_another_branch_a_subfolder_and_an_odd_path() {
    let top = Sandbox::new().inside("../my prøject 项目");
    top.write("apps/web app/.keep", "");
    top.git(&["init", "-q", "--initial-branch=trunk"]);
    let sandbox = planned(top.inside("apps/web app"));
    top.git(&[
        "init",
        "-q",
        "--bare",
        "--initial-branch=release/next",
        top.remote().to_str().unwrap(),
    ]);
    top.git(&["remote", "add", "company", top.remote().to_str().unwrap()]);
    top.git(&["remote", "add", "origin", "../nowhere.git"]);
    top.commit("Start");
    top.git(&["push", "-qu", "company", "trunk:release/next"]);
    sandbox.behave(
        "implement w1/m1/t002",
        "work; [ $PMB_ATTEMPT = 1 ] && echo x > ../../outside.txt; report",
    );
    sandbox.git(&["config", "push.default", "upstream"]);
    assert_ships(&sandbox.with_env("XDG_STATE_HOME", sandbox.outside("stäte dir").display()));
    assert!(!top.dir.join("outside.txt").exists() && top.remote_branches() == ["release/next"]);
}

#[test]
fn a_start_from_a_linked_worktree() {
    let main = planned(Sandbox::new()).published();
    main.git(&["worktree", "add", "-qb", "feature", "../linked"]);
    let linked = main.inside("../linked");
    linked.git(&["push", "-qu", "origin", "feature"]);
    assert_ships(&linked);
    assert_eq!(main.status_of("w1/m1"), "todo");
}

#[test]
fn an_inherited_git_dir_has_no_say() {
    let sandbox = planned(Sandbox::new()).published();
    let other = sandbox.clone_as("other");
    let (git_dir, refs) = (other.dir.join(".git"), other.git(&["for-each-ref"]));
    let misled = sandbox
        .with_env("GIT_DIR", git_dir.display())
        .with_env("GIT_WORK_TREE", other.dir.display())
        .with_env("GIT_INDEX_FILE", git_dir.join("index").display());
    misled.work(&[]).exits(0);
    assert_eq!(
        (
            sandbox.status_of("w1/m1").as_str(),
            other.git(&["for-each-ref"]),
            other.git(&["status", "--porcelain"])
        ),
        ("done", refs, String::new())
    );
}

#[test]
fn submodules_are_there_for_agents_and_checks() {
    let sandbox = Sandbox::board().staffed("gates: [test -s vendor/lib/lib.txt]");
    sandbox.plain_milestone("w1/m1");
    let sandbox = sandbox.published();
    sandbox.add_submodule("vendor/lib");
    sandbox.behave("implement", "test -s vendor/lib/lib.txt && work; report");
    assert_ships(&sandbox);
}

#[test]
fn sha256_reftable_shallow_and_crlf_repositories() {
    for flag in ["--object-format=sha256", "--ref-format=reftable"] {
        let sandbox = planned(Sandbox::new());
        // Reftable needs git 2.45.
        if sandbox.command("git", &["init", "-q", flag]).output().unwrap().status.success() {
            sandbox.git(&["init", "-q", "--bare", flag, sandbox.remote().to_str().unwrap()]);
            assert_ships(&sandbox.published());
        }
    }
    let sandbox = planned(Sandbox::new()).published();
    sandbox.commit_and_push("More history");
    sandbox.git(&[
        "clone",
        "-q",
        "--depth=1",
        "-c",
        "core.autocrlf=true",
        &format!("file://{}", sandbox.remote().display()),
        "../shallow",
    ]);
    let shallow = sandbox.inside("../shallow");
    shallow.ok(&["pm", "comment", "w1/m1/t001", "from Windows"]);
    shallow.work(&[]).exits(0);
    assert!(
        shallow.status_of("w1/m1") == "done"
            && shallow.git(&["status", "--porcelain"]).is_empty()
            && !sandbox.remote_holds("\r")
    );
}
