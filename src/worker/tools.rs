//! The parts of a run, as the work on a milestone is handed them.

use super::agents::Agents;
use super::boards::Boards;
use super::brief::Briefs;
use super::checks::Checks;
use super::edits::Edits;
use super::probing::Probing;
use super::rehearsal::Rehearsed;
use super::reporter::Reporter;
use super::{Event, Listener, Options};
use crate::board::Id;
use crate::config::Config;
use crate::error::Result;
use crate::git::Repo;
use crate::project::Project;
use crate::proof::Prover;
use crate::runs::Retries;
use crate::ship::Base;
use crate::verify::{Phase, Progress};
use crate::workspace::{self, Home, Saved, Source, Workspaces};

/// It holds no state and does nothing itself.
#[derive(Clone, Copy)]
pub struct Tools<'a> {
    pub project: &'a Project,
    pub repo: &'a Repo,
    pub options: &'a Options,
    pub config: &'a Config,
    pub base: &'a Base<'a>,
    pub boards: Boards<'a>,
    pub reporter: &'a Reporter<'a>,
    pub agents: &'a Agents<'a>,
    pub briefs: &'a Briefs<'a>,
    pub edits: &'a Edits<'a>,
    pub rehearsed: &'a Rehearsed,
    pub lane: &'a Lane<'a>,
}

/// What each workstream of a run has to itself.
pub struct Lane<'a> {
    pub workstream: Id,
    pub prover: Prover<'a>,
    pub probing: Probing,
    pub source: Source,
    pub saved: Saved,
    pub retries: Retries,
}

impl<'a> Tools<'a> {
    pub fn checks(self) -> Checks<'a> {
        Checks { base: self.base, config: self.config, source: &self.lane.source }
    }
}

impl<'a> Lane<'a> {
    pub fn open(
        project: &Project,
        config: &Config,
        options: &Options,
        workstream: Id,
        listener: Listener<'a>,
    ) -> Result<Self> {
        let source = project.source()?;
        let home = options.home.clone().map_or_else(|| Home::of(&source), Ok)?;
        let relay = move |progress: Progress| match progress {
            Progress::Starting(_) => {}
            Progress::Notice(message) => listener(&Event::Notice { message }),
            Progress::Ran { item, phase, outcome } => listener(&Event::Check {
                id: item.unwrap_or(workstream),
                command: outcome.command.clone(),
                passed: outcome.passed,
                before: !matches!(phase, Phase::Setup | Phase::Check),
                phase,
                seconds: outcome.took.as_secs_f64(),
            }),
        };
        let workspaces = Workspaces::new(source.clone(), home, workstream, config, Box::new(relay));
        Ok(Self {
            workstream,
            prover: Prover::new(workspaces, workspace::Kind::Check),
            probing: Probing::default(),
            saved: Saved::of(&source),
            retries: project.runs()?.retries(),
            source,
        })
    }
}
