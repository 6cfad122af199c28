//! What a closeout owes to work that was proven before it: its own tasks, and what has just shipped.

use super::lease::Lease;
use super::unit::Unit;
use crate::agent::Question;
use crate::board::{Approval, Findings, Id, Item, Status};
use crate::error::Result;
use crate::proof::{Check, Claim, Passes, Plan, Start};
use crate::{markdown, pm, text};

/// How many of the run's last milestones and notes have their checks run again.
const LAST_SHIPPED: usize = 10;

/// The mark for each shipped item whose check a milestone was found to break.
const BREAKS: &str = "breaks";

/// Writes what the probes have found into the evidence. They may hold that up for a quarter of their time.
pub fn record_probes(lease: &Lease) -> Result<()> {
    let tools = lease.tools;
    record(
        lease,
        tools.lane.probing.finish(tools.config.limits.probe_time.0 / 4),
        "record the probes of",
    )
}

/// A recheck repeats a task's red run on the base, with the tests of the whole milestone. Where
/// later work may have made that pass, it is tried now, and the evidence says so if it does.
pub fn confirm_red_runs(lease: &Lease, unit: &Unit, claim: Claim, passes: &Passes) -> Result<()> {
    let prover = &lease.tools.lane.prover;
    let claims_red =
        |task: &&Item| task.evidence().is_some_and(|evidence| evidence.claims_red_on_base());
    let tasks: Vec<&Item> = unit
        .tasks()
        .iter()
        .filter(|task| {
            task.status == Status::Done && !task.facts.verify.is_empty() && !task.is_closeout()
        })
        .filter(claims_red)
        .collect();
    if tasks.is_empty() || has_only_added_tests(lease, claim)? {
        return Ok(());
    }
    let workspace = prover.workspace(Some(lease.id))?;
    let mut found = Vec::new();
    for task in tasks {
        let own = Check::own(task.id, &task.facts.verify);
        if !prover.is_red_without_code(&workspace, claim, passes, &own)? {
            lease.tools.reporter.notice(format!(
                "the checks of {} now pass without the code of {}; its evidence says so",
                task.id, lease.id
            ));
            let proof = vec![
                Findings::ON_EARLIER_WORK.into(),
                "On the base that it ships to, the check passes with the milestone's tests alone."
                    .into(),
            ];
            found.push((task.id, Findings { proof, ..Findings::default() }));
        }
    }
    record(lease, found, "amend the evidence of")
}

/// Whether no commit of the branch merges code from the base, or touches a test that was there.
fn has_only_added_tests(lease: &Lease, claim: Claim) -> Result<bool> {
    let (source, prover) = (&lease.tools.lane.source, &lease.tools.lane.prover);
    for commit in source.repo.commits(lease.tip(), &[claim.base])? {
        let Some(&base) = commit.parents.first() else { continue };
        if source.code(base)? == source.code(commit.tree)? {
            continue;
        }
        let step = Claim { base, commit: commit.id, ..claim };
        if commit.parents.len() > 1 || !prover.only_adds_tests(step)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn record(lease: &Lease, mut found: Vec<(Id, Findings)>, what: &str) -> Result<()> {
    let boards = lease.tools.boards;
    lease.write(&format!("chore(pm): {what} {}", lease.id), |tip| {
        let unit = boards.unit(tip, lease.id)?;
        found.retain(|(id, _)| unit.task(*id).is_ok_and(|task| task.status == Status::Done));
        boards.edited(tip, |editor| {
            found.iter().try_for_each(|(id, findings)| pm::add_findings(editor, *id, findings))
        })
    })
}

/// Runs the checks of what this run has shipped. If the milestone breaks one and no person has
/// approved of that, this marks the milestone and returns the question to ask.
pub fn breaks_shipped_work(lease: &Lease, unit: &Unit, claim: Claim) -> Result<Option<Question>> {
    let tools = lease.tools;
    let marked: Vec<Id> =
        markdown::marks(&unit.item.text, BREAKS).into_iter().filter_map(Id::parse).collect();
    let mut checks = Vec::new();
    for id in tools.reporter.last_shipped(LAST_SHIPPED).into_iter().chain(marked.iter().copied()) {
        if !tools.boards.is_done(claim.commit, id)? {
            continue;
        }
        let shipped = tools.boards.unit(claim.commit, id)?;
        for item in shipped.items().filter(|item| item.status == Status::Done) {
            checks.extend(Check::own(item.id, &item.facts.verify));
        }
    }
    checks.retain(|check| claim.checks.iter().all(|own| own.step != check.step));
    let failing = |commit, checks: &[Check]| -> Result<Vec<Check>> {
        let run = tools.lane.prover.check(Plan {
            commit,
            base: claim.base,
            checks,
            start: Start::Remembered,
        })?;
        Ok(run.failures().map(|failure| failure.check.clone()).collect())
    };
    let mut broken = failing(claim.commit, &checks)?;
    let broken_before = failing(claim.base, &broken)?;
    broken.retain(|check| !broken_before.contains(check));
    broken.dedup();
    let units: Vec<Id> = broken.iter().filter_map(|check| Some(check.item?.unit())).collect();
    if broken.is_empty()
        || (unit.closer().is_approved() && units.iter().all(|unit| marked.contains(unit)))
    {
        return Ok(None);
    }
    let mark = |item: &Item| {
        let with_mark =
            |text: String, unit: &Id| markdown::with_mark(&text, BREAKS, &unit.to_string());
        Ok(units.iter().fold(item.text.clone(), with_mark))
    };
    lease.write(&format!("chore(pm): note what {} breaks", lease.id), |tip| {
        tools.boards.edited(tip, |editor| editor.draft.edit(lease.id, mark))
    })?;
    let named = |check: &Check| {
        Some(format!("{} of {}", markdown::code(&text::one_line(&check.step.run)), check.item?))
    };
    Ok(Some(Question {
        question: format!(
            "{} breaks the check {}, which has shipped. {}",
            lease.id,
            text::commas(broken.iter().filter_map(named)),
            Approval::SHIP
        ),
        background: Some(format!(
            "Approve it if that is meant. If it is not, add a task that repairs it with `pmb pm add-task {} TITLE`, and answer no.",
            lease.id
        )),
        ..Question::default()
    }))
}
