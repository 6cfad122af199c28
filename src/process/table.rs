//! The system's list of processes: from `/proc` on Linux, and from `ps` elsewhere.

use std::fs::{self, File};
use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

const HAS_PROC: bool = cfg!(target_os = "linux");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Process {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    /// From `/proc`, in clock ticks since boot. From `ps`, in seconds since 1970.
    pub started: u64,
    /// False once it only waits to be reaped.
    pub alive: bool,
    /// Whether its environment holds the mark that was asked for. macOS hides that of its own programs, such as `sh`.
    pub marked: bool,
}

impl Process {
    /// What [`started`] can have said of it.
    pub fn identities(&self) -> impl Iterator<Item = (i32, u64)> {
        const SECONDS_TO_SPAWN: u64 = 5;
        let latest = self.started + if HAS_PROC { 0 } else { SECONDS_TO_SPAWN };
        (self.started..=latest).map(|started| (self.pid, started))
    }
}

/// The processes that started at `since` or later, and perhaps others.
pub(super) fn list(mark: &str, since: u64) -> Vec<Process> {
    if !HAS_PROC {
        let mut ps = Command::new("/bin/ps");
        ps.args(["-axEww", "-o", "pid=,ppid=,pgid=,stat=,lstart=,command="]);
        ps.env("LC_ALL", "C").env("TZ", "UTC0").stdin(Stdio::null()).stderr(Stdio::null());
        let turn = super::running::turn_to_spawn();
        let ps = ps.stdout(Stdio::piped()).spawn();
        drop(turn);
        let listing = ps.and_then(Child::wait_with_output).map(|it| it.stdout).unwrap_or_default();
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

/// When a child that has just been spawned started. With its pid, that names it for as long as the machine is up.
pub(super) fn started(pid: i32) -> u64 {
    if HAS_PROC {
        return Stat::of(pid).map_or(0, |stat| stat.process.started);
    }
    // Asking `ps` would slow every child down. A process that gets this pid next starts after now.
    Timestamp::now().as_second().unsigned_abs()
}

/// Names the moment that start times count from: on Linux, this boot of the machine.
pub(super) fn boot() -> Option<String> {
    if !HAS_PROC {
        return Some("1970".into());
    }
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().map(|id| id.trim().to_owned())
}

pub(super) fn from_ps(line: &str, mark: &str) -> Option<Process> {
    let mut fields = line.split_whitespace();
    let mut number = || fields.next()?.parse().ok();
    let (pid, parent, group) = (number()?, number()?, number()?);
    let alive = !fields.next()?.starts_with('Z');
    // A zombie may have no time, and must still be listed, since it leads its group.
    let date: Vec<&str> = fields.take(5).collect();
    let date = DateTime::strptime("%a %b %d %H:%M:%S %Y", date.join(" "));
    let started = date.and_then(|date| Offset::UTC.to_timestamp(date));
    let started = started.map_or(0, |time| time.as_second().unsigned_abs());
    Some(Process { pid, parent, group, started, alive, marked: line.contains(mark) })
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
