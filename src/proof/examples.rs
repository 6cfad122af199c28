//! Tests within documentation: the examples in Rust's doc comments and in Python's docstrings.

use std::ops::Range;

use tree_sitter::Node;

use crate::markdown::{Splice, splice};
use crate::syntax::{Language, Parsed};

/// The documentation of one item. Its range is empty where the item has none.
struct Doc {
    item: String,
    range: Range<usize>,
}

fn docs(parsed: &Parsed) -> Vec<Doc> {
    let mut docs = Vec::new();
    for node in parsed.nodes() {
        let range = match (parsed.language, node.kind()) {
            (Language::Python, "module") => python_doc(parsed, node),
            (Language::Python, "function_definition" | "class_definition") => {
                node.child_by_field_name("body").and_then(|body| python_doc(parsed, body))
            }
            (Language::Rust, "source_file") => {
                let lines = std::iter::successors(node.named_child(0), Node::next_named_sibling);
                span(lines.filter(|line| parsed.text_of(*line).starts_with("//!")))
            }
            (Language::Rust, kind)
                if kind.ends_with("_item") && node.child_by_field_name("name").is_some() =>
            {
                let before =
                    std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling);
                let own = before
                    .take_while(|line| matches!(line.kind(), "line_comment" | "attribute_item"));
                let lines = own.filter(|line| parsed.text_of(*line).starts_with("///"));
                Some(span(lines).unwrap_or(node.start_byte()..node.start_byte()))
            }
            _ => None,
        };
        let item = || parsed.surroundings(node) + parsed.field(node, "name").unwrap_or_default();
        docs.extend(range.map(|range| Doc { item: item(), range }));
    }
    docs
}

/// A docstring with the space up to the next statement, so that it can take the place of none.
fn python_doc(parsed: &Parsed, body: Node) -> Option<Range<usize>> {
    let Some(docstring) = parsed.docstring(body) else {
        return Some(body.start_byte()..body.start_byte());
    };
    Some(docstring.start_byte()..docstring.next_named_sibling()?.start_byte())
}

fn span<'t>(nodes: impl Iterator<Item = Node<'t>>) -> Option<Range<usize>> {
    nodes
        .map(|node| node.byte_range())
        .reduce(|one, other| one.start.min(other.start)..one.end.max(other.end))
}

/// The lines of a documentation's examples.
fn lines_in(doc: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let (mut is_fenced, mut is_session) = (false, false);
    for line in doc.lines().map(|line| line.trim().trim_start_matches(['/', '!']).trim()) {
        let is_fence = line.starts_with("```") && doc.starts_with("//");
        is_fenced ^= is_fence;
        is_session = line.starts_with(">>>") || (is_session && !line.is_empty());
        if is_fenced || is_session {
            lines.push(line);
        }
    }
    lines
}

/// Whether a file may have examples, at a glance.
pub(super) fn may_be_in(language: Language, text: &str) -> bool {
    (language == Language::Python && text.contains(">>>"))
        || (language == Language::Rust && text.contains("```"))
}

/// The lines of all of a file's examples.
pub(super) fn lines<'t>(parsed: &Parsed<'t>) -> Vec<&'t str> {
    docs(parsed).into_iter().flat_map(|doc| lines_in(&parsed.text[doc.range])).collect()
}

/// Whether an item that `old` lacks has an example in `new`.
pub(super) fn are_on_new_items(old: &Parsed, new: &Parsed) -> bool {
    let known = docs(old);
    let is_new =
        |doc: &Doc| old.text.is_empty() || known.iter().all(|other| other.item != doc.item);
    docs(new).into_iter().any(|doc| is_new(&doc) && !lines_in(&new.text[doc.range]).is_empty())
}

/// `onto`, where each item that both have has the examples of `from`.
pub(super) fn grafted(onto: &Parsed, from: &Parsed) -> String {
    let (own, donated) = (docs(onto), docs(from));
    let mut splices = Vec::new();
    for (place, doc) in own.iter().enumerate() {
        // Items for different platforms may have one name.
        let earlier = own[..place].iter().filter(|other| other.item == doc.item).count();
        let Some(other) = donated.iter().filter(|other| other.item == doc.item).nth(earlier) else {
            continue;
        };
        let text = &from.text[other.range.clone()];
        if lines_in(text) != lines_in(&onto.text[doc.range.clone()]) {
            splices.push(Splice::replace(doc.range.clone(), text));
        }
    }
    splice(onto.text, splices)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_examples_go_onto_old_code() {
        for (name, old, new) in [
            ("a.rs", "fn a() { 1 }\n", "/// ```\n/// assert!(a());\n/// ```\nfn a() { 2 }\n"),
            (
                "a.rs",
                "//! ```\n//! old\n//! ```\nfn a() { 1 }\n",
                "//! ```\n//! new\n//! ```\nfn a() { 2 }\n",
            ),
            (
                "a.py",
                "def a():\n    return { 1 }\n",
                "def a():\n    '''\n    >>> a()\n    '''\n    return { 2 }\n",
            ),
        ] {
            let [old, new] = [old, new].map(|text| Parsed::file(name, text).unwrap());
            assert_eq!(grafted(&old, &new), new.text.replace("{ 2 }", "{ 1 }"));
            assert_eq!(grafted(&new, &old), old.text.replace("{ 1 }", "{ 2 }"));
        }
    }
}
