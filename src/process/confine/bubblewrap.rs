//! Confinement by bubblewrap, where there is no Landlock.

use std::ffi::OsString;
use std::path::Path;

use super::Rules;
use super::policy::Right;

/// The child shares pmb's processes and network, so that it can be found and ended like any other.
pub(super) fn prefix(program: &Path, rules: &Rules) -> Vec<OsString> {
    let mut words = vec![program.as_os_str().to_owned()];
    let start = "--ro-bind / / --dev /dev --bind-try /dev/shm /dev/shm --cap-drop ALL";
    words.extend(start.split(' ').map(OsString::from));
    let mut emptied = Vec::new();
    for (path, right) in &rules.0 {
        let place = || path.as_os_str().to_owned();
        match right {
            Right::Write => words.extend(["--dev-bind".into(), place(), place()]),
            Right::Read => words.extend(["--ro-bind".into(), place(), place()]),
            Right::None if path.is_dir() => {
                words.extend(["--tmpfs".into(), place()]);
                emptied.extend(["--remount-ro".into(), place()]);
            }
            // A device cannot be opened on such a mount.
            Right::None => words.extend(["--ro-bind".into(), "/dev/null".into(), place()]),
        }
    }
    words.extend(emptied);
    words.push("--".into());
    words
}
