//! What GitHub shows, as last seen. It is only a cache: without it, one reading of the issue list gives the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::labels::{self, State};
use super::stamp::Stamp;
use crate::error::Result;
use crate::github::{Author, Issue, Repository};
use crate::project::{Project, github::replace};
use crate::{process, text};

/// An issue may join the list late, so each reading starts this long before the last one ended.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);

/// An issue that has a marker or one of pmb's labels.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Known {
    pub number: u64,
    pub id: u64,
    pub title: String,
    /// The digest of the text within its stamp.
    pub text: String,
    pub open: bool,
    pub reason: Option<String>,
    pub labels: Vec<String>,
    pub comments: usize,
    /// Only if someone with write access wrote it.
    pub stamp: Option<Stamp>,
    /// Whether the list has ever had it, so that a change to it would show there.
    pub listed: bool,
    /// An adopted issue has no stamp, since its body is its author's. This is what this clone last did to it.
    pub adopted: Option<(State, Vec<String>)>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    #[serde(skip)]
    file: PathBuf,
    /// As in [`Stamp::board`].
    #[serde(skip)]
    pub board: String,
    pub clone: String,
    pub issues: BTreeMap<u64, Known>,
    /// The highest number seen, of any issue or pull request.
    highest: u64,
    read_until: Option<Timestamp>,
    /// Those whose markers count.
    pub writers: BTreeSet<String>,
    /// Issues whose markers do not.
    forged: BTreeSet<u64>,
    /// Issues that were deleted or transferred.
    pub gone: BTreeSet<u64>,
    /// pmb's labels that the repository has, in lower case.
    pub labels: BTreeSet<String>,
    /// Tasks' issues that are yet to be made sub-issues.
    pub unlinked: BTreeSet<u64>,
    /// Whether writes may have happened of which this knows nothing.
    pub in_doubt: bool,
}

impl Known {
    pub fn said(&self) -> &[String] {
        let local = || self.adopted.as_ref().map_or(&[][..], |(_, said)| said);
        self.stamp.as_ref().map_or_else(local, |stamp| &stamp.said)
    }

    /// Whether it has ever been some item's issue.
    pub fn is_mirrored(&self) -> bool {
        self.stamp.is_some()
            || self.labels.iter().any(|label| label.eq_ignore_ascii_case(labels::NOTE))
    }
}

impl Ledger {
    pub fn load(project: &Project, repository: &Repository) -> Result<Self> {
        let address =
            format!("{} {}", repository.client.access.api, repository.name.to_lowercase());
        let file = project.github_dir()?.join(format!("issues-{}.json", text::digest(address)));
        let kept = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let board = Some(project.prefix())
            .filter(|prefix| !prefix.is_empty())
            .map(text::digest)
            .unwrap_or_default();
        Ok(Self {
            file,
            board,
            ..kept.unwrap_or_else(|| Self { clone: process::token(), ..Self::default() })
        })
    }

    pub fn save(&self) -> Result<()> {
        replace(&self.file, &serde_json::to_vec(self).unwrap_or_default())
    }

    /// Reads what changed since the last reading, the latest first. With nothing new, that is one request.
    pub fn refresh(&mut self, repository: &Repository) -> Result<()> {
        let (before, mut latest) = (self.read_until, self.read_until);
        let since = before
            .and_then(|time| time.checked_sub(OVERLAP).ok())
            .map(|time| format!("&since={time}"));
        let path =
            format!("/issues?state=all&sort=updated&direction=desc{}", since.unwrap_or_default());
        repository.pages(&path, |page: Vec<Issue>| {
            let mut has_news = page.last().map(|issue| issue.updated_at) > before;
            for issue in &page {
                let old = self.issues.get(&issue.number).cloned();
                self.learn(repository, issue)?;
                self.issues
                    .get_mut(&issue.number)
                    .into_iter()
                    .for_each(|known| known.listed = true);
                has_news |= old.as_ref() != self.issues.get(&issue.number);
                latest = latest.max(Some(issue.updated_at));
            }
            Ok(has_news)
        })?;
        self.read_until = latest;
        Ok(())
    }

    /// Looks for issues that are too new for the list.
    pub fn probe(&mut self, repository: &Repository, thorough: bool) -> Result<()> {
        repository
            .issues_after(self.highest, thorough)?
            .iter()
            .try_for_each(|issue| self.learn(repository, issue))
    }

    /// Reads one issue afresh. `None` if it is gone.
    pub fn fetch(&mut self, repository: &Repository, number: u64) -> Result<Option<Known>> {
        match repository.issue(number)?.filter(|issue| !issue.is_pull_request()) {
            Some(issue) => {
                self.issues.entry(number).or_default();
                self.learn(repository, &issue)?;
            }
            None => self.forget(number),
        }
        Ok(self.issues.get(&number).cloned())
    }

    pub fn forget(&mut self, number: u64) {
        self.issues.remove(&number);
        self.gone.insert(number);
    }

    /// Anyone may write a marker, so it counts only from an app of the repository or someone with write access.
    pub fn trusts(&mut self, repository: &Repository, author: &Author) -> Result<bool> {
        let trusted = self.writers.contains(author.login())
            || author.is_bot()
            || repository.can_write(author)?;
        self.writers.extend(trusted.then(|| author.login().to_owned()));
        Ok(trusted)
    }

    /// The stamp of an issue that pmb made, for whichever board.
    pub fn stamp_of(
        &mut self,
        repository: &Repository,
        issue: &Issue,
    ) -> Result<Option<(Stamp, String)>> {
        let body = issue.text();
        let Some((stamp, text)) =
            Stamp::read(&body).filter(|_| !self.forged.contains(&issue.number))
        else {
            return Ok(None);
        };
        if !self.trusts(repository, &issue.author)? {
            self.forged.insert(issue.number);
            return Ok(None);
        }
        Ok(Some((stamp, text::digest(text))))
    }

    pub fn learn(&mut self, repository: &Repository, issue: &Issue) -> Result<()> {
        self.highest = self.highest.max(issue.number);
        if issue.is_pull_request() {
            return Ok(());
        }
        let (stamp, text) = self.stamp_of(repository, issue)?.unzip();
        let (names, old) = (issue.labels(), self.issues.remove(&issue.number));
        self.labels.extend(
            names.iter().filter(|name| labels::is_ours(name)).map(|name| name.to_lowercase()),
        );
        let is_ours = match &stamp {
            Some(stamp) => stamp.board == self.board,
            None => old.is_some() || names.iter().any(|name| labels::is_ours(name)),
        };
        if !is_ours {
            return Ok(());
        }
        if old.is_none() && self.in_doubt && stamp.is_some() && issue.parent_issue_url.is_none() {
            self.unlinked.insert(issue.number);
        }
        let old = old.unwrap_or_default();
        let known = Known {
            number: issue.number,
            id: issue.id,
            title: issue.title.clone(),
            text: text.unwrap_or_default(),
            open: issue.is_open(),
            reason: issue.state_reason.clone(),
            labels: names,
            comments: issue.comments,
            // An edit that takes the marker away is undone like any other.
            stamp: stamp.or(old.stamp),
            ..old
        };
        self.issues.insert(issue.number, known);
        Ok(())
    }
}
