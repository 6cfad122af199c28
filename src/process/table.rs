//! The system's list of processes: from `/proc` on Linux, and from `ps` elsewhere.

use std::fs::{self, File};
use std::io::Read;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Process {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    /// In clock ticks since boot; 0 where the system does not say.
    pub started: u64,
    /// False once it only waits to be reaped.
    pub alive: bool,
    /// Whether its environment holds the mark that was asked for.
    pub marked: bool,
}

/// The processes that started at `since` or later.
pub(super) fn list(mark: &str, since: u64) -> Vec<Process> {
    if !cfg!(target_os = "linux") {
        let mut ps = Command::new("/bin/ps");
        ps.args(["-axEww", "-o", "pid=,ppid=,pgid=,stat=,command="]).stdin(Stdio::null());
        let listing = ps.output().map(|output| output.stdout).unwrap_or_default();
        return String::from_utf8_lossy(&listing)
            .lines()
            .filter_map(|line| from_ps(line, mark))
            .collect();
    }
    // The folder is read lazily, so a child that is forked during the walk still turns up at its end.
    let pids = fs::read_dir("/proc").into_iter().flatten().flatten();
    pids.filter_map(|entry| Stat::of(entry.file_name().to_str()?.parse().ok()?))
        .filter(|stat| stat.process.started >= since)
        .map(|stat| Process { marked: has_mark(stat, mark), ..stat.process })
        .collect()
}

/// When `pid` started. Together they name a process for as long as the machine is up.
pub(super) fn started(pid: i32) -> u64 {
    Stat::of(pid).map_or(0, |stat| stat.process.started)
}

/// Names this boot of the machine, where the system has such a name.
pub(super) fn boot() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().map(|id| id.trim().to_owned())
}

pub(super) fn from_ps(line: &str, mark: &str) -> Option<Process> {
    let mut fields = line.split_whitespace();
    let mut number = || fields.next()?.parse().ok();
    let (pid, parent, group) = (number()?, number()?, number()?);
    let alive = !fields.next()?.starts_with('Z');
    Some(Process { pid, parent, group, started: 0, alive, marked: line.contains(mark) })
}

#[derive(Clone, Copy)]
struct Stat {
    process: Process,
    /// False for kernel threads and for processes that are exiting.
    has_memory: bool,
    /// False in the middle of an exec.
    loaded: bool,
}

impl Stat {
    fn of(pid: i32) -> Option<Self> {
        let mut buffer = [0; 1024];
        let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut buffer).ok()?;
        let line = String::from_utf8_lossy(buffer.get(..length)?);
        // The second field is the program's name, which may hold anything.
        let fields: Vec<&str> = line.rsplit_once(") ")?.1.split(' ').collect();
        let field = |number: usize| fields.get(number - 3).copied();
        let process = Process {
            pid,
            parent: field(4)?.parse().ok()?,
            group: field(5)?.parse().ok()?,
            started: field(22)?.parse().ok()?,
            alive: !matches!(field(3)?, "Z" | "X"),
            marked: false,
        };
        Some(Self { process, has_memory: field(23)? != "0", loaded: field(26)? != "0" })
    }
}

/// During an exec the environment reads as empty, so that answer counts only when a loaded program repeats it.
fn has_mark(mut stat: Stat, mark: &str) -> bool {
    let pid = stat.process.pid;
    let mut empty_while_loaded = 0;
    for _ in 0..200 {
        if !stat.has_memory || empty_while_loaded == 3 {
            break;
        }
        let Ok(environment) = fs::read(format!("/proc/{pid}/environ")) else { break };
        if !environment.is_empty() {
            return memchr::memmem::find(&environment, mark.as_bytes()).is_some();
        }
        let Some(now) = Stat::of(pid) else { break };
        stat = now;
        if stat.loaded {
            empty_while_loaded += 1;
        } else if stat.has_memory {
            thread::sleep(Duration::from_millis(1));
        }
    }
    false
}
