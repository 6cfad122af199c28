//! What a run would do: for its first lines, and for `--dry-run`. Nothing here runs, fetches or writes.

use std::collections::{BTreeSet, VecDeque};

use serde::Serialize;

use super::agents::{agent_for, name_of};
use super::machine::{Action, Attempt, Ending, Event, Machine, Plan, Rules, Standing, Step};
use super::unit::{Unit, is_dispatched};
use super::{Options, options, queue};
use crate::agent::{Agent, Role};
use crate::board::{self, Board, Dependency, Id, Item, Kind, Status, Wait};
use crate::config::{Config, Review, ShipMode};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::runs::Need;
use crate::scope::Scope;
use crate::ship::Base;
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
    pub units: Vec<Unit>,
}

impl Forecast {
    /// Fails if an agent that is needed is not there, or a task cannot be read.
    pub fn of(
        board: &Board,
        config: &Config,
        options: &Options,
        workstreams: &[Id],
    ) -> Result<Self> {
        for &id in workstreams.iter().chain(&options.only) {
            board.status(id)?.ok_or_else(|| board::not_found(id))?;
        }
        let mut forecast = Self::default();
        let mut milestones = 0;
        for &workstream in workstreams {
            let mut closed = board.children(workstream, &[board::Shelf::Open])?;
            closed.retain(|id| board.is_unshipped(*id));
            for id in queue::list(board, options, workstream, &closed, |_| true)? {
                let Ok(unit) = Unit::read(board, id) else { continue };
                if options.milestones.is_some_and(|most| milestones >= most) {
                    break;
                }
                milestones += usize::from(id.kind() == Kind::Milestone);
                forecast.add(config, options, &unit)?;
                forecast.units.push(unit);
            }
        }
        if forecast.agent_runs > 0 {
            config
                .fallback
                .iter()
                .try_for_each(|name| Agent::resolve(config, Some(name), None).map(drop))?;
        }
        Ok(forecast)
    }

    fn add(&mut self, config: &Config, options: &Options, unit: &Unit) -> Result<()> {
        let mut reviewed = Vec::new();
        Scope::new(&unit.item.facts.protect).map_err(|error| error.at(unit.item.id))?;
        for task in unit.open_work().filter(|task| is_dispatched(options, task)) {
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
        if unit.needs_closeout_review(config) && options.includes(unit.closer().id) {
            self.agent_runs += 2;
            reviewed.push(unit.closer());
        }
        if let Some(task) = reviewed.first().filter(|_| self.reviewer.is_none()) {
            self.reviewer = Some(
                agent_for(config, task, Role::Review)
                    .map_err(|error| needs_reviewer(error, task.id))?,
            );
        }
        let waiting = unit.items().filter(|item| !item.status.is_closed());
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

fn is_sure_of_review(config: &Config, task: &Item) -> bool {
    task.facts.run.is_none()
        && (config.review == Review::Always
            || (config.review == Review::Auto && task.facts.verify.is_empty()))
}

/// The result of `--dry-run`.
#[derive(Debug, Serialize)]
pub struct Preview {
    pub event: &'static str,
    /// The first of `workstreams`.
    pub workstream: Id,
    pub workstreams: Vec<Id>,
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
    /// Whether it would get as far as shipping.
    pub ships: bool,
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
    // All is shown, also what would come only after a person has done their part.
    let rules = Rules { keep_going: true, ..options.rules(&config) };
    project.current(|board| {
        let workstreams = options.workstreams_of(board)?;
        let workstream = *workstreams.first().ok_or_else(options::no_workstream)?;
        let forecast = Forecast::of(board, &config, options, &workstreams)?;
        let world = World {
            board,
            config: &config,
            options,
            units: &forecast.units,
            done: BTreeSet::new(),
            running: Vec::new(),
            minutes: 0,
            planned: Vec::new(),
        };
        let milestones = world.simulate(rules)?;
        let commands =
            |steps: &[crate::config::Step]| steps.iter().map(|step| step.run.clone()).collect();
        Ok(Preview {
            event: "plan",
            workstream,
            workstreams,
            ship: if base.holds { ShipMode::Hold } else { base.mode },
            base: base.name(),
            jobs: rules.jobs,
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

/// A board on which every task succeeds in the time of its estimate.
struct World<'w> {
    board: &'w Board<'w>,
    config: &'w Config,
    options: &'w Options,
    units: &'w [Unit],
    /// The tasks that are done, the closers of what is closed, and what has shipped.
    done: BTreeSet<Id>,
    /// Each with the minute at which it ends.
    running: Vec<(u64, Id)>,
    minutes: u64,
    planned: Vec<PlannedMilestone>,
}

impl<'w> World<'w> {
    /// Drives the real machine.
    fn simulate(mut self, rules: Rules) -> Result<Vec<PlannedMilestone>> {
        let mut machine = Machine::<()>::new(rules);
        let mut events = VecDeque::from([self.listed()]);
        loop {
            let event = match events.pop_front() {
                Some(event) => event,
                None => {
                    self.running.sort_by_key(|ending| std::cmp::Reverse(*ending));
                    let Some((end, id)) = self.running.pop() else { return Ok(self.planned) };
                    self.minutes = end;
                    Event::Attempted(id, Attempt::Proven { proof: (), size: 0 })
                }
            };
            for action in machine.step(event) {
                events.extend(self.perform(action)?);
            }
        }
    }

    fn listed(&self) -> Event<()> {
        let open = self.units.iter().map(Unit::id).filter(|id| !self.has_shipped(*id));
        Event::Listed { queue: open.collect(), is_news: true }
    }

    fn has_shipped(&self, unit: Id) -> bool {
        self.planned.iter().any(|it| it.id == unit && it.ships)
    }

    fn unit(&self, id: Id) -> Result<&'w Unit> {
        self.units.iter().find(|unit| unit.id() == id.unit()).ok_or_else(|| board::not_found(id))
    }

    fn perform(&mut self, action: Action<()>) -> Result<Vec<Event<()>>> {
        Ok(match action {
            Action::Start(id) => self.start(id).map(|()| Vec::new())?,
            Action::Integrate(id, ()) => {
                self.done.insert(id);
                vec![Event::Planned(id.unit(), self.plan(id)?), Event::Written(id)]
            }
            Action::Step(id, step) => {
                let ending = self.step(id, step)?;
                let mut events =
                    vec![Event::Planned(id, self.plan(id)?), Event::Stepped(id, ending)];
                events.extend((step == Step::Ship).then(|| self.listed()));
                events
            }
            Action::Block(_) | Action::Cancel(_) | Action::GiveUp => Vec::new(),
        })
    }

    fn step(&mut self, id: Id, step: Step) -> Result<Option<Ending>> {
        let unit = self.unit(id)?;
        if self.planned.iter().all(|it| it.id != id) {
            let (title, tasks, needs) = (unit.item.title.clone(), Vec::new(), Vec::new());
            self.planned.push(PlannedMilestone { id, title, tasks, needs, ships: false });
        }
        let mut needs = Vec::new();
        if step == Step::Stall {
            needs = unit.waits(self.board, self.options)?.needs;
            needs.retain(|need| !self.done.contains(&need.id) && need.id != id);
        } else if step == Step::CloseOut {
            self.done.extend([unit.closer().id, id]);
        }
        for planned in self.planned.iter_mut().filter(|it| it.id == id && step != Step::Release) {
            planned.needs.clone_from(&needs);
            planned.ships = step == Step::Ship;
        }
        Ok(match step {
            Step::Ship => Some(Ending::Shipped),
            Step::Stall => Some(Ending::Waiting),
            _ => None,
        })
    }

    fn plan(&self, id: Id) -> Result<Plan> {
        let unit = self.unit(id)?;
        let is_met = |task: &Item| {
            let is_met = |wait: &Wait| match wait {
                Wait::For(Dependency::Item(id), _) | Wait::Unshipped(id)
                    if id.unit() != unit.id() =>
                {
                    self.has_shipped(id.unit())
                }
                Wait::For(Dependency::Item(id), _) => self.done.contains(id),
                Wait::Status(Status::InProgress) => task.id.kind() == Kind::Milestone,
                wait => *wait == Wait::Running,
            };
            Ok::<_, Error>(self.board.waits(unit.milestone.as_ref(), task)?.iter().all(is_met))
        };
        let mut plan = unit.plan(self.board, self.options)?;
        plan.jobs.retain(|job| !self.done.contains(&job.id));
        for job in &mut plan.jobs {
            let task = unit.task(job.id)?;
            job.ready = is_dispatched(self.options, task) && is_met(task)?;
        }
        let can_close = self.options.includes(unit.closer().id) && is_met(unit.closer())?;
        if self.done.contains(&unit.id()) {
            plan.standing = Standing::Closed;
        } else if plan.standing == Standing::Open
            && plan.jobs.is_empty()
            && can_close
            && !unit.tasks().is_empty()
        {
            plan.standing = Standing::Finished;
        }
        Ok(plan)
    }

    fn start(&mut self, id: Id) -> Result<()> {
        let task = self.unit(id)?.task(id)?;
        let agent = match task.facts.run {
            Some(_) => None,
            None => Some(name_of(&agent_for(self.config, task, Role::Implement)?)),
        };
        let planned = PlannedTask {
            id,
            title: task.title.clone(),
            agent,
            run: task.facts.run.clone(),
            verify: task.facts.verify.clone(),
            reviewed: is_sure_of_review(self.config, task),
            beside: self.running.iter().map(|(_, id)| *id).collect(),
        };
        let minutes =
            self.plan(id)?.jobs.iter().find(|job| job.id == id).map_or(0, |job| job.minutes);
        self.running.push((self.minutes + minutes, id));
        if let Some(milestone) = self.planned.iter_mut().find(|it| it.id == id.unit()) {
            milestone.tasks.push(planned);
        }
        Ok(())
    }
}
