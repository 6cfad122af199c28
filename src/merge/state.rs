//! Whose word on an item's state counts.

use super::Three;
use crate::board::heading::HISTORY;
use crate::board::{Item, Status, heading};

/// The sections that record a change of state.
const LOG: &[&str] = HISTORY.split_at(HISTORY.len() - 2).0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Winner {
    Upstream,
    Local,
    /// The states exclude each other, and only a person can choose.
    Neither,
}

pub fn winner(ancestor: Option<&Item>, upstream: &Item, local: &Item) -> Winner {
    let local_if = |wins| if wins { Winner::Local } else { Winner::Upstream };
    if upstream.status == local.status {
        // Of two records of evidence the last one counts, and it should be the one for the newer criteria.
        let stale =
            |old: &Item| upstream.status == Status::Done && old.contract() != upstream.contract();
        return local_if(upstream.text != local.text && !ancestor.is_some_and(stale));
    }
    let logs =
        Three { ancestor, upstream: Some(upstream), local: Some(local) }.map(|item| log(item, LOG));
    let saw_all = |one: &[&str], other: &[&str]| {
        other != logs.ancestor && one != other && holds_in_order(one, other)
    };
    if !has_moved(ancestor, local) || saw_all(&logs.upstream, &logs.local) {
        return Winner::Upstream;
    }
    if !has_moved(ancestor, upstream) || saw_all(&logs.local, &logs.upstream) {
        return Winner::Local;
    }
    let reopened =
        |item: &Item| log(Some(item), &[heading::REOPENED]) != log(ancestor, &[heading::REOPENED]);
    let weight = |item: &Item| match item.status {
        Status::Broken => 7,
        Status::Dropped => 6,
        Status::Blocked => 5,
        Status::InProgress if reopened(item) => 4,
        Status::Todo if reopened(item) => 3,
        Status::Done => 2,
        Status::InProgress => 1,
        Status::Todo => 0,
    };
    // It reopened what it never had as done, so it knew of the other side's work.
    let sent_back = |item: &Item| {
        let evidence = |item| log(item, &[heading::EVIDENCE]);
        reopened(item)
            && ancestor.is_none_or(|old| !old.status.is_closed())
            && evidence(Some(item)) == evidence(ancestor)
    };
    match (upstream.status, local.status) {
        (Status::Done, Status::Dropped | Status::Blocked) if sent_back(local) => Winner::Local,
        (Status::Dropped | Status::Blocked, Status::Done) if sent_back(upstream) => {
            Winner::Upstream
        }
        (Status::Done, Status::Dropped | Status::Blocked)
        | (Status::Dropped | Status::Blocked, Status::Done) => Winner::Neither,
        _ => local_if(weight(local) > weight(upstream)),
    }
}

/// Whether `all` has each line of `some`, in the same order.
fn holds_in_order(all: &[&str], some: &[&str]) -> bool {
    let mut rest = all.iter();
    some.iter().all(|line| rest.any(|other| other == line))
}

/// Whether a side changed the item's state, even if it has come back to where it was.
pub fn has_moved(ancestor: Option<&Item>, side: &Item) -> bool {
    ancestor.map_or(Status::Todo, |item| item.status) != side.status
        || log(ancestor, LOG) != log(Some(side), LOG)
}

/// The lines under some headings, in order.
fn log<'i>(item: Option<&'i Item>, headings: &[&str]) -> Vec<&'i str> {
    let Some(item) = item else { return Vec::new() };
    let sections =
        item.sections().into_iter().filter(|section| headings.iter().any(|name| section.is(name)));
    let lines = sections.flat_map(|section| item.text[section.start..section.body.end].lines());
    lines.map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("<!--")).collect()
}
