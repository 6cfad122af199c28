//! The environment of all that runs in a workspace: the user's, with the checkout kept out of it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Workspace;
use crate::error::Result;
use crate::process::Environment;
use crate::verify;

/// Variables that name where code is found, besides those that end in `PATH`.
const PLACES: [&str; 13] = [
    "BUNDLE_APP_CONFIG",
    "BUNDLE_BIN",
    "BUNDLE_GEMFILE",
    "CARGO_MANIFEST_DIR",
    "GEM_HOME",
    "GOBIN",
    "GOWORK",
    "INIT_CWD",
    "PERL5LIB",
    "PYTHONSTARTUP",
    "PYTHONUSERBASE",
    "RUBYLIB",
    "npm_package_json",
];

/// Variables that would have a tool build, install or look somewhere that workspaces share.
const DROPPED: [&str; 21] = [
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_TARGET_DIR",
    "CONDA_DEFAULT_ENV",
    "CONDA_PREFIX",
    "OLDPWD",
    "PIP_PREFIX",
    "PIP_TARGET",
    "PIP_USER",
    "PIPENV_ACTIVE",
    "PIPENV_PIPFILE",
    "POETRY_ACTIVE",
    "PYTHONHOME",
    "PYTHONPYCACHEPREFIX",
    "UV_PROJECT",
    "UV_PROJECT_ENVIRONMENT",
    "UV_SYSTEM_PYTHON",
    "UV_WORKING_DIR",
    "VIRTUAL_ENV",
    "VIRTUAL_ENV_PROMPT",
    "npm_config_local_prefix",
];

impl Workspace<'_> {
    pub(super) fn environment(&self) -> Result<Environment> {
        let mut environment = verify::guard::in_workspace(&self.all.source.repo)?;
        for (name, value) in std::env::vars_os() {
            let is_place =
                name.to_str().is_some_and(|name| name.ends_with("PATH") || PLACES.contains(&name));
            if is_place {
                let places = std::env::split_paths(&value).map(|place| self.counterpart(&place));
                environment.set(name, std::env::join_paths(places).unwrap_or(value));
            }
        }
        for name in DROPPED {
            environment.remove(name);
        }
        if cargo_shares_builds() {
            let own = self.root.join(".git").join(super::repository::CARGO_BUILDS);
            environment.set("CARGO_TARGET_DIR", &own);
            environment.set("CARGO_BUILD_BUILD_DIR", own);
        }
        environment.set("POETRY_VIRTUALENVS_CREATE", "true");
        environment.set("POETRY_VIRTUALENVS_IN_PROJECT", "true");
        environment.set("PIPENV_VENV_IN_PROJECT", "1");

        // It leads PATH even before it exists, since one command of `setup` may both make and use it.
        let mut folders = self.project_folders();
        let above = self
            .project_dir()
            .ancestors()
            .skip(1)
            .take_while(|dir| dir.starts_with(&self.root))
            .map(Path::to_owned)
            .collect::<Vec<_>>();
        folders.extend(above);
        let venvs: Vec<PathBuf> = folders.iter().map(|folder| folder.join(".venv")).collect();
        if let Some(venv) = venvs.iter().find(|venv| venv.join("pyvenv.cfg").is_file()) {
            environment.set("VIRTUAL_ENV", venv);
        }
        let path =
            environment.get("PATH").unwrap_or_else(|| OsStr::new("/usr/bin:/bin").to_owned());
        let folders = venvs.iter().map(|venv| venv.join("bin")).chain(std::env::split_paths(&path));
        environment.set("PATH", std::env::join_paths(folders).unwrap_or_else(|_| path.clone()));
        Ok(environment)
    }

    /// The place in the workspace for one in the checkout. Any other place stays as it is.
    pub(super) fn counterpart(&self, place: &Path) -> PathBuf {
        let checkout = &self.all.source.repo.root;
        // A repository of dotfiles has all of the user's tools in it.
        if place.is_relative()
            || std::env::home_dir().is_some_and(|home| home.starts_with(checkout))
        {
            return place.to_owned();
        }
        let real = place.canonicalize().unwrap_or_else(|_| place.to_owned());
        match place.strip_prefix(checkout).or_else(|_| real.strip_prefix(checkout)) {
            Ok(within) => self.root.join(within).components().collect(),
            Err(_) => place.to_owned(),
        }
    }
}

/// Whether the user's Cargo settings name one folder for the builds of all projects.
fn cargo_shares_builds() -> bool {
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let Some(home) = home.or_else(|| Some(std::env::home_dir()?.join(".cargo"))) else {
        return false;
    };
    ["config.toml", "config"].iter().any(|name| {
        let settings = std::fs::read_to_string(home.join(name)).unwrap_or_default();
        let settings: toml::Table = settings.parse().unwrap_or_default();
        let build = settings.get("build");
        ["target-dir", "build-dir"]
            .iter()
            .any(|key| build.and_then(|build| build.get(key)).is_some())
    })
}
