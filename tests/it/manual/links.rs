//! Links within the manual.

use std::fs;

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::texts;

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let anchor = |title: &str| {
        title
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
            .replace(' ', "-")
    };
    pmb::markdown::sections(page, 0).iter().map(|section| anchor(&section.title)).collect()
}

#[test]
fn relative_links_and_their_anchors_resolve() {
    let mut broken = Vec::new();
    for (file, page) in [texts("README.md", "md"), texts("docs", "md")].concat() {
        for event in Parser::new_ext(&page, Options::ENABLE_TABLES) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            let (path, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if path.is_empty() { file.clone() } else { file.with_file_name(path) };
            let has_anchor = || {
                anchors(&fs::read_to_string(&target).unwrap()).iter().any(|found| found == anchor)
            };
            let resolves =
                path.contains(':') || (target.exists() && (anchor.is_empty() || has_anchor()));
            broken.extend((!resolves).then(|| format!("{}: {dest_url}", file.display())));
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
