//! Probing a change: making small changes to its code, to find the lines that no test notices.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::emptying::does_not_build;
use super::mutations::{self, Mutation};
use super::paths::is_prose;
use super::runners::runs_tests;
use super::split::{File, Kind, Split};
use super::{Check, Proof, Prover, Role};
use crate::board::Findings;
use crate::error::{Exit, Result};
use crate::markdown::splice;
use crate::process::{Cancel, End, Purpose};
use crate::syntax::Language;
use crate::text;
use crate::workspace::{self, Setup, Workspace};

/// More would only lengthen the evidence.
const MOST: usize = 24;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Probes {
    pub noticed: usize,
    pub unnoticed: Vec<Unnoticed>,
    /// Those for which there was no time.
    pub untried: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Unnoticed {
    /// From the project folder.
    pub file: String,
    pub line: usize,
    pub change: String,
}

impl Probes {
    /// As the evidence has them; nothing if there was nothing to probe.
    pub fn findings(&self) -> Findings {
        let tried = self.noticed + self.unnoticed.len();
        if tried + self.untried == 0 {
            return Findings::default();
        }
        let mut summary = format!("{} of {tried} noticed", self.noticed);
        if self.untried > 0 {
            summary += &format!("; {} not tried", self.untried);
        }
        let line = |it: &Unnoticed| format!("{}:{} ({})", it.file, it.line, it.change);
        Findings {
            probes: vec![summary],
            unnoticed: self.unnoticed.iter().map(line).collect(),
            ..Findings::default()
        }
    }
}

enum Probed {
    Noticed,
    Unnoticed,
    DoesNotBuild,
    OutOfTime,
}

impl Prover<'_> {
    /// Probes a proven change until `limits.probe_time` is up or `cancel` says so.
    pub fn probe(&self, proof: &Proof, cancel: &Cancel) -> Result<Probes> {
        let end = Instant::now() + self.workspaces.config.limits.probe_time.0;
        let all = proof.passes.checks();
        let checks: Vec<&Check> = all
            .iter()
            .filter(|check| check.role == Role::Own && runs_tests(&check.step.run))
            .collect();
        if checks.is_empty() || end <= Instant::now() {
            return Ok(Probes::default());
        }
        let split = Split::of(&self.workspaces, proof.base, proof.commit, &all)?;
        let planned = plan(&split);
        let mut probes = Probes { untried: planned.len(), ..Probes::default() };
        if planned.is_empty() || cancel.is_cancelled() {
            return Ok(probes);
        }
        let kind = if self.kind == workspace::Kind::Throwaway {
            self.kind
        } else {
            workspace::Kind::Probe
        };
        let mut workspace = self.workspaces.take(kind, checks[0].item)?;
        workspace.cancel = cancel.clone();
        let prober = Prober { workspace, proof, split: &split, checks, end };
        match prober.run_all(&planned, &mut probes) {
            Err(error) if error.exit != Exit::Interrupted => Err(error),
            _ => Ok(probes),
        }
    }
}

/// The mutations of each file, spread evenly if there are too many.
fn plan<'s>(split: &'s Split) -> Vec<(&'s File, Mutation)> {
    let is_source = |file: &&File| {
        let is_known = Language::of(&file.name).is_some();
        !file.is_deleted && (is_known || (file.kind == Kind::Code && !is_prose(&file.name)))
    };
    let mut all = Vec::new();
    for file in split.code().filter(is_source) {
        all.extend(
            mutations::of(&file.name, &file.old, &file.new)
                .into_iter()
                .map(|mutation| (file, mutation)),
        );
    }
    let step = all.len().div_ceil(MOST).max(1);
    all.into_iter().step_by(step).collect()
}

struct Prober<'p> {
    workspace: Workspace<'p>,
    proof: &'p Proof,
    split: &'p Split<'p>,
    checks: Vec<&'p Check>,
    end: Instant,
}

impl Prober<'_> {
    fn run_all(&self, planned: &[(&File, Mutation)], probes: &mut Probes) -> Result<()> {
        // This builds the code here, and shows that a failure is the probe's doing.
        if !matches!(self.run(None)?, Probed::Unnoticed) {
            return Ok(());
        }
        for (file, mutation) in planned {
            match self.run(Some((file, mutation)))? {
                Probed::OutOfTime => break,
                Probed::DoesNotBuild => {}
                Probed::Noticed => probes.noticed += 1,
                Probed::Unnoticed => probes.unnoticed.push(Unnoticed {
                    file: file.name.clone(),
                    line: mutation.line,
                    change: text::one_line(&mutation.what),
                }),
            }
            probes.untried -= 1;
        }
        probes
            .unnoticed
            .sort_by(|one, other| (&one.file, one.line).cmp(&(&other.file, other.line)));
        Ok(())
    }

    fn run(&self, probe: Option<(&File, &Mutation)>) -> Result<Probed> {
        let (repo, Proof { base, commit, passes, .. }) = (&self.split.source.repo, self.proof);
        let texts = probe.map(|(file, mutation)| {
            (file.path.clone(), splice(&file.new, [mutation.splice.clone()]))
        });
        let tree = repo.with_texts(repo.tree_id(*commit)?, texts.as_slice())?;
        if self.workspace.prepare(*commit, tree, *base, Setup::IfStale)?.is_some() {
            return Ok(Probed::DoesNotBuild);
        }
        let mut runner = self.workspace.runner()?;
        for check in &self.checks {
            let left = self.end.saturating_duration_since(Instant::now());
            // A changed comparison often makes a loop endless.
            let patience = if probe.is_some() {
                passes.took(check) * 3 + Duration::from_secs(10)
            } else {
                left
            };
            runner.deadline = left.min(patience);
            let outcome = runner.run_once(Purpose::Check, &check.step)?;
            if outcome.end == End::TimedOut && left <= patience {
                return Ok(Probed::OutOfTime);
            }
            if !outcome.passed {
                return Ok(if does_not_build(&outcome.tail) {
                    Probed::DoesNotBuild
                } else {
                    Probed::Noticed
                });
            }
        }
        Ok(Probed::Unnoticed)
    }
}
