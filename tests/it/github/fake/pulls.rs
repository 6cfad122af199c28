//! How the fake opens and merges pull requests. The words of its refusals are GitHub's, as its users report them.

use serde_json::{Value, json};

use super::{REPO, Repo, Response, World, text};

/// The settings of the repository and of its base branch.
#[derive(Default)]
pub struct Rules {
    pub review_required: bool,
    pub merge_queue: bool,
    /// Whether branches must be up to date, and the base has moved.
    pub behind: bool,
    /// Whether a required check has not reported.
    pub check_expected: bool,
    /// Whether the token is an administrator's, who may merge past the rules above.
    pub bypass: bool,
    /// The merge methods that a ruleset forbids. The repository's settings do not show them.
    pub forbidden_methods: Vec<&'static str>,
    /// Whether the token is a workflow's, in a repository that does not let those open pull requests.
    pub no_pulls_from_actions: bool,
    /// Whether the token lacks "Contents: write".
    pub contents_read_only: bool,
}

impl Rules {
    fn lacks_review(&self, repo: &Repo, number: u64) -> bool {
        let mut reviews = repo.lists.get(&format!("pulls/{number}/reviews")).into_iter().flatten();
        self.review_required && !reviews.any(|review| review["state"] == "APPROVED")
    }

    pub(super) fn mergeable_state(&self, repo: &Repo, number: u64) -> &'static str {
        if self.behind {
            "behind"
        } else if self.check_expected || self.lacks_review(repo, number) {
            "blocked"
        } else {
            "clean"
        }
    }

    fn refusal(&self, repo: &Repo, number: u64, method: &str) -> Option<&'static str> {
        Some(if self.forbidden_methods.contains(&method) {
            match method {
                "squash" => "Squash merges are not allowed on this repository.",
                "merge" => "Merge commits are not allowed on this repository.",
                _ => "Rebase merges are not allowed on this repository.",
            }
        } else if self.bypass {
            return None;
        } else if self.lacks_review(repo, number) {
            "At least 1 approving review is required by reviewers with write access."
        } else if self.merge_queue {
            "Repository rule violations found\n\nChanges must be made through the merge queue"
        } else if self.behind || self.check_expected {
            "Required status check \"test\" is expected."
        } else {
            return None;
        })
    }
}

impl World {
    pub(super) fn refuses_to_open(&self, new: &Value, can_push: bool) -> Option<Response> {
        let is_from_fork = text(&new["head"]).contains(':');
        let (status, words) = if self.rules.no_pulls_from_actions {
            (403, "GitHub Actions is not permitted to create or approve pull requests.")
        } else if new["head"] == new["base"] || !(can_push || is_from_fork) {
            (422, "Validation Failed: head invalid")
        } else if self.no_drafts && new["draft"] == true {
            (422, "Draft pull requests are not supported in this repository.")
        } else if text(&new["head"]).starts_with("a-company:")
            && new["maintainer_can_modify"] != false
        {
            (422, "fork_collab Fork collab can't be granted by someone without permission")
        } else {
            return None;
        };
        Some(Response::error(status, words))
    }

    /// The `head` of a new pull request.
    pub(super) fn head(&self, new: &Value) -> Value {
        let (owner, branch) =
            text(&new["head"]).split_once(':').unwrap_or(("octocat", text(&new["head"])));
        let repo = new["head_repo"].as_str().map_or(format!("{owner}/board"), String::from);
        let sha = self.head_of.as_ref().and_then(|head_of| head_of(branch));
        json!({"ref": branch, "label": format!("{owner}:{branch}"), "repo": {"full_name": repo},
               "sha": sha.unwrap_or("abc123".into())})
    }

    pub(super) fn merge(&self, repo: &mut Repo, number: u64, request: &Value) -> Response {
        let (pull, method) = (repo.issues[&number].clone(), text(&request["merge_method"]));
        if self.rules.contents_read_only {
            return Response::error(403, "Resource not accessible by personal access token");
        }
        if pull["draft"] == true
            || (request["sha"].is_string() && request["sha"] != pull["head"]["sha"])
        {
            return Response::error(409, "Head branch was modified, or it is a draft");
        }
        if let Some(words) = self.rules.refusal(repo, number, method) {
            return Response::error(405, words);
        }
        let commit = self.merger.as_ref().map(|merge| merge(text(&pull["head"]["ref"]), method));
        let closed = text(&pull["body"])
            .lines()
            .filter_map(|line| line.strip_prefix("Closes #")?.parse().ok());
        for number in closed.chain([number]) {
            self.edit(repo, number, &json!({"state": "closed", "state_reason": "completed"}), true);
        }
        let pull = repo.issues.get_mut(&number).unwrap();
        pull["merged_by_method"] = method.into();
        (pull["merged_at"], pull["merge_commit_sha"]) =
            (pull["updated_at"].clone(), commit.unwrap_or("def456".into()).into());
        Response::ok(json!({"merged": true}))
    }

    /// Its errors have status 200.
    pub(super) fn graphql(&mut self, request: &Value) -> Response {
        let error = |kind: &str, message: &str| {
            Response::ok(json!({"data": null, "errors": [{"type": kind, "message": message}]}))
        };
        let (query, variables) = (text(&request["query"]), &request["variables"]);
        let number: u64 = text(&variables["id"]).parse().unwrap();
        let repo = self.repos.get_mut(REPO).unwrap();
        let decision = self.rules.lacks_review(repo, number).then_some("REVIEW_REQUIRED");
        let pull = repo.issues.get_mut(&number).unwrap();
        let data = if query.starts_with("query") {
            json!({"node": {"reviewDecision": decision, "isMergeQueueEnabled": self.rules.merge_queue,
                            "isInMergeQueue": pull["queued"] == true}})
        } else if self.rules.contents_read_only {
            return error("FORBIDDEN", "Resource not accessible by personal access token");
        } else if query.contains("enqueuePullRequest") {
            if pull["queued"] == true || variables["head"] != pull["head"]["sha"] {
                return error("UNPROCESSABLE", "it is queued already, or its head has moved");
            }
            pull["queued"] = true.into();
            json!({"enqueuePullRequest": {"mergeQueueEntry": {"id": "entry"}}})
        } else if query.contains("convertPullRequestToDraft") {
            if self.no_drafts {
                return error("UNPROCESSABLE", "no drafts here");
            }
            pull["draft"] = true.into();
            json!({"convertPullRequestToDraft": {"pullRequest": {"isDraft": true}}})
        } else {
            pull["draft"] = false.into();
            json!({"markPullRequestReadyForReview": {"pullRequest": {"isDraft": false}}})
        };
        Response::ok(json!({"data": data}))
    }
}
