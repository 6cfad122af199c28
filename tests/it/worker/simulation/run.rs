//! One run of the machine against a [`World`], with every action checked as it is given.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use pmb::board::Id;
use pmb::worker::machine::{
    Action, Attempt, Ending, Event, Job, Machine, Plan, Rules, Standing, Step,
};

use super::world::{EVERYTHING, State, World};

type Proof = (Id, u64);

/// What has been started and has not reported back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Work {
    Attempt,
    Integrate,
    Block,
    Step(Step),
}

pub struct Run<'w> {
    world: &'w mut World,
    random: &'w mut Rng,
    rules: Rules,
    machine: Machine<Proof>,
    under_way: BTreeMap<Id, Work>,
    /// The last plan that the machine was given for each milestone whose lease is held.
    told: BTreeMap<Id, Plan>,
    /// The files of each task, and its terms, from its start until its result is written.
    holding: BTreeMap<Id, (u8, String)>,
    proofs: BTreeMap<Id, Proof>,
    cancelled: BTreeSet<Id>,
    alone: BTreeSet<Id>,
    /// The milestones that another clone held, or that were halted, since the last news.
    out_of_reach: BTreeSet<Id>,
    has_news: bool,
    is_stopped: bool,
    shipped: usize,
    /// Whether the user and bad luck take part.
    is_stormy: bool,
}

impl<'w> Run<'w> {
    pub fn new(world: &'w mut World, random: &'w mut Rng, is_stormy: bool) -> Self {
        let rules = Rules {
            jobs: random.usize(1..5),
            milestones: (is_stormy && random.u8(..4) == 0).then(|| random.usize(1..3)),
            keep_going: !is_stormy || random.bool(),
        };
        Self {
            world,
            random,
            rules,
            machine: Machine::new(rules),
            under_way: BTreeMap::new(),
            told: BTreeMap::new(),
            holding: BTreeMap::new(),
            proofs: BTreeMap::new(),
            cancelled: BTreeSet::new(),
            alone: BTreeSet::new(),
            out_of_reach: BTreeSet::new(),
            has_news: true,
            is_stopped: false,
            shipped: 0,
            is_stormy,
        }
    }

    /// Goes on until it rests or is killed.
    pub fn go(mut self) {
        for _ in 0..5000 {
            if self.by_bad_luck(150) {
                return;
            }
            if self.by_bad_luck(200) {
                self.is_stopped = true;
                self.step(Event::Stop);
            }
            if self.by_bad_luck(8) {
                self.world.steer(self.random);
                self.has_news = true;
            }
            if self.has_news && (self.under_way.is_empty() || self.random.bool()) {
                self.tell_the_news();
            } else if self.under_way.is_empty() {
                return self.check_the_rest();
            } else {
                self.finish_something();
            }
        }
        panic!("the run never ended");
    }

    fn by_bad_luck(&mut self, odds: u8) -> bool {
        self.is_stormy && self.random.u8(..odds) == 0
    }

    fn tell_the_news(&mut self) {
        self.has_news = false;
        self.out_of_reach
            .retain(|id| self.told.contains_key(id) || self.under_way.contains_key(id));
        for id in Vec::from_iter(self.told.keys().copied()) {
            self.replan(id);
        }
        self.step(Event::Listed { queue: self.world.queue(), is_news: true });
    }

    /// No answer, unblock or shipped dependency has gone unheard.
    fn check_the_rest(&self) {
        assert!(self.machine.is_resting() && self.told.is_empty(), "it waits for nothing");
        if self.is_stopped || self.rules.milestones == Some(self.shipped) {
            return assert!(self.machine.is_over());
        }
        let mut seen = BTreeSet::new();
        for id in self.world.queue() {
            let is_in_turn = seen.insert(id.workstream()) || self.rules.keep_going;
            let is_left = is_in_turn && !self.out_of_reach.contains(&id) && self.world.has_work(id);
            assert!(!is_left, "{id} was left undone");
        }
    }

    fn replan(&mut self, id: Id) {
        let plan = self.world.plan(id);
        self.told.insert(id, plan.clone());
        self.step(Event::Planned(id, plan.clone()));
        for (task, (_, terms)) in self.holding.iter().filter(|(task, _)| task.unit() == id) {
            let is_wanted = |job: &Job| job.id == *task && job.ready && job.terms == *terms;
            let goes_on =
                self.under_way.get(task) == Some(&Work::Attempt) && !self.cancelled.contains(task);
            assert!(!goes_on || plan.jobs.iter().any(is_wanted), "{task} was not stopped");
        }
    }

    fn step(&mut self, event: Event<Proof>) {
        for action in self.machine.step(event) {
            let (id, work) = match action {
                Action::Start(id) => (id, self.start(id)),
                Action::Step(id, step) => (id, self.begin(id, step)),
                Action::Block(id) => (id, Work::Block),
                Action::Integrate(id, proof) => {
                    assert_eq!(self.proofs.remove(&id), Some(proof), "done without its own proof");
                    (id, Work::Integrate)
                }
                Action::Cancel(id) => {
                    self.cancelled.extend(self.under_way.contains_key(&id).then_some(id));
                    continue;
                }
                Action::GiveUp => {
                    self.is_stopped = true;
                    continue;
                }
            };
            assert!(self.under_way.insert(id, work).is_none(), "{id} is under way twice");
            let count = |is: &dyn Fn(Id, Work) -> bool| {
                self.under_way.iter().filter(|(id, work)| is(**id, **work)).count()
            };
            let agents =
                count(&|_, work| matches!(work, Work::Attempt | Work::Step(Step::CloseOut)));
            assert!(agents <= self.rules.jobs, "too many agents");
            assert!(count(&|_, work| work == Work::Step(Step::Ship)) <= 1, "two ships at once");
            let writes = count(&|other, work| other.unit() == id.unit() && work != Work::Attempt);
            assert!(writes <= 1, "two writes to one branch at once");
        }
    }

    fn start(&mut self, id: Id) -> Work {
        let job = self.told[&id.unit()].jobs.iter().find(|job| job.id == id && job.ready);
        let terms = job.expect("it started what is not ready").terms.clone();
        assert!(!self.is_stopped, "it started {id} after the stop");
        let files = if self.alone.contains(&id) { EVERYTHING } else { self.world.task(id).files };
        let mut peers = self.holding.iter().filter(|(other, _)| other.unit() == id.unit());
        assert!(peers.all(|(_, (held, _))| held & files == 0), "overlapping scopes ran together");
        self.holding.insert(id, (files, terms));
        Work::Attempt
    }

    fn begin(&mut self, id: Id, step: Step) -> Work {
        assert!(self.under_way.keys().all(|other| other.unit() != id), "{step:?} beside a task");
        match step {
            Step::Take => {
                assert_eq!(self.world.milestone(id).ships, 0, "{id} was taken after it shipped");
                let mut taken = self.told.keys().chain(self.under_way.keys());
                assert!(
                    taken.all(|other| other.workstream() != id.workstream()),
                    "two of one queue"
                );
                self.alone.retain(|task| task.unit() != id);
                self.out_of_reach.remove(&id);
            }
            Step::CloseOut => assert_eq!(self.told[&id].standing, Standing::Finished),
            Step::Ship => {
                assert_eq!(self.told[&id].standing, Standing::Closed, "{id} may not ship")
            }
            Step::Release => {
                self.told.remove(&id);
                self.holding.retain(|task, _| task.unit() != id);
            }
            Step::CatchUp | Step::Stall => {}
        }
        Work::Step(step)
    }

    fn finish_something(&mut self) {
        let (&id, &work) = self.random.choice(&self.under_way).unwrap();
        if self.told.contains_key(&id.unit()) && self.by_bad_luck(120) {
            self.out_of_reach.insert(id.unit());
            return self.step(Event::Halted(id.unit(), Ending::Halted));
        }
        self.under_way.remove(&id);
        let was_cancelled = self.cancelled.remove(&id);
        let event = match work {
            Work::Attempt => Event::Attempted(id, self.attempt(id, was_cancelled)),
            Work::Integrate | Work::Block => {
                self.write(id, work);
                Event::Written(id)
            }
            Work::Step(step) => Event::Stepped(id, self.end(id, step, was_cancelled)),
        };
        if !matches!(event, Event::Stepped(_, Some(_))) && work != Work::Step(Step::Release) {
            self.replan(id.unit());
        }
        self.step(event);
    }

    fn attempt(&mut self, id: Id, was_cancelled: bool) -> Attempt<Proof> {
        // An agent may finish just as it is told to stop.
        if was_cancelled && self.random.bool() {
            self.holding.remove(&id);
            return Attempt::Cancelled;
        }
        if self.by_bad_luck(20) && self.alone.insert(id) {
            self.holding.remove(&id);
            return Attempt::OutOfMemory;
        }
        if self.world.task(id).has_question || self.by_bad_luck(10) {
            return Attempt::Stuck { failed: !self.world.task(id).has_question };
        }
        let proof = (id, self.random.u64(..));
        self.proofs.insert(id, proof);
        Attempt::Proven { proof, size: self.random.usize(..500) }
    }

    /// As the real writes do, it looks at the board once more.
    fn write(&mut self, id: Id, work: Work) {
        let (_, terms) = self.holding.remove(&id).unwrap();
        let is_wanted = |job: &Job| job.id == id && job.ready && job.terms == terms;
        let no_longer_fits = self.by_bad_luck(5);
        if !self.world.plan(id.unit()).jobs.iter().any(is_wanted) {
            return;
        }
        let task = self.world.task(id);
        match work {
            Work::Integrate if no_longer_fits => {}
            Work::Integrate => task.state = State::Done,
            _ if std::mem::take(&mut task.has_question) => {
                task.times_asked += 1;
                task.state = State::Asking;
            }
            _ => task.state = State::Blocked,
        }
    }

    fn end(&mut self, id: Id, step: Step, was_cancelled: bool) -> Option<Ending> {
        let (standing, is_unlucky) = (self.world.plan(id).standing, self.by_bad_luck(4));
        match step {
            Step::Take if !self.world.has_work(id) => return Some(Ending::Waiting),
            Step::Take if is_unlucky && self.random.bool() => {
                self.out_of_reach.insert(id);
                return Some(Ending::Held);
            }
            Step::CloseOut if standing == Standing::Finished && !was_cancelled => {
                match is_unlucky {
                    true => self.world.milestone(id).send_back(0),
                    false => self.world.milestone(id).state = State::Done,
                }
            }
            // An unlucky one has lost the race for the base.
            Step::Ship if standing == Standing::Closed && !is_unlucky => {
                self.world.milestone(id).ships += 1;
                self.shipped += 1;
                self.has_news = true;
                assert!(
                    self.rules.milestones.is_none_or(|most| self.shipped <= most),
                    "too many ships"
                );
                return Some(Ending::Shipped);
            }
            Step::Stall => return Some(Ending::Waiting),
            _ => {}
        }
        None
    }
}
