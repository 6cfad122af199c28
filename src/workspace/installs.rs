//! What a project's manifests say about installing its dependencies.

use std::path::Path;

use super::python;
use crate::config::{Config, Step};
use crate::tree::path;
use crate::{process, text};

/// Each manifest with the lock files that are made from it.
const MANIFESTS: [(&str, &[&str]); 8] = [
    (
        "package.json",
        &[
            "package-lock.json",
            "npm-shrinkwrap.json",
            "pnpm-lock.yaml",
            "yarn.lock",
            "bun.lock",
            "bun.lockb",
        ],
    ),
    ("pyproject.toml", &["uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"]),
    ("Cargo.toml", &["Cargo.lock"]),
    ("go.mod", &["go.sum", "go.work.sum"]),
    ("Pipfile", &["Pipfile.lock"]),
    ("Gemfile", &["Gemfile.lock"]),
    ("composer.json", &["composer.lock"]),
    ("mix.exs", &["mix.lock"]),
];

const OTHER_MANIFESTS: [&str; 8] = [
    "pnpm-workspace.yaml",
    "go.work",
    "setup.py",
    "setup.cfg",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "Makefile",
];

/// Folders whose manifests are not those of a part of the project.
const NO_PARTS: [&str; 7] =
    ["doc", "docs", "example", "examples", "fixtures", "template", "vendor"];

/// The lock files of Node's package managers, the most telling first.
const NODE_LOCKS: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Ecosystem {
    Rust,
    Node,
    Go,
}

/// The name of the manifest that a lock file is made from.
pub fn manifest_of(lock_file: &str) -> Option<&'static str> {
    let name = path::name(lock_file);
    MANIFESTS.iter().find(|(_, locks)| locks.contains(&name)).map(|(manifest, _)| *manifest)
}

pub fn is_requirements_file(file: &str) -> bool {
    let is_named = path::name(file).contains("requirements")
        || path::name(path::parent(file)) == "requirements";
    is_named && (file.ends_with(".txt") || file.ends_with(".in"))
}

/// Whether a change to a file can change what has to be installed.
pub fn describes_dependencies(file: &str) -> bool {
    let name = path::name(file);
    MANIFESTS.iter().any(|(manifest, _)| *manifest == name)
        || OTHER_MANIFESTS.contains(&name)
        || manifest_of(file).is_some()
        || name.ends_with(".lock")
        || is_requirements_file(file)
}

/// Whether a command does no more than pmb would infer.
pub(super) fn only_installs(command: &str) -> bool {
    installed_by(command).is_some()
}

fn installed_by(command: &str) -> Option<Ecosystem> {
    let words: Vec<&str> =
        command.split_whitespace().filter(|word| !word.starts_with('-')).collect();
    match words.as_slice() {
        ["cargo", "fetch"] => Some(Ecosystem::Rust),
        ["go", "mod", "download"] => Some(Ecosystem::Go),
        ["npm" | "pnpm" | "yarn" | "bun", "ci" | "install" | "i"] | ["yarn"] => {
            Some(Ecosystem::Node)
        }
        _ => None,
    }
}

/// The commands that install what the project in `project` and the folders of its gates need.
/// A project whose `setup` does more than install is taken to know best. It gets only those for
/// Python, unless it sees to that too: without them its checks could import an old copy of it.
pub fn inferred(top: &Path, project: &Path, config: &Config) -> Vec<Step> {
    let knows_best = !config.setup.iter().all(|step| only_installs(&step.run));
    let mut steps = Vec::new();
    for dir in dirs(project, config) {
        let folder = dir.as_ref().map_or_else(|| project.to_owned(), |dir| project.join(dir));
        let is_configured = |command: &str| {
            let ecosystem = installed_by(command);
            ecosystem.is_some()
                && config
                    .setup
                    .iter()
                    .any(|step| step.dir == dir && installed_by(&step.run) == ecosystem)
        };
        let mut commands = Vec::new();
        if !python::is_set_up_by_project(&folder, config)
            && !python::names_any(config, &["pip", "pip3"])
        {
            commands.extend(python::installs(top, &folder));
        }
        if !knows_best {
            // An agent's sandbox has no network, so even what a build would download is fetched first.
            for (manifest, fetch) in [("Cargo.toml", "cargo fetch"), ("go.mod", "go mod download")]
            {
                if folder.join(manifest).is_file() {
                    commands.push(fetch.into());
                }
            }
            commands.extend(node_install(top, &folder));
        }
        for run in commands {
            let program = run.split(' ').next().unwrap_or_default();
            if !is_configured(&run)
                && (program == python::PYTHON || process::find(program).is_some())
            {
                steps.push(Step { run, dir: dir.clone(), when: Vec::new() });
            }
        }
    }
    steps
}

/// The folders to install in, each once. `None` is the project's own, and comes first. Those of
/// the gates follow and, if the project has no manifest itself, the folders in it that have one.
pub(super) fn dirs(project: &Path, config: &Config) -> Vec<Option<String>> {
    let has_manifest = |folder: &Path| {
        let mut names =
            MANIFESTS.iter().map(|(name, _)| *name).chain(["requirements.txt", "setup.py"]);
        names.any(|name| folder.join(name).is_file())
    };
    let mut parts = Vec::new();
    if !has_manifest(project) {
        let entries = std::fs::read_dir(project).into_iter().flatten().flatten();
        parts.extend(entries.filter_map(|entry| entry.file_name().into_string().ok()));
        parts.retain(|name| {
            !name.starts_with(['.', '_'])
                && !NO_PARTS.contains(&name.as_str())
                && has_manifest(&project.join(name))
        });
        parts.sort();
    }
    let mut dirs = vec![None];
    for dir in config.gates.iter().map(|gate| gate.dir.clone()).chain(parts.into_iter().map(Some)) {
        if !dirs.contains(&dir) {
            dirs.push(dir);
        }
    }
    dirs
}

/// Whether a step installs Node's packages, without which a check finds none.
pub(super) fn installs_node(command: &str) -> bool {
    installed_by(command) == Some(Ecosystem::Node)
}

/// A folder's `package.json`.
pub fn package_in(folder: &Path) -> Option<serde_json::Value> {
    let source = std::fs::read_to_string(folder.join("package.json")).ok()?;
    serde_json::from_str(text::without_bom(&source)).ok()
}

/// The package manager for a folder, and whether it has a lock file there or above.
pub fn node_manager(top: &Path, folder: &Path) -> (&'static str, bool) {
    for above in folder.ancestors().take_while(|above| above.starts_with(top)) {
        let declared = package_in(above).and_then(|package| {
            let name = package["packageManager"].as_str()?.split('@').next()?.to_owned();
            NODE_LOCKS.iter().map(|(_, manager)| *manager).find(|manager| *manager == name)
        });
        let locked = NODE_LOCKS.iter().find(|(lock, manager)| {
            declared.is_none_or(|declared| declared == *manager) && above.join(lock).is_file()
        });
        match (locked, declared) {
            (Some((_, manager)), _) => return (manager, true),
            (None, Some(manager)) => return (manager, false),
            (None, None) => {}
        }
    }
    ("npm", false)
}

fn node_install(top: &Path, folder: &Path) -> Option<String> {
    let package = package_in(folder)?;
    let keys = ["dependencies", "devDependencies", "optionalDependencies", "workspaces"];
    if keys.iter().all(|key| package.get(key).is_none())
        && !folder.join("pnpm-workspace.yaml").exists()
    {
        return None;
    }
    Some(match node_manager(top, folder) {
        ("npm", true) => "npm ci".into(),
        ("npm", false) => "npm install --no-package-lock".into(),
        (manager, true) => format!("{manager} install --frozen-lockfile"),
        (manager, false) => format!("{manager} install"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lock_file_or_the_declared_manager_picks_the_install() {
        let needs = r#"{"dependencies": {"a": "1"}}"#;
        for (files, wanted) in [
            (&[("app/package.json", needs)][..], Some("npm install --no-package-lock")),
            (&[("app/package.json", needs), ("app/package-lock.json", "")], Some("npm ci")),
            (
                &[("app/package.json", needs), ("yarn.lock", "")],
                Some("yarn install --frozen-lockfile"),
            ),
            (
                &[("app/package.json", needs), ("package.json", r#"{"packageManager": "pnpm@9"}"#)],
                Some("pnpm install"),
            ),
            (&[("app/package.json", "{}"), ("app/bun.lock", "")], None),
        ] {
            let top = tempfile::tempdir().unwrap();
            for (name, content) in files {
                super::super::files::write(&top.path().join(name), content).unwrap();
            }
            assert_eq!(node_install(top.path(), &top.path().join("app")).as_deref(), wanted);
        }
    }

    #[test]
    fn what_init_used_to_write_only_installs() {
        for command in ["cargo fetch", "npm ci", "npm install --no-package-lock", "go mod download"]
        {
            assert!(only_installs(command), "{command}");
        }
        assert!(!only_installs("npm ci && npm run build"));
    }
}
