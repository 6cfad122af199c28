//! Keeping children off the terminal.
//!
//! A child in a process group of its own is stopped as soon as it reads the terminal, and would then
//! wait until its deadline. In a session of its own it has no terminal, and is told so at once.
//! Safe Rust cannot start a child that way, so pmb starts itself, and that pmb becomes the child.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

/// The first argument of a pmb that is to become another program.
const BECOME: &str = "--in-new-session";

static OWN_PROGRAM: OnceLock<Option<PathBuf>> = OnceLock::new();

/// The first thing that `main` calls. In a pmb that is to become a child, it returns only on failure.
pub fn become_child_if_asked() -> std::io::Result<()> {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_none_or(|first| first != BECOME) {
        OWN_PROGRAM.get_or_init(|| std::env::current_exe().ok());
        return Ok(());
    }
    rustix::process::setsid()?;
    Err(Command::new(args.next().unwrap_or_default()).args(args).exec())
}

/// A command that neither gets the signals for pmb's group nor can use the terminal.
pub(super) fn apart(program: &OsStr) -> Command {
    static HAS_TERMINAL: OnceLock<bool> = OnceLock::new();
    let has_terminal = *HAS_TERMINAL.get_or_init(|| std::fs::File::open("/dev/tty").is_ok());
    match OWN_PROGRAM.get() {
        Some(Some(pmb)) if has_terminal => {
            let mut command = Command::new(pmb);
            command.arg(BECOME).arg(program);
            command
        }
        _ => {
            let mut command = Command::new(program);
            command.process_group(0);
            command
        }
    }
}
