//! The manual, and the shape of the source, kept true by tests.

mod completions;
mod formats;
mod help;
mod links;
mod reference;
mod source;

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Command, CommandFactory};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The path and the text of each file with this extension, at or below a path of the repository.
fn texts(path: &str, extension: &str) -> Vec<(PathBuf, String)> {
    let entries = walkdir::WalkDir::new(in_repository(path)).sort_by_file_name();
    let files = entries.into_iter().map(|entry| entry.unwrap().into_path());
    let wanted = files.filter(|file| file.extension().is_some_and(|found| found == extension));
    wanted.map(|file| (file.clone(), fs::read_to_string(file).unwrap())).collect()
}

/// `pmb` and every command below it, in the order of the help.
fn commands() -> Vec<Command> {
    fn with_all_below(command: &Command) -> Vec<Command> {
        let below = command
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .flat_map(with_all_below);
        [command.clone()].into_iter().chain(below).collect()
    }
    let mut root = pmb::cli::Cli::command().disable_help_subcommand(true);
    root.build();
    with_all_below(&root)
}

/// Such as `pmb pm done`.
fn full_name(command: &Command) -> &str {
    command.get_bin_name().unwrap_or("pmb")
}

/// The lines under `Example:` in a command's help.
fn examples(command: &Command) -> Vec<String> {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    help.lines()
        .skip_while(|line| *line != "Example:")
        .skip(1)
        .map(|line| line.trim().to_owned())
        .collect()
}
