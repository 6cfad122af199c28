//! The loop's machines alone, on thousands of seeded random boards.

mod run;
mod schedule;
mod world;

use std::sync::Arc;

use fastrand::Rng;
use pmb::scope::Scope;
use run::Run;
use world::{GLOBS, State, World};

/// [`Run`] checks each action. This checks what is left after stormy runs and then calm ones.
#[test]
fn under_steering_limits_kills_and_lost_races_all_that_may_ship_ships_once() {
    let scopes = GLOBS.map(|(glob, _)| Arc::new(Scope::new(&[glob.to_owned()]).unwrap()));
    let (mut shipped, mut dropped, mut asked) = (0, 0, 0);
    for seed in 0..1500 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let mut world = World::random(&mut random, &scopes);
        for _ in 0..4 {
            Run::new(&mut world, &mut random, true).go();
        }
        world.clear_the_way();
        while world.queue().into_iter().any(|id| world.has_work(id)) {
            Run::new(&mut world, &mut random, false).go();
            world.clear_the_way();
        }
        for milestone in &world.milestones {
            assert!(milestone.ships <= u32::from(milestone.state == State::Done));
            for task in &milestone.tasks {
                assert!(milestone.ships == 0 || matches!(task.state, State::Done | State::Dropped));
                assert!(task.times_asked <= 1);
                asked += task.times_asked;
            }
            shipped += milestone.ships;
            dropped += u32::from(milestone.state == State::Dropped);
        }
    }
    assert!(shipped > 1500 && dropped > 100 && asked > 1000, "{shipped}, {dropped}, {asked}");
}
