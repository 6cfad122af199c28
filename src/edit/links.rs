//! Links follow a move.

use std::collections::{BTreeSet, HashMap};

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

/// The new text of each file whose links must change with these moves of files or folders. `moved` are the files that go.
pub(super) fn following(
    draft: &Draft,
    moved: &[String],
    moves: &[(String, String)],
    reach: Reach,
) -> Result<Vec<(String, String)>> {
    let Some((from, _)) = moves.first() else { return Ok(Vec::new()) };
    let tree = draft.tree();
    let mut files =
        match (reach, Place::around(from).filter(|place| place.id.milestone().is_some())) {
            (Reach::Milestone, Some(place)) => {
                tree.files(&Place { filed: false, ..place }.folder())?
            }
            _ => files_in_reach(draft, reach)?,
        };
    files.extend_from_slice(moved);
    files.retain(|file| file.ends_with(".md") && !file.starts_with("templates/"));
    files.sort_unstable();
    files.dedup();
    let targets: HashMap<&str, &str> =
        moves.iter().map(|(from, to)| (from.as_str(), to.as_str())).collect();
    let after_move = |path: &str| {
        path::and_above(path)
            .find_map(|from| Some(format!("{}{}", targets.get(from)?, path::below(path, from)?)))
    };
    board::filter_map(&files, |file| {
        let Ok(Some(text)) = tree.text(file) else { return Ok(None) };
        let new_file = after_move(file);
        if new_file.is_none() && moves.len() == 1 && !text.contains(path::name(from)) {
            return Ok(None);
        }
        let follow = |link: Link| {
            let target = path::resolve(file, &link.path);
            let (file, target) =
                (new_file.as_ref().unwrap_or(file), after_move(&target).unwrap_or(target));
            (path::resolve(file, &link.path) != target).then(|| retarget(&link, file, &target))
        };
        let splices: Vec<Splice> = markdown::links(&text).into_iter().filter_map(follow).collect();
        let is_broken =
            || Place::of(file).is_some_and(|place| Item::parse(place, text.clone()).flaw.is_some());
        Ok((!splices.is_empty() && !is_broken())
            .then(|| (file.clone(), markdown::splice(&text, splices))))
    })
}

/// Points a link in `file` at `target`, keeping its `./` and its closing slash.
pub fn retarget(link: &Link, file: &str, target: &str) -> Splice {
    let spelt = |c: char| match c.is_ascii_control() || " ()<>#?%|".contains(c) {
        true => format!("%{:02X}", u32::from(c)),
        false => c.to_string(),
    };
    let relative = path::relative(file, target);
    let dot = if link.path.starts_with("./") && !relative.starts_with('.') { "./" } else { "" };
    let slash = if link.path.ends_with('/') { "/" } else { "" };
    Splice::replace(
        link.range.clone(),
        format!("{dot}{}{slash}", relative.chars().map(spelt).collect::<String>()),
    )
}

/// A link within the board that leads nowhere.
pub struct Broken {
    pub link: Link,
    /// Where its target lies, if only a move to or from `done/` or `blocked/` left it stale.
    pub now_at: Option<String>,
}

/// The broken links of a file. Those that lead out of the board are not followed.
pub fn broken(tree: &dyn Tree, file: &str, source: &str) -> Result<Vec<Broken>> {
    let mut broken = Vec::new();
    for link in markdown::links(source) {
        let target = path::resolve(file, &link.path);
        if !path::is_inside(&target) || tree.node(&target)?.is_some() {
            continue;
        }
        let homes = other_homes(file);
        let meant = homes.iter().flat_map(|file| other_homes(&path::resolve(file, &link.path)));
        broken.push(Broken { now_at: found_at(tree, meant)?, link });
    }
    Ok(broken)
}

/// The one of these paths that exists, if exactly one does.
pub fn found_at(
    tree: &dyn Tree,
    paths: impl IntoIterator<Item = String>,
) -> Result<Option<String>> {
    let mut found = BTreeSet::new();
    for path in paths {
        found.extend(tree.node(&path)?.map(|_| path));
    }
    Ok(found.pop_first().filter(|_| found.is_empty()))
}

/// Everywhere that a path can lie as the item around it moves.
pub fn other_homes(path: &str) -> Vec<String> {
    let Some(place) = Place::around(path) else { return vec![path.to_owned()] };
    let rest = path::below(path, &place.extent()).unwrap_or_default();
    Place::homes(place.id).into_iter().map(|home| home.extent() + rest).collect()
}

impl Draft<'_> {
    /// Points the links that a move left stale at where their targets are now.
    pub fn mend_links(&mut self, file: &str) -> Result<()> {
        let stale = broken(self.tree(), file, &self.tree().text(file)?.unwrap_or_default())?;
        self.splice(
            file,
            stale.into_iter().filter_map(|it| Some(retarget(&it.link, file, &it.now_at?))),
        )
    }
}

/// Folders are listed side by side.
fn files_in_reach(draft: &Draft, reach: Reach) -> Result<Vec<String>> {
    let (tree, workstreams) = (draft.tree(), draft.board().workstreams()?);
    let archives: Vec<String> = workstreams.iter().map(|id| Shelf::Done.folder(*id)).collect();
    let (mut files, mut folders) = (Vec::new(), Vec::new());
    let is_whole = reach == Reach::Everywhere;
    let mut tops: Vec<String> =
        workstreams.iter().map(|id| id.name()).chain([String::new()]).collect();
    tops.extend(archives.iter().filter(|_| is_whole).cloned());
    for top in &tops {
        for entry in tree.list(top)? {
            let path = path::join(top, &entry.name);
            match entry.node {
                Node::Folder
                    if archives.contains(&path)
                        || (top.is_empty() && (!is_whole || tops.contains(&path))) => {}
                Node::Folder => folders.push(path),
                _ => files.push(path),
            }
        }
    }
    files.extend(
        board::filter_map(&folders, |folder| Tree::files(tree, folder).map(Some))?
            .into_iter()
            .flatten(),
    );
    Ok(files)
}
