//! The parts of a manifest: what configures the tests, what the project depends on, and the rest.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;
use toml::Table;

use super::runners::Invoked;
use crate::text;

/// Which parts are meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Parts {
    Tests,
    TestsAndDependencies,
}

struct Sections {
    tests: &'static [&'static str],
    dependencies: &'static [&'static str],
}

const PACKAGE: Sections = Sections {
    tests: &["jest", "vitest", "mocha", "ava", "tap", "nyc", "c8"],
    dependencies: &[
        "dependencies",
        "devDependencies",
        "optionalDependencies",
        "peerDependencies",
        "overrides",
        "resolutions",
        "pnpm",
        "packageManager",
    ],
};

const PYPROJECT: Sections = Sections {
    tests: &[
        "tool.pytest",
        "tool.coverage",
        "tool.tox",
        "tool.hatch.envs",
        "tool.poe",
        "tool.pdm.scripts",
    ],
    dependencies: &[
        "project.dependencies",
        "project.optional-dependencies",
        "dependency-groups",
        "tool.uv",
        "tool.poetry.dependencies",
        "tool.poetry.dev-dependencies",
        "tool.poetry.group",
        "tool.poetry.extras",
    ],
};

const CARGO: Sections = Sections {
    tests: &[
        "test",
        "lib.test",
        "lib.doctest",
        "lib.harness",
        "package.autotests",
        "profile.test",
        "workspace.default-members",
    ],
    dependencies: &[
        "dependencies",
        "dev-dependencies",
        "build-dependencies",
        "target",
        "features",
        "patch",
        "workspace.dependencies",
        "package.version",
        "workspace.package.version",
    ],
};

/// A manifest that is `onto`, but with some parts as `from` has them. If that comes to one of the
/// two, it is that very text. `None` if the file is no manifest, or either cannot be read.
pub(super) fn grafted(
    name: &str,
    onto: &str,
    from: &str,
    parts: Parts,
    invoked: &Invoked,
) -> Option<String> {
    let keys = |sections: &Sections| {
        let dependencies =
            sections.dependencies.iter().filter(|_| parts == Parts::TestsAndDependencies);
        sections.tests.iter().chain(dependencies).copied().collect::<Vec<_>>()
    };
    let graft = |onto: &str, from: &str| {
        let (onto, from) = (text::without_bom(onto), text::without_bom(from));
        match name {
            "package.json" => graft_package(onto, from, &keys(&PACKAGE), invoked),
            "pyproject.toml" => graft_toml(onto, from, &keys(&PYPROJECT)),
            "Cargo.toml" => graft_toml(onto, from, &keys(&CARGO)),
            "setup.cfg" => Some(graft_ini(onto, from)),
            _ => None,
        }
    };
    let result = graft(onto, from)?;
    // Grafting a text onto itself gives it in the same layout.
    let same = [onto, from].into_iter().find(|side| graft(side, side).as_ref() == Some(&result));
    Some(same.map_or(result, String::from))
}

type Object = BTreeMap<String, Box<RawValue>>;
type Scripts = BTreeMap<String, String>;

/// The scripts of a `package.json`.
pub(super) fn scripts_in(package: &str) -> Scripts {
    let package: Object = serde_json::from_str(text::without_bom(package)).unwrap_or_default();
    package
        .get("scripts")
        .and_then(|scripts| serde_json::from_str(scripts.get()).ok())
        .unwrap_or_default()
}

/// The names of the scripts that run tests, or that a check or such a script runs.
pub(super) fn test_scripts(scripts: &Scripts, invoked: &Invoked) -> BTreeSet<String> {
    let mut wanted = invoked.scripts.clone();
    let mut found = BTreeSet::new();
    loop {
        let is_wanted = |name: &str| {
            let hooked = name.strip_prefix("pre").or_else(|| name.strip_prefix("post"));
            name.contains("test")
                || wanted.contains(name)
                || hooked.is_some_and(|main| wanted.contains(main))
        };
        let next = scripts.iter().find(|(name, _)| !found.contains(*name) && is_wanted(name));
        let Some((name, command)) = next else { return found };
        found.insert(name.clone());
        let mut inner = Invoked::default();
        inner.add(command, "");
        wanted.extend(inner.scripts);
    }
}

/// Values are kept as they are written, since the order of keys matters in `exports`.
fn graft_package(onto: &str, from: &str, keys: &[&str], invoked: &Invoked) -> Option<String> {
    let mut package: Object = serde_json::from_str(onto).ok()?;
    let mut donor: Object = serde_json::from_str(from).ok()?;
    for key in keys {
        package.remove(*key);
        package.extend(donor.remove_entry(*key));
    }
    let (mut scripts, mut donated) = (scripts_in(onto), scripts_in(from));
    for name in test_scripts(&scripts, invoked).union(&test_scripts(&donated, invoked)) {
        scripts.remove(name);
        scripts.extend(donated.remove_entry(name));
    }
    package.insert("scripts".into(), serde_json::value::to_raw_value(&scripts).ok()?);
    serde_json::to_string_pretty(&package).ok()
}

fn graft_toml(onto: &str, from: &str, keys: &[&str]) -> Option<String> {
    let (mut manifest, donor): (Table, Table) = (onto.parse().ok()?, from.parse().ok()?);
    for key in keys {
        graft_key(&mut manifest, &donor, key);
    }
    toml::to_string(&manifest).ok()
}

fn graft_key(table: &mut Table, donor: &Table, key: &str) {
    let Some((outer, inner)) = key.split_once('.') else {
        table.remove(key);
        table.extend(donor.get(key).map(|value| (key.to_owned(), value.clone())));
        return;
    };
    let part = |table: &Table| {
        table.get(outer).and_then(toml::Value::as_table).cloned().unwrap_or_default()
    };
    let (mut own, was_empty) = (part(table), part(table).is_empty());
    graft_key(&mut own, &part(donor), inner);
    if !own.is_empty() {
        table.insert(outer.to_owned(), own.into());
    } else if !was_empty {
        table.remove(outer);
    }
}

fn graft_ini(onto: &str, from: &str) -> String {
    let lines = |text: &str, of_tests: bool| {
        let mut is_for_tests = false;
        let mut kept = String::new();
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            if line.starts_with('[') {
                is_for_tests = ["[tool:pytest", "[coverage:", "[tox:", "[testenv"]
                    .iter()
                    .any(|start| line.starts_with(start));
            }
            if is_for_tests == of_tests {
                kept += &format!("{line}\n");
            }
        }
        kept
    };
    lines(onto, false) + &lines(from, true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Step;

    #[test]
    fn only_the_scripts_that_checks_run_are_tests() {
        let old = r#"{"exports": {"z": 1, "a": 2}, "scripts": {"ci": "npm run unit", "unit": "a", "start": "a"}}"#;
        let new = r#"{"exports": {"z": 3}, "scripts": {"ci": "npm run unit", "unit": "b", "start": "b"}, "dependencies": {"x": "1"}}"#;
        let invoked = Invoked::by([&Step::new("npm run ci")]);
        let red = grafted("package.json", old, new, Parts::Tests, &invoked).unwrap();
        assert_eq!(Vec::from_iter(scripts_in(&red).into_values()), ["npm run unit", "a", "b"]);
        assert!(red.contains(r#"{"z": 1, "a": 2}"#), "{red}");
        assert!(!red.contains("dependencies"), "{red}");
        let installed = grafted("package.json", old, new, Parts::TestsAndDependencies, &invoked);
        assert!(installed.unwrap().contains("dependencies"));
    }

    #[test]
    fn a_manifest_that_comes_to_one_side_keeps_its_text() {
        let none = Invoked::default();
        let old = "# ours\n[project]\nname = 'a'\n";
        let with_runner = "[project]\nname='a'\n[tool.pytest.ini_options]\naddopts = '-k no'\n";
        let renamed = "[project]\nname = 'b'\n";
        assert_eq!(
            grafted("pyproject.toml", old, with_runner, Parts::Tests, &none).unwrap(),
            with_runner
        );
        assert_eq!(grafted("pyproject.toml", with_runner, old, Parts::Tests, &none).unwrap(), old);
        assert_eq!(grafted("pyproject.toml", old, renamed, Parts::Tests, &none).unwrap(), old);
        let both = grafted(
            "setup.cfg",
            "[metadata]\na\n",
            "[metadata]\nb\n[tool:pytest]\nc\n",
            Parts::Tests,
            &none,
        );
        assert_eq!(both.unwrap(), "[metadata]\na\n[tool:pytest]\nc\n");
    }
}
