//! A started child: its pipes, and the news of its exit.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{ioctl_fionbio, ioctl_fionread, retry_on_intr};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

/// What a line holds beyond this is dropped.
pub const MAX_LINE_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// One line of a child's output, without its ending.
#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    pub stream: Stream,
    pub text: &'a str,
}

pub(super) struct Running {
    child: Child,
    outputs: Vec<(Stream, PipeReader)>,
    stdin: Option<ChildStdin>,
    unsent: VecDeque<u8>,
    /// Whether its input stays open when all is sent.
    more_to_come: bool,
    /// Gets a byte when the child exits. Its own pipes cannot tell that, since a grandchild may hold them.
    exit: PipeReader,
    buffer: Vec<u8>,
}

impl Running {
    pub fn start(
        mut command: Command,
        spawn: impl FnOnce(&mut Command) -> io::Result<Child>,
        input: Option<Vec<u8>>,
        merged: bool,
    ) -> io::Result<Self> {
        let turn = turn_to_spawn();
        let (stdout, stdout_end) = io::pipe()?;
        let mut outputs = vec![(Stream::Stdout, stdout)];
        if merged {
            command.stderr(stdout_end.try_clone()?);
        } else {
            let (stderr, stderr_end) = io::pipe()?;
            outputs.push((Stream::Stderr, stderr));
            command.stderr(stderr_end);
        }
        let (exit, mut exit_end) = io::pipe()?;
        command.stdout(stdout_end).stdin(if input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        let mut child = spawn(&mut command)?;
        drop(turn);
        let stdin = child.stdin.take();
        let pid = Pid::from_child(&child);
        let watch = move || {
            await_exit(pid, WaitIdOptions::EXITED);
            // Closing would not do: a child that another thread starts may hold a copy.
            let _ = exit_end.write(&[0]);
        };
        let unblocked = stdin
            .as_ref()
            .map_or(Ok(()), |stdin| ioctl_fionbio(stdin, true))
            .map_err(io::Error::from);
        if let Err(cause) = unblocked.and_then(|()| thread::Builder::new().spawn(watch)) {
            let _ = child.kill().and_then(|()| child.wait());
            return Err(cause);
        }
        let unsent = input.unwrap_or_default().into();
        let buffer = vec![0; 64 << 10];
        Ok(Self { child, outputs, stdin, unsent, more_to_come: false, exit, buffer })
    }

    pub fn pid(&self) -> i32 {
        Pid::from_child(&self.child).as_raw_nonzero().get()
    }

    /// Adds to its input. After `None` the input closes as soon as all is sent.
    pub fn send(&mut self, bytes: Option<Vec<u8>>) {
        self.more_to_come = bytes.is_some();
        if self.stdin.is_some() {
            self.unsent.extend(bytes.unwrap_or_default());
        }
    }

    /// Waits at most `timeout` for something to happen, and moves what can be moved. True once the child has exited.
    pub fn pump(&mut self, timeout: Duration, sink: &mut impl FnMut(Stream, &[u8])) -> bool {
        if self.unsent.is_empty() && !self.more_to_come {
            self.stdin = None;
        }
        let stdin = self.stdin.as_ref().filter(|_| !self.unsent.is_empty());
        let mut fds = vec![PollFd::new(&self.exit, PollFlags::IN)];
        fds.extend(self.outputs.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN)));
        fds.extend(stdin.map(|pipe| PollFd::from_borrowed_fd(pipe.as_fd(), PollFlags::OUT)));
        // After an error, which a signal causes, nothing is ready and the caller comes again.
        let _ = poll(&mut fds, Timespec::try_from(timeout).ok().as_ref());
        let ready: Vec<bool> = fds.iter().map(|fd| !fd.revents().is_empty()).collect();
        let mut ready = ready.into_iter();
        let mut next_is_ready = || ready.next() == Some(true);
        let exited = next_is_ready();
        self.outputs.retain_mut(|(stream, pipe)| {
            !next_is_ready()
                || read_once(pipe, &mut self.buffer, |bytes| sink(*stream, bytes)).is_some()
        });
        if next_is_ready() {
            self.feed();
        }
        exited
    }

    fn feed(&mut self) {
        let Some(stdin) = &mut self.stdin else { return };
        match stdin.write(self.unsent.as_slices().0) {
            Ok(sent) => drop(self.unsent.drain(..sent)),
            Err(cause)
                if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            // The child wants no more.
            Err(_) => self.stdin = None,
        }
    }

    /// Takes what the pipes hold now, without waiting for them to close, and reaps the child.
    pub fn finish(&mut self, sink: &mut impl FnMut(Stream, &[u8])) -> io::Result<ExitStatus> {
        for (stream, pipe) in &mut self.outputs {
            let mut left = ioctl_fionread(&*pipe).unwrap_or(0);
            while left > 0 {
                let Some(length) = read_once(pipe, &mut self.buffer, |bytes| sink(*stream, bytes))
                else {
                    break;
                };
                left = left.saturating_sub(length as u64);
            }
        }
        // This does nothing to a child that has exited, and keeps the wait finite if it has not.
        let _ = self.child.kill();
        self.child.wait()
    }
}

/// Outside Linux, a new pipe can be inherited for a moment. A child that another thread starts just then
/// would hold it open, and the pipe's reader would wait for that child.
pub(super) fn turn_to_spawn() -> Option<MutexGuard<'static, ()>> {
    static TURN: Mutex<()> = Mutex::new(());
    (!cfg!(target_os = "linux")).then(|| TURN.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Returns when the child has exited. Whatever `events` asks for, macOS also reports a child that is only stopped.
pub(super) fn await_exit(pid: Pid, events: WaitIdOptions) {
    // Not reaping it keeps its pid and its process group from being reused while we signal them.
    let wait = || retry_on_intr(|| waitid(WaitId::Pid(pid), events | WaitIdOptions::NOWAIT));
    while wait().is_ok_and(|status| status.is_some_and(|it| it.stopped() || it.continued())) {
        thread::sleep(Duration::from_millis(50));
    }
}

/// The number of bytes that went to `sink`, or nothing if the pipe has closed.
fn read_once(pipe: &mut PipeReader, buffer: &mut [u8], sink: impl FnOnce(&[u8])) -> Option<usize> {
    match pipe.read(buffer) {
        Ok(length @ 1..) => {
            sink(buffer.get(..length)?);
            Some(length)
        }
        Err(cause) if cause.kind() == ErrorKind::Interrupted => Some(0),
        _ => None,
    }
}

/// Cuts both streams into lines.
#[derive(Default)]
pub(super) struct Lines {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Lines {
    pub fn push(&mut self, stream: Stream, bytes: &[u8], on_line: &mut impl FnMut(Line)) {
        let pending = if stream == Stream::Stdout { &mut self.stdout } else { &mut self.stderr };
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            pending.extend_from_slice(piece);
            pending.truncate(MAX_LINE_BYTES);
            if piece.ends_with(b"\n") {
                emit(stream, pending, on_line);
            }
        }
    }

    /// Hands over last lines that have no ending.
    pub fn flush(mut self, on_line: &mut impl FnMut(Line)) {
        for (stream, pending) in
            [(Stream::Stdout, &mut self.stdout), (Stream::Stderr, &mut self.stderr)]
        {
            if !pending.is_empty() {
                emit(stream, pending, on_line);
            }
        }
    }
}

fn emit(stream: Stream, pending: &mut Vec<u8>, on_line: &mut impl FnMut(Line)) {
    on_line(Line { stream, text: String::from_utf8_lossy(pending).trim_end_matches(['\n', '\r']) });
    pending.clear();
}
