//! Signs that a change makes the tests easier instead of the code better. They call for a reviewer, nothing more.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::paths::{is_prose, is_test_path};

/// What a change does to one file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FileDiff {
    pub path: String,
    pub deleted: bool,
    /// The added lines, without a leading `+`.
    pub added: String,
    /// The removed lines, without a leading `-`.
    pub removed: String,
}

/// What switches a test off, or all the others.
const SKIPS: [&str; 31] = [
    "#[ignore",
    "#[cfg(any())]",
    "@pytest.mark.skip",
    "@pytest.mark.xfail",
    "pytestmark = pytest.mark.skip",
    "pytest.skip(",
    "@unittest.skip",
    "@unittest.expectedFailure",
    "@skip",
    "self.skipTest(",
    "it.skip",
    "test.skip",
    "describe.skip",
    "it.only",
    "test.only",
    "describe.only",
    "test.fixme",
    "xit(",
    "xit ",
    "xtest(",
    "xdescribe",
    "fit(",
    "fdescribe(",
    "t.Skip",
    "//go:build ignore",
    "@Disabled",
    "@Ignore",
    "[Ignore",
    "[Fact(Skip",
    "$this->markTestSkipped",
    "GTEST_SKIP",
];

/// The start of a test; whichever group matched is its name.
const DECLARATION: &str = r#"(?mx) ^[\ \t]* (?:
      \#\[ (?:\w+::)* (?:test|rstest) \b [^\n]*? \] (?: \s* \#\[ [^\n]* \] )* \s* (?:pub\s+)? (?:async\s+)? fn\s+ (\w+)
    | (?:async\s+)? def\s+ (test\w*)
    | (?:public\s+)? func(?:tion)?\s+ ([Tt]est[A-Z_0-9]\w*)
    | [xf]? (?:it|test|@test) (?:\.\w+)* [\s(]+ (?: "([^"\n]*)" | '([^'\n]*)' | `([^`\n]*)` )
    | (?: @(?:Parameterized)?Test\b | \[ (?:Fact|Theory|Test|TestMethod) \b ) [^\n]* (?: \s* [@\[] [^\n]* )* \s* [\w\ <>]*? (\w+) \(
    | TEST (?:_[FP])? \( ([^)\n]*) \)
)"#;

/// The ways in which `changes` delete or skip tests. A test that only moved is none, and
/// nor are lost tests if there are as many `new_tests`, which `changes` leaves out.
pub fn weakened_tests(changes: &[FileDiff], new_tests: usize) -> Vec<String> {
    let code = || changes.iter().filter(|change| !is_prose(&change.path));
    let mut reasons = Vec::new();

    let any_removed = code().any(|change| !tests_in(&change.path, &change.removed).is_empty());
    let mut arrived = tally(
        code().filter(|_| any_removed).flat_map(|change| tests_in(&change.path, &change.added)),
    );
    let mut lost_tests = 0;
    for FileDiff { path, deleted, removed, .. } in changes {
        let tests = if is_prose(path) { Vec::new() } else { tests_in(path, removed) };
        let lost: Vec<_> = tests.iter().filter(|name| !take(&mut arrived, name)).collect();
        lost_tests += lost.len();
        if *deleted && is_test_path(path) {
            let renamed =
                || !removed.is_empty() && changes.iter().any(|other| other.added == *removed);
            if !lost.is_empty() || (tests.is_empty() && !renamed()) {
                reasons.push(format!("deletes {path}"));
            }
        } else {
            reasons
                .extend(lost.iter().map(|name| format!("removes the test `{name}` from {path}")));
        }
    }

    let is_replaced = lost_tests > 0 && lost_tests <= new_tests;
    if is_replaced {
        reasons.clear();
    }

    let mut lifted = tally(code().flat_map(|change| skips_in(&change.path, &change.removed)));
    for FileDiff { path, added, .. } in code() {
        let skips = skips_in(path, added).filter(|skip| !take(&mut lifted, skip));
        reasons.extend(skips.map(|skip| format!("adds {skip} in {path}")));
    }

    // Without its attribute a Rust test is a function that nobody calls.
    let attributes = |text: &str| text.lines().filter(|line| line.trim() == "#[test]").count();
    let net_loss = code().map(|c| attributes(&c.removed)).sum::<usize>()
        > code().map(|c| attributes(&c.added)).sum();
    if reasons.is_empty() && net_loss && !is_replaced {
        let losers =
            code().filter(|change| attributes(&change.removed) > attributes(&change.added));
        reasons.extend(losers.map(|change| format!("removes #[test] in {}", change.path)));
    }
    reasons.dedup();
    reasons
}

/// Rust keeps tests beside the code; elsewhere a `test` or a `skip` outside a test file means something else.
fn may_hold_tests(path: &str) -> bool {
    path.ends_with(".rs") || is_test_path(path)
}

fn tests_in(path: &str, lines: &str) -> Vec<String> {
    static REGEX: LazyLock<Option<Regex>> =
        LazyLock::new(|| RegexBuilder::new(DECLARATION).unicode(false).build().ok());
    let hinted = || {
        ["test", "Test", "TEST", "it", "[Fact", "[Theory"].iter().any(|hint| lines.contains(hint))
    };
    let Some(regex) = (may_hold_tests(path) && hinted()).then(|| REGEX.as_ref()).flatten() else {
        return Vec::new();
    };
    let names = regex
        .captures_iter(lines.as_bytes())
        .filter_map(|groups| groups.iter().skip(1).flatten().next());
    names.map(|name| String::from_utf8_lossy(name.as_bytes()).into_owned()).collect()
}

fn skips_in<'a>(path: &'a str, lines: &'a str) -> impl Iterator<Item = String> + 'a {
    lines.lines().filter(|_| may_hold_tests(path)).filter_map(|line| {
        let line = line.trim_start().trim_start_matches("#[test]").trim_start();
        let skip = SKIPS.iter().find(|skip| line.starts_with(**skip))?;
        if path.ends_with(".rs") && !skip.starts_with('#') {
            return None;
        }
        let name = skip.trim_end_matches(['(', ' ']);
        Some(if name.contains('[') && !name.ends_with(']') {
            format!("{name}]")
        } else {
            name.to_owned()
        })
    })
}

fn tally(names: impl Iterator<Item = String>) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}

/// Uses up one `name`, if there is one left.
fn take(counts: &mut HashMap<String, usize>, name: &str) -> bool {
    counts.get_mut(name).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diff(path: &str, removed: &str, added: &str) -> FileDiff {
        FileDiff { path: path.into(), deleted: false, added: added.into(), removed: removed.into() }
    }

    #[test]
    fn a_removed_test_is_named_unless_it_moved() {
        for (path, test, name) in [
            (
                "src/a.rs",
                "    #[tokio::test]\r\n    #[should_panic]\r\n    async fn adds() {\r\n",
                "adds",
            ),
            ("test_a.py", "def test_adds():\n", "test_adds"),
            ("a_test.go", "func TestAdds(t *testing.T) {\n", "TestAdds"),
            ("a.test.ts", "  it('adds é', () => {\n", "adds é"),
            ("spec/a_spec.rb", "  it \"adds\" do\n", "adds"),
            ("src/ATest.java", "  @Test\n  public void adds() {\n", "adds"),
            ("test/a.cc", "TEST_F(Sum, Adds) {\n", "Sum, Adds"),
        ] {
            assert_eq!(
                weakened_tests(&[diff(path, test, "")], 0),
                [format!("removes the test `{name}` from {path}")]
            );
            let gone = FileDiff { deleted: true, ..diff(path, test, "") };
            assert_eq!(weakened_tests(&[gone, diff(&format!("new/{path}"), "", test)], 0), [""; 0]);
            assert_eq!(weakened_tests(&[diff(path, test, "")], 1), [""; 0]);
        }
    }

    #[test]
    fn deleting_and_skipping_are_reasons() {
        for (change, reason) in [
            (
                FileDiff { deleted: true, ..diff("tests/a.sh", "exit 1\n", "") },
                "deletes tests/a.sh",
            ),
            (diff("src/a.rs", "", "    #[ignore = \"slow\"]\n"), "adds #[ignore] in src/a.rs"),
            (diff("src/a.rs", "    #[test]\n", "    // #[test]\n"), "removes #[test] in src/a.rs"),
            (diff("a.spec.js", "it('a', f)\n", "it.skip('a', f)\n"), "adds it.skip in a.spec.js"),
            (
                diff("tests/a.py", "", "@pytest.mark.skipif(True)\n"),
                "adds @pytest.mark.skip in tests/a.py",
            ),
        ] {
            assert_eq!(weakened_tests(&[change], 0), [reason]);
        }
    }

    #[test]
    fn ordinary_changes_are_none() {
        let changes = [
            diff("src/model.py", "def test_connection():\n", "fit(data)\n"),
            diff("src/a.rs", "fn helper() {}\n", "it.skip(1);\n#[test]\nfn new() {}\n"),
            diff("tests/README.md", "", "#[ignore]\n"),
            FileDiff { deleted: true, ..diff("src/latest.rs", "fn a() {}\n", "") },
        ];
        assert_eq!(weakened_tests(&changes, 0), [""; 0]);
    }
}
