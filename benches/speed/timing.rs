//! Times, peak memory, and the time spent in fsync.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::Result;
use crate::scratch::{Place, quoted, succeeded};

/// A first run is ended after this long.
pub const CAP: Duration = Duration::from_secs(20);
/// A run of this many ms is not repeated.
const SLOW: f64 = 1500.0;

/// Milliseconds.
pub fn since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    work().map(|_| since(start))
}

/// The median of 3 to 31 samples, as many as fit in `budget` ms.
pub fn median(budget: f64, mut sample: impl FnMut() -> Result<f64>) -> Result<f64> {
    let (start, mut samples) = (Instant::now(), vec![sample()?]);
    while samples[0] < SLOW && samples.len() < 31 && (samples.len() < 3 || since(start) < budget) {
        samples.push(sample()?);
    }
    samples.sort_by(f64::total_cmp);
    Ok(samples[samples.len() / 2])
}

/// The median time of a command that changes nothing.
pub fn command(place: &Place, line: &str) -> Result<f64> {
    place.run(line)?;
    median(600.0, || timed(|| place.run(line)))
}

/// G, the unit of the targets.
pub fn grep(place: &Place) -> Result<f64> {
    command(place, "grep -rl zebrafish .pm")
}

#[derive(Clone, Copy)]
pub struct Measured {
    pub ms: f64,
    /// Known if GNU time is installed.
    pub mib: Option<f64>,
}

/// Measures a command, and calls `undo` after each run. `None` means that it ran into the cap.
pub fn measure(
    place: &Place,
    line: &str,
    budget: f64,
    undo: &dyn Fn() -> Result<()>,
) -> Result<Option<Measured>> {
    let first = first_run(place, line)?;
    undo()?;
    match first {
        Some(first) if first.ms < SLOW => {
            Ok(Some(Measured { ms: repeat(place, line, budget, undo)?, ..first }))
        }
        slow => Ok(slow),
    }
}

pub fn repeat(
    place: &Place,
    line: &str,
    budget: f64,
    undo: &dyn Fn() -> Result<()>,
) -> Result<f64> {
    median(budget, || timed(|| place.run(line)).and_then(|ms| undo().map(|()| ms)))
}

/// It warms the caches, and gives the peak memory.
fn first_run(place: &Place, line: &str) -> Result<Option<Measured>> {
    let (file, has_time) =
        (place.outside("memory"), cfg!(target_os = "linux") && place.has("time"));
    let line =
        if has_time { format!("time -f %M -o {} {line}", quoted(&file)?) } else { line.to_owned() };
    let start = Instant::now();
    let child = place
        .command(&line)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()?;
    let (group, (sender, receiver)) = (Pid::from_child(&child), mpsc::channel());
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    let Ok(output) = receiver.recv_timeout(CAP) else {
        kill_process_group(group, Signal::KILL)?;
        return Ok(None);
    };
    let ms = since(start);
    succeeded(&line, output?)?;
    let kib = fs::read_to_string(file).ok().and_then(|kib| kib.trim().parse::<f64>().ok());
    Ok(Some(Measured { ms, mib: kib.map(|kib| kib / 1024.0) }))
}

/// The ms for which a command has an fsync under way, by strace, if that is installed and allowed.
pub fn fsync(place: &Place, line: &str, undo: &dyn Fn() -> Result<()>) -> Result<Option<f64>> {
    let file = place.outside("trace");
    let strace = format!(
        "strace -f --seccomp-bpf -qq -z -ttt -T -e trace=fsync,fdatasync -o {}",
        quoted(&file)?
    );
    if place.run(&format!("{strace} pmb --version")).is_err() {
        return Ok(None);
    }
    let sample = || {
        place.run(&format!("{strace} {line}")).and_then(|_| undo())?;
        let mut calls = Vec::from_iter(fs::read_to_string(&file)?.lines().filter_map(span));
        calls.sort_by(|one, other| one.0.total_cmp(&other.0));
        let add = |(sum, covered): (f64, f64), (start, end): (f64, f64)| {
            (sum + (end - start.max(covered)).max(0.0), end.max(covered))
        };
        Ok(calls.into_iter().fold((0.0, 0.0), add).0 * 1000.0)
    };
    median(60.0, sample).map(Some)
}

/// When a call began and ended, from a line such as `12 1767225600.5 fsync(3) = 0 <0.001>`.
fn span(call: &str) -> Option<(f64, f64)> {
    let start: f64 = call.split_whitespace().nth(1)?.parse().ok()?;
    Some((start, start + call.rsplit_once('<')?.1.strip_suffix('>')?.parse::<f64>().ok()?))
}

/// The peak memory of a running process, on Linux.
pub fn peak_mib(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}
