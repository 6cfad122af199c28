use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use super::family::Family;
use super::*;

const SHORT: Duration = Duration::from_millis(100);

fn alive(pid: &str) -> bool {
    let pid: i32 = pid.trim().parse().unwrap();
    table::list("none", 0).iter().any(|process| process.pid == pid && process.alive)
}

fn supervise(spawn: Spawn, flow: Flow) -> (End, Vec<String>) {
    let mut lines = Vec::new();
    let end = spawn.supervise(|line| {
        lines.push(line.text.to_owned());
        flow
    });
    (end.unwrap(), lines)
}

#[test]
fn large_input_and_output_pass_without_deadlock() {
    let input = vec![b'x'; 3 << 20];
    let output = Spawn::shell("cat; echo oops >&2; exit 3").stdin(input.clone()).capture().unwrap();
    assert!(output.stdout == input);
    assert_eq!((output.end, &output.stderr[..]), (End::Exited(3), &b"oops\n"[..]));
    assert!(Spawn::shell("true").stdin(input).capture().unwrap().end.success());
    assert!(Spawn::shell("cat").stdin("").capture().unwrap().end.success());
}

#[test]
fn capture_leaves_a_daemon_alone_and_does_not_wait_for_its_pipe() {
    let output = Spawn::shell("sleep 600 & echo $!").capture().unwrap();
    let pid = String::from_utf8(output.stdout).unwrap();
    assert!(alive(&pid));
    assert!(Spawn::shell(format!("kill {pid}")).capture().unwrap().end.success());
}

#[test]
fn a_missing_program_is_an_error() {
    assert_eq!(Spawn::new("/no/such/program", ["x"]).capture().unwrap_err().code, "cannot-start");
}

#[test]
fn inside_sets_the_folder_and_keeps_an_index_that_was_asked_for() {
    let dir = tempfile::tempdir().unwrap();
    let spawn = Spawn::new("printenv", [""; 0]).env("GIT_INDEX_FILE", "mine").inside(dir.path());
    let (_, lines) = supervise(spawn, Flow::Continue);
    assert!(
        lines.contains(&format!("PWD={}", dir.path().display()))
            && lines.contains(&"GIT_INDEX_FILE=mine".into())
    );
}

#[test]
fn each_deadline_has_its_own_end() {
    let sleeper = || Spawn::shell("echo a; sleep 600");
    assert_eq!(sleeper().deadline(SHORT).capture().unwrap().end, End::TimedOut);
    assert_eq!(
        Spawn::shell("yes").deadline(SHORT).supervise(|_| Flow::Continue),
        Ok(End::TimedOut)
    );
    assert_eq!(supervise(sleeper().silence(SHORT), Flow::Continue).0, End::Silent);
    assert_eq!(supervise(sleeper().linger(SHORT), Flow::ResultIn).0, End::Lingered);
    assert_eq!(supervise(sleeper(), Flow::Stop).0, End::Stopped);
    assert!(supervise(Spawn::shell("kill -9 $$"), Flow::Continue).0.killed_for_memory());
}

#[test]
fn lines_are_capped_and_the_last_needs_no_ending() {
    let script = "printf 'a\\r\\n\\377\\n'; head -c 5000000 /dev/zero; printf '\\nlast'";
    let (_, lines) = supervise(Spawn::shell(script), Flow::Continue);
    assert_eq!(
        (&*lines[0], &*lines[1], lines[2].len(), &*lines[3]),
        ("a", "\u{fffd}", MAX_LINE_BYTES, "last")
    );
}

#[test]
fn descendants_end_wherever_they_went_and_a_sibling_lives() {
    let cancel = Cancel::new();
    let (sender, receiver) = mpsc::channel();
    let sibling = Spawn::shell("echo $$; exec sleep 600").cancelled_by(&cancel);
    let sibling = thread::spawn(move || {
        sibling.supervise(|line| {
            sender.send(line.text.to_owned()).map_or(Flow::Stop, |()| Flow::Continue)
        })
    });
    let sibling_pid = receiver.recv().unwrap();
    let setsid = if find("setsid").is_some() { "setsid" } else { "" };
    for _ in 0..20 {
        let script = format!(
            "sleep 600 & echo $!; env -i sleep 600 & echo $!; {setsid} sleep 600 & echo $!"
        );
        let (end, pids) = supervise(Spawn::shell(script), Flow::Continue);
        assert_eq!((end, pids.len()), (End::Exited(0), 3));
        assert!(!pids.iter().any(|pid| alive(pid)));
    }
    assert!(alive(&sibling_pid));
    cancel.cancel();
    assert_eq!(sibling.join().unwrap(), Ok(End::Interrupted));
    assert_eq!(cancel.sleep(Duration::MAX), Err(crate::error::Error::interrupted()));
}

#[test]
fn a_child_that_ignores_sigterm_is_killed() {
    let (end, pids) =
        supervise(Spawn::shell("trap '' TERM; sleep 600 & echo $!; wait"), Flow::Stop);
    assert!(end == End::Stopped && !alive(&pids[0]));
}

fn record_of(child: &std::process::Child) -> String {
    let started = table::started(child.id().cast_signed());
    format!("{} {} {started}\n", table::boot().unwrap(), child.id())
}

#[test]
fn the_ledger_ends_orphans_and_nobody_else() {
    let dir = tempfile::tempdir().unwrap();
    let ledger = Ledger::new(dir.path());
    let dead_run = token();
    let mut orphan =
        Command::new("sleep").arg("600").env(Family::mark(&dead_run), "1").spawn().unwrap();
    // macOS hides the mark of `sleep`. The next test has that case.
    let record = if cfg!(target_os = "linux") { String::new() } else { record_of(&orphan) };
    fs::write(dir.path().join(dead_run), record).unwrap();
    let mut stranger = Command::new("sleep").arg("600").spawn().unwrap();
    let reused_pid = format!("{} {} 1\n", table::boot().unwrap_or_default(), stranger.id());
    fs::write(dir.path().join(token()), reused_pid).unwrap();

    let end = Spawn::shell("echo $$; exec sleep 600").tracked(&ledger).supervise(|line| {
        assert_eq!(ledger.end_orphans(), Ok(1));
        assert!(alive(line.text));
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        Flow::Stop
    });
    assert_eq!((end, End::from(orphan.wait().unwrap())), (Ok(End::Stopped), End::Signalled(15)));
    assert_eq!(
        (stranger.try_wait().unwrap(), fs::read_dir(dir.path()).unwrap().count()),
        (None, 0)
    );
    stranger.kill().unwrap();
    stranger.wait().unwrap();
}

#[test]
fn an_orphan_whose_mark_cannot_be_seen_is_found_by_its_record() {
    let dir = tempfile::tempdir().unwrap();
    let mut shell = Command::new("/bin/sh");
    let mut orphan =
        shell.args(["-c", "sleep 600 & echo $!; wait"]).stdout(Stdio::piped()).spawn().unwrap();
    fs::write(dir.path().join(token()), record_of(&orphan)).unwrap();
    let child = BufReader::new(orphan.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(Ledger::new(dir.path()).end_orphans(), Ok(2));
    assert!(!orphan.wait().unwrap().success() && !alive(&child));
}

#[test]
fn a_stopped_child_has_not_exited() {
    let mut child = Command::new("/bin/sh").args(["-c", "kill -STOP $$; exit 7"]).spawn().unwrap();
    let pid = Pid::from_child(&child);
    waitid(WaitId::Pid(pid), WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT).unwrap();
    let waiting = thread::spawn(move || {
        // Asked like this, Linux answers as macOS always does.
        running::await_exit(pid, WaitIdOptions::EXITED | WaitIdOptions::STOPPED);
        child.try_wait().unwrap()
    });
    thread::sleep(SHORT);
    kill_process(pid, Signal::CONT).unwrap();
    assert_eq!(waiting.join().unwrap().map(End::from), Some(End::Exited(7)));
}

#[test]
fn a_line_of_ps_is_read() {
    let line = "  71   1  70 Ss+  Fri Jan  2 00:00:07 1970     sleep 9 HOME=/x PMB_CHILD_ab=1";
    let process = table::from_ps(line, "PMB_CHILD_ab").unwrap();
    assert_eq!(process.started, 86_407);
    assert!(!table::from_ps("  72  71  72 Z    -  <defunct>", "PMB_CHILD_ab").unwrap().alive);
    assert_eq!(
        (process.pid, process.parent, process.group, process.alive, process.marked),
        (71, 1, 70, true, true)
    );
}

#[test]
fn arguments_of_an_interactive_command_stay_text() {
    assert_eq!(interactive("test 'a $b' =", ["a $b"]), Ok(End::Exited(0)));
}
