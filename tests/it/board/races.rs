//! Many processes at once.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use pmb::project::Project;
use pmb::store::Lock;

use super::*;
use crate::support::eventually;

fn sixteen<T: Send>(work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..16).map(|number| scope.spawn(move || work(number))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn sixteen_processes_making_160_notes_get_160_ids() {
    let sandbox = garden();
    let ids = sixteen(|_| {
        Vec::from_iter((0..10).map(|_| sandbox.run("pm add w1 Note --why race")["id"].to_string()))
    });
    assert_eq!(ids.concat().into_iter().collect::<BTreeSet<_>>().len(), 160);
    assert_eq!(sandbox.read(INDEX).matches("— Note").count(), 160);
    assert_eq!(sandbox.codes(), [""; 0]);
}

#[test]
fn racing_comments_are_all_kept_and_one_claim_wins() {
    let sandbox = garden();
    let mut exits = sixteen(|number| {
        sandbox.run(&format!("pm comment w1/m1/t001 'remark {number}.'"));
        sandbox.pmb(&["pm", "claim", "w1/m1/t001"]).code
    });
    exits.sort_unstable();
    assert_eq!(exits, [[0].as_slice(), &[1; 15]].concat());
    (0..16).for_each(|number| sandbox.has(T1, &format!(": remark {number}.\n")));
}

#[test]
fn readers_never_see_half_an_operation() {
    let (sandbox, finished) = (garden(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let exits = ["drop", "reopen"]
                .repeat(10)
                .into_iter()
                .map(|verb| sandbox.pmb(&["pm", verb, "w1/m2", "--reason", "x"]).code);
            let failures = exits.filter(|exit| *exit != 0).count();
            finished.store(true, Ordering::Relaxed);
            failures
        });
        while !finished.load(Ordering::Relaxed) {
            assert_eq!(Project::at(&sandbox.dir).read(pmb::check::check), Ok(vec![]));
            std::thread::sleep(Duration::from_millis(1));
        }
        assert_eq!(writer.join().unwrap(), 0);
    });
}

#[test]
fn a_wait_is_bounded_and_names_the_holder_and_a_killed_holder_blocks_nobody() {
    let sandbox = garden();
    sandbox.run("pm claim w1/m1/t001");
    // An endless template keeps this process inside its operation.
    sandbox.write(
        ".pm/templates/note.md",
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
    );
    let mut holder = sandbox
        .command(crate::support::PMB, &["pm", "add", "w1", "Slow", "--why", "x"])
        .spawn()
        .unwrap();
    let lock = sandbox.dir.join(".pm/.pmb/lock");
    eventually("the lock is signed", || sandbox.read(&lock).contains("pm add"));
    let refused = Lock::exclusive_within(&lock, "a test", Duration::from_millis(50)).err();
    holder.kill().and_then(|()| holder.wait()).unwrap();
    let error = refused.unwrap();
    assert_eq!((error.code, error.exit as i32), ("locked", 4));
    assert!(error.message.contains(&format!("process {} (pmb pm add)", holder.id())), "{error}");
    sandbox.run("pm unclaim w1/m1/t001");
}
