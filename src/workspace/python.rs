//! A Python environment for each workspace.
//!
//! uv and Poetry make their own. For pip, pmb makes a `.venv` that sees the packages of the user's
//! environment, so that tools which no manifest lists are there and little has to be downloaded.
//! Editable installs of the checkout lead to the workspace instead, and pip writes only to `.venv`.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Table, Value};

use super::{Workspace, files};
use crate::error::{Error, IoContext, Result};
use crate::process::{self, Spawn};

/// The names of extras, groups and requirements files that hold what tests need: the first set that is there.
const FOR_TESTS: [&[&str]; 2] = [&["test", "tests", "testing"], &["dev", "develop", "development"]];

/// By its path, so that pip can never install into another environment.
pub(super) const PYTHON: &str = ".venv/bin/python";

const SIGNS: [&str; 6] =
    ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "tox.ini"];

const DESCRIBE: &str = "import glob, json, site, sys, sysconfig
user = site.ENABLE_USER_SITE
print(json.dumps({
    'program': sys.executable,
    'packages': [site.getusersitepackages()] * bool(user) + site.getsitepackages(),
    'scripts': [site.getuserbase() + '/bin'] * bool(user) + [sysconfig.get_path('scripts')],
    'pip_wheels': glob.glob(sysconfig.get_path('stdlib') + '/ensurepip/_bundled/pip-*.whl')
        + glob.glob('/usr/share/python-wheels/pip-*.whl'),
}))";

/// Where an interpreter has its things.
#[derive(Deserialize)]
struct Interpreter {
    program: PathBuf,
    packages: Vec<PathBuf>,
    scripts: Vec<PathBuf>,
    /// Python can run pip from these, which takes seconds less than installing it.
    pip_wheels: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manager {
    Uv,
    Poetry,
    Pip,
}

fn manager(top: &Path, folder: &Path) -> Option<Manager> {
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

/// The commands that install a folder's project and what its tests need. Only the project folder
/// has an environment for pip.
pub(super) fn installs(top: &Path, folder: &Path, is_project: bool) -> Vec<String> {
    let manifest = manifest(folder);
    let extras = for_tests(&manifest, "project.optional-dependencies");
    let groups = for_tests(&manifest, "dependency-groups");
    let options = |flag: &str, names: &[String]| -> String {
        names.iter().map(|name| format!(" {flag} {name}")).collect()
    };
    match manager(top, folder) {
        Some(Manager::Uv) => {
            vec![format!("uv sync{}{}", options("--extra", &extras), options("--group", &groups))]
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
        Some(Manager::Pip) if is_project && has_python(folder) => {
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

impl Workspace<'_> {
    /// The environment that the user works in: the active one, or one in the checkout.
    fn users_venv(&self) -> Option<PathBuf> {
        let source = &self.all.source;
        let folders = [source.project_dir(), source.repo.root.clone()];
        let in_checkout = folders
            .iter()
            .flat_map(|folder| [".venv", "venv", "env"].map(|name| folder.join(name)));
        let active = std::env::var_os("VIRTUAL_ENV").map(PathBuf::from);
        active
            .into_iter()
            .chain(in_checkout)
            .find(|venv| venv.join("pyvenv.cfg").is_file() && venv.join("bin/python").exists())
    }

    pub(super) fn needs_python_environment(&self) -> bool {
        let project = self.project_dir();
        let setup = &self.all.config.setup;
        let words = || setup.iter().flat_map(|step| step.run.split_whitespace());
        let makes_its_own = words()
            .any(|word| ["venv", "virtualenv", "uv", "poetry", "pipenv", "pdm"].contains(&word));
        if makes_its_own || project.join(".venv").exists() {
            return false;
        }
        let venv = self.users_venv();
        let is_needed = match manager(&self.root, &project) {
            Some(Manager::Pip) => true,
            Some(_) => !setup.iter().all(|step| super::installs::only_installs(&step.run)),
            None => {
                venv.as_ref().is_some_and(|venv| venv.starts_with(&self.all.source.repo.root))
                    || words().any(|word| ["pip", "pip3"].contains(&word))
            }
        };
        is_needed && (venv.is_some() || has_python(&project))
    }

    pub(super) fn make_python_environment(&self) -> Result<()> {
        let users_venv = self.users_venv();
        let theirs = self.describe(
            users_venv.as_ref().map_or("python3".into(), |venv| venv.join("bin/python")),
        )?;
        let venv = self.project_dir().join(".venv");
        let make = Spawn::new(&theirs.program, ["-m", "venv", "--without-pip"]).args([&venv]);
        succeeded(make.inside(&self.holder).capture()?)?;
        files::write(&venv.join(".gitignore"), "*\n")?;
        let ours = self.describe(venv.join("bin/python"))?;
        if let Some(packages) = ours.packages.first() {
            self.share_packages(&theirs, packages)?;
        }
        self.share_scripts(&theirs, &venv.join("bin"))?;
        // Commands may name the user's folder, as in `venv/bin/pytest`.
        let namesake = users_venv.map(|theirs| self.counterpart(&theirs));
        if let Some(link) = namesake.filter(|link| link.starts_with(&self.root) && !link.exists()) {
            let _ = std::os::unix::fs::symlink(&venv, link);
        }
        Ok(())
    }

    fn describe(&self, program: PathBuf) -> Result<Interpreter> {
        // The checkout's folder decides which Python a version manager picks.
        let ask = Spawn::new(program, ["-c", &format!("import sys; sys.path.pop(0)\n{DESCRIBE}")]);
        let printed = succeeded(ask.inside(self.all.source.project_dir()).capture()?)?;
        serde_json::from_str(printed.lines().last().unwrap_or_default())
            .map_err(|cause| no_environment(&cause.to_string()))
    }

    /// Writes a `.pth` file that adds the user's packages after the workspace's own.
    fn share_packages(&self, theirs: &Interpreter, packages: &Path) -> Result<()> {
        let checkout = self.all.source.repo.root.to_string_lossy();
        let is_in_environment =
            |place: &Path| theirs.packages.iter().any(|folder| place.starts_with(folder));
        let (mut editable, mut imports) = (Vec::new(), Vec::new());
        for folder in &theirs.packages {
            for file in files_in(folder) {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                let is_finder = name.starts_with('_') && name.ends_with(".py");
                if !is_finder && !name.ends_with(".pth") {
                    continue;
                }
                let content = String::from_utf8_lossy(&fs::read(&file).or_cannot("read", &file)?)
                    .into_owned();
                let redirected =
                    content.replace(&format!("{checkout}/"), &format!("{}/", self.root.display()));
                if is_finder {
                    if redirected != content {
                        files::write(&packages.join(&*name), redirected)?;
                    }
                    continue;
                }
                for (line, redirected) in content.lines().zip(redirected.lines()) {
                    let place = folder.join(line.trim());
                    if line.starts_with("import") {
                        imports.push(redirected.to_owned());
                    } else if !line.starts_with('#') && !line.trim().is_empty() {
                        let place = if is_in_environment(&place) {
                            place
                        } else {
                            self.counterpart(&place)
                        };
                        editable.push(place.display().to_string());
                    }
                }
            }
        }
        let folders = theirs
            .packages
            .iter()
            .chain(theirs.pip_wheels.first())
            .map(|folder| folder.display().to_string())
            .collect();
        // Python reads these files in the order of their names.
        files::write(
            &packages.join("zz-pmb.pth"),
            [editable, folders, imports].concat().join("\n") + "\n",
        )
    }

    /// The user's `pytest` would start the user's Python, so each script gets one that starts ours.
    fn share_scripts(&self, theirs: &Interpreter, bin: &Path) -> Result<()> {
        let python = files::quoted(&bin.join("python"));
        let their_python = theirs.program.with_file_name("python");
        for name in ["pip", "pip3"] {
            files::write_script(&bin.join(name), &format!("exec {python} -m pip \"$@\""))?;
        }
        for script in theirs.scripts.iter().flat_map(|folder| files_in(folder)) {
            let own = bin.join(script.file_name().unwrap_or_default());
            if own.symlink_metadata().is_ok() {
                continue;
            }
            let mut start = Vec::new();
            let _ = fs::File::open(&script).and_then(|file| file.take(512).read_to_end(&mut start));
            let names_python =
                memchr::memmem::find(&start, their_python.as_os_str().as_encoded_bytes()).is_some();
            if start.starts_with(b"#!") && names_python {
                files::write_script(
                    &own,
                    &format!("exec {python} {} \"$@\"", files::quoted(&script)),
                )?;
            } else if script.starts_with(&self.all.source.repo.root) {
                files::write_script(&own, &format!("exec {} \"$@\"", files::quoted(&script)))?;
            }
        }
        Ok(())
    }
}

/// In the order of their names. Python lists folders that do not exist, and those have none.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> =
        entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect();
    files.sort();
    files
}

fn succeeded(output: process::Output) -> Result<String> {
    if !output.end.success() {
        return Err(no_environment(&crate::git::complaint(&output)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn no_environment(cause: &str) -> Error {
    Error::refused("setup-failed", format!("cannot make a Python environment: {cause}"))
        .hint("see that `python3 -m venv` works, or make .venv in `setup` in .pm/config.yaml")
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
            files::write(&folder.path().join(name), "").unwrap();
        }
        assert_eq!(requirements(folder.path()), ["requirements.txt", "requirements/test.txt"]);
    }
}
