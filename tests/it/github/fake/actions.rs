//! The fake's GitHub Actions. As on GitHub, each event makes a new run and a new check suite, old runs stay
//! listed, a job is also a check run, and its log lies on another host that refuses the token.

use serde_json::{Value, json};

use super::{Fake, REPO, Repo, Request, Response, World, server, text};

/// A run of a workflow.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub workflow: &'a str,
    pub event: &'a str,
    /// Each job's name and conclusion. The conclusion is empty while it runs.
    pub jobs: &'a [(&'a str, &'a str)],
    /// The run's own conclusion, where it does not follow from its jobs.
    pub conclusion: Option<&'a str>,
    /// What each job prints.
    pub log: &'a str,
}

impl<'a> Run<'a> {
    pub fn of(workflow: &'a str, jobs: &'a [(&'a str, &'a str)]) -> Self {
        Self { workflow, event: "pull_request", jobs, conclusion: None, log: "" }
    }

    fn conclusion(&self) -> &str {
        let has = |conclusion: &&str| self.jobs.iter().any(|job| job.1 == *conclusion);
        let of_jobs = ["", "failure", "cancelled", "success"].into_iter().find(has);
        self.conclusion.or(of_jobs).unwrap_or("skipped")
    }
}

impl Fake {
    pub fn ran(&self, commit: &str, run: Run) {
        let lines = run.log.lines().map(|line| format!("2030-01-31T09:00:00.1234567Z {line}\r\n"));
        let log = format!("\u{feff}{}", lines.collect::<String>());
        let storage = server::serve(move |request| {
            if request.headers.contains_key("authorization") {
                return Response::error(403, "AuthenticationFailed");
            }
            Response::ok(log.as_str().into())
        });
        let world = &mut *self.world();
        let lists = &mut world.repos.entry(REPO.into()).or_default().lists;
        let state = |conclusion: &str| match conclusion {
            "" => json!({"status": "in_progress", "conclusion": null}),
            conclusion => json!({"status": "completed", "conclusion": conclusion}),
        };
        world.time += 1;
        let (id, suite) = (world.time, world.time + 5000);
        let listed = json!({"id": id, "name": run.workflow, "event": run.event, "head_sha": commit,
            "workflow_id": run.workflow.bytes().map(u64::from).sum::<u64>(), "check_suite_id": suite,
            "path": format!(".github/workflows/{}.yml", run.workflow)});
        lists
            .entry("runs".into())
            .or_default()
            .push(super::merged(listed, &state(run.conclusion())));
        for (name, conclusion) in run.jobs {
            world.time += 1;
            world.logs.insert(world.time.unsigned_abs(), format!("{storage}/log?signature=abc"));
            let job = super::merged(json!({"id": world.time, "name": name}), &state(conclusion));
            lists.entry(format!("runs/{id}/jobs")).or_default().push(job.clone());
            let of_check = json!({"app": {"slug": "github-actions"}, "check_suite": {"id": suite}});
            let checks = lists.entry(format!("commits/{commit}/check-runs")).or_default();
            checks.push(super::merged(job, &of_check));
        }
    }
}

impl World {
    pub(super) fn actions(&self, repo: &Repo, request: &Request, parts: &[&str]) -> Response {
        let mut list: Vec<Value> = repo.lists.get(&parts.join("/")).cloned().unwrap_or_default();
        match parts {
            ["runs"] => {
                list.retain(|run| text(&run["head_sha"]) == request.query["head_sha"]);
                list.reverse();
                Response::ok(json!({"workflow_runs": list}))
            }
            ["runs", _, "jobs"] => Response::ok(json!({"jobs": list})),
            ["jobs", id, "logs"] if let Some(url) = self.logs.get(&id.parse().unwrap()) => {
                Response::error(302, "Found").with("location", url)
            }
            _ => Response::error(404, "Not Found"),
        }
    }
}
