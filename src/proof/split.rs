//! Splitting a change into its tests and its code.

use std::collections::HashSet;

use similar::{ChangeTag, TextDiff};

use super::manifests::{self, Parts};
use super::paths::{configures_runner, is_prose, is_test};
use super::runners::Invoked;
use super::weakening::{FileDiff, weakened_tests};
use super::{Check, examples, inline};
use crate::error::Result;
use crate::git::{CommitId, RepoPath, TreeId};
use crate::markdown::{Splice, splice};
use crate::scope::Scope;
use crate::syntax::{Language, Parsed};
use crate::tree::path;
use crate::workspace::{Source, Workspaces, installs};

/// One file that a change touches.
pub(super) struct File {
    pub path: RepoPath,
    /// From the project folder.
    pub name: String,
    pub is_new: bool,
    pub is_deleted: bool,
    /// Its text before and after. Each is empty if it is not there, or is no text.
    pub old: String,
    pub new: String,
    pub kind: Kind,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Kind {
    Code,
    Test,
    /// Not named as a test, but a check runs it. It may be the judge, or what is judged.
    Script,
    /// A lock file or a list of requirements.
    Dependencies,
    /// It holds both.
    Mixed {
        /// The old code with the new tests.
        without_code: String,
        /// The same, with the new dependencies.
        with_dependencies: String,
        /// The new code with the old tests.
        old_tests: String,
    },
}

/// How a change treats the tests that were there. The mildest sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum OldTests {
    /// At most, whole new tests join them.
    Untouched,
    /// Lines are added to them, or to what they share.
    Extended,
    Altered,
}

pub(super) struct Split<'s> {
    pub source: &'s Source,
    pub base: CommitId,
    pub commit: CommitId,
    pub files: Vec<File>,
}

impl<'s> Split<'s> {
    pub fn of(
        workspaces: &'s Workspaces,
        base: CommitId,
        commit: CommitId,
        checks: &[Check],
    ) -> Result<Self> {
        let source = &workspaces.source;
        let repo = &source.repo;
        let test_paths = Scope::new(&workspaces.config.test_paths)?;
        let mut invoked = Invoked::by(checks.iter().map(|check| &check.step));
        invoked.follow(|file| Ok(repo.text(commit, source.resolve(file))?.unwrap_or_default()))?;
        let mut files = Vec::new();
        for path in source.changed(base, commit)? {
            let mut file = File {
                name: source.relative(&path),
                is_new: repo.entry(base, &path)?.is_none(),
                is_deleted: repo.entry(commit, &path)?.is_none(),
                old: repo.text(base, &path)?.unwrap_or_default(),
                new: repo.text(commit, &path)?.unwrap_or_default(),
                path,
                kind: Kind::Code,
            };
            file.kind = file.classify(&test_paths, &invoked);
            files.push(file);
        }
        Ok(Self { source, base, commit, files })
    }

    pub fn tests(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| file.changes_tests())
    }

    /// The files with changes that are no tests, dependencies included.
    pub fn code(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| match &file.kind {
            Kind::Code | Kind::Dependencies => true,
            Kind::Test | Kind::Script => false,
            Kind::Mixed { without_code, .. } => *without_code != file.new,
        })
    }

    pub fn changes_dependencies(&self) -> bool {
        self.files.iter().any(|file| match &file.kind {
            Kind::Mixed { without_code, with_dependencies, .. } => {
                without_code != with_dependencies
            }
            kind => *kind == Kind::Dependencies,
        })
    }

    /// Whether the dependencies are the whole change, tests and prose aside. Then they are what the
    /// tests must need, and the red run goes without them.
    pub fn changes_only_dependencies(&self) -> bool {
        let is_other_code = |file: &File| match &file.kind {
            Kind::Code => !is_prose(&file.name),
            Kind::Mixed { with_dependencies, .. } => *with_dependencies != file.new,
            _ => false,
        };
        self.changes_dependencies() && !self.files.iter().any(is_other_code)
    }

    /// The base with the change's tests.
    pub fn without_code(&self) -> Result<TreeId> {
        let installs = !self.changes_only_dependencies();
        let (mut whole, mut texts) = (Vec::new(), Vec::new());
        for file in &self.files {
            match &file.kind {
                Kind::Test | Kind::Script => whole.push(&file.path),
                Kind::Dependencies if installs => whole.push(&file.path),
                Kind::Mixed { with_dependencies, .. } if installs => {
                    texts.push((file.path.clone(), with_dependencies.clone()))
                }
                Kind::Mixed { without_code, .. } => {
                    texts.push((file.path.clone(), without_code.clone()))
                }
                Kind::Code | Kind::Dependencies => {}
            }
        }
        let repo = &self.source.repo;
        repo.with_texts(repo.with_paths_from(self.base, self.commit, &whole)?, &texts)
    }

    /// The change with the base's tests, and with the new files of tests that `command` names.
    pub fn with_old_tests(&self, command: &str) -> Result<TreeId> {
        let (mut whole, mut texts) = (Vec::new(), Vec::new());
        for file in self.tests() {
            match &file.kind {
                Kind::Mixed { old_tests, .. } => texts.push((file.path.clone(), old_tests.clone())),
                // The new code may well need a new script.
                Kind::Script if file.is_new => {}
                Kind::Test
                    if file.is_new
                        && file.old_tests() == OldTests::Untouched
                        && command.contains(file.stem()) => {}
                _ => whole.push(&file.path),
            }
        }
        let repo = &self.source.repo;
        repo.with_texts(repo.with_paths_from(self.commit, self.base, &whole)?, &texts)
    }

    pub fn old_tests(&self) -> OldTests {
        self.tests().map(File::old_tests).max().unwrap_or(OldTests::Untouched)
    }

    /// The ways in which the change deletes or skips tests that were there.
    pub fn weakenings(&self) -> Vec<String> {
        let mut new_tests = 0;
        let mut diffs = Vec::new();
        for file in self.files.iter().filter(|file| file.changes_tests() || file.is_deleted) {
            let (after, count) = file.without_new_tests();
            new_tests += count;
            let (added, removed) = changed_lines(&file.old, &after);
            diffs.push(FileDiff {
                path: file.name.clone(),
                deleted: file.is_deleted,
                added,
                removed,
            });
        }
        weakened_tests(&diffs, new_tests)
    }

    /// Whether new code holds tests of its own, which cannot run without it.
    pub fn has_tests_in_new_code(&self) -> bool {
        let has_new_examples = |file: &File| {
            let parsed =
                Parsed::file(&file.name, &file.old).zip(Parsed::file(&file.name, &file.new));
            parsed.is_some_and(|(old, new)| examples::are_on_new_items(&old, &new))
        };
        self.has_new_file_with_tests() || self.code().any(has_new_examples)
    }

    /// Whether a new source file or a new package has tests, which the base cannot even find.
    pub fn has_new_file_with_tests(&self) -> bool {
        let is_package_with_tests = |file: &File| {
            let is_manifest = ["Cargo.toml", "package.json", "pyproject.toml", "go.mod"]
                .contains(&path::name(&file.name));
            is_manifest
                && self.tests().any(|test| test.path.is_within(path::parent(&file.path.text())))
        };
        let has_tests = |file: &File| {
            Parsed::file(&file.name, &file.new).is_some_and(|new| !inline::items(&new).is_empty())
        };
        self.code().any(|file| file.is_new && (has_tests(file) || is_package_with_tests(file)))
    }
}

impl File {
    /// Its name up to the first dot.
    fn stem(&self) -> &str {
        path::name(&self.name).trim_start_matches('.').split('.').next().unwrap_or_default()
    }

    fn classify(&self, test_paths: &Scope, invoked: &Invoked) -> Kind {
        let is_named = is_test(test_paths, &self.name);
        let name = path::name(&self.name);
        if installs::manifest_of(&self.name).is_some()
            || installs::is_requirements_file(&self.name)
            || name == "go.mod"
        {
            return if is_named { Kind::Test } else { Kind::Dependencies };
        }
        if is_named || invoked.is_task_file(&self.name) {
            return Kind::Test;
        }
        // These configure the build, and may configure the tests too.
        let is_shared = (name.starts_with("vite.config.") && self.new.contains("test"))
            || self.name.contains(".cargo/config");
        if is_shared || (invoked.includes(&self.name) && test_paths.is_empty()) {
            return Kind::Script;
        }
        if self.is_new || self.is_deleted {
            return self.classify_new_manifest(invoked).unwrap_or(Kind::Code);
        }
        self.mixed(invoked).unwrap_or(Kind::Code)
    }

    /// A new manifest that does nothing but configure the runner is a test.
    fn classify_new_manifest(&self, invoked: &Invoked) -> Option<Kind> {
        let name = path::name(&self.name);
        let empty = if name == "package.json" { "{}" } else { "" };
        let tests = manifests::grafted(name, empty, &self.new, Parts::Tests, invoked)?;
        (self.is_new && tests == self.new).then_some(Kind::Test)
    }

    fn mixed(&self, invoked: &Invoked) -> Option<Kind> {
        let (old, new) = (self.old.as_str(), self.new.as_str());
        let may_hold_tests = |language: &Language| {
            [old, new].iter().any(|text| {
                examples::may_be_in(*language, text)
                    || (*language == Language::Rust && text.contains("test"))
            })
        };
        if let Some(language) = Language::of(&self.name).filter(may_hold_tests) {
            let graft = |onto: &str, from: &str| {
                let from = Parsed::new(language, from)?;
                let with_examples = examples::grafted(&Parsed::new(language, onto)?, &from);
                Some(inline::grafted(&Parsed::new(language, &with_examples)?, &from))
            };
            let (without_code, old_tests) = (graft(old, new)?, graft(new, old)?);
            return Some(Kind::Mixed {
                with_dependencies: without_code.clone(),
                without_code,
                old_tests,
            });
        }
        let graft = |onto, from, parts| {
            manifests::grafted(path::name(&self.name), onto, from, parts, invoked)
        };
        Some(Kind::Mixed {
            without_code: graft(old, new, Parts::Tests)?,
            with_dependencies: graft(old, new, Parts::TestsAndDependencies)?,
            old_tests: graft(new, old, Parts::Tests)?,
        })
    }

    fn changes_tests(&self) -> bool {
        match &self.kind {
            Kind::Test | Kind::Script => true,
            Kind::Mixed { without_code, .. } => *without_code != self.old,
            Kind::Code | Kind::Dependencies => false,
        }
    }

    /// Its new text, and the text that differs from that only in having the old tests.
    fn test_versions(&self) -> (&str, &str) {
        match &self.kind {
            Kind::Mixed { old_tests, .. } => (old_tests, &self.new),
            _ => (&self.old, &self.new),
        }
    }

    pub fn old_tests(&self) -> OldTests {
        if self.is_new {
            let is_shared = configures_runner(&self.name)
                || (self.name.ends_with(".go") && self.new.contains("func TestMain("));
            return if is_shared { OldTests::Altered } else { OldTests::Untouched };
        }
        let (mut before, mut after) = (self.old.clone(), self.new.clone());
        let (old, new) = self.test_versions();
        if let Some((old, new)) = Parsed::file(&self.name, old).zip(Parsed::file(&self.name, new)) {
            let kept = examples::lines(&new);
            if !old.imported().is_subset(&new.imported())
                || examples::lines(&old).iter().any(|line| !kept.contains(line))
            {
                return OldTests::Altered;
            }
            let lines = |parsed: &Parsed, left_out: &[_]| {
                let mut lines = parsed.statements(left_out);
                // Grafting moves a source file's tests to its end.
                if matches!(self.kind, Kind::Mixed { .. }) {
                    lines.iter_mut().for_each(|line| *line = line.trim().to_owned());
                    lines.sort();
                }
                lines.join("\n") + "\n"
            };
            (before, after) = (lines(&old, &[]), lines(&new, &new_tests(&old, &new).0));
            if before == after {
                return OldTests::Untouched;
            }
        } else if self.kind != Kind::Test {
            return OldTests::Altered;
        }
        let (added, removed) = changed_lines(&before, &after);
        let turns_off = ["return", "skip", "Skip", "ignore", "exit", "only", "xfail", "go:build"];
        let is_addition = removed.is_empty()
            && !added.is_empty()
            && !turns_off.iter().any(|word| added.contains(word));
        if is_addition && !configures_runner(&self.name) {
            OldTests::Extended
        } else {
            OldTests::Altered
        }
    }

    /// Its new text without the tests that the old one lacks, and how many those are.
    fn without_new_tests(&self) -> (String, usize) {
        let Some((old, new)) =
            Parsed::file(&self.name, &self.old).zip(Parsed::file(&self.name, &self.new))
        else {
            return (self.new.clone(), 0);
        };
        let (ranges, count) = new_tests(&old, &new);
        (splice(&self.new, ranges.into_iter().map(|range| Splice::replace(range, ""))), count)
    }
}

/// Where `new` has tests and groups that `old` lacks, and how many tests those are.
fn new_tests(old: &Parsed, new: &Parsed) -> (Vec<std::ops::Range<usize>>, usize) {
    let known: HashSet<String> = old.tests().into_iter().map(|test| test.full_name).collect();
    let mut tests = new.tests();
    tests.retain(|test| !known.contains(&test.full_name));
    let count = tests.iter().filter(|test| !test.is_group).count();
    (tests.into_iter().map(|test| test.range).collect(), count)
}

/// A diff of lines that gives up on being the shortest before it takes long.
pub(super) fn line_diff<'t>(old: &'t str, new: &'t str) -> TextDiff<'t, 't, str> {
    TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(old, new)
}

/// The lines that were added, and those that were removed.
pub(super) fn changed_lines(old: &str, new: &str) -> (String, String) {
    let (mut added, mut removed) = (String::new(), String::new());
    for change in line_diff(old, new).iter_all_changes() {
        match change.tag() {
            ChangeTag::Insert => added += change.value(),
            ChangeTag::Delete => removed += change.value(),
            ChangeTag::Equal => {}
        }
    }
    (added, removed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_new_tests_leave_the_old_ones_untouched() {
        let python = "import a\n\ndef test_a():\n    assert a.f()\n";
        let rust = "fn f() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {\n        assert!(f());\n    }\n}\nfn g() {}\n";
        let js = "describe('a', () => {\n  it('b', () => {\n    expect(1).toBe(1);\n  });\n});\n";
        for (name, old, from, to, wanted) in [
            (
                "test_a.py",
                python,
                "import a\n",
                "import a, b\n@skipif(WIN)\ndef test_b():\n    return\n",
                OldTests::Untouched,
            ),
            ("test_a.py", python, "f()\n", "f()\n    assert a.g()\n", OldTests::Extended),
            ("test_a.py", python, "f()\n", "f()\ndef test_a(): pass\n", OldTests::Extended),
            ("test_a.py", python, "():\n", "():\n    return\n", OldTests::Altered),
            ("test_a.py", python, "test_a", "check_a", OldTests::Altered),
            ("test_a.py", python, "import a", "import fake as a", OldTests::Altered),
            ("a.test.js", "const it = require('t');", ");", ").skip;", OldTests::Altered),
            ("a.test.js", "const {a} = require('t');", "a}", "a, b}", OldTests::Untouched),
            ("src/lib.rs", "fn f() {}\nmod tests;\n", "mod tests;", "", OldTests::Altered),
            ("a.test.js", js, "  });\n", "  });\n  it('c', () => {});\n", OldTests::Untouched),
            ("a.test.js", js, "  });\n", "  });\n  it.only('c', () => {});\n", OldTests::Altered),
            (
                "src/a.rs",
                rust,
                "{}\n#[cfg(test)]\nmod tests {\n",
                "{ 1 }\n#[cfg(test)]\nmod tests {\n#[test]\nfn b() {}\n",
                OldTests::Untouched,
            ),
            ("src/a.rs", rust, "assert!(f())", "assert!(!f())", OldTests::Altered),
            ("tests/expected.txt", "1\n", "1", "2", OldTests::Altered),
        ] {
            let (old, new) = (old.to_owned(), old.replacen(from, to, 1));
            let path = RepoPath::new(name);
            let mut file = File {
                path,
                name: name.into(),
                is_new: false,
                is_deleted: false,
                old,
                new,
                kind: Kind::Code,
            };
            file.kind = file.classify(&Scope::default(), &Invoked::default());
            assert_eq!((file.changes_tests(), file.old_tests()), (true, wanted), "{}", file.new);
        }
    }
}
