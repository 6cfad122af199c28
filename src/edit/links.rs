//! Links follow a move.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::Draft;
use crate::board::{self, Item, Place, Shelf};
use crate::error::Result;
use crate::markdown::{self, Link, Splice};
use crate::tree::{Node, Tree, path};

/// Where to look for links to what moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Milestone,
    /// All but the archive.
    OpenBoard,
    Everywhere,
}

/// The new text of each file whose links must change when `from`, with the files `moved`, goes to `to`.
pub(super) fn following(
    draft: &Draft,
    moved: &[String],
    from: &str,
    to: &str,
    reach: Reach,
) -> Result<Vec<(String, String)>> {
    let tree = draft.tree();
    let mut files = match (reach, Place::around(from).filter(|place| place.id.milestone().is_some())) {
        (Reach::Milestone, Some(place)) => tree.files(&Place { filed: false, ..place }.folder())?,
        (Reach::Everywhere, _) => tree.files("")?,
        _ => open_files(draft)?,
    };
    files.extend_from_slice(moved);
    files.retain(|file| file.ends_with(".md") && !file.starts_with("templates/"));
    files.sort_unstable();
    files.dedup();
    let after_move = |path: &str| path::below(path, from).map(|rest| format!("{to}{rest}"));
    board::filter_map(&files, |file| {
        let Ok(Some(text)) = tree.text(file) else { return Ok(None) };
        let new_file = after_move(file);
        if new_file.is_none() && !text.contains(path::name(from)) {
            return Ok(None);
        }
        let follow = |link: Link| {
            let target = path::resolve(file, &link.path);
            let (file, target) = (new_file.as_ref().unwrap_or(file), after_move(&target).unwrap_or(target));
            (path::resolve(file, &link.path) != target).then(|| retarget(&link, file, &target))
        };
        let splices: Vec<Splice> = markdown::links(&text).into_iter().filter_map(follow).collect();
        let is_broken = || Place::of(file).is_some_and(|place| Item::parse(place, text.clone()).flaw.is_some());
        Ok((!splices.is_empty() && !is_broken()).then(|| (file.clone(), markdown::splice(&text, splices))))
    })
}

/// Points a link in `file` at `target`, keeping its `./` and its closing slash.
pub fn retarget(link: &Link, file: &str, target: &str) -> Splice {
    const UNSAFE: &AsciiSet =
        &CONTROLS.add(b' ').add(b'(').add(b')').add(b'<').add(b'>').add(b'#').add(b'?').add(b'%').add(b'|');
    let relative = path::relative(file, target);
    let dot = if link.path.starts_with("./") && !relative.starts_with('.') { "./" } else { "" };
    let slash = if link.path.ends_with('/') { "/" } else { "" };
    Splice::replace(link.range.clone(), format!("{dot}{}{slash}", utf8_percent_encode(&relative, UNSAFE)))
}

fn open_files(draft: &Draft) -> Result<Vec<String>> {
    let (tree, workstreams) = (draft.tree(), draft.board().workstreams()?);
    let archives: Vec<String> = workstreams.iter().map(|id| Shelf::Done.folder(*id)).collect();
    let (mut files, mut folders) = (Vec::new(), Vec::new());
    for top in [String::new()].into_iter().chain(workstreams.iter().map(|id| id.name())) {
        for entry in tree.list(&top)? {
            let path = path::join(&top, &entry.name);
            match entry.node {
                Node::Folder if top.is_empty() || archives.contains(&path) => {}
                Node::Folder => folders.push(path),
                _ => files.push(path),
            }
        }
    }
    files.extend(board::filter_map(&folders, |folder| Tree::files(tree, folder).map(Some))?.into_iter().flatten());
    Ok(files)
}
