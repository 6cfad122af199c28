//! The board's folder on disk. No path leaves it: symbolic links are seen, never followed.

use std::collections::HashMap;
use std::fs::{self, File, FileType, Metadata};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::RwLock;

use super::{Entry, LOCAL, Node, Tree, not_a_file, path, shown, within_limit};
use crate::error::{Error, Result};

/// It remembers which paths are real folders, so make one for each look at the board.
pub struct Folder {
    root: PathBuf,
    is_folder: RwLock<HashMap<String, bool>>,
}

impl Folder {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), is_folder: RwLock::default() }
    }

    fn is_real_folder(&self, folder: &str) -> Result<bool> {
        if folder.is_empty() {
            return Ok(true);
        }
        if let Some(known) = self.is_folder.read().ok().and_then(|known| known.get(folder).copied()) {
            return Ok(known);
        }
        let is_folder = self.metadata(folder)?.is_some_and(|metadata| metadata.is_dir());
        self.remember(folder.to_owned(), is_folder);
        Ok(is_folder)
    }

    fn remember(&self, folder: String, is_folder: bool) {
        if let Ok(mut known) = self.is_folder.write() {
            known.insert(folder, is_folder);
        }
    }

    fn metadata(&self, path: &str) -> Result<Option<Metadata>> {
        if !path::is_inside(path) || !self.is_real_folder(path::parent(path))? {
            return Ok(None);
        }
        unless_missing(fs::symlink_metadata(self.root.join(path)), path)
    }
}

fn unless_missing<T>(result: io::Result<T>, path: &str) -> Result<Option<T>> {
    match result {
        Err(cause)
            if matches!(
                cause.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::InvalidFilename | io::ErrorKind::InvalidInput
            ) =>
        {
            Ok(None)
        }
        result => result.map(Some).map_err(|cause| Error::io("read", shown(path), &cause)),
    }
}

fn node(file_type: FileType) -> Node {
    match (file_type.is_file(), file_type.is_dir()) {
        (true, _) => Node::File,
        (_, true) => Node::Folder,
        _ => Node::Other,
    }
}

impl Tree for Folder {
    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        if !self.is_real_folder(folder)? {
            return Ok(entries);
        }
        for entry in unless_missing(fs::read_dir(self.root.join(folder)), folder)?.into_iter().flatten() {
            let found = unless_missing(entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))), folder)?;
            let Some((Ok(name), file_type)) = found.map(|(name, file_type)| (name.into_string(), file_type)) else {
                continue;
            };
            if !path::is_inside(&name) {
                continue;
            }
            if file_type.is_dir() {
                self.remember(path::join(folder, &name), true);
            }
            entries.push(Entry { name, node: node(file_type) });
        }
        Ok(entries)
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(metadata) = self.metadata(path)? else { return Ok(None) };
        if !metadata.is_file() {
            return Err(not_a_file(path));
        }
        within_limit(path, metadata.len())?;
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        let read = File::open(self.root.join(path)).and_then(|file| file.take(metadata.len()).read_to_end(&mut bytes));
        Ok(unless_missing(read, path)?.map(|_| bytes))
    }

    fn node(&self, path: &str) -> Result<Option<Node>> {
        Ok(self.metadata(path)?.map(|metadata| node(metadata.file_type())))
    }

    fn files(&self, folder: &str) -> Result<Vec<String>> {
        let mut files = Vec::new();
        if !self.is_real_folder(folder)? {
            return Ok(files);
        }
        let walk = walkdir::WalkDir::new(self.root.join(folder)).into_iter();
        for entry in walk.filter_entry(|entry| entry.file_name() != LOCAL && entry.file_name() != ".git") {
            let Some(entry) = unless_missing(entry.map_err(io::Error::from), folder)? else { continue };
            if !entry.file_type().is_dir() {
                files.extend(
                    entry.path().strip_prefix(&self.root).ok().and_then(|path| path.to_str()).map(String::from),
                );
            }
        }
        files.sort();
        Ok(files)
    }
}
