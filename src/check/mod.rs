//! Finding what is wrong with a board. Every code is listed in `docs/adopting.md`.

mod items;
mod names;
mod problem;
mod repair;
mod scopes;
mod settings;
mod since;

use std::collections::HashSet;

pub use problem::{Problem, Severity};
pub use repair::fix;
pub use settings::must_read_all_settings;
pub use since::{new_against, new_problems, new_since};

use crate::board::index::index_lines;
use crate::board::{self, Board, Edges, Id, Item, Kind, Shelf};
use crate::edit::{self, Listing};
use crate::error::Result;
use crate::markdown::LineNumbers;

/// Every problem of the board, the archive and the configuration included.
pub fn check(board: &Board) -> Result<Vec<Problem>> {
    let mut problems = settings::problems(board.tree())?;
    problems.extend(names::at_the_top(board.tree())?);
    problems.extend(check_within(board, &board.workstreams()?)?);
    Ok(problems)
}

/// The problems of some workstreams, milestones or notes, in board order. A task stands for its milestone.
pub fn check_within(board: &Board, within: &[Id]) -> Result<Vec<Problem>> {
    let mut within: Vec<Id> = within.iter().map(|id| id.unit()).collect();
    within.sort_unstable();
    within.dedup_by(|later, earlier| earlier.contains(*later));
    let (mut problems, mut edges) = (Vec::new(), Edges::new());
    for ids in within.chunk_by(|a, b| a.workstream() == b.workstream()) {
        problems.extend(of_workstream(board, ids, &mut edges)?);
    }
    let checked: HashSet<Id> = edges.keys().copied().collect();
    for cycle in board.cycles(edges, |id| checked.contains(&id.unit()))? {
        let Some(first) = cycle.first().map(|id| board.file(*id)).transpose()?.flatten() else {
            continue;
        };
        let message = format!("{} waits for itself: {}", first.id, board::cycle_text(&cycle));
        let hint = "take one of those dependencies out with `pmb pm set ID depends_on …`";
        problems.push(Problem::error("cycle", message).at_key(&first, "depends_on").hint(hint));
    }
    problems.sort_by_cached_key(|problem| {
        (problem.id.map(Id::unit), problem.path.clone(), problem.line)
    });
    Ok(problems)
}

/// What checking one milestone or note gives.
struct Checked {
    listing: Listing,
    edges: Vec<(Id, Id)>,
    problems: Vec<Problem>,
}

/// `ids` are one workstream, or some milestones and notes of one.
fn of_workstream(board: &Board, ids: &[Id], edges: &mut Edges) -> Result<Vec<Problem>> {
    let Some(readme) = ids.first().map(|id| board.file(id.workstream())).transpose()?.flatten()
    else {
        return Ok(Vec::new());
    };
    let is_whole = ids == [readme.id];
    let units = if is_whole { board.children(readme.id, &Shelf::ALL)? } else { ids.to_vec() };
    let checked = board::filter_map(&units, |id| match id.kind() {
        Kind::Milestone => items::of_milestone(board, *id),
        _ => items::of_note(board, *id),
    })?;
    let (mut problems, mut listings) = (Vec::new(), Vec::new());
    for unit in checked {
        edges.insert(unit.listing.id, unit.edges);
        problems.extend(unit.problems);
        listings.push(unit.listing);
    }
    problems.extend(edit::index_fixes(&readme, &listings).into_iter().filter_map(Problem::of_fix));
    if is_whole {
        problems.extend(items::of_file(board, &readme, None)?);
        problems.extend(lines_without_item(board, &readme));
        problems.extend(names::in_workstream(board, readme.id, &units, edges)?);
    }
    Ok(problems)
}

/// A ticked line may stand for work that went elsewhere, but an unticked one promises work that nobody will find.
fn lines_without_item(board: &Board, readme: &Item) -> Vec<Problem> {
    let numbers = LineNumbers::new(&readme.text);
    let mut lines = index_lines(readme.id, &readme.text);
    lines.retain(|line| line.is_open(&readme.text) && board.status(line.id) == Ok(None));
    let problem = |line: board::index::IndexLine| {
        let hint =
            format!("restore it from git, or strike its name through: ~~**{}**~~", line.id.name());
        let problem = Problem::error(
            "line-without-item",
            format!("{} is listed as open, but has no file", line.id),
        );
        problem.at(line.id, &readme.path(), numbers.at(line.line.start)).hint(hint)
    };
    lines.into_iter().map(problem).collect()
}
