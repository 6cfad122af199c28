//! The functions and the tests that a source file defines.

use std::collections::HashSet;
use std::ops::Range;

use tree_sitter::Node;

use crate::markdown::{Splice, splice};
use crate::syntax::{Language, Parsed};

pub(super) struct Function<'t> {
    pub name: &'t str,
    /// With the classes, types, modules and functions around it.
    pub full_name: String,
    /// Whether it is a Rust function that returns its own type.
    pub is_constructor: bool,
    pub node: Node<'t>,
    pub body: Node<'t>,
}

/// A test, or a group of them.
pub(super) struct Test {
    pub full_name: String,
    /// With its attributes or decorators.
    pub range: Range<usize>,
    pub is_group: bool,
}

/// The names and numbers in a text.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

impl Parsed<'_> {
    /// Those with a name and a body, each before those within it.
    pub(super) fn functions(&self) -> Vec<Function<'_>> {
        let mut functions = Vec::new();
        for node in self.nodes() {
            if let Some((name, body)) =
                self.function_name(node).zip(node.child_by_field_name("body"))
            {
                let receiver =
                    self.field(node, "receiver").unwrap_or_default().split(' ').next_back();
                let full_name =
                    format!("{}{}{name}", self.surroundings(node), receiver.unwrap_or_default());
                let returned =
                    self.field(node, "return_type").filter(|_| self.language == Language::Rust);
                let is_constructor = returned
                    .is_some_and(|kind| kind == "Self" || full_name.contains(&format!("{kind}/")));
                functions.push(Function { name, full_name, is_constructor, node, body });
            }
        }
        functions
    }

    fn function_name(&self, node: Node) -> Option<&str> {
        match node.kind() {
            "function_definition"
            | "function_declaration"
            | "generator_function_declaration"
            | "method_definition"
            | "method_declaration"
            | "function_item" => self.field(node, "name"),
            "arrow_function" | "function_expression" | "generator_function" => {
                let holder = node.parent()?;
                let name = match holder.kind() {
                    "variable_declarator" | "public_field_definition" => self.field(holder, "name"),
                    "field_definition" => self.field(holder, "property"),
                    "pair" => self.field(holder, "key"),
                    "assignment_expression" => self.field(holder, "left"),
                    "export_statement" => Some("default"),
                    _ => None,
                };
                name?.rsplit('.').next()
            }
            _ => None,
        }
    }

    /// The names of all that a node lies within, the outermost first.
    pub(super) fn surroundings(&self, node: Node) -> String {
        let mut names = String::new();
        for outer in std::iter::successors(node.parent(), Node::parent) {
            let name = match outer.kind() {
                "impl_item" => [self.field(outer, "trait"), self.field(outer, "type")]
                    .into_iter()
                    .flatten()
                    .collect(),
                "class_definition" | "class_declaration" | "mod_item" | "trait_item" => {
                    self.field(outer, "name").unwrap_or_default().to_owned()
                }
                _ => match self
                    .function_name(outer)
                    .or_else(|| self.js_test(outer).map(|(title, _)| title))
                {
                    Some(name) => name.to_owned(),
                    None => continue,
                },
            };
            names = format!("{name}/{names}");
        }
        names
    }

    /// Each before those within it.
    pub(super) fn tests(&self) -> Vec<Test> {
        let mut tests = Vec::new();
        for node in self.nodes() {
            let name = self.field(node, "name").unwrap_or_default();
            let found = match (self.language, node.kind()) {
                (Language::Python, "function_definition") => {
                    name.starts_with("test").then_some((name, false))
                }
                (Language::Python, "class_definition") => {
                    name.contains("Test").then_some((name, true))
                }
                (Language::Go, "function_declaration") => {
                    let is_test = ["Test", "Example", "Benchmark", "Fuzz"]
                        .iter()
                        .any(|start| name.starts_with(start));
                    (is_test && name != "TestMain").then_some((name, false))
                }
                (Language::Rust, "function_item" | "mod_item") => {
                    self.is_only_for_tests(node).then_some((name, node.kind() == "mod_item"))
                }
                _ => self.js_test(node),
            };
            if let Some((name, is_group)) = found {
                tests.push(Test {
                    full_name: self.surroundings(node) + name,
                    range: self.whole(node),
                    is_group,
                });
            }
        }
        tests
    }

    /// The title of a call such as `it("adds", …)`, and whether it is a group.
    fn js_test(&self, node: Node) -> Option<(&str, bool)> {
        if node.kind() != "call_expression"
            || matches!(self.language, Language::Go | Language::Rust)
        {
            return None;
        }
        let callee = self.field(node, "function")?.split(['(', '`', '<']).next()?;
        let (kind, variant) = callee.split_once('.').unwrap_or((callee, ""));
        // `only` turns the others off, so a test that has it is more than one more test.
        if !["it", "test", "describe", "suite"].contains(&kind) || variant.contains("only") {
            return None;
        }
        let title = node.child_by_field_name("arguments")?.named_child(0)?;
        title
            .kind()
            .contains("string")
            .then(|| (self.text_of(title), matches!(kind, "describe" | "suite")))
    }

    /// Whether a Rust item is built only for tests.
    pub(super) fn is_only_for_tests(&self, item: Node) -> bool {
        let is_file_of_tests = item.kind() == "mod_item"
            && item.child_by_field_name("body").is_none()
            && self.field(item, "name") == Some("tests");
        is_file_of_tests
            || self.attributes(item).any(|attribute| {
                let attribute: String = self.text_of(attribute).split_whitespace().collect();
                let name =
                    attribute.trim_start_matches("#[").split(['(', ']']).next().unwrap_or_default();
                attribute == "#[cfg(test)]"
                    || attribute.starts_with("#[cfg(all(test,")
                    || (attribute.starts_with("#[cfg(all(") && attribute.ends_with(",test))]"))
                    || matches!(
                        name.rsplit("::").next(),
                        Some("test" | "rstest" | "test_case" | "bench")
                    )
            })
    }

    fn attributes<'t>(&self, item: Node<'t>) -> impl Iterator<Item = Node<'t>> + use<'t> {
        let before = std::iter::successors(item.prev_named_sibling(), Node::prev_named_sibling);
        before
            .take_while(|node| node.kind() == "attribute_item" || node.kind().ends_with("comment"))
    }

    /// A definition with its attributes, decorators and semicolon.
    pub(super) fn whole(&self, node: Node) -> Range<usize> {
        let outer = node.parent().filter(|outer| {
            matches!(outer.kind(), "decorated_definition" | "expression_statement")
        });
        let node = outer.unwrap_or(node);
        let is_own = |before: &Node| {
            before.kind() == "attribute_item" || self.text_of(*before).starts_with("///")
        };
        let first =
            self.attributes(node).filter(is_own).last().filter(|_| self.language == Language::Rust);
        first.unwrap_or(node).start_byte()..node.end_byte()
    }

    fn is_import(&self, node: Node) -> bool {
        let is_one_line = node.start_position().row == node.end_position().row;
        match node.kind() {
            "import_statement"
            | "import_from_statement"
            | "import_declaration"
            | "use_declaration" => true,
            "lexical_declaration" => is_one_line && self.text_of(node).contains("require("),
            _ => false,
        }
    }

    /// The words of its imports, each with where it comes from.
    pub(super) fn imported(&self) -> HashSet<(&str, &str)> {
        let mut imported = HashSet::new();
        for node in self.nodes().into_iter().filter(|node| self.is_import(*node)) {
            let text = self.text_of(node);
            if self.language == Language::Python && node.kind() == "import_statement" {
                imported.extend(
                    node.named_children(&mut node.walk()).map(|name| ("", self.text_of(name))),
                );
                continue;
            }
            let source = self.field(node, "module_name").or(self.field(node, "source"));
            let source =
                source.or(text.split_once('=').map(|(_, value)| value)).unwrap_or_default();
            imported
                .extend(words(text).map(|word| (source.trim_matches([' ', ';', '"', '\'']), word)));
        }
        imported
    }

    /// The docstring with which a Python function, class or module starts.
    pub(super) fn docstring<'t>(&self, body: Node<'t>) -> Option<Node<'t>> {
        let first = std::iter::successors(body.named_child(0), Node::next_named_sibling)
            .find(|node| node.kind() != "comment")?;
        (self.language == Language::Python
            && first.named_child(0).unwrap_or(first).kind().starts_with("string")
            && matches!(first.kind(), "expression_statement" | "string"))
        .then_some(first)
    }

    /// The lines that do something, without comments and imports, and without the `left_out` parts.
    pub(super) fn statements(&self, left_out: &[Range<usize>]) -> Vec<String> {
        let is_aside = |node: &Node| node.kind().ends_with("comment") || self.is_import(*node);
        // A build constraint is a comment that can turn the whole file off.
        let aside = self
            .nodes()
            .into_iter()
            .filter(|node| is_aside(node) && !self.text_of(*node).starts_with("//go:build"));
        let ranges = aside.map(|node| node.byte_range()).chain(left_out.iter().cloned());
        let rest = splice(self.text, ranges.map(|range| Splice::replace(range, "")));
        rest.lines().map(str::trim_end).filter(|line| !line.is_empty()).map(String::from).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::syntax::Parsed;

    #[test]
    fn functions_and_tests_have_their_full_names() {
        for (path, text, functions, tests) in [
            (
                "a.py",
                "class TestA:\n  @x\n  def test_b(self): pass\ndef c(): pass\n",
                "TestA/test_b c",
                "TestA TestA/test_b",
            ),
            (
                "a.ts",
                "export const f = (a) => a;\ndescribe('d', () => { it.each([1])('i', g); it.only('o', g) })",
                "f",
                "'d' 'd'/'i'",
            ),
            (
                "a.go",
                "package a\nfunc (s *S) M() {}\nfunc TestA(t *T) {}\nfunc TestMain(m *M) {}",
                "*S)M TestA TestMain",
                "TestA",
            ),
            (
                "a.rs",
                "impl T for S { fn m() {} }\n#[cfg(test)]\nmod t { #[tokio::test] fn a() {} }",
                "TS/m t/a",
                "t t/a",
            ),
        ] {
            let parsed = Parsed::file(path, text).unwrap();
            let names: Vec<String> =
                parsed.functions().into_iter().map(|function| function.full_name).collect();
            assert_eq!(names.join(" "), functions);
            let names: Vec<String> =
                parsed.tests().into_iter().map(|test| test.full_name).collect();
            assert_eq!(names.join(" "), tests);
        }
    }
}
