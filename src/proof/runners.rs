//! Which files of a project a check runs, as far as its words show.

use std::collections::BTreeSet;

use super::manifests;
use crate::config::Step;
use crate::error::Result;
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

/// Whether a command also looks at files by itself, and so may fail before any test does.
pub(super) fn also_looks(command: &str) -> bool {
    let names_a_file =
        |call: &Call| call.words.iter().skip(1).filter(|word| !word.starts_with('-')).count() > 1;
    shell::calls(command).iter().any(|call| {
        call.program() == "test" || (LOOKERS.contains(&call.program()) && names_a_file(call))
    })
}

/// Whether a gate may run tests, as against checking style or types.
pub fn is_test_gate(command: &str) -> bool {
    let checks_style = |argument: &String| {
        argument.split(|c: char| !c.is_alphanumeric()).any(|word| NOT_TESTS.contains(&word))
    };
    let may_test = |call: &Call| match call.unwrapped() {
        _ if LOOKERS.contains(&call.program()) => false,
        [make, targets @ ..] if make == "make" && !targets.is_empty() => {
            !targets.iter().all(checks_style)
        }
        _ => {
            call.words.iter().any(|word| word.contains("test"))
                || !call.words.iter().any(checks_style)
        }
    };
    shell::calls(command).iter().any(may_test)
}

/// What some checks run.
#[derive(Debug, Default)]
pub(super) struct Invoked {
    /// The files whose exit status decides, from the project folder.
    pub files: BTreeSet<String>,
    /// The words that a package manager is given, among them the names of scripts.
    pub scripts: BTreeSet<String>,
    /// The folders in which a package manager runs.
    package_dirs: BTreeSet<String>,
    /// The folders in which make runs, each with the words that it is given.
    make_runs: Vec<(String, Vec<String>)>,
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
                "make" | "gmake" => {
                    self.task_files.extend(["Makefile", "makefile", "GNUmakefile"]);
                    self.make_runs.push((dir.clone(), args.to_vec()));
                }
                "just" => self.task_files.extend(["justfile", "Justfile", ".justfile"]),
                "task" => self.task_files.extend(["Taskfile."]),
                "npm" | "pnpm" | "yarn" | "bun" | "run-s" | "run-p" | "npm-run-all" | "turbo" => {
                    self.scripts.extend(args.iter().cloned());
                    self.package_dirs.insert(dir.clone());
                }
                _ => {}
            }
            if !call.is_examined {
                self.files.extend(judges_of(&call).map(|file| within(&dir, file)));
            }
        }
    }

    /// Adds what the scripts and the recipes that the checks name run in turn. `read` gives a file's text.
    pub fn follow(&mut self, read: impl Fn(&str) -> Result<String>) -> Result<()> {
        for (dir, targets) in self.make_runs.clone() {
            let mut is_wanted = false;
            for line in read(&path::join(&dir, "Makefile"))?.lines() {
                match (line.strip_prefix('\t'), line.split_once(':')) {
                    (Some(recipe), _) if is_wanted => {
                        self.add(recipe.trim_start_matches(['@', '-']), &dir)
                    }
                    (None, Some((target, _))) => {
                        is_wanted =
                            target.contains("test") || targets.iter().any(|wanted| wanted == target)
                    }
                    _ => {}
                }
            }
        }
        for dir in self.package_dirs.clone() {
            let scripts = manifests::scripts_in(&read(&path::join(&dir, "package.json"))?);
            for command in
                manifests::test_scripts(&scripts, self).iter().filter_map(|name| scripts.get(name))
            {
                self.add(command, &dir);
            }
        }
        Ok(())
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
    let runs_examples = call.words.iter().any(|word| word.starts_with("--doctest"));
    let args = call.unwrapped().iter().skip(1).filter(move |_| is_runner && !runs_examples);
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
        assert!(!is_test_gate("cd web && ruff check"));
        assert!(is_test_gate("make lint check") && is_test_gate("npm run lint && npm run ci"));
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
