//! The gates that a project's manifests suggest.

use std::path::Path;

use crate::config::Step;
use crate::git;
use crate::verify::shell;
use crate::workspace::installs;

pub fn suggested(dir: &Path) -> Vec<String> {
    let has = |name: &str| dir.join(name).exists();
    let read = |name: &str| std::fs::read_to_string(dir.join(name)).unwrap_or_default();
    let mut gates = Vec::new();
    if has("Cargo.toml") {
        gates.push("cargo test".to_owned());
    }
    gates.extend(of_package(dir));
    if has("go.mod") {
        gates.push("go test ./...".to_owned());
    }
    let is_python = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt"]
        .into_iter()
        .any(has);
    let names_pytest = ["pyproject.toml", "setup.cfg", "tox.ini"]
        .into_iter()
        .any(|name| read(name).contains("pytest"));
    let has_tests = ["tests", "test"].into_iter().any(|folder| {
        let files = walkdir::WalkDir::new(dir.join(folder)).max_depth(3).into_iter().flatten();
        files
            .take(1000)
            .any(|file| file.path().extension().is_some_and(|extension| extension == "py"))
    });
    if has("pytest.ini") || (is_python && (has_tests || names_pytest)) {
        let runner = if has("uv.lock") {
            "uv run pytest"
        } else if has("poetry.lock") {
            "poetry run pytest"
        } else {
            "python3 -m pytest"
        };
        gates.push(runner.to_owned());
    }
    if gates.is_empty() && read("Makefile").lines().any(|line| line.starts_with("test:")) {
        gates.push("make test".to_owned());
    }
    gates
}

fn of_package(dir: &Path) -> Vec<String> {
    let Some(package) = installs::package_in(dir) else { return Vec::new() };
    let (manager, _) = installs::node_manager(git::top_of(dir).unwrap_or(dir), dir);
    let mut gates = Vec::new();
    for script in ["lint", "typecheck", "test"] {
        let Some(run) =
            package["scripts"][script].as_str().filter(|run| !run.contains("no test specified"))
        else {
            continue;
        };
        let verb = if script == "test" && manager != "bun" { "" } else { "run " };
        let gate = format!("{manager} {verb}{script}");
        match watch_option(run)
            .or_else(|| run.contains("react-scripts test").then(|| "--watchAll".into()))
        {
            None => gates.push(gate),
            Some(option) if option.starts_with("--") => {
                gates.push(format!(
                    "{gate}{} {option}=false",
                    if manager == "npm" { " --" } else { "" }
                ));
            }
            Some(_) => {}
        }
    }
    gates
}

/// The word for which a gate would wait for changes and never end, in it or in the script that it runs.
pub fn never_ends(project: &Path, gate: &Step) -> Option<String> {
    let package = installs::package_in(&project.join(gate.dir.as_deref().unwrap_or_default()))
        .unwrap_or_default();
    for call in shell::calls(&gate.run) {
        let mut command = call.words.join(" ");
        if ["npm", "pnpm", "yarn", "bun"].contains(&call.program()) {
            let script =
                call.words.iter().skip(1).find_map(|word| package["scripts"][word].as_str());
            command = format!("{} {command}", script.unwrap_or_default());
        }
        if let Some(word) = watch_option(&command) {
            return Some(word);
        }
    }
    None
}

fn watch_option(command: &str) -> Option<String> {
    let words: Vec<&str> = command.split_whitespace().collect();
    let turns_off = |word: &&str| {
        (word.starts_with("--watch") && word.ends_with("=false"))
            || word.starts_with("--no-watch")
            || *word == "--run"
    };
    let is_false = |pair: &[&str]| matches!(pair, ["--watch" | "--watchAll", "false"]);
    if words.iter().any(turns_off) || words.windows(2).any(is_false) {
        return None;
    }
    let watches = |word: &&str| {
        ["--watch", "--watchAll", "--looponfail", "nodemon", "ptw", "pytest-watch"].contains(word)
    };
    let is_subcommand = words.windows(2).any(|pair| matches!(pair, ["cargo" | "vitest", "watch"]));
    words.into_iter().find(watches).or(is_subcommand.then_some("watch")).map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_that_watches_is_told_not_to() {
        let dir = tempfile::tempdir().unwrap();
        let package = r#"{"scripts": {"test": "jest --watchAll", "lint": "nodemon -x eslint", "unit": "jest --watchman"}}"#;
        std::fs::write(dir.path().join("package.json"), package).unwrap();
        assert_eq!(suggested(dir.path()), ["npm test -- --watchAll=false"]);
        for (gate, word) in [
            ("npm test", Some("--watchAll")),
            ("make lint && cargo watch -x test", Some("watch")),
            ("npm test -- --watchAll=false", None),
            ("npm run unit", None),
        ] {
            assert_eq!(never_ends(dir.path(), &Step::new(gate)).as_deref(), word, "{gate}");
        }
    }
}
