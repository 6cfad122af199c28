//! What follows from putting both sides together, which neither could know by itself.

use std::collections::BTreeSet;

use super::ids::Aligned;
use super::lines::Text;
use super::{Conflict, Merged, Reopened, Three, state};
use crate::board::{Id, Item, Kind, Milestone, Status, heading};
use crate::diff::focus::unit;
use crate::diff::lineage::Items;
use crate::error::Result;
use crate::pm::{self, Editor};
use crate::{markdown, text};

pub fn draw(
    editor: &mut Editor,
    items: &Three<Items>,
    aligned: &Aligned,
    merged: &mut Merged,
) -> Result<()> {
    let changed = |side: &Items| -> BTreeSet<Id> {
        let differs = |id: &&Id| side.get(id) != items.ancestor.get(id);
        side.keys().chain(items.ancestor.keys()).filter(differs).copied().collect()
    };
    let (there, here) = (changed(&items.upstream), changed(&items.local));
    let units = |ids: &BTreeSet<Id>| ids.iter().copied().filter_map(unit).collect::<BTreeSet<_>>();
    let mut shared = &units(&there) & &units(&here);
    shared.extend(aligned.arrivals.each().all().into_iter().flat_map(units));
    let derive = |editor: &mut Editor| {
        let ids = items.upstream.keys().chain(items.local.keys());
        ids.filter(|id| unit(**id).is_some_and(|unit| shared.contains(&unit)))
            .for_each(|id| editor.draft.touch(*id));
        editor.draft.derive()
    };
    derive(editor)?;

    let mut sequel = Sequel { editor, items, arrivals: &aligned.arrivals, merged };
    // Tasks before their milestones, which they reopen.
    for &id in there.intersection(&here).collect::<Vec<_>>().into_iter().rev() {
        sequel.outdated_evidence(id)?;
    }
    for &id in shared.iter().filter(|id| id.kind() == Kind::Milestone) {
        sequel.unseen_work(id)?;
    }
    derive(sequel.editor)?;
    for (id, local) in &aligned.moved_apart {
        let [there, here] = [id, local].map(|to| format!("Moved to {to}."));
        sequel.dispute(
            *id,
            &there,
            &here,
            format!("upstream moved it to {id}, but locally it went to {local}"),
        )?;
    }
    if !there.is_empty() {
        here.iter().try_for_each(|id| sequel.new_cycle(*id))?;
    }
    Ok(())
}

struct Sequel<'s, 'e> {
    editor: &'s mut Editor<'e>,
    items: &'s Three<Items>,
    arrivals: &'s Three<BTreeSet<Id>>,
    merged: &'s mut Merged,
}

impl<'s> Sequel<'s, '_> {
    /// The sides that closed an item since they parted, each with the items that it knows only from the other's moves.
    fn closers(&self, id: Id) -> Vec<(&'s Items, &'s BTreeSet<Id>)> {
        let closed = |item: &Item| {
            item.status.is_closed() && state::has_moved(self.items.ancestor.get(&id), item)
        };
        let sides = [
            (&self.items.upstream, &self.arrivals.upstream),
            (&self.items.local, &self.arrivals.local),
        ];
        sides.into_iter().filter(|(side, _)| side.get(&id).is_some_and(closed)).collect()
    }

    fn outdated_evidence(&mut self, id: Id) -> Result<()> {
        let Some(item) = self.editor.board().file(id)?.filter(|item| item.status == Status::Done)
        else {
            return Ok(());
        };
        let met: Vec<String> = self
            .closers(id)
            .iter()
            .filter_map(|(side, _)| side.get(&id))
            .map(Item::contract)
            .collect();
        if met.is_empty() || met.contains(&item.contract()) {
            return Ok(());
        }
        self.reopen(id, "its criteria, verify or scope changed on one side of a merge while it was done on the other")
    }

    /// Closing tasks, and the archiving of a milestone, hold only for the work that their side had.
    fn unseen_work(&mut self, id: Id) -> Result<()> {
        let Some(milestone) = self.editor.board().milestone(id)? else { return Ok(()) };
        let closing = milestone
            .tasks
            .iter()
            .filter(|task| task.facts.closing.is_some() && task.status == Status::Done);
        for item in closing.chain([&milestone.readme]) {
            let unseen =
                self.closers(item.id).into_iter().map(|side| unseen(&milestone, item, side));
            let Some(work) = unseen.min_by_key(Vec::len).filter(|work| !work.is_empty()) else {
                continue;
            };
            let work = text::commas(work);
            match self.editor.board().status(item.id)? {
                Some(Status::Done) => {
                    self.reopen(item.id, &format!("a merge brought in {work}"))?
                }
                Some(Status::Dropped) if milestone.open_tasks().any(|task| task.flaw.is_none()) => {
                    let [dropped, wanted] =
                        ["Dropped.".to_owned(), format!("Still to do: {work}.")];
                    let reason =
                        format!("one side dropped it, but the other added or reopened {work}");
                    match self
                        .items
                        .upstream
                        .get(&id)
                        .is_some_and(|readme| readme.status == Status::Dropped)
                    {
                        true => self.dispute(id, &dropped, &wanted, reason)?,
                        false => self.dispute(id, &wanted, &dropped, reason)?,
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Two dependencies, each harmless on its own side, can close a circle.
    fn new_cycle(&mut self, id: Id) -> Result<()> {
        let awaited =
            self.items.each().map(|side| side.get(&id).map(|item| &item.facts.depends_on));
        if awaited.local.is_none_or(Vec::is_empty)
            || [awaited.ancestor, awaited.upstream].contains(&awaited.local)
        {
            return Ok(());
        }
        let Some(cycle) = self.editor.board().cycle_through(id)? else { return Ok(()) };
        let [there, here] = [awaited.upstream, awaited.local]
            .map(|ids| format!("depends_on: [{}]", text::commas(ids.into_iter().flatten())));
        let path = cycle.iter().map(Id::to_string).collect::<Vec<_>>().join(" → ");
        self.dispute(
            id,
            &there,
            &here,
            format!("together, the dependencies of both sides form a cycle: {path}"),
        )
    }

    fn reopen(&mut self, id: Id, reason: &str) -> Result<()> {
        let before = self.editor.draft.clone();
        if let Err(error) = pm::reopen(self.editor, id, reason) {
            self.editor.draft = before;
            if id.kind() != Kind::Task
                || !self.merged.conflicts.iter().any(|conflict| conflict.id == id.parent())
            {
                return self.dispute(
                    id,
                    "Done.",
                    "To be reopened.",
                    format!("{reason}, but it cannot be reopened: {error}"),
                );
            }
            // Its milestone is in dispute and cannot be written to, so the task opens where it lies.
            self.editor.draft.log(
                id,
                heading::REOPENED,
                &format!("- {}: {reason}", self.editor.today),
            )?;
            self.editor.draft.set(id, "status", Status::Todo.key())?;
        }
        self.merged.reopened.push(Reopened { id, reason: reason.into() });
        Ok(())
    }

    /// Marks a disagreement that lies in no lines of the file.
    fn dispute(&mut self, id: Id, upstream: &str, local: &str, reason: String) -> Result<()> {
        let Some(item) = self.editor.board().file(id)?.filter(|item| item.flaw.is_none()) else {
            return Ok(());
        };
        let markers = Text::disputed(upstream, local, "").text;
        self.editor.draft.files().write(&item.path(), markdown::append_block(&item.text, &markers));
        self.merged.conflicts.push(Conflict { id: Some(id), path: item.path(), reason });
        Ok(())
    }
}

/// The tasks that `side` did not have, or had closed though they are open, when it closed `closed`.
fn unseen(
    milestone: &Milestone,
    closed: &Item,
    (side, arrivals): (&Items, &BTreeSet<Id>),
) -> Vec<Id> {
    let counts = |task: &&Item| task.facts.closing.is_none() || closed.id.kind() == Kind::Milestone;
    let is_unseen = |task: &&Item| match side.get(&task.id).filter(|_| !arrivals.contains(&task.id))
    {
        None => task.status != Status::Dropped,
        Some(seen) => seen.status.is_closed() && !task.status.is_closed() && task.flaw.is_none(),
    };
    milestone.tasks.iter().filter(counts).filter(is_unseen).map(|task| task.id).collect()
}
