//! Commits, and how they follow from one another.

use jiff::Timestamp;
use jiff::tz::Offset;

use super::{CommitId, Repo, TreeId, optional};
use crate::error::Result;

/// What pmb reads of a commit.
#[derive(Debug, Clone)]
pub struct Commit {
    pub id: CommitId,
    pub tree: TreeId,
    /// Empty for the first commit, and at the edge of a shallow clone.
    pub parents: Vec<CommitId>,
    pub message: String,
    pub committer: String,
    pub time: Timestamp,
    /// The committer's time zone.
    pub offset: Offset,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    pub fn trailer(&self, name: &str) -> Option<&str> {
        trailer(&self.message, name)
    }
}

/// The value of the last trailer of this name in a commit message.
pub fn trailer<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    message
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
        .map(str::trim)
}

impl Repo {
    pub fn commit(&self, id: CommitId) -> Result<Commit> {
        let repository = self.raw();
        let commit = repository.find_commit(id.0)?;
        let time = commit.time();
        Ok(Commit {
            id,
            tree: TreeId(commit.tree_id()),
            parents: commit.parent_ids().map(CommitId).collect(),
            message: String::from_utf8_lossy(commit.message_bytes()).into_owned(),
            committer: String::from_utf8_lossy(commit.committer().name_bytes()).into_owned(),
            time: Timestamp::from_second(time.seconds()).unwrap_or_default(),
            offset: Offset::from_seconds(time.offset_minutes() * 60).unwrap_or(Offset::UTC),
        })
    }

    pub fn first_parent(&self, commit: CommitId) -> Result<Option<CommitId>> {
        Ok(self.raw().find_commit(commit.0)?.parent_ids().next().map(CommitId))
    }

    /// `tip`, its first parent, that one's first parent, and so on.
    pub fn first_parents(&self, tip: CommitId) -> impl Iterator<Item = Result<Commit>> {
        std::iter::successors(Some(self.commit(tip)), |child| {
            Some(self.commit(*child.as_ref().ok()?.parents.first()?))
        })
    }

    /// `None` if the two share no history.
    pub fn merge_base(&self, one: CommitId, other: CommitId) -> Result<Option<CommitId>> {
        match self.raw().merge_base(one.0, other.0) {
            // A missing object is "not found" too, but of another class.
            Err(cause) if cause.class() != git2::ErrorClass::Merge => Err(cause.into()),
            found => Ok(optional(found)?.map(CommitId)),
        }
    }

    /// Whether `commit` is `ancestor` or comes after it.
    pub fn contains(&self, commit: CommitId, ancestor: CommitId) -> Result<bool> {
        Ok(commit == ancestor || self.raw().graph_descendant_of(commit.0, ancestor.0)?)
    }

    /// The commits that `tip` has and none of `known` does, oldest first.
    pub fn commits(&self, tip: CommitId, known: &[CommitId]) -> Result<Vec<Commit>> {
        let ids: Vec<git2::Oid> = {
            let repository = self.raw();
            let mut walk = repository.revwalk()?;
            walk.push(tip.0)?;
            for commit in known {
                walk.hide(commit.0)?;
            }
            walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::REVERSE)?;
            walk.collect::<Result<_, _>>()?
        };
        ids.into_iter().map(|id| self.commit(CommitId(id))).collect()
    }

    /// The commit on `tip`'s first-parent line from which on a path exists.
    /// Steps double and then halve, so few trees are read.
    pub fn introduced(&self, tip: CommitId, path: &str) -> Result<Option<CommitId>> {
        let has_path = |commit| Ok::<_, crate::error::Error>(self.entry(commit, path)?.is_some());
        if !has_path(tip)? {
            return Ok(None);
        }
        let mut line = vec![tip];
        let mut present = 0;
        let mut absent = loop {
            let wanted = 2 * line.len();
            while line.len() < wanted
                && let Some(parent) = self.first_parent(line[line.len() - 1])?
            {
                line.push(parent);
            }
            let oldest = line.len() - 1;
            if oldest == present {
                return Ok(Some(line[oldest]));
            }
            if !has_path(line[oldest])? {
                break oldest;
            }
            present = oldest;
        };
        while absent - present > 1 {
            let middle = present.midpoint(absent);
            if has_path(line[middle])? { present = middle } else { absent = middle }
        }
        Ok(Some(line[present]))
    }

    /// If the last thing that moved HEAD was a rebase of nothing but picks: its old tip, its new base,
    /// and how many picks there were.
    pub fn last_rebase(&self) -> Result<Option<(CommitId, CommitId, usize)>> {
        let repository = self.raw();
        let reflog = repository.reflog("HEAD")?;
        let is = |entry: &git2::ReflogEntry, step: &str| {
            let message = String::from_utf8_lossy(entry.message_bytes().unwrap_or_default());
            message.split(": ").next().is_some_and(|action| action.ends_with(step))
        };
        if !reflog.get(0).is_some_and(|entry| is(&entry, "(finish)")) {
            return Ok(None);
        }
        let picks = reflog.iter().skip(1).take_while(|entry| is(entry, "(pick)")).count();
        let start = reflog.get(picks + 1).filter(|entry| is(entry, "(start)"));
        Ok(start.map(|start| (CommitId(start.id_old()), CommitId(start.id_new()), picks)))
    }
}
