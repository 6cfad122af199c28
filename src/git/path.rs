//! Paths as git has them: bytes, which need not be UTF-8.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A path from the top of the repository, with `/` between its parts.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(Vec<u8>);

impl RepoPath {
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        Self(bytes.as_ref().to_owned())
    }

    pub fn from_path(path: &Path) -> Self {
        Self::new(path.as_os_str().as_bytes())
    }

    /// The path for showing and for matching globs. It may no longer name the file, so look nothing up by it.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub fn join(&self, name: impl AsRef<[u8]>) -> Self {
        if self.0.is_empty() {
            return Self::new(name);
        }
        Self([&self.0, &b"/"[..], name.as_ref()].concat())
    }

    /// Whether this is `folder` or lies below it. Every path lies below the empty one.
    pub fn is_within(&self, folder: impl AsRef<[u8]>) -> bool {
        self.as_path().starts_with(OsStr::from_bytes(folder.as_ref()))
    }

    /// The folder, if git printed this path with a `/` at its end to say that it is one.
    pub fn as_folder(&self) -> Option<Self> {
        self.0.strip_suffix(b"/").map(Self::new)
    }

    /// Reads the output of a command with `-z`.
    pub fn split(list: &[u8]) -> Vec<Self> {
        list.split(|byte| *byte == 0).filter(|path| !path.is_empty()).map(Self::new).collect()
    }

    /// Writes the input for a command with `-z`.
    pub fn list<'a>(paths: impl IntoIterator<Item = &'a Self>) -> Vec<u8> {
        paths.into_iter().flat_map(|path| path.0.iter().copied().chain([0])).collect()
    }

    /// A pathspec that matches only this path and what is below it.
    pub fn pathspec(&self) -> Self {
        Self([b":(top,literal)", &self.0[..]].concat())
    }
}

impl AsRef<[u8]> for RepoPath {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<OsStr> for RepoPath {
    fn as_ref(&self) -> &OsStr {
        OsStr::from_bytes(&self.0)
    }
}

impl Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text())
    }
}

#[cfg(test)]
mod tests {
    use super::RepoPath;

    #[test]
    fn bytes_survive_a_list_and_folders_are_whole_names() {
        let paths = [RepoPath::new(b"caf\xe9/a"), RepoPath::new("line\nbreak")];
        assert_eq!(RepoPath::split(&RepoPath::list(&paths)), paths);
        assert!(paths[0].is_within(b"caf\xe9"));
        assert!(paths[0].is_within(""));
        assert!(!paths[0].is_within("caf"));
    }
}
