//! Small changes to a change: each should make a test fail.

use std::ops::Range;

use similar::DiffOp;
use tree_sitter::Node;

use super::inline;
use super::split::line_diff;
use crate::markdown::{Splice, splice};
use crate::syntax::Parsed;
use crate::text;

const FLIPS: [(&str, &str); 16] = [
    ("==", "!="),
    ("!=", "=="),
    ("===", "!=="),
    ("!==", "==="),
    ("<", ">="),
    (">=", "<"),
    (">", "<="),
    ("<=", ">"),
    ("&&", "||"),
    ("||", "&&"),
    ("and", "or"),
    ("or", "and"),
    ("true", "false"),
    ("false", "true"),
    ("True", "False"),
    ("False", "True"),
];

/// One small change to a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Mutation {
    pub line: usize,
    /// Such as `< became >=`.
    pub what: String,
    pub splice: Splice,
}

/// A run of lines that differ, as bytes of the old text and of the new.
struct Hunk {
    old: Range<usize>,
    new: Range<usize>,
}

fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let starts = |text: &str| -> Vec<usize> {
        let ends = text.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some(*end)
        });
        [0].into_iter().chain(ends).collect()
    };
    let bytes = |starts: &[usize], lines: Range<usize>| {
        Some(*starts.get(lines.start)?..*starts.get(lines.end)?)
    };
    let (old_starts, new_starts) = (starts(old), starts(new));
    let diff = line_diff(old, new);
    let changes = diff.ops().iter().filter(|op| !matches!(op, DiffOp::Equal { .. }));
    changes
        .filter_map(|op| {
            Some(Hunk {
                old: bytes(&old_starts, op.old_range())?,
                new: bytes(&new_starts, op.new_range())?,
            })
        })
        .collect()
}

/// Each hunk undone, and each comparison, truth value and number of the new lines changed.
/// Comments, imports and the file's own tests are left alone.
pub(super) fn of(name: &str, old: &str, new: &str) -> Vec<Mutation> {
    let parsed = Parsed::file(name, new);
    let tests = parsed.as_ref().map(inline::items).unwrap_or_default();
    let is_test = |at: usize| tests.iter().any(|test| test.range.contains(&at));
    let hunks = hunks(old, new);
    let mut mutations = Vec::new();
    // Undoing a whole new file shows nothing that the red run has not.
    for hunk in hunks.iter().filter(|hunk| {
        !old.is_empty() && !is_test(hunk.new.start) && !is_test(hunk.new.end.saturating_sub(2))
    }) {
        let undo = Splice::replace(hunk.new.clone(), &old[hunk.old.clone()]);
        if let Some(parsed) = &parsed {
            let undone = splice(new, [undo.clone()]);
            let matters = |undone: Parsed| {
                (parsed.has_errors() || !undone.has_errors())
                    && behaviour(&undone) != behaviour(parsed)
            };
            if !Parsed::file(name, &undone).is_some_and(matters) {
                continue;
            }
        }
        let what = match new[hunk.new.clone()].lines().count() {
            0 => "the removed lines were put back".to_owned(),
            lines => format!("the change to {} was undone", text::count(lines, "line")),
        };
        mutations.push(Mutation { line: text::line_at(new, hunk.new.start), what, splice: undo });
    }
    let Some(parsed) = &parsed else { return mutations };
    for node in parsed.nodes() {
        let Some((token, other)) = flipped(parsed, node) else { continue };
        let at = token.start_byte();
        if !is_test(at) && hunks.iter().any(|hunk| hunk.new.contains(&at)) {
            let what = format!("{} became {other}", parsed.text_of(token));
            mutations.push(Mutation {
                line: text::line_at(new, at),
                what,
                splice: Splice::replace(token.byte_range(), other),
            });
        }
    }
    mutations
}

/// A file's statements without its docstrings.
fn behaviour(parsed: &Parsed) -> Vec<String> {
    let is_docstring = |node: &Node| {
        node.kind() == "expression_statement"
            && node.named_child(0).is_some_and(|inner| inner.kind() == "string")
    };
    let docstrings: Vec<_> =
        parsed.nodes().into_iter().filter(is_docstring).map(|node| node.byte_range()).collect();
    parsed.statements(&docstrings)
}

/// The token of a node that can be changed, and what it becomes.
fn flipped<'t>(parsed: &Parsed, node: Node<'t>) -> Option<(Node<'t>, String)> {
    let token = match node.kind() {
        "binary_expression" | "boolean_operator" => node.child_by_field_name("operator")?,
        "comparison_operator" => node.child_by_field_name("operators")?,
        "true" | "false" | "boolean_literal" => node,
        "integer" | "integer_literal" | "int_literal" | "number" => {
            let number: u64 = parsed.text_of(node).parse().ok()?;
            return Some((node, number.checked_add(1)?.to_string()));
        }
        _ => return None,
    };
    let (_, other) = FLIPS.iter().find(|(from, _)| *from == parsed.text_of(token))?;
    Some((token, (*other).to_owned()))
}

/// Other values for the numbers, truth values and strings of the new lines outside functions.
pub(super) fn of_new_constants(old: &str, parsed: &Parsed) -> Vec<Splice> {
    let hunks = hunks(old, parsed.text);
    let mut left_alone: Vec<Range<usize>> =
        parsed.functions().iter().map(|function| function.node.byte_range()).collect();
    left_alone.extend(inline::items(parsed).into_iter().map(|test| test.range));
    let is_value = |node: &Node| {
        let holders = [
            "assignment",
            "variable_declarator",
            "assignment_expression",
            "const_item",
            "static_item",
            "const_spec",
            "var_spec",
        ];
        let mut outer = std::iter::successors(node.parent(), Node::parent);
        outer.find(|outer| holders.contains(&outer.kind())).is_some_and(|holder| {
            let text = parsed.text_of(holder);
            !text.starts_with("__all__") && !text.contains("require(")
        })
    };
    let mut splices = Vec::new();
    for node in parsed.nodes() {
        let at = node.start_byte();
        if !hunks.iter().any(|hunk| hunk.new.contains(&at))
            || left_alone.iter().any(|range| range.contains(&at))
            || !is_value(&node)
        {
            continue;
        }
        if matches!(
            node.kind(),
            "string_content" | "string_fragment" | "interpreted_string_literal_content"
        ) {
            splices.push(Splice::insert(node.end_byte(), "x"));
        } else if let Some((token, other)) = flipped(parsed, node) {
            splices.push(Splice::replace(token.byte_range(), other));
        }
    }
    splices
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_lines_that_do_something_are_changed() {
        let old = "import a\ndef f(n):\n    'Old.'\n    m = 1\n    return n\n";
        let new = "import a, b\ndef f(n):\n    'New.'\n    m = 1\n    return n > 2 and True\n";
        let found: Vec<(usize, String)> =
            of("a.py", old, new).into_iter().map(|it| (it.line, it.what)).collect();
        let wanted = [
            "the change to 1 line was undone",
            "and became or",
            "> became <=",
            "2 became 3",
            "True became False",
        ];
        assert_eq!(found, wanted.map(|what| (5, what.to_owned())));
        assert_eq!(of("a.rs", "", "#[test]\nfn a() { assert!(1 == 1); }\n"), []);
    }

    #[test]
    fn new_constants_get_other_values() {
        let parsed =
            Parsed::file("a.py", "OLD = 1\nA = 3\nB = 'b'\n__all__ = ['A']\ndef f(): c = 1\n")
                .unwrap();
        let changed = splice(parsed.text, of_new_constants("OLD = 1\n", &parsed));
        assert_eq!(changed, "OLD = 1\nA = 4\nB = 'bx'\n__all__ = ['A']\ndef f(): c = 1\n");
    }
}
