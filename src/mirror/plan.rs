//! From wanted and actual to steps. Nothing here reads or writes anything.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::card::Remark;
use super::labels::{self, State};
use super::ledger::Known;
use super::stamp::Stamp;
use super::wanted::{Wanted, Wishes};
use crate::board::{Dependency, Id};
use crate::github::encode;
use crate::text;

pub(super) type Issues = BTreeMap<u64, Known>;

/// What a pass is about.
#[derive(Debug, Default)]
pub(super) struct Reach {
    pub whole_board: bool,
    /// The items that were just changed here.
    pub announced: BTreeSet<Id>,
    /// Overwrite even what looks newer.
    pub force: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Create(Id),
    Update(Id, u64),
    /// Close the second issue that two clones made for one item at the same moment.
    Retire(Id, u64),
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    pub steps: Vec<Step>,
    pub pairs: BTreeMap<Id, u64>,
    /// Items whose issue shows something newer than this clone has.
    pub behind: Vec<Id>,
    /// Open issues whose item this clone does not have.
    pub strays: Vec<u64>,
}

/// How an issue must change. What is `None` or empty stays.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Change {
    pub title: Option<String>,
    pub text: bool,
    pub labels: Option<Vec<String>>,
    /// Whether it is to be open.
    pub open: Option<bool>,
    pub remarks: Vec<Remark>,
}

pub(super) fn plan(wishes: &Wishes, issues: &Issues, repository: &str, reach: &Reach) -> Plan {
    let mut plan = Plan { pairs: pair(wishes, issues, repository), ..Plan::default() };
    let awaits_announced = |item: &&Wanted| {
        item.card
            .depends_on
            .iter()
            .filter_map(Dependency::id)
            .any(|awaited| reach.announced.contains(&awaited))
    };
    let dependents = wishes.items.values().filter(awaits_announced).map(|item| item.card.id);
    let affected: HashSet<Id> =
        reach.announced.iter().copied().chain(dependents).map(Id::unit).collect();
    let mut creations = Vec::new();
    for (id, item) in &wishes.items {
        let is_announced = reach.announced.contains(id);
        let Some(issue) = plan.pairs.get(id).and_then(|number| issues.get(number)) else {
            let deserves_issue =
                item.card.state.closed_as().is_none() || (is_announced && item.was_open);
            creations.extend(
                (deserves_issue && (reach.whole_board || is_announced))
                    .then_some(Step::Create(*id)),
            );
            continue;
        };
        let follows = affected.contains(&id.unit())
            && State::shown_by(&issue.labels) != Some(item.card.state);
        if !(reach.whole_board || is_announced || follows)
            || wishes.change(item, issue) == Change::default()
        {
            continue;
        }
        if wishes.may_write(item, issue, reach) {
            plan.steps.push(Step::Update(*id, issue.number));
        } else {
            plan.behind.push(*id);
        }
    }
    let paired: HashSet<u64> = plan.pairs.values().copied().collect();
    let unpaired = issues
        .values()
        .filter(|issue| issue.open && issue.is_mirrored() && !paired.contains(&issue.number));
    for issue in unpaired.filter(|_| reach.whole_board) {
        let is_twin = |stamp: &&Stamp| {
            wishes.items.get(&stamp.id).is_some_and(|item| item.names.contains(&stamp.name))
        };
        match issue.stamp.as_ref().filter(is_twin) {
            Some(stamp) => plan.steps.push(Step::Retire(stamp.id, issue.number)),
            None => plan.strays.push(issue.number),
        }
    }
    // Creations can take hours, so they go last.
    plan.steps.extend(creations);
    plan
}

/// Gives each item its issue. An id alone is not enough, since two clones may each have made an item with it.
pub(super) fn pair(wishes: &Wishes, issues: &Issues, repository: &str) -> BTreeMap<Id, u64> {
    let mut by_id = HashMap::<Id, Vec<(u64, &Stamp)>>::new();
    for (number, stamp) in
        issues.values().filter_map(|issue| Some((issue.number, issue.stamp.as_ref()?)))
    {
        [&stamp.id]
            .into_iter()
            .chain(&stamp.was)
            .for_each(|id| by_id.entry(*id).or_default().push((number, stamp)));
    }
    let (mut pairs, mut taken) = (BTreeMap::new(), HashSet::new());
    for (id, item) in &wishes.items {
        let adopted = item
            .adopted(repository)
            .filter(|number| issues.get(number).is_some_and(|it| it.stamp.is_none()));
        pairs.extend(adopted.filter(|number| taken.insert(*number)).map(|number| (*id, number)));
    }
    let same_name = |item: &Wanted, stamp: &Stamp| item.names.contains(&stamp.name);
    // Upstream gives an id to one item only, and so does a single checkout.
    let same_origin = |item: &Wanted, stamp: &Stamp| {
        let is_vacant = stamp.id == item.card.id || !wishes.items.contains_key(&stamp.id);
        is_vacant
            && if item.base.is_some() {
                stamp.base.is_some()
            } else {
                stamp.ahead && stamp.clone == wishes.clone
            }
    };
    for (by_name, exactly) in [(true, true), (true, false), (false, true), (false, false)] {
        for (id, item) in &wishes.items {
            let candidates = [id]
                .into_iter()
                .chain(&item.card.former_ids)
                .filter_map(|id| by_id.get(id))
                .flatten();
            let fitting = candidates.filter(|(number, stamp)| {
                let fits = if by_name { same_name(item, stamp) } else { same_origin(item, stamp) };
                fits && (!exactly || stamp.id == *id) && !taken.contains(number)
            });
            if let Some(number) =
                fitting.map(|(number, _)| *number).min().filter(|_| !pairs.contains_key(id))
            {
                pairs.insert(*id, number);
                taken.insert(number);
            }
        }
    }
    pairs
}

impl Wanted {
    /// The number of the issue that it was imported from, if that is in this repository.
    pub fn adopted(&self, repository: &str) -> Option<u64> {
        let (name, number) = self.card.source.as_ref()?.split_once('#')?;
        number.parse().ok().filter(|_| name.eq_ignore_ascii_case(repository))
    }

    pub fn title(&self) -> String {
        super::outgoing_title(&format!("{}: {}", self.card.id, self.card.title))
    }

    pub fn labels(&self) -> [String; 3] {
        labels::of_item(self.card.id, self.card.state)
    }
}

impl Wishes {
    /// What people see of an issue's body.
    pub fn text(&self, item: &Wanted) -> String {
        let path = &item.card.path;
        let source = format!(
            "Mirrored from [`{path}`]({}/{}). Edits to this text are undone.",
            self.link,
            encode(path)
        );
        format!("{}\n\n---\n{source}", super::outgoing(&item.card.description)).trim().to_owned()
    }

    pub fn change(&self, item: &Wanted, issue: &Known) -> Change {
        let state = item.card.state;
        let labels = labels::replaced(&issue.labels, &item.labels());
        let open = match state.closed_as() {
            // GitHub changes the reason only with the state.
            Some(reason) => (issue.open
                || (labels.is_some() && issue.reason.as_deref() != Some(reason)))
            .then_some(false),
            // The merge of its pull request closes an issue before this clone has fetched that merge.
            None => (!issue.open && (state != State::Review || labels.is_some())).then_some(true),
        };
        let is_own = issue.stamp.is_some();
        let knows_what_was_said = is_own || issue.adopted.is_some() || labels.is_some();
        let unsaid = item
            .card
            .remarks
            .iter()
            .filter(|remark| knows_what_was_said && !issue.said().contains(&remark.key));
        Change {
            title: is_own.then(|| item.title()).filter(|title| title.trim() != issue.title.trim()),
            text: is_own && text::digest(self.text(item)) != issue.text,
            remarks: unsaid.cloned().collect(),
            labels,
            open,
        }
    }

    /// A clone that is behind never undoes a newer state.
    pub fn may_write(&self, item: &Wanted, issue: &Known, reach: &Reach) -> bool {
        let shown = State::shown_by(&issue.labels);
        let undoes = shown.is_some_and(|shown| shown.progress() > item.card.state.progress());
        let is_announced = reach.announced.contains(&item.card.id);
        reach.force
            || match &issue.stamp {
                None => {
                    !undoes
                        || is_announced
                        || issue.adopted.as_ref().map(|(state, _)| *state) == shown
                }
                // Upstream's version is not the one that the writer knew: the later commit wins.
                Some(stamp) if stamp.base != item.base => {
                    stamp.commit.is_empty() || self.reached.contains(&stamp.commit)
                }
                Some(stamp) if !stamp.ahead || stamp.clone == self.clone => true,
                // Another clone has shown work that is not upstream yet.
                Some(stamp) => item.ahead && !stamp.was.contains(&item.card.id) && !undoes,
            }
    }

    /// The stamp that follows `old`. It keeps every earlier id, by which clones that are behind know the issue.
    pub fn stamp(
        &self,
        item: &Wanted,
        board: &str,
        old: Option<&Stamp>,
        said: Vec<String>,
    ) -> Stamp {
        let earlier = old.into_iter().flat_map(|old| old.was.iter().chain([&old.id]));
        let was: BTreeSet<Id> = earlier
            .chain(&item.card.former_ids)
            .copied()
            .filter(|id| *id != item.card.id)
            .collect();
        Stamp {
            id: item.card.id,
            board: board.to_owned(),
            name: item.card.name.clone(),
            was: Vec::from_iter(was),
            clone: self.clone.clone(),
            commit: self.commit.clone(),
            time: self.time,
            base: item.base.clone().or_else(|| old?.base.clone()),
            ahead: item.ahead,
            said,
        }
    }
}
