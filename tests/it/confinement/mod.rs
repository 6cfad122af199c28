//! What the repository's code can reach, and what leaves the machine.

mod leaks;

use crate::support::Sandbox;

impl Sandbox {
    /// Keeps the law from rechecking what was shipped, for checks that need this sandbox's own setting.
    fn forget_records(&self) {
        std::fs::remove_dir_all(self.dir.join(".git/pmb/runs")).unwrap();
    }
}
