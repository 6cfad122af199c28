//! What a reviewer would miss among the renamed files.

use std::collections::HashMap;

use super::changes::is_newly_done;
use super::lineage::Pair;
use crate::board::{ANTI_GOALS, Board, Grade, Id, Item, Kind, Status, TaskType};
use crate::check::{self, Problem, Severity};
use crate::config::{self, Config, Step};
use crate::error::Result;
use crate::scope::Scope;
use crate::tree::{Tree, shown};
use crate::{markdown, text};

const WITHOUT_EVIDENCE: &str = "is done without evidence";

/// A finding about a file, whose path is from the project folder.
pub fn flag(
    code: &'static str,
    severity: Severity,
    id: Option<Id>,
    path: String,
    message: String,
) -> Problem {
    Problem { code, severity, path, line: 1, message, id, hint: None, fixable: false }
}

pub(super) fn of_items(pairs: &[Pair]) -> Vec<Problem> {
    let mut flags = Vec::new();
    let is_deleted = |id: Id| {
        pairs.binary_search_by_key(&id, |pair| pair.id).is_ok_and(|at| pairs[at].after.is_none())
    };
    for Pair { id, before, after, .. } in pairs {
        let (before, Some(item)) = (before.as_ref(), after.as_ref().or(before.as_ref())) else {
            continue;
        };
        let mut raise = |code, severity, message: String| {
            flags.push(flag(
                code,
                severity,
                Some(item.id),
                shown(&item.path()),
                format!("{} {message}", item.id),
            ));
        };
        if after.is_none() {
            if !id.parent().is_some_and(is_deleted) {
                raise(
                    "deleted",
                    Severity::Error,
                    "was deleted, where `pmb pm drop` would keep it with a reason".into(),
                );
            }
            continue;
        }
        let closes = is_newly_done(before, item);
        if let Some(lack) = lack_of_evidence(before, item).filter(|_| id.kind() != Kind::Milestone)
        {
            raise("no-evidence", Severity::Error, lack.into());
        }
        let evidence = if closes { item.evidence() } else { None };
        for change in
            evidence.map(|evidence| evidence.findings.changed_expectations).unwrap_or_default()
        {
            raise(
                "expectation-changed",
                Severity::Warning,
                format!("changes what the tests expect. {change}"),
            );
        }
        if is_stale(item)
            && before
                .is_none_or(|old| closes || !is_stale(old) || old.contract() != item.contract())
        {
            let message = "has evidence for other criteria, verify or scope than it has now";
            raise("stale-evidence", Severity::Error, message.into());
        }
        let Some(before) = before.filter(|old| old.flaw.is_none() && item.flaw.is_none()) else {
            continue;
        };
        if closes {
            let losses = [lost_criteria(before, item), lost_guards(before, item)].concat();
            if !losses.is_empty() {
                let message = format!("is closed by a change that also {}", losses.join("; "));
                raise("weakened", Severity::Error, message);
            }
        } else if item.status != Status::Dropped && !is_stale(item) {
            // Open work is reworded all the time, so there only a criterion less counts.
            let has_fewer =
                before.text != item.text && item.criteria().len() < before.criteria().len();
            let mut losses = if has_fewer { lost_criteria(before, item) } else { Vec::new() };
            losses.extend(lost_guards(before, item));
            if !losses.is_empty() {
                let message = format!("asks for less: the change {}", losses.join("; "));
                raise("weakened", Severity::Warning, message);
            }
        }
        if let Some(change) = list_change(&before.facts.protect, &item.facts.protect) {
            raise("protect-changed", Severity::Warning, format!("protects other paths: {change}"));
        }
    }
    flags
}

/// The flags with one line for all the items of a milestone, or the notes of a workstream, that lack evidence.
pub(super) fn folded(flags: &[Problem]) -> Vec<Problem> {
    const MOST_NAMED: usize = 12;
    let parent = |flag: &Problem| {
        flag.id?
            .parent()
            .filter(|_| flag.code == "no-evidence" && flag.message.ends_with(WITHOUT_EVIDENCE))
    };
    let mut groups = HashMap::<Id, Vec<Id>>::new();
    for flag in flags {
        if let Some(parent) = parent(flag) {
            groups.entry(parent).or_default().extend(flag.id);
        }
    }
    let mut lines = Vec::new();
    for flag in flags {
        let Some(parent) = parent(flag) else {
            lines.push(flag.clone());
            continue;
        };
        match groups.remove(&parent).as_deref() {
            None => {}
            Some([] | [_]) => lines.push(flag.clone()),
            Some(ids @ [first, ..]) => {
                let names = text::commas(ids.iter().take(MOST_NAMED).map(|id| id.name()));
                let more = if ids.len() > MOST_NAMED { ", …" } else { "" };
                let count = text::count(ids.len(), &first.kind().to_string());
                let message =
                    format!("{count} of {parent} are done without evidence: {names}{more}");
                lines.push(Problem { id: Some(parent), message, ..flag.clone() });
            }
        }
    }
    lines
}

fn lack_of_evidence(before: Option<&Item>, item: &Item) -> Option<&'static str> {
    if item.status != Status::Done
        || before.is_some_and(|old| old.text == item.text && old.status == Status::Done)
    {
        return None;
    }
    let (closes, earlier) = (is_newly_done(before, item), before.and_then(Item::evidence));
    match item.evidence() {
        None if closes => Some(WITHOUT_EVIDENCE),
        None => earlier.map(|_| "has lost its evidence"),
        Some(now)
            if now.grade == Grade::Verified
                && now.checks.is_empty()
                && earlier.as_ref() != Some(&now) =>
        {
            Some("is graded verified, but its evidence names no check")
        }
        Some(now) => earlier
            .filter(|old| {
                !closes
                    && (now.grade > old.grade
                        || (old.contract.is_some() && now.contract != old.contract))
            })
            .map(|_| "was done already, and its evidence was rewritten"),
    }
}

fn is_stale(item: &Item) -> bool {
    item.evidence()
        .and_then(|evidence| evidence.contract)
        .is_some_and(|met| !item.has_contract(&met))
}

/// No program can tell whether a rewording asks for less, so every one counts. Additions never do.
fn lost_criteria(before: &Item, after: &Item) -> Vec<String> {
    let mut losses = Vec::new();
    let asked = markdown::paragraphs(&after.done_when().unwrap_or_default()).join(" ");
    let criteria: Vec<String> =
        after.criteria().into_iter().map(|criterion| criterion.text).collect();
    for lost in before.criteria().into_iter().filter(|old| !criteria.contains(&old.text)) {
        // Prose that became a list, or the reverse, is still there.
        if !asked.contains(&lost.text) || criteria.iter().any(|text| text.contains(&lost.text)) {
            losses.push(format!(
                "removes or rewords the criterion \"{}\"",
                text::shorten(&lost.text, 100)
            ));
        }
    }
    losses
}

/// What the front matter no longer asks for.
fn lost_guards(before: &Item, after: &Item) -> Vec<String> {
    let (old, new, mut losses) = (&before.facts, &after.facts, Vec::new());
    let is_kept = |command: &&String| new.verify.iter().any(|now| still_runs(command, now));
    let added = new.verify.iter().filter(|command| !old.verify.contains(command));
    let added = text::commas(added.map(|command| markdown::code(command)));
    for command in old.verify.iter().filter(|command| !is_kept(command)) {
        losses.push(match added.as_str() {
            "" => format!("removes the check {}", markdown::code(command)),
            added => format!("replaces the check {} with {added}", markdown::code(command)),
        });
    }
    let within = || Some(Scope::new(&old.scope).ok()?.contains(&Scope::new(&new.scope).ok()?));
    if !old.scope.is_empty()
        && old.scope != new.scope
        && (new.scope.is_empty() || within() != Some(true))
    {
        losses.push("widens its scope".into());
    }
    losses.extend(
        (old.separate_tests && !new.separate_tests).then(|| "removes `tests: separate`".into()),
    );
    let needed_a_person = matches!(old.task_type, TaskType::Manual | TaskType::Dangerous);
    losses.extend(
        ((needed_a_person || new.task_type == TaskType::Research)
            && old.task_type != new.task_type)
            .then(|| "changes its `type`".into()),
    );
    losses
}

/// Whether a command is an older one, perhaps followed by `&&` and more, which cannot hide its failure.
fn still_runs(old: &str, now: &str) -> bool {
    let more = now.strip_prefix(old).and_then(|rest| rest.trim_start().strip_prefix("&& "));
    now == old || more.is_some_and(|more| !more.replace("&&", "").contains(['|', ';', '&', '\n']))
}

/// Changes to the rules that all work is held to.
pub(super) fn of_rules(before: &dyn Tree, after: &dyn Tree, changed: &[String]) -> Vec<Problem> {
    let mut flags = Vec::new();
    let mut raise =
        |code, file, message| flags.push(flag(code, Severity::Warning, None, shown(file), message));
    if changed.iter().any(|file| file == ANTI_GOALS) {
        let [old, new] = [before, after].map(|tree| {
            let text = tree.text(ANTI_GOALS).ok().flatten().unwrap_or_default();
            let blocks = markdown::paragraphs(text::without_bom(&text));
            let items = markdown::list_items(text::without_bom(&text));
            let prose = blocks
                .into_iter()
                .filter(|block| !items.iter().any(|item| block.starts_with(item)));
            prose.chain(items.clone()).collect::<Vec<_>>()
        });
        if let Some(change) = list_change(&old, &new) {
            raise("anti-goals-changed", ANTI_GOALS, format!("the anti-goals changed: {change}"));
        }
    }
    if changed.iter().any(|file| file == config::FILE) {
        let [old, new] = [before, after]
            .map(|tree| Config::parse(&tree.text(config::FILE)?.unwrap_or_default()));
        let (old, new) = match new {
            Ok(new) => (old.unwrap_or_default(), new),
            // It counts as drift.
            Err(_) => return flags,
        };
        let steps = |steps: &[Step]| steps.iter().map(described).collect::<Vec<_>>();
        let review = |config: &Config| vec![format!("{:?}", config.review).to_lowercase()];
        let rigor = |config: &Config| vec![format!("{:?}", config.rigor).to_lowercase()];
        for (code, key, old, new) in [
            ("gates-changed", "gates", steps(&old.gates), steps(&new.gates)),
            ("gates-changed", "setup", steps(&old.setup), steps(&new.setup)),
            ("gates-changed", "review", review(&old), review(&new)),
            ("gates-changed", "rigor", rigor(&old), rigor(&new)),
            ("gates-changed", "confine", old.confine.exceptions(), new.confine.exceptions()),
            ("gates-changed", "pass_env", old.pass_env, new.pass_env),
            ("gates-changed", "test_paths", old.test_paths, new.test_paths),
            ("gates-changed", "siblings", old.siblings, new.siblings),
            ("protect-changed", "protect", old.protect, new.protect),
        ] {
            if let Some(change) = list_change(&old, &new) {
                raise(code, config::FILE, format!("`{key}` changed: {change}"));
            }
        }
    }
    flags
}

fn described(step: &Step) -> String {
    let dir = step.dir.as_ref().map(|dir| format!(" in {dir}"));
    let when = (!step.when.is_empty()).then(|| format!(" when {}", step.when.join(", ")));
    format!("{}{}{}", step.run, dir.unwrap_or_default(), when.unwrap_or_default())
}

/// What went and what came, if anything did. Order does not count.
fn list_change(old: &[String], new: &[String]) -> Option<String> {
    let only_in = |verb: &str, one: &[String], other: &[String]| {
        let values = one.iter().filter(|value| !other.contains(value));
        let values = text::commas(
            values.map(|value| format!("\"{}\"", text::shorten(&text::one_line(value), 100))),
        );
        (!values.is_empty()).then(|| format!("{verb} {values}"))
    };
    let parts: Vec<String> =
        only_in("removed", old, new).into_iter().chain(only_in("added", new, old)).collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}

/// What `check` finds now and did not before.
pub(super) fn drift(before: &Board, after: &Board) -> Result<Vec<Problem>> {
    let mut now = check::check(after)?;
    if !now.is_empty() {
        now = check::new_since(&check::check(before)?, after, now)?;
    }
    Ok(now
        .into_iter()
        .map(|problem| Problem { message: format!("new drift: {}", problem.message), ..problem })
        .collect())
}
