//! `pmb completions` and `pmb man`, both made from the definitions of the command line.

use std::any::TypeId;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use clap::{Arg, Args, Command, CommandFactory, ValueEnum};
use clap_complete::env::{self, EnvCompleter};
use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate};
use clap_mangen::roff::{Roff, roman};
use serde::Serialize;

use super::Cli;
use super::ui::{GOOD, Ui};
use crate::board::{Board, Id, Kind};
use crate::error::{Exit, IoContext, Result};
use crate::project::Project;
use crate::text;
use crate::view::{self, Filter};

/// The variable by which a shell asks for completions.
const ASKED: &str = "PMB_COMPLETE";

/// Print the script that completes commands, options and the ids of open items in a shell
#[derive(Args)]
#[command(
    after_help = "Example:\n  source <(pmb completions bash)  # in ~/.bashrc\n  source <(pmb completions zsh)   # in ~/.zshrc, after compinit\n  pmb completions fish | source   # in ~/.config/fish/config.fish"
)]
pub struct Completions {
    /// The shell that will load the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
    Elvish,
    Powershell,
}

#[derive(Serialize)]
struct Script {
    shell: &'static str,
    script: String,
}

impl Completions {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let shell: &dyn EnvCompleter = match self.shell {
            Shell::Bash => &env::Bash,
            Shell::Zsh => &env::Zsh,
            Shell::Fish => &env::Fish,
            Shell::Elvish => &env::Elvish,
            Shell::Powershell => &env::Powershell,
        };
        let script = written(|out| shell.write_registration(ASKED, "pmb", "pmb", "pmb", out))?;
        ui.show(&Script { shell: shell.name(), script }, |out, shown| _ = out.plain(&shown.script))
    }
}

/// If a shell is asking for completions, answers and exits. Otherwise it costs one look at the environment.
pub fn complete_if_asked() {
    CompleteEnv::with_factory(|| completing_ids(Cli::command())).var(ASKED).complete();
}

fn completing_ids(command: Command) -> Command {
    let name = command.get_name().to_owned();
    let with_completer = |arg: Arg| {
        let kinds = kinds_taken(&name, &arg);
        if kinds.is_empty() {
            return arg;
        }
        arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
            open_ids(&typed.to_string_lossy(), kinds).unwrap_or_default()
        }))
    };
    command.mut_args(with_completer).mut_subcommands(completing_ids)
}

/// The kinds of item that are worth offering for an argument; none if it takes no id.
fn kinds_taken(command: &str, arg: &Arg) -> &'static [Kind] {
    use Kind::{Milestone, Note, Task, Workstream};
    let takes_id = arg.get_value_parser().type_id() == TypeId::of::<Id>()
        || arg.get_value_names().is_some_and(|n| n == ["ID"]);
    match (command, arg.get_id().as_str()) {
        // It takes only closed items, and the archive stays unread.
        ("reopen", _) => &[],
        _ if !takes_id => &[],
        (_, "workstream" | "workstreams") | ("status", _) => &[Workstream],
        (_, "milestone") | ("ship", _) => &[Milestone],
        (_, "notes") => &[Note],
        (_, "to") | ("next", _) => &[Workstream, Milestone],
        ("claim" | "unclaim" | "split", _) => &[Task],
        _ => &[Workstream, Milestone, Task, Note],
    }
}

fn open_ids(typed: &str, kinds: &[Kind]) -> Result<Vec<CompletionCandidate>> {
    // The shell passes the words of the command line that is being typed.
    let dir = std::env::args_os().skip_while(|word| word != "-C").nth(1).unwrap_or(".".into());
    let within = typed.rsplit_once('/').and_then(|(parent, _)| Id::parse(parent));
    let items = Project::discover(Path::new(&dir))?.read(|board: &Board| {
        if kinds == [Kind::Workstream] {
            let readmes =
                board.workstreams()?.into_iter().filter_map(|id| board.file(id).transpose());
            return readmes.map(|readme| Ok(view::Summary::new(board, &readme?))).collect();
        }
        Ok(view::list(board, Filter { within, ..Filter::default() })?.items)
    })?;
    let fitting = items
        .into_iter()
        .filter(|item| kinds.contains(&item.kind) && item.id.to_string().starts_with(typed));
    let title = |item: &view::Summary| text::one_line(&text::printable(&item.title));
    Ok(fitting
        .map(|item| CompletionCandidate::new(item.id.to_string()).help(Some(title(&item).into())))
        .collect())
}

/// Print the man page, or write one for every command
#[derive(Args)]
#[command(after_help = "Example:\n  pmb man --out ~/.local/share/man/man1\n  pmb man > pmb.1")]
pub struct Man {
    /// Write pmb.1, pmb-pm-done.1 and all the others into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Serialize)]
struct Page {
    name: String,
    roff: String,
}

#[derive(Serialize)]
struct Pages {
    written: Vec<String>,
}

impl Man {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let mut root = Cli::command().disable_help_subcommand(true);
        root.build();
        let Some(folder) = self.out else {
            return ui.show(&page(&root)?, |out, page| _ = out.plain(&page.roff));
        };
        fs::create_dir_all(&folder).or_cannot("create", &folder)?;
        let (mut commands, mut written) = (vec![&root], Vec::new());
        while let Some(command) = commands.pop() {
            let Page { name, roff } = page(command)?;
            let file = folder.join(name);
            fs::write(&file, roff).or_cannot("write", &file)?;
            written.push(file.display().to_string());
            commands.extend(command.get_subcommands().filter(|command| !command.is_hide_set()));
        }
        written.sort();
        ui.show(&Pages { written }, |out, pages| {
            out.styled(GOOD, "wrote ").plain(text::count(pages.written.len(), "man page"));
            out.plain(" to ").line(folder.display());
        })
    }
}

fn page(command: &Command) -> Result<Page> {
    // clap_mangen would run the lines of the examples together under the heading EXTRA.
    let man = clap_mangen::Man::new(command.clone().after_help(None::<&str>))
        .source(concat!("pmb ", env!("CARGO_PKG_VERSION")));
    let after_help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let mut examples = Roff::new();
    examples.control("SH", ["EXAMPLES"]).control("nf", []);
    for line in after_help.lines().filter(|line| *line != "Example:") {
        examples.text([roman(line.trim())]);
    }
    examples.control("fi", []);
    let roff = written(|out| man.render(out).and_then(|()| examples.to_writer(out)))?;
    Ok(Page { name: man.get_filename(), roff })
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> Result<String> {
    let mut bytes = Vec::new();
    write(&mut bytes).or_cannot("write", "the output")?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
