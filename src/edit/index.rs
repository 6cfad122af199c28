//! Keeps a workstream's README in step with its milestones and notes.

use std::collections::HashMap;

use super::fix::{Fix, Fixer, Weight, line_after, marker_for, remove_marker, unmark};
use crate::board::index::{IndexLine, index_lines, line_for};
use crate::board::table::{Marker, markers};
use crate::board::{Id, Item, Kind, Milestone, Place, Status, marked_reason};
use crate::markdown::{self, Splice};
use crate::text;
use crate::tree::path;

/// What an index line says of a milestone or a note.
#[derive(Debug, Clone)]
pub struct Listing {
    pub id: Id,
    pub place: Place,
    pub title: String,
    pub status: Status,
    /// The number of tasks, and then the other ways that people count them: without the dropped, and by rows.
    pub counts: Option<[usize; 3]>,
    /// Whether it has just been made.
    pub is_new: bool,
    pub former_title: Option<String>,
    /// Why it is blocked. An operation keeps it only if it has just been given.
    pub reason: Option<String>,
    pub former_reason: Option<String>,
}

impl Listing {
    pub fn of_note(note: &Item) -> Self {
        Self {
            id: note.id,
            place: note.place,
            title: note.title.clone(),
            status: note.status,
            counts: None,
            is_new: false,
            former_title: None,
            reason: note.logged_reason(),
            former_reason: None,
        }
    }

    pub fn of_milestone(milestone: &Milestone) -> Self {
        let kept = milestone.tasks.iter().filter(|task| task.status != Status::Dropped).count();
        Self {
            counts: Some([milestone.tasks.len(), kept, milestone.table.rows.len()]),
            ..Self::of_note(&milestone.readme)
        }
    }
}

/// The fixes in a workstream's README for some of its items.
pub fn index_fixes(workstream: &Item, listings: &[Listing]) -> Vec<Fix> {
    if workstream.flaw.is_some() || workstream.text.is_empty() {
        return Vec::new();
    }
    let lines = index_lines(workstream.id, &workstream.text);
    let source = workstream.text.as_str();
    let gives_reasons = listings.iter().any(|listing| listing.reason.is_some())
        && (source.contains("BLOCKED (") || source.contains("was blocked ("));
    let index =
        Index { fixer: Fixer::new(workstream), file: workstream, source, lines, gives_reasons };
    // Diaries mention items too, so a line with a checkbox comes first.
    let mut living: Vec<&IndexLine> = index.lines.iter().filter(|line| !line.struck).collect();
    living.sort_by_key(|line| line.checkbox.is_none());
    let by_id: HashMap<Id, &IndexLine> =
        living.into_iter().rev().map(|line| (line.id, line)).collect();
    let (mut fixes, mut missing) = (Vec::new(), Vec::new());
    for listing in listings.iter().filter(|listing| listing.status != Status::Broken) {
        match by_id.get(&listing.id) {
            Some(line) => fixes.extend(
                [Index::checkbox, Index::marker, Index::count, Index::title]
                    .iter()
                    .filter_map(|fix| fix(&index, line, listing)),
            ),
            None => missing.push(listing),
        }
    }
    fixes.extend(index.missing(&missing));
    fixes
}

struct Index<'a> {
    fixer: Fixer<'a>,
    file: &'a Item,
    source: &'a str,
    lines: Vec<IndexLine>,
    /// Whether its markers say why an item is blocked, so that a new one should.
    gives_reasons: bool,
}

fn blocked_marker(reason: &str) -> String {
    format!("**BLOCKED ({})**", markdown::title(&text::shorten(reason, 200)))
}

impl Index<'_> {
    fn checkbox(&self, line: &IndexLine, listing: &Listing) -> Option<Fix> {
        let closed = listing.status.is_closed();
        let inside = line.checkbox.clone().filter(|_| line.is_ticked(self.source) != closed)?;
        let message = format!(
            "{} is {}, but its box is {}",
            listing.id,
            listing.status,
            if closed { "not ticked" } else { "ticked" }
        );
        Some(self.fixer.fix(
            listing.id,
            Weight::Error,
            "checkbox",
            message,
            Splice::replace(inside, if closed { "x" } else { " " }),
        ))
    }

    fn marker(&self, line: &IndexLine, listing: &Listing) -> Option<Fix> {
        let found: Vec<_> = markers(self.source, line.line.clone()).collect();
        if let Some(marker) = found.iter().find(|marker| marker.status == listing.status) {
            return self.new_reason(marker, listing);
        }
        if let Some(stale) = found.iter().find(|marker| marker_for(marker.status).is_some()) {
            let message =
                format!("{} is {}, but its line says {}", listing.id, listing.status, stale.status);
            return Some(self.fixer.fix(
                listing.id,
                Weight::Warning,
                "index-status",
                message,
                self.without(stale, listing),
            ));
        }
        // A tick says "done" already.
        let marker = marker_for(listing.status).filter(|_| listing.status != Status::Done)?;
        let marker = match &listing.reason {
            Some(reason) if self.gives_reasons => blocked_marker(reason),
            _ => marker,
        };
        // It goes before an earlier reason, since people and scripts take the first one of a line.
        let earlier = self.source[line.line.clone()].to_ascii_lowercase().find("— was blocked (");
        let splice = match earlier.filter(|_| listing.status == Status::Blocked) {
            Some(at) => Splice::insert(line.line.start + at, format!("— {marker} ")),
            None => {
                let end = markdown::trimmed(self.source, line.line.clone()).end;
                Splice::insert(end, format!(" — {marker}"))
            }
        };
        Some(self.fixer.cosmetic(listing.id, splice))
    }

    /// Puts the reason for which an item has just been blocked again in place of its marker's.
    fn new_reason(&self, marker: &Marker, listing: &Listing) -> Option<Fix> {
        let (written, wanted) =
            (&self.source[marker.whole.clone()], blocked_marker(listing.reason.as_ref()?));
        if written == wanted || marked_reason(written).is_none() {
            return None;
        }
        let text = match self.without(marker, listing).text {
            kept if kept.is_empty() => wanted,
            kept => format!("{wanted} — {kept}"),
        };
        Some(self.fixer.cosmetic(listing.id, Splice::replace(marker.whole.clone(), text)))
    }

    /// Takes a marker away. Its reason stays on the line, unless the item's own file has that too.
    fn without(&self, marker: &Marker, listing: &Listing) -> Splice {
        let logged = listing.former_reason.as_deref().map(blocked_marker);
        if logged.as_deref() == Some(&self.source[marker.whole.clone()]) {
            remove_marker(self.source, marker)
        } else {
            unmark(self.source, marker)
        }
    }

    fn count(&self, line: &IndexLine, listing: &Listing) -> Option<Fix> {
        let counts @ [tasks, ..] = listing.counts?;
        let titles = [listing.title.as_str(), listing.former_title.as_deref().unwrap_or_default()];
        let (said, words) = line.count(self.source, &titles).filter(|(said, _)| *said != tasks)?;
        let weight = if counts.contains(&said) { Weight::Cosmetic } else { Weight::Error };
        let wanted = text::count(tasks, "task");
        let message = format!("{} has {wanted}, but its line says {said}", listing.id);
        Some(self.fixer.fix(
            listing.id,
            weight,
            "task-count",
            message,
            Splice::replace(words, wanted),
        ))
    }

    fn title(&self, line: &IndexLine, listing: &Listing) -> Option<Fix> {
        let former = markdown::escape(
            listing
                .former_title
                .as_ref()
                .filter(|former| **former != listing.title && !former.is_empty())?,
        );
        let (text, wanted) = (&self.source[line.line.clone()], markdown::escape(&listing.title));
        let find = |title: &str| {
            let whole = |(at, _): &(usize, &str)| {
                let rest = &text[at + title.len()..];
                (text[..*at].ends_with("— ") || text[..*at].ends_with('['))
                    && (rest.trim().is_empty()
                        || ["](", " (", " ←", " — "].iter().any(|end| rest.starts_with(end)))
            };
            text.match_indices(title).find(whole).map(|(at, _)| line.line.start + at)
        };
        let start =
            find(&former).filter(|_| wanted.len() < former.len() || find(&wanted).is_none())?;
        Some(self.fixer.cosmetic(listing.id, Splice::replace(start..start + former.len(), wanted)))
    }

    /// Closed lines may have been rolled out of the README, and many boards list no notes, so neither is missed.
    fn missing(&self, listings: &[&Listing]) -> Vec<Fix> {
        let mut fixes = Vec::new();
        for kind in [Kind::Milestone, Kind::Note] {
            let peers: Vec<&IndexLine> = self
                .lines
                .iter()
                .filter(|line| {
                    line.id.kind() == kind
                        && !line.struck
                        && (kind == Kind::Note || line.checkbox.is_some())
                })
                .collect();
            let newest = peers.iter().max_by_key(|line| line.id);
            let newest_first =
                peers.len() > 1 && newest.is_some_and(|newest| newest.id == peers[0].id);
            let loose = peers.windows(2).next_back().is_some_and(|pair| {
                let gap = &self.source[pair[0].line.end..pair[1].line.start];
                gap.trim().is_empty() && gap.matches('\n').count() > 1
            });
            let gap = if loose { "\n" } else { "" };
            for listing in listings.iter().filter(|listing| {
                listing.id.kind() == kind
                    && (listing.is_new || (kind == Kind::Milestone && !listing.status.is_closed()))
            }) {
                let line = self.new_line(listing, newest.copied());
                let splice = match newest {
                    Some(newest) if newest_first => Splice::insert(
                        newest.line.start,
                        markdown::with_newlines_of(self.source, &format!("{line}\n{gap}")),
                    ),
                    Some(newest) => {
                        line_after(self.source, self.end_of_entry(newest), &format!("{gap}{line}"))
                    }
                    None if kind == Kind::Note => break,
                    None => self.first_line(&line),
                };
                let message =
                    format!("{} is not listed in the README of {}", listing.id, self.file.id);
                let weight = if kind == Kind::Note { Weight::Cosmetic } else { Weight::Warning };
                let fix = self.fixer.fix(listing.id, weight, "not-listed", message, splice);
                // The others follow in the next pass, once there is a list to join.
                if newest.is_none() {
                    let is_listed = |text: &str| {
                        line_for(&index_lines(self.file.id, text), listing.id).is_some()
                    };
                    fixes.push(self.fixer.if_read_back(fix, is_listed));
                    break;
                }
                fixes.push(fix);
            }
        }
        fixes
    }

    /// The end of a line and of any list nested under it.
    fn end_of_entry(&self, line: &IndexLine) -> usize {
        let mut lines = markdown::lines(self.source, line.line.start);
        let indent = lines.next().map_or(0, |first| first.indent());
        lines
            .take_while(|next| next.indent() > indent && !next.text.trim().is_empty())
            .last()
            .map_or(line.line.end, |last| last.end())
    }

    fn first_line(&self, line: &str) -> Splice {
        let section = self.file.sections().into_iter().find(|section| section.is("Milestones"));
        let end = self.source
            [..section.as_ref().map_or(self.source.len(), |section| section.body.end)]
            .trim_end_matches(['\r', '\n'])
            .len();
        line_after(
            self.source,
            end,
            &format!("\n{}{line}", if section.is_some() { "" } else { "## Milestones\n\n" }),
        )
    }

    fn new_line(&self, listing: &Listing, model: Option<&IndexLine>) -> String {
        let like = model.map_or("", |model| &self.source[model.line.clone()]);
        let like_name = model.map_or("**", |model| &self.source[model.name.clone()]);
        let bullet = like.trim_start().chars().next().unwrap_or('-');
        let checkbox = match model.is_none_or(|model| model.checkbox.is_some()) {
            true if listing.status.is_closed() => "[x] ",
            true => "[ ] ",
            false => "",
        };
        let link = format!(
            "{}{}",
            if like.contains("](./") { "./" } else { "" },
            path::relative(&self.file.path(), &listing.place.path())
        );
        let (name, title) = (listing.id.name(), markdown::title(&listing.title));
        let entry = match like_name.chars().next() {
            Some('`') => format!("`{name}.md` — {title}"),
            Some('[') if like_name.contains(" — ") => format!("[{name} — {title}]({link})"),
            Some('[') => format!("[{name}]({link}) — {title}"),
            _ if like.contains("— [") => format!("**{name}** — [{title}]({link})"),
            _ => format!("**{name}** — {title}"),
        };
        let count = listing
            .counts
            .map_or_else(String::new, |counts| format!(" ({})", text::count(counts[0], "task")));
        format!("{bullet} {checkbox}{entry}{count}")
    }
}
