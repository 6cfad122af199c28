//! `pmb next`, `list`, `show` and `verify`.

use clap::Args;

use super::ui::{BAD, BOLD, DIM, GOOD, NAME, Text, Ui, WARN, style_of};
use crate::board::{Id, Kind, Status};
use crate::error::{Exit, Result};
use crate::text::{commas, one_line, shorten};
use crate::view::{self, Filter, Summary};

/// List the tasks that are ready, in order; when there are none, say why
#[derive(Args)]
#[command(after_help = "Example:\n  pmb next\n  pmb next w1/m2 --json")]
pub struct Next {
    /// A workstream or milestone
    id: Option<Id>,
}

impl Next {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        const MOST_REASONS: usize = 20;
        let next = ui.project()?.current(|board| view::next(board, self.id))?;
        next.broken.iter().for_each(|flaw| ui.warn(flaw));
        ui.show(&next, |text, next| {
            let width = id_width(&next.items);
            for task in &next.items {
                text.cell(NAME, task.id, width).plain(one_line(&task.title));
                task.estimate
                    .iter()
                    .fold(&mut *text, |text, estimate| text.styled(DIM, format!("  {estimate}")))
                    .end();
            }
            if next.items.is_empty() {
                text.line(if next.waiting.is_empty() {
                    "Nothing is ready: no task is open. `pmb brainstorm` proposes work."
                } else {
                    "Nothing is ready:"
                });
            }
            for waiting in next.waiting.iter().take(MOST_REASONS) {
                text.plain("  ")
                    .styled(NAME, waiting.id)
                    .plain(" ")
                    .line(shorten(&waiting.why, 200));
            }
            if next.waiting.len() > MOST_REASONS {
                text.line(format!(
                    "  and {} more; --json has them all",
                    next.waiting.len() - MOST_REASONS
                ));
            }
        })
    }
}

/// List open items
#[derive(Args)]
#[command(
    after_help = "Example:\n  pmb list w1\n  pmb list --all --kind milestone\n  pmb list --status blocked"
)]
pub struct List {
    /// Only this item and what lies within it
    id: Option<Id>,
    /// Include closed items
    #[arg(long)]
    all: bool,
    /// Only items in this state
    #[arg(long, ignore_case = true)]
    status: Option<Status>,
    /// Only items of this kind
    #[arg(long, ignore_case = true)]
    kind: Option<Kind>,
}

impl List {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let filter =
            Filter { within: self.id, all: self.all, status: self.status, kind: self.kind };
        let list = ui.project()?.current(|board| view::list(board, filter))?;
        if list.items.is_empty() && !ui.json {
            ui.say(|text| {
                text.line(if self.all {
                    "No item matches."
                } else {
                    "No open item matches; --all includes closed ones."
                })
            });
        }
        ui.show(&list, |text, list| rows(text, &list.items))
    }
}

fn id_width(items: &[Summary]) -> usize {
    items.iter().map(|item| item.id.to_string().len()).max().unwrap_or(0)
}

/// One aligned line for each item.
pub fn rows(text: &mut Text, items: &[Summary]) {
    let width = id_width(items);
    for item in items {
        text.cell(NAME, item.id, width);
        match item.kind {
            Kind::Workstream => text.cell(DIM, "workstream", 11),
            _ if item.unshipped => text.cell(GOOD, "not shipped", 11),
            _ if item.running => text.cell(WARN, "running", 11),
            _ if item.ready => text.cell(GOOD, "ready", 11),
            _ => text.cell(style_of(item.status), item.status, 11),
        };
        text.styled(
            if matches!(item.kind, Kind::Workstream | Kind::Milestone) {
                BOLD
            } else {
                super::ui::PLAIN
            },
            one_line(&item.title),
        )
        .end();
    }
}

/// Show one item, with its evidence and the commit that shipped it
#[derive(Args)]
#[command(after_help = "Example:\n  pmb show w1/m2/t001\n  pmb show .pm/w1/005.md")]
pub struct Show {
    /// An id or an item's path
    id: Id,
}

impl Show {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        ui.show(&view::show(&ui.project()?, self.id)?, |text, shown| {
            let item = &shown.summary;
            text.styled(NAME, item.id).plain("  ").styled(BOLD, &item.title).end();
            let grade = shown
                .evidence
                .as_ref()
                .map(|evidence| format!(", {}", evidence.grade))
                .unwrap_or_default();
            text.cell(DIM, "status", 8)
                .styled(style_of(item.status), item.status)
                .plain(if item.ready { ", ready" } else { &grade })
                .line(if item.unshipped { ", not shipped" } else { "" });
            let facts = [
                ("path", item.path.clone()),
                ("estimate", item.estimate.clone().unwrap_or_default()),
                ("depends", commas(&item.depends_on)),
                ("scope", commas(&shown.scope)),
                ("run", shown.run.clone().unwrap_or_default()),
                ("shipped", shown.commit.clone().unwrap_or_default()),
                ("attempt", shown.attempt.clone().unwrap_or_default()),
            ];
            let repeated = shown
                .verify
                .iter()
                .map(|command| ("verify", command.clone()))
                .chain(shown.waits.iter().map(|wait| ("held", wait.clone())));
            for (label, value) in
                facts.into_iter().chain(repeated).filter(|(_, value)| !value.is_empty())
            {
                text.cell(DIM, label, 8).line(value);
            }
            if shown.stale_evidence {
                text.styled(
                    WARN,
                    "Its criteria, verify or scope changed after the evidence was recorded.",
                )
                .end();
            }
            if let Some(caveat) = shown.evidence.as_ref().and_then(|evidence| evidence.caveat()) {
                text.styled(DIM, caveat).end();
            }
            text.end().line(&shown.body);
            if shown.output.is_some() {
                text.end().styled(BOLD, "What its check last printed").end();
                super::report::output(text, shown.output.as_deref(), usize::MAX);
                text.styled(NAME, format!("pmb takeover {}", item.id))
                    .line(" puts its last attempt into a folder of your own.");
            }
        })
    }
}

/// Run an item's checks and the gates in this checkout, and change nothing
#[derive(Args)]
#[command(after_help = "Example:\n  pmb verify w1/m2/t001\n  pmb verify w1/m2")]
pub struct Verify {
    /// A task or note; for a milestone, the checks of its done tasks run
    id: Id,
}

impl Verify {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let verified = ui.project()?.verify(self.id, super::prove::listener(ui))?;
        ui.show(&verified, |text, verified| {
            for ran in &verified.checks {
                if ran.passed { text.styled(GOOD, "passed") } else { text.styled(BAD, "failed") }
                    .plain("  ")
                    .plain(&ran.command)
                    .styled(DIM, format!("  {}", ran.result))
                    .end();
                for line in ran.output.lines().filter(|_| !ran.passed) {
                    text.plain("    ").line(line);
                }
            }
        })?;
        Ok(if verified.passed { Exit::Success } else { Exit::No })
    }
}
