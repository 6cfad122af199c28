//! Running the repository's commands, and keeping secrets out of what they print.

pub mod guard;
mod runner;
pub mod secrets;
pub mod shell;
mod slots;
mod tail;

use std::time::Duration;

use serde::Serialize;

pub use runner::Runner;
pub use slots::Slots;
pub use tail::{Tail, plain};

use crate::board::Id;
use crate::config::Step;
use crate::error::Result;
use crate::process::End;
use crate::process::confine::Denial;
use crate::scope::Scope;
use crate::{markdown, text};

/// What came of one command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outcome {
    pub command: String,
    pub end: End,
    pub passed: bool,
    /// The end of its output, without terminal escapes or secrets.
    pub tail: String,
    /// What confinement kept it from, if it failed. The last line of `tail` explains it.
    pub denial: Option<Denial>,
    pub took: Duration,
    /// Whether no other check of the repository ran meanwhile.
    pub ran_alone: bool,
}

impl Outcome {
    pub fn failed(command: &str, end: End, tail: String) -> Self {
        Self {
            command: command.into(),
            end,
            passed: false,
            tail,
            denial: None,
            took: Duration::ZERO,
            ran_alone: true,
        }
    }

    /// A failure as Markdown whose first line can stand alone.
    pub fn describe(&self) -> String {
        let mut first =
            format!("{} failed ({})", markdown::code(&text::one_line(&self.command)), self.end);
        let mut tail = self.tail.as_str();
        if let Some(denial) = &self.denial {
            first += &secrets::redact(&format!(": confinement {denial}"));
            tail = tail.rsplit_once('\n').map_or("", |(output, _)| output);
        }
        if tail.trim().is_empty() {
            first
        } else {
            format!("{first}\n\n{}", markdown::fenced(tail))
        }
    }
}

/// Why a command ran.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Setup,
    /// On the change, where it must pass.
    Check,
    /// With the change's tests and without its code.
    WithoutCode,
    /// On the code that the change started from.
    Base,
    /// With the bodies of the change's new functions emptied.
    Emptied,
    /// With the change's code and the earlier tests.
    OldTests,
}

/// What a caller hears while commands run.
#[derive(Debug)]
pub enum Progress<'a> {
    Starting(&'a str),
    Ran { item: Option<Id>, phase: Phase, outcome: &'a Outcome },
    Notice(String),
}

pub type Listener<'a> = Box<dyn Fn(Progress) + Send + Sync + 'a>;

/// Whether a change to the paths `changed` calls for `step`.
pub fn applies(step: &Step, changed: &[String]) -> Result<bool> {
    let when = Scope::new(&step.when)?;
    Ok(when.is_empty() || changed.iter().any(|path| when.matches(path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gate_applies_when_its_paths_changed() {
        let step = Step { when: vec!["mobile/**".into()], ..Step::new("true") };
        assert_eq!(applies(&step, &["mobile/a.ts".into()]), Ok(true));
        assert_eq!(applies(&step, &["web/a.ts".into()]), Ok(false));
        assert_eq!(applies(&Step::new("true"), &[]), Ok(true));
    }
}
