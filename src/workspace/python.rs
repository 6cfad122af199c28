//! What a Python project's manifests say about installing it.

use std::fs;
use std::path::Path;

use toml::{Table, Value};

use crate::config::Config;
use crate::process;

/// The names of extras, groups and requirements files that hold what tests need: the first set that is there.
const FOR_TESTS: [&[&str]; 2] = [&["test", "tests", "testing"], &["dev", "develop", "development"]];

/// By its path, so that pip can never install into another environment.
pub(super) const PYTHON: &str = ".venv/bin/python";

const SIGNS: [&str; 6] =
    ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "tox.ini"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manager {
    Uv,
    Poetry,
    Pip,
}

pub(super) fn manager(top: &Path, folder: &Path) -> Option<Manager> {
    let has = |name: &str| folder.join(name).exists();
    let has_uv_lock = folder
        .ancestors()
        .take_while(|above| above.starts_with(top))
        .any(|above| above.join("uv.lock").exists());
    let uses_poetry = has("poetry.lock") || at(&manifest(folder), "tool.poetry").is_some();
    if has("pyproject.toml") && has_uv_lock && process::find("uv").is_some() {
        Some(Manager::Uv)
    } else if uses_poetry && process::find("poetry").is_some() {
        Some(Manager::Poetry)
    } else if SIGNS.into_iter().any(has) || !requirements(folder).is_empty() {
        Some(Manager::Pip)
    } else {
        None
    }
}

/// Whether the project's `setup` names one of these tools.
pub(super) fn names_any(config: &Config, tools: &[&str]) -> bool {
    let mut words = config.setup.iter().flat_map(|step| step.run.split([' ', '/', '\n']));
    words.any(|word| tools.contains(&word))
}

/// Whether the project makes its own environment: in `setup`, or by a rule of the Makefile that a gate runs.
pub(super) fn is_set_up_by_project(folder: &Path, config: &Config) -> bool {
    let makefile = fs::read_to_string(folder.join("Makefile")).unwrap_or_default();
    let is_rule = |line: &str| {
        let target = line
            .split_once(':')
            .filter(|(target, rest)| !target.contains('=') && !rest.starts_with('='));
        target.is_some_and(|(target, _)| {
            target.starts_with(".venv") || (target.starts_with('$') && target.contains("VENV"))
        })
    };
    let runs_make =
        config.gates.iter().any(|gate| gate.run.split_whitespace().any(|word| word == "make"));
    // `uv pip` makes no environment, and would install into the user's.
    names_any(config, &["venv", "virtualenv", "poetry", "pipenv", "pdm"])
        || (names_any(config, &["uv"]) && !names_any(config, &["pip"]))
        || (runs_make && makefile.lines().any(is_rule))
}

/// The commands that install a folder's project and what its tests need.
pub(super) fn installs(top: &Path, folder: &Path) -> Vec<String> {
    let manifest = manifest(folder);
    let extras = for_tests(&manifest, "project.optional-dependencies");
    let groups = for_tests(&manifest, "dependency-groups");
    let options = |flag: &str, names: &[String]| -> String {
        names.iter().map(|name| format!(" {flag} {name}")).collect()
    };
    match manager(top, folder) {
        Some(Manager::Uv) => {
            let members = at(&manifest, "tool.uv.workspace").map_or("", |_| " --all-packages");
            // `uv sync` would hide that the lock file is out of date, by writing it anew.
            vec![
                "uv lock --check".into(),
                format!(
                    "uv sync{members}{}{}",
                    options("--extra", &extras),
                    options("--group", &groups)
                ),
            ]
        }
        Some(Manager::Poetry) => {
            let extras = [extras, for_tests(&manifest, "tool.poetry.extras")].concat();
            let groups = for_tests(&manifest, "tool.poetry.group");
            let is_package =
                at(&manifest, "tool.poetry.package-mode").and_then(Value::as_bool) != Some(false);
            let install = format!(
                "poetry install --no-interaction{}{}",
                options("--extras", &extras),
                options("--with", &groups)
            );
            // Many applications have no package to install, and do not say so.
            let mut commands = vec![format!("{install} --no-root")];
            if is_package {
                commands.push("poetry install --no-interaction --only-root".into());
            }
            commands
        }
        Some(Manager::Pip) if has_python(folder) => {
            let mut lists: Vec<Vec<String>> =
                requirements(folder).into_iter().map(|file| vec!["-r".into(), file]).collect();
            lists.extend(groups.iter().map(|group| members(&manifest, group, 0)));
            if folder.join("setup.py").exists()
                || manifest.contains_key("project")
                || manifest.contains_key("build-system")
            {
                let extras = if extras.is_empty() { setuptools_extras(folder) } else { extras };
                let target =
                    if extras.is_empty() { ".".into() } else { format!(".[{}]", extras.join(",")) };
                lists.push(vec!["-e".into(), target]);
            }
            let quoted = lists
                .iter()
                .filter(|list| !list.is_empty())
                .filter_map(|list| shlex::try_join(list.iter().map(String::as_str)).ok());
            quoted
                .map(|list| {
                    format!("{PYTHON} -m pip install -q --disable-pip-version-check {list}")
                })
                .collect()
        }
        _ => Vec::new(),
    }
}

fn has_python(folder: &Path) -> bool {
    folder.join(PYTHON).exists() || process::find("python3").is_some()
}

fn manifest(folder: &Path) -> Table {
    let source = fs::read_to_string(folder.join("pyproject.toml")).unwrap_or_default();
    // The installer has better words for a manifest that cannot be read.
    crate::text::without_bom(&source).parse().unwrap_or_default()
}

fn at<'a>(manifest: &'a Table, path: &str) -> Option<&'a Value> {
    let mut keys = path.split('.');
    let first = manifest.get(keys.next()?)?;
    keys.try_fold(first, |value, key| value.get(key))
}

fn first_set(is_there: impl Fn(&str) -> bool) -> Vec<String> {
    let found = |names: &[&str]| {
        names.iter().filter(|name| is_there(name)).map(ToString::to_string).collect::<Vec<_>>()
    };
    FOR_TESTS.into_iter().map(found).find(|names| !names.is_empty()).unwrap_or_default()
}

fn for_tests(manifest: &Table, table: &str) -> Vec<String> {
    first_set(|name| at(manifest, table).is_some_and(|table| table.get(name).is_some()))
}

/// pip only warns of an extra that does not exist, so a likely one is enough.
fn setuptools_extras(folder: &Path) -> Vec<String> {
    let source = ["setup.cfg", "setup.py"]
        .map(|name| fs::read_to_string(folder.join(name)).unwrap_or_default())
        .concat();
    let extras = source.split_once("extras_require").map_or("", |(_, rest)| rest);
    first_set(|name| extras.split(|c: char| !c.is_alphanumeric()).any(|word| word == name))
}

/// The requirements of a dependency group. Only the newest pip reads groups itself.
fn members(manifest: &Table, group: &str, depth: usize) -> Vec<String> {
    let entries =
        at(manifest, "dependency-groups").and_then(|groups| groups.get(group)?.as_array());
    let mut found = Vec::new();
    for entry in entries.into_iter().flatten() {
        match entry.get("include-group").and_then(Value::as_str) {
            Some(included) if depth < 4 => found.extend(members(manifest, included, depth + 1)),
            _ => found.extend(entry.as_str().map(String::from)),
        }
    }
    found
}

fn requirements(folder: &Path) -> Vec<String> {
    let files_for = |name: &str| {
        let forms = [
            "requirements-*.txt",
            "requirements_*.txt",
            "*-requirements.txt",
            "*_requirements.txt",
            "requirements/*.txt",
        ];
        forms
            .map(|form| form.replace('*', name))
            .into_iter()
            .filter(|file| folder.join(file).is_file())
            .collect::<Vec<_>>()
    };
    let mut files = files_for("base");
    for plain in ["requirements.txt", "tests/requirements.txt"] {
        if folder.join(plain).is_file() {
            files.push(plain.into());
        }
    }
    files.extend(
        first_set(|name| !files_for(name).is_empty()).iter().flat_map(|name| files_for(name)),
    );
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_extras_and_requirements_for_tests_are_found() {
        let manifest: Table = "[project.optional-dependencies]\ndocs = []\ndev = []\n\
            [dependency-groups]\ndev = ['c']\ntest = ['a', {include-group = 'base'}]\nbase = ['b>1']"
            .parse()
            .unwrap();
        assert_eq!(for_tests(&manifest, "project.optional-dependencies"), ["dev"]);
        assert_eq!(for_tests(&manifest, "dependency-groups"), ["test"]);
        assert_eq!(members(&manifest, "test", 0), ["a", "b>1"]);

        let folder = tempfile::tempdir().unwrap();
        for name in [
            "requirements.txt",
            "requirements/docs.txt",
            "requirements/test.txt",
            "requirements-dev.txt",
        ] {
            super::super::files::write(&folder.path().join(name), "").unwrap();
        }
        assert_eq!(requirements(folder.path()), ["requirements.txt", "requirements/test.txt"]);
    }
}
