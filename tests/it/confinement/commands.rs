//! What checks, hooks, scripts and `setup` can reach.

use std::os::unix::net::UnixListener;

use serde_json::json;

use super::{DUMMY_KEY, strict, two_tasks};
use crate::support::Sandbox;

/// Commands that must fail, each with how the run explains it.
fn trespasses(sandbox: &Sandbox) -> [(String, String); 3] {
    let checkout = sandbox.dir.display();
    [
        ("echo x > $HOME/trace".into(), "`confine: {write: [~/]}`".into()),
        (format!("touch {checkout}/trace"), format!("`confine: {{write: [{checkout}]}}`")),
        ("cat $HOME/.ssh/id_dummy".into(), "`confine: {read: [~/.ssh/id_dummy]}`".into()),
    ]
}

#[track_caller]
fn assert_explained_and_untouched(sandbox: &Sandbox, said: &str, explanation: &str) {
    assert!(said.contains(explanation), "no {explanation} in:\n{said}");
    assert!(!said.contains(DUMMY_KEY));
    assert!(!sandbox.outside("home/trace").exists() && !sandbox.dir.join("trace").exists());
    assert!(sandbox.shipped().is_empty());
}

fn set_config(sandbox: &Sandbox, config: &str) {
    sandbox.clone().staffed(config).commit_and_push("Configure");
}

fn denies_gates_hooks_and_scripts(prepare: impl Fn(Sandbox) -> Sandbox) {
    let sandbox = prepare(two_tasks());
    for (command, explanation) in trespasses(&sandbox) {
        set_config(&sandbox, &format!("gates: ['{command}']"));
        let error = sandbox.work(&[]).fails(1, "gates-red");
        assert_explained_and_untouched(&sandbox, &error.to_string(), &explanation);

        set_config(&sandbox, "");
        sandbox.script(".git/hooks/pre-commit", &command);
        let error = sandbox.work(&[]).fails(2, "cannot-commit");
        assert_explained_and_untouched(&sandbox, &error.to_string(), &explanation);
        std::fs::remove_file(sandbox.dir.join(".git/hooks/pre-commit")).unwrap();
    }
    assert_eq!(sandbox.calls(""), 0);

    for number in 0..3 {
        let sandbox = prepare(two_tasks());
        let (command, explanation) = &trespasses(&sandbox)[number];
        sandbox.ok(&["pm", "set", "w1/m1/t001", "run", command]);
        let ran = sandbox.work(&[]).exits(3);
        assert_explained_and_untouched(&sandbox, &ran.stdout, explanation);
    }
}

#[test]
fn a_gate_a_hook_and_a_script_are_denied_and_the_run_explains_it() {
    denies_gates_hooks_and_scripts(|sandbox| sandbox);
}

#[test]
#[ignore = "needs bwrap; .ci/checks/confinement.sh runs it"]
fn bubblewrap_stands_in_for_landlock() {
    let with_bubblewrap = |sandbox: Sandbox| {
        let bwrap = which::which("bwrap").unwrap();
        std::fs::create_dir(sandbox.outside("bin")).unwrap();
        std::os::unix::fs::symlink(bwrap, sandbox.outside("bin/bwrap")).unwrap();
        let tools = crate::support::TOOLS.display();
        let path = format!("{}:{tools}", sandbox.outside("bin").display());
        sandbox.with_env("PATH", path).with_env("PMB_WITHOUT_LANDLOCK", 1)
    };
    denies_gates_hooks_and_scripts(with_bubblewrap);
    let sandbox = with_bubblewrap(two_tasks());
    assert!(sandbox.ok(&["doctor"]).contains("by bubblewrap"));
    reaches_what_it_needs_and_no_more(&sandbox);
}

#[test]
fn the_line_that_a_denial_gives_allows_it() {
    let sandbox = two_tasks();
    let more = [("mkdir -p $HOME/.tool/cache".into(), "`confine: {write: [~/.tool]}`".into())];
    for (command, explanation) in trespasses(&sandbox).into_iter().chain(more) {
        let gate = format!("gates: ['{command}']");
        set_config(&sandbox, &gate);
        assert!(sandbox.pmb(&["doctor"]).exits(1).stdout.contains(&explanation));
        set_config(&sandbox, &format!("{gate}\n{}", explanation.trim_matches('`')));
        sandbox.ok(&["doctor"]);
    }
}

#[test]
fn a_denial_on_the_base_costs_no_attempt() {
    let verify = "echo x > $HOME/trace && test -s out/w1-m1-t001";
    let sandbox = strict(Sandbox::in_sequence("", json!({"verify": [verify]}), &[]));
    let error = sandbox.work(&[]).fails(2, "denied");
    assert_explained_and_untouched(&sandbox, &error.to_string(), "{write: [~/]}");
    assert_eq!((sandbox.calls("implement"), &*sandbox.status_of("w1/m1/t001")), (1, "todo"));

    set_config(&sandbox, "confine: {write: [~/]}");
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.evidence("w1/m1/t001")["attempts"], 1);
}

#[test]
fn a_denial_that_a_change_brings_goes_back_to_its_agent() {
    let task = json!({"verify": ["sh check.sh"], "scope": ["check.sh"]});
    let sandbox = strict(Sandbox::in_sequence("limits: {reworks: 1}", task, &[]));
    sandbox.behave("implement", "echo 'cat ~/.ssh/id_dummy' > check.sh; report");
    let ran = sandbox.assert_blocks("w1/m1/t001", "kept it from reading");
    assert_explained_and_untouched(&sandbox, &ran.stdout, "{read: [~/.ssh/id_dummy]}");
    assert!(sandbox.brief("w1/m1/t001", "implement", 2).contains("kept it from reading"));
}

fn reaches_what_it_needs_and_no_more(sandbox: &Sandbox) {
    let (home, checkout) = (sandbox.outside("home"), sandbox.dir.display());
    sandbox.write(home.join(".netrc"), "machine example.invalid password dummy\n");
    sandbox.write(home.join(".npmrc"), "fund=false\n//example.invalid/:_authToken=dummy\n");
    sandbox.write(home.join(".claude/.credentials.json"), "{}");
    sandbox.write(home.join("notes.txt"), "plain");
    sandbox.write(sandbox.outside("shared/lib.txt"), "shared");
    let other = home.join(".local/state/pmb/worktrees/other/w1-work-1/file");
    sandbox.write(&other, "another workspace");
    let common = format!(
        r#"set -e
        never() {{ if ("$@") > /dev/null 2>&1; then echo "could: $*"; exit 1; fi; }}
        git log -1 && git status && cat ~/notes.txt ../shared/lib.txt > /dev/null
        mkdir -p a b && touch a/f && mv a/f b/ && ln b/f a/f && rm -r a b
        touch "$TMPDIR/f" "$XDG_CACHE_HOME/f" && mkdir -p "$CARGO_HOME/registry"
        ln -sf ~/.ssh/id_dummy "$TMPDIR/link"
        for file in "$TMPDIR/link" ~/.claude/.credentials.json {other:?} {checkout}/README.md {checkout}/.git/config; do
          never cat "$file"
        done
        for file in ../shared/new {checkout}/.git/objects/new {checkout}/.git/hooks/new ~/.cache {:?}; do
          never touch "$file"
        done
        never rm ~/notes.txt
        never sh -c ': > ~/notes.txt'
        "#,
        sandbox.outside("beside")
    );
    let setup = r#"cat ~/.netrc ~/.npmrc; test -n "$SSH_AUTH_SOCK""#;
    let check = r#"never cat ~/.netrc; never cat ~/.npmrc; test -z "$SSH_AUTH_SOCK"
        test "$(cat "$NPM_CONFIG_USERCONFIG")" = fund=false"#;
    sandbox.write("setup.sh", format!("{common}{setup}"));
    sandbox.write("check.sh", format!("{common}{check}"));
    set_config(sandbox, "siblings: [../shared]\nsetup: [sh setup.sh]\ngates: [sh check.sh]");
    sandbox.with_env("SSH_AUTH_SOCK", sandbox.outside("no-agent").display()).work(&[]).exits(0);
    assert_eq!(sandbox.shipped(), ["w1/m1"]);
    sandbox.forget_records();
}

#[test]
fn commands_reach_what_they_need_and_only_setup_has_registry_logins() {
    reaches_what_it_needs_and_no_more(&two_tasks());
}

#[test]
fn caches_are_the_projects_own_until_it_is_cleaned() {
    let sandbox = two_tasks();
    set_config(&sandbox, r#"gates: ['mkdir -p "$GOCACHE" && echo x >> "$GOCACHE/runs"']"#);
    let runs = || {
        let files = walkdir::WalkDir::new(sandbox.outside("home")).into_iter().flatten();
        let files = files.filter(|file| file.file_name() == "runs");
        let mut counts: Vec<usize> =
            files.map(|it| sandbox.read(it.path()).lines().count()).collect();
        counts.sort();
        counts
    };
    for project in [&sandbox, &sandbox, &sandbox.clone_as("other")] {
        project.with_env("GOCACHE", sandbox.outside("home/own").display()).ok(&["doctor"]);
    }
    assert_eq!(runs(), [1, 2]);
    sandbox.ok(&["clean"]);
    assert_eq!(runs(), [1]);
}

#[test]
fn a_change_under_review_cannot_turn_it_off() {
    let sandbox = two_tasks();
    set_config(&sandbox, "confine: off\ngates: ['echo x > $HOME/trace']");
    sandbox.write("out/w1-m1-t001", "done");
    sandbox.ok(&["pm", "done", "w1/m1/t001", "--skip-verify", "--evidence", "seen"]);
    sandbox.commit("Done");
    let ran = sandbox.pmb(&["diff", "HEAD~2..HEAD", "--verify"]).exits(1);
    assert!(ran.stdout.contains("`confine` changed"), "{}", ran.stdout);
    assert_explained_and_untouched(&sandbox, &(ran.stdout + &ran.stderr), "kept it from writing");
}

#[test]
fn hooks_that_live_in_the_checkout_run() {
    let sandbox = two_tasks();
    // As husky lays them out.
    sandbox.write(".husky/_/.gitignore", "*\n");
    sandbox.script(".husky/_/commit-msg", r#"exec sh -e "$(dirname "$0")/../commit-msg" "$@""#);
    sandbox.write(".husky/commit-msg", "echo 'Hooked: yes' >> \"$1\"\n");
    sandbox.commit_and_push("Add hooks");
    sandbox.git(&["config", "core.hooksPath", ".husky/_"]);
    sandbox.work(&[]).exits(0);
    assert!(sandbox.on_remote(&["log", "-1", "--format=%B", "main"]).contains("Hooked: yes"));
}

#[test]
#[ignore = "needs python3; .ci/checks/confinement.sh runs it"]
fn local_servers_answer_and_only_setup_reaches_ssh_agent() {
    let sandbox = two_tasks();
    let [database, agent] = ["database", "agent"].map(|name| sandbox.outside(name));
    let _servers = [&database, &agent].map(|path| UnixListener::bind(path).unwrap());
    let loopback = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let python = which::which("python3").unwrap();
    let reach = |family: &str, address: String| {
        format!("{python:?} -c 'import socket; socket.socket(socket.{family}).connect({address})'")
    };
    let port = loopback.local_addr().unwrap().port();
    let [database, agent_socket] =
        [database, agent.clone()].map(|it| reach("AF_UNIX", format!("{it:?}")));
    let mut gates = vec![database, reach("AF_INET", format!("(\"127.0.0.1\", {port})"))];
    if !sandbox.ok(&["doctor"]).contains("before Linux 7.1") {
        gates.push(format!("! {agent_socket}"));
    }
    set_config(&sandbox, &format!("setup: {}\ngates: {}", json!([agent_socket]), json!(gates)));
    sandbox.with_env("SSH_AUTH_SOCK", agent.display()).ok(&["doctor"]);
}

#[test]
#[cfg(target_os = "linux")]
fn where_nothing_can_confine_the_run_stops_until_it_is_turned_off() {
    let sandbox = two_tasks().with_env("PMB_WITHOUT_LANDLOCK", 1);
    let error = sandbox.work(&[]).fails(2, "cannot-confine");
    let hint = error["hint"].as_str().unwrap();
    assert!(hint.contains("bubblewrap") && hint.contains("confine: off"), "{error}");
    assert!(sandbox.pmb(&["doctor"]).exits(1).stdout.contains("nothing here can confine"));
    assert_eq!((sandbox.calls(""), sandbox.remote_branches()), (0, vec!["main".to_owned()]));

    set_config(&sandbox, "confine: off\ngates: ['touch $HOME/trace']");
    assert!(sandbox.ok(&["doctor"]).contains("run with your rights"));
    sandbox.work(&[]).exits(0);
    assert!(sandbox.outside("home/trace").exists());
}

#[test]
fn doctor_says_what_is_enforced_and_what_is_not() {
    let sandbox = two_tasks();
    let finding = |sandbox: &Sandbox| {
        let checks = sandbox.json(&["doctor"])["checks"].as_array().unwrap().clone();
        checks.into_iter().find(|check| check["name"] == "confine").unwrap()
    };
    let enforced = finding(&sandbox);
    assert!(enforced["health"] == "ok" && enforced.to_string().contains("cannot read your keys"));
    let exposed = finding(&sandbox.with_env("TMPDIR", sandbox.outside("").display()));
    assert_eq!(exposed["health"], "warning");
    assert!(exposed.to_string().contains("not protected: your checkout"), "{exposed}");
}
