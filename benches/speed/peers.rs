//! Backlog.md and Taskwarrior beside pmb, on the same tasks in their own formats.

use std::fmt::Write;
use std::process::Command;

use crate::boards::{self, CHAIN, Shape, Task};
use crate::commands::capped;
use crate::history::{EPOCH, History};
use crate::jobs::{self, Job};
use crate::report::{self, Report, count, figure, optional};
use crate::scratch::{Place, Scratch};
use crate::timing::{self, Measured};
use crate::{LARGE, Result};

/// Tells the benchmark that it has no network already.
pub const OFFLINE: &str = "--offline";
/// No command is asked to take fewer ms than this.
const FLOOR: f64 = 3.0;
const JOBS: [Job; 6] = [jobs::NEXT, jobs::SHOW, jobs::ADD, jobs::DONE, jobs::SEARCH, jobs::CHECK];

struct Peer {
    name: &'static str,
    /// The program, and the arguments that every command starts with.
    program: &'static str,
    /// Its commands for [`JOBS`]. Task 156 is w1/m20/t004.
    lines: [&'static str; 6],
    write: fn(usize, &mut History) -> Result<()>,
}

const PEERS: [Peer; 2] = [
    Peer {
        name: "Taskwarrior",
        program: "task rc:taskrc",
        lines: [
            "ready",
            "00000156-0000-4000-8000-000000000000 info",
            "add Retry failed uploads",
            "00000156-0000-4000-8000-000000000000 done",
            "/zebrafish/ all",
            "diagnostics",
        ],
        write: write_taskwarrior,
    },
    Peer {
        name: "Backlog.md",
        program: "backlog",
        lines: [
            "task list --ready --plain",
            "task view 156 --plain",
            "task create 'Retry failed uploads'",
            "task edit 156 -s Done",
            "search zebrafish --plain",
            "doctor",
        ],
        write: write_backlog,
    },
];

/// Runs this group in a process without a network, if the system can make one. All tools run in there, so none pays for it.
pub fn measure_offline(sizes: &[usize], keep: bool) -> Result<bool> {
    let works = |flags: &&str| {
        Command::new("unshare").args([flags, "true"]).output().is_ok_and(|ran| ran.status.success())
    };
    let Some(flags) = ["-n", "-rn"].into_iter().find(works) else {
        eprintln!("`unshare -n` is not possible here, so the peers run with the network");
        return Ok(false);
    };
    let mut again = Command::new("unshare");
    again.arg(flags).arg(std::env::current_exe()?).args(["--bench", OFFLINE, "peers"]);
    let ended =
        again.args(sizes.iter().map(usize::to_string)).args(keep.then_some("--keep")).status()?;
    if ended.success() { Ok(true) } else { Err("the peers could not be measured".into()) }
}

pub fn measure(scratch: &Scratch, sizes: &[usize], report: &mut Report) -> Result<()> {
    let anywhere = scratch.place("")?;
    let (peers, absent): (Vec<&Peer>, _) = PEERS.iter().partition(|peer| anywhere.has(peer.tool()));
    absent.iter().for_each(|peer| {
        eprintln!("{} is left out: `{}` is not on the PATH", peer.name, peer.tool())
    });
    if peers.is_empty() {
        return Ok(());
    }
    let mut columns = vec!["Job".to_owned(), "Tasks".into(), "pmb".into()];
    for peer in &peers {
        let version = String::from_utf8(anywhere.run(&format!("{} --version", peer.tool()))?)?;
        columns.push(format!("{} {}", peer.name, version.trim()));
    }
    report::table(
        "Beside its peers: ms (peak MiB)",
        columns.into_iter().chain(["pmb over the best".into(), "Target".into()]),
    );
    for size in sizes.iter().copied().filter(|size| *size <= LARGE) {
        let own = boards::board(scratch, size, Shape::Usual)?;
        let places =
            peers.iter().map(|peer| peer.board(scratch, size)).collect::<Result<Vec<_>>>()?;
        for (position, job) in JOBS.iter().enumerate() {
            let mut results = vec![job.measure(&own, 400.0)?];
            for (peer, place) in peers.iter().zip(&places) {
                let undo = || if job.writes() { put_back(place) } else { Ok(()) };
                results.push(timing::measure(
                    place,
                    &format!("{} {}", peer.program, peer.lines[position]),
                    400.0,
                    &undo,
                )?);
            }
            let ms = |result: &Option<Measured>| {
                result.as_ref().map_or(timing::CAP.as_millis() as f64, |result| result.ms)
            };
            let best = results[1..].iter().map(ms).fold(f64::MAX, f64::min);
            let (name, limit) = (format!("`{}`", job.name), f64::max(0.5, FLOOR / best));
            let ratio = report.judge(
                &format!("{name} over the best peer at {} tasks", count(size)),
                ms(&results[0]) / best,
                limit,
            );
            let cells = results.iter().map(|result| match result {
                Some(Measured { ms, mib }) => format!("{} ({})", figure(*ms), optional(*mib)),
                None => capped(None),
            });
            report::row(
                &name,
                [count(size)].into_iter().chain(cells).chain([ratio, figure(limit)]),
            );
        }
    }
    Ok(())
}

fn put_back(place: &Place) -> Result<()> {
    ["git reset -q --hard", "git clean -qfd", "sync"]
        .iter()
        .try_for_each(|line| place.run(line).map(drop))
}

impl Peer {
    fn tool(&self) -> &str {
        self.program.split(' ').next().unwrap_or_default()
    }

    fn board(&self, scratch: &Scratch, size: usize) -> Result<Place> {
        let place = scratch.place(&format!("{} {size}", self.name))?;
        let mut history = History::begin(&place)?;
        history.commit("Plan the work")?;
        (self.write)(size, &mut history)?;
        history.check_out().map(|()| place)
    }
}

/// Each task's number, text, whether it is done, and the task that it waits for.
fn tasks(size: usize) -> impl Iterator<Item = (usize, Task, bool, Option<usize>)> {
    (0..size).map(|at| {
        (
            at + 1,
            Task::new(at + 1),
            at % CHAIN < boards::done_in(at / CHAIN),
            (at % CHAIN > 0).then_some(at),
        )
    })
}

/// The text store of Taskwarrior 2.
fn write_taskwarrior(size: usize, history: &mut History) -> Result<()> {
    let uuid = |number| format!("{number:08}-0000-4000-8000-000000000000");
    let (mut completed, mut pending) = (String::new(), String::new());
    for (number, Task { title, body }, is_done, awaited) in tasks(size) {
        let depends = awaited
            .map(uuid)
            .map(|awaited| format!(r#"dep_{awaited}:"x" depends:"{awaited}" "#))
            .unwrap_or_default();
        let (file, state) = if is_done {
            (&mut completed, format!(r#"end:"{EPOCH}" status:"completed""#))
        } else {
            (&mut pending, r#"status:"pending""#.into())
        };
        let (body, uuid) = (body.replace('\n', " "), uuid(number));
        let text = format!(r#"annotation_{EPOCH}:"{body}" {depends}description:"{title}""#);
        writeln!(file, r#"[{text} entry:"{EPOCH}" modified:"{EPOCH}" {state} uuid:"{uuid}"]"#)?;
    }
    history
        .write("taskrc", "data.location=data\nhooks=off\nconfirmation=off\nnews.version=2.6.0\n")?;
    history.write("data/completed.data", &completed)?;
    history.write("data/pending.data", &pending)
}

/// As `backlog init --defaults` sets it up, but with no remote operations and no browser.
fn write_backlog(size: usize, history: &mut History) -> Result<()> {
    let config = "project_name: bench\ndefault_status: To Do\nstatuses: [\"To Do\", \"In Progress\", \"Done\"]\nlabels: []\n\
        date_format: yyyy-mm-dd\nmax_column_width: 20\nauto_open_browser: false\ndefault_port: 6420\n\
        remote_operations: false\nauto_commit: false\nfilesystem_only: false\nbypass_git_hooks: false\n\
        check_active_branches: true\nactive_branch_days: 30\ntask_prefix: task\n";
    history.write("backlog/config.yml", config)?;
    tasks(size).try_for_each(|(number, Task { title, body }, is_done, awaited)| {
        let status = if is_done { "Done" } else { "To Do" };
        let awaited = awaited.map_or(" []".into(), |awaited| format!("\n  - TASK-{awaited}"));
        let text = format!(
            "---\nid: TASK-{number}\ntitle: {title}\nstatus: {status}\nassignee: []\ncreated_date: '2026-01-01 00:00'\n\
             labels: []\ndependencies:{awaited}\nordinal: {number}000\n---\n\n## Description\n\n\
             <!-- SECTION:DESCRIPTION:BEGIN -->\n{body}\n<!-- SECTION:DESCRIPTION:END -->\n"
        );
        history.write(&format!("backlog/tasks/task-{number} - {}.md", title.replace(' ', "-")), &text)
    })
}
