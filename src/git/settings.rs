//! Git's configuration as git itself reads it. libgit2 misses some includes and some files.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::{Git, Repo};
use crate::error::Result;

/// Every setting that applies to a repository, in the order that git reads them.
#[derive(Debug, Default)]
pub struct Settings(Vec<Setting>);

#[derive(Debug)]
pub struct Setting {
    /// With its section and its name in lower case.
    pub key: String,
    /// `None` for a key that stands alone, which means true.
    pub value: Option<OsString>,
}

impl Settings {
    pub(super) fn read(git: &Git) -> Result<Self> {
        Ok(Self::parse(&git.bytes(&["config", "-z", "--list"])?))
    }

    fn parse(listing: &[u8]) -> Self {
        let mut settings = Vec::new();
        for record in listing.split(|byte| *byte == 0).filter(|record| !record.is_empty()) {
            let mut parts = record.splitn(2, |byte| *byte == b'\n');
            let key = String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned();
            let value = parts.next().map(|value| OsStr::from_bytes(value).to_owned());
            settings.push(Setting { key, value });
        }
        Self(settings)
    }

    pub fn all(&self) -> &[Setting] {
        &self.0
    }

    fn last(&self, key: &str) -> Option<&Setting> {
        self.0.iter().rfind(|setting| setting.key == key)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.last(key)?.value.as_ref()?.to_str()
    }

    /// A path, with a leading `~/` expanded.
    pub fn path(&self, key: &str) -> Option<PathBuf> {
        let path = PathBuf::from(self.last(key)?.value.as_ref()?);
        match path.strip_prefix("~") {
            Ok(rest) => Some(std::env::home_dir()?.join(rest)),
            Err(_) => Some(path),
        }
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.last(key).is_some_and(Setting::is_on)
    }

    /// Whether git may have left objects on a remote, to fetch them when they are needed.
    pub fn is_partial_clone(&self) -> bool {
        self.last("extensions.partialclone").is_some()
            || self.0.iter().any(|setting| setting.key.ends_with(".promisor") && setting.is_on())
    }
}

impl Repo {
    /// The address in a remote's setting as an absolute path, if it is a relative one.
    pub fn absolute_url(&self, setting: &Setting) -> Option<PathBuf> {
        let url = setting
            .remote_url()
            .filter(|url| !url.contains(':') && !url.starts_with(['/', '~']))?;
        self.root.join(url).canonicalize().ok()
    }
}

impl Setting {
    pub fn new(key: &str, value: impl AsRef<OsStr>) -> Self {
        Self { key: key.to_owned(), value: Some(value.as_ref().to_owned()) }
    }

    /// Its value, if it is the address of a remote.
    pub fn remote_url(&self) -> Option<&str> {
        let is_url = self.key.starts_with("remote.")
            && (self.key.ends_with(".url") || self.key.ends_with(".pushurl"));
        self.value.as_ref()?.to_str().filter(|url| is_url && !url.is_empty())
    }

    fn is_on(&self) -> bool {
        self.value
            .as_deref()
            .is_none_or(|value| git2::Config::parse_bool(value).unwrap_or_default())
    }

    /// The setting as lines of a configuration file.
    pub fn to_file(&self) -> Vec<u8> {
        let (section, name) = self.key.rsplit_once('.').unwrap_or_default();
        let mut lines = match section.split_once('.') {
            Some((section, subsection)) => {
                [format!("[{section} ").as_bytes(), &quoted(subsection.as_bytes()), b"]"].concat()
            }
            None => format!("[{section}]").into_bytes(),
        };
        lines.extend(format!("\n\t{name}").bytes());
        if let Some(value) = &self.value {
            lines.extend(b" = ");
            lines.extend(quoted(value.as_bytes()));
        }
        lines.push(b'\n');
        lines
    }
}

fn quoted(text: &[u8]) -> Vec<u8> {
    let mut quoted = vec![b'"'];
    for &byte in text {
        match byte {
            b'"' | b'\\' => quoted.extend([b'\\', byte]),
            b'\n' => quoted.extend(b"\\n"),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'"');
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_that_is_written_reads_back_the_same() {
        let listing = b"commit.gpgsign\0url.a\"b.c.insteadof\n x\\y \"z\" #\n\xe9 \0a.b\noff\0";
        let settings = Settings::parse(listing);
        assert!(settings.is_on("commit.gpgsign"));
        assert!(!settings.is_on("a.b"));
        let folder = tempfile::tempdir().unwrap();
        let file: Vec<u8> = settings.all().iter().flat_map(Setting::to_file).collect();
        std::fs::write(folder.path().join("config"), file).unwrap();
        let read = Git::new(folder.path()).bytes(&["config", "-z", "--list", "--file", "config"]);
        assert_eq!(read.unwrap(), listing);
    }
}
