//! The loop: its own cost, and how well it fills its jobs. The agent is a shell script and the remote a bare repository.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::boards::{self, Shape};
use crate::history::History;
use crate::report::{self, Report, figure};
use crate::scratch::{Place, Scratch, quoted, succeeded};
use crate::{Result, timing};

/// It sleeps for as long as its brief says, and writes the file that the task checks for. As a reviewer it accepts.
const AGENT: &str = r#"
brief=$(cat)
if [ "$PMB_ROLE" = review ]; then
  met=$(echo "$brief" | sed -n 's/^- \(AC[0-9]*\).*/{"id": "\1", "met": true, "evidence": "seen"},/p')
  echo "{\"verdict\": \"accept\", \"criteria\": [${met%,}], \"findings\": []}"
  exit
fi
case $brief in *"Sleep for "*) time=${brief#*Sleep for }; sleep "${time%% *}" ;; esac
mkdir -p "out/${PMB_TASK%/*}"
echo "$PMB_TASK" > "out/$PMB_TASK"
echo '{"outcome": "done", "summary": "Wrote the file.", "evidence": []}'
"#;
/// Above those of any generated board.
pub const WORKSTREAM: &str = "w99";
const INSTANT_TASKS: usize = 20;
const JOBS: usize = 4;

#[derive(Clone, Default)]
pub struct Task {
    pub seconds: usize,
    /// Positions of earlier tasks.
    pub awaits: Vec<usize>,
}

/// When things happened in one run, in ms from its start.
struct Timeline {
    first_attempt: f64,
    last_verified: f64,
    end: f64,
}

pub fn measure(scratch: &Scratch, report: &mut Report) -> Result<()> {
    let columns = [
        "Repository",
        "Start",
        "Each task",
        "Close out and ship",
        "Whole run",
        "Whole run a task (target 150)",
    ];
    report::table(&format!("The loop's own cost: {INSTANT_TASKS} tasks, one job, ms"), columns);
    for (name, files, board) in
        [("10 files", 10, 0), ("50,000 files", 50_000, 0), ("20,000 tasks", 10, 20_000)]
    {
        let place = repository(
            scratch,
            name,
            files,
            board,
            &vec![vec![Task::default(); INSTANT_TASKS]; 2],
        )?;
        for which in ["first run", "second run"] {
            let Timeline { first_attempt, last_verified, end } = run(&place, 1, INSTANT_TASKS)?;
            let (name, tasks) = (format!("{name}, {which}"), INSTANT_TASKS as f64);
            let parts =
                [first_attempt, (last_verified - first_attempt) / tasks, end - last_verified, end]
                    .map(figure);
            let each = report.judge(&format!("the loop's ms a task, {name}"), end / tasks, 150.0);
            report::row(&name, parts.into_iter().chain([each]));
        }
    }
    report::table(
        &format!("The loop with {JOBS} jobs"),
        ["Tasks", "Best schedule, s", "Whole run, s", "Ratio", "Target"],
    );
    let independent = vec![Task { seconds: 4, awaits: Vec::new() }; 8];
    for (name, tasks, limit) in [
        ("8 independent, of 4 s", independent, 1.25),
        ("24 in a random graph, of 1 to 5 s", random_graph(), 1.15),
    ] {
        let (best, length) = (best_schedule(&tasks) as f64, tasks.len());
        let seconds = run(&repository(scratch, name, 10, 0, &[tasks])?, JOBS, length)?.end / 1000.0;
        let ratio = report.judge(
            &format!("the loop over its best schedule, {name}"),
            seconds / best,
            limit,
        );
        report::row(name, [figure(best), format!("{seconds:.1}"), ratio, figure(limit)]);
    }
    Ok(())
}

/// A pushed repository with so many files of code, a usual board of so many tasks, and milestones to work.
pub fn repository(
    scratch: &Scratch,
    name: &str,
    files: usize,
    board: usize,
    milestones: &[Vec<Task>],
) -> Result<Place> {
    let (place, remote) =
        (scratch.place(&format!("loop {name}"))?, scratch.place(&format!("remote {name}"))?);
    let mut history = History::begin(&place)?;
    history.commit("Start")?;
    for number in 0..files {
        history.write(
            &format!("src/part{}/file{number}.txt", number / 50),
            &boards::Task::new(number).body,
        )?;
    }
    if board > 0 {
        boards::write(board, Shape::Usual, &mut history)?;
    }
    history.check_out()?;
    let agent = place.outside("agent.sh");
    place.write(&agent, AGENT)?;
    let agents = json!({"script": {"command": ["sh", agent]}});
    place.write(
        ".pm/config.yaml",
        format!("agent: script\nagents: {agents}\nclosing: [closeout]\ngates: [test -d src]\n"),
    )?;
    place.write(
        format!(".pm/{WORKSTREAM}/README.md"),
        format!("# {WORKSTREAM} — timed\n\n## Milestones\n"),
    )?;
    for (number, tasks) in (1..).zip(milestones) {
        plan(&place, WORKSTREAM, number, tasks)?;
    }
    remote.run("git init -q --bare")?;
    let add_remote = format!("git remote add origin {}", quoted(&remote.dir)?);
    for line in
        [&add_remote, "git add -A", "git commit -qm Plan", "git push -qu origin main", "sync"]
    {
        place.run(line)?;
    }
    Ok(place)
}

/// Adds a workstream's milestone of this number.
pub fn plan(place: &Place, workstream: &str, number: usize, tasks: &[Task]) -> Result<()> {
    let proposed = |(position, task): (usize, &Task)| {
        task.proposed(&format!("{workstream}/m{number}/t{position:03}"))
    };
    let tasks = (1..).zip(tasks).map(proposed).collect();
    let file = place.outside("plan.json");
    place.write(
        &file,
        boards::proposed(workstream, &format!("Round {number}"), tasks).to_string(),
    )?;
    place.run(&format!("pmb pm new milestone {workstream} --from {}", quoted(&file)?)).map(drop)
}

impl Task {
    fn proposed(&self, id: &str) -> Value {
        json!({
            "title": format!("Write out/{id}"),
            "objective": if self.seconds > 0 { format!("Sleep for {} seconds.", self.seconds) } else { "Be quick.".into() },
            "estimate": format!("{}m", if self.seconds > 0 { 10 * self.seconds } else { 45 }),
            "acceptance": ["The file is there."],
            "verify": [format!("test -s out/{id}")],
            "scope": [format!("out/{id}")],
            "depends_on": self.awaits.iter().map(|position| position + 1).collect::<Vec<_>>(),
        })
    }
}

/// Works one milestone, which must ship with every task verified.
fn run(place: &Place, jobs: usize, tasks: usize) -> Result<Timeline> {
    let line = format!("pmb loop-worker {WORKSTREAM} --json --milestones 1 --jobs {jobs}");
    let start = Instant::now();
    let mut child = place.command(&line).stdout(Stdio::piped()).spawn()?;
    let mut events = Vec::new();
    for event in BufReader::new(child.stdout.take().ok_or("pmb has no stdout")?).lines() {
        events.push((timing::since(start), serde_json::from_str::<Value>(&event?)?));
    }
    let (ended, end) = (succeeded(&line, child.wait_with_output()?), timing::since(start));
    let times = |kind: &'static str| {
        events.iter().filter(move |(_, event)| event["event"] == kind).map(|(time, _)| *time)
    };
    match (
        ended,
        times("attempt").next(),
        times("verified").nth(tasks - 1),
        times("shipped").count(),
    ) {
        (Ok(_), Some(first_attempt), Some(last_verified), 1) => {
            Ok(Timeline { first_attempt, last_verified, end })
        }
        _ => Err(format!("the loop did not ship: {:?}", events.last()).into()),
    }
}

fn random_graph() -> Vec<Task> {
    let mut random = fastrand::Rng::with_seed(1);
    let task = |position| Task {
        seconds: random.usize(1..=5),
        awaits: (0..position).filter(|_| random.f64() < 0.1).collect(),
    };
    (0..24).map(task).collect()
}

/// The shortest of the list schedules for 20,000 random orders of priority, in seconds.
fn best_schedule(tasks: &[Task]) -> usize {
    let (mut random, mut order) = (fastrand::Rng::with_seed(1), Vec::from_iter(0..tasks.len()));
    let lengths = (0..20_000).map(|_| {
        random.shuffle(&mut order);
        let (mut ends, mut now) = (vec![None; tasks.len()], 0);
        while ends.contains(&None) {
            for &position in &order {
                let running = ends.iter().flatten().filter(|end| **end > now).count();
                let is_ready = tasks[position]
                    .awaits
                    .iter()
                    .all(|awaited| ends[*awaited].is_some_and(|end| end <= now));
                if ends[position].is_none() && is_ready && running < JOBS {
                    ends[position] = Some(now + tasks[position].seconds);
                }
            }
            now += 1;
        }
        ends.into_iter().flatten().max().unwrap_or_default()
    });
    lengths.min().unwrap_or_default()
}
