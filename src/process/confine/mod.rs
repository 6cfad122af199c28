//! Confining a child: it writes only where it is let, and cannot read the user's keys.
//!
//! This guards against accidents, and not against code that sets out to escape.

mod bubblewrap;
mod denial;
#[cfg(target_os = "linux")]
mod landlock;
mod policy;
pub mod private_places;
mod seatbelt;

use std::ffi::OsString;
use std::fmt::{self, Display};
use std::io;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::time::Duration;

pub use denial::{Denial, Denials};
pub use policy::Policy;
pub(super) use policy::Rules;

use super::{Environment, Purpose, Spawn};
use crate::error::{Error, Result};

/// What the children of one launcher may touch.
#[derive(Debug, Clone, Default)]
pub struct Confinement {
    pub policy: Policy,
    /// What `setup` may read besides.
    pub setup_reads: Vec<PathBuf>,
    /// What hooks may read besides.
    pub hook_reads: Vec<PathBuf>,
    /// Variables for every confined child.
    pub environment: Environment,
    /// Variables for those that have no registry logins, which is all but `setup`.
    pub without_logins: Environment,
}

impl Confinement {
    pub(super) fn apply(&self, purpose: Purpose, spawn: Spawn) -> Spawn {
        let (mut policy, mut environment) = (self.policy.clone(), self.environment.clone());
        match purpose {
            Purpose::Tool => return spawn,
            Purpose::Setup => policy.read.extend_from_slice(&self.setup_reads),
            Purpose::Hook => policy.read.extend_from_slice(&self.hook_reads),
            Purpose::Check | Purpose::Script | Purpose::Agent => {}
        }
        if purpose != Purpose::Setup {
            environment.fill_from(&self.without_logins);
        }
        spawn.within(purpose, &environment).confined(policy.rules())
    }
}

/// What enforces a policy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mechanism {
    #[cfg(target_os = "linux")]
    Landlock {
        guards_sockets: bool,
    },
    Bubblewrap(PathBuf),
    /// The `sandbox-exec` of macOS.
    Seatbelt,
}

/// The mechanism of this machine. It is an error if there is none.
pub fn mechanism() -> Result<&'static Mechanism> {
    static FOUND: LazyLock<Option<Mechanism>> = LazyLock::new(Mechanism::find);
    FOUND.as_ref().ok_or_else(|| {
        let (cause, remedy) = if cfg!(target_os = "macos") {
            ("sandbox-exec does not start", "run pmb outside any other sandbox")
        } else {
            (
                "the kernel has no Landlock of Linux 5.19 or later, and bwrap is missing or does not start",
                "install the package bubblewrap and allow it user namespaces",
            )
        };
        Error::input("cannot-confine", format!("nothing here can confine commands: {cause}"))
            .hint(format!(
                "{remedy}; or, to run them with all your rights, set `confine: off` in .pm/config.yaml or your own pmb/config.yaml"
            ))
    })
}

impl Mechanism {
    fn find() -> Option<Self> {
        #[cfg(target_os = "linux")]
        if let Some(landlock) = landlock::find() {
            return Some(landlock);
        }
        let wrapper = if cfg!(target_os = "macos") {
            Self::Seatbelt
        } else {
            Self::Bubblewrap(super::find("bwrap")?)
        };
        let sample = Policy { hidden: vec!["/etc/hosts".into()], ..Policy::default() };
        let mut words = wrapper.prefix(&sample.rules()).into_iter();
        let trial = Spawn::new(words.next()?, words).args(["/bin/sh", "-c", ":"]).inside("/");
        let output = trial.deadline(Duration::from_secs(10)).capture().ok()?;
        output.end.success().then_some(wrapper)
    }

    /// Whether it keeps a child from the sockets that a policy hides.
    pub fn guards_sockets(&self) -> bool {
        match self {
            #[cfg(target_os = "linux")]
            Self::Landlock { guards_sockets } => *guards_sockets,
            Self::Bubblewrap(_) | Self::Seatbelt => true,
        }
    }

    /// The words that go before a child's own program.
    pub(super) fn prefix(&self, rules: &Rules) -> Vec<OsString> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Landlock { .. } => Vec::new(),
            Self::Bubblewrap(program) => bubblewrap::prefix(program, rules),
            Self::Seatbelt => seatbelt::prefix(rules),
        }
    }

    /// Starts a command that begins with [`Self::prefix`].
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub(super) fn spawn(&self, command: &mut Command, rules: &Rules) -> io::Result<Child> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Landlock { .. } => landlock::spawn(command, rules),
            Self::Bubblewrap(_) | Self::Seatbelt => command.spawn(),
        }
    }
}

impl Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            #[cfg(target_os = "linux")]
            Self::Landlock { .. } => "Landlock",
            Self::Bubblewrap(_) => "bubblewrap",
            Self::Seatbelt => "sandbox-exec",
        })
    }
}
