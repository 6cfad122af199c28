//! Reading from a board what the loop can do there, and what it needs a person for.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Options;
use super::machine::{Job, Plan, Standing};
use crate::board::{self, Board, Dependency, Id, Item, Kind, Milestone, Status, TaskType, Wait};
use crate::config::{Config, Review};
use crate::error::Result;
use crate::runs::Need;
use crate::scope::Scope;
use crate::view::status::{self, NeedKind};
use crate::{markdown, pm, text};

/// What ships as one commit: a milestone, or a note, which is its own only task.
pub struct Unit {
    pub item: Item,
    pub milestone: Option<Milestone>,
}

/// What a milestone or note waits for.
#[derive(Debug, Clone, Default)]
pub struct Waits {
    pub needs: Vec<Need>,
    /// The items among them whose need the board shows by itself.
    pub on_board: Vec<Id>,
    /// Those that wait for another milestone or note, and for which.
    pub awaited: BTreeMap<Id, Id>,
}

impl Unit {
    pub fn read(board: &Board, id: Id) -> Result<Self> {
        let milestone = board.milestone(id)?;
        let item = match &milestone {
            Some(milestone) => milestone.readme.clone(),
            None => board.file(id)?.ok_or_else(|| board::not_found(id))?,
        };
        Ok(Self { item, milestone })
    }

    pub fn id(&self) -> Id {
        self.item.id
    }

    pub fn tasks(&self) -> &[Item] {
        self.milestone.as_ref().map_or(std::slice::from_ref(&self.item), |it| &it.tasks)
    }

    /// Its tasks, and then a milestone's README.
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.tasks().iter().chain(self.milestone.as_ref().map(|it| &it.readme))
    }

    pub fn task(&self, id: Id) -> Result<&Item> {
        let own = || Some(&self.item).filter(|note| note.id == id);
        let found = self.milestone.as_ref().map_or_else(own, |milestone| milestone.task(id));
        found.ok_or_else(|| board::not_found(id))
    }

    /// The item that takes the closeout's evidence, or its block.
    pub fn closer(&self) -> &Item {
        let closeout = self.milestone.as_ref().and_then(Milestone::closeout);
        closeout.filter(|task| task.status != Status::Dropped).unwrap_or(&self.item)
    }

    /// All that is open but the closeout, which pmb does itself.
    pub fn open_work(&self) -> impl Iterator<Item = &Item> {
        let closeout = self.milestone.as_ref().map(|_| self.closer().id);
        let tasks = self.tasks().iter();
        tasks.filter(move |task| !task.status.is_closed() && Some(task.id) != closeout)
    }

    pub fn is_scripted(&self) -> bool {
        self.tasks().iter().all(|task| {
            task.is_closeout() || task.status == Status::Dropped || task.facts.run.is_some()
        })
    }

    pub fn needs_closeout_review(&self, config: &Config) -> bool {
        self.milestone.is_some()
            && config.review != Review::Never
            && !self.is_scripted()
            && self.item.status != Status::Done
    }

    /// What an agent at work on `item` goes by. If that changes, it starts again.
    pub fn terms(&self, item: &Item) -> String {
        let restarts = [item, &self.item].map(|it| markdown::marks(&it.text, pm::RESTART));
        let facts = (&item.facts.run, item.facts.task_type, item.may_run());
        text::digest(format!("{} {facts:?} {restarts:?}", item.contract()))
    }

    pub fn plan(&self, board: &Board, options: &Options) -> Result<Plan> {
        let standing = match self.item.status {
            Status::Done => Standing::Closed,
            Status::Blocked | Status::Dropped => Standing::Withdrawn,
            _ if self.is_finished(board, options)? => Standing::Finished,
            _ => Standing::Open,
        };
        let jobs = self.open_work().map(|task| self.job(task, board, options));
        let terms = self.terms(self.closer()) + &self.item.contract();
        Ok(Plan { standing, jobs: jobs.collect::<Result<_>>()?, terms })
    }

    fn is_finished(&self, board: &Board, options: &Options) -> Result<bool> {
        let closer = self.closer();
        let is_free = |wait: &Wait| {
            matches!(wait, Wait::Status(Status::Done))
                || (closer.id == self.item.id && *wait == Wait::Status(Status::InProgress))
        };
        let wanted = options.includes(closer.id) && closer.facts.task_type != TaskType::Manual;
        Ok(wanted
            && !self.tasks().is_empty()
            && self.open_work().next().is_none()
            && board.waits(self.milestone.as_ref(), closer)?.iter().all(is_free))
    }

    fn job(&self, task: &Item, board: &Board, options: &Options) -> Result<Job> {
        let ids = |awaited: &[Dependency]| awaited.iter().filter_map(Dependency::id).collect();
        let scope = Scope::new(&task.facts.scope).map_err(|error| error.at(task.id))?;
        let scope = match task.facts.task_type {
            // Research changes nothing, so it can run beside anything that has a scope.
            TaskType::Research => Some(Scope::new(&[])?),
            _ => Some(scope).filter(|scope| !scope.is_empty()),
        };
        let estimate = task.facts.estimate.as_deref().and_then(text::parse_duration);
        Ok(Job {
            id: task.id,
            ready: is_dispatched(options, task)
                && board.waits(self.milestone.as_ref(), task)?.is_empty(),
            needs: ids(&task.facts.depends_on),
            after: ids(&task.facts.after),
            scope: scope.map(Arc::new),
            integration: task.facts.task_type == TaskType::Integration,
            minutes: estimate.map_or(30, |estimate| estimate.as_secs() / 60),
            terms: self.terms(task),
        })
    }

    /// What holds it back at the root: tasks that only wait for their open siblings are left out.
    pub fn waits(&self, board: &Board, options: &Options) -> Result<Waits> {
        let id = self.id();
        let mut found = Waits::default();
        if self.tasks().is_empty() {
            found.needs.push(need(id, "has no tasks", format!("pmb pm add-task {id} TITLE")));
            return Ok(found);
        }
        let is_for_sibling = |wait: &Wait| match wait {
            Wait::For(Dependency::Item(other), Some(status)) => {
                other.parent() == Some(id) && !status.is_closed() && options.includes(*other)
            }
            _ => false,
        };
        let is_withdrawn = self.item.status == Status::Blocked;
        let items = if is_withdrawn { std::slice::from_ref(&self.item) } else { self.tasks() };
        for task in items.iter().filter(|task| options.reaches(task.id) && !task.status.is_closed())
        {
            let waits = board.waits(self.milestone.as_ref(), task)?;
            if task.status == Status::Todo && waits.iter().any(is_for_sibling) {
                continue;
            }
            if let Some(shown) = status::Need::of(task, waits.is_empty()) {
                let why = match shown.kind {
                    NeedKind::Question => format!("asks: {}", shown.detail),
                    NeedKind::Approval => format!("waits for approval: {}", shown.detail),
                    NeedKind::Manual => "is for a person".into(),
                    NeedKind::Broken => format!("cannot be read: {}", shown.detail),
                    _ => format!("is blocked: {}", shown.detail),
                };
                found.needs.push(need(task.id, &why, shown.command));
                found.on_board.push(task.id);
            } else if let Some(wait) = waits.first() {
                if let Wait::For(awaited @ Dependency::Item(other), Some(status)) = wait
                    && other.unit() != id
                    && !status.is_closed()
                {
                    if board
                        .edges_of(other.unit())?
                        .iter()
                        .any(|(_, awaited)| id.contains(*awaited))
                    {
                        let why = format!(
                            "waits for {other}, whose milestone waits for this one, so neither can ship first"
                        );
                        found.needs.push(need(
                            task.id,
                            &why,
                            self.command_to_forget(task, awaited),
                        ));
                        continue;
                    }
                    found.awaited.insert(task.id, other.unit());
                }
                found.needs.push(self.need_for(task, wait));
            }
        }
        if found.needs.is_empty() && options.includes(id) && id.kind() == Kind::Milestone {
            let why = "has open tasks, and none of them can start";
            found.needs.push(need(id, why, "pmb check".into()));
        }
        Ok(found)
    }

    fn command_to_forget(&self, task: &Item, awaited: &Dependency) -> String {
        let holder = if task.facts.depends_on.contains(awaited) { task } else { &self.item };
        let rest = holder.facts.depends_on.iter().filter(|other| *other != awaited);
        format!("pmb pm set {} depends_on \"[{}]\"", holder.id, text::commas(rest))
    }

    fn need_for(&self, task: &Item, wait: &Wait) -> Need {
        let command = match wait {
            Wait::Status(Status::InProgress) => {
                return need(
                    task.id,
                    "is claimed by somebody",
                    format!("pmb pm unclaim {}", task.id),
                );
            }
            Wait::Until(time) => {
                let holder = if task.facts.not_before == Some(*time) { task } else { &self.item };
                format!("pmb pm set {} not_before \"\"", holder.id)
            }
            Wait::For(Dependency::Item(other), Some(Status::Blocked)) => {
                format!("pmb show {other}")
            }
            Wait::For(Dependency::Item(other), Some(Status::Todo | Status::InProgress)) => {
                format!("pmb loop-worker {} --only {}", other.workstream(), other.unit())
            }
            Wait::For(Dependency::Issue { .. }, _) => {
                format!("pmb loop-worker {}", task.id.workstream())
            }
            Wait::For(gone, _) => self.command_to_forget(task, gone),
            Wait::Unshipped(other) => format!("pmb ship {}", other.unit()),
            Wait::Status(_) | Wait::Milestone(_) | Wait::Running => "pmb check".into(),
        };
        need(task.id, &wait.to_string(), command)
    }
}

fn need(id: Id, why: &str, command: String) -> Need {
    Need { id, why: text::shorten(why, 400), command: Some(command) }
}

/// Whether the run would start a task once it is ready.
pub fn is_dispatched(options: &Options, task: &Item) -> bool {
    options.includes(task.id)
        && !options.ship_only
        && task.facts.task_type != TaskType::Manual
        && task.status != Status::Broken
}
