//! What a file's name says about it.

use crate::scope::Scope;
use crate::tree::path;

const TEST_FOLDERS: [&str; 13] = [
    "test",
    "tests",
    "e2e",
    "testsuite",
    "__tests__",
    "testdata",
    "test_data",
    "test-data",
    "__fixtures__",
    "__mocks__",
    "__snapshots__",
    "cypress",
    "testthat",
];

/// Folders that hold what tests use, but that are also the names of modules.
const DATA_FOLDERS: [&str; 7] =
    ["spec", "fixtures", "snapshots", "golden", "expected", "expected_output", "testcases"];

const TEST_STEM_ENDINGS: [&str; 11] = [
    "_test", "_tests", "_spec", ".test", ".spec", "-test", "-spec", ".test-d", ".cy", "Test",
    "Tests",
];

const TEST_EXTENSIONS: [&str; 7] =
    ["expected", "approved", "snap", "ambr", "golden", "bats", "feature"];

/// What the names of files that configure a test runner start with.
const RUNNER_FILES: [&str; 19] = [
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "tox.ini",
    "noxfile.py",
    ".coveragerc",
    "sitecustomize.py",
    "jest.config.",
    "jest.setup.",
    "vitest.",
    ".mocharc",
    "karma.conf.",
    "playwright.config.",
    "ava.config.",
    "setupTests.",
    "nextest.toml",
    ".rspec",
];

/// Whether `path` is a test by the project's `test_paths`, or else by its name.
pub fn is_test(test_paths: &Scope, path: &str) -> bool {
    if test_paths.is_empty() {
        is_test_path(path)
    } else {
        test_paths.matches(path) || configures_runner(path)
    }
}

/// Whether `path` is a test, or a file that tests use, by the customs of the common languages.
pub(super) fn is_test_path(path: &str) -> bool {
    let name = path::name(path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_module = matches!(extension, "py" | "go" | "rs");
    let is_test_folder = |folder: &str| {
        let lower = folder.to_lowercase();
        TEST_FOLDERS.contains(&lower.as_str())
            || folder.ends_with("Tests")
            || (DATA_FOLDERS.contains(&lower.as_str()) && !is_module)
    };
    path::parent(path).split('/').any(is_test_folder)
        || (stem.starts_with("expected") && !is_module)
        || matches!(stem, "test" | "tests")
        || ["test_", "testutil", "testhelper", "test-util", "test-helper"]
            .iter()
            .any(|start| stem.starts_with(start))
        || TEST_STEM_ENDINGS.iter().any(|ending| stem.ends_with(ending))
        || TEST_EXTENSIONS.contains(&extension)
        || configures_runner(path)
}

/// Whether a file decides which tests run, or how.
pub(super) fn configures_runner(path: &str) -> bool {
    RUNNER_FILES.iter().any(|start| path::name(path).starts_with(start))
}

pub(super) fn is_prose(path: &str) -> bool {
    [".md", ".rst", ".txt", ".adoc"].iter().any(|ending| path.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::is_test_path;

    #[test]
    fn tests_are_told_from_code() {
        for test in [
            "a_test.go",
            "web/a.spec.ts",
            "conftest.py",
            "src/a/tests.rs",
            "x/__snapshots__/a",
            "jest.config.js",
        ] {
            assert!(is_test_path(test), "{test}");
        }
        for code in [
            "src/latest.rs",
            "src/click/testing.py",
            "contest/a.py",
            "app/spec/a.py",
            ".env.test",
            "vite.config.ts",
        ] {
            assert!(!is_test_path(code), "{code}");
        }
    }
}
