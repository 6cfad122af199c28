//! What follows from the facts: where a task's file lies, its `id:`, table rows, status words and index lines.
//!
//! `check` reports these fixes, `check --fix` applies all of them, and an operation applies those of the items that it touched.

use std::collections::BTreeSet;

use super::fix::{Action, Fix, Fixer, Weight};
use super::index::{Listing, index_fixes};
use super::links::Reach;
use super::{Draft, rows};
use crate::board::{Board, Id, Item, Kind, Milestone, Place, Shelf, Status, readme};
use crate::error::Result;
use crate::markdown::{Splice, front};
use crate::text;
use crate::tree::{Tree, shown};

/// The fixes within a milestone's folder. `before` gives a task as it was, if it has just been edited.
pub fn milestone_fixes(milestone: &Milestone, before: &dyn Fn(Id) -> Option<Item>) -> Vec<Fix> {
    let collisions = milestone.collisions();
    // The files of two milestones must not be sorted into one.
    if collisions.iter().any(|copy| copy.id == milestone.id()) {
        return Vec::new();
    }
    let mut fixes = Vec::new();
    for copy in &milestone.shadowed {
        fixes.extend(stale_copy(milestone.task(copy.id).unwrap_or(&milestone.readme), copy));
    }
    for task in milestone.tasks.iter().filter(|task| task.flaw.is_none()) {
        if let Some(written) = task
            .facts
            .written_id
            .as_ref()
            .filter(|written| task.id.resolve(written) != Some(task.id))
        {
            fixes.push(Fix::of_file(
                task,
                "id",
                "wrong-id",
                format!("this file is {}, but says that it is {written}", task.id),
                Action::SetId,
            ));
        }
        fixes.extend(misplaced(milestone, task));
    }
    if milestone.readme.flaw.is_none() && !milestone.readme.text.is_empty() {
        let fixer = Fixer::new(&milestone.readme);
        fixes.extend(heading_name(&fixer));
        fixes.extend(status_word(&fixer, milestone));
        fixes.extend(rows::fixes(&fixer, milestone, before));
    }
    fixes.retain(|fix| collisions.iter().all(|copy| copy.id != fix.subject));
    fixes
}

/// A copy with another title is a different item, which `check` reports as a collision.
fn stale_copy(counted: &Item, copy: &Item) -> Option<Fix> {
    if counted.title != copy.title || counted.flaw.is_some() || copy.flaw.is_some() {
        return None;
    }
    let kept: BTreeSet<&str> = counted.text.lines().map(str::trim).collect();
    let is_status = |line: &str| {
        line.get(..7).is_some_and(|key| key.eq_ignore_ascii_case("status:")) && !line.contains('#')
    };
    let action = if copy
        .text
        .lines()
        .map(str::trim)
        .all(|line| line.is_empty() || is_status(line) || kept.contains(line))
    {
        Action::Remove
    } else {
        // Text that exists nowhere else stays, beside the copy that counts, under a name that is no item's.
        Action::MoveTo(format!(
            "{}-copy-{}.md",
            counted.path().trim_end_matches(".md"),
            &text::digest(&copy.text)[..6]
        ))
    };
    Some(Fix::of_file(
        copy,
        "id",
        "duplicate",
        format!("{} is also at {}, and that copy counts", copy.id, shown(&counted.path())),
        action,
    ))
}

fn misplaced(milestone: &Milestone, task: &Item) -> Option<Fix> {
    let (closed, archived) = (task.status.is_closed(), milestone.shelf() == Shelf::Done);
    if archived && !closed {
        let advice = format!(
            "close it with `pmb pm done {0}` or `pmb pm drop {0}`, or take it up with `pmb pm reopen {1}`",
            task.id,
            milestone.id()
        );
        return Some(Fix::of_file(
            task,
            "status",
            "open-in-archive",
            format!("{} is {}, but its milestone is archived", task.id, task.status),
            Action::Advise(advice),
        ));
    }
    // An archive may be flat.
    let home = Place {
        id: task.id,
        shelf: milestone.shelf(),
        filed: closed && (task.place.filed || !archived),
    };
    let taken = milestone.shadowed.iter().any(|copy| copy.place == home);
    (home != task.place && !taken).then(|| {
        let message =
            format!("{} is {}, so it belongs at {}", task.id, task.status, shown(&home.path()));
        Fix::of_file(task, "status", "misplaced", message, Action::MoveTo(home.path()))
    })
}

fn heading_name(fixer: &Fixer) -> Option<Fix> {
    let file = fixer.file;
    let name = readme::heading(file.id, &file.text, file.body)?.name?;
    let written = &file.text[name.clone()];
    (readme::name_in_heading(written, file.id) != Some(file.id)).then(|| {
        let message = format!("this is the README of {}, but its heading says {written}", file.id);
        fixer.fix(
            file.id,
            Weight::Error,
            "wrong-id",
            message,
            Splice::replace(name, readme::heading_name(file.id)),
        )
    })
}

fn status_word(fixer: &Fixer, milestone: &Milestone) -> Option<Fix> {
    let (file, wanted) = (fixer.file, fixer.file.status);
    let word = readme::status_word(&file.text, file.body)?;
    let fix = |weight, message| {
        Some(fixer.fix(file.id, weight, "status-word", message, word.replace(&file.text, wanted)))
    };
    let Some(said) = word.status else {
        return fix(
            Weight::Warning,
            format!("the status of {} starts with no known word", file.id),
        );
    };
    let weight = match (said, wanted) {
        _ if said == wanted => return None,
        (Status::InProgress, Status::Todo) => return None,
        // Then the folder is what lags behind, and `check` offers to archive it.
        (Status::Done | Status::Dropped, _) if is_finished(milestone) => return None,
        (Status::Blocked, Status::Todo | Status::InProgress)
            if milestone.tasks.iter().any(|task| task.status == Status::Blocked) =>
        {
            return None;
        }
        // A partly finished or parked milestone may still say `todo`.
        (Status::Todo | Status::InProgress, Status::InProgress | Status::Blocked) => {
            Weight::Cosmetic
        }
        _ => Weight::Error,
    };
    fix(weight, format!("the README says {said}, but by its folder {} is {wanted}", file.id))
}

fn is_finished(milestone: &Milestone) -> bool {
    milestone.shelf() != Shelf::Done
        && !milestone.tasks.is_empty()
        && milestone.open_tasks().next().is_none()
}

/// One fix can make the next one due, as when a copy goes and the task then moves, but never more often than this.
const PASSES: usize = 5;

impl Draft<'_> {
    /// Brings all that follows from the touched items up to date. Drift elsewhere is left for `check --fix`.
    pub fn derive(&mut self) -> Result<()> {
        let touched = std::mem::take(&mut self.touched);
        let units: BTreeSet<Id> =
            touched.iter().map(|id| id.unit()).filter(|id| id.kind() != Kind::Workstream).collect();
        self.settle(&units, &|fix| touched.contains(&fix.subject) || units.contains(&fix.subject))
    }

    /// Applies every fix that `check` would report for these milestones and notes.
    pub fn repair(&mut self, units: &BTreeSet<Id>) -> Result<()> {
        self.settle(units, &|fix| fix.weight != Weight::Cosmetic)
    }

    fn settle(&mut self, units: &BTreeSet<Id>, wanted: &dyn Fn(&Fix) -> bool) -> Result<()> {
        let base = Board::new(self.files.base());
        let mut listings = Vec::new();
        for &id in units {
            let listing = if id.kind() == Kind::Milestone {
                self.settle_milestone(id, &base, wanted)?
            } else {
                self.settle_note(id, wanted)?
            };
            let before = base.file(id)?;
            let former_reason = before.as_ref().and_then(Item::logged_reason);
            listings.extend(listing.map(|listing| Listing {
                is_new: before.is_none(),
                former_title: before.map(|item| item.title),
                reason: listing.reason.filter(|reason| Some(reason) != former_reason.as_ref()),
                former_reason,
                ..listing
            }));
        }
        for listings in listings.chunk_by(|a, b| a.id.workstream() == b.id.workstream()) {
            for _ in 0..PASSES {
                let Some(workstream) = self.board().file(listings[0].id.workstream())? else {
                    break;
                };
                if !self.apply(index_fixes(&workstream, listings).into_iter().filter(wanted))? {
                    break;
                }
            }
        }
        Ok(())
    }

    fn settle_milestone(
        &mut self,
        id: Id,
        base: &Board,
        wanted: &dyn Fn(&Fix) -> bool,
    ) -> Result<Option<Listing>> {
        let mut listing = None;
        for _ in 0..PASSES {
            let Some(milestone) = self.board().milestone(id)? else { break };
            let edited = |task: Id| {
                milestone
                    .task(task)
                    .is_some_and(|task| self.files.pending().contains_key(&task.path()))
            };
            let fixes = milestone_fixes(&milestone, &|task| {
                edited(task).then(|| base.file(task).ok())??
            });
            listing = Some(Listing::of_milestone(&milestone));
            if !self.apply(fixes.into_iter().filter(wanted))? {
                break;
            }
        }
        Ok(listing)
    }

    fn settle_note(&mut self, id: Id, wanted: &dyn Fn(&Fix) -> bool) -> Result<Option<Listing>> {
        let copies = self.board().copies(id);
        self.apply(note_fixes(&copies).into_iter().filter(wanted))?;
        Ok(copies.first().map(Listing::of_note))
    }

    /// Whether any of the fixes changed something. Their splices must all be for one file.
    fn apply(&mut self, fixes: impl Iterator<Item = Fix>) -> Result<bool> {
        let (mut spliced, mut splices, mut moves, mut changed) =
            (None, Vec::new(), Vec::new(), false);
        for Fix { subject, path, action, .. } in fixes {
            match action {
                Action::Advise(_) => continue,
                Action::Splice(splice) => {
                    spliced = Some(path);
                    splices.push(splice);
                }
                Action::SetId => {
                    let text = self.files.text(&path)?.unwrap_or_default();
                    self.files.write(
                        &path,
                        front::set(&text, "id", &subject.to_string()).unwrap_or(text),
                    );
                }
                Action::MoveTo(to) if Place::of(&to).is_some() => moves.push((path, to)),
                Action::MoveTo(to) => self.files.rename(&path, &to),
                Action::Remove => self.files.remove(&path),
            }
            changed = true;
        }
        // Moves come last, since links that follow them shift the text that the splices were made for.
        spliced.map_or(Ok(()), |path| self.splice(&path, splices))?;
        self.relocate_all(&moves, Reach::Milestone)?;
        Ok(changed)
    }
}

/// The fixes for the copies of one note, as [`Board::copies`] gives them.
pub fn note_fixes(copies: &[Item]) -> Vec<Fix> {
    copies
        .split_first()
        .into_iter()
        .flat_map(|(counted, others)| {
            others.iter().filter_map(move |copy| stale_copy(counted, copy))
        })
        .collect()
}
