//! Being told to stop: by a signal, or by another thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::{Spawn, supervision};
use crate::error::{Error, Exit, Result};

/// How often anything that waits looks whether it should stop.
pub(super) const TICK: Duration = Duration::from_millis(25);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on SIGINT, SIGTERM and SIGHUP set [`interrupted`], which ends supervised children.
/// A second signal kills them and pmb at once.
pub fn watch_interrupts() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    if WATCHING.swap(true, Ordering::SeqCst) {
        return;
    }
    let watched: &[i32] =
        if ignores_hangups() { &[SIGINT, SIGTERM] } else { &[SIGINT, SIGTERM, SIGHUP] };
    // If this fails a signal simply ends pmb, and the next run recovers as after any kill.
    let Ok(mut signals) = Signals::new(watched) else { return };
    for &signal in watched {
        let _ = signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED));
    }
    thread::spawn(move || {
        let mut signals = signals.forever();
        signals.next();
        INTERRUPTED.store(true, Ordering::SeqCst);
        let first = Instant::now();
        // A closing terminal and `timeout` each send their one signal twice.
        if signals
            .any(|signal| signal == SIGINT || (signal == SIGTERM && first.elapsed() > TICK * 8))
        {
            supervision::kill_all();
            std::process::exit(Exit::Interrupted as i32);
        }
    });
}

/// True under `nohup`. Children inherit an ignored signal, so one of them can tell.
fn ignores_hangups() -> bool {
    Spawn::shell("kill -HUP $$").capture().is_ok_and(|output| output.end.success())
}

/// Stops all of pmb as a first Ctrl-C does.
pub fn interrupt() {
    INTERRUPTED.store(true, Ordering::SeqCst);
}

/// Whether a signal has asked pmb to stop.
pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

/// Sleeps, and fails as soon as pmb is interrupted.
pub fn sleep(duration: Duration) -> Result<()> {
    Cancel::new().sleep(duration)
}

/// Stops the children that were given it or one of its clones.
#[derive(Debug, Clone, Default)]
pub struct Cancel {
    own: Arc<AtomicBool>,
    parent: Option<Arc<Cancel>>,
}

impl Cancel {
    pub fn new() -> Self {
        Self::default()
    }

    /// One that can be cancelled by itself, and is when this one is.
    pub fn child(&self) -> Self {
        Self { own: Arc::default(), parent: Some(Arc::new(self.clone())) }
    }

    pub fn cancel(&self) {
        self.own.store(true, Ordering::SeqCst);
    }

    /// Whether it was cancelled, or all of pmb was interrupted.
    pub fn is_cancelled(&self) -> bool {
        self.own.load(Ordering::SeqCst)
            || self.parent.as_ref().map_or_else(interrupted, |parent| parent.is_cancelled())
    }

    /// Sleeps, and fails as soon as [`Self::is_cancelled`].
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let started = Instant::now();
        while !self.is_cancelled() {
            match duration.checked_sub(started.elapsed()) {
                Some(left) => thread::sleep(left.min(TICK)),
                None => return Ok(()),
            }
        }
        Err(Error::interrupted())
    }
}
