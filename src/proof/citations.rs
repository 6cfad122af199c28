//! The test that an agent names for each criterion.

use super::Proof;
use super::paths::is_test_path;
use crate::board::Criterion;
use crate::error::Result;
use crate::git::RepoPath;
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
        let (file, name) = parts(test);
        let may_hold_tests = |file: &str| {
            is_test_path(file)
                || file.ends_with(".rs")
                || self.tests().iter().any(|test| test == file)
        };
        if let Some(content) = source.repo.text(self.commit, source.resolve(file))? {
            let is_whole = name.is_empty() && (is_test_path(file) || content.contains("test"));
            return Ok(
                may_hold_tests(file) && (is_whole || (!name.is_empty() && content.contains(name)))
            );
        }
        let name = if name.is_empty() { file } else { name };
        if file.contains('.') && file.contains('/') || name.len() < 4 {
            return Ok(false);
        }
        let search = ["grep", "-z", "-l", "-w", "-F", "-e", name, &self.commit.to_string(), "--"];
        let output = source.repo.git().attempt(&search)?;
        let holders = RepoPath::split(&output.stdout);
        Ok(holders.iter().any(|holder| {
            holder.text().split_once(':').is_some_and(|(_, file)| may_hold_tests(file))
        }))
    }
}

/// The first and the last part of a test's name. The last is empty if there is only one.
fn parts(test: &str) -> (&str, &str) {
    let test = test.split('[').next().unwrap_or(test);
    let first = test.find([':', '#', '>', ' ']).map_or(test, |end| &test[..end]);
    if !first.contains('.') && !test.contains("::") {
        return (test, "");
    }
    let last = test[first.len()..].rsplit("::").next().and_then(|rest| rest.rsplit(" > ").next());
    let last = last.unwrap_or_default().trim_matches([':', '#', '>', ' ', '"', '\'', '(', ')']);
    (first, if last.parse::<usize>().is_ok() { "" } else { last })
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_read_as_runners_print_them() {
        for (test, file, name) in [
            ("tests/a.py::TestB::test_c[1-2]", "tests/a.py", "test_c"),
            ("a.test.ts > group > adds two", "a.test.ts", "adds two"),
            ("a_test.go: TestB", "a_test.go", "TestB"),
            ("tests/a.sh:12", "tests/a.sh", ""),
            ("tests::adds", "tests", "adds"),
            ("adds two numbers", "adds two numbers", ""),
        ] {
            assert_eq!(super::parts(test), (file, name), "{test}");
        }
    }
}
