//! GitHub on a bad day, and the token.

use std::collections::HashSet;
use std::process::Stdio;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use jiff::Timestamp;
use pmb::config::Config;
use pmb::error::{Error, Result};
use pmb::github::{Access, Client, Clock, Pace};
use pmb::mirror::{Mirror, Mirrored, Options};
use serde_json::json;

use super::server::{Request, Response};
use super::*;
use crate::support::PMB;

const T1: &str = "w1/m1/t001";

fn creates_issue(request: &Request) -> bool {
    request.method == "POST" && request.path.ends_with("/issues")
}

#[track_caller]
fn assert_one_issue_each(fake: &Fake, items: usize) {
    let stored = fake.stored();
    let titles: HashSet<&str> = stored.iter().map(|issue| text(&issue["title"])).collect();
    assert_eq!((stored.len(), titles.len()), (items, items));
}

/// Milliseconds that pass only in sleep. Sleeping past the second number is an interrupt.
struct Simulated(Mutex<(i64, i64)>);

impl Simulated {
    fn until(end: i64) -> Arc<Self> {
        Arc::new(Self(Mutex::new((0, end))))
    }

    fn mirror(self: &Arc<Self>, fake: &Fake, sandbox: &Sandbox) -> Result<Mirrored> {
        let pace = Pace::kept_in(sandbox.outside("writes"));
        let client = Client::new(Access::new(&fake.url, OWNER).unwrap(), self.clone(), Some(pace));
        Mirror::through(&Project::at(&sandbox.dir), &Config::default(), client, REPO)
            .run(Options::default(), &mut |_| {})
    }
}

impl Clock for Simulated {
    fn now(&self) -> Timestamp {
        Timestamp::from_millisecond(self.0.lock().unwrap().0).unwrap()
    }

    fn sleep(&self, duration: Duration) -> Result<()> {
        let (now, end) = &mut *self.0.lock().unwrap();
        if *now + duration.as_millis() as i64 > *end {
            return Err(Error::interrupted());
        }
        *now += duration.as_millis() as i64;
        Ok(())
    }
}

#[test]
fn a_first_mirror_of_a_thousand_items_keeps_to_the_limits_across_a_restart() {
    let (fake, clock) = (Fake::start(), Simulated::until(300_000));
    let sandbox = fake.project("");
    (1..=996).for_each(|n| {
        sandbox.write(format!(".pm/w1/{n:03}.md"), format!("# Note {n}\n\nWhy: it helps\n"))
    });
    let writes = Arc::new(Mutex::new(Vec::new()));
    let (times, now) = (writes.clone(), clock.clone());
    fake.hook(move |request, answer| {
        times.lock().unwrap().extend((request.method != "GET").then(|| now.now().as_second()));
        answer()
    });
    assert_eq!(clock.mirror(&fake, &sandbox).unwrap_err().code, "interrupted");
    clock.0.lock().unwrap().1 = i64::MAX;
    clock.mirror(&fake, &sandbox).unwrap();
    assert_one_issue_each(&fake, 1000);
    let writes = writes.lock().unwrap().clone();
    assert_eq!(writes.len(), 1012);
    for (most, seconds) in [(1, 1), (80, 60), (500, 3600)] {
        assert!(
            writes.windows(most + 1).all(|run| run[most] - run[0] >= seconds),
            "over {most} in {seconds}s"
        );
    }
    assert_eq!(assert_idle(&fake, &sandbox), 1);
    assert_eq!(assert_idle(&fake, &sandbox.clone_as("fresh")), 10);
}

#[test]
fn killed_after_any_write_it_resumes_with_no_duplicate_though_the_list_lags() {
    let template = Fake::start().project("");
    ask(&template, ".pm/w1/m1/t001.md", "Red or blue?");
    template.commit_and_push("Ask");
    // The first eleven writes are labels, and any of them stands for all.
    for fatal in 11..=17 {
        let fake = Fake::start();
        let sandbox =
            template.clone_as(&format!("clone{fatal}")).with_env("GITHUB_API_URL", &fake.url);
        fake.world().lagging = true;
        let ((reached, is_reached), (killed, is_killed), mut writes) =
            (mpsc::channel(), mpsc::channel(), 0);
        fake.hook(move |request, answer| {
            let response = answer();
            writes += i32::from(request.method != "GET");
            if writes == fatal && request.method != "GET" {
                reached.send(()).unwrap();
                is_killed.recv().unwrap()
            }
            response
        });
        let mut child = sandbox.command(PMB, &["mirror"]).stderr(Stdio::null()).spawn().unwrap();
        is_reached.recv_timeout(Duration::from_secs(60)).unwrap();
        child.kill().and_then(|()| child.wait()).unwrap();
        killed.send(()).unwrap();
        sandbox.ok(&["mirror"]);
        assert_one_issue_each(&fake, 4);
        assert_eq!(fake.stored()[1]["comments"], 1, "killed at write {fatal}");
        assert_idle(&fake, &sandbox);
    }
}

#[test]
fn a_create_that_answers_502_is_made_once_whether_it_worked_or_not() {
    let fake = Fake::start();
    let sandbox = fake.project("");
    fake.world().lagging = true;
    let mut creates = 0;
    fake.hook(move |request, answer| {
        creates += i32::from(creates_issue(request));
        match creates {
            2 if creates_issue(request) => Response { status: 502, ..answer() },
            3 if creates_issue(request) => Response::error(502, "Bad Gateway"),
            _ => answer(),
        }
    });
    sandbox.ok(&["mirror"]);
    assert_one_issue_each(&fake, 4);
    assert_idle(&fake, &sandbox.clone_as("fresh"));
}

#[test]
fn both_rate_limits_are_waited_out() {
    let limits = [
        (Response::error(429, "slow down").with("retry-after", 100), 100),
        (Response::error(403, "You have exceeded a secondary rate limit"), 60),
        (
            Response::error(403, "used up")
                .with("x-ratelimit-remaining", 0)
                .with("x-ratelimit-reset", 200),
            200,
        ),
    ];
    for (limit, until) in limits {
        let (fake, clock) = (Fake::start(), Simulated::until(i64::MAX));
        let now = clock.clone();
        fake.hook(move |request, answer| {
            if creates_issue(request) && now.now().as_second() < until {
                limit.clone()
            } else {
                answer()
            }
        });
        clock.mirror(&fake, &fake.project("")).unwrap();
        assert_one_issue_each(&fake, 4);
        assert_eq!(
            fake.world()
                .log
                .iter()
                .filter(|request| *request == "POST /repos/octocat/board/issues")
                .count(),
            5
        );
    }
}

#[test]
fn a_long_limit_exits_4() {
    let fake = Fake::start();
    fake.hook(|_, _| Response::error(429, "slow down").with("retry-after", 3000));
    assert!(
        text(&fake.project("").refuses(&["mirror"], 4, "github-limit")["hint"]).contains("50m")
    );
    assert_eq!(fake.world().log.len(), 1);
}

#[test]
fn when_github_is_down_the_change_stands_and_the_next_mirror_repairs_it() {
    let fake = Fake::start();
    let sandbox = fake.mirrored_project();
    let (release, is_released) = mpsc::channel::<()>();
    // No request is answered until the command has returned.
    fake.hook(move |_, _| {
        let _ = is_released.recv();
        Response::error(503, "Unavailable")
    });
    sandbox.ok(&["pm", "claim", T1]);
    drop(release);
    eventually("status says why", || sandbox.ok(&["status"]).contains("503"));
    assert_eq!(sandbox.status_of(T1), "in_progress");
    fake.unhook();
    sandbox.ok(&["mirror"]);
    assert_eq!(fake.state(T1), "pm:dispatched open");
    assert!(!sandbox.ok(&["status"]).contains("503"));
}

#[test]
fn a_deleted_or_transferred_issue_is_made_anew() {
    for fate in ["deleted", "transferred"] {
        let fake = Fake::start();
        let sandbox = fake.mirrored_project();
        fake.set(&fake.issue(T1)["number"], "fate", fate.into());
        let requests = fake.during(|| pm(&sandbox, &["claim", T1]));
        assert_eq!(
            (fake.state(T1), &fake.issue(T1)["number"]),
            ("pm:dispatched open".into(), &json!(5))
        );
        assert!(!requests.concat().contains("/a/b/"), "{requests:#?}");
    }
}

#[test]
fn a_renamed_repository_is_followed() {
    let fake = Fake::start();
    let sandbox = fake.mirrored_project();
    fake.world().renamed = true;
    pm(&sandbox, &["claim", T1]);
    pm(&sandbox, &["add", "w1", "An idea", "--why", "it helps"]);
    assert_eq!((fake.state(T1).as_str(), fake.stored().len()), ("pm:dispatched open", 5));
}

#[test]
fn the_token_goes_to_no_host_that_a_redirect_a_link_or_the_repository_names() {
    let (fake, elsewhere) = (Fake::start(), Fake::start());
    let sandbox = fake.mirrored_project();
    let target = format!("{}/repos/octocat/board/issues", elsewhere.url);
    let page =
        Response::ok(json!([fake.issue(T1)])).with("link", format!("<{target}>; rel=\"next\""));
    for (name, response) in
        [("redirect", Response::error(301, "Moved").with("location", &target)), ("link", page)]
    {
        fake.hook(move |_, _| response.clone());
        sandbox.clone_as(name).refuses(&["mirror"], 1, "github-redirect");
    }
    sandbox.write(
        ".pm/config.yaml",
        format!("github: {{repo: {REPO}, api_url: '{}'}}", elsewhere.url),
    );
    sandbox.refuses(&["mirror"], 2, "bad-config");
    assert!(elsewhere.world().log.is_empty());
}

#[test]
fn a_missing_or_weak_token_names_the_permission_and_is_never_shown() {
    let fake = Fake::start();
    let sandbox = fake.project("");
    let refused = |token: &str, code: &str| {
        let error = sandbox.with_env("GH_TOKEN", token).refuses(&["mirror"], 2, code);
        assert!(text(&error["message"]).contains("\"Issues: write\""), "{error}");
        assert!(token.is_empty() || !error.to_string().contains(token), "{error}");
        for file in
            walkdir::WalkDir::new(&sandbox.dir).into_iter().flatten().filter(|_| !token.is_empty())
        {
            let content = std::fs::read(file.path()).unwrap_or_default();
            assert!(
                !String::from_utf8_lossy(&content).contains(token),
                "{}",
                file.path().display()
            );
        }
    };
    refused("", "no-token");
    // The fake quotes a wrong token in its answer.
    refused("expired_token", "bad-token");
    refused(READER, "github-not-found");
    fake.hook(|_, _| {
        Response::error(403, "Resource not accessible")
            .with("x-accepted-github-permissions", "issues=write")
    });
    refused(OWNER, "github-permission");
    assert!(fake.stored().is_empty());
}

#[test]
fn dropped_labels_stop_the_mirror_at_the_first_issue() {
    let fake = Fake::start();
    let sandbox = fake.mirrored_project();
    sandbox.write(".pm/w1/001.md", "# One\n\nWhy: w\n");
    sandbox.write(".pm/w1/002.md", "# Two\n\nWhy: w\n");
    fake.send(OWNER, "POST", "~/labels", json!({"name": "pm:note"}));
    sandbox.with_env("GH_TOKEN", READER).refuses(&["mirror"], 2, "github-permission");
    assert_eq!(fake.stored().len(), 5);
    sandbox.ok(&["mirror"]);
    assert_one_issue_each(&fake, 6);
    assert_eq!(fake.state("w1/001"), "pm:queue open");
}

#[test]
fn the_token_may_come_from_gh() {
    let fake = Fake::start();
    let sandbox = fake.project("").with_env("GH_TOKEN", "");
    sandbox.script(
        sandbox.outside("bin/gh"),
        &format!("[ \"$1 $2\" = 'auth token' ] && echo {OWNER}"),
    );
    sandbox.with_env("PATH", sandbox.outside("bin").display()).ok(&["mirror"]);
    assert_one_issue_each(&fake, 4);
}

#[test]
fn a_private_certificate_authority_is_trusted_once_the_system_knows_it() {
    let fake = Fake::start();
    let (url, authority) = fake.behind_tls();
    let sandbox = fake.project("").with_env("GITHUB_API_URL", url);
    let error = sandbox.refuses(&["mirror"], 2, "bad-certificate");
    assert!(text(&error["hint"]).contains("SSL_CERT_FILE") && fake.stored().is_empty());
    let file = sandbox.outside("authority.pem");
    sandbox.write(&file, authority);
    sandbox.with_env("SSL_CERT_FILE", file.display()).ok(&["mirror"]);
    assert_one_issue_each(&fake, 4);
}

#[test]
fn a_remote_on_another_forge_is_not_taken_to_live_behind_the_api() {
    let fake = Fake::start();
    let sandbox = fake.project("");
    sandbox.write(".pm/config.yaml", "");
    sandbox.git(&["remote", "set-url", "origin", "git@gitlab.invalid:octocat/board.git"]);
    sandbox.refuses(&["init", "--github"], 2, "no-github-repo");
    assert_eq!(sandbox.read(".pm/config.yaml"), "");
}
