//! One run of any agent: its transcript, its budget and its end. A [`Dialect`] reads what it prints.

use std::time::{Duration, Instant};

use super::progress::Progress;
use super::transcript::Transcript;
use super::{Failure, Reply, Session};
use crate::config::Price;
use crate::error::Result;
use crate::process::confine::Denials;
use crate::process::{Flow, Line, Peer, Spawn, Stream};
use crate::verify::{Tail, plain};

/// How much of stderr explains a crash.
const STDERR_BYTES: usize = 2 << 10;

/// How long an agent at the end of its budget may take to finish a message that is paid for.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// How one kind of agent is spoken to.
pub(super) trait Dialect {
    /// Takes a line of stdout, and puts what is worth keeping into the transcript.
    fn read_line(&mut self, line: &str, progress: &mut Progress, log: &mut Transcript) -> Flow;

    /// Catches up with what does not come as a line of stdout.
    fn tick(&mut self, _progress: &mut Progress, _log: &mut Transcript) {}

    /// As [`Peer::say`].
    fn say(&mut self) -> Option<Vec<u8>> {
        None
    }

    /// As [`Peer::ask_to_stop`].
    fn ask_to_stop(&mut self) -> bool {
        false
    }

    /// The agent has ended. Gives the session that a rework can resume.
    fn finish(&mut self, progress: &mut Progress, log: &mut Transcript) -> Option<Session> {
        self.tick(progress, log);
        None
    }
}

pub(super) struct Driver<'a> {
    dialect: Box<dyn Dialect + 'a>,
    transcript: Transcript,
    progress: Progress,
    stderr: Tail,
    denials: Option<Denials>,
    price: Price,
    /// The dollars at which pmb ends the agent.
    budget: Option<f64>,
    /// Since when one more call would pass the budget.
    exhausted: Option<Instant>,
}

impl<'a> Driver<'a> {
    pub fn new(
        dialect: Box<dyn Dialect + 'a>,
        progress: Progress,
        transcript: Transcript,
        price: Price,
        budget: Option<f64>,
    ) -> Self {
        let stderr = Tail::new(STDERR_BYTES);
        Self {
            dialect,
            transcript,
            progress,
            stderr,
            denials: None,
            price,
            budget,
            exhausted: None,
        }
    }

    pub fn run(mut self, spawn: Spawn) -> Result<Reply> {
        let began = Instant::now();
        self.denials = spawn.denials();
        let end = spawn.converse(&mut self)?;
        if let Some(denial) = self.denials.take().and_then(|denials| denials.found) {
            let explanation = format!("pmb: confinement {denial}");
            self.transcript.write(&explanation);
            self.stderr.push(&explanation);
        }
        let session = self.dialect.finish(&mut self.progress, &mut self.transcript);
        self.transcript.close();
        let reply = self.progress.into_reply(end, &self.stderr.text(), &self.price);
        Ok(Reply { took: began.elapsed(), session, ..reply })
    }

    /// Whether the agent must end before its next model call. Some CLIs count a call only when the next has left.
    fn is_out_of_budget(&mut self) -> bool {
        let Some(budget) = self.budget else { return false };
        let progress = &self.progress;
        if progress.result.is_some() || progress.meter.after_one_more_call(&self.price) <= budget {
            return false;
        }
        let since = self.exhausted.get_or_insert_with(Instant::now);
        progress.calls_again || since.elapsed() >= LAST_WORDS
    }
}

impl Peer for Driver<'_> {
    fn hear(&mut self, line: Line) -> Flow {
        if line.stream == Stream::Stdout {
            return self.dialect.read_line(line.text, &mut self.progress, &mut self.transcript);
        }
        self.transcript.write(line.text);
        self.stderr.push(line.text);
        if let Some(denials) = &mut self.denials {
            denials.hear(&plain(line.text));
        }
        Flow::Continue
    }

    fn tick(&mut self) -> Flow {
        self.dialect.tick(&mut self.progress, &mut self.transcript);
        if !self.is_out_of_budget() {
            return Flow::Continue;
        }
        self.progress.stopped_for = Some(Failure::Budget);
        Flow::Stop
    }

    fn say(&mut self) -> Option<Vec<u8>> {
        self.dialect.say()
    }

    fn expects_silence(&self) -> bool {
        self.progress.may_run_a_command()
    }

    fn ask_to_stop(&mut self) -> bool {
        self.progress.note_cut_off();
        self.dialect.ask_to_stop()
    }
}
