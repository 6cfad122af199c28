//! Writing a task's result: proven work onto the branch, and a block onto the base.

use std::time::Duration;

use super::Event;
use super::attempt::Stuck;
use super::judge::Accepted;
use super::session::{locked, shipped_task};
use super::subject::subject;
use super::unit::Unit;
use crate::agent::Finding;
use crate::board::{Id, Item, Status, UNFINISHED, heading};
use crate::config::ShipMode;
use crate::error::Result;
use crate::git::{CommitId, MergedTree, TASK_TRAILER, TreeId};
use crate::pm::proposal::NewTask;
use crate::pm::{self, Editor};
use crate::proof::{Plan, Start};
use crate::ship::Advanced;
use crate::{markdown, template, text};

/// How stale the view of the base may get while tasks run.
const FETCH_EVERY: Duration = Duration::from_secs(30);
/// The most notes, and the most new tasks, that one report can add.
const MOST_ADDED: usize = 10;
/// The mark on a task that an agent asked for.
const FOUND_BY: &str = "found-by";

impl Unit<'_> {
    /// One commit holds the code, the move to `done/` and the evidence. Work that no longer fits the branch goes back to its agent.
    pub fn integrate(&self, id: Id, work: &Accepted) -> Result<()> {
        let session = self.session;
        session.stage(id, "integrating");
        if locked(&self.last_fetch).elapsed() > FETCH_EVERY && session.base.fetch().is_ok() {
            self.bring_in_base()?;
        }
        let (tip, parcel) = (self.tip(), self.parcel()?);
        let Some(task) = parcel.task(id).ok().filter(|task| task.status == Status::Todo) else {
            session.notice(format!(
                "{id} was taken out of the queue meanwhile; its work is kept in {}",
                session.saved.keep(id, work.proof.commit())?
            ));
            session.stage(id, "set aside");
            return Ok(());
        };
        if task.contract() != work.contract {
            return self.send_back(
                id,
                vec!["The task's criteria, checks or scope were changed while you worked. Read it again.".into()],
                0,
            );
        }
        let Some(tree) = self.on_top_of(task, tip, work)? else { return Ok(()) };
        let tree = session.edited(tree, |editor| {
            if let Some(deliverable) = &work.deliverable {
                editor.draft.log(id, heading::DELIVERABLE, &markdown::contained(deliverable))?;
            }
            pm::done_in_place(editor, id, work.evidence.clone())?;
            add_found_work(editor, task, work)
        })?;
        self.commit(
            tree,
            None,
            &format!("{}\n\n{TASK_TRAILER}: {id}", subject(&session.config, task)?),
        )?;
        session.repo.delete_ref(&session.saved.unfinished(id))?;
        session.forget_failure(id)?;
        locked(&self.histories).remove(&id);
        locked(&session.tally).verified.push(shipped_task(self.parcel()?.task(id)?));
        session.probing.add(id, &work.proof);
        session.stage(id, "verified");
        session.emit(Event::Verified { id, grade: work.evidence.grade });
        self.update_draft()
    }

    /// The branch's tree with the work in it, checked again if the branch's code has moved.
    fn on_top_of(&self, task: &Item, tip: CommitId, work: &Accepted) -> Result<Option<TreeId>> {
        let (session, board) = (self.session, [self.session.project.board_path()]);
        if session.code(tip)? == session.code(work.proof.base())? {
            return session.repo.with_paths_from(work.proof.commit(), tip, &board).map(Some);
        }
        let merged = if work.proof.commit() == work.proof.base() {
            MergedTree { tree: session.repo.tree_id(tip)?, conflicts: Vec::new() }
        } else {
            session.repo.reapplied(work.proof.commit(), tip)?
        };
        if !merged.conflicts.is_empty() {
            let files = text::commas(
                merged
                    .conflicts
                    .iter()
                    .map(|file| markdown::code(&session.source().relative(file))),
            );
            let repeated = locked(&self.histories)
                .get_mut(&task.id)
                .is_some_and(|history| std::mem::replace(&mut history.conflicted, true));
            let advice = format!(
                "Its work conflicts with other changes again, in {files}. Split it differently: give the tasks scopes that share no file, or an `integration` task for those that they share."
            );
            let rework = format!(
                "Your work conflicts with changes made meanwhile, in {files}. Those files now hold conflict markers; resolve them."
            );
            return if repeated {
                self.send_back(task.id, vec![advice], u32::MAX)
            } else {
                self.send_back(task.id, vec![rework], 1)
            }
            .map(|()| None);
        }
        let tree = session.repo.with_paths_from(merged.tree, tip, &board)?;
        let together =
            session.repo.private_commit(tree, &[tip], "Work together with the branch")?;
        let checks = session.checks_for(task, tip, together)?;
        let plan = Plan { commit: together, base: tip, checks: &checks, start: Start::Remembered };
        let run = session.saved.pinning(task.id, together, || session.prover.check(plan))?;
        let Err(failures) = run.passes() else { return Ok(Some(tree)) };
        let reasons = failures.iter().map(|failure| {
            format!(
                "It passes alone, but together with what was done meanwhile {}",
                failure.outcome.describe()
            )
        });
        self.send_back(task.id, reasons.collect(), 1).map(|()| None)
    }

    /// The task is still ready, so it starts again, from its work and with this feedback.
    fn send_back(&self, id: Id, reasons: Vec<String>, failures: u32) -> Result<()> {
        let mut histories = locked(&self.histories);
        let history = histories.entry(id).or_default();
        history.failures = history.failures.saturating_add(failures);
        history.feedback.clone_from(&reasons);
        let attempt = history.attempts;
        drop(histories);
        self.session.emit(Event::Rejected { id, attempt, reasons });
        Ok(())
    }

    /// A block is written on the base alone, where a person sees and answers it, and is merged from there.
    /// Where the base cannot be written, it rides on the branch.
    pub fn block(&self, id: Id, why: &Stuck) -> Result<()> {
        let session = self.session;
        let written = match why {
            Stuck::Blocked { reason, .. } => session.keep_output_local(id, reason)?,
            Stuck::Asks(questions) => template!("question.md").render(
                &session.project.tree_at(self.tip())?,
                serde_json::json!({ "questions": questions }),
            )?,
        };
        let on_branch = session.with_board(self.tip(), |board| board.item(id))?;
        let edit = |editor: &mut Editor| {
            match editor.board().status(id)? {
                None => editor.adopt(&on_branch)?,
                Some(Status::Dropped) => return Ok(()),
                Some(Status::Done) => drop(pm::reopen(editor, id, "it has to be done again")?),
                _ => {}
            }
            if matches!(why, Stuck::Asks(_)) {
                pm::ask(editor, id, &written)
            } else {
                pm::block(editor, id, &written)
            }
            .map(drop)
        };
        let message = format!("chore(pm): block {id}");
        let on_base =
            session.base.mode != ShipMode::Pr && self.write_on_base(id, &message, &edit)?;
        if on_base {
            session.follow()?;
            if id == self.id { self.merge_base() } else { self.bring_in_base() }?;
        } else {
            self.commit(session.edited(self.tip(), edit)?, None, &message)?;
        }
        locked(&self.histories).remove(&id);
        session.stage(id, "blocked");
        session.emit(Event::Blocked {
            id,
            reason: markdown::paragraphs(&written).into_iter().next().unwrap_or_default(),
        });
        self.update_draft()
    }

    fn write_on_base(
        &self,
        id: Id,
        message: &str,
        edit: &dyn Fn(&mut Editor) -> Result<()>,
    ) -> Result<bool> {
        let session = self.session;
        let mut complaint = format!("{} keeps moving", session.base.name());
        for round in 0..super::closeout::MOST_RACES {
            let Ok(from) = session.base.fetch() else { return Ok(false) };
            // What the base has closed, or somebody has in hand there, is blocked on the branch.
            let is_open = session.status_at(from, self.id)? == Some(Status::Todo);
            if !is_open || session.status_at(from, id)?.is_some_and(|status| status != Status::Todo)
            {
                return Ok(false);
            }
            let advanced =
                match session.commit_with_hooks(id, from, session.edited(from, edit)?, message)? {
                    Ok(commit) => self.branch().advance_base(from, commit)?,
                    Err(refusal) => Advanced::Refused(refusal),
                };
            match advanced {
                Advanced::Done => return Ok(true),
                Advanced::Moved => session.back_off(round)?,
                Advanced::Refused(words) => {
                    complaint = words;
                    break;
                }
            }
        }
        session.notice(format!(
            "the block on {id} is written on the milestone's branch, since {} refused it:\n{complaint}",
            session.base.name()
        ));
        Ok(false)
    }
}

/// New tasks go before the closing ones. Those that closing tasks or such new tasks ask for become notes, so that a milestone ends.
fn add_found_work(editor: &mut Editor, task: &Item, work: &Accepted) -> Result<()> {
    let may_grow = task.facts.closing.is_none() && markdown::marks(&task.text, FOUND_BY).is_empty();
    let mut findings = work.findings.clone();
    for new in work.new_tasks.iter().take(MOST_ADDED) {
        let (Some(title), Some(milestone)) =
            (as_title(&new.title), task.id.milestone().filter(|_| may_grow))
        else {
            findings.push(Finding { title: new.title.clone(), why: new.objective.clone() });
            continue;
        };
        if editor.board().milestone_of(milestone)?.tasks.iter().all(|other| other.title != title) {
            let estimate =
                new.estimate.clone().filter(|estimate| text::parse_duration(estimate).is_some());
            let objective = Some(markdown::contained(&text::printable(&new.objective)));
            let context = Some(format!("Found while working on {}.", task.id));
            let id = pm::add_task(
                editor,
                milestone,
                &NewTask { title, estimate, objective, context, ..NewTask::default() },
            )?;
            editor.draft.edit(id, |item| {
                Ok(markdown::with_mark(&item.text, FOUND_BY, &task.id.to_string()))
            })?;
        }
    }
    add_notes(editor, task.id, &findings)
}

/// Findings become inbox notes, once each.
pub fn add_notes(editor: &mut Editor, source: Id, findings: &[Finding]) -> Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    let mut known =
        editor.board().map_notes(Some(source.workstream()), UNFINISHED, |note| Ok(note.title))?;
    for finding in findings.iter().take(MOST_ADDED) {
        if let Some(title) = as_title(&finding.title).filter(|title| !known.contains(title)) {
            let why = Some(text::printable(&finding.why))
                .filter(|why| !why.trim().is_empty())
                .unwrap_or_else(|| "no reason was given".into());
            pm::add_note(
                editor,
                source.workstream(),
                &title,
                &why,
                Some(&format!("Found by an agent while working on {source}.")),
            )?;
            known.push(title);
        }
    }
    Ok(())
}

fn as_title(said: &str) -> Option<String> {
    Some(text::shorten(&text::printable(&text::one_line(said)), 200))
        .filter(|title| pm::title(title).is_ok())
}
