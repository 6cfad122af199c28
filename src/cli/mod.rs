//! The command line: parse, call one operation, render.

mod adopt;
mod brainstorm;
mod check;
mod diff;
mod github;
mod help;
mod init;
mod items;
mod log;
mod manual;
mod overview;
mod pm;
mod progress;
mod prove;
mod report;
mod search;
mod steer;
mod ui;
mod worker;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};

use crate::error::{Error, Exit, Result};
use ui::Ui;

/// A project board in Markdown and git that coding agents work through. Done is proven, not claimed.
#[derive(Parser)]
#[command(
    name = "pmb",
    version,
    max_term_width = 100,
    after_help = "Example:\n  pmb demo\n  pmb init && pmb brainstorm \"retry failed uploads\"\n  pmb run w1"
)]
pub struct Cli {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    dir: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

// Each command's help is the doc comment of its arguments.
#[derive(Subcommand)]
enum Command {
    Init(init::Init),
    Adopt(adopt::Adopt),
    Demo(worker::Demo),
    Brainstorm(brainstorm::Brainstorm),
    Pm(pm::Pm),
    Add(pm::Add),
    #[command(visible_alias = "run")]
    LoopWorker(worker::LoopWorker),
    Do(steer::Do),
    Status(overview::Status),
    Report(report::Report),
    Stop(steer::Stop),
    Takeover(steer::Takeover),
    Revert(steer::Revert),
    Next(items::Next),
    List(items::List),
    Show(items::Show),
    Search(search::Search),
    Graph(search::Graph),
    Check(check::Check),
    Diff(diff::Diff),
    Prove(prove::Prove),
    Stats(overview::Stats),
    Watch(overview::Watch),
    Serve(overview::Serve),
    Brief(worker::Brief),
    Transcript(worker::Transcript),
    Verify(items::Verify),
    Ship(worker::Ship),
    Resolve(diff::Resolve),
    Mirror(github::Mirror),
    Import(github::Import),
    Handoff(github::Handoff),
    Mcp(brainstorm::Mcp),
    Doctor(worker::Doctor),
    Clean(worker::Clean),
    Schema(brainstorm::Schema),
    Completions(manual::Completions),
    Man(manual::Man),
}

impl Command {
    fn run(self, ui: &Ui) -> Result<Exit> {
        match self {
            Self::Init(command) => command.run(ui),
            Self::Adopt(command) => command.run(ui),
            Self::Demo(command) => command.run(ui),
            Self::Brainstorm(command) => command.run(ui),
            Self::Pm(command) => command.run(ui),
            Self::Add(command) => command.run(ui),
            Self::LoopWorker(command) => command.run(ui),
            Self::Do(command) => command.run(ui),
            Self::Status(command) => command.run(ui),
            Self::Report(command) => command.run(ui),
            Self::Stop(command) => command.run(ui),
            Self::Takeover(command) => command.run(ui),
            Self::Revert(command) => command.run(ui),
            Self::Next(command) => command.run(ui),
            Self::List(command) => command.run(ui),
            Self::Show(command) => command.run(ui),
            Self::Search(command) => command.run(ui),
            Self::Graph(command) => command.run(ui),
            Self::Check(command) => command.run(ui),
            Self::Diff(command) => command.run(ui),
            Self::Prove(command) => command.run(ui),
            Self::Stats(command) => command.run(ui),
            Self::Watch(command) => command.run(ui),
            Self::Serve(command) => command.run(ui),
            Self::Brief(command) => command.run(ui),
            Self::Transcript(command) => command.run(ui),
            Self::Verify(command) => command.run(ui),
            Self::Ship(command) => command.run(ui),
            Self::Resolve(command) => command.run(ui),
            Self::Mirror(command) => command.run(ui),
            Self::Import(command) => command.run(ui),
            Self::Handoff(command) => command.run(ui),
            Self::Mcp(command) => command.run(ui),
            Self::Doctor(command) => command.run(ui),
            Self::Clean(command) => command.run(ui),
            Self::Schema(command) => command.run(ui),
            Self::Completions(command) => command.run(ui),
            Self::Man(command) => command.run(ui),
        }
    }
}

/// Runs the command line, and gives its exit code.
pub fn main() -> ExitCode {
    if let Err(cause) = crate::process::become_child_if_asked() {
        let _ = writeln!(std::io::stderr(), "pmb: cannot start the program: {cause}");
        return ExitCode::from(127);
    }
    manual::complete_if_asked();
    log::start_if_asked();
    let (ui, result) = match Cli::try_parse() {
        Ok(cli) => {
            let ui = Ui { json: cli.json };
            let command = cli.command.unwrap_or(Command::Status(overview::Status::default()));
            let result = enter(cli.dir).and_then(|()| command.run(&ui));
            (ui, result)
        }
        Err(misuse) if misuse.use_stderr() && std::env::args_os().any(|arg| arg == "--json") => {
            (Ui { json: true }, Err(usage(&misuse)))
        }
        Err(request) if request.kind() == ErrorKind::DisplayHelp => help::print_and_exit(request),
        Err(misuse) => misuse.exit(),
    };
    ExitCode::from(result.unwrap_or_else(|error| ui.fail(&error)) as u8)
}

fn enter(dir: Option<PathBuf>) -> Result<()> {
    let Some(dir) = dir else { return Ok(()) };
    std::env::set_current_dir(&dir).map_err(|cause| {
        Error::input("usage", format!("cannot enter {}: {cause}", dir.display()))
            .hint("-C takes a folder")
    })
}

fn usage(misuse: &clap::Error) -> Error {
    if let Some(error) =
        std::error::Error::source(misuse).and_then(|source| source.downcast_ref::<Error>())
    {
        return error.clone();
    }
    let rendered = misuse.to_string();
    let complaint = rendered.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    Error::input("usage", crate::text::one_line(complaint))
        .hint("add --help to see what the command takes")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_definitions_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
