//! A project's own caches. Tools run what their caches hold, so no confined child may write to the user's.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Workspace, files};
use crate::error::Result;
use crate::process::confine::Policy;
use crate::process::confine::private_places::{at_home, named_by};
use crate::process::{self, Environment};
use crate::text;

/// Each tool's variable, and its folder among the caches.
const CACHES: [(&str, &str); 20] = [
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("CARGO_HOME", "cargo"),
    ("CCACHE_DIR", "ccache"),
    ("COMPOSER_CACHE_DIR", "composer"),
    ("COREPACK_HOME", "corepack"),
    ("DENO_DIR", "deno"),
    ("DOTNET_CLI_HOME", "dotnet"),
    ("GOCACHE", "go-build"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", "gradle"),
    ("NUGET_PACKAGES", "nuget"),
    ("PIP_CACHE_DIR", "pip"),
    ("PNPM_HOME", "pnpm"),
    ("POETRY_CACHE_DIR", "poetry"),
    ("PRE_COMMIT_HOME", "pre-commit"),
    ("SCCACHE_DIR", "sccache"),
    ("UV_CACHE_DIR", "uv"),
    ("YARN_GLOBAL_FOLDER", "yarn"),
    ("npm_config_cache", "npm"),
];

/// What stands in for `~/.cache`.
pub(super) const GENERAL: &str = "xdg";

impl Workspace<'_> {
    /// Leads tools to the project's caches. An agent that is not confined uses them too, since they
    /// hold what `setup` fetched.
    pub(super) fn use_own_caches(
        &self,
        environment: &mut Environment,
        policy: &Policy,
    ) -> Result<()> {
        let caches = self.all.home.caches();
        if !caches.join(GENERAL).is_dir() {
            process::private::ensure(&caches.join(GENERAL))?;
            link_users_own(&caches, &self.root);
        }
        // The user may have got more since an earlier run made the folder.
        self.all.has_linked_caches.get_or_init(|| link_users_own(&caches, &self.root));
        for (variable, folder) in CACHES {
            // npm takes its variables in any case.
            let spellings = [variable.to_owned(), variable.to_uppercase()];
            if !spellings.iter().filter_map(|name| named_by(name)).any(|it| policy.lets_write(&it))
            {
                environment.remove(variable.to_uppercase());
                environment.set(variable, caches.join(folder));
            }
        }
        let mut add = |variable: &str, separator: &str, more: OsString| {
            let mut value = environment.get(variable).unwrap_or_default();
            value.push(if value.is_empty() { "" } else { separator });
            value.push(more);
            environment.set(variable, value);
        };
        for folder in ["cargo/bin", "go/bin", "pnpm", "pnpm/bin"] {
            add("PATH", ":", caches.join(folder).into());
        }
        add(
            "MAVEN_OPTS",
            " ",
            format!("-Dmaven.repo.local={}", caches.join("maven").display()).into(),
        );
        // A daemon could write only to the workspace of the check that started it.
        add("GRADLE_OPTS", " ", "-Dorg.gradle.daemon=false".into());
        let socket =
            format!("pmb-sccache-{}", text::digest(self.root.as_os_str().as_encoded_bytes()));
        environment.set("SCCACHE_SERVER_UDS", std::env::temp_dir().join(socket));
        Ok(())
    }

    /// The user's `.npmrc` and a copy without its logins, if it has any. npm would ignore one that it cannot read.
    pub(super) fn npm_settings(&self) -> Result<Option<(PathBuf, PathBuf)>> {
        let named = named_by("NPM_CONFIG_USERCONFIG").or_else(|| named_by("npm_config_userconfig"));
        let Some(theirs) = named.or_else(|| at_home(".npmrc").pop()) else { return Ok(None) };
        let settings = String::from_utf8_lossy(&fs::read(&theirs).unwrap_or_default()).into_owned();
        let is_login = |line: &&str| {
            let (key, value) = line.split_once('=').unwrap_or_default();
            let has_password = value.contains("://") && value.contains('@');
            has_password || ["_auth", "_password"].iter().any(|word| key.contains(word))
        };
        let (logins, others): (Vec<&str>, Vec<&str>) = settings.lines().partition(is_login);
        if logins.is_empty() {
            return Ok(None);
        }
        let (copy, others) = (self.holder.join(".pmb/npmrc"), others.join("\n") + "\n");
        if super::read_if_there(&copy)? != others.as_bytes() {
            files::write(&copy, others)?;
        }
        Ok(Some((theirs, copy)))
    }
}

/// Links the settings and programs that the user keeps beside a cache. A tool can do without any of them.
fn link_users_own(caches: &Path, workspace: &Path) {
    let link = |theirs: &Path, folder: &str| {
        if let Some(name) = theirs.file_name().filter(|_| theirs.exists()) {
            let _ = fs::create_dir_all(caches.join(folder));
            let _ = std::os::unix::fs::symlink(theirs, caches.join(folder).join(name));
        }
    };
    let usual = |path: &str| at_home(path).into_iter().next();
    for name in ["config.toml", "config", "credentials.toml", "credentials"] {
        let Some(theirs) = usual(&format!(".cargo/{name}")) else { continue };
        // Cargo reads the settings in each `.cargo` above a project, and would add their lists twice.
        let is_found_anyway = name.starts_with("config")
            && workspace.ancestors().any(|above| above.join(".cargo").join(name) == theirs);
        if !is_found_anyway {
            link(&theirs, "cargo");
        }
    }
    if let Some(gradle) = named_by("GRADLE_USER_HOME").or_else(|| usual(".gradle")) {
        for name in ["gradle.properties", "init.gradle", "init.d"] {
            link(&gradle.join(name), "gradle");
        }
    }
    // Makefiles call these as `$(go env GOPATH)/bin/NAME`.
    let go = named_by("GOPATH").or_else(|| usual("go"));
    for program in go.into_iter().flat_map(|go| fs::read_dir(go.join("bin"))).flatten().flatten() {
        link(&program.path(), "go/bin");
    }
    for browsers in [".cache/ms-playwright", ".cache/Cypress"].into_iter().filter_map(usual) {
        link(&browsers, GENERAL);
    }
}
