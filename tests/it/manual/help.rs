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
