//! `check --fix`.

use std::collections::{BTreeSet, HashSet};

use super::items::{BROKEN_LINK, COLLISION};
use super::{Problem, check, new_problems};
use crate::board::{Id, Kind, Place};
use crate::error::Result;
use crate::pm::Editor;

/// Collisions go first, then derived text, then links, and each can bring more of the next to light.
const ROUNDS: usize = 8;

/// Repairs what is derived, and gives the problems that are gone. No text is lost, and a second run changes nothing.
pub fn fix(editor: &mut Editor) -> Result<Vec<Problem>> {
    let (mut due, mut fixed, mut stuck) = (fixable(editor)?, Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let Some(first) = due.iter().map(stage).min() else { break };
        let batch: Vec<Problem> =
            due.iter().filter(|problem| stage(problem) == first).cloned().collect();
        match first {
            Stage::Collision => batch.iter().for_each(|problem| separate(editor, problem)),
            Stage::Derived => {
                let units = batch.iter().filter_map(|problem| problem.id).map(Id::unit);
                editor.draft.repair(&units.filter(|id| id.kind() != Kind::Workstream).collect())?;
            }
            Stage::Link => {
                let files: BTreeSet<&str> = batch.iter().map(Problem::file).collect();
                files.into_iter().try_for_each(|file| editor.draft.mend_links(file))?;
            }
        }
        let left = fixable(editor)?;
        fixed.extend(new_problems(&left, due));
        let unchanged: HashSet<&Problem> = left.iter().collect();
        stuck.extend(batch.into_iter().filter(|problem| unchanged.contains(problem)));
        due = new_problems(&stuck, left);
    }
    Ok(fixed)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Collision,
    Derived,
    Link,
}

fn stage(problem: &Problem) -> Stage {
    match problem.code {
        COLLISION => Stage::Collision,
        BROKEN_LINK => Stage::Link,
        _ => Stage::Derived,
    }
}

fn fixable(editor: &Editor) -> Result<Vec<Problem>> {
    Ok(check(&editor.board())?.into_iter().filter(|problem| problem.fixable).collect())
}

/// Gives the copy that does not count a new number. If it cannot, as when a file in it is broken, the other repairs go on.
fn separate(editor: &mut Editor, problem: &Problem) {
    let Some((place, parent)) =
        Place::of(problem.file()).and_then(|place| Some((place, place.id.parent()?)))
    else {
        return;
    };
    let untouched = editor.draft.clone();
    let renumbered = editor
        .next_id(place.id.kind(), parent)
        .and_then(|id| editor.draft.separate(place, id).map(|()| id));
    editor.warnings.push(match renumbered {
        Ok(id) => format!(
            "{} is now {id}; whatever depends on {} still means the other item",
            problem.path, place.id
        ),
        Err(error) => {
            editor.draft = untouched;
            format!("{} keeps its number: {error}", problem.path)
        }
    });
}
