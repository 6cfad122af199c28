//! Globs that do not compile, and scopes that keep tasks from running side by side.

use std::collections::{HashMap, HashSet};

use super::Problem;
use crate::board::{Dependency, Id, Item, Milestone, TaskType};
use crate::scope::Scope;

/// Every pair is compared, so only this many open tasks of a milestone are.
const MOST_COMPARED: usize = 1000;

pub(super) fn bad_globs(item: &Item) -> Vec<Problem> {
    let lists = [("scope", &item.facts.scope), ("protect", &item.facts.protect)];
    let bad =
        lists.into_iter().filter(|(_, globs)| !globs.is_empty()).filter_map(|(key, globs)| {
            let error = Scope::new(globs).err()?;
            Some(Problem {
                hint: error.hint,
                ..Problem::error("bad-glob", error.message).at_key(item, key)
            })
        });
    bad.collect()
}

/// One warning for each open task whose scope meets that of an earlier one, when neither waits for the other.
pub(super) fn problems(milestone: &Milestone) -> Vec<Problem> {
    let open: Vec<&Item> = milestone.open_tasks().take(MOST_COMPARED).collect();
    let may_run_beside = |task: &&&Item| {
        !task.facts.scope.is_empty()
            && task.facts.closing.is_none()
            && task.facts.task_type == TaskType::Change
    };
    let by_id: HashMap<Id, &Item> = open.iter().map(|task| (task.id, *task)).collect();
    let scoped = open.iter().filter(may_run_beside);
    let scoped: Vec<(&Item, Scope, HashSet<Id>)> = scoped
        .filter_map(|task| {
            Some((*task, Scope::new(&task.facts.scope).ok()?, comes_after(task, &by_id)))
        })
        .collect();
    let overlap = |(index, (task, scope, before)): (usize, &(&Item, Scope, HashSet<Id>))| {
        let earlier = scoped.iter().take(index);
        let mut independent = earlier
            .filter(|(other, _, its)| !before.contains(&other.id) && !its.contains(&task.id));
        let (other, path) =
            independent.find_map(|(other, its, _)| Some((other.id, scope.overlap(its)?)))?;
        let message = format!(
            "{} and {other} may both change {path}, so they will not run side by side",
            task.id
        );
        let hint = format!(
            "narrow a scope, or settle their order with `pmb pm set {} after {}`",
            task.id,
            other.name()
        );
        Some(Problem::warning("scope-overlap", message).at_key(task, "scope").hint(hint))
    };
    scoped.iter().enumerate().filter_map(overlap).collect()
}

fn comes_after(task: &Item, open: &HashMap<Id, &Item>) -> HashSet<Id> {
    let (mut before, mut pending) = (HashSet::new(), vec![task]);
    while let Some(task) = pending.pop() {
        let named = task.awaited().chain(task.facts.after.iter().filter_map(Dependency::id));
        pending.extend(named.filter(|id| before.insert(*id)).filter_map(|id| open.get(&id)));
    }
    before
}
