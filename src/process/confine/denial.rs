//! Telling from a child's output what confinement kept it from.
//!
//! The kernel gives only a plain error, but programs name the path. That is held against the rules.

use std::fmt::{self, Display};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::Rules;
use super::policy::{Right, real};
use crate::text;

const REFUSALS: [&str; 7] = [
    "ermission denied",
    "peration not permitted",
    "ead-only file system",
    "EACCES",
    "EPERM",
    "EROFS",
    "AccessDenied",
];

/// Under bubblewrap a hidden folder is empty.
const ABSENCES: [&str; 4] = ["o such file", "ENOENT", "Directory nonexistent", "cannot open"];

const WRITING: [&str; 9] =
    ["create", "writ", "touch", "mkdir", "remove", "unlink", "rename", "tee:", "ead-only file"];

/// How many lines may lie between a path and its error, as in Cargo's "Caused by".
const REACH: usize = 3;

/// A longer line is data.
const LONGEST_LINE: usize = 4096;

/// What a child was kept from. Its text follows "confinement", and ends with the setting that allows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Denial {
    path: PathBuf,
    key: Key,
    /// The path to allow. For a new file that is its folder.
    pub remedy: PathBuf,
}

/// The key of `confine` that allows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Key {
    Read,
    Write,
    Sockets,
}

/// Reads a child's output for the first denial.
#[derive(Debug)]
pub struct Denials {
    rules: Rules,
    dir: PathBuf,
    /// The last line with a path in it, and how many have come since.
    earlier: (String, usize),
    pub found: Option<Denial>,
}

impl Denials {
    pub(in crate::process) fn new(rules: Rules, dir: PathBuf) -> Self {
        Self { rules, dir, earlier: (String::new(), 0), found: None }
    }

    pub fn hear(&mut self, line: &str) {
        if self.found.is_some() || line.len() > LONGEST_LINE {
            return;
        }
        let says = |words: &[&str]| words.iter().any(|word| line.contains(word));
        let has_path = line.contains('/');
        if says(&REFUSALS) {
            let (earlier, age) = &self.earlier;
            self.found = self.judge(if has_path || *age >= REACH { line } else { earlier }, true);
        } else if has_path && says(&ABSENCES) {
            self.found = self.judge(line, false);
        }
        self.earlier.1 += 1;
        if has_path {
            self.earlier = (line.to_owned(), 0);
        }
    }

    fn judge(&self, line: &str, is_refusal: bool) -> Option<Denial> {
        let words = line.split(' ').filter(|word| !word.contains('/'));
        let words = words.collect::<Vec<_>>().join(" ").to_lowercase();
        let is_writing = WRITING.iter().any(|word| words.contains(word));
        paths_in(line).into_iter().rev().find_map(|path| {
            let path = real(&self.dir.join(path));
            let right = self.rules.right_at(&path);
            if right == Right::Write || !(is_refusal || right == Right::None) {
                return None;
            }
            let kind = path.metadata().ok().map(|found| found.file_type());
            let is_kept = right == Right::None && !is_writing;
            let (key, remedy) = match kind {
                Some(kind) if is_kept && kind.is_socket() => (Key::Sockets, path.clone()),
                Some(kind) if is_kept && (kind.is_file() || !is_refusal) => {
                    (Key::Read, path.clone())
                }
                _ if !is_refusal && !is_writing => return None,
                Some(_) if words.contains("remove") || words.contains("unlink") => {
                    (Key::Write, path.parent()?.to_owned())
                }
                Some(_) => (Key::Write, path.clone()),
                None => (Key::Write, place_for_new(&path, &words)?),
            };
            // What pmb itself may not do is no work of confinement.
            let access = if key == Key::Read { Access::READ_OK } else { Access::WRITE_OK };
            rustix::fs::access(remedy.ancestors().find(|it| it.exists())?, access).ok()?;
            Some(Denial { path, key, remedy })
        })
    }
}

/// pmb makes the folders that `confine.write` names, so one that is missing can be named itself.
fn place_for_new(path: &Path, words: &str) -> Option<PathBuf> {
    let first_missing = path.ancestors().take_while(|above| !above.exists()).last()?;
    let is_folder = first_missing != path
        || ["mkdir", "create dir", "create cache dir"].iter().any(|word| words.contains(word));
    let place = if is_folder { first_missing } else { path.parent()? };
    // Such as `/api/users` in a test's message.
    (first_missing.parent() != Some(Path::new("/"))
        || first_missing == path
        || words.contains("creat"))
    .then(|| place.to_owned())
}

/// The paths in a line that may lead out of a workspace, but for the name of the program that speaks.
fn paths_in(line: &str) -> Vec<&str> {
    let is_program = |first: &str| {
        ["sh", "bash", "dash", "env"].iter().any(|it| first.ends_with(&format!("/{it}")))
    };
    let line = match line.split_once(": ") {
        Some((first, rest)) if is_program(first) => rest,
        _ => line,
    };
    let mut paths = Vec::new();
    for part in line.split(['\'', '"', '`', '‘', '’']) {
        let is_path = |text: &&str| text.starts_with('/') || text.starts_with("../");
        let part = part.trim_start_matches("unix://");
        // Within quotes, or between colons, a path may hold spaces.
        for phrase in part.split(": ") {
            let start = phrase.find(" /").map_or(0, |at| at + 1);
            let whole = phrase.get(start..).filter(is_path).filter(|whole| {
                let (folder, name) = whole.rsplit_once('/').unwrap_or_default();
                !name.contains(' ') && Path::new(folder).exists()
            });
            match whole {
                Some(whole) => paths.push(whole.trim_end_matches([':', ',', ')'])),
                None => paths.extend(
                    phrase
                        .split([' ', '(', ')', ',', ':', '[', ']', '='])
                        .filter(is_path)
                        .filter(|path| !path.starts_with("//")),
                ),
            }
        }
    }
    paths
}

/// With `~` for the home folder.
fn shown(path: &Path) -> String {
    let home = std::env::home_dir().map(|home| real(&home)).filter(|home| home.parent().is_some());
    match home.and_then(|home| path.strip_prefix(home).ok()) {
        Some(within) => format!("~/{}", within.display()),
        None => path.display().to_string(),
    }
}

impl Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, key) = match self.key {
            Key::Read => ("reading", "read"),
            Key::Write => ("writing", "write"),
            Key::Sockets => ("reaching", "sockets"),
        };
        let mut remedy = shown(&self.remedy);
        if !remedy.chars().all(|c| c.is_ascii_alphanumeric() || "~/._-".contains(c)) {
            remedy = serde_json::Value::from(remedy).to_string();
        }
        let path = text::printable(&shown(&self.path));
        write!(
            f,
            "kept it from {verb} `{path}`; to allow that, add `confine: {{{key}: [{remedy}]}}` to .pm/config.yaml"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::super::Policy;
    use super::*;

    #[test]
    fn a_denial_is_read_from_the_words_of_common_tools() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        for file in ["keys/id", "work/run.sh", "my files/a"] {
            std::fs::create_dir_all(top.join(file).parent().unwrap()).unwrap();
            std::fs::write(top.join(file), "").unwrap();
        }
        let policy =
            Policy { write: vec![top.join("work")], hidden: vec![top.join("keys")], read: vec![] };
        let (read, write) = (|path| Some((Key::Read, path)), |path| Some((Key::Write, path)));
        for (said, wanted) in [
            ("cat: @/keys/id: Permission denied", read("keys/id")),
            ("cat: ../keys/id: No such file or directory", read("keys/id")),
            ("PermissionError: [Errno 13] Permission denied: '@/keys/id'", read("keys/id")),
            ("/bin/sh: 1: cannot create @/keys/id: Permission denied", write("keys/id")),
            ("/bin/sh: 1: cannot create @/my files/b: Read-only file system", write("my files")),
            ("touch: cannot touch '@/new': Operation not permitted", write("")),
            ("rm: cannot remove '@/my files/a': Permission denied", write("my files")),
            ("Error: EACCES: permission denied, mkdir '@/cache'", write("cache")),
            ("go: open @/go/pkg/x: permission denied", write("go")),
            ("error: failed to open `@/a/b`\n\nCaused by:\n  Permission denied", write("a")),
            ("/bin/sh: 1: ./run.sh: Permission denied", None),
            ("/bin/sh: 1: @/work/run.sh: Permission denied", None),
            ("cat: @/keys/none: No such file or directory", None),
            ("GET /api/users: permission denied", None),
            ("reading @/keys/id", None),
        ] {
            let mut denials = Denials::new(policy.rules(), top.join("work"));
            said.replace('@', top.to_str().unwrap()).lines().for_each(|line| denials.hear(line));
            let found = denials.found.map(|denial| (denial.key, denial.remedy));
            assert_eq!(found, wanted.map(|(key, path)| (key, top.join(path))), "{said}");
        }
    }
}
