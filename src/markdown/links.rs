//! Links to other files.

use std::ops::Range;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Parser, Tag};

use super::inline::OPTIONS;

/// The path in a relative link, without its `#fragment`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Link {
    pub range: Range<usize>,
    /// Percent-decoded.
    pub path: String,
}

/// Every relative link, image and link definition.
pub fn links(source: &str) -> Vec<Link> {
    if !memchr::memchr_iter(b']', source.as_bytes())
        .any(|at| source[at + 1..].starts_with(['(', ':']))
    {
        return Vec::new();
    }
    let mut events = Parser::new_ext(source, OPTIONS).into_offset_iter();
    let definitions = events.reference_definitions().iter();
    let mut links: Vec<Link> = definitions
        .filter_map(|(_, link)| locate(source, link.span.clone(), "]:", &link.dest))
        .collect();
    for (event, range) in &mut events {
        if let Event::Start(
            Tag::Link { link_type: LinkType::Inline, dest_url, .. }
            | Tag::Image { link_type: LinkType::Inline, dest_url, .. },
        ) = event
        {
            links.extend(locate(source, range, "](", &dest_url));
        }
    }
    links.sort_by_key(|link| link.range.start);
    links
}

/// The parser gives a whole link's range only, so the destination is looked for within it.
fn locate(source: &str, whole: Range<usize>, opener: &str, destination: &str) -> Option<Link> {
    let path = destination.split(['#', '?']).next()?;
    if path.is_empty() || path.starts_with('/') || path.contains(':') {
        return None;
    }
    let link = &source[whole.clone()];
    let start = link.rmatch_indices(opener).find_map(|(at, _)| {
        let rest = link[at + opener.len()..].trim_start().trim_start_matches('<');
        rest.starts_with(path).then_some(whole.end - rest.len())
    })?;
    Some(Link {
        range: start..start + path.len(),
        path: percent_decode_str(path).decode_utf8_lossy().into_owned(),
    })
}
