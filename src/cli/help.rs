//! The top-level help, which lists the commands in groups.

use clap::{Command, CommandFactory};

use super::Cli;

/// Each group's heading and commands. A command that none names is listed under `Other`.
const GROUPS: [(&str, &[&str]); 6] = [
    (
        "Every day",
        &["status", "next", "add", "do", "brainstorm", "pm", "loop-worker", "report", "show"],
    ),
    ("Getting started", &["demo", "init", "adopt", "doctor"]),
    ("Stepping in", &["stop", "takeover", "revert"]),
    ("Looking at the board", &["list", "search", "graph", "watch", "serve", "stats"]),
    (
        "Checking and shipping",
        &["prove", "check", "diff", "verify", "ship", "resolve", "brief", "transcript"],
    ),
    ("GitHub", &["mirror", "import", "handoff"]),
];

/// Answers a request for help. The groups are laid out only now, so that no other command pays for them.
pub fn print_and_exit(request: clap::Error) -> ! {
    grouped(Cli::command()).try_get_matches().err().unwrap_or(request).exit()
}

fn grouped(root: Command) -> Command {
    let mut lists = String::new();
    for (heading, names) in GROUPS {
        lists += &list(&root, heading, names.iter().filter_map(|name| root.find_subcommand(name)));
    }
    let is_grouped = |name: &str| GROUPS.iter().any(|(_, names)| names.contains(&name));
    let others = root.get_subcommands().filter(|command| !is_grouped(command.get_name()));
    lists += &list(&root, "Other", others);
    let style = root.get_styles().get_header();
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{lists}{style}Options:{style:#}\n{{options}}{{after-help}}"
    );
    root.help_template(template)
}

/// clap has one heading for a command's subcommands, so each group is drawn as a command of its own.
fn list<'a>(root: &Command, heading: &str, commands: impl Iterator<Item = &'a Command>) -> String {
    let in_order =
        commands.enumerate().map(|(order, command)| command.clone().display_order(order));
    let style = root.get_styles().get_header();
    let help = Command::new("pmb")
        .subcommands(in_order)
        .disable_help_subcommand(true)
        .max_term_width(100)
        .help_template(format!("{style}{heading}:{style:#}\n{{subcommands}}"))
        .render_help();
    format!("{}\n", help.ansi())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_groups_name_only_commands() {
        let root = Cli::command();
        for name in GROUPS.iter().flat_map(|(_, names)| *names) {
            assert!(root.find_subcommand(name).is_some(), "{name}");
        }
    }
}
