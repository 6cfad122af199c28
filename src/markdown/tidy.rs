//! New Markdown, laid out as prettier would, so that a project's format check passes on what pmb adds.
//!
//! Only text that pmb is about to write comes here. What is already in a file is never reprinted.

use std::ops::Range;

use pulldown_cmark::{Alignment, CodeBlockKind, Event, Options, Parser, Tag};

use super::blocks::each_line;
use super::columns::{self, padded};
use super::inline::{OPTIONS, longest_tick_run};

const TIDY_OPTIONS: Options = OPTIONS.union(Options::ENABLE_TABLES);
const MAX_DEPTH: usize = 32;

/// Keeps prettier from the next block. Renderers do not show it.
const IGNORE: &str = "<!-- prettier-ignore -->";

/// The languages whose code prettier rewrites within a fence.
const FORMATTED: &str = "cjs css cts flow graphql gql handlebars hbs html javascript js json json5 \
    jsonc jsx less markdown md mdx mjml mjs mts pcss postcss scss ts tsx typescript vue xhtml yaml yml";

/// The same Markdown in prettier's layout, without a last line break. If that would change what it
/// says, it stays as it is.
pub fn tidy(source: &str) -> String {
    let source = source.replace("\r\n", "\n");
    let tidied = parse(&source).map(|nodes| {
        Printer { source: &source, in_list: false, in_quote: false }.blocks(&nodes, Within::Other)
    });
    // Conflict markers would turn into quotes, and then pass unnoticed.
    let same = |tidied: &String| gist(tidied) == gist(&source) && !source.contains("\n>>>>>>> ");
    tidied.filter(same).unwrap_or_else(|| source.trim_end().to_owned())
}

/// One block that must keep its very characters. If prettier would change it, it is told not to.
pub fn verbatim(block: &str) -> String {
    if tidy(block) == block { block.to_owned() } else { format!("{IGNORE}\n{block}") }
}

/// The letters and digits of a text, and how many blocks of each kind stand among them.
fn gist(source: &str) -> (String, [usize; 4]) {
    let mut blocks = [0; 4];
    for event in Parser::new_ext(source, TIDY_OPTIONS) {
        match event {
            Event::Start(Tag::Heading { .. }) => blocks[0] += 1,
            Event::Start(Tag::Item) => blocks[1] += 1,
            Event::Start(Tag::CodeBlock(_)) => blocks[2] += 1,
            Event::Start(Tag::BlockQuote(_) | Tag::List(_) | Tag::TableRow) => blocks[3] += 1,
            _ => {}
        }
    }
    let words = source.replace(IGNORE, "").replace("[X]", "[x]");
    (words.replace(|c: char| !c.is_alphanumeric(), ""), blocks)
}

struct Node<'a> {
    event: Event<'a>,
    range: Range<usize>,
    children: Vec<Node<'a>>,
}

impl Node<'_> {
    fn is_inline(&self) -> bool {
        match &self.event {
            Event::Start(tag) => matches!(
                tag,
                Tag::Emphasis
                    | Tag::Strong
                    | Tag::Strikethrough
                    | Tag::Link { .. }
                    | Tag::Image { .. }
            ),
            event => *event != Event::Rule,
        }
    }

    fn has_checkbox(&self) -> bool {
        let is_box = |node: &Node| matches!(node.event, Event::TaskListMarker(_));
        is_box(self)
            || (self.event == Event::Start(Tag::Paragraph)
                && self.children.first().is_some_and(is_box))
    }

    /// The text of a code block or of HTML.
    fn literal(&self) -> String {
        let parts = self.children.iter().filter_map(|child| match &child.event {
            Event::Text(text) | Event::Html(text) => Some(text.as_ref()),
            _ => None,
        });
        parts.collect()
    }
}

/// `None` if it is nested too deeply to print by recursion.
fn parse(source: &str) -> Option<Vec<Node<'_>>> {
    let (mut top, mut open) = (Vec::new(), Vec::<Node>::new());
    for (event, range) in Parser::new_ext(source, TIDY_OPTIONS).into_offset_iter() {
        let node = match event {
            Event::Start(_) if open.len() == MAX_DEPTH => return None,
            Event::Start(_) => {
                open.push(Node { event, range, children: Vec::new() });
                continue;
            }
            Event::End(_) => open.pop()?,
            _ => Node { event, range, children: Vec::new() },
        };
        open.last_mut().map_or(&mut top, |parent| &mut parent.children).push(node);
    }
    Some(top)
}

struct Printer<'a> {
    source: &'a str,
    in_list: bool,
    in_quote: bool,
}

/// What holds some blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Within {
    /// A list item with no blank line in it or after it. Its blocks get none either.
    TightItem,
    LooseItem,
    Other,
}

impl Printer<'_> {
    fn blocks(&self, nodes: &[Node], within: Within) -> String {
        let groups: Vec<&[Node]> = nodes.chunk_by(|a, b| a.is_inline() && b.is_inline()).collect();
        let (in_item, is_tight) = (within != Within::Other, within == Within::TightItem);
        let mut printed = String::new();
        let (mut last_marker, mut is_after_text) = (None, false);
        for group in groups {
            if !printed.is_empty() {
                let is_ignored = printed.ends_with(IGNORE);
                let is_list = matches!(group[0].event, Event::Start(Tag::List(_)));
                let joins_list = in_item && is_list && !is_after_text;
                printed += if is_tight || is_ignored || joins_list { "\n" } else { "\n\n" };
            }
            let is_ignored = printed.trim_end().ends_with(IGNORE);
            let starts_line = self.source[..group[0].range.start].ends_with('\n');
            let block = match &group[0].event {
                Event::Start(Tag::BlockQuote(_)) if is_ignored && starts_line => {
                    self.source[group[0].range.clone()].trim_end().to_owned()
                }
                Event::Start(Tag::List(start)) => {
                    // Two lists in a row stay two by their markers.
                    let [usual, other] = if start.is_some() { ['.', ')'] } else { ['-', '*'] };
                    let marker = if last_marker == Some(usual) { other } else { usual };
                    last_marker = Some(marker);
                    self.list(&group[0], *start, marker)
                }
                _ => {
                    last_marker = None;
                    self.block(group)
                }
            };
            is_after_text = group[0].is_inline()
                || matches!(
                    group[0].event,
                    Event::Start(Tag::Paragraph | Tag::CodeBlock(_) | Tag::HtmlBlock)
                );
            // Wrapped text lines up behind its checkbox.
            let block = if printed.is_empty() && group[0].has_checkbox() {
                block.replace('\n', "\n    ")
            } else {
                block
            };
            let unmarked = block.strip_prefix(IGNORE).filter(|_| is_ignored);
            printed += unmarked.map_or(&block, str::trim_start);
        }
        printed
    }

    /// Whether a blank line stands between two of an item's blocks.
    fn is_spread(&self, nodes: &[Node]) -> bool {
        nodes.windows(2).any(|pair| {
            let is_one_paragraph = pair.iter().all(Node::is_inline);
            !is_one_paragraph && self.has_blank_after(&pair[0], pair[1].range.start)
        })
    }

    fn has_blank_after(&self, node: &Node, next: usize) -> bool {
        let above = self.source.get(node.range.start..next).unwrap_or_default();
        let mut lines = above.rsplit('\n').skip(1);
        lines.next().is_some_and(|line| line.trim_matches([' ', '\t', '>']).is_empty())
    }

    fn block(&self, group: &[Node]) -> String {
        let node = &group[0];
        match &node.event {
            Event::Rule => if self.in_list { "***" } else { "---" }.into(),
            Event::Start(Tag::Paragraph) => self.paragraph(&node.children),
            Event::Start(Tag::Heading { level, .. }) => {
                let title = self.paragraph(&node.children).replace('\n', " ");
                format!("{} {title}", "#".repeat(*level as usize)).trim_end().to_owned()
            }
            Event::Start(Tag::BlockQuote(_)) => {
                let quote = Printer { in_quote: true, ..*self };
                each_line(&quote.blocks(&node.children, Within::Other), "> ", "> ")
            }
            Event::Start(Tag::CodeBlock(kind)) => code_block(kind, &node.literal()),
            Event::Start(Tag::HtmlBlock) => node.literal().trim().to_owned(),
            Event::Start(Tag::Table(alignments)) => self.table(node, alignments),
            _ => self.paragraph(group),
        }
    }

    fn list(&self, list: &Node, start: Option<u64>, marker: char) -> String {
        let (mut printed, mut numbers) = (String::new(), Vec::new());
        for (index, item) in list.children.iter().enumerate() {
            let written = self.source[item.range.clone()].trim_start();
            let number = written.split(['.', ')']).next().filter(|_| start.is_some());
            numbers.extend(number.and_then(|number| number.parse::<u64>().ok()));
            let prefix = format!("{}{marker} ", number.unwrap_or_default());
            let next = list.children.get(index + 1);
            // Within a quote, prettier counts a blank line after an inner list as part of that list.
            let ends_with_list = item
                .children
                .last()
                .is_some_and(|it| matches!(it.event, Event::Start(Tag::List(_))));
            let is_set_off = next.is_some_and(|next| self.has_blank_after(item, next.range.start))
                && !(self.in_quote && ends_with_list);
            let is_loose = is_set_off || self.is_spread(&item.children);
            let within = if is_loose { Within::LooseItem } else { Within::TightItem };
            let text = Printer { in_list: true, ..*self }.blocks(&item.children, within);
            printed += &each_line(&text, &prefix, &" ".repeat(prefix.len()));
            if next.is_some() {
                printed += if is_loose { "\n\n" } else { "\n" };
            }
        }
        // prettier would renumber it, and the text may refer to the numbers.
        let counts = numbers.windows(2).all(|pair| pair[1] == pair[0] + 1);
        if counts || numbers.iter().all(|number| *number == 1) {
            printed
        } else {
            format!("{IGNORE}\n{printed}")
        }
    }

    fn table(&self, table: &Node, alignments: &[Alignment]) -> String {
        let cells = |row: &Node| {
            let mut cells: Vec<String> =
                row.children.iter().map(|it| self.paragraph(&it.children)).collect();
            // The parser drops the cells past the header's, where boards keep their markers.
            let written = &self.source[row.range.clone()];
            let all = super::lines(written, 0).next().map(columns::cells).unwrap_or_default();
            cells.truncate(all.len().max(1));
            cells.extend(
                all.into_iter().skip(alignments.len()).map(|cell| written[cell].trim().to_owned()),
            );
            cells
        };
        let mut rows: Vec<Vec<String>> = table.children.iter().map(cells).collect();
        let rule = alignments.iter().map(|alignment| match alignment {
            Alignment::None => "-",
            Alignment::Left => ":-",
            Alignment::Center => ":-:",
            Alignment::Right => "-:",
        });
        rows.insert(rows.len().min(1), rule.map(String::from).collect());
        padded(&rows).join("\n")
    }

    fn paragraph(&self, nodes: &[Node]) -> String {
        let mut printed = String::new();
        let literal = self.has_false_emphasis(nodes);
        self.spans(nodes, literal, literal, &mut printed);
        printed.trim_matches([' ', '\t']).to_owned()
    }

    /// Whether stars or underscores that belong to a name pair up, as in `__init__.py` or `*.rs, a/*.md`.
    /// prettier would swap them for one another, so they are escaped.
    fn has_false_emphasis(&self, nodes: &[Node]) -> bool {
        nodes.iter().any(|node| {
            let written = &self.source[node.range.clone()];
            let inner = written.trim_matches(['*', '_']);
            let (before, after) =
                (&self.source[..node.range.start], &self.source[node.range.end..]);
            let is_name = written.starts_with("__")
                || inner.starts_with('/')
                || (inner.starts_with('.') && !written.starts_with("**"))
                || inner.ends_with('/')
                || before.ends_with(['/', '*'])
                || after.starts_with(['/', '*']);
            let is_emphasis = matches!(node.event, Event::Start(Tag::Emphasis | Tag::Strong));
            (is_emphasis && is_name && !written.starts_with("***"))
                || (!written.starts_with("***") && self.has_false_emphasis(&node.children))
        })
    }

    /// With `literal`, no star or underscore is emphasis. With `escaping`, those that are text get a backslash.
    fn spans(&self, nodes: &[Node], literal: bool, escaping: bool, printed: &mut String) {
        for node in nodes {
            let written = &self.source[node.range.clone()];
            let (before, after) =
                (&self.source[..node.range.start], &self.source[node.range.end..]);
            match &node.event {
                Event::Text(_) => {
                    let starts_with_punctuation =
                        written.starts_with(|c: char| c.is_ascii_punctuation());
                    let slashes = before.len() - before.trim_end_matches('\\').len();
                    push_text(
                        written,
                        slashes % 2 == 1 && starts_with_punctuation,
                        escaping,
                        printed,
                    );
                }
                Event::Code(code) => *printed += &code_span(code, written),
                Event::SoftBreak => {
                    printed.truncate(printed.trim_end_matches(' ').len());
                    printed.push('\n');
                }
                Event::HardBreak => printed.push_str("\\\n"),
                Event::TaskListMarker(ticked) => *printed += if *ticked { "[x] " } else { "[ ] " },
                Event::Start(tag @ (Tag::Emphasis | Tag::Strong)) => {
                    let in_word = before.ends_with(char::is_alphanumeric)
                        || after.starts_with(char::is_alphanumeric);
                    let marks = &written[..if *tag == Tag::Strong { 2 } else { 1 }];
                    let marks = match tag {
                        _ if literal => marks.replace('*', "\\*").replace('_', "\\_"),
                        Tag::Strong => "**".into(),
                        _ => if in_word { "*" } else { "_" }.into(),
                    };
                    *printed += &marks;
                    self.spans(&node.children, literal, true, printed);
                    *printed += &marks;
                }
                Event::Start(Tag::Strikethrough) if written.starts_with("~~") => {
                    *printed += "~~";
                    self.spans(&node.children, literal, escaping, printed);
                    *printed += "~~";
                }
                _ => {
                    // A link that is wrapped within a quote has the quote's marks in it.
                    let lines = written.lines().map(|line| line.trim_start_matches([' ', '>']));
                    *printed += &crate::text::one_line(&lines.collect::<Vec<_>>().join(" "));
                }
            }
        }
    }
}

/// Adds text with single spaces. `is_escaped` says that a backslash stood before it.
fn push_text(text: &str, is_escaped: bool, escaping: bool, printed: &mut String) {
    let first_word = text.split(' ').next().unwrap_or_default();
    let number = first_word.strip_suffix(['.', ')']).unwrap_or_default();
    // prettier lets no line of a paragraph start like a numbered item.
    if number.parse::<u32>().is_ok() && printed.ends_with('\n') && !printed.ends_with("\\\n") {
        printed.pop();
        printed.push(' ');
    }
    // Only its indent kept such a line within the paragraph.
    let is_marker =
        !first_word.is_empty() && first_word.trim_matches(['#', '-', '+', '=', '*']).is_empty();
    let starts_block = printed.ends_with('\n') && (text.starts_with('>') || is_marker);
    for (at, c) in text.char_indices() {
        let in_word = || {
            printed.ends_with(char::is_alphanumeric)
                && text[at + 1..].starts_with(char::is_alphanumeric)
        };
        let is_mark = escaping && (c == '*' || (c == '_' && !in_word()));
        if is_mark || (at == 0 && (is_escaped || starts_block)) {
            printed.push('\\');
        }
        match c {
            ' ' | '\t' if printed.ends_with([' ', '\n']) => {}
            ' ' | '\t' => printed.push(' '),
            _ => printed.push(c),
        }
    }
}

/// A code span in the fewest backticks that can hold it.
fn code_span(code: &str, written: &str) -> String {
    let code = if written.contains("\\|") && !code.contains("\\|") {
        code.replace('|', "\\|")
    } else {
        code.to_owned()
    };
    let runs: std::collections::HashSet<usize> = code.split(|c| c != '`').map(str::len).collect();
    let ticks = "`".repeat((1..).find(|length| !runs.contains(length)).unwrap_or(1));
    let is_spaced = code.starts_with(' ') && code.ends_with(' ') && !code.trim().is_empty();
    let pad = if code.starts_with('`') || code.ends_with('`') || is_spaced { " " } else { "" };
    format!("{ticks}{pad}{code}{pad}{ticks}")
}

fn code_block(kind: &CodeBlockKind, code: &str) -> String {
    let info = match kind {
        CodeBlockKind::Fenced(info) => info.trim(),
        CodeBlockKind::Indented => "",
    };
    let fence = "`".repeat(longest_tick_run(code).max(2) + 1);
    let language = info.split([' ', '{', ':']).next().unwrap_or_default().to_lowercase();
    let is_formatted = FORMATTED.split(' ').any(|known| known == language);
    let ignore = if is_formatted { format!("{IGNORE}\n") } else { String::new() };
    let lines: Vec<&str> = code.lines().map(str::trim_end).collect();
    format!("{ignore}{fence}{info}\n{}\n{fence}", lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::tidy;

    #[test]
    fn the_layout_changes_and_the_words_stay() {
        for (typed, expected) in [
            ("One.  Two \n* a\n* b\n\n\n***", "One. Two\n\n- a\n- b\n\n---"),
            ("- [ ] a\n  b\n- **.env** too", "- [ ] a\n      b\n- **.env** too"),
            ("- a\n  ```\n  b\n  ```\n\n- c", "- a\n\n  ```\n  b\n  ```\n\n- c"),
            ("> - a\n>   - b\n>\n> - c", "> - a\n>   - b\n> - c"),
            ("a *word*, 2*3*4 and src/**", "a _word_, 2*3*4 and src/**"),
            ("see __init__.py or my_file", r"see \_\_init\_\_.py or my_file"),
            (r"a \* b \\ c &amp; `` `x` ``", r"a \* b \\ c &amp; `` `x` ``"),
            ("a\n    ## Evidence", "a\n\\## Evidence"),
            ("|a|b|\n|-|-:|\n|日本|1|", "| a    |   b |\n| ---- | --: |\n| 日本 |   1 |"),
            ("~~~js\na=1\n~~~", "<!-- prettier-ignore -->\n```js\na=1\n```"),
            ("3. a\n7. b", "<!-- prettier-ignore -->\n3. a\n7. b"),
            ("[a]\n\n[a]: b.md", "[a]\n\n[a]: b.md"),
        ] {
            assert_eq!(tidy(typed), expected);
            assert_eq!(tidy(expected), expected);
        }
        let deep = ">".repeat(100_000);
        assert_eq!(tidy(&deep), deep);
    }
}
