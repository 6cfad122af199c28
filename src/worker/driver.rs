//! Carrying out what the [`Machine`] decides: each action in a thread, each result back as an event.
//!
//! Only this thread talks to the machine, and it reads each plan just before it does, so no plan is
//! ever older than an event.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::Scope;
use std::time::Duration;

use super::attempt::{self, Attempted, Stuck};
use super::closeout::Closeout;
use super::judge::Accepted;
use super::lease::Lease;
use super::machine::{Action, Attempt, Ending, Event, Machine, Step};
use super::queue::{self, Queues};
use super::tools::Tools;
use super::unit::{Unit, Waits};
use super::watch::Watch;
use super::{Halt, block, catch_up, earlier, integrate, locked, preflight, shipping, surviving};
use crate::board::Id;
use crate::error::{Error, Exit, Result};
use crate::process::{self, Cancel};
use crate::project::Wish;
use crate::runs::Stage;
use crate::view::live::Watcher;

/// How often a run looks for what the user has said: at work, and asleep.
const TICK: Duration = Duration::from_millis(100);
const TICK_ASLEEP: Duration = Duration::from_millis(500);

/// Why the driver has returned.
pub enum Rest {
    Done,
    /// They need logs and workspaces of their own, and then the run goes on.
    NewWorkstreams(Vec<Id>),
}

enum Message<'a> {
    Taken(Box<Lease<'a>>),
    Attempted(Id, Result<Attempted, Halt>),
    Written(Id, Result<(), Halt>),
    Stepped(Id, Result<Option<Ending>, Halt>),
    LeaseLost(Id, Error),
    /// Something that the driver does by itself is through.
    Chore(Chore, Result<()>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Chore {
    Land,
    Fetch,
}

struct Held<'a> {
    lease: Arc<Lease<'a>>,
    /// The renewals end when this is dropped.
    _renewing: Sender<()>,
}

pub struct Driver<'s, 'e, 'a> {
    scope: &'s Scope<'s, 'e>,
    /// For each workstream.
    lanes: &'e [Tools<'a>],
    /// For what belongs to none.
    tools: Tools<'a>,
    machine: &'e mut Machine<Box<Accepted>>,
    messages: Sender<Message<'a>>,
    queues: Queues,
    watch: Watch,
    held: BTreeMap<Id, Held<'a>>,
    cancels: HashMap<Id, Cancel>,
    stuck: HashMap<Id, Stuck>,
    chores: Vec<Chore>,
    /// What was asked of each milestone or note when it was taken.
    wishes: HashMap<Id, Wish>,

    /// The first error. After it the running tasks finish, and nothing new starts.
    error: Option<Error>,
    /// What it last said that it waits for.
    said: Option<String>,
}

impl<'s, 'e, 'a: 'e> Driver<'s, 'e, 'a> {
    pub fn run(lanes: &[Tools<'a>], machine: &mut Machine<Box<Accepted>>) -> Result<Rest> {
        let Some(&tools) = lanes.first() else { return Ok(Rest::Done) };
        let workstreams: Vec<Id> = lanes.iter().map(|tools| tools.lane.workstream).collect();
        let (queues, watch) = (Queues::new(tools, workstreams.clone())?, Watch::new(tools)?);
        let files = if tools.options.watch { Some(Watcher::new(tools.project)?) } else { None };
        let (messages, inbox) = mpsc::channel();
        let rest = std::thread::scope(|scope| {
            let _probers: Vec<_> =
                lanes.iter().map(|it| it.lane.probing.start(scope, &it.lane.prover)).collect();
            let mut driver = Driver {
                scope,
                lanes,
                tools,
                machine,
                messages,
                queues,
                watch,
                held: BTreeMap::new(),
                cancels: HashMap::new(),
                stuck: HashMap::new(),
                chores: Vec::new(),
                wishes: HashMap::new(),
                error: None,
                said: None,
            };
            driver.work(&inbox, files)
        });
        // Other clones may have shipped, and the user may have said more.
        let landed = if process::interrupted() { Ok(None) } else { tools.edits.land(tools) };
        let rest = rest?;
        landed?;
        tools.edits.forget_instructions(&workstreams)?;
        Ok(rest)
    }

    fn work(&mut self, inbox: &Receiver<Message<'a>>, mut files: Option<Watcher>) -> Result<Rest> {
        self.relist(true);
        loop {
            if let Some(files) = &mut files
                && let Ok(Some(changes)) = files.wait(Some(Duration::ZERO))
                && changes.board
            {
                self.watch.files_changed();
            }
            self.listen();
            let is_asleep = self.machine.is_resting() && self.chores.is_empty();
            if is_asleep && let Some(rest) = self.rest()? {
                return Ok(rest);
            }
            match inbox.recv_timeout(if is_asleep { TICK_ASLEEP } else { TICK }) {
                Ok(message) => self.receive(message),
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {}
            }
        }
    }

    /// With nothing under way: `None` if the run sleeps on.
    fn rest(&mut self) -> Result<Option<Rest>> {
        let Tools { options, reporter, .. } = self.tools;
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        if self.machine.is_over() {
            return Ok(Some(Rest::Done));
        }
        if self.said.is_some() {
            return Ok(None);
        }
        let new = self.queues.new_workstreams(self.tools)?;
        if !new.is_empty() {
            return Ok(Some(Rest::NewWorkstreams(new)));
        }
        let held = reporter.first_held().filter(|_| options.wait && !options.keep_going);
        let why = match (held, reporter.needs().first()) {
            (Some(held), _) => held,
            _ if !options.watch => return Ok(Some(Rest::Done)),
            (None, Some(need)) => format!("{} {}", need.id, need.why),
            (None, None) => "for new work".into(),
        };
        reporter.sleeps(&why);
        self.said = Some(why);
        Ok(None)
    }

    /// Heeds what has changed outside the run.
    fn listen(&mut self) {
        let tools = self.tools;
        if process::interrupted() && self.error.is_none() {
            self.stop(Error::interrupted());
        }
        if self.error.is_some() {
            // Those who still work must hear of a block, too.
            if self.watch.look(tools).is_ok_and(|news| news.edits || news.base) {
                self.replan_all();
            }
            return;
        }
        let news = match self.watch.look(tools) {
            Ok(news) => news,
            Err(error) => return self.stop(error),
        };
        if news.edits || news.base {
            self.replan_all();
            self.relist(true);
        }
        if news.edits {
            self.chore(Chore::Land, move || tools.edits.land(tools).map(drop));
        }
        let is_asleep = self.said.is_some();
        if !self.chores.contains(&Chore::Fetch)
            && (is_asleep || !self.machine.is_resting())
            && self.watch.take_fetch(is_asleep, tools.config.limits.lease.0)
        {
            self.chore(Chore::Fetch, move || match tools.base.fetch() {
                Err(error) if !error.is_out_of_reach() => Err(error),
                _ => Ok(()),
            });
        }
    }

    fn chore(&mut self, chore: Chore, work: impl FnOnce() -> Result<()> + Send + 's) {
        self.chores.push(chore);
        self.spawn(move || Message::Chore(chore, surviving(work)));
    }

    fn spawn(&self, work: impl FnOnce() -> Message<'a> + Send + 's) {
        let messages = self.messages.clone();
        self.scope.spawn(move || drop(messages.send(work())));
    }

    fn relist(&mut self, is_news: bool) {
        self.said = None;
        match self.queues.list(self.tools) {
            Ok(queue) => self.step(Event::Listed { queue, is_news }),
            Err(error) => self.stop(error),
        }
    }

    fn replan_all(&mut self) {
        for id in Vec::from_iter(self.held.keys().copied()) {
            self.replan(id);
        }
    }

    fn replan(&mut self, id: Id) {
        match self.held.get(&id).map(|held| held.lease.plan()) {
            Some(Ok(plan)) => self.step(Event::Planned(id, plan)),
            Some(Err(error)) => self.stop(error),
            None => {}
        }
    }

    fn stop(&mut self, error: Error) {
        self.error.get_or_insert(error);
        self.step(Event::Stop);
    }

    fn receive(&mut self, message: Message<'a>) {
        match message {
            Message::Taken(lease) => {
                let id = lease.id;
                self.hold(Arc::from(lease));
                self.replan(id);
                self.step(Event::Stepped(id, None));
            }
            Message::Attempted(id, attempted) => {
                let attempt = self.attempt_of(id, attempted);
                self.replan(id.unit());
                self.step(Event::Attempted(id, attempt));
            }
            Message::Written(id, written) => {
                self.end_cancel(id);
                if let Err(halt) = written {
                    self.lane(id).reporter.stage(id, Stage::Paused);
                    self.halt(id.unit(), halt);
                }
                self.replan(id.unit());
                self.step(Event::Written(id));
            }
            Message::Stepped(id, stepped) => {
                let was_cancelled = self.end_cancel(id);
                let ending = match stepped {
                    Ok(ending) => ending,
                    Err(halt) if was_cancelled && is_interruption(&halt) => None,
                    Err(halt) => Some(self.halt(id, halt)),
                };
                if ending.is_none() {
                    self.replan(id);
                }
                if !self.held.contains_key(&id) {
                    self.close_request(id);
                }
                self.step(Event::Stepped(id, ending));
            }
            Message::LeaseLost(id, error) => drop(self.halt(id, Halt::Error(error))),
            Message::Chore(chore, done) => {
                if let Some(position) = self.chores.iter().position(|other| *other == chore) {
                    self.chores.remove(position);
                }
                match done.and_then(|()| self.tidy()) {
                    Ok(()) if chore == Chore::Fetch => self.relist(false),
                    Ok(()) => {}
                    Err(error) => self.stop(error),
                }
            }
        }
    }

    /// Whoever waits for it reads its needs from the record. A wish that came late is met by its ship.
    fn close_request(&mut self, id: Id) {
        let Tools { edits, reporter, .. } = self.tools;
        let met = || {
            edits
                .steering
                .requests()
                .remove(&id)
                .filter(|_| reporter.last_shipped(usize::MAX).contains(&id))
        };
        if let Some(wish) = self.wishes.remove(&id).or_else(met) {
            reporter.record_needs();
            edits.steering.close_request(id, wish);
            self.watch.forget_request(id);
        }
    }

    /// A run at rest sees to what others have shipped or merged meanwhile.
    fn tidy(&self) -> Result<()> {
        if self.machine.is_resting() && self.tools.options.watch {
            self.lanes.iter().try_for_each(|tools| preflight::retire_shipped_branches(*tools))?;
            super::landing::follow(self.tools.base, self.tools.reporter)?;
        }
        Ok(())
    }

    fn attempt_of(&mut self, id: Id, attempted: Result<Attempted, Halt>) -> Attempt<Box<Accepted>> {
        let (was_cancelled, reporter) = (self.end_cancel(id), self.tools.reporter);
        match attempted {
            Ok(Attempted::Accepted(proof)) => return Attempt::Proven { size: proof.lines, proof },
            Ok(Attempted::OutOfMemory) if !was_cancelled => {
                reporter.notice(format!(
                    "{id} was killed, probably for lack of memory; it runs again alone"
                ));
                return Attempt::OutOfMemory;
            }
            Ok(Attempted::Stuck(why)) => {
                let failed = matches!(why, Stuck::Blocked { failed: true, .. });
                self.stuck.insert(id, why);
                return Attempt::Stuck { failed };
            }
            Ok(Attempted::OutOfMemory | Attempted::NotReady) => {}
            Err(halt) if was_cancelled && is_interruption(&halt) => {
                reporter.notice(format!(
                    "{id} was stopped, since its plan has changed; its work is kept"
                ));
            }
            Err(halt) => drop(self.halt(id.unit(), halt)),
        }
        reporter.stage(id, Stage::Paused);
        Attempt::Cancelled
    }

    fn halt(&mut self, id: Id, halt: Halt) -> Ending {
        let ending = match halt {
            Halt::Finished | Halt::Withdrawn => Ending::Left,
            Halt::Need(need) => {
                self.tools.reporter.need(need);
                Ending::Halted
            }
            Halt::Error(error) if error.is_out_of_reach() && self.tools.options.watch => {
                self.tools
                    .reporter
                    .notice_once(format!("{id} waits for the remote: {}", error.message));
                Ending::Waiting
            }
            // With the lease gone, whatever still runs would be paid for in vain.
            Halt::Error(error) if error.is_lost_lease() => {
                self.stop(error);
                Ending::Halted
            }
            Halt::Error(error) => {
                self.stop(error);
                return Ending::Halted;
            }
        };
        self.step(Event::Halted(id, ending));
        ending
    }

    /// Keeps a lease, and renews it until it is released.
    fn hold(&mut self, lease: Arc<Lease<'a>>) {
        let (renewing, over) = mpsc::channel::<()>();
        let (own, messages) = (Arc::clone(&lease), self.messages.clone());
        let length = self.tools.config.limits.lease.0;
        self.scope.spawn(move || {
            let pause = (length / 12).min(Duration::from_secs(10));
            while over.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                if let Err(error) = own.with_branch(|branch| branch.renew_if_due(length))
                    && error.is_lost_lease()
                {
                    return drop(messages.send(Message::LeaseLost(own.id, error)));
                }
            }
        });
        self.held.insert(lease.id, Held { lease, _renewing: renewing });
    }

    fn lane(&self, id: Id) -> Tools<'a> {
        let own = self.lanes.iter().find(|tools| tools.lane.workstream == id.workstream());
        own.copied().unwrap_or(self.tools)
    }

    fn begin_cancel(&mut self, id: Id) {
        let workspaces = &self.lane(id).lane.prover.workspaces;
        let cancel = workspaces.cancel.child();
        workspaces.set_cancel(id, Some(cancel.clone()));
        self.cancels.insert(id, cancel);
    }

    /// Returns whether the machine had cancelled it.
    fn end_cancel(&mut self, id: Id) -> bool {
        self.lane(id).lane.prover.workspaces.set_cancel(id, None);
        self.cancels.remove(&id).is_some_and(|cancel| cancel.is_cancelled())
            && !process::interrupted()
    }

    fn step(&mut self, event: Event<Box<Accepted>>) {
        for action in self.machine.step(event) {
            self.perform(action);
        }
    }

    fn perform(&mut self, action: Action<Box<Accepted>>) {
        let id = match action {
            Action::Cancel(id) => {
                return self.cancels.get(&id).into_iter().for_each(Cancel::cancel);
            }
            Action::GiveUp => {
                self.error.get_or_insert_with(too_many_failures);
                return;
            }
            Action::Step(id, Step::Take) => return self.take(id),
            Action::Step(id, _)
            | Action::Start(id)
            | Action::Integrate(id, _)
            | Action::Block(id) => id,
        };
        let Some(lease) = self.held.get(&id.unit()).map(|held| Arc::clone(&held.lease)) else {
            return;
        };
        self.begin_cancel(id);
        match action {
            Action::Start(_) => {
                self.spawn(move || {
                    Message::Attempted(id, surviving(|| attempt::work_on(&lease, id)))
                });
            }
            Action::Integrate(_, work) => {
                self.spawn(move || {
                    Message::Written(id, surviving(|| integrate::integrate(&lease, id, &work)))
                });
            }
            Action::Block(_) => {
                let why = self.stuck.remove(&id);
                let write = move || why.map_or(Ok(()), |why| block::block(&lease, id, &why));
                self.spawn(move || Message::Written(id, surviving(write)));
            }
            Action::Step(_, step) => {
                let has_given_up = self.error.as_ref().is_some_and(|it| *it == too_many_failures());
                if step == Step::Release {
                    self.held.remove(&id);
                }
                self.spawn(move || {
                    Message::Stepped(id, surviving(|| run_step(&lease, step, has_given_up)))
                });
            }
            Action::Cancel(_) | Action::GiveUp => {}
        }
    }

    fn take(&mut self, id: Id) {
        let tools = self.lane(id);
        tools.reporter.waits(id, Waits::default());
        self.wishes.extend(tools.edits.steering.requests().remove_entry(&id));
        self.spawn(move || match surviving(|| queue::take(tools, id)) {
            Ok(Continue(lease)) => Message::Taken(Box::new(lease)),
            Ok(Break(ending)) => Message::Stepped(id, Ok(Some(ending))),
            Err(halt) => Message::Stepped(id, Err(halt)),
        });
    }
}

fn run_step(lease: &Lease, step: Step, has_given_up: bool) -> Result<Option<Ending>, Halt> {
    let (tools, id) = (lease.tools, lease.id);
    match step {
        Step::Take => {}
        Step::CatchUp => catch_up::catch_up(lease)?,
        Step::CloseOut => Closeout { lease, state: &mut locked(&lease.closing) }.run()?,
        Step::Ship => return shipping::ship(lease),
        Step::Stall => {
            earlier::record_probes(lease)?;
            return queue::stall(tools, id, lease.sight()?.tree).map(Some);
        }
        Step::Release => {
            lease.release()?;
            if has_given_up {
                let waits = tools.boards.read(lease.tip(), |board| {
                    Unit::read(board, id)?.waits(board, tools.options)
                })?;
                tools.reporter.waits(id, waits);
            }
        }
    }
    Ok(None)
}

fn is_interruption(halt: &Halt) -> bool {
    matches!(halt, Halt::Error(error) if error.exit == Exit::Interrupted)
}

fn too_many_failures() -> Error {
    Error::person("too-many-failures", "half of the recent tasks failed, so the run stops before it spends more")
        .hint("look for a common cause with `pmb transcript ID`, then unblock them and run the same command")
}
