//! A board in memory, and the user who changes it.

use std::sync::Arc;

use fastrand::Rng;
use pmb::board::{Id, Kind};
use pmb::scope::Scope;
use pmb::worker::machine::{Job, Plan, Standing};

/// Globs, each with the files among five that it matches: an oracle for overlap that shares no code with pmb.
pub const GLOBS: [(&str, u8); 8] = [
    ("a/x.rs", 1),
    ("a/y.md", 2),
    ("a/**", 3),
    ("b/x.rs", 4),
    ("b/y.md", 8),
    ("b/**", 12),
    ("c/z.rs", 16),
    ("*/*.rs", 21),
];
pub const EVERYTHING: u8 = 31;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Open,
    Asking,
    Blocked,
    Dropped,
    Done,
}

pub struct Task {
    pub job: Job,
    pub files: u8,
    pub state: State,
    /// A milestone that has to ship first.
    awaits: Option<Id>,
    pub has_question: bool,
    pub times_asked: u32,
    restarts: u32,
}

pub struct Milestone {
    pub id: Id,
    /// `Done` once it is closed out.
    pub state: State,
    pub tasks: Vec<Task>,
    pub ships: u32,
}

pub struct World {
    pub milestones: Vec<Milestone>,
}

impl Task {
    fn random(random: &mut Rng, scopes: &[Arc<Scope>], id: Id, count: u32) -> Self {
        let peer = |number| id.unit().child(Kind::Task, number);
        let glob = (random.u8(..6) > 0).then(|| random.usize(..GLOBS.len()));
        // Now and then a dependency points forward, and may close a cycle.
        let odds = |other| if other < id.number() { 5 } else { 90 };
        let job = Job {
            id,
            ready: false,
            needs: (1..=count).filter(|other| random.u8(..odds(*other)) == 0).map(peer).collect(),
            after: (1..=count).filter(|_| random.u8(..12) == 0).map(peer).collect(),
            scope: glob.map(|glob| scopes[glob].clone()),
            integration: random.u8(..12) == 0,
            minutes: random.u64(1..90),
            terms: String::new(),
        };
        let awaits = format!("w{}/m1", random.u32(1..=id.workstream().number()));
        Self {
            files: glob.filter(|_| !job.integration).map_or(EVERYTHING, |glob| GLOBS[glob].1),
            job,
            state: State::Open,
            awaits: Id::parse(&awaits).filter(|other| *other != id.unit() && random.u8(..8) == 0),
            has_question: random.u8(..6) == 0,
            times_asked: 0,
            restarts: 0,
        }
    }

    fn is_closed(&self) -> bool {
        matches!(self.state, State::Done | State::Dropped)
    }
}

impl World {
    pub fn random(random: &mut Rng, scopes: &[Arc<Scope>]) -> Self {
        let mut milestones = Vec::new();
        for workstream in 1..=random.u32(1..4) {
            for number in 1..=random.u32(1..3) {
                let id = Id::parse(&format!("w{workstream}/m{number}")).unwrap();
                let count = random.u32(1..8);
                let task =
                    |number| Task::random(random, scopes, id.child(Kind::Task, number), count);
                let tasks = (1..=count).map(task).collect();
                milestones.push(Milestone { id, state: State::Open, tasks, ships: 0 });
            }
        }
        Self { milestones }
    }

    pub fn milestone(&mut self, id: Id) -> &mut Milestone {
        self.milestones.iter_mut().find(|it| it.id == id.unit()).unwrap()
    }

    pub fn task(&mut self, id: Id) -> &mut Task {
        &mut self.milestone(id).tasks[id.number() as usize - 1]
    }

    pub fn queue(&self) -> Vec<Id> {
        let is_open =
            |it: &&Milestone| it.ships == 0 && matches!(it.state, State::Open | State::Done);
        self.milestones.iter().filter(is_open).map(|it| it.id).collect()
    }

    pub fn plan(&self, id: Id) -> Plan {
        let milestone = self.milestones.iter().find(|it| it.id == id).unwrap();
        let has_shipped = |id: Id| self.milestones.iter().any(|it| it.id == id && it.ships > 0);
        let is_closed = |id: &Id| milestone.tasks[id.number() as usize - 1].is_closed();
        let job = |task: &Task| Job {
            ready: task.state == State::Open
                && task.job.needs.iter().all(is_closed)
                && task.awaits.is_none_or(has_shipped),
            terms: task.restarts.to_string(),
            ..task.job.clone()
        };
        let jobs: Vec<Job> = milestone.tasks.iter().filter(|it| !it.is_closed()).map(job).collect();
        let standing = match milestone.state {
            State::Open if jobs.is_empty() => Standing::Finished,
            State::Open => Standing::Open,
            State::Done => Standing::Closed,
            _ => return Plan { standing: Standing::Withdrawn, ..Plan::default() },
        };
        Plan { standing, jobs, terms: String::new() }
    }

    /// Whether a run could do anything for it.
    pub fn has_work(&self, id: Id) -> bool {
        let plan = self.plan(id);
        matches!(plan.standing, Standing::Finished | Standing::Closed)
            || plan.jobs.iter().any(|job| job.ready)
    }

    /// One random operation of the user's, on something that has not shipped.
    pub fn steer(&mut self, random: &mut Rng) {
        let position = random.usize(..self.milestones.len());
        let milestone = &mut self.milestones[position];
        if milestone.ships > 0 || milestone.state == State::Dropped {
            return;
        }
        let position = random.usize(..milestone.tasks.len());
        let task = &mut milestone.tasks[position];
        match (random.u8(..12), task.state) {
            (0, _) => milestone.state = State::Blocked,
            (1, _) if random.u8(..4) == 0 => milestone.state = State::Dropped,
            (2..5, _) if milestone.state == State::Blocked => milestone.state = State::Open,
            (_, State::Asking | State::Blocked) => task.state = State::Open,
            (5, State::Open) => task.state = State::Blocked,
            (6, State::Open) => task.state = State::Dropped,
            (7 | 8, State::Open) => task.restarts += 1,
            (9, State::Done) => milestone.send_back(position),
            _ => {}
        }
    }

    /// The user answers every question and lifts every block.
    pub fn clear_the_way(&mut self) {
        for milestone in &mut self.milestones {
            let tasks = milestone.tasks.iter_mut().map(|task| &mut task.state);
            for state in tasks.chain([&mut milestone.state]) {
                if matches!(state, State::Asking | State::Blocked) {
                    *state = State::Open;
                }
            }
        }
    }
}

impl Milestone {
    pub fn send_back(&mut self, position: usize) {
        self.tasks[position].state = State::Open;
        if self.state == State::Done {
            self.state = State::Open;
        }
    }
}
