//! The board's folder on disk. No path leaves it: symbolic links are seen, never followed.

use std::collections::HashMap;
use std::fs::{self, File, FileType};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{OnceLock, RwLock};

use rustix::fs::{Mode, OFlags};

use super::{Entry, LOCAL, Node, Tree, not_a_file, path, shown, within_limit};
use crate::error::{Error, Result};

/// It remembers which paths are real folders, so make one for each look at the board.
pub struct Folder {
    root: PathBuf,
    /// Files are opened from here, which spares the kernel the way down to it.
    handle: OnceLock<File>,
    known: RwLock<HashMap<String, Known>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Known {
    NoFolder,
    Folder,
    /// A folder, and all the folders in it are known too.
    Listed,
}

impl Folder {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), handle: OnceLock::new(), known: RwLock::default() }
    }

    fn is_real_folder(&self, folder: &str) -> Result<bool> {
        if folder.is_empty() {
            return Ok(true);
        }
        if let Ok(known) = self.known.read() {
            match known.get(folder) {
                Some(known) => return Ok(*known != Known::NoFolder),
                None if known
                    .get(path::parent(folder))
                    .is_some_and(|above| *above != Known::Folder) =>
                {
                    return Ok(false);
                }
                None => {}
            }
        }
        let is_folder = self.node(folder)? == Some(Node::Folder);
        self.remember([(
            folder.to_owned(),
            if is_folder { Known::Folder } else { Known::NoFolder },
        )]);
        Ok(is_folder)
    }

    fn remember(&self, found: impl IntoIterator<Item = (String, Known)>) {
        let Ok(mut known) = self.known.write() else { return };
        for (folder, new) in found {
            known.entry(folder).and_modify(|old| *old = new.max(*old)).or_insert(new);
        }
    }

    /// Whether the way to a path lies within the board and through real folders.
    fn is_reachable(&self, path: &str) -> Result<bool> {
        Ok(path::is_inside(path) && self.is_real_folder(path::parent(path))?)
    }

    /// A link is refused, and a named pipe does not block.
    fn open(&self, path: &str) -> io::Result<File> {
        let root = match self.handle.get() {
            Some(root) => root,
            None => File::open(&self.root).map(|root| self.handle.get_or_init(|| root))?,
        };
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(root, path, flags, Mode::empty())?.into())
    }
}

fn unless_missing<T>(result: io::Result<T>, path: &str) -> Result<Option<T>> {
    match result {
        Err(cause)
            if matches!(
                cause.kind(),
                io::ErrorKind::NotFound
                    | io::ErrorKind::InvalidFilename
                    | io::ErrorKind::InvalidInput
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
        for entry in
            unless_missing(fs::read_dir(self.root.join(folder)), folder)?.into_iter().flatten()
        {
            let found = unless_missing(
                entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))),
                folder,
            )?;
            let Some((Ok(name), file_type)) =
                found.map(|(name, file_type)| (name.into_string(), file_type))
            else {
                continue;
            };
            if !path::is_inside(&name) {
                continue;
            }
            entries.push(Entry { name, node: node(file_type) });
        }
        let folders = entries.iter().filter(|entry| entry.node == Node::Folder);
        let found = folders.map(|entry| (path::join(folder, &entry.name), Known::Folder));
        self.remember(found.chain([(folder.to_owned(), Known::Listed)]));
        Ok(entries)
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        if !self.is_reachable(path)? {
            return Ok(None);
        }
        let opened = match unless_missing(
            self.open(path).and_then(|file| Ok((file.metadata()?, file))),
            path,
        ) {
            Err(_) if self.node(path)? == Some(Node::Other) => return Err(not_a_file(path)),
            opened => opened?,
        };
        let Some((metadata, file)) = opened else { return Ok(None) };
        if !metadata.is_file() {
            return Err(not_a_file(path));
        }
        within_limit(path, metadata.len())?;
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        Ok(unless_missing(file.take(metadata.len()).read_to_end(&mut bytes), path)?.map(|_| bytes))
    }

    fn node(&self, path: &str) -> Result<Option<Node>> {
        if !self.is_reachable(path)? {
            return Ok(None);
        }
        Ok(unless_missing(fs::symlink_metadata(self.root.join(path)), path)?
            .map(|found| node(found.file_type())))
    }

    fn files(&self, folder: &str) -> Result<Vec<String>> {
        let mut files = Vec::new();
        if !self.is_real_folder(folder)? {
            return Ok(files);
        }
        let walk = walkdir::WalkDir::new(self.root.join(folder)).into_iter();
        for entry in
            walk.filter_entry(|entry| entry.file_name() != LOCAL && entry.file_name() != ".git")
        {
            let Some(entry) = unless_missing(entry.map_err(io::Error::from), folder)? else {
                continue;
            };
            if !entry.file_type().is_dir() {
                files.extend(
                    entry
                        .path()
                        .strip_prefix(&self.root)
                        .ok()
                        .and_then(|path| path.to_str())
                        .map(String::from),
                );
            }
        }
        files.sort();
        Ok(files)
    }
}
