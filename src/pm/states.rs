//! Moving an item from one state to another.

use super::{Editor, closing};
use crate::board::{
    self, Dependency, Evidence, Findings, Id, Item, Kind, Milestone, Shelf, Status, Wait, heading,
    readme,
};
use crate::error::{Error, Result};
use crate::markdown;
use crate::text;

const WORK: &[Kind] = &[Kind::Task, Kind::Milestone, Kind::Note];
const WITH_MILESTONE: &str = "dropped with its milestone";

/// Closes an item as done, with the evidence for it. The last task archives its milestone. A second time does nothing.
pub fn done(editor: &mut Editor, id: Id, evidence: Evidence) -> Result<Id> {
    done_in_place(editor, id, evidence)?;
    editor.archive_if_finished(id)?;
    Ok(id)
}

/// As [`done`], but a task's milestone stays open, for a closeout that is still to come.
pub fn done_in_place(editor: &mut Editor, id: Id, evidence: Evidence) -> Result<()> {
    let item = editor.work(id)?;
    if item.status == Status::Done {
        return Ok(());
    }
    must_be_open(&item)?;
    if id.kind() == Kind::Milestone {
        let open: Vec<Id> =
            editor.board().milestone_of(id)?.open_tasks().map(|task| task.id).collect();
        if !open.is_empty() {
            return Err(Error::refused(
                "open-tasks",
                format!("{id} still has open tasks: {}", text::commas(open)),
            )
            .hint("finish or drop them; the last one archives the milestone"));
        }
    }
    editor.warn_if_early(&item, "is done out of order")?;
    let evidence =
        Evidence { date: Some(editor.today), contract: Some(item.contract()), ..evidence };
    // Always a section of its own, so that it never runs on from an older one.
    editor.draft.edit(id, |item| {
        Ok(markdown::append_block(
            &item.text,
            &format!("## {}\n\n{}", heading::EVIDENCE, markdown::tidy(&evidence.to_markdown())),
        ))
    })?;
    editor.set_status(id, Status::Done)
}

/// Adds to the evidence of an item that is done.
pub fn add_findings(editor: &mut Editor, id: Id, findings: &Findings) -> Result<()> {
    editor.draft.edit(id, |item| {
        let Some(body) = item.latest(heading::EVIDENCE, &[heading::REOPENED]) else {
            return Ok(item.text.clone());
        };
        let end = body.start + item.text[body].trim_end().len();
        let lines: String = findings.to_lines().iter().map(|line| format!("\n{line}")).collect();
        let added = markdown::Splice::insert(end, markdown::with_newlines_of(&item.text, &lines));
        Ok(markdown::splice(&item.text, [added]))
    })
}

pub fn block(editor: &mut Editor, id: Id, reason: &str) -> Result<Id> {
    must_be_open(&editor.work(id)?)?;
    editor.log(id, heading::BLOCKED, super::required("reason", reason)?)?;
    editor.set_status(id, Status::Blocked).map(|()| id)
}

pub fn unblock(editor: &mut Editor, id: Id) -> Result<Id> {
    let item = editor.work(id)?;
    if item.status != Status::Blocked {
        return Err(Error::refused("not-blocked", format!("{id} is {}, not blocked", item.status))
            .hint("`pmb status` lists what is blocked"));
    }
    editor.log(id, heading::UNBLOCKED, "back in the queue")?;
    editor.set_status(id, Status::Todo).map(|()| id)
}

/// Takes a task. Of several who try, one wins.
pub fn claim(editor: &mut Editor, id: Id) -> Result<Id> {
    let task = editor.item(board::expect_kind(id, &[Kind::Task])?)?;
    must_be_open(&task)?;
    match task.status {
        Status::InProgress => {
            Err(Error::refused("claimed", format!("{id} is already in progress"))
                .hint(format!("`pmb next` has others; `pmb pm unclaim {id}` frees this one")))
        }
        Status::Blocked => Err(Error::refused("blocked", format!("{id} is blocked"))
            .hint(format!("`pmb show {id}` says why; `pmb pm unblock {id}` frees it"))),
        _ => editor
            .warn_if_early(&task, "is not ready")
            .and_then(|()| editor.set_status(id, Status::InProgress))
            .map(|()| id),
    }
}

pub fn unclaim(editor: &mut Editor, id: Id) -> Result<Id> {
    let task = editor.item(board::expect_kind(id, &[Kind::Task])?)?;
    if task.status != Status::InProgress {
        return Err(Error::refused(
            "not-claimed",
            format!("{id} is {}, not in progress", task.status),
        )
        .hint("`pmb list --status in_progress` shows the claimed tasks"));
    }
    editor.set_status(id, Status::Todo).map(|()| id)
}

/// Archives an item with the reason why it will not be done. Nothing is deleted.
pub fn drop_item(editor: &mut Editor, id: Id, reason: &str) -> Result<Id> {
    let (item, reason) = (editor.work(id)?, super::required("reason", reason)?);
    if item.status == Status::Dropped {
        return Ok(id);
    }
    must_be_open(&item)?;
    let milestone = editor.board().milestone(id)?;
    for task in milestone
        .iter()
        .filter(|_| id.kind() == Kind::Milestone)
        .flat_map(|milestone| milestone.open_tasks())
    {
        editor.log(task.id, heading::DROPPED, WITH_MILESTONE)?;
        editor.set_status(task.id, Status::Dropped)?;
    }
    editor.log(id, heading::DROPPED, reason)?;
    editor.set_status(id, Status::Dropped)?;
    let stranded = |task: &&Item| {
        task.facts.closing.is_none() && task.facts.depends_on.contains(&Dependency::Item(id))
    };
    for task in milestone.iter().flat_map(|milestone| milestone.open_tasks()).filter(stranded) {
        editor.warnings.push(format!(
            "{0} waits for {id} and cannot become ready; see `pmb pm set {0} depends_on …`",
            task.id
        ));
    }
    editor.archive_unless_unproven(id).map(|()| id)
}

/// Opens a closed item again, with its milestone and that one's closing tasks.
pub fn reopen(editor: &mut Editor, id: Id, reason: &str) -> Result<Id> {
    let (item, reason) = (editor.work(id)?, super::required("reason", reason)?);
    if !item.status.is_closed() {
        return Err(Error::refused("not-closed", format!("{id} is {}, not closed", item.status))
            .hint("only done and dropped items reopen"));
    }
    editor.log(id, heading::REOPENED, reason)?;
    editor.set_status(id, Status::Todo)?;
    let Some(milestone) = editor.board().milestone(id)? else { return Ok(id) };
    if milestone.shelf() == Shelf::Done {
        editor.log(milestone.id(), heading::REOPENED, &format!("{id} was reopened"))?;
        editor.set_status(milestone.id(), Status::Todo)?;
    }
    if id.kind() == Kind::Task && item.facts.closing.is_none() {
        closing::reopen(editor, &milestone, &format!("{id} was reopened"))?;
    } else {
        let dropped_with_it = |task: &Item| {
            task.latest(heading::DROPPED, &[])
                .is_some_and(|body| task.text[body].trim_end().ends_with(WITH_MILESTONE))
        };
        let returns = |task: &&Item| {
            (task.status == Status::Done && task.is_closeout())
                || (id.kind() == Kind::Milestone
                    && task.status == Status::Dropped
                    && dropped_with_it(task))
        };
        for task in milestone.tasks.iter().filter(returns) {
            editor.log(task.id, heading::REOPENED, &format!("{id} was reopened"))?;
            editor.set_status(task.id, Status::Todo)?;
        }
    }
    // Closeout waits for every open task, which can close a circle that was not there before.
    editor
        .must_be_acyclic(
            editor.board().milestone_of(id)?.closeout().map_or(id, |closeout| closeout.id),
        )
        .map(|()| id)
}

/// Refuses a done or dropped item.
pub fn must_be_open(item: &Item) -> Result<()> {
    if item.status.is_closed() {
        return Err(Error::refused("closed", format!("{} is {}", item.id, item.status))
            .hint(format!("`pmb pm reopen {} --reason …` opens it again", item.id)));
    }
    Ok(())
}

/// Within the archive, only this word tells a dropped milestone from a done one.
fn with_status_word(file: &Item, status: Status) -> String {
    match readme::status_word(&file.text, file.body) {
        Some(word) if word.status != Some(status) => {
            markdown::splice(&file.text, [word.replace(&file.text, status)])
        }
        None if status == Status::Dropped => {
            markdown::append_block(&file.text, "**Status:** dropped")
        }
        _ => file.text.clone(),
    }
}

impl Editor<'_> {
    pub(super) fn work(&self, id: Id) -> Result<Item> {
        self.item(board::expect_kind(id, WORK)?)
    }

    /// A task's status is in its front matter; a note's or milestone's is its folder.
    pub(super) fn set_status(&mut self, id: Id, status: Status) -> Result<()> {
        if id.kind() == Kind::Task {
            return self.draft.set(id, "status", status.key());
        }
        // An archive may be flat and any other milestone may not, so tasks are filed on the way in and on the way out.
        self.draft.derive()?;
        if let Some(milestone) = self.board().milestone(id)? {
            if milestone.shelf() == Shelf::Done {
                milestone.tasks.iter().for_each(|task| self.draft.touch(task.id));
            }
            if status.is_closed() || milestone.shelf() == Shelf::Done {
                self.draft.edit(id, |readme| Ok(with_status_word(readme, status)))?;
            }
        }
        let shelf = match status {
            Status::Done | Status::Dropped => Shelf::Done,
            Status::Blocked => Shelf::Blocked,
            _ => Shelf::Open,
        };
        self.draft.shelve(id, shelf)
    }

    /// As [`Editor::archive_if_finished`], when no check has just run. A milestone with a `verify` of its own then stays open.
    pub(super) fn archive_unless_unproven(&mut self, id: Id) -> Result<()> {
        let is_unproven = |milestone: &Milestone| {
            !milestone.readme.facts.verify.is_empty()
                && milestone.tasks.iter().any(|task| task.status == Status::Done)
        };
        match self.finished(id)?.filter(is_unproven) {
            Some(_) => self.warnings.push(format!(
                "{0} has no open task left; `pmb pm done {0}` runs its checks",
                id.unit()
            )),
            None => self.archive_if_finished(id)?,
        }
        Ok(())
    }

    /// The milestone around an item, if it has no open task left and is not archived yet.
    fn finished(&self, id: Id) -> Result<Option<Milestone>> {
        Ok(self.board().milestone(id)?.filter(|milestone| {
            milestone.shelf() != Shelf::Done
                && !milestone.tasks.is_empty()
                && milestone.open_tasks().next().is_none()
        }))
    }

    pub(super) fn archive_if_finished(&mut self, id: Id) -> Result<()> {
        let Some(milestone) = self.finished(id)? else { return Ok(()) };
        self.set_status(
            milestone.id(),
            if milestone.tasks.iter().any(|task| task.status == Status::Done) {
                Status::Done
            } else {
                Status::Dropped
            },
        )
    }

    fn warn_if_early(&mut self, item: &Item, complaint: &str) -> Result<()> {
        let board = self.board();
        let waits = board.waits(board.milestone(item.id)?.as_ref(), item)?;
        if let Some(wait) = waits.iter().find(|wait| !matches!(wait, Wait::Status(_))) {
            self.warnings.push(format!("{} {complaint}: it {wait}", item.id));
        }
        Ok(())
    }
}
