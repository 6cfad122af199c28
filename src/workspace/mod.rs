//! Workspaces: disposable checkouts in which agents work and checks run.
//!
//! A workspace is a repository of its own that borrows the user's objects, so nothing that is done
//! with git there reaches the user's refs, stash or configuration. pmb does not rely on that
//! repository either: it writes and reads the files with the user's git and an index of its own,
//! which makes filters, LFS, the sparse cone and a partial clone's remote work as in the checkout.
//!
//! ```text
//! HOME/NAME.lock          locked while the workspace is in use
//! HOME/NAME/.pmb/         pmb's index, and what it knows about the workspace
//! HOME/NAME/in/           links to the folders beside the checkout
//! HOME/NAME/in/pmb-NAME/  the files, and their `.git`
//! ```

mod caches;
mod checkout;
mod confinement;
mod copies;
mod environment;
mod files;
mod home;
mod hooks;
pub mod installs;
mod leftovers;
mod legacy;
mod python;
mod repository;
mod saved;
mod setup;
mod siblings;
mod side_work;
mod snapshot;
mod source;
mod status;
mod submodules;
mod venv;
mod working_tree;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

pub use home::Home;
pub use hooks::Hooked;
pub use saved::Saved;
pub use setup::Setup;
pub use snapshot::Snapshot;
pub use source::Source;

use crate::board::Id;
use crate::config::Config;
use crate::error::{IoContext, Result};
use crate::git::{Git, RepoPath};
use crate::process::{Cancel, FileLock, Launcher, Ledger};
use crate::verify::{Listener, Progress, Runner, Slots, secrets};

/// What a workspace is for. Each kind is reused only for the same, so build caches stay warm, and
/// nothing that an agent left can make a check pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Agent,
    Check,
    Probe,
    /// Removed when it is dropped.
    Throwaway,
}

/// The workspaces of one loop or command.
pub struct Workspaces<'a> {
    pub source: Source,
    pub config: Config,
    /// Records all that runs in them.
    pub ledger: Ledger,
    /// Ends all that runs in them.
    pub cancel: Cancel,
    /// For the items that can be ended by themselves.
    cancels: Mutex<HashMap<Id, Cancel>>,
    home: Home,
    /// A workstream or a command. Their names start with it.
    owner: String,
    listener: Listener<'a>,
    /// The inferred setup commands that fail without any change too.
    skipped: Mutex<HashSet<String>>,
    /// Paths that are checked out even if they lie outside the user's sparse cone.
    needed: Mutex<BTreeSet<RepoPath>>,
    has_linked_caches: OnceLock<()>,
}

/// One workspace, held until it is dropped.
pub struct Workspace<'a> {
    all: &'a Workspaces<'a>,
    /// What it is in use for.
    pub item: Option<Id>,
    /// The top of its files.
    pub root: PathBuf,
    /// Ends what runs in it.
    pub cancel: Cancel,
    holder: PathBuf,
    kind: Kind,
    /// While the user's Python packages are left out: the files that would let them in.
    withheld: Mutex<Option<Vec<(PathBuf, String)>>>,
    _lock: FileLock,
}

impl<'a> Workspaces<'a> {
    pub fn new(
        source: Source,
        home: Home,
        owner: impl ToString,
        config: &Config,
        listener: Listener<'a>,
    ) -> Self {
        let owner = owner.to_string();
        source.learn_secrets(config);
        Self {
            ledger: Ledger::new(source.state_dir.join("children").join(&owner)),
            source,
            config: config.clone(),
            cancel: Cancel::new(),
            cancels: Mutex::default(),
            home,
            owner,
            listener,
            skipped: Mutex::default(),
            needed: Mutex::default(),
            has_linked_caches: OnceLock::new(),
        }
    }

    /// A workspace that nobody is using. As many are made as are in use at once.
    pub fn take(&self, kind: Kind, item: Option<Id>) -> Result<Workspace<'_>> {
        let word = match kind {
            Kind::Agent => "work",
            Kind::Check => "check",
            Kind::Probe => "probe",
            Kind::Throwaway => "once",
        };
        let mut number = 1;
        loop {
            if let Some(workspace) =
                self.open(&format!("{}-{word}-{number}", self.owner), kind, item)?
            {
                return Ok(workspace);
            }
            number += 1;
        }
    }

    /// `None` if it is in use.
    fn open(&self, name: &str, kind: Kind, item: Option<Id>) -> Result<Option<Workspace<'_>>> {
        let holder = self.home.0.join(name);
        let Some(lock) = FileLock::try_take(&holder.with_extension("lock"))? else {
            return Ok(None);
        };
        if kind == Kind::Throwaway {
            files::remove(&holder, &self.home)?;
        }
        // It may come to hold `copy` files, which are often secrets.
        let records = holder.join(".pmb");
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&records)
            .or_cannot("create", &records)?;
        // Tools such as Docker Compose name things after the folder, so each has another name.
        let root = holder.join("in").join(format!("pmb-{name}"));
        fs::create_dir_all(&root).or_cannot("create", &root)?;
        let cancel = item.map_or_else(|| self.cancel.clone(), |id| self.cancel_for(id));
        Ok(Some(Workspace {
            all: self,
            item,
            root,
            cancel,
            holder,
            kind,
            withheld: Mutex::default(),
            _lock: lock,
        }))
    }

    /// What ends the work on an item: its own, or else its milestone's, or else that of all.
    pub fn cancel_for(&self, id: Id) -> Cancel {
        let cancels = self.cancels.lock().unwrap_or_else(PoisonError::into_inner);
        cancels.get(&id).or(cancels.get(&id.unit())).unwrap_or(&self.cancel).clone()
    }

    /// Gives the work on an item that starts from now on a way to be ended by itself, or takes that away.
    pub fn set_cancel(&self, id: Id, cancel: Option<Cancel>) {
        let mut cancels = self.cancels.lock().unwrap_or_else(PoisonError::into_inner);
        match cancel {
            Some(cancel) => cancels.insert(id, cancel),
            None => cancels.remove(&id),
        };
    }

    /// The owner's workspaces that exist and are not in use.
    fn idle(&self) -> Result<Vec<Workspace<'_>>> {
        let mut idle = Vec::new();
        for name in self.home.names_starting(&format!("{}-", self.owner))? {
            idle.extend(self.open(&name, Kind::Agent, None)?);
        }
        Ok(idle)
    }

    /// The folders of the owner's workspaces, those of pmb 0.1.0 included.
    pub fn folders(&self) -> Result<Vec<PathBuf>> {
        let mut names = self.home.names_starting(&format!("{}-", self.owner))?;
        names.extend(self.legacy_names()?);
        Ok(names.iter().map(|name| self.home.0.join(name)).collect())
    }

    /// Saves the work that a killed run left in any of them.
    pub fn rescue(&self) -> Result<()> {
        self.retire_legacy_worktrees()?;
        self.idle()?.iter().try_for_each(Workspace::rescue)
    }

    /// Ends what a killed command left running, and removes the workspaces that are not in use.
    pub fn remove_abandoned(&self) -> Result<()> {
        self.ledger.end_orphans()?;
        self.retire_legacy_worktrees()?;
        self.idle()?.into_iter().try_for_each(Workspace::remove)
    }

    /// Has these files or folders checked out from now on, even outside a sparse cone.
    pub fn need(&self, paths: impl IntoIterator<Item = RepoPath>) {
        self.needed.lock().unwrap_or_else(PoisonError::into_inner).extend(paths);
    }

    pub fn tell(&self, progress: Progress) {
        (self.listener)(progress);
    }

    pub fn notice(&self, message: String) {
        self.tell(Progress::Notice(message));
    }
}

/// A small file in which pmb keeps what it knows about a workspace.
#[derive(Clone, Copy)]
enum Record {
    /// The tree that was last checked out.
    Tree,
    /// The item whose work it may hold unsaved, and the commit that the work started from.
    Occupant,
    /// The setup that last ran, and the tree that it ran on.
    Setup,
    /// The files that `copy` and `setup` made and git does not ignore.
    Local,
    /// What they made that git ignores.
    Installed,
    Index,
}

impl Workspace<'_> {
    /// The project's folder within it.
    pub fn project_dir(&self) -> PathBuf {
        self.root.join(&self.all.source.prefix).components().collect()
    }

    /// The project's folder, and then those in which its gates run.
    fn project_folders(&self) -> Vec<PathBuf> {
        let project = self.project_dir();
        let dirs = installs::dirs(&project, &self.all.config);
        dirs.iter()
            .map(|dir| dir.as_ref().map_or_else(|| project.clone(), |dir| project.join(dir)))
            .collect()
    }

    /// Starts programs in its project folder, confined, and with the checkout kept out of their environment.
    pub fn launcher(&self) -> Result<Launcher> {
        let mut environment = self.environment()?;
        Ok(Launcher {
            dir: self.project_dir(),
            confinement: self.confinement(&mut environment)?,
            environment,
            withheld: secrets::model_keys(&self.all.config.pass_env),
            ledger: Some(self.all.ledger.clone()),
            cancel: self.cancel.clone(),
        })
    }

    /// Runs checks in it, once the repository's other checks leave room.
    pub fn runner(&self) -> Result<Runner> {
        self.all.mechanism()?;
        let config = &self.all.config;
        let cores = || std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2));
        let folder = self.all.source.repo.common_dir.join("pmb/check-slots");
        Ok(Runner {
            launcher: self.launcher()?,
            deadline: config.limits.verify_time.0,
            slots: Some(Slots::new(folder, config.check_jobs.unwrap_or_else(cores))),
        })
    }

    /// Removes it, after saving any work in it.
    pub fn remove(self) -> Result<()> {
        self.rescue()?;
        files::remove(&self.holder, &self.all.home)
    }

    /// The user's git on the workspace's files, with pmb's own index.
    fn git(&self) -> Git {
        Git::new(&self.root)
            .set(if self.keeps_modes() { "core.fileMode=true" } else { "core.fileMode=false" })
            .env("GIT_DIR", &self.all.source.repo.git_dir)
            .env("GIT_WORK_TREE", &self.root)
            .env("GIT_INDEX_FILE", self.record_file(Record::Index))
            .set("core.hooksPath=/dev/null")
            .set("core.fsmonitor=false")
            .set("core.ignoreStat=false")
            .set("core.splitIndex=false")
            .set("core.untrackedCache=false")
            .set("index.sparse=false")
            .set("checkout.workers=0")
            .may_prompt()
    }

    /// Whether its file system has modes. The checkout's may have none, and say so in git's settings.
    fn keeps_modes(&self) -> bool {
        self.holder
            .join(".pmb")
            .metadata()
            .is_ok_and(|folder| folder.permissions().mode() & 0o777 == 0o700)
    }

    fn record_file(&self, record: Record) -> PathBuf {
        self.holder.join(".pmb").join(match record {
            Record::Tree => "tree",
            Record::Occupant => "occupant",
            Record::Setup => "setup",
            Record::Local => "local",
            Record::Installed => "installed",
            Record::Index => "index",
        })
    }

    /// Empty if there is none.
    fn read(&self, record: Record) -> Result<Vec<u8>> {
        read_if_there(&self.record_file(record))
    }

    fn read_text(&self, record: Record) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read(record)?).into_owned())
    }

    fn write(&self, record: Record, content: impl AsRef<[u8]>) -> Result<()> {
        let file = self.record_file(record);
        let draft = file.with_extension("new");
        fs::write(&draft, content)
            .and_then(|()| fs::rename(&draft, &file))
            .or_cannot("write", &file)
    }

    fn forget(&self, record: Record) -> Result<()> {
        files::remove(&self.record_file(record), &self.all.home)
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        if self.kind == Kind::Throwaway {
            // If this fails, the next one of this name removes it.
            let _ = files::remove(&self.holder, &self.all.home);
        }
    }
}

fn read_if_there(file: &Path) -> Result<Vec<u8>> {
    match fs::read(file) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        content => content.or_cannot("read", file),
    }
}
