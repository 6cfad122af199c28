//! Nothing in a repository leads pmb out of the board or takes over the terminal, and permissions lose nothing.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use serde_json::json;

use super::*;
use crate::support::Ran;

#[test]
fn links_are_neither_read_nor_written_through() {
    let sandbox = garden();
    sandbox.write("private/t001.md", task("w1/m9/t001", "Secret", "todo", ""));
    for (link, target) in [
        ("w1/m1/t005.md", "private/t001.md"),
        ("w1/m9", "private"),
        ("w1/m2/done", "private"),
        ("w1/done", "private"),
    ] {
        symlink(sandbox.dir.join(target), sandbox.dir.join(".pm").join(link)).unwrap();
    }
    for args in [
        &["list", "--all"][..],
        &["search", "secret"],
        &["check"],
        &["graph"],
        &["show", "w1/m1/t005"],
    ] {
        let ran = sandbox.pmb(args);
        assert!(!(ran.stdout + &ran.stderr).contains("Secret"), "{args:?}");
    }
    assert!(sandbox.codes().contains(&"near-miss".into()));
    sandbox.refuse("pm comment w1/m1/t005 hello", 2, "broken-file");
    sandbox.refuse("pm comment w1/m9/t001 hello", 2, "not-found");
    sandbox.refuse("pm done w1/m2/t002 --evidence seen", 2, "outside-board");
    sandbox.refuse("pm drop w1/001 --reason late", 2, "outside-board");
}

#[test]
fn links_among_pmbs_own_files_are_refused() {
    for name in
        [".pmb", ".pmb/lock", ".pmb/journal", ".pmb/staged-0", ".pmb/.gitignore", "config.yaml"]
    {
        let sandbox = garden();
        sandbox.write("private/file", "mine");
        let link = sandbox.dir.join(".pm").join(name);
        std::fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(sandbox.dir.join(if name == ".pmb" { "private" } else { "private/file" }), link)
            .unwrap();
        sandbox.refuse("pm claim w1/m1/t001", 2, "not-a-file");
    }
}

#[test]
fn a_committed_journal_cannot_leave_the_board() {
    let sandbox = garden();
    sandbox.write("private/file", "mine");
    symlink(sandbox.dir.join("private"), sandbox.dir.join(".pm/way")).unwrap();
    let absolute = sandbox.dir.join("private/file");
    let removal = |path: &str| json!({"moves": [], "writes": [{"path": path, "before": pmb::text::digest("mine"), "after": null}]});
    let moves = |moves| json!({"moves": moves, "writes": []});
    let journals = [
        removal("../private/file"),
        removal(absolute.to_str().unwrap()),
        removal("way/file"),
        removal(".git/config"),
        moves(json!([{"from": "w1/001.md", "to": "w1/../../stolen.md"}])),
        moves(json!([{"from": "way", "to": "new"}, {"from": "new/file", "to": "w1/002.md"}])),
    ];
    for mut journal in journals {
        journal["format"] = json!(1);
        sandbox.write(".pm/.pmb/journal", journal.to_string());
        sandbox.refuse("list", 2, "bad-journal");
        sandbox.refuse("pm claim w1/m1/t001", 2, "bad-journal");
    }
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    let sandbox = garden().with_env("CLICOLOR_FORCE", 1);
    let nasty = "x\u{1b}]0;owned\u{7}\u{9b}2J\u{202e}\r";
    sandbox.replace(T1, "Lay the base", nasty);
    sandbox.replace(T1, "It is there", nasty);
    sandbox.replace(T2, "[w1/m1/t001]", &format!("[{nasty}]"));
    sandbox.replace(".pm/w1/m2/t001.md", "status: todo", &format!("status: {nasty}"));
    sandbox.write(format!(".pm/w1/m1/t009{nasty}.md"), "");
    let lines = [
        "next",
        "list",
        "show w1/m1/t001",
        "show w1/m2/t001",
        "search owned",
        "check",
        "graph",
        "graph --format dot",
    ];
    for line in lines.into_iter().chain(["pm done w1/m1/t001 --evidence seen --dry-run"]) {
        let ran = sandbox.pmb(&line.split(' ').collect::<Vec<_>>());
        let all = ran.stdout + &ran.stderr;
        assert!(
            all.contains("owned")
                && !all.contains("\u{1b}]")
                && !all.contains(['\u{7}', '\u{9b}', '\u{202e}', '\r']),
            "{line}: {all:?}"
        );
    }
    assert!(!sandbox.ok(&["list", "--json"]).contains(['\u{1b}', '\u{9b}']));
}

/// Modes do not bind root, so root runs a copy of the binary as nobody.
fn as_a_user(sandbox: &Sandbox, line: &str) -> Ran {
    let args: Vec<&str> = line.split(' ').collect();
    if !rustix::process::geteuid().is_root() {
        return sandbox.pmb(&args);
    }
    let copy = sandbox.outside("pmb");
    if !copy.exists() {
        // Copied by another process, since a file that this one has open for writing cannot be run.
        sandbox.command("cp", &[crate::support::PMB, copy.to_str().unwrap()]).status().unwrap();
        std::fs::set_permissions(sandbox.outside(""), PermissionsExt::from_mode(0o755)).unwrap();
    }
    sandbox.command(copy, &args).uid(65534).gid(65534).output().unwrap().into()
}

fn chmod(sandbox: &Sandbox, mode: &str, path: &str) {
    assert!(sandbox.command("chmod", &["-R", mode, path]).status().unwrap().success());
}

#[test]
fn a_read_only_checkout_can_be_read_and_a_permission_error_loses_nothing() {
    let sandbox = garden();
    let before = sandbox.files();
    chmod(&sandbox, "a=rX", ".");
    for line in [
        "next",
        "list",
        "show w1/001",
        "search shed",
        "graph",
        "check",
        "pm claim w1/m1/t001 --dry-run",
    ] {
        as_a_user(&sandbox, line).exits(0);
    }
    assert!(
        as_a_user(&sandbox, "pm claim w1/m1/t001")
            .exits(1)
            .stderr
            .contains("check its permissions")
    );
    assert!(!sandbox.dir.join(".pm/.pmb").exists());

    // Now only the last step of the operation fails.
    chmod(&sandbox, "a=rwX", ".");
    chmod(&sandbox, "a=rX", ".pm/w1/m2");
    assert!(
        as_a_user(&sandbox, "pm move w1/m1 w2").exits(1).stderr.contains("cannot write .pm/w1/m2/")
    );
    assert!(sandbox.files() == before);
    as_a_user(&sandbox, "check").exits(0);
    chmod(&sandbox, "u+w", ".pm/w1/m2");
}
