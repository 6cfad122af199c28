//! What GitHub should show: the checkout's board, what was fetched since, and the runs in flight beside them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::card::{self, Card, Cards, Remark};
use super::labels::State;
use super::ledger::Ledger;
use super::stamp::Stamp;
use crate::board::{Board, Id, Kind, Shelf};
use crate::config::Config;
use crate::error::Result;
use crate::git::{CommitId, Repo};
use crate::project::Project;
use crate::{markdown, text};

/// How many commits are searched for an item's earlier titles.
const HISTORY: usize = 500;

#[derive(Debug, Clone)]
pub(super) struct Wanted {
    pub card: Card,
    /// The digest of its card upstream. `None` if it is not there yet.
    pub base: Option<String>,
    /// Whether this clone knows something of it that upstream does not.
    pub ahead: bool,
    /// Whether it is open upstream.
    pub was_open: bool,
    /// The names that it is known to have had.
    pub names: Vec<String>,
}

/// The wanted state, and where the clone stands that wants it.
#[derive(Debug, Default)]
pub(super) struct Wishes {
    pub items: BTreeMap<Id, Wanted>,
    /// Names this checkout.
    pub clone: String,
    /// The latest upstream commit that it has, and that commit's time.
    pub commit: String,
    pub time: i64,
    /// The commits in issues' stamps that this one is not behind.
    pub reached: HashSet<String>,
    /// The address of the board's folder on GitHub.
    pub link: String,
}

/// Reads the items on some shelves, and the milestones and notes that hold `also`.
pub(super) fn gather(
    project: &Project,
    config: &Config,
    ledger: &Ledger,
    shelves: &[Shelf],
    also: &BTreeSet<Id>,
) -> Result<Wishes> {
    let repo = project.repo()?;
    let trunk = repo.map_or(Ok(None), |repo| trunk(project, repo, config))?;
    let mut units: BTreeSet<Id> = also.iter().map(|id| id.unit()).collect();
    let mut add_units = |board: &Board| {
        [Kind::Milestone, Kind::Note]
            .into_iter()
            .try_for_each(|kind| board.ids(kind, None, shelves).map(|ids| units.extend(ids)))
    };
    project.read(&mut add_units)?;
    trunk.map(|tip| add_units(&Board::new(&project.tree_at(tip)?))).transpose()?;
    let units = Vec::from_iter(units);
    let local = project.read(|board| card::read(board, &units))?;
    let mut wishes = Wishes {
        clone: text::digest(
            [ledger.clone.as_bytes(), project.dir.as_os_str().as_encoded_bytes()].concat(),
        ),
        ..Wishes::default()
    };
    match repo.zip(trunk) {
        Some((repo, tip)) => {
            let upstream = cards_at(project, tip, &units)?;
            let fork = repo
                .head()?
                .map_or(Ok(None), |head| repo.merge_base(head, tip))?
                .filter(|fork| *fork != tip);
            let base = fork.map(|fork| cards_at(project, fork, &units)).transpose()?;
            wishes.items = merge(&local, base.as_ref().unwrap_or(&upstream), &upstream);
            (wishes.commit, wishes.time) = (tip.to_string(), repo.commit(tip)?.time.as_second());
            wishes.place_among(project, repo, tip, ledger)?;
        }
        None => wishes.items = merge(&local, &local, &local),
    }
    wishes.add_flights(project, config)?;
    Ok(wishes)
}

/// The commit that all clones measure themselves against: the remote's base branch, as of the last fetch.
fn trunk(project: &Project, repo: &Repo, config: &Config) -> Result<Option<CommitId>> {
    let mut names = Vec::new();
    if let Some(base) = &config.base {
        names.extend(repo.upstream(base)?.map(|base| base.tracking(&base.branch)));
    }
    names.extend(
        repo.upstream(&repo.branch()?.unwrap_or_default())?
            .map(|upstream| upstream.tracking("HEAD")),
    );
    for name in names {
        if let Some(tip) = repo.tip(&name)? {
            return Ok(Some(tip));
        }
    }
    Ok(project.upstream_tip()?.or(repo.head()?))
}

fn cards_at(project: &Project, commit: CommitId, units: &[Id]) -> Result<Cards> {
    card::read(&project.board(&project.tree_at(commit)?), units)
}

/// Item by item, the version that changed since the checkout and upstream parted. If both did, the one that got further.
fn merge(local: &Cards, base: &Cards, upstream: &Cards) -> BTreeMap<Id, Wanted> {
    let ids: BTreeSet<&Id> = local.keys().chain(upstream.keys()).collect();
    let wanted = |id: &Id| {
        let (mine, old, theirs) = (local.get(id), base.get(id), upstream.get(id));
        let collides = old.is_none()
            && mine.zip(theirs).is_some_and(|(mine, theirs)| mine.name != theirs.name);
        let is_further = mine
            .zip(theirs)
            .is_none_or(|(mine, theirs)| mine.state.progress() > theirs.state.progress());
        let card =
            if mine == old || collides || (theirs != old && !is_further) { theirs } else { mine }?;
        let moved_from = || {
            let mut left = card
                .former_ids
                .iter()
                .filter(|was| base.contains_key(was) && !local.contains_key(was));
            left.find_map(|was| upstream.get(was))
        };
        let origin = theirs.or_else(moved_from);
        let versions = [Some(card), old, origin, mine.filter(|_| !collides)];
        Some(Wanted {
            card: card.clone(),
            base: origin.map(Card::digest),
            ahead: origin != Some(card),
            was_open: origin.is_some_and(|origin| origin.state.closed_as().is_none()),
            names: versions.into_iter().flatten().map(|version| version.name.clone()).collect(),
        })
    };
    ids.into_iter().filter_map(|id| Some((*id, wanted(id)?))).collect()
}

impl Wishes {
    /// Finds out from history which stamps this clone has caught up with, and which are of items that it has retitled.
    fn place_among(
        &mut self,
        project: &Project,
        repo: &Repo,
        tip: CommitId,
        ledger: &Ledger,
    ) -> Result<()> {
        let mut judged = HashSet::new();
        for stamp in ledger.issues.values().filter_map(|issue| issue.stamp.as_ref()) {
            if judged.insert(&stamp.commit) && self.has_reached(repo, tip, stamp)? {
                self.reached.insert(stamp.commit.clone());
            }
            let in_doubt = |item: &&mut Wanted| {
                stamp.base.is_none() && item.base.is_some() && !item.names.contains(&stamp.name)
            };
            let Some(item) = self.items.get_mut(&stamp.id).filter(in_doubt) else { continue };
            let (folder, mut versions) =
                (format!("{}/{}", project.board_path(), stamp.id.workstream()), HashSet::new());
            for commit in repo.first_parents(tip).take(HISTORY) {
                let commit = commit?.id;
                if commit.to_string() == stamp.commit {
                    break;
                }
                if !versions.insert(repo.entry(commit, &folder)?) {
                    continue;
                }
                let mut then = cards_at(project, commit, &[stamp.id.unit()])?;
                item.names.extend(then.remove(&stamp.id).map(|card| card.name));
            }
        }
        Ok(())
    }

    /// Where history does not say, as in a shallow clone or after a rewrite, the commits' times do.
    fn has_reached(&self, repo: &Repo, tip: CommitId, stamp: &Stamp) -> Result<bool> {
        Ok(match repo.find(&stamp.commit)? {
            Some(commit) if repo.contains(tip, commit)? => true,
            Some(commit) => !repo.contains(commit, tip)? && self.time >= stamp.time,
            None => self.time > stamp.time,
        })
    }

    fn add_flights(&mut self, project: &Project, config: &Config) -> Result<()> {
        for branch in project.branches()? {
            if self.items.get(&branch.id).is_none_or(|unit| unit.card.state.closed_as().is_some()) {
                continue;
            }
            cards_at(project, branch.tip, &[branch.id])?
                .into_values()
                .for_each(|card| self.add_from_branch(card));
            let is_live = !branch.is_silent(config.limits.lease.0);
            if let Some((holder, unit)) =
                branch.holder.filter(|_| is_live).zip(self.items.get_mut(&branch.id))
            {
                let text = format!(
                    "Leased by {}, on the branch `{}`.",
                    markdown::code(&holder),
                    branch.name
                );
                unit.card.remarks.insert(0, Remark::new("lease", &holder, text));
                unit.dispatch();
            }
        }
        for run in project.runs()?.in_flight() {
            for id in run.in_hand().into_iter().chain(run.milestone.as_deref().and_then(Id::parse))
            {
                self.items.get_mut(&id).into_iter().for_each(Wanted::dispatch);
            }
        }
        Ok(())
    }

    fn add_from_branch(&mut self, mut card: Card) {
        match card.state {
            State::Dropped => return,
            State::Done => card.state = State::Review,
            _ => {}
        }
        let Some(item) = self.items.get_mut(&card.id) else {
            let names = vec![card.name.clone()];
            self.items
                .insert(card.id, Wanted { card, base: None, ahead: true, was_open: false, names });
            return;
        };
        let age = |card: &Card| (card.returns, card.state.progress());
        let is_same_item = item.base.is_some() || item.names.contains(&card.name);
        if is_same_item && item.card.state.closed_as().is_none() && age(&card) >= age(&item.card) {
            item.ahead |= card.state != item.card.state;
            (item.card.state, item.card.remarks) = (card.state, card.remarks);
        }
    }
}

impl Wanted {
    fn dispatch(&mut self) {
        if self.card.state.progress() == 0 {
            (self.card.state, self.ahead) = (State::Dispatched, true);
        }
    }
}
