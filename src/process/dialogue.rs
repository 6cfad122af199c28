//! Supervising a child that pmb may also talk to.

use std::time::{Duration, Instant};

use super::family::GRACE;
use super::interrupt::TICK;
use super::running::{Lines, Running};
use super::{Cancel, End, Flow, Line};

/// pmb's side of a dialogue with a child.
pub trait Peer {
    /// Takes a line of the child's output.
    fn hear(&mut self, line: Line) -> Flow;

    /// Called many times a second, whether or not the child prints.
    fn tick(&mut self) -> Flow {
        Flow::Continue
    }

    /// What to write to the child now. `None` closes its input, once all that went before is written.
    fn say(&mut self) -> Option<Vec<u8>> {
        None
    }

    /// Whether the child is known to be at work, so that its silence does not count.
    fn expects_silence(&self) -> bool {
        false
    }

    /// The child is about to be ended. True gives it two seconds to exit by itself first.
    fn ask_to_stop(&mut self) -> bool {
        false
    }
}

/// A peer that only reads.
pub(super) struct Reader<F>(pub F);

impl<F: FnMut(Line) -> Flow> Peer for Reader<F> {
    fn hear(&mut self, line: Line) -> Flow {
        (self.0)(line)
    }
}

/// What cuts a child short.
pub(super) struct Bounds {
    pub deadline: Duration,
    pub silence: Duration,
    pub linger: Duration,
    pub cancel: Cancel,
}

pub(super) struct Dialogue<'a, P> {
    pub peer: &'a mut P,
    pub lines: Lines,
    heard: Instant,
    /// When the child's result came in.
    result: Option<Instant>,
    stop: bool,
}

impl<'a, P: Peer> Dialogue<'a, P> {
    pub fn with(peer: &'a mut P) -> Self {
        Self { peer, lines: Lines::default(), heard: Instant::now(), result: None, stop: false }
    }

    /// Goes on until the child exits, or gives the reason to end it.
    pub fn hold(&mut self, child: &mut Running, bounds: &Bounds) -> Option<End> {
        let began = Instant::now();
        let end = loop {
            if self.exchange(child) {
                return None;
            }
            let overdue = began.elapsed() >= bounds.deadline;
            break match self.result {
                _ if bounds.cancel.is_cancelled() => End::Interrupted,
                _ if self.stop => End::Stopped,
                Some(result) if overdue || result.elapsed() >= bounds.linger => End::Lingered,
                None if overdue => End::TimedOut,
                None if self.heard.elapsed() >= bounds.silence => End::Silent,
                _ => continue,
            };
        };
        if self.peer.ask_to_stop() {
            let asked = Instant::now();
            while asked.elapsed() < GRACE && !self.exchange(child) {}
        }
        Some(end)
    }

    /// Writes and reads what can be. True once the child has exited.
    fn exchange(&mut self, child: &mut Running) -> bool {
        child.send(self.peer.say());
        let mut flows = Vec::new();
        let exited = child.pump(TICK, &mut |stream, bytes| {
            self.lines.push(stream, bytes, &mut |line| flows.push(self.peer.hear(line)));
            self.heard = Instant::now();
        });
        flows.push(self.peer.tick());
        for flow in flows {
            match flow {
                Flow::Continue => {}
                Flow::ResultIn => self.result = self.result.or_else(|| Some(Instant::now())),
                Flow::Resumed => self.result = None,
                Flow::Stop => self.stop = true,
            }
        }
        if self.peer.expects_silence() {
            self.heard = Instant::now();
        }
        exited
    }
}
