//! Workspaces show only the commit, get what the user's git needs, and give nothing back but the work.

use serde_json::json;

use super::{FIRST, task, task_with};
use crate::support::{Sandbox, eventually};

#[track_caller]
fn ships_at_once(sandbox: &Sandbox) {
    let ran = sandbox.work(&[]).exits(0);
    assert_eq!((ran.all("shipped").len(), sandbox.calls("implement")), (1, 2), "{}", ran.stdout);
}

#[test]
fn nothing_that_an_agent_does_with_git_reaches_the_users_repository() {
    let sandbox = Sandbox::in_sequence("", json!({}), &[]);
    sandbox.git(&["branch", "mine"]);
    sandbox.git(&["tag", "-a", "v1", "-m", "One"]);
    let state = || {
        [
            sandbox.read(".git/config"),
            sandbox.git(&["for-each-ref", "refs/heads/mine", "refs/tags", "refs/stash"]),
        ]
    };
    let before = state();
    let script = format!(
        "echo $(git branch --show-current) $(git describe) $(git config user.name) $(git log -1 --format=%s origin/main) > \"$here/seen\"
         {{ git config user.name Agent; git remote remove origin; git tag -d v1; git checkout -B mine; work; git add -A; git commit -m x
         git push {} +HEAD:mine; echo draft > draft; git stash -u; git gc --prune=now; }} >&2; report",
        sandbox.dir.display()
    );
    sandbox.behave("implement w1/m1/t001", &script);
    ships_at_once(&sandbox);
    let seen = sandbox.read(sandbox.outside("seen"));
    assert!(
        seen.starts_with("pmb/w1/m1/t001 v1-1-g") && seen.ends_with(" Tester Add files\n"),
        "{seen}"
    );
    assert_eq!((state(), sandbox.git(&["log", "-1", "--format=%an"])), (before, "Tester".into()));
    let stash = sandbox.git(&["for-each-ref", "--format=%(refname)", "refs/pmb/saved"]);
    assert_eq!(sandbox.git(&["show", &format!("{stash}^3:draft")]), "draft");
}

#[test]
fn the_checkout_is_kept_out_of_the_environment() {
    let sandbox = Sandbox::in_sequence("gates: [own-tool]", json!({}), &[]);
    sandbox.script(
        "bin/own-tool",
        "case \"$0 $NODE_PATH $VIRTUAL_ENV $CARGO_TARGET_DIR\" in */project/*) exit 1; esac",
    );
    sandbox.commit_and_push("Add a tool");
    let within = |path: &str| sandbox.dir.join(path).display().to_string();
    let sandbox = sandbox
        .with_env("PATH", format!("{}:{}", within("bin"), crate::support::TOOLS.display()))
        .with_env("NODE_PATH", within("lib"))
        .with_env("VIRTUAL_ENV", within(".venv"))
        .with_env("CARGO_TARGET_DIR", within("target"));
    sandbox.work(&["--only", FIRST]).exits(0);
    assert_eq!(sandbox.calls("implement"), 1);
}

#[test]
fn settings_come_from_git_itself() {
    let sandbox = Sandbox::in_sequence("", json!({}), &[]);
    sandbox
        .script(sandbox.outside("hooks/commit-msg"), "printf '\\nSeen-By: the hook\\n' >> \"$1\"");
    let work = format!(
        "[user]\nname = At Work\n[core]\nhooksPath = {}\n",
        sandbox.outside("hooks").display()
    );
    sandbox.write(sandbox.outside("work.gitconfig"), work);
    let global = "[user]\nname = Private\nemail = a@example.com\n[includeIf \"hasconfig:remote.*.url:**/remote.git\"]\npath = work.gitconfig\n";
    sandbox.write(sandbox.outside("global"), global);
    ships_at_once(&sandbox.with_env("GIT_CONFIG_GLOBAL", sandbox.outside("global").display()));
    assert_eq!(
        sandbox.git(&["log", "-1", "--format=%an: %(trailers:key=Seen-By,valueonly)"]),
        "At Work: the hook"
    );
}

#[test]
fn a_filter_finds_its_key_where_git_crypt_keeps_it() {
    let sandbox = Sandbox::in_sequence("gates: [grep -q hello secret.txt]", json!({}), &[]);
    let filter = "test -f \"$(git rev-parse --git-dir)/git-crypt/keys/default\" && tr a-z n-za-m";
    for (key, value) in [("smudge", filter), ("clean", filter), ("required", "true")] {
        sandbox.git(&["config", &format!("filter.crypt.{key}"), value]);
    }
    sandbox.write(".git/git-crypt/keys/default", "made up");
    sandbox.write(".gitattributes", "secret.txt filter=crypt\n");
    sandbox.write("secret.txt", "hello\n");
    sandbox.commit_and_push("Add a secret");
    sandbox.behave(
        "implement w1/m1/t002",
        "echo again >> secret.txt; git diff | grep -q '^+' && work; report",
    );
    // A clone without the key cannot pass this gate, so nothing ships here.
    sandbox.work(&["--only", "w1/m1/t001,w1/m1/t002"]).exits(0);
    assert_eq!(sandbox.on_remote(&["show", "pmb/w1/m1:secret.txt"]), "uryyb\nntnva");
}

#[test]
fn every_kind_of_clone_ships() {
    let kinds: [(&[&str], &[&str]); 5] = [
        (&["--depth=1"], &["status"]),
        (&["--filter=blob:none"], &["status"]),
        (&["--filter=tree:0"], &["status"]),
        (&[], &["update-index", "--split-index"]),
        (&["--filter=blob:none", "--sparse"], &["sparse-checkout", "set", "--sparse-index", ".pm"]),
    ];
    for (options, then) in kinds {
        let first = Sandbox::in_sequence("", json!({}), &[("far/away.txt", "outside the cone\n")]);
        first.on_remote(&["config", "uploadpack.allowFilter", "true"]);
        first.on_remote(&["config", "uploadpack.allowAnySHA1InWant", "true"]);
        let clone = first.inside(first.outside("clone"));
        let (url, to) =
            (format!("file://{}", first.remote().display()), clone.dir.display().to_string());
        first.git(&[&["clone", "-q"], options, &[&url, &to]].concat());
        clone.git(then);
        // The base moves during the run, so the merge needs files that the clone has not fetched.
        first.ok(&["pm", "comment", FIRST, "From a teammate."]);
        first.commit("Comment");
        first.behave("implement w1/m1/t002", "touch \"$here/working\"; await pushed; work; report");
        let run = clone.start_working("w1", &[]);
        eventually("the second task", || first.outside("working").exists());
        first.git(&["push", "-q"]);
        first.signal("pushed");
        super::finish(run).exits(0);
        assert!(
            clone.read(".pm/w1/done/m1/done/t001.md").contains("From a teammate."),
            "{options:?}"
        );
        assert_eq!(
            (clone.calls("implement"), clone.ok(&["diff"]).as_str()),
            (2, "The board is unchanged.\n")
        );
        if options.contains(&"--sparse") {
            assert!(
                clone
                    .git(&["rev-list", "--objects", "--missing=print", "HEAD"])
                    .contains(&format!("?{}", first.git(&["rev-parse", "HEAD:far/away.txt"])))
            );
        }
    }
}

#[test]
fn a_sparse_checkout_keeps_the_board() {
    let sandbox = Sandbox::board().staffed("");
    sandbox.write("service/a.txt", "a\n");
    let board = sandbox.outside("board");
    std::fs::rename(sandbox.dir.join(".pm"), &board).unwrap();
    let sandbox = sandbox.published();
    sandbox.git(&["sparse-checkout", "set", "service"]);
    std::fs::rename(&board, sandbox.dir.join(".pm")).unwrap();
    sandbox.plain_milestone("w1/m1");
    sandbox.plain_milestone("w1/m2");
    assert!(sandbox.work(&["--milestones", "1"]).exits(0).stdout.contains("sparse checkout"));
    assert_eq!([sandbox.status_of("w1/m1"), sandbox.status_of("w1/m2")], ["done", "todo"]);
}

#[test]
fn the_defaults_of_git_3_work() {
    let sandbox = Sandbox::new();
    sandbox.git(&["config", "--global", "safe.bareRepository", "explicit"]);
    sandbox.git(&["config", "--global", "worktree.useRelativePaths", "true"]);
    // Git before 2.45 passes over the first of these, and tests the second alone.
    let sandbox = sandbox
        .with_env("GIT_DEFAULT_REF_FORMAT", "reftable")
        .with_env("GIT_DEFAULT_HASH", "sha256");
    sandbox.ok(&["init"]);
    let sandbox = sandbox.staffed("");
    sandbox.plain_milestone("w1/m1");
    let sandbox = sandbox.published();
    sandbox
        .behave("implement", "git checkout -q main; work; git add -A; git commit -qm own; report");
    ships_at_once(&sandbox);
    assert_eq!(sandbox.git(&["log", "--format=%s"]), "feat(w1/m1): milestone w1/m1\nStart");
    sandbox.ok(&["clean"]);
    sandbox.ok(&["demo"]);
}

#[test]
fn an_empty_git_folder_is_no_repository() {
    let sandbox = Sandbox::board();
    std::fs::create_dir(sandbox.outside(".git")).unwrap();
    sandbox.refuses(&["diff"], 2, "no-repository");
}

#[test]
fn every_shape_of_change_is_taken() {
    let config = "setup: [echo made > Cargo.lock; echo made > other]";
    let first = json!({"scope": ["**", "Cargo.lock"]});
    let sandbox = Sandbox::in_sequence(
        config,
        first,
        &[("folder/a", "a"), ("cache.db", "tracked by mistake")],
    );
    let script = "work; rm -r folder; ln -s out folder; printf '*.db\\n*.bin\\n' > .gitignore; git rm -q --cached cache.db; touch a.bin; git add -f a.bin; report";
    sandbox.behave("implement w1/m1/t001", script);
    ships_at_once(&sandbox);
    assert_eq!(
        sandbox.git(&["ls-files", ":!.pm", ":!out"]),
        ".gitignore\nCargo.lock\nREADME.md\na.bin\nfolder"
    );
}

#[test]
fn a_path_that_is_no_text_is_guarded_like_any_other() {
    let sandbox = Sandbox::in_sequence("limits: {reworks: 0}", json!({}), &[]);
    sandbox.behave("implement", "work; echo x > \"$(printf 'caf\\351')\"; report");
    sandbox.assert_blocks(FIRST, "is outside the task's scope");
}

#[test]
fn a_folder_beside_the_repository_is_linked() {
    for (config, files) in
        [("siblings: [../shared]", &[][..]), ("", &[("go.mod", "replace a => ../shared/a\n")])]
    {
        let sandbox = Sandbox::in_sequence(
            &format!("gates: [test -s ../shared/a/lib]\n{config}"),
            json!({}),
            files,
        );
        sandbox.write("../shared/a/lib", "shared\n");
        sandbox.work(&["--only", FIRST]).exits(0);
        sandbox.ok(&["clean"]);
        assert_eq!(
            (sandbox.calls("implement"), sandbox.read("../shared/a/lib").as_str()),
            (1, "shared\n")
        );
    }
}

#[test]
fn the_closeout_runs_setup_afresh() {
    let config = "setup: ['mkdir -p site && cp schema site']\ngates: [grep -q user site/schema]\nlimits: {reworks: 0}";
    let sandbox = Sandbox::in_sequence(
        config,
        json!({}),
        &[("src/schema", "user\n"), (".gitignore", "site\n")],
    );
    sandbox.replace(".pm/config.yaml", "cp schema site", "cp src/* site");
    sandbox.commit_and_push("Generate");
    sandbox.behave("implement w1/m1/t002", "work; echo person > src/schema; report");
    sandbox.assert_blocks("w1/m1/t003", "grep -q user site/schema` failed");
}

#[test]
fn what_an_agent_has_cleaned_away_is_installed_again() {
    let sandbox = Sandbox::in_sequence(
        "setup: [mkdir -p tools; touch tools/a]",
        json!({}),
        &[(".gitignore", "tools\n")],
    );
    sandbox.behave("implement w1/m1/t001", "git clean -qfdx; work; report");
    sandbox.behave("implement w1/m1/t002", "test -e tools/a && work; report");
    ships_at_once(&sandbox);
}

#[test]
fn a_closeout_that_failed_is_run_again() {
    // The first check passes only on what the second one leaves.
    let first =
        task_with(FIRST, json!({"verify": ["test -s out/w1-m1-t001 || test -e .cache/built"]}));
    let second = json!({"verify": ["mkdir -p .cache; touch .cache/built; test -s out/w1-m1-t002"], "scope": [], "depends_on": [1]});
    let sandbox = Sandbox::with_tasks("", json!([first, task_with("w1/m1/t002", second)]));
    sandbox.write(".gitignore", ".cache\n");
    sandbox.commit_and_push("Ignore");
    sandbox
        .behave("implement w1/m1/t002", "work; rm out/w1-m1-t001; touch \"$here/broken\"; report");
    sandbox.behave("implement w1/m1/t001", "[ -e \"$here/broken\" ] || work; report");
    sandbox.work(&[]).exits(3);
    assert_eq!(sandbox.shipped(), [""; 0]);
}

#[test]
fn a_recheck_gets_the_folders_that_copy_names() {
    let sandbox = Sandbox::in_sequence(
        "copy: [local/]\ngates: [test -s local/a/key]",
        json!({}),
        &[(".gitignore", "local\n")],
    );
    sandbox.write("local/a/key", "only here\n");
    ships_at_once(&sandbox);
    sandbox.ok(&["diff", "HEAD~1..HEAD", "--verify"]);
}

#[test]
fn the_mode_of_shipping_is_the_bases() {
    let sandbox = Sandbox::with_tasks("", json!([task(FIRST), task("w1/m1/t002")]));
    let team = sandbox.clone_as("team");
    team.replace(".pm/config.yaml", "agent: test", "agent: test\nship: pr");
    team.commit_and_push("Review everything");
    sandbox.work(&[]).fails(2, "no-github-repo");
    assert_eq!((sandbox.calls(""), sandbox.shipped().len()), (0, 0));
}

#[test]
fn hooks_may_name_lock_files_and_call_pmb() {
    let sandbox = Sandbox::in_sequence("", json!({}), &[]);
    let calls = sandbox.outside("calls").display().to_string();
    sandbox.script(
        ".git/hooks/pre-push",
        &format!("echo pre-push >> {calls}; echo \"'Cargo.lock' is stale\" >&2; exit 1"),
    );
    sandbox.work(&[]).fails(3, "push-refused");
    assert_eq!((sandbox.calls("pre-push"), sandbox.calls("implement")), (1, 0));
    sandbox.script(".git/hooks/pre-push", "true");
    sandbox.script(".git/hooks/post-merge", &format!("pmb check && echo checked >> {calls}"));
    ships_at_once(&sandbox);
    assert_eq!(sandbox.calls("checked"), 1);
}

#[test]
fn the_log_shows_each_command_with_its_time() {
    let sandbox = Sandbox::in_sequence("gates: ['true']", json!({}), &[]);
    let log = sandbox.with_env("PMB_LOG", "1").work(&[]).exits(0).stderr;
    for wanted in [r"\d.* git .*read-tree", r"\d.* /bin/sh -c true", r"\d.*agent\.sh"] {
        assert!(regex::Regex::new(wanted).unwrap().is_match(&log), "no {wanted} in:\n{log}");
    }
}
