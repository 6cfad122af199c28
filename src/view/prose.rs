//! An item's body, for a front that draws parts of it by itself.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use super::Shown;
use crate::board::heading;
use crate::markdown::{self, Section, Splice};
use crate::text::one_line;

/// An item's evidence as it is written. Every line of the section is in one of the two parts.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct WrittenEvidence {
    /// The lines that are just as pmb writes them, in order.
    pub facts: Vec<Fact>,
    /// All else, as Markdown: what a person wrote, added or changed.
    pub remarks: String,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Fact {
    pub label: String,
    /// Markdown.
    pub value: String,
}

impl Shown {
    /// The body without its title, its open question, its task table and its present evidence.
    pub fn prose(&self) -> String {
        let sections = markdown::sections(&self.body, 0);
        let is_table = |section: &&Section| {
            let mut lines = self.body[section.body.clone()].lines();
            lines.all(|line| line.is_empty() || line.starts_with('|'))
        };
        let drawn = [
            last(&sections, heading::DECISION).filter(|_| self.question.is_some()),
            last(&sections, heading::EVIDENCE).filter(|_| self.evidence.is_some()),
            last(&sections, "Tasks").filter(is_table).filter(|_| !self.tasks.is_empty()),
        ];
        let title = sections.first().filter(|first| first.level == 1 && first.start == 0);
        let cuts = drawn.into_iter().flatten().map(|section| section.start..section.body.end);
        let cuts = cuts.chain(title.map(|title| 0..title.body.start));
        let prose = markdown::splice(&self.body, cuts.map(|cut| Splice::replace(cut, "")));
        with_link_definitions(&prose, &self.body)
    }

    /// The section that [`Shown::evidence`] was read from, as Markdown. A remark in its heading comes first.
    pub fn evidence_text(&self) -> Option<String> {
        self.evidence.as_ref()?;
        let sections = markdown::sections(&self.body, 0);
        let section = last(&sections, heading::EVIDENCE)?;
        let mut text = self.body[section.body.clone()].to_owned();
        if !section.title.eq_ignore_ascii_case(heading::EVIDENCE) {
            text = format!("{}\n\n{text}", markdown::escape(&section.title));
        }
        Some(with_link_definitions(&text, &self.body))
    }

    pub fn written_evidence(&self) -> Option<WrittenEvidence> {
        let (text, own) = (self.evidence_text()?, self.evidence.as_ref()?.to_markdown());
        let own: Vec<String> = items(&own).into_iter().map(|item| content(&own[item])).collect();
        let (mut facts, mut cuts) = (Vec::new(), Vec::new());
        for item in items(&text) {
            let line = content(&text[item.clone()]);
            let fact = line.strip_prefix("**").and_then(|line| line.split_once(":** "));
            if let Some((label, value)) = fact.filter(|_| own.contains(&line)) {
                facts.push(Fact { label: label.to_owned(), value: value.to_owned() });
                cuts.push(Splice::replace(item, ""));
            }
        }
        Some(WrittenEvidence { facts, remarks: markdown::splice(&text, cuts) })
    }
}

fn last<'a>(sections: &'a [Section], name: &str) -> Option<&'a Section> {
    sections.iter().rfind(|section| section.level == 2 && section.is(name))
}

/// Where the outermost list items are.
fn items(source: &str) -> Vec<Range<usize>> {
    let (mut items, mut depth) = (Vec::new(), 0);
    for (event, range) in Parser::new(source).into_offset_iter() {
        match event {
            Event::Start(Tag::Item) if depth == 1 => {
                items.push(range);
                depth += 1;
            }
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    items
}

/// A list item without its marker, however it is wrapped.
fn content(item: &str) -> String {
    one_line(item).split_once(' ').map(|(_, content)| content.to_owned()).unwrap_or_default()
}

/// A part of a text, followed by the whole text's lines like `[name]: address`, which its links may need.
pub(super) fn with_link_definitions(part: &str, whole: &str) -> String {
    let parser = Parser::new(whole);
    let definitions = parser.reference_definitions().iter();
    let definitions: Vec<&str> = definitions.map(|(_, it)| &whole[it.span.clone()]).collect();
    if definitions.is_empty() {
        return part.to_owned();
    }
    markdown::append_block(part, &definitions.join("\n"))
}
