//! What a run would do: for its first lines, and for `--dry-run`. Nothing here runs, fetches or writes.

use std::collections::{BTreeSet, VecDeque};

use serde::Serialize;

use super::crew::{agent_for, name_of};
use super::jobs::Parcel;
use super::schedule::{Action, Event, Job, Run};
use super::{Need, Options};
use crate::agent::{Agent, Role};
use crate::board::{self, Board, Dependency, Id, Item, Kind, Shelf, Status, TaskType, Wait};
use crate::config::{Config, Review, ShipMode};
use crate::error::{Error, Result};
use crate::git::CommitId;
use crate::project::Project;
use crate::scope::Scope;
use crate::ship::{Base, Branch};
use crate::workspace::installs;

/// The agents and the number of their runs that the work ahead calls for.
#[derive(Default)]
pub(super) struct Forecast {
    pub agents: Vec<Agent>,
    pub reviewer: Option<Agent>,
    pub tasks: usize,
    /// If nothing needs rework.
    pub agent_runs: usize,
    /// The issues of other repositories that the work waits for.
    pub issues: Vec<Dependency>,
    pub parcels: Vec<Parcel>,
}

impl Forecast {
    /// Fails if an agent that is needed is not there, or a task cannot be read.
    pub fn of(
        project: &Project,
        board: &Board,
        config: &Config,
        options: &Options,
        branch_of: &dyn Fn(Id) -> Result<Option<CommitId>>,
    ) -> Result<Self> {
        [options.workstream]
            .iter()
            .chain(&options.only)
            .try_for_each(|id| board.status(*id)?.map(drop).ok_or_else(|| board::not_found(*id)))?;
        let open = |kind| board.ids(kind, Some(options.workstream), &[Shelf::Open]);
        let milestones = open(Kind::Milestone)?
            .into_iter()
            .filter(|id| options.reaches(*id))
            .take(options.milestones.unwrap_or(usize::MAX));
        let notes = open(Kind::Note)?
            .into_iter()
            .filter(|id| (options.notes && options.includes(*id)) || options.only.contains(id));
        let mut forecast = Self::default();
        for id in milestones.chain(notes) {
            let Ok(mut parcel) = Parcel::read(board, id) else { continue };
            if let Some(tree) = branch_of(id)?.map(|tip| project.tree_at(tip)).transpose()? {
                parcel.take_progress(&Board::new(&tree));
            }
            forecast.add(config, options, &parcel)?;
            forecast.parcels.push(parcel);
        }
        if forecast.agent_runs > 0 {
            config
                .fallback
                .iter()
                .try_for_each(|name| Agent::resolve(config, Some(name), None).map(drop))?;
        }
        Ok(forecast)
    }

    fn add(&mut self, config: &Config, options: &Options, parcel: &Parcel) -> Result<()> {
        let mut reviewed = Vec::new();
        Scope::new(&parcel.item.facts.protect).map_err(|error| error.at(parcel.item.id))?;
        for task in parcel.open_work().filter(|task| is_dispatched(options, task)) {
            Scope::new(&task.facts.scope).map_err(|error| error.at(task.id))?;
            self.tasks += 1;
            if task.facts.run.is_none() {
                let agent =
                    agent_for(config, task, Role::Implement).map_err(|error| error.at(task.id))?;
                self.agents.extend(
                    self.agents
                        .iter()
                        .all(|known| name_of(known) != name_of(&agent))
                        .then_some(agent),
                );
                self.agent_runs += 1
                    + usize::from(task.facts.separate_tests)
                    + usize::from(is_sure_of_review(config, task));
                reviewed.extend((config.review != Review::Never).then_some(task));
            }
        }
        if parcel.needs_closeout_review(config) && options.includes(parcel.closer().id) {
            self.agent_runs += 2;
            reviewed.push(parcel.closer());
        }
        if let Some(task) = reviewed.first().filter(|_| self.reviewer.is_none()) {
            self.reviewer = Some(
                agent_for(config, task, Role::Review)
                    .map_err(|error| needs_reviewer(error, task.id))?,
            );
        }
        let waiting =
            parcel.tasks().iter().chain([&parcel.item]).filter(|item| !item.status.is_closed());
        self.issues.extend(
            waiting
                .flat_map(|item| &item.facts.depends_on)
                .filter(|dependency| matches!(dependency, Dependency::Issue { .. }))
                .cloned(),
        );
        Ok(())
    }
}

fn needs_reviewer(error: Error, id: Id) -> Error {
    let hint =
        format!("{}; or set `review: never`", error.hint.as_deref().unwrap_or("set `reviewer`"));
    error.at(format!("{id} needs a reviewer")).hint(hint)
}

fn is_dispatched(options: &Options, task: &Item) -> bool {
    options.includes(task.id)
        && !options.ship_only
        && task.facts.task_type != TaskType::Manual
        && task.status != Status::Broken
}

fn is_sure_of_review(config: &Config, task: &Item) -> bool {
    task.facts.run.is_none()
        && (config.review == Review::Always
            || (config.review == Review::Auto && task.facts.verify.is_empty()))
}

/// The result of `--dry-run`.
#[derive(Debug, Serialize)]
pub struct Preview {
    pub event: &'static str,
    pub workstream: Id,
    pub ship: ShipMode,
    pub base: String,
    pub jobs: usize,
    pub agent_runs: usize,
    pub reviewer: Option<String>,
    pub setup: Vec<String>,
    pub gates: Vec<String>,
    pub milestones: Vec<PlannedMilestone>,
}

#[derive(Debug, Serialize)]
pub struct PlannedMilestone {
    pub id: Id,
    pub title: String,
    /// In the order in which they would start, if each took its estimate.
    pub tasks: Vec<PlannedTask>,
    /// What would keep it from shipping.
    pub needs: Vec<Need>,
}

#[derive(Debug, Serialize)]
pub struct PlannedTask {
    pub id: Id,
    pub title: String,
    /// Absent for a scripted task.
    pub agent: Option<String>,
    pub run: Option<String>,
    pub verify: Vec<String>,
    /// Whether it is sure to need a reviewer.
    pub reviewed: bool,
    /// The tasks that would be running when it starts.
    pub beside: Vec<Id>,
}

pub fn preview(project: &Project, options: &Options) -> Result<Preview> {
    options.validate()?;
    let config = project.config()?;
    let base = Base::open(project, &config, options.ship)?;
    let jobs = options.jobs.unwrap_or(config.jobs).max(1);
    project.read(|board| {
        let forecast =
            Forecast::of(project, board, &config, options, &|id| Branch::latest(&base, id))?;
        let mut done = BTreeSet::new();
        let milestones = forecast
            .parcels
            .iter()
            .map(|parcel| simulate(board, &config, options, parcel, jobs, &mut done))
            .collect::<Result<_>>()?;
        let commands =
            |steps: &[crate::config::Step]| steps.iter().map(|step| step.run.clone()).collect();
        Ok(Preview {
            event: "plan",
            workstream: options.workstream,
            ship: base.mode,
            base: base.name(),
            jobs,
            agent_runs: forecast.agent_runs,
            reviewer: forecast.reviewer.as_ref().map(name_of),
            setup: commands(
                &[
                    installs::inferred(&project.require_repo()?.root, &project.dir, &config),
                    config.setup.clone(),
                ]
                .concat(),
            ),
            gates: commands(&config.gates),
            milestones,
        })
    })
}

/// Runs the real scheduler on tasks that all succeed. `done` gathers what earlier milestones would have finished.
fn simulate(
    board: &Board,
    config: &Config,
    options: &Options,
    parcel: &Parcel,
    jobs: usize,
    done: &mut BTreeSet<Id>,
) -> Result<PlannedMilestone> {
    let all = parcel.jobs(board, options)?;
    let waits = all
        .iter()
        .map(|job| board.waits(parcel.milestone.as_ref(), parcel.task(job.id)?))
        .collect::<Result<Vec<_>>>()?;
    let plan = |done: &BTreeSet<Id>| -> Vec<Job> {
        let met =
            |wait: &Wait| matches!(wait, Wait::For(Dependency::Item(id), _) if done.contains(id));
        let open = all.iter().zip(&waits).filter(|(job, _)| !done.contains(&job.id));
        open.map(|(job, waits)| Job {
            ready: waits.iter().all(met)
                && parcel.task(job.id).is_ok_and(|task| is_dispatched(options, task)),
            ..job.clone()
        })
        .collect()
    };
    let (mut run, mut tasks, mut running, mut now) =
        (Run::<()>::new(jobs, Vec::new()), Vec::new(), Vec::<(u64, Id)>::new(), 0);
    let mut actions = VecDeque::from(run.step(Event::Planned(plan(done))));
    loop {
        match actions.pop_front() {
            Some(Action::Start(id)) => {
                let task = parcel.task(id)?;
                let agent = task
                    .facts
                    .run
                    .is_none()
                    .then(|| agent_for(config, task, Role::Implement))
                    .transpose()?
                    .as_ref()
                    .map(name_of);
                let (title, beside) =
                    (task.title.clone(), running.iter().map(|(_, id)| *id).collect());
                tasks.push(PlannedTask {
                    id,
                    title,
                    agent,
                    run: task.facts.run.clone(),
                    verify: task.facts.verify.clone(),
                    reviewed: is_sure_of_review(config, task),
                    beside,
                });
                running.push((
                    now + all.iter().find(|job| job.id == id).map_or(0, |job| job.minutes),
                    id,
                ));
            }
            Some(Action::Integrate(id, ())) => {
                done.insert(id);
                actions.extend(run.step(Event::Written(plan(done))));
            }
            Some(_) => break,
            None => {
                running.sort_by_key(|ending| std::cmp::Reverse(*ending));
                let Some((end, id)) = running.pop() else { break };
                now = end;
                actions.extend(run.step(Event::Proven { id, proof: (), size: 0 }));
            }
        }
    }
    let finished = plan(done).is_empty() && parcel.closer().status != Status::Blocked;
    done.extend(finished.then_some([parcel.item.id, parcel.closer().id]).into_iter().flatten());
    let mut needs = if finished { Vec::new() } else { parcel.needs(board, options)? };
    needs.retain(|need| !done.contains(&need.id) && need.id != parcel.item.id);
    Ok(PlannedMilestone { id: parcel.item.id, title: parcel.item.title.clone(), tasks, needs })
}
