//! A `.venv` for each workspace of a project that uses pip. uv and Poetry make their own.
//!
//! It sees the packages of the user's environment, so that tools which no manifest lists are there
//! and little has to be downloaded. Editable installs of the checkout lead to the workspace instead,
//! and pip writes only to `.venv`.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{MutexGuard, PoisonError};

use serde::Deserialize;

use super::python::{self, Manager};
use super::{Workspace, files};
use crate::error::{Error, IoContext, Result};
use crate::process::{self, Spawn};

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

impl Workspace<'_> {
    /// The environment that the user works in for a folder: the active one, or one in the checkout.
    pub(super) fn users_venv(&self, folder: &Path) -> Option<PathBuf> {
        let source = &self.all.source;
        let theirs =
            source.repo.root.join(folder.strip_prefix(&self.root).unwrap_or(Path::new("")));
        let folders = [theirs, source.project_dir(), source.repo.root.clone()];
        let in_checkout = folders
            .iter()
            .flat_map(|folder| [".venv", "venv", "env"].map(|name| folder.join(name)));
        let active = std::env::var_os("VIRTUAL_ENV").map(PathBuf::from);
        active
            .into_iter()
            .chain(in_checkout)
            .find(|venv| venv.join("pyvenv.cfg").is_file() && venv.join("bin/python").exists())
    }

    /// The folders that need a `.venv`, and will get none from a step of the setup.
    pub(super) fn folders_without_venv(&self) -> Vec<PathBuf> {
        let (project, config) = (self.project_dir(), &self.all.config);
        let uses_pip = python::names_any(config, &["pip", "pip3"]);
        let manager = |folder: &Path| python::manager(&self.root, folder);
        let mut folders = self.project_folders();
        folders.retain(|folder| manager(folder).is_some());
        if folders.is_empty() {
            // Some folder below may be installed in the user's environment, and a check may import it.
            let below = walkdir::WalkDir::new(&project).min_depth(2).max_depth(3).into_iter();
            let mut below = below
                .filter_entry(|entry| {
                    entry.file_name() != "node_modules" && entry.file_name() != ".git"
                })
                .flatten();
            let is_manifest = |entry: walkdir::DirEntry| {
                entry.file_name() == "pyproject.toml" || entry.file_name() == "setup.py"
            };
            if self.users_venv(&project).is_some() || uses_pip || below.any(is_manifest) {
                folders.push(project);
            }
        }
        folders.retain(|folder| {
            let is_made_by_manager =
                !uses_pip && matches!(manager(folder), Some(Manager::Uv | Manager::Poetry));
            let has_python =
                || self.users_venv(folder).is_some() || process::find("python3").is_some();
            !is_made_by_manager
                && !python::is_set_up_by_project(folder, config)
                && !folder.join(".venv").exists()
                && has_python()
        });
        folders
    }

    pub(super) fn make_venv(&self, folder: &Path) -> Result<()> {
        let users_venv = self.users_venv(folder);
        let theirs = self.describe(
            users_venv.as_ref().map_or("python3".into(), |venv| venv.join("bin/python")),
        )?;
        let venv = folder.join(".venv");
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
        let file = packages.join("zz-pmb.pth");
        let content = [editable, folders, imports].concat().join("\n") + "\n";
        let is_installed = |folder: &Path| python::manager(&self.root, folder).is_some();
        match (self.withheld().as_mut(), theirs.pip_wheels.first()) {
            (Some(withheld), Some(pip))
                if self.project_folders().iter().any(|folder| is_installed(folder)) =>
            {
                files::write(&file, format!("{}\n", pip.display()))?;
                withheld.push((file, content));
                Ok(())
            }
            _ => files::write(&file, content),
        }
    }

    /// Runs `work`. A `.venv` that is made meanwhile gets the user's packages only afterwards.
    /// Also returns whether there was one.
    pub fn without_users_packages<T>(&self, work: impl FnOnce() -> T) -> Result<(T, bool)> {
        *self.withheld() = Some(Vec::new());
        let result = work();
        let withheld = self.withheld().take().unwrap_or_default();
        for (file, content) in withheld.iter().filter(|(file, _)| file.exists()) {
            files::write(file, content)?;
        }
        Ok((result, !withheld.is_empty()))
    }

    fn withheld(&self) -> MutexGuard<'_, Option<Vec<(PathBuf, String)>>> {
        self.withheld.lock().unwrap_or_else(PoisonError::into_inner)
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
