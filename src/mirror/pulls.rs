//! The one pull request of a milestone branch.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::board::Id;
use crate::config::Config;
use crate::error::{Error, Exit, Result};
use crate::github::{Method, Repository, encode};
use crate::markdown;
use crate::project::Project;

const ROOT_MARK: &str = "root";

/// The pull requests of the project's repository.
pub struct Pulls {
    pub(super) repository: Repository,
    project: Project,
    config: Config,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub draft: bool,
    /// The commit at its head.
    pub head: String,
    /// The commit that brought it into the base, by whichever method.
    pub merge_commit: Option<String>,
    /// As in [`PullDraft::root`], if its body still says.
    pub root: Option<String>,
}

/// What a pull request should say. Its title and body are board text, and are made inert.
#[derive(Debug, Clone)]
pub struct PullDraft {
    pub branch: String,
    /// The branch's first commit, which tells it from an earlier branch of the same name.
    pub root: String,
    pub base: String,
    pub title: String,
    pub body: String,
    /// The items whose issues its merge closes.
    pub closes: Vec<Id>,
    pub ready: bool,
}

/// A pull request as the API gives it.
#[derive(Deserialize)]
struct Listed {
    number: u64,
    #[serde(default)]
    node_id: String,
    html_url: String,
    state: String,
    #[serde(default)]
    draft: bool,
    title: String,
    body: Option<String>,
    head: End,
    merged_at: Option<String>,
    merge_commit_sha: Option<String>,
}

#[derive(Deserialize)]
struct End {
    #[serde(rename = "ref")]
    branch: String,
    sha: String,
}

impl From<Listed> for Pull {
    fn from(listed: Listed) -> Self {
        let state = match (listed.state.as_str(), &listed.merged_at) {
            (_, Some(_)) => PullState::Merged,
            ("open", _) => PullState::Open,
            _ => PullState::Closed,
        };
        let root =
            listed.body.and_then(|body| markdown::marks(&body, ROOT_MARK).pop().map(String::from));
        // Until the merge, GitHub puts the commit of a trial merge there.
        let merge_commit = listed.merge_commit_sha.filter(|_| state == PullState::Merged);
        Self {
            number: listed.number,
            url: listed.html_url,
            state,
            draft: listed.draft,
            head: listed.head.sha,
            merge_commit,
            root,
        }
    }
}

impl Pulls {
    /// Finds the repository and the token, without asking GitHub anything yet.
    pub fn open(project: &Project, config: &Config) -> Result<Self> {
        let name = project.github_repository(config)?;
        let client = super::connect(project, config, "the permission \"Pull requests: write\"")?;
        Ok(Self {
            repository: Repository::new(client, &name),
            project: project.clone(),
            config: config.clone(),
        })
    }

    /// The branch's open pull request, or else its newest.
    pub fn find(&self, branch: &str) -> Result<Option<Pull>> {
        Ok(self.newest(branch)?.map(Pull::from))
    }

    fn newest(&self, branch: &str) -> Result<Option<Listed>> {
        let owner = self.repository.name.split('/').next().unwrap_or_default();
        let listed: Vec<Listed> =
            self.repository.all(&format!("/pulls?state=all&head={owner}:{}", encode(branch)))?;
        let of_branch = listed.into_iter().filter(|pull| pull.head.branch == branch);
        Ok(of_branch.max_by_key(|pull| (pull.state == "open", pull.number)))
    }

    fn still_open(&self, branch: &str) -> Result<Option<Listed>> {
        Ok(self.newest(branch)?.filter(|pull| pull.state == "open"))
    }

    /// Makes the branch's open pull request say this, and opens one if there is none.
    pub fn publish(&self, draft: &PullDraft) -> Result<Pull> {
        let client = &self.repository.client;
        let title = super::outgoing_title(&client.scrub(&draft.title));
        let body =
            super::outgoing(&client.scrub(&draft.body)) + &self.closing_lines(&draft.closes)?;
        let body = markdown::with_mark(&body, ROOT_MARK, &draft.root);
        let mut pull = match self.still_open(&draft.branch)? {
            Some(pull) => pull,
            None => self.create(draft, &title, &body)?,
        };
        let differs = pull.title != title
            || pull.body.as_deref().unwrap_or_default().replace("\r\n", "\n").trim() != body.trim();
        if differs {
            let change = json!({"title": title, "body": body});
            pull = self.repository.patch(&format!("/pulls/{}", pull.number), &change)?.json()?;
        }
        // Where drafts are refused, asking for one again each time would be a write for nothing.
        if pull.draft == draft.ready && (draft.ready || differs) {
            pull.draft = self.set_draft(&pull, !draft.ready)?;
        }
        Ok(pull.into())
    }

    fn closing_lines(&self, items: &[Id]) -> Result<String> {
        if self.config.github.repo.is_none() || items.is_empty() {
            return Ok(String::new());
        }
        let numbers = super::Mirror::open(&self.project, &self.config, |_| {})?.numbers(items)?;
        Ok(numbers
            .values()
            .fold("\n".to_owned(), |lines, number| lines + &format!("\nCloses #{number}")))
    }

    fn create(&self, draft: &PullDraft, title: &str, body: &str) -> Result<Listed> {
        let post = |as_draft: bool| {
            let new = json!({"title": title, "body": body, "head": draft.branch, "base": draft.base, "draft": as_draft});
            self.repository.post("/pulls", &new)
        };
        let reply = post(!draft.ready).and_then(|reply| {
            if reply.status == 422 && reply.complaint().to_lowercase().contains("draft") {
                post(false)
            } else {
                Ok(reply)
            }
        });
        reply.and_then(|reply| reply.json()).or_else(|error| {
            if !matches!(error.code, "github-down" | "github-refused") {
                return Err(error);
            }
            // The request may have worked all the same, or another clone was first.
            self.repository.client.back_off(1)?;
            self.still_open(&draft.branch)?.ok_or(error)
        })
    }

    /// Gives whether it is a draft now. GitHub changes that only through GraphQL; a server without it may take a PATCH.
    fn set_draft(&self, pull: &Listed, draft: bool) -> Result<bool> {
        let client = &self.repository.client;
        let mutation =
            if draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let query = format!(
            "mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ pullRequest {{ isDraft }} }} }}"
        );
        let url = format!("{}/graphql", client.access.api.trim_end_matches("/v3"));
        let reply = client.send(
            &Method::POST,
            &url,
            Some(&json!({"query": query, "variables": {"id": pull.node_id}})),
        )?;
        let now = if reply.is_missing() {
            self.repository
                .patch(&format!("/pulls/{}", pull.number), &json!({"draft": draft}))?
                .body["draft"]
                .as_bool()
        } else {
            reply.body["data"][mutation]["pullRequest"]["isDraft"].as_bool()
        };
        Ok(now.unwrap_or(pull.draft))
    }

    /// Merges it if its head is still the one that was seen, by the first method that the repository allows.
    pub fn merge(&self, pull: &Pull) -> Result<()> {
        let settings: Value = self.repository.get("")?.json()?;
        let methods = [
            ("squash", "allow_squash_merge"),
            ("merge", "allow_merge_commit"),
            ("rebase", "allow_rebase_merge"),
        ];
        let method = methods
            .into_iter()
            .find(|(_, key)| settings[key] != false)
            .map_or("merge", |(method, _)| method);
        let request = json!({"sha": pull.head, "merge_method": method});
        let reply = self.repository.send(
            &Method::PUT,
            &format!("/pulls/{}/merge", pull.number),
            Some(&request),
        )?;
        reply.ok().map(drop).map_err(|error| match error.exit {
            Exit::No => Error::person("merge-refused", error.message)
                .hint(format!("merge it yourself: {}", pull.url)),
            _ => error,
        })
    }
}
