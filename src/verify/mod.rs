//! Running checks, and looking through a change for what checks cannot see.

mod guard;
pub mod secrets;
mod slots;
mod tail;
mod weakening;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use guard::guarded;
pub use slots::Slots;
pub use tail::{Tail, plain};
pub use weakening::{FileDiff, is_test_path, weakened_tests};

use crate::config::{Limits, Step};
use crate::error::{Error, Exit, Result};
use crate::process::{Cancel, End, Flow, Ledger, Spawn};
use crate::scope::Scope;
use crate::text;

/// How much of a check's output is kept.
const TAIL_BYTES: usize = 8 << 10;

/// What came of one check.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outcome {
    pub command: String,
    pub end: End,
    pub passed: bool,
    /// The end of its output, without terminal escapes or secrets.
    pub tail: String,
    pub took: Duration,
}

/// Runs checks in one project folder.
#[derive(Debug, Clone)]
pub struct Checker {
    dir: PathBuf,
    deadline: Duration,
    slots: Option<Slots>,
    ledger: Option<Ledger>,
    cancel: Cancel,
    env: Vec<(String, String)>,
}

impl Checker {
    pub fn new(project_dir: impl Into<PathBuf>, limits: &Limits) -> Self {
        let (dir, deadline) = (project_dir.into(), limits.verify_time.0);
        Self { dir, deadline, slots: None, ledger: None, cancel: Cancel::new(), env: Vec::new() }
    }

    pub fn slots(self, slots: Slots) -> Self {
        Self { slots: Some(slots), ..self }
    }

    pub fn ledger(self, ledger: Ledger) -> Self {
        Self { ledger: Some(ledger), ..self }
    }

    pub fn cancel(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Gives every command a further variable.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Runs `step`, and once more alone if it is killed for memory. The only error is an interruption.
    pub fn run(&self, step: &Step) -> Result<Outcome> {
        let outcome = self.attempt(step, false)?;
        if outcome.end.killed_for_memory() { self.run_alone(step) } else { Ok(outcome) }
    }

    /// Runs a command that must not be repeated, such as a script that changes files.
    pub fn run_once(&self, step: &Step) -> Result<Outcome> {
        self.attempt(step, false)
    }

    /// Runs `step` while no other check of the same [`Slots`] does.
    pub fn run_alone(&self, step: &Step) -> Result<Outcome> {
        self.attempt(step, true)
    }

    fn attempt(&self, step: &Step, alone: bool) -> Result<Outcome> {
        let mut tail = Tail::new(TAIL_BYTES);
        let (end, took) = match self.execute(step, alone, &mut tail) {
            Ok((End::Interrupted, _)) | Err(Error { exit: Exit::Interrupted, .. }) => {
                return Err(Error::interrupted());
            }
            Ok(ended) => ended,
            Err(error) => {
                tail.push(&format!("pmb: {error}"));
                (End::NotStarted, Duration::ZERO)
            }
        };
        if end == End::TimedOut {
            tail.push(&format!(
                "pmb: ended at the time limit of {}",
                text::duration(self.deadline)
            ));
        }
        Ok(Outcome {
            command: step.run.clone(),
            end,
            passed: end.success(),
            tail: tail.text(),
            took,
        })
    }

    fn execute(&self, step: &Step, alone: bool, tail: &mut Tail) -> Result<(End, Duration)> {
        if step.run.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
            return Err(Error::input("cannot-start", "the command is blank"));
        }
        let dir = step.dir.as_ref().map_or_else(|| self.dir.clone(), |dir| self.dir.join(dir));
        if !dir.is_dir() {
            let name = step.dir.as_deref().unwrap_or(".");
            return Err(Error::input(
                "cannot-start",
                format!("the folder `{name}` does not exist"),
            ));
        }
        let _slots =
            self.slots.as_ref().map(|slots| slots.take(alone, &self.cancel)).transpose()?;
        let spawn = Spawn::shell(script(&step.run)).inside(dir).merged().deadline(self.deadline);
        let mut spawn = self.env.iter().fold(spawn, |spawn, (name, value)| spawn.env(name, value));
        if let Some(ledger) = &self.ledger {
            spawn = spawn.tracked(ledger);
        }
        let began = Instant::now();
        let end = guarded(spawn, &self.dir).cancelled_by(&self.cancel).supervise(|line| {
            tail.push(line.text);
            Flow::Continue
        })?;
        Ok((end, began.elapsed()))
    }
}

/// Of several lines each must pass, as in a CI step; the shell alone would answer for the last one only.
fn script(command: &str) -> String {
    if command.trim().contains('\n') { format!("set -e; {command}") } else { command.to_owned() }
}

/// Whether a change to the paths `changed` calls for `step`.
pub fn applies(step: &Step, changed: &[String]) -> Result<bool> {
    let when = Scope::new(&step.when)?;
    Ok(when.is_empty() || changed.iter().any(|path| when.matches(path)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Span;

    fn run(step: Step) -> Outcome {
        let dir = tempfile::tempdir().unwrap();
        let checker = Checker::new(dir.path(), &Limits::default())
            .slots(Slots::new(dir.path().join("slots"), 2));
        checker.run(&step).unwrap()
    }

    #[test]
    fn only_a_command_that_ran_and_exited_0_passes() {
        assert!(run(Step::new("true")).passed);
        for (step, end) in [
            (Step::new("exit 2"), End::Exited(2)),
            (Step::new("false\ntrue"), End::Exited(1)),
            (Step::new("/no/such/program"), End::Exited(127)),
            (Step::new(" \n"), End::NotStarted),
            (Step::new("# later"), End::NotStarted),
            (Step::new("true\0"), End::NotStarted),
            (Step { dir: Some("gone".into()), ..Step::new("true") }, End::NotStarted),
        ] {
            let outcome = run(step);
            assert_eq!((outcome.passed, outcome.end), (false, end), "{outcome:?}");
        }
        let limits = Limits { verify_time: Span(Duration::from_millis(50)), ..Limits::default() };
        let outcome =
            Checker::new("/", &limits).run(&Step::new("trap 'exit 0' TERM; sleep 600")).unwrap();
        assert_eq!((outcome.passed, outcome.end), (false, End::TimedOut));
    }

    #[test]
    fn the_tail_is_the_clean_end_of_both_streams() {
        let secret = secrets::tests::github_token();
        let outcome = run(Step::new(format!(
            "seq 20000; printf '\\033[31mred\\033[0m\\n' >&2; echo {secret}"
        )));
        assert!(
            outcome.tail.ends_with("20000\nred\n[redacted]")
                && outcome.tail.len() <= TAIL_BYTES + 8
        );
    }

    #[test]
    fn a_check_killed_for_memory_runs_once_more() {
        assert!(run(Step::new("test -e tried || { touch tried; kill -9 $$; }")).passed);
        assert_eq!(run(Step::new("echo >> tries; grep -c '' tries; exit 137")).tail, "2");
    }

    #[test]
    fn a_cancelled_check_is_an_interruption() {
        let cancel = Cancel::new();
        cancel.cancel();
        let checker = Checker::new("/", &Limits::default()).cancel(cancel);
        assert_eq!(checker.run(&Step::new("true")), Err(Error::interrupted()));
    }

    #[test]
    fn a_gate_applies_when_its_paths_changed() {
        let step = Step { when: vec!["mobile/**".into()], ..Step::new("true") };
        assert_eq!(applies(&step, &["mobile/a.ts".into()]), Ok(true));
        assert_eq!(applies(&step, &["web/a.ts".into()]), Ok(false));
        assert_eq!(applies(&Step::new("true"), &[]), Ok(true));
    }
}
