//! Fault injection for the crash tests. A release build has none of it.

use std::io;

/// A place where the process may die or the disk may fail.
///
/// In a debug build, `PMB_CRASH_AT=N` aborts the process at the Nth such place, with no unwinding,
/// and `PMB_FAIL_AT=N` makes that place report a full disk.
pub fn point() -> io::Result<()> {
    #[cfg(debug_assertions)]
    {
        use std::sync::atomic::{AtomicUsize, Ordering};
        static PASSED: AtomicUsize = AtomicUsize::new(0);
        let here = (PASSED.fetch_add(1, Ordering::Relaxed) + 1).to_string();
        let named_by = |variable| std::env::var(variable).is_ok_and(|point| point == here);
        if named_by("PMB_CRASH_AT") {
            std::process::abort();
        }
        if named_by("PMB_FAIL_AT") {
            return Err(io::ErrorKind::StorageFull.into());
        }
    }
    Ok(())
}
