use std::sync::atomic::AtomicBool;

use super::*;
use crate::agent::Usage;
use crate::error::Exit;

fn begin(log: &RunLog, item: &str) -> PathBuf {
    let transcript = log.transcript(item, "implement", 1);
    let (item, role) = (item.into(), "implement".into());
    log.record(Entry::AttemptStarted {
        model: None,
        item,
        role,
        attempt: 1,
        agent: "codex".into(),
        transcript: transcript.clone(),
    });
    transcript
}

fn end(log: &RunLog, item: &str, cost: Option<f64>) {
    let (item, role, usage) = (item.into(), "implement".into(), Usage { cost, ..Usage::default() });
    log.record(Entry::AttemptEnded { item, role, attempt: 1, usage, seconds: 1.0, failure: None });
}

#[test]
fn one_loop_a_workstream() {
    let dir = tempfile::tempdir().unwrap();
    let runs = Runs::new(dir.path());
    let (first, _other) = (runs.start("w1").unwrap(), runs.start("w2").unwrap());
    let error = runs.start("w1").unwrap_err();
    assert_eq!((error.code, error.exit, runs.all().len()), ("loop-running", Exit::Busy, 2));
    assert!(error.message.contains(&format!("pid {}", std::process::id())), "{error}");
    drop(first);
    let again = runs.start("w1").unwrap();
    assert_eq!(
        (runs.all().len(), runs.latest().len(), &*runs.in_flight()[1].id),
        (3, 2, again.id())
    );
}

#[test]
fn a_reader_never_makes_a_start_fail() {
    let dir = tempfile::tempdir().unwrap();
    let (runs, done) = (Runs::new(dir.path()), AtomicBool::new(false));
    let started = std::thread::scope(|threads| {
        threads.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                runs.in_flight();
            }
        });
        let started = (0..200).filter(|_| runs.start("w1").is_ok()).count();
        done.store(true, Ordering::Relaxed);
        started
    });
    assert_eq!(started, 200);
}

#[test]
fn the_record_adds_up() {
    let dir = tempfile::tempdir().unwrap();
    let runs = Runs::new(dir.path());
    let log = runs.start("w1").unwrap();
    log.record(Entry::MilestoneTaken { milestone: "w1/m1".into() });
    let first = begin(&log, "w1/m1/t001");
    end(&log, "w1/m1/t001", Some(0.25));
    log.record(Entry::Stage { item: "w1/m1/t001".into(), stage: Stage::Verifying });
    assert_eq!(runs.in_flight()[0].stages["w1/m1/t001"], Stage::Verifying);
    let second = begin(&log, "w1/m1/t001");
    assert_ne!(first, second);

    let run = runs.in_flight().remove(0);
    assert_eq!(
        (run.milestone.as_deref(), run.cost, run.cost_unknown, run.agent_runs),
        (Some("w1/m1"), 0.25, false, 2)
    );
    assert_eq!((run.running.len(), &run.running[0].transcript), (1, &second));
    assert_eq!(run.stages["w1/m1/t001"], Stage::Implementing);

    log.record(Entry::Shipped { milestone: "w1/m1".into(), commit: "abc".into() });
    let foreign = r#"{"format":1,"time":"2027-01-01T00:00:00Z","entry":"novel"}
        {"format":2,"time":"2027-01-01T00:00:00Z","entry":"run_ended","exit":0}
        {"format":1,"time":"2027-01-01T00:00:00Z","entry":"run_en"#;
    log.record.lock().unwrap().write_all(foreign.as_bytes()).unwrap();
    drop(log);
    let run = runs.latest().remove(0);
    assert_eq!(
        (run.in_flight, run.exit, run.running.len(), run.cost_unknown),
        (false, None, 0, true)
    );
    assert_eq!((run.milestone, &*run.shipped[0].commit, runs.in_flight().len()), (None, "abc", 0));
    assert_eq!(
        runs.attempts("w1/m1/t001").into_iter().map(|a| a.transcript).collect::<Vec<_>>(),
        [first, second]
    );
}

#[test]
fn reading_creates_nothing_and_pruning_spares_a_run_in_flight() {
    let dir = tempfile::tempdir().unwrap();
    let runs = Runs::new(dir.path().join("pmb"));
    assert!(runs.in_flight().is_empty() && runs.latest().is_empty() && runs.all().is_empty());
    assert!(runs.prune(Duration::ZERO).is_empty() && !dir.path().join("pmb").exists());
    let old = runs.start("w1").unwrap().dir().to_owned();
    let live = runs.start("w2").unwrap();
    assert!(runs.prune(Duration::from_secs(3600)).is_empty());
    assert_eq!(runs.prune(Duration::ZERO), [old]);
    assert_eq!(runs.latest().into_iter().map(|run| run.id).collect::<Vec<_>>(), [live.id()]);
}
