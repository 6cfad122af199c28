//! Merging the file of an item that both sides changed.

use super::Three;
use super::entries::{self, Slotted};
use super::lines::{self, Additions, SLOT, Text};
use super::state::Winner;
use crate::board::{Id, Item, Kind, heading, readme};
use crate::markdown::{self, Splice, front};
use crate::text;

const FORMER_ID: &str = "<!-- pmb:was ";

/// An item's file in the parts that merge in different ways, with `\n` for line endings.
#[derive(Default)]
struct Parts {
    front: String,
    /// What it asks for.
    statement: String,
    /// What happened to it: the sections that pmb appends. It starts with the blank line before them.
    history: String,
}

impl Parts {
    fn of(item: &Item) -> Self {
        let start = item.history_start();
        let tidy = |text: &str| {
            let text = text::without_bom(text).replace("\r\n", "\n");
            let mut kept = String::new();
            for line in text.split_inclusive('\n') {
                if !line.starts_with(FORMER_ID) {
                    kept += line;
                } else if kept.ends_with("\n\n") {
                    kept.pop();
                }
            }
            lines::ended(kept.trim_end_matches('\n'))
        };
        let history = tidy(&item.text[start..]);
        Self {
            front: tidy(&item.text[..item.body]),
            statement: tidy(&item.text[item.body..start]),
            history: if history.is_empty() { history } else { format!("\n{history}") },
        }
    }

    /// Makes the state read as it does in `winner`, so that it is no difference between the sides.
    fn with_state_of(mut self, winner: &Item) -> Self {
        if winner.id.kind() == Kind::Task {
            let written = front::Front::parse(&winner.text)
                .ok()
                .flatten()
                .and_then(|it| it.get("status")?.text().ok()?);
            self.front = written
                .and_then(|word| front::set(&self.front, "status", &word).ok())
                .unwrap_or(self.front);
        } else if let Some(own) =
            readme::status_word(&self.statement, 0).filter(|word| word.status.is_some())
            && let Some(word) =
                readme::status_word(&winner.text, winner.body).filter(|word| word.status.is_some())
        {
            self.statement = markdown::splice(
                &self.statement,
                [Splice::replace(own.range, &winner.text[word.range])],
            );
        }
        self
    }
}

/// The words of what an item asks for, without its heading and all that changes as it is worked on.
pub fn gist(item: &Item) -> String {
    let mut statement = Parts::of(item).statement;
    if let Some(word) = readme::status_word(&statement, 0) {
        statement.replace_range(word.range, "");
    }
    let frame = Slotted::listing(item.id, &statement).frame;
    let own = frame.lines().filter(|line| !line.starts_with(SLOT) && !line.starts_with("# "));
    markdown::paragraphs(&own.collect::<Vec<_>>().join("\n")).join(" ")
}

pub fn merge(
    ancestor: Option<&Item>,
    upstream: &Item,
    local: &Item,
    winner: Winner,
    retitled: &dyn Fn(Id) -> bool,
) -> Text {
    let is_task = upstream.id.kind() == Kind::Task;
    let leader = if winner == Winner::Local { local } else { upstream };
    let parts = |item: &Item| {
        if winner == Winner::Neither && is_task {
            Parts::of(item)
        } else {
            Parts::of(item).with_state_of(leader)
        }
    };
    let (there, here) = (parts(upstream), parts(local));
    let mut old = ancestor.map_or_else(|| shared(&there, &here), parts);
    if winner == Winner::Neither && is_task {
        // Each side must differ from the ancestor for the two to stand between markers.
        old.front = front::remove(&old.front, "status").unwrap_or(old.front);
    }
    let parts = Three { ancestor: old, upstream: there, local: here };

    let mut merged = entries::merge_front(parts.each().map(|part| part.front.as_str()));
    merged.push(entries::merge_body(
        upstream.id,
        parts.each().map(|part| part.statement.as_str()),
        retitled,
    ));
    let clash = format!("it is {} upstream, but {} locally", upstream.status, local.status);
    let histories = parts.each().map(|part| part.history.as_str());
    if winner == Winner::Neither && !is_task {
        let [there, here] =
            [histories.upstream, histories.local].map(|side| side.strip_prefix(histories.ancestor));
        merged.text += there.and(here).map_or("", |_| histories.ancestor);
        let (there, here) = there.zip(here).unwrap_or((histories.upstream, histories.local));
        merged.text.push('\n');
        merged.push(Text::disputed(there, here, format!("{clash}; it lies where upstream has it")));
    } else {
        merged.push(merge_history(histories, winner));
        merged
            .disputes
            .iter_mut()
            .filter(|reason| reason.contains("`status`"))
            .for_each(|it| it.clone_from(&clash));
    }
    let mut former = upstream.former_ids();
    former.extend(local.former_ids().into_iter().filter(|id| !upstream.former_ids().contains(id)));
    let text = former
        .iter()
        .fold(merged.text, |text, id| markdown::with_mark(&text, "was", &id.to_string()));
    let bom = upstream.text.strip_suffix(text::without_bom(&upstream.text)).unwrap_or_default();
    Text { text: format!("{bom}{}", markdown::with_newlines_of(&upstream.text, &text)), ..merged }
}

/// Stands in for the ancestor of an item that both sides added.
fn shared(one: &Parts, other: &Parts) -> Parts {
    let common = |one: &str, other: &str| {
        let diff = similar::TextDiff::from_lines(one, other);
        diff.iter_all_changes()
            .filter(|line| line.tag() == similar::ChangeTag::Equal)
            .map(|line| line.value())
            .collect()
    };
    Parts {
        front: common(&one.front, &other.front),
        statement: common(&one.statement, &other.statement),
        history: String::new(),
    }
}

/// Keeps all that both sides appended. The winner's comes last, since the last word counts.
fn merge_history(histories: Three<&str>, winner: Winner) -> Text {
    let Three { ancestor, upstream, local } = histories;
    let (first, last) = if winner == Winner::Local { (upstream, local) } else { (local, upstream) };
    if !first.starts_with(ancestor) || !last.starts_with(ancestor) {
        return lines::merge(Three { ancestor, upstream: first, local: last }, Additions::KeepBoth);
    }
    if first.starts_with(last) {
        return Text::clean(first);
    }
    let [first, last] = [first, last].map(|side| appended(side, ancestor.len()));
    let mut text = ancestor.to_owned();
    let mut seen = first.1.clone();
    let is_repeat = |section: &&&str| {
        seen.iter().position(|other| other == *section).map(|at| seen.remove(at)).is_some()
    };
    let repeats: Vec<&&str> = last.1.iter().filter(is_repeat).collect();
    text += if last.0.starts_with(first.0) { "" } else { first.0 };
    text += last.0;
    let comments = format!("\n## {}\n\n", heading::COMMENTS);
    let mut in_comments = false;
    for section in first.1.iter().filter(|section| !repeats.contains(section)).chain(&last.1) {
        let entries = section.strip_prefix(&comments);
        text += entries.filter(|_| in_comments).unwrap_or(section);
        in_comments = entries.is_some();
    }
    Text::clean(text)
}

/// What follows byte `from`: lines that continue the section there, and whole sections, each with the blank line before it.
fn appended(history: &str, from: usize) -> (&str, Vec<&str>) {
    let sections = markdown::sections(history, 0).into_iter().filter(|section| section.level == 2);
    let starts =
        sections.map(|section| section.start.saturating_sub(1)).filter(|start| *start >= from);
    let cuts: Vec<usize> = [from].into_iter().chain(starts).chain([history.len()]).collect();
    let mut pieces = cuts.windows(2).filter_map(|cut| history.get(cut[0]..cut[1]));
    (pieces.next().unwrap_or_default(), pieces.collect())
}
