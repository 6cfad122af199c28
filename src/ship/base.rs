//! The base: the branch that milestones ship to.

use std::time::Duration;

use super::target::Target;
use super::{Checkout, outgoing};
use crate::board::Id;
use crate::config::{Config, ShipMode};
use crate::error::{Error, Result};
use crate::git::{self, CommitId, Repo, Upstream};
use crate::project::Project;
use crate::verify::secrets::redact;

const NETWORK_DEADLINE: Duration = Duration::from_secs(15 * 60);

pub struct Base<'a> {
    pub project: &'a Project,
    pub repo: &'a Repo,
    pub checkout: Checkout<'a>,
    /// `None` when nothing leaves the machine.
    pub upstream: Option<Upstream>,
    /// The remote that is pushed to: the upstream's, but for a pull request from a fork.
    pub remote: Option<String>,
    /// How commits reach it. It is never `Hold`, which only says when.
    pub mode: ShipMode,
    /// Whether a finished milestone waits on its branch for `pmb ship`.
    pub holds: bool,
}

/// What came of putting a commit on the base.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Advanced {
    Done,
    /// Somebody else was first; bring their work in and try again.
    Moved,
    /// With git's words.
    Refused(String),
}

/// One ref of a push. It is created, fast-forwarded or deleted, and only from the commit that is `expected` there.
pub(super) struct Fenced<'a> {
    pub branch: &'a str,
    pub expected: Option<CommitId>,
    pub new: Option<CommitId>,
}

impl<'a> Base<'a> {
    /// The checked-out branch, and where it pushes to. `mode` wins over the configuration's.
    pub fn open(project: &'a Project, config: &Config, mode: Option<ShipMode>) -> Result<Self> {
        let asked = mode.unwrap_or(config.ship);
        let holds = asked == ShipMode::Hold;
        let mode = if holds { ShipMode::Push } else { asked };
        let repo = project.require_repo()?;
        let branch = repo.branch()?.ok_or_else(|| {
            Error::input("no-base", "no branch is checked out")
                .hint("check out the branch that the work should ship to")
        })?;
        if repo.head()?.is_none() {
            return Err(Error::input("no-base", format!("{branch} has no commit yet"))
                .hint("commit the project first"));
        }
        if let Some(wanted) = config.base.as_ref().filter(|wanted| **wanted != branch) {
            return Err(Error::input(
                "wrong-base",
                format!("{branch} is checked out, but `base` is {wanted}"),
            )
            .hint(format!("run `git switch {wanted}`")));
        }
        if branch.starts_with(git::BRANCH_PREFIX) {
            return Err(Error::input(
                "wrong-base",
                format!("{branch} is one of pmb's own branches"),
            )
            .hint("check out the branch that the work should ship to"));
        }
        let (upstream, remote) =
            Target::of(repo, config, &branch, mode)?.map(|it| (it.base, it.remote)).unzip();
        let mode = if upstream.is_some() { mode } else { ShipMode::Local };
        Ok(Self {
            project,
            repo,
            checkout: Checkout::new(project, repo, branch),
            upstream,
            remote,
            mode,
            holds,
        })
    }

    /// Such as `origin/main`.
    pub fn name(&self) -> String {
        self.upstream.as_ref().map_or_else(
            || self.checkout.branch.clone(),
            |upstream| format!("{}/{}", upstream.remote, upstream.branch),
        )
    }

    /// The ref that holds it as of the last fetch.
    pub fn reference(&self) -> String {
        self.upstream.as_ref().map_or_else(
            || self.checkout.reference(),
            |upstream| upstream.tracking(&upstream.branch),
        )
    }

    /// Its commit as of the last fetch.
    pub fn tip(&self) -> Result<CommitId> {
        self.repo.tip(&self.reference())?.ok_or_else(|| self.missing())
    }

    /// The last of its commits that a branch has.
    pub fn fork(&self, tip: CommitId) -> Result<CommitId> {
        Ok(self.repo.merge_base(self.tip()?, tip)?.unwrap_or(tip))
    }

    /// The name of a milestone's or a note's branch.
    pub fn branch_of(&self, id: Id) -> String {
        format!("{}{id}", self.project.branch_prefix())
    }

    /// The commits that it once stood at and no longer has, as far as this clone has seen: a force push took them off.
    pub fn removed_tips(&self) -> Result<Vec<CommitId>> {
        let tip = self.tip()?;
        let mut removed = Vec::new();
        for (old, new) in self.repo.moves_of(&self.reference())? {
            if self.repo.find(&old.to_string())?.is_some()
                && self.repo.find(&new.to_string())?.is_some()
                && !self.repo.contains(new, old)?
                && !self.repo.contains(tip, old)?
            {
                removed.push(old);
            }
        }
        Ok(removed)
    }

    fn missing(&self) -> Error {
        Error::input("no-upstream", format!("there is no branch {}", self.name()))
            .hint("push it once yourself, or use --ship local")
    }

    /// Fetches the base and the milestone branches, and gives the base's commit.
    pub fn fetch(&self) -> Result<CommitId> {
        let Some((upstream, remote)) = self.upstream.as_ref().zip(self.remote.as_ref()) else {
            return self.tip();
        };
        let _one_at_a_time = self.checkout.lock()?;
        let (base, branches) = (upstream.branch.clone(), self.project.branch_prefix() + "*");
        if *remote == upstream.remote {
            self.fetch_from(remote, &[base, branches])?;
        } else {
            self.fetch_from(&upstream.remote, &[base])?;
            self.fetch_from(remote, &[branches])?;
        }
        self.tip()
    }

    fn fetch_from(&self, remote: &str, names: &[String]) -> Result<()> {
        let flags = [
            "fetch",
            "--quiet",
            "--prune",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--",
            remote,
        ];
        let mut args = flags.map(String::from).to_vec();
        args.extend(
            names.iter().map(|name| format!("+refs/heads/{name}:{}", git::tracking(remote, name))),
        );
        let output = self.repo.git().may_prompt().within(NETWORK_DEADLINE).attempt(&args)?;
        if !output.end.success() {
            self.probe()?;
            return Err(unreachable(remote, &output));
        }
        Ok(())
    }

    /// Asks the remote whether it has the base, and fetches nothing.
    pub fn probe(&self) -> Result<()> {
        let Some(upstream) = &self.upstream else { return Ok(()) };
        let ask = [
            "ls-remote",
            "--exit-code",
            "--",
            &upstream.remote,
            &format!("refs/heads/{}", upstream.branch),
        ];
        let output = self.repo.git().may_prompt().within(Duration::from_secs(30)).attempt(&ask)?;
        match output.end.code() {
            Some(0) => Ok(()),
            Some(2) => Err(self.missing()),
            _ => Err(unreachable(&upstream.remote, &output)),
        }
    }

    /// Makes a commit that goes nowhere, to learn of a missing identity or signing key before an agent is paid.
    pub fn try_commit(&self) -> Result<()> {
        let head = self.checkout.head()?;
        let refused = |error: Error| {
            Error::input("cannot-commit", error.message)
                .hint("set user.name and user.email, and see that git can sign without asking")
        };
        self.repo.commit_tree(head, &[head], "A trial").map(drop).map_err(refused)
    }

    /// Pushes nothing, but learns of missing rights, a local hook's refusal and a remote without atomic pushes.
    pub fn try_push(&self) -> Result<()> {
        let Some((upstream, remote)) = self.upstream.as_ref().zip(self.remote.as_ref()) else {
            return Ok(());
        };
        let tip = self.tip()?;
        let trial = self.repo.commit_tree(tip, &[tip], "chore(pm): try a push")?;
        let mut args: Vec<String> =
            ["push", "--dry-run", "--quiet", "--no-follow-tags", "--recurse-submodules=no"]
                .map(String::from)
                .into();
        let mut refspecs =
            vec![format!("{trial}:refs/heads/{}trial", self.project.branch_prefix())];
        if self.mode == ShipMode::Push {
            args.push("--atomic".into());
            refspecs.push(format!("{trial}:refs/heads/{}", upstream.branch));
        }
        args.extend(["--".to_owned(), remote.clone()].into_iter().chain(refspecs));
        let output = self.repo.git().may_prompt().within(NETWORK_DEADLINE).attempt(&args)?;
        let complaint = redact(&git::complaint(&output));
        let has_moved =
            ["(fetch first)", "(non-fast-forward)"].iter().any(|words| complaint.contains(words));
        if output.end.success() || has_moved {
            return Ok(());
        }
        self.probe()?;
        Err(Error::person(
            "push-refused",
            format!("a dry run of the push to {} failed:\n{complaint}", self.name()),
        )
        .hint("fix that, or use --ship pr or --ship local"))
    }

    /// A milestone branch on the remote as of the last fetch.
    pub fn remote_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        match &self.remote {
            Some(remote) => self.repo.tip(&git::tracking(remote, branch)),
            None => Ok(None),
        }
    }

    /// Pushes to the base, to a milestone branch, or to both at once. Gives git's words if it failed, which need not be true.
    pub(super) fn push(
        &self,
        base: Option<Fenced>,
        branch: Option<Fenced>,
    ) -> Result<Option<String>> {
        let Some(remote) = &self.remote else { return Ok(None) };
        let refs: Vec<Fenced> = base.into_iter().chain(branch).collect();
        let known: Vec<CommitId> =
            refs.iter().filter_map(|fenced| fenced.expected).chain([self.tip()?]).collect();
        refs.iter()
            .filter_map(|fenced| fenced.new)
            .try_for_each(|commit| outgoing::scan(self.repo, commit, &known))?;
        for commit in refs.iter().filter_map(|fenced| fenced.new) {
            if let Some(complaint) = self.push_lfs_objects(remote, commit)? {
                return Ok(Some(complaint));
            }
        }
        let spelt =
            |commit: Option<CommitId>| commit.map(|commit| commit.to_string()).unwrap_or_default();
        let mut args = ["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no"]
            .map(String::from)
            .to_vec();
        args.extend((refs.len() > 1).then(|| "--atomic".to_owned()));
        args.extend(refs.iter().map(|fenced| {
            format!("--force-with-lease=refs/heads/{}:{}", fenced.branch, spelt(fenced.expected))
        }));
        args.extend(["--".to_owned(), remote.clone()]);
        args.extend(
            refs.iter().map(|fenced| format!("{}:refs/heads/{}", spelt(fenced.new), fenced.branch)),
        );
        let output = self.repo.git().may_prompt().within(NETWORK_DEADLINE).attempt(&args)?;
        Ok((!output.end.success()).then(|| redact(&git::complaint(&output))))
    }

    /// Git LFS uploads from a hook, which a repository lacks until its user has used LFS in it.
    fn push_lfs_objects(&self, remote: &str, commit: CommitId) -> Result<Option<String>> {
        let has_objects = self
            .repo
            .common_dir
            .join("lfs/objects")
            .read_dir()
            .is_ok_and(|mut all| all.next().is_some());
        if !has_objects || crate::process::find("git-lfs").is_none() {
            return Ok(None);
        }
        let git = self.repo.git().may_prompt().within(NETWORK_DEADLINE);
        let output = git.attempt(&["lfs", "push", remote, &commit.to_string()])?;
        Ok((!output.end.success()).then(|| redact(&git::complaint(&output))))
    }

    /// Puts a commit that follows `from` on the base.
    pub fn advance(&self, from: CommitId, commit: CommitId) -> Result<Advanced> {
        self.advance_with(from, commit, None)
    }

    /// Whether it worked is judged by fetching, whatever `git push` said.
    pub(super) fn advance_with(
        &self,
        from: CommitId,
        commit: CommitId,
        branch: Option<Fenced>,
    ) -> Result<Advanced> {
        // Only from exactly `from`: on a base that was wound back, a plain fast-forward would bring the removed commits back.
        let complaint = match &self.upstream {
            _ if !self.repo.contains(commit, from)? => {
                Some(format!("the commit does not follow {}", self.name()))
            }
            Some(upstream) => self.push(
                Some(Fenced { branch: &upstream.branch, expected: Some(from), new: Some(commit) }),
                branch,
            )?,
            None if self.tip()? == from => self.checkout.fast_forward(commit)?,
            None => None,
        };
        let now = self.fetch()?;
        Ok(match complaint {
            _ if self.repo.contains(now, commit)? => Advanced::Done,
            _ if now != from => Advanced::Moved,
            Some(complaint) => Advanced::Refused(complaint),
            None => Advanced::Refused(format!(
                "git reported success, but {} does not hold the commit",
                self.name()
            )),
        })
    }
}

fn unreachable(remote: &str, output: &crate::process::Output) -> Error {
    let message = format!("cannot fetch from {remote}: {}", redact(&git::complaint(output)));
    Error::busy("fetch-failed", message)
        .hint("no work is lost; run the same command when the remote answers, or use --ship local")
}
