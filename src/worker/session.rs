//! What all parts of one run share.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::crew::Spent;
use super::jobs::Parcel;
use super::{Event, Listener, Need, Options, Report, Shipped, ShippedTask};
use crate::board::{Board, Id, Item, Kind, Status, UNFINISHED};
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::pm::Editor;
use crate::process::{Cancel, FileLock, Flow, Ledger, Spawn};
use crate::project::Project;
use crate::runs::{Entry, RunLog};
use crate::ship::{self, Base, Pool, Saved, WorktreeHome};
use crate::tree::{Folder, Tree};

pub struct Session<'a> {
    pub project: &'a Project,
    pub repo: &'a Repo,
    pub options: &'a Options,
    pub config: Config,
    pub base: &'a Base<'a>,
    pub saved: Saved,
    pub log: &'a RunLog,
    pub ledger: Ledger,
    /// Ends every agent and check, when the lease is lost.
    pub cancel: Cancel,
    pub home: WorktreeHome,
    /// Where agents and scripts work.
    pub workshops: Pool<'a>,
    /// Where checks run. No agent has ever worked there, so nothing that git ignores can make one pass.
    pub clean_rooms: Pool<'a>,
    /// The checks that passed, by code and command.
    pub passes: Mutex<HashSet<(Oid, String)>>,
    pub spent: Mutex<Spent>,
    /// The paths of the repository's conventions files.
    pub conventions: OnceLock<Vec<String>>,
    pub tally: Mutex<Tally>,
    listener: Listener<'a>,
    began: Instant,
    _children: Option<FileLock>,
}

/// What the report is made of.
#[derive(Default)]
pub struct Tally {
    shipped: Vec<Shipped>,
    pub verified: Vec<ShippedTask>,
    pub needs: Vec<Need>,
    busy: Option<String>,
    /// Whether each finished task failed.
    pub recent: Vec<bool>,
    pub base_is_green: bool,
}

/// A panic in one thread must not keep the others from saving their work.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Session<'a> {
    /// Ends what a killed run left running, and fetches.
    pub fn open(
        project: &'a Project,
        options: &'a Options,
        base: &'a Base<'a>,
        log: &'a RunLog,
        listener: Listener<'a>,
    ) -> Result<Self> {
        let ledger = ledger_of(project, options.workstream)?;
        let orphans = ledger.end_orphans()?;
        if orphans > 0 {
            listener(&Event::Notice {
                message: format!("ended what an earlier run left running ({orphans})"),
            });
        }
        // A killed run's git is let finish, since a push or a checkout must not be cut in half.
        let children =
            project.state_dir()?.join("children").join(format!("{}.lock", options.workstream));
        let _children = FileLock::shared_with_children(&children)?;
        let home = options.worktrees.clone().map_or_else(|| WorktreeHome::of(project), Ok)?;
        Ok(Self {
            project,
            repo: project.require_repo()?,
            options,
            config: config_at(project, base, base.fetch()?)?,
            base,
            saved: Saved::of(project)?,
            log,
            ledger,
            cancel: Cancel::new(),
            workshops: Pool::new(base, &home, options.workstream, "work"),
            clean_rooms: Pool::new(base, &home, options.workstream, "check"),
            home,
            passes: Mutex::default(),
            spent: Mutex::default(),
            conventions: OnceLock::new(),
            tally: Mutex::default(),
            listener,
            began: Instant::now(),
            _children,
        })
    }

    pub fn unless_interrupted(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(Error::interrupted()) } else { Ok(()) }
    }

    pub fn jobs(&self) -> usize {
        self.options.jobs.unwrap_or(self.config.jobs).max(1)
    }

    /// The configuration for a ship, which must pass the gates that the run began with and any that were added since.
    pub fn shipping_config(&self) -> Result<Config> {
        let mut config = self.config.clone();
        let latest = config_at(self.project, self.base, self.base.tip()?)?;
        config
            .gates
            .extend(latest.gates.into_iter().filter(|gate| !self.config.gates.contains(gate)));
        Ok(config)
    }

    pub fn with_board<T>(&self, treeish: Oid, look: impl FnOnce(&Board) -> Result<T>) -> Result<T> {
        look(&self.project.board(&self.project.tree_at(treeish)?))
    }

    pub fn parcel(&self, treeish: Oid, id: Id) -> Result<Parcel> {
        self.with_board(treeish, |board| Parcel::read(board, id))
    }

    pub fn status_at(&self, treeish: Oid, id: Id) -> Result<Option<Status>> {
        self.with_board(treeish, |board| board.status(id))
    }

    /// The tree that results from `pm` operations on a commit's board.
    pub fn edited(
        &self,
        treeish: Oid,
        edit: impl FnOnce(&mut Editor) -> Result<()>,
    ) -> Result<Oid> {
        Ok(ship::edit_board(self.project, &self.config, treeish, edit)?.0)
    }

    pub fn code(&self, treeish: Oid) -> Result<Oid> {
        ship::code_of(self.project, treeish)
    }

    /// The subject of a commit for an item, by `commit_template`.
    pub fn subject(&self, item: &Item) -> Result<String> {
        let values = serde_json::json!({"id": item.id, "title": self.title_in_commit(&item.title)});
        crate::template::render("commit_template", &self.config.commit_template, values)
            .map(|subject| subject.trim().to_owned())
    }

    /// With the mirror on, a title may come from an issue, and must neither close nor ping anything when it is pushed.
    pub fn title_in_commit(&self, title: &str) -> String {
        if self.config.github.repo.is_some() {
            crate::github::inert_title(title)
        } else {
            title.to_owned()
        }
    }

    pub fn emit(&self, event: Event) {
        (self.listener)(&event);
        if let Some(command) = self.config.notify.as_ref().filter(|_| {
            matches!(event, Event::Shipped(_) | Event::Blocked { .. } | Event::Finished(_))
        }) {
            let spawn = Spawn::shell(command)
                .inside(&self.project.dir)
                .stdin(serde_json::json!(event).to_string() + "\n")
                .deadline(Duration::from_secs(30));
            // After Ctrl-C nothing can be supervised, and the last event matters most.
            let end = if self.cancel.is_cancelled() {
                spawn.capture().map(|output| output.end)
            } else {
                spawn.tracked(&self.ledger).supervise(|_| Flow::Continue)
            };
            if let Some(failure) = end.map_or_else(
                |error| Some(error.message),
                |end| (!end.success()).then(|| end.to_string()),
            ) {
                self.notice(format!("`notify` failed: {failure}"));
            }
        }
    }

    pub fn notice(&self, message: impl Into<String>) {
        self.emit(Event::Notice { message: message.into() });
    }

    /// Tells the live views and the mirror where an item stands. A word that ends in "ing" means that the run has it in hand.
    pub fn stage(&self, id: Id, stage: &str) {
        self.log.record(Entry::Stage { item: id.to_string(), stage: stage.into() });
        self.project.announce(&self.config, &[id]);
    }

    /// Reports what the base now holds.
    pub fn shipped(&self, id: Id, commit: Oid) -> Result<()> {
        let parcel = self.parcel(commit, id)?;
        let done = || parcel.tasks().iter().filter(|task| task.status == Status::Done);
        let cost = done().filter_map(|task| task.evidence()?.cost).reduce(|sum, cost| sum + cost);
        let shipped = Shipped {
            id,
            title: parcel.item.title.clone(),
            commit: commit.to_string(),
            base: self.base.name(),
            tasks: done().map(shipped_task).collect(),
            cost,
        };
        self.log.record(Entry::Shipped { milestone: id.to_string(), commit: commit.to_string() });
        self.project.announce(
            &self.config,
            &parcel.tasks().iter().map(|task| task.id).chain([id]).collect::<Vec<_>>(),
        );
        locked(&self.tally).shipped.push(shipped.clone());
        self.emit(Event::Shipped(shipped));
        Ok(())
    }

    pub fn shipped_milestones(&self) -> usize {
        locked(&self.tally)
            .shipped
            .iter()
            .filter(|shipped| shipped.id.kind() == Kind::Milestone)
            .count()
    }

    pub fn need(&self, id: Id, why: impl Into<String>, command: Option<String>) {
        locked(&self.tally).needs.push(Need { id, why: why.into(), command });
    }

    pub fn note_busy(&self, message: String) {
        locked(&self.tally).busy.get_or_insert(message);
    }

    /// What another clone holds, unless a person is needed anyway.
    pub fn busy(&self) -> Option<String> {
        let tally = locked(&self.tally);
        tally.busy.clone().filter(|_| tally.needs.is_empty())
    }

    /// Brings the checkout up to the base, if that is possible without touching the user's work.
    pub fn follow(&self) -> Result<()> {
        if let Some(complaint) = self.base.checkout.fast_forward(self.base.tip()?)? {
            self.notice(format!(
                "your checkout stays behind {}; `git pull` when it suits you:\n{complaint}",
                self.base.name()
            ));
        }
        Ok(())
    }

    pub fn finish(&self, error: Option<&Error>) -> Report {
        let open = |kind| {
            self.effective_base()
                .and_then(|tip| {
                    self.with_board(tip, |board| {
                        board.ids(kind, Some(self.options.workstream), UNFINISHED)
                    })
                })
                .unwrap_or_default()
        };
        let Tally { shipped, mut verified, needs, .. } = std::mem::take(&mut *locked(&self.tally));
        verified.retain(|task| !shipped.iter().any(|shipped| shipped.id.contains(task.id)));
        let Spent { runs, cost, cost_unknown, .. } = *locked(&self.spent);
        let mut report = Report {
            shipped,
            unshipped: verified,
            needs,
            remaining: open(Kind::Milestone),
            notes: open(Kind::Note),
            agent_runs: runs,
            cost,
            cost_unknown,
            seconds: self.began.elapsed().as_secs_f64(),
            stopped: error.map(|error| error.message.clone()),
            exit: crate::error::Exit::Success,
        };
        report.exit = report.exit_for(error);
        self.emit(Event::Finished(report.clone()));
        report
    }
}

/// The record of the processes that a workstream's loop has running.
pub fn ledger_of(project: &Project, workstream: Id) -> Result<Ledger> {
    Ok(Ledger::new(project.state_dir()?.join("children").join(workstream.to_string())))
}

pub fn shipped_task(task: &Item) -> ShippedTask {
    let (grade, checks, decisions) = task
        .evidence()
        .map(|evidence| (Some(evidence.grade), evidence.checks, evidence.decisions))
        .unwrap_or_default();
    ShippedTask { id: task.id, title: task.title.clone(), grade, checks, decisions }
}

/// The base's configuration, unless the user has changed theirs and not pushed it.
fn config_at(project: &Project, base: &Base, tip: Oid) -> Result<Config> {
    let fork = project.require_repo()?.merge_base(base.checkout.head()?, tip).unwrap_or(tip);
    let text = |tree: &dyn Tree| {
        tree.text(config::FILE).map(|text| text.map(|text| text.replace("\r\n", "\n")))
    };
    if text(&Folder::new(project.store().root()))? == text(&project.tree_at(fork)?)? {
        Project::config_in(&project.tree_at(tip)?)
    } else {
        project.config()
    }
}
