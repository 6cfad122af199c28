//! The one way to start a program that runs the repository's code.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::path::PathBuf;

use super::confine::Confinement;
use super::{Cancel, Ledger, Spawn};

/// Why a child runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// One of pmb's own helpers, such as git.
    Tool,
    Setup,
    Check,
    Hook,
    /// A task's `run` command.
    Script,
    Agent,
}

impl Purpose {
    /// Build tools start daemons, such as sccache or Gradle's, that other checks then use.
    pub(super) fn may_share_daemons(self) -> bool {
        matches!(self, Self::Setup | Self::Check | Self::Hook)
    }
}

impl Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Tool => "tool",
            Self::Setup => "setup",
            Self::Check => "check",
            Self::Hook => "hook",
            Self::Script => "script",
            Self::Agent => "agent",
        })
    }
}

/// How a child's environment differs from pmb's.
#[derive(Debug, Clone, Default)]
pub struct Environment(pub(super) BTreeMap<OsString, Option<OsString>>);

impl Environment {
    pub fn set(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        self.0.insert(name.as_ref().to_owned(), Some(value.as_ref().to_owned()));
    }

    pub fn remove(&mut self, name: impl AsRef<OsStr>) {
        self.0.insert(name.as_ref().to_owned(), None);
    }

    /// The value that a child gets.
    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<OsString> {
        self.0.get(name.as_ref()).cloned().unwrap_or_else(|| std::env::var_os(name))
    }

    /// Takes the changes of `other` to variables that this one says nothing about.
    pub(super) fn fill_from(&mut self, other: &Self) {
        for (name, value) in &other.0 {
            self.0.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }
}

/// Where the repository's code runs, with what environment and rights, and what ends it.
#[derive(Debug, Clone)]
pub struct Launcher {
    pub dir: PathBuf,
    pub environment: Environment,
    /// Variables that only agents get.
    pub withheld: Vec<&'static str>,
    pub confinement: Option<Confinement>,
    pub ledger: Option<Ledger>,
    pub cancel: Cancel,
}

impl Launcher {
    pub fn new(dir: impl Into<PathBuf>, environment: Environment) -> Self {
        Self {
            dir: dir.into(),
            environment,
            withheld: Vec::new(),
            confinement: None,
            ledger: None,
            cancel: Cancel::new(),
        }
    }

    /// Readies a child to be supervised. Variables that `spawn` sets itself stay.
    pub fn launch(&self, purpose: Purpose, mut spawn: Spawn) -> Spawn {
        if let Some(confinement) = &self.confinement {
            spawn = confinement.apply(purpose, spawn);
        }
        spawn =
            spawn.inside(&self.dir).within(purpose, &self.environment).cancelled_by(&self.cancel);
        if purpose != Purpose::Agent {
            for name in &self.withheld {
                spawn = spawn.env_remove(name);
            }
        }
        match &self.ledger {
            Some(ledger) => spawn.tracked(ledger),
            None => spawn,
        }
    }
}
