//! Markdown as HTML that is safe to show, whoever wrote it.
//!
//! Only the parser's own elements come out: raw HTML becomes text, an image becomes a link, and a link is kept only
//! if it leads to the web, to a mailbox or to an item of the board.

use pulldown_cmark::{
    Alignment, CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd, html,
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
    let mut links_kept = Vec::new();
    let events = Parser::new_ext(source, options).filter_map(|event| match event {
        Event::Html(raw) | Event::InlineHtml(raw) => {
            (!is_comment(&raw)).then_some(Event::Text(raw))
        }
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        Event::Start(
            Tag::Link { link_type, dest_url, title, id }
            | Tag::Image { link_type, dest_url, title, id },
        ) => {
            let target = target(&dest_url, from).filter(|_| !links_kept.contains(&true));
            links_kept.push(target.is_some());
            target.map(|target| {
                Event::Start(Tag::Link { link_type, dest_url: target.into(), title, id })
            })
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            links_kept.pop()?.then_some(Event::End(TagEnd::Link))
        }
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
            ("<javascript:go()> [a](//example.com) [b](/answer)", "<p>javascript:go() a b</p>\n"),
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
    fn links_to_items_lead_to_their_pages() {
        let html = render("[a](done/t001.md#steps) [b](../m2/) [c](notes.txt)", README);
        assert_eq!(
            html,
            "<p><a href=\"/item/w1/m1/t001\">a</a> <a href=\"/item/w1/m2\">b</a> c</p>\n"
        );
    }
}
