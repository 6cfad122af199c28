//! Closing a milestone out and shipping it. pmb does this itself, uncached, where no agent has worked.

use std::time::Duration;

use serde_json::json;

use super::attempt::Stuck;
use super::checks::{Check, Failed, Memory};
use super::crew::{Bill, agent_for};
use super::failures::without_output;
use super::integrate::add_notes;
use super::jobs::Parcel;
use super::review::{Acceptance, Case, Judgement};
use super::session::Session;
use super::unit::{Ended, Unit};
use crate::agent::Role;
use crate::board::{Evidence, Grade, Id, Status};
use crate::config::ShipMode;
use crate::error::{Error, Result};
use crate::git::{self, Oid, SHIP_TRAILER};
use crate::pm::{self, proposal::NewTask};
use crate::ship::{self, Advanced};
use crate::{markdown, process, text};

/// How often a push may lose the race for the base.
pub const MOST_RACES: u32 = 200;

/// What a milestone's closeouts have come to so far in this run.
#[derive(Default)]
pub struct Closing {
    /// The code whose checks have run afresh.
    checked: Option<Oid>,
    failures: u32,
    races: u32,
    reviews: u32,
    bill: Bill,
}

impl Session<'_> {
    /// Every done task's `verify`, the milestone's own, and the gates.
    pub fn closing_checks(&self, parcel: &Parcel, base: Oid, tip: Oid) -> Result<Vec<Check>> {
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
        parent: Oid,
        tree: Oid,
        message: &str,
    ) -> Result<Result<Oid, String>> {
        if !self.repo.has_commit_hooks() {
            return self.repo.commit_tree(tree, &[parent], message).map(Ok);
        }
        let worktree = self.clean_rooms.take()?;
        self.prepare_or_stop(&worktree, id, parent, tree)?;
        let commit = ["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"]
            .map(String::from);
        let output = worktree
            .git()
            .input(message)
            .attempt(&[worktree.hook_settings(), commit.into()].concat())?;
        if output.end.success() {
            worktree.head().map(Ok)
        } else {
            Ok(Err(crate::verify::secrets::redact(&git::complaint(&output))))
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
        let base = session.repo.merge_base(session.base.tip()?, tip).unwrap_or(tip);
        let (closer, code) = (parcel.closer().id, session.code(tip)?);
        session.stage(closer, "closing");
        let checks = session.closing_checks(&parcel, base, tip)?;
        let memory = match (closing.checked.replace(code) == Some(code), closing.races) {
            (true, _) => Memory::Trusted,
            (_, 0) => Memory::Wiped,
            // A cold build in each round would lose every race for the base.
            _ => Memory::Ignored,
        };
        let failed = session.check(tip, &checks, memory)?;
        if let Some(failed) = failed.first() {
            return self.mend_check(closing, &parcel, failed);
        }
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
            self.archive(closing, &parcel, &checks, acceptance)?;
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
        base: Oid,
        tip: Oid,
    ) -> Result<Judgement> {
        let (session, closer) = (self.session, parcel.closer());
        let worktree = session.workshops.take()?;
        session.prepare_or_stop(&worktree, closer.id, tip, tip)?;
        closing.reviews += 1;
        let case = Case {
            parcel,
            task: closer,
            worktree: &worktree,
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
        checks: &[Check],
        acceptance: Option<Acceptance>,
    ) -> Result<()> {
        let (session, closer) = (self.session, parcel.closer());
        let mut passed: Vec<_> = Vec::new();
        for check in checks.iter().map(|check| check.passed(None)) {
            passed.extend((!passed.contains(&check)).then_some(check));
        }
        let grade = match (&acceptance, checks.iter().any(|check| !check.gate)) {
            (Some(_), _) => Grade::Reviewed,
            (None, true) => Grade::Verified,
            (None, false) => Grade::Attested,
        };
        let Acceptance { reviewer, criteria, findings } = acceptance.unwrap_or_default();
        let evidence = Evidence {
            checks: passed,
            summary: Some(
                "pmb ran every task's checks and the gates again, on a clean checkout of the whole milestone.".into(),
            ),
            reviewer: Some(reviewer).filter(|name| !name.is_empty()),
            criteria,
            cost: closing.bill.cost,
            ..Evidence::new(grade)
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

    fn ship(&self, closing: &mut Closing, base: Oid, checks: &[Check]) -> Result<Option<Ended>> {
        let (session, id, tip) = (self.session, self.id, self.tip());
        let parcel = self.parcel()?;
        let commit = session.commit_with_hooks(id, base, tip, &self.message(&parcel)?)?.map_err(|words| {
            Error::person("commit-refused", format!("{id} is finished, but its commit was refused:\n{words}"))
                .hint(format!("its work is kept; see `commit_template` and your hooks, then run `pmb ship {id}`"))
        })?;
        // A gate may read the board too, and a hook may have changed the code.
        let gates: Vec<Check> =
            checks.iter().filter(|check| check.gate && closing.races == 0).cloned().collect();
        let changed_by_hook = session.code(commit)? != session.code(tip)?;
        if let Some(failed) = session
            .check(commit, if changed_by_hook { checks } else { &gates }, Memory::Ignored)?
            .first()
        {
            let message = format!(
                "{id} is finished, but on its final commit, with the archived board, {}",
                failed.describe()
            );
            return Err(Error::person("commit-refused", message).hint(format!(
                "its work is kept; have that check leave .pm out, or mend your hooks, then run `pmb ship {id}`"
            )));
        }
        let advanced = self.branch().ship(base, commit)?;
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
                    self.session.title_in_commit(&text::shorten(&task.title, 72)),
                    task.evidence()
                        .map(|evidence| format!(" ({})", evidence.grade))
                        .unwrap_or_default()
                )
            })
            .collect();
        let parts =
            [self.session.subject(&parcel.item)?, lines, format!("{SHIP_TRAILER}: {}", self.id)];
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
        failed: &Failed,
    ) -> Result<Option<Ended>> {
        let session = self.session;
        let reason =
            format!("with all of {} together, on a clean checkout, {}", self.id, failed.describe());
        if session.options.ship_only {
            return Err(Error::refused("check-failed", reason)
                .hint(format!("`pmb loop-worker {}` has it mended", self.id.workstream())));
        }
        let broken = parcel
            .task(failed.id)
            .ok()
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
    pub fn open_again(&self, reason: &str) -> Result<Oid> {
        let tip = self.tip();
        if self.session.status_at(tip, self.id)? == Some(Status::Done) {
            self.reopened(tip, self.id, reason)
        } else {
            Ok(tip)
        }
    }

    fn give_up(&self, parcel: &Parcel, why: &Stuck) -> Result<Option<Ended>> {
        let (tree, closer) = (self.open_again("its closeout failed")?, parcel.closer().id);
        if tree != self.tip() {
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
