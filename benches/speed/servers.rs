//! Calls to `pmb mcp` and `pmb serve`, once they run.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::boards::{self, Shape};
use crate::jobs::{self, Job, Saved};
use crate::report::{self, Report, count, optional};
use crate::scratch::{Place, Scratch};
use crate::{LARGE, Result, timing};

const BUDGET: f64 = 200.0;
const PAGES: [&str; 10] = [
    "/",
    "/inbox",
    "/item/w1",
    "/item/w1/m20",
    "/item/w1/m20/t004",
    "/item/w1/m20?at=HEAD",
    "/search?q=zebrafish",
    "/diff",
    "/diff?from=HEAD~1&to=HEAD",
    "/stats",
];
const PAGE_TARGET: f64 = 50.0;
const CHANGE_TARGET: f64 = 200.0;

/// What was measured on one board.
struct Figure {
    name: String,
    value: Option<f64>,
    /// On the large board.
    target: Option<f64>,
}

impl Figure {
    fn new(
        name: impl ToString,
        value: impl Into<Option<f64>>,
        target: impl Into<Option<f64>>,
    ) -> Self {
        Self { name: name.to_string(), value: value.into(), target: target.into() }
    }
}

pub fn measure(scratch: &Scratch, sizes: &[usize], report: &mut Report) -> Result<()> {
    type Calls = fn(&Place) -> Result<Vec<Figure>>;
    for (title, calls) in [
        ("MCP calls: ms; the target is the same command with --json", mcp as Calls),
        ("Web pages: ms", web),
    ] {
        let on_board = |size: &usize| calls(&boards::board(scratch, *size, Shape::Usual)?);
        let boards = sizes.iter().map(on_board).collect::<Result<Vec<_>>>()?;
        let last = [format!("Target at {}", count(LARGE)), "Growth".into()];
        report::table(
            title,
            ["Tasks".into()].into_iter().chain(sizes.iter().map(|size| count(*size))).chain(last),
        );
        for (position, Figure { name, .. }) in boards[0].iter().enumerate() {
            let (figures, mut shown) = (boards.iter().map(|figures| &figures[position]), None);
            let values = Vec::from_iter(figures.clone().map(|figure| figure.value));
            let cells = Vec::from_iter(figures.zip(sizes).map(|(figure, size)| match figure {
                Figure { value: Some(value), target: Some(target), .. } if *size == LARGE => {
                    report.judge(name, *value, *shown.insert(*target))
                }
                _ => optional(figure.value),
            }));
            report::row(
                name,
                cells.into_iter().chain([optional(shown), report.growth(name, sizes, &values)]),
            );
        }
    }
    Ok(())
}

/// A server that ends with this value.
struct Server {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Server {
    fn start(place: &Place, line: &str) -> Result<Self> {
        let mut child = place
            .command(line)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { output: BufReader::new(child.stdout.take().ok_or("pmb has no stdout")?), child })
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        Ok(self
            .child
            .stdin
            .as_mut()
            .ok_or("pmb has no stdin")?
            .write_all(format!("{message}\n").as_bytes())?)
    }

    fn receive(&mut self) -> Result<Value> {
        let mut line = String::new();
        self.output.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }

    fn ask(&mut self, method: &str, params: &Value) -> Result<()> {
        self.send(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))?;
        let answer = self.receive()?;
        let failed = answer["result"].is_null() || answer["result"]["isError"] == true;
        if failed { Err(format!("{params} failed: {answer}").into()) } else { Ok(()) }
    }

    fn memory(&self, name: &str) -> Figure {
        Figure::new(format!("Peak MiB of `{name}`"), timing::peak_mib(self.child.id()), None)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn mcp(place: &Place) -> Result<Vec<Figure>> {
    let id = "w1/m20/t004";
    let calls: [(&str, Value, Job); 12] = [
        ("status", json!({}), jobs::STATUS),
        ("next", json!({}), jobs::NEXT),
        ("list", json!({}), jobs::LIST),
        ("show", json!({"id": id}), jobs::SHOW),
        ("search", json!({"text": "zebrafish"}), jobs::SEARCH),
        ("check", json!({}), jobs::CHECK),
        ("brainstorm", json!({}), jobs::BRAINSTORM),
        ("apply", json!({"proposal": jobs::proposal().to_string()}), jobs::APPLY),
        (
            "add",
            json!({"workstream": "w1", "title": "Retry failed uploads", "why": "it is measured"}),
            jobs::ADD,
        ),
        (
            "add_task",
            json!({"milestone": "w1/m20", "title": "Back off between retries", "estimate": "45m"}),
            jobs::ADD_TASK,
        ),
        ("update", json!({"id": id, "action": "claim"}), jobs::CLAIM),
        ("done", json!({"id": id, "evidence": "seen to work"}), jobs::DONE),
    ];
    let mut server = Server::start(place, "pmb mcp")?;
    let client = json!({"name": "bench", "version": "1"});
    server.ask(
        "initialize",
        &json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
    )?;
    server.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
    let mut figures = Vec::new();
    for (tool, arguments, job) in calls {
        let call = json!({"name": tool, "arguments": arguments});
        figures.push(job.with(place, |line, undo| {
            let command = timing::repeat(place, &format!("{line} --json"), BUDGET, undo)?;
            let sample = || {
                timing::timed(|| server.ask("tools/call", &call)).and_then(|ms| undo().map(|()| ms))
            };
            Ok(Figure::new(format!("`{tool}`"), timing::median(BUDGET, sample)?, command))
        })?);
    }
    Ok(figures.into_iter().chain([server.memory("mcp")]).collect())
}

fn web(place: &Place) -> Result<Vec<Figure>> {
    let start = std::time::Instant::now();
    let mut server = Server::start(place, "pmb serve --port 0 --json")?;
    let printed = server.receive()?;
    let address = printed["url"].as_str().ok_or("pmb gave no address")?.trim_end_matches('/');
    let bearer = format!("Bearer {}", printed["token"].as_str().ok_or("pmb gave no token")?);
    let mut figures = vec![Figure::new("Starting", timing::since(start), None)];
    let client = ureq::Agent::from(
        ureq::Agent::config_builder()
            .proxy(None)
            .timeout_global(Some(Duration::from_secs(60)))
            .build(),
    );
    let get = |page: &str| {
        Result::Ok(
            client
                .get(format!("{address}{page}"))
                .header("Authorization", &bearer)
                .call()?
                .into_body()
                .into_reader(),
        )
    };
    let read = |page: &str| Result::Ok(std::io::read_to_string(get(page)?)?);
    // Later requests for these get the same answer, until a file changes.
    figures.push(Figure::new("`/stats`, first", timing::timed(|| read("/stats"))?, PAGE_TARGET));
    figures.push(Figure::new("`/diff`, first", timing::timed(|| read("/diff"))?, PAGE_TARGET));
    for page in PAGES {
        figures.push(Figure::new(
            format!("`{page}`"),
            timing::median(BUDGET, || timing::timed(|| read(page)))?,
            PAGE_TARGET,
        ));
    }
    let mut versions = BufReader::new(get("/events")?)
        .lines()
        .filter(|line| !line.as_ref().is_ok_and(String::is_empty));
    versions.next().transpose()?;
    let file = place.dir.join(".pm/w1/m20/t004.md");
    let (saved, text, mut edits) =
        (Saved::files([file.clone()]), std::fs::read_to_string(&file)?, 0);
    let mut edit = || {
        edits += 1;
        let title = format!("Edit {edits}.");
        std::fs::write(&file, text.replacen("title: ", &format!("title: {title} "), 1))?;
        while versions.next().ok_or("the events ended")?.is_ok() {
            if read("/")?.contains(&title) {
                return Ok(());
            }
        }
        Err("an edit never reached the page".into())
    };
    figures.push(Figure::new(
        "An edit reaching `/`",
        timing::median(BUDGET, || timing::timed(&mut edit))?,
        CHANGE_TARGET,
    ));
    saved.restore()?;
    Ok(figures.into_iter().chain([server.memory("serve")]).collect())
}
