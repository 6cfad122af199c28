//! The pages of reference that follow the code. `PMB_REWRITE=1` rewrites the generated one.

use std::collections::BTreeSet;
use std::fs;

use clap::{Arg, Command};
use regex::Regex;

use super::{commands, examples, full_name, in_repository, source};

/// In `docs/commands.md`, what is above this line is written by hand.
const GENERATED: &str =
    "<!-- The rest is generated: PMB_REWRITE=1 cargo test --test it manual::reference -->\n";

fn argument_row(arg: &Arg) -> String {
    let mut help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if arg.get_action().takes_values() {
        let possible = arg.get_possible_values().into_iter().filter(|value| !value.is_hide_set());
        let values: Vec<String> = possible.map(|value| format!("`{}`", value.get_name())).collect();
        help.extend((!values.is_empty()).then(|| format!(". One of {}", values.join(", "))));
        help.extend(
            arg.get_default_values()
                .iter()
                .map(|value| format!(". Default: `{}`", value.display())),
        );
    }
    format!("| `{arg}` | {} |\n", help.replace('|', "\\|"))
}

fn section(command: &Command, above: Option<&Command>) -> String {
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
    let mut text =
        format!("\n## {}\n\n{}.\n\n`{usage}`\n", full_name(command), about.trim_end_matches('.'));
    let inherited = |arg: &Arg| {
        above.is_some_and(|above| {
            above.get_arguments().any(|its| its.is_global_set() && its.get_id() == arg.get_id())
        })
    };
    let own = command
        .get_arguments()
        .filter(|arg| !arg.is_hide_set() && arg.get_id() != "help" && !inherited(arg));
    let rows: String = own.map(argument_row).collect();
    if !rows.is_empty() {
        text += &format!("\n| Argument | Meaning |\n|---|---|\n{rows}");
    }
    text + &format!("\n```sh\n{}\n```\n", examples(command).join("\n"))
}

#[test]
fn the_page_of_commands_is_current() {
    let (file, commands) = (in_repository("docs/commands.md"), commands());
    let page = fs::read_to_string(&file).unwrap();
    let above = |command: &Command| {
        let (name, _) = full_name(command).rsplit_once(' ')?;
        commands.iter().find(|other| full_name(other) == name)
    };
    let sections: String =
        commands.iter().map(|command| section(command, above(command))).collect();
    let current = [page.split_once(GENERATED).unwrap().0, GENERATED, &sections].concat();
    if std::env::var_os("PMB_REWRITE").is_some() {
        return fs::write(file, current).unwrap();
    }
    let diff = similar::TextDiff::from_lines(&page, &current).unified_diff().to_string();
    assert!(page == current, "{diff}\nrun: PMB_REWRITE=1 cargo test --test it manual::reference");
}

#[test]
fn the_page_of_errors_has_every_code_with_its_exit_code_and_no_other() {
    let constructor = Regex::new(
        r#"(?:Error|Self)::(refused|input|person|busy|new\(Exit::Interrupted,)\(?\s*"([^"]+)""#,
    )
    .unwrap();
    let mut raised = BTreeSet::new();
    for (_, source) in source::product() {
        raised.extend(constructor.captures_iter(&source).map(|found| {
            let exit = match &found[1] {
                "refused" => 1,
                "input" => 2,
                "person" => 3,
                "busy" => 4,
                _ => 130,
            };
            (found[2].to_owned(), exit)
        }));
    }
    let page = fs::read_to_string(in_repository("docs/errors.md")).unwrap();
    let row = Regex::new(r"(?m)^\| `([a-z-]+)` \| (\d+) \| \S.* \|$").unwrap();
    let listed: BTreeSet<(String, u8)> = row
        .captures_iter(&page)
        .map(|found| (found[1].to_owned(), found[2].parse().unwrap()))
        .collect();
    let [missing, stale] = [&raised - &listed, &listed - &raised];
    assert!(
        missing.is_empty() && stale.is_empty(),
        "docs/errors.md lacks {missing:?}; nothing raises {stale:?}"
    );
}
