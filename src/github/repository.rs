//! One repository's part of the API.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, OnceLock, PoisonError};

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Client, Method, Reply};
use crate::error::Result;

pub struct Repository {
    pub client: Client,
    /// `owner/name`
    pub name: String,
    /// Where it is now, if it was renamed.
    moved: OnceLock<String>,
    writers: Mutex<HashMap<String, bool>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct User {
    login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// Who wrote an issue, a comment or a review.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Author {
    user: Option<User>,
    author_association: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
struct Label {
    name: String,
}

/// An issue, or a pull request, since GitHub lists those among them.
#[derive(Debug, Clone, Deserialize)]
pub struct Issue {
    pub id: u64,
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    state: String,
    pub state_reason: Option<String>,
    #[serde(default)]
    labels: Vec<Label>,
    #[serde(default)]
    pub comments: usize,
    #[serde(default)]
    pub html_url: String,
    #[serde(default)]
    pub updated_at: Timestamp,
    pub parent_issue_url: Option<String>,
    pull_request: Option<IgnoredAny>,
    #[serde(flatten)]
    pub author: Author,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Comment {
    pub id: u64,
    pub body: Option<String>,
    #[serde(flatten)]
    pub author: Author,
}

impl Author {
    /// `ghost` is GitHub's own name for a deleted account.
    pub fn login(&self) -> &str {
        self.user.as_ref().map_or("ghost", |user| &user.login)
    }

    /// Whether they belong to the repository or its organisation, with whichever rights.
    pub fn is_member(&self) -> bool {
        matches!(self.author_association.as_deref(), Some("OWNER" | "MEMBER" | "COLLABORATOR"))
    }

    /// Whether it is an app, such as GitHub Actions.
    pub fn is_bot(&self) -> bool {
        self.user.as_ref().is_some_and(|user| user.kind.as_deref() == Some("Bot"))
    }
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some()
    }

    pub fn labels(&self) -> Vec<String> {
        self.labels.iter().map(|label| label.name.clone()).collect()
    }

    pub fn has_label(&self, name: &str) -> bool {
        self.labels.iter().any(|label| label.name.eq_ignore_ascii_case(name))
    }

    /// Its body, with the line ends that an edit in a browser changes put back.
    pub fn text(&self) -> String {
        self.body.as_deref().unwrap_or_default().replace("\r\n", "\n")
    }
}

impl Repository {
    pub fn new(client: Client, name: &str) -> Self {
        Self { client, name: name.to_owned(), moved: OnceLock::new(), writers: Mutex::default() }
    }

    fn root(&self) -> String {
        self.moved
            .get()
            .cloned()
            .unwrap_or_else(|| format!("{}/repos/{}", self.client.access.api, self.name))
    }

    /// Asks for a path such as `/issues/12`. A renamed repository is followed; an issue that was transferred out is gone.
    pub fn send(&self, method: &Method, path: &str, body: Option<&Value>) -> Result<Reply> {
        let mut reply = self.client.send_here(method, &(self.root() + path), body)?;
        let Some(location) = reply.redirect() else { return Ok(reply) };
        let location = self.client.within(location)?;
        if !path.starts_with("/issues/") {
            return self.client.send(method, &location, body);
        }
        if self.moved.get().is_none()
            && let Some(root) = self.client.send_here(&Method::GET, &self.root(), None)?.redirect()
        {
            let _ = self.moved.set(self.client.within(root)?);
            return self.send(method, path, body);
        }
        reply.status = 410;
        Ok(reply)
    }

    pub fn get(&self, path: &str) -> Result<Reply> {
        self.send(&Method::GET, path, None)
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Reply> {
        self.send(&Method::POST, path, Some(body))
    }

    pub fn patch(&self, path: &str, body: &Value) -> Result<Reply> {
        self.send(&Method::PATCH, path, Some(body))
    }

    /// A text file, such as a job's log, which GitHub keeps on another host.
    pub fn download(&self, path: &str) -> Result<String> {
        let mut reply = self.client.send_here(&Method::GET, &(self.root() + path), None)?;
        if reply.status == 301
            && let Some(renamed) = reply.redirect()
        {
            reply = self.client.send_here(&Method::GET, renamed, None)?;
        }
        self.client.download(reply)
    }

    /// Gives each page to `more`, until that says no. The server names the next page.
    pub fn pages<T: DeserializeOwned>(
        &self,
        path: &str,
        mut more: impl FnMut(T) -> Result<bool>,
    ) -> Result<()> {
        let mut reply =
            self.get(&format!("{path}{}per_page=100", if path.contains('?') { '&' } else { '?' }))?;
        let mut visited = HashSet::new();
        loop {
            let next = reply.next_page().filter(|next| visited.insert(next.clone()));
            let (true, Some(next)) = (more(reply.json()?)?, next) else { return Ok(()) };
            reply = self.client.send(&Method::GET, &next, None)?;
        }
    }

    pub fn all<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.pages(path, |page: Vec<T>| {
            all.extend(page);
            Ok(true)
        })?;
        Ok(all)
    }

    /// `None` if it was deleted or transferred.
    pub fn issue(&self, number: u64) -> Result<Option<Issue>> {
        Some(self.get(&format!("/issues/{number}"))?)
            .filter(|reply| !reply.is_missing())
            .map(Reply::json)
            .transpose()
    }

    /// The issues after a number, asked for one by one, since the list can lag. A `thorough` search looks past
    /// a few missing numbers, which discussions take.
    pub fn issues_after(&self, highest: u64, thorough: bool) -> Result<Vec<Issue>> {
        let (mut found, mut number, mut missing) = (Vec::new(), highest, 0);
        while missing < if thorough { 3 } else { 1 } {
            number += 1;
            let issue = self.issue(number)?.filter(|issue| issue.number == number);
            missing = if issue.is_some() { 0 } else { missing + 1 };
            found.extend(issue);
        }
        Ok(found)
    }

    pub fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.all(&format!("/issues/{number}/comments"))
    }

    /// Whether someone has write access. Being a member or a collaborator does not say so.
    pub fn can_write(&self, author: &Author) -> Result<bool> {
        if author.author_association.as_deref() == Some("OWNER") {
            return Ok(true);
        }
        let mut writers = self.writers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = writers.get(author.login()) {
            return Ok(*known);
        }
        let reply = self.get(&format!("/collaborators/{}/permission", encode(author.login())))?;
        let can = !reply.is_missing()
            && matches!(
                reply.ok()?.body["permission"].as_str(),
                Some("admin" | "maintain" | "write")
            );
        writers.insert(author.login().to_owned(), can);
        Ok(can)
    }
}

/// Text as part of a URL. Slashes stay.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
    utf8_percent_encode(text, RESERVED).to_string()
}
