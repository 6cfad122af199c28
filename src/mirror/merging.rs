//! Merging a pull request, or saying what it waits for.

use std::fmt;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Ci, Pull, Pulls};
use crate::error::{Error, Result};
use crate::github::Method;

/// The merge methods in the order that pmb tries them, each with the setting that allows it.
const METHODS: [(&str, &str); 3] = [
    ("squash", "allow_squash_merge"),
    ("merge", "allow_merge_commit"),
    ("rebase", "allow_rebase_merge"),
];

#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub enum Merge {
    Merged,
    Waiting(Wait),
}

/// Why a pull request is not merged. None of these is a fault, or holds up other milestones.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Wait {
    AutoMergeOff,
    Draft,
    JustMadeReady,
    /// Any state but green.
    Ci(Ci),
    ChangesRequested,
    ReviewRequired,
    InMergeQueue,
    /// The branch must take in the base first.
    OutOfDate,
    Conflicts,
    /// Some other rule of the base branch is not met.
    Blocked,
    /// With GitHub's words.
    Refused(String),
}

/// What the base branch's rules say of a pull request. A server without GraphQL says nothing.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rules {
    review_decision: Option<String>,
    is_merge_queue_enabled: bool,
    is_in_merge_queue: bool,
}

impl Pulls {
    /// Merges the head that was seen, if `github.auto_merge` is on and nothing speaks against it.
    pub fn merge_if_ready(&self, pull: &Pull) -> Result<Merge> {
        if !self.config.github.auto_merge {
            // A token that cannot see the checks brings no failure back either, which the user must hear of.
            return Ok(Merge::Waiting(match self.ci_without_logs(&pull.head)? {
                unknown @ Ci::Unknown(_) => Wait::Ci(unknown),
                _ => Wait::AutoMergeOff,
            }));
        }
        let wait = if pull.draft {
            Wait::Draft
        } else if pull.just_made_ready {
            Wait::JustMadeReady
        } else if !self.requests_for_changes(pull)?.is_empty() {
            Wait::ChangesRequested
        } else {
            match self.ci_without_logs(&pull.head)? {
                Ci::Green => return self.merge_within_rules(pull),
                other => Wait::Ci(other),
            }
        };
        Ok(Merge::Waiting(wait))
    }

    /// The rules are read first, since GitHub lets an administrator's token merge past them.
    fn merge_within_rules(&self, pull: &Pull) -> Result<Merge> {
        let now: Value = self.repository.get(&format!("/pulls/{}", pull.number))?.json()?;
        let rules = self.rules(&now["node_id"])?;
        let wait = match (rules.review_decision.as_deref(), now["mergeable_state"].as_str()) {
            _ if rules.is_in_merge_queue => Wait::InMergeQueue,
            (Some("REVIEW_REQUIRED"), _) => Wait::ReviewRequired,
            (Some("CHANGES_REQUESTED"), _) => Wait::ChangesRequested,
            (_, Some("dirty")) => Wait::Conflicts,
            _ if rules.is_merge_queue_enabled => self.enqueue(pull, &now["node_id"])?,
            (_, Some("behind")) => Wait::OutOfDate,
            (_, Some("blocked")) => Wait::Blocked,
            _ => return self.merge_by_any_method(pull),
        };
        Ok(Merge::Waiting(wait))
    }

    fn rules(&self, node: &Value) -> Result<Rules> {
        const QUERY: &str = "query($id: ID!) { node(id: $id) { ... on PullRequest { reviewDecision isMergeQueueEnabled isInMergeQueue } } }";
        let client = &self.repository.client;
        let data = client.graphql("show the pull request", QUERY, &json!({"id": node}))?;
        Ok(Rules::deserialize(&data.unwrap_or_default()["node"]).unwrap_or_default())
    }

    fn enqueue(&self, pull: &Pull, node: &Value) -> Result<Wait> {
        const MUTATION: &str = "mutation($id: ID!, $head: GitObjectID!) { enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { mergeQueueEntry { id } } }";
        let variables = json!({"id": node, "head": pull.head});
        match self.repository.client.graphql("put it into the merge queue", MUTATION, &variables) {
            Ok(_) => Ok(Wait::InMergeQueue),
            Err(error) => refusal(error),
        }
    }

    /// A ruleset can forbid a method that the repository's settings allow, so a refused method leads to the next.
    fn merge_by_any_method(&self, pull: &Pull) -> Result<Merge> {
        let settings: Value = self.repository.get("")?.json()?;
        let path = format!("/pulls/{}/merge", pull.number);
        let mut wait = Wait::Refused("the repository allows no merge method".into());
        for (method, _) in METHODS.into_iter().filter(|(_, allowed)| settings[allowed] != false) {
            let request = json!({"sha": pull.head, "merge_method": method});
            let reply = self.repository.send(&Method::PUT, &path, Some(&request))?;
            let is_about_method = reply.status == 405 && reply.complaint().contains("not allowed");
            match reply.ok() {
                Ok(_) => return Ok(Merge::Merged),
                Err(error) => wait = refusal(error)?,
            }
            if !is_about_method {
                break;
            }
        }
        Ok(Merge::Waiting(wait))
    }
}

/// GitHub's no is something to wait out. An outage or a bad token stays an error.
fn refusal(error: Error) -> Result<Wait> {
    match error.code {
        "github-refused" | "github-permission" | "github-not-found" => {
            Ok(Wait::Refused(error.message))
        }
        _ => Err(error),
    }
}

/// Completes "it waits, because …".
impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AutoMergeOff => "`github.auto_merge` is off",
            Self::Draft => "it is a draft",
            Self::JustMadeReady => "it has only just become ready, and CI may be yet to start",
            Self::Ci(ci) => return ci.fmt(f),
            Self::ChangesRequested => "a reviewer has asked for changes, and has not approved yet",
            Self::ReviewRequired => "it needs an approving review",
            Self::InMergeQueue => "it is in the merge queue",
            Self::OutOfDate => "its branch must be up to date with the base",
            Self::Conflicts => "it conflicts with the base",
            Self::Blocked => "a rule of the base branch is not met, such as a required check",
            Self::Refused(words) => words,
        })
    }
}
