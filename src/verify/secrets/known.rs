//! Secrets that are known by their value: those in pmb's environment and in the `copy` files.
//!
//! They are kept for the whole process, so that no text can be redacted without them.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock, PoisonError, RwLock};

use aho_corasick::AhoCorasick;

use super::values;

/// Where a value was found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Origin {
    GitHubToken,
    Variable,
    CopiedFile,
}

impl Origin {
    fn kind(self) -> &'static str {
        match self {
            Self::GitHubToken => "GitHub token",
            Self::Variable => "the value of a secret variable",
            Self::CopiedFile => "a value from a `copy` file",
        }
    }
}

struct Secret {
    value: String,
    origin: Origin,
    /// Whether the base holds it. That takes a search, so it is asked only of a value that turns up.
    is_public: OnceLock<bool>,
}

type BaseHolds = Arc<dyn Fn(&str) -> bool + Send + Sync>;

#[derive(Clone, Default)]
struct Known {
    /// Each way to write a value, in the order of the finder's patterns.
    spellings: Vec<(String, Arc<Secret>)>,
    finder: Option<AhoCorasick>,
    base_holds: Option<BaseHolds>,
}

static KNOWN: LazyLock<RwLock<Arc<Known>>> = LazyLock::new(|| {
    let mut known = Known::default();
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let is_github = super::names_github_token(&name);
        let origin = if is_github { Origin::GitHubToken } else { Origin::Variable };
        known.add(values::of_variable(&name, &value), origin);
    }
    RwLock::new(Arc::new(known))
});

impl Known {
    fn add(&mut self, values: Vec<String>, origin: Origin) {
        let mut seen: HashSet<String> =
            self.spellings.iter().map(|(spelling, _)| spelling.clone()).collect();
        let before = self.spellings.len();
        for value in values {
            // A transcript is JSON, which may hold JSON again.
            let escaped = in_json(&value);
            let spellings = [value.clone(), in_json(&escaped), escaped];
            let secret = Arc::new(Secret { value, origin, is_public: OnceLock::new() });
            for spelling in spellings {
                if seen.insert(spelling.clone()) {
                    self.spellings.push((spelling, Arc::clone(&secret)));
                }
            }
        }
        if self.spellings.len() > before {
            self.finder = AhoCorasick::new(self.spellings.iter().map(|(text, _)| text)).ok();
        }
    }

    fn is_public(&self, secret: &Secret) -> bool {
        let Some(base_holds) = &self.base_holds else { return false };
        if secret.origin != Origin::GitHubToken && secret.is_public.get().is_none() {
            let _ = secret.is_public.set(base_holds(&secret.value));
        }
        secret.is_public.get() == Some(&true)
    }
}

fn in_json(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}

fn change(edit: impl FnOnce(&mut Known)) {
    edit(Arc::make_mut(&mut KNOWN.write().unwrap_or_else(PoisonError::into_inner)));
}

/// From now on the values in this `copy` file are secrets.
pub fn learn_file(path: &str, content: &str) {
    let values = values::of_file(path, content);
    change(|known| known.add(values, Origin::CopiedFile));
}

/// From now on a value is no secret if `base_holds` it.
pub fn except(base_holds: impl Fn(&str) -> bool + Send + Sync + 'static) {
    change(|known| known.base_holds = Some(Arc::new(base_holds)));
}

/// Each known value in `text`, with its kind.
pub(super) fn find(text: &str) -> Vec<(Range<usize>, &'static str)> {
    let known = Arc::clone(&KNOWN.read().unwrap_or_else(PoisonError::into_inner));
    let mut found = Vec::new();
    for place in known.finder.iter().flat_map(|finder| finder.find_overlapping_iter(text)) {
        if let Some((_, secret)) = known.spellings.get(place.pattern().as_usize())
            && !known.is_public(secret)
        {
            found.push((place.range(), secret.origin.kind()));
        }
    }
    found
}
