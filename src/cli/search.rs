//! `pmb search` and `graph`.

use clap::{Args, ValueEnum};

use super::ui::{BOLD, DIM, NAME, PLAIN, Ui, WARN, style_of};
use crate::board::{Id, Kind};
use crate::error::{Exit, Result};
use crate::text::{count, one_line};
use crate::view::{graph, search};

/// Find text in all items, the archive included, in any letter case
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb search \"rate limit\"\n  pmb search retry --in w1 --context 0"
)]
pub struct Search {
    /// A word or a phrase; it is plain text, not a pattern
    #[arg(required = true)]
    text: Vec<String>,
    /// Only this item and what lies within it
    #[arg(long = "in", value_name = "ID")]
    within: Option<Id>,
    /// The lines to show before and after each match
    #[arg(long, value_name = "N", default_value_t = 1)]
    context: usize,
}

impl Search {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        const WIDTH: usize = 160;
        let phrase = self.text.join(" ");
        let found = ui
            .project()?
            .current(|board| search::search(board, &phrase, self.within, self.context))?;
        ui.show(&found, |text, found| {
            for hit in &found.items {
                let item = &hit.summary;
                text.cell(NAME, item.id, 0);
                if item.kind != Kind::Workstream {
                    text.cell(style_of(item.status), item.status, 0);
                }
                text.cell(BOLD, one_line(&item.title), 0).styled(DIM, &item.path).end();
                for excerpt in hit.matches.iter().filter(|excerpt| !excerpt.text.trim().is_empty())
                {
                    let (sign, style) =
                        if excerpt.spans.is_empty() { ('-', DIM) } else { (':', PLAIN) };
                    text.styled(DIM, format!("{:>5}{sign} ", excerpt.line));
                    for (piece, matches) in excerpt.pieces(WIDTH) {
                        text.styled(if matches { WARN.bold() } else { style }, piece);
                    }
                    text.end();
                }
                text.end();
            }
        })?;
        if !ui.json {
            ui.say(|text| text.line(format!("Found in {}.", count(found.items.len(), "item"))));
        }
        Ok(Exit::Success)
    }
}

/// Draw what waits for what, with the critical path in bold
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb graph w1/m2\n  pmb graph --format dot | dot -Tsvg > board.svg"
)]
pub struct Graph {
    /// A workstream, milestone, task or note; default: every unfinished milestone
    id: Option<Id>,
    /// The language of the graph
    #[arg(long, ignore_case = true, default_value = "mermaid")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Mermaid,
    Dot,
}

impl Graph {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        ui.show(&ui.project()?.current(|board| graph::graph(board, self.id))?, |text, graph| {
            text.plain(match self.format {
                Format::Mermaid => graph.mermaid(),
                Format::Dot => graph.dot(),
            });
        })
    }
}
