//! A pass of the mirror: take turns, compare wanted with actual, and take the steps.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::labels::State;
use super::ledger::Ledger;
use super::plan::{self, Plan, Reach, Step};
use super::wanted::{self, Wishes};
use super::write::Writer;
use crate::board::{Dependency, Id, Shelf, UNFINISHED};
use crate::config::Config;
use crate::error::{Error, Exit, Result};
use crate::github::{Client, Repository, encode};
use crate::process::{self, FileLock};
use crate::project::Project;
use crate::project::github::Batch;
use crate::text;

/// After so many steps, a pass makes way for changes that were announced meanwhile.
const STEPS_BETWEEN_LOOKS: usize = 20;

/// The link between a board and its repository's issues.
pub struct Mirror<'a> {
    pub(super) project: &'a Project,
    pub(super) config: &'a Config,
    pub(super) repository: Repository,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Only the items that board changes have announced, and those whose state follows from theirs.
    pub announced_only: bool,
    pub dry_run: bool,
    /// Overwrite even what looks newer than this clone.
    pub force: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Create,
    Update,
    /// It was closed as a second issue for its item.
    Retire,
}

/// One issue that was written, or would be.
#[derive(Debug, Clone, Serialize)]
pub struct Written {
    pub id: Id,
    pub action: Action,
    /// `None` for one that a dry run would create.
    pub issue: Option<u64>,
    pub label: &'static str,
}

#[derive(Debug, Default, Serialize)]
pub struct Mirrored {
    pub repository: String,
    pub dry_run: bool,
    pub changes: Vec<Written>,
    /// Items whose issue was left alone, since it shows something newer than this clone has.
    pub behind: Vec<Id>,
    /// Open issues whose item this clone does not have.
    pub strays: Vec<u64>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    /// Another mirror of this clone is at work.
    Queueing,
    Wrote {
        written: &'a Written,
        left: usize,
    },
}

impl<'a> Mirror<'a> {
    /// `on_wait` hears of each long wait for a rate limit. A failure is left for `status` to tell.
    pub fn open(
        project: &'a Project,
        config: &'a Config,
        on_wait: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Self> {
        let name = config.github.repo.as_ref().ok_or_else(|| {
            Error::input("mirror-off", "the mirror is off, since `github.repo` is not set")
                .hint("`pmb init --github` turns it on")
        })?;
        let outbox = project.outbox()?;
        let client = super::connect(project, config, "the permission \"Issues: write\"");
        let client =
            client.inspect_err(|error| outbox.explain(&error.message))?.on_wait(move |wait| {
                let reason = format!("waiting {} for GitHub's rate limit", text::duration(wait));
                outbox.explain(&reason);
                on_wait(&reason);
            });
        Ok(Self::through(project, config, client, name))
    }

    /// With a client of the caller's own.
    pub fn through(
        project: &'a Project,
        config: &'a Config,
        client: Client,
        repository: &str,
    ) -> Self {
        Self { project, config, repository: Repository::new(client, repository) }
    }

    /// Mirrors what was announced, unless another process is already waiting to. So a burst of changes is one pass.
    pub fn drain(&self) -> Result<Mirrored> {
        let Some(next_in_line) = FileLock::try_take(&self.project.outbox()?.dir.join("next"))?
        else {
            return Ok(Mirrored::default());
        };
        let _turn = self.turn(Duration::MAX, &mut |_| {})?;
        drop(next_in_line);
        self.passes(Options { announced_only: true, ..Options::default() }, &mut |_| {})
    }

    pub fn run(&self, options: Options, progress: &mut dyn FnMut(Progress)) -> Result<Mirrored> {
        let _turn = self.turn(Duration::MAX, progress)?;
        self.passes(options, progress)
    }

    /// The numbers of these items' issues, which are made first if that can be done soon.
    pub(super) fn numbers(&self, items: &[Id]) -> Result<BTreeMap<Id, u64>> {
        self.project.outbox()?.add(items)?;
        // A failure stays in the outbox for `status`, and must not hold up what the numbers are for.
        if let Ok(_turn) = self.turn(Duration::from_secs(60), &mut |_| {}) {
            let _ =
                self.passes(Options { announced_only: true, ..Options::default() }, &mut |_| {});
        }
        let ledger = Ledger::load(self.project, &self.repository)?;
        let wishes = self.wishes(&ledger, UNFINISHED, &items.iter().copied().collect())?;
        let mut pairs = plan::pair(&wishes, &ledger.issues, &self.repository.name);
        pairs.retain(|id, _| {
            items.contains(id)
                && wishes.items.get(id).is_some_and(|it| it.card.state != State::Dropped)
        });
        Ok(pairs)
    }

    /// One mirror of a clone writes at a time.
    pub(super) fn turn(
        &self,
        patience: Duration,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<FileLock> {
        let (path, start, mut told) =
            (self.project.github_dir()?.join("lock"), Instant::now(), false);
        while start.elapsed() < patience {
            if let Some(lock) = FileLock::try_take(&path)? {
                return Ok(lock);
            }
            if !told && start.elapsed() > Duration::from_secs(3) {
                progress(Progress::Queueing);
                told = true;
            }
            process::sleep(Duration::from_millis(if told { 250 } else { 20 }))?;
        }
        Err(Error::busy("mirror-running", "another mirror of this clone is at work")
            .hint("try again when it is done"))
    }

    fn passes(&self, options: Options, progress: &mut dyn FnMut(Progress)) -> Result<Mirrored> {
        let outbox = self.project.outbox()?;
        let mut report = Mirrored {
            repository: self.repository.name.clone(),
            dry_run: options.dry_run,
            ..Mirrored::default()
        };
        let mut ledger = Ledger::load(self.project, &self.repository)?;
        loop {
            let batch = outbox.peek();
            if options.announced_only && batch.ids.is_empty() {
                return Ok(report);
            }
            let finished = self.pass(&mut ledger, &batch, options, &mut report, progress);
            if options.dry_run {
                return finished.map(|_| report);
            }
            let saved = ledger.save();
            if finished
                .and_then(|finished| saved.map(|()| finished))
                .inspect_err(|error| outbox.explain(&error.message))?
            {
                outbox.settle(&batch);
                return Ok(report);
            }
        }
    }

    /// Gives whether it got to the end of its plan, and need not plan again.
    fn pass(
        &self,
        ledger: &mut Ledger,
        batch: &Batch,
        options: Options,
        report: &mut Mirrored,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<bool> {
        let reach = Reach {
            whole_board: !options.announced_only,
            announced: batch.ids.clone(),
            force: options.force,
        };
        ledger.refresh(&self.repository)?;
        let listed = Instant::now();
        let (wishes, plan) = self.plan(ledger, &reach, options.dry_run, &mut report.warnings)?;
        (report.behind, report.strays) = (plan.behind.clone(), plan.strays.clone());
        if options.dry_run {
            report.changes.extend(plan.steps.iter().map(|step| step.written(&wishes)));
            return Ok(true);
        }
        let mut writer = Writer::begin(&self.repository, ledger, &wishes, &reach, &plan, listed)?;
        let mut refusal = Ok(());
        for (done, step) in (1..).zip(&plan.steps) {
            match writer.take(*step) {
                Ok(Some(written)) => {
                    progress(Progress::Wrote { written: &written, left: plan.steps.len() - done });
                    report.changes.push(written);
                }
                Ok(None) => {}
                // What GitHub has against one item must not hold up the others.
                Err(error) if error.code == "github-refused" => {
                    refusal = refusal.and(Err(error.at(step.written(&wishes).id)));
                }
                Err(error) => return Err(error),
            }
            if done % STEPS_BETWEEN_LOOKS == 0
                && refusal.is_ok()
                && self.project.outbox()?.peek() != *batch
            {
                return Ok(false);
            }
        }
        writer.finish()?;
        // Reading back a long pass now keeps the next one short.
        if plan.steps.len() > STEPS_BETWEEN_LOOKS {
            ledger.refresh(&self.repository)?;
        }
        refusal.map(|()| true)
    }

    fn plan(
        &self,
        ledger: &mut Ledger,
        reach: &Reach,
        dry_run: bool,
        warnings: &mut Vec<String>,
    ) -> Result<(Wishes, Plan)> {
        let name = &self.repository.name;
        let open = ledger
            .issues
            .values()
            .filter(|issue| issue.open)
            .filter_map(|issue| issue.stamp.as_ref());
        let also: BTreeSet<Id> =
            open.map(|stamp| stamp.id).chain(reach.announced.iter().copied()).collect();
        let mut wishes = self.wishes(ledger, UNFINISHED, &also)?;
        let mut plan = plan::plan(&wishes, &ledger.issues, name, reach);
        let before = (ledger.issues.len(), self.project.closed_issues());
        if !dry_run {
            match self.observe(&wishes, reach) {
                Err(error) if error.exit < Exit::Busy => warnings.push(error.message),
                other => other?,
            }
        }
        let new = plan.steps.iter().filter_map(|step| {
            if let Step::Create(id) = step { wishes.items.get(id) } else { None }
        });
        if new.clone().next().is_some() {
            ledger.probe(&self.repository, ledger.in_doubt)?;
        }
        for number in new.filter_map(|item| item.adopted(name)) {
            if !ledger.gone.contains(&number) {
                ledger.fetch(&self.repository, number)?;
            }
        }
        // The archive is read only for an open issue whose item is nowhere else.
        if !plan.strays.is_empty() || before != (ledger.issues.len(), self.project.closed_issues())
        {
            wishes = self.wishes(
                ledger,
                if plan.strays.is_empty() { UNFINISHED } else { &Shelf::ALL },
                &also,
            )?;
            plan = plan::plan(&wishes, &ledger.issues, name, reach);
        }
        Ok((wishes, plan))
    }

    /// Looks at the issues elsewhere that items of this pass still wait for.
    fn observe(&self, wishes: &Wishes, reach: &Reach) -> Result<()> {
        let closed = self.project.closed_issues();
        let cards = wishes
            .items
            .values()
            .map(|item| &item.card)
            .filter(|card| card.state == State::Waiting);
        let awaited = cards.filter(|card| reach.whole_board || reach.announced.contains(&card.id));
        let awaited = awaited
            .flat_map(|card| &card.depends_on)
            .filter(|it| !closed.contains(&it.to_string().to_lowercase()));
        super::observe::observe(
            self.project,
            &self.repository.client,
            &awaited.cloned().collect::<Vec<Dependency>>(),
        )
    }

    pub(super) fn wishes(
        &self,
        ledger: &Ledger,
        shelves: &[Shelf],
        also: &BTreeSet<Id>,
    ) -> Result<Wishes> {
        let client = &self.repository.client;
        let mut wishes = wanted::gather(self.project, self.config, ledger, shelves, also)?;
        for card in wishes.items.values_mut().map(|item| &mut item.card) {
            let remarks = card.remarks.iter_mut().map(|remark| &mut remark.text);
            remarks
                .chain([&mut card.title, &mut card.description])
                .for_each(|text| *text = client.scrub(text));
        }
        let folder = format!(
            "{}/{}",
            self.config.base.as_deref().unwrap_or("HEAD"),
            self.project.board_path()
        );
        wishes.link =
            format!("{}/{}/blob/{}", client.access.web(), self.repository.name, encode(&folder));
        Ok(wishes)
    }
}

impl Step {
    pub(super) fn written(self, wishes: &Wishes) -> Written {
        let (id, action, issue) = match self {
            Self::Create(id) => (id, Action::Create, None),
            Self::Update(id, number) => (id, Action::Update, Some(number)),
            Self::Retire(id, number) => (id, Action::Retire, Some(number)),
        };
        let state =
            wishes.items.get(&id).filter(|_| action != Action::Retire).map(|item| item.card.state);
        Written { id, action, issue, label: state.map_or("duplicate", State::label) }
    }
}
