//! Confinement by Linux's Landlock.

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{fs, io, thread};

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, RulesetStatus,
};

use super::policy::Right;
use super::{Mechanism, Rules};

/// What a child may write to in `/dev`, besides Nvidia's cards. Python's multiprocessing needs `shm`.
const DEVICES: [&str; 13] = [
    "null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm", "fuse", "kvm", "dri",
    "kfd",
];

pub(super) fn find() -> Option<Mechanism> {
    // For the tests of what stands in for it.
    if cfg!(debug_assertions) && std::env::var_os("PMB_WITHOUT_LANDLOCK").is_some() {
        return None;
    }
    let handles = |access: AccessFs| {
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        ruleset.handle_access(access).and_then(Ruleset::create).is_ok()
    };
    // The first version cannot let a file move to another folder, which Cargo and uv need.
    handles(AccessFs::Refer)
        .then(|| Mechanism::Landlock { guards_sockets: handles(AccessFs::ResolveUnix) })
}

/// Landlock binds a thread and what that starts, so a thread that is made for it starts the child.
pub(super) fn spawn(command: &mut Command, rules: &Rules) -> io::Result<Child> {
    let start = || match restrict_thread(rules).map_err(io::Error::other)? {
        RulesetStatus::NotEnforced => Err(io::Error::other("Landlock is not enforced")),
        RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced => command.spawn(),
    };
    thread::scope(|scope| {
        let started = thread::Builder::new().spawn_scoped(scope, start)?.join();
        started.unwrap_or_else(|_| Err(io::Error::other("Landlock failed")))
    })
}

fn restrict_thread(rules: &Rules) -> Result<RulesetStatus, RulesetError> {
    // Listing is left alone: the right to list a folder would extend to all below it.
    let read: BitFlags<AccessFs> = AccessFs::ReadFile | AccessFs::ResolveUnix;
    let write = read | AccessFs::from_write(ABI::V3);
    let (mut readable, mut writable) = (Vec::new(), devices());
    around_hidden(Path::new("/"), rules, &mut readable);
    for (path, right) in &rules.0 {
        match right {
            Right::None => {}
            Right::Read => around_hidden(path, rules, &mut readable),
            Right::Write => writable.push(path.clone()),
        }
    }
    let mut ruleset = Ruleset::default().handle_access(write)?.create()?;
    for (paths, access) in [(readable, read), (writable, write)] {
        // What has gone meanwhile needs no rule.
        for place in paths.iter().filter_map(|path| PathFd::new(path).ok()) {
            ruleset = ruleset.add_rule(PathBeneath::new(place, access))?;
        }
    }
    Ok(ruleset.restrict_self()?.ruleset)
}

/// Landlock has no rule that denies, so a folder that holds something hidden is granted entry by entry.
fn around_hidden(path: &Path, rules: &Rules, granted: &mut Vec<PathBuf>) {
    let mut ahead = Vec::new();
    for (hidden, _) in rules.0.iter().filter(|(_, right)| *right == Right::None) {
        match hidden.strip_prefix(path).map(|rest| rest.iter().next()) {
            Ok(Some(name)) => ahead.push(name),
            Ok(None) => return,
            Err(_) => {}
        }
    }
    if ahead.is_empty() {
        return granted.push(path.to_owned());
    }
    ahead.dedup();
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        // A rule for a link would be one for its target.
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        if !is_link && !ahead.contains(&entry.file_name().as_os_str()) {
            granted.push(entry.path());
        }
    }
    for name in ahead {
        around_hidden(&path.join(name), rules, granted);
    }
}

fn devices() -> Vec<PathBuf> {
    let is_harmless = |name: &str| DEVICES.contains(&name) || name.starts_with("nvidia");
    let entries = fs::read_dir("/dev").into_iter().flatten().flatten();
    let harmless = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_harmless));
    let mut devices: Vec<PathBuf> = harmless.map(|entry| entry.path()).collect();
    // A browser's own sandbox writes to `/proc/self`. Root could change the kernel's settings there.
    if !rustix::process::geteuid().is_root() {
        devices.push("/proc".into());
    }
    devices
}
