//! What the loop will still need of adopted work.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use crate::board::{self, Id, Item, Kind, Status};
use crate::error::Result;
use crate::pm::Editor;

/// The items of a run that are not closed, by what stands between them and the loop.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Needs {
    pub ready: Vec<Id>,
    pub no_verify: Vec<Id>,
    pub no_criteria: Vec<Id>,
    pub in_progress: Vec<Id>,
    pub blocked: Vec<Id>,
    /// Criteria that every open task has, which a gate could check instead.
    pub shared_criteria: Vec<String>,
    pub no_gates: bool,
}

impl Needs {
    pub(super) fn of_created(editor: &Editor) -> Result<Self> {
        let board = editor.board();
        let created: HashSet<Id> = editor.created.iter().copied().collect();
        let units: BTreeSet<Id> = created.iter().map(|id| id.unit()).collect();
        let is_open = |item: &&Item| created.contains(&item.id) && !item.status.is_closed();
        let mut needs = Self { no_gates: editor.config.gates.is_empty(), ..Self::default() };
        let mut shared = None;
        for milestone in board::filter_map(&Vec::from_iter(units), |id| board.milestone(*id))? {
            for item in milestone.items().filter(is_open) {
                needs.blocked.extend((item.status == Status::Blocked).then_some(item.id));
                if item.id.kind() != Kind::Task {
                    continue;
                }
                let criteria: Vec<String> = item.criteria().into_iter().map(|it| it.text).collect();
                let lists = [
                    (&mut needs.ready, board.is_ready(&milestone, item)?),
                    (&mut needs.no_verify, item.facts.verify.is_empty()),
                    (&mut needs.no_criteria, criteria.is_empty()),
                    (&mut needs.in_progress, item.status == Status::InProgress),
                ];
                for (list, applies) in lists {
                    list.extend(applies.then_some(item.id));
                }
                let so_far: &mut Vec<String> = shared.get_or_insert_with(|| criteria.clone());
                so_far.retain(|criterion| criteria.contains(criterion));
            }
        }
        if needs.no_verify.len() > 1 {
            needs.shared_criteria = shared.unwrap_or_default();
        }
        Ok(needs)
    }
}
