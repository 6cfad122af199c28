//! Sets of paths, written as globs relative to the project folder.

use std::collections::{HashSet, VecDeque};
use std::sync::OnceLock;

use globset::{ErrorKind, Glob, GlobBuilder, GlobSet};
use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::{start, syntax};
use regex_automata::{Anchored, MatchKind};

use crate::error::{Error, Result};

const MAX_AUTOMATON_BYTES: usize = 1 << 20;
const MAX_SEARCH_STATES: usize = 100_000;

/// The paths that a list of globs covers. An empty list covers none.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    entries: Vec<Entry>,
    matcher: GlobSet,
    language: OnceLock<Option<Language>>,
}

/// One glob as the user wrote it, in each way that it can be read.
#[derive(Debug, Clone)]
struct Entry {
    text: String,
    /// The paths that it spells out.
    itself: Vec<Glob>,
    /// What is under them, if it may name a folder.
    below: Vec<Glob>,
}

impl Scope {
    pub fn new(globs: &[String]) -> Result<Self> {
        let entries: Vec<Entry> =
            globs.iter().map(|glob| Entry::new(glob)).collect::<Result<_>>()?;
        let matcher = GlobSet::new(entries.iter().flat_map(Entry::globs))
            .map_err(|cause| bad_glob(cause.glob().unwrap_or_default(), cause.kind()))?;
        Ok(Self { entries, matcher, language: OnceLock::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn matches(&self, path: impl AsRef<str>) -> bool {
        self.matcher.is_match(path.as_ref().trim_start_matches("./"))
    }

    /// Whether one of its globs is this very path.
    pub fn spells_out(&self, path: &str) -> bool {
        self.entries.iter().any(|entry| entry.text == path)
    }

    /// A path that both cover, if there is one. Globs that are too intricate to compare are taken to overlap.
    pub fn overlap(&self, other: &Self) -> Option<String> {
        let may_meet = |a: &&Entry| {
            other
                .entries
                .iter()
                .any(|b| a.prefix().starts_with(b.prefix()) || b.prefix().starts_with(a.prefix()))
        };
        let suspect = self.entries.iter().find(may_meet)?;
        match search(self.language(), other.language(), true) {
            Search::Found(path) => Some(path),
            Search::Nothing => None,
            Search::TooLarge => Some(suspect.text.clone()),
        }
    }

    /// Whether every path of `other` is one of these.
    ///
    /// A plain path counts as a folder, or as a file if it has an extension: `src/api/**` contains `src/api`, and
    /// `src/*.rs` contains `src/a.rs`.
    pub fn contains(&self, other: &Self) -> bool {
        other.entries.iter().all(|entry| {
            let may_be_file =
                entry.below.is_empty() || std::path::Path::new(&entry.text).extension().is_some();
            self.entries.iter().any(|own| own.itself == entry.itself && own.below == entry.below)
                || (may_be_file && self.covers(&entry.itself))
                || (!entry.below.is_empty() && self.covers(&entry.below))
        })
    }

    /// Whether this scope lifts the protection of `path`: one of its globs matches the path and lies within `protect`.
    pub fn names(&self, path: impl AsRef<str>, protect: &Self) -> bool {
        let path = path.as_ref().trim_start_matches("./");
        let matching = self.matcher.matches(path);
        let mut globs = self.entries.iter().flat_map(Entry::globs).enumerate();
        globs.any(|(index, glob)| matching.contains(&index) && protect.covers([glob]))
    }

    fn covers<'a>(&self, globs: impl IntoIterator<Item = &'a Glob>) -> bool {
        search(Language::of(globs).as_ref(), self.language(), false) == Search::Nothing
    }

    fn language(&self) -> Option<&Language> {
        self.language
            .get_or_init(|| Language::of(self.entries.iter().flat_map(Entry::globs)))
            .as_ref()
    }
}

impl Entry {
    fn new(written: &str) -> Result<Self> {
        let trimmed = written.trim();
        if trimmed.is_empty() || trimmed.starts_with('!') {
            return Err(bad_glob(
                written,
                "it must name the paths that are in, and cannot be empty or start with `!`",
            ));
        }
        let parts: Vec<&str> =
            trimmed.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let text = if parts.is_empty() { "**".to_owned() } else { parts.join("/") };
        let plain = !text.contains('*');

        // Brackets and braces are also letters of real names, as in `app/[id]/page.tsx`.
        let mut readings = Vec::new();
        match compile(&text) {
            Ok(_) => readings.push(text.clone()),
            Err(cause) if matches!(cause.kind(), ErrorKind::InvalidRange(..)) => {}
            Err(cause) => return Err(bad_glob(written, cause.kind())),
        }
        if !text.contains('\\') {
            readings.push(escape(&text, "[]"));
            readings.extend(plain.then(|| escape(&text, "[]{}?")));
        }
        readings.dedup();

        let compile_all = |wanted: bool, suffix: &str| -> Result<Vec<Glob>> {
            let globs = readings
                .iter()
                .filter(|_| wanted)
                .map(|reading| compile(&format!("{reading}{suffix}")));
            globs.collect::<Result<_, _>>().map_err(|cause| bad_glob(written, cause.kind()))
        };
        let folders_only = trimmed.ends_with('/') && !text.ends_with("**");
        let (itself, below) =
            (compile_all(plain || !folders_only, "")?, compile_all(plain || folders_only, "/**")?);
        Ok(Self { text, itself, below })
    }

    fn globs(&self) -> impl Iterator<Item = &Glob> {
        self.itself.iter().chain(&self.below)
    }

    /// What all its paths start with.
    fn prefix(&self) -> &str {
        self.text.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default()
    }
}

/// The folders at the start of a glob that hold no wildcard; all of a plain path.
pub fn fixed_part(glob: &str) -> &str {
    let fixed = match glob.find(['*', '?', '[', '{']) {
        Some(wildcard) => glob[..wildcard].rsplit_once('/').map_or("", |(folder, _)| folder),
        None => glob,
    };
    fixed.trim_end_matches('/')
}

fn compile(glob: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(glob)
        .literal_separator(true)
        .backslash_escape(true)
        .empty_alternates(true)
        .build()
}

fn escape(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

fn bad_glob(glob: &str, why: impl std::fmt::Display) -> Error {
    Error::input("bad-glob", format!("`{glob}` is not a glob: {why}")).hint(
        "write a path or a glob relative to the project folder, such as src/api or src/**/*.rs",
    )
}

/// An automaton that accepts the paths of some globs.
#[derive(Debug, Clone)]
struct Language(dense::DFA<Vec<u32>>);

impl Language {
    /// Nothing if it would be too large.
    fn of<'a>(globs: impl IntoIterator<Item = &'a Glob>) -> Option<Self> {
        let patterns: Vec<&str> = globs.into_iter().map(Glob::regex).collect();
        let limit = Some(MAX_AUTOMATON_BYTES);
        let config =
            dense::Config::new().start_kind(StartKind::Anchored).match_kind(MatchKind::All);
        dense::Builder::new()
            .configure(config.accelerate(false).dfa_size_limit(limit).determinize_size_limit(limit))
            .syntax(syntax::Config::new().utf8(false).dot_matches_new_line(true))
            .thompson(thompson::Config::new().utf8(false))
            .build_many(&patterns)
            .ok()
            .map(Self)
    }
}

#[derive(PartialEq)]
enum Search {
    Found(String),
    Nothing,
    TooLarge,
}

/// Looks for a shortest path that is in `a`, and is or is not in `b`.
fn search(a: Option<&Language>, b: Option<&Language>, in_b: bool) -> Search {
    let (Some(Language(a)), Some(Language(b))) = (a, b) else { return Search::TooLarge };
    let anchored = start::Config::new().anchored(Anchored::Yes);
    let (Ok(start_a), Ok(start_b)) = (a.start_state(&anchored), b.start_state(&anchored)) else {
        return Search::TooLarge;
    };
    // One byte stands for all that the automata treat alike. Letters come first, for a readable example.
    let mut classes = HashSet::new();
    let mut alphabet: Vec<u8> = (b'a'..=b'z').chain(b'!'..=u8::MAX).chain(1..=b' ').collect();
    alphabet.retain(|&byte| {
        classes.insert((a.byte_classes().get(byte), b.byte_classes().get(byte), byte == b'/'))
    });

    let mut seen = HashSet::new();
    let mut queue = VecDeque::from([(start_a, start_b, Vec::new())]);
    while let Some((at_a, at_b, path)) = queue.pop_front() {
        // A path neither starts nor ends with a slash, and has no two in a row.
        let in_name = path.last().is_some_and(|&byte| byte != b'/');
        if in_name
            && a.is_match_state(a.next_eoi_state(at_a))
            && b.is_match_state(b.next_eoi_state(at_b)) == in_b
        {
            return Search::Found(String::from_utf8_lossy(&path).into_owned());
        }
        if seen.len() > MAX_SEARCH_STATES {
            return Search::TooLarge;
        }
        for &byte in alphabet.iter().filter(|&&byte| in_name || byte != b'/') {
            let (next_a, next_b) = (a.next_state(at_a, byte), b.next_state(at_b, byte));
            let hopeless = a.is_dead_state(next_a) || (in_b && b.is_dead_state(next_b));
            if !hopeless && seen.insert((next_a, next_b, byte == b'/')) {
                queue.push_back((next_a, next_b, [path.as_slice(), &[byte]].concat()));
            }
        }
    }
    Search::Nothing
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(globs: &str) -> Scope {
        Scope::new(&globs.split_whitespace().map(String::from).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn globs_match_as_people_mean_them() {
        for (glob, inside, outside) in [
            ("src/api", "src/api/a/b.rs", "src/api2"),
            ("./src/api/", "src/api/a.rs", "src/a.rs"),
            ("/src/*.rs", "./src/é.rs", "src/a/b.rs"),
            ("crates/*/", "crates/a/src/lib.rs", "crates/README.md"),
            ("src/{a,b}", "src/b/c.rs", "src/c"),
            ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/id/page.tsx"),
            ("app/[user-id]/**", "app/[user-id]/page.tsx", "app/u/page.tsx"),
            ("app/[[...slug]]", "app/[[...slug]]/page.tsx", "app/page.tsx"),
            ("v[0-9].txt", "v1.txt", "va.txt"),
        ] {
            assert!(scope(glob).matches(inside) && !scope(glob).matches(outside), "{glob}");
        }
        assert!(scope(".").matches("a/b") && !scope("").matches("a"));
        for glob in ["src/[a", "src/{a", " ", "!src"] {
            assert_eq!(Scope::new(&[glob.into()]).unwrap_err().code, "bad-glob", "{glob}");
        }
    }

    #[test]
    fn overlap_gives_an_example() {
        assert_eq!(
            scope("src/**").overlap(&scope("docs **/mod.rs")).as_deref(),
            Some("src/mod.rs")
        );
        for (a, b) in
            [("src/a", "src/ab"), ("**/*.rs", "**/*.md"), ("src/*", "src/*/*"), ("", "**")]
        {
            assert_eq!(scope(a).overlap(&scope(b)), None, "{a} {b}");
        }
        assert!(
            scope("*a????????????????????????x").overlap(&scope("*y")).is_some(),
            "too large to tell"
        );
    }

    #[test]
    fn a_scope_contains_its_parts() {
        for (whole, part, expected) in [
            ("src/**", "src/a src/b/*.rs", true),
            ("src/*.rs", "src/a.rs", true),
            ("src/api/**", "src/api", true),
            ("a/* a/*/**", "a/**", true),
            ("src/*", "src/api", false),
            ("src/*.rs", "src/**/*.rs", false),
            ("", "a", false),
        ] {
            assert_eq!(scope(whole).contains(&scope(part)), expected, "{whole} {part}");
        }
    }

    #[test]
    fn only_a_glob_within_the_protected_paths_names_them() {
        let (path, protect) = ("tests/golden/a.txt", scope("tests/golden/**"));
        for globs in ["tests/golden/**", "** tests/golden", "tests/golden/*.txt", path] {
            assert!(scope(globs).names(path, &protect), "{globs}");
        }
        for globs in ["**", "tests/**", "tests", "**/a.txt", "** tests/golden/b.txt"] {
            assert!(!scope(globs).names(path, &protect), "{globs}");
        }
        assert!(scope(path).names(path, &scope("**/*.txt")));
    }

    #[test]
    fn overlap_agrees_with_matching() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut path_of = |parts: &[&str]| {
            (0..random.usize(1..4))
                .map(|_| parts[random.usize(..parts.len())])
                .collect::<Vec<_>>()
                .join("/")
        };
        let parts = ["a", "b", "ab", "*", "**", "a*", "*b", "?", "{a,b}", "[ab]"];
        let paths: Vec<String> =
            (0..100).map(|_| path_of(&["a", "b", "ab", "ba", "[ab]"])).collect();
        for _ in 0..150 {
            let globs = (path_of(&parts), path_of(&parts));
            let (a, b) = (scope(&globs.0), scope(&globs.1));
            match a.overlap(&b) {
                Some(path) => assert!(a.matches(&path) && b.matches(&path), "{globs:?} {path}"),
                None => assert!(
                    !paths.iter().any(|path| a.matches(path) && b.matches(path)),
                    "{globs:?}"
                ),
            }
        }
    }
}
