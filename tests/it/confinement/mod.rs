//! What the repository's code can reach, and what leaves the machine.

mod agents;
mod commands;
mod leaks;

use crate::support::Sandbox;

const DUMMY_KEY: &str = "not-really-a-key";

/// With confinement as a new user has it, and a key to keep. HOME and the checkout lie outside TMPDIR.
fn strict(sandbox: Sandbox) -> Sandbox {
    sandbox.write(sandbox.outside("home/.config/pmb/config.yaml"), "");
    sandbox.write(sandbox.outside("home/.ssh/id_dummy"), DUMMY_KEY);
    sandbox
}

fn two_tasks() -> Sandbox {
    strict(Sandbox::two_tasks(""))
}

impl Sandbox {
    /// Keeps the law from rechecking what was shipped, for checks that need this sandbox's own setting.
    fn forget_records(&self) {
        std::fs::remove_dir_all(self.dir.join(".git/pmb/runs")).unwrap();
    }
}
