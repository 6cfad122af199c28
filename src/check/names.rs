//! The files that are no items: those that were probably meant to be, and stale links in the others.

use super::{Problem, items};
use crate::board::{Board, Edges, Id, Kind, Milestone, Place, README, Shelf};
use crate::error::Result;
use crate::tree::{Entry, Node, Tree, path, shown};

pub(super) fn at_the_top(tree: &dyn Tree) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for entry in tree.list("")? {
        problems.extend(match Id::parse(&entry.name) {
            Some(id) => Vec::from_iter(folder_named(None, "", &entry, &id.name())),
            None => side_file(tree, None, &entry.name)?,
        });
    }
    problems.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    Ok(problems)
}

/// `units` are the milestones and notes that its folders name, and `present` those that turned out to be there.
pub(super) fn in_workstream(
    board: &Board,
    id: Id,
    units: &[Id],
    present: &Edges,
) -> Result<Vec<Problem>> {
    let (tree, mut problems) = (board.tree(), Vec::new());
    for shelf in Shelf::ALL {
        let folder = shelf.folder(id);
        for entry in tree.list(&folder)? {
            let file = path::join(&folder, &entry.name);
            let lower = entry.name.to_lowercase();
            let milestone = id.named(stem(&lower)).filter(|named| named.kind() == Kind::Milestone);
            let is_slug = stem(&lower) != lower;
            match milestone.filter(|named| {
                entry.node != Node::File && !(is_slug && present.contains_key(named))
            }) {
                Some(named) => {
                    problems.extend(folder_named(Some(id), &folder, &entry, &named.name()))
                }
                None if shelf == Shelf::Open && matches!(lower.as_str(), "done" | "blocked") => {
                    problems.extend(folder_named(Some(id), &folder, &entry, &lower));
                }
                None if Place::of(&file).is_some() || entry.node == Node::Folder => {}
                None => match resembled(&file) {
                    Some(place) => problems.push(near_miss(Some(id), &file, &place.path())),
                    None => problems.extend(side_file(tree, Some(id), &file)?),
                },
            }
        }
    }
    // A folder whose every file is misnamed is no milestone, so nothing else has looked into it.
    for &bare in
        units.iter().filter(|unit| unit.kind() == Kind::Milestone && !present.contains_key(unit))
    {
        for home in Place::homes(bare) {
            problems.extend(in_milestone(tree, bare, None, &tree.files(&home.folder())?)?);
        }
    }
    Ok(problems)
}

pub(super) fn in_milestone(
    tree: &dyn Tree,
    id: Id,
    milestone: Option<&Milestone>,
    others: &[String],
) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for file in others {
        let (folder, name) = (path::parent(file), path::name(file));
        // `t003-retry.md` is a side file of t003, unless there is no t003.
        let slug = id.named(stem(name)).filter(|task| {
            task.kind() == Kind::Task
                && name.ends_with(".md")
                && milestone.is_none_or(|it| it.task(*task).is_none())
        });
        let slug = slug.map(|task| path::join(folder, &format!("{}.md", task.name())));
        if let Some(meant) = resembled(file)
            .map(|place| place.path())
            .or(slug)
            .filter(|meant| Place::of(meant).is_some())
        {
            problems.push(near_miss(Some(id), file, &meant));
        } else if ["done", "blocked", "dropped"]
            .iter()
            .any(|shelf| name.eq_ignore_ascii_case(shelf))
        {
            for entry in tree.list(file)? {
                let meant = resembled(&path::join(folder, &entry.name))
                    .filter(|place| place.id.kind() == Kind::Task);
                problems.extend(meant.map(|place| {
                    near_miss(Some(id), &path::join(file, &entry.name), &place.path())
                }));
            }
        } else {
            problems.extend(side_file(tree, Some(id), file)?);
        }
    }
    Ok(problems)
}

/// The part of a name that could be an id: `m3` of `m3-billing`, `t001` of `t001a.md`.
fn stem(name: &str) -> &str {
    let end = name.char_indices().skip(1).find(|(_, c)| !c.is_ascii_digit() && *c != '.');
    name.get(..end.map_or(name.len(), |(at, _)| at)).unwrap_or(name).trim_end_matches('.')
}

/// The item that a file would be with the usual letter case, zeros and extension.
fn resembled(file: &str) -> Option<Place> {
    let lower = file.to_lowercase();
    let stem = [".md.txt", ".md.md", ".markdown", ".md"]
        .iter()
        .find_map(|ending| lower.strip_suffix(ending))?;
    Place::resembling(&format!("{stem}.md"))
}

fn folder_named(id: Option<Id>, parent: &str, entry: &Entry, meant: &str) -> Option<Problem> {
    let found = path::join(parent, &entry.name);
    match entry.node {
        Node::Other => {
            let problem = Problem::warning(
                "near-miss",
                format!("{} is a link, so what it holds is not on the board", entry.name),
            );
            Some(problem.at(id, &found, 1).hint("pmb follows no links; put the real folder there"))
        }
        Node::Folder if entry.name != meant => {
            Some(near_miss(id, &found, &path::join(parent, meant)))
        }
        Node::Folder | Node::File => None,
    }
}

fn near_miss(id: Option<Id>, found: &str, meant: &str) -> Problem {
    let what = if path::name(meant) == README { "a README" } else { "an item" };
    let problem = Problem::warning(
        "near-miss",
        format!("{} looks like {what}, but pmb does not read it", path::name(found)),
    );
    problem.at(id, found, 1).hint(format!("if it is one, rename it to {}", shown(meant)))
}

/// Such files hold pasted text too, so only the links that a move left stale are reported.
fn side_file(tree: &dyn Tree, id: Option<Id>, file: &str) -> Result<Vec<Problem>> {
    let Some(source) = file.ends_with(".md").then(|| tree.text(file).ok()?).flatten() else {
        return Ok(Vec::new());
    };
    let mut problems = items::broken_links(tree, id, file, &source)?;
    problems.retain(|problem| problem.fixable);
    Ok(problems)
}
