//! The one pull request of a milestone branch.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::board::Id;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::github::{self, Client, Method, Repository, encode};
use crate::markdown;
use crate::project::Project;

const ROOT_MARK: &str = "root";

/// The pull requests of the project's repository.
pub struct Pulls {
    pub(super) repository: Repository,
    project: Project,
    pub(super) config: Config,
    /// `owner/name` of the repository that holds the branches, if it is another.
    pub(super) fork: Option<String>,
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
    /// Whether the call that gave this value made it ready. Its checks are then those of a draft.
    #[serde(skip)]
    pub just_made_ready: bool,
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
    /// `None` once a fork is deleted.
    repo: Option<Named>,
}

#[derive(Deserialize)]
struct Named {
    full_name: String,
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
            just_made_ready: false,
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
        Ok(Self::through(project, config, client, &name))
    }

    pub fn through(project: &Project, config: &Config, client: Client, repository: &str) -> Self {
        Self {
            repository: Repository::new(client, repository),
            project: project.clone(),
            config: config.clone(),
            fork: None,
        }
    }

    /// Says which URL the branches are pushed to. If that is a fork, pull requests come from there.
    pub fn pushed_to(self, url: &str) -> Result<Self> {
        let named = github::remote_repository(url, &self.config);
        let Some(named) = named.filter(|name| !name.eq_ignore_ascii_case(&self.repository.name))
        else {
            return Ok(self);
        };
        // After a rename or a transfer, two names can mean one repository.
        let client = &self.repository.client;
        let current_name = |name: &str| -> Result<String> {
            let url = format!("{}/repos/{name}", client.access.api);
            Ok(client.send(&Method::GET, &url, None)?.json::<Named>()?.full_name)
        };
        let (fork, parent) = (current_name(&named)?, current_name(&self.repository.name)?);
        Ok(Self { fork: (fork != parent).then_some(fork), ..self })
    }

    /// Finds out whether the token may open pull requests, and opens none: it asks for one from `base`
    /// into itself, which GitHub calls invalid only after it has checked the token.
    pub fn check_access(&self, base: &str) -> Result<()> {
        let reply = self.repository.post("/pulls", &json!({"head": base, "base": base}))?;
        if reply.status == 422 { Ok(()) } else { reply.ok().map(drop) }
    }

    /// The branch's open pull request, or else its newest.
    pub fn find(&self, branch: &str) -> Result<Option<Pull>> {
        Ok(self.newest(branch)?.map(Pull::from))
    }

    fn newest(&self, branch: &str) -> Result<Option<Listed>> {
        let owner = owner(self.fork.as_ref().unwrap_or(&self.repository.name));
        let listed: Vec<Listed> =
            self.repository.all(&format!("/pulls?state=all&head={owner}:{}", encode(branch)))?;
        // One organisation can own both a repository and its fork.
        let is_elsewhere = |head: &End| {
            self.fork
                .as_ref()
                .zip(head.repo.as_ref())
                .is_some_and(|(fork, it)| it.full_name != *fork)
        };
        let of_branch = listed
            .into_iter()
            .filter(|pull| pull.head.branch == branch && !is_elsewhere(&pull.head));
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
        let found = self.still_open(&draft.branch)?;
        let was_ready = found.as_ref().is_some_and(|pull| !pull.draft);
        let mut pull = match found {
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
        Ok(Pull { just_made_ready: !was_ready && !pull.draft, ..pull.into() })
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
        let mut new = json!({"title": title, "body": body, "head": draft.branch, "base": draft.base, "draft": !draft.ready});
        if let Some(fork) = &self.fork {
            new["head"] = format!("{}:{}", owner(fork), draft.branch).into();
            if owner(fork).eq_ignore_ascii_case(owner(&self.repository.name)) {
                new["head_repo"] = fork.as_str().into();
            }
        }
        // Not every repository has drafts, and not every fork can let maintainers push to it.
        let mut extras = vec![("draft", "draft"), ("fork_collab", "maintainer_can_modify")];
        let reply = loop {
            let reply = self.repository.post("/pulls", &new);
            let complaint = match &reply {
                Ok(reply) if reply.status == 422 => reply.complaint().to_lowercase(),
                _ => break reply,
            };
            let Some(refused) = extras.iter().position(|(word, _)| complaint.contains(word)) else {
                break reply;
            };
            new[extras.remove(refused).1] = false.into();
        };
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
        let (mutation, purpose) = if draft {
            ("convertPullRequestToDraft", format!("make {} a draft", pull.html_url))
        } else {
            ("markPullRequestReadyForReview", format!("mark {} ready for review", pull.html_url))
        };
        let query = format!(
            "mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ pullRequest {{ isDraft }} }} }}"
        );
        let now =
            match self.repository.client.graphql(&purpose, &query, &json!({"id": pull.node_id})) {
                Ok(Some(data)) => data[mutation]["pullRequest"]["isDraft"].as_bool(),
                Ok(None) => {
                    let path = format!("/pulls/{}", pull.number);
                    let changed: Value =
                        self.repository.patch(&path, &json!({"draft": draft}))?.json()?;
                    changed["draft"].as_bool()
                }
                // Where there are no drafts, the work goes on in a pull request that is ready.
                Err(error) if draft && error.code == "github-refused" => None,
                Err(error) => return Err(error),
            };
        if !draft && now != Some(false) {
            return Err(Error::busy("github-reply", format!("GitHub did not {purpose}"))
                .hint("do it there, or run the same command again"));
        }
        Ok(now.unwrap_or(pull.draft))
    }
}

fn owner(repository: &str) -> &str {
    repository.split('/').next().unwrap_or_default()
}
