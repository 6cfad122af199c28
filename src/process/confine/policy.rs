//! Which places a child may touch.

use std::path::{Path, PathBuf};

/// A child may read all that is not hidden, and write nothing that is not listed. A path covers all below it.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// Nothing within these can be hidden, since Landlock only ever adds rights.
    pub write: Vec<PathBuf>,
    /// Files that it cannot read, and sockets that it cannot reach.
    pub hidden: Vec<PathBuf>,
    /// Exceptions to `hidden`.
    pub read: Vec<PathBuf>,
}

/// From the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Right {
    None,
    Read,
    Write,
}

/// A policy as the files are now: the real paths at which a child's right changes, each after those above it.
#[derive(Debug, Clone)]
pub(in crate::process) struct Rules(pub(super) Vec<(PathBuf, Right)>);

impl Policy {
    pub(super) fn rules(&self) -> Rules {
        let lists =
            [(&self.write, Right::Write), (&self.read, Right::Read), (&self.hidden, Right::None)];
        let mut named = Vec::new();
        for (paths, right) in lists {
            named.extend(paths.iter().filter_map(|path| Some((path.canonicalize().ok()?, right))));
        }
        // The sort is stable, so a path that is named twice keeps the greater right.
        named.sort_by(|(one, _), (other, _)| one.cmp(other));
        named.dedup_by(|(one, _), (other, _)| one == other);
        let mut rules = Rules(Vec::new());
        for (path, right) in named {
            let inherited = rules.right_at(&path);
            if inherited != Right::Write && inherited != right {
                rules.0.push((path, right));
            }
        }
        rules
    }

    /// Whether a child may write to `path`.
    pub fn lets_write(&self, path: &Path) -> bool {
        let path = real(path);
        self.write.iter().any(|place| path.starts_with(real(place)))
    }
}

impl Rules {
    /// `path` must be a real one.
    pub(super) fn right_at(&self, path: &Path) -> Right {
        let nearest = self.0.iter().rfind(|(place, _)| path.starts_with(place));
        nearest.map_or(Right::Read, |(_, right)| *right)
    }
}

/// A path with the links resolved in as much of it as exists.
pub(super) fn real(path: &Path) -> PathBuf {
    for existing in path.ancestors() {
        if let (Ok(real), Ok(rest)) = (existing.canonicalize(), path.strip_prefix(existing)) {
            return real.join(rest).components().collect();
        }
    }
    path.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_rule_counts_but_nothing_writable_is_hidden() {
        let top = tempfile::tempdir().unwrap();
        let at = |name: &str| top.path().canonicalize().unwrap().join(name);
        for folder in ["a/b/c", "a/w/h", "ab", "both"] {
            std::fs::create_dir_all(at(folder)).unwrap();
        }
        std::os::unix::fs::symlink(at("a/b/c"), at("link")).unwrap();
        let policy = Policy {
            write: vec![at("a/w")],
            hidden: ["link", "a", "a/w/h", "both", "missing"].map(at).into(),
            read: vec![at("a/b"), at("both")],
        };
        for (path, right) in [
            ("a/x", Right::None),
            ("a/b/x", Right::Read),
            ("a/b/c/x", Right::None),
            ("a/w/h/x", Right::Write),
            ("ab", Right::Read),
            ("both", Right::Read),
        ] {
            assert_eq!(policy.rules().right_at(&at(path)), right, "{path}");
        }
    }
}
