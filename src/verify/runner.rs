//! Running one command to its end.

use std::time::{Duration, Instant};

use super::{Outcome, Slots, Tail, plain, shell};
use crate::config::Step;
use crate::error::{Error, Exit, Result};
use crate::process::{End, Flow, Launcher, Purpose, Spawn};
use crate::text;

/// How much of a command's output is kept.
const TAIL_BYTES: usize = 8 << 10;

/// Runs commands in one project folder. Its only error is an interruption.
#[derive(Debug, Clone)]
pub struct Runner {
    pub launcher: Launcher,
    pub deadline: Duration,
    pub slots: Option<Slots>,
}

impl Runner {
    /// Runs `step`, and once more alone if others may have caused its failure: by taking the
    /// memory, or for a check also a port or a database.
    pub fn run(&self, purpose: Purpose, step: &Step) -> Result<Outcome> {
        let outcome = self.run_once(purpose, step)?;
        let may_have_collided = purpose == Purpose::Check && !outcome.passed && !outcome.ran_alone;
        if may_have_collided || outcome.end.killed_for_memory() {
            return self.run_alone(purpose, step);
        }
        Ok(outcome)
    }

    pub fn run_once(&self, purpose: Purpose, step: &Step) -> Result<Outcome> {
        self.run_step(purpose, step, false)
    }

    /// Runs `step` while no other check of the same [`Slots`] does.
    pub fn run_alone(&self, purpose: Purpose, step: &Step) -> Result<Outcome> {
        self.run_step(purpose, step, true)
    }

    /// Runs a program that is no shell command. `name` is what the outcome calls it.
    pub fn run_program(&self, purpose: Purpose, name: &str, program: Spawn) -> Result<Outcome> {
        self.supervise(name, self.launcher.launch(purpose, program), false)
    }

    fn run_step(&self, purpose: Purpose, step: &Step, alone: bool) -> Result<Outcome> {
        let cannot_start =
            |why: String| Ok(Outcome::failed(&step.run, End::NotStarted, format!("pmb: {why}")));
        if step.run.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
            return cannot_start("the command is blank".into());
        }
        let dir = step
            .dir
            .as_ref()
            .map_or_else(|| self.launcher.dir.clone(), |dir| self.launcher.dir.join(dir));
        if !dir.is_dir() {
            return cannot_start(format!(
                "the folder `{}` does not exist",
                step.dir.as_deref().unwrap_or(".")
            ));
        }
        let spawn = self.launcher.launch(purpose, Spawn::shell(shell::script(&step.run)));
        self.supervise(&step.run, spawn.inside(dir), alone)
    }

    fn supervise(&self, command: &str, spawn: Spawn, alone: bool) -> Result<Outcome> {
        let mut tail = Tail::new(TAIL_BYTES);
        let mut denials = spawn.denials();
        let run = || {
            let slot = self
                .slots
                .as_ref()
                .map(|slots| slots.take(alone, &self.launcher.cancel))
                .transpose()?;
            let began = Instant::now();
            let end = spawn.merged().deadline(self.deadline).supervise(|line| {
                tail.push(line.text);
                if let Some(denials) = &mut denials {
                    denials.hear(&plain(line.text));
                }
                Flow::Continue
            })?;
            Ok((end, began.elapsed(), slot.is_none_or(|slot| slot.has_been_alone())))
        };
        let (end, took, ran_alone) = match run() {
            Ok((End::Interrupted, ..)) | Err(Error { exit: Exit::Interrupted, .. }) => {
                return Err(Error::interrupted());
            }
            Ok(ended) => ended,
            Err(error) => {
                return Ok(Outcome::failed(command, End::NotStarted, format!("pmb: {error}")));
            }
        };
        if end == End::TimedOut {
            tail.push(&format!(
                "pmb: ended at the time limit of {}",
                text::duration(self.deadline)
            ));
        }
        let denial = denials.and_then(|denials| denials.found).filter(|_| !end.success());
        if let Some(denial) = &denial {
            tail.push(&format!("pmb: confinement {denial}"));
        }
        Ok(Outcome {
            command: command.into(),
            end,
            passed: end.success(),
            tail: tail.text(),
            denial,
            took,
            ran_alone,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::Environment;
    use crate::verify::secrets;

    fn runner(dir: &std::path::Path) -> Runner {
        Runner {
            launcher: Launcher::new(dir, Environment::default()),
            deadline: Duration::from_secs(600),
            slots: Some(Slots::new(dir.join("slots"), 2)),
        }
    }

    fn run(step: Step) -> Outcome {
        runner(tempfile::tempdir().unwrap().path()).run(Purpose::Check, &step).unwrap()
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
        let dir = tempfile::tempdir().unwrap();
        let hasty = Runner { deadline: Duration::from_millis(50), ..runner(dir.path()) };
        let outcome =
            hasty.run(Purpose::Check, &Step::new("trap 'exit 0' TERM; sleep 600")).unwrap();
        assert_eq!((outcome.passed, outcome.end), (false, End::TimedOut));
    }

    #[test]
    fn a_pipe_into_a_pager_hides_no_failure() {
        for (command, code, tail) in [
            ("sh -c 'echo a; echo b; exit 3' 2>&1 | tail -1", 3, "b"),
            ("sh -c 'seq 100000; exit 4' | head -1", 4, "1"),
            ("seq 100000 | head -1", 0, "1"),
            ("false | tee log | cat > copy && echo hidden", 1, ""),
            ("true\nfalse | cat\necho hidden", 1, ""),
            ("echo a | cat > copy; cat copy", 0, "a"),
            ("false | cat || echo handled", 0, "handled"),
            ("mkdir d; cd d && true 2>&1 | cat && test ! -d d", 0, ""),
            ("sh -c 'echo ok; exit 1' | tee log | grep -q ok", 0, ""),
            ("test \"$(yes | head -1)\" = y", 0, ""),
            ("! false | cat", 1, ""),
            ("false 2>&1 | tail -3 && true 2>&1 | tail -3", 1, ""),
            ("true 2>&1 | tail -3 && false 2>&1 | tail -3", 1, ""),
            ("false 2>&1 | tail && echo x 2>&1 | grep -q x", 1, ""),
            ("(false | tail) | tail", 1, ""),
            ("if false |\n cat; then echo hidden; fi", 0, ""),
            ("yes | head -1", 0, "y"),
        ] {
            let outcome = run(Step::new(command));
            assert_eq!((outcome.end, &*outcome.tail), (End::Exited(code), tail), "{command}");
        }
    }

    #[test]
    fn the_tail_is_the_clean_end_of_both_streams() {
        let secret = secrets::tests::github_token();
        let outcome = run(Step::new(format!(
            "seq 20000; printf '\\033[31mred\\033[0m\\n' >&2; echo {secret}"
        )));
        assert!(outcome.tail.ends_with("20000\nred\n[redacted]"));
        assert!(outcome.tail.len() <= TAIL_BYTES + 8);
    }

    #[test]
    fn a_check_killed_for_memory_runs_once_more() {
        assert!(run(Step::new("test -e tried || { touch tried; kill -9 $$; }")).passed);
        assert_eq!(run(Step::new("echo >> tries; grep -c '' tries; exit 137")).tail, "2");
        assert_eq!(run(Step::new("echo >> tries; grep -c '' tries; exit 1")).tail, "1");
    }

    #[test]
    fn a_check_that_failed_beside_another_runs_once_more_alone() {
        let dir = tempfile::tempdir().unwrap();
        let runner = runner(dir.path());
        let wait_for = |file: &str| format!("until [ -e {file} ]; do sleep 0.01; done");
        let other = Step::new(format!("touch busy; {}; rm busy", wait_for("collided")));
        let victim = Step::new(format!(
            "[ -e collided ] && exit; {}; touch collided; false",
            wait_for("busy")
        ));
        std::thread::scope(|threads| {
            threads.spawn(|| runner.run(Purpose::Check, &other));
            let outcome = runner.run(Purpose::Check, &victim).unwrap();
            assert_eq!((outcome.passed, outcome.ran_alone), (true, true));
        });
    }

    #[test]
    fn a_cancelled_check_is_an_interruption() {
        let dir = tempfile::tempdir().unwrap();
        let runner = runner(dir.path());
        runner.launcher.cancel.cancel();
        assert_eq!(runner.run(Purpose::Check, &Step::new("true")), Err(Error::interrupted()));
    }
}
