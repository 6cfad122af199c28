//! What the commands in a workspace may touch.

use std::path::{Path, PathBuf};

use super::{Kind, Setup, Workspace, Workspaces, caches, installs};
use crate::config::{Confine, Step};
use crate::error::{Error, Result};
use crate::git::CommitId;
use crate::process::confine::private_places::{self, at_home, named_by};
use crate::process::confine::{self, Confinement, Mechanism, Policy};
use crate::process::{Environment, Purpose};
use crate::verify::Outcome;

impl Workspaces<'_> {
    /// What confines their commands, unless that is turned off. It is an error if nothing can.
    pub fn mechanism(&self) -> Result<Option<&'static Mechanism>> {
        match self.config.confine {
            Confine::Off => Ok(None),
            Confine::On(_) => confine::mechanism().map(Some),
        }
    }

    /// What should be out of reach, but lies in the temporary folder.
    pub fn exposed(&self) -> Vec<&'static str> {
        let policy = Policy { write: temporary_folders(), ..Policy::default() };
        let all = [
            ("your checkout", Some(self.source.repo.root.clone())),
            ("your home folder", std::env::home_dir()),
            ("other workspaces", Some(self.home.0.clone())),
        ];
        let is_open =
            |place: &Option<PathBuf>| place.as_ref().is_some_and(|it| policy.lets_write(it));
        all.into_iter().filter(|(_, place)| is_open(place)).map(|(name, _)| name).collect()
    }
}

impl Workspace<'_> {
    /// `None` if it is turned off. Otherwise `environment` is led to the project's own caches.
    pub(super) fn confinement(&self, environment: &mut Environment) -> Result<Option<Confinement>> {
        let Confine::On(places) = &self.all.config.confine else { return Ok(None) };
        let (source, caches) = (&self.all.source, self.all.home.caches());
        let logins = private_places::registry_logins();
        let mut policy = Policy {
            write: [temporary_folders(), vec![self.root.clone(), caches.clone()]].concat(),
            hidden: [private_places::keys(), private_places::sockets(), logins.clone()].concat(),
            read: self.borrowed()?,
        };
        policy.hidden.extend([self.all.home.top().to_owned(), source.repo.common_dir.clone()]);
        // A repository of dotfiles has all of the user's tools in it.
        let holds_home =
            |top: &PathBuf| std::env::home_dir().is_some_and(|home| home.starts_with(top));
        let checkouts = source.repo.worktrees()?.into_iter().chain([source.repo.root.clone()]);
        policy.hidden.extend(checkouts.filter(|top| !holds_home(top)));
        places.add_to(&mut policy, &source.project_dir())?;
        self.use_own_caches(environment, &policy)?;

        let mut confinement = Confinement {
            setup_reads: [logins, private_places::ssh_settings()].concat(),
            hook_reads: self.hook_files()?,
            ..Confinement::default()
        };
        if !named_by("XDG_CACHE_HOME").is_some_and(|theirs| policy.lets_write(&theirs)) {
            confinement.environment.set("XDG_CACHE_HOME", caches.join(caches::GENERAL));
        }
        // Java does not look at TMPDIR.
        let temporary = std::env::temp_dir();
        if cfg!(target_os = "linux") && temporary != Path::new("/tmp") {
            let mut options = environment.get("JAVA_TOOL_OPTIONS").unwrap_or_default();
            options.push(format!(" \"-Djava.io.tmpdir={}\"", temporary.display()));
            confinement.environment.set("JAVA_TOOL_OPTIONS", options);
        }
        if !named_by("SSH_AUTH_SOCK").is_some_and(|agent| policy.read.contains(&agent)) {
            confinement.without_logins.remove("SSH_AUTH_SOCK");
        }
        if let Some((theirs, copy)) = self.npm_settings()?
            && !policy.read.contains(&theirs)
        {
            confinement.without_logins.remove("npm_config_userconfig");
            confinement.without_logins.set("NPM_CONFIG_USERCONFIG", &copy);
            confinement.setup_reads.push(theirs.clone());
            if !self.uses_yarn() {
                policy.hidden.push(theirs);
            }
        }
        Ok(Some(Confinement { policy, ..confinement }))
    }

    /// Yarn 1 runs nothing if it finds an `.npmrc` that it cannot read.
    fn uses_yarn(&self) -> bool {
        let mut folders = self.project_folders().into_iter();
        folders.any(|folder| installs::node_manager(&self.root, &folder).0 == "yarn")
    }

    /// What it needs of the user's, though that may lie in a hidden folder.
    fn borrowed(&self) -> Result<Vec<PathBuf>> {
        let repo = &self.all.source.repo;
        let mut places = vec![repo.common_dir.join("objects"), repo.common_dir.join("lfs/objects")];
        // It has the links to the siblings.
        places.push(self.holder.clone());
        places.extend(self.all.siblings()?.iter().map(|sibling| repo.root.join(sibling)));
        places.extend(self.project_folders().iter().filter_map(|folder| self.users_venv(folder)));
        places.push(repo.root.join(self.all.source.hooks_folder()?));
        // They may be links into a checkout of dotfiles.
        places.extend([".gitconfig", ".config/git"].into_iter().flat_map(at_home));
        // A child may start as a pmb, and a gate may be one.
        places.extend(std::env::current_exe());
        Ok(places)
    }

    /// What the user's hooks call in the checkout.
    fn hook_files(&self) -> Result<Vec<PathBuf>> {
        let source = &self.all.source;
        let folder = source.repo.root.join(source.hooks_folder()?);
        let hooks = std::fs::read_dir(&folder).into_iter().flatten().flatten();
        let mut files: Vec<PathBuf> =
            hooks.map(|hook| hook.path()).filter(|it| it.is_symlink()).collect();
        // Husky's hooks in `.husky/_` run the scripts in `.husky`.
        files.extend(folder.parent().filter(|_| folder.ends_with("_")).map(Path::to_owned));
        files.push(source.repo.root.join("node_modules"));
        Ok(files)
    }

    /// Stops the run if a check failed for a denial that it meets on `base` too, since no agent can
    /// mend that. It leaves `commit` checked out.
    pub fn require_allowed(
        &self,
        step: &Step,
        failure: &Outcome,
        commit: CommitId,
        base: CommitId,
    ) -> Result<()> {
        let source = &self.all.source;
        let Some(denial) = &failure.denial else { return Ok(()) };
        // No agent is waiting for what fails in one of those.
        if self.kind == Kind::Throwaway
            || source.code(commit)? == source.code(base)?
            || self.prepare(base, base, base, Setup::IfDue)?.is_some()
        {
            return Ok(());
        }
        let on_base = self.runner()?.run_once(Purpose::Check, step)?;
        if on_base.denial.as_ref().is_some_and(|same| same.remedy == denial.remedy) {
            return Err(Error::input(
                "denied",
                format!("even without the change, {}", on_base.describe()),
            )
            .hint(
                "no attempt was spent; allow that or change the check, and run the same command",
            ));
        }
        self.prepare(commit, commit, base, Setup::IfDue).map(drop)
    }
}

fn temporary_folders() -> Vec<PathBuf> {
    let folder = named_by("TMPDIR").unwrap_or_else(|| "/tmp".into());
    // On macOS, compilers keep their caches in the folder beside the user's temporary one.
    let beside =
        (cfg!(target_os = "macos") && folder.ends_with("T")).then(|| folder.with_file_name("C"));
    beside.into_iter().chain([folder]).collect()
}
