//! Three-way merging of text.

use similar::{MergeResolution, TextMerge};

use super::Three;

/// Starts a line that stands in for an entry, which is merged by itself. No text file holds it.
pub const SLOT: char = '\0';

/// Merged text, and why it holds conflict markers, if it does.
#[derive(Debug, Default)]
pub struct Text {
    pub text: String,
    pub disputes: Vec<String>,
}

impl Text {
    pub fn clean(text: impl Into<String>) -> Self {
        Self { text: text.into(), disputes: Vec::new() }
    }

    pub fn disputed(upstream: &str, local: &str, reason: impl Into<String>) -> Self {
        let [upstream, local] = [upstream, local].map(ended);
        let text = format!("<<<<<<< upstream\n{upstream}=======\n{local}>>>>>>> local\n");
        Self { text, disputes: vec![reason.into()] }
    }

    pub fn push(&mut self, more: Self) {
        self.text += &more.text;
        self.disputes.extend(more.disputes);
    }
}

/// A text with conflict markers as it would read if upstream, or the local side, won every dispute. `None` if it has none.
pub fn sides(text: &str) -> Option<[String; 2]> {
    let (mut sides, mut within, mut found) = ([String::new(), String::new()], None, false);
    for line in text.split_inclusive('\n') {
        match (within, line.trim_end()) {
            (None, marker) if marker.starts_with("<<<<<<< ") => within = Some(0),
            (Some(0), "=======") => within = Some(1),
            (Some(1), marker) if marker.starts_with(">>>>>>> ") => (within, found) = (None, true),
            (Some(side), _) => sides[side] += line,
            (None, _) => sides.iter_mut().for_each(|side| *side += line),
        }
    }
    found.then_some(sides)
}

/// The text with a line ending at its end, unless it is empty.
pub fn ended(text: &str) -> String {
    if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") }
}

/// What to do where both sides added lines at one spot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Additions {
    KeepBoth,
    Dispute,
}

pub fn merge(texts: Three<&str>, additions: Additions) -> Text {
    if let Some(text) = texts.agreed() {
        return Text::clean(text);
    }
    let texts = texts.map(ended);
    let merge = TextMerge::from_lines(
        texts.ancestor.as_str(),
        texts.upstream.as_str(),
        texts.local.as_str(),
    );
    let mut merged = Text::default();
    for region in merge.regions() {
        let lines = Three::<Vec<&str>> {
            ancestor: region.base_range().filter_map(|line| merge.base_line(line)).collect(),
            upstream: region.ours_range().filter_map(|line| merge.ours_line(line)).collect(),
            local: region.theirs_range().filter_map(|line| merge.theirs_line(line)).collect(),
        };
        merged.push(match region.resolution() {
            MergeResolution::Theirs => Text::clean(lines.local.concat()),
            MergeResolution::Conflict => {
                settle(&lines, additions).map(Text::clean).unwrap_or_else(|| {
                    Text::disputed(
                        &lines.upstream.concat(),
                        &lines.local.concat(),
                        "both sides changed the same lines",
                    )
                })
            }
            _ => Text::clean(lines.upstream.concat()),
        });
    }
    merged
}

/// Edits that only touch are no disagreement.
fn settle(lines: &Three<Vec<&str>>, additions: Additions) -> Option<String> {
    let Three { ancestor, upstream, local } = lines;
    if ancestor.is_empty() {
        return (additions == Additions::KeepBoth).then(|| both(upstream, local));
    }
    let line_by_line = || {
        let sides = upstream.iter().zip(local).filter(|_| upstream.len() == local.len());
        let each = ancestor.iter().zip(sides).map(|(old, (up, lo))| Three {
            ancestor: *old,
            upstream: *up,
            local: *lo,
        });
        each.map(Three::agreed)
            .collect::<Option<String>>()
            .filter(|_| [upstream.len(), local.len()] == [ancestor.len(); 2])
    };
    let around = |adder: &[&str], editor: &[&str]| {
        let start =
            adder.windows(ancestor.len()).position(|window| window == ancestor.as_slice())?;
        let added = [&adder[..start], &adder[start + ancestor.len()..]];
        let is_apart =
            !added.concat().iter().any(|line| !line.trim().is_empty() && editor.contains(line));
        is_apart.then(|| [added[0], editor, added[1]].concat().concat())
    };
    let beside_slots = || {
        let prose = lines
            .each()
            .map(|side| side.iter().filter(|line| !line.starts_with(SLOT)).collect::<Vec<_>>());
        let (main, other) = if *prose.each().agreed()? == prose.upstream {
            (upstream, local)
        } else {
            (local, upstream)
        };
        let slots = other.iter().filter(|line| line.starts_with(SLOT) && !main.contains(line));
        let at = main
            .iter()
            .rposition(|line| line.starts_with(SLOT))
            .map_or(main.len(), |last| last + 1);
        Some(main[..at].iter().chain(slots).chain(&main[at..]).copied().collect())
    };
    let touching = || around(upstream, local).or_else(|| around(local, upstream));
    line_by_line()
        .or_else(|| beside_slots().or_else(touching).filter(|_| additions == Additions::KeepBoth))
}

/// Two additions, one after the other. A heading or a table's head that starts both is kept once.
fn both(first: &[&str], second: &[&str]) -> String {
    if first.starts_with(second) || second.starts_with(first) {
        return if first.len() > second.len() { first } else { second }.concat();
    }
    let frames = |line: &str| line.trim().is_empty() || line.starts_with(['#', '|', SLOT]);
    let shared =
        first.iter().zip(second).take_while(|(one, other)| one == other && frames(one)).count();
    let (shared, rest) = second.split_at(shared);
    let in_list = rest.first().is_some_and(|line| line.starts_with(['-', '*', '|', SLOT]));
    let parted = shared.last().is_some_and(|line| line.trim().is_empty()) && !in_list;
    [first.concat(), if parted { "\n" } else { "" }.into(), rest.concat()].concat()
}
