//! What checks and reviewers say of a pull request.

use std::fmt;

use serde::Deserialize;

use super::{Ci, FailedCheck, Pull, Pulls, incoming};
use crate::error::Result;
use crate::github::Author;
use crate::{markdown, text};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Feedback {
    /// There is nothing to rework, and no leave to merge. [`Pulls::merge_if_ready`] gives the reason.
    Pending,
    Green,
    Rework {
        /// Names this head's failures and each review, with `+` between them.
        key: String,
        /// Quoted material.
        markdown: String,
    },
}

#[derive(Deserialize)]
pub(super) struct Review {
    id: u64,
    state: String,
    body: Option<String>,
    #[serde(flatten)]
    author: Author,
}

/// A review's remark on a file, or on some of its lines.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct LineComment {
    #[serde(rename = "pull_request_review_id")]
    pub review: Option<u64>,
    pub path: String,
    /// The first of several lines.
    pub start_line: Option<u64>,
    /// `None` for a whole file, and once a later commit has changed the line.
    pub line: Option<u64>,
    /// The line in the commit that was reviewed.
    pub original_line: Option<u64>,
    pub body: String,
}

impl Pulls {
    pub fn feedback(&self, pull: &Pull) -> Result<Feedback> {
        self.feedback_beyond(pull, &|_| false)
    }

    /// The feedback, without the parts of a key that were `taken` before. A request for changes stands
    /// until its reviewer looks again, so it is still there when a later head fails a check.
    pub fn feedback_beyond(&self, pull: &Pull, taken: &dyn Fn(&str) -> bool) -> Result<Feedback> {
        let (mut ci, reviews) =
            (self.ci_without_logs(&pull.head)?, self.requests_for_changes(pull)?);
        let (mut keys, mut blocks) = (Vec::new(), Vec::new());
        let of_checks = format!("checks-{}", text::digest(&pull.head));
        if let Ci::Red(failed) = &mut ci
            && !taken(&of_checks)
        {
            self.add_logs(failed)?;
            keys.push(of_checks);
            blocks.extend(failed.iter().map(FailedCheck::markdown));
        }
        let key_of = |review: &Review| format!("review-{}", review.id);
        let new: Vec<&Review> = reviews.iter().filter(|review| !taken(&key_of(review))).collect();
        let on_lines = if new.is_empty() { Vec::new() } else { self.line_comments(pull)? };
        for review in new {
            let own = on_lines.iter().filter(|comment| comment.review == Some(review.id));
            let said: Vec<String> =
                review.body.iter().cloned().chain(own.map(LineComment::to_string)).collect();
            keys.push(key_of(review));
            let login = markdown::code(review.author.login());
            blocks.push(format!("{login} asked for changes:\n\n{}", incoming(&said.join("\n\n"))));
        }
        Ok(if !keys.is_empty() {
            Feedback::Rework { key: keys.join("+"), markdown: blocks.join("\n\n") }
        } else if ci == Ci::Green && reviews.is_empty() && !pull.draft && !pull.just_made_ready {
            Feedback::Green
        } else {
            Feedback::Pending
        })
    }

    /// The line comments of all its reviews, whoever wrote them.
    pub fn line_comments(&self, pull: &Pull) -> Result<Vec<LineComment>> {
        self.repository.all(&format!("/pulls/{}/comments", pull.number))
    }

    /// The requests for changes that still stand, from people with write access.
    pub(super) fn requests_for_changes(&self, pull: &Pull) -> Result<Vec<Review>> {
        let mut reviews: Vec<Review> =
            self.repository.all(&format!("/pulls/{}/reviews", pull.number))?;
        reviews.sort_by_key(|review| review.id);
        let mut standing: Vec<Review> = Vec::new();
        for review in reviews {
            match review.state.as_str() {
                "CHANGES_REQUESTED" if self.is_maintainer(&review.author)? => standing.push(review),
                "APPROVED" | "DISMISSED" => {
                    standing.retain(|earlier| earlier.author.login() != review.author.login())
                }
                _ => {}
            }
        }
        Ok(standing)
    }

    /// Only those who can push to a repository may ask who else can, which the owner of a fork mostly cannot.
    fn is_maintainer(&self, author: &Author) -> Result<bool> {
        match self.repository.can_write(author) {
            Err(error) if error.code == "github-permission" && self.fork.is_some() => {
                Ok(author.is_member())
            }
            answer => answer,
        }
    }
}

impl fmt::Display for LineComment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, body, .. } = self;
        match (self.start_line, self.line, self.original_line) {
            (Some(first), Some(last), _) => write!(f, "{path}:{first}-{last}: {body}"),
            (None, Some(line), _) => write!(f, "{path}:{line}: {body}"),
            (_, None, Some(line)) => write!(f, "{path}, line {line} of an earlier commit: {body}"),
            (_, None, None) => write!(f, "{path}: {body}"),
        }
    }
}
