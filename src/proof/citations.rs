//! The test that an agent names for each criterion.

use super::Proof;
use super::outline::words;
use super::paths::is_test_path;
use crate::board::Criterion;
use crate::error::{Error, Result};
use crate::git::{self, RepoPath};
use crate::syntax::{Language, Parsed};
use crate::text;
use crate::workspace::Source;

/// An agent's word that a test covers a criterion.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Citation {
    /// Such as `AC1`.
    pub criterion: String,
    /// A file, a test's name, or both, as in `tests/test_a.py::test_b`.
    pub test: String,
}

/// The criteria, by whether a test that exists was named for them.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Cited {
    pub tests: Vec<String>,
    pub untested: Vec<String>,
}

impl Proof {
    pub fn cite(
        &self,
        source: &Source,
        criteria: &[Criterion],
        citations: &[Citation],
    ) -> Result<Cited> {
        let mut cited = Cited::default();
        for criterion in criteria {
            let (mut found, mut missing) = (Vec::new(), Vec::new());
            for citation in citations.iter().filter(|citation| criterion.is(&citation.criterion)) {
                let test =
                    text::shorten(&text::printable(citation.test.trim_matches(['`', ' '])), 200);
                if self.has_test(source, &test)? { found.push(test) } else { missing.push(test) }
            }
            if !found.is_empty() {
                cited.tests.push(format!("{}: {}", criterion.id, text::commas(found)));
            } else if missing.is_empty() {
                cited.untested.push(criterion.id.clone());
            } else {
                cited.untested.push(format!(
                    "{} ({} was named, and does not exist)",
                    criterion.id,
                    text::commas(missing)
                ));
            }
        }
        Ok(cited)
    }

    fn has_test(&self, source: &Source, test: &str) -> Result<bool> {
        let (file, names) = parts(test);
        if let Some(content) = source.repo.text(self.commit, source.resolve(file))? {
            let name: Vec<&str> = names.iter().flat_map(|name| words(name)).collect();
            return Ok(self.defines(file, &content, &name, true));
        }
        // No file is named, so the name is looked for in all.
        let name: Vec<&str> = [file].into_iter().chain(names).flat_map(words).collect();
        let Some(last) = name.last().filter(|_| !file.contains('/')) else { return Ok(false) };
        let search = ["grep", "-z", "-l", "-F", "-w", "-e", last, &self.commit.to_string(), "--"];
        let output = source.repo.git().attempt(&search)?;
        if !matches!(output.end.code(), Some(0 | 1)) {
            return Err(Error::refused(
                "git",
                format!("`git grep` failed: {}", git::complaint(&output)),
            ));
        }
        for holder in RepoPath::split(&output.stdout) {
            let holder = holder.text();
            let file = holder.split_once(':').map_or("", |(_, file)| file);
            if self.defines(
                file,
                &source.repo.text(self.commit, file)?.unwrap_or_default(),
                &name,
                false,
            ) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a file has the test with whose title the words of `name` end; with none, any test.
    /// If `is_exact`, the words before must be those of its groups.
    fn defines(&self, file: &str, content: &str, name: &[&str], is_exact: bool) -> bool {
        let Some(parsed) =
            Parsed::file(file, content).filter(|parsed| parsed.language != Language::Shell)
        else {
            let holds_tests = is_test_path(file) || self.tests().iter().any(|test| test == file);
            return holds_tests
                && !content.trim().is_empty()
                && name.iter().all(|word| content.contains(word));
        };
        parsed.tests().iter().any(|test| {
            let title: Vec<&str> =
                words(test.full_name.rsplit('/').next().unwrap_or_default()).collect();
            let is_within =
                || name.iter().all(|word| words(&test.full_name).any(|own| own == *word));
            name.is_empty()
                || (!title.is_empty() && name.ends_with(&title) && (!is_exact || is_within()))
        })
    }
}

/// The first part of a test's name, which may be a file, and the others.
fn parts(test: &str) -> (&str, Vec<&str>) {
    let test = if test.ends_with(']') {
        test.rsplit_once('[').map_or(test, |(name, _)| name)
    } else {
        test
    };
    // Go names a subtest after a slash.
    let test = match test.rsplit_once('/') {
        Some((parent, own))
            if !own.contains('.')
                && words(parent).last().is_some_and(|it| it.starts_with("Test")) =>
        {
            parent
        }
        _ => test,
    };
    let first = test.find([':', '#', '>', ' ']).map_or(test, |end| &test[..end]);
    if !first.contains('.') && !test.contains("::") {
        return (test, Vec::new());
    }
    let rest = test[first.len()..].trim_start_matches(':');
    let is_at_line = test[first.len()..].starts_with(':') && !test.contains("::");
    let rest = if is_at_line { rest.trim_start_matches(char::is_numeric) } else { rest };
    let rest = rest.split("::").flat_map(|part| part.split(" > "));
    let names = rest.map(|name| name.trim_matches([':', '#', '>', ' ', '"', '\'', '(', ')']));
    (first, names.filter(|name| !name.is_empty()).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_read_as_runners_print_them() {
        for (test, file, name) in [
            ("tests/a.py::TestB::test_c[1-2]", "tests/a.py", "TestB, test_c"),
            ("a.test.ts > group > adds two", "a.test.ts", "group, adds two"),
            ("a_test.go: TestB", "a_test.go", "TestB"),
            ("tests/a.sh:12", "tests/a.sh", ""),
            ("TestAdd/below_zero", "TestAdd", ""),
            ("a.py:1 test_b", "a.py", "test_b"),
            ("tests::adds", "tests", "adds"),
            ("adds two numbers", "adds two numbers", ""),
        ] {
            let (first, names) = super::parts(test);
            assert_eq!((first, &*names.join(", ")), (file, name), "{test}");
        }
    }
}
