//! Asking the agent: once, and once more if its answer is faulty. Every answer is saved before it is read.

use std::fs;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;

use super::scratch;
use super::{Judged, Outcome, Session, Standing, answer, positions};
use crate::agent::{Agent, Failure, Reply, Request, Role, Usage};
use crate::error::{Error, IoContext, Result};
use crate::pm::proposal::{Proposal, label};
use crate::project::proposals::Saved;
use crate::{process, template, text};

/// The most characters of an answer that go back to the agent with the reasons.
const MAX_ECHO: usize = 128 << 10;

/// What happens on the way.
#[derive(Debug)]
pub enum Event<'a> {
    Asking {
        agent: &'a str,
        transcript: &'a std::path::Path,
    },
    SentBack {
        reasons: &'a [String],
    },
    /// The second run gave nothing better, so the first answer stands.
    KeptFirst {
        why: &'a str,
    },
}

/// What the agent's runs took.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Spent {
    pub agent: String,
    pub runs: u32,
    pub seconds: f64,
    #[serde(flatten)]
    pub usage: Usage,
    /// The files that hold what the agent said, word for word.
    pub answers: Vec<PathBuf>,
}

impl std::fmt::Display for Spent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let time = text::duration(
            std::time::Duration::try_from_secs_f64(self.seconds).unwrap_or_default(),
        );
        write!(f, "{}, {}, {time}, ", self.agent, text::count(self.runs as usize, "run"))?;
        match (self.usage.cost, self.usage.input_tokens.saturating_add(self.usage.output_tokens)) {
            (Some(cost), _) => write!(f, "${cost:.2}"),
            (None, 0) => write!(f, "cost not reported"),
            (None, tokens) => write!(f, "{tokens} tokens, cost not reported"),
        }
    }
}

/// An answer that could be read.
type Read = (Proposal, Vec<Judged>);

struct Dialogue<'a> {
    session: &'a Session<'a>,
    agent: Agent,
    launcher: process::Launcher,
    saved: Saved,
    spent: Spent,
}

impl Session<'_> {
    /// Has an agent propose. Without a name it is the configured one.
    pub fn ask(
        &self,
        agent: Option<&str>,
        model: Option<&str>,
        tell: &dyn Fn(Event),
    ) -> Result<Outcome> {
        let (agent, brief) = (Agent::resolve(&self.config, agent, model)?, self.brief()?);
        process::watch_interrupts();
        let saved = self.project.new_proposal()?;
        let spent = Spent { agent: agent.name.clone(), ..Spent::default() };
        scratch::in_copy(self.project, &self.config, |launcher| {
            self.converse(Dialogue { session: self, agent, launcher, saved, spent }, &brief, tell)
        })
    }

    fn converse(
        &self,
        mut dialogue: Dialogue,
        brief: &str,
        tell: &dyn Fn(Event),
    ) -> Result<Outcome> {
        tell(Event::Asking { agent: &dialogue.agent.name, transcript: &dialogue.transcript() });

        let message = dialogue.say(brief)?;
        let mut best = self.read(&message);
        let reasons = reasons(&best);
        if !reasons.is_empty() {
            // Saved now, since pmb may be killed during the second run.
            best.iter().try_for_each(|(proposal, items)| {
                self.save(&dialogue.saved, proposal, items.clone()).map(drop)
            })?;
            tell(Event::SentBack { reasons: &reasons });
            let values = json!({"brief": brief, "reasons": reasons, "answer": text::shorten(&message, MAX_ECHO)});
            let again = self
                .project
                .read(|board| template!("brainstorm-retry.md").render(board.tree(), &values))?;
            match dialogue.say(&again).map(|message| self.read(&message)) {
                Err(error) if best.is_err() || process::interrupted() => return Err(error),
                Ok(second) if worth(&second) >= worth(&best) => best = second,
                Ok(Ok(_)) => {
                    tell(Event::KeptFirst { why: "the second answer has fewer valid items" })
                }
                Err(error) | Ok(Err(error)) => tell(Event::KeptFirst { why: &error.message }),
            }
        }
        let (proposal, items) = best.map_err(|error| {
            dialogue.accounted(Error::refused(
                "bad-answer",
                format!("the agent gave no proposal: {}", error.message),
            ))
        })?;
        Ok(Outcome {
            spent: Some(dialogue.spent.clone()),
            ..self.save(&dialogue.saved, &proposal, items)?
        })
    }

    fn read(&self, message: &str) -> Result<Read> {
        let mut proposal = answer::read(message)?;
        // Only the user's words are the user's words.
        proposal.request.clone_from(&self.request);
        proposal.items.iter_mut().for_each(|item| item.request = None);
        let items = self.judge(&mut proposal)?;
        Ok((proposal, items))
    }
}

fn reasons(read: &Result<Read>) -> Vec<String> {
    let faults = |entry: &Judged| {
        let faults = entry.remarks.iter().filter(|remark| remark.goes_back);
        faults
            .map(|remark| format!("{}: {}", label(entry.position, &entry.item), remark.message))
            .collect::<Vec<_>>()
    };
    match read {
        Ok((_, items)) => items.iter().flat_map(faults).collect(),
        Err(error) => vec![error.message.clone()],
    }
}

fn worth(read: &Result<Read>) -> Option<usize> {
    read.as_ref().ok().map(|(_, items)| positions(items, Standing::Valid).len())
}

impl Dialogue<'_> {
    fn transcript(&self) -> PathBuf {
        self.saved.dir.join("transcript.log")
    }

    /// Runs the agent, and gives its final message.
    fn say(&mut self, brief: &str) -> Result<String> {
        let limits = &self.session.config.limits;
        let budget = limits.run_cost - self.spent.usage.cost.unwrap_or(0.0);
        if self.spent.runs > 0 && budget <= 0.0 {
            return Err(self.failed(&Failure::Budget));
        }
        let Reply { message, failure, usage, took, .. } = self.agent.run(Request {
            role: Role::Brainstorm,
            read_only: true,
            brief,
            launcher: &self.launcher,
            task: &self.saved.id,
            attempt: self.spent.runs + 1,
            checks: &[],
            budget: Some(budget),
            limits,
            transcript: &self.transcript(),
            resume: None,
        })?;
        self.spent.runs += 1;
        self.spent.seconds += took.as_secs_f64();
        self.spent.usage.add(usage);
        // A preset that fails has only its error for a message.
        if !message.is_empty() && failure.as_ref().is_none_or(|_| answer::read(&message).is_ok()) {
            let file = self.saved.dir.join(format!("answer-{}.md", self.spent.runs));
            fs::write(&file, format!("{message}\n")).or_cannot("write", &file)?;
            self.spent.answers.push(file);
        }
        failure.map_or(Ok(message), |failure| Err(self.failed(&failure)))
    }

    fn failed(&self, failure: &Failure) -> Error {
        self.accounted(match failure {
            Failure::Interrupted => Error::interrupted(),
            Failure::UsageLimit { .. } | Failure::RateLimit => Error::busy("usage-limit", failure),
            Failure::Unreachable(_) => Error::busy("agent-unreachable", failure),
            Failure::Unusable(_) => return self.agent.unusable(failure),
            Failure::Login => Error::person("agent-login", failure),
            Failure::NoCredit => Error::person("agent-credit", failure),
            _ => Error::refused("agent-failed", failure),
        })
    }

    /// Adds what was spent, and where to find what it bought.
    fn accounted(&self, error: Error) -> Error {
        let hint = match self.spent.answers.last() {
            Some(answer) => format!(
                "its answer is saved in {}; `pmb brainstorm --from FILE` takes it, mended if need be",
                answer.display()
            ),
            None => format!(
                "its output is in {}; run the same command again, or name another --agent",
                self.transcript().display()
            ),
        };
        Error { message: format!("{} ({})", error.message, self.spent), ..error }.hint(hint)
    }
}
