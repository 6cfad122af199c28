//! What hosted CI says of a commit: its workflow runs, check runs and commit statuses, taken together.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Pulls, incoming, job_log};
use crate::error::{Error, Exit, Result};
use crate::{markdown, text};

/// How many failed jobs get their log. In a matrix, the others mostly say the same.
const MAX_LOGS: usize = 5;

/// Events whose workflow runs GitHub files under the default branch's last commit, though they are not about it.
const UNRELATED_EVENTS: [&str; 6] =
    ["schedule", "issues", "issue_comment", "label", "create", "delete"];

/// The state of hosted CI for one commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ci {
    /// Everything has finished, nothing failed, and a check that counts as a test succeeded.
    Green,
    Red(Vec<FailedCheck>),
    /// These checks or workflows have not finished.
    Pending(Vec<String>),
    /// Nothing is running, and there is no verdict; with the reason. Just after a push, CI may be yet to start.
    Untested(String),
    /// GitHub did not answer, or the token may not look; with the reason.
    Unknown(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FailedCheck {
    pub name: String,
    /// Its conclusion, its address and its summary.
    pub details: String,
    /// The end of its log, if it is a job of GitHub Actions and the log can be had.
    pub log: Option<String>,
    job: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Passed,
    Failed,
    /// Skipped or neutral: it stands in nobody's way, and shows nothing.
    Skipped,
    Running,
    /// Cancelled, stale, or waiting for approval.
    Stopped,
}

/// What reports a check. Two of these may each have a check of one name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Reporter {
    /// GitHub Actions, with the workflow's id if that is known.
    Actions(Option<u64>),
    App(String),
    Status,
}

#[derive(Clone)]
struct Check {
    id: u64,
    name: String,
    reporter: Reporter,
    suite: Option<u64>,
    verdict: Verdict,
    details: String,
}

#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
    workflow_id: Option<u64>,
    check_suite_id: Option<u64>,
    name: Option<String>,
    path: Option<String>,
    event: Option<String>,
    conclusion: Option<String>,
    html_url: Option<String>,
}

/// All that GitHub showed of a commit.
#[derive(Default)]
struct Seen {
    runs: Vec<WorkflowRun>,
    checks: Vec<Check>,
    /// Why that is not all there is.
    gap: Option<Error>,
}

impl Pulls {
    /// The state of hosted CI for any commit of the repository. The only error is an interruption.
    pub fn ci(&self, commit: &str) -> Result<Ci> {
        let mut ci = self.ci_without_logs(commit)?;
        if let Ci::Red(failed) = &mut ci {
            self.add_logs(failed)?;
        }
        Ok(ci)
    }

    pub(super) fn ci_without_logs(&self, commit: &str) -> Result<Ci> {
        let mut seen = Seen::default();
        match self.look(commit, &mut seen) {
            Ok(()) => Ok(seen.state(&self.config.github.checks)),
            Err(error) if error.exit == Exit::Interrupted => Err(error),
            Err(error) => Ok(Ci::Unknown(error.message)),
        }
    }

    pub(super) fn add_logs(&self, failed: &mut [FailedCheck]) -> Result<()> {
        for check in failed.iter_mut().filter(|check| check.job.is_some()).take(MAX_LOGS) {
            check.log = check.job.map_or(Ok(None), |job| job_log::tail(&self.repository, job))?;
        }
        Ok(())
    }

    /// Runs are read first, so that one which ends meanwhile counts as unfinished.
    fn look(&self, commit: &str, seen: &mut Seen) -> Result<()> {
        let runs = self.list(&format!("/actions/runs?head_sha={commit}"), "workflow_runs");
        seen.runs = seen.or_gap(none_if_unsupported(runs))?;
        let check_runs = self.list(&format!("/commits/{commit}/check-runs"), "check_runs");
        if check_runs.as_ref().is_err_and(is_denied) {
            // A fine-grained token may never read check runs, but it may read the jobs behind them.
            for run in seen.runs.iter().filter(|run| run.is_about_the_commit()) {
                let jobs: Vec<Value> =
                    self.list(&format!("/actions/runs/{}/jobs", run.id), "jobs")?;
                let jobs = jobs.iter().map(|job| Check::read(job, Reporter::Actions(None)));
                seen.checks.extend(jobs.map(|job| Check { suite: run.check_suite_id, ..job }));
            }
        }
        for entry in seen.or_gap::<Value>(check_runs)? {
            let reporter = match entry["app"]["slug"].as_str() {
                None | Some("github-actions") => Reporter::Actions(None),
                Some(app) => Reporter::App(app.to_owned()),
            };
            seen.checks.push(Check::read(&entry, reporter));
        }
        let statuses = self.list(&format!("/commits/{commit}/status"), "statuses");
        for entry in seen.or_gap::<Value>(none_if_unsupported(statuses))? {
            seen.checks.push(Check::read(&entry, Reporter::Status));
        }
        Ok(())
    }

    /// A list whose pages are objects, with the entries under `key`.
    fn list<T: DeserializeOwned>(&self, path: &str, key: &str) -> Result<Vec<T>> {
        let mut entries = Vec::new();
        self.repository.pages(path, |page: Value| {
            entries.extend(Vec::<T>::deserialize(&page[key]).map_err(|_| {
                Error::busy("github-reply", format!("GitHub's answer has no list of {key}"))
            })?);
            Ok(true)
        })?;
        Ok(entries)
    }
}

fn is_denied(error: &Error) -> bool {
    error.code == "github-permission"
}

/// A server may have no Actions, or no commit statuses.
fn none_if_unsupported<T>(list: Result<Vec<T>>) -> Result<Vec<T>> {
    match list {
        Err(error) if error.code == "github-not-found" => Ok(Vec::new()),
        list => list,
    }
}

impl Seen {
    /// Takes note of a list that the token may not read. The other lists can still show a failure.
    fn or_gap<T>(&mut self, list: Result<Vec<T>>) -> Result<Vec<T>> {
        match list {
            Err(error) if is_denied(&error) => {
                self.gap.get_or_insert(error);
                Ok(Vec::new())
            }
            list => list,
        }
    }

    /// `required` is `github.checks`.
    fn state(&self, required: &[String]) -> Ci {
        let checks = self.current_checks();
        let with = |verdict| checks.iter().filter(move |check| check.verdict == verdict);
        let names = |verdict| with(verdict).map(|check| check.name.clone()).collect::<Vec<_>>();
        let (passed, running, stopped) =
            (names(Verdict::Passed), names(Verdict::Running), names(Verdict::Stopped));
        let failed: Vec<FailedCheck> = with(Verdict::Failed).map(Check::failure).collect();
        if !failed.is_empty() {
            return Ci::Red(failed);
        }
        if let Some(gap) = &self.gap {
            return Ci::Unknown(gap.message.clone());
        }
        if !running.is_empty() {
            return Ci::Pending(running);
        }
        let missing: Vec<String> =
            required.iter().filter(|name| !passed.contains(name)).cloned().collect();
        let has_job =
            with(Verdict::Passed).any(|check| matches!(check.reporter, Reporter::Actions(_)));
        Ci::Untested(if checks.is_empty() {
            "no check has run".into()
        } else if !stopped.is_empty() {
            format!("cancelled or waiting for approval: {}", listed(&stopped))
        } else if !missing.is_empty() {
            format!("`github.checks` asks for {}, which did not succeed", listed(&missing))
        } else if passed.is_empty() {
            "every check was skipped".into()
        } else if required.is_empty() && !has_job {
            format!(
                "no job of GitHub Actions succeeded, only {}; name the checks that run your tests in `github.checks`",
                listed(&passed)
            )
        } else {
            return Ci::Green;
        })
    }

    /// The newest run of each check, and the workflow runs that say more than their jobs do.
    fn current_checks(&self) -> Vec<Check> {
        let mut newest = BTreeMap::<(Reporter, String), Check>::new();
        for check in &self.checks {
            let mut check = check.clone();
            if let Some(run) = self.runs.iter().find(|run| run.has(&check)) {
                if !run.is_about_the_commit() || self.is_superseded(run, check.verdict) {
                    continue;
                }
                check.reporter = Reporter::Actions(run.workflow_id);
            }
            // A skipped run ran nothing, so it takes the place of no other.
            let rank = |check: &Check| (check.verdict != Verdict::Skipped, check.id);
            let key = (check.reporter.clone(), check.name.clone());
            if newest.get(&key).is_none_or(|other| rank(other) < rank(&check)) {
                newest.insert(key, check);
            }
        }
        let mut checks: Vec<Check> = newest.into_values().collect();
        for run in self.runs.iter().filter(|run| run.is_about_the_commit()) {
            // A job that needs another has no check run until that ends. A broken workflow has none at all.
            let has_no_jobs = !self.checks.iter().any(|check| run.has(check));
            let is_newest = self.later_than(run).all(|later| later.verdict() == Verdict::Skipped);
            if run.verdict() == Verdict::Running || (has_no_jobs && is_newest) {
                checks.push(run.as_check());
            }
        }
        checks
    }

    /// Whether a later run of the workflow voids a job's verdict, even though it has no job of that name yet.
    fn is_superseded(&self, run: &WorkflowRun, verdict: Verdict) -> bool {
        self.later_than(run).any(|later| match later.verdict() {
            Verdict::Running => true,
            Verdict::Passed => verdict == Verdict::Stopped,
            _ => false,
        })
    }

    fn later_than(&self, run: &WorkflowRun) -> impl Iterator<Item = &WorkflowRun> {
        self.runs.iter().filter(|other| {
            other.workflow_id == run.workflow_id && other.id > run.id && other.is_about_the_commit()
        })
    }
}

impl WorkflowRun {
    fn verdict(&self) -> Verdict {
        Verdict::of(self.conclusion.as_deref().unwrap_or_default())
    }

    fn has(&self, check: &Check) -> bool {
        check.suite.is_some() && check.suite == self.check_suite_id
    }

    /// False too for a run in which pmb itself works, which it would wait for without end.
    fn is_about_the_commit(&self) -> bool {
        let path = self.path.as_deref().unwrap_or_default();
        !UNRELATED_EVENTS.contains(&self.event.as_deref().unwrap_or_default())
            && !path.starts_with(".github/workflows/pmb-fleet")
            && std::env::var("GITHUB_RUN_ID") != Ok(self.id.to_string())
    }

    fn as_check(&self) -> Check {
        let said = [&self.conclusion, &self.html_url].into_iter().flatten().cloned();
        Check {
            id: 0,
            name: check_name(self.name.as_deref().unwrap_or("a workflow")),
            reporter: Reporter::Actions(self.workflow_id),
            suite: self.check_suite_id,
            verdict: self.verdict(),
            details: said.collect::<Vec<_>>().join("\n"),
        }
    }
}

impl Verdict {
    /// From a conclusion, which is empty until a run ends, or from the state of a commit status.
    fn of(word: &str) -> Self {
        match word {
            "success" => Self::Passed,
            "failure" | "error" | "timed_out" | "startup_failure" => Self::Failed,
            "neutral" | "skipped" => Self::Skipped,
            "" | "pending" => Self::Running,
            _ => Self::Stopped,
        }
    }
}

impl Check {
    /// From a check run, a job or a commit status.
    fn read(entry: &Value, reporter: Reporter) -> Self {
        let first = |keys: [&str; 2]| {
            keys.into_iter().find_map(|key| entry[key].as_str()).unwrap_or_default()
        };
        let (verdict, output) = (first(["conclusion", "state"]), &entry["output"]);
        let said = [&entry["description"], &output["title"], &output["summary"], &output["text"]];
        let mut details = vec![verdict, first(["html_url", "target_url"])];
        details.extend(said.into_iter().filter_map(Value::as_str));
        details.retain(|part| !part.is_empty());
        Self {
            id: entry["id"].as_u64().unwrap_or_default(),
            name: check_name(first(["name", "context"])),
            reporter,
            suite: entry["check_suite"]["id"].as_u64(),
            verdict: Verdict::of(verdict),
            details: details.join("\n"),
        }
    }

    /// A job has the id of its check run.
    fn failure(&self) -> FailedCheck {
        let is_job = matches!(self.reporter, Reporter::Actions(_)) && self.id != 0;
        FailedCheck {
            name: self.name.clone(),
            details: self.details.clone(),
            log: None,
            job: is_job.then_some(self.id),
        }
    }
}

fn check_name(given: &str) -> String {
    text::printable(&text::one_line(given))
}

fn listed(names: &[String]) -> String {
    text::shorten(&text::commas(names.iter().map(|name| markdown::code(name))), 200)
}

impl FailedCheck {
    /// The failure as quoted material for a task.
    pub fn markdown(&self) -> String {
        let name = markdown::code(&text::shorten(&self.name, 200));
        let mut said = format!("The check {name} failed:\n\n{}", incoming(&self.details));
        if let Some(log) = &self.log {
            said += &format!("\n\nIts log ends with:\n\n{}", incoming(log));
        }
        said
    }
}

impl fmt::Display for Ci {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Green => write!(f, "CI is green"),
            Self::Red(failed) => {
                let names: Vec<String> = failed.iter().map(|check| check.name.clone()).collect();
                write!(f, "CI is red: {} failed", listed(&names))
            }
            Self::Pending(names) => write!(f, "CI has not finished: {}", listed(names)),
            Self::Untested(reason) => write!(f, "CI has not tested it: {reason}"),
            Self::Unknown(reason) => write!(f, "the state of CI is unknown: {reason}"),
        }
    }
}
