//! What a front that stays on the terminal needs of Unix.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

/// From now on a signal to stop calls `on_stop` instead of ending pmb. It is told whether a key can have sent it.
pub fn on_stop(mut on_stop: impl FnMut(bool) + Send + 'static) -> std::io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGQUIT, SIGTERM, SIGHUP])?;
    std::thread::spawn(move || {
        signals.forever().for_each(|signal| on_stop(matches!(signal, SIGINT | SIGQUIT)))
    });
    Ok(())
}

/// Does what Ctrl-Z does, and returns when the shell lets pmb go on.
pub fn suspend() {
    let _ = signal_hook::low_level::raise(SIGTSTP);
}

/// Whether stdout is a pipe whose reader has gone.
pub fn output_is_closed() -> bool {
    let stdout = std::io::stdout();
    let mut watched = [PollFd::new(&stdout, PollFlags::OUT)];
    let _ = poll(&mut watched, Some(&Timespec::default()));
    watched.iter().any(|output| output.revents().intersects(PollFlags::ERR | PollFlags::HUP))
}
