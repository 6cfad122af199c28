//! Calling agents: who takes a turn, and what to do when the service says no.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;

use super::Event;
use super::budget::{Bill, Share};
use super::reporter::Reporter;
use crate::agent::{Agent, Failure, Reply, Request, Role, Session};
use crate::board::Item;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::process::Launcher;
use crate::runs::{Entry, Verdict};
use crate::text;

const RESUME: &str = "no attempt was spent; run the same command to resume";

pub struct Agents<'a> {
    config: &'a Config,
    reporter: &'a Reporter<'a>,
    /// Whether to sleep through a usage limit.
    waits: bool,
    /// Whether a usage limit has handed the work to `fallback`.
    has_fallen_back: AtomicBool,
}

/// One turn of an agent.
pub struct Turn<'t> {
    pub item: &'t Item,
    pub role: Role,
    pub read_only: bool,
    pub attempt: u32,
    /// `fallback` takes a task's last attempt.
    pub is_last: bool,
    pub brief: &'t str,
    pub launcher: &'t Launcher,
    pub checks: &'t [String],
    /// The conversation that it goes on from, and the agent that had it.
    pub resume: Option<&'t (String, Session)>,
}

/// The agent that a task or its review is for.
pub fn agent_for(config: &Config, item: &Item, role: Role) -> Result<Agent> {
    let own = || Agent::resolve(config, item.facts.agent.as_deref(), item.facts.model.as_deref());
    if role != Role::Review {
        return own();
    }
    match Agent::resolve(config, config.reviewer.as_deref(), None) {
        Err(_) if config.reviewer.is_none() && item.facts.agent.is_some() => own(),
        reviewer => reviewer,
    }
}

/// Such as `claude (opus)`.
pub fn name_of(agent: &Agent) -> String {
    agent.model().map_or_else(|| agent.name.clone(), |model| format!("{} ({model})", agent.name))
}

impl<'a> Agents<'a> {
    pub fn new(config: &'a Config, reporter: &'a Reporter<'a>, waits: bool) -> Self {
        Self { config, reporter, waits, has_fallen_back: AtomicBool::new(false) }
    }

    /// Runs an agent, and returns its name and its reply. A failure that is not the task's fault is waited out, or is an error.
    pub fn call(&self, turn: &Turn, bill: &mut Bill) -> Result<(String, Reply)> {
        let (mut pauses, mut share) = (0, Share::Even);
        loop {
            let is_for_fallback = turn.is_last || self.has_fallen_back.load(Ordering::SeqCst);
            let fallback = self.config.fallback.as_deref().filter(|_| is_for_fallback);
            let agent = match fallback {
                Some(name) => Agent::resolve(self.config, Some(name), None)?,
                None => agent_for(self.config, turn.item, turn.role)?,
            };
            let reply = self.run(&agent, turn, share, bill)?;
            let Some(failure) = reply.failure.clone().filter(|it| !it.spends_attempt()) else {
                return Ok((name_of(&agent), reply));
            };
            self.reporter.judged(turn.item.id, turn.role, Verdict::Stopped);
            // It has used up its share, and goes on from its files with what the others leave.
            if failure == Failure::Budget
                && share == Share::Even
                && self.reporter.budget.is_shared()
            {
                share = Share::All;
                continue;
            }
            let can_fall_back = fallback.is_none()
                && self.config.fallback.as_ref().is_some_and(|name| *name != agent.name);
            let trouble = format!("{}: {failure}", agent.name);
            if let Some(error) = self.error_for(&agent, &failure, can_fall_back) {
                return Err(error);
            }
            if can_fall_back {
                self.reporter.notice(format!("{trouble}, so the fallback takes over"));
                self.has_fallen_back.store(true, Ordering::SeqCst);
                continue;
            }
            let pause = pause_after(&failure, pauses, Timestamp::now());
            pauses += 1;
            let why = format!("{trouble}; trying again in {}", text::duration(pause));
            self.reporter.emit(Event::Waiting { why });
            turn.launcher.cancel.sleep(pause)?;
            self.has_fallen_back.store(false, Ordering::SeqCst);
        }
    }

    /// `None` if the fallback or some waiting can get over it.
    fn error_for(&self, agent: &Agent, failure: &Failure, can_fall_back: bool) -> Option<Error> {
        let trouble = format!("{}: {failure}", agent.name);
        Some(match failure {
            Failure::Interrupted => Error::interrupted(),
            Failure::Budget => self.reporter.budget.exhausted(),
            Failure::Login => {
                Error::person("agent-login", trouble).hint(format!("log it in; {RESUME}"))
            }
            Failure::Unusable(_) => agent.unusable(failure),
            _ if can_fall_back => return None,
            Failure::NoCredit => {
                Error::person("agent-credit", trouble).hint(format!("top it up; {RESUME}"))
            }
            _ if self.waits => return None,
            Failure::Unreachable(_) => Error::busy("agent-unreachable", trouble)
                .hint(format!("{RESUME}, or add --wait to keep trying")),
            _ => Error::busy("usage-limit", trouble)
                .hint(format!("{RESUME}, or add --wait to sleep until it resets")),
        })
    }

    fn run(&self, agent: &Agent, turn: &Turn, share: Share, bill: &mut Bill) -> Result<Reply> {
        let (reporter, id, attempt) = (self.reporter, turn.item.id, turn.attempt);
        let log = reporter.logs.of(id).filter(|_| !turn.launcher.cancel.is_cancelled());
        let log = log.ok_or_else(Error::interrupted)?;
        let reservation = loop {
            match reporter.budget.reserve(share)? {
                Some(reservation) => break reservation,
                None => turn.launcher.cancel.sleep(Duration::from_millis(100))?,
            }
        };
        let (item, role) = (id.to_string(), turn.role.to_string());
        let transcript = log.transcript(&item, &role, attempt);
        let started = Entry::AttemptStarted {
            item: item.clone(),
            role: role.clone(),
            attempt,
            agent: agent.name.clone(),
            model: agent.model().map(String::from),
            transcript: transcript.clone(),
        };
        reporter.record(id, started);
        let (title, name) = (turn.item.title.clone(), name_of(agent));
        let resume = turn.resume.filter(|(owner, _)| *owner == name).map(|(_, session)| session);
        reporter.emit(Event::Attempt { id, title, role: role.clone(), attempt, agent: name });
        let reply = agent.run(Request {
            role: turn.role,
            read_only: turn.read_only,
            brief: turn.brief,
            launcher: turn.launcher,
            task: &item,
            attempt,
            checks: turn.checks,
            budget: Some(reservation.dollars),
            limits: &self.config.limits,
            transcript: &transcript,
            resume,
        })?;
        let failure = reply.failure.as_ref().map(Failure::to_string);
        let (usage, seconds) = (reply.usage, reply.took.as_secs_f64());
        log.record(Entry::AttemptEnded { item, role, attempt, usage, seconds, failure });
        bill.add(&reply);
        reservation.settle(usage.cost);
        Ok(reply)
    }
}

/// Until the limit resets, if that is known; else twice as long each time, up to sixteen minutes.
fn pause_after(failure: &Failure, earlier_pauses: u32, now: Timestamp) -> Duration {
    if let Failure::UsageLimit { resets_at: Some(time) } = failure
        && let Ok(left) = Duration::try_from(time.duration_since(now))
    {
        return left + Duration::from_secs(1);
    }
    Duration::from_secs(30 << earlier_pauses.min(5))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_lasts_until_the_reset_or_doubles() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let limit = Failure::UsageLimit { resets_at: Some(at(100)) };
        assert_eq!(pause_after(&limit, 3, at(40)).as_secs(), 61);
        assert_eq!(pause_after(&limit, 0, at(200)).as_secs(), 30);
        let pauses = [0, 1, 5, 9].map(|n| pause_after(&Failure::RateLimit, n, at(0)).as_secs());
        assert_eq!(pauses, [30, 60, 960, 960]);
    }
}
