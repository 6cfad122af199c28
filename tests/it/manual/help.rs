//! What `--help` says.

use clap::Parser;

use super::{commands, examples, full_name};
use crate::support::Sandbox;

/// Each call of pmb within a line of shell.
fn calls(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(&line.replace("<(", "; ").replace(')', " ;")).unwrap();
    let simple = words.split(|word| ["&&", "|", ">", ";", "--"].contains(&word.as_str()));
    simple
        .filter(|words| words.first().is_some_and(|program| program == "pmb"))
        .map(<[String]>::to_vec)
        .collect()
}

#[test]
fn every_help_has_an_example_of_its_own_command_and_every_example_parses() {
    let sandbox = Sandbox::new();
    for command in commands() {
        let name: Vec<&str> = full_name(&command).split(' ').collect();
        let help = sandbox.ok(&[&name[1..], &["--help"]].concat());
        assert!(help.contains("\nExample:\n"), "{name:?} has no example");
        let calls: Vec<Vec<String>> =
            examples(&command).iter().flat_map(|line| calls(line)).collect();
        assert!(
            calls.iter().any(|call| call.iter().take(name.len()).eq(&name)),
            "no example runs {name:?}"
        );
        for call in calls {
            pmb::cli::Cli::try_parse_from(&call)
                .unwrap_or_else(|misuse| panic!("{call:?}: {misuse}"));
        }
    }
}

#[test]
fn the_help_lists_every_command_once_and_the_everyday_ones_first() {
    let sandbox = Sandbox::new();
    let help = sandbox.ok(&["--help"]);
    assert_eq!([sandbox.ok(&["-h"]), sandbox.ok(&["help"])], [help.as_str(); 2]);
    let (everyday, rest) = help.split_once("\nEvery day:\n").unwrap().1.split_once("\n\n").unwrap();
    let is_listed =
        |text: &str, name: &str| text.lines().any(|line| line.starts_with(&format!("  {name} ")));
    for command in commands()[0].get_subcommands() {
        let name = command.get_name();
        assert!(is_listed(everyday, name) != is_listed(rest, name), "{name} in {help}");
    }
    assert!(["status", "next", "add", "loop-worker"].iter().all(|name| is_listed(everyday, name)));
    assert!(is_listed(rest, "man") && rest.contains("\nOptions:\n") && !help.contains('\u{1b}'));
}

#[test]
fn the_short_forms_do_what_the_long_ones_do() {
    let (short, long) = (Sandbox::repository(), Sandbox::repository());
    let note = ["w1", "Oil the gate", "--why", "it squeaks", "--body", "Twice."];
    for flags in [&["--dry-run"][..], &[]] {
        let added = short.json(&[&["add"], &note[..], flags].concat());
        assert_eq!(added, long.json(&[&["pm", "add"], &note[..], flags].concat()));
        assert_eq!(added["id"], "w1/001");
    }
    assert!(short.files() == long.files());
    let plan = short.json(&["run", "w1", "--dry-run"]);
    assert_eq!(plan, short.json(&["loop-worker", "w1", "--dry-run"]));
    assert_eq!(plan["event"], "plan");
}

#[test]
fn every_command_and_argument_is_explained() {
    let mut silent = Vec::new();
    for command in commands() {
        let arguments = command.get_arguments().filter(|arg| arg.get_help().is_none());
        silent.extend(arguments.map(|arg| format!("{} {}", full_name(&command), arg.get_id())));
        silent.extend(command.get_about().is_none().then(|| full_name(&command).to_owned()));
    }
    assert!(silent.is_empty(), "these have no help: {silent:#?}");
}

#[test]
fn every_command_has_a_man_page_with_its_examples() {
    let sandbox = Sandbox::new();
    let written = sandbox.json(&["man", "--out", "man/man1"])["written"].clone();
    assert_eq!(written.as_array().unwrap().len(), commands().len());
    for command in commands() {
        let page = sandbox.read(format!("man/man1/{}.1", full_name(&command).replace(' ', "-")));
        let (_, shown) = page.split_once(".SH EXAMPLES\n.nf\n").unwrap();
        assert_eq!(shown.lines().count(), examples(&command).len() + 1, "{page}");
    }
    assert!(sandbox.read("man/man1/pmb-pm-done.1").contains(r"\-\-skip\-verify"));
    assert_eq!(sandbox.ok(&["man"]), sandbox.read("man/man1/pmb.1"));
    assert_eq!(sandbox.json(&["man"])["roff"], sandbox.read("man/man1/pmb.1"));
    sandbox.refuses(&["man", "--out", "man/man1/pmb.1"], 1, "io");
}
