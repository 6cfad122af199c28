//! Sections, lists and paragraphs.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::inline::{OPTIONS, longest_tick_run, push_plain};
use super::{lines, newline, opening_fence, prose_lines, with_newlines_of};
use crate::text;

/// A heading and what stands under it, up to the next heading of its rank or above.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Section {
    pub level: usize,
    pub title: String,
    /// Where the heading starts.
    pub start: usize,
    pub body: Range<usize>,
}

impl Section {
    /// Whether the title is `name`, in any letter case, perhaps with a remark such as a date after it.
    pub fn is(&self, name: &str) -> bool {
        let rest = self
            .title
            .split_at_checked(name.len())
            .filter(|(head, _)| head.eq_ignore_ascii_case(name));
        rest.is_some_and(|(_, rest)| !rest.trim_start().starts_with(char::is_alphabetic))
    }
}

/// The sections from byte `from` on. A heading within a list, a quote or a fence starts none.
pub fn sections(source: &str, from: usize) -> Vec<Section> {
    let from = lines(source, from).next().map_or(source.len(), |line| line.start);
    let (mut sections, mut unfinished) = (Vec::<Section>::new(), Vec::<usize>::new());
    let (mut depth, mut in_heading) = (0_usize, false);
    for (event, range) in Parser::new_ext(&source[from..], OPTIONS).into_offset_iter() {
        match (&event, sections.last_mut()) {
            (Event::Start(Tag::Heading { level, .. }), _) if depth == 0 => {
                let (level, start) = (*level as usize, from + range.start);
                while let Some(index) = unfinished.pop_if(|index| sections[*index].level >= level) {
                    sections[index].body.end = start;
                }
                unfinished.push(sections.len());
                sections.push(Section {
                    level,
                    title: String::new(),
                    start,
                    body: from + range.end..source.len(),
                });
                in_heading = true;
            }
            (Event::End(TagEnd::Heading(_)), Some(section)) if in_heading => {
                section.title = text::one_line(&section.title);
                in_heading = false;
            }
            (_, Some(section)) if in_heading => push_plain(&mut section.title, &event),
            _ => {}
        }
        depth = depth_after(depth, &event);
    }
    sections
}

fn depth_after(depth: usize, event: &Event) -> usize {
    match event {
        Event::Start(_) => depth + 1,
        Event::End(_) => depth.saturating_sub(1),
        _ => depth,
    }
}

/// The plain text of each outermost list item, on one line and without its checkbox.
pub fn list_items(source: &str) -> Vec<String> {
    plain_blocks(source, 1, |tag| matches!(tag, Tag::Item))
}

/// The plain text of each outermost block, on one line.
pub fn paragraphs(source: &str) -> Vec<String> {
    plain_blocks(source, 0, |_| true)
}

/// As [`paragraphs`], without lists and headings.
pub fn prose(source: &str) -> Vec<String> {
    plain_blocks(source, 0, |tag| !matches!(tag, Tag::List(_) | Tag::Heading { .. }))
}

fn plain_blocks(source: &str, at_depth: usize, wanted: impl Fn(&Tag) -> bool) -> Vec<String> {
    let (mut blocks, mut current, mut depth) = (Vec::new(), None::<String>, 0);
    for event in Parser::new_ext(source, OPTIONS) {
        if depth == at_depth && matches!(&event, Event::Start(tag) if wanted(tag)) {
            current = Some(String::new());
        }
        if let Some(said) = &mut current {
            push_plain(said, &event);
        }
        depth = depth_after(depth, &event);
        if depth == at_depth {
            blocks.extend(
                current.take().map(|said| text::one_line(&said)).filter(|said| !said.is_empty()),
            );
        }
    }
    blocks
}

/// Adds a block at the end of a file, after a blank line.
pub fn append_block(source: &str, block: &str) -> String {
    let mut result = closed(source);
    while !text::without_bom(&result).is_empty()
        && !result.ends_with("\n\n")
        && !result.ends_with("\n\r\n")
    {
        result.push_str(newline(source));
    }
    result + &with_newlines_of(source, &format!("{}\n", block.trim_end()))
}

/// The text with any fence or comment that it leaves open closed, so that it swallows nothing after it.
pub fn closed(source: &str) -> String {
    let swallows = |text: &str| {
        sections(&format!("{text}\n\n# \n"), 0).last().is_none_or(|last| last.start < text.len())
    };
    if !swallows(source) {
        return source.to_owned();
    }
    let last_prose = prose_lines(source, 0).last().map_or(0, |line| line.next);
    let fences =
        lines(source, last_prose).filter_map(|line| opening_fence(line.text.trim())).take(8);
    let closers = fences.chain(["-->", "</pre>", "?>", "]]>"]);
    let mut attempts = closers.map(|closer| {
        format!("{source}{}{closer}", if source.ends_with('\n') { "" } else { newline(source) })
    });
    attempts.find(|attempt| !swallows(attempt)).unwrap_or_else(|| source.to_owned())
}

/// Someone's Markdown, made fit to stand under a heading: it is quoted if it would start a section of its own.
pub fn contained(source: &str) -> String {
    let source = closed(source.trim());
    if sections(&source, 0).iter().any(|section| section.level <= 2) {
        quoted(&source)
    } else {
        source
    }
}

pub fn quoted(source: &str) -> String {
    each_line(source.trim(), "> ", "> ")
}

/// One list item. Its further lines are indented, so nothing in it can leave the list.
pub fn bullet(source: &str) -> String {
    each_line(source.trim(), "- ", "  ")
}

pub(super) fn each_line(source: &str, first: &str, rest: &str) -> String {
    let source = source.replace("\r\n", "\n");
    let prefixed = source
        .split(['\n', '\r'])
        .enumerate()
        .map(|(n, line)| format!("{}{line}", if n == 0 { first } else { rest }));
    prefixed.map(|line| line.trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

/// Text as a code block.
pub fn fenced(source: &str) -> String {
    let fence = "`".repeat(longest_tick_run(source).max(2) + 1);
    format!("{fence}text\n{}\n{fence}", source.trim_end())
}

/// What each code block holds.
pub fn code_blocks(source: &str) -> Vec<String> {
    let (mut blocks, mut is_inside) = (Vec::<String>::new(), false);
    for event in Parser::new(source) {
        match (event, blocks.last_mut()) {
            (Event::Start(Tag::CodeBlock(_)), _) => {
                blocks.push(String::new());
                is_inside = true;
            }
            (Event::End(TagEnd::CodeBlock), _) => is_inside = false,
            (Event::Text(text), Some(block)) if is_inside => block.push_str(&text),
            _ => {}
        }
    }
    blocks
}

/// The lines outside fenced blocks, each as a paragraph.
pub fn without_code_blocks(source: &str) -> String {
    let lines = super::prose_lines(source, 0).map(|line| line.text);
    lines.filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// The values of the comments `<!-- pmb:NAME VALUE -->`, oldest first. Renderers show none of them.
pub fn marks<'a>(source: &'a str, name: &str) -> Vec<&'a str> {
    let opening = format!("\n<!-- pmb:{name} ");
    let starts = memchr::memmem::find_iter(source.as_bytes(), &opening);
    starts.filter_map(|start| source[start + opening.len()..].split_whitespace().next()).collect()
}

pub fn with_mark(source: &str, name: &str, value: &str) -> String {
    append_block(source, &format!("<!-- pmb:{name} {value} -->"))
}
