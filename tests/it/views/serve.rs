use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use super::*;
use crate::support::{PMB, eventually};

pub struct Server {
    _process: Owned,
    host: String,
    token: String,
}

impl Server {
    pub fn start(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.command(PMB, &["serve", "--port", "0", "--json"]);
        let mut process =
            Owned(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let line =
            BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let address: serde_json::Value = serde_json::from_str(&line).unwrap();
        let [url, token] = ["url", "token"].map(|key| address[key].as_str().unwrap().to_owned());
        Self {
            _process: process,
            host: url.trim_start_matches("http://").trim_end_matches('/').into(),
            token,
        }
    }

    /// The status, and the whole response with its slashes unescaped.
    fn send(&self, request: &str, headers: &str, body: &str) -> (u16, String) {
        let (mut stream, mut response) = (TcpStream::connect(&self.host).unwrap(), String::new());
        let form = format!(
            "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}",
            body.len()
        );
        stream
            .write_all(
                format!(
                    "{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n{form}\r\n\r\n{body}"
                )
                .as_bytes(),
            )
            .unwrap();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.replace("&#x2f;", "/"))
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        self.send(&format!("GET {path}"), &self.headers(), "")
    }

    fn headers(&self) -> String {
        format!("Host: {}\r\nAuthorization: Bearer {}", self.host, self.token)
    }

    fn answer(&self, form: &str) -> (u16, String) {
        self.send("POST /answer", &self.headers(), form)
    }

    /// What the inbox's first form says that it answers.
    fn asked(&self) -> String {
        let page = self.get("/inbox").1;
        let (_, rest) = page.split_once("name=\"asked\" value=\"").unwrap();
        rest.split('"').next().unwrap().to_owned()
    }

    #[track_caller]
    pub fn shows(&self, path: &str, parts: &[&str]) {
        let (status, page) = self.get(path);
        assert_eq!(status, 200, "{page}");
        parts.iter().for_each(|part| assert!(page.contains(part), "no {part:?} in {page}"));
    }
}

#[test]
fn every_page_shows_its_part_of_the_board() {
    let sandbox = project();
    add_milestone(&sandbox, "Downloads");
    finish(&sandbox, "w1/m1");
    sandbox.commit_and_push("Ship the uploads");
    sandbox.replace(".pm/w1/m2/t002.md", "It works.", "It mostly works.");
    ask(&sandbox, "w1/m2/t002", "Which **port**?");
    let log = start_run(&sandbox, "w1/m2");
    start_attempt(&log, "w1/m2/t001", "reading <main.rs>\n");

    let server = Server::start(&sandbox);
    assert!(server.host.starts_with("127.0.0.1:"));
    server.shows(
        "/",
        &["Downloads", "implementing", "reading &lt;main.rs&gt;", "default-src 'none'"],
    );
    server.shows("/item/w1", &["Downloads"]);
    server.shows(
        "/item/w1/m2",
        &["critical path: 3 steps", "edge depends_on critical", "node running critical"],
    );
    server.shows("/item/w1/m2/t001", &["Implement, attempt 1", "reading &lt;main.rs&gt;"]);
    server.shows("/item/w1/m1/t001", &["attested", "I tried it.", "Shipped in"]);
    server.shows("/inbox", &["Which <strong>port</strong>?", "<textarea"]);
    server.shows("/search?q=TRIED+it", &["<mark>tried it</mark>"]);
    server.shows("/diff", &["shipped", "blocked", "Ship the uploads"]);
    server.shows("/diff?from=HEAD", &["<ins>mostly</ins>"]);
    server.shows("/diff?from=HEAD&to=main", &["the same in both"]);
    server.shows("/diff?from=nowhere", &["names no commit"]);
    server.shows("/stats", &["1 milestone, by day", "Reopened after done"]);
    for missing in ["/item/w1/m9", "/item/config.yaml", "/item/../README.md", "/nowhere"] {
        assert_eq!(server.get(missing).0, 404, "{missing}");
    }
    assert!(!server.get("/inbox").1.contains(&server.token));
}

#[test]
fn a_change_needs_our_host_our_origin_and_the_token() {
    let sandbox = project();
    ask(&sandbox, "w1/m1/t001", "Which port?");
    let (server, before) = (Server::start(&sandbox), sandbox.files());
    let (host, token) = (&server.host, &server.token);
    let post = |headers: &str, form: &str| server.send("POST /answer", headers, form);
    let ours = format!("Host: {host}\r\nOrigin: http://{host}");
    let form = format!("id=w1/m1/t001&text=Port+8080&token={token}");

    for other in ["example.com", "localhost.example.com", "127.0.0.1.example.com:80", ""] {
        assert_eq!(server.send("GET /", &format!("Host: {other}"), "").0, 403, "{other}");
    }
    for other in ["https://example.com", "null", "http://127.0.0.1:1"] {
        assert_eq!(post(&format!("Host: {host}\r\nOrigin: {other}"), &form).0, 403, "{other}");
    }
    let (status, page) = post(&ours, "id=w1/m1/t001&text=Port+8080");
    assert!(status == 403 && page.contains("bad-token"), "{page}");
    assert!(post(&ours, &form.replace("t001", "t002")).1.contains("no-question"));
    assert_eq!(post(&ours, &form.replace("Port+8080", "+")).0, 400);
    assert_eq!(server.get(&format!("/answer?{form}")).0, 405);
    assert!(before == sandbox.files());

    assert_eq!(post(&ours, &form).0, 303);
    assert!(sandbox.read(".pm/w1/m1/t001.md").contains("Port 8080"));
    server.shows("/inbox", &["Nothing needs you"]);
    sandbox.assert_clean();
}

#[test]
fn reading_needs_the_token() {
    let sandbox = project();
    start_attempt(&start_run(&sandbox, "w1/m1"), "w1/m1/t001", "A private line\n");
    let server = Server::start(&sandbox);
    let (host, token) = (format!("Host: {}", server.host), &server.token);
    let pages = [
        "/",
        "/inbox",
        "/item/w1/m1/t001",
        "/item/w9",
        "/search?q=Retry",
        "/diff",
        "/stats",
        "/events",
        "/nowhere",
    ];
    let others = [
        "Accept: */*".to_owned(),
        "Authorization: Bearer ".to_owned(),
        format!("Authorization: Bearer {}", &token[1..]),
        format!("Authorization: Basic {token}"),
        format!("Cookie: token={token}"),
    ];
    let body = |response: &str| response.split_once("\r\n\r\n").unwrap().1.to_owned();
    let locked = include_str!("../../../templates/web/locked.html");
    for request in pages.map(|path| format!("GET {path}")) {
        for other in &others {
            let (status, response) = server.send(&request, &format!("{host}\r\n{other}"), "");
            assert_eq!((status, body(&response).as_str()), (401, locked), "{request}, {other}");
        }
        let opened = server.send(&request, &format!("{host}\r\nSec-Fetch-Mode: navigate"), "");
        assert_eq!(body(&opened.1), locked, "{request}");
    }
    assert_eq!(server.send("GET /pmb.js", &host, "").0, 200);
    server.shows("/item/w1/m1/t001", &["A private line"]);
}

#[test]
fn an_answer_counts_once_and_only_for_its_question() {
    let sandbox = project();
    sandbox.ok(&["pm", "set", "w1/m1/t001", "type", "dangerous"]);
    let server = Server::start(&sandbox);
    let form = |text: &str, asked: &str| format!("id=w1/m1/t001&text={text}&asked={asked}");
    let is_refused = |form: &str, code: &str| {
        let before = sandbox.files();
        let (status, response) = server.answer(form);
        assert!(status == 409 && response.contains(code), "{response}");
        assert!(before == sandbox.files());
    };

    // An approval is for what the task said then.
    let first = server.asked();
    sandbox.replace(".pm/w1/m1/t001.md", "Do it.", "Drop the table.");
    is_refused(&form("Go", &first), "question-changed");
    let approval = form("Go+**ahead**%0D%0A%0D%0A-+please", &server.asked());
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| assert_eq!(server.answer(&approval).0, 303));
        }
    });
    assert_eq!(sandbox.read(".pm/w1/m1/t001.md").matches("please").count(), 1);
    is_refused(&approval.replace("Go", "Stop"), "no-question");

    // The same words, asked again after an answer, are another question.
    ask(&sandbox, "w1/m1/t001", "Delete it?");
    eventually("the question", || server.get("/inbox").1.contains("Delete it?"));
    let stale = form("yes", &server.asked());
    sandbox.ok(&["pm", "answer", "w1/m1/t001", "no"]);
    ask(&sandbox, "w1/m1/t001", "Delete it?");
    is_refused(&stale, "question-changed");
    assert_eq!(server.answer(&form("yes", &server.asked())).0, 303);
    sandbox.assert_clean();
}

/// The loop has blocked w1/m1/t001, whose check prints forty lines and then `expected 3 retries, saw 1`.
pub fn with_a_failed_task() -> Sandbox {
    let check = "seq 40; echo expected $((1 + 2)) retries, saw 1; exit 1";
    let task = crate::worker::task_with("w1/m1/t001", json!({"verify": [check]}));
    let sandbox = Sandbox::with_tasks("", json!([task, crate::worker::task("w1/m1/t002")]));
    sandbox.pmb(&["loop-worker", "w1"]).exits(3);
    sandbox
}

#[test]
fn a_blocked_task_shows_the_output_that_blocked_it_and_no_other() {
    let (sandbox, output) = (with_a_failed_task(), "expected 3 retries, saw 1");
    let server = Server::start(&sandbox);
    server.shows("/inbox", &[output]);
    server.shows("/item/w1/m1/t001", &[output]);
    assert!(
        sandbox.ok(&["status"]).contains(output)
            && sandbox.ok(&["show", "w1/m1/t001"]).contains(output)
    );

    sandbox.ok(&["pm", "unblock", "w1/m1/t001"]);
    sandbox.ok(&["pm", "block", "w1/m1/t001", "--reason", "It waits for the audit."]);
    eventually("the new reason", || server.get("/inbox").1.contains("the audit"));
    assert!(!server.get("/inbox").1.contains(output));
}

#[test]
fn a_failed_run_says_why() {
    let sandbox = project();
    let log = start_run(&sandbox, "w1/m1");
    start_attempt(&log, "w1/m1/t001", "");
    let (item, role, usage) = ("w1/m1/t001".into(), "implement".into(), Usage::default());
    let failure = Some("the agent is not logged in".into());
    log.record(Entry::AttemptEnded { item, role, attempt: 1, usage, seconds: 1.0, failure });
    log.record(Entry::RunEnded { exit: 1 });
    Server::start(&sandbox).shows("/", &["failed: the agent is not logged in"]);

    log.record(Entry::RunStopped {
        message: "the disk is full".into(),
        hint: Some("free some".into()),
    });
    assert_eq!(sandbox.json(&["status"])["runs"][0]["reason"], "the disk is full; free some");
    assert!(sandbox.ok(&["status"]).contains("the disk is full; free some"));
}

#[test]
fn what_is_running_is_on_the_board_however_crowded_that_is() {
    let sandbox = project();
    for number in 2..=40 {
        sandbox.write(format!(".pm/w1/m{number}/README.md"), "# Later\n");
        sandbox.write(format!(".pm/w1/m{number}/t001.md"), "---\nstatus: todo\n---\n");
        sandbox.write(format!(".pm/w1/{number:03}.md"), "# A note\n");
    }
    let log = start_run(&sandbox, "w1/m40");
    ["w1/m40/t001", "w1/040"].iter().for_each(|id| _ = start_attempt(&log, id, ""));
    Server::start(&sandbox).shows(
        "/",
        &[
            "is-running\" href=\"/item/w1/m40/t001",
            "is-running\" href=\"/item/w1/040",
            "37 more milestones",
        ],
    );
}

#[test]
fn a_cycle_is_found_across_milestones_and_is_no_critical_path() {
    let sandbox = project();
    add_milestone(&sandbox, "Downloads");
    sandbox.replace(".pm/w1/m1/t001.md", "depends_on: []", "depends_on: [w1/m2/t002]");
    sandbox.replace(".pm/w1/m2/t001.md", "depends_on: []", "depends_on: [w1/m1/t002, w1/m9]");
    let graph = sandbox.json(&["graph", "w1/m2"]);
    assert_eq!(
        graph["cycles"],
        json!([["w1/m2/t001", "w1/m1/t002", "w1/m1/t001", "w1/m2/t002", "w1/m2/t001"]])
    );
    assert_eq!(graph["critical_path"], json!([]));
    assert_eq!(graph["beyond"], json!([{"awaited": "w1/m9", "waiter": "w1/m2/t001"}]));
    assert!(sandbox.ok(&["graph", "w1/m2"]).contains("-->|cycle|"));
    Server::start(&sandbox).shows("/item/w1/m2", &["A cycle", "not on the board"]);
}

#[test]
fn it_comes_through_a_half_saved_file_a_checkout_and_an_archive_move() {
    let sandbox = project();
    let server = Server::start(&sandbox);
    upheavals(&sandbox, |text| eventually(text, || server.get("/").1.contains(text)));
}

#[test]
fn the_changes_that_are_kept_follow_edits_and_commits() {
    let sandbox = project();
    let server = Server::start(&sandbox);
    let has = |text: &str| server.get("/diff").1.contains(text);
    assert!(!has("Not committed"));
    sandbox.replace(".pm/w1/m1/t001.md", "Retry", "Not committed");
    eventually("the edit", || has("Not committed"));
    sandbox.commit("A later subject");
    eventually("the commit", || has("A later subject"));
}

#[test]
fn a_port_that_is_taken_is_refused() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    project().refuses(
        &["serve", "--port", &taken.local_addr().unwrap().port().to_string()],
        2,
        "cannot-listen",
    );
}
