//! The project's link to GitHub, as far as it needs no network: what waits to be mirrored, and what was seen there.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Installed, Mode, Project};
use crate::board::{Id, Kind};
use crate::config::{self, Config};
use crate::error::{Error, IoContext, Result};
use crate::{github, markdown, process, text, tree};

const CLOSED_ISSUES: &str = "closed-issues";
const REASON: &str = "reason";

/// Board changes that have not reached GitHub.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Pending {
    pub items: usize,
    /// Why the last try failed, or what it waits for. `None` while the first one is under way.
    pub reason: Option<String>,
}

/// The items of one checkout that wait for the mirror. Each announcement is a file, so nobody needs a lock to add one.
#[derive(Debug, Clone)]
pub struct Outbox {
    pub dir: PathBuf,
}

/// What an outbox held at one moment.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Batch {
    pub ids: BTreeSet<Id>,
    files: BTreeSet<PathBuf>,
}

impl Outbox {
    pub fn add(&self, ids: &[Id]) -> Result<()> {
        let lines: String = ids.iter().map(|id| format!("{id}\n")).collect();
        replace(&self.dir.join(format!("{}.ids", process::token())), lines.as_bytes())
    }

    pub fn peek(&self) -> Batch {
        let files =
            fs::read_dir(&self.dir).into_iter().flatten().flatten().map(|entry| entry.path());
        let files: BTreeSet<_> =
            files.filter(|file| file.extension().is_some_and(|ending| ending == "ids")).collect();
        let lines: String = files.iter().filter_map(|file| fs::read_to_string(file).ok()).collect();
        Batch { ids: lines.lines().filter_map(Id::parse).collect(), files }
    }

    /// Forgets what has been mirrored. What was announced since stays.
    pub fn settle(&self, batch: &Batch) {
        for file in batch.files.iter().chain([&self.dir.join(REASON)]) {
            let _ = fs::remove_file(file);
        }
    }

    /// Leaves word for `status`.
    pub fn explain(&self, reason: &str) {
        let _ = replace(&self.dir.join(REASON), reason.as_bytes());
    }
}

/// Writes one of the mirror's files, whole or not at all.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = |folder: &Path| {
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write(path.parent().unwrap_or(path)).or_cannot("write", path)
}

impl Project {
    /// The mirror's own files. They lie in git's folder, so no commit can bring one along.
    pub fn github_dir(&self) -> Result<PathBuf> {
        Ok(self.state_dir()?.join("github"))
    }

    pub fn outbox(&self) -> Result<Outbox> {
        Ok(Outbox {
            dir: self.github_dir()?.join(text::digest(self.dir.as_os_str().as_encoded_bytes())),
        })
    }

    /// The issues of other repositories (`owner/repo#12`) that this clone has seen closed.
    pub fn closed_issues(&self) -> Vec<String> {
        let file =
            self.github_dir().ok().and_then(|dir| fs::read_to_string(dir.join(CLOSED_ISSUES)).ok());
        file.unwrap_or_default().lines().map(String::from).collect()
    }

    /// Records whether an issue of another repository was closed when it was looked at.
    pub fn record_issue(&self, issue: &str, closed: bool) -> Result<()> {
        let mut known: BTreeSet<String> = self.closed_issues().into_iter().collect();
        let changed = if closed {
            known.insert(issue.to_lowercase())
        } else {
            known.remove(&issue.to_lowercase())
        };
        if !changed {
            return Ok(());
        }
        replace(
            &self.github_dir()?.join(CLOSED_ISSUES),
            Vec::from_iter(known).join("\n").as_bytes(),
        )
    }

    /// Has the mirror catch up with these items, without waiting for it.
    pub fn announce(&self, config: &Config, changed: &[Id]) {
        if config.github.repo.is_none() {
            return;
        }
        let ids: Vec<Id> =
            changed.iter().copied().filter(|id| id.kind() != Kind::Workstream).collect();
        if ids.is_empty() || self.is_on_own_branch() {
            return;
        }
        let Ok(outbox) = self.outbox() else { return };
        // Another program that uses this library must not be started again; the next `pmb mirror` takes its items.
        let pmb = std::env::current_exe()
            .ok()
            .filter(|program| program.file_stem().is_some_and(|name| name == "pmb"));
        let start = |pmb| process::detach(pmb, ["mirror", "--queued"], &self.dir);
        if let Err(error) = outbox.add(&ids).and_then(|()| pmb.map_or(Ok(()), start)) {
            outbox.explain(&error.message);
        }
    }

    /// Whether a milestone's branch is checked out, as in a workspace. There done means only verified,
    /// and the loop announces from the checkout.
    fn is_on_own_branch(&self) -> bool {
        let Ok(Some(repo)) = self.repo() else { return false };
        repo.branch()
            .is_ok_and(|name| name.is_some_and(|name| name.starts_with(&self.branch_prefix())))
    }

    /// What has not reached GitHub yet, from local files alone.
    pub fn mirror_pending(&self) -> Option<Pending> {
        let outbox = self.outbox().ok()?;
        let items = outbox.peek().ids.len();
        if items == 0 || self.config().ok()?.github.repo.is_none() {
            return None;
        }
        Some(Pending { items, reason: fs::read_to_string(outbox.dir.join(REASON)).ok() })
    }

    /// The URL of the remote that the current branch follows.
    pub fn remote_url(&self) -> Result<Option<String>> {
        let Some(repo) = self.repo()? else { return Ok(None) };
        let upstream = repo.upstream(&repo.branch()?.unwrap_or_default())?;
        upstream.map_or(Ok(None), |upstream| repo.remote_url(&upstream.remote))
    }

    /// `github.repo`, or else the repository that the remote's URL names.
    pub fn github_repository(&self, config: &Config) -> Result<String> {
        let mut name = config.github.repo.clone();
        if name.is_none()
            && let Some(url) = self.remote_url()?
        {
            name = github::remote_repository(&url, config);
        }
        name.ok_or_else(|| {
            Error::input("no-github-repo", "no remote of this project names a repository on GitHub").hint(
                "add one, or set `github: {repo: owner/name}` in .pm/config.yaml; Enterprise also needs GITHUB_API_URL",
            )
        })
    }
}

/// Turns the mirror on.
pub fn install(project: &Project, installed: &mut Installed) -> Result<()> {
    let config = project.config()?;
    let name = project.github_repository(&config)?;
    if config.github.repo.is_none() {
        project.transact("pmb init --github", Mode::Apply, |editor| {
            let source = editor.draft.tree().text(config::FILE)?.unwrap_or_default();
            editor.draft.files().write(config::FILE, with_repository(&source, &name)?);
            Ok(())
        })?;
        let path = tree::shown(config::FILE);
        installed.changed.retain(|changed| *changed != path);
        installed.changed.push(path);
    }
    installed.notes.push(format!(
        "The mirror is on. The title and text of every open milestone, task and note, with its questions and evidence, \
         will be visible to all who can read the issues of {name}, even before you commit it.\n\
         `pmb mirror --dry-run` shows what would be sent, and `pmb mirror` sends it."
    ));
    Ok(())
}

/// A configuration with `github.repo` added and every other byte kept.
fn with_repository(source: &str, name: &str) -> Result<String> {
    let key =
        markdown::lines(source, 0).find(|line| text::without_bom(line.text).starts_with("github:"));
    let attempts = match key {
        None => vec![markdown::append_block(source, &format!("github:\n  repo: {name}"))],
        Some(key) => {
            let insert = |at, added: String| {
                markdown::splice(
                    source,
                    [markdown::Splice::insert(at, markdown::with_newlines_of(source, &added))],
                )
            };
            let inline = key
                .text
                .find('{')
                .map(|brace| insert(key.start + brace + 1, format!("repo: {name}, ")));
            let below = (1..=8).map(|indent| {
                insert(key.end(), format!("\n{}repo: {name}", " ".repeat(indent % 8 + 1)))
            });
            inline.into_iter().chain(below).collect()
        }
    };
    let mut wanted = Config::parse(source)?;
    wanted.github.repo = Some(name.to_owned());
    attempts
        .into_iter()
        .find(|attempt| Config::parse(attempt).is_ok_and(|config| config == wanted))
        .ok_or_else(|| {
            Error::input(
                "bad-config",
                "pmb cannot add `github.repo` to .pm/config.yaml as that is written",
            )
            .hint(format!("add `github: {{repo: {name}}}` by hand"))
        })
}

#[cfg(test)]
mod tests {
    use super::with_repository;

    #[test]
    fn the_repository_joins_what_the_configuration_has() {
        for (source, wanted) in [
            ("jobs: 2\r\n", "jobs: 2\r\n\r\ngithub:\r\n  repo: o/r\r\n"),
            ("github: {auto_merge: true}\n", "github: {repo: o/r, auto_merge: true}\n"),
            (
                "github: # ours\n    auto_merge: true\n",
                "github: # ours\n    repo: o/r\n    auto_merge: true\n",
            ),
        ] {
            assert_eq!(with_repository(source, "o/r").unwrap(), wanted);
        }
    }
}
