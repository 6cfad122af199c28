//! Closing a milestone out and shipping it. pmb does this itself, uncached, where no agent has worked.

use std::time::Duration;

use serde_json::json;

use super::attempt::Stuck;

use super::crew::{Bill, agent_for};
use super::failures::without_output;
use super::integrate::add_notes;
use super::jobs::Parcel;
use super::review::{Acceptance, Case, Judgement};
use super::session::Session;
use super::subject::{subject, title_in_commit};
use super::unit::{Ended, Unit};
use crate::agent::Role;
use crate::board::{Evidence, Id, Status};
use crate::config::ShipMode;
use crate::error::{Error, Result};
use crate::git::{CommitId, SHIP_TRAILER, TreeId, Treeish};
use crate::pm::{self, proposal::NewTask};
use crate::proof::{Check, CheckResult, Claim, Passes, Plan, Role as CheckRole, Start};
use crate::ship::{self, Advanced};
use crate::workspace::{Kind, Setup};
use crate::{markdown, process, text};

/// How often a push may lose the race for the base.
pub const MOST_RACES: u32 = 200;

/// What a milestone's closeouts have come to so far in this run.
#[derive(Default)]
pub struct Closing {
    /// The last cold run that passed: its code, its checks and their results.
    passed: Option<(TreeId, Vec<Check>, Passes)>,
    failures: u32,
    races: u32,
    reviews: u32,
    bill: Bill,
}

/// How a closeout's checks start. A cold build in each round would lose every race for a busy base.
pub fn start_after(races: u32) -> Start {
    if races < 3 { Start::Cold } else { Start::Warm }
}

impl Session<'_> {
    /// Every done task's `verify`, the milestone's own, and the gates.
    pub fn closing_checks(
        &self,
        parcel: &Parcel,
        base: CommitId,
        tip: CommitId,
    ) -> Result<Vec<Check>> {
        let items = parcel
            .tasks()
            .iter()
            .filter(|task| task.status != Status::Dropped)
            .chain([&parcel.item]);
        let own = items.flat_map(|item| Check::own(item.id, &item.facts.verify));
        Ok(own.chain(self.gates(&self.shipping_config()?, parcel.item.id, base, tip)?).collect())
    }

    /// Makes a commit for the base as a person would, with hooks and signing. Gives a hook's words if it refuses.
    pub fn commit_with_hooks(
        &self,
        id: Id,
        parent: CommitId,
        tree: impl Into<Treeish>,
        message: &str,
    ) -> Result<Result<CommitId, String>> {
        let tree = self.repo.tree_id(tree)?;
        if !self.source().has_commit_hooks()? {
            return self.repo.commit_tree(tree, &[parent], message).map(Ok);
        }
        let workspace = self.prover.workspace(Some(id))?;
        if let Some(broken) = workspace.prepare(parent, tree, parent, Setup::IfDue)? {
            return Ok(Err(broken.describe()));
        }
        let hooked = workspace.run_commit_hooks(parent, tree, message)?;
        match hooked.refusal {
            Some(refusal) => Ok(Err(refusal.tail)),
            None => self.repo.commit_tree(hooked.tree, &[parent], &hooked.message).map(Ok),
        }
    }

    /// A short random pause, so that clones that race for the base fall out of step.
    pub fn back_off(&self, round: u32) -> Result<()> {
        let random = u64::from(process::token().bytes().map(u32::from).sum::<u32>());
        self.cancel.sleep(Duration::from_millis(random % 16 * u64::from(round.min(20)) * 4))
    }

    pub fn refused(&self, id: Id, words: &str) -> Error {
        let base = self.base.name();
        if self.base.mode == ShipMode::Local {
            let message =
                format!("{id} is finished, but your checkout of {base} cannot take it:\n{words}");
            return Error::person("checkout-in-the-way", message)
                .hint(format!("its work is kept on its branch; commit or move those files, then run `pmb ship {id}`"));
        }
        let hint = format!(
            "its work is kept, and the next run ships it first; if {base} is protected, run `pmb ship {id} --ship pr`"
        );
        Error::person("push-refused", format!("{id} is finished, but {base} refused it:\n{words}"))
            .hint(hint)
    }
}

impl Unit<'_> {
    /// One try at closing out and shipping. `None` means that the plan or the base has changed, and the loop goes round again.
    pub fn close_out(&self, closing: &mut Closing) -> Result<Option<Ended>> {
        let session = self.session;
        if !self.catch_up()? {
            return Ok(Some(Ended::Left));
        }
        if !self.is_finished()? {
            return Ok(None);
        }
        let (tip, parcel) = (self.tip(), self.parcel()?);
        let (base, closer, code) = (session.fork(tip)?, parcel.closer().id, session.code(tip)?);
        session.stage(closer, "closing");
        let checks = session.closing_checks(&parcel, base, tip)?;
        let passes = match &closing.passed {
            Some((same_code, same_checks, passes))
                if (*same_code, same_checks) == (code, &checks) =>
            {
                passes.clone()
            }
            _ => {
                let plan =
                    Plan { commit: tip, base, checks: &checks, start: start_after(closing.races) };
                match session.prover.check(plan)?.passes() {
                    Ok(passes) => passes,
                    Err(failures) => return self.mend_check(closing, &parcel, &failures[0]),
                }
            }
        };
        closing.passed = Some((code, checks.clone(), passes.clone()));
        let claim = Claim { base, commit: tip, checks: &checks };
        if let Some(question) = self.breaks_shipped_work(&parcel, claim)? {
            return self.give_up(&parcel, &Stuck::Asks(vec![question]));
        }
        self.confirm_red_runs(&parcel, claim, &passes)?;
        self.record_probes(session.probe_grace())?;
        let (tip, parcel) = (self.tip(), self.parcel()?);
        if parcel.item.status != Status::Done {
            let mut acceptance = None;
            if parcel.needs_closeout_review(&session.config) {
                match self.review_whole(closing, &parcel, base, tip)? {
                    Judgement::Accepted(accepted) => acceptance = Some(accepted),
                    Judgement::Rework(reasons) => {
                        return self.mend(closing, &parcel, &reasons.join("\n\n"), Vec::new());
                    }
                    Judgement::Withheld(reason) => {
                        return self.give_up(&parcel, &Stuck::Blocked { reason, failed: true });
                    }
                    Judgement::Escalated(question) => {
                        return self.give_up(&parcel, &Stuck::Asks(vec![question]));
                    }
                }
            }
            self.archive(closing, &parcel, &passes, acceptance)?;
        }
        session.stage(closer, "verified");
        if session.base.mode == ShipMode::Pr {
            self.offer().map(Some)
        } else {
            self.ship(closing, base, &checks)
        }
    }

    fn review_whole(
        &self,
        closing: &mut Closing,
        parcel: &Parcel,
        base: CommitId,
        tip: CommitId,
    ) -> Result<Judgement> {
        let (session, closer) = (self.session, parcel.closer());
        let workspace = session.prover.workspaces.take(Kind::Agent, Some(closer.id))?;
        workspace.prepare(tip, tip, base, Setup::IfDue)?;
        closing.reviews += 1;
        let case = Case {
            parcel,
            task: closer,
            workspace: &workspace,
            start: base,
            commit: tip,
            attempt: closing.reviews,
            about: json!({"closeout": true}),
        };
        let mut judgement = session.review(&case, &closer.criteria(), &mut closing.bill)?;
        // One blind review is enough, even if the milestone has been reopened since.
        if let Judgement::Accepted(accepted) = &mut judgement
            && self.branch().commits_with(SHIP_TRAILER)?.is_empty()
        {
            accepted.findings.extend(session.blind_review(&case, &mut closing.bill)?);
        }
        Ok(judgement)
    }

    fn archive(
        &self,
        closing: &Closing,
        parcel: &Parcel,
        passes: &Passes,
        acceptance: Option<Acceptance>,
    ) -> Result<()> {
        let (session, closer) = (self.session, parcel.closer());
        let work = parcel
            .tasks()
            .iter()
            .filter(|task| task.status == Status::Done && task.facts.closing.is_none());
        let grades: Vec<_> =
            work.map(|task| task.evidence().map(|evidence| evidence.grade)).collect();
        let (review, findings) = acceptance
            .map(|accepted| (Some(accepted.review), accepted.findings))
            .unwrap_or_default();
        let evidence = Evidence {
            summary: Some("pmb ran every task's checks and the gates again, on a clean checkout of the whole milestone.".into()),
            cost: closing.bill.cost,
            ..session.prover.closeout_evidence(passes, review, &grades)
        };
        let tree = session.edited(self.tip(), |editor| {
            add_notes(editor, self.id, &findings)?;
            // A Closeout that was done early has not seen the rest, so the evidence goes to the milestone itself.
            pm::done(
                editor,
                if closer.status == Status::Done { self.id } else { closer.id },
                evidence,
            )
            .map(drop)
        })?;
        self.commit(
            tree,
            None,
            &format!("chore(pm): close out {}\n\n{SHIP_TRAILER}: {}", self.id, self.id),
        )
    }

    fn ship(
        &self,
        closing: &mut Closing,
        base: CommitId,
        checks: &[Check],
    ) -> Result<Option<Ended>> {
        let (session, id, tip) = (self.session, self.id, self.tip());
        let parcel = self.parcel()?;
        let commit = session.commit_with_hooks(id, base, tip, &self.message(&parcel)?)?.map_err(|words| {
            Error::person("commit-refused", format!("{id} is finished, but its commit was refused:\n{words}"))
                .hint(format!("its work is kept; see `commit_template` and your hooks, then run `pmb ship {id}`"))
        })?;
        let advanced = session.saved.pinning(id, commit, || {
            self.check_final_commit(closing, base, commit, checks)?;
            self.branch().ship(base, commit)
        })?;
        match advanced {
            Advanced::Done => {
                session.follow()?;
                return session.shipped(id, commit).map(|()| Some(Ended::Shipped));
            }
            // Board edits made in the checkout during the run are in the way until they are committed.
            Advanced::Refused(_)
                if session.base.mode == ShipMode::Local
                    && session.base.checkout.commit_board_edits()? > 0 => {}
            Advanced::Refused(words) => return Err(session.refused(id, &words)),
            Advanced::Moved => session.back_off(closing.races)?,
        }
        closing.races += 1;
        if closing.races > MOST_RACES {
            return Err(Error::busy(
                "base-busy",
                format!("{} moved each time that {id} was about to ship", session.base.name()),
            )
            .hint("its work is kept; run the same command later"));
        }
        Ok(None)
    }

    /// A gate may read the board too, and a hook may have changed the code.
    fn check_final_commit(
        &self,
        closing: &Closing,
        base: CommitId,
        commit: CommitId,
        checks: &[Check],
    ) -> Result<()> {
        let (session, id) = (self.session, self.id);
        let (checks, start) = if session.code(commit)? != session.code(self.tip())? {
            (checks.to_vec(), start_after(closing.races))
        } else if closing.races == 0 {
            (session.gates(&session.shipping_config()?, id, base, commit)?, Start::Warm)
        } else {
            return Ok(());
        };
        let run = session.prover.check(Plan { commit, base, checks: &checks, start })?;
        let Some(failure) = run.failures().next() else { return Ok(()) };
        let message = format!(
            "{id} is finished, but on its final commit, with the archived board, {}",
            failure.outcome.describe()
        );
        Err(Error::person("commit-refused", message)
            .hint(format!("its work is kept; have that check leave .pm out, or fix your hooks, then run `pmb ship {id}`")))
    }

    fn message(&self, parcel: &Parcel) -> Result<String> {
        let done = parcel
            .milestone
            .iter()
            .flat_map(|milestone| &milestone.tasks)
            .filter(|task| task.status == Status::Done);
        let lines: String = done
            .map(|task| {
                format!(
                    "- {} {}{}\n",
                    task.id.name(),
                    title_in_commit(&self.session.config, &text::shorten(&task.title, 72)),
                    task.evidence()
                        .map(|evidence| format!(" ({})", evidence.grade))
                        .unwrap_or_default()
                )
            })
            .collect();
        let parts = [
            subject(&self.session.config, &parcel.item)?,
            lines,
            format!("{SHIP_TRAILER}: {}", self.id),
        ];
        Ok(parts
            .iter()
            .map(|part| part.trim_end())
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n"))
    }

    /// A task whose check has been broken by later work is not done. Any other failure needs a task of its own.
    fn mend_check(
        &self,
        closing: &mut Closing,
        parcel: &Parcel,
        failed: &CheckResult,
    ) -> Result<Option<Ended>> {
        let session = self.session;
        let reason = format!(
            "with all of {} together, on a clean checkout, {}",
            self.id,
            failed.outcome.describe()
        );
        if session.options.ship_only {
            return Err(Error::refused("check-failed", reason)
                .hint(format!("`pmb loop-worker {}` has it mended", self.id.workstream())));
        }
        let broken = failed
            .check
            .item
            .filter(|_| failed.check.role == CheckRole::Own)
            .and_then(|id| parcel.task(id).ok())
            .filter(|task| task.status == Status::Done && !task.is_closeout());
        match broken {
            Some(task) if task.facts.run.is_none() && self.may_mend(closing, parcel) => {
                closing.failures += 1;
                self.commit(
                    self.reopened(
                        self.tip(),
                        task.id,
                        &session.keep_output_local(task.id, &reason)?,
                    )?,
                    None,
                    &format!("chore(pm): reopen {}", task.id),
                )
                .map(|()| None)
            }
            _ => self.mend(
                closing,
                parcel,
                &reason,
                vec![failed.outcome.command.clone()]
                    .into_iter()
                    .filter(|command| {
                        parcel
                            .tasks()
                            .iter()
                            .chain([&parcel.item])
                            .any(|item| item.facts.verify.contains(command))
                    })
                    .collect(),
            ),
        }
    }

    fn may_mend(&self, closing: &Closing, parcel: &Parcel) -> bool {
        let session = self.session;
        closing.failures < session.config.limits.reworks
            && !parcel.is_scripted()
            && !session.options.ship_only
            && agent_for(&session.config, &parcel.item, Role::Implement).is_ok()
    }

    fn mend(
        &self,
        closing: &mut Closing,
        parcel: &Parcel,
        reason: &str,
        verify: Vec<String>,
    ) -> Result<Option<Ended>> {
        if !self.may_mend(closing, parcel) || parcel.milestone.is_none() {
            return self
                .give_up(parcel, &Stuck::Blocked { reason: reason.to_owned(), failed: true });
        }
        closing.failures += 1;
        let objective = format!(
            "The closeout of this milestone failed. Mend the cause.\n\n{}",
            markdown::quoted(&without_output(reason))
        );
        let task = NewTask {
            title: "Mend what the closeout found".into(),
            objective: Some(objective),
            acceptance: vec!["What the closeout found no longer holds.".into()],
            verify,
            ..NewTask::default()
        };
        let (session, open) = (self.session, self.open_again("its closeout failed")?);
        let (tree, added) = ship::edit_board(session.project, &session.config, open, |editor| {
            pm::add_task(editor, self.id, &task)
        })?;
        session.keep_output_local(added, reason)?;
        self.commit(tree, None, &format!("chore(pm): add a task to {}", self.id)).map(|()| None)
    }

    /// The branch's tree, with the milestone reopened if it is closed there.
    pub fn open_again(&self, reason: &str) -> Result<TreeId> {
        let tip = self.tip();
        if self.session.status_at(tip, self.id)? == Some(Status::Done) {
            self.reopened(tip, self.id, reason)
        } else {
            self.session.repo.tree_id(tip)
        }
    }

    fn give_up(&self, parcel: &Parcel, why: &Stuck) -> Result<Option<Ended>> {
        let (tree, closer) = (self.open_again("its closeout failed")?, parcel.closer().id);
        if tree != self.session.repo.tree_id(self.tip())? {
            self.commit(tree, None, &format!("chore(pm): reopen {}", self.id))?;
        }
        self.block(closer, why)?;
        if closer != self.id {
            return Ok(None);
        }
        self.session.need(
            closer,
            "is blocked, because its closeout failed",
            Some(format!("pmb pm unblock {closer}")),
        );
        Ok(Some(Ended::NeedsPerson))
    }
}
