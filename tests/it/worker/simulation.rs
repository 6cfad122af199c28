//! The scheduler alone, on thousands of seeded random milestones.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use pmb::board::{Id, Kind};
use pmb::scope::Scope;
use pmb::worker::schedule::{Action, Event, Job, Run};

/// Globs, each with the files among five that it matches: an oracle for overlap that shares no code with pmb.
const GLOBS: [(&str, u8); 8] = [
    ("a/x.rs", 1),
    ("a/y.md", 2),
    ("a/**", 3),
    ("b/x.rs", 4),
    ("b/y.md", 8),
    ("b/**", 12),
    ("c/z.rs", 16),
    ("*/*.rs", 21),
];
const EVERYTHING: u8 = 31;

struct World {
    jobs: Vec<(Job, u8)>,
    done: BTreeSet<Id>,
    blocked: BTreeSet<Id>,
}

impl World {
    fn random(random: &mut Rng, scopes: &[Arc<Scope>]) -> Self {
        let (milestone, count) = (Id::parse("w1/m1").unwrap(), random.u32(1..14));
        let id = |number| milestone.child(Kind::Task, number);
        let job = |number| {
            let glob = (random.u8(..6) > 0).then(|| random.usize(..GLOBS.len()));
            // Now and then a dependency points forward, and may close a cycle.
            let needs = (1..=count)
                .filter(|other| random.u8(..if *other < number { 5 } else { 90 }) == 0)
                .map(id)
                .collect();
            let after = (1..=count).filter(|_| random.u8(..12) == 0).map(id).collect();
            let integration = random.u8(..12) == 0;
            let job = Job {
                id: id(number),
                ready: false,
                needs,
                after,
                scope: glob.map(|glob| scopes[glob].clone()),
                integration,
                minutes: random.u64(1..90),
            };
            (job, glob.filter(|_| !integration).map_or(EVERYTHING, |glob| GLOBS[glob].1))
        };
        Self {
            jobs: (1..=count).map(job).collect(),
            done: BTreeSet::new(),
            blocked: BTreeSet::new(),
        }
    }

    fn plan(&self) -> Vec<Job> {
        let open = self.jobs.iter().map(|(job, _)| job).filter(|job| !self.done.contains(&job.id));
        open.map(|job| Job {
            ready: !self.blocked.contains(&job.id)
                && job.needs.iter().all(|need| self.done.contains(need)),
            ..job.clone()
        })
        .collect()
    }

    /// One run, which may be killed at any step. True if it came to its own end, with nothing left that could start.
    fn run(&mut self, random: &mut Rng) -> bool {
        let limit = random.usize(1..5);
        let mut run = Run::<(Id, u64)>::new(limit, Vec::new());
        let (mut holding, mut working, mut proofs) =
            (BTreeMap::<Id, u8>::new(), Vec::new(), BTreeMap::new());
        let (mut writing, mut stopped, mut alone) = (None, false, BTreeSet::new());
        let mut actions = run.step(Event::Planned(self.plan()));
        for _ in 0..2000 {
            for action in actions.drain(..) {
                match action {
                    Action::Start(id) => {
                        let files = if alone.contains(&id) {
                            EVERYTHING
                        } else {
                            self.jobs.iter().find(|(job, _)| job.id == id).unwrap().1
                        };
                        assert!(
                            !stopped
                                && working.len() < limit
                                && self.plan().iter().any(|job| job.id == id && job.ready)
                        );
                        assert!(
                            holding.values().all(|held| held & files == 0),
                            "overlapping scopes ran together"
                        );
                        holding.insert(id, files);
                        working.push(id);
                    }
                    Action::Integrate(id, proof) => {
                        assert_eq!(
                            proofs.remove(&id),
                            Some(proof),
                            "done without its own evidence"
                        );
                        assert!(writing.replace((id, true)).is_none(), "two writes at once");
                    }
                    Action::Block(id) => {
                        assert!(writing.replace((id, false)).is_none(), "two writes at once")
                    }
                    Action::GiveUp => stopped = true,
                    Action::Finish => {
                        assert!(
                            holding.is_empty()
                                && (stopped || self.plan().iter().all(|job| !job.ready)),
                            "it left work undone"
                        );
                        return !stopped;
                    }
                }
            }
            if random.u8(..60) == 0 {
                return false;
            }
            let event = match writing.take_if(|_| working.is_empty() || random.bool()) {
                Some((id, integrates)) => {
                    holding.remove(&id);
                    // One in five no longer fits the branch, and goes back.
                    assert!(
                        !integrates || random.u8(..5) == 0 || self.done.insert(id),
                        "done twice"
                    );
                    self.blocked.extend((!integrates).then_some(id));
                    Event::Written(self.plan())
                }
                None => {
                    assert!(!working.is_empty(), "it waits for nothing");
                    let id = working.swap_remove(random.usize(..working.len()));
                    match random.u8(..30) {
                        0..4 => Event::Stuck { id, failed: random.bool() },
                        4 | 5 if alone.insert(id) => {
                            holding.remove(&id).map(|_| Event::OutOfMemory(id)).unwrap()
                        }
                        6 => {
                            stopped = holding.remove(&id).is_some();
                            Event::Paused(id)
                        }
                        _ => Event::Proven {
                            id,
                            proof: *proofs.entry(id).or_insert((id, random.u64(..))),
                            size: random.usize(..500),
                        },
                    }
                }
            };
            actions = run.step(event);
        }
        panic!("the run never ended");
    }
}

#[test]
fn scopes_never_overlap_done_needs_evidence_and_every_run_ends() {
    let scopes = GLOBS.map(|(glob, _)| Arc::new(Scope::new(&[glob.to_owned()]).unwrap()));
    let mut finished = 0;
    for seed in 0..3000 {
        let mut random = Rng::with_seed(seed);
        let mut world = World::random(&mut random, &scopes);
        assert!((0..200).any(|_| world.run(&mut random)), "seed {seed} never came to an end");
        finished += usize::from(world.plan().is_empty());
    }
    assert!(finished > 300, "only {finished} milestones were finished");
}

#[test]
fn the_smallest_change_is_integrated_first() {
    let id = |number| Id::parse("w1/m1").unwrap().child(Kind::Task, number);
    let job = |n: u32| Job {
        id: id(n),
        ready: true,
        needs: Vec::new(),
        after: Vec::new(),
        scope: Some(Arc::new(Scope::new(&[format!("{n}/x.rs")]).unwrap())),
        integration: false,
        minutes: 1,
    };
    let mut run = Run::new(3, Vec::new());
    run.step(Event::Planned((1..=3).map(job).collect()));
    assert_eq!(
        run.step(Event::Proven { id: id(1), proof: (), size: 50 }),
        [Action::Integrate(id(1), ())]
    );
    assert!(
        run.step(Event::Proven { id: id(2), proof: (), size: 90 }).is_empty()
            && run.step(Event::Proven { id: id(3), proof: (), size: 5 }).is_empty()
    );
    assert_eq!(
        run.step(Event::Written((2..=3).map(job).collect())),
        [Action::Integrate(id(3), ())]
    );
}

/// The minutes that `Run` takes over tasks that all succeed, each a moment late and each written in a moment.
fn minutes_for(jobs: &[Job]) -> f64 {
    let mut done = BTreeSet::new();
    let plan = |done: &BTreeSet<Id>| {
        let open = jobs.iter().filter(|job| !done.contains(&job.id));
        open.map(|job| Job {
            ready: job.needs.iter().all(|need| done.contains(need)),
            ..job.clone()
        })
        .collect()
    };
    let (mut run, mut now, mut due) = (Run::<()>::new(4, Vec::new()), 0.0, Vec::new());
    let mut actions = run.step(Event::Planned(plan(&done)));
    loop {
        for action in actions {
            match action {
                Action::Start(id) => due.push((
                    now + jobs[id.number() as usize - 1].minutes as f64 + 0.04,
                    id,
                    false,
                )),
                Action::Integrate(id, ()) => due.push((now + 0.05, id, true)),
                _ => return now,
            }
        }
        due.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (time, id, written) = due.pop().unwrap();
        now = time;
        done.extend(written.then_some(id));
        actions = run.step(if written {
            Event::Written(plan(&done))
        } else {
            Event::Proven { id, proof: (), size: 0 }
        });
    }
}

#[test]
fn random_graphs_take_little_longer_than_any_schedule_must() {
    let id = |position: usize| Id::parse("w1/m1").unwrap().child(Kind::Task, position as u32 + 1);
    for seed in 1..=40 {
        let mut random = Rng::with_seed(seed);
        let job = |position| Job {
            id: id(position),
            ready: false,
            minutes: random.usize(1..=5) as u64,
            needs: (0..position).filter(|_| random.f64() < 0.1).map(id).collect(),
            after: Vec::new(),
            scope: Some(Arc::new(Scope::new(&[format!("{position}/x.rs")]).unwrap())),
            integration: false,
        };
        let jobs: Vec<Job> = (0..24).map(job).collect();
        let ends = jobs.iter().fold(Vec::new(), |mut ends: Vec<u64>, job| {
            ends.push(
                job.minutes
                    + job
                        .needs
                        .iter()
                        .map(|need| ends[need.number() as usize - 1])
                        .max()
                        .unwrap_or(0),
            );
            ends
        });
        let floor = jobs
            .iter()
            .map(|job| job.minutes)
            .sum::<u64>()
            .div_ceil(4)
            .max(*ends.iter().max().unwrap());
        let took = minutes_for(&jobs);
        assert!(
            took <= 1.15 * floor as f64,
            "seed {seed}: {took} against {floor}, on the simulated clock"
        );
    }
}
