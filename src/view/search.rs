//! Finding text in the items of a board, the archive included.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;

use super::Summary;
use crate::board::index::index_lines;
use crate::board::table::Table;
use crate::board::{self, Board, Id, Item, Kind, Milestone, Place, Shelf, Status};
use crate::error::{Error, Result};
use crate::{markdown, text};

/// The longest text that can be searched for, in characters.
pub const MAX_QUERY: usize = 500;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Found {
    /// In order of their ids.
    pub items: Vec<Hit>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Hit {
    #[serde(flatten)]
    pub summary: Summary,
    /// The lines that match and those around them, in order.
    pub matches: Vec<Excerpt>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Excerpt {
    pub line: usize,
    pub text: String,
    /// The bytes of `text` that match. A line of context has none.
    pub spans: Vec<Range<usize>>,
}

/// Finds a phrase in any letter case, however it is wrapped, and the item whose id it is. `context` lines come with each match, on either side.
pub fn search(board: &Board, phrase: &str, within: Option<Id>, context: usize) -> Result<Found> {
    let search = Search { board, pattern: pattern(phrase)?, within, context };
    let workstreams = match within {
        Some(id) => vec![board.item(id)?.id.workstream()],
        None => board.workstreams()?,
    };
    let mut units =
        board::filter_map(&workstreams, |id| board.children(*id, &Shelf::ALL).map(Some))?.concat();
    units.retain(|unit| within.is_none_or(|id| id.contains(*unit) || unit.contains(id)));
    let mut items: Vec<Hit> = board::filter_map(&units, |unit| search.unit(*unit).map(Some))?
        .into_iter()
        .flatten()
        .collect();
    let found = items.iter().map(|hit| hit.summary.id).collect();
    for readme in
        workstreams.into_iter().filter_map(|id| search.matching(Place::new(id, Shelf::Open)))
    {
        items.extend(search.hit(&readme, Summary::new(board, &readme), &found));
    }
    // A file need not spell its own id.
    if let Some(id) = Id::parse(phrase.trim()).filter(|id| within.is_none_or(|it| it.contains(*id)))
        && items.iter().all(|hit| hit.summary.id != id)
        && let Some(item) = board.file(id)?
    {
        let summary = search.summary(&item, board.milestone(id)?.as_ref())?;
        items.push(Hit { summary, matches: Vec::new() });
    }
    items.sort_by_key(|hit| hit.summary.id);
    Ok(Found { items })
}

fn pattern(phrase: &str) -> Result<Regex> {
    let bad = || {
        Error::input("bad-query", format!("the text to find must have 1 to {MAX_QUERY} characters"))
            .hint("give a word or a short phrase")
    };
    if phrase.trim().is_empty() || phrase.chars().nth(MAX_QUERY).is_some() {
        return Err(bad());
    }
    // Markdown and YAML put a backslash before some punctuation.
    let spelt = |c: char| {
        format!(
            "{}{}",
            if c.is_ascii_punctuation() { r"\\?" } else { "" },
            regex::escape(&c.to_string())
        )
    };
    let words: Vec<String> =
        phrase.split_whitespace().map(|word| word.chars().map(spelt).collect()).collect();
    RegexBuilder::new(&words.join(r"\s+")).case_insensitive(true).build().map_err(|_| bad())
}

struct Search<'a> {
    board: &'a Board<'a>,
    pattern: Regex,
    within: Option<Id>,
    context: usize,
}

impl Search<'_> {
    /// The hits in a milestone or a note.
    fn unit(&self, id: Id) -> Result<Vec<Hit>> {
        let items: Vec<Item> =
            self.board.places(id)?.into_iter().filter_map(|place| self.matching(place)).collect();
        let found = items.iter().map(|item| item.id).collect();
        // Only what is still to do needs its siblings, to tell whether it is ready or under way.
        let is_todo = items.iter().any(|item| item.status == Status::Todo);
        let milestone = if is_todo { self.board.milestone(id)? } else { None };
        let mut hits = Vec::new();
        for item in &items {
            hits.extend(self.hit(item, self.summary(item, milestone.as_ref())?, &found));
        }
        Ok(hits)
    }

    fn summary(&self, item: &Item, milestone: Option<&Milestone>) -> Result<Summary> {
        let Some(milestone) = milestone else { return Ok(Summary::new(self.board, item)) };
        match milestone.task(item.id) {
            Some(task) => Summary::of_task(self.board, milestone, task),
            None => Ok(Summary::new(self.board, &milestone.readme)),
        }
    }

    /// A file is parsed only if it holds the phrase.
    fn matching(&self, place: Place) -> Option<Item> {
        let wanted = self.within.is_none_or(|id| id.contains(place.id));
        let bytes = wanted.then(|| self.board.tree().read(&place.path()))?.ok()??;
        self.pattern.is_match(&bytes).then(|| Item::read(self.board.tree(), place))?
    }

    /// A row or an index line only repeats its item, so it does not count if that item was `found` itself.
    fn hit(&self, item: &Item, summary: Summary, found: &HashSet<Id>) -> Option<Hit> {
        let repeats: Vec<Range<usize>> = listed_in(item)
            .into_iter()
            .filter(|(id, _)| found.contains(id))
            .map(|(_, line)| line)
            .collect();
        let is_repeat = |at: usize| {
            repeats
                .get(repeats.partition_point(|line| line.end <= at))
                .is_some_and(|line| line.contains(&at))
        };
        let spans = self.pattern.find_iter(item.text.as_bytes()).map(|found| found.range());
        let spans: Vec<Range<usize>> = spans.filter(|span| !is_repeat(span.start)).collect();
        (!spans.is_empty())
            .then(|| Hit { summary, matches: excerpts(&item.text, &spans, self.context) })
    }
}

/// Gives the matches of a search as the rendered item has them, without Markdown's own signs.
pub struct Reader<'a> {
    board: &'a Board<'a>,
    pattern: Regex,
}

impl<'a> Reader<'a> {
    pub fn new(board: &'a Board<'a>, phrase: &str) -> Result<Self> {
        Ok(Self { board, pattern: pattern(phrase)? })
    }

    /// None repeats the title. A phrase that only the file has, in a key or a link's address, comes with its line.
    pub fn excerpts(&self, hit: &Hit) -> Vec<Excerpt> {
        let Ok(Some(item)) = self.board.file(hit.summary.id) else { return hit.matches.clone() };
        let body = text::without_bom(&item.text[item.body..]);
        let title = markdown::sections(body, 0).into_iter().next().filter(|first| first.level == 1);
        let rest = title.map(|title| markdown::Splice::replace(title.start..title.body.start, ""));
        let words = words(&markdown::splice(body, rest));
        let spans: Vec<_> = self.pattern.find_iter(words.as_bytes()).map(|it| it.range()).collect();
        if !spans.is_empty() {
            return excerpts(&words, &spans, 0);
        }
        if self.pattern.is_match(item.title.as_bytes()) {
            return Vec::new();
        }
        hit.matches.clone()
    }
}

/// What some Markdown says, with a line for each paragraph, list item or row of a table.
fn words(source: &str) -> String {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let mut words = String::new();
    for event in Parser::new_ext(source, options) {
        match event {
            Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) => {
                words.push_str(&text)
            }
            Event::SoftBreak | Event::HardBreak => words.push(' '),
            Event::Start(Tag::TableCell) if !words.ends_with('\n') => words.push_str(" · "),
            Event::Start(Tag::Item | Tag::Table(_) | Tag::CodeBlock(_))
            | Event::End(
                TagEnd::Paragraph
                | TagEnd::Heading(_)
                | TagEnd::Item
                | TagEnd::TableHead
                | TagEnd::TableRow,
            ) => words.push('\n'),
            _ => {}
        }
    }
    words
}

fn listed_in(readme: &Item) -> Vec<(Id, Range<usize>)> {
    match readme.id.kind() {
        Kind::Workstream => index_lines(readme.id, &readme.text)
            .into_iter()
            .map(|line| (line.id, line.line))
            .collect(),
        Kind::Milestone => {
            let rows = Table::parse(readme.id, &readme.text, readme.body).rows.into_iter();
            rows.map(|row| (readme.id.child(Kind::Task, row.number), row.line)).collect()
        }
        Kind::Task | Kind::Note => Vec::new(),
    }
}

fn excerpts(source: &str, spans: &[Range<usize>], context: usize) -> Vec<Excerpt> {
    let lines: Vec<markdown::Line> = markdown::lines(source, 0).collect();
    let index_at = |offset: usize| lines.partition_point(|line| line.next <= offset);
    let mut shown = BTreeSet::new();
    for span in spans {
        let first = index_at(span.start)
            .saturating_sub(context)
            .max(shown.last().map_or(0, |last| last + 1));
        shown.extend(
            first
                ..index_at(span.end - 1).saturating_add(context).saturating_add(1).min(lines.len()),
        );
    }
    let excerpt = |index: usize| {
        let line = lines.get(index)?;
        let later = spans.iter().skip(spans.partition_point(|span| span.end <= line.start));
        let here = later.take_while(|span| span.start < line.end());
        let spans = here.map(|span| {
            span.start.saturating_sub(line.start)..span.end.min(line.end()) - line.start
        });
        Some(Excerpt { line: index + 1, text: line.text.to_owned(), spans: spans.collect() })
    };
    shown.into_iter().filter_map(excerpt).collect()
}

impl Excerpt {
    /// The line in pieces, each with whether it matches. A long line is cut to about `width` characters at its first match.
    pub fn pieces(&self, width: usize) -> Vec<(String, bool)> {
        let part = |range: Range<usize>| self.text.get(range).unwrap_or_default();
        let first = self.spans.first().map_or(0, |span| span.start);
        let is_long = self.text.chars().nth(width).is_some();
        let mut done = part(0..first)
            .char_indices()
            .nth_back(width / 3)
            .filter(|_| is_long)
            .map_or(0, |(at, _)| at);
        let mut pieces = Vec::from_iter((done > 0).then(|| ("…".to_owned(), false)));
        let mut room = width;
        let ends = self.spans.iter().flat_map(|span| [(span.start, false), (span.end, true)]);
        for (end, matches) in ends.chain([(self.text.len(), false)]) {
            let whole = part(done..end);
            pieces.push((text::shorten(whole, room), matches));
            let Some(left) = room.checked_sub(whole.chars().count()) else { break };
            (room, done) = (left, end);
        }
        pieces
    }
}
