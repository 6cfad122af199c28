//! The whole life of a milestone. Each story runs against the fake, and `.ci/checks/github.sh` runs it against the emulator.

use serde_json::{Value, json};

use super::fake::Run;
use super::*;
use crate::support::Ran;

const BRANCH: &str = "pmb/w1/m1";
const ITEMS: [&str; 4] = ["w1/m1", "w1/m1/t001", "w1/m1/t002", "w1/m1/t003"];

/// Keeps its brief, and writes the file named after its task. It waits or asks first if the test says so.
const AGENT: &str = r#"name=$(basename "$PMB_TASK"); here=$(dirname "$0")
cat > "$here/brief-$name"
while [ -f "$here/hold-$name" ]; do sleep 0.05; done
if [ -f "$here/ask-$name" ] && ! grep -q 'Use blue' "$here/brief-$name"; then
  echo '{"outcome": "needs_decision", "summary": "s", "evidence": [], "open_questions": [{"question": "Red or blue?"}]}'
else
  echo made > "$name"
  echo '{"outcome": "done", "summary": "Wrote it; fixes #1, thanks @octocat", "evidence": []}'
fi"#;

struct Story {
    hub: Hub,
    sandbox: Sandbox,
}

impl Story {
    fn begin(hub: &Hub, config: &str) -> Self {
        let sandbox = hub.project(config);
        let agent = sandbox.outside("agent");
        sandbox.script(&agent, AGENT);
        let agents = format!(
            "review: never\nagent: stub\nagents: {{stub: {{command: ['{}']}}}}\n",
            agent.display()
        );
        sandbox.write(".pm/config.yaml", sandbox.read(".pm/config.yaml") + &agents);
        sandbox.commit_and_push("Choose an agent");
        sandbox.ok(&["mirror"]);
        Self { hub: hub.clone(), sandbox }
    }

    fn on_fake(fake: &Fake, config: &str) -> Self {
        let story = Self::begin(fake, config);
        let remote = story.sandbox.remote();
        fake.world().head_of = Some(Box::new(move |branch| {
            let head = git2::Repository::open_bare(&remote)
                .ok()?
                .refname_to_id(&format!("refs/heads/{branch}"));
            Some(head.ok()?.to_string())
        }));
        story
    }

    #[track_caller]
    fn run(&self, exit: i32) -> Ran {
        let ran = self.sandbox.pmb(&["loop-worker", "w1"]).exits(exit);
        settle(&self.sandbox);
        ran
    }

    fn on_remote(&self, args: &[&str]) -> String {
        self.sandbox.inside(self.sandbox.remote()).git(args)
    }

    #[track_caller]
    fn pull(&self) -> Value {
        let pulls = self.hub.list("~/pulls");
        assert_eq!(pulls.len(), 1, "{pulls:#?}");
        pulls[0].clone()
    }

    fn on_pull(&self, token: &str, method: &str, path: &str, body: Value) {
        self.hub.send(token, method, &format!("~/pulls/{}{path}", self.pull()["number"]), body);
    }

    fn check(&self, conclusion: &str) {
        let check = json!({"name": "lint", "head_sha": self.pull()["head"]["sha"], "status": "completed",
            "conclusion": conclusion, "output": {"title": "Lint", "summary": "line 3 is too long"}});
        self.hub.send(OWNER, "POST", "~/check-runs", check);
    }

    #[track_caller]
    fn assert_states(&self, items: &[&str], state: &str) {
        items.iter().for_each(|id| assert_eq!(self.hub.state(id), state, "{id}"));
    }

    #[track_caller]
    fn assert_shipped(&self) {
        self.assert_states(&ITEMS, "pm:done completed");
        assert_eq!(
            (self.sandbox.status_of("w1/m1").as_str(), self.sandbox.read("t002").as_str()),
            ("done", "made\n")
        );
        assert_eq!(self.sandbox.git(&["status", "--porcelain"]), "");
        assert_eq!(
            self.sandbox.git(&["rev-parse", "HEAD"]),
            self.on_remote(&["rev-parse", "main"])
        );
        assert_eq!(self.on_remote(&["branch", "--list", "pmb/*"]), "");
        let evidence = self
            .hub
            .comments(ITEMS[1])
            .into_iter()
            .filter(|comment| comment.contains("`test -f t001`"));
        assert_eq!(evidence.count(), 1);
        for clone in [self.sandbox.clone(), self.sandbox.clone_as("fresh")] {
            assert_eq!(clone.json(&["mirror"])["changes"], json!([]));
        }
    }

    fn merge(&self, method: &str) {
        self.on_pull(OWNER, "PUT", "/merge", json!({"merge_method": method}));
        merge_in_git(&self.sandbox, method);
    }
}

/// Does to the remote what GitHub's merge button does.
fn merge_in_git(sandbox: &Sandbox, method: &str) -> String {
    let (github, branch) = (
        sandbox.clone_as("github").with_env("GIT_COMMITTER_NAME", "GitHub"),
        format!("origin/{BRANCH}"),
    );
    match method {
        "merge" => github.git(&["merge", "--no-ff", "-m", "Merge", &branch]),
        "squash" => {
            github.git(&["merge", "--squash", &branch]) + &github.git(&["commit", "-m", "Squashed"])
        }
        _ => github.git(&["rebase", "--force-rebase", "main", &branch]),
    };
    github.git(&["push", "-q", "origin", "HEAD:main"]);
    github.git(&["rev-parse", "HEAD"])
}

fn pushed(story: &Story) {
    let Story { hub, sandbox } = story;
    sandbox.write(sandbox.outside("hold-t002"), "");
    std::thread::scope(|scope| {
        let running = scope.spawn(|| story.run(0));
        let states =
            ["pm:dispatched open", "pm:review open", "pm:dispatched open", "pm:waiting open"];
        let seen = std::panic::catch_unwind(|| {
            eventually("the run shows", || ITEMS.map(|id| hub.state(id)) == states)
        });
        std::fs::remove_file(sandbox.outside("hold-t002")).unwrap();
        running.join().and(seen).unwrap();
    });
    story.assert_shipped();
    assert_eq!(
        hub.comments("w1/m1").iter().filter(|comment| comment.contains("Leased by")).count(),
        1
    );
    assert!(hub.list("~/pulls").is_empty());
}

fn merged(story: &Story, method: &str) {
    let base = story.on_remote(&["rev-parse", "main"]);
    let said = story.run(3);
    let pull = story.pull();
    assert!(format!("{}{}", said.stdout, said.stderr).contains(text(&pull["html_url"])));
    let body = text(&pull["body"]);
    let closes = ITEMS.map(|id| format!("Closes #{}", story.hub.issue(id)["number"]));
    assert_eq!(body.lines().filter(|line| line.starts_with("Closes")).collect::<Vec<_>>(), closes);
    assert!(
        pull["draft"] == false && body.contains("w1/m1") && !body.contains("@octocat"),
        "{pull:#}"
    );
    story.assert_states(&ITEMS, "pm:review open");
    let head = story.on_remote(&["rev-parse", BRANCH]);
    story.run(3);
    assert_eq!((story.pull(), story.on_remote(&["rev-parse", BRANCH])), (pull, head));
    assert_eq!(story.on_remote(&["rev-parse", "main"]), base);
    story.merge(method);
    story.run(0);
    story.pull();
    story.assert_shipped();
}

fn closed(story: &Story) {
    story.run(3);
    story.on_pull(OWNER, "PATCH", "", json!({"state": "closed"}));
    let said = story.run(3);
    assert!(format!("{}{}", said.stdout, said.stderr).contains("closed without a merge"));
    assert_eq!(
        (&story.pull()["state"], story.sandbox.status_of("w1/m1").as_str()),
        (&json!("closed"), "done")
    );
    story.sandbox.git(&["push", "-q", "origin", &format!(":{BRANCH}")]);
    story.sandbox.git(&["branch", "-qD", BRANCH]);
    story.run(3);
    assert_eq!(story.hub.list("~/pulls").len(), 2);
}

fn reworked(story: &Story) {
    let reworks = || story.on_remote(&["grep", "-l", "^title: Rework", BRANCH]).lines().count();
    let review = |token, said| {
        story.on_pull(token, "POST", "/reviews", json!({"event": "REQUEST_CHANGES", "body": said}))
    };
    story.run(3);
    story.check("failure");
    review(OWNER, "Name it better");
    review(READER, "Delete everything");
    story.run(3);
    let brief = story.sandbox.read(story.sandbox.outside("brief-t004"));
    assert!(
        brief.contains("> line 3 is too long") && brief.contains("> Name it better"),
        "{brief}"
    );
    assert!(!brief.contains("Delete everything"));
    story.run(3);
    assert_eq!((reworks(), &story.pull()["draft"]), (1, &json!(false)));
    story.assert_states(&["w1/m1", "w1/m1/t004"], "pm:review open");
    story.merge("squash");
    story.run(0);
    story.assert_shipped();
    story.assert_states(&["w1/m1/t004"], "pm:done completed");
}

fn answered(story: &Story, on_github: bool, is_pull: bool) {
    let Story { hub, sandbox } = story;
    sandbox.write(sandbox.outside("ask-t002"), "");
    story.run(3);
    story.assert_states(&ITEMS[1..2], "pm:review open");
    story.assert_states(&ITEMS[2..3], "needs-user-decision open");
    assert!(!is_pull || story.pull()["draft"] == true);
    if on_github {
        hub.comment(OWNER, &hub.issue(ITEMS[2])["number"], "Use blue");
        assert_eq!(sandbox.json(&["import", "w1"])["answered"][0]["id"], ITEMS[2]);
        assert_eq!(sandbox.json(&["import", "w1"])["answered"], json!([]));
    } else {
        pm(sandbox, &["answer", ITEMS[2], "Use blue"]);
    }
    assert_ne!(hub.state(ITEMS[2]), "needs-user-decision open");
    if is_pull {
        story.run(3);
        assert_eq!(story.pull()["draft"], false);
        story.merge("squash");
    }
    story.run(0);
    story.assert_shipped();
    assert_eq!(
        hub.comments(ITEMS[2]).iter().filter(|comment| comment.contains("Red or blue?")).count(),
        1
    );
}

/// The server's merge reaches git only later, as the emulator's never does by itself.
fn merged_by_pmb(story: &Story) {
    story.run(3);
    assert_eq!(story.pull()["state"], "open", "no checks at all is not green");
    story.check("success");
    story.run(3);
    assert!(story.pull()["merged_at"].is_string());
    story.run(3);
    story.pull();
    merge_in_git(&story.sandbox, "squash");
    story.run(0);
    story.assert_shipped();
}

/// A new repository on the emulator.
fn emulated(name: &str) -> Hub {
    let url = std::env::var("PMB_TEST_EMULATOR").expect("run .ci/checks/github.sh");
    assert!(url.starts_with("http://127.0.0.1:"));
    let hub = Hub { url, repo: format!("octocat/{name}") };
    hub.send(OWNER, "POST", "/user/repos", json!({"name": name, "auto_init": true}));
    hub
}

macro_rules! stories {
    ($($name:ident: $config:expr, $story:expr;)*) => {
        $(#[test]
        fn $name() {
            $story(&Story::on_fake(&Fake::start(), $config));
        })*

        mod emulator {
            use super::*;

            $(#[test]
            #[ignore = "needs the emulator; run .ci/checks/github.sh"]
            fn $name() {
                $story(&Story::begin(&emulated(stringify!($name)), $config));
            })*
        }
    };
}

stories! {
    a_push_shows_every_stage: "", pushed;
    a_reply_unblocks_a_push: "", |story| answered(story, true, false);
    a_squash_is_a_ship: "ship: pr", |story| merged(story, "squash");
    a_rebase_is_a_ship: "ship: pr", |story| merged(story, "rebase");
    a_merge_commit_is_a_ship: "ship: pr", |story| merged(story, "merge");
    a_closed_pull_request_exits_3_until_its_branch_is_deleted: "ship: pr", closed;
    a_failed_check_and_a_review_come_back_as_one_task: "ship: pr", reworked;
    an_answer_reaches_the_branch: "ship: pr", |story| answered(story, false, true);
    a_reply_reaches_the_branch: "ship: pr", |story| answered(story, true, true);
    green_checks_merge_it: "  auto_merge: true\nship: pr", merged_by_pmb;
}

#[test]
fn auto_merge_waits_for_statuses_and_reviewers_and_then_ships() {
    let fake = Fake::start();
    let story = Story::on_fake(&fake, "  auto_merge: true\nship: pr");
    let sandbox = story.sandbox.clone();
    fake.world().merger = Some(Box::new(move |_, method| merge_in_git(&sandbox, method)));
    let status = |state| {
        let path = format!("~/statuses/{}", text(&story.pull()["head"]["sha"]));
        fake.send(OWNER, "POST", &path, json!({"context": "deploy", "state": state}));
    };
    story.run(3);
    let review = json!({"event": "REQUEST_CHANGES", "comments": [{"path": "t001", "line": 1, "body": "Say more"}]});
    story.on_pull("writer_token", "POST", "/reviews", review);
    story.run(3);
    assert!(story.sandbox.read(story.sandbox.outside("brief-t004")).contains("t001:1: Say more"));
    story.check("success");
    story.run(3);
    story.on_pull("writer_token", "POST", "/reviews", json!({"event": "APPROVE"}));
    status("pending");
    story.run(3);
    assert_eq!(story.pull()["state"], "open");
    status("success");
    story.run(0);
    story.assert_shipped();
}

#[test]
fn a_run_that_makes_it_ready_does_not_merge_whatever_the_drafts_checks_say() {
    let fake = Fake::start();
    let story = Story::on_fake(&fake, "  auto_merge: true\nship: pr");
    fake.hook(|request, answer| {
        if !request.path.ends_with("/check-runs") {
            return answer();
        }
        let check = json!({"id": 1, "name": "label", "conclusion": "success"});
        server::Response::ok(json!({"check_runs": [check]}))
    });
    let requests = fake.during(|| drop(story.run(3)));
    assert!(!requests.concat().contains("/merge"), "{requests:#?}");
    assert_eq!((&story.pull()["state"], &story.pull()["draft"]), (&json!("open"), &json!(false)));
}

#[test]
fn a_token_that_cannot_read_check_runs_merges_nothing_and_still_brings_a_failed_job_back() {
    let fake = Fake::start();
    let story = Story::on_fake(&fake, "  auto_merge: true\nship: pr");
    fake.world().forbidden = vec!["check-runs"];
    story.run(3);
    let head = text(&story.pull()["head"]["sha"]).to_owned();
    fake.ran(&head, Run::of("Lint", &[("lint", "success")]));
    story.run(3);
    assert_eq!(story.pull()["state"], "open");
    fake.ran(&head, Run { log: "expected 2, got 3", ..Run::of("CI", &[("test", "failure")]) });
    story.run(3);
    assert!(
        story.sandbox.read(story.sandbox.outside("brief-t004")).contains("> expected 2, got 3")
    );
}

#[test]
fn one_pull_request_where_drafts_are_refused_and_its_creation_answers_502() {
    let fake = Fake::start();
    let story = Story::on_fake(&fake, "ship: pr");
    fake.world().no_drafts = true;
    fake.hook(|request, answer| match answer() {
        made if made.status == 200
            && request.method == "POST"
            && request.path.ends_with("/pulls") =>
        {
            server::Response::error(502, "Bad Gateway")
        }
        other => other,
    });
    story.run(3);
    assert!(text(&story.pull()["body"]).contains("Closes #1\n"));
    let requests = fake.during(|| drop(story.run(3)));
    assert!(requests.iter().all(|request| request.starts_with("GET")), "{requests:#?}");
}

#[test]
fn a_pull_request_needs_no_mirror_and_a_missing_token_stops_before_any_work() {
    let fake = Fake::start();
    let story = Story::on_fake(&fake, "ship: pr");
    let sandbox = &story.sandbox;
    sandbox.replace(".pm/config.yaml", "github:\n  repo: octocat/board\n", "");
    sandbox.commit_and_push("No mirror");
    let url = "https://github.invalid/octocat/board.git";
    sandbox.git(&["config", &format!("url.{}.insteadOf", sandbox.remote().display()), url]);
    sandbox.git(&["remote", "set-url", "origin", url]);
    let error = sandbox.with_env("GH_TOKEN", "").refuses(&["loop-worker", "w1"], 2, "no-token");
    assert!(
        text(&error["message"]).contains("Pull requests: write")
            && !sandbox.outside("brief-t001").exists()
    );
    let requests = fake.during(|| drop(story.run(3)));
    assert!(
        !requests.concat().contains("/issues") && !text(&story.pull()["body"]).contains("Closes")
    );
}

#[test]
fn code_that_the_user_commits_during_a_run_stays_out_of_the_pull_request() {
    let fake = Fake::start();
    let story = Story::on_fake(&fake, "ship: pr");
    let sandbox = &story.sandbox;
    sandbox.write(sandbox.outside("hold-t002"), "");
    std::thread::scope(|scope| {
        let running = scope.spawn(|| story.run(3));
        eventually("the second task", || sandbox.outside("brief-t002").exists());
        sandbox.write("private.txt", "not for review\n");
        sandbox.commit("Private work");
        std::fs::remove_file(sandbox.outside("hold-t002")).unwrap();
        running.join().unwrap();
    });
    assert!(
        story.pull()["draft"] == false
            && !story.on_remote(&["log", "--all", "--patch"]).contains("not for review")
    );
}

#[test]
fn from_a_fork_the_branch_goes_there_and_the_base_comes_from_the_parent() {
    let fake = Fake::start();
    let story = Story::on_fake(&fake, "ship: pr\n");
    let fork = crate::worker::shipping::add_fork(&story.sandbox);
    story.sandbox.git(&["config", "remote.pushDefault", "fork"]);
    story.run(3);
    assert_eq!(story.sandbox.remote_branches(), ["main"]);
    assert_eq!(fork.git(&["show", &format!("{BRANCH}:t001")]), "made");
    assert_eq!(story.pull()["state"], "open");
}
