//! A process that dies, or a disk that fails, at each write step of each operation. Only a debug build can be made to.

#![cfg(debug_assertions)]

use std::collections::BTreeMap;

use pmb::project::Project;

use super::*;

type Files = BTreeMap<String, Vec<u8>>;

fn as_read(sandbox: &Sandbox) -> Result<Files> {
    Project::at(&sandbox.dir).read(|board| {
        let tree = board.tree();
        tree.files("")?
            .into_iter()
            .map(|path| Ok((format!(".pm/{path}"), tree.read(&path)?.unwrap())))
            .collect()
    })
}

/// The board's files. Dates are left out, since midnight may pass during a test.
fn undated(mut files: Files) -> Files {
    static DATE: std::sync::LazyLock<regex::bytes::Regex> = std::sync::LazyLock::new(|| {
        regex::bytes::Regex::new("[0-9]{4}-[0-9]{2}-[0-9]{2}").unwrap()
    });
    files.retain(|path, _| path.starts_with(".pm/"));
    files
        .into_iter()
        .map(|(path, bytes)| (path, DATE.replace_all(&bytes, b"").into_owned()))
        .collect()
}

fn copy_of(files: &Files) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(path, bytes)| sandbox.write(path, bytes));
    sandbox
}

fn run_with(sandbox: &Sandbox, variable: &str, step: usize, line: &str) -> crate::support::Ran {
    sandbox
        .with_env(variable, step)
        .pmb(&words(line).iter().map(String::as_str).collect::<Vec<_>>())
}

fn at_every_step(first: &[&str], line: &str, sandbox: Sandbox) {
    first.iter().for_each(|line| drop(sandbox.run(line)));
    let start = sandbox.files();
    sandbox.run(line);
    let (before, after) = (undated(start.clone()), undated(sandbox.files()));
    for step in 1.. {
        let crashed = copy_of(&start);
        if run_with(&crashed, "PMB_CRASH_AT", step, line).code == 0 {
            return assert!(step > 3, "{line}");
        }
        let seen = undated(as_read(&crashed).unwrap());
        assert!(seen == before || seen == after, "{line}: a reader after step {step}");
        drop(Project::at(&crashed.dir).store().write("recovery").unwrap());
        assert!(undated(crashed.files()) == seen, "{line}: a writer after step {step}");

        let failed = copy_of(&start);
        let ran = run_with(&failed, "PMB_FAIL_AT", step, line);
        assert!(
            ran.code == 0 || (ran.code == 1 && ran.stderr.contains("free some disk space")),
            "{}",
            ran.stderr
        );
        assert!(
            undated(failed.files()) == *if ran.code == 0 { &after } else { &before },
            "{line}: a full disk at step {step}"
        );
    }
}

#[test]
fn every_operation_is_all_or_nothing() {
    std::thread::scope(|scope| {
        for some in OPERATIONS.chunks(5) {
            scope.spawn(move || {
                some.iter()
                    .for_each(|(first, line)| at_every_step(first, line, with_inputs(garden())))
            });
        }
    });
}

#[test]
fn a_repair_is_all_or_nothing() {
    let sandbox = Sandbox::fixture("quirks/stale-duplicate");
    sandbox.replace(INDEX, "[x]", "[ ]");
    at_every_step(&[], "check --fix", sandbox);
}

#[test]
fn a_crash_during_recovery_is_recovered_too() {
    let (start, line) = (garden().files(), "pm drop w1/m2 --reason frogs");
    let begun = |step: &usize| {
        let sandbox = copy_of(&start);
        run_with(&sandbox, "PMB_CRASH_AT", *step, line);
        (sandbox.dir.join(".pm/w1/done/m2/README.md").exists()).then_some(sandbox)
    };
    let sandbox = (1..99).find_map(|step| begun(&step)).unwrap();
    let seen = as_read(&sandbox).unwrap();
    while run_with(&sandbox, "PMB_CRASH_AT", 2, line).code != 0 && sandbox.files() != seen {
        assert!(as_read(&sandbox).unwrap() == seen);
    }
    assert!(sandbox.files() == seen);
}

#[test]
fn a_hand_edit_after_a_crash_is_not_overwritten() {
    let mut outcomes = std::collections::BTreeSet::new();
    for step in 1.. {
        let sandbox = garden();
        if run_with(&sandbox, "PMB_CRASH_AT", step, "pm done w1/m1/t001 --evidence seen").code == 0
        {
            break;
        }
        sandbox.write(M1, sandbox.read(M1) + "\nBy hand.\n");
        let exit = sandbox.pmb(&["pm", "comment", "w1/001", "next"]).code;
        if exit != 0 {
            sandbox.refuse("pm comment w1/001 next", 3, "journal-conflict");
            sandbox.refuse("next", 3, "journal-conflict");
            // As the hint says.
            std::fs::remove_file(sandbox.dir.join(".pm/.pmb/journal")).unwrap();
            sandbox.run("check --fix");
        }
        sandbox.has(M1, "By hand.");
        sandbox.assert_clean();
        outcomes.insert(exit);
    }
    assert_eq!(outcomes, [0, 3].into());
}
