//! Tests within source files: Rust's items under `#[cfg(test)]` and `#[test]`.

use std::ops::Range;

use crate::markdown::{Splice, splice};
use crate::syntax::{Language, Parsed};

/// An item that is built only for tests, and that lies within no other such item.
pub(super) struct Item {
    /// The modules and types around it.
    within: String,
    pub range: Range<usize>,
}

pub(super) fn items(parsed: &Parsed) -> Vec<Item> {
    let mut items: Vec<Item> = Vec::new();
    if parsed.language != Language::Rust {
        return items;
    }
    for node in parsed.nodes() {
        let is_item = node
            .parent()
            .is_some_and(|list| matches!(list.kind(), "source_file" | "declaration_list"))
            && node.kind() != "attribute_item"
            && !node.kind().ends_with("comment");
        let is_inner = items.last().is_some_and(|outer| outer.range.contains(&node.start_byte()));
        if is_item && !is_inner && parsed.is_only_for_tests(node) {
            items.push(Item { within: parsed.surroundings(node), range: parsed.whole(node) });
        }
    }
    items
}

/// A file with the code of `onto` and the tests of `from`. If their tests are the same it is `onto`,
/// and if their code is it is `from`.
pub(super) fn grafted(onto: &Parsed, from: &Parsed) -> String {
    let (own, donated) = (items(onto), items(from));
    let texts = |parsed: &Parsed, items: &[Item]| -> Vec<String> {
        items.iter().map(|item| parsed.text[item.range.clone()].to_owned()).collect()
    };
    let removals = |items: &[Item]| -> Vec<Splice> {
        items.iter().map(|item| Splice::replace(item.range.clone(), "")).collect()
    };
    if texts(onto, &own) == texts(from, &donated) {
        return onto.text.to_owned();
    }
    if splice(onto.text, removals(&own)).split_whitespace().eq(splice(
        from.text,
        removals(&donated),
    )
    .split_whitespace())
    {
        return from.text.to_owned();
    }
    let mut splices = removals(&own);
    let nodes = onto.nodes();
    let lists = nodes.iter().filter(|node| node.kind() == "declaration_list");
    let ends: Vec<(String, usize)> =
        lists.map(|list| (onto.surroundings(*list), list.end_byte() - 1)).collect();
    for item in &donated {
        let end = ends.iter().find(|(within, _)| *within == item.within).map(|(_, end)| *end);
        // A test whose module is not there has no place.
        if let Some(end) = if item.within.is_empty() { Some(onto.text.len()) } else { end } {
            splices.push(Splice::insert(end, format!("\n{}\n", &from.text[item.range.clone()])));
        }
    }
    splice(onto.text, splices)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_tests_go_onto_old_code() {
        let old = "fn a() { 1 }\nmod m {\n}\n#[cfg(test)]\nmod tests { #[test] fn old() {} }\n";
        let new = "fn a() { 2 }\nmod m {\n/// Why.\n#[test]\nfn inner() {}\n}\n#[cfg(test)]\nmod tests { #[test] fn new() {} }\n";
        let [old, new] = [old, new].map(|text| Parsed::file("a.rs", text).unwrap());
        assert_eq!(
            crate::text::one_line(&grafted(&old, &new)),
            "fn a() { 1 } mod m { /// Why. #[test] fn inner() {} } #[cfg(test)] mod tests { #[test] fn new() {} }"
        );
        assert_eq!(
            crate::text::one_line(&grafted(&new, &old)),
            "fn a() { 2 } mod m { } #[cfg(test)] mod tests { #[test] fn old() {} }"
        );
    }
}
