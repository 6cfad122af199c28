//! Links into the board from the project's own documents. They follow a move, as links within it do.
//!
//! These files are no part of the board's transaction. Each is replaced whole after it, and a link
//! that a crash or a `git mv` left behind is found by `check`.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use crate::board::{Board, Place};
use crate::check::Problem;
use crate::edit::links;
use crate::error::{IoContext, Result};
use crate::markdown::{self, LineNumbers, Link};
use crate::project::{Changed, Mode, Project};
use crate::tree::{BOARD, Folder, Tree, path, shown};

/// Where documents are looked for, beside the project folder itself. Walking all of a project would slow every move.
const FOLDERS: [&str; 4] = ["docs", "doc", "documentation", ".github"];

/// A Markdown file that mentions the board.
struct Document {
    /// From the project folder.
    path: String,
    text: String,
}

impl Document {
    fn all(project: &Path) -> Vec<Self> {
        let is_own = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules")
        };
        let below =
            FOLDERS.map(|folder| WalkDir::new(project.join(folder)).follow_root_links(false));
        let walks = [WalkDir::new(project).max_depth(1)].into_iter().chain(below);
        let (files, mut documents) = (Folder::new(project), Vec::new());
        for entry in walks
            .flat_map(|walk| walk.sort_by_file_name().into_iter().filter_entry(is_own))
            .flatten()
        {
            let path = entry.path().strip_prefix(project).ok().and_then(Path::to_str);
            if let Some(path) = path.filter(|path| path.ends_with(".md") || path.ends_with(".mdx"))
                && let Ok(Some(text)) = files.text(path)
                && text.contains(BOARD)
            {
                documents.push(Self { path: path.to_owned(), text });
            }
        }
        documents
    }

    /// Its links into the board, each with its target's path there.
    fn links(&self) -> Vec<(Link, String)> {
        let within = |link: Link| {
            let target = path::resolve(&self.path, &link.path);
            let target = path::below(&target, BOARD)?.strip_prefix('/')?.to_owned();
            path::is_inside(&target).then_some((link, target))
        };
        markdown::links(&self.text).into_iter().filter_map(within).collect()
    }

    /// Its links that lead nowhere. An item that got another id is looked for among `moved`.
    fn broken(&self, board: &Board, moved: &[&str]) -> Result<Vec<links::Broken>> {
        let mut broken = Vec::new();
        for (link, target) in self.links() {
            if board.tree().node(&target)?.is_none() {
                let mut now_at = links::found_at(board.tree(), links::other_homes(&target))?;
                if now_at.is_none() {
                    now_at = renumbered(board, &target, moved)?;
                }
                broken.push(links::Broken { link, now_at });
            }
        }
        Ok(broken)
    }

    /// Points these links at where their targets are now, and says whether that changed the file.
    fn mend(&self, project: &Path, broken: &[links::Broken]) -> Result<bool> {
        let splices = broken.iter().filter_map(|it| {
            Some(links::retarget(&it.link, &self.path, &shown(it.now_at.as_ref()?)))
        });
        let text = markdown::splice(&self.text, splices);
        if text == self.text {
            return Ok(false);
        }
        replace(&project.join(&self.path), &markdown::repadded(&self.text, &text))
            .or_cannot("write", &self.path)?;
        Ok(true)
    }
}

/// Where a path lies now, if the item around it is one of `moved` under another id.
fn renumbered(board: &Board, target: &str, moved: &[&str]) -> Result<Option<String>> {
    let Some(old) = Place::around(target) else { return Ok(None) };
    let rest = path::below(target, &old.extent()).unwrap_or_default();
    let ids: BTreeSet<_> =
        moved.iter().filter_map(|path| Place::of(path)).map(|it| it.id).collect();
    for id in ids {
        for former in board.file(id)?.map(|item| item.former_ids()).unwrap_or_default() {
            if let Some(new) = old.id.after_move(former, id) {
                let homes = Place::homes(new).into_iter().map(|home| home.extent() + rest);
                return links::found_at(board.tree(), homes);
            }
        }
    }
    Ok(None)
}

/// Replaces a file in one step, with the mode that it had.
fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    new.write_all(text.as_bytes())?;
    new.as_file().set_permissions(fs::metadata(file)?.permissions())?;
    crate::store::sync_file(new.as_file())?;
    new.persist(file)?;
    Ok(())
}

/// Makes the documents' links follow what an operation has moved, and adds those files to its result.
/// The operation stands whatever happens here, so a failure is a warning.
pub fn follow(project: &Project, operation: &mut Changed) {
    let paths = operation.changed.clone();
    if paths.iter().all(|path| project.dir.join(path).exists()) {
        return;
    }
    let moved: Vec<&str> =
        paths.iter().filter_map(|path| path::below(path, BOARD)?.strip_prefix('/')).collect();
    let has_moved = |target: &str| moved.iter().any(|path| path::below(path, target).is_some());
    let is_affected =
        |document: &Document| document.links().iter().any(|(_, target)| has_moved(target));
    let affected: Vec<Document> =
        Document::all(&project.dir).into_iter().filter(is_affected).collect();
    if operation.diff.is_some() {
        let names = affected.iter().map(|document| &document.path);
        operation
            .warnings
            .extend(names.map(|name| format!("links in {name} would follow whatever moves")));
    } else if !affected.is_empty() {
        match mend(project, &moved, &has_moved) {
            Ok(files) => operation.changed.extend(files),
            Err(error) => operation.warnings.push(format!(
                "links into the board did not follow: {error}; `pmb check` lists them"
            )),
        }
    }
}

/// Mends the stale links whose new targets are `wanted`, and gives the files that changed.
fn mend(project: &Project, moved: &[&str], wanted: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
    let writer = project.store().write("pmb, mending links")?;
    let (board, mut changed) = (Board::new(writer.tree()), Vec::new());
    for document in Document::all(&project.dir) {
        let mut broken = document.broken(&board, moved)?;
        broken.retain(|it| it.now_at.as_deref().is_some_and(wanted));
        if document.mend(&project.dir, &broken)? {
            changed.push(document.path);
        }
    }
    Ok(changed)
}

/// The documents' links that lead nowhere.
pub fn problems(project: &Project) -> Result<Vec<Problem>> {
    let documents = Document::all(&project.dir);
    project.read(|board| {
        let mut problems = Vec::new();
        for document in &documents {
            let numbers = LineNumbers::new(&document.text);
            for broken in document.broken(board, &[])? {
                problems.push(Problem {
                    path: document.path.clone(),
                    line: numbers.at(broken.link.range.start),
                    ..Problem::of_link(&broken)
                });
            }
        }
        Ok(problems)
    })
}

/// Mends the links that a move left stale. It gives the problems that are gone, and those that are left.
pub fn fix(project: &Project, mode: Mode) -> Result<(Vec<Problem>, Vec<Problem>)> {
    let (fixed, left): (Vec<_>, _) = problems(project)?.into_iter().partition(|it| it.fixable);
    if mode == Mode::Apply && !fixed.is_empty() {
        mend(project, &[], &|_| true)?;
    }
    Ok((fixed, left))
}
