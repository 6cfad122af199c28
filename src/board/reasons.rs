//! Why an item is blocked. pmb writes that below `## Blocked`; people put it wherever they marked the block.

use std::collections::HashMap;

use super::index::index_lines;
use super::table::markers;
use super::{Dependency, Id, Item, Milestone, Status, heading, readme};
use crate::markdown::{self, front};
use crate::text;

impl Item {
    /// Why it is blocked, on one line, if a reason was written down.
    pub fn blocked_reason(&self) -> Option<String> {
        if self.status != Status::Blocked {
            return None;
        }
        self.logged_reason().or_else(|| self.listed_reason.clone()).or_else(|| self.told_reason())
    }

    /// The last reason below `## Blocked`.
    pub fn logged_reason(&self) -> Option<String> {
        let section = self.while_blocked(heading::BLOCKED)?;
        let entry = markdown::list_items(section).pop().filter(|_| section.starts_with(['-', '*']));
        entry.map(super::item::undated).or_else(|| markdown::paragraphs(section).into_iter().next())
    }

    /// A reason elsewhere in its own file: in a key, after `**Status:** blocked`, or after a label or heading.
    fn told_reason(&self) -> Option<String> {
        let keyed = ["blocked_reason", "reason", "blocker", "blocked_by", "blocked_on"]
            .iter()
            .find_map(|key| remark(&front::list(&self.text, key).ok()?.join(", ")));
        let status = readme::status_prose(&self.text, self.body);
        if let Some(reason) = keyed.or_else(|| after_word(status.as_deref()?)) {
            return Some(reason);
        }
        // What stands before its last answer or unblocking is no longer the reason.
        let lifted = self
            .sections()
            .into_iter()
            .rfind(|section| section.is(heading::UNBLOCKED) || section.is(heading::ANSWER));
        let from = lifted.map_or(self.body, |section| section.start);
        let paragraphs = markdown::paragraphs(text::without_bom(&self.text[from..]));
        let items = markdown::list_items(&self.text[from..]);
        let labelled = paragraphs.iter().chain(&items).filter(|said| **said != self.title);
        labelled.filter_map(|said| after_word(said)).next_back().or_else(|| {
            let label = paragraphs.iter().rposition(|said| label_length(said).is_some())?;
            paragraphs.get(label + 1).cloned()
        })
    }
}

/// The length of the word that starts `Blocked: …` and its kin.
fn label_length(said: &str) -> Option<usize> {
    let bare = said.trim_start_matches(|c: char| !c.is_alphanumeric());
    let label = ["blocked", "blockers", "blocker", "parked", "on hold", "why blocked"]
        .iter()
        .find(|label| {
            bare.split_at_checked(label.len()).is_some_and(|(word, rest)| {
                word.eq_ignore_ascii_case(label) && !rest.starts_with(char::is_alphanumeric)
            })
        })?;
    Some(said.len() - bare.len() + label.len())
}

/// What plain text says after such a word.
fn after_word(said: &str) -> Option<String> {
    remark(&said[label_length(said)?..])
}

/// Plain text without the date, the dashes and the brackets around it.
fn remark(said: &str) -> Option<String> {
    let mut said = said.trim_start_matches([' ', ':', '.', '—', '–', '-']);
    let undated = said.trim_start_matches('(');
    if undated.get(..10).is_some_and(|date| date.parse::<jiff::civil::Date>().is_ok())
        && (undated.len() == said.len() || undated[10..].starts_with(')'))
    {
        said = undated[10..].trim_start_matches([')', ' ', ':', '.', '—', '–', '-']);
    }
    let said = said.trim_end();
    let said = said.strip_prefix('(').and_then(|it| it.strip_suffix(')')).unwrap_or(said);
    said.contains(char::is_alphanumeric).then(|| said.to_owned())
}

/// The reason in a row's or an index line's `**BLOCKED (…)**`, or after its `**blocked:**`.
pub fn marked_reason(line: &str) -> Option<String> {
    let marker = markers(line, 0..line.len()).find(|marker| marker.status == Status::Blocked)?;
    let plain = |text: &str| remark(&markdown::plain(&text::one_line(text)));
    plain(&line[marker.word.end..marker.whole.end - 2]).or_else(|| {
        let after = line[marker.whole.end..].split('|').next().unwrap_or_default();
        // After a dash may come the item's linked title.
        plain(after).filter(|_| !after.trim_start_matches([' ', '—']).starts_with('['))
    })
}

/// The reasons that a workstream's README gives in its index lines.
pub(super) fn in_index(workstream: &Item) -> HashMap<Id, String> {
    let lines =
        index_lines(workstream.id, &workstream.text).into_iter().filter(|line| !line.struck);
    lines.filter_map(|line| Some((line.id, marked_reason(&workstream.text[line.line])?))).collect()
}

/// A part of the prose after `**Status:**` that calls work blocked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SaidBlocked {
    /// The tasks that it is about. If it names none, it is about the whole milestone.
    pub tasks: Vec<Id>,
    /// The first item that it names as the cause.
    pub cause: Option<Id>,
    pub clause: String,
}

impl Milestone {
    /// What its Status line calls blocked, as in `in progress (t001 done; t002 blocked on a permit)`.
    pub fn said_blocked(&self) -> Vec<SaidBlocked> {
        let prose = readme::status_prose(&self.readme.text, self.readme.body).unwrap_or_default();
        let prose = Status::leading(&prose).map_or(prose.as_str(), |(_, length)| &prose[length..]);
        let prose = text::shorten(remark(prose).as_deref().unwrap_or_default(), 10_000);
        let clauses = prose.split(';').flat_map(|part| part.split(". "));
        clauses.filter_map(|clause| said_blocked(clause.trim(), self.id())).collect()
    }

    /// Gives each blocked task the reason that its row or the Status line has for it.
    pub(super) fn note_listed_reasons(&mut self) {
        if !self.tasks.iter().any(|task| task.status == Status::Blocked) {
            return;
        }
        let mut reasons = HashMap::new();
        for said in self.said_blocked() {
            reasons.extend(said.tasks.iter().map(|id| (id.number(), said.clause.clone())));
        }
        for row in &self.table.rows {
            let reason = marked_reason(&self.readme.text[row.line.clone()]);
            reasons.extend(reason.map(|reason| (row.number, reason)));
        }
        for task in self.tasks.iter_mut().filter(|task| task.status == Status::Blocked) {
            task.listed_reason = reasons.remove(&task.id.number());
        }
    }
}

fn said_blocked(clause: &str, milestone: Id) -> Option<SaidBlocked> {
    let lower = clause.to_lowercase();
    let words: Vec<&str> =
        lower.split([' ', ',', '(', ')', ':', '`', '+']).filter(|it| !it.is_empty()).collect();
    let at = words.iter().position(|word| {
        matches!(word.trim_end_matches('.'), "blocked" | "waiting" | "awaiting" | "parked")
    })?;
    let is_past = |word: &&str| matches!(*word, "not" | "no" | "was" | "were" | "nothing" | "none");
    if words[at.saturating_sub(2)..at].iter().any(is_past) {
        return None;
    }
    let ids = |words: &[&str]| {
        let mut ids = Vec::new();
        for word in words.iter().filter(|word| word.starts_with(['t', 'm', 'w'])) {
            // `t002/t003` is two tasks, but `m2/t003` is one.
            let word = word.trim_end_matches('.');
            let word = if word.starts_with('t') { word.replace('/', " ") } else { word.into() };
            ids.extend(Dependency::parse_all(&word, milestone).iter().filter_map(Dependency::id));
        }
        ids
    };
    let is_other_state = |word: &&str| {
        Status::parse(word).is_some() || matches!(*word, "progress" | "next" | "ready")
    };
    let subject = words[..at].rsplit(is_other_state).next()?;
    let (tasks, cause) = (ids(subject), ids(&words[at..]).first().copied());
    let is_of_whole = subject.iter().all(|word| matches!(*word, "—" | "-" | "but" | "still"));
    (is_of_whole || !tasks.is_empty()).then(|| SaidBlocked { tasks, cause, clause: clause.into() })
}
