//! Closing a milestone out. pmb does this itself, uncached, where no agent has worked.

use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::json;

use super::agents::agent_for;
use super::attempt::Stuck;
use super::block::{block, keep_output_local, without_output};
use super::budget::Bill;
use super::catch_up::{catch_up, is_behind, open_again, refresh, reopened};
use super::lease::Lease;
use super::machine::Standing;
use super::review::{Acceptance, Case, Judgement, Reviewer};
use super::tools::Tools;
use super::unit::Unit;
use super::{Halt, earlier, found};
use crate::agent::Role;
use crate::board::{Evidence, Status};
use crate::error::{Error, Result};
use crate::git::{CommitId, SHIP_TRAILER, TreeId};
use crate::pm::{self, proposal::NewTask};
use crate::proof::{Check, CheckResult, Claim, Passes, Plan, Role as CheckRole, Start};
use crate::runs::Stage;
use crate::workspace::{Kind, Setup};
use crate::{markdown, ship, text};

/// What a milestone's closeouts have come to so far in this run.
#[derive(Default)]
pub struct Closing {
    /// The last cold run that passed: its code, its checks and their results.
    passed: Option<(TreeId, Vec<Check>, Passes)>,
    failures: u32,
    /// How often its ship has lost the race for the base.
    pub races: u32,
    reviews: u32,
    bill: Bill,
}

/// How a closeout's checks start. A cold build in each round would lose every race for a busy base.
pub fn start_after(races: u32) -> Start {
    if races < 3 { Start::Cold } else { Start::Warm }
}

pub struct Closeout<'c, 'a> {
    pub lease: &'c Lease<'a>,
    pub state: &'c mut Closing,
}

/// The checks that a milestone's code has passed on top of `base`.
pub struct Checked {
    pub base: CommitId,
    pub checks: Vec<Check>,
    passes: Passes,
}

impl Closeout<'_, '_> {
    /// One try at closing out. Afterwards the plan says what is next: a ship, more work, or a person.
    pub fn run(&mut self) -> Result<(), Halt> {
        let (lease, tools) = (self.lease, self.lease.tools);
        catch_up(lease)?;
        let plan = lease.plan()?;
        if plan.standing != Standing::Finished {
            return Ok(());
        }
        let Continue(checked) = self.check()? else { return Ok(()) };
        let (tip, unit) = (lease.tip(), lease.unit()?);
        if !unit.needs_closeout_review(tools.config) {
            return self.archive(tip, &plan.terms, &checked.passes, None);
        }
        match self.review(&unit, checked.base, tip)? {
            Judgement::Accepted(accepted) => {
                let asked =
                    unit.milestone.iter().flat_map(|it| found::new_to(it, &accepted.new_tasks));
                match Vec::from_iter(asked) {
                    tasks if tasks.is_empty() => {
                        self.archive(tip, &plan.terms, &checked.passes, Some(accepted))
                    }
                    tasks => {
                        let titles =
                            text::commas(tasks.iter().map(|it| markdown::escape(&it.title)));
                        self.add_tasks(
                            &unit,
                            &format!("The reviewer asks for more: {titles}"),
                            tasks,
                        )
                    }
                }
            }
            Judgement::Rework(reasons) => self.mend(&unit, &reasons.join("\n\n"), Vec::new()),
            Judgement::Withheld(reason) => {
                self.give_up(&unit, &Stuck::Blocked { reason, failed: true })
            }
            Judgement::Escalated(question) => self.give_up(&unit, &Stuck::Asks(vec![question])),
        }
    }

    /// Runs every check on the branch's tip. If that breaks off, the board says why.
    pub fn check(&mut self) -> Result<ControlFlow<(), Checked>, Halt> {
        let (lease, tools) = (self.lease, self.lease.tools);
        let (tip, unit) = (lease.tip(), lease.unit()?);
        let (base, code) = (tools.base.fork(tip)?, tools.lane.source.code(tip)?);
        tools.reporter.stage(unit.closer().id, Stage::Closing);
        let checks = tools.checks().for_closeout(&unit, base, tip)?;
        if let Some((same_code, same_checks, passes)) = &self.state.passed
            && (*same_code, same_checks) == (code, &checks)
        {
            return Ok(Continue(Checked { base, checks, passes: passes.clone() }));
        }
        let plan =
            Plan { commit: tip, base, checks: &checks, start: start_after(self.state.races) };
        let passes = match tools.lane.prover.check(plan)?.passes() {
            Ok(passes) => passes,
            Err(failures) => return self.mend_check(&unit, &failures[0]).map(Break),
        };
        let claim = Claim { base, commit: tip, checks: &checks };
        if let Some(question) = earlier::breaks_shipped_work(lease, &unit, claim)? {
            return self.give_up(&unit, &Stuck::Asks(vec![question])).map(Break);
        }
        earlier::confirm_red_runs(lease, &unit, claim, &passes)?;
        earlier::record_probes(lease)?;
        self.state.passed = Some((code, checks.clone(), passes.clone()));
        Ok(Continue(Checked { base, checks, passes }))
    }

    fn review(&mut self, unit: &Unit, base: CommitId, tip: CommitId) -> Result<Judgement, Halt> {
        let (lease, tools, closer) = (self.lease, self.lease.tools, unit.closer());
        let workspace = tools.lane.prover.workspaces.take(Kind::Agent, Some(closer.id))?;
        workspace.prepare(tip, tip, base, Setup::IfDue)?;
        self.state.reviews += 1;
        let case = Case {
            task: closer,
            board: lease.sight()?.tree,
            workspace: &workspace,
            start: base,
            commit: tip,
            attempt: self.state.reviews,
            about: json!({"closeout": true}),
        };
        let reviewer = Reviewer::of(tools);
        let mut judgement = reviewer.review(&case, &closer.criteria(), &mut self.state.bill)?;
        // One blind review is enough, even if the milestone has been reopened since.
        if let Judgement::Accepted(accepted) = &mut judgement
            && lease.with_branch(|branch| branch.commits_with(SHIP_TRAILER))?.is_empty()
        {
            accepted.findings.extend(reviewer.blind_review(&case, &mut self.state.bill)?);
        }
        Ok(judgement)
    }

    /// Closes it on its branch, unless a person has changed what was judged at `judged` on `terms`.
    fn archive(
        &self,
        judged: CommitId,
        terms: &str,
        passes: &Passes,
        acceptance: Option<Acceptance>,
    ) -> Result<(), Halt> {
        let (lease, tools, id) = (self.lease, self.lease.tools, self.lease.id);
        let (review, findings) =
            acceptance.map(|it| (Some(it.review), it.findings)).unwrap_or_default();
        loop {
            let pen = lease.pen();
            let exclusion = tools.edits.steering.exclude(id)?;
            if exclusion.is_none() || is_behind(lease)? {
                drop((exclusion, pen));
                refresh(lease)?;
                continue;
            }
            let (plan, unit, source) = (lease.plan()?, lease.unit()?, &tools.lane.source);
            if (plan.standing, &*plan.terms) != (Standing::Finished, terms)
                || source.code(lease.tip())? != source.code(judged)?
            {
                return Ok(());
            }
            let is_work = |task: &&crate::board::Item| {
                task.status == Status::Done && task.facts.closing.is_none()
            };
            let work = unit.tasks().iter().filter(is_work);
            let grades: Vec<_> = work.map(|task| task.evidence().map(|it| it.grade)).collect();
            let evidence = Evidence {
                summary: Some("pmb ran every task's checks and the gates again, on a clean checkout of the whole milestone.".into()),
                cost: self.state.bill.cost,
                ..tools.lane.prover.closeout_evidence(passes, review, &grades)
            };
            let closer = unit.closer();
            let tree = tools.boards.edited(lease.tip(), |editor| {
                found::add_notes(editor, id, &findings)?;
                // A Closeout that was done early has not seen the rest, so the evidence goes to the milestone itself.
                let holder = if closer.status == Status::Done { id } else { closer.id };
                pm::done(editor, holder, evidence).map(drop)
            })?;
            pen.commit(tree, None, &format!("chore(pm): close out {id}\n\n{SHIP_TRAILER}: {id}"))?;
            drop((exclusion, pen));
            found::record(tools.reporter, id, &findings);
            tools.reporter.stage(closer.id, Stage::Verified);
            return Ok(lease.publish()?);
        }
    }

    /// A task whose check has been broken by later work is not done. Any other failure needs a task of its own.
    fn mend_check(&mut self, unit: &Unit, failed: &CheckResult) -> Result<(), Halt> {
        let (lease, tools) = (self.lease, self.lease.tools);
        let (id, failure) = (lease.id, failed.outcome.describe());
        let reason = format!("with all of {id} together, on a clean checkout, {failure}");
        if tools.options.ship_only {
            let hint = format!("`pmb loop-worker {}` has it mended", id.workstream());
            return Err(Error::refused("check-failed", reason).hint(hint).into());
        }
        let owner = failed.check.item.filter(|_| failed.check.role == CheckRole::Own);
        let broken = owner.and_then(|id| unit.task(id).ok()).filter(|task| {
            task.status == Status::Done && !task.is_closeout() && task.facts.run.is_none()
        });
        let Some(task) = broken.filter(|_| self.may_mend(unit)) else {
            let command = &failed.outcome.command;
            let is_own = unit.items().any(|item| item.facts.verify.contains(command));
            return self.mend(
                unit,
                &reason,
                if is_own { vec![command.clone()] } else { Vec::new() },
            );
        };
        self.state.failures += 1;
        let reason = keep_output_local(tools, task.id, &reason)?;
        let message = format!("chore(pm): reopen {}", task.id);
        Ok(lease.write(&message, |tip| reopened(lease, tip, task.id, &reason))?)
    }

    fn may_mend(&self, unit: &Unit) -> bool {
        let Tools { config, options, .. } = self.lease.tools;
        self.state.failures < config.limits.reworks
            && !unit.is_scripted()
            && !options.ship_only
            && agent_for(config, &unit.item, Role::Implement).is_ok()
    }

    fn mend(&mut self, unit: &Unit, reason: &str, verify: Vec<String>) -> Result<(), Halt> {
        let found = markdown::quoted(&without_output(reason));
        let task = NewTask {
            title: "Mend what the closeout found".into(),
            objective: Some(format!(
                "The closeout of this milestone failed. Mend the cause.\n\n{found}"
            )),
            acceptance: vec!["What the closeout found no longer holds.".into()],
            verify,
            ..NewTask::default()
        };
        self.add_tasks(unit, reason, vec![task])
    }

    /// Within the limit on reworks; after that a person gets `reason`.
    fn add_tasks(&mut self, unit: &Unit, reason: &str, tasks: Vec<NewTask>) -> Result<(), Halt> {
        let (lease, tools) = (self.lease, self.lease.tools);
        if !self.may_mend(unit) || unit.milestone.is_none() {
            return self.give_up(unit, &Stuck::Blocked { reason: reason.to_owned(), failed: true });
        }
        self.state.failures += 1;
        Ok(lease.write(&format!("chore(pm): add a task to {}", lease.id), |tip| {
            let mut tree = open_again(lease, tip, "its closeout failed")?;
            for task in &tasks {
                let add = |editor: &mut pm::Editor| pm::add_task(editor, lease.id, task);
                let (with_task, id) = ship::edit_board(tools.project, tools.config, tree, add)?;
                keep_output_local(tools, id, reason)?;
                tree = with_task;
            }
            Ok(tree)
        })?)
    }

    fn give_up(&self, unit: &Unit, why: &Stuck) -> Result<(), Halt> {
        let lease = self.lease;
        let message = format!("chore(pm): reopen {}", lease.id);
        lease.write(&message, |tip| open_again(lease, tip, "its closeout failed"))?;
        block(lease, unit.closer().id, why)
    }
}
