//! What checks and reviewers say of a pull request.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Pull, Pulls, incoming};
use crate::error::Result;
use crate::github::Author;
use crate::{markdown, text};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Feedback {
    /// Checks are running or there are none, or a reviewer has yet to look again.
    Pending,
    Green,
    Rework {
        /// Names this head's failures and each review, with `+` between them.
        key: String,
        /// Quoted material.
        markdown: String,
    },
}

struct Check {
    name: String,
    /// `None` while it has no verdict on the code: it runs, was cancelled, or waits for approval.
    passed: Option<bool>,
    details: String,
}

#[derive(Deserialize)]
struct Review {
    id: u64,
    state: String,
    body: Option<String>,
    #[serde(flatten)]
    author: Author,
}

#[derive(Deserialize)]
struct LineComment {
    pull_request_review_id: Option<u64>,
    path: String,
    line: Option<u64>,
    body: String,
}

impl Pulls {
    pub fn feedback(&self, pull: &Pull) -> Result<Feedback> {
        self.feedback_beyond(pull, &|_| false)
    }

    /// The feedback, without the parts of a key that were `taken` before. A request for changes stands
    /// until its reviewer looks again, so it is still there when a later head fails a check.
    pub fn feedback_beyond(&self, pull: &Pull, taken: &dyn Fn(&str) -> bool) -> Result<Feedback> {
        let (checks, reviews) = (self.checks(&pull.head)?, self.requests_for_changes(pull)?);
        let failed: Vec<&Check> =
            checks.iter().filter(|check| check.passed == Some(false)).collect();
        let (mut keys, mut blocks) = (Vec::new(), Vec::new());
        let of_checks = format!("checks-{}", text::digest(&pull.head));
        if !failed.is_empty() && !taken(&of_checks) {
            keys.push(of_checks);
            blocks.extend(failed.iter().map(|check| {
                let name = markdown::code(&text::shorten(&text::one_line(&check.name), 200));
                format!("The check {name} failed:\n\n{}", incoming(&check.details))
            }));
        }
        let key_of = |review: &Review| format!("review-{}", review.id);
        let new: Vec<&Review> = reviews.iter().filter(|review| !taken(&key_of(review))).collect();
        let on_lines: Vec<LineComment> = if new.is_empty() {
            Vec::new()
        } else {
            self.repository.all(&format!("/pulls/{}/comments", pull.number))?
        };
        for review in new {
            let own =
                on_lines.iter().filter(|comment| comment.pull_request_review_id == Some(review.id));
            let own = own.map(|comment| {
                let line = comment.line.map(|line| format!(":{line}")).unwrap_or_default();
                format!("{}{line}: {}", comment.path, comment.body)
            });
            let said: Vec<String> = review.body.iter().cloned().chain(own).collect();
            keys.push(key_of(review));
            let login = markdown::code(review.author.login());
            blocks.push(format!("{login} asked for changes:\n\n{}", incoming(&said.join("\n\n"))));
        }
        Ok(if !keys.is_empty() {
            Feedback::Rework { key: keys.join("+"), markdown: blocks.join("\n\n") }
        } else if reviews.is_empty()
            && !checks.is_empty()
            && checks.iter().all(|check| check.passed == Some(true))
        {
            Feedback::Green
        } else {
            Feedback::Pending
        })
    }

    /// The latest of each check run and commit status.
    fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        let mut latest = BTreeMap::new();
        for (path, list) in [("check-runs", "check_runs"), ("status", "statuses")] {
            let read =
                self.repository.pages(&format!("/commits/{commit}/{path}"), |page: Value| {
                    for entry in page[list].as_array().into_iter().flatten() {
                        let (check, id) = (Check::read(entry), entry["id"].as_u64());
                        // Two workflows may each have a job of one name.
                        let key = (check.name.clone(), path, entry["check_suite"]["id"].as_u64());
                        if latest.get(&key).is_none_or(|(other, _)| *other < id) {
                            latest.insert(key, (id, check));
                        }
                    }
                    Ok(true)
                });
            read.or_else(
                |error| if error.code == "github-not-found" { Ok(()) } else { Err(error) },
            )?;
        }
        Ok(latest.into_values().map(|(_, check)| check).collect())
    }

    /// The requests for changes that still stand, from people with write access.
    fn requests_for_changes(&self, pull: &Pull) -> Result<Vec<Review>> {
        let mut reviews: Vec<Review> =
            self.repository.all(&format!("/pulls/{}/reviews", pull.number))?;
        reviews.sort_by_key(|review| review.id);
        let mut standing: Vec<Review> = Vec::new();
        for review in reviews {
            match review.state.as_str() {
                "CHANGES_REQUESTED" if self.repository.can_write(&review.author)? => {
                    standing.push(review)
                }
                "APPROVED" | "DISMISSED" => {
                    standing.retain(|earlier| earlier.author.login() != review.author.login())
                }
                _ => {}
            }
        }
        Ok(standing)
    }
}

impl Check {
    /// From a check run or a commit status.
    fn read(entry: &Value) -> Self {
        let first = |keys: [&str; 2]| {
            keys.into_iter().find_map(|key| entry[key].as_str()).unwrap_or_default()
        };
        let verdict = first(["conclusion", "state"]);
        let passed = match verdict {
            "success" | "neutral" | "skipped" => Some(true),
            "failure" | "error" | "timed_out" | "startup_failure" => Some(false),
            _ => None,
        };
        let output = &entry["output"];
        let said = [&entry["description"], &output["title"], &output["summary"], &output["text"]];
        let said = [verdict, first(["html_url", "target_url"])]
            .into_iter()
            .chain(said.into_iter().filter_map(Value::as_str));
        let details = said.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
        Self { name: first(["name", "context"]).to_owned(), passed, details }
    }
}
