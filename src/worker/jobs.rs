//! Reading from a board what the loop can do there, and what it needs a person for.

use std::sync::Arc;

use super::schedule::Job;
use super::{Need, Options};
use crate::board::{self, Board, Dependency, Id, Item, Kind, Milestone, Status, TaskType, Wait};
use crate::config::{Config, Review};
use crate::error::Result;
use crate::scope::Scope;
use crate::text;
use crate::view::Waiting;

/// What ships as one commit: a milestone, or a note, which is its own only task.
pub struct Parcel {
    pub item: Item,
    pub milestone: Option<Milestone>,
}

impl Parcel {
    pub fn read(board: &Board, id: Id) -> Result<Self> {
        let milestone = board.milestone(id)?;
        let item = match &milestone {
            Some(milestone) => milestone.readme.clone(),
            None => board.file(id)?.ok_or_else(|| board::not_found(id))?,
        };
        Ok(Self { item, milestone })
    }

    /// Counts as done the tasks that are done on its branch.
    pub fn take_progress(&mut self, branch: &Board) {
        let tasks = self.milestone.iter_mut().flat_map(|milestone| &mut milestone.tasks);
        tasks
            .filter(|task| {
                task.status == Status::Todo && branch.status(task.id) == Ok(Some(Status::Done))
            })
            .for_each(|task| task.status = Status::Done);
    }

    pub fn tasks(&self) -> &[Item] {
        self.milestone
            .as_ref()
            .map_or(std::slice::from_ref(&self.item), |milestone| &milestone.tasks)
    }

    pub fn task(&self, id: Id) -> Result<&Item> {
        let own = || Some(&self.item).filter(|note| note.id == id);
        self.milestone
            .as_ref()
            .map_or_else(own, |milestone| milestone.task(id))
            .ok_or_else(|| board::not_found(id))
    }

    /// The item that takes the closeout's evidence, or its block.
    pub fn closer(&self) -> &Item {
        self.milestone
            .as_ref()
            .and_then(Milestone::closeout)
            .filter(|task| task.status != Status::Dropped)
            .unwrap_or(&self.item)
    }

    /// All that is open but the closeout, which pmb does itself.
    pub fn open_work(&self) -> impl Iterator<Item = &Item> {
        let closeout = self.milestone.as_ref().map(|_| self.closer().id);
        self.tasks()
            .iter()
            .filter(move |task| !task.status.is_closed() && Some(task.id) != closeout)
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

    /// Whether only the closeout and the shipping are left.
    pub fn is_finished(&self, board: &Board, options: &Options) -> Result<bool> {
        if self.item.status == Status::Done {
            return Ok(true);
        }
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

    pub fn jobs(&self, board: &Board, options: &Options) -> Result<Vec<Job>> {
        let ids =
            |dependencies: &[Dependency]| dependencies.iter().filter_map(Dependency::id).collect();
        let job = |task: &Item| {
            let wanted = options.includes(task.id)
                && !options.ship_only
                && task.facts.task_type != TaskType::Manual;
            let scope = Scope::new(&task.facts.scope).map_err(|error| error.at(task.id))?;
            Ok(Job {
                id: task.id,
                ready: wanted && board.waits(self.milestone.as_ref(), task)?.is_empty(),
                needs: ids(&task.facts.depends_on),
                after: ids(&task.facts.after),
                // Research changes nothing, so it can run beside anything that has a scope.
                scope: if task.facts.task_type == TaskType::Research {
                    Some(Scope::new(&[])?)
                } else {
                    Some(scope).filter(|scope| !scope.is_empty())
                }
                .map(Arc::new),
                integration: task.facts.task_type == TaskType::Integration,
                minutes: task
                    .facts
                    .estimate
                    .as_deref()
                    .and_then(text::parse_duration)
                    .map_or(30, |estimate| estimate.as_secs() / 60),
            })
        };
        self.open_work().map(job).collect()
    }

    /// What holds it back at the root: tasks that only wait for their open siblings are left out.
    pub fn needs(&self, board: &Board, options: &Options) -> Result<Vec<Need>> {
        let (id, milestone) = (self.item.id, self.milestone.as_ref());
        if self.tasks().is_empty() {
            return Ok(vec![Need {
                id,
                why: "has no tasks".into(),
                command: Some(format!("pmb pm add-task {id} TITLE")),
            }]);
        }
        let asked_for = |task: &&Item| options.includes(task.id) && !task.status.is_closed();
        let by_sibling = |wait: &Wait| matches!(wait, Wait::For(Dependency::Item(other), Some(status)) if other.parent() == Some(id) && !status.is_closed() && options.includes(*other));
        let mut needs = Vec::new();
        for task in self.tasks().iter().filter(asked_for) {
            let waits = board.waits(milestone, task)?;
            if task.status == Status::Todo && waits.iter().any(by_sibling) {
                continue;
            }
            let (id, why) =
                (task.id, Waiting::of(board, milestone, task)?.map(|waiting| waiting.why));
            let (why, command) = match (task.status, why) {
                (Status::Blocked, why) => {
                    match task.question().and_then(|question| {
                        crate::markdown::paragraphs(question).into_iter().next()
                    }) {
                        Some(question) => {
                            (format!("asks: {question}"), Some(format!("pmb pm answer {id} \"…\"")))
                        }
                        None => (why.unwrap_or_default(), Some(format!("pmb pm unblock {id}"))),
                    }
                }
                (Status::InProgress, _) => {
                    ("is claimed by somebody".into(), Some(format!("pmb pm unclaim {id}")))
                }
                (_, Some(why)) => (why, None),
                (_, None) if task.facts.task_type == TaskType::Manual => {
                    ("is for a person".into(), Some(format!("pmb pm done {id} --evidence \"…\"")))
                }
                (_, None) => continue,
            };
            needs.push(Need { id, why: text::shorten(&why, 400), command });
        }
        if needs.is_empty() && options.includes(id) && id.kind() == Kind::Milestone {
            needs.push(Need {
                id,
                why: "has open tasks, and none of them can start".into(),
                command: Some("pmb check".into()),
            });
        }
        Ok(needs)
    }
}
