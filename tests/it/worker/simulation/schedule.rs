//! The order in which the tasks of one milestone start and are written.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use pmb::board::{Id, Kind};
use pmb::scope::Scope;
use pmb::worker::machine::{Action, Attempt, Event, Job, Machine, Plan, Rules};

fn milestone() -> Id {
    Id::parse("w1/m1").unwrap()
}

fn id(number: usize) -> Id {
    milestone().child(Kind::Task, number as u32)
}

fn job(number: usize) -> Job {
    Job {
        id: id(number),
        ready: true,
        needs: Vec::new(),
        after: Vec::new(),
        scope: Some(Arc::new(Scope::new(&[format!("{number}/x.rs")]).unwrap())),
        integration: false,
        minutes: 1,
        terms: String::new(),
    }
}

fn planned(jobs: Vec<Job>) -> Event<()> {
    Event::Planned(milestone(), Plan { jobs, ..Plan::default() })
}

fn proven(id: Id, size: usize) -> Event<()> {
    Event::Attempted(id, Attempt::Proven { proof: (), size })
}

/// A machine of four jobs that has taken the milestone and caught up, and its first actions.
fn started(jobs: Vec<Job>) -> (Machine<()>, Vec<Action<()>>) {
    let mut machine = Machine::new(Rules { jobs: 4, milestones: None, keep_going: false });
    machine.step(Event::Listed { queue: vec![milestone()], is_news: true });
    machine.step(planned(jobs));
    machine.step(Event::Stepped(milestone(), None));
    let actions = machine.step(Event::Stepped(milestone(), None));
    (machine, actions)
}

#[test]
fn the_smallest_change_is_integrated_first() {
    let (mut machine, _) = started((1..=3).map(job).collect());
    assert_eq!(machine.step(proven(id(1), 50)), [Action::Integrate(id(1), ())]);
    assert_eq!(machine.step(proven(id(2), 90)), []);
    assert_eq!(machine.step(proven(id(3), 5)), []);
    assert_eq!(machine.step(planned((2..=3).map(job).collect())), []);
    assert_eq!(machine.step(Event::Written(id(1))), [Action::Integrate(id(3), ())]);
}

/// The minutes that tasks take if all succeed, each a moment late and each written in a moment.
fn minutes_for(jobs: &[Job]) -> f64 {
    let plan = |done: &BTreeSet<Id>| -> Vec<Job> {
        let open = jobs.iter().filter(|job| !done.contains(&job.id));
        open.map(|job| Job {
            ready: job.needs.iter().all(|need| done.contains(need)),
            ..job.clone()
        })
        .collect()
    };
    let (mut done, mut now, mut due) = (BTreeSet::new(), 0.0, Vec::new());
    let (mut machine, mut actions) = started(plan(&done));
    loop {
        for action in actions {
            match action {
                Action::Start(id) => {
                    due.push((
                        now + jobs[id.number() as usize - 1].minutes as f64 + 0.04,
                        id,
                        false,
                    ));
                }
                Action::Integrate(id, ()) => due.push((now + 0.05, id, true)),
                _ => return now,
            }
        }
        due.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (time, id, is_written) = due.pop().unwrap();
        now = time;
        done.extend(is_written.then_some(id));
        actions = machine.step(planned(plan(&done)));
        actions.extend(machine.step(if is_written { Event::Written(id) } else { proven(id, 0) }));
    }
}

#[test]
fn random_graphs_take_little_longer_than_any_schedule_must() {
    for seed in 1..=40 {
        let mut random = Rng::with_seed(seed);
        let random_job = |number| Job {
            minutes: random.usize(1..=5) as u64,
            needs: (1..number).filter(|_| random.f64() < 0.1).map(id).collect(),
            ..job(number)
        };
        let jobs: Vec<Job> = (1..=24).map(random_job).collect();
        let mut ends: Vec<u64> = Vec::new();
        for job in &jobs {
            let start = job.needs.iter().map(|need| ends[need.number() as usize - 1]).max();
            ends.push(start.unwrap_or(0) + job.minutes);
        }
        let work: u64 = jobs.iter().map(|job| job.minutes).sum();
        let floor = work.div_ceil(4).max(*ends.iter().max().unwrap());
        let took = minutes_for(&jobs);
        assert!(
            took <= 1.15 * floor as f64,
            "seed {seed}: {took} against {floor}, on the simulated clock"
        );
    }
}
