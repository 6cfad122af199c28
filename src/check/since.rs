//! Telling new problems from those that a board already had.

use std::collections::HashMap;

use super::{Problem, Severity};
use crate::board::{Board, Id};
use crate::error::Result;

/// What stays the same about a problem when its line or its file moves.
type Identity = (&'static str, Option<Id>, String);

fn identity(problem: &Problem) -> Identity {
    let placeless = ["done/", "blocked/", "../", "./"]
        .iter()
        .fold(problem.message.clone(), |it, part| it.replace(part, ""));
    (problem.code, problem.id, placeless)
}

/// The old problems that no present one has been matched with yet.
struct Tolerated(HashMap<Identity, Vec<Severity>>);

impl Tolerated {
    fn new(before: &[Problem]) -> Self {
        let mut old = HashMap::<_, Vec<_>>::new();
        before
            .iter()
            .for_each(|problem| old.entry(identity(problem)).or_default().push(problem.severity));
        Self(old)
    }

    /// An old warning that has become an error is new.
    fn take(&mut self, problem: &Problem) -> bool {
        self.0
            .get_mut(&identity(problem))
            .and_then(Vec::pop)
            .is_some_and(|old| old <= problem.severity)
    }
}

/// The problems in `now` that `before` did not have, wherever their lines or files have moved.
pub fn new_problems(before: &[Problem], mut now: Vec<Problem>) -> Vec<Problem> {
    let mut tolerated = Tolerated::new(before);
    now.retain(|problem| !tolerated.take(problem));
    now
}

/// As [`new_problems`], and a problem also stays old when its item got another id. `board` is the one that has them `now`.
pub fn new_since(before: &[Problem], board: &Board, now: Vec<Problem>) -> Result<Vec<Problem>> {
    let (mut tolerated, mut new) = (Tolerated::new(before), Vec::new());
    for problem in now {
        if !tolerated.take(&problem)
            && !under_former_ids(board, &problem)?.iter().any(|old| tolerated.take(old))
        {
            new.push(problem);
        }
    }
    Ok(new)
}

/// As [`new_since`], against an earlier board. That is checked whole only if its same items leave a problem unexplained.
pub fn new_against(earlier: &Board, board: &Board, now: Vec<Problem>) -> Result<Vec<Problem>> {
    let troubled: Vec<Id> = now.iter().filter_map(|problem| problem.id).collect();
    if new_since(&super::check_within(earlier, &troubled)?, board, now.clone())?.is_empty() {
        return Ok(Vec::new());
    }
    new_since(&super::check(earlier)?, board, now)
}

fn under_former_ids(board: &Board, problem: &Problem) -> Result<Vec<Problem>> {
    let Some(id) = problem.id else { return Ok(Vec::new()) };
    let mut forms = Vec::new();
    for moved in [Some(id), id.milestone()].into_iter().flatten() {
        for former in board.file(moved)?.map(|item| item.former_ids()).unwrap_or_default() {
            let message = problem.message.replace(&moved.to_string(), &former.to_string());
            forms.push(Problem { id: id.after_move(moved, former), message, ..problem.clone() });
        }
    }
    Ok(forms)
}
