//! Which files of a project a check runs, as far as its words show.

use std::collections::BTreeSet;

use crate::config::Step;
use crate::tree::path;
use crate::verify::shell::{self, Call};

/// Programs that only look at files, or do nothing.
const LOOKERS: [&str; 24] = [
    "test", "[", "grep", "egrep", "fgrep", "rg", "ls", "cat", "wc", "head", "tail", "find", "stat",
    "jq", "yq", "sed", "awk", "sort", "tr", "cut", "echo", "true", "cd", "git",
];

/// Programs that take the files of tests as arguments.
const TEST_RUNNERS: [&str; 9] =
    ["pytest", "unittest", "jest", "vitest", "mocha", "ava", "bats", "rspec", "node"];

const NOT_TESTS: [&str; 12] = [
    "lint",
    "fmt",
    "format",
    "prettier",
    "clippy",
    "typecheck",
    "tsc",
    "mypy",
    "pyright",
    "ruff",
    "vet",
    "biome",
];

/// Whether a command does more than look at files, as `grep` and `test -s` do.
pub(super) fn runs_tests(command: &str) -> bool {
    !shell::calls(command).iter().all(|call| LOOKERS.contains(&call.program()))
}

/// Whether a gate may run tests, as against checking style or types.
pub fn is_test_gate(command: &str) -> bool {
    let mut words = command.split(|c: char| !c.is_alphanumeric());
    runs_tests(command)
        && (command.contains("test") || !words.any(|word| NOT_TESTS.contains(&word)))
}

/// What some checks run.
#[derive(Debug, Default)]
pub(super) struct Invoked {
    /// The files whose exit status decides, from the project folder.
    pub files: BTreeSet<String>,
    /// The words that a package manager is given, among them the names of scripts.
    pub scripts: BTreeSet<String>,
    /// What the names of the files of a task runner, such as make, start with.
    task_files: BTreeSet<&'static str>,
}

impl Invoked {
    pub fn by<'s>(steps: impl IntoIterator<Item = &'s Step>) -> Self {
        let mut invoked = Self::default();
        for step in steps {
            invoked.add(&step.run, step.dir.as_deref().unwrap_or_default());
        }
        invoked
    }

    /// Adds a command that runs in `dir`.
    pub fn add(&mut self, command: &str, dir: &str) {
        let mut dir = dir.to_owned();
        for call in shell::calls(command) {
            let args = call.unwrapped().get(1..).unwrap_or_default();
            let within = |dir: &str, file: &str| path::resolve(&path::join(dir, "-"), file);
            match call.program() {
                "cd" => dir = within(&dir, args.first().map_or("", String::as_str)),
                "make" | "gmake" => self.task_files.extend(["Makefile", "makefile", "GNUmakefile"]),
                "just" => self.task_files.extend(["justfile", "Justfile", ".justfile"]),
                "task" => self.task_files.extend(["Taskfile."]),
                "npm" | "pnpm" | "yarn" | "bun" | "run-s" | "run-p" | "npm-run-all" | "turbo" => {
                    self.scripts.extend(args.iter().cloned());
                }
                _ => {}
            }
            if !call.is_examined {
                self.files.extend(judges_of(&call).map(|file| within(&dir, file)));
            }
        }
    }

    /// Whether a check runs this file, so that it has a say in whether the check passes.
    pub fn includes(&self, file: &str) -> bool {
        self.files.contains(file) || self.is_task_file(file)
    }

    pub fn is_task_file(&self, file: &str) -> bool {
        self.task_files.iter().any(|start| path::name(file).starts_with(start))
    }
}

fn judges_of(call: &Call) -> impl Iterator<Item = &str> {
    let is_runner = TEST_RUNNERS.contains(&call.program())
        && (call.program() != "node" || call.words.iter().any(|word| word == "--test"));
    let args = call.unwrapped().iter().skip(1).filter(move |_| is_runner);
    args.filter_map(|word| word.split("::").next()).chain(call.script())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_that_only_look_run_no_tests() {
        for command in ["test -s a.txt", "grep -q a b && ! grep -r TODO src | wc -l", "[ -f a ]"] {
            assert!(!runs_tests(command), "{command}");
        }
        for command in ["make", "go test -v . | grep -q PASS", "test \"$(sh tally.sh)\" = 9"] {
            assert!(runs_tests(command), "{command}");
        }
        assert!(!is_test_gate("pnpm run lint"));
        assert!(is_test_gate("make check"));
    }

    #[test]
    fn a_script_is_a_judge_unless_the_command_examines_its_output() {
        let step = Step {
            dir: Some("app".into()),
            ..Step::new("cd web && sh ../check.sh && sh tool.sh | grep a; pytest a.py::b")
        };
        let invoked = Invoked::by([&step, &Step::new("make ci")]);
        assert_eq!(Vec::from_iter(&invoked.files), ["app/check.sh", "app/web/a.py"]);
        assert!(invoked.includes("lib/Makefile"));
    }
}
