//! Text in which some lines are entries with keys: front matter, a task table, an index.
//! Each entry is merged with its counterparts, wherever it stands.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Three;
use super::lines::{self, Additions, SLOT, Text};
use crate::board::index::index_lines;
use crate::board::table::{Table, markers};
use crate::board::{Id, Kind};
use crate::markdown::front::{self, Front};
use crate::markdown::{self, Splice};

/// A text with a slot in place of each entry.
pub struct Slotted<'t> {
    pub frame: String,
    entries: BTreeMap<String, &'t str>,
}

impl<'t> Slotted<'t> {
    /// The ranges are whole lines without their last line ending.
    fn new(text: &'t str, found: Vec<(String, Range<usize>)>) -> Self {
        let (mut entries, mut splices) = (BTreeMap::new(), Vec::new());
        for (mut key, range) in found {
            while entries.contains_key(&key) {
                key.push('+');
            }
            splices.push(Splice::replace(range.clone(), format!("{SLOT}{key}")));
            entries.insert(key, &text[range]);
        }
        Self { frame: markdown::splice(text, splices), entries }
    }

    /// A README's rows or index lines.
    pub fn listing(id: Id, text: &'t str) -> Self {
        let found = match id.kind() {
            Kind::Milestone => {
                // The header is an entry too, since each side pads it to its own widest cells.
                let table = Table::parse(id, text, 0);
                let heads = table.heads.into_iter().map(|head| ("head".to_owned(), head));
                let rows = table.rows.into_iter();
                heads
                    .chain(rows.map(|row| (format!("{} {}", row.number, row.struck), row.line)))
                    .collect()
            }
            Kind::Workstream => {
                let lines = index_lines(id, text).into_iter();
                lines.map(|line| (format!("{} {}", line.id, line.struck), line.line)).collect()
            }
            Kind::Task | Kind::Note => Vec::new(),
        };
        Self::new(text, found)
    }

    fn front(text: &'t str) -> Self {
        let entries =
            Front::parse(text).ok().flatten().map(|front| front.entries).unwrap_or_default();
        let keyed = entries.iter().map(|entry| {
            let end = entry.lines.start + text[entry.lines.clone()].trim_end_matches('\n').len();
            (
                String::from_utf8_lossy(&front::folded(entry.key).collect::<Vec<_>>()).into_owned(),
                entry.lines.start..end,
            )
        });
        Self::new(text, keyed.collect())
    }
}

/// `settle` merges an entry that the sides changed in different ways; it gives whole lines.
fn merge(sides: &Three<Slotted>, settle: impl Fn(&str, Three<Option<&str>>) -> Text) -> Text {
    let frame = lines::merge(sides.each().map(|side| side.frame.as_str()), Additions::KeepBoth);
    let entry = |key: &str| {
        let versions = sides.each().map(|side| side.entries.get(key).copied());
        versions.agreed().map_or_else(
            || settle(key, versions),
            |entry| Text::clean(lines::ended(entry.unwrap_or(""))),
        )
    };
    let mut unplaced: BTreeSet<&str> = sides
        .upstream
        .entries
        .keys()
        .chain(sides.local.entries.keys())
        .map(String::as_str)
        .collect();
    let (mut merged, mut last_end) = (Text { text: String::new(), disputes: frame.disputes }, None);
    for line in frame.text.split_inclusive('\n') {
        let Some(key) = line.strip_prefix(SLOT).map(str::trim_end) else {
            merged.text += line;
            continue;
        };
        if unplaced.remove(key) {
            merged.push(entry(key));
        }
        last_end = Some(merged.text.len());
    }
    // What one side took out and the other changed has lost its slot.
    let before_fence = merged.text.strip_suffix("---\n").map_or(merged.text.len(), str::len);
    let rest = merged.text.split_off(last_end.unwrap_or(before_fence));
    unplaced.into_iter().for_each(|key| merged.push(entry(key)));
    merged.text += &rest;
    merged
}

/// Front matter with its fences, key by key.
pub fn merge_front(texts: Three<&str>) -> Text {
    if let Some(text) = texts.agreed() {
        return Text::clean(text);
    }
    let fenced = texts.map(|text| if text.is_empty() { "---\n---\n" } else { text });
    merge(&fenced.map(Slotted::front), |key, versions| {
        merge_values(key, versions).map(Text::clean).unwrap_or_else(|| {
            let name = crate::board::known_key(key).unwrap_or(key);
            let reason = format!("the sides give `{name}` different values");
            Text::disputed(
                versions.upstream.unwrap_or_default(),
                versions.local.unwrap_or_default(),
                reason,
            )
        })
    })
}

/// A list keeps what either side added and loses what either took out.
fn merge_values(key: &str, versions: Three<Option<&str>>) -> Option<String> {
    let documents =
        versions.map(|entry| format!("---\n{}---\n", lines::ended(entry.unwrap_or_default())));
    let read = |document: &String| {
        Front::parse(document)
            .ok()??
            .entries
            .first()
            .map_or(Some(Vec::new()), |entry| entry.list().ok())
    };
    let (old, upstream, local) =
        (read(&documents.ancestor)?, read(&documents.upstream)?, read(&documents.local)?);
    if let Some(agreed) = (Three { ancestor: &old, upstream: &upstream, local: &local }).agreed() {
        return Some(lines::ended(
            if *agreed == upstream { versions.upstream } else { versions.local }.unwrap_or(""),
        ));
    }
    let written_as_list = |entry: &str| {
        entry.split_once(':').is_some_and(|(_, value)| {
            value.trim_start().starts_with('[') || value.contains("\n  - ")
        })
    };
    let is_list = match crate::board::known_key(key) {
        Some(known) => ["depends_on", "after", "verify", "scope", "protect"].contains(&known),
        None => [versions.upstream, versions.local].into_iter().flatten().all(written_as_list),
    };
    let kept = upstream.iter().filter(|value| local.contains(value) || !old.contains(value));
    let added = local.iter().filter(|value| !old.contains(value) && !upstream.contains(value));
    let model = if versions.upstream.is_some() { &documents.upstream } else { &documents.local };
    let merged =
        front::set_list(model, key, &kept.chain(added).cloned().collect::<Vec<_>>()).ok()?;
    Some(merged.strip_prefix("---\n")?.strip_suffix("---\n")?.to_owned()).filter(|_| is_list)
}

/// A body with rows or index lines. `retitled` tells whether the local side gave a listed item another title.
pub fn merge_body(id: Id, texts: Three<&str>, retitled: &dyn Fn(Id) -> bool) -> Text {
    let columns = Table::parse(id, texts.upstream, 0).columns;
    merge(&texts.map(|text| Slotted::listing(id, text)), |key, versions| {
        let name = key.split(' ').next().unwrap_or_default();
        let listed = name
            .parse()
            .map_or_else(|_| Id::parse(name), |number| Some(id.child(Kind::Task, number)));
        let texts = versions.map(Option::unwrap_or_default);
        let by_cell = || merge_cells(texts, &columns).filter(|_| id.kind() == Kind::Milestone);
        // An entry that both sides made is for one item, and a title is the item's own to dispute.
        let derived = versions.ancestor.is_none() || listed.is_some_and(retitled);
        match by_cell()
            .or_else(|| by_remarks(texts).or(derived.then_some(texts.upstream)).map(String::from))
        {
            Some(line) => Text::clean(lines::ended(&line)),
            None => Text::disputed(
                texts.upstream,
                texts.local,
                "both sides reworded the same line of its list",
            ),
        }
    })
}

fn merge_cells(rows: Three<&str>, columns: &[String]) -> Option<String> {
    let cells = rows.map(|row| row.split('|').collect::<Vec<_>>());
    if cells.each().all().iter().any(|row| row.len() != columns.len() + 2) {
        return None;
    }
    let cell = |position: usize| {
        let cell = cells.each().map(|row| row[position]);
        let name = position.checked_sub(1).and_then(|column| columns.get(column));
        let derived = name.is_some_and(|name| name.starts_with("est") || name.starts_with("dep"));
        let unpadded = cell.map(str::trim).agreed();
        let changed =
            [cell.upstream, cell.local].into_iter().find(|it| Some(it.trim()) == unpadded);
        cell.agreed().or(changed).or_else(|| by_remarks(cell)).or(derived.then_some(cell.upstream))
    };
    Some((0..columns.len() + 2).map(cell).collect::<Option<Vec<_>>>()?.join("|"))
}

/// The version with the newer words of its own. Ticks, markers and counts are recomputed afterwards.
fn by_remarks(versions: Three<&str>) -> Option<&str> {
    let remarks = versions.map(|text| {
        let words = markers(text, 0..text.len()).map(|marker| Splice::replace(marker.word, ""));
        let bare =
            markdown::splice(text, words.collect::<Vec<_>>()).replace("[x]", "").replace("[X]", "");
        bare.replace(" tasks", " task").replace(|c: char| !c.is_alphabetic(), "")
    });
    Some(if *remarks.each().agreed()? == remarks.upstream {
        versions.upstream
    } else {
        versions.local
    })
}
