//! Calling agents: who takes a turn, what it may cost, and what to do when the service says no.

use std::time::Duration;

use jiff::Timestamp;

use super::Event;
use super::session::{Session, locked};
use crate::agent::{Agent, Failure, Reply, Request, Role};
use crate::board::Item;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::process::Launcher;
use crate::runs::Entry;

/// What a run has spent so far.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spent {
    pub runs: u32,
    pub cost: Option<f64>,
    pub cost_unknown: bool,
    /// Whether a usage limit has handed the work to `fallback`.
    fallen_back: bool,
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
    pub resume: Option<&'t crate::agent::Session>,
}

/// What a task has cost, reviews included.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bill {
    pub cost: Option<f64>,
    pub time: Duration,
}

/// The agent that a task or its review is for.
pub fn agent_for(config: &Config, item: &Item, role: Role) -> Result<Agent> {
    match role {
        Role::Review => Agent::resolve(config, config.reviewer.as_deref(), None).or_else(|error| {
            if config.reviewer.is_none() && item.facts.agent.is_some() {
                agent_for(config, item, Role::Implement)
            } else {
                Err(error)
            }
        }),
        _ => Agent::resolve(config, item.facts.agent.as_deref(), item.facts.model.as_deref()),
    }
}

/// Such as `claude (opus)`.
pub fn name_of(agent: &Agent) -> String {
    agent.model().map_or_else(|| agent.name.clone(), |model| format!("{} ({model})", agent.name))
}

impl Session<'_> {
    /// Runs an agent, and gives its name and its reply. A failure that is not the task's fault is waited out, or is an error.
    pub fn call(&self, turn: &Turn, bill: &mut Bill) -> Result<(String, Reply)> {
        let mut pauses = (0..).map(|round| Duration::from_secs(30 << u32::min(round, 5)));
        loop {
            let fallback = self
                .config
                .fallback
                .as_deref()
                .filter(|_| turn.is_last || locked(&self.spent).fallen_back);
            let agent = fallback.map_or_else(
                || agent_for(&self.config, turn.item, turn.role),
                |name| Agent::resolve(&self.config, Some(name), None),
            )?;
            let reply = self.run_agent(&agent, turn, bill)?;
            let Some(failure) = reply.failure.clone().filter(|failure| !failure.spends_attempt())
            else {
                return Ok((name_of(&agent), reply));
            };
            let resume = "no attempt was spent; run the same command to resume";
            let pause = match failure {
                Failure::Interrupted => return Err(Error::interrupted()),
                Failure::Budget => return Err(self.over_budget()),
                Failure::Unusable(_) => return Err(agent.unusable(&failure)),
                Failure::Login => {
                    return Err(Error::person("agent-login", format!("{}: {failure}", agent.name))
                        .hint(format!("log it in; {resume}")));
                }
                _ if fallback.is_none()
                    && self.config.fallback.as_ref().is_some_and(|name| *name != agent.name) =>
                {
                    self.notice(format!("{}: {failure}, so the fallback takes over", agent.name));
                    locked(&self.spent).fallen_back = true;
                    continue;
                }
                Failure::NoCredit => {
                    return Err(Error::person(
                        "agent-credit",
                        format!("{}: {failure}", agent.name),
                    )
                    .hint(format!("top it up; {resume}")));
                }
                Failure::Unreachable(_) if !self.options.wait => {
                    return Err(Error::busy(
                        "agent-unreachable",
                        format!("{}: {failure}", agent.name),
                    )
                    .hint(format!("{resume}, or add --wait to keep trying")));
                }
                _ if !self.options.wait => {
                    return Err(Error::busy("usage-limit", format!("{}: {failure}", agent.name))
                        .hint(format!("{resume}, or add --wait to sleep until it resets")));
                }
                Failure::UsageLimit { resets_at: Some(time) } => {
                    Duration::try_from(time.duration_since(Timestamp::now()))
                        .ok()
                        .map(|left| left + Duration::from_secs(1))
                }
                _ => None,
            };
            let pause = pause.or_else(|| pauses.next()).unwrap_or_default();
            self.emit(Event::Waiting {
                why: format!(
                    "{}: {failure}; trying again in {}",
                    agent.name,
                    crate::text::duration(pause)
                ),
            });
            self.cancel.sleep(pause)?;
            locked(&self.spent).fallen_back = false;
        }
    }

    fn run_agent(&self, agent: &Agent, turn: &Turn, bill: &mut Bill) -> Result<Reply> {
        let budget = self.reserve()?;
        let (item, role, attempt) = (turn.item.id.to_string(), turn.role.to_string(), turn.attempt);
        let transcript = self.log.transcript(&item, &role, attempt);
        self.log.record(Entry::AttemptStarted {
            item: item.clone(),
            role: role.clone(),
            attempt,
            agent: agent.name.clone(),
            transcript: transcript.clone(),
        });
        self.project.announce(&self.config, &[turn.item.id]);
        self.emit(Event::Attempt {
            id: turn.item.id,
            title: turn.item.title.clone(),
            role: role.clone(),
            attempt,
            agent: name_of(agent),
        });
        let reply = agent.run(Request {
            role: turn.role,
            read_only: turn.read_only,
            brief: turn.brief,
            launcher: turn.launcher,
            task: &item,
            attempt,
            checks: turn.checks,
            budget: Some(budget),
            limits: &self.config.limits,
            transcript: &transcript,
            resume: turn.resume,
        })?;
        let failure = reply.failure.as_ref().map(Failure::to_string);
        self.log.record(Entry::AttemptEnded {
            item,
            role,
            attempt,
            usage: reply.usage,
            seconds: reply.took.as_secs_f64(),
            failure,
        });
        let add = |sum: Option<f64>| reply.usage.cost.map(|cost| cost + sum.unwrap_or(0.0)).or(sum);
        *bill = Bill { cost: add(bill.cost), time: bill.time + reply.took };
        let mut spent = locked(&self.spent);
        spent.cost = add(spent.cost);
        spent.cost_unknown |= reply.usage.cost.is_none();
        Ok(reply)
    }

    /// Counts one more agent run against the limits, and gives the dollars that are left.
    fn reserve(&self) -> Result<f64> {
        let (limits, mut spent) = (&self.config.limits, locked(&self.spent));
        let left = limits.run_cost - spent.cost.unwrap_or(0.0);
        self.unless_interrupted()?;
        if left <= 0.0 {
            return Err(self.over_budget());
        }
        if spent.runs >= limits.agent_runs {
            let message = format!(
                "this run has used its {} agent runs (`limits.agent_runs`)",
                limits.agent_runs
            );
            return Err(Error::busy("run-limit", message)
                .hint("no work is lost; run the same command to go on, or raise the limit"));
        }
        spent.runs += 1;
        Ok(left)
    }

    fn over_budget(&self) -> Error {
        let message =
            format!("this run has spent its ${} (`limits.run_cost`)", self.config.limits.run_cost);
        Error::busy("run-limit", message)
            .hint("no work is lost; run the same command to go on, or raise the limit")
    }
}
