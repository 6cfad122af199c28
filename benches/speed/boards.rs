//! The boards that are timed. In each, w1/m1 is archived unless all is open, and w1/m20/t004 is ready or waits abroad.

use std::fmt::Write;

use crate::Result;
use crate::history::History;
use crate::scratch::{Place, Scratch};

/// Tasks come in chains of this length, each waiting for the one before. A chain is a milestone.
pub const CHAIN: usize = 8;
const MILESTONES_A_WORKSTREAM: usize = 250;
const WORDS: &str = "parser cache index request handler schema migrate render token session queue worker retry config \
    deploy review branch commit layout button export import filter sort page account billing invoice report metric \
    alert backup restore upload stream buffer socket timeout the a of to and with for when should must after before \
    every each add remove update";
/// The first words are fit for titles.
const NOUNS: usize = 38;
const CONFIG: &str = "agent: idle\nagents:\n  idle: {command: [cat]}\n";

/// The task of this number, counted from 1 over the whole board, in every tool's format.
pub struct Task {
    pub title: String,
    /// About 1.5 KB. One in a hundred holds the word "zebrafish".
    pub body: String,
}

impl Task {
    pub fn new(number: usize) -> Self {
        let (mut random, words) =
            (fastrand::Rng::with_seed(number as u64), WORDS.split(' ').collect::<Vec<_>>());
        let mut phrase = |length, among| {
            let mut phrase =
                (0..length).map(|_| words[random.usize(..among)]).collect::<Vec<_>>().join(" ");
            phrase[..1].make_ascii_uppercase();
            phrase
        };
        let (title, mut body) = (format!("{} {number}", phrase(4, NOUNS)), String::new());
        while body.len() < 1460 {
            body += &(phrase(12, words.len()) + ".\n");
        }
        body += if number % 100 == 37 { "See zebrafish here." } else { "That is all." };
        Self { title, body }
    }
}

/// Of every 25 chains, 19 are done and 6 have three tasks done: 85% of tasks are done and 3% are ready.
pub fn done_in(chain: usize) -> usize {
    if chain % 25 < 19 { CHAIN } else { 3 }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Usual,
    /// w1's README has 500 KB of prose.
    LongReadme,
    /// w1/m20 has 500 tasks.
    LongMilestone,
    AllOpen,
    /// w1 has 10,000 notes.
    ManyNotes,
    /// Each open task also waits for three tasks of earlier workstreams.
    Entangled,
    /// 20,000 commits, among them one that ships each archived milestone.
    LongHistory,
    /// The same open work, and ten times the archived milestones in each workstream.
    LargeArchive,
}

#[derive(Clone, Copy)]
struct Milestone {
    workstream: usize,
    number: usize,
    /// The board-wide number of the task before its first.
    offset: usize,
    tasks: usize,
    done: usize,
}

impl Milestone {
    fn id(&self) -> String {
        format!("w{}/m{}", self.workstream, self.number)
    }

    fn is_closed(&self) -> bool {
        self.done == self.tasks
    }

    fn entry(&self, title: &str) -> String {
        format!(
            "- [{}] **m{}** — {title} ({} tasks)\n",
            if self.is_closed() { 'x' } else { ' ' },
            self.number,
            self.tasks
        )
    }

    /// Writes its files, and gives its title.
    fn write(&self, shape: Shape, history: &mut History) -> Result<String> {
        let (Self { workstream, number, .. }, id) = (self, self.id());
        let home =
            format!(".pm/w{workstream}/{}m{number}", if self.is_closed() { "done/" } else { "" });
        let (mut name, mut rows, mut random) =
            (None, String::new(), fastrand::Rng::with_seed(self.offset as u64));
        for position in 1..=self.tasks {
            let Task { title, body } = Task::new(self.offset + position);
            let is_done = position <= self.done;
            let mut awaited =
                Vec::from_iter((position > 1).then(|| format!("{id}/t{:03}", position - 1)));
            if shape == Shape::Entangled && !is_done && *workstream > 1 {
                awaited.extend((1..=3).map(|task| {
                    let milestone = random.usize(1..=MILESTONES_A_WORKSTREAM);
                    format!("w{}/m{milestone}/t{:03}", random.usize(1..*workstream), task * 2)
                }));
            }
            let awaited = awaited.join(", ");
            let cell = if awaited.is_empty() {
                "—".into()
            } else {
                awaited.replace(&format!("{id}/"), "")
            };
            let (folder, status, mark) =
                if is_done { ("done/", "done", " — **DONE**") } else { ("", "todo", "") };
            writeln!(rows, "| t{position:03} | {title}{mark} | 30m | {cell} |")?;
            let text = format!(
                "---\nid: {id}/t{position:03}\ntitle: {title}\nworker: worker1\nstatus: {status}\nestimate: 30m\n\
                 depends_on: [{awaited}]\n---\n\n## Objective\n\n{body}\n\n## Acceptance criteria\n\n- [ ] It works.\n"
            );
            history.write(&format!("{home}/{folder}t{position:03}.md"), &text)?;
            name.get_or_insert(title);
        }
        let name = name.unwrap_or_default();
        let status = match self.done {
            0 => "todo",
            _ if self.is_closed() => "done",
            _ => "in progress",
        };
        let readme = format!(
            "# w{workstream} · m{number} — {name}\n\n**Worker:** worker1 **Goal:** {name}. **Status:** {status}\n\n\
             ## Tasks (in order)\n\n| id | title | est | depends_on |\n| --- | --- | --- | --- |\n{rows}\n\
             ## Definition of done\n\nEvery check passes.\n\n## Source + Goal linkage\n\n- **Source:** benchmark\n\
             - **Goal linkage:** speed\n- **Expected outcome:** a timing\n- **Why now:** it is measured\n"
        );
        history.write(&format!("{home}/README.md"), &readme)?;
        Ok(name)
    }
}

/// The milestones of each workstream.
fn plan(tasks: usize, shape: Shape) -> Vec<Vec<Milestone>> {
    let (chains, mut workstreams, mut offset) = (Vec::from_iter(0..tasks / CHAIN), Vec::new(), 0);
    for (workstream, chains) in (1..).zip(chains.chunks(MILESTONES_A_WORKSTREAM)) {
        let mut done: Vec<usize> = chains.iter().map(|chain| done_in(*chain)).collect();
        match shape {
            Shape::AllOpen => done.fill(0),
            Shape::LargeArchive => {
                done.extend(vec![CHAIN; 9 * done.iter().filter(|done| **done == CHAIN).count()])
            }
            _ => {}
        }
        let milestones = (1..).zip(done).map(|(number, done)| {
            let tasks = if shape == Shape::LongMilestone && (workstream, number) == (1, 20) {
                500
            } else {
                CHAIN
            };
            offset += tasks;
            Milestone { workstream, number, offset: offset - tasks, tasks, done }
        });
        workstreams.push(milestones.collect());
    }
    workstreams
}

fn write_index(
    workstream: usize,
    entries: &[String],
    shape: Shape,
    history: &mut History,
) -> Result<()> {
    let mut text =
        format!("# w{workstream} — queue (worker1)\n\n## Milestones\n\n{}", entries.concat());
    if shape == Shape::LongReadme && workstream == 1 {
        for Task { title, body } in (1..330).map(Task::new) {
            write!(text, "\n## {title}\n\n{body}\n")?;
        }
    }
    history.write(&format!(".pm/w{workstream}/README.md"), &text)
}

/// Adds a board to a history, as one commit and then those that ship milestones. The last ships exactly one, if any is closed.
pub fn write(tasks: usize, shape: Shape, history: &mut History) -> Result<()> {
    let workstreams = plan(tasks, shape);
    let is_shipped_later = |milestone: &Milestone| {
        milestone.is_closed()
            && (shape == Shape::LongHistory || (milestone.workstream, milestone.number) == (1, 19))
    };
    history.commit("Plan the work")?;
    history.write(".pm/config.yaml", CONFIG)?;
    let mut indexes = Vec::new();
    for (workstream, milestones) in (1..).zip(&workstreams) {
        let mut entries = Vec::new();
        for milestone in milestones {
            let at_first = Milestone {
                done: if is_shipped_later(milestone) { 0 } else { milestone.done },
                ..*milestone
            };
            entries.push(at_first.entry(&at_first.write(shape, history)?));
        }
        write_index(workstream, &entries, shape, history)?;
        indexes.push(entries);
    }
    for number in (1..=10_000).filter(|_| shape == Shape::ManyNotes) {
        let Task { title, body } = Task::new(number);
        history.write(
            &format!(".pm/w1/{number:03}.md"),
            &format!("# {title}\n\nWhy: it is measured\n\n{body}\n"),
        )?;
    }
    let shipped: Vec<&Milestone> =
        workstreams.iter().flatten().filter(|milestone| is_shipped_later(milestone)).collect();
    let (others, mut made) =
        (if shape == Shape::LongHistory { 20_000 - 1 - shipped.len() } else { 1 }, 0);
    let mut work_until = |total: usize, history: &mut History| {
        (std::mem::replace(&mut made, total)..total).try_for_each(|number| {
            history.commit("Change the code")?;
            history.write(
                &format!("src/part{}/file{}.txt", number % 20, number % 499),
                &format!("{number}\n"),
            )
        })
    };
    for (position, milestone) in (1..).zip(&shipped) {
        work_until(others * position / shipped.len(), history)?;
        history.commit(&format!("Ship {0}\n\nPmb-Milestone: {0}\n", milestone.id()))?;
        history.remove(&format!(".pm/{}", milestone.id()))?;
        let entries = &mut indexes[milestone.workstream - 1];
        entries[milestone.number - 1] = milestone.entry(&milestone.write(shape, history)?);
        write_index(milestone.workstream, entries, shape, history)?;
    }
    work_until(others, history)
}

/// The board of this size and shape, committed. It is made once in a run.
pub fn board(scratch: &Scratch, tasks: usize, shape: Shape) -> Result<Place> {
    let place = scratch.place(&format!("board {tasks} {}", shape as usize))?;
    if !place.dir.join(".pm").exists() {
        let mut history = History::begin(&place)?;
        write(tasks, shape, &mut history)?;
        history.check_out()?;
    }
    Ok(place)
}

/// A milestone in the proposal format.
pub fn proposed(workstream: &str, title: &str, tasks: Vec<serde_json::Value>) -> serde_json::Value {
    serde_json::json!({
        "kind": "milestone", "workstream": workstream, "title": title, "goal": "It is measured.",
        "definition_of_done": "Every check passes.", "goal_linkage": "speed", "expected_outcome": "a timing",
        "why_now": "it is next", "tasks": tasks,
    })
}
