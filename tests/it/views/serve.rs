use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use super::*;
use crate::support::{PMB, eventually};

pub struct Server {
    _process: Owned,
    host: String,
    token: String,
    pub link: String,
}

impl Server {
    pub fn start(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.command(PMB, &["serve", "--port", "0", "--json"]);
        let mut process =
            Owned(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let line =
            BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let address: serde_json::Value = serde_json::from_str(&line).unwrap();
        let [url, token, link] =
            ["url", "token", "link"].map(|key| address[key].as_str().unwrap().to_owned());
        Self {
            _process: process,
            host: url.trim_start_matches("http://").trim_end_matches('/').into(),
            token,
            link,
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
        self.send(&format!("GET {path}"), &format!("Host: {}", self.host), "")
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
    assert!(status == 403 && page.contains("bad-token") && page.contains("Port 8080"), "{page}");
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
fn it_comes_through_a_half_saved_file_a_checkout_and_an_archive_move() {
    let sandbox = project();
    let server = Server::start(&sandbox);
    upheavals(&sandbox, |text| eventually(text, || server.get("/").1.contains(text)));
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
