use std::process::Stdio;
use std::time::Duration;

use pmb::view::live::{Changes, Watcher};

use super::*;
use crate::support::{PMB, eventually};

const MOMENT: Option<Duration> = Some(Duration::from_millis(200));

#[track_caller]
fn reports(watcher: &mut Watcher, what: &str, is_it: impl Fn(Changes) -> bool) {
    eventually(what, || watcher.wait(MOMENT).unwrap().is_some_and(&is_it));
    while watcher.wait(MOMENT).unwrap().is_some() {}
}

#[test]
fn it_follows_refs_runs_output_and_a_runs_death() {
    let sandbox = project();
    let mut watcher = Watcher::new(&Project::at(&sandbox.dir)).unwrap();
    sandbox.git(&["branch", "pmb/w1/m1"]);
    reports(&mut watcher, "a new branch", |changes| changes.refs);
    let log = start_run(&sandbox, "w1/m1");
    let transcript = start_attempt(&log, "w1/m1/t001", "one\n");
    reports(&mut watcher, "the first run", |changes| changes.runs);
    std::fs::write(transcript, "two\n").unwrap();
    reports(&mut watcher, "output", |changes| changes.output);
    drop(log);
    reports(&mut watcher, "the run's death", |changes| changes.runs);
}

/// macOS may report what happened just before a watch began.
#[cfg(target_os = "linux")]
#[test]
fn reading_and_other_files_are_no_change() {
    let sandbox = project();
    let mut watcher = Watcher::new(&Project::at(&sandbox.dir)).unwrap();
    sandbox.ok(&["status"]);
    sandbox.ok(&["stats"]);
    sandbox.refuses(&["pm", "unblock", "w1/m1/t001"], 1, "not-blocked");
    sandbox.write("src/main.rs", "fn main() {}");
    assert_eq!(watcher.wait(MOMENT).unwrap(), None);
}

#[test]
fn watch_prints_json_at_each_change_and_wants_a_terminal_otherwise() {
    let sandbox = project();
    sandbox.refuses(&["watch", "w9"], 2, "not-found");
    assert!(sandbox.pmb(&["watch"]).exits(2).stderr.contains("no-terminal"));
    let mut watch =
        Owned(sandbox.command(PMB, &["watch", "--json"]).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines =
        std::io::BufRead::lines(std::io::BufReader::new(watch.0.stdout.take().unwrap()));
    assert!(lines.next().unwrap().unwrap().contains(r#""needs":[]"#));
    ask(&sandbox, "w1/m1/t001", "Which port?");
    assert!(lines.next().unwrap().unwrap().contains("Which port?"));
    drop(lines);
    eventually("it ends with its reader", || {
        sandbox.write(".pm/w1/001.md", "# A note\n");
        watch.0.try_wait().unwrap().is_some_and(|status| status.success())
    });
}
