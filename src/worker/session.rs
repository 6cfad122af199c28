//! What all parts of one run share.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::crew::Spent;
use super::jobs::Parcel;
use super::probing::Probing;
use super::{Event, Listener, Need, Options, Report, Shipped, ShippedTask};
use crate::board::{Board, Id, Item, Kind, Status, UNFINISHED};
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::git::{CommitId, Repo, RepoPath, TreeId, Treeish};
use crate::pm::Editor;
use crate::process::{Cancel, FileLock, Flow, Ledger, Spawn};
use crate::project::Project;
use crate::proof::{Check, Prover};
use crate::runs::{Entry, RunLog};
use crate::ship::{self, Base};
use crate::tree::{Folder, Tree};
use crate::verify::{Phase, Progress};
use crate::workspace::{self, Home, Saved, Source, Workspaces};

pub struct Session<'a> {
    pub project: &'a Project,
    pub repo: &'a Repo,
    pub options: &'a Options,
    pub config: Config,
    pub base: &'a Base<'a>,
    pub saved: Saved,
    pub log: &'a RunLog,

    /// Ends every agent and check, when the lease is lost.
    pub cancel: Cancel,
    pub prover: Prover<'a>,
    pub probing: Probing,
    /// The work ahead, as it was when the run began.
    pub ahead: OnceLock<Vec<Parcel>>,
    /// The files that the gates write and git does not ignore. It is set once the rehearsal is through.
    pub litter: OnceLock<Vec<RepoPath>>,
    pub spent: Mutex<Spent>,
    /// The paths of the repository's conventions files.
    pub conventions: OnceLock<Vec<RepoPath>>,
    pub tally: Mutex<Tally>,
    listener: Listener<'a>,
    began: Instant,
}

/// What a run settles first: its base, and the configuration that the base has.
pub struct Opening<'a> {
    base: Base<'a>,
    config: Config,
    _children: Option<FileLock>,
}

impl<'a> Opening<'a> {
    /// Ends what a killed run left running, and fetches.
    pub fn of(
        project: &'a Project,
        options: &Options,
        base: Base<'a>,
        listener: Listener,
    ) -> Result<Self> {
        let children = project.state_dir()?.join("children");
        let orphans = Ledger::new(children.join(options.workstream.to_string())).end_orphans()?;
        if orphans > 0 {
            listener(&Event::Notice {
                message: format!("ended what an earlier run left running ({orphans})"),
            });
        }
        // A killed run's git is let finish, since a push or a checkout must not be cut in half.
        let _children =
            FileLock::shared_with_children(&children.join(format!("{}.lock", options.workstream)))?;
        project.require_repo()?.unlock_reftable();
        base.checkout.finish_interrupted_move()?;
        let config = config_at(project, &base, base.fetch()?)?;
        // The team may have changed `ship` since this checkout last pulled.
        Ok(Self { base: Base::open(project, &config, options.ship)?, config, _children })
    }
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
}

/// A panic in one thread must not keep the others from saving their work.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Session<'a> {
    pub fn open(
        project: &'a Project,
        options: &'a Options,
        Opening { base, config, .. }: &'a Opening<'a>,
        log: &'a RunLog,
        listener: Listener<'a>,
    ) -> Result<Self> {
        let source = project.source()?;
        let saved = Saved::of(&source);
        let home = options.home.clone().map_or_else(|| Home::of(&source), Ok)?;
        let relay = move |progress: Progress| match progress {
            Progress::Starting(_) => {}
            Progress::Notice(message) => listener(&Event::Notice { message }),
            Progress::Ran { item, phase, outcome } => listener(&Event::Check {
                id: item.unwrap_or(options.workstream),
                command: outcome.command.clone(),
                passed: outcome.passed,
                before: !matches!(phase, Phase::Setup | Phase::Check),
                phase,
                seconds: outcome.took.as_secs_f64(),
            }),
        };
        let workspaces = Workspaces::new(source, home, options.workstream, config, Box::new(relay));
        Ok(Self {
            project,
            repo: project.require_repo()?,
            options,
            config: config.clone(),
            base,
            saved,
            log,
            cancel: workspaces.cancel.clone(),
            prover: Prover::new(workspaces, workspace::Kind::Check),
            probing: Probing::default(),
            ahead: OnceLock::new(),
            litter: OnceLock::new(),
            spent: Mutex::default(),
            conventions: OnceLock::new(),
            tally: Mutex::default(),
            listener,
            began: Instant::now(),
        })
    }

    pub fn source(&self) -> &Source {
        &self.prover.workspaces.source
    }

    /// The gates that a change from `old` to `new` calls for.
    pub fn gates(
        &self,
        config: &Config,
        id: Id,
        old: CommitId,
        new: CommitId,
    ) -> Result<Vec<Check>> {
        let changed = self.repo.changed_paths(old, new)?;
        let changed: Vec<String> =
            changed.iter().map(|file| self.source().relative(file)).collect();
        Check::gates(id, &config.gates, Some(&changed))
    }

    /// A task's own checks, and the gates for its change.
    pub fn checks_for(&self, task: &Item, old: CommitId, new: CommitId) -> Result<Vec<Check>> {
        Ok([Check::own(task.id, &task.facts.verify), self.gates(&self.config, task.id, old, new)?]
            .concat())
    }

    /// Whether a commit of a milestone's branch has code that the base did not give it.
    pub fn is_on_earlier_work(&self, commit: CommitId) -> Result<bool> {
        Ok(self.code(self.fork(commit)?)? != self.code(commit)?)
    }

    /// The last commit of the base that a branch has.
    pub fn fork(&self, tip: CommitId) -> Result<CommitId> {
        Ok(self.repo.merge_base(self.base.tip()?, tip)?.unwrap_or(tip))
    }

    /// How long the probes may hold up what needs their results.
    pub fn probe_grace(&self) -> Duration {
        self.config.limits.probe_time.0 / 4
    }

    /// The last milestones and notes that this run has shipped.
    pub fn last_shipped(&self, most: usize) -> Vec<Id> {
        locked(&self.tally).shipped.iter().rev().take(most).map(|shipped| shipped.id).collect()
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

    pub fn with_board<T>(
        &self,
        treeish: impl Into<Treeish>,
        look: impl FnOnce(&Board) -> Result<T>,
    ) -> Result<T> {
        look(&self.project.board(&self.project.tree_at(treeish)?))
    }

    pub fn parcel(&self, treeish: impl Into<Treeish>, id: Id) -> Result<Parcel> {
        self.with_board(treeish, |board| Parcel::read(board, id))
    }

    pub fn status_at(&self, treeish: impl Into<Treeish>, id: Id) -> Result<Option<Status>> {
        self.with_board(treeish, |board| board.status(id))
    }

    /// The tree that results from `pm` operations on a commit's board.
    pub fn edited(
        &self,
        treeish: impl Into<Treeish>,
        edit: impl FnOnce(&mut Editor) -> Result<()>,
    ) -> Result<TreeId> {
        Ok(ship::edit_board(self.project, &self.config, treeish, edit)?.0)
    }

    pub fn code(&self, treeish: impl Into<Treeish>) -> Result<TreeId> {
        self.source().code(treeish)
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
                spawn.tracked(&self.prover.workspaces.ledger).supervise(|_| Flow::Continue)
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
    pub fn shipped(&self, id: Id, commit: CommitId) -> Result<()> {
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

pub fn shipped_task(task: &Item) -> ShippedTask {
    let (grade, checks, decisions) = task
        .evidence()
        .map(|evidence| (Some(evidence.grade), evidence.checks, evidence.decisions))
        .unwrap_or_default();
    ShippedTask { id: task.id, title: task.title.clone(), grade, checks, decisions }
}

/// The base's configuration, unless the user has changed theirs and not pushed it.
fn config_at(project: &Project, base: &Base, tip: CommitId) -> Result<Config> {
    let fork = project.require_repo()?.merge_base(base.checkout.head()?, tip)?.unwrap_or(tip);
    let text = |tree: &dyn Tree| {
        tree.text(config::FILE).map(|text| text.map(|text| text.replace("\r\n", "\n")))
    };
    if text(&Folder::new(project.store().root()))? == text(&project.tree_at(fork)?)? {
        Project::config_in(&project.tree_at(tip)?)
    } else {
        project.config()
    }
}
