//! Telling what happened to each item.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use super::lineage::Pair;
use super::{Change, Edit, What};
use crate::board::table::Table;
use crate::board::{Dependency, Grade, Id, Item, Kind, Status, heading, index, readme};
use crate::markdown::front::Front;
use crate::markdown::{self, Splice};
use crate::{text, tree};

/// The new id of each item, by its old one.
type NewIds = HashMap<Id, Id>;

pub(super) fn of(pairs: &[Pair]) -> Vec<Change> {
    let new_ids: NewIds =
        pairs.iter().filter_map(|pair| Some((pair.before.as_ref()?.id, pair.id))).collect();
    let mut changes = Vec::new();
    for family in pairs.chunk_by(|one, next| {
        one.id.milestone().is_some() && one.id.milestone() == next.id.milestone()
    }) {
        let mut found: Vec<Change> =
            family.iter().flat_map(|pair| of_pair(pair, &new_ids)).collect();
        sum_up(&mut found, family);
        changes.append(&mut found);
    }
    changes
}

/// Whether an item is done on a record that the earlier version did not have.
pub(super) fn is_newly_done(before: Option<&Item>, after: &Item) -> bool {
    after.status == Status::Done
        && before.is_none_or(|old| {
            old.status != Status::Done || added(Some(old), after, heading::REOPENED).is_some()
        })
}

fn of_pair(pair: &Pair, new_ids: &NewIds) -> Vec<Change> {
    let before = pair.before.as_ref();
    let Some(item) = pair.after.as_ref().or(before) else { return Vec::new() };
    let change = |change, detail| Change {
        id: item.id,
        change,
        kind: item.id.kind(),
        title: item.title.clone(),
        path: tree::shown(&item.path()),
        from: None,
        grade: None,
        detail,
        edits: Vec::new(),
        recheck: None,
        folded: false,
        checks: Vec::new(),
        awaited: item.facts.depends_on.iter().filter_map(Dependency::id).collect(),
    };
    if pair.after.is_none() {
        return vec![change(What::Deleted, None)];
    }
    let mut changes = Vec::from_iter(before.is_none().then(|| change(What::Created, None)));
    if let Some(old) = before.filter(|_| pair.moved) {
        let stays = old.id.parent().map(|parent| *new_ids.get(&parent).unwrap_or(&parent))
            == item.id.parent();
        changes.push(Change {
            from: Some(old.id),
            ..change(if stays { What::Renumbered } else { What::Moved }, None)
        });
    }
    let said = |name| added(before, item, name);
    changes.extend(said(heading::ANSWER).map(|answer| change(What::Answered, Some(answer))));
    let was = before.map_or(Status::Todo, |old| old.status);
    changes.extend(match (was, item.status) {
        _ if is_newly_done(before, item) => {
            let mut checks = item.facts.verify.clone();
            checks.extend(
                before
                    .iter()
                    .flat_map(|old| &old.facts.verify)
                    .filter(|it| !item.facts.verify.contains(it))
                    .cloned(),
            );
            Some(match item.id.kind() {
                Kind::Milestone => Change { checks, ..change(What::Shipped, None) },
                _ => Change {
                    checks,
                    grade: item.evidence().map(|it| it.grade),
                    ..change(What::Done, None)
                },
            })
        }
        (_, Status::Blocked) => {
            let why = said(heading::DECISION).or_else(|| said(heading::BLOCKED));
            (was != Status::Blocked || why.is_some()).then(|| change(What::Blocked, why))
        }
        (was, now) if was == now || was == Status::Broken || now == Status::Broken => None,
        (_, Status::Dropped) => Some(change(What::Dropped, said(heading::DROPPED))),
        (Status::Done | Status::Dropped, _) => {
            Some(change(What::Reopened, said(heading::REOPENED)))
        }
        (_, Status::InProgress) => Some(change(What::Started, None)),
        (Status::Blocked, _) => {
            said(heading::ANSWER).is_none().then(|| change(What::Unblocked, None))
        }
        _ => Some(change(What::Unclaimed, None)),
    });
    if let Some(old) = before {
        let edits = edits(old, item, new_ids);
        changes.extend((!edits.is_empty()).then(|| Change { edits, ..change(What::Edited, None) }));
        changes
            .extend(said(heading::COMMENTS).map(|comment| change(What::Commented, Some(comment))));
    }
    changes
}

/// The last entry under a heading, if there are more of them than there were. It loses its date.
fn added(before: Option<&Item>, after: &Item, name: &str) -> Option<String> {
    let entries = |item: &Item| -> Vec<String> {
        let sections = if item.text.contains(name) { item.sections() } else { Vec::new() };
        let bodies = sections
            .into_iter()
            .filter(|section| section.is(name))
            .map(|section| item.text[section.body].trim());
        let entries = |body: &str| match body.starts_with("- ") {
            true => markdown::list_items(body),
            false => markdown::paragraphs(body).into_iter().take(1).collect(),
        };
        bodies.flat_map(entries).collect()
    };
    let mut now = entries(after);
    let entry = now.pop().filter(|_| now.len() >= before.map_or(0, |old| entries(old).len()))?;
    let undated =
        entry.split_once(": ").filter(|(date, _)| date.parse::<jiff::civil::Date>().is_ok());
    Some(undated.map_or(entry.as_str(), |(_, said)| said).to_owned())
}

fn edits(before: &Item, after: &Item, new_ids: &NewIds) -> Vec<Edit> {
    if before.text == after.text || before.flaw.is_some() || after.flaw.is_some() {
        return Vec::new();
    }
    let (old, new) = (fields(before, new_ids), fields(after, &NewIds::new()));
    let names: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let edit = |name: &String| {
        let [old, new] = [&old, &new].map(|fields| fields.get(name).map_or("", String::as_str));
        Edit::between(name, old, new)
    };
    names.into_iter().filter_map(edit).collect()
}

/// What an item says, by key or section, without what is derived and what other changes report.
fn fields(item: &Item, new_ids: &NewIds) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    let entries =
        Front::parse(&item.text).ok().flatten().map(|front| front.entries).unwrap_or_default();
    for entry in entries.iter().filter(|entry| !entry.is("id") && !entry.is("status")) {
        let name = crate::board::known_key(entry.key).unwrap_or(entry.key);
        fields.insert(name.to_owned(), entry.list().unwrap_or_default().join(", "));
    }
    for (name, awaited) in [("depends_on", &item.facts.depends_on), ("after", &item.facts.after)] {
        let follow = |it: &Dependency| {
            it.id().and_then(|id| new_ids.get(&id)).map_or(it.to_string(), Id::to_string)
        };
        fields.insert(name.into(), awaited.iter().map(follow).collect::<Vec<_>>().join(" "));
    }
    fields.insert("title".into(), item.title.clone());

    let derived: Vec<_> = match item.id.kind() {
        Kind::Workstream => {
            index::index_lines(item.id, &item.text).into_iter().map(|line| line.line).collect()
        }
        Kind::Milestone => {
            let table = Table::parse(item.id, &item.text, item.body);
            let status = readme::status_word(&item.text, item.body);
            let status = status.map(|word| with_emphasis(&item.text, word.range));
            table.rows.into_iter().map(|row| row.line).chain(table.heads).chain(status).collect()
        }
        Kind::Task | Kind::Note => Vec::new(),
    };
    let own =
        markdown::splice(&item.text, derived.into_iter().map(|range| Splice::replace(range, "")));
    let sections: Vec<_> =
        markdown::sections(&own, item.body).into_iter().filter(|it| it.level <= 2).collect();
    let ends = sections.iter().map(|section| section.start).chain([own.len()]);
    let starts =
        [(None, item.body)].into_iter().chain(sections.iter().map(|it| (Some(it), it.body.start)));
    for ((section, start), end) in starts.zip(ends) {
        let section = section.filter(|section| section.level == 2);
        if !section.is_some_and(|section| heading::HISTORY.iter().any(|name| section.is(name))) {
            let lines = own.get(start..end).unwrap_or_default().lines();
            let source: Vec<String> = lines.map(without_padding).collect();
            let words = markdown::paragraphs(&source.join("\n")).join(" ");
            let field: &mut String =
                fields.entry(section.map_or("text".into(), |it| it.title.clone())).or_default();
            *field = format!("{field} {words}");
        }
    }
    fields
}

/// A word with the stars or backticks that enclose it alone.
fn with_emphasis(source: &str, mut word: Range<usize>) -> Range<usize> {
    while let Some(mark) = source[word.end..].chars().next().filter(|c| "*_`".contains(*c))
        && source[..word.start].ends_with(mark)
    {
        word = word.start - 1..word.end + 1;
    }
    word
}

/// A line of any table as it reads, however its columns are padded.
fn without_padding(line: &str) -> String {
    if line.contains('|') && markdown::is_table_rule(line) {
        String::new()
    } else if line.starts_with('|') {
        line.replace('|', " | ")
    } else {
        line.to_owned()
    }
}

/// Folds the changes of a milestone's tasks into the milestone's own, where they are the same news.
fn sum_up(changes: &mut Vec<Change>, family: &[Pair]) {
    // A milestone is in progress because its tasks are.
    changes.retain(|it| {
        it.kind != Kind::Milestone || !matches!(it.change, What::Started | What::Unclaimed)
    });
    let whole: Vec<What> =
        changes.iter().filter(|it| it.kind == Kind::Milestone).map(|it| it.change).collect();
    let tasks: Vec<&Item> = family
        .iter()
        .filter_map(|pair| pair.after.as_ref())
        .filter(|item| item.id.kind() == Kind::Task)
        .collect();
    let count = text::count(tasks.len(), "task");
    for change in changes {
        match (change.kind, change.change) {
            (Kind::Milestone, What::Created) if whole.contains(&What::Shipped) => {
                change.folded = true
            }
            (Kind::Milestone, What::Created) => change.detail = Some(count.clone()),
            (Kind::Milestone, What::Shipped) => {
                let grades: Vec<Option<Grade>> = tasks
                    .iter()
                    .filter(|it| it.status == Status::Done)
                    .map(|it| Some(it.evidence()?.grade))
                    .collect();
                let graded =
                    [Some(Grade::Verified), Some(Grade::Reviewed), Some(Grade::Attested), None]
                        .map(|grade| {
                            let label =
                                grade.map_or("without evidence".into(), |grade| grade.to_string());
                            (grades.iter().filter(|it| **it == grade).count(), label)
                        });
                let dropped = (
                    tasks.iter().filter(|it| it.status == Status::Dropped).count(),
                    "dropped".into(),
                );
                let parts = graded.into_iter().chain([dropped]).filter(|(number, _)| *number > 0);
                let parts = parts.map(|(number, label)| format!("{number} {label}"));
                change.detail = Some(text::commas([count.clone()].into_iter().chain(parts)));
            }
            (Kind::Task, What::Done | What::Answered) => {
                change.folded = whole.contains(&What::Shipped)
            }
            (Kind::Task, What::Created) if whole.contains(&What::Shipped) => change.folded = true,
            (Kind::Task, same @ (What::Dropped | What::Deleted)) => {
                change.folded = whole.contains(&same)
            }
            // Closing tasks come to wait for each new task.
            (Kind::Task, What::Edited) => {
                let is_closing =
                    tasks.iter().any(|task| task.id == change.id && task.facts.closing.is_some());
                let only_added =
                    |edit: &Edit| edit.words.iter().all(|words| words.run != super::Run::Removed);
                change.folded = is_closing
                    && change.edits.iter().all(|it| it.field == "depends_on" && only_added(it));
            }
            (Kind::Task, What::Created) => {
                let is_closing =
                    tasks.iter().any(|task| task.id == change.id && task.facts.closing.is_some());
                change.folded = is_closing && whole.contains(&What::Created);
            }
            _ => {}
        }
    }
}
