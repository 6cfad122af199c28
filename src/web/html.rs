//! Markdown as HTML that is safe to show, whoever wrote it.
//!
//! Only the parser's own elements come out: raw HTML becomes text, an image becomes a link, and a link is kept only
//! if it leads to the web, to a mailbox or to an item of the board. The path of any other file follows as text.

use pulldown_cmark::{
    Alignment, CodeBlockKind, CowStr, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd,
    TextMergeStream, html,
};

use crate::board::Place;
use crate::tree::path;

/// Where a text stands, which its links to other items start from.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// Within the board.
    pub file: &'a str,
    /// The commit that has it, if it is not the checkout's.
    pub revision: Option<&'a str>,
}

/// What follows the address of an item to keep to one commit's board.
pub fn query_for(revision: Option<&str>) -> String {
    revision.map(|commit| format!("?at={commit}")).unwrap_or_default()
}

pub fn render(source: &str, from: Origin) -> String {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let events = with_links(TextMergeStream::new(Parser::new_ext(source, options)), from);
    let events = events.into_iter().filter_map(|event| match event {
        Event::Html(raw) | Event::InlineHtml(raw) => {
            (!is_comment(&raw)).then_some(Event::Text(raw))
        }
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        // Alignment would be a style attribute, and a language a class of the author's choosing.
        Event::Start(Tag::Table(columns)) => {
            Some(Event::Start(Tag::Table(vec![Alignment::None; columns.len()])))
        }
        Event::Start(Tag::CodeBlock(_)) => {
            Some(Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)))
        }
        Event::Start(Tag::Heading { level, .. }) => Some(Event::Start(Tag::Heading {
            level: level.max(HeadingLevel::H2),
            id: None,
            classes: vec![],
            attrs: vec![],
        })),
        Event::End(TagEnd::Heading(level)) => {
            Some(Event::End(TagEnd::Heading(level.max(HeadingLevel::H2))))
        }
        event => Some(event),
    });
    let mut html = String::new();
    html::push_html(&mut html, events);
    html
}

/// One line of Markdown, with no paragraph around it.
pub fn line(source: &str, from: Origin) -> String {
    // After a word, nothing in it can start a block.
    let html = render(&format!("x {source}"), from);
    html.trim_start_matches("<p>x").trim_end().trim_end_matches("</p>").trim().to_owned()
}

/// A link or an image that has begun.
struct Opened<'a> {
    is_kept: bool,
    /// The file that it leads to, if that is none of the board's and its words do not name it.
    path: Option<CowStr<'a>>,
}

/// Keeps the links that are safe, and makes one of each bare web address.
fn with_links<'a>(events: impl Iterator<Item = Event<'a>>, from: Origin) -> Vec<Event<'a>> {
    let (mut linked, mut open, mut in_code) = (Vec::new(), Vec::<Opened>::new(), false);
    for event in events {
        match event {
            Event::Start(
                Tag::Link { link_type, dest_url, title, id }
                | Tag::Image { link_type, dest_url, title, id },
            ) => {
                let target = target(&dest_url, from);
                let is_path =
                    target.is_none() && !dest_url.contains(':') && !dest_url.starts_with('#');
                let target = target.filter(|_| open.iter().all(|outer| !outer.is_kept));
                open.push(Opened { is_kept: target.is_some(), path: is_path.then_some(dest_url) });
                linked.extend(target.map(|target| {
                    Event::Start(Tag::Link { link_type, dest_url: target.into(), title, id })
                }));
            }
            Event::End(TagEnd::Link | TagEnd::Image) => match open.pop() {
                Some(Opened { is_kept: true, .. }) => linked.push(Event::End(TagEnd::Link)),
                Some(Opened { path: Some(path), .. }) if !path.is_empty() => {
                    linked.push(Event::Text(format!(" ({path})").into()))
                }
                _ => {}
            },
            Event::Text(text) if open.is_empty() && !in_code => push_linked(&mut linked, &text),
            event => {
                if let (Event::Text(words) | Event::Code(words), Some(link)) =
                    (&event, open.last_mut())
                {
                    link.path
                        .take_if(|path| words.ends_with(path::name(path.trim_end_matches('/'))));
                }
                in_code = matches!(event, Event::Start(Tag::CodeBlock(_)))
                    || (in_code && event != Event::End(TagEnd::CodeBlock));
                linked.push(event);
            }
        }
    }
    linked
}

/// An address ends at a space, and the punctuation of its sentence is no part of it.
fn push_linked(events: &mut Vec<Event>, text: &str) {
    let text_event = |text: &str| Event::Text(text.to_owned().into());
    for word in text.split_inclusive(char::is_whitespace) {
        let Some(start) = word.find("https://").or_else(|| word.find("http://")) else {
            events.push(text_event(word));
            continue;
        };
        let (before, rest) = word.split_at(start);
        let closes_own = rest.contains('(');
        let address = rest
            .trim_end()
            .trim_end_matches(|c| ".,;:!?'\"]>".contains(c) || (c == ')' && !closes_own));
        let (link_type, dest_url) = (LinkType::Autolink, address.to_owned().into());
        events.extend([
            text_event(before),
            Event::Start(Tag::Link { link_type, dest_url, title: "".into(), id: "".into() }),
            text_event(address),
            Event::End(TagEnd::Link),
            text_event(&rest[address.len()..]),
        ]);
    }
}

fn is_comment(raw: &str) -> bool {
    raw.trim()
        .strip_prefix("<!--")
        .and_then(|rest| rest.strip_suffix("-->"))
        .is_some_and(|said| !said.contains("-->"))
}

fn target(link: &str, from: Origin) -> Option<String> {
    if let Some((scheme, _)) = link.split_once(':') {
        return ["http", "https", "mailto"]
            .iter()
            .any(|safe| scheme.eq_ignore_ascii_case(safe))
            .then(|| link.to_owned());
    }
    let file = path::resolve(from.file, link.split('#').next().filter(|file| !file.is_empty())?);
    let place = Place::of(&file)
        .or_else(|| Place::of(&path::join(file.trim_end_matches('/'), "README.md")))?;
    Some(format!("/item/{}{}", place.id, query_for(from.revision)))
}

#[cfg(test)]
mod tests {
    use super::{Origin, render};

    const README: Origin = Origin { file: "w1/m1/README.md", revision: None };

    #[test]
    fn what_a_browser_would_obey_stays_text() {
        for (source, html) in [
            ("<script>go()</script>", "<p>&lt;script&gt;go()&lt;/script&gt;</p>\n"),
            ("a <img src=x onerror=go()>", "<p>a &lt;img src=x onerror=go()&gt;</p>\n"),
            (
                "[a](javascript:go()) [b](JaVa&#115;cript:go()) [c](data:text/html,x)",
                "<p>a b c</p>\n",
            ),
            (
                "<javascript:go()> [a](//example.com) [b](/answer)",
                "<p>javascript:go() a (//example.com) b (/answer)</p>\n",
            ),
            (
                "![a](https://example.com/a.png)",
                "<p><a href=\"https://example.com/a.png\">a</a></p>\n",
            ),
            (
                "[![a](https://example.com/a)](https://example.com/b)",
                "<p><a href=\"https://example.com/b\">a</a></p>\n",
            ),
            ("```\" onclick=\"go()\nx\n```", "<pre><code>x\n</code></pre>\n"),
        ] {
            assert_eq!(render(source, README), html);
        }
    }

    #[test]
    fn no_address_is_lost() {
        for (source, html) in [
            (
                "(see https://example.com/a_b).",
                "(see <a href=\"https://example.com/a_b\">https://example.com/a_b</a>).",
            ),
            ("`https://example.com`", "<code>https://example.com</code>"),
            (
                "http://a/\"onclick=go",
                "<a href=\"http://a/%22onclick=go\">http://a/\"onclick=go</a>",
            ),
            (
                "![the form](shots/a.png) [`a.rs`](../src/a.rs)",
                "the form (shots/a.png) <code>a.rs</code>",
            ),
            ("1. # no block", "1. # no block"),
        ] {
            assert_eq!(super::line(source, README), html);
        }
    }

    #[test]
    fn links_to_items_lead_to_their_pages() {
        let html = render("[a](done/t001.md#steps) [b](../m2/) [c](notes.txt)", README);
        assert_eq!(
            html,
            "<p><a href=\"/item/w1/m1/t001\">a</a> <a href=\"/item/w1/m2\">b</a> c (notes.txt)</p>\n"
        );
    }
}
