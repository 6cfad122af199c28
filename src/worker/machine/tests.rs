use super::*;

fn id(text: &str) -> Id {
    Id::parse(text).unwrap()
}

fn job(task: &str, terms: &str) -> Job {
    Job {
        id: id(task),
        ready: true,
        needs: Vec::new(),
        after: Vec::new(),
        scope: None,
        integration: false,
        minutes: 1,
        terms: terms.into(),
    }
}

fn planned(standing: Standing, jobs: Vec<Job>) -> Event<()> {
    Event::Planned(id("w1/m1"), Plan { standing, jobs, terms: String::new() })
}

fn stepped(ending: Option<Ending>) -> Event<()> {
    Event::Stepped(id("w1/m1"), ending)
}

fn step(step: Step) -> Action<()> {
    Action::Step(id("w1/m1"), step)
}

/// A machine that has taken w1/m1, with w1/m2 behind it, and what it does once it has caught up.
fn taken(keep_going: bool, plan: Event<()>) -> (Machine<()>, Vec<Action<()>>) {
    let mut machine = Machine::new(Rules { jobs: 2, milestones: None, keep_going });
    let queue = vec![id("w1/m1"), id("w1/m2")];
    assert_eq!(machine.step(Event::Listed { queue, is_news: true }), [step(Step::Take)]);
    assert_eq!(machine.step(plan), []);
    assert_eq!(machine.step(stepped(None)), [step(Step::CatchUp)]);
    let actions = machine.step(stepped(None));
    (machine, actions)
}

#[test]
fn new_terms_stop_a_task_and_it_starts_again_once_it_has_stopped() {
    let task = id("w1/m1/t001");
    let (mut machine, actions) =
        taken(false, planned(Standing::Open, vec![job("w1/m1/t001", "a")]));
    assert_eq!(actions, [Action::Start(task)]);
    let changed = planned(Standing::Open, vec![job("w1/m1/t001", "b")]);
    assert_eq!(machine.step(changed), [Action::Cancel(task)]);
    assert_eq!(machine.step(Event::Attempted(task, Attempt::Cancelled)), [Action::Start(task)]);
}

#[test]
fn a_closeout_is_cancelled_when_its_milestone_is_withdrawn() {
    let (mut machine, actions) = taken(false, planned(Standing::Finished, Vec::new()));
    assert_eq!(actions, [step(Step::CloseOut)]);
    let withdrawn = planned(Standing::Withdrawn, Vec::new());
    assert_eq!(machine.step(withdrawn), [Action::Cancel(id("w1/m1"))]);
    assert_eq!(machine.step(stepped(None)), [step(Step::CatchUp)]);
    assert_eq!(machine.step(stepped(None)), [step(Step::Stall)]);
}

#[test]
fn a_lost_race_is_shipped_again_and_a_ship_lets_the_next_milestone_start() {
    let (mut machine, actions) = taken(false, planned(Standing::Closed, Vec::new()));
    assert_eq!(actions, [step(Step::Ship)]);
    assert_eq!(machine.step(stepped(None)), [step(Step::Ship)]);
    assert_eq!(machine.step(stepped(Some(Ending::Shipped))), [step(Step::Release)]);
    assert_eq!(machine.step(stepped(None)), [Action::Step(id("w1/m2"), Step::Take)]);
}

#[test]
fn a_milestone_that_waits_holds_its_queue_unless_the_run_keeps_going() {
    for keep_going in [false, true] {
        let (mut machine, actions) = taken(keep_going, planned(Standing::Open, Vec::new()));
        assert_eq!(actions, [step(Step::Stall)]);
        assert_eq!(machine.step(stepped(Some(Ending::Waiting))), [step(Step::Release)]);
        assert_eq!(machine.step(stepped(None)).len(), usize::from(keep_going));
    }
}
